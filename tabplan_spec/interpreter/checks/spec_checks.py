"""The checks of a spec that has been read: its MDP in each phase, its agents, and the size of its experiment."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from tabplan_spec.core.problems import OverLimitError, Problem, SpecError
from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.interpreter.checks.compatibility import incompatibilities, raised_by
from tabplan_spec.mdp import Mdp
from tabplan_spec.spec import Spec
from tabplan_spec.spec.constraints import constraints_of


def problems_of(spec: Spec, quick: bool) -> list[Problem]:
    """Each check runs only if those before it passed. With `quick`, nothing larger than the spec is built or read."""
    problems = collected(lambda phase: raised_by(Mdp.from_spec(phase).check), spec, each_phase=True)
    problems += raised_by(constraints_of, spec)
    if not (problems or quick):
        problems += collected(_as_built, spec, each_phase=True)
    is_sound = not has_errors(problems)
    if is_sound:
        problems += collected(_endless_episodes, spec)
    return problems + (agent_problems(spec, spec.agents, quick) if is_sound else slot_problems(spec))


def slot_problems(spec: Spec) -> list[Problem]:
    """What is wrong with the agents, whatever the MDP."""
    return collected(lambda _: _incompatibilities(spec, spec.agents, None), spec)


def agent_problems(spec: Spec, labels: Collection[str], quick: bool = False) -> list[Problem]:
    """What is wrong with those agents, in any phase of the MDP."""

    def in_phase(phase: Spec) -> Iterator[Problem]:
        mdp = Mdp.from_spec(phase)
        return _incompatibilities(phase, labels, mdp if mdp.is_built or not quick else None)

    return collected(in_phase, spec, each_phase=True)


def _incompatibilities(spec: Spec, labels: Iterable[str], mdp: Mdp | None) -> Iterator[Problem]:
    return (problem for label in labels for problem in incompatibilities(AgentConfig.of(spec, label), mdp))


def size_problems(points: Sequence[Spec], agents: int) -> Iterator[Problem]:
    """The limits on running that many agents at each point. Loading skips them: such a spec can still be solved."""
    experiments, place = [point.experiment for point in points], points[0].place / "experiment"
    for limit, key, amount, instead in (
        ("runs", "runs", agents * sum(each.runs for each in experiments), "make fewer runs"),
        ("episodes", "episodes", max(each.episodes or 0 for each in experiments), "measure a run in `steps`"),
        ("episode_steps", "max_episode_steps", max(each.max_episode_steps for each in experiments), ""),
    ):
        yield from raised_by(points[0].limits.check, limit, amount, place / key, instead)


def has_errors(problems: Iterable[Problem]) -> bool:
    return any(problem.severity == "error" for problem in problems)


def collected(check: Callable[[Spec], Iterable[Problem]], spec: Spec, each_phase: bool = False) -> list[Problem]:
    """What a check yields, and what it raises."""
    problems: list[Problem] = []
    try:
        problems.extend(check(spec))
    except SpecError as error:
        problems += error.problems
    try:
        for at_step, phase in spec.phases()[1:] if each_phase else ():
            problems += new_problems(collected(check, phase), problems, f"from step {at_step:,}")
    except SpecError as error:
        problems += error.problems
    return problems


def new_problems(problems: list[Problem], known: list[Problem], when: str) -> list[Problem]:
    """One cause is reported once, with the first circumstances in which it shows."""
    causes = {(problem.code, problem.file, problem.line, problem.column) for problem in known}
    return [
        replace(problem, message=f"{problem.message} ({when})")
        for problem in problems
        if (problem.code, problem.file, problem.line, problem.column) not in causes
    ]


def _as_built(spec: Spec) -> Iterable[Problem]:
    if "problems" not in spec.kept:
        spec.kept["problems"] = list(_structure(spec, Mdp.from_spec(spec)))
    return list(spec.kept["problems"])


def _structure(spec: Spec, mdp: Mdp) -> Iterator[Problem]:
    if not mdp.can_list:
        return
    try:
        mdp.build()
    except OverLimitError as error:
        if not mdp.rules:  # only compiled rules can be checked without a table
            raise
        mdp.rules.sampled.check()
        too_large = error.problems[0]
        message = f"the MDP was only sampled, as it is too large to list ({too_large.message})"
        yield replace(too_large, severity="warning", code="only-sampled", message=message)
        return
    yield from table_problems(spec)


def table_problems(spec: Spec) -> Iterator[Problem]:
    from tabplan_spec.mdp.tables.structure import structure_problems

    mdp = Mdp.from_spec(spec)
    # A state that only another phase reaches, or that a random MDP happens not to reach, is no mistake of the writer's.
    excused = spec.whole.mdp.changes or mdp.expects_unreachable_states
    problems = structure_problems(mdp.table, spec.solve.criterion)
    return (problem for problem in problems if not (excused and problem.code == "unreachable-state"))


def _endless_episodes(spec: Spec) -> Iterator[Problem]:
    experiment = spec.experiment
    is_cut = spec.mdp.horizon or "max_episode_steps" in experiment.model_fields_set
    if experiment.episodes and not is_cut and not any(may_end(Mdp.from_spec(phase)) for _, phase in spec.phases()):
        message = "a run lasts a number of episodes, but no episode can end: no terminal state can be reached"
        hint = "use `steps` instead, cut episodes with `max_episode_steps`, or give the MDP a terminal state"
        yield (spec.place / "experiment" / "episodes").problem("endless-episodes", message, hint, on_key=True)


def may_end(mdp: Mdp) -> bool:
    """False only if what is known so far shows that no episode can end."""
    if mdp.is_built:
        from tabplan_spec.mdp.tables.structure import reachable

        table = mdp.table
        return table.horizon is not None or bool(table.terminal.any() and table.terminal[reachable(table)].any())
    return mdp.may_end or bool(mdp.horizon)
