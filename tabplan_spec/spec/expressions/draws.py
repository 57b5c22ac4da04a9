"""The distributions: how each is called, and the node for a draw from it, with the tests of its arguments.

A new one also needs its probabilities in jit/codegen/distributions.py, and its bounds in mdp/rules/intervals.py.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tabplan_spec.spec.expressions.arithmetic import OF_NUMBERS, least, operate
from tabplan_spec.spec.expressions.builder import ONE, ZERO, Builder
from tabplan_spec.spec.expressions.containers import as_list, item_at, length, look_up, position_of, total
from tabplan_spec.spec.expressions.datatypes import FLOAT, INT, ListOf, MapOf, Scalar, described
from tabplan_spec.spec.expressions.rounding import PROBABILITY_ROUNDING
from tabplan_spec.spec.expressions.tree import FaultMessage, Node, literal


class Distribution(NamedTuple):
    calls: list[str]
    """The ways to call it, written as in `syntax.FUNCTIONS`."""
    exact_arguments: int = 0
    """How many of its first arguments are wanted exactly. The others are wanted as floats."""
    is_endless: bool = False


DISTRIBUTIONS = {
    "bernoulli": Distribution(["p"]),
    "beta_binomial": Distribution(["n, a, b"], exact_arguments=1),
    "binomial": Distribution(["n, p"], exact_arguments=1),
    "categorical": Distribution(["probabilities"]),
    "choice": Distribution(["values", "values, probabilities", "values, weights="], exact_arguments=2),
    "gamma": Distribution(["shape, scale, step="], is_endless=True),
    "geometric": Distribution(["p"], is_endless=True),
    "lognormal": Distribution(["mu, sigma, step="], is_endless=True),
    "multinomial": Distribution(["n, probabilities"], exact_arguments=2),
    "negative_binomial": Distribution(["successes, p"], is_endless=True),
    "normal": Distribution(["mean, sd, step="], is_endless=True),
    "poisson": Distribution(["mean"], is_endless=True),
    "uniform": Distribution(["low, high"], exact_arguments=2),
}
TAIL_DIGITS = 15
"""An endless tail is cut where less than 10 ** -15 of the probability is left, unless what lies past that matters."""
_FAR = literal(2.0**52)
"""Up to here a float holds every whole number near the mean."""
_TINY = literal(5e-324)


def draw(at: Builder, name: str, *arguments: Node, step: Node | None = None, weights: Node | None = None) -> Node:
    first, last = arguments[0], arguments[-1]
    match name:
        case "bernoulli":
            return _drawn(at, name, as_probability(at, first))
        case "binomial":
            return _drawn(at, name, at.real(_trials(at, first)), as_probability(at, last))
        case "beta_binomial":
            shapes = (at.between(at.real(each), _TINY, None, _bad("the shape $a", "above 0")) for each in arguments[1:])
            return _drawn(at, name, at.real(_trials(at, first)), *shapes)
        case "multinomial":
            return at.node("draw", ListOf(INT), _trials(at, first), _probabilities(at, last), value=name, reads="draw")
        case "negative_binomial":
            successes = at.between(at.real(first), ZERO, _FAR, _bad("$a successes", "from 0 to $c"))
            return _drawn(at, name, successes, _success_probability(at, last))
        case "poisson":
            return _drawn(at, name, at.between(at.real(first), ZERO, _FAR, _bad("the mean $a", "from 0 to $c")))
        case "geometric":
            return _drawn(at, name, _success_probability(at, first))
        case "normal":
            mean = at.between(at.real(first), literal(-_FAR.value), _FAR, _bad("the mean $a", "from $b to $c"))
            return _rounded(at, name, mean, _not_negative(at, last, "sd"), step)
        case "lognormal":
            return _rounded(at, name, at.real(first), _not_negative(at, last, "sigma"), step)
        case "gamma":
            return _rounded(at, name, _not_negative(at, first, "shape"), _not_negative(at, last, "scale"), step)
        case "uniform":
            return at.share([at.whole(first), at.whole(last)], lambda low, high: _uniform(at, low, high))
        case "categorical":
            return _categorical(at, first)
    at = Builder(replace(at.origin, role="index"))
    if weights:
        return at.share([as_list(at, first), weights], lambda *lists: _weighted_choice(at, *lists))
    if isinstance(first.type, MapOf) and len(arguments) == 1:
        return at.share([first], lambda mapping: _choice(at, as_list(at, mapping), at.part(mapping, 2)))
    return at.share([as_list(at, first), *arguments[1:]], lambda *lists: _choice(at, *lists))


def is_endless(node: Node) -> bool:
    return node.op == "draw" and DISTRIBUTIONS[node.value].is_endless


def _bad(has: str, must_be: str) -> FaultMessage:
    return FaultMessage("bad-distribution", f"$it has {has}, which must be {must_be}")


def as_probability(at: Builder, p: Node, outside: FaultMessage = _bad("the probability $a", "from 0 to 1")) -> Node:
    """A number that is required to be from 0 to 1, but for rounding."""
    return at.between(at.real(p), literal(-PROBABILITY_ROUNDING), literal(1 + PROBABILITY_ROUNDING), outside)


def _success_probability(at: Builder, p: Node) -> Node:
    outside = _bad("the probability $a", "above 0 and at most 1")
    return least(at, at.between(at.real(p), _TINY, literal(1 + PROBABILITY_ROUNDING), outside), ONE)


def _trials(at: Builder, n: Node) -> Node:
    return at.between(at.whole(n), ZERO, _FAR, _bad("$a trials", "from 0 to $c"))


def _not_negative(at: Builder, number: Node, called: str) -> Node:
    return at.between(at.real(number), ZERO, None, _bad(f"the {called} $a", "0 or more"))


def _drawn(at: Builder, name: str, *arguments: Node) -> Node:
    tail = [literal(TAIL_DIGITS)] if DISTRIBUTIONS[name].is_endless else []
    return at.node("draw", INT, *arguments, *tail, value=name, reads="draw")


def _rounded(at: Builder, name: str, a: Node, b: Node, step: Node | None) -> Node:
    """A continuous distribution. The number of steps is drawn, so that every draw is of a whole number."""
    if step is None:
        return _drawn(at, name, a, b)
    at = Builder(replace(at.origin, role="steps"))

    def drawn(a: Node, b: Node, step: Node) -> Node:
        if name == "normal":
            too_fine = _bad("a mean of $a steps", "from $b to $c")
            a = at.between(operate(at, "/", a, step), literal(-_FAR.value), _FAR, too_fine)
        if name == "lognormal":
            a = operate(at, "-", a, OF_NUMBERS["log"].node(at, step))
        else:
            b = operate(at, "/", b, step)
        return operate(at, "*", _drawn(at, name, a, b), step)

    return at.share([a, b, at.between(at.number(step), _TINY, None, _bad("the step $a", "above 0"))], drawn)


def _uniform(at: Builder, low: Node, high: Node) -> Node:
    empty = FaultMessage("bad-distribution", "$it has nothing to draw from: it runs from $a to $b")
    count = operate(at, "+", operate(at, "-", high, low), ONE)
    return at.require(at.compare("<=", low, high), _drawn(at, "uniform", low, count), empty, low, high)


def _categorical(at: Builder, probabilities: Node) -> Node:
    return _drawn(at, "categorical", _probabilities(at, probabilities))


def _probabilities(at: Builder, probabilities: Node) -> Node:
    if not isinstance(probabilities.type, ListOf):
        message = f"is {described(probabilities.type)}, and a list of probabilities is needed"
        hint = "`choice(mapping)` draws one of its keys" if isinstance(probabilities.type, MapOf) else None
        raise probabilities.origin.about("wrong-type", message, hint)
    if not isinstance(probabilities.type.item, Scalar):
        message = f"holds {described(probabilities.type.item)}, and a probability is a number"
        raise probabilities.origin.about("wrong-type", message, "write each as `0.25` or `1/4`, with no `%`")
    return at.convert(probabilities, ListOf(FLOAT))


def _choice(at: Builder, values: Node, probabilities: Node | None = None) -> Node:
    count = length(at, values)
    if probabilities is None:
        return item_at(at, values, _uniform(at, ZERO, operate(at, "-", count, ONE)))
    if isinstance(probabilities.type, MapOf):
        listed = at.each(values, lambda value: _probability_of(at, probabilities, value))
        return item_at(at, values, _categorical(at, listed))
    uneven = FaultMessage("bad-distribution", "$it has $a values and $b probabilities")
    chosen, given = item_at(at, values, _categorical(at, probabilities)), length(at, probabilities)
    return at.require(at.compare("==", count, given), chosen, uneven, count, given)


def _weighted_choice(at: Builder, values: Node, weights: Node) -> Node:
    """A mapping needs a weight for every value, since no sum would show that one is misspelt."""
    if isinstance(weights.type, MapOf):
        weights = at.each(values, partial(look_up, at, weights))

    def scaled(weights: Node) -> Node:
        whole = at.between(total(at, weights), _TINY, None, _bad("weights whose sum is $a", "above 0"))
        return at.share([whole], lambda whole: at.each(weights, lambda weight: operate(at, "/", weight, whole)))

    checked = at.each(_probabilities(at, weights), lambda weight: _not_negative(at, weight, "weight"))
    return at.share([at.share([checked], scaled)], partial(_choice, at, values))


def _probability_of(at: Builder, probabilities: Node, value: Node) -> Node:
    """0 for a value that the mapping leaves out. A misspelt one shows in the sum."""
    is_given = at.compare("<=", ZERO, position_of(at, probabilities, value))
    return at.choose(is_given, at.real(look_up(at, probabilities, value)), ZERO)
