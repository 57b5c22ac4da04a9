# What to look for: Q-learning learns the shortest path, along the edge, and falls off it while exploring.
# Sarsa learns what exploring costs and keeps its distance, so it earns more while learning.
tabplan: 1
title: Sarsa and Q-learning beside the cliff (Sutton and Barto, example 6.6)
description: Off-policy and on-policy control, where exploring is dangerous.
mdp: cliff.yaml
agents:
  q-learning: {preset: q-learning, step_size: 0.5}
  sarsa: {preset: sarsa, step_size: 0.5}
experiment: {runs: 100, episodes: 500}
