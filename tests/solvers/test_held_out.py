import json

import numpy as np
import polars as pl
import pytest

import tabplan_spec as tp
from tests.calling import problems_raised, tabplan

HEADER = "state,action,reward,next_state,terminated,patient"


def log_spec(tmp_path, rows, **keys):
    (tmp_path / "log.csv").write_text("\n".join([HEADER, *rows]))
    mdp = {"kind": "log", "path": "log.csv", "discount": 1, **keys}
    (tmp_path / "log.json").write_text(json.dumps({"tabplan": 1, "mdp": mdp}))
    return tmp_path / "log.json"


def lucky_rarities():
    """The usual action wins 70% of the time. Eight rare ones win 30%, and one of those often looks perfect."""
    rng = np.random.default_rng(0)
    actions = [("usual", 0.7)] * 40 + [(f"rare{each}", 0.3) for each in range(8)] * 2
    return [f"s{state},{action},{int(rng.random() < p)},,true,0" for state in range(150) for action, p in actions]


def test_solve_leads_with_unseen_rows_and_points_to_the_cautious_policy(tmp_path):
    path = log_spec(tmp_path, lucky_rarities())
    bold = tp.solve(path)
    assert bold.start_value > 0.8 and bold.held_out["high"] < 0.65 and "`min_count: 20`" in bold.notes[0]
    assert bold.logged_value == pytest.approx(pl.read_csv(tmp_path / "log.csv")["reward"].mean())
    shown = tabplan("solve", path, "--out", tmp_path / "best").output
    assert shown.index("has not seen") < shown.index("the logged behaviour") < shown.index("in the estimated MDP")
    assert "has not seen" in (tmp_path / "best/report.html").read_text()
    assert "on unseen rows" in tabplan("solve", path, "--sweep", "mdp.min_count=1,20").output
    assert tp.solve(tp.load(path).at({"mdp.min_count": 20})).against_logged == "better"


def test_a_cautious_policy_keeps_the_logged_share_of_rare_actions(tmp_path):
    rows = ["s,good,2,,true,0"] * 3 + ["s,bad,0,,true,0"] * 6 + ["s,lucky,10,,true,0"]
    path = log_spec(tmp_path, [*rows, "t,left,1,,true,0", "t,right,3,,true,0"], rare_actions="as-logged", min_count=3)
    solution = tp.solve(path)
    assert solution.policy["s"] == pytest.approx({"good": 0.9, "lucky": 0.1})
    assert solution.policy["t"] == pytest.approx({"left": 0.5, "right": 0.5})
    assert (solution.value("s"), solution.value("t"), solution.ties("s")) == (pytest.approx(2.8), 2, ["good"])
    assert "as logged" in tabplan("solve", path, "--out", tmp_path / "best").output
    saved, bold = (tp.evaluate(path, each) for each in (tmp_path / "best/policy.csv", {"s": "lucky", "t": "right"}))
    assert (saved.start_value, saved.optimal_value, saved.loss) == (pytest.approx(2.4), pytest.approx(2.4), 0)
    assert bold.loss is None and "done well only by chance" in str(bold.notes)


def test_rows_of_one_episode_are_held_out_together(tmp_path):
    """Each patient repeats one action with one result, which says nothing of the next patient."""
    rng = np.random.default_rng(0)
    patients = [(state, action, rng.integers(2)) for state in range(40) for action in range(5) for _ in range(3)]
    rows = [f"s{s},a{a},{won},,true,p{at}" for at, (s, a, won) in enumerate(patients) for _ in range(5)]
    apart, together = (tp.solve(log_spec(tmp_path, rows, columns=each)) for each in ({}, {"episode": "patient"}))
    assert (apart.against_logged, together.against_logged) == ("better", "unclear")
    assert together.held_out["low"] < 0.5 < together.held_out["high"]
    (problem,) = problems_raised(tp.solve, log_spec(tmp_path, rows, columns={"episode": "person"}))
    assert problem.code == "missing-column"


@pytest.mark.parametrize("keys", [{}, {"horizon": 2}])
def test_among_ties_the_action_seen_most_is_taken(tmp_path, keys):
    rows = ["s,once,1,,true,0", *["s,often,1,,true,0"] * 9, *["s,twice,1,,true,0"] * 2]
    assert tp.solve(log_spec(tmp_path, rows, **keys)).start_action == "often"


def test_a_tie_that_would_loop_for_ever_is_not_taken(tmp_path):
    rows = ["s,win,1,,true,0", *["s,wait,0,s,false,0"] * 9, "t,once,0,s,false,0", *["t,often,0,s,false,0"] * 2]
    assert dict(tp.solve(log_spec(tmp_path, rows)).policy) == {"s": "win", "t": "often"}


def test_the_interval_allows_for_what_the_final_policy_learns_from_all_rows(tmp_path):
    """Over so many states, chance is smaller than what a quarter more rows teach."""
    rng, state = np.random.default_rng(0), np.arange(10_000)
    means, rows = 0.4 * rng.normal(size=(len(state), 3)), np.arange(30 * len(state))
    columns = {"state": rows // 30, "action": rows % 3, "next_state": 0, "terminated": True}
    reward = means[rows // 30, rows % 3] + rng.normal(size=len(rows))
    pl.DataFrame({**columns, "reward": reward}).write_parquet(tmp_path / "log.parquet")
    solution = tp.solve(log_spec(tmp_path, [], path="log.parquet"))
    truth = means[state, np.asarray(solution.policy)].mean()
    assert solution.held_out["low"] < truth < solution.held_out["high"] < truth + 0.03


def test_actions_seen_once_prove_nothing(tmp_path):
    solution = tp.solve(log_spec(tmp_path, [f"s{s},a{a},{a},,true,0" for s in range(500) for a in range(2)]))
    assert (solution.start_value, solution.held_out["mean"]) == pytest.approx((1, 0.5))
    assert solution.held_out["high"] >= 1 and solution.against_logged == "unclear"


def test_behaviour_that_never_ends_leaves_a_warning_in_place_of_the_figures(tmp_path):
    rows = ["s,quit,0,,true,0", "s,enter,0,t,false,0", "t,stay,-1,t,false,0"]
    solution = tp.solve(log_spec(tmp_path, rows, start="s"))
    assert solution.held_out is None and "could not be tried on unseen rows" in solution.notes[0]
