"""What `tabplan solve` prints: one solution in full, or how it moves over a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.text import Text

from tabplan_spec.core.wording import counted
from tabplan_spec.mdp import Mdp
from tabplan_spec.report.terminal.blocks import drawn, horizon_of, print_notes, print_opening, print_title, section
from tabplan_spec.report.terminal.policy_maps import Window, action_chart, diagonals_legend, grid_cells, widest
from tabplan_spec.report.terminal.printing import console, visible
from tabplan_spec.report.views.constraints import constraint_tables, random_choice_table
from tabplan_spec.report.views.grids import Cells
from tabplan_spec.report.views.logs import held_out_table, verdict
from tabplan_spec.report.views.solutions import (
    Summary,
    action_table,
    headline,
    ignored_variables_note,
    notes_of,
    ordinary_bound,
    policy_table,
    random_start,
    share_table,
    solution_proof,
    sweep_table,
    with_rounded_names,
)
from tabplan_spec.report.views.wording import heading, rounded, sentences, state_title, written_settings
from tabplan_spec.solvers.flat_answer import FlatAnswer, changed_states
from tabplan_spec.solvers.policy_regions import Regions, merged_states, single_states
from tabplan_spec.solvers.solution import Solution, find

_FEW_STATES = 12
"""With no more states than this, each gets a row of its own."""
_PAIRS_LISTED = 5_000_000
_PICTURES = 8
_ACTIONS_SHOWN = 6


def print_solution(solution: Solution, state: str | None, rows: int) -> None:
    """With the actions of `state`, or else of the start, compared."""
    table, summary, is_average = solution.table, solution.summary(), solution.gain is not None
    how = f"{solution.method} in {solution.seconds:,.1f} s" if solution.seconds >= 1 else solution.method
    print_opening(solution.spec, table, is_average, how)
    if summary.get("held_out"):
        section("", held_out_table(summary), Text(verdict(summary), "bold"))
    names, start = rounded(table.states), int(table.start.argmax())
    origin = random_start(summary) or state_title(names, names[start])
    (name, value), best = headline(summary), "Least" if table.costs else "Best"
    line = Text.assemble(f"{best} {name}: ", (value, "bold"), f", starting in {visible(origin)}")
    section("", line, solution_proof(solution))
    for each in constraint_tables(summary):
        section("", each)

    flat, index = _flat(solution), start if state is None else find(table, state)[1]
    title = state_title(names, names[index])
    if state is None and random_start(summary):
        title = f"one of those starts, {title}"
    if flat.chosen[index] >= 0 and (len(flat.actions) > 1 or state is not None):  # a Markov chain has none to compare
        most = _ACTIONS_SHOWN if state is None else rows
        section(f"Actions in {title}", action_table(flat, index, solution.value_name, ordinary_bound(solution), most))
    elif state is not None:
        section("", Text(visible(f"{title} is terminal: it has no actions.")))
    if (flat.chosen >= 0).any():
        _print_policy(solution, flat, rows)
    if flat.probability is not None:
        section("Where it chooses at random", random_choice_table(with_rounded_names(flat), flat.probability, rows))
    print_notes([*summary["notes"], *_remarks(solution, flat)])


class SweepView:
    """Keeps of each point only what will be printed, and the point before it to compare with."""

    def __init__(self, rows: int) -> None:
        self._rows, self._before = rows, list[FlatAnswer]()
        self._changes: list[str] = []
        self._pictures: list[tuple[list[str], RenderableType]] = []

    def add(self, solution: Solution, settings: Mapping[str, Any]) -> None:
        flat, table = _flat(solution), solution.table
        change, is_same = _change(self._before.pop(), flat) if self._before else ("", False)
        self._title, self._action = solution.spec.title if solution.spec else None, heading(table.actions)
        self._before.append(flat)
        self._changes.append(change)
        if is_same:
            self._pictures[-1][0].append(written_settings(settings))
        else:
            is_shown = len(self._pictures) < _PICTURES and (flat.chosen >= 0).any()
            self._pictures.append(([written_settings(settings)], self._picture(solution, flat) if is_shown else ""))

    def print(self, summaries: Sequence[Summary]) -> None:
        print_title(self._title)
        section("", sweep_table(summaries, self._action, self._changes))
        titled = [
            Group(Text(visible(" to ".join(dict.fromkeys([points[0], points[-1]]))), "bold"), picture, "")
            for points, picture in self._pictures
            if picture
        ]
        more = len(self._pictures) - _PICTURES
        section("", Columns(titled, padding=(0, 4)), f"and {more:,} more; --out writes them all" if more > 0 else None)
        print_notes(notes_of(summaries))

    def _picture(self, solution: Solution, flat: FlatAnswer) -> RenderableType:
        if (cells := grid_cells(solution.table, solution.spec)) is not None:
            return Window(solution.table, solution.spec, cells, self._rows, console().width // 3).arrows(flat)
        regions, most = merged_states(flat), self._rows // 2 + 1
        if len(regions) <= most:
            return drawn(policy_table(flat, regions, most, None, 0))
        if picture := _chart(flat, regions, self._rows):
            return picture
        shares = share_table(solution, flat, _ACTIONS_SHOWN)
        return Group(drawn(shares), shares.caption)


def _flat(solution: Solution) -> FlatAnswer:
    """Of a long horizon over many pairs, only the first periods."""
    periods = max(_PAIRS_LISTED // max(solution.table.pair_count, 1), 1)
    return solution.flat(range(min(periods, solution.table.horizon or 1)))


def _print_policy(solution: Solution, flat: FlatAnswer, rows: int) -> None:
    if (cells := grid_cells(solution.table, solution.spec)) is not None:
        _print_maps(solution, cells, flat, rows)
        return
    is_few = np.count_nonzero(flat.chosen >= 0) <= _FEW_STATES
    has_choice = len(flat.actions) > 1  # a Markov chain has only its values to show
    regions = merged_states(flat) if has_choice and not is_few else single_states(flat)
    if has_choice and len(regions) > _FEW_STATES and (picture := _chart(flat, regions, rows)):
        section(f"Best {heading(flat.actions)}", picture, ignored_variables_note(regions) or None)
        if len(regions) > rows:
            section("", f"--rows {len(regions)} lists values, ties and losses.")
            return
    elif has_choice and len(regions) > rows:
        section("How much it uses each action", share_table(solution, flat, _ACTIONS_SHOWN))
    more = f"The first {rows:,} of {len(regions):,} rows. --rows N shows more; --out DIR writes them all."
    table = policy_table(flat, regions, rows, solution.value_name, ordinary_bound(solution))
    section("Policy", table, more if len(regions) > rows else None)


def _chart(flat: FlatAnswer, regions: Regions, rows: int) -> Text | None:
    return action_chart(with_rounded_names(replace(flat, states=regions.states)), rows, console().width)


def _print_maps(solution: Solution, cells: Cells, flat: FlatAnswer, rows: int) -> None:
    window = Window(solution.table, solution.spec, cells, rows, console().width // (3 if flat.tied.any() else 2))
    ends = [f"{each[0]}..{each[-1]}" for each in (window.rows, window.columns)]
    part = "" if window.is_whole else f", in rows {ends[0]} and columns {ends[1]}"
    is_dead_end = np.isinf(flat.values)
    has_ties = (flat.tied & ~is_dead_end[flat.state_of_pair]).any()
    ties = "A second arrow is as good as the first; + stands for several." if has_ties else ""
    has_gaps = solution.spec and not Mdp.from_spec(solution.spec).lists_every_state and (window.state < 0).any()
    gaps = "# cannot be reached." if has_gaps else ""
    dead_ends = "× is a dead end." if is_dead_end.any() else ""
    legend = sentences(ties, dead_ends, gaps, diagonals_legend(solution.table)) or None
    if solution.table.horizon is None:
        section(f"Policy{part}", window.arrows(flat), legend)
    else:
        ranges = list(window.unchanged_periods(flat))
        maps = [Group(Text(_periods(each)), window.arrows(flat, each[0]), "") for each in ranges[:_PICTURES]]
        more = f"It changes again from period {ranges[_PICTURES][0]}." if ranges[_PICTURES:] else None
        section(f"Policy{part}", Columns(maps, padding=(0, 4)), more, legend)
    if window.is_whole and widest(values := window.values(flat.values, ordinary_bound(solution))) <= console().width:
        section(
            f"{solution.value_name.capitalize()}s{'' if solution.table.horizon is None else ' in period 0'}", values
        )


def _periods(periods: range) -> str:
    return f"period {periods[0]}" if len(periods) == 1 else f"periods {periods[0]}..{periods[-1]}"


def _remarks(solution: Solution, flat: FlatAnswer) -> list[str]:
    table, remarks = solution.table, []
    if table.horizon is not None and (periods := flat.states.codes[-1, -1] + 1) < table.horizon:
        remarks.append(f"Only the first {counted(periods, 'period')} of {table.horizon:,} are shown; --out writes all.")
    is_undiscounted = table.discount == 1 and not horizon_of(table, solution.spec) and solution.gain is None
    if is_undiscounted and (table.reward[flat.tied] == 0).any():
        remarks.append("A tied action is as good for one step, but always taking it may go round in circles.")
    return remarks


def _change(before: FlatAnswer, after: FlatAnswer) -> tuple[str, bool]:
    """How the policy differs, in words; and whether it is the very same."""
    shared, changed = changed_states(before, after)
    is_whole = shared == np.count_nonzero(before.chosen >= 0) == np.count_nonzero(after.chosen >= 0)
    if not len(changed):
        return ("the same", True) if is_whole else (f"the same in {counted(shared, 'shared state')}", False)
    return f"changes in {len(changed):,} of {shared:,} {'' if is_whole else 'shared '}states", False
