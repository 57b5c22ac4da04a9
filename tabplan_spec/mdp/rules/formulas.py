"""An agent's expressions: a value over the state, a schedule, a bonus, a priority, and a rule as a policy."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, SpecError, did_you_mean
from tabplan_spec.mdp.rules.domains import Domain, Domains, listed_names, mixed_radix, require_variables
from tabplan_spec.mdp.rules.form import RulesForm
from tabplan_spec.mdp.tables import Space, Variable
from tabplan_spec.spec.expressions.arithmetic import clip
from tabplan_spec.spec.expressions.builder import ONE, ZERO, Builder
from tabplan_spec.spec.expressions.checking import Scope, builder_of, check
from tabplan_spec.spec.expressions.containers import item_at
from tabplan_spec.spec.expressions.datatypes import FLOAT, INT, ListOf
from tabplan_spec.spec.expressions.draws import as_probability
from tabplan_spec.spec.expressions.float_promotion import promoted
from tabplan_spec.spec.expressions.ground_names import GROUND_NAME, parse_with
from tabplan_spec.spec.expressions.syntax import Syntax, as_quoted, free_names, parse
from tabplan_spec.spec.expressions.tree import (
    FaultMessage,
    Node,
    Origin,
    in_order,
    in_turn,
    literal,
    paying,
    substituted,
)
from tabplan_spec.spec.slots import BONUS_VARIABLES, SCHEDULE_VARIABLES

if TYPE_CHECKING:
    from tabplan_spec.jit.programs import Formula

OF_STATE = ("state", "period")
_KEEP_TO_ALLOWED = "make the rule keep to `allowed`, with `min` or with `a if condition else b`"
_NO_VARIABLES = Space(())
_CLOCKS = Space(tuple(map(Variable, SCHEDULE_VARIABLES)))
_COUNTS = Space(tuple(map(Variable, BONUS_VARIABLES)))


@dataclass(frozen=True, eq=False)
class CheckedFormula:
    """Making one checks every name and type. It is compiled when a part is asked for."""

    tree: Node
    states: Space
    """The codes that it is to be given."""
    actions: Space
    place: Place
    limits: Limits

    def part(self) -> Formula:
        """A new one, with its own scratch: each thread needs one."""
        from tabplan_spec.jit.codegen.compiler import Program
        from tabplan_spec.jit.programs import Formula

        program = Program({"formula": self.tree}, self.place)
        memory = program.layout.memory(self.states.width + self.actions.width, self.limits)
        scratch = np.zeros(self.actions.width or _COUNTS.width + 1, np.int64)
        return Formula(memory, np.zeros(1), scratch, program.addresses["formula"])

    def error(self, part: Formula) -> SpecError:
        from tabplan_spec.jit.codegen.layout import Layout
        from tabplan_spec.mdp.rules.faults import fault_error, in_full

        return fault_error(
            part, Layout({"formula": self.tree}), self.states, partial(in_full, self.actions), self.place
        )


def schedule_formula(
    text: str, parameters: Mapping[str, Any], place: Place, limits: Limits = Limits()
) -> CheckedFormula:
    """For `Formula.scheduled`. A value outside 0 to 1 is a fault."""
    at = builder_of(syntax := parse(text, place, limits))
    value = check(syntax, Scope(parameters, Domains.of_space(_CLOCKS, place).values("state")), known=["state"])
    outside = FaultMessage("out-of-range", "$it is $a, and must be from 0 to 1", "keep it inside with `min` or `clip`")
    bounded = clip(at, as_probability(at, value, outside), ZERO, ONE)
    return CheckedFormula(paying(bounded), _CLOCKS, _NO_VARIABLES, place, limits)


def pair_formula(
    text: str, parameters: Mapping[str, Any], place: Place, limits: Limits = Limits(), *, has_error: bool = False
) -> CheckedFormula:
    """For `Formula.of_pair`: a bonus or, if it `has_error` to go by, a priority."""
    at = builder_of(syntax := parse(text, place, limits))
    names = Domains.of_space(_COUNTS, place).values("state")
    if has_error:
        names["error"] = at.node("input", FLOAT, literal(_COUNTS.width), value="state", reads="state")
    for name in free_names(syntax.tree):
        if name.id in names and name.id in parameters:
            clash = "is both a parameter and a variable here"
            raise syntax.origin(name).about("reserved-name", clash, "give the parameter another name")
        if name.id not in names and name.id not in parameters:
            known = f"this expression may use {', '.join(f'`{each}`' for each in names)} and the parameters"
            hint = did_you_mean(name.id, [*names, *parameters], known)
            raise syntax.origin(name).about("unknown-name", "is not known here", hint)
    value = check(syntax, Scope(promoted(parameters, [syntax.tree], [], {}), names), known=["state"])
    return CheckedFormula(paying(at.real(value)), _COUNTS, _NO_VARIABLES, place, limits)


def parse_value(
    text: str, domain: Domain, place: Place, parameters: Container[str], limits: Limits, names: Iterable[str] = ()
) -> Syntax:
    """An expression for a variable. One of its names may stand alone, even if it is no identifier."""
    is_name = text in domain.names and not (text.isidentifier() and text in parameters)
    return as_quoted(text, place) if is_name else parse_with(names, text, place, limits)


@dataclass(frozen=True)
class FormulaScope:
    """What formulas over the states of one MDP can name. Its methods check a formula."""

    scope: Scope
    states: Space
    action: Domains
    limits: Limits
    form: RulesForm | None = None

    @classmethod
    def of_rules(cls, form: RulesForm, states: Space, limits: Limits) -> FormulaScope:
        """`states` lacks the period if the formulas are for a table that serves for all periods."""
        names, at = form.names, Builder(Origin(form.place))
        if form.ground_actions:
            listed = (name for order in listed_names(form.state, form.action) for name in order)
            names = {name: at.data(name) for name in listed if not name.isidentifier() and GROUND_NAME.fullmatch(name)}
        scope = scope_of(form.state, form.action, form.parameters, {**names, **form.names}, form.place)
        return cls(scope, states, form.action, limits, form)

    def leaf(self, text: str, place: Place) -> CheckedFormula:
        """For `Formula.value_in`. The value is as written: where the MDP has costs, it is a cost."""
        syntax = parse_with(self.scope.names, text, place, self.limits)
        value = builder_of(syntax).real(self._checked(syntax))
        return CheckedFormula(paying(value), self.states, _NO_VARIABLES, place, self.limits)

    def rule(self, rule: Mapping[str, str], place: Place) -> CheckedFormula:
        """For `Formula.action_in`; `place` is that of the mapping. Only for rules is its result an action's index."""
        require_variables(rule, self.action, "action", place, all_of_them=True)
        steps = []
        for domain in self.action:
            name = domain.variable.name
            syntax = parse_value(rule[name], domain, place / name, self.scope.parameters, self.limits, self.scope.names)
            steps.append(self.action.store(domain, domain.encode(builder_of(syntax), self._checked(syntax))))
        result = _index_if_allowed(Builder(Origin(place)), self.form) if self.form else ZERO
        return CheckedFormula(in_turn(*steps, result), self.states, self.action.space, place, self.limits)

    def _checked(self, syntax: Syntax) -> Node:
        lacks_period = self.form and self.states.width < self.form.state.space.width
        return check(syntax, self.scope, ("state",) if lacks_period else OF_STATE)


def scope_of(
    state: Domains, action: Domains, parameters: Mapping[str, Any], others: Mapping[str, Node], place: Place
) -> Scope:
    at, orders = Builder(Origin(place)), listed_names(state, action)
    listed = (name for order in orders for name in order if name.isidentifier() and name not in parameters)
    return Scope(parameters, {**{name: at.data(name) for name in listed}, **state.values("state"), **others}, orders)


def _index_if_allowed(at: Builder, form: RulesForm) -> Node:
    """The index of the action that was stored, as `Domains.combinations` numbers them."""
    index = ZERO
    for domain in form.action:
        extended = partial(mixed_radix, at, low=domain.low, high=domain.high)
        codes = form.action.codes(domain, "action")
        index = at.fold(codes, extended, index) if codes.type == ListOf(INT) else extended(index, codes)
    if not (allowed := form.allowed):
        return index
    if form.ground_actions:  # only the index was stored, so the action variables are looked up by it
        row = item_at(at, at.node("data", ListOf(ListOf(INT)), value=form.action_codes.tolist()), index)
        inputs = [node for node in in_order([allowed]) if node.op in ("input", "inputs") and node.value == "action"]
        read = {"input": "index", "inputs": "slice"}
        from_row = {node: at.node(read[node.op], node.type, row, *node.args) for node in inputs}
        (allowed,) = substituted([allowed], from_row)
    refused = FaultMessage("action-not-allowed", "the rule gives $action, which is not allowed", _KEEP_TO_ALLOWED)
    return at.require(allowed, index, refused)
