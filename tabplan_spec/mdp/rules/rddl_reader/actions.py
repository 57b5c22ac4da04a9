"""Lists the ground actions: the sets of action fluents that can differ from their defaults at once.

Each value of each ground action fluent is a setting, with a number from 1. An action is a row of the numbers of its
settings, in rising order and padded with 0, so it is as wide as the concurrency, however many fluents there are.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers, marked, ranks, row_keys
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place
from tabplan_spec.mdp.rules.domains import Domain, Domains
from tabplan_spec.mdp.rules.form import GroundActions
from tabplan_spec.mdp.rules.intervals import Intervals
from tabplan_spec.mdp.rules.rddl_reader import folding
from tabplan_spec.mdp.rules.rddl_reader.constraints import ROUNDING, Ranges, inequalities
from tabplan_spec.mdp.rules.rddl_reader.folding import Value
from tabplan_spec.mdp.tables.names import Variable, written
from tabplan_spec.spec.expressions.builder import Builder
from tabplan_spec.spec.expressions.tree import Node, Origin, in_order

_FEWER = "lower `max-nondef-actions`, or use fewer objects"
_CELLS_AT_ONCE = 10_000_000
_EXACT = {"literal", "input", "convert", "if", "+", "-", "*", "==", "!=", "<", "<="}
"""The operations for which the interval of single values is a single value."""


class ActionFluent(NamedTuple):
    domain: Domain
    default: int
    node: Node
    """What stands for it in the conditions."""

    def setting_name(self, code: int) -> str:
        name = self.domain.variable.name
        if self.domain.is_bool:
            return name if code else f"~{name}"
        return f"{name}={written(self.domain.variable.decode([code]))}"


class Actions:
    def __init__(
        self,
        fluents: Sequence[ActionFluent],
        conditions: Sequence[Node],
        ranges: Ranges,
        concurrency: float,
        limits: Limits,
        place: Place,
    ) -> None:
        self.fluents, self.place = fluents, place
        sizes = [each.domain.high - each.domain.low + 1 for each in fluents]
        limits.check("actions", sum(sizes) - len(sizes), place, "narrow the ranges of the action fluents")
        self.first = np.cumsum([1, *sizes])
        """The number of each fluent's first setting."""
        self.rows = self._candidates(conditions, ranges, concurrency, limits)
        self.settled = {condition for condition in conditions if self._settle(condition)}
        """The conditions that every listed action meets in every state."""
        if not len(self.rows):
            raise place.error("no-allowed-action", "no action meets the preconditions and `max-nondef-actions`")
        slots = range(self.rows.shape[1])
        self.variables = Domains(tuple(Domain(Variable(f"setting {i}"), 0, int(self.first[-1]), place) for i in slots))
        self._slots = [self.variables.codes(domain, "action") for domain in self.variables]
        self._used = [np.bincount(column, minlength=self.first[-1]) > 0 for column in self.rows.T]

    def ground(self) -> GroundActions:
        names = [""]
        for each in self.fluents:
            names += map(each.setting_name, range(each.domain.low, each.domain.high + 1))
        joined = [", ".join([names[number] for number in row if number]) or "noop" for row in self.rows.tolist()]
        return GroundActions(joined, self.rows)

    def value(self, index: int) -> Value:
        """Of a fluent, from the row of an action."""
        domain, default, _ = self.fluents[index]
        at, first, stop = Builder(Origin(domain.place)), int(self.first[index]), int(self.first[index + 1])
        slots = [slot for slot, used in zip(self._slots, self._used, strict=True) if used[first:stop].any()]
        if domain.is_bool:
            is_set = folding.disjunction(at, *(folding.equal(at, slot, first + 1 - default) for slot in slots))
            return folding.negation(at, is_set) if default else is_set
        value: Value = default
        for slot in slots:
            is_own = folding.conjunction(at, folding.at_most(at, first, slot), folding.less(at, slot, stop))
            value = folding.choice(at, is_own, folding.total(at, slot, domain.low - first), value)
        return value

    def _candidates(self, conditions: Sequence[Node], ranges: Ranges, concurrency: float, limits: Limits) -> Integers:
        """All sets of one setting, then of two, and so on. A set that is over a budget is never extended."""
        budgets = self._budgets(conditions, ranges)
        levels, count = [np.zeros((1, 0), np.int64)], 1
        while len(levels) <= concurrency and len(rows := levels[-1]):
            longer = [np.zeros((0, len(levels)), np.int64)]
            last = rows[:, -1].copy() if rows.size else np.zeros(1, np.int64)
            for index, (domain, default, _) in enumerate(self.fluents):
                for code in range(domain.low, domain.high + 1):
                    if code == default:
                        continue
                    setting = self.first[index] + code - domain.low
                    kept = rows[: np.searchsorted(last, self.first[index])]
                    for costs, budget in budgets[index]:
                        kept = kept[costs[kept] @ np.ones(kept.shape[1]) + costs[setting] <= budget]
                    longer.append(np.column_stack([kept, np.full(len(kept), setting)]))
                    if (count := count + len(kept)) > limits.actions:
                        limits.check("actions", count, self.place, _FEWER)
            levels.append(np.concatenate(longer))
        levels = [level for level in levels if len(level)]
        width = max(len(levels) - 1, 1)
        return np.concatenate([np.pad(level, ((0, 0), (0, width - level.shape[1]))) for level in levels])

    def _budgets(self, conditions: Sequence[Node], ranges: Ranges) -> list[list[tuple[Floats, float]]]:
        """For each fluent, the budgets that it draws on, each with what every setting costs. The widest are first."""
        index_of = {each.node: index for index, each in enumerate(self.fluents)}
        budgets: list[list[tuple[Floats, float]]] = [[] for _ in self.fluents]
        found = itertools.chain.from_iterable(inequalities(condition, ranges) for condition in conditions)
        for weights, bound in sorted(found, key=lambda each: -len(each.weights)):
            least = {node: min(weight * end for end in ranges[node]) for node, weight in weights.items()}
            budget = bound - sum(least.values()) + ROUNDING
            if sum(max(weight * end for end in ranges[node]) for node, weight in weights.items()) <= bound:
                continue
            costs = np.zeros(self.first[-1])
            for index in (index_of[node] for node in weights if node in index_of):
                domain, default, node = self.fluents[index]
                if weights[node] * default == least[node]:  # or else to set it might give some of the budget back
                    codes = np.arange(domain.low, domain.high + 1)
                    costs[self.first[index] : self.first[index + 1]] = weights[node] * codes - least[node]
                    budgets[index].append((costs, budget))
        return budgets

    def _settle(self, condition: Node) -> bool:
        """Drop the actions that fail a condition, if the action alone decides it."""
        nodes = in_order([condition])
        if condition.reads != {"action"} or not all(node.op in _EXACT for node in nodes):
            return False
        ranges = [(each.domain.low, each.domain.high) for each in self.fluents]
        intervals, inputs = Intervals([condition], {"action": ranges}), [node for node in nodes if node.op == "input"]
        cases, case_of_row = self._cases([node.args[0].value for node in inputs])
        holds = []
        for rows in np.array_split(cases, 1 + len(cases) * len(nodes) // _CELLS_AT_ONCE):
            codes = {node: self._codes(node.args[0].value, rows) for node in inputs}
            low, _ = intervals.given({node: (each, each) for node, each in codes.items()})[condition]
            holds.append(np.broadcast_to(low, len(rows)) > 0)
        self.rows = self.rows[np.concatenate(holds)[case_of_row]]
        return True

    def _cases(self, fluents: list[int]) -> tuple[Integers, Integers]:
        """An action for each different way of setting these fluents, and which of them stands for each action."""
        is_read = np.repeat(marked(np.array(fluents), len(self.fluents)), np.diff(self.first))
        numbers = np.append(0, np.cumsum(is_read) * is_read)
        case_of_row = ranks(row_keys(numbers[self.rows.T], len(self.rows)))
        example = np.zeros(case_of_row.max(initial=-1) + 1, np.int64)
        example[case_of_row] = np.arange(len(self.rows))
        return self.rows[example], case_of_row

    def _codes(self, index: int, rows: Integers) -> Floats:
        domain, default, _ = self.fluents[index]
        codes = np.full(len(rows), float(default))
        for column in rows.T:
            is_own = (self.first[index] <= column) & (column < self.first[index + 1])
            codes[is_own] = column[is_own] - self.first[index] + domain.low
        return codes
