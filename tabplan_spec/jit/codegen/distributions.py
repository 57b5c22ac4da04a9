"""Each distribution as a table of probabilities, kept for as long as its arguments repeat.

Sampling and listing read the same table, so they agree on what can happen.
"""

from __future__ import annotations  # helpers are compiled for the names of their types

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tabplan_spec.jit import inline, programs, signed, subroutine, unsigned
from tabplan_spec.jit.codegen import special
from tabplan_spec.jit.codegen.runtime import Reals, Words, helper, total_probability
from tabplan_spec.jit.programs import (
    ARGUMENT_A,
    ARGUMENT_B,
    ARGUMENT_C,
    KIND,
    PROBABILITIES,
    SUPPORT_LIMIT,
    TABLE_COUNT,
    TABLE_SLOTS,
    TABLES_TOP,
)
from tabplan_spec.spec.expressions.arithmetic import normal_cdf
from tabplan_spec.spec.expressions.draws import DISTRIBUTIONS, TAIL_DIGITS
from tabplan_spec.spec.expressions.rounding import SUM_TOLERANCE

_KINDS = list(DISTRIBUTIONS)
_KIND_COUNT = len(_KINDS)
_BINOMIAL, _CATEGORICAL, _GAMMA, _LOGNORMAL, _NEGATIVE_BINOMIAL, _POISSON = map(
    _KINDS.index, ("binomial", "categorical", "gamma", "lognormal", "negative_binomial", "poisson")
)
SLOT_BITS = 13
_SLOTS = 1 << SLOT_BITS
_LEAST_GUIDE = 128
_TAIL_IN_SDS = 7.941345326170997
"""A normal distribution has 10 ** -TAIL_DIGITS of its mass past this many standard deviations."""


def words_for_tables(support_limit: int) -> int:
    return _SLOTS + 2 * _largest_table(support_limit) + 2**20


@inline
def _largest_table(support_limit: int) -> int:
    return PROBABILITIES + 3 * support_limit + _LEAST_GUIDE


class Arguments(NamedTuple):
    """A categorical's arguments are the place and the length of its list; a uniform's is its number of values."""

    kind: int
    a: float
    b: float
    c: float
    digits: int
    """Of the probability at which an endless tail is cut."""
    most_values: int


@functools.cache
def table_finder(name: str) -> Any:
    """The helper that finds or makes a table. Each distribution has its own, so only those that are used compile."""
    kind, write_weights = _KINDS.index(name), _WEIGHTS[name]

    def new_table(words: Words, reals: Reals, key: int, a: float, b: float, c: float, slot: int) -> int:
        # A list in the heap may hold other probabilities next time, so its table is not kept.
        is_kept = not _cleared_if_full(words) and (kind != _CATEGORICAL or a < words[programs.HEAP])
        table, given = words[TABLES_TOP], Arguments(signed(kind), a, b, c, key // _KIND_COUNT, words[SUPPORT_LIMIT])
        first, count = write_weights(words, reals, table + PROBABILITIES, given)
        if count < 0:
            return -1
        words[table + KIND], reals[table + ARGUMENT_A], reals[table + ARGUMENT_B] = key, a, b
        reals[table + ARGUMENT_C], words[table + programs.FIRST_VALUE] = c, first
        end = _finish(words, reals, table, count)
        if is_kept:
            words[words[TABLE_SLOTS] + slot], words[TABLES_TOP] = table, end
            words[TABLE_COUNT] += 1
        return signed(table)

    def table_of(words: Words, reals: Reals, digits: int, a: float, b: float, c: float) -> int:
        """Where the table is; -1 if it has too many values, or is a list that does not add up to 1."""
        key = kind + digits * _KIND_COUNT
        slot = _slot_of(words, reals, key, a, b, c)
        table = signed(words[words[TABLE_SLOTS] + slot])
        return table if table != 0 else new_table(words, reals, key, a, b, c, slot)

    for function in (new_table, table_of):  # machine code is linked and cached by name
        function.__qualname__ = f"{function.__name__}_{name}"
    subroutine(new_table)
    return helper(table_of)


@inline
def _slot_of(words: Words, reals: Reals, key: int, a: float, b: float, c: float) -> int:
    """The slot that holds the table's place, or the empty one where that would go."""
    bits = np.float64(a + 0.7390851332151607 * b + 0.5671432904097838 * c).view(np.uint64)
    slot = signed((bits * unsigned(0x9E3779B97F4A7C15)) >> unsigned(64 - SLOT_BITS))
    while words[words[TABLE_SLOTS] + slot] != 0:
        table = words[words[TABLE_SLOTS] + slot]
        is_alike = words[table + KIND] == key and reals[table + ARGUMENT_A] == a
        if is_alike and reals[table + ARGUMENT_B] == b and reals[table + ARGUMENT_C] == c:
            break
        slot = (slot + 1) & (_SLOTS - 1)
    return slot


@inline
def _cleared_if_full(words: Words) -> bool:
    has_space = words[TABLES_TOP] + _largest_table(words[SUPPORT_LIMIT]) <= words[programs.TABLES_END]
    if has_space and words[TABLE_COUNT] < _SLOTS // 2:
        return False
    for i in range(_SLOTS):
        words[words[TABLE_SLOTS] + i] = 0
    words[TABLES_TOP], words[TABLE_COUNT] = words[TABLE_SLOTS] + _SLOTS, 0
    return True


@inline
def _finish(words: Words, reals: Reals, table: int, count: int) -> int:
    """Scale the weights to probabilities, and add their running sums and the guide. Returns where the table ends."""
    weights, total = table + PROBABILITIES, 0.0
    while reals[weights + count - 1] == 0.0:
        count -= 1
    for i in range(count):
        total += reals[weights + i]
    sums, guide, size = weights + count, weights + 2 * count, max(count, _LEAST_GUIDE)
    below, cell = 0.0, 0
    for i in range(count):
        reals[weights + i] /= total
        below = below + reals[weights + i] if i < count - 1 else 2.0  # so that rounding cannot pass the last value
        reals[sums + i] = below
        while cell < size and cell <= below * size:
            words[guide + cell] = i
            cell += 1
    words[table + programs.VALUE_COUNT], words[table + programs.GUIDE_SIZE] = count, size
    return guide + size


# Each of these writes the weights of consecutive values. It returns the first value and their number, or -1 for that.


@inline
def _bernoulli(words: Words, reals: Reals, at: int, given: Arguments) -> tuple[int, int]:
    return _coin(reals, at, given.a)


@inline
def _coin(reals: Reals, at: int, p: float) -> tuple[int, int]:
    if 0 < p < 1:
        reals[at], reals[at + 1] = 1 - p, p
        return 0, 2
    reals[at] = 1.0
    return signed(p >= 1), 1


@inline
def _categorical(words: Words, reals: Reals, at: int, given: Arguments) -> tuple[int, int]:
    start, count = signed(given.a), signed(given.b)
    if count > given.most_values or abs(total_probability(reals, start, count) - 1) > SUM_TOLERANCE:
        return 0, -1
    for i in range(count):
        reals[at + i] = max(reals[start + i], 0.0)
    return 0, count


@inline
def _uniform(words: Words, reals: Reals, at: int, given: Arguments) -> tuple[int, int]:
    if given.a > given.most_values:
        return 0, -1
    for i in range(signed(given.a)):
        reals[at + i] = 1.0
    return 0, signed(given.a)


@inline
def _geometric(words: Words, reals: Reals, at: int, given: Arguments) -> tuple[int, int]:
    p, tail = given.a, 10.0**-given.digits
    log_miss = math.log1p(-p) if p < 1 else -1e300
    if math.log(tail) / log_miss >= given.most_values:
        return 1, -1
    count = int(math.log(tail) / log_miss) + 1
    for misses in range(count):
        reals[at + misses] = math.exp(misses * log_miss) * (p if misses < count - 1 else 1.0)
    return 1, count


@inline
def _tail_in_sds(digits: int) -> float:
    return _TAIL_IN_SDS if digits == TAIL_DIGITS else math.sqrt(2 * digits * math.log(10))


@inline
def _normal(words: Words, reals: Reals, at: int, given: Arguments) -> tuple[int, int]:
    mean, sd = given.a, given.b
    reach = sd * _tail_in_sds(given.digits)
    low, high = np.ceil(mean - reach + 0.5) - 1, np.floor(mean + reach - 0.5) + 1
    if sd == 0 or low >= high:
        reals[at] = 1.0
        return int(np.rint(mean)), 1
    if high - low >= given.most_values:
        return 0, -1
    count, scale = int(high - low) + 1, sd * math.sqrt(2.0)
    for i in range(count):
        start = (low + i - 0.5 - mean) / scale if i > 0 else -np.inf
        end = (low + i + 0.5 - mean) / scale if i < count - 1 else np.inf
        if end < 0:  # erfc keeps its digits only in the upper tail
            start, end = -end, -start
        reals[at + i] = math.erfc(start) - math.erfc(end)
    return int(low), count


@inline
def _skewed(words: Words, reals: Reals, at: int, given: Arguments) -> tuple[int, int]:
    """Gamma with shape a and scale b, or lognormal with mu a and sigma b, rounded to whole numbers."""
    kind, a, b, _, digits, most_values = given
    if kind == _LOGNORMAL:
        least, most = math.exp(a - b * _tail_in_sds(digits)), math.exp(a + b * _tail_in_sds(digits))
    elif a > 0:
        least = b * _from_scipy(words, special.GAMMA_LOW_QUANTILE, a, 10.0**-digits)
        most = b * _from_scipy(words, special.GAMMA_HIGH_QUANTILE, a, 10.0**-digits)
    else:
        least = most = 0.0
    low, high = np.rint(least), np.rint(most)
    if not (high - low < most_values and high <= 2.0**52):
        return 0, -1
    count, below, above = int(high - low) + 1, 0.0, 1.0
    for i in range(count - 1):
        # Each tail keeps its digits only where it is the smaller one.
        next_below, next_above = _tails(words, kind, a, b, low + i + 0.5)
        reals[at + i] = max(next_below - below if next_below < 0.5 else above - next_above, 0.0)
        below, above = next_below, next_above
    reals[at + count - 1] = above
    return int(low), count


@inline
def _tails(words: Words, kind: int, a: float, b: float, x: float) -> tuple[float, float]:
    """The probabilities of less than x, and of more."""
    if kind == _GAMMA:
        return _from_scipy(words, special.GAMMA_BELOW, a, x / b), _from_scipy(words, special.GAMMA_ABOVE, a, x / b)
    z = (math.log(x) - a) / b
    return normal_cdf(z), normal_cdf(-z)


@inline
def _from_scipy(words: Words, function: int, a: float, x: float) -> float:
    return special.call(words[words[programs.TABLES_END] + function], a, x)  # type: ignore[no-any-return]


@inline
def _beta_binomial(words: Words, reals: Reals, at: int, given: Arguments) -> tuple[int, int]:
    """In logarithms, since there may be a mode at each end and next to nothing between them."""
    if given.a >= given.most_values:
        return 0, -1
    trials, a, b = signed(given.a), given.b, given.c
    reals[at] = highest = 0.0
    for k in range(trials):
        rise = math.log((trials - k) / (k + 1)) + math.log(k + a) - math.log(trials - k - 1 + b)
        reals[at + k + 1] = reals[at + k] + rise
        highest = max(highest, reals[at + k + 1])
    for k in range(trials + 1):
        reals[at + k] = math.exp(reals[at + k] - highest)
    return 0, trials + 1


@inline
def _counts(words: Words, reals: Reals, at: int, given: Arguments) -> tuple[int, int]:
    """Poisson with mean a, binomial with a trials, or negative binomial with a successes.

    Each value is weighed against the mode, so that nothing overflows.
    """
    kind, a, p, _, digits, capacity = given
    is_endless, tail = kind != _BINOMIAL, 10.0**-digits
    if a == 0 or not (kind == _POISSON or 0 < p < 1):
        reals[at] = 1.0
        return (int(a) if p >= 1 and not is_endless else 0), 1
    if a == 1 and not is_endless:  # a coin keeps its probabilities to the last digit
        return _coin(reals, at, p)
    if kind == _NEGATIVE_BINOMIAL:
        mode = int(min(max(a - 1, 0.0) * (1 - p) / p, 2.0**52))
    else:
        mode = int(a if kind == _POISSON else min((a + 1) * p, a))
    first, weight = mode, 1.0
    while first > 0 and mode - first < capacity and weight / _rise(kind, a, p, first - 1) > 1e-300:
        first -= 1
        weight /= _rise(kind, a, p, first)
    count, total = 0, 0.0
    while first + count <= mode or weight > (1e-15 * tail if is_endless else 1e-300):
        if count == capacity:
            return 0, -1
        reals[at + count], total = weight, total + weight
        weight *= _rise(kind, a, p, first + count)
        count += 1
    while is_endless and reals[at + count - 1] < tail * total:
        count -= 1
        reals[at + count - 1] += reals[at + count]
    return first, count


@inline
def _rise(kind: int, a: float, p: float, k: int) -> float:
    """P(k + 1) / P(k)."""
    if kind == _NEGATIVE_BINOMIAL:
        return (a + k) / (k + 1) * (1 - p)
    return a / (k + 1) if kind == _POISSON else (a - k) / (k + 1) * p / (1 - p)


_WEIGHTS = {
    "bernoulli": _bernoulli,
    "beta_binomial": _beta_binomial,
    "binomial": _counts,
    "categorical": _categorical,
    "gamma": _skewed,
    "geometric": _geometric,
    "lognormal": _skewed,
    "negative_binomial": _counts,
    "normal": _normal,
    "poisson": _counts,
    "uniform": _uniform,
}
