"""`Agent.train`: the agent carries on in the compiled loop, on its own MDP."""

import operator
from typing import SupportsIndex

import numpy as np

from tabplan_spec.engine import host_calls
from tabplan_spec.engine.loop import POSITION, Budget, Interaction, Status
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.engine.run_log import Log
from tabplan_spec.interpreter.checks.spec_checks import may_end
from tabplan_spec.interpreter.compiled_agent import CompiledAgent
from tabplan_spec.interpreter.embedding.saving import Snapshot
from tabplan_spec.interpreter.runner import SLICE
from tabplan_spec.jit.rng import Rng

_LONGEST = 10**18


def train(snapshot: Snapshot, steps: SupportsIndex | None, episodes: SupportsIndex | None) -> None:
    compiled, experiment = snapshot.compiled, snapshot.compiled.config.experiment
    if (steps is None) == (episodes is None):
        raise TypeError("`train` takes either `steps` or `episodes`")
    unit, length = ("steps", steps) if episodes is None else ("episodes", episodes)
    if not 0 <= (length := operator.index(length or 0)) <= _LONGEST:
        raise ValueError(f"`{unit}` is from 0 to 10**18, not {length}")
    is_cut = "max_episode_steps" in experiment.model_fields_set
    if episodes and not is_cut and not any(may_end(builder.mdp) for builder in compiled.builders):
        raise ValueError("no episode of this MDP can end: train for a number of `steps`")

    world_seed = host_calls.world_seed(experiment.seed if snapshot.seed is None else snapshot.seed)
    rng = Rng(np.array([world_seed if snapshot.world_stream is None else snapshot.world_stream], np.uint64))
    mode, position = Interaction(unit == "episodes", experiment.max_episode_steps, rng), np.zeros(1, POSITION)
    position["begun"], position["world_seed"] = True, world_seed
    position["state"] = _resumed(compiled, snapshot.expected)
    log = Log.empty(0, range(1), compiled.agent.clock[unit] + length, 0, len(compiled.mdp.measures))
    try:
        while compiled.advance(mode, log, position, Budget(1, SLICE)) != Status.DONE:
            pass
    finally:  # an agent that is stopped by Ctrl-C keeps what it has learned, and can go on
        has_begun = compiled.agent.clock["episode_steps"][0] > 0
        snapshot.expected = _resumed(compiled, position["state"].item(0) if has_begun else NONE)
        snapshot.world_stream, snapshot.prepared = rng.word.item(0), snapshot.prepared and not length


def _resumed(compiled: CompiledAgent, state: int) -> int:
    """The state in which the episode goes on. If it cannot, it is cut."""
    arrived = compiled.naming.resume_in(state)
    if state != NONE and arrived == NONE:
        host_calls.cut_episode(compiled.agent, state)
    return arrived
