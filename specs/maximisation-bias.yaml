# What to look for: going left loses 0.1 on average, and makes the episode 2 steps long instead of 1.
# Q-learning takes the best of B's noisy estimates for the truth, and at first goes left most of the time:
# its reward per episode dips towards -0.1. Double Q-learning's does not.
tabplan: 1
title: Maximisation bias (Sutton and Barto, example 6.7)
description: The largest of several noisy estimates is too large.
mdp:
  kind: table
  discount: 1
  start: A
  terminal: [end]
  transitions:
    - {from: A, action: right, to: end}
    - {from: A, action: left, to: B}
    # Every bet pays -0.1 on average, with a standard deviation of 1.
    - {from: B, action: bet-1, to: end, p: 0.5, reward: 0.9}
    - {from: B, action: bet-1, to: end, p: 0.5, reward: -1.1}
    - {from: B, action: bet-2, to: end, p: 0.5, reward: 0.9}
    - {from: B, action: bet-2, to: end, p: 0.5, reward: -1.1}
    - {from: B, action: bet-3, to: end, p: 0.5, reward: 0.9}
    - {from: B, action: bet-3, to: end, p: 0.5, reward: -1.1}
    - {from: B, action: bet-4, to: end, p: 0.5, reward: 0.9}
    - {from: B, action: bet-4, to: end, p: 0.5, reward: -1.1}
    - {from: B, action: bet-5, to: end, p: 0.5, reward: 0.9}
    - {from: B, action: bet-5, to: end, p: 0.5, reward: -1.1}
    - {from: B, action: bet-6, to: end, p: 0.5, reward: 0.9}
    - {from: B, action: bet-6, to: end, p: 0.5, reward: -1.1}
    - {from: B, action: bet-7, to: end, p: 0.5, reward: 0.9}
    - {from: B, action: bet-7, to: end, p: 0.5, reward: -1.1}
    - {from: B, action: bet-8, to: end, p: 0.5, reward: 0.9}
    - {from: B, action: bet-8, to: end, p: 0.5, reward: -1.1}
agents:
  q-learning: q-learning
  double-q: {preset: q-learning, learn: double-q}
experiment: {runs: 1000, episodes: 300}
