"""The optimal policy's own runs, with the same random numbers as the agents': the baseline for regret.

A total of rewards is undiscounted and may span many episodes, so the optimal start value is no measure of it.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.experiment.arms import Arm
from tabplan_spec.experiment.executor import RunnerPool, Task
from tabplan_spec.experiment.journal import Journal
from tabplan_spec.experiment.results import Optima
from tabplan_spec.experiment.sample import Sample
from tabplan_spec.experiment.scheduler import Scheduler
from tabplan_spec.interpreter.checks.compatibility import needs_table
from tabplan_spec.mdp import Mdp
from tabplan_spec.spec import Spec

LABEL = "optimal policy"
_ALWAYS_AFFORDABLE = 50_000_000
"""Steps, updates or multiplications: a few tenths of a second."""
_WORK_TO_SOLVE_AN_OUTCOME = 50
_SMALL_REWARD = 0.01
_CHANGE_IN_ANOTHER_EPISODE = (
    "the optimal policy would meet the change of the world in another episode than the agents, "
    "so measure the runs in `steps` to compare them"
)


class World(NamedTuple):
    """What the arms with one `Arm.world` have in common."""

    number: int
    spec: Spec
    """Of one of its points."""
    owns_mdp: bool
    work: int
    """The steps and updates that its arms made."""
    is_listed: bool
    """Its agents needed the MDP's table, so building that is affordable."""
    meets_a_change: bool


def worlds_in(arms: Sequence[Arm], pools: Sequence[RunnerPool], samples: Sequence[Sample]) -> list[World]:
    worlds: dict[int, World] = {}
    for arm, sample in zip(arms, samples, strict=True):
        pool = pools[arm.point]
        world = worlds.get(arm.world) or World(arm.world, pool.spec, pool.owns_mdp, 0, False, False)
        work = int(sample.totals["real_steps"].sum() + sample.totals["updates"].sum())
        is_listed = needs_table(pool.spec.agents[arm.agent], pool.spec.experiment)
        worlds[arm.world] = world._replace(
            work=world.work + work,
            is_listed=world.is_listed or is_listed,
            meets_a_change=world.meets_a_change or arm.meets_a_change(sample.totals["real_steps"].max()),
        )
    return list(worlds.values())


def optima_of(worlds: Sequence[World], scheduler: Scheduler, journal: Journal | None) -> Optima:
    scheduler.doing = "finding the optimum"
    optima, reasons = {}, []
    for world in worlds:
        try:
            pool = scheduler.on_a_thread(partial(_optimal_pool, world))
        except SpecError as error:
            reasons.append(error.problems[0].message)
        else:
            task = Task(pool, LABEL, range(pool.spec.experiment.runs), f"optimum-{world.number}")
            [optima[world.number]] = scheduler.run([task], journal)
        if world.owns_mdp:
            world.spec.forget_built()
    return optima, [f"No optimum is shown: {reason}." for reason in dict.fromkeys(reasons)]


def optima_later(worlds: Sequence[World], threads: int) -> Optima:
    with Scheduler(threads) as scheduler:
        return optima_of(worlds, scheduler, None)


def _optimal_pool(world: World) -> RunnerPool:
    """The optimal policy's runners. Raises SpecError if they would mislead, or cost more than the agents did."""
    spec, is_listed, budget = world.spec, world.is_listed, max(world.work, _ALWAYS_AFFORDABLE)
    if world.meets_a_change and spec.experiment.length[0] == "episodes":
        raise Place().error("no-optimum", _CHANGE_IN_ANOTHER_EPISODE)
    outcomes = budget // _WORK_TO_SOLVE_AN_OUTCOME // len(spec.phases())
    if not all(_has_at_most(outcomes, Mdp.from_spec(spec, at_step), is_listed) for at_step, _ in spec.phases()):
        raise Place().error("no-optimum", "solving this MDP would take longer than the runs did")
    pool = RunnerPool(spec.at(_optimal_settings(spec)))
    with pool.runner(LABEL) as runner:
        if not runner.finishes_within(2 * budget // spec.experiment.runs + spec.experiment.length[1]):
            raise Place().error("no-optimum", "the optimal policy's episodes are far longer than the agents'")
    return pool


def _optimal_settings(spec: Spec) -> dict[str, Any]:
    settings: dict[str, Any] = {"agents": {LABEL: {"act": {"kind": "fixed", "policy": "optimal"}}}}
    largest = float(abs(Mdp.from_spec(spec).table.reward).max(initial=0))
    if 0 < largest < _SMALL_REWARD:  # or else every policy might be optimal, to within the tolerance
        settings["solve.tolerance"] = spec.solve.tolerance * largest
    if spec.experiment.updates:
        settings |= {"experiment.steps": 1, "experiment.curves": ["greedy_value"]}  # only its value is wanted
    return settings


def _has_at_most(outcomes: int, mdp: Mdp, is_listed: bool) -> bool:
    """Whether solving meets no more than that many outcomes, found out without building a larger table."""
    assert mdp.spec is not None
    if not mdp.can_list:
        raise Place().error("no-optimum", "this environment can only be stepped")
    outcomes //= mdp.spec.experiment.runs if mdp.varies_by_run else 1
    table = mdp.table if is_listed else mdp.small_table(outcomes)
    return table is not None and len(table.next_state) * (table.horizon or 1) <= outcomes
