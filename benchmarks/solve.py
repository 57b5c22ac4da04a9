"""How long `auto` takes on models of many shapes: `python -m benchmarks solve [WORD...]` runs those named."""

import resource

import numpy as np
from scipy import ndimage, sparse

from benchmarks.timing import shortest
from tabplan_spec import SpecError
from tabplan_spec.mdp.formats.matrices import from_pairs
from tabplan_spec.solvers import dp


def model(after, chance, reward, terminal=None, **options):
    """`after` is [states, actions, outcomes]; `chance` and `reward` are broadcast to fit it."""
    states, actions, outcomes = after.shape
    live = np.ones(states, bool) if terminal is None else ~terminal
    chance = np.broadcast_to(chance, after.shape)[live].ravel()
    rows = np.arange(0, len(chance) + 1, outcomes)
    matrix = sparse.csr_array((chance, after[live].ravel(), rows), shape=(len(rows) - 1, states))
    reward = np.broadcast_to(reward, (states, actions))[live].ravel()
    return from_pairs(np.flatnonzero(live).repeat(actions), matrix, reward, **options)


def scattered(states, actions, outcomes, ending=0.0, scale=1.0, **options):
    rng = np.random.default_rng(0)
    after = rng.integers(0, states, (states, actions, outcomes), dtype=np.int32)
    chance = rng.dirichlet(np.ones(outcomes), actions)
    if ending:
        after[:, :, 0] = 0
        chance = np.c_[np.full(actions, ending), (1 - ending) * rng.dirichlet(np.ones(outcomes - 1), actions)]
    terminal = np.arange(states) < bool(ending)
    return model(after, chance, scale * rng.normal(size=(states, actions)), terminal, **options)


def floor(side, walls, moves):
    """The cell that each move leads to, for the open cells joined to the last one, which is the goal."""
    free = np.random.default_rng(0).random((side, side)) >= walls if np.isscalar(walls) else ~walls
    free[-3:, -3:] = True
    regions = ndimage.label(free)[0]
    row, col = np.nonzero(regions == regions[-1, -1])
    here, index = np.arange(len(row)), np.full((side + 2, side + 2), -1)
    index[row + 1, col + 1] = here
    beside = np.stack([index[row + 1 + down, col + 1 + right] for down, right in moves], 1)
    return np.where(beside < 0, here[:, None], beside), here == here[-1]


def slippery(side, slip, walls=0.15, holes=0.0, step=-1.0, prize=0.0, **options):
    beside, goal = floor(side, walls, [(-1, 0), (0, 1), (1, 0), (0, -1)])
    after, chance = beside[:, (np.arange(4)[:, None] + [0, 1, 3]) % 4], [1 - slip, slip / 2, slip / 2]
    ends = goal | (np.random.default_rng(1).random(len(goal)) < holes)
    return model(after, chance, step + prize * goal[after] @ chance, ends, **options)


def maze(side):
    walls = np.zeros((side, side), bool)
    walls[32:-8:64, 16:] = walls[64:-8:64, :-16] = True
    moves = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
    beside, goal = floor(side, walls, moves)
    return model(beside[:, :, None], 1.0, -np.hypot(*np.transpose(moves)), goal, discount=1)


def walk(states, actions):
    """Down, stay or up, whatever the action."""
    after = np.clip(np.arange(states)[:, None, None] + [-1, 0, 1], 0, states - 1)
    return np.broadcast_to(after, (states, actions, 3))


def queue(states, **options):
    """Faster service costs more."""
    service = np.array([0.3, 0.42, 0.55])
    chance = np.c_[service, 0.6 - service, np.full(3, 0.4)]
    return model(walk(states, 3), chance, -np.arange(states)[:, None] - np.array([0, 20, 90]), **options)


def river(states, shuffled=False, **options):
    """A small reward downstream, and a large one after a long swim against the current."""
    reward = np.zeros((states, 2))
    reward[0, 0], reward[-1, 1] = 0.005, 1
    order = np.random.default_rng(0).permutation(states) if shuffled else np.arange(states)
    after = np.argsort(order)[walk(states, 2)][order]
    return model(after, [[1, 0, 0], [0.05, 0.6, 0.35]], reward[order], **options)


def drunkard(states):
    return model(walk(states, 2), [[0.5, 0, 0.5], [0.25, 0.5, 0.25]], [-1, -0.6], np.arange(states) == 0, discount=1)


def gambler(goal):
    capital = np.arange(goal + 1)[:, None]
    stake = np.minimum(np.arange(goal // 2 + 1), np.minimum(capital, goal - capital))
    after = np.stack([capital + stake, capital - stake], 2)
    return model(after, [0.4, 0.6], 0.4 * (after[:, :, 0] == goal), capital[:, 0] % goal == 0, discount=1)


def tandem(side, stations, **options):
    """Queues in a row, and one server to move between them."""
    shape, unit = (side,) * stations, np.eye(stations + 1, stations, dtype=int)
    jobs = np.indices(shape).reshape(stations, -1).T

    def after(change):
        moved = jobs + change
        fits = ((moved >= 0) & (moved < side)).all(1, keepdims=True)
        return np.ravel_multi_index(np.where(fits, moved, jobs).T, shape)

    moves = [np.c_[after(unit[0]), after(unit[i + 1] - unit[i])] for i in range(stations)]
    arrival = 0.9 / (stations + 1)
    return model(np.stack(moves, 1), [arrival, 1 - arrival], -(jobs @ np.arange(1.0, stations + 1))[:, None], **options)


def replacement(states, **options):
    age = np.arange(states)
    after = np.stack([np.minimum(age[:, None] + [0, 1, 2], states - 1), np.zeros((states, 3), int)], 1)
    return model(after, [0.5, 0.3, 0.2], np.c_[-age / states, np.full(states, -states / 10)], **options)


def layered(periods, width):
    states = np.arange((periods + 1) * width)
    after = (states // width + 1)[:, None, None] * width + np.random.default_rng(0).integers(0, width, (width, 4, 5))[
        states % width
    ]
    return model(after, 0.2, np.cos(states[:, None] * np.arange(1, 5)), states >= periods * width, discount=1)


def ring(states, actions, outcomes):
    """One component of free steps. Half of the pairs may reach the goal, and most of those may be trapped as well."""
    rng, shape = np.random.default_rng(0), (states, actions, outcomes)
    after = rng.integers(-2000, 2000, shape, dtype=np.int32)
    after += np.arange(states, dtype=np.int32)[:, None, None]
    after %= states - 2
    luck = rng.random((states, actions))
    after[luck < 0.5, 0], after[luck < 0.45, 1] = states - 1, states - 2
    return model(after, 1 / outcomes, (luck < 0.5) / outcomes, np.arange(states) >= states - 2, discount=1)


MODELS = {
    "random, 100,000 states, discount 0.9999, rewards of 1e6": lambda: scattered(
        100_000, 4, 10, 0, 1e6, discount=0.9999
    ),
    "random, 100,000 states, 2 outcomes a pair": lambda: scattered(100_000, 4, 2, discount=0.999),
    "random, 100,000 states, deterministic": lambda: scattered(100_000, 4, 1, discount=0.999),
    "random, 1,000 actions": lambda: scattered(500, 1000, 8, discount=0.999),
    "random, ends with chance 0.1": lambda: scattered(100_000, 2, 4, 0.1, discount=1),
    "random, ends with chance 1e-7": lambda: scattered(20_000, 4, 5, 1e-7, discount=1),
    "random, 100,000 states, average": lambda: scattered(100_000, 4, 10, discount=1),
    "random, horizon 100": lambda: scattered(20_000, 4, 10, horizon=100),
    "acyclic, 1,000 periods of 500 states": lambda: layered(1000, 500),
    "grid 300x300, slip 0.2": lambda: slippery(300, 0.2, discount=1),
    "grid 300x300, slip 0.4, no walls": lambda: slippery(300, 0.4, 0, discount=1),
    "grid 300x300, slip 2/3": lambda: slippery(300, 2 / 3, discount=1),
    "grid 300x300, a prize at discount 0.99": lambda: slippery(300, 0.2, step=0, prize=1, discount=0.99),
    "grid 300x300, a prize, holes and a step cost": lambda: slippery(300, 0.2, 0.1, 0.002, -0.001, 1, discount=1),
    "grid 1000x1000, slip 0.2": lambda: slippery(1000, 0.2, discount=1),
    "frozen lake 30x30": lambda: slippery(30, 2 / 3, 0, 0.1, 0, 1, discount=1),
    "frozen lake 100x100": lambda: slippery(100, 2 / 3, 0, 0.1, 0, 1, discount=1),
    "maze 512x512, eight moves": lambda: maze(512),
    "queue, 100,000 places, discount 0.9999": lambda: queue(100_000, discount=0.9999),
    "queue, 100,000 places, average": lambda: queue(100_000, discount=1),
    "two queues, 200x200, discount 0.999": lambda: tandem(200, 2, discount=0.999),
    "two queues, 100x100, average": lambda: tandem(100, 2, discount=1),
    "three queues, 40x40x40, discount 0.999": lambda: tandem(40, 3, discount=0.999),
    "river, 10,000 states, discount 0.9999": lambda: river(10_000, discount=0.9999),
    "river, 10,000 states, shuffled": lambda: river(10_000, shuffled=True, discount=0.9999),
    "river, 10,000 states, average": lambda: river(10_000, discount=1),
    "fair walk, 100,000 states": lambda: drunkard(100_000),
    "gambler, goal 1,000": lambda: gambler(1000),
    "replacement, 100,000 ages": lambda: replacement(100_000, discount=0.99999),
    "40 million outcomes": lambda: scattered(1_000_000, 4, 10, discount=0.99),
    "40 million outcomes of free steps": lambda: ring(1_000_000, 4, 10),
}


def solving(name):
    table, criterion = MODELS[name](), "average" if name.endswith("average") else "total"
    try:
        seconds, answer = shortest(lambda: dp.optimum(table, criterion=criterion), 3)
    except SpecError as error:
        return str(error)
    return f"{seconds:.3f} s, {answer.method}, error under {answer.error_bound:.0e}"


def measure(words=()):
    for name in MODELS:
        if not words or any(word in name for word in words):
            yield f"solve: {name}", solving(name)
    yield "solve: peak memory of all the above", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"
    for side in (8, 25):
        table = slippery(side, 0.2, discount=0.95)
        chance = np.full(table.pair_count, 0.25)
        seconds, _ = shortest(lambda table=table, chance=chance: dp.policy_values(table, chance), 100)
        yield f"value of a random policy, grid {side}x{side}", f"{seconds * 1e6:.0f} microseconds"
