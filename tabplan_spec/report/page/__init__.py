"""Answers as charts, and as one HTML page that needs no network."""

from pathlib import Path

from tabplan_spec.core.problems import file_error
from tabplan_spec.experiment import Results, load_results
from tabplan_spec.experiment.folder import MANIFEST
from tabplan_spec.report.page.evaluations import evaluation_page
from tabplan_spec.report.page.html import Page
from tabplan_spec.report.page.solutions import solution_page, stored_solution_page
from tabplan_spec.report.views.slices import Focus
from tabplan_spec.solvers.evaluation import Evaluation
from tabplan_spec.solvers.solution import Solution
from tabplan_spec.solvers.solution_folder import SOLUTION

FILE = "report.html"


def page_of(answer: object, focus: Focus = Focus()) -> Page:
    """Of `Results`, a `Solution`, an `Evaluation` or a `Decision`. An exact answer's does not load the agents' code."""
    if isinstance(answer, Solution):
        return solution_page(answer, focus)
    if isinstance(answer, Evaluation):
        return evaluation_page(answer)
    from tabplan_spec.interpreter.decisions.decision import Decision
    from tabplan_spec.report.page.experiments import experiment_page
    from tabplan_spec.report.page.trees import decision_page

    if isinstance(answer, Decision):
        return decision_page(answer)
    assert isinstance(answer, Results)
    return experiment_page(answer, focus)


def stored_page(folder: Path, focus: Focus = Focus()) -> Page:
    """The report of what `run --out` or `solve --out` wrote in a folder; of the later, if both did."""
    found = [path for path in (folder / MANIFEST, folder / SOLUTION.index) if path.is_file()]
    if not found:
        hint = "give a folder that `tabplan run SPEC --out DIR` or `tabplan solve SPEC --out DIR` wrote"
        raise file_error(folder, "not-results", "there are no results here", hint)
    if max(found, key=lambda path: path.stat().st_mtime_ns).name == MANIFEST:
        return page_of(load_results(folder), focus)
    return stored_solution_page(folder, focus)
