"""A chain's equations solved within a narrow band, by a Krylov method, or by sparse LU where that is cheaper."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from tabplan_spec.core.arrays import Floats, owners, run_members, run_starts
from tabplan_spec.jit import kernel
from tabplan_spec.solvers.dp.acceleration import dot
from tabplan_spec.solvers.dp.banded import solve_if_banded
from tabplan_spec.solvers.dp.chain import Chain, sweep_both_ways

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Work is counted in visits to an outcome, which take about a nanosecond.
_FIRST_STEPS = 10
_MOST_STEPS = 2000
_MOST_LU_WORK = 1e11


class LinearSolver:
    """Lasts for a job, and remembers what worked, since one policy makes much the same equations as the last."""

    def __init__(self) -> None:
        self.work = 0.0
        """What the last solve took."""
        self._steps = 0
        self._factored: _Factored | None = None

    def solve(self, chain: Chain, right: Floats, accuracy: float) -> Floats:
        """`accuracy` is the share of the residual that may be left."""
        scale, known = np.abs(right).max(), self._factored
        if not 0 < scale < np.inf:
            return np.zeros_like(right)
        if (x := solve_if_banded(chain, right)) is not None:
            self.work = 4.0 * chain.first[-1]
            return x
        if known and known.fits(chain):
            return known.solve(right)

        x, step_work = np.zeros_like(right), 4.0 * chain.first[-1] + 20 * len(right)
        steps = _bicgstab(chain, right / scale, x, accuracy)
        allowed = 0 if known and len(known.pivot) == len(x) else max(_FIRST_STEPS, 2 * self._steps)
        taken = _count(steps, allowed)
        if taken == allowed:
            lu_work = _lu_work(moves(chain))
            if not (known and lu_work < 4 * known.work):
                allowed = max(allowed, int(min(lu_work / step_work / 2, _MOST_STEPS)))
                taken += _count(steps, allowed - taken)
            if taken == allowed and lu_work <= _MOST_LU_WORK:
                self._factored, self.work = _Factored(chain, lu_work), lu_work
                return self._factored.solve(right)
        self.work, self._steps = taken * step_work, min(taken, _MOST_STEPS)
        return np.where(np.isfinite(x), x * scale, 0.0)


class _Factored:
    def __init__(self, chain: Chain, work: float) -> None:
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import splu

        self.pivot, self.work, self._moves = chain.pivot.copy(), work, moves(chain)
        # The least of leaks keeps the matrix from being singular to rounding; the caller refines the answer anyway.
        matrix = (diags_array(chain.pivot * (1 + 2.0**-50)) - self._moves).tocsc()
        self.solve: Callable[[Floats], Floats] = np.zeros_like
        with suppress(RuntimeError):  # singular all the same: no step is taken, and no bound will be proved
            self.solve = splu(matrix, diag_pivot_thresh=0.0, relax=1, panel_size=4).solve

    def fits(self, chain: Chain) -> bool:
        if not np.array_equal(chain.pivot, self.pivot):
            return False
        now, then = moves(chain), self._moves
        return all(np.array_equal(getattr(now, part), getattr(then, part)) for part in ("indptr", "indices", "data"))


def moves(chain: Chain) -> csr_array[np.float64]:
    """The weights as a matrix."""
    from scipy.sparse import csr_array

    counts = chain.last - chain.first[:-1]
    first = run_starts(counts).astype(np.int32)
    used = run_members(chain.first[:-1], counts)
    return csr_array((chain.weight[used], chain.next_state[used].astype(np.int32), first), shape=(len(counts),) * 2)


def transposed(chain: Chain) -> Chain:
    """The equations of visits in place of values."""
    counts = chain.last - chain.first[:-1]
    used = run_members(chain.first[:-1], counts)
    targets, sources = chain.next_state[used], owners(run_starts(counts))
    order, first = np.argsort(targets, kind="stable"), run_starts(np.bincount(targets, minlength=len(counts)))
    return chain._replace(first=first, last=first[1:], next_state=sources[order], weight=chain.weight[used[order]])


def _count(steps: Iterator[None], most: int) -> int:
    return sum(1 for _ in islice(steps, most))


def _bicgstab(chain: Chain, right: Floats, x: Floats, accuracy: float) -> Iterator[None]:
    """Van der Vorst's method, preconditioned by symmetric Gauss-Seidel. Yields until `x` is accurate enough.

    SciPy's would sum with BLAS, whose answer changes with the number of threads.
    """
    nothing = np.zeros_like(x)

    def applied(vector: Floats) -> Floats:
        swept = vector.copy()
        sweep_both_ways(chain, nothing, swept)
        return np.subtract(vector, swept, out=swept)

    residual = np.zeros_like(x)
    sweep_both_ways(chain, right, residual)
    goal = accuracy**2 * dot(residual, residual)
    while True:
        shadow, direction = residual.copy(), residual.copy()
        rho = dot(shadow, residual)
        while True:
            along = applied(direction)
            alpha = _ratio(rho, dot(shadow, along))
            if _advance(x, residual, alpha, direction, along) <= goal < np.inf:
                return
            across = applied(residual)
            omega = _ratio(dot(across, residual), dot(across, across))
            if _advance(x, residual, omega, residual, across) <= goal < np.inf:
                return
            yield
            rho, before = dot(shadow, residual), rho
            if not (alpha and omega and rho):
                break
            direction = residual + rho / before * alpha / omega * (direction - omega * along)


def _ratio(above: float, below: float) -> float:
    return above / below if below else 0.0


@kernel
def _advance(x: Floats, residual: Floats, length: float, direction: Floats, effect: Floats) -> float:
    """Move `x` along `direction`, and return the squared norm of the new residual."""
    total = 0.0
    for index in range(len(x)):
        x[index] += length * direction[index]
        residual[index] -= length * effect[index]
        total += residual[index] * residual[index]
    return total


def _lu_work(matrix: csr_array[np.float64]) -> float:
    """A guess at the work of LU: a dense block as wide as the band, once hubs are set aside."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    graph = (matrix + matrix.T).tocsr()
    degree = np.diff(graph.indptr)
    plain = np.flatnonzero(degree <= max(10 * np.sqrt(len(degree)), 4 * degree.mean()))
    graph = graph[plain][:, plain] if len(plain) < len(degree) else graph
    if graph.nnz <= 2 * len(plain):  # as sparse as a tree, which has a wide band and no fill-in
        return 200.0 * len(degree)
    place = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
    edges = graph.tocoo()
    band = np.abs(place[edges.row] - place[edges.col]).mean() + len(degree) - len(plain)
    return float(10 * band**3 + 200 * len(degree))
