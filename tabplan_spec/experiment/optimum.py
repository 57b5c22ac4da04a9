"""The yardstick: the optimal policy's own runs, with the same luck as the agents'.

A total of rewards is undiscounted and may span many episodes, so the optimal start value is no measure of it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tabplan_spec.experiment.bench import Bench
from tabplan_spec.experiment.sample import Sample
from tabplan_spec.mdp import Mdp
from tabplan_spec.problems import SpecError
from tabplan_spec.spec import Spec

LABEL = "optimal policy"
_ALWAYS_AFFORDABLE = 10_000_000
"""Steps, updates or multiplications: about a tenth of a second."""
_WORK_TO_SOLVE_AN_OUTCOME = 50


class NoOptimum(Exception):
    """Why a world has no yardstick."""


def optimal_bench(spec: Spec, samples: Sequence[Sample]) -> Bench:
    """A bench for the optimal policy in the world of `spec`, if that costs no more than the agents' `samples` did."""
    work = sum(int(sample.totals["real_steps"].sum() + sample.totals["updates"].sum()) for sample in samples)
    budget, runs = max(work, _ALWAYS_AFFORDABLE), spec.experiment.runs
    try:
        if _outcomes_to_solve(spec) * _WORK_TO_SOLVE_AN_OUTCOME > budget:
            raise NoOptimum("solving this MDP would take longer than the runs; `tabplan solve` does it")
        bench = Bench(spec.at(_optimal_settings(spec)))
        runner = bench.borrow(LABEL)
    except SpecError as error:
        raise NoOptimum(error.problems[0].message) from None
    runner.compile()
    if not runner.finishes_within(2 * budget // runs):
        raise NoOptimum("the optimal policy's episodes are far longer than the agents'")
    bench.hand_back(LABEL, runner)
    return bench


def _optimal_settings(spec: Spec) -> dict[str, Any]:
    settings: dict[str, Any] = {"agents": {LABEL: {"act": {"kind": "fixed", "policy": "optimal"}}}}
    if spec.experiment.updates:
        settings["experiment.steps"] = 1  # only its value is wanted
    return settings


def _outcomes_to_solve(spec: Spec) -> int:
    outcomes = 0
    for at_step, _ in spec.phases():
        mdp = Mdp.from_spec(spec, at_step)
        if mdp.simulator is not None or (mdp.rules is not None and not mdp.is_built):
            raise NoOptimum("the runs did not list this MDP's states; `tabplan solve` does, if they are few enough")
        copies = (spec.experiment.runs if mdp.varies_by_run else 1) * (mdp.horizon or 1)
        outcomes += copies * len(mdp.table.next_state)
    return outcomes
