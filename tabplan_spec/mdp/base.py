"""The `Mdp` base class, `SpecMdp` for MDPs defined in a spec, and `Simulator` for a user's Python sample model."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from tabplan_spec.core.costs import Amount, negate_costs
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place
from tabplan_spec.core.progress import Progress
from tabplan_spec.mdp.formats.gymnasium import SteppedEnvironment
from tabplan_spec.mdp.tables import Names, Table
from tabplan_spec.mdp.tables.graph import from_networkx, to_networkx
from tabplan_spec.mdp.tables.grid import Map
from tabplan_spec.mdp.tables.logged_rows import LoggedRows
from tabplan_spec.mdp.tables.objective import checked_discount
from tabplan_spec.mdp.tables.reshaping import unrolled
from tabplan_spec.spec import Spec
from tabplan_spec.spec.mdps import MdpSection

if TYPE_CHECKING:
    import networkx as nx
    from numpy.random import Generator

    from tabplan_spec.mdp.rules import Rules

Written = TypeVar("Written", bound="MdpSection")
KINDS: dict[str, type[SpecMdp[Any]]] = {}
"""The class for each `kind` that a spec can name. `kinds.py` fills it, when this package is imported."""


class Mdp:
    """A Markov decision process. `Mdp(table)` is that of a table; other sources override what they do differently.

    Code outside this package asks what an MDP can do, never what it was made from.
    """

    spec: Spec | None = None
    """The phase of a spec that it was made from."""
    lists_every_state = True
    """Otherwise the table holds only the states that can be reached."""

    def __init__(self, table: Table | None = None) -> None:
        self._table = table

    @classmethod
    def from_spec(cls, spec: Spec, at_step: int = 0, seed: int | None = None) -> SpecMdp[Any]:
        """The spec's MDP after `at_step` real steps. `seed` picks one of a `random` kind that has none of its own."""
        phase = spec.phase(at_step)
        kind = KINDS[phase.mdp.kind].class_for(phase.mdp)
        if "mdp" not in phase.kept:  # a phase keeps its MDP, and so its table
            phase.kept["mdp"] = kind(phase)
        mdp: SpecMdp[Any] = phase.kept["mdp"]
        return kind(phase, seed) if seed is not None and mdp.varies_by_run else mdp

    @classmethod
    def from_pairs(cls, state_of_pair: Any, P: Any, R: Any, **options: Any) -> Mdp:
        """From a sparse matrix `P` with a row for each state-action pair, and each pair's state and reward."""
        from tabplan_spec.mdp.formats.matrices import from_pairs

        return _of_arrays(from_pairs, state_of_pair, P, R, **options)

    @classmethod
    def from_arrays(cls, P: Any, R: Any, **options: Any) -> Mdp:
        """From arrays of transition probabilities and rewards, in the layout of pymdptoolbox or of QuantEcon."""
        from tabplan_spec.mdp.formats.matrices import from_arrays

        return _of_arrays(from_arrays, P, R, **options)

    @classmethod
    def from_graph(cls, graph: nx.DiGraph[Any], **options: Any) -> Mdp:
        """From a networkx graph such as `graph()` returns."""
        return Mdp(from_networkx(graph, **options))

    @classmethod
    def from_simulator(
        cls,
        step: Callable[[Any, Any, Generator], tuple[Any, float, bool]],
        actions: Iterable[Any] | Callable[[Any], Iterable[Any]],
        *,
        discount: float,
        costs: bool = False,
        start: Any = None,
    ) -> Mdp:
        """From `step(state, action, rng) -> (next state, reward, ended)`, where a state is any hashable object.

        `actions` is a list, or a function of the state; a state with none is terminal. `rng` is a NumPy Generator,
        from which `step` should draw all its random numbers. With `costs`, what `step` returns is a cost.
        `start` is the first state of each episode, or a function that draws one from `rng`. Only `run` and `train`
        need it.
        """
        return Simulator(step, actions, discount, costs, start)

    @property
    def states(self) -> list[Any]:
        """The names of the states, terminal ones included. Under a horizon, each has its period."""
        return list(self._in_periods.states)[: self._in_periods.own_state_count]

    def actions(self, state: Any) -> list[Any]:
        """The names of the actions in a state, which is given by its name or variables. A terminal state has none."""
        if isinstance(state, str | Mapping):
            if self.rules and (codes := self.rules.codes_of(state)):
                return self.rules.sampled.actions_in(codes)  # their states may be too many to list
            table = self.table if self.table.states.find(state) is not None else self._in_periods
            if (index := table.states.find(state)) is not None:
                return [table.action_name(pair) for pair in table.pairs(index)]
        raise Place().error("bad-state", f"the MDP has no state {state!r}", "`mdp.states` lists their names")

    @cached_property
    def _in_periods(self) -> Table:
        return unrolled(self.table, self.limits)

    def graph(self) -> nx.MultiDiGraph[Any]:
        """A node for each state and an edge for each outcome."""
        return to_networkx(self.table, self.limits)

    def to_arrays(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        """The arrays that `from_arrays` takes."""
        from tabplan_spec.mdp.formats.matrices import to_arrays

        return to_arrays(self.table, *arguments, **{"limits": self.limits, **options})

    # Listing: the MDP as a distribution model.

    @property
    def can_list(self) -> bool:
        """Whether it has a table, though that may be over a limit. If not, it can only be stepped."""
        return True

    @property
    def is_tabular(self) -> bool:
        """Whether the table is the whole MDP, so that sampling it is no cheaper than listing it and shows no more."""
        return self.can_list

    @property
    def table(self) -> Table:
        """Built when first asked for, and kept."""
        return self.build()

    @property
    def may_end(self) -> bool:
        """False only if it is clear, without a table, that no episode can end."""
        return True

    @property
    def has_end_values(self) -> bool:
        """Whether a terminal state has a value of its own, or a final reward is paid at the horizon."""
        if self.rules:
            return self.rules.form.final_reward is not None
        amounts = (self.table.terminal_values, self.table.final_reward) if self.can_list else ()
        return any(each is not None and each.any() for each in amounts)

    @property
    def is_built(self) -> bool:
        return self._table is not None

    def build(self, progress: Progress | None = None) -> Table:
        """The table, with `progress` reported if building it takes long."""
        if self._table is None:
            self._table = self.make_table(progress)
        return self._table

    def make_table(self, progress: Progress | None) -> Table:
        raise NotImplementedError

    def small_table(
        self, outcomes: int, *, states: int | None = None, containing: str | None = None, thorough: bool = False
    ) -> Table | None:
        """The table, if it has at most that many outcomes and states. No larger one is built just to find that out.

        Where only reachable states are listed, the state `containing` is among them, whether or not the start leads to
        it. Unless it is `thorough`, the search for them is made only if all pairs, reachable or not, would fit.
        """
        if not self.can_list:
            return None
        fits = len(self.table.next_state) <= outcomes and self.table.own_state_count <= (states or math.inf)
        return self.table if fits else None

    # Sampling: an MDP that is not tabular gives one of these three.

    simulator: Simulator | None = None
    """A Python function that samples an outcome of any state and action."""

    @property
    def rules(self) -> Rules | None:
        """Compiled code that samples or lists the outcomes of any state and action."""
        return None

    def new_environment(self) -> SteppedEnvironment | None:
        """A Gymnasium environment, which can be stepped only from the state that it is in. Each thread needs its own.

        An MDP that can be listed has one only if a host sees it in that one's spaces, and not as its table's indices.
        """
        return None

    # What can be said of it without listing more than it lists anyway.

    @property
    def limits(self) -> Limits:
        return self.spec.limits if self.spec else Limits()

    @property
    def discount(self) -> float:
        return self.table.discount

    @property
    def horizon(self) -> int | None:
        return self.table.horizon

    @property
    def costs(self) -> bool:
        """The user wrote costs, and reads every value as a cost."""
        return self.can_list and self.table.costs

    def shown(self, amount: Amount) -> Amount:
        """A reward or a value in the user's own terms, or the reverse."""
        return negate_costs(amount, self.costs)

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of the further totals that it reports."""
        return tuple(self.table.measures) if self.can_list else ()

    @property
    def is_deterministic(self) -> bool:
        """Whether it is known to give one reward and one next state for each pair."""
        return self.can_list and self.table.is_deterministic

    def is_repeatable(self, measure: str | None = None) -> bool:
        """Whether the same actions are known to give the same total of the reward, or of a measure, every time."""
        return self.is_deterministic and int((self.table.start > 0).sum()) == 1

    def reward_bounds(self, measure: str | None = None, *, at_start: bool = False) -> tuple[float, float, bool] | None:
        """The least and the most that a step can pay, and whether nothing can pass them. An unknown end is 0.

        None unless amounts are drawn, so that a table holds only their means. `at_start` looks at first steps only.
        """
        return None

    @property
    def action_names(self) -> Names:
        """Of an MDP that can be listed."""
        return self.table.actions

    @property
    def most_states(self) -> float:
        """An upper bound on the number of states."""
        return self.table.state_count if self.can_list else math.inf

    @property
    def most_pairs(self) -> float:
        """An upper bound on the number of state-action pairs."""
        return self.table.pair_count if self.can_list else math.inf

    @property
    def state_ranges(self) -> Sequence[tuple[int, int]]:
        """The least and the greatest code of each state variable, where the MDP declares them."""
        return ()

    @property
    def varies_by_run(self) -> bool:
        """Each run of an experiment meets a new MDP, drawn from the run's seed."""
        return False

    @property
    def logged_rows(self) -> LoggedRows | None:
        """The logged transitions that it was estimated from."""
        return None

    @property
    def map(self) -> Map | None:
        """The map that it was drawn as."""
        return None

    def __repr__(self) -> str:
        if self._table is None:
            return f"<Mdp: {self.spec.mdp.kind if self.spec else 'simulator'}>"
        return f"<Mdp: {self._table.state_count:,} states, {self._table.pair_count:,} state-action pairs>"


class WithoutDiscount(Mdp):
    """Arrays that came with neither a discount nor a horizon, so that only their long-run average is defined."""

    @property
    def discount(self) -> float:
        hint = 'give the MDP a `discount`, from 0 to 1, or a `horizon`; or solve it with criterion="average"'
        raise Place().error("missing-key", "there is no discount", hint)


def _of_arrays(read: Callable[..., Table], *arrays: Any, **options: Any) -> Mdp:
    if options.get("discount") is None and options.get("horizon") is None:
        return WithoutDiscount(read(*arrays, **{**options, "discount": 1.0}))
    return Mdp(read(*arrays, **options))


class Simulator(Mdp):
    """The MDP of a host's own Python function, which can be sampled from any state but never listed."""

    can_list = False
    horizon = None
    discount: float = 1.0
    costs: bool = False

    def __init__(self, step: Any, actions: Any, discount: float, costs: bool, start: Any) -> None:
        if not callable(step):
            raise TypeError(f"`step` must be a function of (state, action, rng), not {step!r}")
        super().__init__()
        self.simulator, self.step, self.start = self, step, start
        is_list = isinstance(actions, Iterable)  # an Enum class is callable too
        self._actions: Any = _in_order(actions) if is_list else actions
        if is_list and not self._actions:
            raise ValueError("`actions` is empty")
        self.discount, self.costs = checked_discount(discount), bool(costs)

    def actions(self, state: Any) -> list[Any]:
        return list(self.actions_in(state))

    def actions_in(self, state: Any) -> tuple[Any, ...]:
        return self._actions if isinstance(self._actions, tuple) else _in_order(self._actions(state))

    def make_table(self, progress: Progress | None) -> Table:
        hint = "act on it with `tp.agent`; a learned model is a table, in `agent.model()`"
        raise Place().error("no-table", "a simulator can only be stepped, so it has no table", hint)


def _in_order(actions: Iterable[Any]) -> tuple[Any, ...]:
    """A set's own order may change from one process to the next."""
    return tuple(sorted(actions, key=repr) if isinstance(actions, set | frozenset) else actions)


class SpecMdp(Mdp, Generic[Written]):
    """The MDP of a spec's `mdp` section. A subclass for each `kind` gives at least `make_table`."""

    spec: Spec
    may_be_slow = False
    """Whether a run may take far longer than its number of steps suggests."""
    expects_unreachable_states = False
    """Whether a state that cannot be reached is no mistake of the writer's."""
    y_counts_down = False
    """Whether state variables called `x` and `y` are a column and a row, as on a MovingAI map."""

    def __init__(self, spec: Spec, seed: int | None = None) -> None:
        super().__init__()
        self.spec, self.written, self.place = spec, cast(Written, spec.mdp), spec.place / "mdp"
        self.seed = spec.experiment.seed if seed is None else seed

    @classmethod
    def class_for(cls, written: Written) -> type[SpecMdp[Written]]:
        """A kind may have more than one class."""
        return cls

    def check(self) -> None:
        """Raise what is wrong with the section, without building or reading anything larger than the spec."""

    @property
    def discount(self) -> float:
        return self.table.discount if self.spec.discount is None else self.spec.discount

    @property
    def declared_horizon(self) -> int | None:
        """The horizon, as far as it is known without building the table."""
        return self.written.horizon

    @property
    def horizon(self) -> int | None:
        return self.declared_horizon
