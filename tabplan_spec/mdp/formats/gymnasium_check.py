"""Steps a Gymnasium environment, to test whether it follows the transition table that it declares."""

from __future__ import annotations

import math
import random
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from tabplan_spec.mdp.formats.gymnasium import DeclaredTable, SteppedEnvironment

_FEWEST_STEPS, _MOST_STEPS, _STEPS_A_PAIR = 20_000, 200_000, 20
_LONGEST_EPISODE = 2000
_RESETS = 5000
_FALSE_ALARM = 1e-9

Outcome = tuple[int, float]
"""The next state, which is the number of states if the episode terminates, and the reward."""


class _DisagreementError(Exception):
    pass


def disagreement(environment: SteppedEnvironment, declared: DeclaredTable) -> str | None:
    """The first thing that the environment is seen to do against its table, in words. Gymnasium enforces nothing."""
    from gymnasium.envs import toy_text

    test = _TableTest(environment, declared)
    try:
        environment.reset(seed=0)
        for _ in range(_RESETS):
            test.reset()
        test.explore()
        test.avoid_terminating()
        if isinstance(environment.env.unwrapped, toy_text.FrozenLakeEnv | toy_text.CliffWalkingEnv | toy_text.TaxiEnv):
            test.try_every_pair()
        test.compare_probabilities()
    except _DisagreementError as found:
        return str(found)
    except NotImplementedError:  # it is only a table, so nothing can contradict that
        return None
    except Exception as error:  # an environment's own code may raise anything
        return f"stepping it raises {type(error).__name__}: {str(error)[:300]}"
    return None


class _TableTest:
    """An outcome that the table lacks is a disagreement at once. The others are counted, to test their frequencies."""

    def __init__(self, environment: SteppedEnvironment, declared: DeclaredTable) -> None:
        self.environment, self.start, self.sink = environment, declared.start, len(environment.states)
        self.listed: list[dict[int, dict[Outcome, float]]] = [{} for _ in range(self.sink + 1)]
        for state, action, after, p, reward in declared.rows[declared.rows[:, 3] > 0].tolist():
            self.listed[int(state)].setdefault(int(action), defaultdict(float))[int(after), reward] += p
        self.seen: dict[tuple[int, int], Counter[Outcome]] = defaultdict(Counter)
        self.starts: Counter[int] = Counter()
        self.steps = min(max(_FEWEST_STEPS, _STEPS_A_PAIR * sum(map(len, self.listed))), _MOST_STEPS)
        self.state = self.episode_steps = 0

    def reset(self) -> None:
        self.state, self.episode_steps = self.environment.reset(), 0
        self.starts[self.state] += 1
        if self.start is not None and not self.start[self.state]:
            name = self.environment.states[self.state]
            raise _DisagreementError(
                f"`reset` starts in state {name}, to which `initial_state_distrib` gives no probability"
            )

    def step(self, action: int) -> None:
        after, reward, terminated, truncated = self.environment.step(action)
        after, listed = self.sink if terminated else after, self.listed[self.state][action]
        # A reward may have passed through single precision.
        same = (each for each in listed if each[0] == after and math.isclose(each[1], reward, rel_tol=1e-6))
        outcome = (after, reward) if (after, reward) in listed else next(same, None)
        if outcome is None:
            moves = "terminates" if terminated else f"goes on to state {self.environment.states[after]}"
            pair = self._named(self.state, action)
            raise _DisagreementError(f"for {pair}, `step` {moves} with the reward {reward:g}, which `P` does not list")
        self.seen[self.state, action][outcome] += 1
        self.state, self.episode_steps = after, self.episode_steps + 1
        if truncated or not self.listed[after] or self.episode_steps >= _LONGEST_EPISODE:
            self.reset()

    def explore(self) -> None:
        """Learning real-time A* with no goal, which heads for whatever it has tried least."""
        costs = [dict.fromkeys(actions, 0.0) for actions in self.listed]
        least = [0.0] * len(costs)
        for _ in range(self.steps):
            if not self.listed[state := self.state]:
                self.reset()
                continue
            if not self.episode_steps:
                least[self.sink] = least[state]
            action = min(costs[state], key=costs[state].__getitem__)
            ahead = sum(p * least[after] for (after, _), p in self.listed[state][action].items())
            costs[state][action] = 1 + max(costs[state][action], ahead)
            least[state] = min(costs[state].values())
            self.step(action)

    def avoid_terminating(self) -> None:
        """Takes the actions that are least likely to terminate, for whatever happens only late in an episode."""
        rng, safest = random.Random(0), []
        for actions in self.listed:
            risks = {a: sum(p for (to, _), p in each.items() if to == self.sink) for a, each in actions.items()}
            safest.append([action for action, risk in risks.items() if risk == min(risks.values())])
        for _ in range(self.steps):
            if safest[self.state]:
                self.step(rng.choice(safest[self.state]))
            else:
                self.reset()

    def try_every_pair(self) -> None:
        """A toy-text environment keeps its state in `s`, so it can be put in states that episodes seldom reach."""
        reachable, found = list(self.starts), set(self.starts)
        for state in reachable:
            new = {after for outcomes in self.listed[state].values() for after, _ in outcomes} - found
            reachable += sorted(new)
            found |= new
        pairs = [(state, action) for state in reachable for action in self.listed[state]]
        env: Any = self.environment.env.unwrapped
        if env.s != self.environment.observations.element(self.state):
            return
        for state, action in pairs * (1 + self.steps // max(len(pairs), 1)):
            env.s, self.state = self.environment.observations.element(state), state
            self.step(action)

    def compare_probabilities(self) -> None:
        """Each pair is tested alone, for a large difference in one place, and all together, for a small one in many."""
        if self.start is not None:
            probabilities = {int(state): self.start[state] for state in np.flatnonzero(self.start)}
            if _log_bayes_factor(self.starts, probabilities) > -math.log(_FALSE_ALARM):
                raise _DisagreementError("`reset` does not start with the probabilities of `initial_state_distrib`")
        against = {pair: _log_bayes_factor(counts, self.listed[pair[0]][pair[1]]) for pair, counts in self.seen.items()}
        if against and max(sum(against.values()), *against.values()) > math.log(len(against) / _FALSE_ALARM):
            pair = self._named(*max(against, key=against.__getitem__))
            raise _DisagreementError(f"for {pair}, `step` does not draw its outcomes with the probabilities in `P`")

    def _named(self, state: int, action: int) -> str:
        return f"state {self.environment.states[state]} and action {self.environment.actions[action]}"


def _log_bayes_factor(counts: Counter[Any], probabilities: dict[Any, float]) -> float:
    """The log of the Bayes factor against the probabilities, under a Dirichlet prior that is centred on them.

    If they are right, it exceeds log(1 / x) with a probability of at most x, however the samples were chosen (Ville's
    inequality).
    """
    weight, total = 20 * len(probabilities), sum(probabilities.values())
    evidence = math.lgamma(weight) - math.lgamma(weight + counts.total())
    for outcome, count in counts.items():
        p = probabilities[outcome] / total
        evidence += math.lgamma(weight * p + count) - math.lgamma(weight * p) - count * math.log(p)
    return evidence
