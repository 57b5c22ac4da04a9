tabplan: 1
title: Cliff walking (Sutton and Barto, example 6.6)
description: The best path runs along the edge and is worth -13. Add --set mdp.slip=0.1 to see it back away.

mdp:
  kind: grid
  discount: 1
  map: |
    ............
    ............
    ............
    SCCCCCCCCCCG
  cells:
    G: {reward: 0, terminal: true}
    C: {reward: -99, to: S}     # a fall costs 100 with its step, and does not end the episode
  step_reward: -1
