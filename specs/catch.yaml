# A ball falls a row at each step, and a paddle has to be under it when it lands: 1 for a catch, -1 for a miss.
#   tabplan decide specs/catch.yaml --agent mcts
tabplan: 1
title: Catch a falling ball
parameters: {rows: 10}
mdp:
  kind: rules
  discount: 1
  state: {row: 0..rows - 1, ball: 0..4, paddle: 0..4}
  action: {move: -1..1}
  start: {row: 0, ball: 2, paddle: 2}
  terminal: row == rows - 1
  next:             # `ball` is left out, and so stays in its column
    row: row + 1
    paddle: clip(paddle + move, 0, 4)
  reward: 0 if next.row < rows - 1 else 1 if next.paddle == ball else -1
agents:
  mcts: {preset: mcts, act: {simulations: 1000}}
