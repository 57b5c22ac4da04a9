"""What a notebook shows of an evaluation: the terminal's verdict and tables."""

from tabplan_spec.report.page.html import Block, Page, Section, warnings
from tabplan_spec.report.views.evaluations import STATES_SHOWN, state_tables, totals_table, verdict
from tabplan_spec.solvers.evaluation import Evaluation


def evaluation_page(result: Evaluation) -> Page:
    spec = result.task.mdp.spec
    parts: dict[str, list[Block]] = {"What it is worth": [totals_table(result, "this policy"), *warnings(result.notes)]}
    parts |= {title: [table] for title, table in state_tables(result, STATES_SHOWN)}
    sections = [Section(title, blocks.__iter__) for title, blocks in parts.items()]
    found = [] if result.loss is None else [verdict(result, "This policy")]
    return Page((spec and spec.title) or "Evaluation", None, {}, sections, verdict=found)
