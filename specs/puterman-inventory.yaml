# The inventory example of Puterman's Markov Decision Processes, small enough to work by hand.
# From an empty store the best first order is 3, and the three months are worth 67/16.
#   tabplan solve specs/puterman-inventory.yaml
tabplan: 1
title: Three months of inventory, after Puterman
mdp:
  kind: rules
  horizon: 3
  state: {stock: 0..3}
  action: {order: 0..3}
  allowed: stock + order <= 3
  start: {stock: 0}
  let:
    sold: min(stock + order, categorical([1/4, 1/2, 1/4]))      # 0, 1 or 2 are wanted
    ordering: 4 + 2 * order if order > 0 else 0
    holding: stock + order
  next: {stock: stock + order - sold}
  reward: 8 * sold - ordering - holding
