"""An engine agent in its world: it calls the loop, follows the MDP's changes, and enlarges the agent's arrays."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats
from tabplan_spec.core.problems import SpecError
from tabplan_spec.engine.agent import Agent, has_capacity
from tabplan_spec.engine.host_calls import begin, decide
from tabplan_spec.engine.loop import NEVER, Budget, Interaction, PlanningOnly, Status, advance, follow_change
from tabplan_spec.engine.memory import sharing_memory
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.engine.run_log import Log
from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.interpreter.checks.compatibility import terminal_start
from tabplan_spec.interpreter.custom_agent import CustomAgentCaller
from tabplan_spec.interpreter.lookahead import grown
from tabplan_spec.interpreter.parts import Parts
from tabplan_spec.interpreter.worlds.from_table import TableWorldBuilder
from tabplan_spec.interpreter.worlds.world_builder import WorldBuilder
from tabplan_spec.jit import is_compiled, ready
from tabplan_spec.jit.programs import FAULT_NODE, Formula
from tabplan_spec.jit.time_slicing import TimeSlicer
from tabplan_spec.mdp.tables.reshaping import kept_pairs
from tabplan_spec.solvers.policies import Matters
from tabplan_spec.spec import slots

FIRST_CAPACITY = 256
_AGAINST_DIVERGENCE = "lower `step_size`; with traces, try `traces: replacing`; off-policy, try `weighting: weighted`"
Result = TypeVar("Result")


class CompiledAgent:
    """It belongs to one thread. Its world builders may be shared, if they say so."""

    def __init__(self, config: AgentConfig, builders: Sequence[WorldBuilder], capacity: int = FIRST_CAPACITY) -> None:
        self.config, self.builders, self.capacity = config, builders, capacity
        self._worlds = [builder.world() for builder in builders]
        self._formulas: list[tuple[Any, Formula]] = []
        is_custom = isinstance(config.agent.act, slots.Custom)
        self._custom = CustomAgentCaller(config, lambda: self.builder) if is_custom else None
        self._agents, self._slicer = [self._built(0)], TimeSlicer()
        self.enter(0)

    def enter(self, phase: int) -> None:
        """Use the world of that phase, and an agent whose parts suit it. All of them have one memory."""
        while len(self._agents) <= phase:
            self._agents.append(sharing_memory(self._built(len(self._agents)), self._agents[0]))
        self.phase, self.builder = phase, self.builders[phase]
        self.mdp, self.naming = self.builder.mdp, self.builder.naming
        self._ready: dict[Callable[..., Any], Callable[..., Any]] = {}
        self.agent, self.world = self._agents[phase], self._worlds[phase]
        self.change_at = self.builders[phase + 1].at_step if phase + 1 < len(self.builders) else NEVER

    def call(self, kernel: Callable[..., Result], *arguments: Any) -> Result:
        """Call a kernel on the agent. The other arguments' types must be the same at each call."""
        if kernel not in self._ready:
            self._ready[kernel] = ready(kernel, self.agent, *arguments)
        return cast(Result, self._ready[kernel](self.agent, *arguments))

    def is_compiled(self, mode: Interaction | PlanningOnly, log: Log, position: NDArray[Any]) -> bool:
        """Whether `advance` would start at once, because its code is in memory or on disk."""
        return is_compiled(advance, mode, self.agent, self.world, log, position, Budget(0, 0))

    def advance(
        self,
        mode: Interaction | PlanningOnly,
        log: Log,
        position: NDArray[Any],
        budget: Budget,
        before_change: Callable[[], None] = lambda: None,
    ) -> Status:
        """Call the loop, and answer what it asks for, until it is done, pauses or stops at a checkpoint."""
        while True:
            one_slice = budget._replace(work=min(budget.work, self._slicer.start()), change_at=self.change_at)
            status = advance(mode, self.agent, self.world, log, position, one_slice)
            if status == Status.PAUSE and one_slice.work < budget.work:
                self._slicer.used_up()
            match status:
                case Status.GROW:
                    self.grow()
                case Status.CHANGE:
                    before_change()
                    now, before = position[0], int(position[0]["state"])
                    now["state"] = self.change(before)
                    log.totals["cut_episodes"][now["row"]] += before != NONE and now["state"] == NONE
                case Status.FAILED:
                    self.raise_failure()
                    self.fit_new_states()  # the only other reason: a simulator has come to a state too many
                case Status.NO_START:
                    raise SpecError(terminal_start(self.builder.spec.place if self.builder.spec else self.config.place))
                case Status.DIVERGED:
                    message = f"the values of `{self.config.label}` grew without bound"
                    raise self.config.place.error("diverged", message, _AGAINST_DIVERGENCE, on_key=True)
                case _:
                    return Status(status)

    def decide(self, state: int, on_pause: Callable[[], None] | None = None, resumed: bool = False) -> int:
        """The pair that the agent takes. A long look-ahead comes back here many times a second."""
        if check := self._gap_checks[self.phase]:
            check(state)
        while (pair := self.call(decide, state, self._slicer.start(), resumed)) == NONE:
            self.raise_failure()
            if has_capacity(self.agent.act, self.agent):
                self._slicer.used_up()
            else:
                self.grow()
            if on_pause:
                on_pause()
            resumed = True
        self.raise_failure()
        return pair

    @cached_property
    def _gap_checks(self) -> list[Callable[[int], None] | None]:
        """For each phase. A policy is checked from the start, but a host may ask about any state."""
        act, place = self.config.agent.act, self.config.place / "act"
        key, matters = ("base", "after-any-first") if isinstance(act, slots.Simulating) else ("policy", "reached")
        policy = getattr(act, key, "random")
        if isinstance(policy, str):
            return [None] * len(self.builders)
        return [builder.gap_check(policy, place / key, cast(Matters, matters)) for builder in self.builders]

    @property
    def work(self) -> int:
        """Done so far in this run, as a `Budget` counts it."""
        return sum(self.agent.clock[["steps", "episodes", "updates", "simulated_steps"]].item(0))

    def estimates(self, among: Any = slice(None)) -> Floats:
        """Q by pair, or V by state, in the user's terms; empty for an agent that keeps neither."""
        return np.asarray(self.mdp.shown(self.agent.values.estimates[among]) + 0.0)

    def start_from(self, estimates: Floats) -> None:
        """Put these in place of the values that it began with, but for any that are nan."""
        self.fit_new_states()
        np.copyto(self.agent.values.estimates, estimates, where=~np.isnan(estimates))
        follow_change(self.agent, NONE)  # a planner may have queued updates by the values that it began with

    def tau(self, among: Any = slice(None)) -> NDArray[np.int64]:
        """The real steps since each pair was last tried."""
        return np.asarray(self.agent.clock["steps"][0] - self.agent.history.last_tried[among])

    def fit_new_states(self) -> None:
        """Call it once the naming has been told of a state: a simulator's may then outnumber the agent's arrays."""
        if self.agent.first_pair is not self.naming.first_pair:
            self._rebuild()

    def change(self, state: int) -> int:
        """Go on to the next phase. Returns where an agent in `state` now stands; NONE if its episode is over."""
        before = self.builder
        self.enter(self.phase + 1)
        if isinstance(before, TableWorldBuilder) and isinstance(self.builder, TableWorldBuilder):
            is_renumbered = self.config.agent.keeps_action_values and before.aligned.shared is not before.table
            old, new = kept_pairs(before.aligned, self.builder.aligned) if is_renumbered else ([], [])
            self.agent.values.estimates[new] = self.agent.values.estimates[old]
        arrived = NONE if state == NONE else self.naming.carry_over(before.naming.state_name(state))
        is_cut = state != NONE and (arrived == NONE or self.naming.is_terminal(arrived))
        follow_change(self.agent, state if is_cut else NONE)
        return NONE if is_cut else arrived

    def grow(self) -> None:
        """Enlarge the arrays that are full."""
        act: Any = self.agent.act
        if not has_capacity(act, self.agent):
            act = grown(act, self.config, self.builder.believed)
            self.agent = self._agents[self.phase] = self.agent._replace(act=act)
        else:
            self.capacity *= 2
            self._rebuild()

    def _rebuild(self) -> None:
        self._formulas = []
        larger = self._built(0)
        if len(larger.values.estimates) > len(self.agent.values.estimates):
            begin(larger, 0, 0)  # for the initial values of the new states
        self._agents = [sharing_memory(larger, self.agent)]
        change_at = self.change_at  # which `estimate` may have put off
        self.enter(self.phase)
        self.change_at = change_at

    def raise_failure(self) -> None:
        """Raise what went wrong, if anything did, in the user's own expressions or simulator."""
        if failure := self.builder.failure(self.world) or (self._custom and self._custom.callbacks.failure()):
            self.agent.clock["failed"] = 0
            raise failure
        if self._formulas and self.agent.clock["failed"][0]:
            raise next(explain(formula) for explain, formula in self._formulas if formula.memory[FAULT_NODE])

    def _built(self, phase: int) -> Agent:
        parts = Parts(self.config, self.builders, self.builders[phase], self._worlds[phase], self.capacity)
        agent = parts.agent()
        self._formulas += parts.formulas
        return agent._replace(act=cast(Any, self._custom.policy)) if self._custom else agent
