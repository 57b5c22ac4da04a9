"""All that touches Numba's or LLVM's internals: decorators, the cache of machine code, and code generation."""

from tabplan_spec.jit.decorators import (
    compact_kernel,
    hook,
    inline,
    is_compiled,
    kernel,
    part,
    ready,
    signed,
    subroutine,
    unsigned,
)

__all__ = [
    "compact_kernel",
    "hook",
    "inline",
    "is_compiled",
    "kernel",
    "part",
    "ready",
    "signed",
    "subroutine",
    "unsigned",
]
