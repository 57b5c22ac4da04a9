# Sutton and Barto, section 8.3
step_size: 0.1
act: {kind: epsilon-greedy, epsilon: 0.1}
learn: q-learning
model: {kind: auto, untried: stay}
plan: {kind: uniform, steps: 10, bonus: 0.001}
