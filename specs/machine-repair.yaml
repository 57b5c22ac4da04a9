# A machine wears from week to week, and spoils more of its output as it does. When is it worth stopping to mend it?
#   tabplan solve specs/machine-repair.yaml
#   tabplan evaluate specs/machine-repair.yaml --agent run-to-failure
tabplan: 1
title: Repair or replace a machine
parameters:
  wear:             # the chances of next week's condition
    good: {good: 0.85, fair: 0.15}
    fair: {fair: 0.75, poor: 0.2, broken: 0.05}
    poor: {poor: 0.7, broken: 0.3}
    broken: {broken: 1}
  spoilage: {good: 0, fair: 20, poor: 60, broken: 300}      # in a week
  price: {nothing: 0, repair: 90, replace: 500}
  repaired: {fair: good, poor: fair}
mdp:
  kind: rules
  discount: 0.98
  state:
    condition: [good, fair, poor, broken]
  action:
    work: [nothing, repair, replace]        # done at the start of the week
  allowed: work != repair or condition in repaired
  start: {condition: good}
  let:
    running: good if work == replace else repaired[condition] if work == repair else condition
  next:
    condition: choice(wear[running])
  cost: price[work] + spoilage[running]
  measures: {breakdowns: running != broken and next.condition == broken}
agents:
  run-to-failure:
    act:
      kind: fixed
      policy:
        rule:
          work: replace if condition == broken else nothing
