# What to look for: both agents learn a short path, but prioritized sweeping makes a small share of Dyna-Q's updates.
# It updates only values that would change, working backwards from the goal.
tabplan: 1
title: Prioritized sweeping (Sutton and Barto, example 8.4)
description: The Dyna maze at twice the resolution, with updates chosen at random or by the size of their error.
mdp:
  kind: grid
  discount: 0.95
  map: |
    ..............##GG
    ..............##GG
    ....##........##..
    ....##........##..
    S...##........##..
    ....##........##..
    ....##............
    ....##............
    ..........##......
    ..........##......
    ..................
    ..................
agents:
  dyna-q: {preset: dyna-q, step_size: 1, plan: {steps: 5}}
  sweeping: {preset: prioritized-sweeping, step_size: 1, plan: {steps: 5, threshold: 0.0001}}
experiment: {runs: 30, episodes: 30, curves: [greedy_value]}
