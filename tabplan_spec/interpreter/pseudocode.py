"""An agent as textbook pseudocode, with its own numbers: the loop, with each part's lines in their place."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Literal, NamedTuple

from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.interpreter.beliefs import discount_of
from tabplan_spec.interpreter.checks.compatibility import chosen_label
from tabplan_spec.mdp import Mdp
from tabplan_spec.spec import Spec, slots
from tabplan_spec.spec.agents import AgentSpec
from tabplan_spec.spec.slots.part import Lines, Notation, number

Role = Literal["", "acting", "direct RL", "model learning", "planning"]
Blocks = Iterator[tuple[int, Role, Iterable[tuple[int, str]]]]
"""Each has its indentation, its role and its lines."""


class Line(NamedTuple):
    number: int
    depth: int
    text: str
    role: Role
    """Empty for the lines that set up and loop."""


def explain(spec: Spec, label: str | None = None) -> dict[str, list[Line]]:
    """The lines of the agent with that label or, with none, of every agent."""
    labels = [chosen_label(spec, label)] if label or not spec.agents else spec.agents
    return {each: pseudocode(spec, each) for each in labels}


def pseudocode(spec: Spec, label: str) -> list[Line]:
    agent, mdp = spec.agents[label], Mdp.from_spec(spec)
    notation = Notation(
        alpha=number(agent.step_size),
        gamma=number(discount_of(AgentConfig.of(spec, label), mdp)),
        costs=mdp.costs,
        is_deterministic=lambda: all(Mdp.from_spec(spec, at_step).is_deterministic for at_step, _ in spec.phases()),
        keeps_action_values=agent.keeps_action_values,
        learns_directly=not isinstance(agent.learn, slots.Nothing),
        model_is_given=isinstance(agent.model, slots.Given),
        replays=isinstance(agent.model, slots.Replay),
        updates=spec.experiment.updates,
    )
    blocks = _blocks(agent, notation)
    lines = [(depth + within, text, role) for depth, role, block in blocks for within, text in block]
    return [Line(position, *line) for position, line in enumerate(lines, 1)]


def _blocks(agent: AgentSpec, notation: Notation) -> Blocks:
    planning = [] if getattr(agent.plan, "steps", 0) == 0 else list(agent.plan.pseudocode(notation))
    yield 0, "", _setup(agent, notation)
    if notation.updates:
        yield 0, "planning", planning
        return
    plans_first = isinstance(agent.plan, slots.Current)
    yield 0, "", [(0, "Loop for each episode:"), (1, "S ← a start state"), (1, "Loop until S is terminal:")]
    if plans_first:
        yield 2, "planning", planning
    yield 2, "acting", agent.act.pseudocode(notation)
    yield 2, "acting", [(0, f"Take A; observe the {'cost' if notation.costs else 'reward'} {notation.reward} and S′")]
    yield 2, "direct RL", agent.learn.pseudocode(notation)
    yield 2, "model learning", agent.model.pseudocode(notation)
    if agent.uses_tau:
        yield 2, "model learning", [(0, "τ(s,a) ← τ(s,a) + 1 for all s, a; then τ(S,A) ← 0")]
    if not plans_first:
        yield 2, "planning", planning
    yield 2, "", [(0, "S ← S′")]
    yield 1, "direct RL", agent.learn.after_episode(notation)


def _setup(agent: AgentSpec, notation: Notation) -> Lines:
    if table := agent.learn.value_table or agent.plan.value_table:
        yield 0, table.format(_initial_text(agent.initial_value))
    for part in (agent.act, agent.learn, agent.model):
        yield from part.setup(notation)
    if agent.uses_tau:
        yield 0, "τ(s,a) ← 0 for all s, a"
    if "tries" in agent.names_in_formulas:
        yield 0, "Let tries be how often the pair in question has really been tried, and at least 1"
    yield from agent.plan.setup(notation)


def _initial_text(initial: slots.InitialValue) -> str:
    if initial == "optimistic":
        return "the best conceivable value"
    return number(initial) if isinstance(initial, float | str) else f"the value in {PurePath(initial.file).name}"
