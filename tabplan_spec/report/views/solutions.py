"""A solution as text: its headline figures, its policy in few rows, and what each action loses in a state."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tabplan_spec.core.arrays import marked
from tabplan_spec.core.wording import counted, first_few, rounded_up
from tabplan_spec.mdp.tables import Names
from tabplan_spec.mdp.tables.names import written, written_briefly
from tabplan_spec.report.views.constraints import trade_off_columns
from tabplan_spec.report.views.logs import held_out_columns, is_estimated
from tabplan_spec.report.views.numbers import aligned, formatter, number, percent, span
from tabplan_spec.report.views.text_table import Column, TextTable, setting_columns, words
from tabplan_spec.report.views.wording import heading, rounded, value_name, written_settings
from tabplan_spec.solvers.dp.job import RELATIVE_TOLERANCE
from tabplan_spec.solvers.flat_answer import FlatAnswer
from tabplan_spec.solvers.policy_regions import Regions, common_ties, numbers_of
from tabplan_spec.solvers.policy_visits import MOST_STATES, makes_no_difference, pair_shares
from tabplan_spec.solvers.solution import Solution, optimised
from tabplan_spec.spec.jobs import Solve

Summary = Mapping[str, Any]
_DEFAULT_TOLERANCE = Solve().tolerance
_NAMED = 3
"""How many actions or labels a cell names before it only counts them."""


def headline(summary: Summary) -> tuple[str, str]:
    """What the value of the start is called, and that value."""
    name = value_name(summary["costs"], "gain" in summary) + (" in the estimated MDP" if is_estimated(summary) else "")
    return name, number(summary["start_value"], 7, error_bound([summary]))


def random_start(summary: Summary) -> str:
    """Where the start is drawn at random, words for it. `start_value` is then not the value of `start_state`."""
    count = summary.get("start_states", 1)
    return f"one of {count:,} states, at random" if count > 1 else ""


def error_bound(summaries: Sequence[Summary], key: str = "start_error_bound") -> float:
    """The largest. A stored summary has None for an infinite one, and an old one has one bound for all states."""
    bounds = (each.get(key, each["error_bound"]) for each in summaries)
    return max(float("inf") if bound is None else float(bound) for bound in bounds)


def ordinary_bound(solution: Solution) -> float:
    """The largest bound, but for those of huge values, which are right to more digits than are ever shown."""
    values, bounds = optimised(solution.answer)[..., : solution.table.own_state_count], solution.error_bounds
    is_huge = (bounds > _DEFAULT_TOLERANCE) & (bounds <= RELATIVE_TOLERANCE * np.abs(values))
    return float(bounds.max(initial=0.0, where=~is_huge))


def solution_proof(solution: Solution) -> str:
    if (bound := ordinary_bound(solution)) == solution.error_bound:
        return proof(bound)
    return f"Proved to within {bound_text(max(bound, _DEFAULT_TOLERANCE))} or to nine digits, then rounded."


def bound_text(bound: float) -> str:
    return rounded_up(bound) if bound < float("inf") else number(bound)


def proof(bound: float) -> str:
    return f"Proved to within {bound_text(bound)}, then rounded."


def notes_of(summaries: Sequence[Summary]) -> list[str]:
    """A note that holds at only some points of a sweep names them."""
    everywhere = {written_settings(summary.get("settings", {})) for summary in summaries}
    points: dict[str, dict[str, None]] = {}
    for summary in summaries:
        for note in summary["notes"]:
            points.setdefault(note, {})[written_settings(summary.get("settings", {}))] = None
    return [
        note if len(own) == len(everywhere) else f"At {first_few(list(own), _NAMED, joint='; ')}: {note}"
        for note, own in points.items()
    ]


def sweep_table(summaries: Sequence[Summary], action: str = "action", changes: Sequence[str] = ()) -> TextTable:
    bound = error_bound(summaries)
    first = f"{action} in the likeliest start" if any(map(random_start, summaries)) else f"first {action}"
    return TextTable(
        *setting_columns(summaries),
        *held_out_columns(summaries),
        Column(headline(summaries[0])[0], aligned([each["start_value"] for each in summaries], 6, bound)),
        *trade_off_columns(summaries),
        words(first, [each["start_action"] or "" for each in summaries]),
        words("policy, against the row above", changes),
        caption=proof(bound),
    )


def action_table(flat: FlatAnswer, state: int, value: str, bound: float, most: int) -> TextTable:
    """The best first."""
    pairs, actions = _best_first(flat, state), rounded(flat.actions)
    shown = pairs[:most]
    as_loss = formatter(flat.losses[shown], 4, bound)

    def loss(pair: int) -> str:
        if not (amount := flat.losses[pair]):
            return "tied" if flat.tied[pair] else "best"
        if np.isnan(amount):
            return "as logged"
        return as_loss(amount) if as_loss(amount).strip("0.") else f"{amount:.1g}"  # however small, it is not none

    return TextTable(
        words(heading(flat.actions), [actions[action] for action in flat.action[shown]]),
        Column(value, aligned(flat.action_values[shown], 6, bound)),
        Column("loses", list(map(loss, shown)), highlighted=[0]),
        Column("count", [] if flat.counts is None else [f"{count:,}" for count in flat.counts[shown]]),
        caption=f"and {len(pairs) - most:,} more" if len(pairs) > most else "",
    )


def policy_table(flat: FlatAnswer, regions: Regions, most: int, value: str | None, bound: float) -> TextTable:
    """The first `most` regions. With no name for the `value`, only the actions."""
    is_shown = np.flatnonzero((regions.region_of_state >= 0) & (regions.region_of_state < most))
    order = is_shown[np.argsort(regions.region_of_state[is_shown], kind="stable")]
    members = np.split(order, np.flatnonzero(np.diff(regions.region_of_state[order])) + 1)
    rows, names = range(len(members)), rounded(regions.states)
    columns = [
        words(names.space.variables[axis].name, [_covered(names, regions, region, axis) for region in rows])
        for axis in regions.axes
    ]
    formulas, flat = [_formula(flat, regions, region) for region in rows], with_rounded_names(flat)
    actions = [formulas[region] or flat.action_name(flat.chosen[regions.first[region]]) for region in rows]
    columns.append(Column(heading(flat.actions), actions, is_numeric=False, highlighted=rows))
    if value is None:
        return TextTable(*columns)

    if (counts := flat.counts) is not None:
        columns.append(Column("count", [span(counts[flat.chosen[states]]) for states in members]))
    as_value = formatter((end(flat.values[states]) for states in members for end in (np.min, np.max)), 5, bound)
    columns.append(Column(value, [span(flat.values[states], as_value) for states in members]))
    if (gains := flat.gains) is not None and np.ptp(gains) > 2 * bound:
        columns.append(Column("per step", [span(gains[states], partial(number, digits=7)) for states in members]))
    (region, tied), has_tie = common_ties(flat, regions), marked(flat.state_of_pair[flat.tied], len(flat.states))
    return TextTable(
        *columns,
        words("ties with", [_ties(flat, tied[region == row], has_tie[members[row]]) for row in rows]),
        words("others lose", [_others(flat, states) for states in members]),
        caption=ignored_variables_note(regions),
    )


def ignored_variables_note(regions: Regions) -> str:
    names = first_few(regions.ignored, 8)
    return (
        f"Left out, because the action can be told without {'them' if regions.ignored[1:] else 'it'}: {names}."
        if names
        else ""
    )


def share_table(solution: Solution, flat: FlatAnswer, most: int) -> TextTable:
    """How much each action is used: all that an irregular policy can say at a glance."""
    table, actions = solution.table, rounded(flat.actions)
    is_small = table.state_count <= MOST_STATES
    of_pairs = pair_shares(solution) if is_small else np.zeros(table.pair_count)
    shares = np.bincount(table.action, of_pairs, len(actions))
    idle = of_pairs[makes_no_difference(table)].sum() if is_small else 0.0
    states = np.bincount(flat.action[flat.chosen[flat.chosen >= 0]], minlength=len(actions))
    order = np.lexsort((-states, -shares))[: np.count_nonzero(states + shares)]
    shown, others = order[:most], order[most:]
    rest = f"{percent(shares[others].sum())} in " if is_small else ""
    more = f"and {rest}{counted(len(others), 'other action')}" if len(others) else ""
    same = f"In {percent(idle)}, all actions do the same." if idle else ""
    return TextTable(
        words(heading(actions), [actions[each] for each in shown]),
        Column("share of decisions", list(map(percent, shares[shown])) if is_small else []),
        Column("states", [f"{count:,}" for count in states[shown]]),
        caption="\n".join(filter(None, [more, same])),
    )


def with_rounded_names(flat: FlatAnswer) -> FlatAnswer:
    return replace(flat, states=rounded(flat.states), actions=rounded(flat.actions))


def _best_first(flat: FlatAnswer, state: int) -> np.ndarray:
    pairs = np.array(flat.pairs(state))
    return pairs[np.lexsort((flat.tied[pairs], flat.losses[pairs]))]


def _covered(states: Names, regions: Regions, region: int, axis: int) -> str:
    """The values that one variable takes in a region of states."""
    variable = states.space.variables[axis]
    first, last = (states.variables(end[region])[variable.name] for end in (regions.first, regions.last))
    if first == last:
        return written(first)
    if variable.labels is None:
        return f"{first}..{last}"
    column = states.space.columns[axis][1].start
    labels = [variable.labels[code] for code in np.unique(states.codes[regions.region_of_state == region, column])]
    if len(labels) == len(variable.labels):
        return "any"
    return f"{written(first)} to {written(last)}" if variable.is_numeric else first_few(labels, _NAMED, written)


def _formula(flat: FlatAnswer, regions: Regions, region: int) -> str | None:
    """The action as a formula, if it moves with a variable."""
    if not (slope := regions.slope[region]):
        return None
    state, axis = regions.first[region : region + 1], regions.axes[-1]
    amount, position = (
        numbers_of(flat.actions, 0, flat.action[flat.chosen[state]]),
        numbers_of(regions.states, axis, state),
    )
    assert amount is not None and position is not None
    offset, variable = float(amount[0] - slope * position[0]), regions.states.space.variables[axis].name
    if abs(offset) <= 1e-12 * abs(amount[0]):
        return variable if slope > 0 else f"-{variable}"
    size = written_briefly(abs(offset))
    if slope > 0:
        return f"{variable} {'+' if offset > 0 else '-'} {size}"
    return f"{'' if offset > 0 else '-'}{size} - {variable}"


def _ties(flat: FlatAnswer, common: np.ndarray, has_tie: np.ndarray) -> str:
    """`common` are the actions that tie throughout a region; `has_tie` is for each of its states."""
    if not len(common):
        return "others, in some states" if has_tie.any() else ""
    if flat.actions.space.width > 1:  # such names are too long for a column beside the others
        return counted(len(common), "other")
    return first_few(common, _NAMED, flat.actions.__getitem__)


def _others(flat: FlatAnswer, states: np.ndarray) -> str:
    """What each other action loses in one state; in several, the least that any loses."""
    if len(states) > 1:
        least = np.fmin.reduce(flat.next_best[states])
        return "" if np.isnan(least) else f"{number(least, 3)} or more"
    worse = _best_first(flat, int(states[0]))
    worse = worse[flat.losses[worse] > 0]
    if not len(worse):
        return ""
    named = [f"{flat.action_name(pair)}: {number(flat.losses[pair], 3)}" for pair in worse[:_NAMED]]
    if len(worse) > _NAMED or sum(map(len, named)) > 36 or flat.actions.space.width > 1:
        return f"{number(flat.losses[worse[0]], 3)} or more"
    return ", ".join(named)
