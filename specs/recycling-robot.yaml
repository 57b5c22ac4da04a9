tabplan: 1
title: Recycling robot (Sutton and Barto, example 3.3)
description: >
  A robot collects cans on a battery that is high or low. Searching pays best but drains it.
  Look for how far one step of look-ahead lifts a policy that only waits.

parameters:
  alpha: 0.8      # the chance that a search leaves a high battery high
  beta: 0.6       # the chance that a search does not empty a low one

mdp:
  kind: table
  discount: 0.9
  start: high
  transitions:    # one row for each outcome; p defaults to 1 and reward to 0
    - {from: high, action: search, to: high, p: alpha, reward: 3}
    - {from: high, action: search, to: low, p: 1 - alpha, reward: 3}
    - {from: high, action: wait, to: high, reward: 1}
    - {from: low, action: search, to: low, p: beta, reward: 3}
    - {from: low, action: search, to: high, p: 1 - beta, reward: -3}    # it ran flat and was rescued
    - {from: low, action: wait, to: low, reward: 1}
    - {from: low, action: recharge, to: high}

agents:
  idle: {act: {kind: fixed, policy: {high: wait, low: wait}}}
  improved:       # tries each action once, then imagines being idle ever after
    preset: rollout
    act: {base: {high: wait, low: wait}, rollouts: 2000}

experiment: {runs: 10, steps: 100}
