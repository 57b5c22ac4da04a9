"""The top level of a spec, what must hold between its sections, and the JSON Schema that follows from its types."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from tabplan_spec.core.problems import Place, Problem, SpecError
from tabplan_spec.spec import parameters
from tabplan_spec.spec.agents import AgentSpec
from tabplan_spec.spec.fields import Scope, Section, Text, kind_of, sections_in, validated
from tabplan_spec.spec.files import Files
from tabplan_spec.spec.jobs import Experiment, Solve
from tabplan_spec.spec.mdps import MdpSection, MdpSpec
from tabplan_spec.spec.mistakes import MOST_SHOWN, Mistake, described, meant_by, mistakes_in
from tabplan_spec.spec.settings import Draft
from tabplan_spec.spec.unions import Choose

FORMAT = 1
NO_DISCOUNT = "`discount` is missing"
SCHEMA_TITLE = "tabplan spec"
OPTIONAL_SECTIONS = ("parameters", "agents", "experiment", "solve")
_OWN_DISCOUNT = [
    kind_of(section)
    for section in sections_in(MdpSpec)
    if issubclass(section, MdpSection) and not section.needs_discount
]


class Sections(Section):
    """A tabplan spec: an MDP, the agents that act in it, and the jobs to run. Any number may be an expression."""

    tabplan: Literal[1]
    """The version of the format: 1."""
    editor_schema: Text | None = Field(None, alias="$schema")
    """In a JSON spec, this tells an editor where to find the schema. tabplan itself ignores it."""
    title: Text | None = None
    """A name for reports."""
    description: Text | None = None
    """What the spec is about, and what to look for."""
    parameters: dict[str, Any] = {}
    """Named values that expressions can use: numbers, booleans, text, lists or mappings. `{file: x.csv}` reads a file's
    columns or, with `as: matrix`, a matrix with labels."""
    mdp: Annotated[MdpSpec, Choose(lambda value: MdpSpec, written=MdpSpec | str)]  # a path is inlined beforehand
    """The MDP. It may also be the path of a model file, or of another spec whose `mdp` and `parameters` are used."""
    agents: dict[str, AgentSpec] = {}
    """The agents, each under a label of your choice. An agent is a preset's name, or a mapping of its keys."""
    experiment: Experiment = Field(default_factory=Experiment)
    """How many runs `run` makes, how long they are, and which settings it varies."""
    solve: Solve = Field(default_factory=Solve)
    """The method, tolerance and criterion of exact answers."""


class ShapeError(SpecError):
    """Wrong keys or types. It keeps the mistakes, so that `recovery` can go on to look for others."""

    mistakes: Sequence[Mistake] = ()
    has_broken_parameters = False


def check_format(data: Any, place: Place) -> None:
    """Refuse at once what is no spec of this format: its keys would mean something else."""
    if not isinstance(data, dict):
        hint = "a spec starts with `tabplan: 1`; `tabplan new` lists examples"
        raise place.error("not-a-spec", f"expected a spec, but this is {described(data)}", hint)
    version = data.get("tabplan", FORMAT)
    if version != FORMAT or isinstance(version, bool):
        is_later = isinstance(version, int | float) and version > FORMAT
        hint = "upgrade tabplan-spec to read it" if is_later else f"write `tabplan: {FORMAT}`, without quotes"
        written = f"the text {described(version)}" if isinstance(version, str) else described(version)
        message = f"the format is {written}, and this release reads format {FORMAT}"
        raise (place / "tabplan").error("unknown-format", message, hint)


def checked(draft: Draft, files: Files) -> tuple[Sections, Scope]:
    """The typed sections and the parameters' values. Raises ShapeError with every problem of shape."""
    scope, problems = _scope(draft, files)
    try:
        sections: Sections = validated(Sections, draft.data, scope)
        mistakes = list(_conflicts(sections))
    except ValidationError as error:
        mistakes = list(_first_few_of_each(mistakes_in(error)))
    if lacks_discount(draft) and not any(map(_may_hide_discount, mistakes)):
        hint = "add `discount`, from 0 to 1; or a `horizon`; or `solve: {criterion: average}`"
        mistakes.append(Mistake("missing-key", NO_DISCOUNT, hint, at=("mdp", "discount"), on_key=True))
    if problems or mistakes:
        failure = ShapeError(*problems, *(mistake.located(draft.place) for mistake in mistakes))
        failure.mistakes, failure.has_broken_parameters = mistakes, bool(problems)
        raise failure
    return sections, scope


def _scope(draft: Draft, files: Files) -> tuple[Scope, list[Problem]]:
    written = draft.data.get("parameters")
    scope, problems = parameters.evaluated(
        written if isinstance(written, dict) else {}, draft.place / "parameters", files
    )
    for key in list(draft.data.keys() - Sections.keys())[:MOST_SHOWN]:
        if isinstance(draft.data[key], dict) and meant_by(Sections.key_meant(key)) == "parameters":
            scope = replace(scope, broken=scope.broken.union(draft.data[key]))
    return scope, problems


def _first_few_of_each(mistakes: Iterator[Mistake]) -> Iterator[Mistake]:
    """A mistake repeated down a long table is shown for its first rows only."""
    seen: Counter[tuple[str, ...]] = Counter()
    for mistake in mistakes:
        kind = (mistake.code, *(key for key in mistake.at if isinstance(key, str)))
        seen[kind] += 1
        if seen[kind] <= MOST_SHOWN:
            yield mistake


def lacks_discount(draft: Draft) -> bool:
    mdp, solve = draft.data.get("mdp"), draft.data.get("solve")
    if not isinstance(mdp, dict) or mdp.get("kind") in (*_OWN_DISCOUNT, None):
        return False
    is_average = isinstance(solve, dict) and solve.get("criterion") == "average"
    return mdp.get("discount") is None and mdp.get("horizon") is None and not is_average


def _may_hide_discount(mistake: Mistake) -> bool:
    """Whether mending this mistake may give the MDP its discount, or make one needless."""
    is_misplaced = mistake.at in (("discount",), ("gamma",), ("horizon",), ("mdp", "kind"))
    return is_misplaced or mistake.meant in ("discount", "horizon", "solve", "criterion", "average")


def _conflicts(sections: Sections) -> Iterator[Mistake]:
    if sections.mdp.horizon is not None and sections.solve.criterion == "average":
        message = "a problem with a `horizon` has no long-run average"
        yield Mistake("conflicting-keys", message, "remove one of the two", at=("solve", "criterion"))
    rewards, costs = sections.mdp.paths_of("reward"), sections.mdp.paths_of("cost")
    if rewards and costs:
        odd, usual = (costs, "reward") if len(costs) <= len(rewards) else (rewards, "cost")
        hint = f"use one of them throughout: negate this one and call it a {usual}"
        yield Mistake("reward-and-cost", "this MDP has both rewards and costs", hint, at=("mdp", *odd[0]), on_key=True)


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Any:
        written = super().model_schema(schema)
        for key, description in schema["cls"].descriptions().items():
            if description and key in written["properties"]:
                written["properties"][key]["description"] = description
        return written

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value  # keys stay in the order in which the types give them


def json_schema() -> dict[str, Any]:
    schema = Sections.model_json_schema(schema_generator=_Generator)
    for key in OPTIONAL_SECTIONS:
        section = schema["properties"][key]
        schema["properties"][key] = {"description": section.pop("description"), "anyOf": [section, {"type": "null"}]}
    definitions = schema.pop("$defs")
    return {"$schema": _Generator.schema_dialect, **schema, "title": SCHEMA_TITLE, "$defs": definitions}


def schema_text() -> str:
    return json.dumps(json_schema(), indent=2) + "\n"
