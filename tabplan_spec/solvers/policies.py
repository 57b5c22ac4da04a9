"""A policy in any written form as a probability for each pair, and the check that it covers enough states."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats, Mask, marked
from tabplan_spec.core.forking import with_polars
from tabplan_spec.core.problems import Place, SpecError, did_you_mean
from tabplan_spec.core.wording import first_few
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.reachability import may_enter, reached, reaching
from tabplan_spec.solvers.listed_policies import from_array, from_file, from_mapping, matched
from tabplan_spec.spec import Spec

Matters = Literal["reached", "after-any-first", "all"]
"""The states that need an entry: those that the policy reaches from the start; those that any action can lead to, as
for the base of a rollout; or all."""


def tabulate(policy: Any, table: Table, spec: Spec | None, place: Place, matters: Matters = "reached") -> Floats:
    """The probability of each pair. In a state that was left out and does not matter, every action is as likely.

    `policy` is as in a spec, the Path of a CSV file, or an array of action indices or of probabilities.
    Under a horizon, `table` has the period as a variable.
    """
    return filled(stated(policy, table, spec, place, matters), table)


def filled(probability: Floats, table: Table) -> Floats:
    """A stated policy, with every action as likely in the states that it left out."""
    return np.where(left_out(probability, table)[table.state_of_pair], 1 / _choices(table), probability)


def stated(policy: Any, table: Table, spec: Spec | None, place: Place, matters: Matters = "reached") -> Floats:
    """As `tabulate`, but with probability 0 in the states that were left out."""
    probability = _as_written(policy, table, spec, place)
    probability[_choices(table) == 1] = 1.0
    missing = left_out(probability, table)
    if missing.any() and (missing := missing & _required_states(table, probability, matters)).any():
        raise _incomplete(table, missing, place, matters)
    return probability


def left_out(probability: Floats, table: Table) -> Mask:
    """The states that have actions, all with probability 0."""
    return np.asarray(~table.terminal & (np.bincount(table.state_of_pair, probability, table.state_count) == 0))


def may_reach_left_out(probability: Floats, table: Table) -> Mask:
    """The states whose value is unknown, because the policy may come to a state that it leaves out."""
    missing = left_out(probability, table)
    return reaching(table, missing, probability > 0) if missing.any() else missing


def gap_check(probability: Floats, table: Table, place: Place, matters: Matters) -> Callable[[int], None] | None:
    """For an agent that may start anywhere: a check that refuses a state where the policy lacks a needed entry.

    None if the policy leaves nothing out.
    """
    missing = refused = left_out(probability, table)
    if not missing.any():
        return None
    if looks_ahead := matters == "after-any-first":
        refused = marked(table.state_of_pair[may_enter(table, reaching(table, missing))], table.state_count)

    def check(state: int) -> None:
        if refused[state]:
            here = marked(np.array([state]), table.state_count)
            raise _incomplete(table, missing & _after_any_first(table, here) if looks_ahead else here, place, matters)

    return check


def _as_written(policy: Any, table: Table, spec: Spec | None, place: Place) -> Floats:
    if isinstance(policy, str):
        if policy == "random":
            return 1 / _choices(table)
        if policy == "optimal":
            from tabplan_spec.solvers.dp import optimum

            settings = {} if spec is None else {**spec.solve.model_dump(exclude={"subject_to"}), "limits": spec.limits}
            return _deterministic(optimum(table, **settings).pair, table)
        hint = did_you_mean(policy, ["random", "optimal"], "use random, optimal, a mapping, {file: ...} or {rule: ...}")
        raise place.error("not-a-fixed-policy", f"`{policy}` is not a fixed policy", hint)
    lists_every_state = spec is None or Mdp.from_spec(spec).lists_every_state
    if isinstance(policy, Mapping):
        entries = from_mapping(policy, table, place)
    elif isinstance(policy, np.ndarray):
        entries = from_array(policy, table, place)
    elif isinstance(policy, Path):
        return with_polars(_in_file, policy, table, lists_every_state)
    elif spec is None:
        raise place.error(
            "needs-a-spec", "a policy of this form needs an MDP that comes from a spec", "pass the spec, or a mapping"
        )
    elif hasattr(policy, "file"):
        path = spec.file(policy.file, place / "file")
        return with_polars(_in_file, path, table, lists_every_state, policy.sheet, spec.limits)
    else:
        from tabplan_spec.mdp.rules.tabulating import rule_actions

        return _deterministic(rule_actions(policy.rule, table, spec, place / "rule"), table)
    return matched(entries, table, lists_every_state=lists_every_state)


def _in_file(path: Path, table: Table, lists_every_state: bool, *how_to_read: Any) -> Floats:
    return matched(from_file(path, table, *how_to_read), table, lists_every_state=lists_every_state)


def _deterministic(pair_of_state: NDArray[np.integer], table: Table) -> Floats:
    return marked(pair_of_state[~table.terminal & (pair_of_state >= 0)], table.pair_count).astype(np.float64)


def _choices(table: Table) -> Floats:
    """[pairs]: how many actions the pair's state has."""
    return np.diff(table.first_pair)[table.state_of_pair].astype(np.float64)


def _required_states(table: Table, probability: Floats, matters: Matters) -> Mask:
    if matters == "all":
        return np.ones(table.state_count, bool)
    if matters == "reached":
        return reached(table, table.start > 0, probability > 0)
    return _after_any_first(table, table.start > 0)


def _after_any_first(table: Table, sources: Mask) -> Mask:
    is_open = np.repeat(reached(table, sources)[table.state_of_pair], np.diff(table.first_outcome))
    return marked(table.next_state[is_open], table.state_count)


def _incomplete(table: Table, missing: Mask, place: Place, matters: Matters) -> SpecError:
    states = np.flatnonzero(missing)
    names = first_few(states, 5, lambda state: f"`{table.states[state]}`")
    why = {"reached": ", which it can reach", "after-any-first": ", where an action can lead", "all": ""}[matters]
    first = int(states[0])
    actions = ", ".join(f"`{table.action_name(pair)}`" for pair in table.pairs(first)[:8])
    hint = f"add an entry for each; the actions in `{table.states[first]}` include {actions}"
    return place.error("incomplete-policy", f"the policy does not say what to do in {names}{why}", hint)
