"""Learning curves: means with their 95% intervals, the optimum, and a mark where the world changed."""

import math
from collections.abc import Sequence

import altair as alt
import numpy as np
import polars as pl

from tabplan_spec.experiment.arms import Arm
from tabplan_spec.report.page.html import Figure
from tabplan_spec.report.page.lines import DOT_SIZE, LINE_WIDTH, crosshair, estimate_texts, with_widths
from tabplan_spec.report.page.style import HEIGHT, INK, MUTED, OPTIMUM, WIDTH, Chart, line_colours, numeral, plot, ticks
from tabplan_spec.report.views.experiments import FEWEST_POINTS, FIGURES, Curve, share_a_world
from tabplan_spec.report.views.numbers import extent
from tabplan_spec.report.views.wording import sentences

_MOST_CHANGES = 40
_COINCIDING_BY_CHANCE = 0.6
"""Means of a few runs are often equal, at up to this share of their points, without one line hiding the other."""


def curve_figure(curve: Curve, arms: Sequence[Arm]) -> Figure:
    unit = "real steps" if curve.unit == "steps" else curve.unit
    names = {arm.index: arm.name for arm in arms}
    rows = curve.rows.select("arm", "at", "step", *FIGURES, name=pl.col("arm").replace_strict(names))
    y, floor, clipping = _vertical(curve)
    x = alt.X("at:Q", title=unit, scale=alt.Scale(nice=False, zero=unit != "episodes"), axis=ticks(rows["at"].floor()))
    colour = line_colours("name:N", list(names.values()), "")
    drawn = rows.drop("step", "optimum", "arm", "finite_mean").with_columns(pl.col("low").clip(floor))
    base = plot(with_widths(drawn, "mean", tolerated=_COINCIDING_BY_CHANCE)).encode(x)
    band = base.mark_area(opacity=0.2, clip=True).encode(colour, y=alt.Y("low:Q", title=curve.quantity), y2="high:Q")
    layers, thin = [band] if rows["low"].is_finite().any() else [], ""
    if curve.is_partial and rows["finite_mean"].is_finite().any():
        finite = plot(rows.select("at", "name", mean="finite_mean"))
        layers.append(finite.mark_line(strokeWidth=1, opacity=0.55).encode(x, y, colour))
        thin = "A thin line leaves out the runs in which the policy may never end."
    places = pl.Series([f"{unit}: {numeral(at, 12)}" for at in rows["at"]])
    layers += [
        *_changes(rows, arms, x, colour),
        base.mark_line(clip=bool(clipping), invalid="break-paths-filter-domains").encode(y, colour, LINE_WIDTH),
        *([base.mark_circle(opacity=1).encode(y, colour, DOT_SIZE)] if rows["at"].n_unique() < FEWEST_POINTS else []),
        *_optimum(rows, arms, x, y, colour),
        crosshair(estimate_texts(rows.with_columns(place=places)), x),
    ]
    chart = alt.layer(*layers).properties(width=WIDTH, height=HEIGHT)
    caption = sentences(curve.caption, thin, clipping)
    return Figure(curve.name.replace("_", "-"), curve.title, chart, caption, fluid=True)


def _vertical(curve: Curve) -> tuple[alt.Y, float, str]:
    """The y axis, the lowest value that a band may show, and a word on it.

    The first episodes are often so much worse than the rest that a plain scale would flatten those.
    """
    y, rows = alt.Y("mean:Q", title=curve.quantity), curve.rows
    low, high = extent(rows.select("mean", "optimum").to_numpy())
    if high > {"episode_steps": 12, "value_error": 100}.get(curve.name, math.inf) * low > 1e-9:
        low, high = low / 1.2, high * 1.3
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)), 1 + int(math.log10(high / low) / 8))
        marks = [factor * 10.0**power for power in powers for factor in ((1, 2, 5) if high < 500 * low else (1,))]
        y = y.scale(type="log", domain=[low, high], nice=False)
        y = y.axis(values=[at for at in marks if low <= at <= high], format=",.6~g")
        return y, low, "The scale is logarithmic."
    later = rows.filter(pl.col("at") > 0.05 * pl.col("at").max() + 1)
    later_low, later_high = extent(later.select("mean", "optimum").to_numpy())
    if curve.name == "episode_return" and high - low > 3 * (height := later_high - later_low) > 0:
        domain = [max(low, later_low - height / 2), min(high, later_high + height / 2)]
        return y.scale(domain=domain, nice=True, zero=False), -math.inf, "The first episodes are off the scale."
    floor = 0.0 if curve.name in ("value_error", "episode_steps") else -math.inf
    has_zero = curve.name in ("value_error", "regret", "cumulative_reward")
    return y.scale(zero=has_zero, nice=curve.name != "cumulative_reward"), floor, ""


def _optimum(rows: pl.DataFrame, arms: Sequence[Arm], x: alt.X, y: alt.Y, colour: alt.Color) -> list[Chart]:
    """One dashed line if all the arms share it; otherwise one in each arm's colour."""
    rows = rows.select("at", "name", mean="optimum").filter(pl.col("mean").is_finite())
    if rows.is_empty():
        return []
    is_shared = share_a_world(arms)
    rows = rows.unique("at", keep="first").sort("at") if is_shared else rows
    line = plot(rows).mark_line(strokeWidth=1.4, color=INK).encode(x, y, OPTIMUM)
    return [line if is_shared else line.encode(colour)]


def _changes(rows: pl.DataFrame, arms: Sequence[Arm], x: alt.X, colour: alt.Color) -> list[Chart]:
    """Counted in episodes, each arm meets a change at a place of its own, which is marked where it is on average."""
    marks = []
    for arm in arms:
        own = rows.filter(arm=arm.index)
        steps, along = np.append(0.0, own["step"]), np.append(0.0, own["at"])
        reached = [step for step in arm.changes[:_MOST_CHANGES] if step < steps[-1]]
        marks += [(round(float(np.interp(step, steps, along)), 6), arm.name) for step in reached]
    if not marks:
        return []
    frame = pl.DataFrame(marks, ["at", "name"], orient="row").sort("at")
    is_shared = (frame["at"].value_counts()["count"] == len(arms)).all()
    rule = plot(frame.unique("at", maintain_order=True) if is_shared else frame).encode(x)
    rule = rule.mark_rule(color=MUTED, strokeDash=[2, 3], strokeWidth=1.3)
    firsts = frame.unique("name", keep="first", maintain_order=True)
    side = -1 if firsts["at"][-1] > 0.7 * extent(rows["at"])[1] else 1
    label = plot(firsts.tail(1) if side > 0 else firsts.head(1)).encode(x)
    label = label.mark_text(
        text="the world changes", align="left" if side > 0 else "right", dx=6 * side, y=8, color=MUTED
    )
    return [rule if is_shared else rule.encode(colour), label]
