# What to look for: RTDP's policy comes within a tenth of the best after about 85,000 updates. Sweeps need twice as many,
# most of them on states that lie on no good path. In the end they are exact, while RTDP is still closing in.
tabplan: 1
title: RTDP against sweeps (Sutton and Barto, example 8.6)
description: Expected updates on a racetrack, along greedy trials or over every state in turn.
mdp: racetrack.yaml
parameters:
  gamma: 0.99                # so that a policy that hardly ever finishes costs 100, and fits on the chart
  track:
    - ".................."
    - ".................."
    - ".................."
    - ".................."
    - ".................."
    - ".................."
    - ".................."
    - ".................."
    - ".................."
    - ".....F............"
    - ".....F............"
    - ".....F............"
    - "...###............"
    - ".................."
    - ".................."
    - ".................."
    - ".................."
    - "SSS..............."
agents:
  # The trials are simulated, so that the curves are drawn against updates. The preset `rtdp` drives them for real.
  rtdp:
    initial_value: 0         # an optimistic cost, which is what makes greedy trials explore
    act: greedy
    model: given
    plan: {kind: trajectory, update: expected}
  sweeps:
    model: given
    plan: {kind: sweep, update: expected}
experiment: {runs: 5, updates: 250000, curves: [greedy_value]}
