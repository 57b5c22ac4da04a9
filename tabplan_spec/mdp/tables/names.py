"""What users call states and actions. Compiled code knows each as a row of integer codes, or by its index."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.problems import Place, Problem

Codes = tuple[int, ...]
COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")
_COMMA_OUTSIDE_PARENTHESES = re.compile(COMMA_OUTSIDE_BRACKETS.pattern + r"(?![^(]*\))")
_LONG_DECIMAL = re.compile(r"-?(?=[0-9.]{14})[0-9]+\.[0-9]+(e-[0-9]+)?")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_SEPARATOR = "\0"
_ENDING = re.compile(rf"\.0* ?{_SEPARATOR}")


def written(value: Any) -> str:
    """A value as it appears in a name."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{','.join(map(written, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def written_briefly(number: float) -> str:
    """A whole number in full, and any other to six digits."""
    return written(float(f"{number:.6g}") if number % 1 else number)


@dataclass(frozen=True)
class Variable:
    """An integer variable is its own code; any other is coded by its position in `labels`."""

    name: str
    labels: Sequence[Any] | None = None
    size: int | None = None
    """The length of a vector; None for a single value."""

    @property
    def width(self) -> int:
        return 1 if self.size is None else self.size

    @cached_property
    def is_numeric(self) -> bool:
        return all(isinstance(label, int | float) and not isinstance(label, bool) for label in self.labels or ())

    def decode(self, codes: Sequence[int]) -> Any:
        values = [int(code) if self.labels is None else self.labels[code] for code in codes]
        return values[0] if self.size is None else values

    def encode(self, value: Any) -> list[int]:
        """The codes of a value or of its written form. Raises KeyError if the variable has no such value."""
        if self.size is None:
            return [self._code(value)]
        if isinstance(value, str):
            value = re.findall(r"[^\[\],\s]+", value)
        if not isinstance(value, list | tuple | np.ndarray) or len(value) != self.size:
            raise KeyError(value)
        return [self._code(each) for each in value]

    def _code(self, value: Any) -> int:
        if self.labels is not None:
            code = self._label_codes.get(written(value))
            return self._code_within_rounding(written(value)) if code is None else code
        if type(value) is int:
            return value
        try:
            return int(written(value))
        except ValueError:
            raise KeyError(value) from None

    def _code_within_rounding(self, name: str) -> int:
        """Stored policies, and hosts that do their own sums, may say `0.30000000000000004` for 0.3."""
        if _LONG_DECIMAL.fullmatch(name):
            numbers = np.array([label if isinstance(label, int | float) else np.nan for label in self.labels or ()])
            is_near = np.isclose(numbers, float(name), rtol=1e-11, atol=1e-15)
            if is_near.sum() == 1:
                return int(is_near.argmax())
        return self._rounded_codes[name]

    @cached_property
    def _rounded_codes(self) -> dict[str, int]:
        """A grid's points may be named as they are shown."""
        return self.rounded()._label_codes

    def rounded(self) -> Variable:
        """With the long decimals of a grid cut to the fewest digits, from four, that keep its points apart."""
        labels = self.labels or ()
        if self.is_numeric and any(label % 1 and float(f"{label:.8g}") != label for label in labels):
            for digits in range(4, 16):
                short = [round(each) if abs(each) >= 10**digits else float(f"{each:.{digits}g}") for each in labels]
                if len(set(short)) == len(labels):
                    return replace(self, labels=short)
        return self

    @cached_property
    def _label_codes(self) -> dict[str, int]:
        return {written(label): code for code, label in enumerate(self.labels or ())}


@dataclass(frozen=True)
class Space:
    """The variables that make up a state or an action."""

    variables: tuple[Variable, ...]
    positional: bool = False
    """Names leave the variables' own names out, as a grid's `2,0` does."""

    @cached_property
    def width(self) -> int:
        return sum(variable.width for variable in self.variables)

    @cached_property
    def columns(self) -> list[tuple[Variable, slice]]:
        """Each variable, with the part of a row of codes that holds it."""
        stops = accumulate(variable.width for variable in self.variables)
        return [(each, slice(stop - each.width, stop)) for each, stop in zip(self.variables, stops, strict=True)]

    def decode(self, codes: Sequence[int]) -> dict[str, Any]:
        return {variable.name: variable.decode(codes[part]) for variable, part in self.columns}

    def name(self, codes: Sequence[int]) -> str:
        bare = self.positional or len(self.variables) == 1
        return ",".join(written(v) if bare else f"{name}={written(v)}" for name, v in self.decode(codes).items())

    def encode(self, key: str | Mapping[str, Any]) -> Codes:
        """The codes of a name, or of a mapping of variables. Raises KeyError if it is neither."""
        values = self._parse(key) if isinstance(key, str) else key
        if len(values) != len(self.variables):
            raise KeyError(key)
        return tuple([code for variable in self.variables for code in variable.encode(values[variable.name])])

    def _parse(self, name: str) -> dict[str, str]:
        if len(self.variables) == 1:
            only = self.variables[0]
            is_label = only.labels is not None and name in only._label_codes
            return {only.name: name if is_label else name.removeprefix(f"{only.name}=")}
        fields = [field.strip() for field in COMMA_OUTSIDE_BRACKETS.split(name)]
        if len(fields) > len(self.variables):  # a variable may be named as `linked(a,b)` is
            fields = [field.strip() for field in _COMMA_OUTSIDE_PARENTHESES.split(name)]
        if len(fields) != len(self.variables):
            raise KeyError(name)
        values = {}
        for variable, field in zip(self.variables, fields, strict=True):
            left, equals, right = field.partition("=")
            values[left.strip() if equals else variable.name] = right.strip() if equals else field
        return values


@dataclass(frozen=True, eq=False)
class Names:
    """The states, or the actions, of a table. A name is made only when it is asked for."""

    space: Space
    codes: NDArray[np.int64]
    """One row for each item, `space.width` wide."""

    @classmethod
    def listed(cls, variable: str, labels: Sequence[str]) -> Names:
        return cls(Space((Variable(variable, labels),)), np.arange(len(labels))[:, None])

    @classmethod
    def numbered(cls, variable: str, count: int) -> Names:
        return cls(Space((Variable(variable),)), np.arange(count)[:, None])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: int | np.integer) -> str:
        return self.space.name(self.codes[index].tolist())

    def __iter__(self) -> Iterator[str]:
        return map(self.space.name, self.codes.tolist())

    def variables(self, index: int | np.integer) -> dict[str, Any]:
        return self.space.decode(self.codes[index].tolist())

    def find(self, key: str | Mapping[str, Any]) -> int | None:
        """The index of a name or of a mapping of variables; None if there is no such item."""
        try:
            return self._indices.get(self.space.encode(key))
        except KeyError:
            return None

    @cached_property
    def _indices(self) -> dict[Codes, int]:
        return {tuple(row): index for index, row in enumerate(self.codes.tolist())}


def look_alikes(names: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The indices of an earlier and a later name that differ only in case, spacing or a final `.` or `.0`."""
    text = _SEPARATOR.join(["", *names, ""])  # as one text, since there may be millions
    plain = text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    plain = _ENDING.sub(_SEPARATOR, " ".join(plain.casefold().split()))
    plain = plain.replace(f" {_SEPARATOR}", _SEPARATOR).replace(f"{_SEPARATOR} ", _SEPARATOR).replace(", ", ",")
    plain_names = [] if plain == text else plain.split(_SEPARATOR)[1:-1]
    if len(set(plain_names)) < len(plain_names) == len(names):  # the counts differ if a name holds the separator
        first: dict[str, int] = {}
        for index, name in enumerate(plain_names):
            if first.setdefault(name, index) != index:
                yield first[name], index


def look_alike_problem(what: str, name: str, other: str, place: Place) -> Problem:
    message = f"`{name}` looks like `{other}`, but would count as another {what}"
    return place.problem("look-alike", message, "spell it one way throughout; if they are two, rename one")
