"""Runs one agent at one sweep point, with the exact curves that were asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tabplan_spec.core.arrays import Floats
from tabplan_spec.engine.host_calls import begin, cut_episode
from tabplan_spec.engine.loop import POSITION, Budget, Interaction, PlanningOnly, Status, follow_change
from tabplan_spec.engine.run_log import Log, checkpoints_of
from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.interpreter.checks.compatibility import curves_asked
from tabplan_spec.interpreter.compiled_agent import CompiledAgent
from tabplan_spec.interpreter.exact_curves import ExactCurves, curves_of
from tabplan_spec.interpreter.worlds.from_table import TableWorldBuilder
from tabplan_spec.interpreter.worlds.selection import builders_for
from tabplan_spec.interpreter.worlds.world_builder import WorldBuilder
from tabplan_spec.jit import ready
from tabplan_spec.jit.rng import Rng
from tabplan_spec.spec import Spec

EPISODES_KEPT = 1_000
"""Of a run that is measured in steps, whose number of episodes is not known ahead."""
SLICE = 2_000_000
"""The most work for one call: a few hundredths of a second, on a table."""
_NO_COPIES = np.zeros((0, 0))
_MOST_COPIES, _MOST_COPIED = 1024, 2**17
"""The checkpoints, and the estimates over them all, that wait to be measured together."""


@dataclass(frozen=True)
class Batch:
    """Some runs, a row for each. Rewards and values are in the user's terms: costs are costs."""

    log: Log
    measures: tuple[str, ...]
    """The names of the columns of `log.measures`."""
    curves: dict[str, Floats]
    """[runs, checkpoints] for each exact curve that was asked for and that the agent has."""


class Runner:
    """It belongs to one thread. A run's result depends on the spec and the run's number, and on nothing else."""

    def __init__(self, spec: Spec, label: str, builders: Sequence[WorldBuilder] = ()) -> None:
        """`builders` may be another runner's, if they are shareable, so that threads hold one copy of a large MDP."""
        self.config, self.experiment = AgentConfig.of(spec, label), spec.experiment
        self.checkpoints = checkpoints_of(spec.experiment.length[1])
        self.curves = [name for name in curves_of(self.config.agent) if name in curves_asked(spec.experiment)]
        unit, length = spec.experiment.length
        self._episodes = {"episodes": length, "steps": min(length, EPISODES_KEPT), "updates": 0}[unit]
        self._mode: Interaction | PlanningOnly = PlanningOnly()
        if unit != "updates":
            self._mode = Interaction(unit == "episodes", spec.experiment.max_episode_steps, Rng.seeded())
        self._position = np.zeros(1, POSITION)
        self._set_up(builders or builders_for(self.config))

    def is_compiled(self) -> bool:
        """Whether `compile` would be quick, because the code is in memory or on disk."""
        return self.compiled.is_compiled(self._mode, self._empty_log(range(0)), self._position)

    def compile(self) -> None:
        """Load or compile what runs will call, so that their time is their own."""
        self.compiled.advance(self._mode, self._empty_log(range(0)), self._position, Budget(0, 0))
        if len(self.compiled.builders) > 1:
            ready(follow_change, self.compiled.agent, 0)
        if self.curves:
            begin(self.compiled.agent, 0, 0)
            self._measure({name: np.zeros((1, 1)) for name in self.curves}, slice(1))

    def finishes_within(self, work: int) -> bool:
        """Whether the first run takes no more than about that many steps and updates."""
        log = self._empty_log(range(1))
        self._position.fill(0)
        for rows in self._row_groups(range(1)):
            budget = Budget(rows.stop, min(work, SLICE))
            while self.compiled.advance(self._mode, log, self._position, budget) != Status.DONE:
                if self.compiled.work > work:
                    return False
        return self.compiled.work <= work

    def cut_episode(self) -> None:
        """Cut the episode in which the last run stopped, so that its agent can be put to other use."""
        if self.compiled.agent.clock["episode_steps"][0]:
            cut_episode(self.compiled.agent, int(self._position["state"][0]))

    def run(self, runs: range, on_pause: Callable[[float], None] = lambda done: None) -> Batch:
        """`on_pause` hears how many of the runs are done, many times a second. It may raise, to give up."""
        log = self._empty_log(runs)
        curves = {name: np.zeros(log.tallies.shape) for name in self.curves}
        self._position.fill(0)
        for rows in self._row_groups(runs):
            self._fill(rows, log, curves, on_pause)
        for amounts in (log.totals, log.tallies, log.episodes):
            amounts["reward"] = self.compiled.mdp.shown(amounts["reward"])
        return Batch(log, self.compiled.mdp.measures, curves)

    def _fill(self, rows: slice, log: Log, curves: dict[str, Floats], on_pause: Callable[[float], None]) -> None:
        # A fixed policy's value in a fixed world is found once, not at every checkpoint.
        may_vary = self.config.agent.keeps_values or len(self.compiled.builders) > 1
        budget = Budget(rows.stop, SLICE, at_checkpoints=may_vary and bool(curves), copies=self._room_for_copies())
        length = len(self.checkpoints)
        measured = rows.start * length

        def catch_up() -> None:
            nonlocal measured
            row, _, checkpoint, *_ = self._position.item(0)
            if (reached := min(row * length + checkpoint, rows.stop * length)) > measured:
                self._measure(curves, slice(measured, reached), budget.copies)
                measured = reached

        while (status := self.compiled.advance(self._mode, log, self._position, budget, catch_up)) != Status.DONE:
            if status == Status.CHECKPOINT:
                catch_up()
            row, _, checkpoint, *_ = self._position.item(0)
            on_pause(row + checkpoint / length)
        catch_up()
        on_pause(rows.stop)

    def _empty_log(self, runs: range) -> Log:
        return Log.empty(self.experiment.seed, runs, self.checkpoints, self._episodes, len(self.compiled.mdp.measures))

    def _room_for_copies(self) -> Floats:
        """Measuring many checkpoints in one call leaves little to Python, so that threads need not take turns."""
        if not self._exact_curves or not all(each.can_wait(self.curves) for each in self._exact_curves):
            return _NO_COPIES
        size = len(self.compiled.agent.values.estimates)
        return np.empty((min(_MOST_COPIED // max(size, 1), _MOST_COPIES), size))

    def _measure(self, curves: dict[str, Floats], checkpoints: slice, copies: Floats = _NO_COPIES) -> None:
        """The checkpoints are counted through all the runs. Without copies, the agent is measured as it is now."""
        agent = self.compiled.agent
        estimates = agent.values.estimates[None]
        if len(copies):
            estimates = copies[checkpoints.start % len(copies) :][: checkpoints.stop - checkpoints.start]
        for name, curve in curves.items():
            curve.ravel()[checkpoints] = getattr(self._exact_curves[self.compiled.phase], name)(agent, estimates)

    def _set_up(self, builders: Sequence[WorldBuilder]) -> None:
        self.compiled = CompiledAgent(self.config, builders)
        measured = [builder for builder in builders if self.curves and isinstance(builder, TableWorldBuilder)]
        self._exact_curves = [ExactCurves(self.config, builder) for builder in measured]

    def _row_groups(self, runs: range) -> Iterator[slice]:
        """The rows that the loop may fill before Python has to set the world up again."""
        # A simulator's states are numbered as they are met, which must not depend on earlier runs.
        new_each_run = self.compiled.mdp.varies_by_run or self.compiled.mdp.simulator
        if not new_each_run and len(self.compiled.builders) == 1:
            yield slice(0, len(runs))
            return
        for row, run in enumerate(runs):
            if new_each_run:
                self._set_up(builders_for(self.config, run=run))
            self.compiled.enter(0)
            yield slice(row, row + 1)
