# Sutton and Barto, section 8.10
act: {kind: rollout, base: random, rollouts: 100}
model: given
