"""The planner `mcts`: a graph search if a pilot sample shows that outcomes repeat, and otherwise sequential halving."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.engine.acting import argmax
from tabplan_spec.engine.agent import Agent
from tabplan_spec.engine.lookahead.budget import SearchBudget
from tabplan_spec.engine.lookahead.graph_search import GraphSearch
from tabplan_spec.engine.lookahead.model_access import copy_row, retain_state, set_draws
from tabplan_spec.engine.lookahead.search_tree import ROOT, SearchSummary, Tree
from tabplan_spec.engine.lookahead.simulation import MeanBackup, PlayOut, Simulation
from tabplan_spec.engine.memory import workspace
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.jit import inline, part, signed, unsigned
from tabplan_spec.jit.programs import COUPLED, IN_TURN, Words
from tabplan_spec.jit.rng import Rng, scramble

AUTOMATIC, GREEDY, HALVING = range(3)
"""The ways to select actions."""
PROGRESS = np.dtype(
    [
        ("selection", "i8"),
        ("depth", "i8"),  # of this decision
        ("survivors", "i8"),  # of the root's actions
        ("turn", "i8"),  # among the survivors
        ("rounds", "i8"),  # in each of which every survivor had one rollout
    ]
)
_PILOT_STEPS = 8
_UNSEEN_FIRST, _UNSEEN_LAST = 0.4, 0.8
"""Outcomes seldom repeat where a new one is likelier than this, after one step and after the pilot's last.

Rare rewards are hard for rollouts to find, so with those the higher figure holds after one step too.
"""
_PILOT_SHARE = 0.25
"""The most that the pilot sample may take of a budget of time."""
_LEAST_DEPTH = 10


@inline
def _unseen(samples: Words) -> float:
    """The share of samples that occur once, which estimates the chance that the next is new (Good, 1953)."""
    singles = 0
    for one in range(len(samples)):
        equals = 0
        for other in range(len(samples)):
            equals += samples[one] == samples[other]
        singles += equals == 1
    return singles / len(samples)


@part
class SequentialHalving(NamedTuple):
    """Rollouts on common random numbers, for ever fewer of the root's actions (Karnin, Koren and Somekh, 2013)."""

    evaluation: PlayOut
    survivors: Words
    backup: MeanBackup = MeanBackup()

    def iterate(self, agent: Agent, simulation: Simulation, tree: Tree, now: Any, budget: SearchBudget) -> None:
        set_draws(simulation.model, COUPLED)
        simulation.start(now.rounds)
        simulation.progress[0].left = now.depth
        simulation.take_edge(agent, tree, self.survivors[now.turn])
        while not self.evaluation.evaluate(agent, simulation, budget.times[0].next_check):
            if agent.clock[0].failed:
                return
            if budget.spent(agent, 0) >= 1:
                if simulation.progress[0].finished:
                    return
                simulation.cut_short()
        simulation.finish(agent, tree, self.backup)
        now.turn += 1
        if now.turn == now.survivors:
            now.turn, now.rounds = 0, now.rounds + 1
            spent = budget.spent(agent, simulation.progress[0].finished)
            while now.survivors > max(2, math.ceil(tree.nodes[ROOT].edge_count ** (1 - spent))):
                self.drop_worst(tree, now)

    def drop_worst(self, tree: Tree, now: Any) -> None:
        worst, survivors = 0, self.survivors
        for each in range(now.survivors):
            worst = each if tree.edges[survivors[each]].mean < tree.edges[survivors[worst]].mean else worst
        now.survivors -= 1
        survivors[worst] = survivors[now.survivors]


@workspace
@part
class AdaptiveSearch(NamedTuple):
    selection: int
    graph_search: GraphSearch
    halving: SequentialHalving
    budget: SearchBudget
    simulation: Simulation
    tree: Tree
    """The root's actions, as they are shown."""
    reuse: bool
    horizon: int
    """If it is not 0, a row ends with its period, which has no bearing on a step. The graph then leaves it out."""
    is_base_random: bool
    may_shorten: bool
    most_unseen: float
    """Where the pilot's last states are new more often, the budget is too small to sample a graph's edges well."""
    samples: Words
    """[2, plays]: the hashes of the pilot's first and last states. The larger the budget, the more plays."""
    progress: NDArray[Any]

    def prepare(self, agent: Agent, state: int) -> None:
        self.budget.start_clock(agent)
        self.simulation.begin_decision(agent)
        self.tree.reset(agent, self.simulation.model, state)
        self.tree.expand(agent, self.simulation.model, ROOT)
        now, count = self.progress[0], signed(self.tree.nodes[ROOT].edge_count)
        now.survivors, now.turn, now.rounds = count, 0, 0
        for each in range(count):  # in random order, in case the budget does not reach them all
            other = signed(agent.acting_rng.below(each + 1))
            self.halving.survivors[each] = self.halving.survivors[other]
            self.halving.survivors[other] = each
        if count:
            self.choose_search(agent)
        set_draws(self.simulation.model, IN_TURN)

    def choose_search(self, agent: Agent) -> None:
        """Halving is used where new states are likely from the first step on.

        It is also used where they are likely only later, if the base policy beats repeating the first action; and
        where playouts are noisy and the budget is too small to sample a graph's edges well.
        """
        now, row, left = self.progress[0], self.graph_search.listed.states[0], self.simulation.depth
        copy_row(self.tree.states[ROOT], row)
        if self.horizon:
            left, row[len(row) - 1] = min(left, self.horizon - row[len(row) - 1]), 0
        unseen_first, unseen_last, is_dense = self.pilot_sample(agent, row, left)
        mostly_new = unseen_last > _UNSEEN_LAST and unseen_first > (_UNSEEN_FIRST if is_dense else _UNSEEN_LAST)
        rules_out_graph = self.selection == HALVING or (self.selection == AUTOMATIC and mostly_new)
        repeats_first = self.is_base_random and not rules_out_graph and not self.base_beats_first_action(agent, row)
        prefers_halving = (unseen_last > _UNSEEN_LAST and not repeats_first) or (
            unseen_last > self.most_unseen and self.graph_search.is_noisy(repeats_first)
        )
        if rules_out_graph or (self.selection == AUTOMATIC and prefers_halving):
            now.selection, now.depth = HALVING, left
            if self.may_shorten and is_dense:  # the later rewards of a random policy are mostly noise
                now.depth = min(left, max(_LEAST_DEPTH, self.samples.shape[1] // 3))
        else:
            now.selection, now.depth = GREEDY, left
            self.graph_search.begin(agent, row, left, self.reuse, repeats_first)

    def pilot_sample(self, agent: Agent, start: Words, left: int) -> tuple[float, float, bool]:
        """Play the same few actions many times over.

        Returns the chance that the next play meets a new state after one step, and after them all; and whether the
        reward changes at most steps.
        """
        simulation, model, samples = self.simulation, self.simulation.model, self.samples
        choices, changes, steps = agent.acting_rng.bits(), 0, min(_PILOT_STEPS, left)
        simulation.start(NONE)
        for play in range(samples.shape[1]):
            state, out, last = simulation.rows[0], simulation.rows[1], 0.0
            copy_row(start, state)
            samples[0, play] = samples[1, play] = 0
            for step in range(steps):
                if self.budget.spent(agent, 0) > _PILOT_SHARE:
                    return 1.0, 1.0, False  # the model is too slow for a graph
                simulation.rng.word[0] = scramble(choices + unsigned(step))
                action = self.halving.evaluation.base.choose_action(agent, model, state, simulation.rng)
                if action == NONE or not model.can_simulate(agent, state, action):
                    break
                reward, ended = model.simulate_step(agent, state, action, out, simulation.next_stream())
                agent.clock[0].simulated_steps += 1
                if ended:
                    break
                retain_state(model, agent, out)
                copy_row(out, state)
                changes, last = changes + (reward != last), reward
                samples[1, play] = self.graph_search.graph.hash_of(out, 0)
                samples[min(step, 1), play] = samples[1, play]
        return _unseen(samples[0]), _unseen(samples[1]), 2 * changes > _PILOT_STEPS * samples.shape[1]

    def base_beats_first_action(self, agent: Agent, state: Words) -> bool:
        """Whether the base policy earns more in four of five pairs of playouts, or ends far sooner."""
        clock, losses, first_value, first_steps = agent.clock[0], 0, 0.0, 0
        for turn in range(10):
            before = clock.simulated_steps
            value = self.graph_search.play_out(agent, state, turn // 2, turn % 2 == 0, COUPLED)[0]
            if turn % 2 == 0:
                first_value, first_steps = value, clock.simulated_steps - before
            elif first_steps > max(4 * (clock.simulated_steps - before), 100):
                return True
            else:
                losses += value <= first_value + 1e-9 * abs(first_value)
            if losses > 1 or self.budget.spent(agent, 0) > 2 * _PILOT_SHARE:
                return False
        return True

    def search(self, agent: Agent, pause_at: int) -> bool:
        now, clock, progress = self.progress[0], agent.clock[0], self.simulation.progress[0]
        is_done = False
        while not (is_done or clock.failed) and clock.simulated_steps < pause_at:
            if now.selection == HALVING:
                self.halving.iterate(agent, self.simulation, self.tree, now, self.budget)
            else:
                self.graph_search.iterate(agent)
            is_done = self.budget.spent(agent, progress.finished) >= 1
        set_draws(self.simulation.model, IN_TURN)
        return is_done and not clock.failed

    def choose(self, agent: Agent, state: int, rng: Rng) -> int:
        now = self.progress[0]
        if now.selection == HALVING:
            return self.tree.best_pair(agent, state, max(now.rounds, 1), rng)
        best = argmax(agent.scratch, 0, self.graph_search.conclude(agent, self.tree), rng)
        return agent.pairs(state)[0] + signed(self.tree.edges[best].action)

    def on_new_model(self, agent: Agent) -> None:
        self.graph_search.graph.numbers.forget_rows()

    def summary(self) -> SearchSummary:
        now, simulations = self.progress[0], int(self.simulation.progress["finished"][0])
        if now["selection"] == HALVING:
            return SearchSummary(int(now["depth"]), simulations)
        return SearchSummary(int(now["depth"]), simulations, self.graph_search.graph.numbers.filled.item(0) - 1)
