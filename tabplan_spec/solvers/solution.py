"""What `solve` is asked, and its answer: the optimal values and policy of an MDP, by state and action names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tabplan_spec.core.arrays import Floats, Integers
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, did_you_mean
from tabplan_spec.core.progress import Progress
from tabplan_spec.core.wording import first_few
from tabplan_spec.jit.stopwatch import stopwatch
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables import Table
from tabplan_spec.solvers.dp import METHODS, Answer, Evaluation, optimum, pair_probabilities, policy_values
from tabplan_spec.solvers.dp.optimal import Criterion
from tabplan_spec.solvers.flat_answer import FlatAnswer, flattened
from tabplan_spec.spec import Spec
from tabplan_spec.spec.constraints import constraints_of
from tabplan_spec.spec.jobs import Solve

if TYPE_CHECKING:
    import polars as pl

_DEFAULTS = Solve()
State = str | int | np.integer | Mapping[str, Any]
Key = State | tuple[int, State]


class Task:
    """What `solve` and `evaluate` are asked to work on, and with which settings."""

    def __init__(
        self,
        source: Spec | Mdp,
        method: str | None = None,
        tolerance: float | None = None,
        criterion: str | None = None,
        at_step: int = 0,
    ) -> None:
        """A setting that the caller leaves out comes from the spec's `solve` section."""
        self.spec = source.spec if isinstance(source, Mdp) else source
        phase = source.spec if isinstance(source, Mdp) else source.phase(at_step)
        self.constraints = constraints_of(phase) if phase else []
        written = _DEFAULTS if self.spec is None else self.spec.solve
        self.method = _one_of("method", method or written.method, METHODS)
        self.criterion = cast(Criterion, _one_of("criterion", criterion or written.criterion, ("total", "average")))
        if tolerance is not None and not 0 < tolerance < np.inf:
            raise Place().error("out-of-range", f"`tolerance` must be a number above 0, and is {tolerance}")
        self.mdp = source if isinstance(source, Mdp) else Mdp.from_spec(source, at_step)
        if self.spec is None and self.criterion == "total":
            _ = self.mdp.discount  # an MDP that has none says so
        self.tolerance = tolerance or written.tolerance
        self._settings: dict[str, Any] = {
            "criterion": self.criterion,
            "tolerance": self.tolerance,
            "limits": self.mdp.limits,
        }

    @property
    def libraries(self) -> tuple[str, ...]:
        """What the solvers are likely to import. Most discounted jobs are spared the wait for SciPy."""
        table = self.mdp.table
        wanted = {
            "scipy.sparse.csgraph": table.discount == 1 or self.criterion == "average",
            "scipy.optimize": self.method == "linear-programming",
        }
        return tuple(name for name, is_wanted in wanted.items() if is_wanted and table.horizon is None)

    @property
    def restriction(self) -> str | None:
        return self.spec.restriction if self.spec else None

    def broken_constraints(self, measures: Mapping[str, float]) -> list[str]:
        """Those of `subject_to` that a policy with these totals is not known to keep to, as they were written."""
        return [
            each.text
            for each in self.constraints
            if not sum(weight * measures.get(name, np.nan) for name, weight in each.weights.items())
            <= each.limit + self.tolerance * max(abs(each.limit), 1)
        ]

    def optimum(self, table: Table, progress: Progress | None) -> Answer:
        return optimum(table, method=self.method, progress=progress, **self._settings)

    def policy_values(self, table: Table, probability: Floats, **options: Any) -> Evaluation:
        """`options` are those of `dp.policy_values`, and replace the task's own settings."""
        return policy_values(table, probability, **self._settings | options)


def optimised(found: Answer | Evaluation) -> Floats:
    """What the criterion counts in each state, and the error bounds are about: its value or else its gain."""
    return found.values if found.gain is None else found.gain


def from_start(table: Table, found: Answer | Evaluation) -> float:
    """The mean value of the start states or, under `average`, their mean gain. Others' values may be infinite."""
    values = np.atleast_2d(optimised(found))[0]
    starts = np.flatnonzero(table.start)
    with np.errstate(invalid="ignore"):
        return float(np.sum(table.start[starts] * values[starts]))


def start_value(table: Table, found: Answer | Evaluation) -> float:
    """`from_start` for the MDP's own rewards, in the user's own terms."""
    return table.shown(from_start(table, found) + (table.value_of_terminal_starts if found.gain is None else 0.0))


def start_error_bound(table: Table, found: Answer | Evaluation) -> float:
    """The largest bound of a start state."""
    return float(np.atleast_2d(np.broadcast_to(found.error_bounds, optimised(found).shape))[0, table.start > 0].max())


def criterion_of(found: Answer | Evaluation) -> Criterion:
    return "total" if found.gain is None else "average"


def measure_totals(table: Table, policy: Floats, found: Answer | Evaluation, limits: Limits) -> dict[str, float]:
    """The policy's total of each measure, counted as its values in `found` are.

    A measure may be tiny, as a risk is, so it is worked out as closely as floats allow. It is nan if it can be proved
    neither to the default tolerance nor as closely as those values were.
    """
    totals, tolerance = dict.fromkeys(table.measures, np.nan), max(_DEFAULTS.tolerance, start_error_bound(table, found))
    settings: dict[str, Any] = {"criterion": criterion_of(found), "tolerance": 1e-12, "strict": False, "limits": limits}
    for name, amounts in table.measures.items():
        measured = policy_values(table, policy, reward=amounts, **settings)
        total = from_start(table, measured)
        if start_error_bound(table, measured) <= tolerance * max(abs(total), 1):
            totals[name] = total
    return totals


def value_column(table: Table, found: Answer | Evaluation) -> str:
    name = "cost" if table.costs else "value"
    return name if found.gain is None else f"relative_{name}"


def _one_of(what: str, value: str, known: tuple[str, ...]) -> str:
    if value not in known:
        hint = did_you_mean(value, known, f"use one of {', '.join(known)}")
        raise Place().error("unknown-value", f"there is no {what} `{value}`", hint)
    return value


def solve(task: Task, progress: Progress | None = None) -> Solution:
    table = task.mdp.table
    with stopwatch(*task.libraries) as seconds:
        answer = task.optimum(table, progress)
    return Solution(table, answer, task.mdp.spec, seconds())


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """Every value is in the user's own terms: a cost, if the MDP has costs. Each is computed when it is asked for."""

    table: Table
    answer: Answer
    spec: Spec | None
    """As it stood at the step that was solved."""
    seconds: float

    @property
    def limits(self) -> Limits:
        return self.spec.limits if self.spec else Limits()

    @property
    def method(self) -> str:
        return self.answer.method

    @property
    def error_bound(self) -> float:
        """No value is further than this from the truth, rounding included. Under `average`, it bounds the gain."""
        return float(self.answer.error_bound)

    @property
    def error_bounds(self) -> Floats:
        """What was proved of each of `values` or, under `average`, of each state's gain."""
        return self.answer.error_bounds[..., : self.table.own_state_count]

    @property
    def start_error_bound(self) -> float:
        """What was proved of `start_value`."""
        return start_error_bound(self.table, self.answer)

    @property
    def iterations(self) -> int:
        """Sweeps, or rounds of improvement. Where `auto` solves components in turn, the most that one took."""
        return self.answer.iterations

    @cached_property
    def start_value(self) -> float:
        """The expected value of the start state or, under `average`, its gain."""
        return start_value(self.table, self.answer)

    @property
    def gain(self) -> float | None:
        """Under `average`, the long-run amount for each step, from the start."""
        return None if self.answer.gain is None else self.start_value

    @property
    def start_state(self) -> str:
        """The likeliest start state."""
        return self.table.states[int(self.table.start.argmax())]

    @property
    def start_action(self) -> str | None:
        """The action in `start_state`; None if that is terminal."""
        pair = np.atleast_2d(self.answer.pair)[0, int(self.table.start.argmax())]
        return None if pair < 0 else self.table.action_name(pair)

    @property
    def states(self) -> list[str]:
        """The names of the states, in the order of `values`."""
        return list(self.table.states)[: self.table.own_state_count]

    @cached_property
    def values(self) -> Floats:
        """[states], or [horizon + 1, states] where the table has a horizon. Under `average`, relative values."""
        return self.table.shown_values(self.answer.values)

    @cached_property
    def policy(self) -> Policy:
        return Policy(self.table, self.answer.pair)

    @property
    def policy_probabilities(self) -> Floats:
        """[pairs], or [horizon, pairs]: the policy, as the solvers take one."""
        return pair_probabilities(self.table, self.answer.pair)

    @cached_property
    def measures(self) -> dict[str, float]:
        """The policy's total of each measure, counted as its value is; nan where that cannot be proved."""
        table = self.table
        if not table.measures or table.pair_count * (table.horizon or 1) > self.limits.outcomes:
            return dict.fromkeys(table.measures, np.nan)  # the policy of each period would take too much memory
        return measure_totals(table, self.policy_probabilities, self.answer, self.limits)

    @property
    def notes(self) -> list[str]:
        """What a reader of these results must be told."""
        first = np.atleast_2d(self.values)[0]
        if not (infinite := np.flatnonzero(np.isinf(first))).size:
            return list(self.table.notes)
        example = first_few(infinite, 1, lambda state: f"`{self.table.states[state]}`")
        endless = f"The {self.value_column} is {first[infinite[0]]} in {example}: no policy is sure to end from there."
        return [*self.table.notes, endless]

    def value(self, state: Key) -> float:
        return float(np.atleast_2d(self.values)[find(self.table, state)])

    def action_values(self, state: Key) -> dict[str, float]:
        """The value of taking each action once, and acting optimally after that."""
        return self._by_action(state, "action_values")

    def losses(self, state: Key) -> dict[str, float]:
        """How much worse than the best each action is: 0 where the error bounds cannot tell them apart."""
        return self._by_action(state, "losses")

    def ties(self, state: Key) -> list[str]:
        """All the actions that lose nothing. At discount 1, always taking one of them may never end."""
        return [action for action, loss in self.losses(state).items() if loss == 0]

    def frame(self) -> pl.DataFrame:
        """A row for each state: a column for each variable of the state and of its action, and the value."""
        from tabplan_spec.solvers.dataframes import state_frame

        return state_frame(self.flat(), self.value_column)

    def action_frame(self) -> pl.DataFrame:
        """A row for each action in each state: its value, its loss, and whether it is chosen."""
        from tabplan_spec.solvers.dataframes import pair_frame

        return pair_frame(self.flat(), self.value_column)

    def summary(self) -> dict[str, Any]:
        """The headline figures, as `tabplan solve --json` prints them."""
        return {
            "start_value": self.start_value,
            **({} if self.gain is None else {"gain": self.gain}),
            "start_states": int(np.count_nonzero(self.table.start)),
            "start_state": self.start_state,
            "start_action": self.start_action,
            "error_bound": self.error_bound,
            "start_error_bound": self.start_error_bound,
            "costs": self.table.costs,
            "states": self.table.own_state_count,
            "method": self.method,
            "iterations": self.iterations,
            "seconds": self.seconds,
            "notes": self.notes,
        }

    def flat(self, periods: range | None = None) -> FlatAnswer:
        """The answer as flat arrays. The last one is kept, as states are often asked about one after another."""
        periods = None if self.table.horizon is None else periods or range(self.table.horizon)
        if periods not in self._last_flat:
            self._last_flat.clear()
            self._last_flat[periods] = flattened(self.table, self.answer, periods)
        return self._last_flat[periods]

    @property
    def value_column(self) -> str:
        return value_column(self.table, self.answer)

    @property
    def value_name(self) -> str:
        return self.value_column.replace("_", " ")

    def __repr__(self) -> str:
        figures = f"start_value={self.start_value!r}, start_action={self.start_action!r}"
        return f"Solution({figures}, error_bound={self.error_bound:.2g}, method={self.method!r})"

    @cached_property
    def _last_flat(self) -> dict[range | None, FlatAnswer]:
        return {}

    def _by_action(self, key: Key, figure: str) -> dict[str, float]:
        period, state = find(self.table, key)
        figures = getattr(self.flat(range(period, period + 1)), figure)
        return {self.table.action_name(pair): float(figures[pair]) for pair in self.table.pairs(state)}


class Policy(Mapping[Any, Any]):
    """From state to action, answered in kind: a str is a name, an int an index, a dict the variables.

    Where the values have a row for each period, ask `policy[period, state]`; a state alone means period 0.
    `np.asarray(policy)` holds the index of each state's action, and -1 for a terminal state.
    """

    def __init__(self, table: Table, pair: Integers) -> None:
        self._table, self._pair = table, pair[..., : table.own_state_count]

    def __getitem__(self, key: Key) -> Any:
        period, state = find(self._table, key)
        pair = np.atleast_2d(self._pair)[period, state]
        if pair < 0:
            raise KeyError(f"{key!r} is terminal, and has no action")
        action, kind = int(self._table.action[pair]), key[1] if isinstance(key, tuple) else key
        if isinstance(kind, str):
            return self._table.actions[action]
        return self._table.actions.variables(action) if isinstance(kind, Mapping) else action

    def __iter__(self) -> Iterator[Any]:
        for *period, state in np.argwhere(self._pair >= 0).tolist():
            yield (*period, self._table.states[state]) if period else self._table.states[state]

    def __len__(self) -> int:
        return int(np.count_nonzero(self._pair >= 0))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(np.append(self._table.action.astype(np.int64), -1)[self._pair], dtype)

    def __repr__(self) -> str:
        shown = [f"{state!r}: {self[state]!r}" for state, _ in zip(self, range(20), strict=False)]
        return f"{{{', '.join(shown)}{', ...' if len(self) > len(shown) else ''}}}"


def find(table: Table, key: Key) -> tuple[int, int]:
    """The period and the index of a state that a caller named. Raises KeyError."""
    period, state = key if isinstance(key, tuple) else (0, key)
    index = table.states.find(state) if isinstance(state, str | Mapping) else int(state)
    if index is None or not 0 <= index < table.own_state_count or not 0 <= period < (table.horizon or 1):
        raise KeyError(key)
    return period, index
