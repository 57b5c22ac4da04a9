# Machines wear out, faster as they get worse, and one crew can overhaul one of them a day.
#   tabplan solve specs/fleet.yaml
#   tabplan evaluate specs/fleet.yaml --agent when-broken
tabplan: 1
title: One repair crew for a fleet of machines
description: Small as written. With machines=20 it has 10^12 states, for decision-time planning only.
parameters:
  machines: 4
  loss: [0, 1, 3, 10]       # output lost in a day, from as new (0) to broken (3)
  overhaul: 4
mdp:
  kind: rules
  discount: 0.95
  state:
    wear: {each: 0..3, size: machines}
  action: {repair: -1..machines - 1}        # a machine's number, or -1 for none
  start: {wear: 1}
  next:
    # The draw is inside the comprehension, so each machine has its own.
    wear: >
      [0 if i == repair else min(3, wear[i] + bernoulli(0.05 + 0.05 * wear[i]))
       for i in range(machines)]
  cost: sum(loss[w] for w in wear) + (overhaul if repair >= 0 else 0)
agents:
  when-broken:
    act:
      kind: fixed
      policy:
        rule:
          repair: max(i if wear[i] == 3 else -1 for i in range(machines))
