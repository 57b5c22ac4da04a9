"""Anderson's acceleration of a fixed-point iteration: the mix of recent steps whose change is least."""

import numpy as np

from tabplan_spec.core.arrays import Floats
from tabplan_spec.jit import inline, kernel

_DEPTH = 10
_MOST_HISTORY = 40_000_000
"""In floats. A longer vector makes do with fewer steps, or with none."""


def empty_history(size: int) -> Floats:
    """Rows for the last point, its change and its result, then for differences of changes and of results."""
    return np.empty(min(size * (2 * _DEPTH + 3), _MOST_HISTORY))


def _accelerate(x: Floats, history: Floats, held: int) -> int:
    """Move `x`, the result of a step, and return how many differences are now `held`. Pass -2 to begin afresh."""
    size = len(x)
    depth = min((len(history) // size - 3) // 2, _DEPTH)
    if depth < 2:
        return held
    point, change, result = history[:size], history[size : 2 * size], history[2 * size : 3 * size]
    held = 0 if held == depth else held
    new, new_result = _differences(history, max(held, 0), size)
    for index in range(size):
        step = x[index] - point[index]
        new[index], new_result[index] = step - change[index], x[index] - result[index]
        change[index], result[index] = step, x[index]
    if held >= 0:
        for earlier in range(held):  # Gram and Schmidt
            old, old_result = _differences(history, earlier, size)
            overlap = dot(old, new)
            _subtract(new, overlap, old)
            _subtract(new_result, overlap, old_result)
        length = np.sqrt(dot(new, new))
        if not length > 1e-6 * np.sqrt(dot(change, change)):  # the steps no longer differ, so no mix is shorter
            held = -1
        for index in range(size if held >= 0 else 0):
            new[index] /= length
            new_result[index] /= length
        for earlier in range(held + 1):
            old, old_result = _differences(history, earlier, size)
            _subtract(x, dot(old, change), old_result)
    for index in range(size):
        point[index] = x[index]
    return held + 1


# No bound rests on this arithmetic, so sums may be taken in any order.
accelerate = kernel(_accelerate, fastmath={"reassoc"})


@inline
def _differences(history: Floats, number: int, size: int) -> tuple[Floats, Floats]:
    first = (3 + 2 * number) * size
    return history[first : first + size], history[first + size : first + 2 * size]


@kernel
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@inline
def _subtract(target: Floats, times: float, vector: Floats) -> None:
    for index in range(len(target)):
        target[index] -= times * vector[index]
