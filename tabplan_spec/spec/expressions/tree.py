"""The checked expression tree: a few typed operations, from which all code is generated.

| op | args | value |
|---|---|---|
| literal | | a number, written into the code |
| data | | anything known before running, handed to the code as data |
| input, inputs | offset; offset, size | `state` or `action`: one code of that vector, or a run of codes |
| let | body | its name. Computed at most once in a call, when needed |
| local, bind | ; local, value, body | |
| if | test, then, otherwise | |
| require | test, value, details... | the FaultMessage to give if the test fails |
| + - * / // % ** == != < <= | two of one type | `plain` for a sum of floats whose rounding is not to be corrected |
| snap | float, target | the target if only rounding sets the two apart. With one argument, the nearest whole number |
| convert, math | numbers | ; the function's name |
| list, range, slice | items; start, count, step; list, start, count | |
| each | local, list, condition, item | |
| flatten, len, index | list; list; list, position | |
| find | sorted keys then their positions, key | |
| bisect | rising floats, key | |
| fold | total, local, list, new total, total if empty | its FoldOptions |
| draw | its arguments; then, for an endless tail, the digits of the probability left out | the distribution |
| checkpoint | | only in listing: the action is not read before it, and nothing is drawn after it |
| do | steps to take in turn; the last gives the value | |
| nothing | | stands for a value where control never gets to |
| store, pay, add | offset, codes; amount; amount | ; the total to set or add to |
| arrive | | runs the entry `arrive` on the state that was stored |
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from tabplan_spec.core.problems import Place, Span, SpecError
from tabplan_spec.spec.expressions.datatypes import BOOL, FLOAT, INT, ListOf, Type


@dataclass(frozen=True)
class Origin:
    """Where a node was written, for messages: a value's place and text, and the node's span of that text."""

    place: Place
    text: str = ""
    span: Span | None = None
    role: Literal["comparison", "steps", "index", "grid"] | None = None
    """What the node alone does not tell: that the user wrote a comparison, or what a draw's value stands for."""

    @property
    def quote(self) -> str:
        return " ".join(self.text[slice(*self.span)].split()) if self.span else "this"

    def error(self, code: str, message: str, hint: str | None = None) -> SpecError:
        return self.place.error(code, message, hint, span=self.span)

    def about(self, code: str, predicate: str, hint: str | None = None) -> SpecError:
        return self.error(code, f"`{self.quote}` {predicate}", hint)


class FaultMessage(NamedTuple):
    """What to say of a `require` that fails. In the message, $it is the expression, and $a, $b and $c the details."""

    code: str
    message: str
    hint: str | None = None


class FoldOptions(NamedTuple):
    seeded: bool = True
    """The total starts as it would be if the list were empty; otherwise as the first item."""
    until: bool | None = None
    """Stop as soon as the total is this."""


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    op: str
    type: Type
    args: tuple[Node, ...] = ()
    value: Any = None
    origin: Origin = Origin(Place())
    reads: frozenset[str] = field(default=frozenset())
    """What it depends on, however indirectly: any of `state`, `period`, `action`, `next` and `draw`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "reads", self.reads.union(*(arg.reads for arg in self.args)))

    @property
    def item_type(self) -> Type:
        assert isinstance(self.type, ListOf)
        return self.type.item

    @property
    def is_known(self) -> bool:
        return self.op in ("literal", "data")

    @property
    def is_random(self) -> bool:
        return "draw" in self.reads


def literal(value: bool | int | float) -> Node:
    return Node("literal", BOOL if isinstance(value, bool) else INT if isinstance(value, int) else FLOAT, value=value)


def in_turn(*steps: Node) -> Node:
    return Node("do", steps[-1].type, steps)


def paying(amount: Node, total: int = 0) -> Node:
    return Node("pay", INT, (amount,), total)


def in_order(roots: Iterable[Node], below: Callable[[Node], Sequence[Node]] = lambda node: node.args) -> list[Node]:
    """Every node under the roots, once, and after those below it."""
    seen: set[Node] = set()
    ordered = []
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_finished = stack.pop()
        if is_finished:
            ordered.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack.extend((arg, False) for arg in reversed(below(node)))
    return ordered


def bound_by(node: Node) -> tuple[Node, ...]:
    """The locals that the node itself binds."""
    return node.args[: {"bind": 1, "each": 1, "fold": 2}.get(node.op, 0)]


def free_locals(nodes: Sequence[Node]) -> set[Node]:
    """The locals among the nodes that none of them binds."""
    bound = {local for node in nodes for local in bound_by(node)}
    return {node for node in nodes if node.op == "local"} - bound


def substituted(roots: Iterable[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """The roots, with some of the nodes under them replaced. What was shared stays shared."""
    roots, new = list(roots), dict(replacements)
    for node in in_order(roots):
        if node not in new and any(arg in new for arg in node.args):
            new[node] = replace(node, args=tuple(new.get(arg, arg) for arg in node.args))
    return [new.get(root, root) for root in roots]
