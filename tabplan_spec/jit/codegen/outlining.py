"""What keeps a large program quick to compile: above all, the choice of the parts that become subroutines.

LLVM's time grows with the square of a function's length, or faster, and only linearly with the number of functions.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from tabplan_spec.spec.expressions.tree import Node, bound_by, in_turn

LARGE_PROGRAM, LONGEST_PART = 3500, 300
"""In nodes. A smaller program is left whole, since it compiles soon enough and then runs faster."""
_SAFE = ("literal", "data", "input", "if", "==", "!=", "<", "<=")
_EFFECTS = ("store", "pay", "add", "checkpoint", "arrive")
_LONGEST_SAFE, _LONGEST_COPY = 16, 40


def short_and_safe(nodes: Sequence[Node]) -> set[Node]:
    """The short expressions that neither fail nor draw. Code that computes them in any case has fewer jumps."""
    length: dict[Node, int] = {}
    for node in nodes:
        if node.op == "local" or (node.op in _SAFE and all(arg in length for arg in node.args)):
            length[node] = bool(node.args) + sum(length[arg] for arg in node.args)
    return {node for node in length if length[node] <= _LONGEST_SAFE}


def without_effects(nodes: Sequence[Node]) -> list[Node]:
    """Those whose value is the same however the draws fall, and which change nothing."""
    found: dict[Node, None] = {}
    for node in nodes:
        if node.op not in _EFFECTS and not node.is_random and all(arg in found for arg in node.args):
            found[node] = None
    return list(found)


def steps_used_once(nodes: Sequence[Node], roots: Iterable[Node]) -> set[Node]:
    """The named steps that a call reaches at most once, and so need not remember."""
    uses = Counter(roots)
    for node in reversed(nodes):
        for arg in node.args:
            uses[arg] += 1 if node.op == "let" else 2 if node.op in ("each", "fold") else min(uses[node], 2)
    return {node for node in nodes if node.op == "let" and uses[node] == 1}


class Outline:
    def __init__(self, nodes: Sequence[Node]) -> None:
        """Each of the nodes comes after those below it."""
        self.subroutines: set[Node] = set()
        self.runs: dict[Node, list[Node]] = {}
        """What takes the place of the steps of a long `do`: a subroutine for each run of them."""
        self._length: dict[Node, int] = {}
        uses = Counter(arg for node in nodes for arg in node.args)
        free: dict[Node, set[Node]] = {}
        for node in nodes:
            free[node] = {node} if node.op == "local" else set().union(*(free[arg] for arg in node.args))
            free[node].difference_update(bound_by(node))
            self._length[node] = 1 + sum(self._length[arg] for arg in node.args)
            is_copied = node.op == "let" and uses[node] > 2 and self._length[node] > _LONGEST_COPY
            if (is_copied or self._length[node] > LONGEST_PART) and not free[node]:
                if node.op == "do":
                    self.runs[node] = list(self._runs(node.args))
                    self.subroutines.update(self.runs[node])
                self.subroutines.add(node)
                self._length[node] = 1

    def _runs(self, steps: Sequence[Node]) -> Iterator[Node]:
        start = length = 0
        for stop, step in enumerate(steps, 1):
            length += self._length[step]
            if length > LONGEST_PART or stop == len(steps):
                yield in_turn(*steps[start:stop])
                start, length = stop, 0
