# Stock that spoils, such as blood platelets or fresh food. The state holds the stock of each age,
# and the orders that are on their way. The oldest units are sold first.
#   tabplan solve specs/perishable.yaml --set life=4
tabplan: 1
title: Perishable inventory, oldest sold first
parameters:
  life: 3           # days that a unit can be sold for
  lead: 2           # days from order to shelf, 2 or more
  qmax: 3           # the largest order
  mean: 1.5         # units wanted in a day
  unit_cost: 3
  shortage: 5       # for each unit wanted and not there
  waste: 7          # for each unit thrown away
  holding: 0.2      # for each unit kept overnight
mdp:
  kind: rules
  discount: 0.95
  state:
    shelf: {each: 0..qmax, size: life}          # shelf[0] expires tonight
    pipe: {each: 0..qmax, size: lead - 1}       # pipe[0] arrives tomorrow
  action: {order: 0..qmax}
  start: {shelf: 0, pipe: 0}
  let:
    demand: poisson(mean)
    # YAML would read a leading [ as its own list, so these are quoted.
    left: "[max(0, shelf[i] - max(0, demand - sum(shelf[:i]))) for i in range(life)]"
    short: max(0, demand - sum(shelf))
  next:
    shelf: left[1:] + [pipe[0]]
    pipe: pipe[1:] + [order]
  cost: unit_cost * order + shortage * short + waste * left[0] + holding * sum(left[1:])
  measures: {short: short, wasted: "left[0]"}
