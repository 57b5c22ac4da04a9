import pytest

import tabplan_spec as tp
from tests.documents import GALLERY
from tests.report.drawing import maze, unpacked, words_of


@pytest.mark.parametrize("answer", [lambda: tp.run(maze(6000), workers=1), lambda: tp.solve(GALLERY / "cliff.yaml")])
def test_an_output_is_small_and_has_pictures(answer):
    output = answer()._repr_html_()
    assert len(output) < 100_000
    assert '<img src="data:image/svg+xml,' in unpacked(output)


def test_an_evaluation_shows_its_verdict_and_where_it_loses(tmp_path):
    """Staying earns nothing, where going would earn 1 / (1 - 0.5) = 2."""
    rows = [{"from": "here", "action": action, "to": "here", "reward": pay} for action, pay in (("stay", 0), ("go", 1))]
    spec = {"tabplan": 1, "mdp": {"kind": "table", "discount": 0.5, "start": "here", "transitions": rows}}
    (page := tmp_path / "page.html").write_text(unpacked(tp.evaluate(spec, {"here": "stay"})._repr_html_()), "utf-8")
    words = "|".join(words_of(page))
    assert "Evaluation|This policy earns 2 (100.0%) less than the optimum." in words
    assert "value|0|2|−2" in words
    assert "here|stay|go|1|2|2" in words
