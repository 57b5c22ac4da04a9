"""Worlds that live in Python: a host's simulator, and a Gymnasium environment that has no table."""

import signal
import time
import weakref
from dataclasses import dataclass

import pytest

import tabplan_spec as tp
from tabplan_spec.interpreter.runner import Runner

DYNA = {"preset": "dyna-q", "step_size": 1, "plan": {"steps": 50}}
SAMPLED_SEARCH = {"preset": "heuristic-search", "act": {"width": 300, "depth": 2}}


def corridor(state, action, rng):
    return ("cell", max(state[1] + action, 0)), float(state[1] + action == 3), state[1] + action == 3


def gamble(state, action, rng):
    if state == "start" and action == "risky":
        return "won" if rng.random() < 0.75 else "lost", 0, False
    return None, {"start": 0.6, "won": 1, "lost": 0}[state], True


def gambling(state):
    return {"safe", "risky"} if state == "start" else ["collect"]


def mcts(step, actions=(-1, 1), discount=0.5, preset="mcts", **options):
    return tp.agent({"preset": preset, "act": options}, mdp=tp.Mdp.from_simulator(step, actions, discount=discount))


class TestSimulator:
    @pytest.mark.parametrize("keys", [{"preset": "mcts"}, SAMPLED_SEARCH])
    def test_planners_average_over_the_hosts_random_outcomes(self, keys):
        world = tp.Mdp.from_simulator(gamble, gambling, discount=1)
        made, again = (tp.decide(keys, state="start", mdp=world) for _ in range(2))
        assert made.values == again.values == pytest.approx({"safe": 0.6, "risky": 0.75}, abs=0.08)
        assert [move[:2] for move in made.continuation] == [("risky", "won"), ("collect", None)]

    def test_its_exception_reaches_the_host_unchanged_and_the_agent_goes_on(self):
        errors = [error := LookupError("mine")]

        def step(state, action, rng):
            if errors and state[1] == 2:
                raise errors.pop()
            return corridor(state, action, rng)

        agent = mcts(step)
        with pytest.raises(LookupError) as raised:
            agent.act(("cell", 0))
        assert raised.value is error
        assert agent.act(("cell", 0)) == 1

    @pytest.mark.parametrize(("preset", "probing_steps"), [("uct", 0), ("mcts", 3)])
    def test_a_deadline_cuts_short_even_the_first_simulation(self, preset, probing_steps):
        calls = []

        def slow(state, action, rng):
            calls.append(time.sleep(0.001))
            return state + 1, 1, False

        made = tp.decide(mcts(slow, discount=1, preset=preset, seconds=0.01, depth=1000), state=0)
        assert len(calls) < 15
        assert (made.simulations, made.values) == (1, {made.action: pytest.approx(len(calls), abs=1 + probing_steps)})
        assert "1 action untried" in made.notes[0]

    def test_ctrl_c_is_never_lost(self):
        agent = mcts(corridor, simulations=10**6)
        mcts(corridor).act(("cell", 0))
        before = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            for attempt in range(100):
                with pytest.raises(KeyboardInterrupt):
                    signal.setitimer(signal.ITIMER_REAL, 0.002 + attempt * 1e-5)
                    agent.act(("cell", 0))
        finally:
            signal.signal(signal.SIGALRM, before)

    @pytest.mark.parametrize(
        ("outcome", "message"),
        [((1, 0.0), "not \\(next state"), ((1, float("nan"), False), "finite"), (([1], 0, False), "hashable")],
    )
    def test_a_wrong_answer_is_explained(self, outcome, message):
        with pytest.raises((ValueError, TypeError), match=message):
            mcts(lambda *_: outcome).act(0)

    @pytest.mark.parametrize("reuse", [False, True])
    def test_memory_does_not_grow_with_the_states_passed_through(self, reuse):
        @dataclass(frozen=True)
        class Place:
            path: tuple

        alive = weakref.WeakValueDictionary()

        def step(state, action, rng):
            reached = Place((*state.path[-12:], action))
            alive[id(reached)] = reached
            return reached, action, False

        agent, state, inherited = mcts(step, preset="uct", simulations=20, reuse=reuse), Place(()), 0
        for turn in range(200):
            inherited += sum(tp.decide(agent, state=state).visits.values()) - 20
            action = -1 if turn * turn % 7 < 3 else 1
            agent.observe(state, action, 0, state := step(state, action, None)[0])
        assert len(alive) < 200
        assert (inherited > 200) is reuse

    def test_dyna_learns_as_its_index_grows_and_can_be_saved(self, tmp_path):
        world = tp.Mdp.from_simulator(corridor, lambda state: range(-1, state[1] // 10 + 2), discount=0.5)
        agent = tp.agent(DYNA | {"initial_value": -1}, mdp=world)
        for cell in reversed(range(300)):
            agent.observe(("cell", cell), 1, 1, ("cell", cell + 1), terminated=cell == 299)
        values = agent.action_values()
        assert [values["cell", cell][1] for cell in (299, 298, 297)] == [1, 1.5, 1.75]
        assert (len(values), values["cell", 299][30]) == (300, -1)
        agent.save(tmp_path / "agent")
        loaded = tp.load_agent(tmp_path / "agent", mdp=world)
        for each in (agent, loaded):
            each.observe(("cell", 0), 0, 5, ("cell", 777))
        assert loaded.action_values() == agent.action_values()

    def test_planning_on_the_simulator_itself_numbers_no_new_state(self):
        world = tp.Mdp.from_simulator(corridor, [-1, 1], discount=0.5)
        agent = tp.agent(DYNA | {"model": "given", "initial_value": 4}, mdp=world)
        agent.observe(("cell", 2), 1, 1, None, terminated=True)
        assert agent.action_values() == {("cell", 2): {-1: 0.5 * 4, 1: 1}}

    @pytest.mark.parametrize(
        ("keys", "message"),
        [
            ({"preset": "heuristic-search"}, "`width`"),
            ({"preset": "rtdp"}, "expected update"),
            ({"preset": "prioritized-sweeping", "model": "given"}, "all known"),
            ({"preset": "mcts", "act": {"base": "optimal"}}, "no names"),
            ({"preset": "mcts", "act": {"leaf": "x + 1"}}, "no names"),
        ],
    )
    def test_what_cannot_work_says_why(self, keys, message):
        with pytest.raises(tp.SpecError, match=message):
            tp.agent(keys, mdp=tp.Mdp.from_simulator(corridor, [1], discount=1))

    def test_it_has_no_exact_solution(self):
        with pytest.raises(tp.SpecError, match="no table"):
            tp.solve(tp.Mdp.from_simulator(corridor, [1], discount=1))


def environment(agent, experiment=(), **mdp):
    mdp = {"kind": "gymnasium", "id": "Blackjack-v1", "discount": 1} | mdp
    return tp.load({"tabplan": 1, "mdp": mdp, "agents": {"a": agent}, "experiment": dict(experiment)})


class TestEnvironment:
    def test_a_learner_learns_blackjack(self):
        runner = Runner(environment("q-learning", {"episodes": 4000}), "a")
        first = runner.run(range(1)).log
        assert first.episodes["reward"][0, 2000:].mean() > -0.25  # guessing loses 0.39 a hand
        assert first.totals["cut_episodes"] == 0

    def test_a_run_depends_on_its_number_alone(self):
        runner = Runner(environment("q-learning", {"episodes": 100}), "a")
        both = runner.run(range(2)).log.episodes["reward"]
        assert both[0].tolist() != both[1].tolist() == runner.run(range(1, 2)).log.episodes["reward"][0].tolist()

    def test_truncation_cuts_an_episode_and_the_horizon_ends_one(self):
        for mdp, are_cut in (({"options": {"max_episode_steps": 1}}, True), ({"horizon": 1}, False)):
            totals = Runner(environment("q-learning", {"episodes": 100}, **mdp), "a").run(range(1)).log.totals
            assert (totals["steps"], bool(totals["cut_episodes"])) == (100, are_cut)

    def test_a_host_uses_the_environments_own_values(self):
        agent = tp.agent(environment({"preset": "q-learning", "act": {"epsilon": 0}}))
        agent.observe((20, 10, 0), 0, 1.0, (20, 10, 0), terminated=True)
        assert (agent.act((20, 10, 0)), agent.act("20,10,0")) == (0, "0")
        with pytest.raises(ValueError, match="not in the environment's space"):
            agent.act((99, 10, 0))

    def test_it_has_no_model_to_give(self):
        with pytest.raises(tp.SpecError, match="only be stepped"):
            tp.agent(environment("mcts"))
