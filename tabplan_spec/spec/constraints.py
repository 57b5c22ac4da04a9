"""`solve.subject_to`: each line as a limit on a weighted sum of the MDP's measures."""

import ast
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from tabplan_spec.core.problems import Place, did_you_mean
from tabplan_spec.spec.expressions.evaluator import Evaluator
from tabplan_spec.spec.expressions.syntax import free_names, parse
from tabplan_spec.spec.spec import Spec

_CONSTANT = ""
_Terms = dict[str, float]
"""The weight of each measure in a sum, and under `_CONSTANT` what is added to it."""


class Constraint(NamedTuple):
    """The sum of the measures' totals, each times its weight, is at most `limit`."""

    weights: dict[str, float]
    limit: float
    text: str
    place: Place


def constraints_of(spec: Spec) -> list[Constraint]:
    """Raises SpecError."""
    measures: Collection[str] = getattr(spec.mdp, "measures", ())
    place = spec.place / "solve" / "subject_to"
    return [_read(text, measures, spec, place / index) for index, text in enumerate(spec.solve.subject_to)]


def _read(text: str, measures: Collection[str], spec: Spec, place: Place) -> Constraint:
    syntax = parse(text, place, spec.limits)
    match syntax.tree:
        case ast.Compare(left, [ast.LtE()], [right]) | ast.Compare(right, [ast.GtE()], [left]):
            reader = _LinearReader(Evaluator(syntax, spec.limits), measures, spec.parameters)
        case _:
            forms = "write it as `lost <= 0.1` or `served >= 9`; a range or an equality takes two constraints"
            raise place.error("bad-constraint", "a constraint is one comparison, by `<=` or `>=`", forms)
    how = "declare it under `measures`, in an MDP of `kind: rules`"
    for name in free_names(syntax.tree):
        if name.id not in measures and name.id not in spec.parameters:
            hint = did_you_mean(name.id, [*measures, *spec.parameters], how)
            raise syntax.origin(name).error("unknown-measure", f"there is no measure or parameter `{name.id}`", hint)
    terms = _added(reader.terms(left), reader.terms(right), -1.0)
    limit = -terms.pop(_CONSTANT, 0.0)
    if not terms:
        raise place.error("bad-constraint", "this constraint names no measure", how)
    return Constraint(terms, limit, text.strip(), place)


def _added(first: _Terms, second: _Terms, factor: float) -> _Terms:
    return {name: first.get(name, 0.0) + factor * second.get(name, 0.0) for name in first | second}


class _LinearReader(NamedTuple):
    evaluator: Evaluator
    measures: Collection[str]
    parameters: Mapping[str, Any]

    def terms(self, node: ast.expr) -> _Terms:
        if self.is_number(node):
            return {_CONSTANT: self.number(node)}
        match node:
            case ast.Name(name):
                return {name: 1.0}
            case ast.UnaryOp(ast.USub(), operand):
                return _added({}, self.terms(operand), -1.0)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                return _added(self.terms(left), self.terms(right), 1.0 if isinstance(sign, ast.Add) else -1.0)
            case ast.BinOp(left, ast.Mult(), right) if self.is_number(left) or self.is_number(right):
                factor, rest = (left, right) if self.is_number(left) else (right, left)
                return _added({}, self.terms(rest), self.number(factor))
            case ast.BinOp(left, ast.Div(), right) if self.is_number(right) and self.number(right):
                return _added({}, self.terms(left), 1 / self.number(right))
        message = "a constraint may only add measures up, and multiply or divide them by numbers"
        hint = "write a share as `lost <= 0.02 * demand`"
        raise self.evaluator.syntax.origin(node).error("bad-constraint", message, hint)

    def is_number(self, node: ast.expr) -> bool:
        return not any(name.id in self.measures for name in free_names(node))

    def number(self, node: ast.expr) -> float:
        if not isinstance(value := self.evaluator.result(node, self.parameters), int | float):
            raise self.evaluator.syntax.origin(node).error("wrong-type", "expected a number here")
        return float(value)
