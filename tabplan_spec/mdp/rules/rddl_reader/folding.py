"""RDDL's operations, with constant folding: each gives a plain number where it can, and a node only where it must.

Non-fluents are constants, so most of a ground expression folds away.
"""

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from tabplan_spec.spec.expressions import arithmetic
from tabplan_spec.spec.expressions.arithmetic import OF_NUMBERS, operate
from tabplan_spec.spec.expressions.builder import FALSE, TRUE, ZERO, Builder
from tabplan_spec.spec.expressions.containers import item_at
from tabplan_spec.spec.expressions.datatypes import BOOL, INT
from tabplan_spec.spec.expressions.draws import draw
from tabplan_spec.spec.expressions.tree import FaultMessage, Node, literal

Value = Node | float
Operation = Callable[..., Value]
"""It takes a `Builder` and then values."""

_SUM_TOLERANCE = 1.001e-5
"""As in pyRDDLGym. The competitions' instances round their probabilities to six digits."""
_BAD_SUM = FaultMessage("bad-distribution", "the probabilities of $it add up to $a, and not to 1")
_NEGATIVE = FaultMessage("bad-distribution", "$it has a negative probability")
_NO_WEIGHT = FaultMessage("bad-distribution", "the weights of $it add up to $a, which must be above 0")


def node_of(value: Value) -> Node:
    return value if isinstance(value, Node) else FALSE if value is False else literal(value)


def are_known(*values: Value) -> bool:
    return not any(isinstance(value, Node) for value in values)


def _folded(known: Callable[..., Any], unknown: Callable[..., Node]) -> Operation:
    def operation(at: Builder, *values: Value) -> Value:
        if are_known(*values):
            # A mistake such as 1 / 0 is left for the step that meets it, since it may be in a branch that none takes.
            with suppress(ArithmeticError, ValueError):
                result: float = known(*values)
                return result if isinstance(result, float) or abs(result) < 2**63 else float(result)
        return unknown(at, *map(node_of, values))

    return operation


def _operator(symbol: str, known: Callable[..., Any]) -> Operation:
    """RDDL's sums are those of floating point, with no correction of their rounding."""
    return _folded(known, lambda at, a, b: replace(operate(at, symbol, a, b), value="plain"))


def _comparison(symbol: str, known: Callable[..., Any]) -> Operation:
    return _folded(known, lambda at, a, b: at.compare(symbol, a, b))


def _in_pairs(combine: Callable[..., Value], values: Sequence[Value]) -> Value:
    """A balanced tree, since code that walks a tree recurses."""
    half = len(values) // 2
    return combine(_in_pairs(combine, values[:half]), _in_pairs(combine, values[half:])) if half else values[0]


def shared(at: Builder, values: Sequence[Value], body: Operation) -> Value:
    """`body` may use each value many times, and it is still computed, or drawn, once."""
    if are_known(*values):
        return body(*values)

    def with_locals(*names: Node) -> Node:
        left = iter(names)
        return node_of(body(*(next(left) if isinstance(value, Node) else value for value in values)))

    return at.share([value for value in values if isinstance(value, Node)], with_locals)


# Logic

truth = _folded(bool, Builder.truth)
negation = _folded(operator.not_, lambda at, a: at.negate(at.truth(a)))
equal, less, at_most = _comparison("==", operator.eq), _comparison("<", operator.lt), _comparison("<=", operator.le)


def conjunction(at: Builder, *values: Value) -> Value:
    if not all(values):
        return False
    nodes = [at.truth(value) for value in values if isinstance(value, Node)]
    return _in_pairs(lambda a, b: at.choose(a, b, FALSE), nodes) if nodes else True


def disjunction(at: Builder, *values: Value) -> Value:
    if any(value for value in values if not isinstance(value, Node)):
        return True
    nodes = [at.truth(value) for value in values if isinstance(value, Node)]
    return _in_pairs(lambda a, b: at.choose(a, TRUE, b), nodes) if nodes else False


def choice(at: Builder, test: Value, then: Value, otherwise: Value) -> Value:
    if not isinstance(test, Node):
        return then if test else otherwise
    if then == otherwise:
        return then
    if then is True and otherwise is False:
        return at.truth(test)
    if (first := _bernoulli_draw(then)) and (second := _bernoulli_draw(otherwise)):  # one draw, with no jump before it
        return at.truth(replace(first, args=(at.choose(at.truth(test), first.args[0], second.args[0]),)))
    return at.choose(at.truth(test), node_of(then), node_of(otherwise))


def _bernoulli_draw(value: Value) -> Node | None:
    """The draw, if the value is that of a Bernoulli distribution."""
    if isinstance(value, Node) and value.op == "!=" and value.args[1] is ZERO and value.args[0].op == "draw":
        return value.args[0] if value.args[0].value == "bernoulli" else None
    return None


def selection(at: Builder, position: Value, options: Sequence[Value]) -> Value:
    if not isinstance(position, Node):
        return options[int(position)]
    if are_known(*options):
        return item_at(at, at.data(list(options)), position)

    def among(position: Node, start: int, stop: int) -> Value:
        if (middle := (start + stop) // 2) == start:
            return options[start]
        return choice(at, less(at, position, middle), among(position, start, middle), among(position, middle, stop))

    return shared(at, [position], partial(among, start=0, stop=len(options)))


# Arithmetic

quotient = _operator("/", operator.truediv)
_difference = _operator("-", operator.sub)
_least, _most = _folded(min, arithmetic.least), _folded(max, arithmetic.most)
_plus, _times = _operator("+", operator.add), _operator("*", operator.mul)


def total(at: Builder, *values: Value) -> Value:
    nodes = [at.number(value) for value in values if isinstance(value, Node)]
    constant = _in_pairs(partial(_plus, at), [0, *(value for value in values if not isinstance(value, Node))])
    return _in_pairs(partial(_plus, at), [*nodes, constant] if constant else nodes) if nodes else constant


def product(at: Builder, *values: Value) -> Value:
    """A truth among the factors becomes a choice, which needs no test for overflow."""
    truths = [value for value in values if isinstance(value, Node) and value.type is BOOL]
    nodes = [value for value in values if isinstance(value, Node) and value.type is not BOOL]
    constant = _in_pairs(partial(_times, at), [1, *(value for value in values if not isinstance(value, Node))])
    if constant == 0:
        return 0
    factors = nodes if nodes and constant == 1 else [*nodes, constant]
    return choice(at, conjunction(at, *truths), _in_pairs(partial(_times, at), factors), 0)


def _minus(at: Builder, a: Value, b: Value | None = None) -> Value:
    return _difference(at, 0, a) if b is None else a if b == 0 else _difference(at, a, b)


def _extreme(pick: Operation, at: Builder, *values: Value) -> Value:
    if not values:
        raise at.origin.about("no-value", "has no value: its type has no objects")
    return _in_pairs(partial(pick, at), values)


def _position_of_extreme(pick: Operation, at: Builder, *values: Value) -> Value:
    def first_equal(values: Sequence[Value], best: Value) -> Value:
        positions = [choice(at, equal(at, value, best), i, len(values) - 1) for i, value in enumerate(values)]
        return _extreme(_least, at, *positions)

    return shared(at, values, lambda *each: shared(at, [_extreme(pick, at, *each)], partial(first_equal, each)))


def _sign(at: Builder, x: Value) -> Value:
    return shared(at, [x], lambda x: _difference(at, less(at, 0, x), less(at, x, 0)))


def _of_constants(known: Callable[..., float]) -> Operation:
    def refuse(at: Builder, *_: Node) -> Node:
        raise at.origin.about("unsupported", "can be worked out only for non-fluents at which it has a value")

    return _folded(known, refuse)


_power = _folded(math.pow, lambda at, a, b: operate(at, "**", a, b))
_OWN = {name: _folded(function.value, function.node) for name, function in OF_NUMBERS.items()}
_TRIGONOMETRY = ("cos", "sin", "tan", "acos", "asin", "atan", "cosh", "sinh", "tanh")

OPERATORS: dict[str, Operation] = {
    "+": total,
    "-": _minus,
    "*": product,
    "/": quotient,
    "^": conjunction,
    "&": conjunction,
    "|": disjunction,
    "~": negation,
    "=>": lambda at, a, b: disjunction(at, negation(at, a), b),
    "<=>": lambda at, a, b: equal(at, truth(at, a), truth(at, b)),
    "==": equal,
    "~=": _comparison("!=", operator.ne),
    "<": less,
    "<=": at_most,
    ">": lambda at, a, b: less(at, b, a),
    ">=": lambda at, a, b: at_most(at, b, a),
}
AGGREGATIONS: dict[str, Operation] = {
    "sum": total,
    "prod": product,
    "avg": lambda at, *values: quotient(at, total(at, *values), len(values)),
    "min": partial(_extreme, _least),
    "max": partial(_extreme, _most),
    "argmin": partial(_position_of_extreme, _least),
    "argmax": partial(_position_of_extreme, _most),
    "exists": disjunction,
    "forall": conjunction,
}
FUNCTIONS: dict[str, tuple[int, Operation]] = {
    **{name: (1, _OWN[name]) for name in ("abs", "round", "floor", "ceil", "exp", "sqrt")},
    **{name: (1, _of_constants(getattr(math, name))) for name in (*_TRIGONOMETRY, "gamma")},
    "lngamma": (1, _of_constants(math.lgamma)),
    "sgn": (1, _sign),
    "ln": (1, _OWN["log"]),
    "log": (2, _OWN["log"]),
    "min": (2, _least),
    "max": (2, _most),
    "div": (2, _operator("//", operator.floordiv)),
    "mod": (2, _operator("%", operator.mod)),
    "fmod": (2, _operator("%", operator.mod)),
    "pow": (2, _power),
    "hypot": (2, lambda at, a, b: _OWN["sqrt"](at, total(at, _power(at, a, 2), _power(at, b, 2)))),
}
"""Each with its number of arguments."""


# Distributions


def _bernoulli(at: Builder, p: Value) -> Value:
    if not isinstance(p, Node) and 0 < p < 1:  # it needs no test at each step
        return at.truth(at.node("draw", INT, literal(p), value="bernoulli", reads="draw"))
    return bool(p) if p in (0, 1) else at.truth(draw(at, "bernoulli", node_of(p)))


def _drawn(name: str) -> Operation:
    return lambda at, *values: draw(at, name, *map(node_of, values))


def discrete(at: Builder, *weights: Value, is_normalised: bool) -> Value:
    """The position of one of the weights. Each toss of a coin halves the choice, which compiles to little code."""
    low, high = (1 - _SUM_TOLERANCE, 1 + _SUM_TOLERANCE) if is_normalised else (5e-324, math.inf)

    def among(options: list[tuple[int, Value]]) -> Value:
        if not (half := len(options) // 2):
            return options[0][0] if options else 0
        first, whole = (total(at, *(weight for _, weight in some)) for some in (options[:half], options))
        return choice(at, _bernoulli(at, quotient(at, first, whole)), among(options[:half]), among(options[half:]))

    def checked(*weights: Value) -> Value:
        drawn, whole = among([(i, weight) for i, weight in enumerate(weights) if weight != 0]), total(at, *weights)
        adds_up = conjunction(at, at_most(at, low, whole), at_most(at, whole, high))
        drawn = _required(at, adds_up, drawn, _BAD_SUM if is_normalised else _NO_WEIGHT, whole)
        return _required(at, conjunction(at, *(at_most(at, 0, weight) for weight in weights)), drawn, _NEGATIVE)

    return shared(at, weights, checked)


def multinomial(at: Builder, trials: Value, *probabilities: Value) -> list[Value]:
    """The counts, which all come from one draw."""
    drawn = draw(at, "multinomial", node_of(trials), at.list([at.real(node_of(each)) for each in probabilities]))
    counts = at.node("let", drawn.type, drawn, value=at.origin.quote)
    return [at.node("index", INT, counts, literal(position)) for position in range(len(probabilities))]


def _required(at: Builder, test: Value, value: Value, message: FaultMessage, *details: Value) -> Value:
    return value if test is True else at.require(node_of(test), node_of(value), message, *map(node_of, details))


DISTRIBUTIONS: dict[str, Operation] = {
    "Bernoulli": _bernoulli,
    "Binomial": _drawn("binomial"),
    "Geometric": _drawn("geometric"),
    "NegativeBinomial": _drawn("negative_binomial"),
    "Poisson": _drawn("poisson"),
}
