# What to look for: with no planning (n = 0) an episode first takes under 25 steps after about 25 episodes.
# With n = 5 that takes 5 episodes, and with n = 50 it takes 3. The first episode is a random walk for all.
tabplan: 1
title: Dyna maze (Sutton and Barto, figure 8.2)
description: Planning with a learned model makes each real step go further.
parameters: {n: 50}          # planning updates for each real step
mdp:
  kind: grid
  discount: 0.95
  map: |
    .......#G
    ..#....#.
    S.#....#.
    ..#......
    .....#...
    .........
agents:
  dyna-q: {preset: dyna-q, plan: {steps: n}}
experiment:
  runs: 100
  episodes: 50
  sweep: {n: [0, 5, 50]}
