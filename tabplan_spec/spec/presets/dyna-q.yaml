# Sutton and Barto, section 8.2
step_size: 0.1
act: {kind: epsilon-greedy, epsilon: 0.1}
learn: q-learning
model: auto
plan: {kind: uniform, steps: 10}
