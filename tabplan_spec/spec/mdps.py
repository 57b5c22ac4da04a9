"""The `mdp` section: one type for each kind of problem."""

from pathlib import PurePath
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, WithJsonSchema, WrapValidator

from tabplan_spec.core.problems import Key
from tabplan_spec.spec.fields import (
    Count,
    Expression,
    FileReference,
    Flag,
    Name,
    Number,
    PositiveCount,
    Probability,
    Section,
    Text,
    in_blocks,
)
from tabplan_spec.spec.mistakes import wrong_type
from tabplan_spec.spec.unions import ByKind, Choose

_Distribution = Annotated[dict[Name, Probability], Field(min_length=1)]


def _start_form(value: Any) -> Any:
    if isinstance(value, list):
        hint = "write `{a: 1/2, b: 1/2}` for several starts; put quotes round a name that holds brackets"
        raise wrong_type("a state, or states with their probabilities", value, hint)
    return _Distribution if isinstance(value, dict) else Name


Start = Annotated[Name | _Distribution, Choose(_start_form)]
_Terminal = Annotated[
    list[Name] | dict[Name, Number], Choose(lambda value: dict[Name, Number] if isinstance(value, dict) else list[Name])
]
_Point = Annotated[list[Count], Field(min_length=2, max_length=2)]


class Change(Section):
    """A change to the MDP. Give `at_step`, and new values for any of the MDP's keys or for `parameters`."""

    model_config = ConfigDict(extra="allow")

    at_step: PositiveCount
    """The number of real steps after which the change happens."""


class MdpSection(Section):
    discount: Probability | None = None
    """The discount, from 0 to 1. With a `horizon` it defaults to 1. Otherwise it is required, unless a model file gives
    it or the criterion is `average`."""
    horizon: PositiveCount | None = None
    """The problem ends after this many decisions. Policies and learners then see a state variable `period`, which
    counts the decisions from 0."""
    must_end: Flag = False
    """At discount 1, consider only policies that are sure to reach a terminal state. Otherwise a policy may loop for
    ever with no reward, which is worth 0."""
    changes: list[Change] = []
    """How the MDP changes during a run. The agent is not told of a change, and stays in the state that it is in."""

    reads_parameters: ClassVar[bool] = False
    """Whether its expressions are kept as text. Otherwise it holds the numbers that they came to."""
    needs_discount: ClassVar[bool] = True
    default_discount: ClassVar[float | None] = None

    @property
    def has_rules(self) -> bool:
        """Whether the MDP is compiled from expressions, beside which an agent's formulas find the parameters."""
        return self.reads_parameters

    def paths_of(self, amount: Literal["reward", "cost"]) -> list[tuple[Key, ...]]:
        """The paths in this section at which rewards, or costs, are written."""
        keys = amount, f"step_{amount}", f"final_{amount}"
        return [(key,) for key in keys if getattr(self, key, None) is not None]


class Row(Section):
    """One outcome of an action. Two rows with the same `to` are two outcomes, and add up."""

    state: Name = Field(alias="from")
    """The state in which the action is taken."""
    action: Name
    """The action. A state's actions are those that it has rows for."""
    to: Name
    """The next state."""
    p: Probability = 1.0
    """The probability of this outcome. The rows of one state and action add up to 1."""
    reward: Number | None = None
    """What this outcome pays; 0 if left out."""
    cost: Number | None = None
    """In place of `reward`, in an MDP whose total is to be minimised."""


_Rows = Annotated[list[Row], Field(min_length=1), WrapValidator(in_blocks)]


class TransitionColumns(Section):
    """The header of each column in a file of transitions, where it is not the usual one."""

    state: Name | None = Field(None, alias="from")
    """The column of the state in which the action is taken."""
    action: Name | None = None
    """The column of the action."""
    to: Name | None = None
    """The column of the next state."""
    p: Name | None = None
    """The column of the probability."""
    reward: Name | None = None
    """The column of the reward."""
    cost: Name | None = None
    """In place of `reward`: a column of costs, whose total is to be minimised."""


class TableMdp(MdpSection):
    """Every transition, listed."""

    kind: Literal["table"]
    """An MDP given row by row."""
    start: Start
    """The first state, or a mapping from states to their probabilities."""
    terminal: _Terminal = []
    """The states that end an episode. Give a list if they are all worth 0, or else map each to its value or cost."""
    transitions: Annotated[_Rows | FileReference, Choose(lambda v: FileReference if isinstance(v, dict) else _Rows)]
    """The rows, or `{file: rows.csv}` with the same columns."""
    columns: TransitionColumns | None = None
    """For rows in a file: which column holds what."""

    def paths_of(self, amount: Literal["reward", "cost"]) -> list[tuple[Key, ...]]:
        rows = self.transitions if isinstance(self.transitions, list) else []
        return [("transitions", index, amount) for index, row in enumerate(rows) if getattr(row, amount) is not None]


class Cell(Section):
    """What a letter of the map means."""

    reward: Number | None = None
    """Paid for entering the cell, on top of `step_reward`; 0 if left out."""
    cost: Number | None = None
    """In place of `reward`, in a grid whose total is to be minimised."""
    terminal: Flag = False
    """Entering the cell ends the episode."""
    to: Name | None = None
    """A letter of the map. Entering this cell sends the agent to a cell with that letter, chosen at random."""


_Lines = Annotated[list[Text], AfterValidator("\n".join)]


class GridMdp(MdpSection):
    """A map. States are named `row,col` from the top left, from 0, and expressions see `row` and `col`."""

    kind: Literal["grid"]
    """An MDP drawn as a map."""
    map: Annotated[str, Choose(lambda value: _Lines if isinstance(value, list) else Text, written=Text | list[Text])]
    """A line for each row: `.` floor, `#` wall, `S` start (uniform over all), `G` goal, and letters of `cells`."""
    cells: dict[Name, Cell] = {}
    """What other letters of the map mean. An entry for `G` replaces its default, `{reward: 1, terminal: true}`."""
    step_reward: Number | None = None
    """Paid for every move, a blocked one too; 0 if left out."""
    step_cost: Number | None = None
    """In place of `step_reward`, in a grid whose total is to be minimised. `G` then costs nothing."""
    slip: Probability = 0.0
    """The probability that a move goes at right angles to the one chosen, split evenly between the two sides."""
    moves: Literal["four", "eight"] = "four"
    """`four` allows `up`, `down`, `left` and `right`. `eight` adds `up-left`, `up-right`, `down-left` and
    `down-right`."""

    def paths_of(self, amount: Literal["reward", "cost"]) -> list[tuple[Key, ...]]:
        letters = [letter for letter, cell in self.cells.items() if getattr(cell, amount) is not None]
        return [*super().paths_of(amount), *(("cells", letter, amount) for letter in letters)]


def _values(value: Any) -> Any:
    if not isinstance(value, str | list):
        hint = "write `low..high`, `bool`, a list such as `[low, high]`, or `{each: 0..3, size: 8}`"
        raise wrong_type("the values of a variable", value, hint)
    return value


Values = Annotated[
    str | list[Any], PlainValidator(_values), WithJsonSchema({"title": "values", "type": ["string", "array"]})
]
"""As written: `low..high`, `bool` or a list. The rules say what it means."""


class NumberGrid(Section):
    """A variable that stands for a real number, and takes only the listed points."""

    values: Values
    """The points, from low to high: a list, `linspace(low, high, count)` or `low..high`."""
    between: Literal["nearest", "interpolate"]
    """What happens to a value between two points. `nearest` rounds it to the nearer one. `interpolate` picks one of the
    two at random, so that the mean stays the same."""


def _domain_form(value: Any) -> Any:
    if not isinstance(value, dict):
        return Values
    return NumberGrid if value.keys() & {"values", "between"} and "each" not in value else Vector


class Vector(Section):
    """A variable that holds several values of one kind. Expressions see it as a list."""

    each: Annotated[Values | NumberGrid, Choose(lambda value: NumberGrid if isinstance(value, dict) else Values)]
    """The values of each element: `low..high`, `bool`, a list or `{values, between}`."""
    size: Count
    """The number of elements."""


Domain = Annotated[Values | Vector | NumberGrid, Choose(_domain_form)]


class RulesMdp(MdpSection):
    """Variables, random draws and expressions."""

    reads_parameters = True

    kind: Literal["rules"]
    """An MDP given by rules over variables."""
    state: Annotated[dict[str, Domain], Field(min_length=1)]
    """Each state variable with its values: `low..high`, a list, `bool`, `{each, size}` or `{values, between}`."""
    action: dict[str, Domain] = {}
    """Each action variable with its values, in the same forms as `state`. Without any, this is a Markov chain."""
    allowed: Expression | None = None
    """A condition that says whether the action may be taken in the state. By default, every action may."""
    start: dict[str, Expression]
    """The first value of each state variable, which may be a random draw. For a vector, a single value is used for
    every element."""
    terminal: Expression | None = None
    """A condition that says whether a state ends the episode. By default, no state does."""
    let: dict[str, Expression] = {}
    """Named intermediate results, in any order. Each is computed only when it is needed, and at most once in a
    transition."""
    next: dict[str, Expression] = {}
    """The new value of each state variable. All are computed from the old state, and a variable that is left out keeps
    its value."""
    reward: Expression | None = None
    """What a transition pays; it may use `next.NAME`. 0 if left out."""
    cost: Expression | None = None
    """In place of `reward`, in an MDP whose total is to be minimised."""
    final_reward: Expression | None = None
    """A reward that is paid on reaching the `horizon`, if the state is not terminal."""
    final_cost: Expression | None = None
    """In place of `final_reward`, in an MDP that has `cost`."""
    measures: dict[Name, Expression] = {}
    """Other quantities to add up and report, such as lost sales. Each expression gives the amount for one
    transition."""


class ArrayNames(Section):
    """What each array is called in someone else's .npz."""

    P: Name | None = None
    """The transitions, in whichever layout their shape fits."""
    Q: Name | None = None
    """In place of `P`: transitions by state, action and next state, as in QuantEcon."""
    transitions: Name | None = None
    """In place of `P`: transitions by action, state and next state, as in pymdptoolbox."""
    R: Name | None = None
    """The rewards."""
    start: Name | None = None
    """The first state, or the probability of starting in each."""
    discount: Name | None = None
    """The discount."""
    s_indices: Name | None = None
    """If the transitions have a row for each pair of state and action, this array gives each row's state."""
    a_indices: Name | None = None
    """Likewise, this array gives each row's action."""


class FileMdp(MdpSection):
    """A model in another tool's format."""

    needs_discount = False

    kind: Literal["file"]
    """An MDP read from a model file."""
    path: Text
    """The file, relative to the spec."""
    format: Literal["cassandra", "drn", "movingai", "npz", "rddl", "csv"] | None = None
    """The file's format. By default it follows from the extension: .mdp or .POMDP is `cassandra`, .map is `movingai`,
    and .csv, .tsv, .txt or .xlsx is `csv`. The others are .drn, .npz and .rddl."""
    instance: Text | None = None
    """RDDL: the instance's file, relative to the spec. It may be left out if `path` holds the instance too."""
    objective: Literal["minimize", "maximize"] | None = None
    """Storm DRN: whether the rewards are to be minimised or maximised."""
    target: Name | None = None
    """Storm DRN: the label of the states to reach. The discount then defaults to 1, and a policy that can miss them has
    an infinite total."""
    reward_model: Name | None = None
    """Storm DRN: which of the file's reward models to use, or `none` for the probability of reaching `target`."""
    arrays: ArrayNames | None = None
    """NumPy .npz: the names of the file's arrays."""
    start: Annotated[_Point | Start, Choose(lambda value: _Point if isinstance(value, list) else Start)] | None = None
    """MovingAI: the first cell, as `[x, y]`. Other formats: a state, or a mapping from states to probabilities."""
    goal: _Point | None = None
    """MovingAI: the cell to reach, as `[x, y]`. The length of the path is the cost."""
    terminal: _Terminal = []
    """States that end an episode, for a format that cannot say so itself. A mapping gives each its own value."""
    columns: TransitionColumns | None = None
    """CSV or a workbook: which column holds what."""
    sheet: Name | None = None
    """The sheet of a workbook; by default, the first."""

    @property
    def has_rules(self) -> bool:
        return self.format == "rddl" or (self.format is None and PurePath(self.path).suffix.lower() == ".rddl")


class LogColumns(Section):
    """The header of each column of a log."""

    state: Name = "state"
    """The column of the state in which the action was taken."""
    action: Name = "action"
    """The column of the action."""
    reward: Name = "reward"
    """The column of the reward."""
    cost: Name | None = None
    """In place of `reward`: a column of costs, whose total is to be minimised."""
    next_state: Name = "next_state"
    """The column of the state reached."""
    terminated: Name | None = None
    """A column that is true where the transition ended its episode."""
    episode: Name | None = None
    """A column that says which rows belong together, such as one patient's. When `solve` sets rows aside to test its
    policy, it keeps such rows together."""


class LogMdp(MdpSection):
    """The MDP estimated from logged transitions: observed frequencies and mean rewards."""

    kind: Literal["log"]
    """An MDP estimated from a log."""
    path: Text
    """A CSV, .xlsx or Parquet file with one transition in each row, relative to the spec."""
    sheet: Name | None = None
    """The sheet of a workbook; by default, the first."""
    columns: LogColumns = Field(default_factory=LogColumns)
    """Which column holds what."""
    start: Start | None = None
    """The first state, or a mapping from states to their probabilities. By default, uniform over the logged states."""
    terminal: list[Name] = []
    """The states that end an episode."""
    dead_ends: Literal["terminal", "avoid"] | None = None
    """What to do about a state that the log reaches but never leaves. `terminal` takes it as terminal, and `avoid`
    drops the actions that can lead to it."""
    min_count: PositiveCount = 1
    """An action is rare in a state if the log has it there fewer times than this. See `rare_actions`."""
    rare_actions: Literal["drop", "as-logged"] = "drop"
    """`drop` leaves rare actions out. With `as-logged`, `solve` finds a cautious policy, which takes them as often as
    the log does."""


class GymnasiumMdp(MdpSection):
    """A Gymnasium environment. One with a transition table is a full MDP. Any other discrete one can only be
    stepped."""

    kind: Literal["gymnasium"]
    """A registered Gymnasium environment."""
    id: Text
    """The environment's id, such as `FrozenLake-v1`."""
    options: dict[str, Any] = {}
    """Keyword arguments for the environment."""


class RandomMdp(MdpSection):
    """The tasks of Sutton and Barto's figure 8.8: each outcome pays a reward drawn once from a standard normal."""

    needs_discount, default_discount = False, 1.0

    kind: Literal["random"]
    """A randomly generated MDP that starts in state 0. The discount defaults to 1."""
    states: PositiveCount
    """The number of states, not counting the terminal one."""
    actions: PositiveCount = 2
    """The number of actions in every state."""
    branching: PositiveCount = 1
    """The number of equally likely successors of each action, drawn with replacement."""
    termination: Probability = 0.1
    """The probability that a transition ends the episode, with no reward."""
    seed: Count | None = None
    """A seed that gives every run the same MDP. By default, each run of an experiment gets a new one."""


class PythonMdp(MdpSection):
    """Stands for an MDP that a program gives to `tp.run` as `mdp`. It takes no other key."""

    needs_discount = False

    kind: Literal["python"]
    """A program's own table or simulator."""


MdpSpec = Annotated[TableMdp | GridMdp | RulesMdp | FileMdp | LogMdp | GymnasiumMdp | RandomMdp | PythonMdp, ByKind()]
