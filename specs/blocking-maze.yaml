# What to look for: both curves go flat at step 1,000, when the gap moves. Dyna-Q+ soon finds the new one.
# Dyna-Q, whose model still shows the old gap, finds it by step 3,000 in only a third of the runs.
tabplan: 1
title: Blocking maze (Sutton and Barto, figure 8.4)
description: The known way to the goal closes, and a longer one opens.
mdp:
  kind: grid
  discount: 0.95
  map: |
    ........G
    .........
    .........
    ########.
    .........
    ...S.....
  changes:
    - at_step: 1000
      map: |
        ........G
        .........
        .........
        .########
        .........
        ...S.....
agents:
  dyna-q: {preset: dyna-q, step_size: 1, plan: {steps: 50}}
  dyna-q+: {preset: dyna-q+, step_size: 1, plan: {steps: 50, bonus: 0.001}}
experiment: {runs: 100, steps: 3000}
