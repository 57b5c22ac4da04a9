"""A Dyna-Q agent in a Gymnasium loop that the host owns. Needs `pip install 'tabplan-spec[gymnasium]'`."""

import gymnasium

import tabplan_spec as tp

SPEC = {
    "tabplan": 1,
    "mdp": {"kind": "gymnasium", "id": "CliffWalking-v1", "discount": 1},
    "agents": {"walker": {"preset": "dyna-q", "step_size": 1, "act": "greedy", "plan": {"steps": 50}}},
}


def play(env: gymnasium.Env[int, int], agent: tp.Agent) -> float:
    """One episode. The agent takes and gives the environment's own indices."""
    state, _ = env.reset()
    total, over = 0.0, False
    while not over:
        action = agent.act(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        agent.observe(state, action, reward, next_state, terminated, truncated)
        state, total, over = next_state, total + float(reward), terminated or truncated
    return total


def main() -> None:
    spec = tp.load(SPEC)
    env, agent = gymnasium.make("CliffWalking-v1"), tp.agent(spec, "walker", seed=0)
    returns = [play(env, agent) for _ in range(30)]
    print(f"first episode {returns[0]:g}, last episode {returns[-1]:g}, best possible {tp.solve(spec).start_value:g}")


if __name__ == "__main__":
    main()
