# After exercise 5.12 of Sutton and Barto: drive from S to F in as few steps as can be.
# The driver changes each part of the velocity by at most 1, and one time in ten that fails.
# A car that leaves the track starts again from rest.
#   tabplan solve specs/racetrack.yaml
tabplan: 1
title: Small racetrack
parameters:
  track:
    - "###....F"
    - "##.....F"
    - "#...####"
    - "#...####"
    - "#...####"
    - "#SSS####"
  gamma: 1
  H: len(track)
  W: len(track[0])
mdp:
  kind: rules
  discount: gamma
  state: {r: 0..H - 1, c: 0..W - 1, vr: 0..4, vc: 0..4, done: bool}     # vr is upwards, vc to the right
  action: {ar: -1..1, ac: -1..1}
  allowed: 0 <= vr + ar <= 4 and 0 <= vc + ac <= 4 and vr + ar + vc + ac > 0
  start: {r: H - 1, c: grid, vr: 0, vc: 0, done: false}
  terminal: done
  let:
    grid: choice([k for k in range(W) if track[H - 1][k] == 'S'])
    ok: bernoulli(0.9)
    ur: vr + ar * ok
    uc: vc + ac * ok
    # The cells that the car passes over, and how soon it meets a wall and the finishing line.
    n: max(ur, uc, 1)
    path: "[[r - round(ur * k / n), c + round(uc * k / n)] for k in range(1, n + 1)]"
    seen: "[track[p[0]][p[1]] if 0 <= p[0] < H and p[1] < W else '#' for p in path]"
    wall: "min([k for k in range(n) if seen[k] == '#'], default=n)"
    line: "min([k for k in range(n) if seen[k] == 'F'], default=n)"
    crashed: wall < line
    finished: line < wall
  next:
    done: finished
    r: H - 1 if crashed else 0 if finished else r - ur
    c: grid if crashed else 0 if finished else c + uc
    vr: 0 if crashed or finished else ur
    vc: 0 if crashed or finished else uc
  cost: 1
