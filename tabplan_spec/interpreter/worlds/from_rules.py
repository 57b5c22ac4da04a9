"""The names and worlds of rules: with a table, for agents that keep something for each state, and without."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.engine.agent import Model, Policy
from tabplan_spec.engine.history import History
from tabplan_spec.engine.lookahead import model_access
from tabplan_spec.engine.lookahead.expectimax import OutcomeSource
from tabplan_spec.engine.memory import constant
from tabplan_spec.engine.models import GivenModel
from tabplan_spec.engine.protocols import NONE, World
from tabplan_spec.engine.worlds import rules_world
from tabplan_spec.engine.worlds.rules_world import RuleOutcomes, RulesWorld, TabulatedRulesWorld
from tabplan_spec.interpreter.worlds.from_table import TableNaming, TableWorldBuilder
from tabplan_spec.interpreter.worlds.naming import DeclaredNaming, Key, is_index, unknown_state
from tabplan_spec.interpreter.worlds.world_builder import Phase, WorldBuilder
from tabplan_spec.jit.programs import FAULT_NODE, Formula, Words
from tabplan_spec.jit.rng import Rng
from tabplan_spec.jit.row_index import RowIndex, number_rows
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.rules import CheckedFormula, Rules
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.names import Codes
from tabplan_spec.mdp.tables.reshaping import aligned, unrolled
from tabplan_spec.solvers.policies import Matters

_RECENT_STATES = 8
_NODES_PER_OUTCOME = 200
"""An action with more outcomes than the limit on nodes over this leaves too few nodes for a second step."""


class RulesNaming(DeclaredNaming):
    """A state's number is its place in the world's ring buffer of recent states. A pair is an action's index."""

    has_lasting_numbers = False

    def __init__(self, mdp: Mdp, world: rules_world.RulesWorld, widest: int, is_only_phase: bool) -> None:
        super().__init__(mdp, mdp.action_names, np.arange(len(mdp.action_names)))
        self._rules, self._world, self.recent = cast(Rules, mdp.rules), world, world.recent
        self.end_state, self.first_pair = len(self.recent), constant(np.zeros(len(self.recent) + 2, np.uint32))
        self.widest, self.has_lasting_rows = widest, is_only_phase
        self._placed: list[Codes] = []
        """What a host has put in each place of the ring buffer."""
        self._latest = NONE

    def is_terminal(self, state: int) -> bool:
        return state == self.end_state or rules_world.ends_in(self._world, state)

    def allowed_pairs(self, state: int) -> NDArray[np.int64]:
        return self._world.allowed[: rules_world.list_allowed(self._world, state)]

    def state_of(self, key: Key, period: int) -> int:
        codes = None
        if isinstance(key, str | Mapping):
            codes = self._look_up(self._rules.codes_of, key, period)
        elif is_index(key):
            codes = tuple(self._of_table.table.states.codes[self._of_table.state_of(key, period)].tolist())
        if codes is None:
            example = self._rules.states.name([low for low, _ in self.mdp.state_ranges])
            raise unknown_state(key, f"a state gives each variable a value in its range, as in `{example}`")
        return self._place(codes)

    def next_state_of(self, key: Key, state: int) -> int:
        return self.state_of(key, self._placed[state][-1] + 1)

    def pair_of(self, state: int, key: Key) -> int:
        action = self._action_index(key)
        if action is None or self.is_terminal(state) or not rules_world.is_allowed(self._world, state, action):
            raise ValueError(f"state `{self.state_name(state)}` has no action {key!r}")
        return action

    def carry_over(self, name: str) -> int:
        return self.start_over(self._rules.codes_of(name))

    def resume_in(self, state: int) -> int:
        return self.start_over(None if state == NONE else tuple(self.recent[state].tolist()))

    def start_over(self, codes: Codes | None) -> int:
        """Number that state, if any, and forget the others, whose places the engine may have written over."""
        self._placed, self._latest = [], NONE
        return NONE if codes is None else self._place(codes)

    def state_name(self, state: int) -> str:
        return self.row_name(self.recent[state])

    def row_name(self, row: Words) -> str:
        return self._rules.states.name(row.tolist())

    def row_action_name(self, row: Words, action: int) -> str:
        return self._action_name(action)

    def saved(self) -> Any:
        return {"placed": self._placed, "latest": self._latest}

    def restore(self, saved: Any) -> None:
        for codes in saved["placed"]:
            self._place(tuple(codes))
        self._latest = saved["latest"]

    @cached_property
    def _of_table(self) -> TableNaming:
        """Only a table can say what an index means."""
        return TableNaming(self.mdp, aligned([unrolled(self.mdp.table, self.mdp.limits)])[0])

    def _place(self, codes: Codes) -> int:
        """A state keeps its place while it is in the buffer; a new one never displaces the last one asked for."""
        if codes in self._placed:
            self._latest = self._placed.index(codes)
        else:
            count, size = len(self._placed), len(self.recent)
            self._latest = count if count < size else (self._latest + 1) % size
            self._placed[self._latest : self._latest + 1] = [codes]
            self.recent[self._latest] = codes
        return self._latest


def table_reaching(mdp: Mdp, other: Table) -> Table:
    """The table of rules, with every state of theirs in which an agent may act in `other`, reachable or not."""
    rules, table = cast(Rules, mdp.rules), unrolled(mdp.table, mdp.limits)
    carried = other.states.codes[~other.terminal]
    if other.states.space != rules.states:
        carried = np.array([c for name in other.states if (c := rules.codes_of(name))], np.int64)
    carried = carried.reshape(-1, rules.states.width)
    low, high = np.array(mdp.state_ranges).T
    carried = carried[((low <= carried) & (carried <= high)).all(axis=1)]
    if len(np.unique(np.concatenate([table.states.codes, carried]), axis=0)) > table.state_count:
        return unrolled(rules.table(seeds=carried), mdp.limits)
    return table


class TabulatedRulesWorldBuilder(TableWorldBuilder):
    @staticmethod
    def tables(mdps: Sequence[Mdp], limits: Limits) -> list[Table]:
        """A later phase's table also has the states that the agent may be in when that phase begins."""
        tables = [unrolled(mdps[0].table, mdps[0].limits)]
        for mdp in mdps[1:]:
            tables.append(table_reaching(mdp, tables[-1]))
        return tables

    def world(self) -> World:
        codes, aligned = self.table.states.codes, self.aligned
        index = RowIndex.empty(*codes.shape)
        number_rows(index, np.ascontiguousarray(codes))
        numbering = constant(aligned.state_ids), constant(aligned.own_state), constant(aligned.shared.action)
        sampler = cast(Rules, self.mdp.rules).sampled.sampler()
        return TabulatedRulesWorld(self._world, sampler, index, *numbering, np.zeros_like(codes[0]))

    def failure(self, world: Any) -> BaseException | None:
        sampled = cast(Rules, self.mdp.rules).sampled
        return sampled.error(world.sampler) if world.sampler.memory.item(FAULT_NODE) else None

    def given_model(self, world: Any, predecessors: bool) -> Model:
        return GivenModel(world._replace(table=self._with_predecessors) if predecessors else world, self._acting_states)


class RulesWorldBuilder(WorldBuilder):
    """No table is built: real steps, look-aheads, policies and leaf values all run the compiled formulas."""

    naming: RulesNaming

    def __init__(self, phase: Phase, phases: Sequence[Phase]) -> None:
        super().__init__(phase)
        self.rules = rules = cast(Rules, self.mdp.rules)
        width, widest = rules.states.width, max(len(each.mdp.action_names) for each in phases)
        arrays = np.zeros((_RECENT_STATES, width), np.int64), np.zeros(len(rules.form.action_names), np.int64)
        self._world = self.search_model = RulesWorld(rules.sampled.sampler(), *arrays, not rules.form.is_drawn(), width)
        self.naming = RulesNaming(self.mdp, self._world, widest, len(phases) == 1)
        is_stationary = rules.form.is_stationary and not rules.form.final_reward
        self.stationary_horizon = (rules.form.horizon or 0) if is_stationary else 0
        self._may_fail: list[tuple[Any, Callable[[Any], SpecError]]] = [(self._world.sampler, rules.sampled.error)]
        """Each part that runs the user's formulas, with what explains its fault."""

    def believing(self, belief: Phase, phases: Sequence[Phase]) -> Self:
        """Have look-aheads simulate other rules, from the states that are really reached. Their faults are ours."""
        self.believed = believed = RulesWorldBuilder(belief, phases)
        believed._world = believed.search_model = believed._world._replace(recent=self._world.recent)
        self._may_fail = believed._may_fail = self._may_fail + believed._may_fail
        return self

    def start_state(self, world: World, rng: Rng) -> int:
        return self.naming.start_over(tuple(self._world.recent[super().start_state(world, rng)].tolist()))

    def failure(self, world: World) -> BaseException | None:
        error = None
        for part, explain in self._may_fail:
            if part.memory.item(FAULT_NODE):
                error, part.memory[FAULT_NODE] = error or explain(part), 0
        return error

    def history(self) -> History:
        return History.empty(_RECENT_STATES + 1, self.naming.widest)

    def policy(self, policy: Any, place: Place, matters: Matters) -> Policy:
        base = model_access.RandomBase() if policy == "random" else self.base(policy, place)
        return rules_world.BaseAsPolicy(self._world, base)

    def base(self, policy: Any, place: Place) -> model_access.Base:
        return rules_world.RuleBase(self._formula(self.rules.formulas.rule(policy.rule, place / "rule")))

    def leaf(self, text: str, place: Place) -> model_access.Leaf:
        return rules_world.FormulaLeaf(self._formula(self.rules.formulas.leaf(text, place)), self.mdp.shown(1.0))

    def all_outcomes(self) -> OutcomeSource:
        lister, groups = self.rules.listed.lister(), self.rules.listed.groups("step")
        self._may_fail.append((lister, self.rules.listed.error))
        return cast(OutcomeSource, RuleOutcomes(lister, groups))

    def more_outcomes(self, outcome_source: Any, place: Place) -> OutcomeSource:
        capacity = len(outcome_source.lister.probability)
        with suppress(SpecError):
            if capacity < self.mdp.limits.search_nodes // _NODES_PER_OUTCOME:
                larger = self.rules.listed.grown(outcome_source.lister)
                return cast(OutcomeSource, outcome_source._replace(lister=larger))
        hint = "sample a few with `width`, such as `width: 5`; or raise the limits `search_nodes` and `branches`"
        raise place.error("over-limit", f"an action has too many outcomes to search: over {capacity:,}", hint)

    def _formula(self, checked: CheckedFormula) -> Formula:
        self._may_fail.append((formula := checked.part(), checked.error))
        return formula
