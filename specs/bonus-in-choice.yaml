# What to look for: a bonus in the choice alone leads until the shortcut opens, and then never finds it.
# It can only tempt the agent where it stands; a bonus in planning draws it across the maze.
tabplan: 1
title: Where the bonus belongs (Sutton and Barto, exercise 8.4)
description: The exploration bonus in planning updates, against the same bonus in the choice of action.
mdp: shortcut-maze.yaml
agents:
  bonus-in-planning: {preset: dyna-q+, step_size: 1, plan: {steps: 50, bonus: kappa}}
  bonus-in-choice:
    step_size: 1
    act: {kind: greedy, bonus: kappa}
    learn: q-learning
    model: last-outcome
    plan: {kind: uniform, steps: 50}
experiment: {runs: 100, steps: 6000}
