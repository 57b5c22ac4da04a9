"""The three ways into Numba: `kernel` for Python to call, `inline` and `part` for kernels to call."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numba
from numba import types
from numba.extending import overload_method, register_jitable

from tabplan_spec.compiled.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Counting references to arrays costs ten times a step of Q-learning. Without it, compiled code cannot allocate.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINE = {**_OPTIONS, "forceinline": True}

if TYPE_CHECKING:

    def unsigned(index: Any) -> int:
        """An index that Numba need not test for being negative. Adding a signed number to it gives a signed one."""

else:
    unsigned = numba.uint64


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function on its first call with each set of types. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **{**_OPTIONS, **options})(function)
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(**_INLINE)(function))


def part(cls: Class) -> Class:
    """Let kernels call a NamedTuple's public methods. Which class's method runs is settled at compile time.

    Methods of one name take the same number of arguments in every part. No two parts may share a class
    name, since Numba tells NamedTuples apart by name and fields.
    """
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            if name not in _methods:
                _dispatch_on_class(name, inspect.signature(method))
            _methods[name][cls] = method
    return cls


_methods: dict[str, dict[type, Callable[..., Any]]] = {}


def _dispatch_on_class(name: str, signature: inspect.Signature) -> None:
    by_class = _methods[name] = {}

    def method_of(self: Any, *arguments: Any) -> Callable[..., Any] | None:
        return by_class.get(self.instance_class)

    method_of.__signature__ = signature  # type: ignore[attr-defined]
    overload_method(types.BaseNamedTuple, name, jit_options=_INLINE, strict=False)(method_of)
