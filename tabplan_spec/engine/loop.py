"""The one loop: act, step the world, observe. It makes many runs in one call, and says why it returned."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.engine.agent import WORLD_STREAM, Agent, stream
from tabplan_spec.engine.protocols import MOST_TERMINAL_STARTS, NONE, Step, World, has_cut, has_failed
from tabplan_spec.engine.run_log import Log
from tabplan_spec.jit import compact_kernel, inline, kernel, part, unsigned
from tabplan_spec.jit.rng import Rng, scramble

NEVER = 2**62


class Status(IntEnum):
    """Why a kernel returned. After any but the last three, calling it again carries on."""

    DONE = 0
    CHECKPOINT = 1
    PAUSE = 2
    """The slice of work is used up: time for progress bars and Ctrl-C."""
    CHANGE = 3
    GROW = 4
    FAILED = 5
    """The user's own expression or simulator went wrong."""
    DIVERGED = 6
    NO_START = 7
    """Every episode begins in a terminal state, so a run of steps cannot go on."""


POSITION = np.dtype(
    [
        ("row", np.int64),  # of the log
        ("begun", np.bool_),
        ("checkpoint", np.int64),  # the next to be reached
        ("state", np.int64),  # NONE between episodes
        ("searching", np.bool_),  # a decision is half made
        ("stepping", np.bool_),  # the world could not take `last_pair`, and is to be asked again
        ("world_seed", np.uint64),
        ("last_pair", np.int64),
        ("last_reward", np.float64),
        ("last_next_state", np.int64),
    ]
)


class Budget(NamedTuple):
    """How much one call of `advance` may do before it returns."""

    rows: int
    work: int
    """Real steps, updates and simulated steps together."""
    change_at: int = NEVER
    at_checkpoints: bool = False
    forced_pair: int = NONE
    """Taken in place of the agent's choice, to replay an episode."""
    copies: NDArray[np.float64] = np.zeros((0, 0))
    """If it has rows, the estimates at each checkpoint go in the next, and `at_checkpoints` waits for the last."""


@inline
def work_done(agent: Agent) -> int:
    clock = agent.clock[0]
    work: int = clock.steps + clock.episodes + clock.updates + clock.simulated_steps
    return work


@inline
def copy_estimates(agent: Agent, budget: Budget, checkpoints: int) -> bool:
    """Returns whether there is no room for more."""
    if len(budget.copies) == 0:
        return True
    copy = budget.copies[(checkpoints - 1) % len(budget.copies)]
    for index in range(len(copy)):
        copy[index] = agent.values.estimates[index]
    return checkpoints % len(budget.copies) == 0


@part
class Interaction(NamedTuple):
    """A run of real steps."""

    by_episodes: bool
    longest_episode: int
    rng: Rng

    def proceed(self, agent: Agent, world: World, log: Log, now: Any, budget: Budget, pause_at: int) -> Status:
        clock, checkpoint = agent.clock[0], log.checkpoints[now.checkpoint]
        while (clock.episodes if self.by_episodes else clock.steps) < checkpoint:
            if clock.steps >= budget.change_at:
                return Status.CHANGE
            if now.state == NONE:
                self.begin_episode(agent, world, now)
            if has_failed(world) or clock.failed:
                return Status.FAILED
            if now.state == NONE and not self.by_episodes:
                return Status.NO_START
            if work_done(agent) >= pause_at:
                return Status.PAUSE
            if not agent.has_capacity_for_step():
                return Status.GROW
            if now.state != NONE:
                self.real_step(agent, world, log, now, budget.forced_pair, pause_at - work_done(agent))
        return Status.FAILED if has_failed(world) or clock.failed else Status.CHECKPOINT

    def real_step(self, agent: Agent, world: World, log: Log, now: Any, forced_pair: int, work: int) -> None:
        state, length = now.state, agent.clock[0].episode_steps + 1
        pair = now.last_pair if now.stepping else agent.decide(state, work, now.searching)
        now.searching = pair == NONE
        if pair == NONE or has_failed(world) or agent.clock[0].failed:
            return
        pair = pair if forced_pair == NONE else forced_pair
        reward, next_state, ended = world.step(state, pair, self.rng, log.measures[now.row])
        now.last_pair, now.stepping = pair, has_failed(world)
        if now.stepping:
            return
        cut = not ended and (length >= self.longest_episode or has_cut(world))
        step = Step(state, pair, reward, next_state, ended, cut)
        log.add_step(now.row, agent.clock[0].episodes, step)
        agent.observe(step)
        now.state = NONE if step.ended or step.cut else next_state
        now.last_reward, now.last_next_state = reward, next_state

    def begin_episode(self, agent: Agent, world: World, now: Any) -> None:
        """A terminal start is an episode of no steps. A run of steps goes straight on to the next."""
        for _ in range(1 if self.by_episodes else MOST_TERMINAL_STARTS):
            # Each episode has a stream of its own, so that agents are compared on common random numbers.
            self.rng.word[0] = scramble(now.world_seed + unsigned(agent.clock[0].episodes))
            state, ended = world.start(self.rng)
            if not ended or has_failed(world):
                now.state = NONE if has_failed(world) else state
                return
            agent.close_episode()


@part
class PlanningOnly(NamedTuple):
    """A run of planning alone, measured in updates."""

    def proceed(self, agent: Agent, world: World, log: Log, now: Any, budget: Budget, pause_at: int) -> Status:
        clock = agent.clock[0]
        while clock.updates < log.checkpoints[now.checkpoint]:
            if work_done(agent) >= pause_at:
                return Status.PAUSE
            before, clock.t = clock.updates, clock.updates + 1
            agent.planner.improve(agent)
            if clock.updates == before:
                break
        return Status.FAILED if has_failed(world) or clock.failed else Status.CHECKPOINT


@compact_kernel
def advance(
    mode: Interaction | PlanningOnly, agent: Agent, world: World, log: Log, position: NDArray[Any], budget: Budget
) -> int:
    now, work_left = position[0], budget.work
    while now.row < budget.rows:
        if not now.begun:
            agent.begin(log.seed, log.first_run + now.row)
            now.world_seed = stream(log.seed, log.first_run + now.row, WORLD_STREAM)
            now.begun, now.checkpoint, now.state = True, 0, NONE
            work_left -= len(agent.values.estimates) // 8
        while now.checkpoint < len(log.checkpoints):
            pause_at = work_done(agent) + work_left
            status = mode.proceed(agent, world, log, now, budget, pause_at)
            if status != Status.CHECKPOINT:
                return status.value
            work_left = pause_at - work_done(agent)
            log.add_checkpoint(now.row, now.checkpoint, agent)
            now.checkpoint += 1
            if budget.at_checkpoints and copy_estimates(agent, budget, now.row * len(log.checkpoints) + now.checkpoint):
                return status.value if is_finite(agent) else Status.DIVERGED.value
        if not is_finite(agent):
            return Status.DIVERGED.value
        now.row, now.begun = now.row + 1, False
    return Status.DONE.value


@inline
def is_finite(agent: Agent) -> bool:
    finite = True
    for index in range(len(agent.values.estimates)):
        finite &= math.isfinite(agent.values.estimates[index])
    return finite


@kernel
def follow_change(agent: Agent, cut_in: int) -> None:
    """The MDP has changed. If that ends the episode, `cut_in` is the state that the agent was in; otherwise NONE."""
    agent.announce_new_model()
    if cut_in != NONE:
        agent.cut_episode(cut_in)
