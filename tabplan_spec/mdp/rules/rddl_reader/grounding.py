"""From an RDDL domain and instance to the typed form of rules, with a state variable for each ground state fluent."""

import math
from collections.abc import Mapping
from typing import Any

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.textfile import TextFile
from tabplan_spec.mdp.rules.domains import Domain, Domains
from tabplan_spec.mdp.rules.form import RulesForm
from tabplan_spec.mdp.rules.rddl_reader import folding
from tabplan_spec.mdp.rules.rddl_reader.actions import ActionFluent, Actions
from tabplan_spec.mdp.rules.rddl_reader.constraints import Ranges, conjuncts, narrow
from tabplan_spec.mdp.rules.rddl_reader.declarations import Declarations, Fluent, Ground, Objects
from tabplan_spec.mdp.rules.rddl_reader.folding import Value, node_of
from tabplan_spec.mdp.rules.rddl_reader.parsing import Term, parse
from tabplan_spec.mdp.rules.rddl_reader.sharing import with_repeats_named
from tabplan_spec.mdp.rules.rddl_reader.terms import TermChecker
from tabplan_spec.mdp.tables.names import Variable
from tabplan_spec.mdp.tables.objective import settings
from tabplan_spec.spec import Spec
from tabplan_spec.spec.expressions.builder import Builder
from tabplan_spec.spec.expressions.datatypes import BOOL, INT
from tabplan_spec.spec.expressions.tree import FaultMessage, Node, in_order, in_turn, literal, substituted
from tabplan_spec.spec.mdps import FileMdp

_WIDEST = 2**31 - 1
"""An integer state fluent stays within this, on a side where no invariant bounds it."""
_BROKEN = FaultMessage("broken-invariant", "the invariant $it does not hold", "correct the cpfs, or `init-state`")
_OUTSIDE = "keep it inside with `min` and `max`, add a precondition, or widen its `state-invariants`"


def read_rddl(spec: Spec) -> RulesForm:
    mdp, place = spec.mdp, spec.place / "mdp"
    assert isinstance(mdp, FileMdp)
    blocks = {}
    for key, name in (("path", mdp.path), ("instance", mdp.instance)):
        if name is not None:
            path = spec.file(name, place / key)
            spec.limits.check("spec_bytes", path.stat().st_size, place / key)
            blocks[key] = parse(TextFile.in_any_encoding(path), place / key)
    if "instance" in blocks:  # it takes the place of one that the domain's file holds
        blocks["path"] = [block for block in blocks["path"] if block.kind != "instance"]
    declared = Declarations([block for each in blocks.values() for block in each], place)
    try:
        return _form(declared, spec)
    except RecursionError:
        message, hint = "the expressions are too deeply nested", "write a run of like terms as one `sum_` or `switch`"
        raise declared.domain.origin.error("over-limit", message, hint) from None


class _Grounder:
    """The value of every ground fluent, given the nodes that read the state and the action."""

    def __init__(self, declared: Declarations, inputs: Mapping[Ground, Value], limits: Limits) -> None:
        self.declared, self.inputs = declared, inputs
        self.checker = TermChecker(declared, self.value, limits)
        self._cpfs, self._computed, self._open = {}, dict[Ground, Value](), set[Ground]()
        for fluent in declared.fluents.values():
            if fluent.cpf:
                scope = dict(zip(fluent.variables, fluent.parameters, strict=True))
                self._cpfs[fluent] = self.checker.check(fluent.cpf, scope, fluent.object_type)

    def value(self, fluent: Fluent, objects: Objects, is_next: bool = False) -> Value:
        ground = fluent, objects
        if fluent.role == "non-fluent":
            return self.declared.value(fluent, objects)
        if ground in self.inputs and not is_next:
            return self.inputs[ground]
        if ground not in self._computed:
            self._computed[ground] = self._compute(fluent, objects)
        return self._computed[ground]

    def _compute(self, fluent: Fluent, objects: Objects) -> Value:
        assert fluent.cpf
        name, at = self.declared.name(fluent, objects), Builder(fluent.cpf.origin)
        if (fluent, objects) in self._open:
            raise at.origin.error("circular", f"the value of `{name}` depends on itself")
        self._open.add((fluent, objects))
        self.checker.count(1, at.origin)
        value = self._cpfs[fluent].ground(dict(zip(fluent.variables, objects, strict=True)))
        node = node_of(value)
        if fluent.type == "bool" and node.type is not BOOL:
            node = at.truth(Domain.listed(name, (False, True), at.origin.place).encode(at, node))
        elif fluent.type == "int":
            node = at.whole(node)
        if node.is_known or node.op == "input":
            return node.value if node.is_known else node
        # The draws that it shares are made first, or their code would be written again in each branch that reads them.
        steps = [step for step in in_order([node], _above_steps) if step.op == "let" and step.is_random]
        return at.node("let", node.type, in_turn(*steps, node) if steps else node, value=name)

    def number(self, term: Term) -> Value:
        return self.checker.check(term, {}).ground({})

    def conditions(self, terms: list[Term], reads: set[str]) -> list[Node]:
        """The ground conditions that all have to hold, but for those that the non-fluents make true."""
        found = []
        for term in terms:
            if (holds := folding.truth(Builder(term.origin), self.number(term))) is False:
                raise term.origin.about("broken-invariant", "never holds in this instance", "correct its non-fluents")
            if isinstance(holds, Node):
                self.require_reads(holds, term, reads)
                found += conjuncts(holds)
        return found

    def require_reads(self, node: Node, term: Term, reads: set[str]) -> None:
        following = {value for (fluent, _), value in self._computed.items() if fluent.role == "state-fluent"}
        if node.reads - reads or any(each.op == "let" and each in following for each in in_order([node])):
            what = " and the ".join(sorted(reads, reverse=True))
            raise term.origin.about("wrong-type", f"may depend only on the present {what}, and draw nothing")


def _above_steps(node: Node) -> tuple[Node, ...]:
    return node.args if node.is_random and node.op != "let" else ()


def _form(declared: Declarations, spec: Spec) -> RulesForm:
    domain, limits, objective = declared.domain, spec.limits, _objective(declared, spec)
    for fluent in declared.fluents.values():
        if fluent.role in ("state-fluent", "action-fluent"):
            limits.check("ground_fluents", declared.count(fluent.parameters), fluent.origin.place, "use fewer objects")
    states, actions = list(declared.groundings("state-fluent")), list(declared.groundings("action-fluent"))
    if not states:
        raise domain.origin.error("missing-key", "there is no state fluent, or none with any objects")
    reads = {**_inputs(declared, states, "state"), **_inputs(declared, actions, "action")}

    # The constraints are grounded first with a variable for each action fluent, to find out which actions there are.
    grounder = _Grounder(declared, reads, limits)
    invariants = grounder.conditions(domain.listed("invariants"), {"state"})
    conditions = grounder.conditions(domain.listed("preconds"), {"state", "action"})
    for each in grounder.conditions(domain.listed("constraints"), {"state", "action"}):
        (conditions if "action" in each.reads else invariants).append(each)
    ranges: Ranges = {node: _range(declared, fluent) for (fluent, _), node in reads.items()}
    integers = {node for (fluent, _), node in reads.items() if fluent.type == "int"}
    narrow(ranges, invariants, integers & {reads[each] for each in states})
    narrow(ranges, conditions, integers & {reads[each] for each in actions})
    state = Domains(tuple(_state_domain(declared, each, ranges[reads[each]]) for each in states))
    fluents = [_action_fluent(declared, each, reads[each], ranges[reads[each]]) for each in actions]
    concurrency = declared.instance.sections.get("max_nondef_actions")
    most = concurrency.value if concurrency and concurrency.value != "pos-inf" else math.inf
    listed = Actions(fluents, conditions, ranges, most, limits, (concurrency or declared.instance).origin.place)

    action_values = {each: listed.value(index) for index, each in enumerate(actions)}
    grounder = _Grounder(declared, {**reads, **action_values}, limits)
    left = [each for each in conditions if each not in listed.settled]
    left = substituted(left, {reads[each]: node_of(value) for each, value in action_values.items()})
    at, reward = Builder(domain.origin), domain.required("reward").value
    variables = {each.variable.name: (each, ground) for each, ground in zip(state, states, strict=True)}
    following = [_next(grounder, *each) for each in variables.values()]
    *following, paid = with_repeats_named([*following, Builder(reward.origin).real(node_of(grounder.number(reward)))])
    return RulesForm(
        state_variables=state,
        action_variables=listed.variables,
        ground_actions=listed.ground(),
        start={name: _start(declared, *each) for name, each in variables.items()},
        next=dict(zip(variables, following, strict=True)),
        allowed=node_of(folding.conjunction(at, *left)) if left else None,
        terminal=_terminal(grounder, invariants),
        reward=paid,
        parameters=spec.parameters,
        **objective,
    )


def _objective(declared: Declarations, spec: Spec) -> dict[str, Any]:
    """The spec's own discount and horizon replace the instance's."""
    horizon, discount = map(declared.instance.sections.get, ("horizon", "discount"))
    if horizon and isinstance(horizon.value, int) and not 0 < horizon.value <= _WIDEST:
        raise horizon.origin.error("bad-number", f"the horizon must be from 1 to {_WIDEST:,}, or `pos-inf`")
    if discount and discount.value > 1:
        raise discount.origin.error("bad-number", "the discount must be from 0 to 1")
    steps = horizon.value if horizon and isinstance(horizon.value, int) else None
    objective = settings(spec, discount=discount.value if discount else 1.0 if steps else None, horizon=steps)
    if objective["horizon"] and (period := declared.fluents.get("period")) and period.role == "state-fluent":
        raise period.origin.error("bad-name", "`period` is the name of the step's number in a state", "rename it")
    return objective


def _range(declared: Declarations, fluent: Fluent) -> tuple[float, float]:
    if fluent.type == "int":
        return -math.inf, math.inf
    return 0, 1 if fluent.type == "bool" else len(declared.types[fluent.type]) - 1


def _inputs(declared: Declarations, grounds: list[Ground], vector: str) -> dict[Ground, Node]:
    nodes = {}
    for position, (fluent, objects) in enumerate(grounds):
        at = Builder(fluent.origin)
        code = at.node("input", INT, literal(position), value=vector, reads=vector)
        nodes[fluent, objects] = at.truth(code) if fluent.type == "bool" else code
    return nodes


def _domain(declared: Declarations, ground: Ground, low: float, high: float) -> Domain:
    fluent, name = ground[0], declared.name(*ground)
    if fluent.type == "int":
        return Domain(Variable(name), int(low), int(high), fluent.origin.place)
    labels = (False, True) if fluent.type == "bool" else declared.labels[fluent.type]
    return Domain.listed(name, labels, fluent.origin.place)


def _state_domain(declared: Declarations, ground: Ground, ends: tuple[float, float]) -> Domain:
    return _domain(declared, ground, max(ends[0], -_WIDEST), min(ends[1], _WIDEST))


def _action_fluent(declared: Declarations, ground: Ground, node: Node, ends: tuple[float, float]) -> ActionFluent:
    fluent, default = ground[0], int(declared.value(*ground))
    if not all(map(math.isfinite, ends)):
        hint = f"bound it on both sides under `action-preconditions`, as in `{fluent.name} >= 0;`"
        raise fluent.origin.error("bad-variable", f"`{declared.name(*ground)}` has no end of values", hint)
    return ActionFluent(_domain(declared, ground, *ends), default, node)


def _start(declared: Declarations, domain: Domain, ground: Ground) -> Node:
    if not domain.low <= (code := int(declared.value(*ground))) <= domain.high:
        message = f"`{domain.variable.name}` starts at {code}, outside its range {domain.low}..{domain.high}"
        raise ground[0].origin.error("out-of-range", message, "correct `init-state`, or the `state-invariants`")
    return literal(code)


def _next(grounder: _Grounder, domain: Domain, ground: Ground) -> Node:
    assert ground[0].cpf
    at = Builder(ground[0].cpf.origin)
    code = at.number(node_of(grounder.value(*ground, is_next=True)))
    if ground[0].type != "int":
        return code
    return at.between(code, literal(domain.low), literal(domain.high), domain.out_of_range(_OUTSIDE))


def _terminal(grounder: _Grounder, invariants: list[Node]) -> Node:
    """It is asked of every state that is reached, so it tests the invariants too."""
    declared, ends = grounder.declared, []
    horizon = declared.instance.sections.get("horizon")
    until = [horizon.value] if horizon and isinstance(horizon.value, Term) else []
    for term in [*declared.domain.listed("terminals"), *until]:
        ends.append(grounder.number(term))
        grounder.require_reads(node_of(ends[-1]), term, {"state"})
    terminal = node_of(folding.disjunction(Builder(declared.domain.origin), *ends))
    tests = [Builder(each.origin).require(each, literal(0), _BROKEN) for each in invariants]
    return in_turn(*tests, terminal) if tests else terminal
