import math

import pytest
from pytest import approx

import tabplan_spec as tp


def corridor(agent="dyna-q", **mdp):
    return tp.load(
        {"tabplan": 1, "mdp": {"kind": "grid", "discount": 0.9, "map": "S..G", **mdp}, "agents": {"a": agent}}
    )


@pytest.mark.parametrize("is_same_table", [True, False])
def test_a_solution_gives_costs_in_each_period(is_same_table):
    mdp = {"discount": 1, "horizon": 2, "step_cost": 1, "cells": {"G": {"terminal": True, "cost": 0}}}
    spec = corridor(**mdp)
    agent = tp.agent(spec, values=tp.solve(spec if is_same_table else corridor(**mdp)))
    assert agent.action_values("0,2") == {"up": 2, "down": 2, "left": 2, "right": 1}
    assert agent.action_values({"row": 0, "col": 2, "period": 1}) == dict.fromkeys(["up", "down", "left", "right"], 1)


def test_of_another_mdp_the_shared_names_count():
    agent = tp.agent(corridor(), values=tp.solve(corridor(map="S.G")))
    assert agent.values() == approx({"0,0": 0.9, "0,1": 1, "0,2": 0})


def test_a_solution_gives_the_same_values_as_its_file(tmp_path):
    spec = corridor(slip=0.2)
    tp.solve(spec).action_frame().write_csv(tmp_path / "q.csv")
    from_file = tp.load(spec.resolved(), root=tmp_path, settings={"agents.a.initial_value": {"file": "q.csv"}})
    assert tp.agent(spec, values=tp.solve(spec)).action_values() == tp.agent(from_file).action_values()


def test_a_state_with_no_period_stands_for_that_in_every_period():
    solved = tp.agent(corridor(horizon=2), values=tp.solve(corridor()))
    assert list(solved.values().values()) == approx([0.81, 0.9, 1] * 2)
    listed = tp.agent(corridor(horizon=3), values={"row=0,col=0,period=1": 7, "0,0": 5, 2: {"up": 1}})
    assert list(listed.values().values()) == [5, 0, 1, 7, 0, 1, 5, 0, 1]


def test_a_solution_serves_states_that_only_a_change_brings():
    agent = tp.agent(corridor(map="S.#G", changes=[{"at_step": 1, "map": "S..G"}]), values=tp.solve(corridor()))
    agent.observe("0,0", "left", 0, "0,0")
    assert agent.action_values("0,2")["right"] == 1


def test_values_that_are_all_for_other_states_are_refused(tmp_path):
    def counter(low, agent):
        mdp = {"kind": "rules", "discount": 0.5, "state": {"x": "0..9"}, "start": {"x": low}, "reward": "x"}
        return tp.load({"tabplan": 1, "mdp": mdp, "agents": {"a": agent}}, root=tmp_path)

    (tmp_path / "v.csv").write_text("x,value\n7,14\n")
    for agent, values in (({"initial_value": {"file": "v.csv"}}, None), ({}, tp.solve(counter(7, "dyna-q")))):
        assert tp.agent(counter(7, {"preset": "dyna-q", **agent}), values=values).values() == approx({"7": 14})
        with pytest.raises(ValueError, match=r"no row of this file|shares no state"):
            tp.agent(counter(0, {"preset": "dyna-q", **agent}), values=values)


def test_what_a_mapping_leaves_out_keeps_its_initial_value():
    agent = tp.agent(corridor({"preset": "dyna-q", "initial_value": 2}), values={"0,0": {"up": 5}, "0,1": 3})
    assert agent.values() == {"0,0": 5, "0,1": 3, "0,2": 2}
    assert agent.action_values("0,0")["down"] == 2


def test_a_learner_of_state_values_takes_those():
    spec = corridor({"act": "random", "learn": "td"})
    assert tp.agent(spec, values=tp.solve(spec)).values() == approx({"0,0": 0.81, "0,1": 0.9, "0,2": 1})


def test_a_simulators_states_may_be_many():
    world = tp.Mdp.from_simulator(lambda state, action, rng: (state, 0, False), "ab", discount=0.5)
    values = {state: {"a": state, "b": -1} for state in range(200)}
    assert tp.agent("dyna-q", mdp=world, values=values).action_values() == values


@pytest.mark.parametrize("values", [{"0,9": 1}, {"0,0": {"jump": 1}}, {"0,0": math.inf}])
def test_wrong_values_are_refused(values):
    with pytest.raises(ValueError, match=r"no state|no action|not finite"):
        tp.agent(corridor(), values=values)
