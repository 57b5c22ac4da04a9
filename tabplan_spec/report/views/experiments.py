"""What an experiment shows: its learning curves, tables of the arms' totals, and who is ahead."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from statistics import median
from typing import Any, Literal, NamedTuple

import polars as pl

from tabplan_spec.core.arrays import Floats
from tabplan_spec.experiment import Arm, Results
from tabplan_spec.experiment.dataframes import direction
from tabplan_spec.experiment.sample import EXACT_CURVES, MEASURE
from tabplan_spec.interpreter.runner import EPISODES_KEPT
from tabplan_spec.report.views.numbers import estimate_formatter, extent, margin_of, spread, with_interval
from tabplan_spec.report.views.text_table import Column, TextTable, words
from tabplan_spec.report.views.wording import OPTIMAL, PASSING_THE_OPTIMUM, reward_name, sentences, value_name

FEWEST_POINTS = 4
FIGURES = ("mean", "low", "high", "optimum", "finite_mean")
_ORDER: dict[str, tuple[str, ...]] = {
    "steps": ("cumulative_reward", "regret", "episode_return", "episode_steps"),
    "episodes": ("episode_return", "episode_steps", "regret"),
    "updates": (),
}
Row = Mapping[str, Any]
_MOST_UNSORTED = 8
"""Up to so many arms stand in the spec's order, as in a chart's legend. More are ranked."""
_RUNS_FOR_QUANTILES = 20


class Line(NamedTuple):
    name: str
    x: Floats
    y: Floats
    """A value that is not finite leaves a gap."""
    place: int | None
    """That of its arm among those shown; None for the optimal policy."""


@dataclass(frozen=True)
class Curve:
    name: str
    title: str
    quantity: str
    unit: str
    rows: pl.DataFrame
    """`arm`, `at`, `step` (the mean number of real steps by then) and the `FIGURES`."""
    caption: str = ""

    @property
    def is_partial(self) -> bool:
        """In some runs it is not finite, so `finite_mean` differs from `mean`."""
        return not self.rows["mean"].is_finite().fill_null(False).all()

    def lines(self, arms: Sequence[Arm]) -> list[Line]:
        """The optimal policy's, if all the arms share it, and then each arm's."""

        def line(name: str, arm: Arm, column: str, place: int | None) -> Line:
            rows = self.rows.filter(arm=arm.index)
            return Line(name, rows["at"].cast(float).to_numpy(), rows[column].to_numpy(), place)

        lines = [line(OPTIMAL, arms[0], "optimum", None)] if share_a_world(arms) else []
        lines += [line(arm.name, arm, "finite_mean", place) for place, arm in enumerate(arms)]
        return [line for line in lines if len(line.x)]


def quantity_name(quantity: str, costs: bool) -> str:
    if quantity.startswith(MEASURE):
        return quantity.removeprefix(MEASURE)
    words = {
        "episodes": "episodes finished",
        "episode_steps": "steps per episode",
        "episode_return": "reward per episode",
        "greedy_value": f"greedy {value_name(costs)}",
    }.get(quantity, quantity)
    return words.replace("_", " ").replace("reward", reward_name(costs))


def share_a_world(arms: Sequence[Arm]) -> bool:
    return len({arm.world for arm in arms}) == 1


def best_first(results: Results, arms: Sequence[Arm]) -> list[Arm]:
    """Arms of different worlds keep their order: between worlds, a higher total says nothing of the agent."""
    if not share_a_world(arms):
        return list(arms)
    quantities, means = results.summary["quantity"], results.summary["mean"]
    sign = -direction(arms[0], quantities[arms[0].index])
    return sorted(arms, key=lambda arm: math.inf if means[arm.index] is None else sign * means[arm.index])


def shown_arms(results: Results, arms: Sequence[Arm], most: int) -> list[Arm]:
    """At most so many of those that can share the first one's axes.

    Of too many, each agent has its best and others evenly down its ranking or, if there are several worlds, its best
    in evenly spaced worlds. Of too many agents, the best are kept.
    """
    arms = [arm for arm in arms if (arm.unit, arm.costs) == (arms[0].unit, arms[0].costs)]
    if len(arms) <= most:
        return arms
    agents, chosen = grouped(arms, "agent"), []
    for own in agents:
        rankings = [best_first(results, each) for each in grouped(own, "world")]
        candidates = [ranking[0] for ranking in rankings] if rankings[1:] else rankings[0]
        chosen += [candidates[place] for place in spread(len(candidates), max(min(most, 6) // len(agents), 1))]
    return sorted(best_first(results, chosen)[:most], key=lambda arm: arm.index)


def grouped(arms: Sequence[Arm], by: Literal["agent", "world"]) -> list[list[Arm]]:
    groups: dict[object, list[Arm]] = {}
    for arm in arms:
        groups.setdefault(getattr(arm, by), []).append(arm)
    return list(groups.values())


def curves(results: Results, arms: Sequence[Arm], most_points: int, *, brief: bool = False) -> Iterator[Curve]:
    """Those that the spec asks for, then the one that ranks the arms, then unless `brief` any that are not flat."""

    def named(*names: str) -> Iterator[Curve]:
        found = (
            _by_episode(results, arms, name, most_points) if "episode" in name else by_checkpoint(results, arms, name)
            for name in names
        )
        return (curve for curve in map(partial(_with_fair_optimum, results, arms), found) if len(curve.rows))

    yield from named(*EXACT_CURVES)
    ranked_by = results.summary["quantity"][arms[0].index]
    if ranked_by in EXACT_CURVES:
        return
    if ranked_by in ("real_steps", "episodes") and (lengths := next(named("episode_steps"), None)):
        yield lengths
        return
    others = named(*_ORDER[arms[0].unit])
    yield from islice(others, 1)
    for curve in () if brief else others:
        if curve.rows["mean"].n_unique() > 1 and curve.rows["at"].n_unique() >= FEWEST_POINTS:
            yield curve


def _with_fair_optimum(results: Results, arms: Sequence[Arm], curve: Curve) -> Curve:
    """Leaves out an optimum that was measured in another world, and says why a line can pass one that was not.

    A world changes at a step, which each run reaches in a different episode. So an agent's nth episode may come after
    a change, and the optimal policy's before it.
    """
    rows, is_regret = curve.rows, curve.name == "regret"
    if not (is_regret or rows["optimum"].count()):
        return curve
    if curve.unit == "episodes" and any(meets_a_change(results, arm) for arm in arms):
        rows = rows.clear() if is_regret else rows.with_columns(optimum=pl.lit(None, pl.Float64))
        why = "The optimal policy is not drawn, because it would meet the change in another episode than the agents."
        return replace(curve, rows=rows, caption=sentences(curve.caption, why))
    lead = -rows["mean"] if is_regret else direction(arms[0], curve.name) * (rows["mean"] - rows["optimum"])
    if curve.name in EXACT_CURVES or not (lead > 1e-9 * rows["mean"].abs()).any():
        return curve
    return replace(curve, caption=sentences(curve.caption, PASSING_THE_OPTIMUM))


def meets_a_change(results: Results, arm: Arm) -> bool:
    return arm.meets_a_change(results.runs.filter(arm=arm.index)["real_steps"].to_numpy().max())


def by_checkpoint(results: Results, arms: Sequence[Arm], name: str) -> Curve:
    rows = results.curves.filter(of_arms(arms), curve="cumulative_reward" if name == "regret" else name)
    quantity, value = quantity_name(name, arms[0].costs), value_name(arms[0].costs)
    title, caption = quantity, ""
    if name == "regret":
        empty = dict.fromkeys(FIGURES, pl.lit(None, pl.Float64))
        rows = rows.drop_nulls("regret").with_columns(**empty | {"mean": "regret", "finite_mean": "regret"})
        caption = f"How far the mean cumulative {reward_name(arms[0].costs)} is behind that of the optimal policy."
    elif name == "greedy_value":
        title, caption = f"{value} of the greedy policy", f"Its exact {value}, from the start."
    elif name == "value_error":
        title, caption = "RMS error of the values", "The distance of the estimates from the exact values."
    return Curve(name, title[0].upper() + title[1:], quantity, arms[0].unit, rows, caption)


def _by_episode(results: Results, arms: Sequence[Arm], name: str, most_points: int) -> Curve:
    """Past `most_points`, each point is the mean of consecutive episodes, and stands at the last of them."""
    table = results.complete_episodes().filter(of_arms(arms)).rename({"episode": "at"})
    lengths = table.filter(quantity="episode_steps").select("arm", "at", step=pl.col("mean").cum_sum().over("arm"))
    rows = table.filter(quantity=name).join(lengths, ["arm", "at"], maintain_order="left")
    pooled = max(math.ceil(extent(rows["at"])[1] / most_points), 1)
    groups = rows.with_columns(finite_mean="mean").group_by(
        "arm", part=(pl.col("at") - 1) // pooled, maintain_order=True
    )
    rows = groups.agg(pl.col("at", "step").max(), pl.col(FIGURES).mean())
    quantity = quantity_name(name, arms[0].costs)
    end = f"A line ends at the last episode that all its runs finished, or after {EPISODES_KEPT:,}."
    means = f"Each point is the mean of {pooled:,} episodes."
    caption = sentences(end if arms[0].unit == "steps" else "", means if pooled > 1 else "")
    return Curve(name, quantity.capitalize(), quantity, "episodes", rows, caption)


def of_arms(arms: Sequence[Arm]) -> pl.Expr:
    return pl.col("arm").is_in([arm.index for arm in arms])


def differences_among(results: Results, arms: Sequence[Arm]) -> pl.DataFrame:
    indices = [arm.index for arm in arms]
    return results.differences.filter(pl.col("ahead").is_in(indices), pl.col("behind").is_in(indices))


def total_tables(results: Results, arms: Sequence[Arm], most: int, *, medians: bool = False) -> Iterator[TextTable]:
    """One for each quantity that ranks some arms, and one for the measures. A figure is for one whole run."""
    summary, groups = results.summary.to_dicts(), dict[str, list[Arm]]()
    shown = (best_first(results, arms) if len(arms) > _MOST_UNSORTED else arms)[:most]
    for arm in shown:
        groups.setdefault(quantity_name(summary[arm.index]["quantity"], arm.costs), []).append(arm)
    for quantity, group in groups.items():
        rows = [summary[arm.index] for arm in group]
        mean, margin, middle, optimum, regret = estimate_cells(rows, "mean", "margin", "median", "optimum", "regret")
        cuts = [f"{row['cut_episodes']:,} of {row['episodes']:,}" if row["cut_episodes"] else "" for row in rows]
        yield TextTable(
            words("", [arm.name for arm in group]),
            Column(quantity, mean),
            Column("± (95%)", margin),
            Column("median", middle if medians and group[0].runs > 1 else []),
            Column("middle 90% of runs", list(map(_quantiles, rows))),
            Column("optimal", optimum),
            Column("regret", regret),
            Column("cut episodes", cuts),
            caption=f"{most:,} of the {len(arms):,} arms are listed." if len(arms) > most else "",
        )
    totals = results.totals.filter(of_arms(shown))
    measures = totals.filter(totals["quantity"].str.starts_with(MEASURE)).sort("quantity", "arm")
    if len(measures):
        parts = [
            estimate_cells(part.to_dicts(), "mean", "margin", "optimum") for part in measures.partition_by("quantity")
        ]
        yield TextTable(
            words("measure", [name.removeprefix(MEASURE) for name in measures["quantity"]]),
            words("", [results.arms[index].name for index in measures["arm"]]),
            *(
                Column(header, [cell for part in parts for cell in part[at]])
                for at, header in enumerate(["total in a run", "± (95%)", OPTIMAL])
            ),
        )


def verdicts(results: Results) -> list[str]:
    """A sentence on each arm and the one ranked next, which is its first row as the one ahead."""
    rows = results.differences.unique("ahead", keep="first", maintain_order=True).to_dicts()
    return [verdict(row, results.arms[row["ahead"]]) for row in rows]


def estimate_cells(rows: Sequence[Row], *keys: str) -> list[list[str]]:
    """A column for each key, to the digits that the usual interval supports, unless a row would then read as 0."""
    rows = [{**row, "margin": margin_of(row["low"], row["high"])} for row in rows]
    usual = median([row["margin"] for row in rows if row["margin"]] or [0.0])
    shared = estimate_formatter((row[key] for row in rows for key in keys), usual)

    def cells(row: Row) -> list[str]:
        values = [row[key] for key in keys]
        is_tiny = row["margin"] and max(abs(row["mean"]), row["margin"]) < usual / 100
        return list(map(estimate_formatter(values, row["margin"]) if is_tiny else shared, values))

    return [list(column) for column in zip(*map(cells, rows), strict=True)]


def _quantiles(row: Row) -> str:
    return with_interval(None, row["q05"], row["q95"])[1] if row["runs"] >= _RUNS_FOR_QUANTILES else ""


def verdict(row: Row, arm: Arm) -> str:
    ahead, behind, quantity = row["ahead_name"], row["behind_name"], quantity_name(row["quantity"], arm.costs)
    if row["quantity"].startswith(MEASURE):
        quantity += " (less counts as better)"
    lead, interval = with_interval(row["mean"], row["low"], row["high"])
    if row["mean"] is None or math.isinf(row["mean"]):
        return f"{ahead} and {behind} cannot be compared by their means: in some runs the {quantity} is not finite."
    if row["mean"] == 0 and not margin_of(row["low"], row["high"]):
        return f"{ahead} and {behind} tie in {quantity} in every run."
    if not interval:
        return f"{ahead} is ahead of {behind} by {lead} in {quantity}, but one run cannot tell that from chance."
    interval = f"(95% interval: {interval})"
    if row["decided"]:
        return f"{ahead} is ahead of {behind} by {lead} in {quantity} {interval}."
    return f"{arm.runs:,} runs cannot tell {ahead} from {behind}: the lead in {quantity} is {lead} {interval}."


def results_as_data(results: Results) -> dict[str, Any]:
    """As `tabplan run --json` prints them."""
    totals, curves = _blocks(results.totals, "quantity"), _blocks(results.curves, "curve")
    episodes = _blocks(results.episodes, "quantity")
    arms = []
    for arm, summary in zip(results.arms, results.summary.iter_rows(named=True), strict=True):
        total = {name: {key: values[0] for key, values in block.items()} for name, block in totals[arm.index].items()}
        none: dict[str, list[Any]] = {key: [] for key in _statistics_in(results.episodes, "quantity")}
        counts = ("runs", "real_steps", "updates", "episodes", "cut_episodes", "cut_simulations")
        arms.append(
            {"agent": arm.agent, "settings": arm.settings, "costs": arm.costs, "changes": arm.changes}
            | {name: summary[name] for name in counts}
            | {"ranked_by": summary["quantity"], "total_reward": total["total_reward"]}
            | {"measures": {name: total[f"measures.{name}"] for name in arm.measures}}
            | {name: episodes.get(arm.index, {}).get(name, none) for name in ("episode_steps", "episode_return")}
            | {"curves": curves[arm.index]}
        )
    return {
        "seconds": results.seconds,
        "resumed_runs": results.resumed_runs,
        "results": arms,
        "differences": results.differences.to_dicts(),
        "notes": results.notes,
    }


def _blocks(table: pl.DataFrame, by: str) -> dict[int, dict[str, dict[str, list[Any]]]]:
    """For each arm and each value in the column `by`, the columns that follow that one."""
    blocks: dict[int, dict[str, dict[str, list[Any]]]] = {}
    groups = table.group_by("arm", by, maintain_order=True).agg(_statistics_in(table, by))
    for row in groups.iter_rows(named=True):
        arm, name = row.pop("arm"), row.pop(by)
        blocks.setdefault(arm, {})[name] = row
    return blocks


def _statistics_in(table: pl.DataFrame, after: str) -> list[str]:
    return table.columns[table.columns.index(after) + 1 :]
