# How much should a shop order each week, when demand comes in seasons and an empty shelf loses the sale?
#   tabplan solve specs/inventory.yaml
#   tabplan evaluate specs/inventory.yaml --agent today     what the present rule gives up
tabplan: 1
title: Inventory with seasons and lost sales
parameters:
  capacity: 20      # units that fit on the shelf
  price: 8
  unit_cost: 3
  delivery: 6       # for each order, whatever its size
  holding: 0.4      # for each unit left at the end of the week
mdp:
  kind: rules
  discount: 0.97
  state:
    stock: 0..capacity
    season: [low, high]
  action: {order: 0..capacity}      # it arrives before the week's customers do
  allowed: stock + order <= capacity
  start: {stock: 0, season: low}
  let:
    demand: poisson(6 if season == high else 2.5)
    sold: min(stock + order, demand)
  next:
    stock: stock + order - sold
    season: choice([low, high], [0.9, 0.1] if season == low else [0.2, 0.8])
  reward: price * sold - unit_cost * order - delivery * (order > 0) - holding * next.stock
  measures: {lost_sales: demand - sold}
agents:
  today:            # below 3 units, top up to 10
    act:
      kind: fixed
      policy:
        rule:
          order: 10 - stock if stock < 3 else 0
