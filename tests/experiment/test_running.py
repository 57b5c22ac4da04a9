import pickle
import threading
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import tabplan_spec as tp
from tabplan_spec.experiment import executor
from tabplan_spec.experiment.arms import chunks_of
from tabplan_spec.experiment.sample import Collector, Sample
from tabplan_spec.interpreter import runner
from tabplan_spec.interpreter.runner import Runner
from tabplan_spec.spec.agents import preset_names
from tests.calling import problems_raised
from tests.experiment.specs import CORRIDOR, MAZE, assert_same, coin, column, data, spec

DIRECT = {"direct": "q-learning"}
LOOP = {
    "kind": "table",
    "discount": 0.9,
    "start": "s",
    "terminal": ["T"],
    "transitions": [{"from": "s", "action": "stay", "to": "s", "reward": 1}, {"from": "s", "action": "go", "to": "T"}],
}


def refusal(source, **options):
    return problems_raised(tp.run, source, **options)


def test_the_tables_are_the_statistics_of_the_runs_made_in_one_go():
    loaded = spec(runs=40, episodes=30)
    results, log = tp.run(loaded), Runner(loaded, "planner").run(range(40)).log
    assert len(chunks_of(loaded, "planner")) > 10
    assert list(column(results.runs, "total_reward", agent="planner")) == list(log.totals["reward"])
    assert column(results.summary, "updates", agent="planner") == log.totals["updates"].sum()
    for table, raw in [
        (results.episodes.filter(agent="planner", quantity="episode_steps"), log.episodes["steps"]),
        (results.episodes.filter(agent="planner", quantity="episode_return"), log.episodes["reward"]),
        (results.curves.filter(agent="planner"), log.tallies["reward"]),
    ]:
        low, high = stats.t.interval(0.95, 39, raw.mean(axis=0), stats.sem(raw))
        assert table.select("mean", "low", "high").to_numpy() == pytest.approx(np.c_[raw.mean(axis=0), low, high])


def test_in_a_run_of_steps_only_finished_episodes_count():
    loaded = spec(agents=DIRECT, runs=20, steps=150)
    table, log = tp.run(loaded).episodes.filter(quantity="episode_steps"), Runner(loaded, "direct").run(range(20)).log
    finished = [log.episodes["steps"][log.totals["episodes"] > episode, episode] for episode in range(len(table))]
    assert list(table["runs"]) == list(map(len, finished))
    assert table["runs"][0] > table["runs"][-1] > 0
    assert list(table["mean"]) == pytest.approx([steps.mean() for steps in finished])


def test_chunks_are_joined_in_the_order_of_their_runs():
    runner = Runner(spec(runs=12, steps=200), "direct")
    chunks = [(first, Sample.of(runner.run(range(first, first + 2)))) for first in range(0, 12, 2)]
    wholes = []
    for order in (chunks, chunks[::-1]):
        collector = Collector(12)
        for first, sample in order:
            assert not collector.is_complete
            collector.add(first, sample)
        wholes.append({name: array.tobytes() for name, array in collector.whole().arrays().items()})
    assert wholes[0] == wholes[1]


@pytest.mark.parametrize("preset", preset_names())
def test_chunks_cover_every_run_once(preset):
    chunks = chunks_of(spec(agents={"a": preset}, runs=1001), "a")
    assert [run for chunk in chunks for run in chunk] == list(range(1001))


def test_the_optimum_of_a_corridor_is_a_goal_every_four_steps():
    results = tp.run(spec(CORRIDOR, DIRECT, runs=5, steps=400))
    row, curve = results.summary.row(0, named=True), results.curves
    assert (row["optimum"], row["regret"]) == (100, pytest.approx(100 - row["mean"]))
    assert list(curve["optimum"]) == list(curve["at"] // 4)
    assert list(curve["regret"]) == pytest.approx(list(curve["optimum"] - curve["mean"]))


def test_the_optimum_is_found_when_all_rewards_are_below_the_tolerance():
    def optimum(unit):
        mdp = MAZE | {"step_reward": -unit, "cells": {"G": {"reward": 100 * unit, "terminal": True}}}
        return tp.run(spec(mdp, DIRECT, steps=400)).summary["optimum"][0] / unit

    assert optimum(1e-10) == pytest.approx(optimum(1))


def test_the_optimum_follows_a_change():
    mdp = CORRIDOR | {"changes": [{"at_step": 200, "map": "S.G.."}]}
    results = tp.run(spec(mdp, DIRECT, runs=3, steps=400))
    assert (results.arms[0].changes, results.summary["optimum"][0]) == ([200], 200 / 4 + 200 / 2)


def test_an_agent_that_acts_optimally_has_the_optimums_random_numbers():
    agents = {"best": {"act": {"kind": "fixed", "policy": "optimal"}}}
    row = tp.run(spec(coin(), agents, runs=20, episodes=10)).summary.row(0, named=True)
    assert row["low"] < row["high"]
    assert (row["regret"], row["regret_low"], row["regret_high"]) == (0, 0, 0)


def test_with_costs_less_is_ahead_and_regret_is_still_a_loss():
    mdp = {"kind": "grid", "discount": 1, "step_cost": 1, "map": "S...G", "cells": {"G": {"terminal": True}}}
    results = tp.run(spec(mdp, runs=30, episodes=20))
    totals, difference = results.summary["mean"], results.differences.row(0, named=True)
    assert list(results.summary["optimum"]) == [80, 80]
    assert list(results.summary["regret"]) == pytest.approx(list(totals - 80))
    assert (difference["ahead"], difference["mean"]) == (totals.arg_min(), pytest.approx(totals.max() - totals.min()))
    assert "in total cost" in results.verdicts()[0]


def test_an_optimum_that_would_dwarf_the_job_is_left_out():
    agents = {"restless": {"preset": "q-learning", "act": {"epsilon": 1}}}
    results = tp.run(spec(LOOP, agents, runs=100, episodes=1000))
    assert results.summary["optimum"][0] is None
    assert "far longer" in results.notes[0]


def test_an_mdp_with_no_optimum_still_runs():
    results = tp.run(spec(LOOP | {"discount": 1}, DIRECT, steps=50))
    assert results.summary.select("real_steps", "optimum").row(0) == (500, None)
    assert results.notes[0].startswith("No optimum")


def test_beating_the_optimum_in_undiscounted_reward_is_explained():
    rows = [("s", "now", "T", 1), ("s", "later", "u", 0), ("u", "on", "T", 3)]
    transitions = [dict(zip(("from", "action", "to", "reward"), row, strict=True)) for row in rows]
    results = tp.run(spec(LOOP | {"discount": 0.1, "transitions": transitions}, DIRECT, episodes=500))
    assert results.summary["regret"][0] < 0
    assert "undiscounted" in results.notes[0]


def test_where_every_run_earns_the_same_the_quicker_agent_is_ahead():
    results = tp.run(spec({**CORRIDOR, "map": "S....\n.....\n....G"}, runs=100, episodes=20))
    difference = results.differences.row(0, named=True)
    assert (difference["ahead_name"], difference["quantity"], difference["decided"]) == ("planner", "real_steps", True)
    steps = [column(results.runs, "real_steps", agent=agent) for agent in ("direct", "planner")]
    assert (difference["low"], difference["high"]) == pytest.approx(stats.ttest_rel(*steps).confidence_interval())


def test_where_every_step_costs_the_same_more_goals_are_ahead():
    mdp = {"kind": "grid", "discount": 1, "step_cost": 1, "map": "S...G", "cells": {"G": {"terminal": True}}}
    results = tp.run(spec(mdp, runs=20, steps=400))
    assert results.summary.select("quantity", "optimum").rows() == [("episodes", 100)] * 2
    assert list(results.summary["regret"]) == pytest.approx(list(100 - results.summary["episodes"] / 20))
    assert results.verdicts()[0].startswith("planner is ahead of direct")


def test_a_cut_episode_is_no_goal():
    mdp = {"kind": "grid", "discount": 1, "step_cost": 1, "map": "S...G", "cells": {"G": {"terminal": True}}}
    results = tp.run(spec(mdp, runs=20, steps=400, max_episode_steps=10))
    summary = results.summary
    assert summary["cut_episodes"].min() > 0
    assert list(summary["mean"]) == pytest.approx(list((summary["episodes"] - summary["cut_episodes"]) / 20))


@pytest.mark.parametrize(
    ("other", "runs", "words"),
    [
        ("q-learning", 10, "tie in total reward"),
        ({"preset": "q-learning", "act": {"epsilon": 0.11}}, 5, "5 runs cannot tell"),
        ("dyna-q", 1, "one run cannot tell"),
        ("dyna-q", 100, "other is ahead of direct"),
    ],
)
def test_verdicts_claim_no_more_than_the_runs_show(other, runs, words):
    [verdict] = tp.run(spec(agents=DIRECT | {"other": other}, runs=runs, steps=300)).verdicts()
    assert words in verdict


def test_only_arms_in_the_same_world_are_compared():
    agents = {"planner": {"preset": "dyna-q", "plan": {"steps": "runs"}}}
    sweep = {"mdp.slip": [0, 0.5], "runs": [1, 5]}
    results = tp.run(spec(agents=agents, parameters={"runs": 1}, steps=200, sweep=sweep))
    assert [arm.world for arm in results.arms] == [0, 0, 1, 1]
    assert [set(pair) for pair in results.differences.select("ahead", "behind").rows()] == [{0, 1}, {2, 3}]
    assert results.summary.select(*results.swept, "runs").rows() == [(0, 1, 10), (0, 5, 10), (0.5, 1, 10), (0.5, 5, 10)]
    assert results.spec_at(results.arms[3]).mdp.slip == 0.5


def test_cut_episodes_are_counted_and_said():
    results = tp.run(spec(CORRIDOR, DIRECT, runs=3, episodes=5, max_episode_steps=2))
    assert results.summary.select("cut_episodes", "real_steps").row(0) == (15, 30)
    assert "direct 15 of 15" in results.notes[0]


def test_cut_simulations_are_counted_and_said():
    endless = LOOP | {"discount": 1}
    agents = {"a": {"preset": "rollout", "act": {"rollouts": 3, "base": {"s": "stay"}}}}
    results = tp.run(spec(endless, agents, runs=2, steps=1), optimum=False)
    assert list(results.runs["cut_simulations"]) == [3, 3]
    assert results.notes[0].startswith("6 simulations were cut")


def test_a_greedy_policy_that_never_ends_has_an_infinite_value():
    mdp = {"kind": "grid", "discount": 1, "step_reward": -1, "map": "S...G"}
    results = tp.run(spec(mdp, DIRECT, runs=8, steps=2000, curves=["greedy_value"]))
    curve = results.curves.filter(curve="greedy_value")
    endless = curve.filter(curve["finite_runs"] < 8)
    assert (set(endless["mean"]), set(endless["low"])) == ({-np.inf}, {None})
    assert curve.select("mean", "optimum", "regret").row(-1) == pytest.approx((-3, -3, 0))


def test_planning_alone_is_measured_in_updates_against_the_optimal_value():
    agents = {"planner": {"preset": "dyna-q", "model": "given", "step_size": 1}}
    results = tp.run(spec(CORRIDOR, agents, runs=4, updates=1000))
    curve = results.curves.filter(curve="greedy_value")
    assert results.summary.select("real_steps", "quantity").row(0) == (0, "greedy_value")
    assert list(curve["optimum"]) == pytest.approx([0.9**3] * 200)
    assert (curve["at"][-1], curve["mean"][-1]) == (1000, pytest.approx(0.9**3))


def test_measures_are_totalled_over_a_run():
    mdp = {
        "kind": "rules",
        "discount": 0.9,
        "state": {"lit": "bool"},
        "action": {"bet": "0..1"},
        "start": {"lit": True},
    }
    mdp |= {
        "let": {"won": "bernoulli(0.5)"},
        "next": {},
        "reward": "bet * won",
        "measures": {"reward": "3 * bet * won"},
    }
    results = tp.run(spec(mdp, DIRECT, steps=100))
    assert list(results.runs["measures.reward"]) == list(3 * results.runs["total_reward"])
    measure, reward = (results.totals.filter(quantity=name) for name in ("measures.reward", "total_reward"))
    assert measure["optimum"][0] == pytest.approx(3 * reward["optimum"][0])
    assert reward["optimum"][0] == pytest.approx(50, abs=7)


def test_results_can_be_pickled_before_they_are_read():
    results = tp.run(spec(steps=50))
    assert_same(pickle.loads(pickle.dumps(results)), results)


def test_every_point_is_checked_before_anything_runs():
    heard = []
    source = data(agents={"plus": "dyna-q+"}, sweep={"mdp.discount": [0.9, 1]})
    [problem] = refusal(source, progress=lambda done, total, doing: heard.append(doing))
    assert problem.code == "bonus-without-discount"
    assert "with mdp.discount=1" in problem.message
    assert "running" not in heard


@pytest.mark.parametrize(
    ("source", "options", "code"),
    [
        (data(agents={}), {}, "no-agents"),
        (data(sweep={"agents": [{"a": "q-learning"}]}), {}, "unknown-setting"),
        (data(sweep={"agents.third": ["sarsa"]}), {}, "unknown-setting"),
        (data(), {"agents": ["planer"]}, "unknown-agent"),
    ],
)
def test_a_job_that_cannot_be_done_is_refused(source, options, code):
    assert refusal(source, **options)[0].code == code


def test_progress_is_told_on_the_callers_thread_and_may_stop_the_job():
    heard = []

    def progress(done, total, doing):
        heard.append((threading.current_thread(), done, total))
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tp.run(spec(agents=DIRECT, runs=2, steps=10**9), progress=progress)
    assert {thread for thread, _, _ in heard} == {threading.current_thread()}
    assert 0 < heard[-1][1] < heard[-1][2] == 2
    for thread in threading.enumerate():
        if thread.name == "tabplan":
            thread.join(10)
            assert not thread.is_alive()


@pytest.mark.parametrize(("steps", "said"), [(1000, False), (1500, True)])
def test_episodes_that_are_not_kept_are_said(steps, said):
    results = tp.run(spec(coin(), DIRECT, runs=2, steps=steps))
    assert (results.episodes["episode"].max(), results.summary["episodes"][0]) == (1000, 2 * steps)
    assert any("first 1,000 episodes of a run, of up to 1,500" in note for note in results.notes) == said


def test_complete_episodes_are_those_that_every_run_finished():
    results = tp.run(spec(CORRIDOR, steps=100, sweep={"experiment.runs": [3, 20]}))
    fewest = results.runs.group_by("arm", maintain_order=True).min()["episodes"]
    complete = results.complete_episodes().filter(quantity="episode_steps")
    assert [len(complete.filter(arm=arm.index)) for arm in results.arms] == list(fewest)


@pytest.mark.parametrize(
    ("experiment", "counted"),
    [
        ({"runs": 10**12, "episodes": 10**12}, ["runs", "episodes"]),
        ({"runs": 6_000_000, "sweep": {"mdp.slip": [0, 0.1]}}, ["runs"]),
        ({"sweep": {"experiment.max_episode_steps": [10, 10**12]}}, ["steps"]),
    ],
)
def test_validate_knows_the_limits_that_run_keeps(experiment, counted):
    source = data(**experiment)
    problems = tp.validate(source, quick=True)
    assert [(problem.code, problem.message.split()[2]) for problem in problems] == [("over-limit", c) for c in counted]
    assert list(refusal(source)) == problems
    assert tp.solve(tp.load(source)).start_value > 0


def test_agents_that_only_predict_are_ranked_by_their_error():
    agents = {
        name: {"act": "random", "learn": "td", "step_size": size} for name, size in [("slow", 0.001), ("apt", 0.1)]
    }
    results = tp.run(spec(coin(), agents, episodes=100, curves=["value_error"]))
    assert results.differences.select("ahead_name", "quantity", "decided").rows() == [("apt", "value_error", True)]


@pytest.mark.parametrize(("workers", "memory", "threads"), [(None, 10**9, 4), (None, 100, 1), (3, 100, 3)])
def test_by_default_an_agent_gets_only_the_threads_that_its_copies_fit(monkeypatch, workers, memory, threads):
    seen, submit = set(), executor.ThreadExecutor.submit
    monkeypatch.setattr(executor, "cores", lambda: 4)
    monkeypatch.setattr(executor, "_BYTES_FOR_AGENTS", memory)
    monkeypatch.setattr(executor.ThreadExecutor, "submit", lambda self, *a: seen.add(self.workers) or submit(self, *a))
    tp.run(spec(agents=DIRECT, runs=2, steps=10), workers=workers, optimum=False)
    assert seen == {threads}


@pytest.mark.parametrize("name", ["dyna-maze", "shortcut-maze"])
def test_exact_curves_are_the_same_however_many_checkpoints_are_measured_at_once(name, monkeypatch):

    path = Path(__file__).parents[2] / "specs" / f"{name}.yaml"
    spec = tp.load(path, settings={"experiment.curves": ["greedy_value", "value_error"]})
    found = []
    for copies in (0, 7, 1024):
        monkeypatch.setattr(runner, "_MOST_COPIES", copies)
        found.append(runner.Runner(spec, next(iter(spec.agents))).run(range(2, 5)).curves)
    assert len(np.unique(found[0]["greedy_value"])) > 2
    for curves in found[1:]:
        np.testing.assert_equal(curves, found[0])
