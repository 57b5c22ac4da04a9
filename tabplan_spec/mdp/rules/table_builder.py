"""Builds the table of a rules MDP by a breadth-first search of its states, and refuses one that is too large."""

from typing import NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Indices, run_members, run_starts
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.progress import Progress
from tabplan_spec.jit import compact_kernel, kernel, unsigned
from tabplan_spec.jit.enumeration import OUT_OF_SPACE, Lister, Packing, enumerate_outcomes, list_outcomes
from tabplan_spec.jit.programs import ENDED, FAULT, Sampler, Words
from tabplan_spec.jit.row_index import RowIndex, enlarged, number_rows
from tabplan_spec.jit.time_slicing import slices
from tabplan_spec.mdp.rules.compiled import SAMPLE_INSTEAD, ListedRules, over_states, refuse_unbounded_counters
from tabplan_spec.mdp.tables import Names, Table

# What `explore` returns, beside FAULT and the lister's OUT_OF_SPACE.
FINISHED, PAUSED, NEEDS_CAPACITY, PAST_HORIZON = range(4)
# The counters in `at`, from which it resumes. TURN is a position among the state's allowed actions.
STATE, TURN, ALLOWED, PAIRS, OUTCOMES, LISTED, DEPTH, DEPTH_END = range(8)
_FIRST_CAPACITY = 1024
_PAIRS_PROBED = 1000
_NOTHING = np.zeros(0, np.int64)


class GrowingTable(NamedTuple):
    """A table's arrays while they grow."""

    pairs_of_state: Indices
    action: Indices
    expected: Floats
    """[pairs, totals]"""
    outcomes_of_pair: Indices
    next_state: Indices
    probability: Floats
    reward: Floats
    """[outcomes], or empty if the outcomes of a pair all pay the same."""


@compact_kernel
def explore(
    sampler: Sampler,
    lister: Lister,
    groups: Words,
    found: RowIndex,
    rows: GrowingTable,
    at: Words,
    state: Words,
    allowed: Words,
    deepest: int,
    work: int,
) -> int:
    """NEEDS_CAPACITY asks for space for one more pair, and for at[LISTED] more states and outcomes.

    While nothing is `found`, it only lists the start's `groups`, which saves compiling the enumeration a second time.
    """
    if found.filled[0] == 0:
        at[LISTED] = enumerate_outcomes(lister, groups, state[:0], state[:0])
        return at[LISTED] if at[LISTED] < 0 else FINISHED
    while at[STATE] < found.filled[0]:
        if at[TURN] == 0:
            if at[STATE] == at[DEPTH_END]:
                at[DEPTH], at[DEPTH_END] = at[DEPTH] + 1, found.filled[0]
            lister.packing.unpack_state(found.rows[at[STATE]], state)
            status = sampler.arrive_at(state)
            if status == FAULT:
                return FAULT
            if status != ENDED and at[DEPTH] == deepest:
                return PAST_HORIZON
            at[ALLOWED] = 0 if status == ENDED else sampler.list_allowed(state, allowed)
            if at[ALLOWED] == FAULT:
                return FAULT
            rows.pairs_of_state[at[STATE]] = at[ALLOWED]
            work -= 1 + len(allowed) // 16
        while at[TURN] < at[ALLOWED]:
            action, pair, first = allowed[at[TURN]], at[PAIRS], at[OUTCOMES]
            count = at[LISTED] = enumerate_outcomes(lister, groups, state, sampler.actions[action])
            if count < 0:
                return count
            if (
                pair == len(rows.action)
                or first + count > len(rows.next_state)
                or found.filled[0] + count > len(found.rows)
            ):
                return NEEDS_CAPACITY
            rows.action[pair], rows.outcomes_of_pair[pair] = action, count
            for total in range(len(lister.expected)):
                rows.expected[pair, total] = lister.expected[total]
            for i in range(count):
                outcome = unsigned(first + i)
                rows.next_state[outcome] = found.number_row(lister.successors[unsigned(i)])
                rows.probability[outcome] = lister.probability[unsigned(i)]
                if len(rows.reward):
                    rows.reward[outcome] = lister.reward[unsigned(i)]
            at[TURN], at[PAIRS], at[OUTCOMES] = at[TURN] + 1, pair + 1, first + count
            work -= count + lister.work[0]
            if work < 0:
                return PAUSED
        at[STATE], at[TURN] = at[STATE] + 1, 0
        if work < 0:
            return PAUSED
    return FINISHED


@kernel
def unpack_states(packing: Packing, rows: Words, states: Words) -> None:
    for i in range(len(rows)):
        packing.unpack_state(rows[i], states[i])


@kernel
def pack_states(packing: Packing, states: Words, rows: Words) -> None:
    for i in range(len(rows)):
        packing.pack_state(states[i], rows[i])


def build_table(rules: ListedRules, limits: Limits, seeds: Words | None, progress: Progress | None) -> Table:
    form = rules.form
    table = None
    if form.horizon and form.is_stationary:
        # One period's rows serve for all, unless only the horizon keeps the states from going on and on.
        table = _Builder(rules, limits, seeds, is_stationary=True).build(progress)
    table = table or _Builder(rules, limits, seeds, is_stationary=False).build(progress)
    assert table
    return table


class _Builder:
    def __init__(self, rules: ListedRules, limits: Limits, seeds: Words | None, is_stationary: bool) -> None:
        self.rules, self.form, self.limits, self.is_stationary = rules, rules.form, limits, is_stationary
        self.lister = rules.lister(_FIRST_CAPACITY, with_period=not is_stationary)
        self.memory, self.width = self.lister.memory, self.form.state.space.width
        self.sampler = rules.sampler()._replace(memory=self.memory)
        self.groups = rules.groups("step")
        self.at = np.zeros(DEPTH_END + 1, np.int64)
        self.probed_at, self.may_be_unbounded = 0, True

        self.found = RowIndex.empty(_FIRST_CAPACITY, self.lister.packing.word_count)
        self.rows = GrowingTable(
            np.empty(_FIRST_CAPACITY, np.uint32),
            np.empty(_FIRST_CAPACITY, np.uint32),
            np.empty((_FIRST_CAPACITY, len(self.form.totals))),
            np.empty(_FIRST_CAPACITY, np.uint32),
            np.empty(_FIRST_CAPACITY, np.uint32),
            np.empty(_FIRST_CAPACITY),
            np.empty(_FIRST_CAPACITY if self.form.reward.is_random else 0),
        )
        self.state, self.allowed = np.zeros(self.width, np.int64), np.zeros(len(self.form.action_codes), np.int64)

        while self._explore(rules.groups("start"), 0) == OUT_OF_SPACE:
            self.lister = rules.grown(self.lister)
        count = self.at[LISTED]
        self.start = self.lister.probability[:count].copy()
        first = np.concatenate([self.lister.successors[:count], self._packed(_NOTHING if seeds is None else seeds)])
        self._enlarge_states(len(first) + _FIRST_CAPACITY)
        number_rows(self.found, first)
        self.at[DEPTH_END] = self.found.filled[0]

    def build(self, progress: Progress | None) -> Table | None:
        """None if the table was to be stationary, and cannot be."""
        work_slices, status = slices(), PAUSED
        while status != FINISHED:
            if status == PAUSED:  # a slice that was cut short says nothing about how long a whole one takes
                work = next(work_slices)
            status = self._explore(self.groups, work)
            if status == PAST_HORIZON:
                return None
            self._refuse_if_too_large()
            if status == OUT_OF_SPACE:
                self.lister = self.rules.grown(self.lister)
            elif status == NEEDS_CAPACITY:
                self._grow(int(self.at[LISTED]))
            if progress:
                progress(int(self.at[STATE]), int(self.found.filled[0]))
        return self._table()

    def _explore(self, groups: Words, work: int) -> int:
        deepest = self.form.horizon if self.is_stationary and self.form.horizon else -1
        parts = self.sampler, self.lister, groups, self.found, self.rows
        if (status := explore(*parts, self.at, self.state, self.allowed, deepest, work)) == FAULT:
            raise self.rules.error(self.lister)
        return status

    def _list(self, state: Words, action: Words) -> int:
        while (count := list_outcomes(self.lister, self.groups, state, action)) == OUT_OF_SPACE:
            self.lister = self.rules.grown(self.lister)
        if count == FAULT:
            raise self.rules.error(self.lister)
        return count

    def _packed(self, seeds: Words) -> Words:
        rows = np.empty((len(seeds), self.lister.packing.word_count), np.int64)
        if len(seeds):
            states = np.zeros((len(seeds), self.width), np.int64)
            states[:, : seeds.shape[1]] = seeds
            low, high = np.transpose(self.form.state.ranges)
            for codes in states[((states < low) | (states > high)).any(axis=1)][:1]:
                message = f"the agent can be in a state, coded {codes.tolist()}, that these variables cannot hold"
                raise (self.form.place / "state").error("out-of-range", message, "a change may not narrow a variable")
            pack_states(self.lister.packing, states, rows)
        return rows

    def _unpacked(self, rows: Words) -> Words:
        states = np.empty((len(rows), self.width), np.int64)
        unpack_states(self.lister.packing, rows, states)
        return states

    def _enlarge_states(self, capacity: int) -> None:
        self.found = enlarged(self.found, capacity)
        _resize([self.rows.pairs_of_state], capacity)

    def _grow(self, outcomes: int) -> None:
        rows, states = self.rows, self.found.filled[0] + outcomes
        if states > len(self.found.rows):
            self._enlarge_states(int(max(states, min(2 * states, 1.1 * self.limits.states))))
        if self.at[PAIRS] == len(rows.action):
            _resize([rows.action, rows.expected, rows.outcomes_of_pair], len(rows.action) * 3 // 2)
        if (needed := self.at[OUTCOMES] + outcomes) > len(rows.next_state):
            in_use = [array for array in (rows.next_state, rows.probability, rows.reward) if len(array)]
            _resize(in_use, needed * 5 // 4 + 2**16)

    def _refuse_if_too_large(self) -> None:
        found, outcomes = int(self.found.filled[0]), int(self.at[OUTCOMES])
        instead = f"{found:,} states are reached so far, of {self.rules.size()} in all; {SAMPLE_INSTEAD}"
        self.limits.check("states", found, self.form.place / "state", instead)
        self.rules.check_width(found, self.limits)
        if self.may_be_unbounded and found > self.limits.states // 100:
            self.may_be_unbounded = False
            refuse_unbounded_counters(self.form, self.limits)
        if outcomes * found / (self.at[STATE] + 1) > 2 * self.limits.outcomes and found > 2 * self.probed_at:
            self.probed_at = found
            if ahead := self._outcomes_ahead():
                outcomes = int(float(f"{outcomes + ahead:.2g}"))  # no more digits than a sample can give
        self.limits.check("outcomes", outcomes, self.form.place / "state", instead)

    def _outcomes_ahead(self) -> int:
        """How many the states that wait their turn have, judged from a sample; 0 unless surely far too many."""
        waiting, actions = self.found.rows[self.at[STATE] + 1 : self.found.filled[0]], self.form.action_codes
        if not len(waiting):
            return 0
        rng, pairs, counts = np.random.default_rng(0), len(waiting) * len(actions), []
        for state in self._unpacked(waiting[rng.integers(len(waiting), size=_PAIRS_PROBED)]):
            action = actions[rng.integers(len(actions))]
            goes_on = self._returned("arrive", state, action) == 0 and self._returned("allowed", state, action) == 1
            counts.append(self._list(state, action) if goes_on else 0)
            if (sum(counts) - max(counts)) * pairs / _PAIRS_PROBED > 2 * self.limits.outcomes:
                return sum(counts) * pairs // len(counts)
        return 0

    def _returned(self, entry: str, state: Words, action: Words) -> int:
        address = self.rules.program.addresses.get(entry)
        return int(over_states(address, self.memory, state[None], action)[0][0]) if address else 1

    def _table(self) -> Table | None:
        rows, packed, form = self.rows, self.found.rows[: self.found.filled[0]], self.form
        order = np.lexsort(packed.T[::-1])
        rank = np.empty(len(order), np.uint32)
        rank[order] = np.arange(len(order), dtype=np.uint32)
        states = self._unpacked(packed[order])
        first_pair, pairs = _reordered(rows.pairs_of_state[: len(order)], order)
        final = self._final_rewards(states, np.diff(first_pair) > 0)
        if final is None and form.final_reward:
            return None
        first_outcome, outcomes = _reordered(rows.outcomes_of_pair[: len(pairs)], pairs)
        next_state, probability, outcome_reward = (_taken(each, outcomes) for each in rows[4:])
        del outcomes
        next_state = rank[next_state]
        reward, *measures = (rows.expected[pairs, total] for total in range(rows.expected.shape[1]))
        if final is not None and not self.is_stationary and len(pairs):
            paid_on_the_way = outcome_reward if len(outcome_reward) else np.repeat(reward, np.diff(first_outcome))
            outcome_reward = paid_on_the_way + final[next_state]
            reward += np.add.reduceat(probability * final[next_state], first_outcome[:-1])
        start = np.zeros(len(order))
        start[rank[: len(self.start)]] = self.start
        space = form.state_variables.space if self.is_stationary else form.state.space
        return Table(
            first_pair=first_pair,
            action=rows.action[pairs],
            reward=reward,
            first_outcome=first_outcome,
            next_state=next_state,
            probability=probability,
            outcome_reward=outcome_reward if len(outcome_reward) else None,
            start=start,
            states=Names(space, np.ascontiguousarray(states[:, : space.width])),
            actions=form.action_names,
            discount=form.discount,
            horizon=form.horizon if self.is_stationary else None,
            final_reward=final if self.is_stationary else None,
            must_end=form.must_end,
            costs=form.costs,
            measures=dict(zip(form.measures, measures, strict=True)),
            place=form.place,
        )

    def _final_rewards(self, states: Words, goes_on: np.ndarray) -> Floats | None:
        """For each state: discounted once if the period is among its variables. None if there are none."""
        if not self.form.final_reward:
            return None
        address = self.rules.program.addresses["final" if self.is_stationary else "arrive"]
        paying = goes_on if self.is_stationary else ~goes_on
        final = np.zeros(len(states))
        statuses, final[paying], _ = over_states(address, self.memory, states[paying], _NOTHING)
        return None if FAULT in statuses else final  # in a state that the horizon may never find the agent in


def _resize(arrays: list[np.ndarray], length: int) -> None:
    for array in arrays:
        array.resize((length, *array.shape[1:]), refcheck=False)  # in place, so never two copies at once


def _taken(array: np.ndarray, positions: Indices) -> np.ndarray:
    """The array in a new order. The old one gives its memory back."""
    taken = array[positions] if len(array) else array.copy()
    _resize([array], 0)
    return taken


def _reordered(lengths: Indices, order: np.ndarray) -> tuple[Indices, Indices]:
    """For consecutive runs put in a new order: where each now starts, and where each item was."""
    moved = lengths[order]
    return run_starts(moved), run_members(run_starts(lengths)[:-1][order], moved)
