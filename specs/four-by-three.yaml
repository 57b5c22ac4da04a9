tabplan: 1
title: The 4x3 world of Russell and Norvig
description: >
  Moves slip sideways, and a pit lies under the goal. Solve it, and look for the long way round the pit.
  With --set living=-0.4 the agent takes the risk; with -2 it jumps in.

parameters:
  living: -0.04     # what every move pays

mdp:
  kind: grid
  discount: 1
  map: |
    ...G
    .#.P
    S...
  cells:            # G pays 1 and ends the episode unless it is given here
    P: {reward: -1, terminal: true}
  step_reward: living
  slip: 0.2         # 0.1 to each side
