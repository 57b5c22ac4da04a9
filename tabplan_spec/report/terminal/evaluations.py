"""What `tabplan evaluate` prints: a policy's totals beside the optimum, where it loses, and where it spends time."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rich.text import Text

from tabplan_spec.core.arrays import Floats, row_keys
from tabplan_spec.mdp.tables import Names, Table
from tabplan_spec.report.terminal.blocks import print_notes, print_opening, print_title, section
from tabplan_spec.report.terminal.printing import visible
from tabplan_spec.report.terminal.value_maps import value_maps
from tabplan_spec.report.views.numbers import aligned, estimate_formatter, formatter, margin_of, number, percent
from tabplan_spec.report.views.rankings import best_named, ranking_table, simulated_over
from tabplan_spec.report.views.solutions import Summary, notes_of, proof
from tabplan_spec.report.views.text_table import Column, TextTable, words
from tabplan_spec.report.views.wording import breaking, heading, rounded, shortfall, value_name
from tabplan_spec.solvers.evaluation import Evaluation
from tabplan_spec.solvers.listed_policies import period_column, timeless
from tabplan_spec.solvers.solution import Solution, value_column
from tabplan_spec.spec import Spec

_BAR = 20
_STATES_SHOWN, _POLICIES_SHOWN = 8, 20


def print_policy_values(spec: Spec, summaries: Sequence[Summary], only: Evaluation | None, rows: int | None) -> None:
    """One policy in full, or several ranked. `only` is the exact evaluation, where there is no other."""
    if only:
        _print_evaluation(only, summaries[0]["agent"], rows or _STATES_SHOWN)
        return
    print_title(spec.title)
    if len(summaries) == 1 and not summaries[0]["exact"]:
        section("", _simulated_table(summaries[0]))
    else:
        section("", ranking_table(summaries, rows or _POLICIES_SHOWN))
        section("", Text(visible(best_named(summaries)), "bold"))
    # The table says which policies break a constraint.
    broken = {breaking(text) for each in summaries for text in each.get("broken_constraints", ())}
    print_notes(note for note in notes_of(summaries) if note not in broken)


def _print_evaluation(result: Evaluation, name: str, rows: int) -> None:
    print_opening(result.task.spec, result.task.mdp.table, result.task.criterion == "average")
    section("", _totals_table(result, name))
    if result.loss is not None:
        section("", _verdict(result, name))
    mdp = result.task.mdp
    for picture in value_maps(mdp.table, mdp.spec, [result.values], rows, result.start_error_bound):
        what = value_column(result.table, result.found).replace("_", " ").capitalize()
        section(f"{what}s of {name}{' in period 0' if mdp.horizon else ''}", picture)
    if result.loss and isinstance(result.optimum, Solution) and (result.losses > 0).any():
        section("Where it loses most", _losses_table(result, result.optimum, rows))
    if result.visits.any():
        section("Where it spends its time", _visits_table(result, rows))
    print_notes(result.notes)


def _verdict(result: Evaluation, name: str) -> Text:
    if not result.loss:
        return Text(f"{visible(name)} is optimal from the start.", "bold green")
    if math.isinf(result.loss):
        return Text(f"{visible(name)} loses without limit.", "bold")
    amount, optimum = number(result.loss, 4, result.start_error_bound), abs(result.optimal_value or 0)
    if result.task.criterion == "average":
        amount += " per step"
    # A share of the optimum means nothing where that is a loss or a saving, nor can one earn over 100% less.
    is_comparable = (result.optimal_value or 0) > 0 and result.loss <= optimum * (10 if result.table.costs else 1)
    if is_comparable:
        amount += f" ({percent(result.loss / optimum)})"
    return Text(f"{visible(name)} {shortfall(result.table.costs, amount)} the optimum.", "bold")


def _totals_table(result: Evaluation, name: str) -> TextTable:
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


def _simulated_table(summary: Summary) -> TextTable:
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
    taken = sorted((pair for pair in table.pairs(state) if probability[pair]), key=lambda pair: -probability[pair])
    if len(taken) == 1:
        return table.action_name(taken[0])
    if len(taken) == len(table.pairs(state)) and np.ptp(probability[taken]) == 0:
        return "any, at random"
    likeliest = ", ".join(f"{table.action_name(pair)} {probability[pair]:.0%}" for pair in taken[:2])
    return f"{likeliest}, ..." if len(taken) > 2 else likeliest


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
