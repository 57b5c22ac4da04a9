"""Puts first the draws that never read the action, so that they are listed once for all the actions of a state.

Sales may take several draws and ignore the order, while the next stock is made from both. The group is then rewritten
to work out the sales, pass a checkpoint, and only then read the action. See jit/enumeration.py.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tabplan_spec.jit.codegen.layout import Layout
from tabplan_spec.mdp.rules.form import RulesForm
from tabplan_spec.mdp.rules.independence import independent_groups
from tabplan_spec.mdp.rules.intervals import Intervals
from tabplan_spec.spec.expressions.datatypes import BOOL, INT
from tabplan_spec.spec.expressions.draws import is_endless
from tabplan_spec.spec.expressions.tree import Node, in_order, in_turn

_MOST_CASES = 20_000
"""Every action goes through each combination of the values that are carried past the checkpoint."""


def with_checkpoint(groups: Mapping[str, Node], form: RulesForm) -> dict[str, Node]:
    """At most one group gets one, since the lister keeps the branches of only one."""
    for name, group in groups.items():
        if len(form.action_codes) > 1 and "action" in group.reads and (rewritten := _draws_first(group, form)):
            return {**groups, name: rewritten}
    return dict(groups)


def has_checkpoint(group: Node) -> bool:
    return any(step.op == "checkpoint" for step in group.args)


def _draws_first(group: Node, form: RulesForm) -> Node | None:
    """None unless it is likely to save work: all the draws can come first, and they come down to a few values."""
    paid = [step for step in group.args if _is_shared(step) and step.op not in ("let", "store")]
    later = [step for step in group.args if step not in paid]
    after = in_order(later, lambda node: () if _is_shared_step(node) else node.args)
    carried = list(filter(_is_shared_step, after))
    if any(node.op == "draw" for node in after) or sum(node.op == "draw" for node in in_order([group])) < 2:
        return None
    first, *independent = independent_groups([*paid, *carried])
    if independent or (len(carried) > 1 and not _combinations(carried, form) <= _MOST_CASES):
        return None
    if not Layout({"group": group}).needs()[group].issuperset(carried):  # a step may be guarded where it is used
        return None
    return in_turn(*first, Node("checkpoint", INT), *later)


def _is_shared(node: Node) -> bool:
    return node.is_random and "action" not in node.reads


def _is_shared_step(node: Node) -> bool:
    return node.op == "let" and _is_shared(node)


def _combinations(steps: Sequence[Node], form: RulesForm) -> float:
    """Roughly. A step counts as endless unless something caps its draws."""
    intervals = Intervals(steps, {"state": form.state.ranges})
    endless = {node: (min(intervals.of[node][0], 0), np.inf) for node in intervals.nodes if is_endless(node)}
    of = intervals.of | intervals.given(endless)
    return math.prod(float(of[step][1] - of[step][0] + 1) if step.type in (BOOL, INT) else math.inf for step in steps)
