"""A report as sections of blocks, and the files that are made from it."""

from __future__ import annotations

import base64
import gzip
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import altair as alt
import jinja2

from tabplan_spec.core.problems import did_you_mean
from tabplan_spec.core.writing import check_replaceable, replacing_file
from tabplan_spec.interpreter.pseudocode import Line
from tabplan_spec.jit.cache import cache_folder, read_cached, write_cached
from tabplan_spec.report.page.style import Chart, finished, safe
from tabplan_spec.report.views.text_table import TextTable

Format = Literal["svg", "png", "pdf"]
Drawing = Callable[[], Chart]
"""Makes a chart when it is wanted, by which time the scales that it shares with others are complete."""
_SIGNATURE = b'<meta name="generator" content="tabplan">'
_VEGA_LITE = ".".join(alt.SCHEMA_VERSION.split(".")[:2])


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    drawing: Chart | Drawing
    caption: str = ""
    fluid: bool = False
    """It is as wide as the page allows. Any other keeps its shape, and shrinks if it must."""
    steps: Sequence[int] = ()
    """For a replay: the real step at each value of the chart's parameter `frame`."""
    marks: Sequence[int] = ()
    """For a replay: the steps at which the world changed."""

    @cached_property
    def chart(self) -> Chart:
        return self.drawing() if callable(self.drawing) else self.drawing

    @property
    def heading(self) -> dict[str, Any]:
        """Vega-Lite's `title`, for a chart that leaves the page: the title and the caption, or a replay's step."""
        text: Any = [safe(line) for line in textwrap.wrap(self.title, 70, break_on_hyphens=False)]
        subtitle = textwrap.wrap(self.caption, 85)
        if self.steps:  # only `text` may be an expression
            text, subtitle = {"expr": f"'step ' + format({list(self.steps)}[frame], ',')"}, text
        return {"text": text, "frame": "bounds", "offset": 12} | ({"subtitle": subtitle} if subtitle else {})


@dataclass(frozen=True)
class Code:
    title: str
    lines: Sequence[Line]


@dataclass(frozen=True)
class Note:
    text: str
    warning: bool = False


Block = Figure | TextTable | Code | Note


def warnings(notes: Iterable[str]) -> Iterator[Note]:
    if text := "\n".join(dict.fromkeys(notes)):
        yield Note(text, warning=True)


@dataclass
class Section:
    """Its blocks are made when they are first wanted: a replay has to make its run again."""

    title: str
    make: Callable[[], Iterator[Block]]
    brief: bool = True
    """Whether a notebook shows it."""

    @cached_property
    def blocks(self) -> list[Block]:
        return list(self.make())


@dataclass(frozen=True)
class Page:
    title: str
    description: str | None
    facts: Mapping[str, str]
    sections: Sequence[Section]
    source: str = field(default="", repr=False)
    """The spec, as text."""
    verdict: Sequence[str] = ()
    """The main finding, which stands under the title; and then any sentences that go with it."""

    @property
    def charts(self) -> Charts:
        return Charts(self.sections)

    def write(self, path: Path) -> Path:
        """Only an earlier report is ever replaced, and only by a whole one."""
        hint = "move it away, or write the report elsewhere with `tabplan report DIR --out FILE`"
        check_replaceable(path, _SIGNATURE, hint)
        text = self._html(self.sections, self.source, _vega())
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(path) as file:
            file.write(text.encode(errors="replace"))
        return path

    def framed(self) -> str:
        """For a notebook, which stores every output: it has pictures in place of Vega, and is compressed."""
        text = self._html([section for section in self.sections if section.brief], "", None)
        packed = base64.b64encode(gzip.compress(text.encode(errors="replace"), mtime=0)).decode()
        return _templates().get_template("notebook.html").render(title=self.title, packed=packed)

    def export(self, folder: Path, format: Format) -> list[Path]:
        folder.mkdir(parents=True, exist_ok=True)
        paths = {folder / f"{name}.{format}": chart for name, chart in self.charts.items()}
        for path, chart in paths.items():
            chart.save(path, scale_factor=2 if format == "png" else 1)
        return list(paths)

    def _html(self, sections: Sequence[Section], source: str, vega: str | None) -> str:
        shown = [section for section in sections if section.blocks]
        return _templates().get_template("page.html").render(page=self, sections=shown, source=source, vega=vega)


class Charts(Mapping[str, Chart]):
    """The charts of a report, by name. A section is made only when the ones before it lack the name."""

    def __init__(self, sections: Sequence[Section]) -> None:
        self._sections = sections

    def __getitem__(self, name: str) -> Chart:
        for figure in self._figures():
            if figure.name == name:
                return finished(figure.chart).properties(title=figure.heading)
        raise KeyError(f"there is no chart `{name}`; {did_you_mean(name, self, f'there are {list(self)}')}")

    def __iter__(self) -> Iterator[str]:
        return (figure.name for figure in self._figures())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<Charts: {', '.join(self)}>"

    def _figures(self) -> Iterator[Figure]:
        return (block for section in self._sections for block in section.blocks if isinstance(block, Figure))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tabplan_spec.report.page"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        kind=lambda block: type(block).__name__,
        anchor=lambda title: re.sub(r"\W+", "-", title.lower()),
        vega_lite=_vega_lite,
        picture=_picture,
        letters=_letters,
    )
    return environment


def _letters(table: TextTable) -> int:
    """How wide a table is at least, in letters: lines break between words, but never within a figure."""
    width = 0
    for column in table.columns:
        unbroken = column.cells if column.is_numeric else " ".join(column.cells).split()
        width += 2 + max(map(len, [*column.header.split(), *unbroken]), default=0)
    return width


def _picture(chart: Chart) -> str:
    """As the address of an image. It is left as text, which compresses far better than Base64."""
    import vl_convert

    svg = vl_convert.vegalite_to_svg(_vega_lite(chart), _VEGA_LITE)
    # Most of the bytes are in marks that only carry a tooltip, and in thousandths of a pixel.
    svg = re.sub(r'<(path|line) [^>]* opacity="0"[^>]*/>|<g class="[^"]*_voronoi".*?</g>', "", svg)
    svg = re.sub(r"<path [^>]*>", lambda tag: re.sub(r"(\.\d)\d{2,}", r"\1", tag[0]), svg)
    return "data:image/svg+xml," + quote(svg, safe=" /=:,;()")


def _vega_lite(chart: Chart) -> dict[str, Any]:
    # The tests check every kind of chart against the schema, which takes longer than all the rest.
    return finished(chart).to_dict(validate=False)  # type: ignore[no-any-return]


@cache
def _vega() -> str:
    """Vega and its companions as one script. Bundling them takes a second, so the result is kept on disk."""
    file = cache_folder() / f"vega-{version('vl-convert-python')}-{_VEGA_LITE}.script"
    script: str | None = read_cached(file)
    if script is None:
        import vl_convert

        script = vl_convert.javascript_bundle(vl_version=_VEGA_LITE)  # type: ignore[call-arg]
        write_cached(file, script)
    return script
