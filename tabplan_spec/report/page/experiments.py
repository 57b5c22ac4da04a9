"""The report of an experiment."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import altair as alt
import polars as pl

from tabplan_spec.core.problems import SpecError
from tabplan_spec.core.wording import counted
from tabplan_spec.experiment import Arm, Results
from tabplan_spec.interpreter.decisions.deciding import decide, trained
from tabplan_spec.interpreter.embedding.embedded_agent import agent
from tabplan_spec.interpreter.pseudocode import pseudocode
from tabplan_spec.mdp import Mdp
from tabplan_spec.report.page.curves import curve_figure
from tabplan_spec.report.page.html import Block, Code, Figure, Note, Page, Section, warnings
from tabplan_spec.report.page.replay import MOST_REPLAYS, replay
from tabplan_spec.report.page.solutions import PICKING_OTHERS, Solved, comparable_blocks, labelled, source_of
from tabplan_spec.report.page.style import BLUE, COLOURS, GREY, INK, TIP, WIDTH, plot
from tabplan_spec.report.page.trees import tree_figure
from tabplan_spec.report.page.variables import sweep_figures
from tabplan_spec.report.views.experiments import (
    Row,
    curves,
    differences_among,
    meets_a_change,
    of_arms,
    quantity_name,
    share_a_world,
    shown_arms,
    total_tables,
    verdicts,
)
from tabplan_spec.report.views.numbers import span, spread, with_interval
from tabplan_spec.report.views.slices import Focus
from tabplan_spec.report.views.verdicts import findings
from tabplan_spec.report.views.wording import sentences, shortened, written_settings
from tabplan_spec.solvers.solution import Task, solve
from tabplan_spec.spec import slots

_MOST_AGENTS, _MOST_POINTS = 24, 500
_MOST_TO_SOLVE = 200_000
"""Outcomes. The optimal policy is an aside here, and must not keep the reader waiting."""
_MOST_ROWS = 200
_MOST_PAIRS = 12
_LINE_HEIGHT = 16
_LETTERS_ON_A_PHONE = 54


def experiment_page(results: Results, focus: Focus) -> Page:
    first = results.arms[0]
    Focus(focus.axes).check(list(first.settings))
    focus.check([*first.settings, "agent"])
    points = [{"agent": arm.agent, **arm.settings} for arm in results.arms]
    arms = [results.arms[index] for index in focus.points(points)]
    drawn, described = (shown_arms(results, arms, most) for most in (len(COLOURS), _MOST_AGENTS))
    sections = [
        Section("Learning", lambda: _learning(results, arms, drawn)),
        Section("Sweep", lambda: _sweep(results, arms, focus)),
        Section("Replay", lambda: _unless_unreadable(_replay(results, arms)), brief=False),
        Section("Comparison", lambda: _comparison(results, arms)),
        Section("Search", lambda: _unless_unreadable(_trees(results, drawn)), brief=False),
        Section("The optimum", lambda: _unless_unreadable(_optimum(results, drawn[0])), brief=False),
        Section("Agents", lambda: _unless_unreadable(_agents(results, described)), brief=False),
    ]
    title, found = results.title or "Experiment", findings(results, arms)
    return Page(title, results.description, _facts(results), sections, _source(results), found)


def _facts(results: Results) -> dict[str, str]:
    arms = results.arms
    facts = {"agents": f"{len({arm.agent for arm in arms}):,}"}
    if arms[0].settings:
        facts["points of the sweep"] = f"{len({arm.point for arm in arms}):,}"
    return facts | {
        "runs of each": span([arm.runs for arm in arms]),
        f"{arms[0].unit} in a run": span([arm.length for arm in arms]),
        "seed": span([arm.seed for arm in arms]),
    }


def _source(results: Results) -> str:
    try:
        return source_of(results.spec.resolved())
    except SpecError:
        return ""


def _unless_unreadable(blocks: Iterator[Block]) -> Iterator[Block]:
    """The stored tables outlive the files that the spec reads, and are still worth a report."""
    try:
        yield from blocks
    except SpecError as error:
        problem = error.problems[0]
        where = f" ({Path(problem.file).name})" if problem.file else ""
        yield Note(f"This cannot be shown: {problem.message}{where}.")


def _learning(results: Results, arms: Sequence[Arm], drawn: Sequence[Arm]) -> Iterator[Block]:
    yield from warnings(results.notes)
    for curve in curves(results, drawn, _MOST_POINTS):
        yield curve_figure(curve, drawn)
    bands = f"A line is the mean of {counted(drawn[0].runs, 'run')}, and its band the 95% interval."
    others = f"{len(drawn)} of {len(arms):,} curves are drawn; {PICKING_OTHERS}."
    if text := sentences(bands if drawn[0].runs > 1 else "", others if len(drawn) < len(arms) else ""):
        yield Note(text)


def _replay(results: Results, arms: Sequence[Arm]) -> Iterator[Block]:
    replayed = shown_arms(results, arms, MOST_REPLAYS)
    blocks = list(replay(results, replayed))
    yield from blocks
    if len(replayed) < len(arms) and any(isinstance(block, Figure) for block in blocks):
        yield Note(f"Not every agent and setting is replayed; {PICKING_OTHERS}.")


def _sweep(results: Results, arms: Sequence[Arm], focus: Focus) -> Iterator[Block]:
    if not arms[0].settings:
        return
    ranked_by = results.summary["quantity"].unique()
    quantity = ranked_by[0] if len(ranked_by) == 1 else "total_reward"
    figures = results.totals.filter(of_arms(arms), quantity=quantity)
    points = [results.arms[index].settings for index in figures["arm"]]
    figures = figures.select("agent", "mean", "low", "high", "optimum")
    if points:
        focus = focus.without({"agent"} - set(points[0]))
        yield from sweep_figures(quantity_name(quantity, arms[0].costs), points, figures, focus)


def _trees(results: Results, arms: Sequence[Arm]) -> Iterator[Block]:
    """A rollout's tree is only its first actions, so it gets none. An agent that learns shows its first run's end."""
    searching = {}
    for arm in arms:
        if slots.Capability.SEARCH_TREE in (spec := results.spec_at(arm)).agents[arm.agent].provides():
            searching[arm.agent] = arm, spec
    for place, (arm, spec) in enumerate(list(searching.values())[:MOST_REPLAYS]):
        if tree := tree_figure(decide(trained(agent(spec, arm.agent)))):
            yield from labelled([tree], arm.name, place if len(searching) > 1 else None)


def _agents(results: Results, arms: Sequence[Arm]) -> Iterator[Block]:
    """Each way in which the agents work, once; in a larger sweep, each agent once."""
    if len(arms) > MOST_REPLAYS:
        arms = list({arm.agent: arm for arm in arms}.values())
    seen = set()
    for arm in arms:
        lines = tuple(pseudocode(results.spec_at(arm), arm.agent))
        if (arm.agent, lines) not in seen:
            seen.add((arm.agent, lines))
            yield Code(arm.name if arm.agent in arm.name else f"{arm.agent}, {arm.name}", lines)


def _optimum(results: Results, arm: Arm) -> Iterator[Block]:
    """Not where the experiment itself could not solve the MDP, or was asked not to."""
    is_no_baseline = arm.unit == "episodes" and meets_a_change(results, arm)
    if not (results.totals.filter(arm=arm.index)["optimum"].count() or is_no_baseline):
        return
    spec = results.spec_at(arm)
    starts = [0, *arm.changes]
    places, solved = spread(len(starts), 2), []
    for place in places:
        mdp = Mdp.from_spec(spec, starts[place])
        table = None if mdp.varies_by_run else mdp.small_table(_MOST_TO_SOLVE, thorough=True)
        if table is None or len(table.next_state) * (table.horizon or 1) > _MOST_TO_SOLVE:
            break
        solved.append(Solved.of(solve(Task(mdp)), Focus()))
    for place, blocks in zip(places, comparable_blocks(solved, Focus(), width=520), strict=False):
        which = [] if share_a_world(results.arms) else [written_settings(arm.settings)]
        if arm.changes:
            which.append(f"after step {starts[place]:,}" if place else "at first")
        yield from labelled(blocks, ", ".join(which), place if arm.changes else None)


def _comparison(results: Results, arms: Sequence[Arm]) -> Iterator[Block]:
    """`arms` are those that the reader has asked about."""
    yield from total_tables(results, arms, _MOST_ROWS, medians=True)
    has_cuts = results.summary.filter(of_arms(arms))["cut_episodes"].sum()
    yield Note(f"Figures are for one whole run{'; cut episodes are counted over all the runs' if has_cuts else ''}.")
    pairs = differences_among(results, arms)
    if len(pairs) > _MOST_PAIRS:
        pairs = pairs.unique("ahead", keep="first", maintain_order=True)
    if len(pairs := pairs.filter(pl.col("mean").is_finite(), quantity=pl.col("quantity").first())):
        yield _differences(pairs, arms[0].costs)
    if 2 < len(arms) == len(results.arms) <= _MOST_PAIRS and (found := verdicts(results)):
        yield Note("\n".join(found))


def _differences(pairs: pl.DataFrame, costs: bool) -> Figure:
    quantity, rows = quantity_name(pairs["quantity"][0], costs), pairs.head(_MOST_PAIRS).to_dicts()
    leads = [with_interval(row["mean"], row["low"], row["high"]) for row in rows]
    tips = [f"{mean} ({interval or 'one run'})".replace("-", "−") for mean, interval in leads]
    labels = [_lead_label(row, tip) for row, tip in zip(rows, tips, strict=True)]
    height = max(map(len, labels))
    above = _LINE_HEIGHT * (height - 1)
    down = 8 + above / 2
    frame = pairs.head(_MOST_PAIRS).select(
        pl.col("mean", "low", "high"),
        row=pl.int_range(pl.len()),
        colour=pl.Series([BLUE if row["decided"] else GREY for row in rows]),
        text=pl.Series(["\n" * (height - len(lines)) + "\n".join(lines) for lines in labels]),
        tip=pl.Series(tips),
    )
    base = plot(frame).encode(alt.Y("row:O", axis=None))
    x = alt.X("mean:Q", title=f"lead in {quantity}", axis=alt.Axis(grid=False))
    colour = alt.Color("colour:N", scale=None)
    intervals = base.mark_rule(strokeWidth=3, strokeCap="round", yOffset=down).encode(colour, x="low:Q", x2="high:Q")
    breaks: dict[str, Any] = {"lineBreak": "\n", "lineHeight": _LINE_HEIGHT}
    chart = alt.layer(
        base.mark_tick(color=INK, size=16, thickness=1.5, yOffset=down).encode(x=alt.datum(0)),
        *([intervals] if frame["low"].count() else []),
        base.mark_circle(size=80, opacity=1, yOffset=down).encode(x, colour, TIP),
        base.mark_text(align="left", x=0, dy=-2 - down, fontSize=13, **breaks).encode(text="text:N"),
    ).properties(width=WIDTH, height=(46 + above) * len(rows))
    caption = sentences(
        "Agents share common random numbers, so they are compared run by run.",
        "" if pairs["decided"].all() else "Grey: these runs cannot tell who is ahead.",
        f"The first {_MOST_PAIRS} pairs are shown." if len(pairs) > _MOST_PAIRS else "",
    )
    return Figure("differences", "Paired differences", chart, caption, fluid=True)


def _lead_label(row: Row, lead: str) -> list[str]:
    """In as few lines as fit a phone."""
    ahead, behind = (shortened(row[name], _LETTERS_ON_A_PHONE - 6) for name in ("ahead_name", "behind_name"))
    lines = [ahead]
    for part in (f"over  {behind}:", lead):
        joined = f"{lines[-1]}  {part}"
        lines[-1:] = [joined] if len(joined) <= _LETTERS_ON_A_PHONE else [lines[-1], part]
    return lines
