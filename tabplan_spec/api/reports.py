"""Charts and reports, of an answer or of stored results. The drawing libraries load on first use."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from tabplan_spec.core.forking import require_polars
from tabplan_spec.core.problems import Problem, SpecError
from tabplan_spec.core.progress import ProgressBars, no_bars

if TYPE_CHECKING:
    from tabplan_spec.experiment import Results
    from tabplan_spec.report.page.html import Page
    from tabplan_spec.report.page.style import Chart


class ShownInNotebook:
    """An answer that a notebook draws."""

    def _repr_html_(self) -> str:
        return self._page((), None).framed()

    def _page(self, axes: Sequence[str], at: Mapping[str, Any] | None) -> Page:
        from tabplan_spec.report.page import page_of
        from tabplan_spec.report.views.slices import Focus

        require_polars()
        return page_of(self, Focus(tuple(axes), at or {}))


class Viewable(ShownInNotebook):
    """`axes` names the variables to draw over; `at` holds variables, or settings of a sweep, at one value each."""

    @classmethod
    def of(cls, answer: Any) -> Self:
        """The same answer as this class, which extends the answer's own dataclass."""
        return cls(**{field.name: getattr(answer, field.name) for field in fields(answer)})

    def charts(self, *, axes: Sequence[str] = (), at: Mapping[str, Any] | None = None) -> Mapping[str, Chart]:
        """The report's Altair charts by name. Each shows in a notebook, and has `.save("name.svg")`, or PNG or PDF."""
        return self._page(axes, at).charts

    def report(
        self, path: str | os.PathLike[str], *, axes: Sequence[str] = (), at: Mapping[str, Any] | None = None
    ) -> Path:
        """Write the report: one HTML file, which needs no network."""
        return self._page(axes, at).write(Path(path))


def report_folder(
    folder: Path,
    out: Path | None = None,
    *,
    pictures: Iterable[Literal["svg", "png", "pdf"]] = (),
    axes: Sequence[str] = (),
    at: Mapping[str, Any] | None = None,
) -> tuple[Path, list[Path]]:
    """Write the page, and each chart in each format of `pictures`; their paths. `out` is a file or a folder."""
    from tabplan_spec.report.page import FILE, stored_page
    from tabplan_spec.report.views.slices import Focus

    page = stored_page(folder, Focus(tuple(axes), at or {}))
    path = page.write(out if out and out.suffix and not out.is_dir() else (out or folder) / FILE)
    beside = path.with_name(f"{path.stem}-charts")
    return path, [file for kind in dict.fromkeys(pictures) for file in page.export(beside, kind)]


def report_beside(
    folder: Path, results: Results | None = None, bars: ProgressBars = no_bars
) -> tuple[Path | None, list[Problem]]:
    """The page for results just stored. They are safe by now, so whatever keeps it from being written is a warning."""
    try:
        with bars("Drawing the report"):
            from tabplan_spec.report.page import FILE, page_of, stored_page

            return (stored_page(folder) if results is None else page_of(results)).write(folder / FILE), []
    except SpecError as error:
        return None, [replace(problem, severity="warning") for problem in error.problems]
