"""Shows by sampling that large rules are over a limit, which listing them would take minutes or hours to find."""

import itertools
import math
import time

import numpy as np

from tabplan_spec.core.limits import Limits
from tabplan_spec.jit import kernel, signed
from tabplan_spec.jit.programs import ENDED, FAULT, GOES_ON, Sampler, Words
from tabplan_spec.jit.rng import Rng
from tabplan_spec.jit.time_slicing import slices
from tabplan_spec.mdp.rules.compiled import SAMPLE_INSTEAD, SampledRules
from tabplan_spec.mdp.rules.independence import independent_groups

_STEPS, _DRAWS = 20, 64
_MOST_VISITS, _MOST_SECONDS = 1_000_000, 3


def refuse_wide_steps(rules: SampledRules, limits: Limits) -> None:
    """Variables that share no draw change independently, so every combination of their new values can occur."""
    form, sampler, rng = rules.form, rules.sampler(), Rng.seeded(0)
    widths = [domain.variable.width for domain in form.state]
    spans = itertools.starmap(range, itertools.pairwise([0, *itertools.accumulate(widths)]))
    columns = {form.next_codes[domain.variable.name]: span for domain, span in zip(form.state, spans, strict=True)}
    groups = [[column for node in group for column in columns[node]] for group in independent_groups(list(columns))]
    drawn, allowed = np.zeros((_STEPS, _DRAWS, sum(widths)), np.int64), rules.scratch()[1]
    if (steps := _draw_successors(sampler, drawn, allowed, rng)) == FAULT:
        raise rules.error(sampler)
    for successors in drawn[1:steps]:
        count = math.prod(float(len({row.tobytes() for row in successors[:, group]})) for group in groups)
        instead = f"one step alone can reach at least that many; {SAMPLE_INSTEAD}"
        limits.check("states", count, form.place / "state", instead)


def refuse_many_pairs(rules: SampledRules, limits: Limits) -> None:
    """Each action that is allowed in a state has an outcome. One action is tried in each state that is visited."""
    sampler, rng, (states, allowed) = rules.sampler(), Rng.seeded(0), rules.scratch()
    # Leaving the period out, or two states sharing a hash, can only make the count too low.
    factors = np.random.default_rng(0).integers(2**63, size=rules.form.state_variables.space.width)
    visits, deadline = np.zeros((0, 2), np.int64), time.process_time() + _MOST_SECONDS
    for amount in slices() if len(allowed) * _MOST_VISITS > 2 * limits.outcomes else ():
        more = np.zeros((max(amount, _DRAWS), 2), np.int64)
        if _visit(sampler, states, allowed, factors, more, rng) == FAULT:
            raise rules.error(sampler)
        visits = np.concatenate([visits, more])
        if len(visits) > _MOST_VISITS or time.process_time() > deadline:
            break
    hits = int(visits[np.unique(visits[:, 0], return_index=True)[1], 1].sum())
    if hits > _DRAWS and (pairs := hits * len(allowed)) > 2 * limits.outcomes:  # by a margin that chance cannot give
        instead = f"a sample of its states has about that many actions between them; {SAMPLE_INSTEAD}"
        limits.check("outcomes", float(f"{pairs:.2g}"), rules.form.place / "state", instead)


@kernel
def _visit(sampler: Sampler, states: Words, allowed: Words, factors: Words, visits: Words, rng: Rng) -> int:
    """Random episodes. A visit is a state's hash, and whether it allows an action that was picked from them all."""
    status = ENDED
    for step in range(len(visits)):
        state, following = states[step & 1], states[1 - (step & 1)]
        if status == ENDED:
            status = sampler.draw_start(following, rng)
        elif status == GOES_ON:
            for i in range(len(factors)):
                visits[step, 0] += factors[i] * (state[i] + 1)
            visits[step, 1] = sampler.allows_action(state, signed(rng.below(len(allowed))))
            action = FAULT if visits[step, 1] == FAULT else sampler.draw_allowed(state, allowed, rng)
            status = FAULT if action == FAULT else sampler.draw_step(state, action, following, rng)
    return status


@kernel
def _draw_successors(sampler: Sampler, drawn: Words, allowed: Words, rng: Rng) -> int:
    """An episode of random actions, with each step drawn many times. Returns how much it filled, or FAULT."""
    status, steps = sampler.draw_start(drawn[0, -1], rng), 1
    while status == GOES_ON and steps < len(drawn):
        state = drawn[steps - 1, -1]
        status = action = sampler.draw_allowed(state, allowed, rng)
        for i in range(drawn.shape[1]):
            if status != FAULT:
                status = sampler.draw_step(state, action, drawn[steps, i], rng)
        steps += 1
    return FAULT if status == FAULT else steps
