from collections import Counter

import pytest

import tabplan_spec as tp
from tabplan_spec.report.views.decisions import continuation_table
from tests.report.drawing import marks, texts, words_of


def corridor(**act):
    mdp = {"kind": "grid", "discount": 0.5, "map": "S.G"}
    agents = {"ahead": {"preset": "heuristic-search", "act": act}}
    return {"tabplan": 1, "mdp": mdp, "agents": agents, "experiment": {"runs": 2, "episodes": 2}}


def test_a_tree_shows_the_estimates_and_the_expected_line():
    chart = tp.decide(corridor(depth=2)).charts()["tree"]
    columns = {}
    for item in marks(chart, "rect"):
        columns.setdefault(round(item["x"]), []).append(item["description"].split("\n")[0])
    root, actions, states, replies, *_ = (columns[left] for left in sorted(columns))
    assert root == ["0,0"]
    assert sorted(actions) == ["down: 0", "left: 0", "right: 0.5", "up: 0"]
    assert Counter(states) == {"0,0": 3, "0,1": 1}
    assert "right: 1" in replies
    assert "0,2 (end)" in texts(chart)


def test_a_deep_tree_is_cut_to_size_in_the_report_of_a_run(tmp_path):
    results = tp.run(corridor(depth=12), workers=1)
    assert "Search tree, ahead" in words_of(results.report(tmp_path / "page.html"))
    assert 16 < len(marks(results.charts()["tree"], "rect")) < 60


@pytest.mark.parametrize(
    ("agent", "is_sampled"),
    [
        ("heuristic-search", False),
        ("mcts", False),
        ("uct", True),
        ({"preset": "heuristic-search", "act": {"width": 7}}, True),
    ],
)
def test_only_the_models_own_figures_are_called_probabilities(tmp_path, agent, is_sampled):
    spec = corridor() | {"agents": {"ahead": agent}}
    spec["mdp"]["slip"] = 0.4
    decision = tp.decide(spec)
    caption = next(text for text in words_of(decision.report(tmp_path / "page.html")) if "on a branch" in text)
    assert ("is the share of the samples" if is_sampled else "is its probability") in caption
    assert continuation_table(decision).columns[2].header == ("share of samples" if is_sampled else "probability")
    assert ("share 0." in decision.dot(), "p 0." in decision.dot()) == (is_sampled, not is_sampled)
