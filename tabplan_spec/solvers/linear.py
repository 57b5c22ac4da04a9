"""A chain's equations solved by a Krylov method or, where that is slow and the fill-in is small, by sparse LU."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from tabplan_spec.compiled import kernel
from tabplan_spec.solvers.chain import Chain, sweep_both_ways
from tabplan_spec.tables import Floats
from tabplan_spec.tables.table import run_starts

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FIRST_STEPS = 25
_MOST_STEPS = 2000
_LU_SPEEDUP = 2
"""How many of LU's operations take as long as one outcome in a Krylov step."""
_MOST_LU_WORK = 3e10


class Linear:
    """Remembers which way worked, since a policy's successor makes much the same equations."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self.factors = False

    def solve(self, right: Floats, accuracy: float) -> Floats:
        """`accuracy` is the share of the residual that may be left."""
        scale = np.abs(right).max()
        if not 0 < scale < np.inf:
            return np.zeros_like(right)
        if not self.factors:
            x = np.zeros_like(right)
            steps = _bicgstab(self._chain, right / scale, x, accuracy)
            if _ends_within(steps, _FIRST_STEPS):
                return np.asarray(x * scale)
            work = _lu_work(moves(self._chain))
            worth = min(work / _LU_SPEEDUP / (4 * self._chain.first[-1] + 20 * len(x)), _MOST_STEPS)
            if _ends_within(steps, int(worth)) or work > _MOST_LU_WORK:
                return np.where(np.isfinite(x), x * scale, 0.0)
            self.factors = True
        return _by_lu(self._chain, right)


def moves(chain: Chain) -> csr_array[np.float64]:
    """The weights as a matrix."""
    from scipy.sparse import csr_array

    counts = chain.last - chain.first[:-1]
    first = run_starts(counts).astype(np.int32)
    used = np.repeat(chain.first[:-1] - first[:-1], counts) + np.arange(first[-1])
    return csr_array((chain.weight[used], chain.next_state[used].astype(np.int32), first), shape=(len(counts),) * 2)


def transposed(chain: Chain) -> Chain:
    """The equations of visits in place of values."""
    matrix = moves(chain).T.tocsr()
    first = matrix.indptr.astype(np.uint32)
    return chain._replace(first=first, last=first[1:], next_state=matrix.indices.astype(np.uint32), weight=matrix.data)


def _ends_within(steps: Iterator[None], count: int) -> bool:
    return sum(1 for _ in islice(steps, count)) < count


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
    goal = accuracy**2 * _dot(residual, residual)
    while True:
        shadow, direction = residual.copy(), residual.copy()
        rho = _dot(shadow, residual)
        while True:
            along = applied(direction)
            alpha = _ratio(rho, _dot(shadow, along))
            if _advance(x, residual, alpha, direction, along) <= goal < np.inf:
                return
            across = applied(residual)
            omega = _ratio(_dot(across, residual), _dot(across, across))
            if _advance(x, residual, omega, residual, across) <= goal < np.inf:
                return
            yield
            rho, before = _dot(shadow, residual), rho
            if not (alpha and omega and rho):
                break
            direction = residual + rho / before * alpha / omega * (direction - omega * along)


def _ratio(above: float, below: float) -> float:
    return above / below if below else 0.0


@kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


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
    """A guess at the operations in LU: a dense block as wide as the band, once hubs are set aside."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    graph = (matrix + matrix.T).tocsr()
    degree = np.diff(graph.indptr)
    plain = np.flatnonzero(degree <= max(10 * np.sqrt(len(degree)), 4 * degree.mean()))
    graph = graph[plain][:, plain]
    if graph.nnz <= 2 * len(plain):  # as sparse as a tree, which has a wide band and no fill-in
        return float(matrix.nnz)
    place = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
    edges = graph.tocoo()
    band = np.abs(place[edges.row] - place[edges.col]).mean() + len(degree) - len(plain)
    return float(band**3 + matrix.nnz)


def _by_lu(chain: Chain, right: Floats) -> Floats:
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    # The least of leaks keeps the matrix from being singular to rounding, and the caller refines the answer anyway.
    matrix = diags_array(chain.pivot * (1 + 2.0**-50)) - moves(chain)
    try:
        factors = splu(matrix.tocsc(), diag_pivot_thresh=0.0, relax=1, panel_size=4)
    except RuntimeError:  # singular all the same: no step is taken, and no bound will be proved
        return np.zeros_like(right)
    return np.asarray(factors.solve(right))
