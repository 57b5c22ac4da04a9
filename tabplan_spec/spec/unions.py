"""Unions in the spec schema that pick one member before checking, so that only its mistakes are reported."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal, get_args

from pydantic import (
    GetCoreSchemaHandler,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import CoreSchema, core_schema

from tabplan_spec.core.problems import did_you_mean
from tabplan_spec.spec.fields import Section, kind_of, scope_of, validated, with_a_kind
from tabplan_spec.spec.mistakes import (
    Mistake,
    described,
    listed,
    mistakes_in,
    not_one_of,
    together,
    wrong_type,
)


@dataclass(frozen=True)
class Choose:
    """Marks a union. `pick` returns the one member that a value must be, so only that member's errors are shown."""

    pick: Callable[[Any], Any]
    written: Any = None
    """The forms that the schema shows, where they are not those that the field holds."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(
            lambda value, info: validated(self.pick(value), value, scope_of(info)),
            json_schema_input_schema=handler.generate_schema(self.written or source),
        )


@dataclass(frozen=True)
class ByKind:
    """Marks a union of sections, each with a literal `kind`. One that needs no other key may be its bare kind."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        members = tuple(section for member in get_args(source) or (source,) for section in with_a_kind(member))
        sections = {kind_of(member): member for member in members}
        bare = tuple(
            kind
            for kind, section in sections.items()
            if not any(definition.is_required() for key, definition in section.keys().items() if key != "kind")
        )

        def check(value: Any, info: ValidationInfo) -> Any:
            if isinstance(value, members):
                return value
            keys = {"kind": value} if isinstance(value, str) else value
            section = _section_for(keys, sections)
            try:
                return validated(section, keys, scope_of(info))
            except ValidationError as error:
                mistakes = [_with_other_kinds(mistake, section, sections) for mistake in mistakes_in(error)]
                raise together(mistakes) from None

        forms = reduce(operator.or_, (*members, Literal[bare]) if bare else members)
        return core_schema.with_info_plain_validator_function(
            check, json_schema_input_schema=handler.generate_schema(forms)
        )


def _with_other_kinds(mistake: Mistake, section: type[Section], sections: Mapping[str, type[Section]]) -> Mistake:
    """A key that this kind lacks may be another kind's."""
    if mistake.code != "unknown-key" or len(mistake.at) != 1 or section.key_meant(key := str(mistake.at[0])):
        return mistake
    kinds = [kind for kind, other in sections.items() if key in other.keys()]  # noqa: SIM118
    hint = f"it goes with the kind {listed(kinds)}, not `{kind_of(section)}`" if kinds else mistake.hint
    return replace(mistake, hint=hint)


def _section_for(value: Any, sections: Mapping[str, type[Section]]) -> type[Section]:
    if not isinstance(value, Mapping):
        raise wrong_type("a kind, or a mapping with `kind`", value, f"the kinds are {listed(sections, 'and')}")
    if "kind" not in value:
        for key in value:
            if hint := did_you_mean("Kind" if key == "type" else key, ["kind"]):
                raise Mistake("unknown-key", f"unknown key {described(key)}", hint, at=(key,), on_key=True)
        raise Mistake("missing-key", "`kind` is missing", f"add `kind`: {listed(sections)}", on_key=True)
    if not isinstance(value["kind"], str) or value["kind"] not in sections:
        raise not_one_of(value["kind"], list(sections), "kind", at=("kind",))
    return sections[value["kind"]]
