"""Tabular Dyna-Q and Dyna-Q+ as Sutton and Barto box them, in plain Python, drawing from the engine's streams."""

import math

MASK = 2**64 - 1


def scramble(word):
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & MASK
    word = (word ^ word >> 27) * 0x94D049BB133111EB & MASK
    return word ^ word >> 31


class Stream:
    def __init__(self, seed, purpose):
        self.word = scramble(scramble(scramble(seed + 1)) + purpose & MASK)

    def bits(self):
        self.word = self.word + 0x9E3779B97F4A7C15 & MASK
        return scramble(self.word)

    def pick(self, items):
        return items[(self.bits() >> 32) * len(items) >> 32]

    def uniform(self):
        return (self.bits() >> 11) / 2**53


def dyna_q(actions, world, start, steps, *, n, alpha, gamma, epsilon, seed, kappa=None):
    """`world[s][a]` is (reward, next state). Returns Q, tau and the actions taken."""
    acting, planning = Stream(seed, 1), Stream(seed, 2)
    q = {s: dict.fromkeys(offered, 0.0) for s, offered in actions.items()}
    tau = {s: dict.fromkeys(offered, 0) for s, offered in actions.items()}
    model, taken, s = {}, [], start

    def update(s, a, r, after):
        q[s][a] += alpha * (r + gamma * max(q.get(after, {}).values(), default=0.0) - q[s][a])

    for _ in range(steps):
        if acting.uniform() < epsilon:
            a = acting.pick(actions[s])
        else:
            best = [a for a in actions[s] if q[s][a] == max(q[s].values())]
            a = acting.pick(best) if len(best) > 1 else best[0]
        r, after = world[s][a]
        update(s, a, r, after)
        model.setdefault(s, {} if kappa is None else dict.fromkeys(actions[s], (0.0, s)))[a] = r, after
        for row in tau.values():
            for other in row:
                row[other] += 1
        tau[s][a] = 0
        for _ in range(n):
            state = planning.pick(list(model))
            action = planning.pick(list(model[state]))
            reward, reached = model[state][action]
            update(state, action, reward + (kappa or 0) * math.sqrt(tau[state][action]), reached)
        taken.append(a)
        s = after if after in actions else start
    return q, tau, taken
