import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import tabplan_spec as tp
from tabplan_spec.report.terminal.encoding import SPELL_PLAINLY
from tabplan_spec.report.terminal.plotting import chart
from tabplan_spec.report.views.experiments import Line
from tests.calling import tabplan
from tests.experiment.specs import CORRIDOR, data

COSTLY = {"kind": "grid", "discount": 1, "step_reward": -1, "map": "S...G"}


@pytest.fixture
def run(tmp_path):
    def invoke(source, *words, status=0):
        (tmp_path / "spec.json").write_text(json.dumps(source))
        done = tabplan("run", tmp_path / "spec.json", *words)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout, parse_constant=pytest.fail) if "--json" in words else done.output

    return invoke


def test_json_has_the_keys_of_the_language(run):
    answer = run(data(CORRIDOR, runs=3, episodes=4, sweep={"agents.planner.plan.steps": [2]}), "--json")
    direct, planner = answer["results"]
    assert answer["seconds"] > 0
    assert (planner["agent"], planner["settings"], planner["runs"]) == ("planner", {"agents.planner.plan.steps": 2}, 3)
    assert (direct["updates"], planner["updates"]) == (direct["real_steps"], 3 * planner["real_steps"])
    assert [planner["total_reward"][key] for key in ("mean", "low", "high")] == [4, 4, 4]
    assert (planner["episode_return"]["mean"], planner["cut_episodes"]) == ([1] * 4, 0)
    curve = planner["curves"]["cumulative_reward"]
    assert curve["mean"] == curve["low"] == curve["high"] == [1, 2, 3, 4]
    assert curve["step"] == pytest.approx(np.cumsum(planner["episode_steps"]["mean"]))
    assert curve["updates"][-1] == pytest.approx(planner["updates"] / 3)


def test_json_has_null_for_what_is_no_number(run):
    answer = run(data(COSTLY, runs=1, steps=3, curves=["greedy_value"]), "--json", "--agent", "direct")
    [direct] = answer["results"]
    assert (direct["total_reward"]["mean"], direct["total_reward"]["low"]) == (-3, None)
    assert direct["episode_steps"]["mean"] == []
    assert "A single run has no interval" in answer["notes"][-1]
    answer = run(data(COSTLY, runs=8, steps=200, curves=["greedy_value"]), "--json", "--agent", "direct")
    curve = answer["results"][0]["curves"]["greedy_value"]
    assert [mean is None for mean in curve["mean"]] == [finite < 8 for finite in curve["finite_runs"]]
    assert None in curve["mean"]


def test_the_terminal_shows_curves_the_change_and_who_is_ahead(run):
    mdp = CORRIDOR | {"map": "S....\n.....\n....G", "changes": [{"at_step": 300, "map": "S....\n.....\n..G.."}]}
    shown = run(data(mdp, runs=200, steps=600))
    for words in ("Cumulative reward", "^ the world changed", "600 steps", "planner is ahead of direct", "400 runs"):
        assert words in shown
    optimal = next(line for line in shown.splitlines() if line.startswith("optimal policy"))
    assert optimal.split()[-2:] == ["0.167", "0.250"]
    assert max(len(line) for line in shown.splitlines() if "│" in line or "┤" in line) <= 80


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (data(runs=1, steps=1), "A single run has no interval"),
        (data(COSTLY | {"cells": {"G": {"terminal": True}}}, steps=300), "Steps per episode"),
        (data(steps=100), "Updates in a run: direct 100; planner 1,100."),
        (data(steps=20, sweep={"agents.planner.plan.steps": [5, 50]}), " planner …er.plan.steps=50)\n"),
        (data(CORRIDOR, episodes=1), "Steps per episode"),
        (data(COSTLY, episodes=300, curves=["greedy_value"], runs=2), "Value of the greedy policy"),
        (data(CORRIDOR, episodes=3, max_episode_steps=2), "cut episodes"),
        (data(CORRIDOR, {"a": {"preset": "dyna-q", "model": "given"}}, updates=300), "300 updates"),
        (data(steps=20, sweep={"agents.planner.plan.steps": list(range(25))}), "for 6 of the 50 arms"),
        (data(sweep={"experiment.steps": [10, 20]}), "planner (experiment.steps=20)"),
    ],
)
def test_every_shape_of_experiment_is_shown(run, source, words):
    assert words in run(source)


def test_names_stay_text(run):
    shown = run(data(agents={"[bold]a\x1b[2J": "q-learning", "b": "dyna-q"}, steps=50) | {"title": "[/x]\x07"})
    assert "[bold]a" in shown
    assert "[/x]" in shown
    assert not {"\x1b", "\x07"} & set(shown)


def test_out_and_csv_write_the_tables(run, tmp_path):
    run(data(steps=50), "--csv", status=2)
    run(data(steps=50), "--out", tmp_path / "out", "--csv")
    assert len((tmp_path / "out" / "runs.csv").read_text().splitlines()) == 21
    assert "all read from the folder" in run(data(steps=50), "--out", tmp_path / "out")
    assert run(data(steps=51), "--out", tmp_path / "out", "--json", status=1)["problems"][0]["code"] == "folder-taken"


def test_a_chart_puts_each_line_where_its_values_are():
    x = np.array([0.0, 10.0])
    lines = [Line("rising", x, np.array([0.0, 10.0]), 0), Line("flat", x, np.array([5.0, 5.0]), 0)]
    rows = (
        chart("Title", lines, unit="steps", marks=[], width=40)
        .plain.encode("ascii", SPELL_PLAINLY)
        .decode()
        .splitlines()
    )
    assert rows[1].split() == ["10", "+", "**", "rising"]
    assert rows[6].split() == ["5", "+" + "*" * 22, "flat"]
    assert rows[11].split() == ["0", "+***"]


def test_an_axis_from_zero_says_zero():
    line = Line("a", np.array([0.0, 1.0]), np.array([0.0, 0.11]), 0)
    assert chart("Title", [line], unit="steps", marks=[], width=40).plain.splitlines()[11].split()[0] == "0"


def test_ctrl_c_stops_a_step_that_would_take_minutes(tmp_path):
    path, out = tmp_path / "spec.json", tmp_path / "out"
    tp.run(data(steps=1))
    path.write_text(json.dumps(data(agents={"a": {"preset": "dyna-q", "plan": {"steps": 10**11}}})))
    command = [sys.executable, "-m", "tabplan_spec", "run", path, "--out", out, "--limit=planning_steps=1e11"]
    listening = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **listening) as process:
        try:
            while not (out / "unfinished").exists() and process.poll() is None:
                time.sleep(0.02)
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=20)
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Traceback" not in errors
