"""The replay: some agents' first runs side by side, in one chart whose parameter `frame` picks the step.

A row of data is a cell, and each of its fields is a string with two characters for each frame. That is a tenth the size
of a row for each cell and frame, and a new frame costs the browser only as much as there are cells.
"""

import math
import string
from collections.abc import Iterator, Sequence

import altair as alt
import numpy as np
import polars as pl

from tabplan_spec.core.arrays import Floats
from tabplan_spec.experiment import Arm, Results
from tabplan_spec.interpreter.checks.compatibility import needs_table
from tabplan_spec.interpreter.trace import Trace
from tabplan_spec.mdp import Mdp
from tabplan_spec.report.page.cells import (
    ANGLES,
    ARROW,
    DEGREES,
    Steps,
    cell_size,
    plot_on,
    terrain,
    terrain_layers,
    tiles,
)
from tabplan_spec.report.page.html import Block, Figure, Note
from tabplan_spec.report.page.style import (
    COOL,
    INK,
    MUTED,
    PAPER,
    TIP,
    VERMILION,
    WARM,
    Chart,
    Shading,
    legend_length,
    numeral,
    plot,
    safe,
)
from tabplan_spec.report.page.visits import visits_figure
from tabplan_spec.report.views.numbers import extent
from tabplan_spec.report.views.replay import MAIN_MOVES, Recording, frame_steps, record
from tabplan_spec.report.views.wording import reward_name, sentences, shortened, value_name
from tabplan_spec.spec import slots

MOST_REPLAYS = 4
_MOST_FRAMES = 1_000
_MOST_BYTES = 1_500_000
_WORK = 150_000_000
"""Steps and updates made again for one agent: about a second."""
_PAIRS_READ = 40_000_000
_SECONDS = 8.0
"""For agents that think so long over a step that no count of steps would do."""
_SCREEN = 1080, 560
"""The pixels that a 720p projector has left beside the legend and below the controls."""
_MARGIN, _AXIS = 40, 45
"""Pixels round a panel for its titles, and for its axes if it has any."""
_DIGITS = string.ascii_letters + string.digits + "-_"
_NONE = len(_DIGITS) ** 2 - 1
_TIED_ARROW = "M0,-1.3L0.42,-0.62L0.1,-0.7L0.1,0.1L-0.1,0.1L-0.1,-0.7L-0.42,-0.62Z"
_WEDGE = "M0,0L-1,-1L1,-1Z"


class _Layout:
    """The size of a cell and the scales of colour, which all the runs share."""

    def __init__(self, runs: Sequence[Recording], has_bonus: bool, title: str) -> None:
        self.is_stacked = has_bonus and len(runs) > 1
        """Tau is below each run's values. A run on its own has it beside them."""
        sizes = {columns: self._steps(runs, columns, has_bonus) for columns in range(len(runs), 0, -1)}
        self.columns = max(sizes, key=lambda columns: math.prod(sizes[columns]))
        self.steps = sizes[self.columns]
        height = self.steps[1] * max(run.plane.shape[1] for run in runs)
        self.legend_height = height // 2 - 20 if has_bonus and not self.is_stacked else height
        values = np.concatenate([frame.values for run in runs for frame in run.frames])
        self.values = Shading(title, *extent(values)) if np.isfinite(values).any() else None
        longest = max(extent([frame.tau for frame in run.frames])[1] for run in runs)
        self.longest = max(longest, 1.0) if has_bonus else None
        """The greatest tau, if tau is shown."""

    def _steps(self, runs: Sequence[Recording], columns: int, has_bonus: bool) -> Steps:
        """The largest cells with which all the panels, in so many columns, are on the screen at once."""
        across = columns * (2 if has_bonus and not self.is_stacked else 1)
        down = math.ceil(len(runs) / columns) * (2 if self.is_stacked else 1)
        margin = _MARGIN + (0 if runs[0].plane.is_map else _AXIS)
        width, height = _SCREEN[0] // across - margin, _SCREEN[1] // down - margin
        return min(cell_size(run.plane, width, height) for run in runs)


def replay(results: Results, arms: Sequence[Arm]) -> Iterator[Block]:
    firsts = {row["arm"]: row for row in results.runs.filter(run=0).to_dicts()}
    recorded, runs, bonuses, limits = [], [], [], []
    for arm in arms:
        spec, first = results.spec_at(arm), firsts[arm.index]
        agent = spec.agents[arm.agent]
        mdp = Mdp.from_spec(spec)
        if isinstance(agent.act, slots.Custom) and arm.agent not in spec.files.custom_agents:
            yield Note(f"{arm.name} is a program's own agent, so only that program can replay it.")
        elif (
            first["real_steps"] and not mdp.simulator and (mdp.lists_every_state or needs_table(agent, spec.experiment))
        ):
            recorded.append(arm)
            runs.append(Recording(Trace(spec, arm.agent), first["real_steps"]))
            bonuses.append(agent.kappa)
            affordable = _WORK * first["real_steps"] // (first["real_steps"] + first["updates"])
            affordable = _MOST_FRAMES if isinstance(agent.act, slots.LookAhead | slots.Custom) else max(affordable, 1)
            if affordable < first["real_steps"]:
                limits.append(affordable)
    if not runs:
        if any(first["real_steps"] for first in firsts.values()):
            yield Note("These agents never list the MDP's states, so there is no map on which to replay a run.")
        return
    arms, longest = recorded, max(run.length for run in runs)
    has_bonus = any(run.trace.compiled.config.agent.uses_tau for run in runs)
    length = min([longest, *limits])
    changes = sorted({step for arm in arms for step in arm.changes})
    steps = record(runs, frame_steps(length, changes, _frame_count(runs, has_bonus)), _SECONDS)
    for arm, run in zip(arms, runs, strict=True):
        if steps[-1] >= run.length and not math.isclose(run.frames[-1].total, firsts[arm.index]["total_reward"]):
            why = "it thinks for a set time, or was run by another release"
            yield Note(f"Made again, the run of {arm.name} went differently from the stored one: {why}.", warning=True)
    layout = _Layout(runs, has_bonus, f"estimated {value_name(arms[0].costs)}")
    panels = [_column(*each, layout) for each in zip(arms, runs, bonuses, strict=True)]
    chart = alt.concat(*panels, columns=layout.columns).properties(
        params=[alt.VariableParameter(name="frame", value=len(steps) - 1)]
    )
    caption = _caption(runs[0], layout, any(bonuses))
    for arm, run in zip(arms, runs, strict=True):
        caption += "".join(f" For {arm.name}, {key} is {text}." for key, text in run.trace.formulas.items())
    if steps[-1] < longest:
        caption += f" It shows the first {steps[-1]:,} steps of {longest:,}."
    yield Figure("replay", "The first run", chart, caption, steps=steps, marks=[at for at in changes if at in steps])
    if all(run.plane.is_map for run in runs):
        yield visits_figure([arm.name for arm in arms], runs, layout.steps, layout.columns)


def _frame_count(runs: Sequence[Recording], has_bonus: bool) -> int:
    series = sum(run.plane.size * (2 + has_bonus * (4 if run.has_wedges else 1)) + 30 for run in runs)
    pairs = sum(run.pair_count for run in runs)
    return max(min(_MOST_FRAMES, _MOST_BYTES // (2 * series), _PAIRS_READ // pairs), 8)


def _caption(run: Recording, layout: _Layout, has_kappa: bool) -> str:
    parts = [
        "The dot is the agent, with its last few steps behind it." if run.plane.is_map else "The dot is the agent."
    ]
    if layout.values:
        arrows = ", and an arrow its greedy move" if run.has_moves else ""
        parts.append(f"Colour is the agent's own estimate{arrows}.")
    if layout.longest:
        which = "τ is the real steps since the longest-untried action was tried"
        if run.has_wedges:
            which = "each move's wedge shows τ, the real steps since it was tried"
        parts.append(f"In the orange panels, {which}.")
        if has_kappa:
            parts.append("A bonus that is given as a number κ adds κ√τ to an action, until it is worth trying again.")
    return sentences(*parts, "States that share a cell are averaged." if run.is_pooled and layout.values else "")


def _column(arm: Arm, run: Recording, bonus: float, layout: _Layout) -> Chart:
    status = [
        (f"episode {frame.episode:,}" if frame.step < run.length else f"done in {run.length:,} steps")
        + f"  ·  total {reward_name(arm.costs)} {numeral(frame.total)}"
        for frame in run.frames
    ]
    above = _panel(run, layout, _value_layers(run, layout), status, VERMILION).properties(
        title=safe(shortened(arm.name, 44))
    )
    if not layout.longest:
        return above
    longest = [extent(frame.tau)[1] for frame in run.frames]
    rules = [text for key, text in run.trace.formulas.items() if key.endswith("bonus")]
    otherwise = f"bonus {shortened(rules[0], 30)}" if rules else "no bonus"
    status = [
        f"τ up to {tau:,.0f}  ·  " + (f"bonus up to {numeral(bonus * tau**0.5, 2)}" if bonus else otherwise)
        for tau in longest
    ]
    taus = _panel(run, layout, [_tau_layer(run, layout, bonus)], status, INK)
    return alt.vconcat(above, taus, spacing=12) if layout.is_stacked else alt.concat(above, taus, columns=2)


def _panel(run: Recording, layout: _Layout, layers: list[Chart], status: list[str], ink: str) -> Chart:
    plane = run.plane
    if plane.is_map:
        phases = [frame.phase for frame in run.frames]
        terrains = [
            terrain(run.planes[phase], run.maps[phase], run.terminal[phase]).with_columns(
                since=phases.index(phase), until=phases.index(phase) + phases.count(phase)
            )
            for phase in sorted(set(phases))
        ]
        base = _plot(run, pl.concat(terrains, how="vertical_relaxed"), layout).transform_filter(
            "datum.since <= frame && frame < datum.until"
        )
        layers = [*layers, *terrain_layers(base, layout.steps)]

    trails = plot(pl.DataFrame({"trails": "|".join(" ".join(map(str, frame.trail)) for frame in run.frames)}))
    across, down = plane.shape
    row = f"floor(datum.cell / {across})"
    row = f"({down - 1} - {row})" if plane.rises else row
    trail = (
        trails.transform_calculate(cell="split(split(datum.trails, '|')[frame], ' ')")
        .transform_flatten(["cell"])
        .transform_window(age="row_number()")
        .encode(
            x=alt.value(alt.expr(f"(datum.cell % {across} + 0.5) * {layout.steps[0]}")),
            y=alt.value(alt.expr(f"({row} + 0.5) * {layout.steps[1]}")),
        )
    )
    size = min(max(min(layout.steps) * 0.5, 10), 24)
    path = trail.mark_line(color=ink, strokeWidth=size / 5, opacity=0.65, strokeCap="round").encode(order="age:Q")
    dot = trail.transform_filter("datum.age == 1").mark_circle(
        size=size**2, color=ink, opacity=1, stroke=PAPER, strokeWidth=2
    )
    words = plot(pl.DataFrame({"texts": "|".join(status)})).transform_calculate(text="split(datum.texts, '|')[frame]")
    words = words.mark_text(align="left", x=0, y=-11, color=MUTED, fontSize=13).encode(text="text:N")
    return alt.layer(*layers, *([path] if plane.is_map else []), dot, words)


def _plot(run: Recording, frame: pl.DataFrame, layout: _Layout) -> alt.Chart:
    return plot_on(run.plane, frame, layout.steps, axes=not run.plane.is_map)


def _value_layers(run: Recording, layout: _Layout) -> list[Chart]:
    plane = run.plane
    cells = np.unique(np.concatenate([each.cell for each in run.planes]))
    shading = layout.values or Shading("", 0, 0)
    unit = (shading.high - shading.low) / (_NONE - 1) or 1.0
    levels = (np.array([frame.values[cells] for frame in run.frames]) - shading.low) / unit
    moves = _encoded(np.array([frame.greedy[cells] for frame in run.frames])) if run.has_moves else ""
    base = _plot(run, plane.frame(cells, place=plane.places(cells), levels=_encoded(levels), moves=moves), layout)
    base = base.transform_calculate(
        value=f"{_decoded('levels')} == {_NONE} ? null : {shading.low!r} + {unit!r} * {_decoded('levels')}",
        tip="datum.place + (isValid(datum.value) ? '\\nabout ' + format(datum.value, ',.3~r') : '')",
    )
    fill = shading.fill(layout.legend_height) if layout.values else alt.value(COOL[1])
    layers = [tiles(base, layout.steps).encode(color=fill, tooltip=TIP)]
    if run.has_moves and layout.values:
        count = 4 if run.has_wedges else len(ANGLES)
        arrows = (
            base.transform_calculate(greedy=_decoded("moves"), move=f"sequence({count})")
            .transform_flatten(["move"])
            .transform_filter("(datum.greedy >> datum.move) & 1")
            .transform_calculate(angle=f"{list(ANGLES.values())}[datum.move]")
        )
        shape = alt.expr(f"datum.greedy & (datum.greedy - 1) ? '{_TIED_ARROW}' : '{ARROW}'")
        arrows = arrows.mark_point(shape=shape, filled=True, size=min(layout.steps[0] * 0.52, 26) ** 2, opacity=0.85)
        layers.append(arrows.encode(angle=DEGREES, color=shading.ink()))
    return layers


def _tau_layer(run: Recording, layout: _Layout, bonus: float) -> Chart:
    """Its colours go by the root of tau, as the bonus does."""
    plane, longest = run.plane, layout.longest or 1.0
    taus = np.array([frame.tau for frame in run.frames])
    cells, sides = np.nonzero(np.isfinite(taus).any(axis=0))
    unit = longest**0.5 / (_NONE - 1)
    names = np.array(MAIN_MOVES)[sides].tolist() if run.has_wedges else [""] * len(cells)
    places = [f"{place} {name}" for place, name in zip(plane.places(cells), names, strict=True)]
    angles, roots = [ANGLES.get(name, 0) for name in names], _encoded(taus[:, cells, sides] ** 0.5 / unit)
    frame = plane.frame(cells, place=places, angle=angles, roots=roots)
    worth = f" + ', bonus ' + format({bonus!r} * sqrt(datum.tau), '.2~r')" if bonus else ""
    base = (
        _plot(run, frame, layout)
        .transform_filter(f"{_decoded('roots')} != {_NONE}")
        .transform_calculate(
            tau=f"pow({unit!r} * {_decoded('roots')}, 2)",
            tip=f"datum.place + '\\nτ about ' + format(datum.tau, ',.0f'){worth}",
        )
    )
    scale = alt.Scale(type="sqrt", domain=(np.linspace(0, 1, len(WARM)) ** 2 * longest).tolist(), range=list(WARM))
    length = legend_length(layout.legend_height)
    fill = alt.Fill("tau:Q", scale=scale, legend=alt.Legend(title="τ", gradientLength=length, tickCount=3, format=",d"))
    if not run.has_wedges:
        return tiles(base, layout.steps).encode(fill, TIP)
    wedges = base.mark_point(
        shape=_WEDGE, size=layout.steps[0] ** 2, opacity=1, stroke=PAPER, strokeWidth=0.6, strokeJoin="round"
    )
    return wedges.encode(fill, DEGREES, TIP)


def _encoded(levels: Floats) -> list[str]:
    """From [frames, rows] to a string for each row."""
    codes = np.where(np.isfinite(levels), levels, _NONE).round().astype(np.intp).T
    characters = np.frombuffer(_DIGITS.encode(), np.uint8)[np.stack(np.divmod(codes, len(_DIGITS)), axis=-1)]
    return [row.tobytes().decode() for row in characters]


def _decoded(field: str) -> str:
    """The Vega expression for what an encoded field holds at this frame."""
    first, second = (
        f"indexof('{_DIGITS}', slice(datum.{field}, 2 * frame + {at}, 2 * frame + {at + 1}))" for at in (0, 1)
    )
    return f"({len(_DIGITS)} * {first} + {second})"
