"""Bonuses, priorities, initial values, step sizes and discounts of an agent's own, against numbers worked by hand."""

import json

import pytest
from pytest import approx

import tabplan_spec as tp
from tabplan_spec.interpreter.pseudocode import pseudocode
from tabplan_spec.interpreter.trace import Trace
from tabplan_spec.jit.codegen import compiler
from tests.calling import tabplan
from tests.hosting import chain, learned, mdp_of, spec_of, taught

CORRIDOR = {"kind": "grid", "discount": 0.9, "map": "S..G"}
ONE_STEP = {"s": {"go": [(1, "end", 1)]}, "end": {}}
COUNTED = {"preset": "dyna-q", "step_size": 1, "plan": {"steps": 1, "bonus": {"rule": "beta / tries + t"}}}


def corridor(agent, root=None, mdp=CORRIDOR, **parameters):
    return tp.load({"tabplan": 1, "parameters": parameters, "mdp": mdp, "agents": {"a": agent}}, root=root)


def refusal(agent, **options):
    with pytest.raises(tp.SpecError) as caught:
        tp.agent(corridor(agent, **options))
    [problem] = caught.value.problems
    return problem


def test_a_written_bonus_reads_the_tries_and_the_time():
    agent, seen = tp.agent(corridor(COUNTED, beta=6)), []
    for _ in range(3):
        agent.observe("0,2", "right", 1, "0,3")
        seen.append(agent.action_values("0,2")["right"])
    assert seen == [1 + 6 + 1, 1 + 3 + 2, 1 + 2 + 3]


def test_a_change_of_parameters_compiles_no_expression():
    tp.agent(corridor(COUNTED, beta=6))
    loaded = set(compiler._loaded)
    tp.agent(corridor(COUNTED, beta=0.25))
    assert set(compiler._loaded) == loaded


def test_a_bonus_that_fails_says_where_and_when():
    agent = tp.agent(corridor(COUNTED | {"plan": {"bonus": {"rule": "1 / tau"}}}))
    with pytest.raises(tp.SpecError, match="tau=0,tries=1,t=1"):
        agent.observe("0,2", "right", 1, "0,3")


@pytest.mark.parametrize(("priority", "order"), [("2 * error", "zyx"), ("1 / error", "xyz")])
def test_a_written_priority_orders_the_queue(priority, order):
    moves = {
        "s": {action: [(1, "end", reward)] for action, reward in zip("xyz", (0.25, 0.5, 3), strict=True)},
        "end": {},
    }
    agent = {
        "act": "greedy",
        "model": "given",
        "plan": {"kind": "prioritized", "update": "expected", "priority": priority},
    }
    [step] = Trace(spec_of(moves, {"a": agent}), "a", planning=True).steps(1)
    assert "".join(update.action for update in step.updates) == order


def test_planning_has_its_own_step_size_and_is_traced_apart_from_direct_rl():
    agent = {"preset": "dyna-q", "step_size": 0.5, "plan": {"steps": 2, "step_size": 0.25}}
    first, second = Trace(spec_of(ONE_STEP, {"a": agent}), "a", planning=True).steps(2)
    assert first.changes == [("Q(s, go)", 0, 0.5)]
    assert first.updates == [("s", "go", 0.5, 0.625), ("s", "go", 0.625, 0.71875)]
    assert second.changes == [("Q(s, go)", 0.71875, 0.859375)]


def test_an_agents_own_discount():
    steps = [("b", "x", 8, "end"), ("a", "x", 0, "b")]
    assert learned(taught({"preset": "q-learning", "step_size": 1, "discount": 0.25}, steps)) == {"a x": 2, "b x": 8}


@pytest.mark.parametrize("preset", ["heuristic-search", "rollout", "uct", "mcts"])
def test_a_look_ahead_goes_by_the_agents_own_discount(preset):
    patient = {"s": {"now": [(1, "end", 1)], "later": [(1, "t", 0)]}, "t": {"go": [(1, "end", 3)]}, "end": {}}
    decision = tp.decide({"preset": preset, "discount": 0.25}, mdp=mdp_of(patient))
    assert decision.values == approx({"now": 1, "later": 0.75})


def test_initial_values_over_the_state():
    values = tp.agent(corridor({"preset": "q-learning", "initial_value": "10 * col + k"}, k=1)).values()
    assert values == {"0,0": 1, "0,1": 11, "0,2": 21}


def test_initial_values_from_the_files_that_solve_writes(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps({"tabplan": 1, "mdp": CORRIDOR}))
    assert tabplan("solve", str(tmp_path / "spec.json"), "--out", str(tmp_path / "out")).exit_code == 0
    by_pair, by_state = (
        tp.agent(corridor({"preset": "q-learning", "initial_value": {"file": f"out/{name}.csv"}}, tmp_path))
        for name in ("action_values", "values")
    )
    assert by_pair.action_values("0,1") == approx({"up": 0.81, "down": 0.81, "left": 0.729, "right": 0.9})
    assert list(by_state.action_values("0,1").values()) == approx([0.9] * 4)


@pytest.mark.parametrize(
    ("lines", "code"),
    [("0,1,up,1\n0,1,up,2", "duplicate-state"), ("0,7,up,1", "unknown-state"), ("0,1,jump,1", "unknown-action")],
)
def test_a_bad_file_of_initial_values(tmp_path, lines, code):
    (tmp_path / "q.csv").write_text(f"row,col,action,value\n{lines}\n")
    assert refusal({"preset": "q-learning", "initial_value": {"file": "q.csv"}}, root=tmp_path).code == code


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ({"preset": "dyna-q", "plan": {"bonus": "1 / tries"}}, 'rule: "1 / tries"'),
        ({"preset": "dyna-q", "act": {"bonus": {"rule": "error"}}}, "may use `tau`, `tries`, `t`"),
        ({"preset": "prioritized-sweeping", "plan": {"priority": "eror"}}, "did you mean `error`"),
        ({"preset": "rtdp", "plan": {"step_size": 0.5}}, "takes no step size"),
        ({"preset": "experience-replay", "plan": "sweep"}, "only gives transitions at random"),
        ({"preset": "rollout", "model": "replay"}, "only gives transitions at random"),
        ({"preset": "rtdp", "initial_value": "cols"}, "did you mean `col`"),
    ],
)
def test_what_cannot_work_is_refused(agent, words):
    assert words in str(refusal(agent))


def test_explain_prints_the_users_own_formulas():
    agent = {"preset": "mbie-eb", "discount": 0.5, "initial_value": "col", "plan": {"priority": "error * tries"}}
    text = "\n".join(line.text for line in pseudocode(corridor(agent), "a"))
    for words in ("Q(s,a) ← (col)", "r + (0.1 / sqrt(tries)) + 0.5 max", "the largest (error * tries)"):
        assert words in text


@pytest.mark.parametrize(
    "keys",
    [
        {"preset": "experience-replay", "model": {"capacity": 300}},
        {"preset": "r-max", "model": {"known_after": 3}},
    ],
)
def test_the_new_models_grow_and_are_saved(tmp_path, keys):
    names = [f"s{number}" for number in range(40)]
    steps = [(names[i % 40], "xy"[i // 40 % 2], i % 3, names[i * i // 7 % 40]) for i in range(900)]
    whole, half = (taught(keys, part, chain(*names)) for part in (steps, steps[:450]))
    half.save(tmp_path / "agent")
    resumed = tp.load_agent(tmp_path / "agent")
    for step in steps[450:]:
        resumed.observe(*step)
    assert resumed.action_values() == whole.action_values()


WON = {
    "kind": "table",
    "start": "s",
    "terminal": {"won": 8},
    "transitions": [{"from": "s", "action": "x", "to": "won"}],
}
SOLD = {"kind": "rules", "horizon": 1, "state": {"n": "0..1"}, "action": {"a": ["x"]}, "start": {"n": 0}}
SOLD |= {"next": {"n": 1}, "reward": 0, "final_reward": "8 * n"}


@pytest.mark.parametrize("mdp", [WON, SOLD])
@pytest.mark.parametrize("preset", ["q-learning", "rollout"])
def test_an_end_that_the_mdp_has_discounted_is_refused_under_another_discount(mdp, preset):
    def decided(discount):
        agents = {"a": {"preset": preset, "discount": 0.5} | ({"step_size": 1} if preset == "q-learning" else {})}
        spec = tp.load({"tabplan": 1, "mdp": mdp | {"discount": discount}, "agents": agents})
        return tp.decide(tp.agent(spec, "a").train(episodes=1))

    assert list(decided(0.5).values.values()) == [4]
    with pytest.raises(tp.SpecError, match=r"discounts by 0\.5, but .* by the MDP's 1, so"):
        decided(1)


def test_an_agent_that_was_saved_with_another_discount_still_opens(tmp_path, monkeypatch):
    spec = {"tabplan": 1, "mdp": WON | {"discount": 1}, "agents": {"a": {"preset": "q-learning", "discount": 0.5}}}
    with monkeypatch.context() as unchecked:
        unchecked.setattr("tabplan_spec.interpreter.checks.compatibility._Checks.discount", lambda *_: [])
        tp.agent(spec, "a").train(episodes=1).save(tmp_path / "agent.zip")
    assert dict(tp.load_agent(tmp_path / "agent.zip").policy()) == {"s": "x"}


@pytest.mark.parametrize("costs", [False, True])
def test_a_saved_table_keeps_the_values_of_its_terminal_states(tmp_path, costs):
    mdp = tp.Mdp.from_arrays([[[0, 1], [0, 1]]], [[1], [0]], discount=0.5, start=0, final_reward=[0, 10], costs=costs)
    tp.agent({"preset": "dyna-q", "model": "given"}, mdp=mdp).save(tmp_path / "agent.zip")
    assert list(tp.solve(tp.load_agent(tmp_path / "agent.zip").model()).values) == pytest.approx([6, 10])
