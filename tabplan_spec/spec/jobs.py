"""The `experiment` and `solve` sections of a spec."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from tabplan_spec.spec.fields import Count, Positive, PositiveCount, Section, Text
from tabplan_spec.spec.mistakes import Mistake, listed

Unit = Literal["steps", "episodes", "updates"]
UNITS: tuple[Unit, ...] = ("steps", "episodes", "updates")
DEFAULT_STEPS = 5_000
RANKABLE_TOTALS = ("total_reward", "real_steps", "episodes", "updates")


class Experiment(Section):
    """How `run` compares the agents."""

    runs: PositiveCount = 10
    """The number of independent runs of each agent, at each point of the sweep."""
    steps: PositiveCount | None = None
    """The length of a run, in real steps; 5,000 if none of `steps`, `episodes` and `updates` is given."""
    episodes: PositiveCount | None = None
    """The length of a run, in episodes."""
    updates: PositiveCount | None = None
    """The length of a run in planning updates, for agents that only plan and take no real steps."""
    max_episode_steps: PositiveCount = 1_000_000
    """An episode is stopped after this many steps. It is counted as cut, and its last state is not taken as
    terminal."""
    seed: Count = 0
    """The same seed gives the same results."""
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    """The settings to vary: parameters or dotted paths, each with a list of values. Every combination is run."""
    curves: list[Literal["cumulative_reward", "greedy_value", "value_error"]] = []
    """Curves to record as well as `cumulative_reward`. `greedy_value` is the exact value of the agent's greedy policy,
    and `value_error` is the root-mean-square error of its values."""
    rank_by: Text | None = None
    """The quantity that ranks the agents: `total_reward`, `real_steps`, `episodes`, `updates`, `measures.NAME`, or
    `greedy_value` or `value_error` if it is in `curves`."""

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        given = [unit for unit in UNITS if getattr(self, unit) is not None]
        if len(given) > 1:
            message = f"a run has one length, but {listed(given, 'and')} are given"
            hint = "keep one; `max_episode_steps` cuts long episodes"
            raise Mistake("conflicting-keys", message, hint, at=(given[-1],), on_key=True)
        return self

    @property
    def length(self) -> tuple[Unit, int]:
        """How long a run is, and in what."""
        given = ((unit, amount) for unit in UNITS if (amount := getattr(self, unit)) is not None)
        return next(given, ("steps", DEFAULT_STEPS))


Method = Literal[
    "auto", "value-iteration", "in-place", "policy-iteration", "modified-policy-iteration", "linear-programming"
]


class Solve(Section):
    """How `solve` and `evaluate` find exact values."""

    method: Method = "auto"
    """`auto` chooses from the model's structure. `in-place` is value iteration that uses each new value at once."""
    tolerance: Positive = 1e-6
    """The largest error allowed in each state's value. A value above 1,000 in size may instead be within 1e-9 of its
    own size."""
    criterion: Literal["total", "average"] = "total"
    """What is optimised: the discounted total, or the long-run average for each step."""
    subject_to: list[Text] = []
    """Constraints on the MDP's `measures`, such as `lost <= 0.1`. A measure is added up in the same way as the reward.
    Simulated agents ignore the constraints."""
