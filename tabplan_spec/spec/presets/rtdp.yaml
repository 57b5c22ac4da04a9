# Sutton and Barto, section 8.7. It needs an `initial_value` that is no worse than the true values.
act: greedy
model: given
plan: {kind: current, update: expected}
