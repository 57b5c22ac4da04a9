"""Builds the engine part of each kind of look-ahead, and sizes its arrays."""

import math
from dataclasses import dataclass
from functools import cached_property, singledispatch
from typing import Any

import numpy as np

from tabplan_spec.engine.acting import GREEDY
from tabplan_spec.engine.lookahead import expectimax, graph_search, mcts, model_access, uct
from tabplan_spec.engine.lookahead.budget import TIMES, SearchBudget
from tabplan_spec.engine.lookahead.expectimax import Expectimax, OutcomeStack
from tabplan_spec.engine.lookahead.rollout import RolloutPlanner
from tabplan_spec.engine.lookahead.search_tree import LookAhead, ReusedTree, Tree
from tabplan_spec.engine.lookahead.simulation import MeanBackup, PlayOut, Simulation
from tabplan_spec.engine.lookahead.state_graph import StateGraph
from tabplan_spec.engine.loop import NEVER
from tabplan_spec.engine.memory import counter
from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.interpreter.worlds.world_builder import WorldBuilder
from tabplan_spec.jit.callbacks import TIMER
from tabplan_spec.jit.rng import Rng
from tabplan_spec.jit.row_index import enlarged
from tabplan_spec.mdp import Mdp
from tabplan_spec.spec import slots

NEGLIGIBLE = 1e-3
"""By default a simulation goes on until the discount has shrunk a reward to this share."""
CAP = 10_000
"""The default depth at discount 1."""
_SHOWN_NODES = 20_000
_FIRST_CAPACITY = 4096
_MOST_SIMULATIONS_A_SECOND = 30_000_000
_MOST_NODES_A_SECOND = 2_000_000
_NOMINAL_SIMULATIONS_A_SECOND = 20_000
"""Only to size the pilot sample of `mcts`, which comes before anything has been timed."""
_SIMULATIONS_A_STATE = 6
"""What a graph with noisy playouts needs, for each state in which the pilot can end, to do better than halving."""
_INDUCTION_A_SECOND = 10_000_000
"""Outcomes times steps, for each second of a budget. That takes about a twentieth of it."""
_MOST_LISTED = 32
"""An action of a table with more outcomes than this is sampled."""
_MOST_STATE_WORDS = 2**24
_WIDTH_SEARCH_NODES = 64
_DECISIONS_KEPT = 8
_SMALLER = "lower `depth`, sample a few outcomes with `width`, or act by `mcts` or `rollout`"


def default_depth(mdp: Mdp, discount: float) -> tuple[int, bool]:
    """How many rewards matter; and whether that is only a cap."""
    if mdp.horizon:
        return mdp.horizon, False
    if discount == 1:
        return CAP, True
    return math.ceil(math.log(NEGLIGIBLE) / math.log(discount)) if discount else 1, False


@dataclass(frozen=True)
class SearchParts:
    """Makes the parts that look-aheads have in common, for one agent in one phase of an MDP."""

    config: AgentConfig
    builder: WorldBuilder
    """That of the MDP which the agent believes in."""
    discount: float

    @cached_property
    def model(self) -> model_access.SearchModel:
        is_given = isinstance(self.config.agent.model, slots.Given)
        unnumbered = self.builder.search_model if is_given else None
        return unnumbered or model_access.IndexedModel(is_given and self.builder.mdp.is_deterministic)

    @property
    def can_list(self) -> bool:
        """Whether the model has its outcomes at hand, as tables and learned models do."""
        return isinstance(self.model, model_access.IndexedModel)

    def leaf(self, act: slots.LookAhead) -> model_access.Leaf:
        if act.leaf == "learned":
            return model_access.LearnedLeaf(self.config.agent.keeps_state_values)
        if isinstance(act.leaf, str):
            return self.builder.leaf(act.leaf, self.config.place / "act" / "leaf")
        return model_access.ConstantLeaf(self.builder.mdp.shown(float(act.leaf)))

    def simulation(self, act: slots.Simulating) -> Simulation:
        return Simulation.of(self.model, self.leaf(act), act.depth or default_depth(self.builder.mdp, self.discount)[0])

    def play_out(self, act: slots.Simulating) -> PlayOut:
        is_capped = not act.depth and default_depth(self.builder.mdp, self.discount)[1]
        if act.base == "random":
            return PlayOut(model_access.RandomBase(), is_capped)
        if act.base == "greedy":
            return PlayOut(model_access.IndexedBase(GREEDY), is_capped)
        return PlayOut(self.builder.base(act.base, self.config.place / "act" / "base"), is_capped)

    def tree(self, nodes: int, kind: type[Tree] = Tree) -> Tree:
        """With an edge for every action of every node, as far as the limit allows."""
        most, widest = self.config.limits.search_nodes, self.builder.naming.widest
        nodes = max(min(nodes, most), 1)
        return kind.empty(nodes, max(min(nodes * widest, most), widest), self.model.row_width)

    def shown_tree(self, edges_below_root: int = 0) -> Tree:
        """One that only explains a decision, and has no part in making it."""
        return Tree.empty(_SHOWN_NODES, self.builder.naming.widest + edges_below_root, self.model.row_width)


@singledispatch
def build(act: slots.LookAhead, parts: SearchParts) -> LookAhead:
    """The engine part of a look-ahead. Each kind registers its own."""
    raise NotImplementedError(f"no engine part is registered for `act: {act.kind}`")


@build.register
def _expectimax(act: slots.Search, parts: SearchParts) -> LookAhead:
    outcomes = expectimax.SampledOutcomes(act.width, Rng.seeded()) if act.width else parts.builder.all_outcomes()
    capacity = min(_FIRST_CAPACITY, parts.config.limits.search_nodes)
    return Expectimax.of(parts.model, outcomes, parts.leaf(act), act.depth, parts.shown_tree(_SHOWN_NODES), capacity)


@build.register
def _rollout(act: slots.Rollout, parts: SearchParts) -> LookAhead:
    return RolloutPlanner(act.rollouts, parts.play_out(act), parts.simulation(act), parts.shown_tree())


@build.register
def _uct(act: slots.Uct, parts: SearchParts) -> LookAhead:
    budget, horizon = _budget(act), parts.builder.mdp.horizon
    new_nodes = 1 + (math.ceil(act.seconds * _MOST_SIMULATIONS_A_SECOND) if act.seconds else budget.simulations)
    # A budget of time cannot be replayed anyway, so its far larger tree is spared being wiped and saved.
    kind = ReusedTree if act.reuse and not act.seconds and parts.builder.naming.has_lasting_rows else Tree
    tree = parts.tree(new_nodes * (_DECISIONS_KEPT if act.reuse else 1), kind)
    # The returns in a subtree count one reward fewer than the next decision does, wherever `depth` cuts them.
    reuse = act.reuse and (not act.depth or act.depth >= (horizon or math.inf))
    strategy = uct.Uct(act.exploration), parts.play_out(act), MeanBackup()
    return uct.TreeSearch(*strategy, budget, parts.simulation(act), tree, reuse, counter())


@build.register
def _mcts(act: slots.Mcts, parts: SearchParts) -> LookAhead:
    agent, builder, budget, simulation = parts.config.agent, parts.builder, _budget(act), parts.simulation(act)
    budget = budget._replace(duration=math.ceil(budget.duration * 0.95))  # the rest is for backward induction
    graph_stays_valid = (
        isinstance(agent.model, slots.Given) and not agent.keeps_values and builder.naming.has_lasting_rows
    )
    reuse, is_random = act.keeps_graph and graph_stays_valid, act.base == "random"
    ignores_period = is_random and not isinstance(act.leaf, str) and isinstance(agent.model, slots.Given)
    horizon = builder.stationary_horizon if ignores_period else 0
    play_out = parts.play_out(act)._replace(is_capped=False)
    simulations = math.ceil(act.seconds * _NOMINAL_SIMULATIONS_A_SECOND) if act.seconds else budget.simulations
    plays = min(max(math.isqrt(simulations), 16), 2**16)
    # Of n plays that end in one of N equally likely states, about exp(-n / N) end alone.
    most_unseen = math.exp(-plays * _SIMULATIONS_A_STATE / simulations)
    return mcts.AdaptiveSearch(
        selection=["auto", "greedy", "halving"].index(act.selection),
        graph_search=_graph_search(act, parts, simulation, play_out.base, budget, horizon),
        halving=mcts.SequentialHalving(play_out, np.zeros(builder.naming.widest, np.int64)),
        budget=budget,
        simulation=simulation,
        tree=parts.shown_tree(_SHOWN_NODES),
        reuse=reuse,
        horizon=horizon,
        is_base_random=is_random,
        may_shorten=is_random and not act.depth,
        most_unseen=1.0 if parts.can_list else most_unseen,
        samples=np.zeros((2, plays), np.int64),
        progress=np.zeros(1, mcts.PROGRESS),
    )


def _graph_search(
    act: slots.Mcts,
    parts: SearchParts,
    simulation: Simulation,
    base: model_access.Base,
    budget: SearchBudget,
    horizon: int,
) -> graph_search.GraphSearch:
    mdp, widest, width, depth = parts.builder.mdp, parts.builder.naming.widest, parts.model.row_width, simulation.depth
    most = parts.config.limits.search_nodes
    new_nodes = math.ceil(act.seconds * _MOST_NODES_A_SECOND) if act.seconds else budget.simulations
    one_state = (widest + 1) * _MOST_LISTED
    nodes = min((new_nodes + one_state) * (_DECISIONS_KEPT if act.keeps_graph else 1), most, _MOST_STATE_WORDS // width)
    nodes, edges = nodes + one_state + 2, min(nodes * widest, most) + one_state
    # A node's value cannot know how many steps are left, unless its state says so. A discount stands in for the limit.
    has_period = mdp.horizon and not horizon and depth >= mdp.horizon
    discount = parts.discount if has_period else min(parts.discount, max(1 - 2 / depth, 0.5))
    graph = StateGraph.empty(nodes, edges, width, discount, act.backup == "bellman")
    return graph_search.GraphSearch(
        graph=graph,
        simulation=simulation,
        base=graph_search.GraphBase(base, discount, horizon > 0, np.zeros(1, graph_search.PLAYOUT)),
        budget=budget,
        listing=expectimax.AllOutcomes() if parts.can_list else graph_search.NoListing(),
        listed=OutcomeStack(np.zeros((_MOST_LISTED, width), np.int64), np.zeros(_MOST_LISTED, expectimax.OUTCOME)),
        exploration=float(act.exploration),
        merges=act.merge,
        has_medians=hasattr(parts.model, "set_draws") or parts.model.is_deterministic,
        width=_WIDTH_SEARCH_NODES if act.evaluation == "width" else 1,
        most_induction=min(math.ceil(act.seconds * _INDUCTION_A_SECOND), NEVER) if act.seconds else NEVER,
        path=np.zeros(nodes, np.int64),
        queue=np.zeros(nodes, np.int64),
        novelty=np.zeros(graph_search.NOVELTY_SLOTS, np.int64),
        progress=np.zeros(1, graph_search.PROGRESS),
    )


def _budget(act: slots.MonteCarloSearch) -> SearchBudget:
    simulations = act.simulations or (NEVER if act.seconds else slots.DEFAULT_SIMULATIONS)
    duration = min(math.ceil(act.seconds * 1e9), NEVER) if act.seconds else 0
    return SearchBudget(simulations, duration, TIMER, np.zeros(1, TIMES))


@singledispatch
def grown(search: Any, config: AgentConfig, builder: WorldBuilder) -> LookAhead:
    """The same search, at the same point, with more capacity. Only a part with `has_capacity` registers one."""
    raise NotImplementedError(f"{type(search).__name__} cannot grow")


@grown.register
def _grown_expectimax(search: Expectimax, config: AgentConfig, builder: WorldBuilder) -> LookAhead:
    full, limits, place = search.progress["full"][0], config.limits, config.place / "act"
    search.progress["full"] = expectimax.NOTHING
    if full == expectimax.LISTER:
        return search._replace(outcome_source=builder.more_outcomes(search.outcome_source, place))
    capacity = len(search.values if full == expectimax.MEMO else search.stack.outcomes)
    limits.check("search_nodes", capacity + 1, place, _SMALLER)
    capacity = min(4 * capacity, limits.search_nodes)
    if full == expectimax.STACK:
        return search._replace(stack=OutcomeStack(*(_lengthened(array, capacity) for array in search.stack)))
    values, frames = _lengthened(search.values, capacity), _lengthened(search.frames, min(search.depth, capacity + 1))
    return search._replace(memo=enlarged(search.memo, capacity), values=values, frames=frames)


def _lengthened(array: np.ndarray, length: int) -> np.ndarray:
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
