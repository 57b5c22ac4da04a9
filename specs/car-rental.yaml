# Example 4.2 of Sutton and Barto. Jack rents out cars at two places, and can move up to five
# between them overnight. A car that comes back can be rented from the next day.
#   tabplan solve specs/car-rental.yaml
tabplan: 1
title: Jack's car rental
parameters:
  room: 20          # cars that a place can hold; any more go back to the company
  rent: 10
  moving: 2         # for each car moved
mdp:
  kind: rules
  discount: 0.9
  state: {a: 0..room, b: 0..room}       # cars at each place in the evening
  action: {move: -5..5}                 # from a to b
  allowed: -b <= move <= a
  start: {a: 10, b: 10}
  let:
    morning_a: min(a - move, room)
    morning_b: min(b + move, room)
    rented_a: min(poisson(3), morning_a)
    rented_b: min(poisson(4), morning_b)
  next:
    # These draws are the cars that come back.
    a: min(morning_a - rented_a + poisson(3), room)
    b: min(morning_b - rented_b + poisson(2), room)
  reward: rent * (rented_a + rented_b) - moving * abs(move)
