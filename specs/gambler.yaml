# Example 4.3 of Sutton and Barto. A gambler stakes on coin flips until he has 100 or nothing.
# The only reward is for reaching 100, so a state's value is the chance of getting there.
#   tabplan solve specs/gambler.yaml --set heads=0.25
tabplan: 1
title: Gambler's problem, with a stake of zero allowed
description: A stake of zero ties with the best stake and never ends. The policy must not choose it.
parameters: {heads: 0.4}
mdp:
  kind: rules
  discount: 1
  state: {capital: 0..100}
  action: {stake: 0..50}
  allowed: stake <= min(capital, 100 - capital)
  start: {capital: 70}
  terminal: capital in [0, 100]
  next:
    capital: capital + stake if bernoulli(heads) else capital - stake
  reward: 1 if next.capital == 100 else 0
