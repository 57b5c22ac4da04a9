"""A rules MDP as a sample model and as a distribution model, both compiled from its typed form."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tabplan_spec.core.arrays import Integers
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.progress import Progress
from tabplan_spec.mdp.rules.form import RulesForm
from tabplan_spec.mdp.rules.formulas import FormulaScope
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.names import Codes
from tabplan_spec.spec.expressions.tree import Node

if TYPE_CHECKING:
    from tabplan_spec.mdp.rules.compiled import ListedRules, SampledRules

_SLOW_TO_COMPILE, _SLOW_TO_LIST = 1500, 1.0
"""In nodes and in seconds. Past either, rules that may be over a limit are sampled to find out."""


class Rules:
    """Nothing is compiled until it is needed."""

    def __init__(self, form: RulesForm, limits: Limits, tails: Mapping[Node, Node]) -> None:
        self.form, self.limits = form, limits
        self.states = form.state.space
        """With `period` last, if there is a horizon."""
        self.actions = form.action.space
        self.tails = tails
        """See `longer_tails`."""
        instead = "make one decision at a time, or give the action's variables fewer values"
        limits.check("actions", form.action.count, form.place / "action", instead)

    def __getstate__(self) -> tuple[Any, ...]:
        """No compiled code, whose addresses mean nothing in another process.

        The nodes come first, from the leaves up, so that pickle never has to recurse down a deep tree.
        """
        return self.form.nodes, self.form, self.limits, self.tails

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Rules.__init__(self, *state[1:])

    @cached_property
    def formulas(self) -> FormulaScope:
        return FormulaScope.of_rules(self.form, self.states, self.limits)

    def is_inside(self, codes: Sequence[int]) -> bool:
        """Whether there is a code for each of the state's variables, in its range."""
        ranges = self.form.state.ranges
        inside = (low <= code <= high for code, (low, high) in zip(codes, ranges, strict=True))
        return len(codes) == len(ranges) and all(inside)

    def codes_of(self, key: str | Mapping[str, Any]) -> Codes | None:
        """Of a state that is given by its name or its variables; None if the variables allow no such state."""
        try:
            codes = self.states.encode(key)
        except KeyError:
            return None
        return codes if self.is_inside(codes) else None

    def table(
        self, progress: Progress | None = None, *, seeds: Integers | None = None, limits: Limits | None = None
    ) -> Table:
        """The states that can be reached from the start, or from the rows of codes in `seeds`.

        Under a horizon the table has no `period` if one period's rows serve for all; otherwise its horizon is None.
        """
        from tabplan_spec.mdp.rules.table_builder import build_table

        limits = limits or self.limits
        if self.form.state.count > self.limits.states:
            progress = self._with_sampling(limits, progress)
        return build_table(self.listed, limits, seeds, progress)

    def _with_sampling(self, limits: Limits, progress: Progress | None) -> Progress:
        """Most tables are listed sooner than they could be sampled, so the sample waits until listing proves slow."""
        from tabplan_spec.mdp.rules.sampled_size import SizeSample

        sample = SizeSample(self.sampled, limits) if len(self.form.nodes) > _SLOW_TO_COMPILE else None
        due: float | None = None

        def report(done: float, total: float) -> None:
            nonlocal due
            due = due or time.process_time() + _SLOW_TO_LIST
            if time.process_time() >= due:
                due = math.inf
                (sample or SizeSample(self.sampled, limits)).check_by_listing(self.listed)
            if progress:
                progress(done, total)

        return report

    @cached_property
    def sampled(self) -> SampledRules:
        from tabplan_spec.mdp.rules.compiled import SampledRules

        return SampledRules(self.form, self.limits)

    @cached_property
    def listed(self) -> ListedRules:
        from tabplan_spec.mdp.rules.compiled import ListedRules

        return ListedRules(self.form, self.limits, self.tails)
