"""Models big enough for sweeps, Krylov steps, factorisations and threads, checked with SciPy alone."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

from benchmarks import solve as models
from tabplan_spec import SpecError
from tabplan_spec.jit import parallel
from tabplan_spec.solvers.dp import decomposition, occupancy, optimum, pair_probabilities, policy_values
from tests.strategies import table_of


def in_blocks(seed, rewards, **options):
    """Blocks of many sizes, with free and costly moves within each, and some on to later blocks."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 1, 2, 5, 30, 250], 40)
    ends = np.cumsum(sizes)
    first, last, states = (ends - sizes).repeat(sizes), ends.repeat(sizes), ends[-1] + 1
    near = rng.integers(first[:, None, None], last[:, None, None], (states - 1, 3, 2))
    onward = rng.integers(last[:, None, None], np.minimum(last + 50, states)[:, None, None], near.shape)
    leaves = rng.random(near.shape) < 0.03
    leaves[first, 0, 0], near[:, 0, 1] = True, np.maximum(np.arange(states - 1) - 1, first)
    after = np.concatenate([np.where(leaves, onward, near), np.zeros((1, 3, 2), int)])
    reward = rng.choice(rewards, (states, 3)) + rng.random((states, 3)) * (
        after >= np.append(last, 0)[:, None, None]
    ).any(2)
    return models.model(after, [0.25, 0.75], reward, np.arange(states) == states - 1, **options)


SHAPES = {
    "mixes quickly": lambda: models.scattered(600, 4, 10, discount=0.999),
    "deterministic": lambda: models.scattered(2000, 3, 1, discount=0.999),
    "many actions": lambda: models.scattered(300, 200, 2, discount=0.99),
    "often ends": lambda: models.scattered(600, 2, 4, 0.1, discount=1),
    "acyclic": lambda: models.layered(30, 20),
    "slippery": lambda: models.slippery(40, 0.2, discount=1),
    "very slippery": lambda: models.slippery(40, 2 / 3, discount=0.999),
    "lake with a plateau": lambda: models.slippery(20, 2 / 3, 0, 0.1, 0, 1, discount=1),
    "maze": lambda: models.maze(110),
    "queue": lambda: models.queue(1000, discount=0.999),
    "two queues, short-sighted": lambda: models.tandem(60, 2, discount=0.95),
    "river": lambda: models.river(2000, shuffled=True, discount=0.9999),
    "gambler": lambda: models.gambler(256),
}


def moves(table):
    arrays = (table.probability, table.next_state, table.first_outcome)
    return sparse.csr_array(arrays, shape=(table.pair_count, table.state_count), copy=True)


def attained_by(table, pair):
    live = pair >= 0
    equations = sparse.eye_array(live.sum()) - table.discount * moves(table)[pair[live]][:, live]
    values = np.zeros(table.state_count)
    values[live] = spsolve(equations.tocsc(), table.reward[pair[live]])
    return values


def greatest_gain(table, values):
    """The most that any one action adds to `values`."""
    return (table.reward + table.discount * moves(table) @ values - values[table.state_of_pair]).max()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_policy_attains_the_values_and_cannot_be_improved(shape):
    table = SHAPES[shape]()
    answer = optimum(table)
    live = answer.pair >= 0
    attained = attained_by(table, answer.pair)
    slack = 1e-10 * np.abs(attained).max()
    assert answer.error_bound <= 1e-6
    assert np.abs(attained - answer.values).max() <= answer.error_bound + slack
    assert greatest_gain(table, attained) <= 2 * answer.error_bound + slack

    probability = pair_probabilities(table, answer.pair)
    assert np.abs(policy_values(table, probability).values - attained).max() <= 1e-6 + slack
    earned = occupancy(table, probability)[live] @ table.reward[answer.pair[live]]
    assert earned == pytest.approx(table.start @ attained, rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rewards", [[0], [0, 0, -1], [-1, -2, -1e20]])
@pytest.mark.parametrize("options", [{"discount": 0.99}, {"discount": 1}, {"discount": 1, "must_end": True}])
def test_components_in_turn_agree_with_policy_iteration_on_the_whole(seed, rewards, options):
    table = in_blocks(seed, rewards, **options)
    answer, whole = optimum(table), optimum(table, method="policy-iteration")
    earned = policy_values(table, pair_probabilities(table, answer.pair))
    for other in whole, earned:
        assert (np.abs(answer.values - other.values) <= answer.error_bounds + other.error_bounds).all()


def test_a_penalty_blurs_no_plateau_of_free_steps():
    """A slippery lake whose holes cost 1e20."""
    rng, side, steps = np.random.default_rng(29), 16, [(1, 0), (0, 1), (-1, 0), (0, -1)]

    def slide(cell, way):
        return str(np.clip(np.add(cell, steps[way % 4]), 0, side - 1).tolist())

    def moves_of(cell):
        if rng.random() < 0.08 and sum(cell) > 2:
            return {"fall": [(1, "end", -1e20)]}
        return {way: [(p, slide(cell, way + turn), 0) for turn, p in enumerate([0.1, 0.8, 0.1])] for way in range(4)}

    lake = {str(list(cell)): moves_of(cell) for cell in np.ndindex(side, side)}
    table = table_of(lake | {"[0, 0]": {"win": [(1, "end", 1)]}, "end": {}}, discount=1, must_end=True)
    answer = optimum(table)
    earned = policy_values(table, pair_probabilities(table, answer.pair))
    assert (np.abs(answer.values - earned.values) <= answer.error_bounds + earned.error_bounds).all()
    assert answer.values[1] == pytest.approx(1, abs=1e-6)


def reaching_a_goal(seed, sign, staying, **options):
    """Free moves around rings of many sizes, some of which lead on to later rings, to the goal or to a trap."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 3, 20, 300], 12)
    ends = np.cumsum(sizes)
    first, last, goal = (ends - sizes).repeat(sizes), ends.repeat(sizes), ends[-1]
    after = rng.integers(first[:, None, None], last[:, None, None], (goal, 2, 2))
    ring = first + (np.arange(goal) - first + 1) % (last - first)
    after[:, :, 0] = np.where(rng.random((goal, 2)) < [0, staying], after[:, :, 0], ring[:, None])
    onward = rng.integers(last[:, None], np.minimum(last + 400, goal + 1 + seed % 2)[:, None], (goal, 2))
    leaves = (rng.random((goal, 2)) < 0.1) | (np.arange(goal) == first)[:, None]
    after[:, :, 1] = np.where(leaves, onward, after[:, :, 1])
    after = np.concatenate([after, np.zeros((2, 2, 2), int)])
    reward = sign * (after == goal) @ [0.25, 0.75]
    return models.model(after, [0.25, 0.75], reward, np.arange(goal + 2) >= goal, discount=1, **options)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("staying", [0, 0.5])
@pytest.mark.parametrize("must_end", [False, True])
def test_the_best_and_worst_chance_of_a_goal_agree_with_policy_iteration_on_the_whole(seed, sign, staying, must_end):
    table = reaching_a_goal(seed, sign, staying, must_end=must_end)
    answer, whole = optimum(table), optimum(table, method="policy-iteration")
    earned = policy_values(table, pair_probabilities(table, answer.pair))
    for other in whole, earned:
        assert (np.abs(answer.values - other.values) <= answer.error_bounds + other.error_bounds).all()


def test_a_sure_goal_is_reached_past_moves_that_circle_or_risk_a_trap():
    goal, trap = 300, 301
    here = np.arange(goal + 2)
    circling, risking, onward = (here + 1) % goal, np.where(here == 1, trap, 0), np.where(here == 0, goal, here - 1)
    after = np.stack([circling, risking, onward], 1)[:, :, None]
    table = models.model(after, 1.0, 1.0 * (after[:, :, 0] == goal), here >= goal, discount=1)
    answer = optimum(table)
    assert answer.values[:goal].tolist() == [1.0] * goal
    assert attained_by(table, answer.pair)[:goal] == pytest.approx(1.0)


@pytest.mark.parametrize("goal_is_terminal", [True, False])
@pytest.mark.parametrize("escape", ["none", "a loop", "a cycle", "a trap"])
def test_a_loss_is_sure_only_where_no_policy_can_escape_it(escape, goal_is_terminal):
    """Each step goes down a row of states, or may slip back up; but nothing leads back to the upper half."""
    half, goal, trap = 150, 300, 301
    here = np.arange(goal + 2)
    down, up = np.where(here == 0, goal, here - 1), np.where(here % half == half - 1, here, here + 1)
    after = np.stack([np.stack([down, down], 1), np.stack([down, up], 1)], 1)
    after[goal], after[trap] = goal, trap
    after[half, 0], after[half + 1, 0] = {
        "none": (half - 1, half),
        "a loop": (half, half),
        "a cycle": (half + 1, half),
        "a trap": (trap, half),
    }[escape]
    reward = -1.0 * (after == goal).mean(2) * (here < goal)[:, None]
    table = models.model(after, 0.5, reward, (here >= goal) & goal_is_terminal, discount=1)
    answer = optimum(table)
    truth = np.where(here < (goal if escape == "none" else half), -1.0, 0.0)
    assert (np.abs(answer.values - truth) <= answer.error_bounds).all()
    assert policy_values(table, pair_probabilities(table, answer.pair)).values == pytest.approx(truth, abs=1e-6)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs to signal one thread")
def test_ctrl_c_ends_the_sweeps_on_another_thread(monkeypatch):
    table, solve_in_turn = in_blocks(0, [-1, -2], discount=1), decomposition._solve_in_turn
    has_returned, has_ended, reached = threading.Event(), threading.Event(), []

    def interrupted(known, sweeping, start, pause):
        if sweeping is None:
            return solve_in_turn(known, sweeping, start, pause)
        reached.append(start)
        has_returned.wait(0.2)  # time for the caller to begin its wait
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        has_returned.wait(60)
        reached.append(solve_in_turn(known, sweeping, start, pause)[0])
        has_ended.set()
        return reached[-1], 1

    monkeypatch.setattr(decomposition, "_LONG_SWEEP", 0)
    monkeypatch.setattr(decomposition, "_solve_in_turn", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            optimum(table)
    finally:
        signal.signal(signal.SIGINT, handler)
        has_returned.set()
    assert has_ended.wait(300)
    assert reached[1] == reached[0]


def test_a_fair_walk_takes_the_square_of_its_length():
    states = 20_000
    answer = optimum(models.drunkard(states))
    place = np.arange(states)
    # Striding costs 1 a unit of variance and dawdling 1.2, so the walk strides: k (2n - 1 - k) steps from place k.
    assert np.abs(answer.values + place * (2 * states - 1 - place)).max() <= answer.error_bound <= 1e-9 * states**2


def test_the_average_of_a_long_queue_follows_from_its_balance_equations():
    table = models.queue(5000, discount=1)
    answer = optimum(table, criterion="average")
    service = table.probability[table.first_outcome[answer.pair]]
    shares = np.cumprod(np.r_[1, 0.4 / service[1:]])
    shares /= shares.sum()
    assert np.abs(answer.gain - shares @ table.reward[answer.pair]).max() <= answer.error_bound + 1e-12
    assert occupancy(table, pair_probabilities(table, answer.pair), criterion="average") == pytest.approx(
        shares, abs=1e-7
    )


def test_threads_change_nothing_even_when_the_host_has_its_own(monkeypatch):
    table = models.scattered(3000, 4, 10, discount=0.99)
    alone = optimum(table)
    monkeypatch.setattr(parallel, "_WORK_FOR_A_THREAD", 1000)
    monkeypatch.setattr(parallel, "cores", lambda: 5)
    assert len(parallel.spans(table.first_outcome)) == 5
    with ThreadPoolExecutor(3) as host:
        for answer in host.map(optimum, [table] * 6):
            assert (answer.values == alone.values).all()
            assert (answer.pair == alone.pair).all()


@pytest.mark.parametrize("criterion", ["total", "average"])
def test_progress_only_rises_and_ends_complete(criterion):
    shares = []
    table = models.queue(300, discount=0.99)
    optimum(table, criterion=criterion, progress=lambda done, total: shares.append(done / total))
    assert len(set(shares)) > 2
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize(("side", "slip", "holes"), [(100, 2 / 3, 0.1), (60, 0.2, 0.1), (40, 0.001, 0.12)])
def test_the_best_chance_of_crossing_a_lake_on_which_a_policy_can_wander_for_ages(side, slip, holes):
    table = models.slippery(side, slip, 0, holes, 0, 1, discount=1)
    answer = optimum(table)
    assert answer.error_bound <= 1e-6
    assert np.abs(attained_by(table, answer.pair) - answer.values).max() <= answer.error_bound + 1e-9
    assert greatest_gain(table, answer.values) <= 2 * answer.error_bound
    assert answer.values.max() <= 1 + answer.error_bound


@pytest.mark.parametrize("method", ["auto", "policy-iteration"])
def test_a_lead_that_is_level_to_rounding_at_every_step_still_counts(method):
    """Only 16 lucky steps in a row reach the better prize, so trying gains 1e-16 a step; but trying is free."""
    cash = {"cash": [(1, "T", 1)]}
    moves = {i: {"try": [(0.1, i + 1, 0), (0.9, 0, 0)], **cash} for i in range(16)} | {16: {"win": [(1, "T", 2)]}}
    padding = {f"far{i}": cash for i in range(300)}
    try:
        answer = optimum(table_of(moves | padding | {"T": {}}, discount=1), method=method)
    except SpecError as error:
        assert error.problems[0].code == "tolerance-not-reached"
    else:
        assert abs(answer.values[0] - 2) <= answer.error_bound
