"""What every command prints: problems, progress, JSON and the files written. Markup is off, so text stays text."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabplan_spec.core.problems import Problem
from tabplan_spec.core.progress import StagedProgress
from tabplan_spec.core.wording import first_few

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_EXCERPT_WIDTH = 110


@cache
def console(stderr: bool = False) -> Console:
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def visible(text: str) -> str:
    """A user's text on one line, with nothing in it that a terminal would obey."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text.replace("\n", " ").replace("\t", " "))


def print_json(document: Any) -> None:
    """Strict JSON, which has no infinity and no NaN: those are written as null."""
    text = json.dumps(document, default=lambda array: array.tolist())
    if "Infinity" in text or "NaN" in text:
        text = json.dumps(json.loads(text, parse_constant=lambda _: None))
    sys.stdout.write(text + "\n")


def problems_as_data(problems: Iterable[Problem]) -> list[dict[str, Any]]:
    keys = ("severity", "code", "file", "line", "column", "length", "message", "hint")
    return [{key: getattr(problem, key) for key in keys} for problem in problems]


def print_problems(problems: Iterable[Problem], stderr: bool = True) -> None:
    for problem in problems:
        console(stderr).print(rendered(problem), soft_wrap=True)


def rendered(problem: Problem) -> Text:
    """The cause, its place with the stretch marked, and the fix on a line of its own."""
    from rich.text import Text

    colour = "bold red" if problem.severity == "error" else "bold yellow"
    margin = " " * len(str(problem.line or ""))
    text = Text.assemble((f"{problem.severity}[{problem.code}]", colour), (f": {visible(problem.message)}\n", "bold"))
    if problem.file:
        text += Text.assemble((f"{margin}--> ", "blue"), f"{visible(problem.where)}\n")
    if problem.excerpt and problem.column:
        line, before, length = _window(visible(problem.excerpt), problem.column - 1, problem.length)
        text += Text.assemble((f"{margin} |\n{problem.line} | ", "blue"), f"{line}\n")
        text += Text.assemble((f"{margin} | ", "blue"), " " * before, ("^" * length + "\n", colour))
    if problem.hint:
        text += Text.assemble((f"{margin} = ", "blue"), ("help", "bold"), f": {visible(problem.hint)}\n")
    return text


def _window(line: str, start: int, length: int) -> tuple[str, int, int]:
    """As much of a line as fits, with the width on the screen of what is before the mark and under it."""
    from rich.cells import cell_len

    if len(line) > _EXCERPT_WIDTH and start > _EXCERPT_WIDTH // 2:
        line, start = "..." + line[start - 30 :], 33
    if len(line) > _EXCERPT_WIDTH:
        line = line[: _EXCERPT_WIDTH - 3] + "..."
    return line.rstrip(), cell_len(line[:start].ljust(start)), max(cell_len(line[start : start + length]), 1)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """A callback `(done, total=None, label=None)` that draws a bar on a terminal, and nothing anywhere else."""
    if not sys.stderr.isatty():
        yield lambda *_, **__: None
        return
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(visible(label), total=None)

        def report(done: float, total: float | None = None, label: str | None = None) -> None:
            bar.update(task, completed=done, total=total, description=label and visible(label))

        yield report


def with_reasons(bar: Callable[..., None]) -> StagedProgress:
    """The bar names what is being done. Why that is slow is said once, where there is no bar too."""
    unsaid = {
        "compiling": "Compiling: some seconds for each new kind of agent, this first time only.",
        "waiting": "The cluster has no workers yet: waiting for one.",
    }

    def progress(done: float, total: float | None, doing: str) -> None:
        if reason := unsaid.pop(doing.split()[0], None):
            console(stderr=True).print(reason, style="dim")
        bar(done, total, doing)

    return progress


def print_written(paths: Iterable[Path]) -> None:
    for path in paths:
        _print_unwrapped(f"Wrote {path}")


def print_compiled(cache: Path, notes: Iterable[str]) -> None:
    _print_with_notes(f"The machine code is in {cache}", notes)


def print_converted(paths: Iterable[str], notes: Iterable[str]) -> None:
    _print_with_notes(f"Wrote {' and '.join(paths)}.", notes)


def _print_with_notes(line: str, notes: Iterable[str]) -> None:
    _print_unwrapped(line)
    for note in notes:
        _print_unwrapped(f"note: {note}")


def print_solver_folder(folder: Path, names: Sequence[str]) -> None:
    console().print()
    _print_unwrapped(f"Wrote {first_few(names, 4)} in {folder}")


def print_experiment_folder(folder: Path, page: Path | None) -> None:
    _print_unwrapped(f"The results are in {folder}" + (f"; open {page} to see them." if page else "."))


def _print_unwrapped(line: str) -> None:
    """Never wrapped, so that a path can be copied whole."""
    console().print(visible(line), soft_wrap=True)
