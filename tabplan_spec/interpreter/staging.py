"""Which kind of stage an agent meets an MDP on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tabplan_spec.interpreter.listed import ListedStage
from tabplan_spec.interpreter.parts import Recipe
from tabplan_spec.interpreter.stage import Stage
from tabplan_spec.mdp import Mdp
from tabplan_spec.spec import Spec
from tabplan_spec.tables.alignment import aligned
from tabplan_spec.tables.periods import unrolled

Phase = tuple[int, Mdp, Spec | None]


def stages_for(recipe: Recipe, mdp: Mdp | None = None, run: int = 0) -> Sequence[Stage]:
    """A stage for each phase of the spec's MDP in that run, or the one stage of an `mdp` that takes its place."""
    spec = recipe.spec
    if mdp is not None:
        return _listed([(0, mdp, spec)], recipe)
    assert spec is not None
    seed = int(np.random.SeedSequence((spec.experiment.seed, run)).generate_state(1, np.uint64)[0])
    return _listed([(at_step, Mdp.from_spec(spec, at_step, seed), phase) for at_step, phase in spec.phases()], recipe)


def _listed(phases: Sequence[Phase], recipe: Recipe) -> Sequence[Stage]:
    tables = aligned([unrolled(mdp.table, recipe.limits) for _, mdp, _ in phases])
    return [ListedStage(mdp, spec, at_step, table) for (at_step, mdp, spec), table in zip(phases, tables, strict=True)]
