"""End components merged into single states, since a policy can move about in them at will."""

from typing import NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers, Mask, marked, run_starts
from tabplan_spec.mdp.tables.reachability import Labels
from tabplan_spec.solvers.dp.guess import routes
from tabplan_spec.solvers.dp.job import Solved
from tabplan_spec.solvers.dp.rows import STOP, Derived, Rows, derive


class Merged(NamedTuple):
    """The components come after the other states, in order of their labels; a new terminal state comes last."""

    parent: Rows
    inside: Mask
    derived: Derived

    @property
    def rows(self) -> Rows:
        return self.derived.rows

    def parent_answer(self, solved: Solved, staying: Integers | None = None) -> Solved:
        """The parent's answer: make for the pair that leaves a component, or stay by `staying` or any inside pair."""
        owner = self.parent.owner
        if staying is None:
            staying = np.full(self.parent.states, -1)
            inside = np.flatnonzero(self.inside)[::-1]
            staying[owner[inside]] = inside
        policy = self.derived.parent_policy(solved.policy)
        chosen = policy >= 0
        at_exit = marked(owner[policy[chosen]], self.parent.states)
        if (chosen & ~at_exit).any():
            policy = np.where(chosen & ~at_exit, routes(self.parent, self.inside, at_exit), policy)
        return solved.in_parent(self.derived, np.where(chosen, policy, staying))

    def parent_pairs(self, pairs: Mask) -> Mask:
        """The parent's pairs that it takes to follow these."""
        origin = self.derived.origin[pairs]
        return self.inside | marked(origin[origin != STOP], len(self.inside))


def merge(rows: Rows, label: Labels, inside: Mask, for_staying: Floats | None) -> Merged:
    """Drop the `inside` pairs and make each component one state, which may stop for the reward `for_staying`."""
    alone = label < 0
    first_merged = np.count_nonzero(alone)
    index = np.where(alone, np.cumsum(alone) - 1, first_merged + label)
    stopping = first_merged + np.arange(0 if for_staying is None else len(for_staying))
    kept = np.flatnonzero(~inside)
    owner = np.concatenate([index[rows.owner[kept]], stopping])
    pairs = np.concatenate([kept, np.full(len(stopping), STOP)])[np.argsort(owner, kind="stable")]
    derived = derive(rows, index, pairs, run_starts(np.bincount(owner, minlength=index.max() + 2)))
    if for_staying is not None:
        derived.rows.reward[pairs == STOP] = for_staying
    return Merged(rows, inside, derived)
