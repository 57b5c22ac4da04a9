"""On Windows, output to a file or a pipe has the encoding of the system or the console, which lacks most symbols."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tabplan_spec
from tabplan_spec.report.terminal.encoding import SPELL_PLAINLY
from tests.documents import GALLERY, TABLE, written


def printed(encoding, *words):
    command = [sys.executable, "-m", "tabplan_spec", *map(str, words)]
    return subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": encoding}).decode(encoding)


def test_pseudocode_can_be_read():
    assert "Q(S,A) <- Q(S,A) + 1 [R + 0.95 max_a Q(S',a) - Q(S,A)]" in printed(
        "cp1252", "explain", GALLERY / "shortcut-maze.yaml"
    )


def test_a_map_keeps_one_character_for_each_move(tmp_path):
    assert "> > > G\n^ # ^ P\n^ < < <\n" in printed("cp437", "solve", GALLERY / "four-by-three.yaml")
    spec = written(tmp_path, 'tabplan: 1\nmdp: {kind: grid, discount: 0.9, moves: eight, map: "#G\\nS."}')
    assert re.search(r"# +G\n9 .*\n.*number pad", printed("ascii", "solve", spec))


def test_names_stay_different(tmp_path):
    shown = printed("cp1252", "solve", written(tmp_path, TABLE.replace("action: x", "action: é好")))
    assert "é\\u597d" in shown


@pytest.mark.parametrize("package", ["report/terminal", "report/views", "spec/slots", "interpreter", "cli"])
def test_every_symbol_that_may_be_printed_has_a_plain_spelling(package):
    sources = "".join(path.read_text("utf-8") for path in Path(*tabplan_spec.__path__, package).rglob("*.py"))
    lacking = {
        symbol for symbol in set(sources) if not symbol.isascii() and b"\\" in symbol.encode("ascii", SPELL_PLAINLY)
    }
    assert lacking <= set("↖↑↗↙↓↘")  # a map has spellings of its own for these
