# Sutton and Barto, section 8.11
act: {kind: mcts, base: random}
model: given
