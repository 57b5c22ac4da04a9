# Sutton and Barto, section 8.9
act: {kind: search, depth: 3}
model: given
