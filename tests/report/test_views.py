import re

import pytest

import tabplan_spec as tp
from tabplan_spec.report.terminal.experiments import print_results
from tabplan_spec.report.terminal.policy_maps import grid_cells
from tabplan_spec.report.views.experiments import total_tables
from tabplan_spec.report.views.numbers import aligned, estimate_formatter, number
from tabplan_spec.report.views.solutions import proof
from tabplan_spec.report.views.wording import shortened
from tests.documents import GALLERY
from tests.report.drawing import maze, words_of


@pytest.mark.parametrize(
    ("value", "bound", "text"),
    [(1234.56789, 0, "1,234.568"), (1.23456, 0.01, "1.23"), (100, 0, "100"), (-1e-9, 1e-6, "0"), (2e30, 0, "2e+30")],
)
def test_a_number_has_no_digits_beyond_its_bound(value, bound, text):
    assert number(value, 7, bound) == text


@pytest.mark.parametrize(
    ("value", "margin", "text"),
    [
        (364.0219, 0.71, "364.02"),
        (-27347.4, 2748, "-27,347"),
        (1234.567, 2.5, "1,234.6"),
        (3e-15, 0.31, "0.00"),
        (1.23456e-9, 2.5e-11, "1.235e-09"),
        (1 / 3, 1e-16, "0.3333"),
        (3e-15, None, "3e-15"),
        (0.05, None, "0.05"),
        (-0.0, None, "0"),
        (None, 1, ""),
    ],
)
def test_an_estimate_has_the_digits_that_its_interval_supports(value, margin, text):
    assert estimate_formatter([value], margin)(value) == text


def test_a_column_shares_its_decimals():
    assert aligned([2, 0.25, None, float("-inf")]) == ["2.00", "0.25", "", "-∞"]


def test_a_printed_bound_is_still_a_bound():
    assert "2e-07" in proof(1.01e-7)


def test_a_long_name_keeps_both_ends():
    assert [shortened(name, 9) for name in ("abcdefghi", "abcdefghij")] == ["abcdefghi", "abc…fghij"]


def test_the_terminal_and_the_page_show_the_same_totals(tmp_path, capsys):
    results = tp.run(maze(runs=20), workers=1)
    print_results(results)
    printed = [re.split(r" {2,}", line.strip()) for line in capsys.readouterr().out.splitlines()]
    name, mean, margin, *others = next(cells for cells in printed if cells[0] == "plain" and len(cells) == 6)
    assert float(mean) == pytest.approx(results.runs.filter(agent="plain")["total_reward"].mean(), abs=0.05)
    median = estimate_formatter([float(mean)], float(margin))(results.summary["median"][0])
    page = words_of(results.report(tmp_path / "page.html"))
    assert "|".join([name, mean, margin, median, *others]) in "|".join(page)


def test_an_error_far_below_the_others_is_not_shown_as_zero():
    results = tp.run(tp.load(GALLERY / "expected-or-sample.yaml").at({"experiment.runs": 2}), workers=1)
    [table] = total_tables(results, results.arms, 2)
    assert 0 < results.summary["mean"][0] < 1e-6
    assert float(table.rows[0][1]) == pytest.approx(results.summary["mean"][0], rel=0.5, abs=0)


def test_of_many_arms_the_best_are_listed():
    results = tp.run(maze(sweep={"agents.plain.plan.steps": [0, 1, 2, 5, 50]}), workers=1)
    [table] = total_tables(results, results.arms, 3)
    best = sorted(results.summary["mean"], reverse=True)[:3]
    assert [float(row[1]) for row in table.rows] == pytest.approx(best, abs=0.5)
    assert table.caption == "3 of the 10 arms are listed."


@pytest.mark.parametrize(("across", "up", "is_map"), [("col", "row", True), ("x", "y", False)])
def test_the_terminal_and_the_page_agree_on_what_is_a_map(across, up, is_map):
    mdp = {
        "kind": "rules",
        "discount": 0.5,
        "state": {across: "0..2", up: "0..1"},
        "action": {"move": ["right", "down"]},
        "start": {across: 0, up: 0},
        "next": {across: f"min({across} + (move == right), 2)", up: f"min({up} + (move == down), 1)"},
        "reward": f"{across} + {up}",
    }
    solution = tp.solve({"tabplan": 1, "mdp": mdp})
    cells = grid_cells(solution.table, solution.spec)
    assert (cells and cells.shape) == ((2, 3) if is_map else None)
    assert ("grid" in solution.charts()) == is_map
