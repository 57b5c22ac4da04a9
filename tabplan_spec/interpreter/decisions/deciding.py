"""`decide`: ask an agent for one action and its reasons, and compare it with the optimum of a small MDP."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.core.progress import StagedProgress, ignore_progress
from tabplan_spec.core.wording import counted
from tabplan_spec.engine.lookahead.expectimax import search_below
from tabplan_spec.engine.lookahead.mcts import AdaptiveSearch
from tabplan_spec.engine.lookahead.search_tree import ROOT, LookAhead
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.interpreter.checks.warning_notes import unrestricted_notes
from tabplan_spec.interpreter.compiled_agent import CompiledAgent
from tabplan_spec.interpreter.decisions.decision import Branch, Decision, Move
from tabplan_spec.interpreter.decisions.phases import decide_in_phases
from tabplan_spec.interpreter.decisions.unfolding import Unfolding
from tabplan_spec.interpreter.embedding.embedded_agent import Agent, Key
from tabplan_spec.interpreter.embedding.saving import Snapshot
from tabplan_spec.interpreter.runner import Runner
from tabplan_spec.jit.rng import Rng
from tabplan_spec.jit.stopwatch import stopwatch
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.reshaping import unrolled
from tabplan_spec.solvers import dp
from tabplan_spec.solvers.flat_answer import sure_losses
from tabplan_spec.spec import slots
from tabplan_spec.spec.agents import AgentSpec

_START_ATTEMPTS = 1000
_LONGEST_CONTINUATION = 10
_ENOUGH_VISITS = 10
_REJECTED_WEIGHT = 0.2
"""How much less an action that a search rejected is worth showing."""
_MOST_STATES, _MOST_OUTCOMES = 300_000, 5_000_000
_TOLERANCE = 1e-6
"""Of the optimum to compare with. Where all rewards are below 1, it is a share of the largest."""


def decide(
    agent: Agent,
    state: Key = None,
    *,
    optimum: bool = False,
    nodes: int = 200,
    phases: int = 0,
    report: StagedProgress = ignore_progress,
) -> Decision:
    with agent.acting_in(state) as (compiled, number):
        decision = _decision(compiled, _start(compiled) if number == NONE else number, nodes, phases, report)
        return _with_optimum(decision, compiled.mdp) if optimum else decision


def trained(agent: Agent, seed: int | None = None, report: StagedProgress = ignore_progress) -> Agent:
    """The agent after one run of its spec's experiment, if it learns."""
    with agent.acting_in(None) as (compiled, _):
        spec, label = compiled.config.spec, compiled.config.label
    if spec is None or not learns(compiled.config.agent):
        return agent
    runner = Runner(spec if seed is None else spec.at({"experiment.seed": seed}), label, compiled.builders)
    runner.run(range(1), lambda done: report(done, 1, "Learning"))
    runner.cut_episode()
    return Agent(Snapshot.of(runner.compiled, None))


def learns(agent: AgentSpec) -> bool:
    return agent.keeps_values or isinstance(agent.model, slots.Learned | slots.Replay)


def _decision(compiled: CompiledAgent, state: int, nodes: int, phases: int, report: StagedProgress) -> Decision:
    naming, written = compiled.naming, compiled.config.agent
    compiled.raise_failure()
    if naming.is_terminal(state):
        message = f"the state `{naming.state_name(state)}` is terminal, so there is nothing to decide"
        raise Place().error("bad-state", message, "name another state")
    if phases and not isinstance(written.act, slots.Uct):
        message = f"only `uct` has the four phases, and `{compiled.config.label}` acts by `{written.act.kind}`"
        raise Place().error("no-phases", message, "leave out --phases, or use the preset `uct`")
    cuts = int(compiled.agent.clock["cut_simulations"][0])
    with stopwatch() as seconds:
        pair, shown = decide_in_phases(compiled, state, phases) if phases else (NONE, [])
        if pair == NONE:
            pair = compiled.decide(state, lambda: report(0, None, "Deciding"), resumed=phases > 0)
    clock = compiled.agent.clock[0]
    decision = Decision(
        agent=compiled.config.label,
        kind=written.act.kind,
        state=naming.state_name(state),
        action=naming.action_of(state, pair),
        costs=compiled.mdp.costs,
        seconds=seconds(),
        phases=shown,
        real_steps=int(clock["steps"]),
        cut_simulations=int(clock["cut_simulations"]) - cuts,
    )
    if isinstance(written.act, slots.LookAhead):
        return _TreeReader(compiled, state, pair).explained(decision, nodes)
    if written.keeps_action_values:
        pairs = naming.pairs_of(state)
        values = naming.by_action(state, compiled.estimates(pairs))
        visits = naming.by_action(state, compiled.agent.history.tries[pairs])
        return replace(decision, values=values, visits=visits)
    return decision


def _start(compiled: CompiledAgent) -> int:
    rng = Rng.seeded(compiled.config.experiment.seed)
    for _ in range(_START_ATTEMPTS):
        state = compiled.builder.start_state(compiled.world, rng)
        compiled.raise_failure()
        compiled.fit_new_states()
        if not compiled.naming.is_terminal(state):
            break
    return state


def _with_optimum(decision: Decision, mdp: Mdp) -> Decision:
    if (found := solved(mdp, decision.state)) is None or found[1].gain is not None:
        return decision
    table, answer = found
    state = table.states.find(decision.state)
    assert state is not None
    pairs = table.pairs(state)
    exact = dp.action_values(table, answer.values)[pairs.start : pairs.stop]
    names = [table.action_name(pair) for pair in pairs]
    if not np.isfinite(exact.max()):
        return decision
    optimal_values = dict(zip(names, table.shown(exact).tolist(), strict=True))
    errors = dp.expected_next(table, answer.error_bounds)[pairs.start : pairs.stop]
    loss = sure_losses(exact, exact.max(), errors + errors[exact.argmax()]).item(names.index(decision.action))
    notes = [*decision.notes, *unrestricted_notes(mdp.spec)]
    return replace(decision, optimal_values=optimal_values, loss=loss, notes=notes)


def solved(mdp: Mdp, state: str | None = None) -> tuple[Table, dp.Answer] | None:
    """The MDP's table, with `state` in it, and its optimum. None if it is too large, or has no optimum."""
    try:
        table = mdp.small_table(_MOST_OUTCOMES, states=_MOST_STATES, containing=state, thorough=True)
        criterion = mdp.spec.solve.criterion if mdp.spec else "total"
        if table is None:
            return None
        table = unrolled(table, mdp.limits.at_most(states=_MOST_STATES, outcomes=_MOST_OUTCOMES))
        unit = min(float(np.abs(table.reward).max(initial=0)), 1.0) or 1.0
        return table, dp.optimum(table, criterion=criterion, tolerance=_TOLERANCE * unit, limits=mdp.limits)
    except SpecError:
        return None


class _TreeReader:
    """Reads a look-ahead's tree out of its arrays, just after it has decided."""

    def __init__(self, compiled: CompiledAgent, state: int, pair: int) -> None:
        self._compiled, self._naming, self._state = compiled, compiled.builder.believed.naming, state
        act = cast(LookAhead, compiled.agent.act)
        self._tree, self._summary = act.tree, act.summary()
        self._nodes, self._edges, self._states = act.tree.nodes, act.tree.edges, act.tree.states
        self._is_exhaustive = self._summary.is_exhaustive
        self._unfolding = Unfolding(act) if isinstance(act, AdaptiveSearch) and self._summary.nodes else None
        self._chosen = pair - self._naming.first_pair.item(state)

    def explained(self, decision: Decision, nodes: int) -> Decision:
        """The decision, with the figures of the root's actions and up to `nodes` states of the tree."""
        summary, actions = self._summary, [self._action_attributes(edge) for edge in self._edges_of(ROOT, 0)]
        values, errors, visits = (
            {each["name"]: each[key] for each in actions if key in each} for key in ("value", "error", "visits")
        )
        notes = list(self._notes(decision.cut_simulations, untried=len(visits.keys() - values.keys())))
        decision = replace(decision, simulations=summary.simulations, nodes=summary.nodes, depth=summary.depth)
        decision = replace(decision, values=values, errors=errors, visits=visits, notes=notes)
        decision = replace(decision, continuation=self._continuation(), branches=self._branches(max(nodes, 1)))
        is_sampled = self._unfolding.has_sampled_outcomes if self._unfolding else summary.is_sampled
        return replace(decision, has_sampled_outcomes=is_sampled)

    def _notes(self, cuts: int, untried: int) -> Iterator[str]:
        if cuts:
            cut = f"{counted(cuts, 'simulation')} had not ended after {self._summary.depth:,} steps"
            yield f"{cut}, where simulations are cut. Set `depth` and `leaf`, or give a `base` policy that ends."
        if untried:
            yield f"The budget ran out with {counted(untried, 'action')} untried. Raise it, or lower `depth`."
        used, limit = self._tree.used[0], self._compiled.config.limits.search_nodes
        if self._summary.is_limited_by_tree and max(used["nodes"], used["edges"] + self._naming.widest) >= limit:
            yield "The tree reached its size limit and stopped growing. To raise it, use --limit search_nodes=N."

    def _continuation(self) -> list[Move]:
        """The best action and its likeliest outcome, in turn, for as long as they rest on more than a few visits."""
        moves: list[Move] = []
        node = ROOT
        while len(moves) < _LONGEST_CONTINUATION and (edges := self._edges_of(node, len(moves))):
            best = self._best(node, edges)
            is_settled = node == ROOT or self._is_exhaustive or self._edges[best]["visits"] >= _ENOUGH_VISITS
            if not is_settled or not (children := self._children(best)):
                break
            node = children[0]
            outcome, state = self._outcome(node), self._state_attributes(node)
            action = self._action_attributes(best)["name"]
            moves.append(Move(action, state["name"], outcome["chance"], outcome["reward"], state["ended"]))
        return moves

    def _branches(self, most: int) -> list[Branch]:
        """The root's actions, and the `most` states that the look-ahead was likeliest to come to, with theirs."""
        branches: list[Branch] = []
        waiting: list[tuple[float, int, int, int | None]] = [(-1.0, ROOT, 0, None)]
        for _ in range(most):
            if not waiting:
                break
            priority, node, level, parent = heapq.heappop(waiting)
            branches.append(Branch(parent, self._state_attributes(node), {} if parent is None else self._outcome(node)))
            owner, edges = len(branches) - 1, self._edges_of(node, level)
            best = self._best(node, edges) if edges else NONE
            for edge in edges:
                if "value" in (attributes := self._action_attributes(edge)):
                    branches.append(Branch(owner, {**attributes, "best": edge == best}, {}))
                    share = priority * self._share(node, edge, best)
                    for child in self._children(edge)[:most]:
                        entry = share * self._outcome(child)["chance"], child, level + 1, len(branches) - 1
                        heapq.heappush(waiting, entry)
        return branches

    def _edges_of(self, number: int, level: int) -> list[int]:
        node = self._nodes[number]
        if self._is_exhaustive and not (node["edge_count"] or node["ended"]) and level < self._summary.depth:
            self._search_below(number, self._summary.depth - level)
        if self._unfolding:
            self._unfolding.unfold(number, level)
        first = int(node["first_edge"])
        return sorted(range(first, first + int(node["edge_count"])), key=lambda edge: self._edges[edge]["action"])

    def _search_below(self, node: int, depth: int) -> None:
        """Explaining a decision leaves the agent as it was."""
        agent = self._compiled.agent
        stream, clock = agent.acting_rng.word.copy(), agent.clock.copy()
        search_below(agent, node, depth)
        self._compiled.decide(self._state, resumed=True)
        agent.acting_rng.word[:], agent.clock[:] = stream, clock

    def _best(self, node: int, edges: list[int]) -> int:
        if node == ROOT:
            return next(edge for edge in edges if self._edges[edge]["action"] == self._chosen)
        ranked_by = ["mean"] if self._is_exhaustive or self._unfolding else ["visits", "mean"]
        return max(edges, key=lambda edge: [self._edges[edge][field] for field in ranked_by])

    def _share(self, node: int, edge: int, best: int) -> float:
        if self._is_exhaustive:
            return 1.0 if edge == best else _REJECTED_WEIGHT
        return float(self._edges[edge]["visits"] / self._nodes[node]["visits"])

    def _children(self, edge: int) -> list[int]:
        """The likeliest first."""
        children = self._with_siblings(int(self._edges[edge]["child"]))
        return sorted(children, key=lambda child: (-self._nodes[child]["weight"], child))

    def _with_siblings(self, node: int) -> Iterator[int]:
        if node != NONE:
            yield node
            yield from self._with_siblings(int(self._nodes[node]["left"]))
            yield from self._with_siblings(int(self._nodes[node]["right"]))

    def _outcome(self, number: int) -> dict[str, float]:
        node = self._nodes[number]
        # A simulation that ran out of time has reached its node, but was never counted by its edge.
        whole = 1 if self._is_exhaustive else max(self._edges[node["parent"]]["visits"], node["weight"])
        return {
            "chance": float(node["weight"] / whole),
            "reward": 0.0 + self._compiled.mdp.shown(float(node["reward"])),
        }

    def _state_attributes(self, node: int) -> dict[str, Any]:
        name, ended = self._naming.row_name(self._states[node]), bool(self._nodes[node]["ended"])
        return {"kind": "state", "name": name, "ended": ended}

    def _action_attributes(self, number: int) -> dict[str, Any]:
        edge = self._edges[number]
        name = self._naming.row_action_name(self._states[edge["owner"]], int(edge["action"]))
        attributes, visits = {"kind": "action", "name": name}, int(edge["visits"])
        if visits or self._is_exhaustive:
            attributes["value"] = 0.0 + self._compiled.mdp.shown(float(edge["mean"]))
        if self._summary.is_sampled:
            attributes["visits"] = visits
            if visits > 1 and not self._unfolding:  # a Bellman backup is no mean of returns
                attributes["error"] = math.sqrt(max(edge["squared_deviations"], 0) / (visits - 1) / visits)
        return attributes
