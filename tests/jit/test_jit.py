"""What the project relies on in Numba, beyond its documented interface."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core import event
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target

import tabplan_spec
from tabplan_spec.jit import compact_kernel, hook, inline, kernel, part
from tabplan_spec.jit.rng import Rng
from tabplan_spec.jit.row_index import RowIndex


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Kernels defined in tests are no part of the source that the shared cache is keyed on."""
    monkeypatch.setenv("TABPLAN_CACHE", str(tmp_path / "cache"))


@hook
def extra(self, number):
    return 0


@part
class Doubler(NamedTuple):
    def apply(self, number):
        return 2 * number


@part
class Adder(NamedTuple):
    amount: int

    def apply(self, number):
        return number + self.amount

    def extra(self, number):
        return 100


def test_each_part_runs_its_own_methods_and_hooks():
    both = kernel(lambda part, number: part.apply(number) + extra(part, number))
    assert (both(Doubler(), 5), both(Adder(1), 5)) == (10, 106)


def test_reference_counting_is_off_so_a_kernel_cannot_allocate():
    with pytest.raises(NumbaError):
        kernel(lambda size: np.zeros(size).sum())(3)


def test_the_random_stream_is_splitmix64():
    bits, rng = kernel(lambda rng: rng.bits()), Rng(np.array([1234567], np.uint64))
    assert [bits(rng) for _ in range(2)] == [6457827717110365317, 3203168211198807973]  # the reference output


def test_code_comes_from_the_cache_until_a_callee_is_edited(tmp_path):
    package = tmp_path / "tabplan_spec"
    for name in ("core", "jit"):
        shutil.copytree(Path(tabplan_spec.__file__).parent / name, package / name)
    (package / "probe").mkdir()
    (package / "__init__.py").touch()
    header = "from tabplan_spec.jit import inline, is_compiled, kernel\n"
    (package / "probe/caller.py").write_text(
        f"{header}from tabplan_spec.probe.callee import answer\n@kernel\ndef ask(): return answer()\n"
        "print(is_compiled(ask), ask())"
    )

    def ask(number, cache=tmp_path / "cache"):
        (package / "probe/callee.py").write_text(f"{header}@inline\ndef answer(): return {number}\n")
        command = [sys.executable, "-Bc", "import tabplan_spec.probe.caller"]
        environment = os.environ | {"TABPLAN_CACHE": str(cache)}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout.split()

    assert [ask(1), ask(1), ask(2)] == [["False", "1"], ["True", "1"], ["False", "2"]]
    assert ask(3, cache=package / "__init__.py" / "no folder can be made here") == ["False", "3"]


def test_a_callee_is_compiled_once_for_a_kernel_and_its_other_callees():
    @inline
    def last(number):
        return number + 1

    @inline
    def middle(number):
        return 2 * last(number)

    with event.install_recorder("numba:compile") as recorder:
        assert kernel(lambda number: last(number) + middle(number))(4) == 15
    compiled = [each.data["dispatcher"].py_func.__name__ for _, each in recorder.buffer if each.is_start]
    assert sorted(compiled) == ["<lambda>", "last", "middle"]


def test_plain_numba_can_call_a_method_that_has_callees():
    assert numba.njit(lambda rng: rng.bits())(Rng(np.array([1234567], np.uint64))) == 6457827717110365317


def test_only_our_own_tuples_are_passed_whole():
    class Foreign(NamedTuple):
        count: int
        share: float

    def argument_count(value):
        return len(cpu_target.target_context.get_arg_packer([numba.typeof(value)]).argument_types)

    assert (argument_count(RowIndex.empty(4, 1)), argument_count(Foreign(1, 0.5))) == (1, 2)


def test_a_kernel_that_fails_to_compile_leaves_numba_and_the_collector_as_they_were():
    resolve = numba.types.Function.get_call_type
    with pytest.raises(NumbaError):
        compact_kernel(lambda number: number + "text")(1)
    assert numba.types.Function.get_call_type is resolve and gc.isenabled()
