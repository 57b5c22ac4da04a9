"""The top level of a spec, and what must hold between its sections."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from tabplan_spec.problems import Key, Place, Problem, SpecError
from tabplan_spec.spec import parameters
from tabplan_spec.spec.agents import AgentSpec
from tabplan_spec.spec.fields import Choose, Scope, Section, Text, validated
from tabplan_spec.spec.files import Files
from tabplan_spec.spec.jobs import Experiment, Solve
from tabplan_spec.spec.mdps import Cell, GridMdp, MdpSpec, Row, RulesMdp, TableMdp
from tabplan_spec.spec.mistakes import Mistake, described, mistakes_in
from tabplan_spec.spec.settings import Draft

FORMAT = 1
OPTIONAL_SECTIONS = ("parameters", "agents", "experiment", "solve")
_OWN_DISCOUNT = ("file", "random")


class Sections(Section):
    """A tabplan spec: a problem, the agents that meet it, and the jobs to run. Any number may be an expression."""

    tabplan: Literal[1]
    """The version of the format: 1."""
    editor_schema: Text | None = Field(None, alias="$schema")
    """In JSON, where an editor finds this schema. It is never read."""
    title: Text | None = None
    """A name for reports."""
    description: Text | None = None
    """What the spec is about, and what to look for."""
    parameters: dict[str, Any] = {}
    """Named numbers, booleans, text, lists, mappings, or `{file: x.csv}` for a list from each column."""
    mdp: Annotated[MdpSpec, Choose(lambda value: MdpSpec, written=MdpSpec | str)]  # a path is inlined beforehand
    """The problem; or the path of another spec, whose `mdp` and `parameters` are used, or of a model file."""
    agents: dict[str, AgentSpec] = {}
    """Each agent under a label of your choice: a preset's name, or a mapping."""
    experiment: Experiment = Field(default_factory=Experiment)
    """How many runs `run` makes, how long they are, and what it sweeps."""
    solve: Solve = Field(default_factory=Solve)
    """The method, tolerance and criterion of exact answers."""


class Misshapen(SpecError):
    """Problems of shape. The sections that have none can still be checked for meaning."""

    sound_part: Draft | None = None

    def keeping(self, draft: Draft, mistakes: list[Mistake], scope: Scope) -> Misshapen:
        if scope.broken:
            return self
        for path in (mistake.at for mistake in mistakes if mistake.at):
            if path[0] in ("mdp", "solve"):
                return self
            *section, key = map(str, path[: 2 if path[0] == "agents" else 1])
            draft = draft.without(tuple(section), key).without(("experiment",), "sweep")
        self.sound_part = draft.replaced(("tabplan",), FORMAT, draft.place / "tabplan")
        return self


def check_format(data: Any, place: Place) -> None:
    """Refuse at once what is no spec of this format: its keys would mean something else."""
    if not isinstance(data, dict):
        hint = "a spec starts with `tabplan: 1`; `tabplan new` lists examples"
        raise place.error("not-a-spec", f"expected a spec, but this is {described(data)}", hint)
    version = data.get("tabplan", FORMAT)
    if version != FORMAT or isinstance(version, bool):
        is_later = isinstance(version, int | float) and version > FORMAT
        hint = "upgrade tabplan-spec to read it" if is_later else f"write `tabplan: {FORMAT}`"
        message = f"the format is {described(version)}, and this release reads format {FORMAT}"
        raise (place / "tabplan").error("unknown-format", message, hint)


def checked(draft: Draft, files: Files) -> tuple[Sections, Scope]:
    """The typed sections and the parameters' values. Raises SpecError with every problem of shape."""
    written = draft.data.get("parameters")
    scope, problems = parameters.evaluated(
        written if isinstance(written, dict) else {}, draft.place / "parameters", files.limits, files.columns
    )
    for key, misplaced in draft.data.items():
        if (
            key != "parameters"
            and isinstance(misplaced, dict)
            and Sections.key_meant(key) == "did you mean `parameters`?"
        ):
            scope = replace(scope, broken=scope.broken.union(misplaced))
    try:
        sections: Sections = validated(Sections, draft.data, scope)
    except ValidationError as error:
        mistakes = list(_first_of_each(mistakes_in(error)))
        problems += [mistake.located(draft.place) for mistake in mistakes]
        if not any(_hides_discount(mistake) for mistake in mistakes):
            problems += _missing_discount(draft)
        raise Misshapen(*problems).keeping(draft, mistakes, scope) from None
    problems += [*_missing_discount(draft), *_conflicts(sections, draft.place)]
    if problems:
        raise Misshapen(*problems).keeping(draft, [], scope)
    return sections, scope


def _first_of_each(mistakes: Iterator[Mistake], most: int = 10) -> Iterator[Mistake]:
    """A mistake repeated down a long table is shown for its first rows only."""
    seen: dict[tuple[Key, ...], int] = {}
    for mistake in mistakes:
        kind = (mistake.code, *(key for key in mistake.at if isinstance(key, str)))
        seen[kind] = seen.get(kind, 0) + 1
        if seen[kind] <= most:
            yield mistake


def _hides_discount(mistake: Mistake) -> bool:
    """Whether mending this mistake may give the MDP its discount, or make one needless."""
    is_near = re.search("`(discount|horizon|solve|criterion|average)`|under `mdp`", mistake.hint or "") is not None
    return mistake.at == ("mdp", "kind") or (is_near and not (mistake.hint or "").startswith("the keys"))


def _missing_discount(draft: Draft) -> Iterator[Problem]:
    mdp, solve = draft.data.get("mdp"), draft.data.get("solve")
    if not isinstance(mdp, dict) or mdp.get("kind") in (*_OWN_DISCOUNT, None):
        return
    is_average = isinstance(solve, dict) and solve.get("criterion") == "average"
    if mdp.get("discount") is None and mdp.get("horizon") is None and not is_average:
        hint = "add `discount`, from 0 to 1; or a `horizon`; or `solve: {criterion: average}`"
        yield (draft.place / "mdp").problem("missing-key", "`discount` is missing", hint, on_key=True)


def _conflicts(sections: Sections, place: Place) -> Iterator[Problem]:
    if sections.mdp.horizon is not None and sections.solve.criterion == "average":
        message = "a problem with a `horizon` has no long-run average"
        yield (place / "solve" / "criterion").problem("conflicting-keys", message, "remove one of the two")
    rewards, costs = payments(sections.mdp)
    if rewards and costs:
        odd, usual = (costs, "reward") if len(costs) <= len(rewards) else (rewards, "cost")
        here = place / "mdp"
        for key in odd[0]:
            here /= key
        hint = f"use one of them throughout: negate this one and call it a {usual}"
        yield here.problem("reward-and-cost", "this MDP has both rewards and costs", hint, on_key=True)


def payments(mdp: Section) -> tuple[list[tuple[Key, ...]], list[tuple[Key, ...]]]:
    """The paths in an MDP at which rewards are written, and those at which costs are."""
    parts: dict[Any, Row] | dict[Any, Cell] = {}
    if isinstance(mdp, TableMdp) and isinstance(mdp.transitions, list):
        parts = dict(enumerate(mdp.transitions))
    elif isinstance(mdp, GridMdp):
        parts = mdp.cells
    section = "cells" if isinstance(mdp, GridMdp) else "transitions"
    prefixes = ["step_"] if isinstance(mdp, GridMdp) else ["", "final_"] if isinstance(mdp, RulesMdp) else []

    def written(word: str) -> list[tuple[Key, ...]]:
        own: list[tuple[Key, ...]] = [(start + word,) for start in prefixes if getattr(mdp, start + word) is not None]
        return own + [(section, key, word) for key, part in parts.items() if getattr(part, word) is not None]

    return written("reward"), written("cost")
