"""What a caller asked of a solver, and what a solver hands back."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers
from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.core.progress import Progress
from tabplan_spec.jit.parallel import Threads
from tabplan_spec.solvers.dp.linear import LinearSolver
from tabplan_spec.solvers.dp.rows import EPSILON, Derived

HUGE = 1e3
RELATIVE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Job:
    threads: Threads
    tolerance: float
    method: str = "auto"
    progress: Progress | None = None
    reward_error: float = 0.0
    """How far rounding may already have moved each reward."""
    linear: LinearSolver = field(default_factory=LinearSolver)


class Solved(NamedTuple):
    values: Floats
    policy: Integers
    """The pair chosen in each state; -1 where there is none."""
    bounds: Floats | float
    """On the distance from `values` to the optimal values, and to those of `policy`: for each state, or one for all."""
    method: str
    iterations: int = 0

    @property
    def bound(self) -> float:
        return float(self.bounds.max() if isinstance(self.bounds, np.ndarray) else self.bounds)

    @property
    def each_bound(self) -> Floats:
        if isinstance(self.bounds, np.ndarray) and self.bounds.shape == self.values.shape:
            return self.bounds
        return np.broadcast_to(self.bounds, self.values.shape)

    def in_parent(self, derived: Derived, policy: Integers) -> "Solved":
        """This answer to a derived model, for the states of its parent."""
        bounds = np.append(self.bounds, 0.0)[derived.image] if isinstance(self.bounds, np.ndarray) else self.bounds
        return self._replace(values=derived.parent_values(self.values), policy=policy, bounds=bounds)


def between(low: Solved, high: Solved) -> Solved:
    """The answer to a model whose rewards lie between those of these two."""
    values = (low.values + high.values) / 2
    spread = np.abs(high.values - low.values) / 2 + 2 * EPSILON * (np.abs(low.values) + np.abs(high.values))
    bounds = np.where(np.isfinite(values), spread, 0.0) + np.maximum(low.bounds, high.bounds)
    return low._replace(values=values, bounds=bounds)


def largest(values: Floats) -> float:
    return float(np.abs(values).max(initial=0.0, where=np.isfinite(values)))


def allowed_error(tolerance: float, values: Floats) -> Floats:
    """Floats cannot hold a huge value to within a small tolerance, so there a share of its own size will do."""
    sizes = np.abs(values)
    return np.where(sizes <= HUGE, tolerance, np.fmax(tolerance, RELATIVE_TOLERANCE * sizes))


def is_enough(bounds: Floats | float, tolerance: float, values: Floats) -> bool:
    if (worst := np.asarray(bounds).max()) <= tolerance:
        return True
    return bool(worst < np.inf and (bounds <= allowed_error(tolerance, values)).all())


def require(bounds: Floats | float, job: Job, values: Floats, place: Place) -> None:
    if not is_enough(bounds, job.tolerance, values):
        missed = ~(bounds <= allowed_error(job.tolerance, values))
        raise _not_reached(float(np.max(np.where(missed | ~np.isfinite(bounds), bounds, 0.0))), job, place)


def _not_reached(bound: float, job: Job, place: Place) -> SpecError:
    proved = bound < np.inf
    reached = f"the error is only proved to be under {bound:.2g}" if proved else "no bound on the error was proved"
    hints = ["try `method: auto`"] if job.method != "auto" else []
    hints += ["raise `solve.tolerance`"] if proved else []
    hints += [
        "the values may be beyond floating point: look for a discount very near 1, a very rare way out or a huge reward"
    ]
    message = f"the tolerance of {job.tolerance:g} could not be reached: {reached}"
    return place.error("tolerance-not-reached", message, "; ".join(hints))
