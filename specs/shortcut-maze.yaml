# What to look for: at step 3,000 a gap opens on the right. Dyna-Q keeps to the 16-step way that it knows.
# Dyna-Q+ plans as if long-untried actions paid a bonus, tries the wall again, and takes the 10-step way.
tabplan: 1
title: Shortcut maze (Sutton and Barto, figure 8.5)
description: A shorter way to the goal opens, and only a curious agent finds it.
parameters:
  kappa: 0.001               # the bonus is kappa * sqrt(real steps since the action was tried)
mdp:
  kind: grid
  discount: 0.95
  map: |
    ........G
    .........
    .........
    .########
    .........
    ...S.....
  changes:
    - at_step: 3000
      map: |
        ........G
        .........
        .........
        .#######.
        .........
        ...S.....
agents:
  dyna-q: {preset: dyna-q, step_size: 1, plan: {steps: 50}}
  dyna-q+: {preset: dyna-q+, step_size: 1, plan: {steps: 50, bonus: kappa}}
experiment: {runs: 100, steps: 6000}
