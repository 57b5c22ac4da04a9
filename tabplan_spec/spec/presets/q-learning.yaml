# Sutton and Barto, section 6.5
step_size: 0.1
act: {kind: epsilon-greedy, epsilon: 0.1}
learn: q-learning
