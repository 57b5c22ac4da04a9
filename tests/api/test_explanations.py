import pytest

import tabplan_spec as tp
from tests.calling import problems_raised

TEXT = """\
tabplan: 1
mdp: {kind: grid, discount: 0.9, map: S.G}
agents: {a: {preset: q-learning, step_size: 0.5}}
"""


def test_a_trace_takes_the_actions_that_it_is_given():
    steps = tp.trace(tp.load(text=TEXT), actions=["right", "right"])
    assert [(step["next_state"], step["q"]["0,1"]["right"]) for step in steps] == [("0,1", 0), ("0,2", 0.5)]


def test_a_trace_may_list_the_planning_updates():
    spec = tp.load(text=TEXT, settings={"agents.a": {"preset": "dyna-q", "plan": {"steps": 3}}})
    assert [len(step["updates"]) for step in tp.trace(spec, steps=2, planning=True)] == [3, 3]


def test_an_explanation_has_the_agents_own_numbers():
    assert "    Q(S,A) ← Q(S,A) + 0.5 [" in tp.explain(tp.load(text=TEXT), "a")


def test_a_mistake_in_text_has_its_line():
    [problem] = problems_raised(tp.load, text=TEXT.replace("step_size", "stepsize").replace("\n", "\r\n"))
    assert (problem.file, problem.line) == ("<text>", 3)
    assert problems_raised(tp.load, text="tabplan: 1\nmdp: other.yaml")[0].code == "file-not-allowed"


def test_an_mdp_names_its_states_and_actions():
    mdp = tp.Mdp.from_spec(tp.load(text=TEXT))
    assert mdp.states == ["0,0", "0,1", "0,2"]
    assert (mdp.actions({"row": 0, "col": 1}), mdp.actions("0,2")) == (["up", "down", "left", "right"], [])
    with pytest.raises(ValueError, match="no state"):
        mdp.actions("0,3")


def test_under_a_horizon_they_are_the_states_that_an_agent_meets():
    spec = tp.load(text=TEXT, settings={"mdp.horizon": 2})
    mdp = tp.Mdp.from_spec(spec)
    assert [state for state in mdp.states if mdp.actions(state)] == list(tp.agent(spec).policy())


def test_rules_name_a_states_actions_without_listing_the_states():
    rules = {"state": {"x": "0..1000000000000"}, "action": {"by": "1..3"}, "allowed": "by <= x", "start": {"x": 10**12}}
    rules |= {"kind": "rules", "discount": 1, "next": {"x": "x - by"}, "terminal": "x == 0", "reward": 1}
    mdp = tp.Mdp.from_spec(tp.load({"tabplan": 1, "mdp": rules}))
    assert [mdp.actions({"x": x}) for x in (0, 2, 10**9)] == [[], ["1", "2"], ["1", "2", "3"]]
