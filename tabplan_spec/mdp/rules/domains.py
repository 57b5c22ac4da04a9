"""The values that each variable can take, and the trees that turn its codes into values and back."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.problems import Place, did_you_mean
from tabplan_spec.mdp.tables.names import Space, Variable, written
from tabplan_spec.spec.expressions.arithmetic import OF_NUMBERS, operate
from tabplan_spec.spec.expressions.builder import ONE, ZERO, Builder
from tabplan_spec.spec.expressions.containers import by_text, item_at, length, position_of
from tabplan_spec.spec.expressions.datatypes import FLOAT, INT, ListOf, Text, as_key
from tabplan_spec.spec.expressions.draws import draw
from tabplan_spec.spec.expressions.tree import FaultMessage, Node, Origin, literal

LARGEST_CODE = 2**62 - 1
"""So that the width of a range is a 64-bit integer too."""


@dataclass(frozen=True)
class Domain:
    variable: Variable
    low: int
    high: int
    """The lowest and the highest code."""
    place: Place
    is_period: bool = False
    """It counts the decisions so far. Rules that never read it can have one table for all periods."""
    between: Literal["nearest", "interpolate"] | None = None
    """For a grid, whose values rise: where a value between two of them goes."""

    @classmethod
    def listed(cls, name: str, labels: Sequence[Any], place: Place) -> Domain:
        return cls(Variable(name, tuple(labels)), 0, len(labels) - 1, place)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Its values, if they are names."""
        labels = self.variable.labels
        return tuple(labels) if labels and isinstance(labels[0], str) else ()

    @property
    def is_bool(self) -> bool:
        return self.high == 1 and list(map(repr, self.variable.labels or ())) == ["False", "True"]

    def decode(self, at: Builder, codes: Node) -> Node:
        if self.variable.labels is None:
            return codes
        if self.variable.size is None:
            return self._decode_one(at, codes)
        values = at.each(codes, lambda code: self._decode_one(at, code))
        return at.node("let", values.type, values, value=self.variable.name)

    def _decode_one(self, at: Builder, code: Node) -> Node:
        if self.is_bool:
            return at.compare("!=", code, ZERO)
        labels = list(self.variable.labels or ())
        kind = ListOf(Text(frozenset(labels), self.names)) if self.names else at.data(labels).type
        return item_at(at, at.node("data", kind, value=labels), code)

    def encode(self, at: Builder, value: Node) -> Node:
        """The codes of a value, which has to be one of the variable's. One value fills a vector."""
        if self.variable.size is None:
            return self._encode_one(at, value)
        size = at.data(self.variable.size)
        if self.between and not isinstance(value.type, ListOf):  # each element goes to a point by a draw of its own
            value = at.share([value], lambda number: at.each(at.count_to(size), lambda _: number))
        if not isinstance(value.type, ListOf):
            return at.share([self._encode_one(at, value)], lambda code: at.each(at.count_to(size), lambda _: code))
        if value.op == "each":  # in the same pass that makes the items
            codes = replace(value, type=ListOf(INT), args=(*value.args[:3], self._encode_one(at, value.args[3])))
        else:
            codes = at.each(value, lambda item: self._encode_one(at, item))
        by_element = "`+` joins lists; to add them, write `[a[i] + b[i] for i in range(len(a))]`"
        wrong_size = FaultMessage("wrong-size", f"`{self.variable.name}` has $b elements, and is given $a", by_element)

        def checked(codes: Node) -> Node:
            return at.require(at.compare("==", length(at, codes), size), codes, wrong_size, length(at, codes), size)

        return at.share([codes], checked)

    def out_of_range(self, hint: str) -> FaultMessage:
        return FaultMessage("out-of-range", f"`{self.variable.name}` would be $a, outside its range $b..$c", hint)

    def _encode_one(self, at: Builder, value: Node) -> Node:
        name, labels = self.variable.name, self.variable.labels
        if self.between:
            return at.share([at.real(value)], lambda number: self._grid_code(at, number))
        if labels is None or self.is_bool:
            hint = "keep it inside with `min`, `max` or `clip`, rule the action out with `allowed`, or widen the range"
            outside = self.out_of_range(hint)
            if self.is_bool:
                outside = FaultMessage("out-of-range", f"`{name}` would be $a, and is true or false")
            return at.between(at.whole(value), at.data(self.low), at.data(self.high), outside)
        listing = ", ".join([*map(written, labels[:20]), "..."] if len(labels) > 20 else map(written, labels))
        message = f"`{name}` would be $a, which is not among its values"
        as_grid = (
            "; for values between them, declare `{values: ..., between: interpolate}`" if value.type is FLOAT else ""
        )
        unlisted = FaultMessage("out-of-range", message, f"they are {listing}{as_grid}")
        codes = by_text(at, dict.fromkeys(labels, 0)) if self.names else at.data(dict.fromkeys(labels, 0))

        def found(value: Node) -> Node:
            position = position_of(at, codes, value)
            return at.share([position], lambda code: at.require(at.compare("<=", ZERO, code), code, unlisted, value))

        return at.share([value], found)

    def _grid_code(self, at: Builder, number: Node) -> Node:
        points = self.variable.labels or (self.low, self.high)
        message = f"`{self.variable.name}` would be $a, outside its grid from $b to $c"
        outside = FaultMessage("out-of-range", message, "keep it inside with `min`, `max` or `clip`, or widen the grid")

        def rounded(position: Node) -> Node:
            if self.between == "nearest":
                code = OF_NUMBERS["round"].node(at, position)
            else:
                code = at.share([OF_NUMBERS["floor"].node(at, position)], partial(_rounded_at_random, at, position))
            low, high = at.data(self.low), at.data(self.high)
            is_inside = at.both(at.compare("<=", low, position), at.compare("<=", position, high))
            return at.require(is_inside, code, outside, number, at.data(points[0]), at.data(points[-1]))

        return at.share([at.snap(_position_among(at, points, number) if self.variable.labels else number)], rounded)


def _position_among(at: Builder, points: Sequence[float], number: Node) -> Node:
    """2.25 for a number that is a quarter of the way from points[2] to points[3]."""
    gaps = np.diff(points).tolist() or [1.0]
    starts, widths = (at.node("data", ListOf(FLOAT), value=each) for each in (list(points), [*gaps, gaps[-1]]))

    def position(below: Node) -> Node:
        past = operate(at, "-", number, item_at(at, starts, below))
        return operate(at, "+", below, operate(at, "/", past, item_at(at, widths, below)))

    return at.share([at.node("bisect", INT, starts, number)], position)


def _rounded_at_random(at: Builder, position: Node, below: Node) -> Node:
    """The whole number below the position or the one above, so that the mean is the position."""
    goes_up = draw(Builder(replace(at.origin, role="grid")), "bernoulli", operate(at, "-", position, below))
    return operate(at, "+", below, goes_up)


@dataclass(frozen=True)
class Domains:
    """The variables of a state or of an action, in the order of their codes."""

    each: tuple[Domain, ...]

    @classmethod
    def of_space(cls, space: Space, place: Place) -> Domains:
        """For a table that did not come from rules. Where all of a variable's names spell numbers, they are numbers."""
        domains = []
        for variable in space.variables:
            domain = Domain(variable, -LARGEST_CODE, LARGEST_CODE, place)
            if variable.labels is not None:
                numbers = list(map(as_key, variable.labels))
                are_names = any(isinstance(each, str) for each in numbers) or len(set(numbers)) < len(numbers)
                labels = list(map(written, variable.labels)) if are_names else numbers
                domain = Domain.listed(variable.name, labels, place)
            domains.append(replace(domain, variable=replace(domain.variable, size=variable.size)))
        return cls(tuple(domains))

    def with_period(self, horizon: int | None, place: Place) -> Domains:
        """With `period` after the others, if there is a horizon."""
        if not horizon:
            return self
        return Domains((*self, Domain(Variable("period"), 0, horizon, place / "horizon", is_period=True)))

    @cached_property
    def period(self) -> Node:
        return self.codes(next(domain for domain in self if domain.is_period), "state")

    @property
    def next_period(self) -> Node:
        return operate(Builder(self.period.origin), "+", self.period, ONE)

    def __iter__(self) -> Iterator[Domain]:
        return iter(self.each)

    @cached_property
    def space(self) -> Space:
        return Space(tuple(domain.variable for domain in self))

    @cached_property
    def ranges(self) -> list[tuple[int, int]]:
        """The lowest and the highest value of each code."""
        return [(domain.low, domain.high) for domain in self for _ in range(domain.variable.width)]

    @cached_property
    def count(self) -> float:
        """How many combinations of values there are."""
        return math.prod(float(high - low + 1) for low, high in self.ranges)

    def combinations(self) -> NDArray[np.int64]:
        """The codes of them all, with the last varying fastest."""
        numbers, codes = np.arange(int(self.count)), np.empty((int(self.count), len(self.ranges)), np.int64)
        for column, (low, high) in reversed(list(enumerate(self.ranges))):
            numbers, digits = np.divmod(numbers, high - low + 1)
            codes[:, column] = low + digits
        return codes

    @cached_property
    def offsets(self) -> dict[str, Node]:
        """Where each variable's codes start. After a vector that is data, so that its size is no part of the code."""
        offsets, start, follows_vector = {}, 0, False
        for domain in self:
            offsets[domain.variable.name] = Node("data", INT, value=start) if follows_vector else literal(start)
            start += domain.variable.width
            follows_vector |= domain.variable.size is not None
        return offsets

    def codes(self, domain: Domain, vector: str) -> Node:
        """A variable's codes in the `state` or the `action` that a call is given."""
        at, offset, size = Builder(Origin(domain.place)), self.offsets[domain.variable.name], domain.variable.size
        if size is None:
            return at.node("input", INT, offset, value=vector, reads="period" if domain.is_period else vector)
        return at.node("inputs", ListOf(INT), offset, at.data(size), value=vector, reads=vector)

    def values(self, vector: str) -> dict[str, Node]:
        """The value of each variable in the `state` or the `action`, by name."""
        return {each.variable.name: each.decode(Builder(Origin(each.place)), self.codes(each, vector)) for each in self}

    def store(self, domain: Domain, codes: Node) -> Node:
        return Node("store", INT, (self.offsets[domain.variable.name], codes))


def listed_names(*vectors: Domains) -> list[tuple[str, ...]]:
    """The values of each variable whose values are names, in their order."""
    return [domain.names for vector in vectors for domain in vector if domain.names]


def require_variables(given: Iterable[str], domains: Domains, what: str, place: Place, *, all_of_them: bool) -> None:
    names = [domain.variable.name for domain in domains]
    for name in given:
        if name not in names:
            hint = did_you_mean(name, names, f"they are {', '.join(names)}")
            message = f"`{name}` is not one of the {what} variables"
            raise (place / name).error("unknown-name", message, hint, on_key=True)
    if all_of_them and (missing := ", ".join(f"`{name}`" for name in names if name not in given)):
        raise place.error("missing-key", f"no value is given for {missing}", f"give each {what} variable one")


def mixed_radix(at: Builder, number: Node, code: Node, low: int, high: int) -> Node:
    """A combination's number, once one more code is put after it."""
    return operate(at, "+", operate(at, "*", number, at.data(high - low + 1)), operate(at, "-", code, at.data(low)))
