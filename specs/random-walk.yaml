# What to look for: at each method's better step sizes, TD's error is lower than Monte Carlo's all the way.
# The true values of A to E are 1/6 to 5/6.
tabplan: 1
title: TD against Monte Carlo on the random walk (Sutton and Barto, example 6.2)
description: Predicting the chance of leaving on the right, from one step or from whole episodes.
mdp:
  kind: table
  discount: 1
  start: C
  terminal: [left, right]
  transitions:
    - {from: A, action: walk, to: left, p: 0.5}
    - {from: A, action: walk, to: B, p: 0.5}
    - {from: B, action: walk, to: A, p: 0.5}
    - {from: B, action: walk, to: C, p: 0.5}
    - {from: C, action: walk, to: B, p: 0.5}
    - {from: C, action: walk, to: D, p: 0.5}
    - {from: D, action: walk, to: C, p: 0.5}
    - {from: D, action: walk, to: E, p: 0.5}
    - {from: E, action: walk, to: D, p: 0.5}
    - {from: E, action: walk, to: right, p: 0.5, reward: 1}
agents:
  td: {act: random, learn: td, step_size: 0.05, initial_value: 0.5}
  monte-carlo: {act: random, learn: {kind: monte-carlo, visits: every}, step_size: 0.02, initial_value: 0.5}
experiment: {runs: 100, episodes: 100, curves: [value_error]}
