"""Whether an agent's slots work together, and on this MDP. It needs no compiled code, so `validate` stays quick."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, cast

from tabplan_spec.core.problems import OverLimitError, Place, Problem, SpecError, did_you_mean
from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.interpreter.beliefs import believed_mdp, check_belief, discount_of
from tabplan_spec.mdp.base import Mdp
from tabplan_spec.spec import Spec, slots
from tabplan_spec.spec.agents import AgentSpec
from tabplan_spec.spec.jobs import RANKABLE_TOTALS, Experiment
from tabplan_spec.spec.slots import Capability

if TYPE_CHECKING:
    from tabplan_spec.mdp.rules import CheckedFormula, Rules
    from tabplan_spec.mdp.tables import Space

_EXPLORE = "act with `epsilon-greedy`, `softmax` or `random`"
_LEARN_VALUES = "add `learn: q-learning`, or a `model` and a `plan`"
_USE_STATE_VALUES = "use `learn: sarsa`, or act by `search` with `leaf: learned`"
_OTHER_LEAF = "give a number, or `learned`"
_LACKING_IN_AGENT = {
    Capability.ACTION_VALUES: ("but this agent has none", _LEARN_VALUES),
    Capability.VALUES: ("but it learns no values", _LEARN_VALUES),
    Capability.MODEL: ("and this agent has none", "add `model: given` for the true MDP, or `model: auto` to learn one"),
    Capability.MODEL_OF_PAIRS: ("and `replay` only gives transitions at random", "learn a model, with `model: counts`"),
    Capability.ACTION_PROBABILITIES: ("which `{act}` does not give", _EXPLORE),
    Capability.COVERAGE: ("which `{act}` does not give here", _EXPLORE),
    Capability.SIMULATED_CHOICE: ("which `{act}` cannot do", "act with `epsilon-greedy`"),
}
"""How the message for an unmet need ends, and how to provide what is lacking."""
_LACKING_IN_MDP = {
    Capability.DISTRIBUTION_MODEL: ("and a simulator only gives samples", "learn a model, with `model: counts`"),
    Capability.VALUE_BOUND: ("which this MDP does not give", "set `initial_value` to a value that no action can beat"),
    Capability.EPISODE_ENDS: ("and this MDP has no terminal state", "cut episodes with `experiment.max_episode_steps`"),
}


def chosen_label(spec: Spec, label: str | None) -> str:
    """The label that was asked for, if the spec has that agent; or with none asked for, that of its only one."""
    labels, place = list(spec.agents), spec.place / "agents"
    if label in labels or (label is None and len(labels) == 1):
        return labels[0] if label is None else label
    if not labels:
        raise place.error("no-agents", "this spec has no agents", "add one, such as `agents: {learner: dyna-q}`")
    among = "choose from " + ", ".join(f"`{each}`" for each in labels)
    if label is None:
        raise place.error("which-agent", "this spec has several agents", f"with --agent, {among}", on_key=True)
    raise place.error("unknown-agent", f"there is no agent `{label}`", did_you_mean(label, labels, among), on_key=True)


def check_runnable(config: AgentConfig, mdp: Mdp) -> None:
    if problems := incompatibilities(config, mdp):
        raise SpecError(*problems)


def incompatibilities(config: AgentConfig, mdp: Mdp | None) -> list[Problem]:
    """Every reason why the agent cannot run. With no `mdp`, those that the spec alone shows."""
    checks, spec = _Checks(config), config.spec
    problems = [*checks.needs(), *checks.planning(), *checks.without_real_steps(), *checks.formulas()]
    problems += checks.ranking(mdp)
    if mdp is not None:
        problems += raised_by(believed_mdp, config, mdp) or checks.bonus(discount_of(config, mdp), mdp.horizon)
    elif spec is not None and getattr(config.agent.model, "is_true", True):
        problems += checks.bonus(
            spec.discount if config.agent.discount is None else config.agent.discount, spec.mdp.horizon
        )
    return problems if problems or mdp is None else list(checks.on(mdp))


def terminal_start(place: Place) -> Problem:
    """`place` is that of the spec."""
    message = "every episode starts in a terminal state, so an agent can never act"
    return (place / "mdp" / "start").problem("terminal-start", message, "start in a state that is not terminal")


def fixed_policies(agent: AgentSpec) -> Iterator[tuple[tuple[str, str], Any]]:
    """Each policy that the agent names, with its slot and key."""
    for slot, key in (("act", "policy"), ("act", "base"), ("learn", "target")):
        if (policy := getattr(getattr(agent, slot), key, None)) is not None:
            yield (slot, key), policy


def curves_asked(experiment: Experiment) -> list[str]:
    """The exact curves. A run that only plans earns nothing, so it would show nothing without one."""
    asked: list[str] = [name for name in experiment.curves if name != "cumulative_reward"]
    return asked or (["greedy_value"] if experiment.updates else [])


def needs_table(agent: AgentSpec, experiment: Experiment) -> bool:
    """Whether the agent keeps something for each state or is measured in each, rather than only sampling the world."""
    is_measured = "greedy_value" in experiment.curves and isinstance(agent.act, slots.Fixed | slots.Random)
    return is_measured or agent.has_need(Capability.TABLE)


def best_conceivable(config: AgentConfig, mdp: Mdp) -> float | None:
    """An upper bound on any action value, as a reward, for `untried: optimistic`. None if there is none to be had."""
    agent, discount = config.agent, discount_of(config, mdp)
    is_number = isinstance(agent.initial_value, float) and "initial_value" in agent.model_fields_set
    hoped = mdp.shown(cast(float, agent.initial_value)) if is_number else 0.0
    if mdp.can_list:
        tables = mdp.table, believed_mdp(config, mdp).table  # it plans towards the values of a wrong model
        largest = max(float(table.reward.max(initial=0)) for table in tables)
        final = max(0.0 if table.final_reward is None else float(table.final_reward.max(initial=0)) for table in tables)
        steps = min(mdp.horizon or float("inf"), 1 / (1 - discount) if discount < 1 else float("inf"))
        if largest == 0 or steps < float("inf"):
            return max(hoped, (largest and largest * steps) + final)
    return hoped if is_number else None


def checked_formula(config: AgentConfig, text: str, path: tuple[str, ...]) -> CheckedFormula:
    """The schedule, the bonus or the priority that stands at `path` in the agent."""
    from tabplan_spec.mdp.rules import pair_formula, schedule_formula

    context = config.parameters, config.place.along(path), config.limits
    if path in config.agent.pair_formulas():
        return pair_formula(text, *context, has_error=path[-1] == "priority")
    return schedule_formula(text, *context)


def raised_by(check: Callable[..., object], *arguments: Any) -> list[Problem]:
    try:
        check(*arguments)
    except SpecError as error:
        return error.problems
    return []


class _Checks:
    def __init__(self, config: AgentConfig) -> None:
        self.config, self.agent, self.place = config, config.agent, config.place
        self.spec, self.experiment = config.spec, config.experiment

    def _problem(self, path: tuple[str, ...], message: str, hint: str, code: str = "slots-do-not-fit") -> Problem:
        return self.place.along(path).problem(code, message, hint, on_key=not path)

    def _unmet(self, capability: Capability, lack: str, hint: str, code: str = "slots-do-not-fit") -> Iterator[Problem]:
        """A problem for each part that needs what is lacking."""
        for slot, need in self.agent.needs():
            if need.capability == capability:
                message = f"{need.reason}, {lack.format(act=self.agent.act.kind)}"
                path = (slot, need.key) if need.key else (slot,)
                yield self._problem(path, message, f"{need.remedy}; or {hint}" if need.remedy else hint, code)

    def _unmet_by_mdp(self, capability: Capability) -> Iterator[Problem]:
        return self._unmet(capability, *_LACKING_IN_MDP[capability], "agent-does-not-fit")

    def needs(self) -> Iterator[Problem]:
        agent, provided = self.agent, self.agent.provides()
        if isinstance(agent.act, slots.Nothing):
            provided |= slots.Random().provides()  # either it never acts, or the next problem says all there is to say
            if not self.experiment.updates or isinstance(agent.plan, slots.Trajectory):
                hint = "add `act: epsilon-greedy`, or a `preset`"
                yield self._problem((), "this agent has no way to choose an action", hint)
        if isinstance(agent.model, slots.Nothing):
            provided |= Capability.MODEL_OF_PAIRS  # to have no model at all is one problem, not two
        for capability, (lack, hint) in _LACKING_IN_AGENT.items():
            if hint == _LEARN_VALUES and agent.keeps_state_values:
                hint = f"`{agent.learn.kind}` keeps state values: {_USE_STATE_VALUES}"
            if not capability & provided:
                yield from self._unmet(capability, lack, hint)
        if "weighting" in agent.learn.model_fields_set and getattr(agent.learn, "target", None) is None:
            message = "`weighting` is for off-policy learning"
            yield self._problem(("learn", "weighting"), message, "add a `target` policy")

    def planning(self) -> Iterator[Problem]:
        agent, plan = self.agent, self.agent.plan
        if isinstance(plan, slots.Nothing):
            return
        limits, place = self.config.limits, self.place / "plan" / "steps"
        yield from raised_by(limits.check, "planning_steps", plan.steps or 0, place, "plan less at each step")
        if plan.step_size is not None and plan.update == "expected":
            message = "an expected update replaces a value, so it takes no step size"
            yield self._problem(("plan", "step_size"), message, "leave it out, or use `update: sample`")
        if agent.keeps_state_values:
            message = f"planning updates action values, but `{agent.learn.kind}` keeps state values"
            yield self._problem(("plan",), message, "use `learn: q-learning`, or leave `plan` out")
        elif getattr(agent.learn, "target", None) not in (None, "greedy"):
            message = "planning moves values towards the optimum, while `target` asks for those of another policy"
            yield self._problem(("plan",), message, "leave out `plan` or `target`")

    def without_real_steps(self) -> Iterator[Problem]:
        agent, real_steps = self.agent, "or measure the experiment in `steps` or `episodes`"
        if not self.experiment.updates:
            return
        why = "an experiment of `updates` takes no real steps"
        if agent.plan.kind in ("none", "current") or getattr(agent.plan, "steps", None) == 0:
            hint = f"plan with `uniform`, `sweep`, `trajectory` or `prioritized`, {real_steps}"
            yield self._problem(("plan",), f"{why}, and this agent makes no updates without them", hint)
        elif isinstance(agent.model, slots.Learned | slots.Replay):
            yield self._problem(("model",), f"{why} to learn a model from", f"use `model: given`, {real_steps}")

    def formulas(self) -> Iterator[Problem]:
        agent = self.agent
        written = {
            ("step_size",): agent.step_size,
            ("act", "epsilon"): getattr(agent.act, "epsilon", None),
            ("plan", "step_size"): getattr(agent.plan, "step_size", None),
            **agent.pair_formulas(),
        }
        for path, text in written.items():
            if isinstance(text, str):
                yield from raised_by(checked_formula, self.config, text, path)

    def bonus(self, discount: float | None, horizon: int | None) -> Iterator[Problem]:
        if getattr(self.agent.plan, "bonus", 0) and discount == 1 and not horizon:
            message = "at discount 1, a bonus in planning makes every cycle pay, so values grow without bound"
            hint = (
                "lower the `discount`, give the agent a `discount` of its own, or move the `bonus` from `plan` to `act`"
            )
            yield self._problem(("plan", "bonus"), message, hint, "bonus-without-discount")

    def ranking(self, mdp: Mdp | None) -> Iterator[Problem]:
        name = self.experiment.rank_by
        if self.spec is None or name is None:
            return
        place = self.spec.place / "experiment" / "rank_by"
        known = [*RANKABLE_TOTALS, *curves_asked(self.experiment)]
        if name.startswith("measures.") and mdp is None:
            return
        if mdp is not None and name not in known:
            known += [f"measures.{each}" for each in mdp.measures]
        if name in ("greedy_value", "value_error") and name not in known:
            yield place.problem("unknown-choice", f"this experiment does not keep `{name}`", "add it to `curves`")
        elif name not in known:
            among = f"choose from {', '.join(known)}; a measure is written `measures.NAME`"
            yield place.problem("unknown-choice", f"a run has no total `{name}`", did_you_mean(name, known, among))

    def on(self, mdp: Mdp) -> Iterator[Problem]:
        agent = self.agent
        needs_listing = needs_table(agent, self.experiment)
        if needs_listing and mdp.can_list and not mdp.is_tabular and (problems := self.too_large(mdp)):
            yield from problems
            return
        if agent.has_need(Capability.VALUE_BOUND) and best_conceivable(self.config, mdp) is None:
            yield from self._unmet_by_mdp(Capability.VALUE_BOUND)
        if agent.has_initial_values_by_state:
            yield from self.initial_values(mdp)
        if (believed := believed_mdp(self.config, mdp)) is not mdp:
            yield from raised_by(check_belief, mdp, believed, needs_listing, self.place / "model")
        if not (self.spec and self.spec.is_stored):  # an agent that was saved with another discount still opens
            yield from self.discount(mdp, believed)
        if mdp.simulator:
            yield from self.on_simulator()
        elif not mdp.can_list:
            yield from self.on_environment()
        elif mdp.rules and not needs_listing:
            yield from self.on_rules(mdp.rules)
        else:
            yield from self.on_table(mdp)

    def discount(self, true: Mdp, believed: Mdp) -> Iterator[Problem]:
        """The last reward of an episode includes the value of its end, which the MDP has discounted already."""
        seen = [believed] if isinstance(self.agent.learn, slots.Nothing) else [believed, true]
        discount = discount_of(self.config, true)
        for mdp in [each for each in seen if each.has_end_values and each.discount != discount][:1]:
            message = (
                f"this agent discounts by {discount:g}, but the values of terminal states and any final reward are "
                f"discounted by the MDP's {mdp.discount:g}, so the agent's values would be wrong"
            )
            hint = "give both the same `discount`, or pay those amounts as the rewards of an episode's last step"
            yield self._mdp_problem(("model",) if self.agent.discount is None else ("discount",), message, hint)

    def initial_values(self, mdp: Mdp) -> Iterator[Problem]:
        if mdp.simulator or self.spec is None:
            message = "initial values for each state need an MDP from a spec"
            yield self._mdp_problem(("initial_value",), message, "give a number")
        elif mdp.can_list:
            from tabplan_spec.interpreter.initial_values import initial_values
            from tabplan_spec.mdp.tables.reshaping import unrolled

            yield from raised_by(initial_values, self.config, unrolled(mdp.table, mdp.limits), self.spec)

    def too_large(self, mdp: Mdp) -> list[Problem]:
        try:
            mdp.build()
        except OverLimitError as error:
            message = f"this agent needs every state listed, and the MDP is too large: {error.problems[0].message}"
            hint = "act by `rollout`, `mcts`, `search` or a `rule` on `model: given`, with no learning and no curves"
            return [self._problem((), message, f"{hint}; or make the MDP smaller", "over-limit")]
        except SpecError as error:
            return error.problems
        return []

    def on_rules(self, rules: Rules) -> Iterator[Problem]:
        for path, policy in fixed_policies(self.agent):
            if isinstance(policy, slots.PolicyRule):
                yield from raised_by(rules.formulas.rule, policy.rule, self.place.along(path) / "rule")
        yield from self.leaf_over(rules.states)

    def leaf_over(self, states: Space) -> Iterator[Problem]:
        if (text := self._leaf_expression) is None:
            return
        if self.spec is None:
            yield self._mdp_problem(("act", "leaf"), "an expression needs an MDP from a spec", _OTHER_LEAF)
            return
        from tabplan_spec.mdp.rules import formula_scope

        yield from raised_by(formula_scope(self.spec, states).leaf, text, self.place / "act" / "leaf")

    def on_simulator(self) -> Iterator[Problem]:
        opaque = "a simulator's states have no names or variables"
        for path, policy in fixed_policies(self.agent):
            if policy not in ("random", "greedy"):
                yield self._mdp_problem(path, f"{opaque} for a policy to use", "use `random` or `greedy`")
        if self._leaf_expression:
            yield self._mdp_problem(("act", "leaf"), f"{opaque} for an expression to use", _OTHER_LEAF)
        if Capability.DISTRIBUTION_MODEL not in self.agent.provides():
            yield from self._unmet_by_mdp(Capability.DISTRIBUTION_MODEL)
        if self.spec and self.spec.files.given_mdp:
            yield from self.without_exact_curves("a simulator can only be stepped")

    def on_environment(self) -> Iterator[Problem]:
        only = "this environment can only be stepped"
        if self.agent.model.kind == "given":
            message = f"{only}, so there is no model to give"
            yield self._mdp_problem(("model",), message, "learn one, with `model: counts`")
        for path, policy in fixed_policies(self.agent):
            if policy == "optimal":
                yield self._mdp_problem(path, f"{only}, so its optimal policy is not known", "let an agent learn it")
        yield from self.without_exact_curves(only)

    def without_exact_curves(self, only: str) -> Iterator[Problem]:
        if self.spec and curves_asked(self.experiment):
            message, place = (
                f"{only}, so there are no exact values to measure the agent's against",
                self.spec.place / "experiment",
            )
            yield (place / "curves").problem("agent-does-not-fit", message, "leave out `curves`")

    @property
    def _leaf_expression(self) -> str | None:
        leaf = getattr(self.agent.act, "leaf", None)
        return leaf if isinstance(leaf, str) and leaf != "learned" else None

    def _mdp_problem(self, path: tuple[str, ...], message: str, hint: str) -> Problem:
        return self._problem(path, message, hint, "agent-does-not-fit")

    def on_table(self, mdp: Mdp) -> Iterator[Problem]:
        from tabplan_spec.mdp.tables.reshaping import unrolled
        from tabplan_spec.solvers.policies import Matters, tabulate

        table, probabilities = mdp.table, {}
        if self.spec and (self.experiment.steps or self.experiment.updates) and not table.start[~table.terminal].any():
            yield terminal_start(self.spec.place)
        yield from raised_by(table.check_paid_by_steps)
        if self._leaf_expression:
            yield from self.leaf_over(unrolled(table, mdp.limits).states.space)
        if not (mdp.horizon or table.terminal.any() or "max_episode_steps" in self.experiment.model_fields_set):
            yield from self._unmet_by_mdp(Capability.EPISODE_ENDS)
        for (slot, key), policy in fixed_policies(self.agent):
            if not isinstance(policy, str):
                matters: Matters = "after-any-first" if key == "base" else "reached"
                try:
                    probabilities[key] = tabulate(policy, unrolled(table), self.spec, self.place / slot / key, matters)
                except SpecError as error:
                    yield from error.problems
        if self.agent.has_need(Capability.COVERAGE) and "policy" in probabilities:
            uncovered = (probabilities["policy"] == 0) & (probabilities.get("target", 1.0) > 0)
            if uncovered.any():
                table, pair = unrolled(table), int(uncovered.argmax())
                what = f"`{table.action_name(pair)}` in `{table.states[table.state_of_pair[pair]]}`"
                message = f"`target` may take {what}, but the agent never does, so it cannot learn what follows"
                yield self._mdp_problem(("learn", "target"), message, "give that action a probability above 0")
