"""The warnings of `validate` that need no extra model building, as notes to store with a job's results."""

from dataclasses import replace
from pathlib import PurePath

import numpy as np

from tabplan_spec.core.arrays import Indices, Mask, owners
from tabplan_spec.core.problems import Problem
from tabplan_spec.interpreter.checks.spec_checks import table_problems
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables import Table
from tabplan_spec.spec import Spec

_MOST_OUTCOMES = 1_000_000
"""Searching the graph of a larger table would add noticeably to the job, so that is left to `validate`."""
_MOST_FOLLOWED = 2_000_000
"""How many outcomes may be followed, in all, in the hope of sparing the job the wait for SciPy."""


def warning_notes(spec: Spec | None, written: Spec | None = None) -> list[str]:
    """`written` is the spec of whose sweep this is a point, where the other points may use other parameters."""
    if spec is None:
        return []
    warnings = list((written or spec.whole).unused_parameters())
    for phase in [each for _, each in spec.phases()] if spec is spec.whole else [spec]:
        warnings += _of_table(phase)
    return list(dict.fromkeys(map(_as_note, warnings)))


def unrestricted_notes(spec: Spec | None) -> list[str]:
    """For the jobs in which agents act: they know nothing of the limits that `solve` keeps to."""
    if spec is None or spec.restriction is None:
        return []
    return [f"Simulated agents, and the optimum beside them, ignore `{spec.restriction}`; `solve` keeps to it."]


def _of_table(spec: Spec) -> list[Problem]:
    mdp = Mdp.from_spec(spec)
    if "warnings" not in spec.kept and mdp.is_built:
        is_skipped = len(mdp.table.next_state) > _MOST_OUTCOMES or _is_clearly_connected(mdp.table)
        problems = () if is_skipped else table_problems(spec)
        spec.kept["warnings"] = [problem for problem in problems if problem.severity == "warning"]
    return list(spec.kept.get("warnings", ()))


def _is_clearly_connected(table: Table) -> bool:
    """True only if every state can be reached, and can reach an end where that matters."""
    if table.discount == 1 and table.horizon is None:
        return False
    before, after = table.state_of_pair[owners(table.first_outcome)], table.next_state
    needs_no_end = table.horizon is not None or not table.terminal.any()
    return _covers_all(table.start > 0, before, after) and (needs_no_end or _covers_all(table.terminal, after, before))


def _covers_all(sources: Mask, tails: Indices, heads: Indices) -> bool:
    seen = sources.copy()
    for _ in range(_MOST_FOLLOWED // (len(tails) + 1000)):
        count = np.count_nonzero(seen)
        seen[heads[seen[tails]]] = True
        if np.count_nonzero(seen) == count:
            break
    return bool(seen.all())


def _as_note(warning: Problem) -> str:
    """Notes are stored and passed on with the results, so they name the file without the user's folders."""
    return str(replace(warning, file=warning.file and PurePath(warning.file).name, column=None))
