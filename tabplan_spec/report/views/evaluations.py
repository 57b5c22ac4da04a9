"""What a policy is worth: its totals beside the optimum, where it loses, and where it spends its time."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabplan_spec.core.arrays import Floats, row_keys
from tabplan_spec.mdp.tables import Names, Table
from tabplan_spec.report.views.constraints import random_choice
from tabplan_spec.report.views.numbers import aligned, estimate_formatter, formatter, margin_of, number, percent
from tabplan_spec.report.views.rankings import simulated_over
from tabplan_spec.report.views.solutions import Summary, proof
from tabplan_spec.report.views.text_table import Column, TextTable, words
from tabplan_spec.report.views.wording import heading, rounded, shortfall, value_name
from tabplan_spec.solvers.evaluation import Evaluation
from tabplan_spec.solvers.listed_policies import period_column, timeless
from tabplan_spec.solvers.solution import Solution
from tabplan_spec.solvers.stochastic_policies import likeliest_first

_BAR = 20
STATES_SHOWN = 8


def verdict(result: Evaluation, name: str) -> str:
    if not result.loss:
        return f"{name} is optimal from the start."
    if math.isinf(result.loss):
        return f"{name} loses without limit."
    amount, optimum = number(result.loss, 4, result.start_error_bound), abs(result.optimal_value or 0)
    if result.task.criterion == "average":
        amount += " per step"
    # A share of the optimum means nothing where that is a loss or a saving, nor can one earn over 100% less.
    is_comparable = (result.optimal_value or 0) > 0 and result.loss <= optimum * (10 if result.table.costs else 1)
    if is_comparable:
        amount += f" ({percent(result.loss / optimum)})"
    return f"{name} {shortfall(result.table.costs, amount)} the optimum."


def state_tables(result: Evaluation, most: int) -> Iterator[tuple[str, TextTable]]:
    """Each with its heading, and with at most so many states."""
    if result.loss and isinstance(result.optimum, Solution) and (result.losses > 0).any():
        yield "Where it loses most", _losses_table(result, result.optimum, most)
    if result.visits.any():
        yield "Where it spends its time", _visits_table(result, most)


def totals_table(result: Evaluation, name: str) -> TextTable:
    table, is_average = result.table, result.task.criterion == "average"
    bound = max(
        result.start_error_bound, result.optimum.start_error_bound if isinstance(result.optimum, Solution) else 0
    )

    def row(amount: float, optimal: float | None) -> list[str]:
        as_text, difference = formatter([amount, optimal], bound=bound), np.nan if optimal is None else amount - optimal
        return [as_text(amount), as_text(optimal), ("+" if difference > bound else "") + as_text(difference)]

    rows = [row(result.start_value, result.optimal_value)]
    rows += [row(amount, result.optimal_measures.get(measure)) for measure, amount in result.measures.items()]
    caption = proof(bound)
    if table.discount < 1 and not is_average:
        caption += f" {'Measures and visits' if result.measures else 'Visits'} are discounted too."
    names = words("", [value_name(table.costs, is_average), *result.measures])
    return TextTable(names, *map(Column, [name, "optimal", "difference"], zip(*rows, strict=True)), caption=caption)


def simulated_table(summary: Summary) -> TextTable:
    """The value, and then the measures."""

    def row(what: str, mean: float, low: float, high: float, optimal: float | None = None) -> list[str]:
        as_text = estimate_formatter([mean, low, high, optimal], margin_of(low, high))
        return [what, as_text(mean), f"{as_text(low)} to {as_text(high)}", as_text(optimal)]

    what = value_name(summary["costs"], "gain" in summary)
    rows = [row(what, summary["start_value"], summary["low"], summary["high"], summary["optimal_value"])]
    rows += [row(key, amount, *summary["measure_intervals"][key]) for key, amount in summary["measures"].items()]
    labels, *figures = zip(*rows, strict=True)
    columns = map(Column, [summary["agent"], "95% interval", "optimal"], figures)
    return TextTable(words("", labels), *columns, caption=simulated_over([summary]))


def _losses_table(result: Evaluation, optimum: Solution, most: int) -> TextTable:
    table = replace(result.table, states=rounded(result.table.states), actions=rounded(result.table.actions))
    states, more = _largest(result.losses, most)
    return TextTable(
        words(heading(table.states, "state"), [table.states[state] for state in states]),
        words("takes", [_choice(table, result.probability, state) for state in states]),
        words("best", [table.action_name(optimum.answer.pair[state]) for state in states]),
        Column("each time", aligned(result.step_losses[states], 3)),
        Column("share of steps" if result.task.criterion == "average" else "visits", aligned(result.visits[states], 3)),
        Column("in all", aligned(result.losses[states], 3)),
        caption=f"and {number(np.delete(result.losses, states).sum(), 3)} in {more:,} more" if more else "",
    )


def _visits_table(result: Evaluation, most: int) -> TextTable:
    names, visits = _over_all_periods(rounded(result.table.states), result.visits)
    (states, more), header = _largest(visits, most), heading(names, "state")
    if endless := [names[state] for state in states if np.isinf(visits[state])]:
        return TextTable(words(header, endless), words("", ["once here, it keeps coming back for ever"] * len(endless)))
    shares = visits / visits.sum()
    bars = ["■" * round(_BAR * share / shares.max()) for share in shares[states]]
    return TextTable(
        words(header, [names[state] for state in states]),
        Column("visits", [] if result.task.criterion == "average" else aligned(visits[states], 3)),
        Column("share", list(map(percent, shares[states]))),
        Column("", bars, is_numeric=False, highlighted=range(len(bars))),
        caption=f"and {percent(np.delete(shares, states).sum())} in {more:,} more" if more else "",
    )


def _choice(table: Table, probability: Floats, state: int) -> str:
    taken = likeliest_first(table.pairs(state), probability)
    if len(taken) == 1:
        return table.action_name(taken[0])
    if len(taken) == len(table.pairs(state)) and np.ptp(probability[taken]) == 0:
        return "any, at random"
    return random_choice(taken, probability, table.action_name, 2)


def _over_all_periods(states: Names, visits: Floats) -> tuple[Names, Floats]:
    if (period := period_column(states.space)) is None:
        return states, visits
    codes = np.delete(states.codes[: len(visits)], period, axis=1)
    _, first, group = np.unique(row_keys(codes.T, len(codes)), return_index=True, return_inverse=True)
    return Names(timeless(states.space), codes[first]), np.bincount(group, visits).astype(float)


def _largest(amounts: Floats, most: int) -> tuple[list[int], int]:
    """Where the largest are, and how many others are not 0."""
    count = int(np.count_nonzero(amounts))
    return np.argsort(-amounts, kind="stable")[: min(most, count)].tolist(), max(count - most, 0)
