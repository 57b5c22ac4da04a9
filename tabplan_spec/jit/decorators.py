"""Decorators that compile with Numba: `kernel` is for Python to call, and the others are for kernels to call."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import templates
from numba.extending import lower_builtin, overload, register_jitable

from tabplan_spec.jit.cache import KernelCache
from tabplan_spec.jit.compilers import CompactCompiler, InlineCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

# Counting references to arrays costs ten times a step of Q-learning. Without it, compiled code cannot allocate.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINE = {**_OPTIONS, "forceinline": True, "pipeline_class": InlineCompiler}
_methods: dict[tuple[type, str], type] = {}
"""The typing template of each method of each part."""

if hasattr(os, "register_at_fork"):
    # A child that was forked while another thread compiled would wait for that thread for ever.
    _release = global_compiler_lock.release
    os.register_at_fork(before=global_compiler_lock.acquire, after_in_parent=_release, after_in_child=_release)

unsigned: Callable[[Any], int] = numba.uint64
"""An index that Numba need not test for being negative. Adding a signed number to it gives a signed one."""
signed: Callable[[Any], int] = numba.int64
"""An int64. Numba turns a variable that is given both a uint64 and an int64 into a float."""


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function on its first call with each set of types. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **{"pipeline_class": KernelCompiler, **_OPTIONS, **options})(function)
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def compact_kernel(function: Function) -> Function:
    """A kernel whose many loops are short. Unrolling and vectorising them would only make it slow to compile."""
    return kernel(function, pipeline_class=CompactCompiler)


def ready(function: Function, *arguments: Any) -> Function:
    """Compile a kernel for arguments like these, or load it from the cache, without running it.

    What is returned skips Numba's look at the types, which costs microseconds; so it must get those very types.
    """
    return cast(Function, cast(Any, function).compile(tuple(map(numba.typeof, arguments))))


def is_compiled(function: Callable[..., Any], *arguments: Any) -> bool:
    """Whether `ready` would find the code in memory or on disk."""
    dispatcher, signature = cast(Any, function), tuple(map(numba.typeof, arguments))
    return signature in dispatcher.overloads or bool(dispatcher._cache.holds(signature, dispatcher.targetctx))


def inline(function: Function) -> Function:
    """Let kernels call a function. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(**_INLINE)(function))


def subroutine(function: Function) -> Function:
    """As `inline`, for a long function. A kernel holds one copy of its code, however many places call it."""
    return cast(Function, register_jitable(**_INLINE | {"forceinline": False})(function))


def part(cls: Class) -> Class:
    """Let kernels call a NamedTuple's public methods. Which class's method runs is settled at compile time.

    No two parts may share a class name, since Numba tells NamedTuples apart by name and fields.
    """
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            _methods[cls, name] = _as_method(inline(method))
    return cls


def hook(default: Function) -> Function:
    """A method that a part may leave out: `name(part, ...)` runs the part's own if it has one, else `default`."""

    @functools.wraps(default)
    def call(part: Any, *arguments: Any) -> Any:
        return getattr(type(part), default.__name__, default)(part, *arguments)

    @functools.wraps(default)
    def choose(part: Any, *arguments: Any) -> Any:
        return getattr(part.instance_class, default.__name__, default)

    overload(call, jit_options=_INLINE, strict=False)(choose)
    return cast(Function, call)


def _as_method(function: Callable[..., Any]) -> type:
    """Numba's typing template for calling `function` as a method of its first argument."""

    def signature_of(template: Any, arguments: Any, keywords: Any) -> Any:
        context = template.context
        signature = context.resolve_value_type(function).get_call_type(context, (template.this, *arguments), keywords)
        return signature.as_method()

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = context.typing_context.resolve_value_type(function)
        call = context.get_function(function_type, signature)
        context.add_linking_libs(getattr(call, "libs", ()))
        if len(signature.args[0]) == 0:  # Numba takes a part with no fields for no part at all
            arguments = [context.get_constant_null(signature.args[0]), *arguments]
        return call(builder, arguments)

    key = f"{function.__module__}.{function.__qualname__}"
    lower_builtin(key, types.VarArg(types.Any))(emit)
    return type(key, (templates.AbstractTemplate,), {"key": key, "generic": signature_of})


@templates.infer_getattr
class _PartMethods(templates.AttributeTemplate):  # type: ignore[misc]
    key = types.BaseNamedTuple

    def generic_resolve(self, part: Any, name: str) -> Any:
        template = next(filter(None, (_methods.get((cls, name)) for cls in part.instance_class.__mro__)), None)
        return template and types.BoundFunction(template, part)
