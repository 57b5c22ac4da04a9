"""Refuses uses of draws that give whole numbers, such as `normal`, that can only have meant a continuous draw."""

import re
from collections.abc import Iterator

import numpy as np

from tabplan_spec.mdp.rules.form import RulesForm
from tabplan_spec.mdp.rules.intervals import Intervals
from tabplan_spec.spec.expressions.datatypes import FLOAT, INT
from tabplan_spec.spec.expressions.draws import DISTRIBUTIONS
from tabplan_spec.spec.expressions.tree import Node, in_order

_ROUNDED = ("gamma", "lognormal", "normal")
_LEAST_SD = 0.5
"""Below this, rounding to whole numbers moves the mean, and most draws are the same."""
_LEAST_SD_OF_A_COUNT = 0.25
"""A draw that is added to a whole state variable is meant to be whole, unless it hardly ever moves it."""
_UNIT_UNIFORM = re.compile(r"uniform ?\( ?0 ?, ?1 ?\)")
_DECIMAL_END = re.compile(r"[(,] ?-?[0-9]*\.[0-9]* ?[,)]")
_FOR_A_REAL_NUMBER = (
    "write `uniform(0, 5)` for one of 0 to 5, `uniform(0, 100) / 100` for a fraction in steps, "
    "or `bernoulli(0.5)` for 0 or 1"
)


def refuse_continuous_uses(form: RulesForm) -> None:
    if not any(node.op == "draw" and node.value in (*_ROUNDED, "uniform") for node in form.nodes):
        return
    codes, intervals = [*form.start_codes.values(), *form.next_codes.values()], Intervals.of_transition(form)
    counts = set(in_order(codes, lambda node: () if node.type is FLOAT or node.op == "*" else node.args))
    comparisons = [node for node in intervals.nodes if node.op == "snap" and len(node.args) == 2]
    exponentials = [node for node in intervals.nodes if node.op == "math" and node.value == "exp"]
    taken_for_real = set(in_order([*comparisons, *exponentials], intervals.inputs))
    scaled = {each for node in intervals.nodes if node.op in ("*", "/") for each in _scaled_by(node, intervals)}
    for node in intervals.nodes:
        if node.op == "draw" and node.value in _ROUNDED and node.origin.role != "steps":
            is_factor = node.value != "normal" or [intervals.of[arg] for arg in node.args[:2]] == [(0, 0), (1, 1)]
            is_real = (is_factor and node in scaled) or node in taken_for_real
            _refuse_narrow_draw(node, intervals, is_count=node in counts, is_real=is_real)
        is_written = node.op in ("<", "<=") and node.origin.role == "comparison"  # not part of `min` or `abs`
        if is_written or (node.op == "snap" and len(node.args) == 2):
            left, right = node.args
            _refuse_uniform_as_probability(node, left, right, intervals)
            _refuse_uniform_as_probability(node, right, left, intervals)
    for node in intervals.nodes:
        _refuse_uniform_as_real(node, intervals)


def _scaled_by(product: Node, intervals: Intervals) -> Iterator[Node]:
    """What a product or a quotient scales by a fraction or a constant, and does not merely negate or switch off."""
    for side, factor in (product.args, product.args[::-1]):
        is_whole = any(node.type is not FLOAT for node in _sources(factor, intervals))
        low, high = intervals.of[factor]
        if (low == high or not is_whole) and not (low == high and abs(low) in (0, 1)):
            yield from _sources(side, intervals)


def _spread(draw: Node, intervals: Intervals) -> tuple[float, bool]:
    """The largest sd that the draw can have, and whether its mean is within a unit or so of 0."""
    (lowest, a), (_, b) = (intervals.of[arg] for arg in draw.args[:2])
    if draw.value == "normal":
        return b, lowest > -1 and a < 1
    with np.errstate(all="ignore"):
        mean = a * b if draw.value == "gamma" else np.exp(a + b * b / 2)
        return np.sqrt(a) * b if draw.value == "gamma" else mean * np.sqrt(np.expm1(b * b)), mean < 1.5


def _refuse_narrow_draw(draw: Node, intervals: Intervals, *, is_count: bool, is_real: bool) -> None:
    """`is_real` says that the draw is in an exponent or a comparison of fractions, or is scaled as a z-score is."""
    sd, is_small = _spread(draw, intervals)
    is_narrow = sd < (_LEAST_SD_OF_A_COUNT if is_count else _LEAST_SD)
    is_standard = sd <= 1 and is_small  # as in `normal(0, 1) > 1.96`
    sets_the_sd = draw.args[1:2] if draw.value == "normal" else draw.args[:2]
    is_sd_a_total = any(node.op == "fold" for node in in_order(sets_the_sd, intervals.inputs))
    if sd > 0 and not is_sd_a_total and (is_narrow or (is_standard and is_real and not is_count)):
        message = f"is rounded to a whole number, which is too coarse for an sd of {sd:.3g}"
        call = f"{draw.value}({DISTRIBUTIONS[draw.value].calls[0]}{sd / 10:.1g})"
        hint = f"say what to round it to, as in `{call}`; `step=1` keeps whole numbers"
        raise draw.origin.about("whole-draw", message, hint)


def _refuse_uniform_as_probability(comparison: Node, side: Node, other: Node, intervals: Intervals) -> None:
    *_, draw = _sources(_unscaled(side, intervals), intervals)
    if not _is_uniform(draw) or intervals.of[draw][1] - intervals.of[draw][0] != 1:
        return
    (low, high), (least, most) = intervals.of[side], intervals.of[other]
    is_count = least < most and any(node.type is INT for node in _sources(other, intervals))
    is_halfway = least == most == (low + high) / 2  # where both readings agree
    if least < high and most > low and not is_count and not is_halfway:
        first, second = intervals.of[draw]
        message = f"takes `{draw.origin.quote}` for a fraction, but it is only ever {first:.0f} or {second:.0f}"
        raise comparison.origin.about("whole-draw", message, "write `bernoulli(p)` for what happens with probability p")


def _refuse_uniform_as_real(node: Node, intervals: Intervals) -> None:
    """These go by how the draw is written, since ends that are parameters may be 0 and 1 at one point of a sweep."""
    if _is_uniform(node) and node.origin.span and node.origin.role != "index":
        before, after = node.origin.text[: node.origin.span[0]], node.origin.text[node.origin.span[1] :]
        is_rounded = re.search(r"\b(floor|ceil)\s*\(\s*$", before) and after.lstrip().startswith(")")
        if is_rounded or (node.origin.quote.count("(") == 1 and _DECIMAL_END.search(node.origin.quote)):
            message = "is written as if it gave a real number, but it gives a whole one, with both ends included"
            raise node.origin.about("whole-draw", message, _FOR_A_REAL_NUMBER)
    if node.op not in ("*", "/", "**", "math") or (node.op == "*" and _is_small_and_whole(node, intervals)):
        return
    for operand in node.args[:1] if node.op in ("/", "**") else node.args:
        *_, draw = _sources(_unscaled(operand, intervals), intervals)
        if _is_uniform(draw) and _UNIT_UNIFORM.fullmatch(draw.origin.quote):
            message = f"takes `{draw.origin.quote}` for a fraction, but it is only ever 0 or 1"
            raise node.origin.about("whole-draw", message, _FOR_A_REAL_NUMBER)


def _is_uniform(node: Node) -> bool:
    return node.op == "draw" and node.value == "uniform"


def _is_small_and_whole(product: Node, intervals: Intervals) -> bool:
    """Such a product is a usual way to use a coin: `(x > 0) * uniform(0, 1)`, or the step `2 * uniform(0, 1) - 1`."""
    return product.type is not FLOAT and all(max(map(abs, intervals.of[arg])) <= 2 for arg in product.args)


def _unscaled(node: Node, intervals: Intervals) -> Node:
    """What is left of `1 - 100 * x` without its constants. A `let` of `10 * x` may be meant as 0 or 10, and stays."""
    unknown = [arg for arg in intervals.inputs(node) if not arg.is_known]
    is_scaling = node.op in ("+", "-", "*", "/", "convert", "local") and len(unknown) == 1
    return _unscaled(unknown[0], intervals) if is_scaling else node


def _sources(node: Node, intervals: Intervals) -> Iterator[Node]:
    """The node, and in turn each that it takes its value from unchanged."""
    yield node
    if source := node.args[0] if node.op == "index" else intervals.passed_on(node):
        yield from _sources(source, intervals)
