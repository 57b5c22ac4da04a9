# What to look for, against updates: RTDP has a near-optimal policy before sweeps do.
# It updates only the states that its greedy runs pass through, and most states lie on no good path.
tabplan: 1
title: RTDP against sweeps (Sutton and Barto, example 8.6)
description: Expected updates on a racetrack, where the car is or over every state in turn.
mdp: racetrack.yaml
parameters:
  track:
    - "####..........F"
    - "###...........F"
    - "##............F"
    - "#.............F"
    - "#........######"
    - "#.......#######"
    - "#.......#######"
    - "#.......#######"
    - "#.......#######"
    - "#.......#######"
    - "##......#######"
    - "##......#######"
    - "##......#######"
    - "##......#######"
    - "###.....#######"
    - "###SSSSS#######"
agents:
  # A cost of 0 is optimistic, which is what makes RTDP explore.
  rtdp: rtdp
  sweeps:
    act: greedy
    model: given
    plan: {kind: sweep, update: expected, steps: 7}     # about as many updates a step as RTDP makes
experiment: {runs: 10, steps: 30000}
