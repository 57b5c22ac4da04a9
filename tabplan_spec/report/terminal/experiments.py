"""An experiment's results for the terminal: learning curves, then a table, then who is ahead."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from rich.text import Text

from tabplan_spec.core.wording import counted
from tabplan_spec.experiment import Arm, Results
from tabplan_spec.report.terminal.blocks import print_notes, print_title, section
from tabplan_spec.report.terminal.plotting import COLOURS, chart
from tabplan_spec.report.terminal.printing import console, visible
from tabplan_spec.report.views.experiments import (
    Line,
    by_checkpoint,
    curves,
    share_a_world,
    shown_arms,
    total_tables,
    verdicts,
)
from tabplan_spec.report.views.numbers import aligned
from tabplan_spec.report.views.text_table import Column, TextTable, words
from tabplan_spec.report.views.verdicts import findings
from tabplan_spec.report.views.wording import PASSING_THE_OPTIMUM, value_name

_MOST_ROWS, _MOST_VERDICTS, _MOST_CHANGES, _MOST_POINTS = 40, 8, 3, 100
_RATE_WINDOWS = 25
_MOST_COUNTED, _NOTABLY_MORE = 4, 1.5


def print_results(results: Results) -> None:
    print_title(results.title)
    arms = shown_arms(results, results.arms, len(COLOURS))
    some = f", for {len(arms)} of the {len(results.arms):,} arms" if len(arms) < len(results.arms) else ""
    rate = value_name(arms[0].costs, is_average=True)
    for curve in curves(results, arms, _MOST_POINTS, brief=True):
        title = f"{curve.title}, in the runs where it is finite" if curve.is_partial else curve.title
        if curve.unit != arms[0].unit:
            title += ", early in the runs"
        lines = _cumulative(results, arms) if curve.name == "cumulative_reward" else curve.lines(arms)
        caption = curve.caption if share_a_world(arms) else curve.caption.removesuffix(PASSING_THE_OPTIMUM)
        _print_chart(title + some, lines, curve.unit, arms, caption.strip())
        if curve.name == "cumulative_reward":
            _print_chart(rate.capitalize() + some, list(map(_slope, lines)), curve.unit, arms)
    for table in (*_before_and_after(results, arms, rate), *total_tables(results, results.arms, _MOST_ROWS)):
        section("", table)
    section("", *(Text(visible(sentence)) for sentence in _findings(results)), _effort(results))
    print_notes(results.notes)


def _print_chart(title: str, lines: Sequence[Line], unit: str, arms: Sequence[Arm], caption: str = "") -> None:
    marks = arms[0].changes if unit == "steps" and len({tuple(arm.changes) for arm in arms}) == 1 else []
    screen = console()
    section("", chart(title, lines, unit=unit, marks=marks, width=screen.width), caption or None)


def _cumulative(results: Results, arms: Sequence[Arm]) -> list[Line]:
    lines = by_checkpoint(results, arms, "cumulative_reward").lines(arms)
    return [line._replace(x=np.append(0, line.x), y=np.append(0, line.y)) for line in lines]


def _slope(line: Line) -> Line:
    """Of a cumulative curve. What an agent has learned shows as a height here, and only as a bend there."""
    edges = np.unique(np.linspace(0, len(line.x) - 1, _RATE_WINDOWS).round().astype(int))
    x, y = line.x[edges], line.y[edges]
    slopes = np.diff(y) / np.diff(x)
    return line._replace(x=np.r_[x[0], (x[:-1] + x[1:]) / 2, x[-1]], y=np.r_[slopes[0], slopes, slopes[-1]])


def _before_and_after(results: Results, arms: Sequence[Arm], quantity: str) -> Iterator[TextTable]:
    """Who has adapted to a change: what each earned per step in the last fifth of each phase."""
    first = arms[0]
    ends = [at_step for at_step in first.changes if at_step < first.length]
    if first.unit != "steps" or not share_a_world(arms) or not 0 < len(ends) <= _MOST_CHANGES:
        return

    def rate(line: Line, start: int, end: int) -> float | None:
        last = np.searchsorted(line.x, end, side="right") - 1
        since = min(np.searchsorted(line.x, end - (end - start) / 5), last - 1)
        is_seen = since >= 0 and line.x[since] >= start
        return (line.y[last] - line.y[since]) / (line.x[last] - line.x[since]) if is_seen else None

    lines, headers = _cumulative(results, arms), [*(f"just before step {end:,}" for end in ends), "at the end"]
    rates = [aligned([rate(line, *phase) for line in lines], 3) for phase in pairwise([0, *ends, first.length])]
    yield TextTable(words(quantity, [line.name for line in lines]), *map(Column, headers, rates))


def _findings(results: Results) -> Iterator[str]:
    found = verdicts(results)
    is_summed_up = len(found) > _MOST_VERDICTS and not share_a_world(results.arms)
    yield from findings(results, results.arms) if is_summed_up else found[:_MOST_VERDICTS]
    each = results.summary["updates"] / results.summary["runs"]
    if len(each) <= _MOST_COUNTED and each.sort()[-1] > _NOTABLY_MORE * each.sort()[0]:
        counts = (f"{arm.name} {updates:,.0f}" for arm, updates in zip(results.arms, each, strict=True))
        yield f"Updates in a run: {'; '.join(counts)}."
    if len(results.arms) > _MOST_ROWS or len(found) > _MOST_VERDICTS:
        yield "Not every agent and setting is shown here: --out and --json give them all."


def _effort(results: Results) -> str:
    summary = results.summary
    runs, steps, updates = (int(summary[name].sum()) for name in ("runs", "real_steps", "updates"))
    counts = f"{counted(runs, 'run')}, {counted(steps, 'real step')} and {counted(updates, 'update')}"
    if results.resumed_runs == runs:
        return f"{counts}, all read from the folder."
    resumed = f" ({results.resumed_runs:,} of the runs were read from the folder)" if results.resumed_runs else ""
    return f"{counts} in {results.seconds:.2f} s{resumed}."
