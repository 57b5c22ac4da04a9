"""The cache follows every edit that a kernel can see, wherever the code lies, and survives damage."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tabplan_spec
from tabplan_spec.jit.cache import read_cached, write_cached

HEADER = "from typing import NamedTuple\nfrom tabplan_spec.jit import inline, is_compiled, kernel, part\n"
MODULES = {
    "one/deep/caller.py": "from tabplan_spec.two import (\n    callee,\n)\n"
    "@kernel\ndef ask(parts): return callee.answer() + parts[0].extra()",
    "two/callee.py": "from ..three.numbers import NUMBER\n@inline\ndef answer(): return NUMBER",
    "three/numbers.py": "NUMBER = 1",
    "four/parts.py": "@part\nclass Extra(NamedTuple):\n    unit: int\n    def extra(self): return 10",
    "one/deep/unrelated.py": "NUMBER = 1",
}
PROGRAM = (
    "from tabplan_spec.one.deep.caller import *; from tabplan_spec.four.parts import Extra;"
    "parts = (Extra(1), 0.5); print(is_compiled(ask, parts), ask(parts))"
)


def test_the_key_is_all_that_a_kernel_can_reach_and_no_more(tmp_path):
    package = tmp_path / "tabplan_spec"
    for name in ("core", "jit"):
        shutil.copytree(Path(tabplan_spec.__file__).parent / name, package / name)
    (package / "__init__.py").touch()

    def write(name, text):
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(f"{HEADER}{text}\n")

    def ask(program=PROGRAM):
        environment = os.environ | {"TABPLAN_CACHE": str(tmp_path / "cache")}
        done = subprocess.run([sys.executable, "-Bc", program], cwd=tmp_path, env=environment, capture_output=True)
        return done.stdout.decode().strip() or done.stderr.decode()

    for name, text in MODULES.items():
        write(name, text)
    assert ask() == "False 11"
    write("one/deep/unrelated.py", "NUMBER = 2")
    assert ask() == "True 11"
    write("three/numbers.py", "NUMBER = 2")
    assert ask() == "False 12"
    write("four/parts.py", MODULES["four/parts.py"].replace("10", "20"))
    assert ask() == "False 22"

    (package / "plain.py").write_text("def seven(): return 7")
    program = "from tabplan_spec import jit, plain; ask = jit.kernel(plain.seven); print(jit.is_compiled(ask), ask())"
    assert ask(program) == "False 7"
    with (package / "jit" / "cache.py").open("a") as file:
        file.write("# A later release, whose entries may have another form.")
    assert ask(program) == "False 7"


@pytest.mark.parametrize(
    "damage",
    [lambda old: old[:4096] + bytes(4096) + old[8192:], lambda old: old[:-1], lambda old: b"", lambda old: bytes(4)],
)
def test_a_damaged_entry_is_not_used(damage, tmp_path):
    write_cached(file := tmp_path / "entry", b"code" * 5000)
    assert read_cached(file) == b"code" * 5000
    file.write_bytes(damage(file.read_bytes()))
    assert read_cached(file) is None


def test_nor_is_one_under_the_name_of_another(tmp_path):
    write_cached(tmp_path / "one", b"code")
    assert read_cached((tmp_path / "one").rename(tmp_path / "other")) is None
