"""Numba's compiler, spared the work that kernels and their callees do not need."""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler


class _LinkedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into other libraries, so it has no addresses."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class InlineCompiler(compiler.Compiler):  # type: ignore[misc]
    """Takes a function that only kernels call as far as LLVM's intermediate code.

    Numba would optimise it and make machine code of it, with all its callees, and then do so again for each caller on
    the way up to the kernel. Only the kernel's own machine code is ever run.
    """

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """Pauses the garbage collector, which would go over the compiler's millions of live objects again and again."""

    def compile_extra(self, function: Any) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
