"""Shows by sampling that rules are over a limit, which listing them would take minutes or hours to find.

Every figure here is a lower bound, so a model that is within the limits is not refused.
"""

import math
import time

import numpy as np

from tabplan_spec.core.arrays import Floats
from tabplan_spec.core.limits import Limits
from tabplan_spec.jit import kernel, signed, unsigned
from tabplan_spec.jit.enumeration import OUT_OF_SPACE, list_outcomes
from tabplan_spec.jit.programs import FAULT, GOES_ON, Sampler, Words
from tabplan_spec.jit.rng import Rng, scramble
from tabplan_spec.jit.time_slicing import slices
from tabplan_spec.mdp.rules.compiled import SAMPLE_INSTEAD, ListedRules, SampledRules
from tabplan_spec.mdp.rules.independence import independent_groups

_MOST_VISITS, _MOST_SECONDS, _SHORT_EPISODE, _LONG_EPISODE = 4_000_000, 8, 50, 2000
_STATES_KEPT, _FEWEST_DRAWS, _MOST_DRAWS = 1024, 64, 1024
_MARGIN = 5
"""The square root of a count strays this far from that of its mean less than once in ten billion times."""


def states_in(episodes: Words) -> tuple[int, int]:
    """How many states these independent episodes hold, and a lower bound on how many such episodes can hold.

    If Q1 states are in just one episode and Q2 in two, at least Q1² / 2 Q2 are in none (Chao, 1987). Both counts are
    first moved by more than chance could have, even if the states of an episode always come together. 0 is no state.
    """
    ordered, length = np.sort(episodes), episodes.shape[1]
    counts = np.unique(ordered[(np.diff(ordered, prepend=0) != 0) & (ordered != 0)], return_counts=True)[1]
    once, twice = (math.sqrt(np.count_nonzero(counts == times) / length) for times in (1, 2))
    unseen = length * max(once - _MARGIN, 0) ** 4 / (2 * (twice + _MARGIN) ** 2) * (1 - 1 / len(episodes))
    return len(counts), len(counts) + int(unseen)


def least_mean(sample: Floats) -> float:
    """A lower bound on the mean of what was sampled, which a few huge values cannot raise."""
    shares_above = np.maximum(np.sqrt(np.arange(len(sample) + 1)) - _MARGIN, 0) ** 2 / max(len(sample), 1)
    return float(np.diff(shares_above) @ np.sort(sample)[::-1])


class SizeSample:
    """The hash of each state of some random episodes, and some of those states, each as likely as the next.

    Making one raises the error of any limit that it shows to be passed.
    """

    def __init__(self, rules: SampledRules, limits: Limits) -> None:
        form, self.rules, self.sampler, self.rng = rules.form, rules, rules.sampler(), Rng.seeded(0)
        self.states, self.allowed = rules.scratch()
        # Two states sharing a hash can only make a count too low. A table that serves for all periods has no period.
        self.factors = np.random.default_rng(0).integers(2**63, size=form.state.space.width)
        self.factors[form.state_variables.space.width :] *= not form.is_stationary

        groups = independent_groups(list(form.next_codes.values()))
        number = {node: position for position, group in enumerate(groups) for node in group}
        of_variable = [number[form.next_codes[domain.variable.name]] for domain in form.state]
        self.group_of_code = np.repeat(of_variable, [domain.variable.width for domain in form.state])
        self.groups = len(groups)
        self.seen, self.limits, self.place = 0, limits, form.place / "state"
        for length in sorted({min(form.horizon or most, most) for most in (_SHORT_EPISODE, _LONG_EPISODE)}):
            if self.seen < _LONG_EPISODE:  # short episodes show more, unless they never get far from the start
                self._run(length)

    def _run(self, length: int) -> None:
        """Run episodes until they show a limit to be passed, find few new states, or use up their time."""
        self.episodes, self.count = np.zeros((_MOST_VISITS // length, length), np.int64), 0
        self.kept = np.zeros((_STATES_KEPT, 1 + len(self.factors)), np.int64)
        self._extend(0)  # compiles, before the clock starts
        checked, fewest, deadline = 0, 0, time.process_time() + _MOST_SECONDS
        for amount in slices():
            self._extend(1 + amount // length)
            is_last = self.count == len(self.episodes) or time.process_time() > deadline
            if is_last or self.count > 3 * checked:
                before, fewest, checked = fewest, self._check_limits(), self.count
                if is_last or fewest < 1.5 * before:
                    return

    def check_by_listing(self, listed: ListedRules) -> None:
        """Draws seldom show the rare outcomes of an action, which may be nearly all that it has."""
        lister, groups, states = listed.lister(), listed.groups("step"), self.kept[self.kept[:, 0] != 0, 1:]
        outcomes, deadline = [], time.process_time() + _MOST_SECONDS
        for state in states:
            actions, _ = self._draw(state, 0)
            action = self.sampler.actions[self.allowed[0]]
            while (count := list_outcomes(lister, groups, state, action)) == OUT_OF_SPACE:
                lister = listed.grown(lister)
            if count == FAULT:
                raise listed.error(lister)
            outcomes.append(float(actions * count))
            self._check_outcomes(outcomes)
            if time.process_time() > deadline:
                return

    def _extend(self, count: int) -> None:
        more = self.episodes[self.count : self.count + count]
        if _visit(self.sampler, self.states, self.allowed, self.factors, more, self.kept, self.rng) == FAULT:
            raise self.rules.error(self.sampler)
        self.count += len(more)

    def _check_limits(self) -> int:
        """Returns the lower bound on the number of states."""
        self.seen, fewest = states_in(self.episodes[: self.count])
        instead = f"random episodes show that it has at least that many; {SAMPLE_INSTEAD}"
        self.limits.check("states", fewest, self.place, instead)
        self.limits.check("state_values", fewest * len(self.factors), self.place, instead)
        draws = min(max(self.episodes[: self.count].size // _STATES_KEPT, _FEWEST_DRAWS), _MOST_DRAWS)
        outcomes, instead = [], f"one step alone can reach at least that many; {SAMPLE_INSTEAD}"
        for state in self.kept[self.kept[:, 0] != 0, 1:]:
            actions, successors = self._draw(state, draws)
            self.limits.check("states", successors, self.place, instead)
            outcomes.append(actions * successors)
        self._check_outcomes(outcomes)
        return fewest

    def _check_outcomes(self, outcomes: list[float]) -> None:
        """Each of the `outcomes` is a state's number of actions, times the successors of one of them."""
        instead = f"a sample of its states shows that it has at least that many; {SAMPLE_INSTEAD}"
        self.limits.check("outcomes", int(self.seen * least_mean(np.array(outcomes))), self.place, instead)

    def _draw(self, state: Words, draws: int) -> tuple[int, float]:
        """How many actions a state has, and how many successors the draws show for one, which is left in allowed[0].

        Variables that share no draw change independently, so every combination of their new values can occur.
        """
        drawn = np.zeros((self.groups, draws), np.int64)
        arrays = self.states[0], self.allowed, self.factors, self.group_of_code, drawn
        if (actions := _draw_successors(self.sampler, state, *arrays, self.rng)) == FAULT:
            raise self.rules.error(self.sampler)
        successors = math.prod((1.0 + np.count_nonzero(np.diff(np.sort(drawn)), axis=1)).tolist())
        return actions, successors


@kernel
def _visit(
    sampler: Sampler, states: Words, allowed: Words, factors: Words, episodes: Words, kept: Words, rng: Rng
) -> int:
    """A state's hash picks a row of `kept`, which holds the highest such hash so far, and then the state."""
    for episode in range(len(episodes)):
        status = sampler.draw_start(states[0], rng)
        for step in range(episodes.shape[1]):
            if status != GOES_ON:
                break
            state, total = states[step & 1], 1
            for i in range(len(state)):
                total += factors[i] * state[i]
            hashed = episodes[episode, step] = signed(scramble(unsigned(total)) >> unsigned(1))
            row = kept[hashed % len(kept)]
            if hashed > row[0]:
                row[0] = hashed
                for i in range(len(state)):
                    row[1 + i] = state[i]
            action = _allowed_action(sampler, state, allowed, rng)
            status = FAULT if action == FAULT else sampler.draw_step(state, action, states[1 - (step & 1)], rng)
        if status == FAULT:
            return FAULT
    return GOES_ON


@kernel
def _allowed_action(sampler: Sampler, state: Words, allowed: Words, rng: Rng) -> int:
    """It guesses for longer than `draw_allowed`, since a large model often allows a few of its many actions."""
    for _ in range(len(allowed)):
        action = signed(rng.below(len(allowed)))
        is_allowed = sampler.allows_action(state, action)
        if is_allowed != 0:
            return FAULT if is_allowed == FAULT else action
    return sampler.draw_allowed(state, allowed, rng)


@kernel
def _draw_successors(
    sampler: Sampler, state: Words, out: Words, allowed: Words, factors: Words, group: Words, drawn: Words, rng: Rng
) -> int:
    """Take one action many times, and hash each group of variables. Returns the number of actions, or FAULT."""
    count = sampler.list_allowed(state, allowed)
    if count == FAULT:
        return FAULT
    action = allowed[0] = allowed[rng.below(count)]
    for draw in range(drawn.shape[1]):
        if sampler.draw_step(state, action, out, rng) == FAULT:
            return FAULT
        for i in range(len(out)):
            drawn[group[i], draw] += factors[i] * out[i]
    return count
