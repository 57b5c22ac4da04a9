"""How Python becomes machine code here: kernels, parts, their cache, and what all kernels share.

Compiled code calls only compiled code of its own subpackage or of this one, which is what the cache
is keyed on. Anything else is reached through a function pointer.
"""

from tabplan_spec.compiled.jit import hook, inline, is_compiled, kernel, part, ready, signed, unsigned

__all__ = ["hook", "inline", "is_compiled", "kernel", "part", "ready", "signed", "unsigned"]
