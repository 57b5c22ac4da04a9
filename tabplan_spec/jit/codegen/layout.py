"""The memory layout of a compiled program: the number of each node, and where its data is."""

import hashlib
import struct
from collections.abc import Container, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from tabplan_spec.core.limits import Limits
from tabplan_spec.jit import programs
from tabplan_spec.jit.codegen import special
from tabplan_spec.jit.codegen.distributions import SLOT_BITS, words_for_tables
from tabplan_spec.jit.programs import HEADER_SIZE, Words
from tabplan_spec.spec.expressions.datatypes import BOOL, FLOAT, ListOf, MapOf, Record, Scalar, Text, Type, keyed
from tabplan_spec.spec.expressions.tree import Node, in_order

# Of each operation that may skip some of its arguments, those that it is sure to compute.
_SURE = {"require": slice(0, 2), "each": slice(1, 2), "fold": slice(2, 3)}
# Operations through which a small error in an argument stays a small error.
_SMOOTH = ("+", "-", "*", "/", "pay", "add", "do", "let", "if", "each")


class Layout:
    def __init__(self, entries: Mapping[str, Node]) -> None:
        self.entries = entries
        self.nodes = in_order(entries.values())
        self.number = {node: number for number, node in enumerate(self.nodes)}
        data = [node for node in self.nodes if node.op == "data"]
        self.slot = {node: HEADER_SIZE + 2 * position for position, node in enumerate(data)}
        """Where each datum is. A list's items come after all the slots, so that its length moves nothing."""
        self.texts: dict[str, int] = {}
        """The number that stands for each text."""
        self._words = [0] * (HEADER_SIZE + 2 * len(data))
        self._placed: dict[tuple[int, Type], tuple[Any, list[int]]] = {}
        for node in data:
            held = self._encode(node.value, node.type)
            self._words[self.slot[node] : self.slot[node] + len(held)] = held

    @cached_property
    def digest(self) -> str:
        """Of all that the code depends on, which leaves out the data."""
        lines = [f"{name} {self.number[root]}" for name, root in self.entries.items()]
        for node in self.nodes:
            value = None if node.op in ("data", "let", "require") else node.value
            lines.append(f"{node.op} {_shape(node.type)} {value!r} {[self.number[arg] for arg in node.args]}")
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()

    def needs(self, subroutines: Container[Node] = (), unnamed: Container[Node] = ()) -> dict[Node, frozenset[Node]]:
        """For each node, the named steps that its own code is sure to compute, but for the `unnamed` ones."""
        needs: dict[Node, frozenset[Node]] = {}
        for node in self.nodes:
            below = [needs[arg] for arg in node.args[_SURE.get(node.op, slice(None))]]
            if node in subroutines:
                below = []
            elif node.op == "if":
                below = [below[0], below[1] & below[2]]
            needs[node] = frozenset([node] if node.op == "let" and node not in unnamed else []).union(*below)
        return needs

    @cached_property
    def counts(self) -> set[Node]:
        """Truths taken as numbers, and their sums, which cannot overflow."""
        counts: set[Node] = set()
        for node in self.nodes:
            is_truth = node.op == "convert" and node.args[0].type is BOOL
            if is_truth or (node.op == "+" and counts.issuperset(node.args)):
                counts.add(node)
        return counts

    @cached_property
    def decisive(self) -> set[Node]:
        """The nodes whose last digits may decide something. A sum that is only paid is not worth correcting."""
        decisive: set[Node] = set()
        for node in reversed(self.nodes):
            is_smooth = node.op in _SMOOTH or (node.op == "fold" and node.args[3].op == "+")
            if node in decisive or not is_smooth:
                decisive.update(node.args)
            elif node.op == "each":
                decisive.add(node.args[1])
        return decisive

    def memory(self, context_size: int, limits: Limits) -> Words:
        """Fresh memory for one thread. Most of it is never touched, and so costs nothing."""
        operations = {node.op for node in self.nodes}
        context = len(self._words)
        heap = context + 2 + context_size
        draws = {node.value for node in self.nodes if node.op == "draw"}
        makes_lists = operations & {"list", "range", "each", "flatten"} or "multinomial" in draws
        tables = heap + (2 * limits.expression_work if makes_lists else 0) + 4 * len(self.nodes) + 64  # and a key
        end = tables + (words_for_tables(limits.support) if draws else 0)
        addresses = special.addresses() if "gamma" in draws else []
        memory = np.zeros(end + len(addresses), np.int64)
        memory[:context], memory[end:] = self._words, addresses
        memory[[programs.CONTEXT, programs.HEAP]] = context, heap
        memory[[programs.TABLE_SLOTS, programs.TABLES_TOP, programs.TABLES_END]] = tables, tables + 2**SLOT_BITS, end
        memory[[programs.WORK_LIMIT, programs.SUPPORT_LIMIT]] = limits.expression_work, limits.support
        return memory

    def _encode(self, value: Any, kind: Type) -> list[int]:
        """The word of a number or a text; the place and the length of anything else, which is laid out first."""
        if isinstance(kind, Text):
            return [self.texts.setdefault(value, len(self.texts))]
        if isinstance(kind, Scalar):
            return list(struct.unpack("q", struct.pack("d", value))) if kind is FLOAT else [int(value)]
        if (id(value), kind) not in self._placed:  # a long column may be named many times
            items = [self._encode(item, item_kind) for item, item_kind in self._items(value, kind)]
            self._placed[id(value), kind] = value, [len(self._words), len(items)]
            self._words.extend(word for item in items for word in item)
        return self._placed[id(value), kind][1]

    def _items(self, value: Any, kind: ListOf | MapOf | Record) -> list[tuple[Any, Type]]:
        if isinstance(kind, ListOf):
            return [(item, kind.item) for item in value]
        if isinstance(kind, Record):
            entries = keyed(value) if isinstance(value, Mapping) else value
            return [([entries[key]], ListOf(field)) for key, field in zip(kind.keys, kind.fields, strict=True)]
        are_texts = isinstance(kind.key, Text) and all(isinstance(key, str) for key in value)
        keys = list(value if are_texts else keyed(value))
        numbers = [self._encode(key, kind.key)[0] for key in keys] if isinstance(kind.key, Text) else keys
        positions = sorted(range(len(keys)), key=numbers.__getitem__)
        finder = [numbers[position] for position in positions] + positions
        lists = (keys, kind.key), (finder, FLOAT), (list(value.values()), kind.item)
        return [([items], ListOf(ListOf(item))) for items, item in lists]


def _shape(kind: Type) -> str:
    """A type, without the values that a text can have."""
    if isinstance(kind, ListOf):
        return f"[{_shape(kind.item)}]"
    return kind.name if isinstance(kind, Scalar) else type(kind).__name__
