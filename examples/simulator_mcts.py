"""MCTS behind a program's own simulator: when to roll and when to hold in the dice game Pig, played alone."""

import numpy as np

import tabplan_spec as tp

GOAL = 30


def actions(state):
    _, at_stake = state
    return ["roll", "hold"] if at_stake else ["roll"]


def step(state, action, rng):
    """Each turn costs 1. Holding banks the points at stake; rolling a 1 loses them."""
    banked, at_stake = state
    if action == "hold":
        return (banked + at_stake, 0), 1, False
    face = int(rng.integers(1, 7))
    if face == 1:
        return (banked, 0), 1, False
    won = banked + at_stake + face >= GOAL
    return (banked, at_stake + face), int(won), won


def play(choose, rng):
    """The number of turns that one game takes."""
    state, turns, ended = (0, 0), 0, False
    while not ended:
        state, cost, ended = step(state, choose(state), rng)
        turns += cost
    return turns


def main(games=20):
    world = tp.Mdp.from_simulator(step, actions, discount=1, costs=True)
    agent = tp.agent({"preset": "mcts", "act": {"simulations": 300}}, mdp=world, seed=0)
    rng = np.random.default_rng(0)
    for name, choose in (("guessing", lambda state: rng.choice(actions(state))), ("MCTS", agent.act)):
        print(f"{name}: {np.mean([play(choose, rng) for _ in range(games)]):.1f} turns a game")

    decision = tp.decide(agent, state=(10, 18))
    print(f"with 10 banked and 18 at stake: {decision.action}")
    for action, turns in decision.values.items():
        print(f"  {action}: {turns:.2f} more turns, from {decision.visits[action]} simulations")


if __name__ == "__main__":
    main()
