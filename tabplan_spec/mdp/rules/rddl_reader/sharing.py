"""Common subexpressions: grounding repeats the same sums many times, and each should be compiled and computed once."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from tabplan_spec.spec.expressions.tree import Node, in_order

_WORTH_A_NAME = 40
"""In nodes. To compute less than this again is quicker than to ask whether it has been computed."""


def with_repeats_named(roots: Sequence[Node]) -> list[Node]:
    """The roots, with a named step for each long expression that occurs in several places."""
    first_of: dict[Hashable, Node] = {}
    first: dict[Node, Node] = {}
    for node in in_order(roots):
        is_unique = node.is_random or node.op in ("local", "data", "let", "require")
        key = node if is_unique else (node.op, node.type, node.value, *(first[arg] for arg in node.args))
        first[node] = first_of.setdefault(key, node)
    uses = Counter(first[arg] for node in first_of.values() for arg in node.args)
    new: dict[Node, Node] = {}
    length: dict[Node, int] = {}
    has_locals: set[Node] = set()
    for node in first_of.values():
        below = [first[arg] for arg in node.args]
        args = tuple(new[each] if each.args else arg for arg, each in zip(node.args, below, strict=True))
        new[node] = node if args == node.args else replace(node, args=args)
        length[node] = 1 if node.op == "let" else 1 + sum(length[each] for each in below)
        if node.op == "local" or (node.op != "let" and not has_locals.isdisjoint(below)):
            has_locals.add(node)
        elif uses[node] > 1 and length[node] >= _WORTH_A_NAME and not node.is_random:
            new[node], length[node] = Node("let", node.type, (new[node],), node.origin.quote, node.origin), 1
    return [new[first[root]] for root in roots]
