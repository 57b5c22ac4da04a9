# Twelve seats and ten days to sell them. Later customers are more in number and will pay more,
# and a seat that is empty at take-off is worth nothing.
#   tabplan solve specs/airline.yaml
tabplan: 1
title: Pricing seats over ten days
parameters:
  seats: 12
  arrivals: [1, 1, 1, 2, 2, 3, 3, 4, 4, 5]                        # people who look, by day
  willing: [100, 100, 110, 120, 130, 150, 170, 200, 240, 300]     # the mean of what they would pay
mdp:
  kind: rules
  horizon: 10               # `period` counts the days, from 0
  state: {left: 0..seats}
  action: {price: [80, 120, 180, 260, 400]}
  start: {left: seats}
  terminal: left == 0
  let:
    sold: min(left, poisson(arrivals[period] * exp(-price / willing[period])))
  next: {left: left - sold}
  reward: price * sold
  measures: {seats_sold: sold}
