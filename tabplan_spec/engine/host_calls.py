"""Kernels for one action or one observation at a time, for a program that steps the environment itself."""

from tabplan_spec.core.arrays import Floats
from tabplan_spec.engine.agent import WORLD_STREAM, Agent, stream
from tabplan_spec.engine.protocols import Step, World
from tabplan_spec.jit import compact_kernel, kernel
from tabplan_spec.jit.rng import Rng

begin = kernel(Agent.begin)
decide = compact_kernel(Agent.decide)
cut_episode = kernel(Agent.cut_episode)


@kernel
def world_seed(seed: int) -> int:
    """The seed of the world's random stream in an experiment's first run."""
    return stream(seed, 0, WORLD_STREAM)


@kernel
def start(world: World, rng: Rng) -> int:
    return world.start(rng)[0]


@kernel
def step(world: World, state: int, pair: int, rng: Rng, measures: Floats) -> tuple[float, int, bool]:
    return world.step(state, pair, rng, measures)


@compact_kernel
def observe(
    agent: Agent, state: int, pair: int, reward: float, next_state: int, ended: bool, cut: bool, prepared: bool
) -> bool:
    """Returns False, having done nothing, if the agent needs larger arrays first."""
    if not agent.has_capacity_for_step():
        return False
    if not prepared:
        agent.begin_step(state)
    agent.observe(Step(state, pair, reward, next_state, ended, cut))
    return True


@kernel
def fill_probabilities(agent: Agent, probability_of_pair: Floats) -> None:
    """The policy by which the agent acts now."""
    for state in range(len(agent.first_pair) - 1):
        low, high = agent.pairs(state)
        if low < high:
            agent.act.write_probabilities(agent, state)
            for pair in range(low, high):
                probability_of_pair[pair] = agent.scratch[pair - low]
