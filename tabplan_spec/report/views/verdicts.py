"""Who wins an experiment, and by how much, in sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tabplan_spec.experiment import Arm, Results
from tabplan_spec.report.views.experiments import (
    Row,
    best_first,
    differences_among,
    estimate_cells,
    grouped,
    quantity_name,
    share_a_world,
    verdict,
)
from tabplan_spec.report.views.numbers import number, span
from tabplan_spec.report.views.wording import OPTIMAL, sentences

_MOST_NAMED = 4


def findings(results: Results, arms: Sequence[Arm]) -> list[str]:
    """The main finding on these arms, and then the figures that give it a scale."""
    summary, pairs = results.summary.to_dicts(), differences_among(results, arms).to_dicts()
    leads: dict[tuple[int, ...], Row] = {(row["ahead"], row["behind"]): row for row in pairs}
    rankings = [_rivals(results, own) for own in grouped(arms, "world")]
    picked = ["Each agent is taken at its best setting."] if sum(map(len, rankings)) < len(arms) else []
    found = [lead for ranking in rankings if (lead := leads.get(tuple(arm.index for arm in ranking[:2])))]
    if not share_a_world(arms):
        return [*_wins(results, found), *picked] if found else list(_range(arms, summary))
    [ranking] = rankings
    return [*(verdict(lead, ranking[0]) for lead in found), sentences(_means(ranking, summary), *picked)]


def _rivals(results: Results, arms: Sequence[Arm]) -> list[Arm]:
    """Of one world, the best first: each agent at its best setting, or each setting of the only agent."""
    ranking = best_first(results, arms)
    best = [own[0] for own in grouped(ranking, "agent")]
    return best if len(best) > 1 else ranking


def _means(ranking: Sequence[Arm], summary: Sequence[Row]) -> str:
    rows = [summary[arm.index] for arm in ranking[:_MOST_NAMED]]
    means, (optimum, *_) = estimate_cells(rows, "mean", "optimum")
    parts = [f"{mean or 'unknown'} for {arm.name}" for mean, arm in zip(means, ranking, strict=False)]
    if len(ranking) > _MOST_NAMED:
        parts.append(f"no better for {len(ranking) - _MOST_NAMED:,} more")
    if optimum:
        parts.append(f"{optimum} for the {OPTIMAL}")
    return f"Mean {quantity_name(rows[0]['quantity'], ranking[0].costs)} in a run: {'; '.join(parts)}."


def _wins(results: Results, leads: Sequence[Row]) -> Iterator[str]:
    """Totals of different worlds say nothing of the agents, so this counts the worlds that each has won."""
    clear = [lead for lead in leads if lead["decided"]]
    for label, count in Counter(results.arms[lead["ahead"]].agent for lead in clear).most_common(_MOST_NAMED):
        own = [lead for lead in clear if results.arms[lead["ahead"]].agent == label]
        names = {quantity_name(lead["quantity"], results.arms[lead["ahead"]].costs) for lead in own}
        amount = span([lead["mean"] for lead in own], lambda value: number(value, 3))
        by = f", by {amount} in {names.pop()}" if len(names) == 1 else ""
        yield f"{label} is ahead in {count:,} of the sweep's {len(leads):,} worlds{by}."
    if len(clear) < len(leads):
        yield f"In {len(leads) - len(clear):,} of the sweep's {len(leads):,} worlds, the runs show no clear winner."


def _range(arms: Sequence[Arm], summary: Sequence[Row]) -> Iterator[str]:
    """For a sweep in which no arm has a rival in its own world."""
    known = [arm for arm in arms if summary[arm.index]["mean"] is not None]
    known.sort(key=lambda arm: summary[arm.index]["mean"])
    if len(names := {quantity_name(summary[arm.index]["quantity"], arm.costs) for arm in known}) == 1:
        [(least, most)] = estimate_cells([summary[known[0].index], summary[known[-1].index]], "mean")
        yield f"Mean {names.pop()} in a run: from {least} for {known[0].name}, to {most} for {known[-1].name}."
