"""The report of a solution: one in memory, or all those in the folder of `solve --out`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import yaml

from tabplan_spec.core.problems import SpecError, file_error
from tabplan_spec.core.writing import read_index
from tabplan_spec.interpreter.checks.loading import load_stored
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables import Table
from tabplan_spec.report.page.cells import grid_figure
from tabplan_spec.report.page.html import Block, Figure, Note, Page, Section, warnings
from tabplan_spec.report.page.transitions import MOST_STATES, graph_figure
from tabplan_spec.report.page.variables import sweep_figures, variable_figures
from tabplan_spec.report.views.constraints import constraint_tables
from tabplan_spec.report.views.grids import map_of
from tabplan_spec.report.views.logs import held_out_fact, held_out_table, verdict
from tabplan_spec.report.views.numbers import spread
from tabplan_spec.report.views.policy_frame import PolicyFrame
from tabplan_spec.report.views.scales import Scales
from tabplan_spec.report.views.slices import Focus
from tabplan_spec.report.views.solutions import (
    Summary,
    bound_text,
    error_bound,
    headline,
    notes_of,
    random_start,
    sweep_table,
)
from tabplan_spec.report.views.wording import heading, written_settings
from tabplan_spec.solvers.solution import Solution
from tabplan_spec.solvers.solution_folder import SOLUTION
from tabplan_spec.spec import Spec
from tabplan_spec.spec.spec import KEYS_WITH_A_PATH

_KEYS = {"settings", "suffix", "state_columns", "action_columns", "costs", "states", "method", "notes", "error_bound"}
_KEYS |= {"start_state", "start_action", "start_value"}
PICKING_OTHERS = "`tabplan report --at NAME=VALUE` picks others"
_MOST_POINTS = 3
_MOST_ROWS = 200
_MOST_SOURCE = 50_000


class Solved(NamedTuple):
    """A solution, as it is drawn."""

    policy: PolicyFrame
    spec: Spec | None
    table: Table | None

    @classmethod
    def of(cls, solution: Solution, focus: Focus) -> "Solved":
        return cls(PolicyFrame.of_solution(solution, focus), solution.spec, solution.table)


def solution_page(solution: Solution, focus: Focus) -> Page:
    spec, table = solution.spec, solution.table
    columns = {"state_columns": [heading(table.states, "state")], "action_columns": [heading(table.actions)]}
    summary = {**solution.summary(), **columns}

    def blocks() -> Iterator[Block]:
        yield from _opening(summary)
        yield from _blocks(Solved.of(solution, focus), focus, 1000, Scales())

    sections = [Section("Solution", blocks)]
    if spec is None:
        return Page("Solution", None, _facts(summary), sections)
    return Page(spec.title or "Solution", spec.description, _facts(summary), sections, source_of(spec.whole.resolved()))


def _opening(summary: Summary) -> Iterator[Block]:
    if summary.get("held_out"):
        yield from (held_out_table(summary), Note(verdict(summary)))
    yield from warnings(summary["notes"])
    yield from constraint_tables(summary)


def comparable_blocks(solutions: Sequence[Solved], focus: Focus, width: int) -> list[list[Block]]:
    """The blocks of each solution, on the same scales as the others'."""
    scales = Scales()
    return [list(_blocks(each, focus, width, scales)) for each in solutions]


def _stored_index(folder: Path) -> dict[str, Any]:
    index, file = read_index(folder, SOLUTION) or {}, folder / SOLUTION.index
    if index and index["tabplan"] != 1:
        raise file_error(file, "unknown-format", "these results are in a later format", "upgrade tabplan-spec")
    match index:
        case {"title": _, "spec": {"mdp": _}, "results": [_, *_] as results}:
            if all(isinstance(each, dict) and each.keys() >= _KEYS for each in results):
                return index
    raise file_error(file, "damaged-results", "this file is damaged", "solve again, into another folder")


def stored_solution_page(folder: Path, focus: Focus) -> Page:
    """The numbers drawn are the stored ones: nothing is solved again."""
    index = _stored_index(folder)
    results, swept = index["results"], list(index["results"][0]["settings"])
    kept = focus.points([result["settings"] for result in results])

    def solutions() -> Iterator[Block]:
        shown = [kept[place] for place in spread(len(kept), _MOST_POINTS)]
        yield from _opening(results[kept[0]]) if len(kept) == 1 else warnings(notes_of([results[at] for at in kept]))
        solved = [Solved(PolicyFrame.of_folder(folder, index, at, focus), *_world(index, at)) for at in shown]
        drawn = comparable_blocks(solved, focus.without(swept), 1000 if len(kept) == 1 else 520)
        when = [f"after step {index['at_step']:,}"] if index.get("at_step") else []
        for at, blocks in zip(shown, drawn, strict=True):
            which = ", ".join(filter(None, [written_settings(results[at]["settings"]), *when]))
            yield from labelled(blocks, which, at if len(kept) > 1 else None)
        if len(shown) < len(kept):
            yield Note(f"{len(shown)} of {len(kept):,} points are drawn; {PICKING_OTHERS}.")

    sections = [Section("Sweep", lambda: _sweep(results, kept, focus.only(swept))), Section("Solution", solutions)]
    facts = _facts(results[kept[0]]) if len(kept) == 1 else {"points of the sweep": f"{len(kept):,}"}
    if index.get("at_step"):
        facts["as the world is after step"] = f"{index['at_step']:,}"
    description = index["spec"].get("description")
    return Page(index["title"] or "Solution", description, facts, sections, source_of(index["spec"]))


def labelled(blocks: Iterable[Block], suffix: str, place: int | None) -> Iterator[Block]:
    """The blocks of one of several solutions, with titles and names that tell them from the others'."""
    for block in blocks:
        if isinstance(block, Figure):
            title = f"{block.title}, {suffix}" if suffix else block.title
            block = replace(block, title=title, name=block.name if place is None else f"{block.name}-{place + 1}")
        yield block


def source_of(resolved: Mapping[str, Any]) -> str:
    """The spec as YAML, unless it is too long for anyone to read. Files are named without the writer's folders."""
    if len(repr(resolved)) > _MOST_SOURCE:
        return ""
    style: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "default_flow_style": None, "width": 110}
    return str(yaml.dump(_without_folders(resolved), Dumper=_Dumper, **style))


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _without_folders(value: Any, key: str = "") -> Any:
    if isinstance(value, Mapping):
        return {name: _without_folders(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_folders(item, key) for item in value]
    is_path = isinstance(value, str) and key in KEYS_WITH_A_PATH and Path(value).is_absolute()
    return Path(value).name if is_path else str(value) if isinstance(value, str) else value


def _blocks(solved: Solved, focus: Focus, width: int, scales: Scales) -> Iterator[Block]:
    policy, spec, table = solved
    if grid := grid_figure(policy, map_of(spec), focus, width, scales):
        yield grid
        return
    yield from variable_figures(policy, focus, scales)
    if table and table.state_count <= MOST_STATES and (graph := graph_figure(table, _chosen_pairs(policy, table))):
        yield graph


def _chosen_pairs(policy: PolicyFrame, table: Table) -> set[int]:
    """The rows begin with the table's states, in the first period if there are periods."""
    pairs = set()
    for state, action in enumerate(policy.actions.head(table.own_state_count).rows()):
        if None not in action:
            variables = [variable.name for variable in table.actions.space.variables]
            chosen = table.actions.find(dict(zip(variables, action, strict=True)))
            pairs |= {pair for pair in table.pairs(state) if table.action[pair] == chosen}
    return pairs


def _world(index: Mapping[str, Any], point: int) -> tuple[Spec | None, Table | None]:
    """What the files of values do not hold: a grid's letters, and a small MDP's transitions.

    Both are left out if the spec reads a file for its MDP, which may no longer be what was solved.
    """
    result = index["results"][point]
    is_small = result["states"] <= MOST_STATES
    if not is_small and index["spec"]["mdp"]["kind"] != "grid":
        return None, None
    unswept = {key: value for key, value in index["spec"].get("experiment", {}).items() if key != "sweep"}
    data = {key: value for key, value in index["spec"].items() if key != "agents"} | {"experiment": unswept}
    try:
        spec = load_stored(data)
        spec = spec.at({name: value for name, value in result["settings"].items() if not name.startswith("agents.")})
        spec = spec.phase(index.get("at_step", 0))
        return spec, Mdp.from_spec(spec).table if is_small else None
    except SpecError:
        return None, None


def _facts(summary: Summary) -> dict[str, str]:
    return {
        **held_out_fact(summary),
        _quantity(summary): headline(summary)[1].replace("-", "−") or "–",
        **_start(summary),
        "states": f"{summary['states']:,}",
        "proved error at most": bound_text(error_bound([summary], "error_bound")),
        "method": summary["method"],
    }


def _start(summary: Summary) -> dict[str, str]:
    """Beside the value of a random start, one state would be taken to have that value."""
    state, action = _first(summary, "state"), _first(summary, "action")
    if "start_states" not in summary:  # an older folder does not say whether the start is random
        return {"likeliest start": state, "best action there": action}
    if start := random_start(summary):
        return {"start": start}
    return {"start": state, "best first action": action}


def _first(summary: Summary, side: str) -> str:
    """The start state or its action. A bare number gets the name of its variable: `stock=3`."""
    name, variable = summary[f"start_{side}"] or "none", next(iter(summary[f"{side}_columns"]), side)
    return f"{variable}={name}" if variable != side and re.fullmatch(r"-?[\d.]+", name) else name


def _quantity(summary: Summary) -> str:
    return headline(summary)[0] + ("" if "gain" in summary else " from the start")


def _sweep(results: list[Summary], kept: list[int], focus: Focus) -> Iterator[Block]:
    if len(kept) == 1:
        return
    figures = pl.DataFrame({"mean": [result["start_value"] for result in results]}, {"mean": pl.Float64})
    yield from sweep_figures(_quantity(results[0]), [result["settings"] for result in results], figures, focus)
    yield sweep_table([results[at] for at in kept[:_MOST_ROWS]])
    if len(kept) > _MOST_ROWS:
        yield Note(f"The first {_MOST_ROWS} of {len(kept):,} points are listed; sweep.csv has them all.")
