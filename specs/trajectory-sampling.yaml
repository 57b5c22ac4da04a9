# What to look for: updating along the agent's own trajectories is far ahead after 500 updates.
# By 5,000, updating every pair in turn has overtaken it.
tabplan: 1
title: Where to spend updates (Sutton and Barto, figure 8.8)
description: Planning alone, on a new random task for each run, with updates in turn or on-policy.
parameters: {b: 1}           # the branching factor; try --set b=3 and --set b=10
mdp: {kind: random, states: 1000, actions: 2, branching: b, termination: 0.1, discount: 1}
agents:
  uniform:
    model: given
    plan: {kind: sweep, update: expected}
  on-policy:
    act: {kind: epsilon-greedy, epsilon: 0.1}
    model: given
    plan: {kind: trajectory, update: expected}
experiment: {runs: 30, updates: 20000, curves: [greedy_value]}
