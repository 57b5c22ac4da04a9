"""Nodes and curved edges at given pixels: what the transition graph and the search tree are both drawn with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from tabplan_spec.report.page.style import BLUE, GREY, INK, MUTED, PAPER, TIP, Chart, plot

_LETTER, _LINE, _MARGIN = 6.6, 15, 8
_PALE_BLUE = "#e3f0f8"
_HEAD = "M0,0L0.8,2L-0.8,2Z"


@dataclass
class Node:
    """A rounded box with text in it. Places are complex numbers: pixels across, and down."""

    text: str
    tip: str = ""
    at: complex = 0j
    fill: str = PAPER
    outline: str = INK
    ink: str = INK

    @property
    def half(self) -> complex:
        lines = self.text.split("\n")
        height = _LINE * len(lines) + 12
        return complex(max(_LETTER * max(map(len, lines)) + 20, height), height) / 2

    def covers(self, points: np.ndarray) -> np.ndarray:
        """For each point, whether it is in the box, whose corners are taken off, or all but touches it."""
        ways, half = points - self.at, self.half + 1 + 1j
        return np.asarray((ways.real / half.real) ** 4 + (ways.imag / half.imag) ** 4 < 1)


def label_half(text: str) -> complex:
    """Half the size of the text on an edge."""
    return 3 + 3.5 * len(text) + 8j


def state_node(text: str, tip: str) -> Node:
    return Node(text, tip, fill=INK, ink=PAPER)


def action_node(text: str, tip: str, is_best: bool) -> Node:
    return Node(text, tip, fill=_PALE_BLUE, outline=BLUE) if is_best else Node(text, tip, outline=GREY)


@dataclass(frozen=True)
class Edge:
    points: Sequence[complex]
    colour: str
    width: float
    text: str = ""
    has_head: bool = True
    label_at: complex | None = None
    """Where the text stands; by default, on the middle point."""

    @property
    def label_place(self) -> complex:
        return self.points[len(self.points) // 2] if self.label_at is None else self.label_at


def network(nodes: Sequence[Node], edges: Sequence[Edge], curve: Any) -> Chart:
    extents = [(node.at, node.half) for node in nodes]
    extents += [(at, 4 + 4j) for edge in edges for at in edge.points]
    extents += [(edge.label_place, label_half(edge.text)) for edge in edges]
    corners = np.array([at + side * half for at, half in extents for side in (-1, 1)])
    origin = complex(corners.real.min(), corners.imag.min()) - _MARGIN * (1 + 1j)

    def drawn(rows: list[dict[str, Any]]) -> alt.Chart:
        placed = [{**row, "x": (row["at"] - origin).real, "y": (row["at"] - origin).imag} for row in rows]
        frame = pl.DataFrame([{key: value for key, value in row.items() if key != "at"} for row in placed])
        return plot(frame.with_columns(pl.col("x", "y").round(1))).encode(
            alt.X("x:Q", scale=None), alt.Y("y:Q", scale=None)
        )

    layers, colour = [], alt.Color("colour:N", scale=None)
    points = [
        {"at": at, "edge": index, "order": order, "colour": edge.colour, "width": float(edge.width)}
        for index, edge in enumerate(edges)
        for order, at in enumerate(edge.points)
    ]
    if points:
        lines = drawn(points).mark_line(interpolate=curve)
        layers.append(lines.encode(colour, alt.Size("width:Q", scale=None), detail="edge:N", order="order:Q"))
    if heads := [_head(edge) for edge in edges if edge.has_head]:
        marks = drawn(heads).mark_point(shape=_HEAD, filled=True, size=110, opacity=1)
        layers.append(marks.encode(colour, alt.Angle("angle:Q", scale=None)))
    if labels := [{"at": edge.label_place, "text": edge.text} for edge in edges if edge.text]:
        for halo in ({"stroke": PAPER, "strokeWidth": 6, "strokeJoin": "round"}, {}):
            layers.append(drawn(labels).mark_text(color=MUTED, **halo).encode(text="text:N"))  # type: ignore[arg-type]

    boxes = drawn([_box(node, origin) for node in nodes]).mark_rect(cornerRadius=13, strokeWidth=1.2)
    styles = alt.Fill("fill:N", scale=None), alt.Stroke("outline:N", scale=None)
    layers.append(boxes.encode(*styles, TIP, x2="right:Q", y2="bottom:Q"))
    words = drawn([row for node in nodes for row in _words(node)]).mark_text(fontSize=12.5)
    layers.append(words.encode(colour, TIP, text="text:N"))
    size = complex(corners.real.max(), corners.imag.max()) - origin + _MARGIN * (1 + 1j)
    return alt.layer(*layers).properties(width=round(size.real), height=round(size.imag))


def _head(edge: Edge) -> dict[str, Any]:
    way = edge.points[-1] - edge.points[-min(3, len(edge.points))]
    angle = round(math.degrees(math.atan2(way.real, -way.imag))) % 360
    return {"at": edge.points[-1] + 2 * way / (abs(way) or 1), "angle": angle, "colour": edge.colour}


def _box(node: Node, origin: complex) -> dict[str, Any]:
    far = node.at + node.half - origin
    look = {"fill": node.fill, "outline": node.outline, "tip": node.tip or node.text}
    return {"at": node.at - node.half, "right": far.real, "bottom": far.imag, **look}


def _words(node: Node) -> list[dict[str, Any]]:
    lines = node.text.split("\n")
    top = node.at + 1j * (1 - _LINE * (len(lines) - 1) / 2)
    look = {"colour": node.ink, "tip": node.tip or node.text}
    return [{"at": top + 1j * _LINE * index, "text": line, **look} for index, line in enumerate(lines)]
