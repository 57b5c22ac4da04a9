"""Builds an engine agent from an agent's spec: one engine part for each slot."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from tabplan_spec.core.problems import SpecError
from tabplan_spec.engine import acting, bonuses, learners, models, planners, replay, updates
from tabplan_spec.engine.agent import (
    CLOCK,
    Agent,
    EmptySlot,
    ExplicitPolicy,
    Learner,
    Model,
    Planner,
    Policy,
    StepSize,
    Values,
)
from tabplan_spec.engine.dynamics import Frequencies, LastOutcome, LearnedDynamics
from tabplan_spec.engine.memory import constant, counter
from tabplan_spec.engine.protocols import NONE, World
from tabplan_spec.engine.values import Constant, CountedStepSize, Scheduled
from tabplan_spec.interpreter import lookahead
from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.interpreter.beliefs import discount_of
from tabplan_spec.interpreter.checks.compatibility import best_conceivable, checked_formula
from tabplan_spec.interpreter.initial_estimates import written_estimates
from tabplan_spec.interpreter.worlds.world_builder import WorldBuilder
from tabplan_spec.jit.heap import Heap
from tabplan_spec.jit.programs import Formula
from tabplan_spec.jit.rng import Rng
from tabplan_spec.spec import slots


class Parts:
    """Builds one agent, with empty memory, for one of an MDP's phases."""

    def __init__(
        self, config: AgentConfig, builders: Sequence[WorldBuilder], builder: WorldBuilder, world: World, capacity: int
    ) -> None:
        self.config, self.builders, self.builder, self.world = config, builders, builder, world
        self.capacity = capacity
        """The length of the arrays that grow as needed."""
        self.formulas: list[tuple[Callable[[Formula], SpecError], Formula]] = []
        """The agent's own expressions: what explains a fault, and the part that would hold it."""
        self.written, self.discount = config.agent, discount_of(config, builder.mdp)
        self.states, self.pairs = len(builder.naming.first_pair) - 1, int(builder.naming.first_pair[-1])
        self.estimates = self.states if self.written.keeps_state_values else self.pairs * self.written.keeps_values

    def agent(self) -> Agent:
        return Agent(
            first_pair=self.builder.naming.first_pair,
            values=self.values(),
            act=cast(ExplicitPolicy, self.act()),
            learner=self.learner(),
            model=self.model(),
            planner=self.planner(),
            history=self.builder.history(),
            clock=np.zeros(1, CLOCK),
            acting_rng=Rng(np.zeros(1, np.uint64)),
            learning_rng=Rng(np.zeros(1, np.uint64)),
            scratch=np.zeros(self.builder.naming.widest),
        )

    def act(self) -> Policy:
        match act := self.written.act:
            case slots.Greedy():
                return acting.EpsilonGreedy(Constant(0.0), self.bonus(act.bonus, "act"))
            case slots.EpsilonGreedy():
                return acting.EpsilonGreedy(self.schedule(act.epsilon, "act", "epsilon"), self.bonus(act.bonus, "act"))
            case slots.Softmax():
                return acting.Softmax(act.temperature)
            case slots.Ucb():
                return acting.UpperConfidenceBound(act.exploration)
            case slots.Random() | slots.Custom():  # `CompiledAgent` puts the program's own agent in its place
                return self.policy("random", "act")
            case slots.Nothing():  # it only plans, so when it is asked all the same, its values answer
                return acting.GREEDY
            case slots.Fixed():
                return self.policy(act.policy, "act", "policy")
            case slots.LookAhead():
                return lookahead.build(act, lookahead.SearchParts(self.config, self.builder.believed, self.discount))

    def learner(self) -> Learner:
        match learn := self.written.learn:
            case slots.Nothing():
                return EmptySlot()
            case slots.QLearning():
                return learners.QLearning(self.traces(learn))
            case slots.DoubleQ():
                return learners.DoubleQLearning(np.zeros(self.pairs))
            case slots.Sarsa():
                return learners.Sarsa(self.traces(learn), self.target(learn), np.zeros(1, learners.WAITING))
            case slots.ExpectedSarsa():
                return learners.ExpectedSarsa(self.traces(learn), self.target(learn))
            case slots.Td():
                return learners.StateTD(self.traces(learn), self.target(learn), np.zeros(1))
            case slots.NStep():
                recent = np.zeros(min(learn.n, self.capacity), learners.VISIT)
                return learners.NStepSarsa(learn.n, self.target(learn), self.weighting(learn), recent)
            case slots.MonteCarlo():
                memory = np.zeros(self.capacity, learners.VISIT), np.zeros(self.pairs, np.int64)
                return learners.MonteCarlo(self.target(learn), self.weighting(learn), learn.visits == "every", *memory)

    def model(self) -> Model:
        match model := self.written.model:
            case slots.Nothing():
                return cast(Model, EmptySlot())
            case slots.Given():
                believed = self.builder.believed
                world = self.world if believed is self.builder else believed.world()
                return believed.given_model(world, predecessors=self.written.plan.kind == "prioritized")
            case slots.Replay():
                transitions = np.zeros(min(model.capacity, self.capacity), replay.TRANSITION)
                return cast(Model, replay.ReplayBuffer(model.capacity, transitions))
            case slots.Learned():
                return self.learned_model(model)

    def planner(self) -> Planner:
        match plan := self.written.plan:
            case slots.Nothing():
                return EmptySlot()
            case slots.Uniform() if isinstance(self.written.model, slots.Replay):
                return replay.ReplayPlanner(self.steps(plan), cast(updates.SampleUpdate, self.update(plan)))
            case slots.Uniform():
                return planners.UniformPlanner(self.steps(plan), self.update(plan))
            case slots.Sweep():
                return planners.SweepPlanner(self.steps(plan), self.update(plan), counter(), counter())
            case slots.Trajectory():
                longest = self.config.experiment.max_episode_steps
                return planners.TrajectoryPlanner(self.steps(plan), self.update(plan), longest, counter(), counter())
            case slots.Current():
                return planners.CurrentStatePlanner(NONE if plan.steps is None else plan.steps, self.update(plan))
            case slots.Prioritized():
                queue = Heap.empty(self.pairs), self.builder.naming.state_of_pair
                learns_directly, priority = self.written.learn.kind != "none", self.priority(plan)
                return planners.PrioritizedPlanner(
                    self.steps(plan), self.update(plan), self.threshold(plan), *queue, learns_directly, priority
                )

    def values(self) -> Values:
        written = self.written.initial_value
        initial = self.builder.mdp.shown(written) if isinstance(written, float) else 0.0
        if written == "optimistic":
            initial = self.best_conceivable()
        step_size = self.step_size(self.written.step_size, "step_size")
        is_by_state = self.written.has_initial_values_by_state
        by_state = written_estimates(self.config, self.builders) if is_by_state else np.zeros(0)
        return Values(np.zeros(self.estimates), initial, self.discount, step_size, constant(by_state))

    def best_conceivable(self) -> float:
        return max(best_conceivable(self.config, builder.mdp) or 0.0 for builder in self.builders)

    def step_size(self, written: float | str, *path: str) -> StepSize:
        schedule = self.schedule(written, *path)
        if isinstance(schedule, Scheduled):
            return CountedStepSize(schedule, np.zeros(self.estimates, np.int64))
        return schedule

    def schedule(self, written: float | str, *path: str) -> Constant | Scheduled:
        return Scheduled(self.formula(written, path)) if isinstance(written, str) else Constant(written)

    def bonus(self, written: slots.Bonus, slot: str) -> bonuses.Bonus:
        if isinstance(written, slots.BonusRule):
            return bonuses.WrittenBonus(self.formula(written.rule, (slot, "bonus", "rule")))
        return bonuses.RecencyBonus(written)

    def priority(self, plan: slots.Prioritized) -> bonuses.Priority:
        if plan.priority == "error":
            return bonuses.ErrorPriority()
        return bonuses.WrittenPriority(self.formula(plan.priority, ("plan", "priority")))

    def formula(self, text: str, path: tuple[str, ...]) -> Formula:
        checked = checked_formula(self.config, text, path)
        self.formulas.append((checked.error, formula := checked.part()))
        return formula

    def policy(self, written: Any, *path: str) -> Policy:
        if written == "greedy":
            return acting.GREEDY
        return self.builder.policy(written, self.config.place.along(path), "reached")

    def traces(self, learn: slots.Traced) -> learners.Eligibility:
        if not learn.trace_decay:
            return learners.OneStep()
        decay = self.discount * learn.trace_decay
        return learners.Traces.empty(decay, learn.traces == "replacing", self.estimates)

    def target(self, learn: slots.Targeted) -> learners.Target:
        if learn.target is None:
            return learners.OnPolicy()
        return learners.OffPolicy(cast(ExplicitPolicy, self.policy(learn.target, "learn", "target")))

    def weighting(self, learn: slots.NStep | slots.MonteCarlo) -> learners.Weighting:
        if learn.target is not None and learn.weighting == "weighted":
            return learners.WeightedWeighting(np.zeros(self.pairs))
        return learners.OrdinaryWeighting()

    def learned_model(self, model: slots.Learned) -> Model:
        untried = models.Untried(modelled=model.untried != "skip")
        if model.untried == "optimistic":
            untried = models.Untried(True, self.best_conceivable(), self.builder.naming.end_state)
        admission: models.KnownAtOnce | models.KnownAfter = models.KnownAtOnce()
        if model.known_after > 1:
            states = np.zeros(self.states, np.uint32)
            admission = models.KnownAfter(model.known_after, self.dynamics(model), states, counter())
        return models.LearnedModel.empty(self.dynamics(model), untried, admission, self.states, self.pairs)

    def dynamics(self, model: slots.Learned) -> LearnedDynamics:
        if model.counts_outcomes(lambda: all(builder.mdp.is_deterministic for builder in self.builders)):
            return Frequencies.empty(model.retention, self.states, self.pairs, self.capacity)
        return LastOutcome.empty(self.states, self.pairs)

    def steps(self, plan: slots.Budgeted) -> int:
        """With no real steps to share them out, updates are made one at a time, so that a run stops where it should."""
        return 1 if self.config.experiment.updates else plan.steps

    def threshold(self, plan: slots.Prioritized) -> float:
        """By default it follows the unit of the rewards. It is this phase's, so that a later change is not foreseen."""
        return slots.RELATIVE_THRESHOLD * self.builder.believed.reward_gap if plan.threshold is None else plan.threshold

    def update(self, plan: slots.Planning) -> updates.Update:
        bonus = self.bonus(plan.bonus, "plan")
        log: updates.Unlogged | updates.UpdateLog = updates.Unlogged()
        if self.config.logs_updates:
            most = getattr(plan, "steps", None) or self.builder.naming.widest
            log = updates.UpdateLog(np.zeros(most, updates.LOGGED), counter())
        if plan.update == "expected":
            return updates.ExpectedUpdate(bonus, log)
        if plan.step_size is None:
            return updates.SampleUpdate(bonus, updates.SharedStepSize(), log)
        return updates.SampleUpdate(bonus, self.step_size(plan.step_size, "plan", "step_size"), log)
