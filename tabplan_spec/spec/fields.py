"""Pydantic building blocks of the spec schema: the `Section` base class and the types of its fields."""

import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    GetCoreSchemaHandler,
    ModelWrapValidatorHandler,
    PlainValidator,
    StrictBool,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Key, Place, Position, Span, SpecError, did_you_mean
from tabplan_spec.spec import expressions
from tabplan_spec.spec.docstrings import field_docstrings
from tabplan_spec.spec.expressions.rounding import PROBABILITY_ROUNDING, snapped_to_whole
from tabplan_spec.spec.mistakes import (
    MOST_SHOWN,
    Mistake,
    ReportedElsewhere,
    described,
    listed,
    meant_by,
    mistakes_in,
    together,
    wrong_type,
)
from tabplan_spec.spec.scalars import as_text

LARGEST_INTEGER = 2**63 - 1
_WITH_COMMAS = re.compile(r"-?[\d.]+(,[\d.]+)+")
_BLOCK = 200
# What the book and other tools call our keys.
_SYNONYMS = {
    "alpha": ("step_size",),
    "learning_rate": ("step_size",),
    "gamma": ("discount",),
    "kappa": ("bonus",),
    "lambda": ("trace_decay",),
    "theta": ("threshold",),
    "n": ("steps",),
    "planning_steps": ("steps",),
    "prob": ("p",),
    "probability": ("p",),
    "state": ("from",),
    "next": ("to",),
    "next_state": ("to",),
    "reward": ("step_reward",),
    "cost": ("step_cost",),
    "type": ("kind", "preset"),
    "kind": ("preset",),
    "algorithm": ("preset",),
    "name": ("title",),
    "version": ("tabplan",),
}


@dataclass(frozen=True)
class Scope:
    """The validation context: what an expression in place of a number may use."""

    parameters: Mapping[str, Any] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    broken: frozenset[str] = frozenset()
    """Parameters with a mistake of their own, which is not reported again at each use."""
    _values: dict[str, Any] = field(default_factory=dict, repr=False)

    def evaluate(self, text: str) -> Any:
        """The value of an expression over the parameters. Raises Mistake."""
        if text not in self._values:
            try:
                self._values[text] = expressions.evaluate(text, self.parameters, Place(_WithinText()), self.limits)
            except SpecError as error:
                problem = error.problems[0]
                span = None if problem.column is None else (problem.column, problem.column + problem.length)
                if span and text[slice(*span)] in self.broken:
                    raise ReportedElsewhere from None
                raise Mistake(problem.code, problem.message, problem.hint, span=span) from None
        return self._values[text]


class _WithinText:
    """A source that hands a span back as it was given, to be placed in its file later."""

    def locate(self, path: tuple[Key, ...], span: Span | None, on_key: bool) -> Position:
        return Position(column=span[0], length=span[1] - span[0]) if span else Position()


def scope_of(info: ValidationInfo) -> Scope:
    return info.context or Scope()


class Section(BaseModel):
    """A mapping with known keys. The docstring under each field is its description in the schema."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    @cache
    def keys(cls) -> dict[str, Any]:
        return {definition.alias or name: definition for name, definition in cls.model_fields.items()}

    @classmethod
    def descriptions(cls) -> dict[str, str]:
        docstrings = field_docstrings(cls)
        return {field.alias or name: docstrings.get(name, "") for name, field in cls.model_fields.items()}

    @model_validator(mode="wrap")
    @classmethod
    def _explain_keys(cls, value: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return handler(value)
        except ValidationError as error:
            if not isinstance(value, Mapping):
                raise
            explained = dict(cls._key_mistakes(error))
            others = [mistake for mistake in mistakes_in(error) if mistake.at[:1] not in explained]
            raise together([*filter(None, explained.values()), *others]) from None

    @classmethod
    def _key_mistakes(cls, error: ValidationError) -> Iterator[tuple[tuple[Key, ...], Mistake | None]]:
        """Mistakes that take knowing the keys. A misspelt key is one mistake, so the key meant is not also missing."""
        keys = cls.keys()
        failures = [(str(line["loc"][0]), line["type"]) for line in error.errors() if len(line["loc"]) == 1]
        unknown = [key for key, kind in failures if kind == "extra_forbidden"]
        hints = {key: cls.key_meant(key) for key in unknown[:MOST_SHOWN]}
        yield from (((key,), None) for key in unknown[MOST_SHOWN:])
        for key, kind in failures:
            if key in hints:
                hint = hints[key] or f"the keys here are {listed(keys, 'and')}"
                if not hints[key] and (parents := _parents_of(key)):
                    hint = f"it is a key of {listed(parents)}; {hint}"
                yield (key,), Mistake("unknown-key", f"unknown key {described(key)}", hint, at=(key,), on_key=True)
            elif kind == "missing" and key in map(meant_by, hints.values()):
                yield (key,), None
            elif kind == "missing":
                meaning = cls.descriptions()[key].removesuffix(".")
                hint = f"add `{key}`: {meaning[:1].lower()}{meaning[1:]}"
                yield (key,), Mistake("missing-key", f"`{key}` is missing", hint, on_key=True)

    @classmethod
    def key_meant(cls, key: str) -> str | None:
        """A hint for a key that is misspelt, is the book's symbol for another, or belongs one level down."""
        keys, words = cls.keys(), (key, *_SYNONYMS.get(key.lower(), ()))
        for word in words:
            if word in keys:
                return f"did you mean `{word}`?"
        # A real key is more likely misplaced than misspelt: `steps` is not `step_size`, though `state` is `states`.
        parents = _parents_of(key)
        if hint := did_you_mean(key, [own for own in keys if not parents or abs(len(own) - len(key)) <= 1]):
            return hint
        advice = []
        for word in words:
            parents = [own for own in keys if any(word in inner.keys() for inner in sections_in(keys[own].annotation))]  # noqa: SIM118
            if parents:
                advice.append(f"{'it' if word == key else f'`{word}`'} under {listed(parents)}")
        return f"put {', or '.join(advice)}" if advice else None


def _parents_of(key: str) -> list[str]:
    """The places in a spec where this is a key, each by the key that it stands under."""
    parents, sections = [], Section.__subclasses__()
    for section in sections:
        sections += section.__subclasses__()
        for name, definition in section.keys().items():
            form = definition.annotation
            if get_origin(form) is dict:
                name, form = f"{name}.NAME", get_args(form)[1]
            if any(key in inner.keys() for inner in sections_in(form)):  # noqa: SIM118
                parents.append(name)
    return list(dict.fromkeys(parents))


def sections_in(annotation: Any) -> list[type[Section]]:
    """The sections that a value of this type may itself be."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return with_a_kind(annotation) or [annotation]
    is_container = get_origin(annotation) in (list, dict)
    return [] if is_container else [section for member in get_args(annotation) for section in sections_in(member)]


def with_a_kind(section: type[Section]) -> list[type[Section]]:
    """A section that has no `kind` of its own stands for each of its subclasses that has."""
    if "kind" in section.keys():  # noqa: SIM118
        return [section]
    return [each for subclass in section.__subclasses__() for each in with_a_kind(subclass)]


def kind_of(section: type[Section]) -> str:
    return str(get_args(section.keys()["kind"].annotation)[0])


@dataclass(frozen=True)
class Numeric:
    """Marks a number that may be written as an expression over the parameters; the field holds the result."""

    whole: bool = False
    least: float | None = None
    above: float | None = None
    most: float | None = None
    below: float | None = None

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(lambda value, info: self.check(value, scope_of(info)))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        bounds = dict(minimum=self.least, exclusiveMinimum=self.above, maximum=self.most, exclusiveMaximum=self.below)  # noqa: C408
        kind = {"type": ["integer" if self.whole else "number", "string"]}
        return kind | {name: bound for name, bound in bounds.items() if bound is not None}

    def check(self, written: Any, scope: Scope) -> Any:
        if isinstance(written, str) and _WITH_COMMAS.fullmatch(written):
            raise wrong_type(self.wanted, written, "write decimals with a point, and thousands with nothing or `_`")
        value = scope.evaluate(written) if isinstance(written, str) else written
        is_number = isinstance(value, int | float) and not isinstance(written, bool)
        if not is_number:
            raise wrong_type(self.wanted, value)
        if isinstance(value, float) and (self.whole or not self._allows(value)):
            value = self._without_rounding(value)
        if not self._allows(value):
            exactly = repr(value).removesuffix(".0")
            shown = described(written) + (f", which is {exactly}" if isinstance(written, str) else "")
            hint = f"the largest is {LARGEST_INTEGER}" if self.whole and value > LARGEST_INTEGER else None
            raise Mistake("bad-number", f"expected {self.wanted}, but this is {shown}", hint)
        return int(value) if self.whole else float(value)

    def _without_rounding(self, value: float) -> float:
        """The whole number or the bound that only rounding keeps a value from being."""
        if self.whole:
            return snapped_to_whole(value)
        bounds = [bound for bound in (self.least, self.most) if bound is not None and self.most == 1]
        return next((bound for bound in bounds if abs(value - bound) <= PROBABILITY_ROUNDING), value)

    def _allows(self, value: float) -> bool:
        return (
            (abs(value) <= LARGEST_INTEGER and value == int(value) if self.whole else abs(value) <= sys.float_info.max)
            and (self.least is None or value >= self.least)
            and (self.above is None or value > self.above)
            and (self.most is None or value <= self.most)
            and (self.below is None or value < self.below)
        )

    @property
    def wanted(self) -> str:
        noun = "a whole number" if self.whole else "a number"
        if self.least is not None and self.most is not None:
            return f"{noun} from {self.least:g} to {self.most:g}"
        bounds = {"of at least": self.least, "above": self.above, "of at most": self.most, "below": self.below}
        limits = " and ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
        return f"{noun} {limits.replace('and of', 'and')}" if limits else noun if self.whole else "a finite number"


Number = Annotated[float, Numeric()]
NonNegative = Annotated[float, Numeric(least=0)]
Positive = Annotated[float, Numeric(above=0)]
Probability = Annotated[float, Numeric(least=0, most=1)]
Count = Annotated[int, Numeric(whole=True, least=0)]
PositiveCount = Annotated[int, Numeric(whole=True, least=1)]
Flag = StrictBool

_SCALAR = ["string", "number", "boolean"]
_SCALAR_OR_LIST = {"type": [*_SCALAR, "array"]}


def _single_value(wanted: str, hint: str) -> PlainValidator:
    def check(value: Any) -> str:
        if not isinstance(value, str | int | float):
            raise wrong_type(wanted, value, hint)
        return as_text(value)

    return PlainValidator(check)


_NAME = _single_value("a name", "put quotes round a name that holds brackets, or that is `null` or `~`")
_TEXT = _single_value("text", "put quotes round text that starts with `#` or a bracket, or that holds `: `")


def _expression(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_expression, value))}]"
    if not isinstance(value, str | int | float):
        raise wrong_type("an expression", value, "put quotes round an expression that holds `: ` or starts with `{`")
    if isinstance(value, float) and not math.isfinite(value):
        raise Mistake("bad-number", f"expected a finite number, but this is {described(value)}")
    return value if isinstance(value, str) else str(value)


Name = Annotated[str, _NAME, WithJsonSchema({"title": "name", "type": _SCALAR})]
"""Of a state, an action or a column. `3` and `true` are names too."""
Text = Annotated[str, _TEXT, WithJsonSchema({"type": _SCALAR})]
Expression = Annotated[str, PlainValidator(_expression), WithJsonSchema({**_SCALAR_OR_LIST, "items": _SCALAR_OR_LIST})]
"""Kept as text, in Python's spelling, for whoever knows the names that it may use."""


@cache
def _validator(form: Any) -> Any:
    return TypeAdapter(form).validator


def validated(form: Any, value: Any, scope: Scope) -> Any:
    """`value` as the type `form`. Raises ValidationError, which `mistakes_in` puts into words."""
    return _validator(form).validate_python(value, context=scope)


def in_blocks(value: Any, check: Callable[[Any], list[Any]]) -> list[Any]:
    """Check a list that may be very long a block at a time, and refuse it at the first that holds a mistake."""
    if not isinstance(value, list) or len(value) <= _BLOCK:
        return check(value)
    items: list[Any] = []
    try:
        while len(items) < len(value):
            items += check(value[len(items) : len(items) + _BLOCK])
    except ValidationError as error:
        raise together([replace(m, at=(len(items) + int(m.at[0]), *m.at[1:])) for m in mistakes_in(error)]) from None
    return items


class FileReference(Section):
    """Data kept in a file of its own."""

    file: Text
    """The path of a CSV file or an .xlsx workbook, relative to the spec."""
    sheet: Name | None = None
    """The sheet of a workbook; by default, the first."""


MATRIX_KEYS = ("as", "normalise")


def is_file(value: Any) -> bool:
    """Whether a value is written as a `FileReference`, or as one with the keys that only a parameter's can have."""
    options = {"sheet", *MATRIX_KEYS}
    return isinstance(value, Mapping) and value.keys() - options == {"file"} and isinstance(value["file"], str)
