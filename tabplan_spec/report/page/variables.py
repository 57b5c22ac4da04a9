"""Figures over the variables of the state, or the settings of a sweep: as bars, lines or heat maps."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from tabplan_spec.core.arrays import Floats, Integers
from tabplan_spec.mdp.tables.names import written
from tabplan_spec.report.page.cells import Steps, cell_size, font_size, heat_map, plot_on, side_by_side, tiles
from tabplan_spec.report.page.html import Drawing, Figure
from tabplan_spec.report.page.lines import DOT_SIZE, LINE_WIDTH, crosshair, estimate_texts, with_widths
from tabplan_spec.report.page.style import (
    COLOURS,
    DIVERGING,
    GREY,
    HEIGHT,
    INK,
    OPTIMUM,
    PAPER,
    TIP,
    WARM,
    WIDTH,
    Chart,
    Shading,
    domain,
    line_colours,
    numeral,
    plot,
    safe,
    ticks,
)
from tabplan_spec.report.views.numbers import extent, span
from tabplan_spec.report.views.plane import Axis, Plane, axes_of
from tabplan_spec.report.views.policy_frame import PolicyFrame
from tabplan_spec.report.views.scales import Scales
from tabplan_spec.report.views.slices import Focus, Settings, Slices, ranked, sliced
from tabplan_spec.report.views.wording import PASSING_THE_OPTIMUM, sentences, shortened

_MOST_BARS = 30
_MOST_LINES = 5
_MOST_POINTS = 300
_MOST_DOTS = 60
_MOST_CELLS = 60
_MOST_POLICIES = 6
"""An action with more variables than this has only its first ones drawn."""
_PANEL_SIZE = {1: (440, 400), 2: (480, 360), 3: (320, 300), 4: (240, 240)}
"""Pixels for each of so many panels."""
_OTHER = "any other"
_MOST_SWEEP_LINES = 4
_MOST_TICKS = 10


def variable_figures(policy: PolicyFrame, focus: Focus, scales: Scales) -> Iterator[Figure]:
    title = f"Optimal {policy.value_name}"
    if policy.states.width == 1 and len(policy.states) <= _MOST_BARS:
        slices = sliced(axes_of(policy.states), focus)
        if not slices.y.name and not _is_a_quantity(slices.x):
            bars = _bars(policy, slices, scales)
            yield Figure("values", slices.titled(f"{title} and action"), bars, policy.caption, fluid=True)
            return
    policy = policy.without_terminal_states()
    slices = sliced(axes_of(policy.states), focus)
    parts = [part for part in axes_of(policy.actions) if len(part)][:_MOST_POLICIES]
    for index, part in enumerate(parts):
        name = "policy" if len(parts) == 1 else f"policy{index + 1}"
        heading = "Optimal action" if part.name == "action" else f"Optimal action: {part.name}"
        figure = _action_figure(name, slices.titled(heading), part, slices, scales)
        yield replace(figure, caption=sentences(figure.caption, policy.caption))
    if _has_lines(slices):
        yield _line_figure("values", slices.titled(title), policy.value_name, policy.values, slices, scales)
    else:
        planes = _planes(slices)
        means = {heading: plane.mean(policy.values[slices.panels[heading]]) for heading, plane in planes.items()}
        ends = scales.extent("value", list(means.values()))

        def draw() -> Chart:
            return _heat_maps(planes, means, Shading(policy.value_name, *ends()), _steps(planes), 4)

        yield Figure("values", slices.titled(title), draw, _cells_caption(planes, "mean value"))


def _action_figure(name: str, title: str, part: Axis, slices: Slices, scales: Scales) -> Figure:
    amounts = np.append(part.values.to_numpy().astype(float), np.nan) if part.is_numeric else np.zeros(0)
    is_an_amount = part.is_numeric and (_is_a_quantity(part) or len(part) > len(COLOURS))
    if is_an_amount and _has_lines(slices) and slices.x.is_numeric:
        return _line_figure(name, title, part.name, amounts[part.index], slices, scales, is_action=True)
    planes = _planes(slices)
    chosen = {heading: plane.commonest(part.index[slices.panels[heading]]) for heading, plane in planes.items()}
    steps = _steps(planes)
    if is_an_amount:
        ends = scales.extent(name, amounts[list(chosen.values())])

        def draw() -> Chart:
            low, high = ends()
            shading = Shading(part.name, low, high, DIVERGING if low < 0 < high else WARM, among=amounts)
            return _heat_maps(planes, {key: amounts[each] for key, each in chosen.items()}, shading, steps, 4)

    else:
        colours = _action_colours(part, scales)

        def draw() -> Chart:
            panels = {key: _named_cells(part, plane, chosen[key], steps, *colours()) for key, plane in planes.items()}
            return side_by_side(panels, 4)

    return Figure(name, title, draw, _cells_caption(planes, "commonest action"))


def _is_a_quantity(axis: Axis) -> bool:
    """The numbers of a listed `state` or `action` are most often only names."""
    return axis.is_numeric and axis.name not in ("state", "action")


def _has_lines(slices: Slices) -> bool:
    return not slices.y.name or (slices.x.is_numeric and len(slices.y) <= _MOST_LINES < len(slices.x))


def _planes(slices: Slices) -> dict[str, Plane]:
    count = len(slices.panels)
    return slices.planes(_MOST_CELLS // min(count, 2) if len(slices.y) > _MOST_LINES else _PANEL_SIZE[count][0] // 2)


def _steps(planes: dict[str, Plane]) -> Steps:
    return cell_size(next(iter(planes.values())), *_PANEL_SIZE[len(planes)])


def _cells_caption(planes: dict[str, Plane], summary: str) -> str:
    is_exact = all(plane.is_exact for plane in planes.values())
    is_full = all(np.bincount(plane.cell, minlength=plane.size).all() for plane in planes.values())
    return sentences(
        "" if is_exact else f"Neighbouring states share a cell, which shows their {summary}.",
        "" if is_full else "A cell is blank where there is no such state, or a terminal one.",
    )


def _action_colours(action: Axis, scales: Scales) -> Callable[[], tuple[np.ndarray, alt.Scale]]:
    """For each action, and then for none, its name in the legend. Only the commonest get a colour of their own."""
    uses = np.bincount(action.index[action.index >= 0], minlength=len(action))
    commonest = np.sort(np.argsort(-uses, kind="stable")[: len(COLOURS)])
    named = replace(action, values=action.values.gather(commonest)).labels()
    shared = scales.names(f"action {action.name}", named)

    def colours() -> tuple[np.ndarray, alt.Scale]:
        coloured, keys = shared()[: len(COLOURS)], np.full(len(action) + 1, _OTHER, object)
        keys[commonest] = [name if name in coloured else _OTHER for name in named]
        rest = [_OTHER] if _OTHER in keys[:-1] else []
        return keys, alt.Scale(domain=domain(coloured) + rest, range=[*COLOURS[: len(coloured)], *[GREY] * len(rest)])

    return colours


def _named_cells(
    action: Axis, plane: Plane, chosen: Integers, steps: Steps, keys: np.ndarray, scale: alt.Scale
) -> Chart:
    cells = np.flatnonzero(chosen >= 0)
    texts = list(map(written, action.values.gather(chosen[cells])))
    tip = [f"{place}\n{action.name} {text}" for place, text in zip(plane.places(cells), texts, strict=True)]
    base = plot_on(plane, plane.frame(cells, key=keys[chosen[cells]].tolist(), text=texts, tip=tip), steps)
    key = alt.Legend(title=None, orient="top", columns=4, symbolType="square", symbolStrokeWidth=0)
    chart: Chart = tiles(base, steps).encode(color=alt.Color("key:N", scale=scale, legend=key), tooltip=TIP)
    if size := font_size(texts, steps):
        chart += base.mark_text(fontSize=size, color=PAPER, fontWeight=600).encode(text="text:N", tooltip=TIP)
    return chart


def _bars(policy: PolicyFrame, slices: Slices, scales: Scales) -> Drawing:
    states = slices.panels[""]
    values, chosen = policy.values[states], policy.action.index[states]
    colours, ends = _action_colours(policy.action, scales), scales.extent("value", np.append(values, 0))
    actions = [*policy.action.labels(), "terminal"]
    names = list(map(written, slices.x.values.gather(slices.x.index[states])))
    texts = [f"{numeral(value)}  ·  {shortened(actions[at], 30)}" for value, at in zip(values, chosen, strict=True)]

    def draw() -> Chart:
        keys, scale = colours()
        frame = pl.DataFrame({"state": names, "value": values, "key": keys[chosen].tolist(), "text": texts})
        base = plot(frame).encode(
            alt.Y("state:N", title=None, scale=alt.Scale(domain=domain(names)), axis=alt.Axis(labelColor=INK))
        )
        lengths = alt.Scale(domain=ends(), nice=True)
        bars = base.mark_bar(cornerRadiusEnd=2, height={"band": 0.75}).encode(
            alt.X("value:Q", title=policy.value_name, scale=lengths), alt.Color("key:N", scale=scale, legend=None)
        )
        labels = base.mark_text(align="left", dx=8, fontSize=13, x="width").encode(text="text:N")
        return (bars + labels).properties(width=WIDTH, height=30 * len(names))

    return draw


def _line_figure(
    name: str, title: str, quantity: str, values: Floats, slices: Slices, scales: Scales, *, is_action: bool = False
) -> Figure:
    if not (axis := slices.x).is_numeric:
        slices = replace(slices, x=Axis.counting(f"{axis.name}, in the order listed", len(axis), axis.index))
    numbers = slices.x.values.to_numpy()
    planes, shown = slices.planes(_MOST_POINTS), values[slices.states]
    plane = next(iter(planes.values()))  # they all have the same axes
    across, up = scales.extent("across", numbers[slices.x.index[slices.states]]), scales.extent(name, shown)
    series = scales.names("series", plane.labels[1])

    def draw() -> Chart:
        x_scale = alt.Scale(domain=across(), zero=False, nice=False)
        y_scale = alt.Scale(domain=up(), zero=False, nice=True)
        x = alt.X("at:Q", title=safe(slices.x.name), scale=x_scale, axis=ticks(numbers))
        y = alt.Y("value:Q", title=safe(quantity), scale=y_scale, axis=ticks(shown))
        colour, panels = line_colours("name:N", series(), plane.y.name or None), dict[str, Chart]()
        is_sparse = plane.shape[0] <= _MOST_DOTS
        for key, each in planes.items():
            rows = _points(each, values[slices.panels[key]], quantity, is_action)
            base = plot(with_widths(rows.drop("place", "text"), "value")).encode(x, colour)
            line = base.mark_line(interpolate="step" if is_action and not is_sparse else "linear")
            layers = [line.encode(y, LINE_WIDTH)]
            if is_sparse:
                layers.append(base.mark_circle(opacity=1).encode(y, DOT_SIZE))
            if not each.is_exact:
                layers.insert(0, base.mark_area(opacity=0.2).encode(alt.Y("low:Q", title=safe(quantity)), y2="high:Q"))
            chart = alt.layer(*layers, crosshair(rows, x, f"nearest{len(panels)}"))
            panels[key] = chart.properties(width=WIDTH if len(planes) == 1 else 240, height=HEIGHT)
        return side_by_side(panels, 4)

    pooled = f"{'commonest action in' if is_action else 'mean of'} each {plane.block[0]:,} states"
    caption = sentences(
        "" if plane.is_exact else f"The line is the {pooled}, and the band their range.",
        "Infinite values are left out." if np.isinf(shown).any() else "",
    )
    return Figure(name, title, draw, caption, fluid=len(planes) == 1)


def _points(plane: Plane, values: Floats, quantity: str, is_action: bool) -> pl.DataFrame:
    """A row for each cell. The mean of several actions may be no action at all, so of those it has the commonest."""
    numbers, value = plane.x.values.to_numpy()[plane.x.index], pl.col("value")
    rows = pl.DataFrame({"cell": plane.cell, "at": numbers, "value": values})
    middle = (pl.col("at").min() + pl.col("at").max()) / 2
    rows = rows.with_columns(middle.over(pl.col("cell") % plane.shape[0])).filter(value.is_finite())
    usual = value.mode().min() if is_action else value.mean()
    rows = rows.group_by("cell").agg(pl.col("at").first(), usual, low=value.min(), high=value.max()).sort("cell")
    down, across = np.divmod(rows["cell"].to_numpy(), plane.shape[0])
    names, places = pl.Series(plane.labels[1]).gather(down), pl.Series(plane.x.places(plane.block[0])).gather(across)
    texts = [
        (f"{plane.y.name} = {name}: " if plane.y.name else "") + f"{quantity} {span(ends, partial(numeral, digits=6))}"
        for name, *ends in zip(names, rows["low"], rows["high"], strict=True)
    ]
    return rows.drop("cell").with_columns(name=names, place=places, text=pl.Series(texts, dtype=pl.String))


def sweep_figures(quantity: str, points: Sequence[Settings], figures: pl.DataFrame, focus: Focus) -> Iterator[Figure]:
    """`figures` has a row for each point: `mean`, and perhaps `agent`, `low`, `high` and `optimum`."""
    axes = [Axis.of(pl.Series(name, [written(point[name]) for point in points])) for name in points[0]]
    free = [axis.name for axis in ranked(axes, focus) if len(axis) > 1 and axis.name not in focus.at]
    if not free:
        return
    drawn = list(focus.axes or free)
    has_agents = "agent" in figures.columns and figures["agent"].n_unique() > 1
    if has_agents:
        axes.append(Axis.of(figures["agent"].alias("agent_" if "agent" in points[0] else "agent")))
        drawn = [*drawn[:2], axes[-1].name]
    slices = sliced(axes, replace(focus, axes=tuple(drawn)))
    whose = f" of {figures['agent'][0]}" if "agent" in figures.columns and not has_agents else ""
    title = slices.titled(f"{quantity[:1].upper()}{quantity[1:]}{whose} across the sweep")
    if len(slices.panels) == 1 and (len(slices.y) <= _MOST_SWEEP_LINES or (has_agents and len(drawn) == 2)):
        bars = "Bars are 95% intervals." if "low" in figures.columns and figures["low"].count() else ""
        has_optimum = "optimum" in figures.columns and figures["optimum"].count()
        caption = sentences(bars, PASSING_THE_OPTIMUM if has_optimum else "")
        yield Figure("sweep", title, _sweep_lines(quantity, slices, figures), caption, fluid=True)
        return
    means, planes = figures["mean"].to_numpy().astype(float), slices.planes(_MOST_CELLS)
    shading = Shading(quantity, *extent(means[slices.states]))
    values = {key: plane.mean(means[slices.panels[key]]) for key, plane in planes.items()}
    steps = cell_size(next(iter(planes.values())), 760 if len(planes) == 1 else 440, 360)
    yield Figure("sweep", title, _heat_maps(planes, values, shading, steps, 2))


def _sweep_lines(quantity: str, slices: Slices, figures: pl.DataFrame) -> Chart:
    (rows,), across, series = slices.panels.values(), slices.x, slices.y
    at, names = across.values.gather(across.index[rows]), series.labels()
    frame = figures[rows].with_columns(
        at=at,
        place=pl.Series(across.places(1)).gather(across.index[rows]),
        name=pl.Series(names).gather(series.index[rows]),
        aside=3 * (series.index[rows] - (len(names) - 1) / 2),  # in pixels, so that no interval hides another
    )
    frame = frame.drop("agent", strict=False)[np.argsort(series.index[rows], kind="stable")]
    colour = line_colours("name:N", names, "" if series.name == "agent" else series.name or None)
    base = plot(with_widths(frame.drop("place"), "mean", usual=2.2 if across.is_numeric else 0.8)).encode(
        x := _across(across)
    )

    def up(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title=quantity, scale=alt.Scale(zero=False))

    layers: list[Chart] = [base.mark_line().encode(up("mean"), colour, LINE_WIDTH)]
    if "low" in frame.columns and frame["low"].count():
        layers.append(
            base.mark_rule(strokeWidth=2, xOffset=alt.expr("datum.aside")).encode(up("low"), colour, y2="high:Q")
        )
    if "optimum" in frame.columns and frame["optimum"].count():
        layers.append(base.mark_line(strokeWidth=1.4, color=INK).encode(up("optimum"), OPTIMUM, detail="name:N"))
    if len(across) <= _MOST_DOTS:
        layers.append(base.mark_circle(opacity=1).encode(up("mean"), colour, DOT_SIZE))
    prefix = "" if series.name in ("", "agent") else f"{series.name} = "
    texts = estimate_texts(frame.with_columns(name=prefix + pl.col("name").replace("", quantity)))
    return alt.layer(*layers, crosshair(texts, x)).properties(width=WIDTH, height=HEIGHT)


def _across(axis: Axis) -> alt.X:
    """Values that go up by factors, as step sizes do, get a logarithmic scale."""
    if not axis.is_numeric:
        return alt.X("at:N", title=safe(axis.name), scale=alt.Scale(domain=domain(axis.labels())))
    values = axis.values.to_numpy()
    above = values[values > 0]
    is_geometric = values[0] >= 0 and len(above) > 2 and above[-1] >= 16 * above[0] and np.median(above) < above[-1] / 3
    scale: dict[str, Any] = {"zero": False}
    if is_geometric:
        scale = {"type": "log"} if values[0] else {"type": "symlog", "constant": float(above[0])}
    guide = ticks(values)
    if len(values) <= _MOST_TICKS:
        guide = alt.Axis(values=values.tolist(), format=",.6~r", labelOverlap="greedy")
    title = f"{axis.name} (log scale)" if is_geometric else safe(axis.name)
    return alt.X("at:Q", title=title, scale=alt.Scale(nice=False, padding=12, **scale), axis=guide)


def _heat_maps(
    planes: dict[str, Plane], values: dict[str, Floats], shading: Shading, steps: Steps, columns: int
) -> Chart:
    panels = {title: alt.layer(*heat_map(plane, values[title], shading, steps)) for title, plane in planes.items()}
    return side_by_side(panels, columns)
