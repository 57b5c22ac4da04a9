"""What `tabplan evaluate` prints: a policy's totals beside the optimum, where it loses, and where it spends time."""

from collections.abc import Sequence

from rich.text import Text

from tabplan_spec.report.terminal.blocks import print_notes, print_opening, print_title, section
from tabplan_spec.report.terminal.printing import visible
from tabplan_spec.report.terminal.value_maps import value_maps
from tabplan_spec.report.views.evaluations import STATES_SHOWN, simulated_table, state_tables, totals_table, verdict
from tabplan_spec.report.views.rankings import best_named, ranking_table
from tabplan_spec.report.views.solutions import Summary, notes_of
from tabplan_spec.report.views.wording import breaking
from tabplan_spec.solvers.evaluation import Evaluation
from tabplan_spec.solvers.solution import value_column
from tabplan_spec.spec import Spec

_POLICIES_SHOWN = 20


def print_policy_values(spec: Spec, summaries: Sequence[Summary], only: Evaluation | None, rows: int | None) -> None:
    """One policy in full, or several ranked. `only` is the exact evaluation, where there is no other."""
    if only:
        _print_evaluation(only, summaries[0]["agent"], rows or STATES_SHOWN)
        return
    print_title(spec.title)
    if len(summaries) == 1 and not summaries[0]["exact"]:
        section("", simulated_table(summaries[0]))
    else:
        section("", ranking_table(summaries, rows or _POLICIES_SHOWN))
        section("", Text(visible(best_named(summaries)), "bold"))
    # The table says which policies break a constraint.
    broken = {breaking(text) for each in summaries for text in each.get("broken_constraints", ())}
    print_notes(note for note in notes_of(summaries) if not note.endswith(tuple(broken)))


def _print_evaluation(result: Evaluation, name: str, rows: int) -> None:
    print_opening(result.task.spec, result.task.mdp.table, result.task.criterion == "average")
    section("", totals_table(result, name))
    if result.loss is not None:
        section("", Text(visible(verdict(result, name)), "bold" if result.loss else "bold green"))
    mdp = result.task.mdp
    for picture in value_maps(mdp.table, mdp.spec, [result.values], rows, result.start_error_bound):
        what = value_column(result.table, result.found).replace("_", " ").capitalize()
        section(f"{what}s of {name}{' in period 0' if mdp.horizon else ''}", picture)
    for title, table in state_tables(result, rows):
        section(title, table)
    print_notes(result.notes)
