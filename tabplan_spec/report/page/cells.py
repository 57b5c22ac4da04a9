"""A plane of states as a chart of coloured cells; on a map, with its walls, letters and the policy's arrows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import altair as alt
import numpy as np
import polars as pl

from tabplan_spec.core.arrays import Floats, Integers, Mask
from tabplan_spec.mdp.tables.grid import FLOOR, MOVES, Map
from tabplan_spec.report.page.html import Figure
from tabplan_spec.report.page.style import PAPER, TIP, WALL, Chart, Shading, domain, numeral, plot, safe
from tabplan_spec.report.views.plane import Axis, Plane, axes_of, map_axes
from tabplan_spec.report.views.policy_frame import PolicyFrame
from tabplan_spec.report.views.scales import Scales
from tabplan_spec.report.views.slices import Focus, sliced
from tabplan_spec.report.views.wording import sentences

Steps = tuple[int, int]
"""The width and the height of a cell in pixels, which Vega calls the steps of its scales."""
ARROW = "M0,-1L0.62,-0.1L0.14,-0.24L0.14,1L-0.14,1L-0.14,-0.24L-0.62,-0.1Z"
ANGLES = {name: round(math.degrees(math.atan2(right, -down))) % 360 for name, (down, right) in MOVES.items()}
DEGREES = alt.Angle("angle:Q", scale=None)
UNWRITTEN_MAP = "T marks a terminal state, and a black cell cannot be reached."
_GOOD, _BAD = "#ffd75e", "#e9b7ad"
_MOST_CELLS = 110
_MOST_LETTERS = 300
_ARROW_PIXELS = 22


def cell_size(plane: Plane, width: int, height: int) -> Steps:
    """In whole pixels, for a picture of at most this size."""
    across, down = max(width // plane.shape[0], 2), max(height // plane.shape[1], 2)
    return (min(across, down, 96),) * 2 if plane.is_map else (min(across, 90), min(down, 48))


def plot_on(plane: Plane, frame: pl.DataFrame, steps: Steps, *, axes: bool = True) -> alt.Chart:
    across, down = map(domain, plane.labels)
    x_axis = _axis(plane.x.name, across, steps[0], 16 + 8 * min(max(map(len, across)), 14)) if axes else None
    y_axis = _axis(plane.y.name, down, steps[1], 22) if axes else None
    band = {"type": "band", "paddingInner": 0, "paddingOuter": 0}
    x = alt.X("x:O", scale={**band, "domain": across}, axis=x_axis)
    y = alt.Y("y:O", scale={**band, "domain": down, "reverse": plane.rises}, axis=y_axis)
    return plot(frame).encode(x, y).properties(width=steps[0] * len(across), height=steps[1] * len(down))


def _axis(name: str, labels: Sequence[str], step: int, gap: int) -> alt.Axis:
    """Its labels are at least `gap` pixels apart."""
    every = next(each for each in (1, 2, 5, 10, 20, 50, len(labels) * gap) if each * step >= gap)
    return alt.Axis(title=safe(name) or None, values=list(labels[::every]), labelLimit=130)


def tiles(base: alt.Chart, steps: Steps) -> Chart:
    return base.mark_rect(invalid=None, stroke=PAPER, strokeWidth=1, strokeOpacity=0.7 * (min(steps) >= 12))


def font_size(texts: Sequence[str], steps: Steps) -> float:
    """The size in which all these fit a cell; 0 if that is too small to read."""
    size = min((steps[0] - 4) / (0.56 * max(map(len, texts), default=1)), steps[1] * 0.7, 13)
    return round(size, 1) if size >= 8.5 else 0


def heat_map(plane: Plane, values: Floats, shading: Shading, steps: Steps, actions: Sequence[str] = ()) -> list[Chart]:
    """Its layers: the cells, and their numbers if those fit. A cell is left empty where its value is nan.

    `values` and any `actions` have an item for each cell. With actions, each number leaves space for an arrow above.
    """
    cells = np.flatnonzero(~np.isnan(values))
    texts = [numeral(value, shading.digits) for value in values[cells].tolist()]
    tip = [
        f"{place}\n{shading.title} {numeral(values[cell], 6)}" + (f"\n{actions[cell]}" if actions else "")
        for place, cell in zip(plane.places(cells), cells.tolist(), strict=True)
    ]
    base = plot_on(plane, plane.frame(cells, value=values[cells], text=texts, tip=tip), steps)
    layers = [tiles(base, steps).encode(color=shading.fill(steps[1] * plane.shape[1]), tooltip=TIP)]
    if (size := font_size(texts, steps)) and (not actions or steps[0] >= 40):
        labels = base.mark_text(fontSize=size, dy=0.3 * steps[1] if actions else 0)
        layers.append(labels.encode(text="text:N", color=shading.ink(), tooltip=TIP))
    return layers


def side_by_side(panels: dict[str, Chart], columns: int) -> Chart:
    if list(panels) == [""]:
        return panels[""]
    titled = [chart.properties(title=title) for title, chart in panels.items()]
    return alt.concat(*titled, columns=columns)


def terrain(plane: Plane, grid: Map | None, terminal: Mask) -> pl.DataFrame:
    """A row for each cell that has a letter, or that is covered in some share by ground on which no agent acts.

    Where no map was written, it is drawn from the plane's states, of which some are `terminal`.
    """
    everywhere = plane.cell_at(*np.indices((len(plane.y), len(plane.x)))[::-1])
    area = np.bincount(everywhere.ravel())
    ground = np.full(plane.size, WALL)
    letters, rewards = np.full((2, plane.size), "", object)
    if grid is None:
        is_state = np.zeros(everywhere.shape, bool)
        is_state[plane.y.index, plane.x.index] = True
        clear = np.bincount(everywhere[is_state], minlength=plane.size)
        ends = np.setdiff1d(plane.cell[terminal], plane.cell[~terminal])  # under a horizon, a cell has several states
        if plane.is_exact and len(ends) <= _MOST_LETTERS:
            letters[ends] = "T"
    else:
        cell, clear = everywhere[: len(grid.cells), : grid.cells.shape[1]], np.zeros(plane.size, int)
        for index, (letter, meaning) in list(enumerate(zip(grid.letters, grid.cell_types, strict=True)))[1:]:
            counts = np.bincount(cell[grid.cells == index], minlength=plane.size)
            if meaning.to or meaning.terminal:
                is_bad = meaning.reward < 0 or (meaning.to and not meaning.reward)
                ground[2 * counts > area] = _BAD if is_bad else _GOOD
            else:
                clear += counts
            if letter != FLOOR and np.count_nonzero(counts) <= _MOST_LETTERS:
                letters[counts > 0] = letter
                rewards[counts > 0] = _reward_label(meaning.reward, grid.costs)
    cells = np.flatnonzero((clear < area) | (letters != ""))
    texts, labels = (pl.Series(each[cells].tolist(), dtype=pl.String) for each in (letters, rewards))
    return plane.frame(
        cells, cover=(1 - clear / area)[cells].round(2), ground=ground[cells], letter=texts, reward=labels
    )


def _reward_label(reward: float, costs: bool) -> str:
    if not reward:
        return ""
    if costs:
        return f"cost {numeral(-reward, 3)}"
    return f"+{numeral(reward, 3)}" if reward > 0 else numeral(reward, 3)


def terrain_layers(base: alt.Chart, steps: Steps) -> list[Chart]:
    """`base` holds the rows of `terrain`. On open ground a letter keeps to the corner, if the cell has one to spare."""
    step, is_large = steps[0], steps[0] >= 36
    lettered = base.transform_filter("datum.letter != ''")
    covered, open_ = (lettered.transform_filter(f"datum.cover {test} 1") for test in ("==", "<"))
    corner, size = -round(step * 0.3) * (step >= 26), max(min(step * 0.24, 12), 10)
    lift = alt.expr(f"datum.reward != '' ? {-0.13 * step * is_large} : 1")
    layers = [
        base.transform_filter("datum.cover > 0").mark_rect(
            fill=alt.expr("datum.ground"), opacity=alt.expr("datum.cover")
        ),
        open_.mark_circle(color=PAPER, size=(size + 4) ** 2, xOffset=corner, yOffset=corner, opacity=1),
        open_.mark_text(dx=corner, dy=corner + 1, fontSize=size, fontWeight=700).encode(text="letter:N"),
        covered.mark_text(dy=lift, fontSize=max(min(step * 0.4, 20), 9), fontWeight=700).encode(text="letter:N"),
    ]
    if is_large:
        layers.append(covered.mark_text(dy=0.22 * step, fontSize=size).encode(text="reward:N"))
    return layers


def grid_figure(policy: PolicyFrame, grid: Map | None, focus: Focus, width: int, scales: Scales) -> Figure | None:
    """None if the states are not the cells of a map, or the reader has asked for another view of them."""
    axes = axes_of(policy.states)
    sides = map_axes(axes, policy.action.labels(), policy.kind, [grid])
    if sides is None or focus.axes or set(focus.at) - {"period"}:
        return None
    periods = [axis for axis in axes if axis.name == "period"]
    drawn = tuple(axis.name for axis in (*sides, *periods) if axis.name not in focus.at)
    slices = sliced([*sides, *periods], replace(focus, axes=drawn))
    shown = slices.states
    ends = scales.extent("value", policy.values[shown[policy.action.index[shown] >= 0]])
    is_alone = len(slices.panels) == 1
    planes = slices.planes(_MOST_CELLS if is_alone else _MOST_CELLS // 2, is_map=True)
    plane = next(iter(planes.values()))  # they all have the same axes
    steps = cell_size(plane, *(width, width * 5 // 8) if is_alone else (520, 360))

    def draw() -> Chart:
        shading = Shading(policy.value_name, *ends())
        panels = {key: _panel(policy, slices.panels[key], each, grid, shading, steps) for key, each in planes.items()}
        return side_by_side(panels, 2)

    caption = "An arrow is a best move; others may be as good."
    if _cells_to_an_arrow(steps) > 1 or not plane.is_exact:
        caption = "An arrow is the commonest best move around it."
    if not plane.is_exact:
        caption += f" Each square is the mean of {plane.block[0]} × {plane.block[1]} cells, darkened by its walls."
    title = slices.titled(f"Optimal {policy.value_name} and policy")
    caption = sentences(caption, policy.caption if policy.is_random else "", "" if grid else UNWRITTEN_MAP)
    return Figure("grid", title, draw, caption)


def _panel(
    policy: PolicyFrame, states: Integers, plane: Plane, grid: Map | None, shading: Shading, steps: Steps
) -> Chart:
    step, values, moves = steps[0], policy.values[states], policy.action.index[states]
    means, names = plane.mean(values), [*policy.action.labels(), "terminal"]
    layers = heat_map(plane, means, shading, steps, [names[move] for move in plane.commonest(moves).tolist()])
    shared = _cells_to_an_arrow(steps)
    chosen = _in_squares(plane, shared).commonest(moves)
    cells = np.flatnonzero((chosen >= 0) & np.isfinite(means))
    angles = np.array([ANGLES.get(name, 0) for name in names])[chosen[cells]]
    has_numbers = len(layers) > 1
    length, lift = (step * 0.36, step * 0.08) if has_numbers else (min(step * shared * 0.58, 22), 0)
    arrows = plot_on(plane, plane.frame(cells, angle=angles, value=means[cells]), steps)
    arrows = arrows.mark_point(shape=ARROW, filled=True, size=length**2, opacity=0.9, yOffset=-lift)
    layers.append(arrows.encode(angle=DEGREES, color=shading.ink()))
    return alt.layer(*layers, *terrain_layers(plot_on(plane, terrain(plane, grid, moves < 0), steps), steps))


def _cells_to_an_arrow(steps: Steps) -> int:
    return 1 if steps[0] >= 14 else math.ceil(_ARROW_PIXELS / steps[0])


def _in_squares(plane: Plane, shared: int) -> Plane:
    """The plane with each state moved to the middle of its square of cells, which are too small for an arrow each."""

    def moved(axis: Axis) -> Axis:
        side = shared * plane.block[0]
        return replace(axis, index=np.minimum(axis.index // side * side + side // 2, len(axis) - 1))

    return replace(plane, x=moved(plane.x), y=moved(plane.y))
