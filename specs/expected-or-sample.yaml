# What to look for: an expected update looks at all 20 successors, so it costs what 20 sample updates do.
# Update for update it is better; but 8,000 sample updates leave less error than the 400 expected ones of equal cost.
tabplan: 1
title: Expected against sample updates (Sutton and Barto, section 8.5)
description: Planning alone, in a world where each action has many successors.
mdp: {kind: random, states: 200, actions: 2, branching: 20, termination: 0.5, discount: 1}
agents:
  expected:
    initial_value: 3         # far from the true values, which are near 0
    model: given
    plan: {kind: uniform, update: expected}
  sample:
    initial_value: 3
    step_size: 1 / visits
    model: given
    plan: {kind: uniform, update: sample}
experiment: {runs: 30, updates: 20000, curves: [value_error]}
