"""The `act` slot filled by a program's own agent, which the loop calls back at each step."""

from typing import NamedTuple

from tabplan_spec.core.arrays import Floats
from tabplan_spec.engine.agent import Agent
from tabplan_spec.engine.memory import workspace
from tabplan_spec.engine.protocols import Step
from tabplan_spec.engine.worlds.python_world import TERMINATED, TRUNCATED
from tabplan_spec.jit import part, signed
from tabplan_spec.jit.callbacks import CallbackHandle
from tabplan_spec.jit.rng import Rng

BEGIN, ACT, OBSERVE = range(3)


@workspace
@part
class PythonPolicy(NamedTuple):
    handle: CallbackHandle
    outcome: Floats
    """[2]: the reward of the step that is being observed, and how it left the episode."""

    def on_new_model(self, agent: Agent) -> None:
        if agent.clock[0].steps == 0:  # a run begins; nobody tells an agent of a change
            self.call_agent(agent, BEGIN, signed(agent.acting_rng.below(2**32)), 0, 0)

    def choose(self, agent: Agent, state: int, rng: Rng) -> int:
        return self.call_agent(agent, ACT, state, 0, 0)

    def after_step(self, agent: Agent, step: Step) -> None:
        self.outcome[0], self.outcome[1] = step.reward, TERMINATED * step.ended + TRUNCATED * step.cut
        self.call_agent(agent, OBSERVE, step.state, step.pair, step.next_state)

    def call_agent(self, agent: Agent, request: int, state_or_seed: int, pair: int, next_state: int) -> int:
        answer = self.handle.ask(request, state_or_seed, pair, next_state)[0]
        agent.clock[0].failed |= self.handle.has_failed()
        return answer
