"""An agent: four slots, which a preset may fill."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import GetJsonSchemaHandler, ModelWrapValidatorHandler, ValidationError, model_validator
from pydantic_core import CoreSchema

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.spec.expressions import names_used
from tabplan_spec.spec.fields import Probability, Scope, Section, Text, kind_of, sections_in, validated
from tabplan_spec.spec.mistakes import Mistake, mistakes_in, not_one_of
from tabplan_spec.spec.reading import DottedPath, read_data, read_file
from tabplan_spec.spec.scalars import unspelt
from tabplan_spec.spec.slots import (
    Act,
    BonusRule,
    Capability,
    InitialValue,
    Learn,
    LookAhead,
    Model,
    Need,
    Nothing,
    Plan,
    StepSize,
)

RELATIVE_REVISION = "relative-threshold"
"""Marks a stored run or agent whose default `threshold` follows the scale of the rewards."""
SEARCH_REVISION = "adaptive-search"
"""Marks one whose `rollout` has coupled draws, and whose `mcts` is adaptive. Without it, `mcts` is `uct`."""
TRIALS_REVISION = "all-actions-sampled"
"""Marks a stored run whose `mcts` samples all of a state's actions in a trial, where its playouts are noisy."""
SLOTS = ("act", "learn", "model", "plan")
_PRESETS = Path(__file__).parent / "presets"


@cache
def preset_names() -> list[str]:
    return sorted(file.stem for file in _PRESETS.glob("*.yaml"))


@cache
def _preset(name: str) -> dict[str, Any]:
    return _with_full_slots(unspelt(read_file(_PRESETS / f"{name}.yaml", Limits()).data))


def _with_full_slots(agent: Mapping[str, Any]) -> dict[str, Any]:
    return {key: {"kind": value} if key in SLOTS and isinstance(value, str) else value for key, value in agent.items()}


def expanded(written: Any) -> Any:
    """An agent as written, merged over its preset. A slot given another kind starts afresh."""
    if not isinstance(written, str | Mapping):
        return written
    agent: dict[str, Any] = {"preset": written} if isinstance(written, str) else _with_full_slots(written)
    if agent.get("preset") is None:
        return agent
    if agent["preset"] not in preset_names():
        raise _unknown_preset(agent["preset"], at=() if isinstance(written, str) else ("preset",))
    preset = _preset(agent["preset"])
    for slot in SLOTS:
        inherited, own = preset.get(slot), agent.get(slot)
        if inherited and isinstance(own, Mapping) and own.get("kind", inherited["kind"]) == inherited["kind"]:
            agent[slot] = {**inherited, **own}
    return {**preset, **agent}


def as_it_ran(agent: Any, revisions: Sequence[str]) -> Any:
    """An expanded agent that was stored with only these revisions, written so that it does now what it did then."""
    plan, act = agent.get("plan") or {}, agent.get("act") or {}
    if RELATIVE_REVISION not in revisions and plan.get("kind") == "prioritized" and "threshold" not in plan:
        agent = {**agent, "plan": {**plan, "threshold": 1e-4}}
    if SEARCH_REVISION not in revisions and act.get("kind") == "mcts":
        agent = {**agent, "act": {**act, "kind": "uct"}}
    return agent


def _unknown_preset(name: Any, at: tuple[str, ...]) -> Mistake:
    mistake = not_one_of(name, preset_names(), "preset", at=at)
    if name == "random":
        mistake.hint = "it is a way to act: write `{act: random}`"
    elif name != "none" and name in map(kind_of, sections_in(Learn)):
        act = "epsilon-greedy" if validated(AgentSpec, {"learn": name}, Scope({})).keeps_action_values else "random"
        mistake.hint = f"it is a learner: write `{{act: {act}, learn: {name}}}`"
    return mistake


class AgentSpec(Section):
    """An algorithm: how it acts, learns, models and plans. The name of a preset may stand for the whole agent."""

    preset: Text | None = None
    """The name of a ready-made agent. Any other keys that you write override its own."""
    step_size: StepSize = 0.1
    """The step size (alpha) of sample updates. It may be an expression over `t` (the step), `episode` and `visits` (how
    often that value has been updated)."""
    initial_value: InitialValue = 0.0
    """What the agent's values start at: a number, an expression over the state, `{file: ...}`, or `optimistic` for the
    most that anything could be worth."""
    discount: Probability | None = None
    """A discount for the agent to learn and plan with, in place of the MDP's. The optimum and regret still use the
    MDP's."""
    act: Act = Nothing()
    """How the agent chooses an action."""
    learn: Learn = Nothing()
    """How the agent updates its values from each real step (direct RL)."""
    model: Model = Nothing()
    """The model of the MDP that the agent plans with."""
    plan: Plan = Nothing()
    """How the agent updates its values from the model at each real step (background planning)."""

    def needs(self) -> Iterator[tuple[str, Need]]:
        """Those of its parts, each with the part's slot."""
        yield from ((slot, need) for slot in SLOTS for need in getattr(self, slot).needs())
        if self.initial_value == "optimistic" and getattr(self.model, "untried", None) != "optimistic":
            yield "initial_value", Need(Capability.VALUE_BOUND, "`optimistic` needs a bound on values")
        if isinstance(self.act, LookAhead):
            yield "act", Need(Capability.MODEL_OF_PAIRS, f"`{self.act.kind}` asks what each action leads to")

    def pair_formulas(self) -> dict[tuple[str, ...], str]:
        """The bonuses and the priority that are written out, each under its path."""
        bonuses = {slot: getattr(getattr(self, slot), "bonus", None) for slot in ("act", "plan")}
        formulas: dict[tuple[str, ...], str] = {
            (slot, "bonus", "rule"): bonus.rule for slot, bonus in bonuses.items() if isinstance(bonus, BonusRule)
        }
        priority = getattr(self.plan, "priority", "error")
        return formulas if priority == "error" else {**formulas, ("plan", "priority"): priority}

    @property
    def names_in_formulas(self) -> set[str]:
        return {name for text in self.pair_formulas().values() for name in names_used(text) or ()}

    @property
    def kappa(self) -> float:
        """The larger of the bonuses that are given as numbers; 0 if there is none."""
        bonuses = (getattr(part, "bonus", None) for part in (self.act, self.plan))
        return max((bonus for bonus in bonuses if isinstance(bonus, float)), default=0.0)

    @property
    def uses_tau(self) -> bool:
        return self.kappa > 0 or "tau" in self.names_in_formulas

    def has_need(self, capability: Capability) -> bool:
        return any(need.capability == capability for _, need in self.needs())

    def provides(self) -> Capability:
        return self.act.provides() | self.learn.provides() | self.model.provides() | self.plan.provides()

    @property
    def keeps_action_values(self) -> bool:
        return Capability.ACTION_VALUES in self.provides()

    @property
    def keeps_state_values(self) -> bool:
        return Capability.STATE_VALUES in self.learn.provides()

    @property
    def keeps_values(self) -> bool:
        return self.keeps_action_values or self.keeps_state_values

    @property
    def has_initial_values_by_state(self) -> bool:
        """From an expression or a file."""
        return self.keeps_values and self.initial_value != "optimistic" and not isinstance(self.initial_value, float)

    @model_validator(mode="wrap")
    @classmethod
    def _expand_preset(cls, value: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        return handler(expanded(value))

    @classmethod
    def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        reference = handler(core)
        schema = handler.resolve_ref_schema(reference)
        if "allOf" not in schema:
            names = {"enum": preset_names()}
            description = schema["properties"]["preset"]["description"]
            schema["properties"]["preset"] = {"anyOf": [names, {"type": "null"}], "description": description}
            kinds = [_needs_a_kind(slot, schema["properties"][slot], handler) for slot in SLOTS]
            schema.update(type=["object", "string"], allOf=[{"anyOf": [{"type": "object"}, names]}, *kinds])
        return reference


def read_agent(keys: Mapping[str, Any], parameters: Mapping[str, Any]) -> tuple[AgentSpec, Place]:
    """An agent that a program gives on its own, outside any spec. Raises SpecError."""
    place = Place(DottedPath(), ("agent",))
    try:
        return validated(AgentSpec, read_data(keys, Limits(), place).data, Scope(parameters)), place
    except ValidationError as error:
        raise SpecError(*(mistake.located(place) for mistake in mistakes_in(error))) from None


def _needs_a_kind(slot: str, forms: dict[str, Any], handler: GetJsonSchemaHandler) -> dict[str, Any]:
    """The schema's rule that a slot names its kind, or else has the options of the kind that the preset gave it."""
    references = [form for form in forms["anyOf"] if "$ref" in form]
    by_kind = {handler.resolve_ref_schema(form)["properties"]["kind"]["const"]: form for form in references}
    presets = defaultdict(list)
    for name in preset_names():
        if slot in _preset(name):
            presets[_preset(name)[slot]["kind"]].append(name)
    inherits = [
        {"required": ["preset"], "properties": {"preset": {"enum": names}, slot: dict(by_kind[kind])}}
        for kind, names in presets.items()
    ]
    return {"anyOf": [{"properties": {slot: {"required": ["kind"]}}}, *inherits]}
