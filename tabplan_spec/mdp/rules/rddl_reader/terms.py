"""Checks the names and types of an RDDL expression once, and gives a function that grounds it for any objects."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple, Protocol

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import did_you_mean
from tabplan_spec.mdp.rules.rddl_reader import folding
from tabplan_spec.mdp.rules.rddl_reader.declarations import Declarations, Fluent, Objects
from tabplan_spec.mdp.rules.rddl_reader.folding import Operation, Value
from tabplan_spec.mdp.rules.rddl_reader.parsing import Term
from tabplan_spec.spec.expressions.builder import Builder
from tabplan_spec.spec.expressions.tree import Node, Origin

Scope = Mapping[str, str]
"""The type of each variable."""
Binding = dict[str, int]
"""The object that each variable stands for."""
_NEUTRAL = {"sum": 0, "exists": 0, "prod": 1, "forall": 1}
_CHAINS = ("+", "*", "^", "&", "|")


class Checked(NamedTuple):
    type: str | None
    """A type of objects, or None for a number or a truth."""
    ground: Callable[[Binding], Value]
    variables: frozenset[str] = frozenset()
    """Those that it depends on."""
    draws: bool = False


class FluentValues(Protocol):
    def __call__(self, fluent: Fluent, objects: Objects, is_next: bool, /) -> Value: ...


class TermChecker:
    def __init__(self, declared: Declarations, value_of: FluentValues, limits: Limits) -> None:
        self.declared, self.value_of, self.limits = declared, value_of, limits
        self.groundings = 0

    def check(self, term: Term, scope: Scope, kind: str | None = None) -> Checked:
        """A term that has to be of the given type of objects; by default, a number or a truth."""
        checked = self._any(term, scope, kind)
        if checked.type != kind:
            found, wanted = (
                f"of the type `{each}`" if each else "a number or a truth" for each in (checked.type, kind)
            )
            raise term.origin.about("wrong-type", f"is {found}, and has to be {wanted}")
        return checked

    def _any(self, term: Term, scope: Scope, likely: str | None = None) -> Checked:
        """Two types may share a value, such as `@low`. It is then taken to be of the `likely` one."""
        match term.op:
            case "number" | "boolean":
                number = term.args if abs(term.args) < 2**63 else float(str(term.args))
                return Checked(None, lambda _: number)
            case "pvar_expr":
                return self._name(term, scope, likely)
            case "if":
                return self._if(term, scope, likely)
            case "switch":
                return self._switch(term, scope, likely)
            case "func":
                return self._function(term, scope)
            case "randomvar":
                return self._distribution(term, scope, likely)
            case "randomvector" if term.args[0] == "Multinomial":
                return self._multinomial(term, scope)
            case "==" | "~=":
                first, second = sorted(term.args, key=self._is_object)
                left = self._any(first, scope)
                return _applied(folding.OPERATORS[term.op], term, [left, self.check(second, scope, left.type)])
            case symbol if symbol in folding.OPERATORS:
                operands = _chain(term, [symbol]) if symbol in _CHAINS and len(term.args) > 1 else term.args
                return _applied(folding.OPERATORS[symbol], term, [self.check(each, scope) for each in operands])
            case name if name in folding.AGGREGATIONS:
                return self._aggregation(folding.AGGREGATIONS[name], term, term.args[:-1], term.args[-1], scope)
        if term.op == "pyfunc":
            raise term.origin.about("unsupported", "calls Python, and a model never runs code")
        hint = did_you_mean(term.op, folding.AGGREGATIONS, "matrices and real-valued random vectors are not read")
        raise term.origin.about("unsupported", "is not an operation that tabplan knows", hint)

    def _is_object(self, term: Term) -> bool:
        name = term.args[0].removesuffix("'") if term.op == "pvar_expr" and term.args[1] is None else "?"
        return not name.startswith("?") and name not in self.declared.fluents

    def _name(self, term: Term, scope: Scope, likely: str | None) -> Checked:
        name, origin = term.args[0], term.origin
        if name.startswith("?"):
            if name not in scope:
                hint = did_you_mean(
                    name, scope, "bind it in the head of the cpf, or with `sum_`, `exists_` or the like"
                )
                raise origin.about("unknown-name", "stands for nothing here", hint)
            return Checked(scope[name], itemgetter(name), frozenset([name]))
        if self._is_object(term):
            spellings = {name.removeprefix("@"), "@" + name.removeprefix("@")}
            kinds = [kind for kind, objects in self.declared.types.items() if any(map(objects.__contains__, spellings))]
            if kind := likely if likely in kinds or (likely and name[0] == "@") else next(iter(kinds), None):
                position = self.declared.position(name, kind, origin)
                return Checked(kind, lambda _: position)
            if name.startswith("@"):
                raise origin.about("unknown-name", "is not a value of any type")
        return self._fluent(term, scope)

    def _fluent(self, term: Term, scope: Scope) -> Checked:
        name, arguments = term.args[0], term.args[1] or ()
        fluent, is_next = self.declared.fluent(name.removesuffix("'"), len(arguments), term.origin), name.endswith("'")
        if is_next and fluent.role != "state-fluent":
            raise term.origin.about("wrong-type", "has a `'`, and only a state fluent has a next value")

        def read(at: Builder, *objects: Value) -> Value:
            for index, each in enumerate(objects):
                if isinstance(each, Node):  # an argument that is itself a fluent
                    cases = self.declared.types[fluent.parameters[index]].values()
                    options = [read(at, *objects[:index], case, *objects[index + 1 :]) for case in cases]
                    return folding.selection(at, each, options)
            return self.value_of(fluent, objects, is_next)  # type: ignore[arg-type]

        def read_once(at: Builder, *objects: Value) -> Value:
            return folding.shared(at, objects, partial(read, at))

        parts = [self.check(each, scope, kind) for each, kind in zip(arguments, fluent.parameters, strict=True)]
        return _applied(read_once, term, parts, fluent.object_type)

    def _alternatives(self, terms: Sequence[Term], scope: Scope, likely: str | None) -> list[Checked]:
        """Terms that have to be of one type."""
        first = min(terms, key=self._is_object)
        checked = self._any(first, scope, likely)
        return [checked if term is first else self.check(term, scope, checked.type) for term in terms]

    def _if(self, term: Term, scope: Scope, likely: str | None) -> Checked:
        at, test = Builder(term.origin), self.check(term.args[0], scope)
        then, otherwise = self._alternatives(term.args[1:], scope, likely)

        def ground(binding: Binding) -> Value:
            if isinstance(holds := test.ground(binding), Node):
                return folding.choice(at, holds, then.ground(binding), otherwise.ground(binding))
            return (then if holds else otherwise).ground(binding)

        return _remembered(then.type, ground, [test, then, otherwise])

    def _switch(self, term: Term, scope: Scope, likely: str | None) -> Checked:
        subject, cases = self._any(term.args[0], scope), {}
        if subject.type is None:
            raise term.args[0].origin.about("wrong-type", "is a number or a truth, and `switch` needs an object")
        for word, case in term.args[1:]:
            label, body = case if word == "case" else (None, case)
            position = label and self.declared.position(label.origin.quote, subject.type, label.origin)
            if position in cases:
                raise (label or body).origin.error("duplicate-key", "the `switch` has this case already")
            cases[position] = body
        checked = dict(zip(cases, self._alternatives(list(cases.values()), scope, likely), strict=True))
        options = []
        for name, position in self.declared.types[subject.type].items():
            if position not in checked and None not in checked:
                raise term.origin.error("missing-key", f"the `switch` has no case for `{name}`", "add it, or `default`")
            options.append(checked[position if position in checked else None])

        def select(at: Builder, position: Value, *values: Value) -> Value:
            return folding.selection(at, position, values)

        return _applied(select, term, [subject, *options], next(iter(checked.values())).type)

    def _function(self, term: Term, scope: Scope) -> Checked:
        name, arguments = term.args
        if name not in folding.FUNCTIONS:
            raise term.origin.error(
                "unknown-name", f"there is no function `{name}`", did_you_mean(name, folding.FUNCTIONS)
            )
        count, function = folding.FUNCTIONS[name]
        if len(arguments) != count:
            raise term.origin.error("wrong-type", f"`{name}` takes {'one argument' if count == 1 else 'two arguments'}")
        return _applied(function, term, [self.check(each, scope) for each in arguments])

    def _distribution(self, term: Term, scope: Scope, likely: str | None) -> Checked:
        name, arguments = term.args
        discrete = partial(folding.discrete, is_normalised=name.startswith("Discrete"))
        if name in ("KronDelta", "DiracDelta"):
            return self._any(arguments[0], scope, likely)
        if name in ("Discrete(p)", "UnnormDiscrete(p)"):
            return self._aggregation(discrete, term, arguments[:-1], arguments[-1][0], scope)
        if name in ("Discrete", "UnnormDiscrete"):
            kind, weights = arguments[0][1], dict[int, Term]()
            for _, (label, weight) in arguments[1:]:
                if not isinstance(weight, Term):
                    raise term.origin.error("unsupported", "`otherwise` is not read", "write the probability out")
                if weights.setdefault(self.declared.position(label, kind, term.origin), weight) is not weight:
                    raise weight.origin.error("duplicate-key", f"`{label}` is given two probabilities", "keep one")
            zero = Term("number", 0, term.origin)
            parts = [self.check(weights.get(each, zero), scope) for each in self.declared.types[kind].values()]
            return _applied(discrete, term, parts, kind, draws=True)
        if name not in folding.DISTRIBUTIONS:
            hint = f"use one of {', '.join(folding.DISTRIBUTIONS)}, Multinomial, Discrete or UnnormDiscrete"
            raise term.origin.error("real-valued", f"`{name}` is not a discrete distribution that tabplan has", hint)
        return _applied(folding.DISTRIBUTIONS[name], term, [self.check(each, scope) for each in arguments], draws=True)

    def _multinomial(self, term: Term, scope: Scope) -> Checked:
        """`Multinomial[?c](N, P(_))` is the count for `?c`, from one draw for each binding of the other variables."""
        at, (variables, (trials, chances)) = Builder(term.origin), term.args[1]
        if len(variables) != 1 or variables[0] not in scope or list(chances[1][1] or ()).count("_") != 1:
            hint = "write `Multinomial[?c](N, P(_))`, where `?c` is a variable of the cpf and `_` runs over its type"
            raise term.origin.about("wrong-type", "needs one variable, and one `_` in its probabilities", hint)

        def as_term(name: str, arguments: Sequence[str] | None = None) -> Term:
            terms = [*map(as_term, arguments)] if arguments else None
            return Term("pvar_expr", ("?_" if name == "_" else name, terms), at.origin)

        others = {name: kind for name, kind in scope.items() if name != variables[0]}
        count = self.check(as_term(*trials[1]), others)
        chance = self.check(as_term(*chances[1]), {**others, "?_": scope[variables[0]]})
        drawn: dict[Objects, list[Value]] = {}

        def ground(binding: Binding) -> Value:
            if (key := tuple(binding[name] for name in others)) not in drawn:
                objects = self.declared.types[scope[variables[0]]].values()
                probabilities = [chance.ground({**binding, "?_": each}) for each in objects]
                drawn[key] = folding.multinomial(at, count.ground(binding), *probabilities)
            return drawn[key][binding[variables[0]]]

        return Checked(None, ground, frozenset(scope), draws=True)

    def _aggregation(
        self, combine: Operation, term: Term, heads: Sequence[tuple[str, tuple[str, str]]], body: Term, scope: Scope
    ) -> Checked:
        """Objects are tried one variable at a time, and dropped as soon as a guard of the body is false for them."""
        own, at = dict(head for _, head in heads), Builder(term.origin)
        sizes = {name: len(self.declared.objects(kind, term.origin)) for name, kind in own.items()}
        picks_object = term.op in ("argmin", "argmax", "randomvar")
        if len(own) < len(heads) or (picks_object and len(own) > 1):
            raise term.origin.about("wrong-type", "takes one variable" if picks_object else "binds a variable twice")
        if picks_object and not all(sizes.values()):
            raise term.origin.about("no-value", "has no value: its type has no objects")
        item = self.check(body, {**scope, **own})
        guards = [self.check(guard, {**scope, **own}) for guard in _guards(body, _NEUTRAL.get(term.op))]
        levels, unbound = [], set(own)
        for name in own:
            unbound.remove(name)
            levels.append((name, [guard.ground for guard in guards if not guard.variables & unbound]))
            guards = [guard for guard in guards if guard.variables & unbound]

        def items(binding: Binding, depth: int) -> Iterator[Value]:
            name, tests = levels[depth]
            self.count(sizes[name], term.origin)
            for each in range(sizes[name]):
                binding[name] = each
                if all(test(binding) for test in tests):
                    yield from items(binding, depth + 1) if depth + 1 < len(levels) else [item.ground(binding)]

        kind = next(iter(own.values())) if picks_object else None
        inner = item._replace(variables=item.variables.difference(own), draws=item.draws or term.op == "randomvar")
        return _remembered(kind, lambda binding: combine(at, *items(dict(binding), 0)), [inner])

    def count(self, groundings: float, origin: Origin) -> None:
        self.groundings += int(min(groundings, 1e18))
        if self.groundings > self.limits.groundings:
            self.limits.check("groundings", self.groundings, origin.place, "use fewer objects", origin.span)


def _chain(term: Term, symbols: Sequence[str]) -> list[Term]:
    """The operands of `a + b + c`, however long it is."""
    operands, waiting = [], [term]
    while waiting:
        if (each := waiting.pop()).op in symbols:
            waiting += reversed(each.args)
        else:
            operands.append(each)
    return operands


def _guards(body: Term, neutral: int | None) -> list[Term]:
    """The fluents that make the body the `neutral` element of its aggregation, if one is false."""
    if body.op == "if" and body.args[2].op in ("number", "boolean") and body.args[2].args == neutral:
        return _guards(body.args[0], 0)
    if body.op == "=>" and neutral == 1:
        return _guards(body.args[0], 0)
    factors = _chain(body, ("^", "&", "*")) if neutral == 0 else []
    return [factor for factor in factors if factor.op == "pvar_expr"]


def _applied(
    operation: Operation, term: Term, parts: Sequence[Checked], kind: str | None = None, *, draws: bool = False
) -> Checked:
    at, grounds = Builder(term.origin), [part.ground for part in parts]
    return _remembered(kind, lambda binding: operation(at, *[each(binding) for each in grounds]), parts, draws)


def _remembered(
    kind: str | None, ground: Callable[[Binding], Value], parts: Sequence[Checked], draws: bool = False
) -> Checked:
    """A term is grounded once for each binding of its own variables, unless it draws: each grounding draws anew."""
    variables = frozenset[str]().union(*(part.variables for part in parts))
    if draws or any(part.draws for part in parts):
        return Checked(kind, ground, variables, True)
    key_of = itemgetter(*variables) if variables else lambda _: None
    known: dict[object, Value] = {}

    def once(binding: Binding) -> Value:
        if (key := key_of(binding)) not in known:
            known[key] = ground(binding)
        return known[key]

    return Checked(kind, once, variables)
