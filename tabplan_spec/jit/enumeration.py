"""The outcomes of a state and an action, with their probabilities, listed from the rules without a table.

The step comes in groups that share no draw. Each group is listed alone, and the outcomes are the product.

Within a group, a branch is a run of values for the first draws. The compiled code is replayed with those values
until it needs one more. It pauses there, and leaves a key: every value that the rest of the step still depends on.
Branches with equal keys go on alike, so they merge, and the sum of n coins takes n * n branches, not 2 ** n.

A group that never reads the action is listed for a state's first action, and kept for the others. So are the
branches of a group that reads it only after a checkpoint. They wait there for each other, so that they merge.
"""

from typing import NamedTuple, Self

import numpy as np

from tabplan_spec.core.arrays import Floats
from tabplan_spec.jit import programs
from tabplan_spec.jit.decorators import compact_kernel, inline, part, signed, subroutine, unsigned
from tabplan_spec.jit.programs import FAULT, PAUSED_AT_DRAW, Words, run
from tabplan_spec.jit.rng import scramble
from tabplan_spec.jit.row_index import RowIndex

OUT_OF_SPACE = -2
NOTHING, WHOLE, TO_CHECKPOINT, _FROM_CHECKPOINT = range(4)
"""Stretches of a group's code."""
_LEAST_PROBABILITY = 1e-300
"""What can happen keeps a probability above 0, even where the product over its draws would round to 0."""
_STEPS_IN_A_BRANCH = 256
"""A replay with long loops counts as several branches, so that the limit on branches bounds the time too."""
_LOW, _WORD, _SHIFT, _MASK = range(4)


@part
class Packing(NamedTuple):
    """Each code of a state as a field of bits, so that a state takes a word or two and compares as a number."""

    fields: Words
    """[codes, 4]: the lowest code, the word, the shift and the mask."""
    word_count: int

    @classmethod
    def of(cls, ranges: list[tuple[int, int]], order: list[int]) -> Self:
        """`order` lists the codes from the one that counts most in sorting."""
        fields, word, free = np.zeros((len(ranges), 4), np.int64), 0, 63
        for code in order:
            low, high = ranges[code]
            bits = (high - low).bit_length()
            word, free = (word, free - bits) if bits <= free else (word + 1, 63 - bits)
            fields[code] = low, word, free, (1 << bits) - 1
        return cls(fields, word + 1)

    def pack_state(self, state: Words, row: Words) -> None:
        for word in range(len(row)):
            row[word] = 0
        for i in range(len(state)):
            field = self.fields[i]
            row[unsigned(field[_WORD])] |= ((state[i] - field[_LOW]) & field[_MASK]) << field[_SHIFT]

    def unpack_state(self, row: Words, state: Words) -> None:
        for i in range(len(state)):
            field = self.fields[i]
            state[i] = field[_LOW] + ((row[unsigned(field[_WORD])] >> field[_SHIFT]) & field[_MASK])


class KeptGroups(NamedTuple):
    """What the groups that never read the action came to, in the latest state."""

    key: Words
    """[1 + codes]: the address of the first group, or 0 while nothing is kept; then the state."""
    counts: Words
    """[groups, 2]: each one's number of ends, and the branches that it took."""
    expected: Floats
    """[groups, totals + 1]: what each adds to `Lister.expected`, and then to `Lister.reward_scale`."""
    ends: Words
    """The ends of each group in turn."""
    end_weights: Floats
    waiting: Words
    """[3]: where the branches at the checkpoint start and stop in `Lister.branches`, and their number of draws."""

    @classmethod
    def sized(cls, capacity: int, packing: Packing, total_count: int, group_count: int) -> Self:
        rows = 2 * capacity + group_count if group_count else 0  # the product before the last group fitted, or less
        return cls(
            key=np.zeros(1 + len(packing.fields), np.int64),
            counts=np.zeros((group_count, 2), np.int64),
            expected=np.zeros((group_count, total_count + 1)),
            ends=np.empty((rows, packing.word_count), np.int64),
            end_weights=np.empty((rows, 2)),
            waiting=np.zeros(3, np.int64),
        )


class Lister(NamedTuple):
    """The arrays that `list_outcomes` works in. It leaves its results in the first four."""

    successors: Words
    """[capacity, words]: distinct states, for `packing.unpack_state`."""
    probability: Floats
    reward: Floats
    """The mean reward on the way to each successor, without any final reward: see `Sampler.arrive_at`."""
    expected: Floats
    """The expected reward, then the expected measures."""
    reward_scale: Floats
    """[1]: the sum of the absolute values of the expected reward's terms, which bounds its rounding error."""
    packing: Packing
    memory: Words
    work: Words
    """[2]: the branches tried in the last listing, and the most that may be."""
    totals: Floats
    out: Words
    row: Words
    """[words + 2]: a packed state, then a key's hash."""
    script: Words
    """[capacity + 1]: how many draws have their values set, then those values."""
    draw_probabilities: Floats
    """Of each value of the draw that a branch has paused at."""
    keys: RowIndex
    """The hashes of the keys of the branches with one number of draws."""
    paths: Words
    """[capacity, 2]: each branch's parent, and the value of its last draw."""
    branches: Floats
    """[capacity, 2]: each branch's probability, and its mean reward so far."""
    ends: RowIndex
    """The group's own part of each successor."""
    end_weights: Floats
    """[capacity, 2]: as `branches`, for `ends`."""
    kept: KeptGroups

    @classmethod
    def sized(
        cls, capacity: int, packing: Packing, memory: Words, total_count: int, most_branches: int, kept_count: int = 0
    ) -> Self:
        """`kept_count` is the number of groups of which anything is kept."""
        words = packing.word_count
        return cls(
            successors=np.empty((capacity, words), np.int64),
            probability=np.empty(capacity),
            reward=np.empty(capacity),
            expected=np.zeros(total_count),
            reward_scale=np.zeros(1),
            packing=packing,
            memory=memory,
            work=np.array([0, most_branches]),
            totals=np.zeros(total_count),
            out=np.empty(len(packing.fields), np.int64),
            row=np.empty(words + 2, np.int64),
            script=np.empty(capacity + 1, np.int64),
            draw_probabilities=np.empty(capacity),
            keys=RowIndex.empty(capacity, 2),
            paths=np.zeros((capacity, 2), np.int64),
            branches=np.empty((capacity, 2)),
            ends=RowIndex.empty(capacity, words),
            end_weights=np.empty((capacity, 2)),
            kept=KeptGroups.sized(capacity, packing, total_count, kept_count),
        )


@subroutine
def enumerate_outcomes(lister: Lister, groups: Words, state: Words, action: Words) -> int:
    """The number of outcomes, or FAULT or OUT_OF_SPACE.

    `groups` has a row for each: the address of its code, and the stretch of it that never reads the action.
    """
    kept, kept_count, kept_ends, totals = lister.kept, signed(0), signed(0), len(lister.expected)
    is_same_state = len(kept.counts) > 0 and _replace_key(kept.key, groups[0, 0], state)
    if not is_same_state:
        kept.waiting[1] = 0
    for i in range(totals):
        lister.expected[i] = 0.0
    lister.reward_scale[0] = 0.0
    for word in range(lister.packing.word_count):
        lister.successors[0, word] = 0
    count, lister.probability[0], lister.reward[0], lister.work[0] = 1, 1.0, 0.0, 0
    for group in range(len(groups)):
        address, shared, factor = groups[group, 0], groups[group, 1], signed(0)
        ends, weights = kept.ends[kept_ends:], kept.end_weights[kept_ends:]
        # First the stretch that is kept, then the rest. They share one call, since each call is compiled afresh.
        for turn in range(1 if shared == NOTHING else 0, 1 if shared == WHOLE else 2):
            is_kept, work = turn == 0, lister.work[0]
            if is_kept:
                stretch, expected, scale = shared, kept.expected[kept_count], kept.expected[kept_count][totals:]
            else:
                stretch = _FROM_CHECKPOINT if shared == TO_CHECKPOINT else WHOLE
                expected, scale = lister.expected, lister.reward_scale
                ends, weights = lister.ends.rows, lister.end_weights
            if not (is_kept and is_same_state):
                for i in range(len(expected) if is_kept else 0):
                    expected[i] = 0.0
                factor = _list_group(lister, address, stretch, state, action, expected, scale)
                if factor < 0:
                    return factor
                if is_kept:
                    _keep_group(lister, kept_count, factor, work, ends, weights)
            if is_kept:
                factor = _recall_group(lister, kept_count)
                kept_count, kept_ends = kept_count + 1, kept_ends + factor
        if count * factor > len(lister.probability):
            return OUT_OF_SPACE
        for old in range(count - 1, -1, -1):  # backwards, so that the product can take the place of its factor
            for end in range(factor - 1, -1, -1):
                i, j, new = unsigned(old), unsigned(end), unsigned(old * factor + end)
                for word in range(lister.packing.word_count):
                    lister.successors[new, word] = lister.successors[i, word] | ends[j, word]
                lister.probability[new] = max(lister.probability[i] * weights[j, 0], _LEAST_PROBABILITY)
                lister.reward[new] = lister.reward[i] + weights[j, 1]
        count *= factor
    if abs(lister.expected[0]) <= 2.0**-50 * lister.reward_scale[0]:
        lister.expected[0] = 0.0  # at discount 1, a fair bet must not gain its rounding error for ever
    kept.key[0] = groups[0, 0]
    return count


list_outcomes = compact_kernel(enumerate_outcomes)
"""The same, for Python to call."""


@inline
def _replace_key(key: Words, address: int, state: Words) -> bool:
    """Whether the key was this already. It is left without its address, until the listing has succeeded."""
    is_same, key[0] = key[0] == address, 0
    for i in range(len(state)):
        is_same &= key[1 + i] == state[i]
        key[1 + i] = state[i]
    return bool(is_same)


@inline
def _keep_group(lister: Lister, row: int, count: int, work: int, ends: Words, weights: Floats) -> None:
    """`work` is the number of branches before the group was listed."""
    lister.kept.counts[row, 0], lister.kept.counts[row, 1], lister.work[0] = count, lister.work[0] - work, work
    for end in range(count):
        weights[end, 0], weights[end, 1] = lister.end_weights[end, 0], lister.end_weights[end, 1]
        for word in range(lister.packing.word_count):
            ends[end, word] = lister.ends.rows[end, word]


@inline
def _recall_group(lister: Lister, row: int) -> int:
    """Its branches are counted each time, so that no budget depends on what was listed before."""
    for i in range(len(lister.expected)):
        lister.expected[i] += lister.kept.expected[row, i]
    lister.reward_scale[0] += lister.kept.expected[row, len(lister.expected)]
    lister.work[0] += lister.kept.counts[row, 1]
    return lister.kept.counts[row, 0]  # type: ignore[no-any-return]


@inline
def _list_group(
    lister: Lister, address: int, stretch: int, state: Words, action: Words, expected: Floats, scale: Floats
) -> int:
    """Extend all branches by one draw at a time, until each has come to an end. Returns the number of ends."""
    memory, script, totals, out = lister.memory, lister.script, lister.totals, lister.out
    for i in range(len(out)):
        out[i] = lister.packing.fields[i, _LOW]  # which packs to no bits, for the variables of other groups
    lister.ends.forget_rows()
    waiting = lister.kept.waiting
    first, last, draws = waiting[0], waiting[1], waiting[2]
    if stretch != _FROM_CHECKPOINT:
        first, last, draws = last, last + 1, 0  # after the branches that are kept
        if last > len(lister.branches):
            return OUT_OF_SPACE
        lister.branches[first, 0], lister.branches[first, 1] = 1.0, 0.0
    while first < last:
        lister.keys.forget_rows()
        are_all_waiting = draws > 0
        for branch in range(first, last):
            at, first_value, value_count, lister.draw_probabilities[0] = 0, signed(stretch != TO_CHECKPOINT), 1, 1.0
            if draws > 0:
                _write_script(lister, branch, draws - 1)
                if stretch != _FROM_CHECKPOINT:  # no draw comes after a checkpoint
                    run(address, memory, state, action, out, script, totals)
                    at = memory[programs.DRAW_TABLE]
            if at != 0:  # a checkpoint has no table: it is given 0 to wait, or 1 to go on
                are_all_waiting = False
                first_value, value_count = memory[at + programs.FIRST_VALUE], memory[at + programs.VALUE_COUNT]
                lister.work[0] += value_count
                if value_count > len(lister.draw_probabilities) or lister.work[0] > lister.work[1]:
                    return OUT_OF_SPACE
                for i in range(value_count):  # a copy, since a later draw may overwrite the table
                    lister.draw_probabilities[i] = np.int64(memory[at + programs.PROBABILITIES + i]).view(np.float64)
            for option in range(value_count):
                if lister.draw_probabilities[option] == 0.0:
                    continue
                script[draws] = first_value + option
                script[0] = draws
                for i in range(len(totals)):
                    totals[i] = 0.0
                status = run(address, memory, state, action, out, script, totals)
                if status == FAULT:
                    return FAULT
                steps = memory[programs.WORK_LIMIT] - memory[programs.WORK_LEFT] + len(out)
                lister.work[0] += steps // _STEPS_IN_A_BRANCH
                if lister.work[0] > lister.work[1]:
                    return OUT_OF_SPACE
                probability = max(lister.branches[branch, 0] * lister.draw_probabilities[option], _LEAST_PROBABILITY)
                for i in range(len(totals)):
                    expected[i] += probability * totals[i]
                scale[0] += abs(probability * totals[0])
                if not _merge(lister, status == PAUSED_AT_DRAW, last, branch, first_value + option, probability):
                    return OUT_OF_SPACE
        first, last, draws = last, last + lister.keys.filled[0], draws + 1
        if are_all_waiting and stretch == TO_CHECKPOINT:
            waiting[0], waiting[1], waiting[2] = first, last, draws
            break
    return lister.ends.filled[0]  # type: ignore[no-any-return]


@inline
def _write_script(lister: Lister, branch: int, draws: int) -> None:
    lister.script[0] = draws
    for position in range(draws, 0, -1):
        branch, lister.script[position] = lister.paths[branch, 0], lister.paths[branch, 1]


@inline
def _merge(lister: Lister, is_paused: bool, first_new: int, parent: int, value: int, probability: float) -> bool:
    """Add the replay just made to the branch with its key, or to the end with its state. False if that is full."""
    words = lister.packing.word_count
    if is_paused:
        index, row, weights = lister.keys, lister.row[words:], lister.branches[first_new:]
        one, two = unsigned(1), unsigned(2)  # 128 bits in all: two keys will not share them by chance
        for i in range(lister.memory[programs.KEY_START], lister.memory[programs.KEY_END]):
            word = unsigned(lister.memory[unsigned(i)])
            one, two = scramble(one ^ word) + unsigned(1), scramble(two + word) + unsigned(2)
        row[0], row[1] = one, two
    else:
        index, row, weights = lister.ends, lister.row[:words], lister.end_weights
        lister.packing.pack_state(lister.out, row)
    known = index.filled[0]
    number, reward = index.number_row(row), lister.branches[parent, 1] + lister.totals[0]
    if number < 0 or number >= len(weights):
        return False
    if number == known:
        weights[number, 0], weights[number, 1] = probability, reward
        if is_paused:
            lister.paths[first_new + number, 0], lister.paths[first_new + number, 1] = parent, value
    else:
        weights[number, 0] += probability
        if reward != weights[number, 1]:
            weights[number, 1] += (reward - weights[number, 1]) * probability / weights[number, 0]
    return True
