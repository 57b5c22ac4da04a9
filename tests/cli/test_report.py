import json

import pytest

from tests.calling import tabplan
from tests.report.drawing import maze, words_of


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "maze.json").write_text(json.dumps(maze()))
    return tmp_path / "maze.json"


def codes(result):
    assert result.exit_code == 1
    return [problem["code"] for problem in json.loads(result.stdout)["problems"]]


@pytest.mark.parametrize("job", ["run", "solve"])
def test_report_writes_again_what_out_wrote(job, spec, tmp_path):
    page = tmp_path / "out" / "report.html"
    assert "report.html" in tabplan(job, spec, "--out", page.parent).stdout
    first = page.read_bytes()
    spec.unlink()
    page.unlink()
    assert json.loads(tabplan("report", page.parent, "--json").stdout)["report"] == str(page)
    assert page.read_bytes() == first


def test_charts_are_exported(spec, tmp_path):
    tabplan("solve", spec, "--out", tmp_path)
    kinds = {"svg": b"<svg", "png": b"\x89PNG", "pdf": b"%PDF"}
    tabplan("report", tmp_path, "--out", tmp_path / "new" / "talk.html", *(f"--export={kind}" for kind in kinds))
    for kind, start in kinds.items():
        assert (tmp_path / "new" / "talk-charts" / f"grid.{kind}").read_bytes().startswith(start)


def test_somebody_elses_page_is_never_replaced(spec, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    solved = tabplan("solve", spec, "--out", tmp_path, "--json")
    assert solved.exit_code == 0 and "warning[output-exists]" in solved.stderr
    assert json.loads(solved.stdout)["start_action"] == "up"
    assert codes(tabplan("report", tmp_path, "--json")) == ["output-exists"]
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("file", "content", "code"),
    [
        ("solution.json", None, "not-results"),
        ("solution.json", "{", "damaged-results"),
        ("solution.json", '{"tabplan": 1, "digests": {}}', "damaged-results"),
        ("solution.json", '{"tabplan": 2, "digests": {}}', "unknown-format"),
        ("values.csv", None, "damaged-results"),
        ("values.csv", "row,col,value\n0,0,1\n", "damaged-results"),
    ],
)
def test_a_damaged_folder_is_refused(file, content, code, spec, tmp_path):
    tabplan("solve", spec, "--out", tmp_path)
    (tmp_path / file).unlink()
    if content is not None:
        (tmp_path / file).write_text(content)
    assert codes(tabplan("report", tmp_path, "--json")) == [code]


def test_an_experiment_is_still_drawn_after_its_input_has_changed(tmp_path):
    (tmp_path / "rows.csv").write_text("from,action,to,reward\na,go,a,1\n")
    mdp = {"kind": "table", "discount": 0.5, "start": "a", "transitions": {"file": "rows.csv"}}
    (tmp_path / "loop.json").write_text(json.dumps(maze() | {"mdp": mdp}))
    tabplan("run", tmp_path / "loop.json", "--out", tmp_path / "out")
    (tmp_path / "rows.csv").write_text("from,action,to,reward\na,go,a,2\n")
    assert tabplan("report", tmp_path / "out").exit_code == 0
    words = words_of(tmp_path / "out" / "report.html")
    assert "Cumulative reward" in words and "The first run" not in words
    assert any("has changed" in text and "(rows.csv)" in text for text in words)
