"""What all Altair charts share: styling, colour scales, axis ticks, number labels, and data embedded as CSV.

A user's text is only ever a value in the data, a title, or an item of a scale's domain. Field names and expressions
are always ours, because Vega reads those as code.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import altair as alt
import numpy as np
import polars as pl
import polars.selectors as cs

from tabplan_spec.report.views.numbers import extent, number, spread

Chart: TypeAlias = Any
"""Any of Altair's charts: single, layered or concatenated."""

INK, MUTED, FAINT, WALL, PAPER = "#1d2530", "#5d6875", "#e6e9ed", "#39404a", "#ffffff"
BLUE, VERMILION, GREY = "#0072b2", "#d55e00", "#a3abb5"
COLOURS = (BLUE, VERMILION, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#70685c")
"""The first six are Okabe and Ito's, which stay apart under every common kind of colour blindness."""
# Each ramp darkens steadily, so that it also reads without colour.
COOL = ("#f5f8e2", "#d3eecb", "#8fd2c2", "#4aa9c6", "#2672b2", "#20478f")
WARM = ("#fff6e3", "#fee3a8", "#fdb863", "#ec7f2b", "#c04e12", "#84300c")
DIVERGING = ("#b35806", "#f1a340", "#fee0b6", "#f7f7f7", "#cfe1f2", "#6aaed6", "#2166ac")
_VIRIDIS = {"scheme": {"name": "viridis", "extent": [0.85, 0.05]}}
DARK_FROM = 0.64
"""How far along a ramp white ink reads better than black."""

# Vega looks text up in plain JavaScript objects, which have these keys already. An unseen character sets them apart.
_STAND_INS = {
    name: name + "\N{WORD JOINER}"
    for name in (
        *("constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString", "toString"),
        *("valueOf", "__proto__", "__defineGetter__", "__defineSetter__", "__lookupGetter__", "__lookupSetter__"),
    )
}

WIDTH, HEIGHT = 460, 280
_MOST_IN_LEGEND = 5
FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_LABELS = {"labelFontSize": 13, "labelColor": MUTED, "titleFontSize": 13, "titleColor": INK, "titleFontWeight": 400}
_CONFIG = {
    "font": FONT,
    "background": PAPER,
    "aria": False,  # Vega-Lite would describe each mark with an expression made from the titles
    "view": {"stroke": None},
    "axis": {**_LABELS, "gridColor": FAINT, "domainColor": GREY, "tickColor": GREY, "titlePadding": 8},
    "axisX": {"grid": False, "labelAngle": 0},
    "axisYQuantitative": {"domain": False, "ticks": False, "labelPadding": 6},
    "axisQuantitative": {"tickCount": 6},
    "axisDiscrete": {"domain": False, "ticks": False, "labelPadding": 5},
    "legend": {**_LABELS, "labelColor": INK, "labelLimit": 480, "symbolStrokeWidth": 3, "gradientThickness": 10},
    "title": {
        "fontSize": 14,
        "fontWeight": 600,
        "color": INK,
        "anchor": "start",
        "frame": "group",
        "subtitleColor": MUTED,
    },
    "text": {"fontSize": 12, "color": INK},
    "line": {"strokeWidth": 2.2, "strokeJoin": "round"},
    "concat": {"spacing": 22},
}

TIP = alt.Tooltip("tip:N")
OPTIMUM = alt.StrokeDash(
    "optimal:N",
    scale=alt.Scale(range=[[5, 4]]),
    legend=alt.Legend(title=None, orient="top", labelExpr="'optimal policy'", symbolStrokeWidth=1.4, symbolSize=300),
)
"""The dashes of the optimum's line, and its entry in the legend. No row need have the field."""


def finished(chart: Chart) -> Chart:
    return chart.properties(config=_CONFIG)


def plot(frame: pl.DataFrame) -> alt.Chart:
    """A chart of this data, carried as CSV: a third the size of JSON rows, and Altair need not walk through it."""
    frame = frame.with_columns(pl.when(cs.float().is_finite()).then(cs.float().round_sig_figs(8)))
    if texts := [name for name, kind in frame.schema.items() if kind == pl.String]:
        frame = frame.with_columns(pl.col(texts).replace(_STAND_INS))
    numbers = {name: "number" for name, kind in frame.schema.items() if kind.is_numeric()}
    return alt.Chart({"values": frame.write_csv(), "format": {"type": "csv", "parse": numbers}})


def safe(name: str) -> str:
    """A name as `plot` carries it, and as a title must have it."""
    return _STAND_INS.get(name, name)


def domain(names: Sequence[str]) -> list[str]:
    return list(map(safe, names))


def line_colours(field: str, names: Sequence[str], title: str | None) -> alt.Color:
    """Distinct colours while they last, and steps along a ramp for more. With None for a `title` there is no legend.

    The legend is in one row above the chart if that fits a narrow window, and otherwise in columns below it.
    """
    look: dict[str, Any] = {"symbolType": "stroke", "symbolOpacity": 1, "symbolSize": 300, "columnPadding": 14}
    if sum(34 + 7 * len(name) for name in names) <= 340:
        look |= {"orient": "top", "titleOrient": "left"}
    else:
        look |= {"orient": "bottom", "columns": max(460 // (36 + 6 * max(map(len, names))), 1)}
    legend = None if title is None else alt.Legend(title=safe(title) or None, **look)
    colours: dict[str, Any] = {"range": list(COLOURS[: len(names)])} if len(names) <= len(COLOURS) else _VIRIDIS
    return alt.Color(field, scale=alt.Scale(domain=domain(names), **colours), legend=legend)


def ticks(values: Any) -> alt.Axis:
    """Whole numbers get no ticks between them."""
    values = np.asarray(values, float)
    if (values[np.isfinite(values)] % 1).any():
        return alt.Axis()
    low, high = map(int, extent(values))
    if 0 < high - low <= 4:  # over so few, tickMinStep still lets halves through, which then read as whole numbers
        return alt.Axis(values=list(range(low, high + 1)), format=",d")
    return alt.Axis(tickMinStep=1, format=",d")


def numeral(value: float | None, digits: int = 4) -> str:
    """A number with a true minus sign, or a dash if it is missing."""
    return number(value, digits).replace("-", "−") or "–"


class Shading:
    """One scale of colours for the field `value`, shared by all the panels of a figure."""

    def __init__(self, title: str, low: float, high: float, stops: Sequence[str] = COOL, among: Any = ()) -> None:
        """If there are only certain values, as with actions, the legend names some `among` them and no others."""
        self.title, self.stops = title, stops
        self.among = [float(each) for each in np.unique(among) if low <= each <= high]
        self.low, self.high = (min(low, -high), max(high, -low)) if stops is DIVERGING else (low, high)
        self.digits = 3 if high - low > 0.02 * max(abs(low), abs(high)) else 6

    def fill(self, length: int) -> Any:
        places = 1 - math.floor(math.log10(self.high - self.low or 1))
        middle, is_whole = round((self.low + self.high) / 2, places), not self.low % 1 and not self.high % 1
        marks = [self.low, self.high] if is_whole and middle % 1 else [self.low, middle, self.high]
        size = max(-self.low, self.high)
        legend = alt.Legend(
            title=safe(self.title),
            gradientLength=legend_length(length),
            values=[self.among[at] for at in spread(len(self.among), _MOST_IN_LEGEND)] or marks,
            format=f",.{max(self.digits, len(str(round(size))))}~r" if 100 < size < 1e9 else f",.{self.digits}~g",
        )
        top = self.high if self.high > self.low else self.low + max(abs(self.low), 1)
        steps = np.linspace(self.low, top, len(self.stops)).tolist()
        scale = alt.Scale(domain=steps, range=list(self.stops), interpolate="lab", clamp=True)
        colour = alt.Color("value:Q", scale=scale, legend=legend)
        return alt.when("!isValid(datum.value)").then(alt.value(FAINT)).otherwise(colour)

    def ink(self) -> Any:
        """What reads best on top of the fill."""
        if self.high <= self.low:
            return alt.value(INK)
        if self.stops is DIVERGING:
            is_dark = f"abs(datum.value) > {0.8 * self.high!r}"
        else:
            is_dark = f"isValid(datum.value) && datum.value > {self.low + DARK_FROM * (self.high - self.low)!r}"
        return alt.when(is_dark).then(alt.value(PAPER)).otherwise(alt.value(INK))


def legend_length(height: int) -> int:
    """The length of a legend that, with its title, is as tall as a picture."""
    return min(max(height - 6, 70), 320)
