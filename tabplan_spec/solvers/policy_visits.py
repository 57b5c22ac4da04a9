"""Where the optimal policy spends its time, and whether that is at the end of a declared range."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from tabplan_spec.core.arrays import Floats, marked
from tabplan_spec.core.wording import first_few
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.rules.form import RulesForm
from tabplan_spec.mdp.rules.intervals import Intervals
from tabplan_spec.mdp.tables import Names
from tabplan_spec.mdp.tables.names import written_briefly
from tabplan_spec.solvers import dp
from tabplan_spec.solvers.solution import Solution, criterion_of
from tabplan_spec.solvers.stochastic_policies import StochasticSolution
from tabplan_spec.spec.expressions.tree import Node, in_order

_MOST_PERIODS = 20_000
"""Of a longer horizon, only so many periods are followed."""
MOST_STATES = 250_000
"""In a larger table, finding the shares just to print them would take about as long as solving it."""
_NEGLIGIBLE = 1e-3
"""A share of the decisions that is not worth a remark."""
_SHORTEST_GRID = 8
"""A state variable with fewer listed numbers is taken to list all that there are, such as three prices."""


def pair_shares(solution: Solution) -> Floats:
    """[pairs]: each one's share of the decisions from the start, discounted as rewards are. All 0 if there are none."""
    visits = _without_horizon(solution) if solution.table.horizon is None else _over_periods(solution)
    return visits / (visits.sum() or 1.0)


def _without_horizon(solution: Solution) -> Floats:
    table, policy = solution.table, solution.policy_probabilities
    visits = dp.occupancy(table, policy, criterion=criterion_of(solution.answer))
    if np.isinf(visits).any():
        visits = dp.occupancy(table, policy, criterion="average")
    return visits[table.state_of_pair] * policy


def _over_periods(solution: Solution) -> Floats:
    table = solution.table
    if isinstance(solution, StochasticSolution):
        return dp.pair_visits(table, solution.probability[:_MOST_PERIODS])
    return dp.pair_visits(table, (dp.pair_probabilities(table, each) for each in solution.answer.pair[:_MOST_PERIODS]))


def range_notes(solution: Solution) -> list[str]:
    """A policy that goes to the end of a range might do better with a wider one. Only rules declare ranges."""
    table, rules = solution.table, solution.spec and Mdp.from_spec(solution.spec).rules
    if not rules or not table.pair_count or table.state_count > MOST_STATES:
        return []
    form, entered = rules.form, marked(table.next_state, table.state_count)
    actions = list(_ends(form, "action", table.actions))
    # An end at which every episode starts, such as the seats of an empty aircraft, is a fact of the problem. So is
    # one that no step leads to.
    states = [
        (name, is_at)
        for name, is_at in _ends(form, "state", table.states)
        if table.start[~is_at].any() and entered[is_at].any()
    ]
    if not actions and not states:
        return []
    shares, notes = pair_shares(solution), []
    for verb, ends, item in (("chooses", actions, table.action), ("visits", states, table.state_of_pair)):
        if met := [name for name, is_at in ends if shares[is_at[item]].sum() >= _NEGLIGIBLE]:
            notes.append(
                f"The policy {verb} {first_few(met, 4)}, at the end of the declared range. "
                "Unless that is a real limit, a wider range may do better."
            )
    return notes


def _ends(form: RulesForm, side: Literal["state", "action"], names: Names) -> Iterator[tuple[str, np.ndarray]]:
    """Each end of a numeric range that may be arbitrary, with which of `names` have it.

    Counts start at 0 or 1, shares end at 1, and directions run from -1 to 1, so those ends are natural.
    """
    domains, shortest_list = (form.action, 3) if side == "action" else (form.state_variables, _SHORTEST_GRID)
    numbering = _positions_in_data(form, side)
    for domain, (variable, part) in zip(domains, domains.space.columns, strict=True):
        codes, labels = names.codes[:, part], variable.labels
        if labels is None and part.start in numbering:
            continue
        if not variable.is_numeric or domain.low == domain.high or (labels and len(labels) < shortest_list):
            continue
        for code in (np.argmin(labels), np.argmax(labels)) if labels else (domain.low, domain.high):
            value = labels[int(code)] if labels else int(code)
            if value not in (-1, 0, 1) and (is_at := (codes == code).any(axis=1)).any():
                yield f"`{variable.name}` = {written_briefly(value)}", is_at


def _positions_in_data(form: RulesForm, side: str) -> set[int]:
    """The offsets of the variables that number the items of given data, as in `pays[room - 1]`, and so end with it."""
    intervals = Intervals.of_transition(form)

    def shifted(node: Node) -> tuple[Node, ...]:
        source = intervals.passed_on(node)
        return (source,) if source else node.args if node.op in ("+", "-") else ()

    positions = [node.args[1] for node in intervals.nodes if node.op == "index" and node.args[0].is_known]
    return {node.args[0].value for node in in_order(positions, shifted) if node.op == "input" and node.value == side}
