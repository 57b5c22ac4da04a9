"""Numba's compiler, spared the work that kernels and their callees do not need.

Our code counts no references, has no closures, and is inlined into its kernel. All that is here rests on that.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import codegen, compiler, ir, lowering, targetconfig, typed_passes, untyped_passes
from numba.core.compiler_machinery import register_pass
from numba.core.datamodel import models
from numba.extending import register_model

from tabplan_spec.core.garbage_collection import collector_paused

_PACKAGE = __name__.partition(".")[0]
_NEEDLESS = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.InlineInlinables,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,
)
"""For `with`, closures, `inline="always"`, expressions over whole arrays, and the end of each reference."""


class _WholeTupleModel(models.TupleModel):  # type: ignore[misc]
    """Passed as one value. Numba would take an agent apart into hundreds of numbers at each call, and rebuild it."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


@register_model(types.NamedTuple)  # type: ignore[untyped-decorator]
def _tuple_model(manager: Any, kind: Any) -> Any:
    """Other programs' tuples are left alone, since code that those have cached expects them in pieces."""
    is_ours = kind.instance_class.__module__.partition(".")[0] == _PACKAGE
    return (_WholeTupleModel if is_ours else models.TupleModel)(manager, kind)


class _Lower(lowering.Lower):  # type: ignore[misc]
    def init(self) -> None:
        """Arguments, and whatever else is set once on entry, need no place on the stack for LLVM to optimise away."""
        super().init()
        targets = {
            label: [each.target.name for each in block.find_insts(ir.Assign)] for label, block in self.blocks.items()
        }
        counts = Counter(name for names in targets.values() for name in names)
        self._singly_assigned_vars |= {name for name in targets[self.firstblk] if counts[name] == 1}


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = f"{_PACKAGE}_lowering"
    lowering_class = _Lower


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """It is optimised once, as a whole. Numba would also optimise each function, and the whole twice."""

    unrolls_loops = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_unrolling = tuning.loop_interleaving = tuning.loop_vectorization = self.unrolls_loops
        tuning.slp_vectorization = False
        builder = binding.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)

    def finalize(self) -> None:
        self._link_callees(self._final_module)
        self._linking_libraries.clear()
        super().finalize()

    def _link_callees(self, module: Any) -> None:
        """Each once, without its own callees. LLVM takes only what is called by then, so callers go first."""
        for callee in reversed(_callees_first(self, {})):
            module.link_in(codegen.JITCodeLibrary._get_module_for_linking(callee), preserve=True)


class _LinkedLibrary(_Library):
    """One function, which is linked with its callees only in a kernel. It has no address."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """For a caller that is compiled by plain Numba."""
        self._link_callees(module := super()._get_module_for_linking().clone())
        return module

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


def _callees_first(library: Any, found: dict[Any, None]) -> dict[Any, None]:
    for callee in library._linking_libraries:
        if callee not in found:
            if isinstance(callee, _LinkedLibrary):
                _callees_first(callee, found)
            found[callee] = None
    return found


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        # Numba compiles a callee again for each set of its callers' flags, though it inherits none of these.
        flags = targetconfig.ConfigStack().top()
        flags.forceinline, flags.release_gil, flags.no_cpython_wrapper = True, False, True
        [pipeline] = super().define_pipelines()
        pipeline.passes = [
            (_Lowering if kind is typed_passes.NativeLowering else kind, description)
            for kind, description in pipeline.passes
            if kind not in _NEEDLESS
        ]
        return [pipeline]


class InlineCompiler(_Compiler):
    """Takes a function that only kernels call as far as LLVM's intermediate code.

    Numba would optimise it and make machine code of it, with all its callees, and then do so again for each caller on
    the way up to the kernel. Only the kernel's own machine code is ever run.
    """

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class KernelCompiler(_Compiler):
    unrolls_loops = True

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.unrolls_loops = self.unrolls_loops
        self.state.library.enable_object_caching()
        with collector_paused(), _signatures_remembered():
            return super().compile_extra(function)


class CompactCompiler(KernelCompiler):
    unrolls_loops = False


@contextmanager
def _signatures_remembered() -> Iterator[None]:
    """Numba tries every meaning of `+` or `[]` at each use, several times over. Its lock keeps other threads out."""
    resolve, known = types.Function.get_call_type, dict[Any, Any]()

    def remembering(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return resolve(function, context, arguments, keywords)
        if (key := (function, *arguments)) not in known:
            known[key] = resolve(function, context, arguments, keywords)
        return known[key]

    types.Function.get_call_type = remembering
    try:
        yield
    finally:
        types.Function.get_call_type = resolve
