tabplan: 1
title: Counting the time since each action was tried
description: >
  A worksheet for Dyna-Q+. Write down tau after each of the actions L, L, R, R, L,
  then check it with: tabplan trace tau.yaml --actions L,L,R,R,L

mdp:
  kind: table
  discount: 0.9
  start: x
  transitions:
    - {from: x, action: L, to: y}
    - {from: x, action: R, to: x}
    - {from: y, action: L, to: x, reward: 1}    # y has no action R

agents:
  curious: dyna-q+
