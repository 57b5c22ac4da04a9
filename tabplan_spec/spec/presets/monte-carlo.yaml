# Sutton and Barto, section 5.4, with a constant step size
step_size: 0.1
act: {kind: epsilon-greedy, epsilon: 0.1}
learn: {kind: monte-carlo, visits: first}
