"""Where the optimal policy spends its time, and whether that is at the end of a declared range."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Mask, marked
from tabplan_spec.core.wording import first_few
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.rules.domains import Domains
from tabplan_spec.mdp.rules.form import RulesForm
from tabplan_spec.mdp.rules.intervals import Intervals
from tabplan_spec.mdp.tables import Names, Table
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


class _End(NamedTuple):
    """Of the range of one variable."""

    name: str
    offset: int
    value: Any
    code_beyond: int | None
    """For a single whole number: the code that would come next."""
    is_at: Mask
    """For each state, or each action."""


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


def makes_no_difference(table: Table) -> Mask:
    """[pairs]: those of states with several actions that all pay the same and lead to the same places."""
    # Pairs that differ in either way cannot agree by chance on values that are drawn at random.
    worth = dp.action_values(table, np.random.default_rng(0).random(table.state_count))
    has_same_state = np.diff(table.state_of_pair) == 0
    differs = ~np.isclose(worth[1:], worth[:-1], rtol=1e-12, atol=0)
    several, varied = (
        marked(table.state_of_pair[1:][which], table.state_count)
        for which in (has_same_state, has_same_state & differs)
    )
    return np.asarray((several & ~varied)[table.state_of_pair])


def range_notes(solution: Solution) -> list[str]:
    """A policy that goes to the end of a range might do better with a wider one. Only rules declare ranges."""
    table, rules = solution.table, solution.spec and Mdp.from_spec(solution.spec).rules
    if not rules or not table.pair_count or table.state_count > MOST_STATES:
        return []
    ends = {"chooses": list(_action_ends(rules.form, table)), "visits": list(_state_ends(rules.form, table))}
    if not any(ends.values()):
        return []
    shares, notes = pair_shares(solution), []
    for verb, own in ends.items():
        if met := [name for name, pairs in own if shares[pairs].sum() >= _NEGLIGIBLE]:
            notes.append(
                f"The policy {verb} {first_few(met, 4)}, at the end of the declared range. "
                "Unless that is a real limit, a wider range may do better."
            )
    return notes


def _action_ends(form: RulesForm, table: Table) -> Iterator[tuple[str, Mask]]:
    """Each end, with the pairs in which it is the range that keeps the action from going further."""
    for end in _ends(form, "action", table.actions):
        pairs = end.is_at[table.action] & ~makes_no_difference(table)
        if form.allowed and end.code_beyond is not None:
            states, actions = table.states.codes[table.state_of_pair[pairs]], table.actions.codes[table.action[pairs]]
            actions = actions.astype(float)
            actions[:, end.offset] = end.code_beyond
            ranges = {"state": _held(form.state, states), "action": _held(form.action_variables, actions)}
            is_allowed_at_most = Intervals([form.allowed], ranges).of[form.allowed][1]
            pairs[pairs] = is_allowed_at_most != 0
        yield end.name, pairs


def _held(domains: Domains, codes: np.ndarray) -> list[tuple[Any, Any]]:
    """Ranges for `Intervals`, with a case for each row of `codes`. A vector keeps its range, which all items share."""
    ranges: list[tuple[Any, Any]] = list(domains.ranges)
    for variable, part in domains.space.columns:
        if variable.size is None and part.start < codes.shape[1]:  # a table may leave out the period
            ranges[part.start] = (codes[:, part.start], codes[:, part.start])
    return ranges


def _state_ends(form: RulesForm, table: Table) -> Iterator[tuple[str, Mask]]:
    """Each end, with its pairs, unless it is a fact of the problem.

    It is one if every episode starts there, as with the seats of an empty aircraft; if no step leads there from
    elsewhere; or if the reward singles it out, as a goal.
    """
    singled_out = _values_in_reward(form)
    for end in _ends(form, "state", table.states):
        pairs = end.is_at[table.state_of_pair]
        is_entered = dp.expected_next(table, end.is_at.astype(float))[~pairs].any()
        if table.start[~end.is_at].any() and is_entered and (end.offset, end.value) not in singled_out:
            yield end.name, pairs


def _ends(form: RulesForm, side: Literal["state", "action"], names: Names) -> Iterator[_End]:
    """Each end of a numeric range that may be arbitrary.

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
        low, high = (int(np.argmin(labels)), int(np.argmax(labels))) if labels else (domain.low, domain.high)
        for code, outwards in ((low, -1), (high, 1)):
            value, beyond = labels[code] if labels else code, None if labels or variable.size else code + outwards
            if value not in (-1, 0, 1) and (is_at := (codes == code).any(axis=1)).any():
                yield _End(f"`{variable.name}` = {written_briefly(value)}", part.start, value, beyond, is_at)


def _values_in_reward(form: RulesForm) -> set[tuple[int, float]]:
    """Each offset of a state variable and a constant that the reward tests for equality, as in `place == 5`."""
    intervals = Intervals([form.reward], {"state": form.state.ranges, "action": form.action_variables.ranges})
    tests = [node.args[::order] for node in intervals.nodes if node.op == "==" for order in (1, -1)]
    return {
        (offset, constant.value)
        for variable, constant in tests
        if constant.is_known and isinstance(constant.value, int | float)
        for offset in _inputs([variable], intervals, "state")
    }


def _positions_in_data(form: RulesForm, side: str) -> set[int]:
    """The offsets of the variables that number the items of given data, as in `pays[room - 1]`, and so end with it."""
    intervals = Intervals.of_transition(form)
    positions = [node.args[1] for node in intervals.nodes if node.op == "index" and node.args[0].is_known]
    return _inputs(positions, intervals, side, through=("+", "-"))


def _inputs(nodes: list[Node], intervals: Intervals, side: str, through: tuple[str, ...] = ()) -> set[int]:
    """The offsets of the variables that these nodes hand on, as they are or `through` some operations."""

    def sources(node: Node) -> tuple[Node, ...]:
        source = intervals.passed_on(node)
        return (source,) if source else node.args if node.op in through else ()

    return {node.args[0].value for node in in_order(nodes, sources) if node.op == "input" and node.value == side}
