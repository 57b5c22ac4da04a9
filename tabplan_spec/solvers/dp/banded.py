"""A chain whose moves are all to nearby states, as in a queue, solved by Gaussian elimination within the band."""

import numpy as np

from tabplan_spec.core.arrays import Floats
from tabplan_spec.jit import kernel, signed, unsigned
from tabplan_spec.solvers.dp.chain import Chain

_WIDEST = 16
_LITTLE_WORK = 1e6
"""A small chain may have a wider band, if eliminating within it takes no more operations than this."""


def solve_if_banded(chain: Chain, right: Floats) -> Floats | None:
    widest = max(_WIDEST, int(np.sqrt(_LITTLE_WORK / len(right))))
    below, above = _reach(chain, widest)
    if below + above > widest:
        return None
    x = right.copy()
    _eliminate(chain, np.zeros((len(x), below + above + 1)), below, x)
    return np.where(np.isfinite(x), x, 0.0)


@kernel
def _reach(chain: Chain, widest: int) -> tuple[int, int]:
    """The longest move down and the longest up, or enough of them to show that the band is too wide."""
    below = above = 0
    for state in range(len(chain.last)):
        for move in range(chain.first[state], chain.last[state]):
            distance = signed(chain.next_state[move]) - state
            below, above = max(below, -distance), max(above, distance)
        if below + above > widest:
            break
    return below, above


@kernel
def _eliminate(chain: Chain, band: Floats, below: int, x: Floats) -> None:
    """Column `below` of the band is the diagonal. It outweighs the rest of its row, so no pivoting is needed."""
    states, width = band.shape
    for state in range(states):
        row = unsigned(state)
        # The least of leaks keeps the matrix from being singular to rounding; the caller refines the answer anyway.
        band[row, below] = chain.pivot[row] * (1 + 2.0**-50)
        for move in range(chain.first[row], chain.last[row]):
            band[row, signed(chain.next_state[move]) - state + below] -= chain.weight[move]
        for column in range(max(below - state, 0), below):
            earlier = unsigned(state - below + column)
            factor = band[row, column] / band[earlier, below]
            for step in range(1, width - below):
                band[row, column + step] -= factor * band[earlier, below + step]
            x[row] -= factor * x[earlier]
    for state in range(states - 1, -1, -1):
        for step in range(1, min(width - below, states - state)):
            x[state] -= band[state, below + step] * x[state + step]
        x[state] /= band[state, below]
