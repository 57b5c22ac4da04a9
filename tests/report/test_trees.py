from collections import Counter

import tabplan_spec as tp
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
