"""`mcts` and the phases of `uct`, against hand-worked numbers."""

import json

import pytest

import tabplan_spec as tp
from tests.hosting import decision, mdp_of, spec_of, taught
from tests.interpreter.decisions.test_planners import GAMBLE, LOOP


def rules(act, **fields):
    mdp = {"kind": "rules", "discount": 1, **fields}
    return {"tabplan": 1, "mdp": mdp, "agents": {"a": {"act": act, "model": "given"}}}


WALK = {
    "state": {"x": "0..9"},
    "start": {"x": 0},
    "action": {"by": "0..1"},
    "next": {"x": "min(x + by, 9)"},
    "reward": "10 * (x == 3 and by == 0) - by",
}
MACHINES = {
    "state": {"worn": {"each": "0..1", "size": 20}},
    "start": {"worn": 0},
    "action": {"repair": "-1..19"},
    "next": {"worn": "[0 if i == repair else bernoulli(0.5) for i in range(20)]"},
    "reward": "-sum(next.worn[i] for i in range(1, 20)) - 2 * (repair > 0)",
}


@pytest.mark.parametrize("options", [{}, {"merge": False}, {"evaluation": "playout"}, {"backup": "mean"}])
def test_a_small_table_is_solved_exactly(options):
    made = decision("mcts", GAMBLE, 1, nodes=10, **options)
    assert (made.action, made.errors) == ("safe", {})
    assert made.values == pytest.approx({"safe": 0.625, "risky": 0.5}, abs=1e-3 if "backup" in options else 1e-12)
    tree = made.tree()
    risky = next(node for node in tree[0] if tree.nodes[node]["name"] == "risky")
    assert {tree.nodes[node]["name"]: edge["chance"] for node, edge in tree[risky].items()} == {"won": 0.5, "lost": 0.5}


def test_its_parts_do_what_they_say():
    assert decision("mcts", LOOP, depth=4).nodes == 1
    assert decision("mcts", LOOP, depth=4, merge=False).nodes == 1 + 2 + 4 + 8 + 16
    best, mean = (decision("mcts", LOOP, 0.5, merge=False, backup=each).values["x"] for each in ("bellman", "mean"))
    assert mean < best - 0.05
    assert decision("mcts", GAMBLE, selection="halving").errors["risky"] > 0


@pytest.mark.parametrize("reuse", [False, True])
def test_the_steps_that_are_left_count(reuse):
    """Three steps cost 1 each, and each step that is left after them pays 10."""
    agent = tp.agent(rules({"kind": "mcts", "reuse": reuse}, horizon=6, **WALK))
    for period, values in enumerate([{"0": 17, "1": 27}, {"0": 7, "1": 17}, {"0": 0, "1": 7}, {"0": 0, "1": -1}]):
        made = tp.decide(agent, state={"x": 0, "period": period})
        assert (made.values, made.optimal_values) == (values, pytest.approx(values))
        assert made.nodes <= 10  # all periods share them
        assert made.continuation[0].state == f"x={made.action},period={period + 1}"


def test_a_rare_prize_that_can_only_be_sampled_is_found():
    gamble = {"state": {"x": "0..0"}, "start": {"x": 0}, "action": {"drill": "0..1"}, "next": {"x": "x"}}
    spec = tp.load(rules({"kind": "mcts"}, horizon=1, reward="100 * bernoulli(0.1) if drill == 1 else 1", **gamble))
    assert {tp.agent(spec, seed=seed).act({"x": 0, "period": 0})["drill"] for seed in range(50)} == {1}


@pytest.mark.parametrize("act", [{"kind": "rollout", "rollouts": 20}, {"kind": "mcts", "simulations": 21 * 8}])
def test_a_skipped_draw_shifts_no_other(act):
    """Machine 0 does not count, so repairing it changes nothing, though it saves a draw."""
    made = tp.decide(rules(act | {"depth": 1}, horizon=5, **MACHINES), optimum=False)
    assert made.values["0"] == made.values["-1"] == pytest.approx(-9.5, abs=2)
    assert 0.2 < made.errors["0"] < 1  # the draws are still independent of each other


def test_where_outcomes_do_not_repeat_the_worst_actions_are_dropped():
    made = tp.decide(rules({"kind": "mcts"}, horizon=40, **MACHINES), optimum=False)
    assert (made.action in ("-1", "0"), made.depth, made.nodes, made.simulations) == (True, 10, 0, 1000)
    assert made.visits["0"] > 10 * min(made.visits.values())


def test_a_playout_that_ends_counts_for_what_it_earned():
    line = {f"s{n}": {"on": [(1, f"s{n + 1}", 0)]} for n in range(20)} | {"s20": {"on": [(1, "end", 1)]}, "end": {}}
    assert decision("mcts", line, 1, simulations=2).values == {"on": 1}


def test_a_playout_that_stays_put_by_chance_goes_on():
    line = {f"s{n}": {"on": [(0.5, f"s{n}", -1), (0.5, f"s{n + 1}", -1)]} for n in range(20)} | {"s20": {}}
    assert decision("mcts", line, 1, simulations=2).values["on"] == pytest.approx(-40, abs=20)


def test_a_budget_too_small_for_the_graph_goes_to_halving():
    world = tp.Mdp.from_simulator(
        lambda state, action, rng: (int(rng.integers(30)), action, False), [0, 1], discount=0.5
    )
    small, large = (tp.decide({"preset": "mcts", "act": {"simulations": n}}, mdp=world, state=0) for n in (30, 3000))
    assert (small.nodes, large.nodes) == (0, 30)


def test_a_full_graph_stops_growing():
    document = spec_of(LOOP, {"a": {"preset": "mcts", "act": {"merge": False}}}).resolved()
    made = tp.decide(tp.load(document, limits=tp.Limits(search_nodes=4)))
    assert (made.action, made.simulations) == ("x", 1000)
    assert made.nodes < 110


def test_a_learned_model_is_searched_as_far_as_it_is_known():
    keys = {"preset": "mcts", "learn": "q-learning", "model": "counts", "step_size": 1, "act": {"leaf": "learned"}}
    agent = taught(keys, [("a", "x", 0, "b"), ("a", "y", 0.25, "end"), ("b", "x", 1, "end")])
    assert tp.decide(agent, state="a").values == {"x": 0.5, "y": 0.25}


def test_a_run_does_not_depend_on_the_runs_before_it():
    spec = rules({"kind": "mcts", "reuse": True, "simulations": 30}, horizon=4, **MACHINES)
    spec["agents"]["a"]["act"]["selection"], spec["experiment"] = "greedy", {"runs": 6, "episodes": 2}
    one, three = (tp.run(spec, workers=workers, optimum=False).runs["total_reward"] for workers in (1, 3))
    assert one.to_list() == three.to_list()


def test_a_folder_from_before_the_new_search_opens_as_uct_and_is_not_completed(tmp_path):
    spec = spec_of(GAMBLE, {"a": "mcts"}, runs=2, episodes=1)
    tp.run(spec, out=tmp_path)
    assert tp.load_results(tmp_path).spec.agents["a"].act.kind == "mcts"
    manifest = json.loads((file := tmp_path / "manifest.json").read_text()) | {"revisions": []}
    file.write_text(json.dumps(manifest))
    assert tp.load_results(tmp_path).spec.agents["a"].act.kind == "uct"
    file.write_text(json.dumps(manifest | {"finished": False}))
    with pytest.raises(tp.SpecError, match="has since changed"):
        tp.run(spec, out=tmp_path)


class TestPhases:
    def test_on_a_line(self):
        line = {"a": {"on": [(1, "b", 1)]}, "b": {"on": [(1, "c", 2)]}, "c": {"on": [(1, "end", 4)]}, "end": {}}
        keys = {"preset": "uct", "act": {"simulations": 4}}
        first, second, third, fourth = tp.decide(keys, mdp=mdp_of(line), phases=9).phases
        step = {"state": "a", "action": "on"}
        assert first == ([step], "b", {"states": ["c", "end"], "return": 4}, [step | {"value": 3, "visits": 1}])
        assert (second.expansion, second.simulation) == ("c", {"states": ["end"], "return": 4})
        assert [(each["state"], each["value"], each["visits"]) for each in second.backup] == [("b", 4, 1), ("a", 3, 2)]
        assert (third.expansion, fourth.expansion, fourth.simulation["states"]) == ("end", None, [])

    def test_showing_them_changes_nothing(self):
        shown, plain = (tp.decide({"preset": "uct"}, mdp=mdp_of(GAMBLE), phases=count) for count in (7, 0))
        assert (len(shown.phases), shown.values, shown.visits) == (7, plain.values, plain.visits)

    def test_only_uct_has_them(self):
        with pytest.raises(tp.SpecError, match="only `uct`"):
            tp.decide({"preset": "mcts"}, mdp=mdp_of(GAMBLE), phases=1)
