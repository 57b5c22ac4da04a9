"""A parameter that is a matrix in a spreadsheet."""

import numpy as np
import pytest

import tabplan_spec as tp
from tests.mdp.rules.worlds import problem_of

CLEAN = {12.5: {12.5: 0.75, 20: 0.25}, 20: {12.5: 0, 20: 1}}


def spec_with(folder, text, **options):
    (folder / "p.csv").write_text(text)
    mdp = {"kind": "rules", "discount": 0.5, "state": {"x": "P"}, "start": {"x": "min(P)"}, "reward": "P[x][x]"}
    parameters = {"P": {"file": "p.csv", "as": "matrix", **options}}
    return tp.load({"tabplan": 1, "parameters": parameters, "mdp": mdp | {"next": {"x": "choice(P[x])"}}}, root=folder)


@pytest.mark.parametrize(
    "text",
    [
        "price,12.5,20\n12.5,0.75,0.25\n20,0,1\n",
        "0,12.5,20\n12.5,0.75,0.25\n20,0,1\n",
        ",12.5,20\n12.5,0.75,0.25\n20,0,1\n",
        ";12,5;20\n12,5;0,75;0,25\n20;0;1\n",
        "Prices; from, to\n\n\t12.5\t20\n12.5\t75%\t25%\n\n20.0\t\t100%\n",
        "Prices,,,\n,,,\n,,20,12.5\n,12.5,1/4,3/4\n,20,1,0\n",
    ],
)
def test_a_matrix_as_people_save_it(tmp_path, text):
    assert spec_with(tmp_path, text).parameters["P"] == CLEAN


def test_labels_that_are_not_all_numbers_are_names(tmp_path):
    assert spec_with(tmp_path, ",1,2+\n1,1,0\n2+,0,1").parameters["P"]["2+"] == {"1": 0, "2+": 1}


def test_counts_are_normalised_and_stay_so_in_the_resolved_spec(tmp_path):
    spec = spec_with(tmp_path, ",1,5\n1,30,10\n5,2,2\n", normalise=True)
    value = np.linalg.solve(np.eye(2) - 0.5 * np.array([[0.75, 0.25], [0.5, 0.5]]), [0.75, 0.5])[0]
    assert tp.solve(spec).start_value == pytest.approx(value)
    assert tp.load(spec.resolved(), root=tmp_path).parameters == spec.parameters


@pytest.mark.parametrize(
    ("text", "options", "code"),
    [
        (",1,2,Total\n1,1,3,4\n2,2,2,4\n", {}, "totals-row"),
        (",1,2\n1,1,3\n2,2,2\nTotal,3,5\n", {}, "totals-row"),
        (",1,2\n1,1,0\n1.0,0,1\n", {}, "duplicate-value"),
        (",1,2\n1,1,0\n2,,1\n", {}, "empty-cell"),
        (",1,2\n1,1,x\n2,0,1\n", {}, "not-a-number"),
        ("1,2\n1,1,0\n2,0,1\n", {}, "too-many-cells"),
        (",1,2\n1,1,0\n2,0,0\n", {"normalise": True}, "bad-distribution"),
        ("0.7,0.3\n0.4,0.6\n", {}, "no-header"),
        ("0.5,0.5\n0.4,0.6\n", {}, "no-header"),
        ("1,2,3\n0,5,5\n0,2,8\n1,1,8\n", {}, "no-header"),
        (",a,,c\na,1,4,1\nc,1,4,1\n", {"normalise": True}, "empty-cell"),
        ("price,1,,3\n1,1,4,1\n3,1,4,1\n", {"normalise": True}, "empty-cell"),
        (";1.5;2\n1.5;0,5;1.200\n2;1;1\n", {"normalise": True}, "ambiguous-number"),
        (",1,2\n", {}, "empty-file"),
        ("1\n2\n", {}, "no-header"),
        ("", {"as": "table"}, "bad-parameter"),
        ("", {"normalise": "yes please"}, "bad-parameter"),
    ],
)
def test_mistakes_are_named(tmp_path, text, options, code):
    assert problem_of(lambda: spec_with(tmp_path, text, **options)).code == code
