import pytest

import tabplan_spec as tp
from tabplan_spec.report.terminal.experiments import print_results
from tabplan_spec.report.views.experiments import shown_arms
from tests.report.drawing import saved_words, words_of


def arms(agents, pay=3, **experiment):
    """`good` pays `pay` at each of ten steps, `poor` pays 1, and `none` nothing."""
    rules = {"state": {"x": "0..0"}, "start": {"x": 0}, "action": {"a": ["good", "poor", "none"]}, "next": {"x": 0}}
    mdp = {"kind": "rules", "discount": 0.5, **rules, "reward": "pay * (a == good) + (a == poor)"}
    fixed = {name: {"act": {"kind": "fixed", "policy": {"0": name}}} for name in agents}
    experiment = {"runs": 2, "steps": 10, **experiment}
    return {
        "tabplan": 1,
        "title": "T",
        "parameters": {"pay": pay},
        "mdp": mdp,
        "agents": fixed,
        "experiment": experiment,
    }


def test_episodes_are_not_compared_with_an_optimum_that_meets_a_change_in_other_episodes(tmp_path):
    """The goal pays 10 in place of 1 from step 20 on. In 10 episodes only a policy that dawdles gets that far."""
    mdp = {"kind": "grid", "discount": 0.9, "map": "SG"}
    mdp["changes"] = [{"at_step": 20, "cells": {"G": {"reward": 10, "terminal": True}}}]
    spec = {"tabplan": 1, "mdp": mdp, "agents": {"idle": {"act": "random"}}, "experiment": {"runs": 3, "episodes": 10}}
    for results in (tp.run(spec, workers=1, out=tmp_path / "out"), tp.load_results(tmp_path / "out")):
        assert results.summary["mean"][0] > 10, "which is all that the optimal policy collects"
        for table in (results.summary, results.totals, results.curves, results.episodes):
            assert not table["optimum"].count() + table["regret"].count()
        assert [note[:19] for note in results.notes] == ["No optimum is shown"]
        assert not [words for words in words_of(results.report(tmp_path / "page.html")) if "for the optimal" in words]
        assert "grid-2" in results.charts()
    late = tp.run(tp.load(spec).at({"mdp.changes.0.at_step": 10_000}), workers=1)
    assert (late.summary["optimum"][0], late.notes) == (10, [])


@pytest.mark.parametrize(
    ("spec", "at", "expected"),
    [
        (
            arms(["none", "poor", "good"]),
            {},
            [
                "good is ahead of poor by 20 in total reward (95% interval: 20 to 20).",
                "Mean total reward in a run: 30 for good; 10 for poor; 0 for none; 30 for the optimal policy.",
            ],
        ),
        (
            arms(["poor", "good"]),
            {"agent": "poor"},
            ["Mean total reward in a run: 10 for poor; 30 for the optimal policy."],
        ),
        (
            arms(["poor", "good"], sweep={"pay": [0.5, 1, 2, 4]}),
            {},
            [
                "good is ahead in 2 of the sweep's 4 worlds, by 10 to 30 in total reward.",
                "poor is ahead in 1 of the sweep's 4 worlds, by 5 in total reward.",
                "In 1 of the sweep's 4 worlds, the runs show no clear winner.",
            ],
        ),
        (
            arms(["good"], sweep={"pay": [4, 2, 3]}),
            {},
            ["Mean total reward in a run: from 20 for pay=2, to 40 for pay=4."],
        ),
    ],
)
def test_who_wins_stands_under_the_title(tmp_path, spec, at, expected):
    words = words_of(tp.run(spec, workers=1).report(tmp_path / "page.html", at=at))
    assert words[: words.index("agents")] == ["T", "T", *expected]


def test_of_too_many_agents_the_best_are_shown():
    results = tp.run(arms(["none", "good", "poor"]), workers=1)
    assert [arm.agent for arm in shown_arms(results, results.arms, 2)] == ["good", "poor"]


def test_a_sweep_of_worlds_and_agents_takes_each_agent_at_its_best_and_says_so(tmp_path, capsys):
    sweep = {"pay": [2, 3, 50], "agents.good.act.policy.0": ["none", "good", "poor"]}
    results = tp.run(arms(["poor", "good"], sweep=sweep), workers=1)
    shown = [tuple(arm.settings.values()) for arm in shown_arms(results, results.arms, 4) if arm.agent == "good"]
    assert shown == [(2, "good"), (50, "good")]
    said = ["good is ahead in 3 of the sweep's 3 worlds, by 10 to 490 in total reward."]
    said.append("Each agent is taken at its best setting.")
    words = words_of(results.report(tmp_path / "page.html"))
    assert words[2:4] == said and "Not every agent and setting is replayed;" in words
    print_results(results)
    assert "\n".join(said) in capsys.readouterr().out
    assert "pay (log scale)" in saved_words(results.charts(at={"agents.good.act.policy.0": "good"})["sweep"])
