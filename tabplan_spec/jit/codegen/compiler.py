"""Compiles checked trees to functions in machine code, which are cached on disk by their content."""

from collections.abc import Mapping
from typing import Any

from llvmlite.binding import parse_assembly
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from tabplan_spec.core.problems import Place
from tabplan_spec.jit.cache import cache_file, read_cached, write_cached
from tabplan_spec.jit.codegen.draw_code import SampledDraws, ScriptedDraws
from tabplan_spec.jit.codegen.emitter import Emitter
from tabplan_spec.jit.codegen.function_builder import RESULT, FunctionBuilder
from tabplan_spec.jit.codegen.layout import Layout
from tabplan_spec.jit.codegen.module import Module
from tabplan_spec.jit.programs import WORD
from tabplan_spec.spec.expressions.tree import Node, in_order

_loaded: dict[str, dict[str, int]] = {}
"""The addresses of each program's functions. LLVM keeps loaded code for the life of the process."""


class Program:
    """A function for each entry, which returns its tree's value. jit/programs.py says how to call one."""

    def __init__(self, entries: Mapping[str, Node], place: Place, *, scripted: bool = False) -> None:
        """If `scripted`, the draws are taken from a script, but for those of the entry `arrive`, which has none."""
        self.layout = Layout(entries)
        prefix = f"tabplan_{'scripted' if scripted else 'sampled'}_{self.layout.digest[:32]}"
        with global_compiler_lock:
            if prefix not in _loaded:
                codegen = cpu_target.target_context.codegen()
                if payload := read_cached(file := cache_file(__name__, prefix, codegen)):
                    library = codegen.unserialize_library(payload)
                else:
                    self._compile(library := codegen.create_library(prefix), prefix, scripted, place)
                    write_cached(file, library.serialize_using_object_code())
                _loaded[prefix] = {name: library.get_pointer_to_function(f"{prefix}_{name}") for name in entries}
        self.addresses: Mapping[str, int] = _loaded[prefix]

    def _compile(self, library: Any, prefix: str, scripted: bool, place: Place) -> None:
        library.enable_object_caching()
        try:
            try:
                module = self._written(Module(library, prefix, self.layout, scripted), library, scripted)
            except RecursionError:  # a few nodes may still be written out many times
                if scripted:
                    raise
                module = self._written(Module(library, prefix, self.layout, scripted, in_parts=True), library, scripted)
        except RecursionError:
            message = "the expressions are too long, or their named steps too deeply nested, to compile"
            raise place.error("over-limit", message, "write a run of like steps as one comprehension") from None
        if module.is_large:  # `add_ir_module` would optimise each function once more than it needs
            library._final_module.link_in(parse_assembly(str(module.code)))
        else:
            library.add_ir_module(module.code)
        library.finalize()

    def _written(self, module: Module, library: Any, scripted: bool) -> Module:
        for name, root in self.layout.entries.items():
            has_calls = module.outline.subroutines and not module.outline.subroutines.isdisjoint(in_order([root]))
            builder = FunctionBuilder(module.entries[name], library, module.frame_size if has_calls else 0)
            draws = (ScriptedDraws if scripted and name != "arrive" else SampledDraws)(builder, module.is_large)
            draws.finish(Emitter(builder, draws, module).value(root))
        while module.unwritten:
            builder = FunctionBuilder(module.subroutine(node := module.unwritten.pop()), library)
            draws = (ScriptedDraws if scripted else SampledDraws)(builder, module.is_large)
            result = Emitter(builder, draws, module).inline(node)
            builder.code.store(result, builder.in_frame(RESULT, result.type))
            builder.code.ret(WORD(0))
        return module
