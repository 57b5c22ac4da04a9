"""Worlds that are sampled from their compiled rules, with a table beside them or with none."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats, Indices
from tabplan_spec.engine.agent import Agent
from tabplan_spec.engine.lookahead.expectimax import LISTER, STACK, OutcomeStack
from tabplan_spec.engine.lookahead.model_access import Base, SearchModel, copy_row
from tabplan_spec.engine.memory import workspace
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.engine.values import unless_failed
from tabplan_spec.engine.worlds.table_world import TableWorld
from tabplan_spec.jit import inline, kernel, part, signed, unsigned
from tabplan_spec.jit.enumeration import OUT_OF_SPACE, Lister, enumerate_outcomes
from tabplan_spec.jit.programs import DRAW_MODE, ENDED, FAULT, FAULT_NODE, GOES_ON, Formula, Sampler, Words
from tabplan_spec.jit.rng import Rng
from tabplan_spec.jit.row_index import RowIndex


@inline
def _add_measures(sampler: Sampler, measures: Floats) -> None:
    for each in range(len(measures)):
        measures[each] += sampler.totals[1 + each]


@workspace
@part
class RulesWorld(NamedTuple):
    """A world and a look-ahead's model, for rules whose states are never listed. A pair is just an action's index."""

    sampler: Sampler
    recent: Words
    """The rows of the latest real states, in a ring buffer. A real state is its place there."""
    allowed: Words
    """[actions]: scratch."""
    is_deterministic: bool
    row_width: int

    def start(self, rng: Rng) -> tuple[int, bool]:
        return signed(0), self.sampler.draw_start(self.recent[0], rng) != GOES_ON

    def step(self, state: int, pair: int, rng: Rng, measures: Floats) -> tuple[float, int, bool]:
        reached = state + 1 if state + 1 < len(self.recent) else 0
        status = self.sampler.draw_step(self.recent[state], pair, self.recent[reached], rng)
        _add_measures(self.sampler, measures)
        return self.sampler.totals[0], reached, status != GOES_ON

    def has_failed(self) -> bool:
        return bool(self.sampler.memory[FAULT_NODE])

    def write_state(self, agent: Agent, state: int, out: Words) -> None:
        copy_row(self.recent[state], out)

    def index_of(self, state: Words) -> int:
        return signed(NONE)

    def action_after(self, agent: Agent, state: Words, action: int) -> int:
        for following in range(action + 1, len(self.allowed)):
            verdict = self.sampler.allows_action(state, following)
            if verdict == FAULT:
                return _failed(agent)
            if verdict:
                return following
        if action == NONE:
            self.sampler.list_allowed(state, self.allowed)  # which notes the fault of having none
            return _failed(agent)
        return NONE

    def any_action(self, agent: Agent, state: Words, rng: Rng) -> int:
        action = self.sampler.draw_allowed(state, self.allowed, rng)
        return _failed(agent) if action == FAULT else action

    def set_draws(self, mode: int) -> None:
        self.sampler.memory[DRAW_MODE] = mode

    def can_simulate(self, agent: Agent, state: Words, action: int) -> bool:
        return True

    def simulate_step(self, agent: Agent, state: Words, action: int, out: Words, rng: Rng) -> tuple[float, bool]:
        status = self.sampler.draw_step(state, unsigned(action), out, rng)
        if status == FAULT:
            _failed(agent)
        return self.sampler.totals[0], status != GOES_ON


@inline
def _failed(agent: Agent) -> int:
    agent.clock[0].failed = 1
    return signed(NONE)


@kernel
def ends_in(world: RulesWorld, state: int) -> bool:
    return world.sampler.arrive_at(world.recent[state]) == ENDED


@kernel
def is_allowed(world: RulesWorld, state: int, action: int) -> bool:
    return world.sampler.allows_action(world.recent[state], action) == 1


@kernel
def list_allowed(world: RulesWorld, state: int) -> int:
    """Put the state's actions in `world.allowed`, and return their number."""
    return world.sampler.list_allowed(world.recent[state], world.allowed)


@part
class RuleBase(NamedTuple):
    formula: Formula

    def choose_action(self, agent: Agent, model: SearchModel, state: Words, rng: Rng) -> int:
        action = self.formula.action_in(state)
        return _failed(agent) if action == FAULT else action


@part
class FormulaLeaf(NamedTuple):
    formula: Formula
    sign: float

    def evaluate(self, agent: Agent, model: SearchModel, state: Words, action: int) -> float:
        return self.sign * unless_failed(agent, self.formula.value_in(state))


@workspace
@part
class BaseAsPolicy(NamedTuple):
    """A base policy in the `act` slot."""

    world: RulesWorld
    base: Base

    def choose(self, agent: Agent, state: int, rng: Rng) -> int:
        return self.base.choose_action(agent, self.world, self.world.recent[state], rng)


@part
class RuleOutcomes(NamedTuple):
    """Every outcome, listed from the rules as the search comes to it."""

    lister: Lister
    groups: Words

    def write_outcomes(
        self, agent: Agent, model: RulesWorld, state: Words, action: int, stack: OutcomeStack, first: int, seed: int
    ) -> int:
        lister, sampler = self.lister, model.sampler
        count = enumerate_outcomes(lister, self.groups, state, sampler.actions[action])
        agent.clock[0].simulated_steps += lister.work[0]
        if count == OUT_OF_SPACE:
            return -LISTER
        if first + count > len(stack.outcomes):
            return -STACK
        for each in range(count):
            outcome, out = stack.outcomes[first + each], stack.states[first + each]
            lister.packing.unpack_state(lister.successors[each], out)
            status = sampler.arrive_at(out)
            if status == FAULT:
                count = FAULT
                break
            outcome.probability, outcome.ended = lister.probability[each], status == ENDED
            outcome.reward = lister.reward[each] + sampler.totals[0]
        if count == FAULT:
            _failed(agent)
        return first + max(count, 0)


@workspace
@part
class TabulatedRulesWorld(NamedTuple):
    """Steps come from the rules, whose rewards keep their noise; lists come from the table, which has only means."""

    table: TableWorld
    sampler: Sampler
    numbers: RowIndex
    """The states' rows, numbered as in this phase's own table."""
    state_ids: Indices
    """The state that each of those numbers stands for."""
    row_of: NDArray[np.int64]
    """The reverse; NONE for a state that only other phases have."""
    action: Indices
    """[pairs]"""
    out: Words

    def start(self, rng: Rng) -> tuple[int, bool]:
        status = self.sampler.draw_start(self.out, rng)
        number = self.numbers.find_row(self.out)
        return self.table.start(rng) if number == NONE else (signed(self.state_ids[number]), status != GOES_ON)

    def step(self, state: int, pair: int, rng: Rng, measures: Floats) -> tuple[float, int, bool]:
        outcome = self.sample(state, pair, rng)
        _add_measures(self.sampler, measures)
        return outcome

    def has_failed(self) -> bool:
        return bool(self.sampler.memory[FAULT_NODE])

    def sample(self, state: int, pair: int, rng: Rng) -> tuple[float, int, bool]:
        row = self.row_of[unsigned(state)]
        if row != NONE:
            status = self.sampler.draw_step(
                self.numbers.rows[unsigned(row)], self.action[unsigned(pair)], self.out, rng
            )
            number = self.numbers.find_row(self.out)
            if number != NONE:
                return self.sampler.totals[0], signed(self.state_ids[unsigned(number)]), status != GOES_ON
        return self.table.sample(state, pair, rng)

    def first_outcome(self, state: int, pair: int) -> int:
        return self.table.first_outcome(state, pair)

    def outcome(self, state: int, pair: int, cursor: int) -> tuple[float, float, int, int]:
        return self.table.outcome(state, pair, cursor)

    def first_predecessor(self, state: int) -> int:
        return self.table.first_predecessor(state)

    def predecessor(self, state: int, cursor: int) -> tuple[int, int]:
        return self.table.predecessor(state, cursor)
