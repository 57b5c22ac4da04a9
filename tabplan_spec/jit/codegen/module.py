"""What the functions of one program share while their code is written."""

from typing import Any

from llvmlite import ir

from tabplan_spec.jit.codegen.function_builder import NAMED_STEPS, STEP_SIZE, SUBROUTINE
from tabplan_spec.jit.codegen.layout import Layout
from tabplan_spec.jit.codegen.outlining import LARGE_PROGRAM, Outline, short_and_safe, steps_used_once, without_effects
from tabplan_spec.jit.programs import SIGNATURE
from tabplan_spec.spec.expressions.tree import Node

MOST_NODES, MOST_COPIES = 40_000, 100
"""A named step is written out at each use where it may not have been computed yet, and such uses can multiply.
A function may have MOST_NODES nodes, or MOST_COPIES for each node that is no constant, whichever is more."""
LONGEST_WHOLE = 25_000


class Module:
    def __init__(self, library: Any, prefix: str, layout: Layout, scripted: bool, in_parts: bool = False) -> None:
        self.code, self.layout = library.create_ir_module(prefix), layout
        self.entries = {name: ir.Function(self.code, SIGNATURE, f"{prefix}_{name}") for name in layout.entries}
        self.is_large = in_parts or len(layout.nodes) > LARGE_PROGRAM
        # To pause at a draw, a scripted function has to know all that came of earlier draws, so that stays in it.
        movable = without_effects(layout.nodes) if scripted else layout.nodes
        self.outline = Outline(movable if self.is_large else [])
        self.safe = short_and_safe(layout.nodes) if self.is_large else set()
        self.unnamed = steps_used_once(layout.nodes, layout.entries.values()) if self.outline.subroutines else set()
        self.unnamed.intersection_update(movable)
        self.needs = layout.needs(self.outline.subroutines, self.unnamed)
        self.most_nodes = max(MOST_NODES, MOST_COPIES * sum(bool(node.reads) for node in layout.nodes))
        if not (self.is_large or scripted):  # past this, it is written again in parts
            self.most_nodes = LONGEST_WHOLE
        steps = [node for node in movable if node.op == "let" and node not in self.unnamed]
        self.step_offsets = {step: NAMED_STEPS + STEP_SIZE * position for position, step in enumerate(steps)}
        self.frame_size = NAMED_STEPS + STEP_SIZE * len(steps)
        self.unwritten: list[Node] = []
        """The subroutines that are called, and have no code yet."""
        self._subroutines: dict[Node, ir.Function] = {}

    def subroutine(self, node: Node) -> ir.Function:
        if node not in self._subroutines:
            function = ir.Function(self.code, SUBROUTINE, f"{self.code.name}.{len(self._subroutines)}")
            function.attributes.add("noinline")
            function.args[-1].add_attribute("noalias")
            self._subroutines[node] = function
            self.unwritten.append(node)
        return self._subroutines[node]
