"""From the text of a spec's rules to their typed form: parsing each expression, and checking its names and types."""

import ast
import graphlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tabplan_spec.core.problems import Place, Problem, SpecError
from tabplan_spec.mdp.rules.domains import Domain, Domains, listed_names, require_variables
from tabplan_spec.mdp.rules.form import RulesForm
from tabplan_spec.mdp.rules.formulas import OF_STATE, parse_value
from tabplan_spec.mdp.rules.spec_reader.declarations import read_actions, read_domains
from tabplan_spec.mdp.rules.spec_reader.whole_draws import refuse_continuous_uses
from tabplan_spec.spec import Spec
from tabplan_spec.spec.expressions import check_name
from tabplan_spec.spec.expressions.arithmetic import negative
from tabplan_spec.spec.expressions.builder import FALSE, ONE, Builder
from tabplan_spec.spec.expressions.checking import Scope, builder_of, check
from tabplan_spec.spec.expressions.float_promotion import promoted
from tabplan_spec.spec.expressions.syntax import Syntax, free_names, parse
from tabplan_spec.spec.expressions.tree import Node, Origin, literal
from tabplan_spec.spec.mdps import RulesMdp

_OF_TRANSITION = (*OF_STATE, "action", "next", "draw")
_AMOUNTS = ("reward", "cost", "final_reward", "final_cost")


def read_form(spec: Spec) -> RulesForm:
    return _Reader(spec).read()


class _Reader:
    def __init__(self, spec: Spec) -> None:
        assert isinstance(spec.mdp, RulesMdp)
        self.spec, self.mdp, self.place = spec, spec.mdp, spec.place / "mdp"
        self._problems: list[Problem] = []
        self.own = read_domains(self.mdp.state, spec, self.place / "state")
        self.action = read_actions(self.mdp.action, spec, self.place / "action")
        self.state = self.own.with_period(self.mdp.horizon, self.place)
        self._declared_action = self.action if self.mdp.action else Domains(())
        self.names = {**self.state.values("state"), **self._declared_action.values("action"), **self._listed_names()}
        self._parsed = self._parse()
        self._steps = _steps_in_order(self._parsed)
        self.scope = Scope(self._parameters(), self.names, listed_names(self.state, self.action))
        self.next: dict[str, Node] = {}

    def read(self) -> RulesForm:
        """Checks everything that it can, and raises all the problems together."""
        mdp = self.mdp
        self._check_steps()
        start = self._start()
        allowed = self._condition("allowed", (*OF_STATE, "action"))
        terminal = self._condition("terminal", OF_STATE) or FALSE
        reward = self._amount("reward", _OF_TRANSITION) or self._amount("cost", _OF_TRANSITION) or literal(0.0)
        final_reward = self._amount("final_reward", OF_STATE) or self._amount("final_cost", OF_STATE)
        costs = mdp.cost is not None or mdp.final_cost is not None
        if final_reward and not mdp.horizon:
            key = "final_cost" if costs else "final_reward"
            message = f"`{key}` is paid at the `horizon`, and there is none"
            hint = "add a `horizon`; to pay on reaching a terminal state, use `next.NAME` in the reward or cost"
            self._problems += (self.place / key).error("needs-horizon", message, hint, on_key=True).problems
        measures = {name: self._amount(f"measures.{name}", _OF_TRANSITION) or ONE for name in mdp.measures}
        self._raise_problems()
        assert self.spec.discount is not None
        form = RulesForm(
            state_variables=self.own,
            action_variables=self.action,
            start=start,
            next=self.next,
            allowed=allowed,
            terminal=terminal,
            reward=reward,
            final_reward=final_reward,
            measures=measures,
            discount=self.spec.discount,
            horizon=mdp.horizon,
            costs=costs,
            must_end=mdp.must_end,
            parameters=self.scope.parameters,
            names=self.names,
            place=self.place,
        )
        if not self.spec.is_stored:
            refuse_continuous_uses(form)
        return form

    @contextmanager
    def _noting_problems(self, syntax: Syntax | None = None) -> Iterator[None]:
        """None is noted for an expression that uses a step that had one: that is likely to be its cause."""
        try:
            yield
        except SpecError as error:
            if not syntax or all(name in self.names for name in _names_in(syntax) if name in self._steps):
                self._problems += error.problems

    def _raise_problems(self) -> None:
        if self._problems:
            raise SpecError(*self._problems)

    def _listed_names(self) -> dict[str, Node]:
        """Each name that a variable can have, once it is known that no name stands for two things."""
        meanings = dict.fromkeys(self.spec.parameters, "a parameter")
        if self.mdp.horizon:
            if "period" in meanings:
                hint = "call the parameter something else"
                message = "`period` is both a parameter and the count of decisions that a `horizon` brings"
                raise (self.spec.place / "parameters" / "period").error("duplicate-name", message, hint, on_key=True)
            meanings["period"] = "the count of decisions that a `horizon` brings"

        def claim(name: str, meaning: str, place: Place, on_key: bool) -> None:
            if meanings.setdefault(name, meaning) != meaning:
                message = f"`{name}` is both {meanings[name]} and {meaning}"
                raise place.error("duplicate-name", message, "give one of them another name", on_key=on_key)

        for key, meaning in (("state", "a state variable"), ("action", "an action variable"), ("let", "a named step")):
            for name in getattr(self.mdp, key):
                with self._noting_problems():
                    check_name(name, self.place / key / name)
                    claim(name, meaning, self.place / key / name, on_key=True)
        listed = {}
        for domain in (*self.own, *self._declared_action):
            for name in domain.names:
                with self._noting_problems():
                    claim(name, "one of a variable's listed values", domain.place, on_key=False)
                    listed[name] = Builder(Origin(domain.place)).data(name)
        self._raise_problems()
        return listed

    def _parse(self) -> dict[str, Syntax]:
        """Every expression, under a name such as `reward`, `start.x` or `next.x`; a `let` under `let.NAME`."""
        parsed, domains = {}, {domain.variable.name: domain for domain in self.own}
        for key in ("allowed", "terminal", *_AMOUNTS):
            if (text := getattr(self.mdp, key)) is not None:
                with self._noting_problems():
                    parsed[key] = parse(text, self.place / key, self.spec.limits)
        for key in ("let", "measures"):
            for name, text in getattr(self.mdp, key).items():
                with self._noting_problems():
                    parsed[f"{key}.{name}"] = parse(text, self.place / key / name, self.spec.limits)
        for key in ("start", "next"):
            texts, place, spec = getattr(self.mdp, key), self.place / key, self.spec
            with self._noting_problems():
                require_variables(texts, self.own, "state", place, all_of_them=key == "start")
                for name, text in texts.items():
                    with self._noting_problems():
                        syntax = parse_value(text, domains[name], place / name, spec.parameters, spec.limits)
                        parsed[f"{key}.{name}"] = syntax
        self._raise_problems()
        return parsed

    def _parameters(self) -> dict[str, Any]:
        by_key = [(key.partition(".")[0], syntax.tree) for key, syntax in self._parsed.items()]
        amounts = [tree for key, tree in by_key if key in (*_AMOUNTS, "measures")]
        counts = [tree for key, tree in by_key if key in ("start", "next", "allowed", "terminal")]
        return promoted(self.spec.parameters, amounts, counts, {name: step.tree for name, step in self._steps.items()})

    def _check_steps(self) -> None:
        """Give each `let` and each `next.NAME` its place among the names."""
        domains = {f"next.{domain.variable.name}": domain for domain in self.own}
        for name in domains.keys() - self._steps.keys():
            self._define_next(domains[name], self.state.codes(domains[name], "state"))
        for name, syntax in self._steps.items():
            with self._noting_problems(syntax):
                value, at = check(syntax, self.scope), builder_of(syntax)
                if name in domains:
                    self._define_next(domains[name], domains[name].encode(at, value))
                else:
                    self.names[name] = value if value.is_known else at.node("let", value.type, value, value=name)
        if self.mdp.horizon:
            self._define_next(self.state.each[-1], self.state.next_period)

    def _define_next(self, domain: Domain, codes: Node) -> None:
        at, name = Builder(codes.origin), domain.variable.name
        self.next[name] = at.node("let", codes.type, codes, value=f"next.{name}", reads="next")
        self.names[f"next.{name}"] = domain.decode(at, self.next[name])

    def _start(self) -> dict[str, Node]:
        start = {}
        for domain in self.own:
            with self._noting_problems(syntax := self._parsed[f"start.{domain.variable.name}"]):
                start[domain.variable.name] = domain.encode(builder_of(syntax), check(syntax, self.scope, ["draw"]))
        return start

    def _condition(self, key: str, known: Iterable[str]) -> Node | None:
        if syntax := self._parsed.get(key):
            with self._noting_problems(syntax):
                _refuse_values_for_a_condition(syntax, syntax.tree, self.spec.parameters)
                return check(syntax, self.scope, known, as_condition=True)
        return None

    def _amount(self, key: str, known: Iterable[str]) -> Node | None:
        """A cost is negated."""
        if syntax := self._parsed.get(key):
            with self._noting_problems(syntax):
                amount = builder_of(syntax).real(check(syntax, self.scope, known))
                return negative(builder_of(syntax), amount) if key in ("cost", "final_cost") else amount
        return None


def _refuse_values_for_a_condition(syntax: Syntax, part: ast.expr, parameters: Mapping[str, Any]) -> None:
    """Python would take `[done]`, which is how a table says it, or the 5 of `x == 4 or 5`, as always true."""
    match part:
        case ast.BoolOp():
            for operand in part.values:
                _refuse_values_for_a_condition(syntax, operand, {})  # a parameter there may be a switch
            return
        case ast.ListComp():
            is_value = not any(loop.ifs for loop in part.generators)
        case ast.Constant():
            is_value = part.value not in (0, 1)
        case ast.Name():
            is_value = parameters.get(part.id, 0) not in (0, 1)
        case _:
            is_value = isinstance(part, ast.List | ast.Tuple)
    if is_value:
        hint = "write one such as `x == 5` or `x in [a, b]`; join several with `and`, `or`, `all` or `any`"
        raise syntax.origin(part).about("wrong-type", "is not a condition", hint)


def _names_in(syntax: Syntax) -> list[str]:
    following = [f"next.{node.attr}" for node in ast.walk(syntax.tree) if isinstance(node, ast.Attribute)]
    return [node.id for node in free_names(syntax.tree)] + following


def _steps_in_order(parsed: Mapping[str, Syntax]) -> dict[str, Syntax]:
    """`let` and `next`, under the names that expressions know them by, each after those that it uses."""
    steps = {key.removeprefix("let."): syntax for key, syntax in parsed.items() if key.startswith(("let.", "next."))}
    uses = {step: [name for name in _names_in(syntax) if name in steps] for step, syntax in steps.items()}
    try:
        return {name: steps[name] for name in graphlib.TopologicalSorter(uses).static_order()}
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        message = f"`{cycle[0]}` depends on itself: {' uses '.join(cycle)}"
        hint = "a name has one value in a step, so give the new value a name of its own"
        raise steps[cycle[0]].place.error("circular-definition", message, hint) from None
