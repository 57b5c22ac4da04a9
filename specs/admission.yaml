# One server and two classes of customer. When is the queue too long to let in the class that pays less?
# Time is uniformised: a step is the next event, an arrival or a departure, and lasts 1 / rate hours
# on average. So the gain is for each event; times `rate`, it is for each hour.
#   tabplan solve specs/admission.yaml
tabplan: 1
title: Two-class admission control
parameters:
  cap: 10           # places in the queue
  l1: 0.6           # arrivals in an hour, of each class
  l2: 0.8
  mu: 1.0           # services in an hour
  r1: 10            # what each class pays
  r2: 4
  h: 0.5            # the cost of keeping one customer for an hour
mdp:
  kind: rules
  state: {n: 0..cap}
  action: {admit1: bool, admit2: bool}      # decided before the event is known
  allowed: n < cap or not (admit1 or admit2)
  start: {n: 0}
  let:
    rate: l1 + l2 + mu
    event: categorical([l1 / rate, l2 / rate, mu / rate])
    in1: event == 0 and admit1
    in2: event == 1 and admit2
  next:
    n: n + in1 + in2 - (event == 2 and n > 0)
  reward: r1 * in1 + r2 * in2 - h * n / rate
solve: {criterion: average}
