import io
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabplan_spec as tp
from tabplan_spec.interpreter.trace import Trace
from tabplan_spec.report.terminal.experiments import print_results
from tabplan_spec.report.views.replay import frame_steps
from tests.experiment.specs import CORRIDOR, coin, data
from tests.report.drawing import marks, maze, rows_of, saved_words, texts, tooltips, words_of

MOVES = {0: "up", 90: "right", 180: "down", 270: "left"}


@pytest.fixture(scope="module")
def results():
    return tp.run(maze(), workers=1)


def test_a_curve_has_its_means_intervals_optimum_and_change(results):
    chart = results.charts()["cumulative-reward"]
    last = rows_of(chart).filter(at=120).select("name", "mean")
    totals = results.runs.group_by("agent").agg(pl.col("total_reward").mean())
    assert dict(last.rows()) == pytest.approx(dict(totals.rows()))
    assert len(marks(chart, "area")) == 2 * 120

    (change,), optimum = ([item for item in marks(chart, kind) if "strokeDash" in item] for kind in ("rule", "line"))
    assert change["x"] == pytest.approx(optimum[59]["x"], abs=1)
    assert texts(chart) == ["the world changes"]


def test_a_saved_chart_says_which_phase_or_step_it_shows(results):
    charts = results.charts()
    assert "Optimal value and policy, after step 60" in saved_words(charts["grid-2"])
    assert "step 120" in saved_words(charts["replay"])


def test_a_tooltip_lists_every_agent_and_the_optimum(results):
    place, plain, curious, optimum = tooltips(results.charts()["cumulative-reward"])[59].split("\n")
    assert (place, optimum) == ("real steps: 60", "optimal policy: 15")  # the goal is 4 steps away
    assert plain.startswith("plain: ") and curious.startswith("curious: ")


@pytest.mark.parametrize("length", [{"steps": 1500}, {"episodes": 120}])
def test_no_agent_seems_to_beat_the_optimum_when_the_way_gets_shorter(length):
    """The way is 6 steps long until step 600, and then 2. An agent that explores gets there in fewer episodes."""
    spec = maze() | {"agents": {"curious": {"preset": "dyna-q+", "plan": {"steps": 30, "bonus": 0.01}}}}
    spec["mdp"] |= {"map": "G..\n##.\nS..", "changes": [{"at_step": 600, "map": "G..\n.#.\nS.."}]}
    charts = tp.run(spec | {"experiment": {"runs": 3, **length}}, workers=1).charts()
    assert rows_of(charts["episode-steps"])["mean"].min() < 6
    assert not [tip for tip in tooltips(charts["episode-steps"]) if "optimal" in tip]
    assert not [item for item in marks(charts["episode-steps"], "line") if "strokeDash" in item]
    assert ("regret" in charts) == ("steps" in length)


def test_a_chart_says_why_an_agent_passes_the_optimal_policy(tmp_path, capsys):
    """The pit is nearer than the goal, so a random agent's episodes are the shorter."""
    mdp = {"kind": "grid", "discount": 0.99, "map": "PS......G", "cells": {"P": {"terminal": True, "reward": -1}}}
    mdp["cells"]["G"] = {"terminal": True, "reward": 1}
    results = tp.run(data(mdp, {"random": {"act": "random"}}, runs=2, episodes=30), workers=1)
    assert sum("can pass it by chance" in words for words in words_of(results.report(tmp_path / "page.html"))) == 1
    print_results(tp.run(data(mdp, {"random": {"act": "random"}}, runs=2, episodes=30, rank_by="real_steps")))
    assert "can pass it by chance" in capsys.readouterr().out


@pytest.mark.parametrize("step", [1, 45, 61, 120])
def test_the_replay_shows_the_run_that_trace_shows(step):
    spec = tp.load(maze() | {"agents": {"curious": "dyna-q+"}})
    chart = tp.run(spec, workers=1).charts()["replay"]
    *_, now, after = Trace(spec, "curious").steps(step + 1)
    cells, symbols = marks(chart, "rect", step), marks(chart, "symbol", step)
    size = cells[0]["width"]

    def name(item):
        return f"{int(item['y'] // size)},{int(item['x'] // size)}"

    assert {name(item) for item in symbols if item.get("fill") == "#d55e00"} == {after.transition.state}
    values = {
        name(item): float(item["description"].split()[-1]) for item in cells if "about" in item.get("description", "")
    }
    assert values == pytest.approx({state: max(row.values()) for state, row in now.q.items()}, abs=2e-3)
    walls = {name(item) for item in cells if item["fill"] == "#39404a"}
    assert walls == ({"1,1", "1,2"} if step < 60 else {"1,1"})

    arrows = {(name(item), MOVES[item["angle"]]) for item in symbols if "angle" in item and "description" not in item}
    best = {(state, a) for state, row in now.q.items() for a in row if row[a] == max(row.values()) > min(row.values())}
    assert arrows == best
    wedges = [item for item in symbols if "description" in item]
    taus = {
        (name(item), MOVES[item["angle"]]): int(re.findall(r"τ about (\d+)", item["description"])[0]) for item in wedges
    }
    assert taus == {(state, action): tau for state, row in now.tau.items() for action, tau in row.items()}


def test_a_million_steps_make_a_small_page(tmp_path):
    page = tp.run(maze(1_000_000, runs=1), workers=1).report(tmp_path / "page.html")
    assert page.stat().st_size < 5_000_000
    assert re.search(r"data-steps='\[0,1,2,.*,60,61,.*,1000000\]'", page.read_text(encoding="utf-8"))
    assert not [words for words in words_of(page) if "went differently" in words]


@given(st.integers(1, 10**10), st.sets(st.integers(1, 10**6), max_size=400), st.integers(8, 1000))
def test_frames_are_few_and_cover_the_run(length, changes, most):
    steps = frame_steps(length, sorted(changes), most)
    assert steps[0] == 0 and steps[-1] == length and min(np.diff(steps)) > 0
    assert len(steps) <= most + 1
    assert {step for step in sorted(changes)[:2] if step < length} <= set(steps)
    if length <= most and not changes:
        assert steps == list(range(length + 1))


def test_the_page_has_cut_episodes_differences_and_pseudocode(tmp_path):
    results = tp.run(maze(max_episode_steps=2), workers=1)
    words = words_of(results.report(tmp_path / "page.html"))
    assert words.count("180 of 180") == 2
    assert any(text.startswith("Episodes cut short") for text in words)
    assert sum("√τ(s,a)" in text for text in words) == 1
    assert texts(results.charts()["differences"]) == ["plain  over  curious:  0 (0 to 0)"]


def test_sweeps_are_lines_or_heat_maps():
    sweep = {"mdp.discount": [0.8, 0.9], "agents.plain.plan.steps": [1, 2, 3, 4, 5]}
    results = tp.run(maze(sweep=sweep), workers=1)
    means = {
        (arm.agent, *arm.settings.values()): mean
        for arm, mean in zip(results.arms, results.summary["mean"], strict=True)
    }
    cells = [float(item["description"].split()[-1]) for item in marks(results.charts()["sweep"], "rect")]
    assert cells == pytest.approx([means[key] for key in sorted(means, key=lambda key: (key[0] != "plain", key))], 1e-5)
    held = results.charts(at={"mdp.discount": 0.9})["sweep"]
    dots = rows_of(held).select("name", "at", "mean").rows()
    assert {(name, 0.9, at): mean for name, at, mean in dots} == pytest.approx(
        {key: mean for key, mean in means.items() if key[1] == 0.9}, 1e-5
    )
    assert [line.split(":")[0] for line in tooltips(held)[1].split("\n")] == [
        *("agents.plain.plan.steps = 2", "plain", "curious", "optimal policy")
    ]


def test_where_every_step_costs_the_same_the_episodes_are_drawn():
    spec = maze()
    spec["mdp"]["step_cost"] = 1
    assert next(iter(tp.run(spec, workers=1).charts())) == "episode-steps"


def test_a_long_run_of_episodes_is_pooled():
    spec = maze() | {"agents": {"plain": "dyna-q"}, "experiment": {"runs": 2, "episodes": 5_000}}
    results = tp.run(spec, workers=1)
    means = rows_of(results.charts()["episode-steps"])["mean"]
    assert len(means) == 500
    first = results.episodes.filter(pl.col("episode") <= 10, quantity="episode_steps")["mean"].mean()
    assert means[0] == pytest.approx(first)


def test_agents_that_only_predict_get_no_charts_of_rewards():
    agents = {"td": {"act": "random", "learn": "td"}}
    charts = tp.run(data(coin(), agents, episodes=20, curves=["value_error"])).charts()
    assert "value-error" in charts
    assert not {"episode-return", "regret"} & set(charts)


def test_a_page_says_that_its_episodes_are_only_the_first(tmp_path):
    page = tp.run(data(coin(), runs=2, steps=1200)).report(tmp_path / "page.html").read_text()
    assert "or after 1,000." in page
    assert "first 1,000 episodes of a run, of up to 1,200" in page


def test_a_few_episodes_have_a_tick_each():
    chart = tp.run(data(CORRIDOR, episodes=3)).charts()["episode-steps"]
    picture = io.StringIO()
    chart.save(picture, format="svg")
    labels = re.findall(r">([^<]+)</text>", picture.getvalue())
    assert labels[: labels.index("episodes")][-3:] == ["1", "2", "3"]
