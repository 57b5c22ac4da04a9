"""The folders that `solve --out` and `evaluate --out` write."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from tabplan_spec.core.stored_tables import append_rows
from tabplan_spec.core.writing import Layout, replacing_folder
from tabplan_spec.mdp.tables.names import written
from tabplan_spec.solvers.dataframes import pair_frame, policy_frame, state_frame, tidy
from tabplan_spec.solvers.evaluation import Evaluation
from tabplan_spec.solvers.solution import Solution
from tabplan_spec.spec import Spec

_SOLUTION_FILES = ("policy", "values", "action_values")
SOLUTION = Layout("solution.json", rf"(({'|'.join(_SOLUTION_FILES)})(-[0-9]+)?|sweep)\.csv")
EVALUATION = Layout("evaluation.json", r"evaluation(-[0-9]+|-sweep)?\.csv")
_PAIRS_AT_ONCE = 4_000_000


@dataclass
class Folder:
    """Results being written in `draft`. In a sweep, the files of point 1 end in `-1.csv`, and so on."""

    draft: Path
    is_sweep: bool
    results: list[dict[str, Any]]
    files: list[str] = field(default_factory=list)

    def add(self, result: Solution | Evaluation, settings: Mapping[str, Any], **about: Any) -> None:
        suffix = f"-{len(self.results) + 1}" if self.is_sweep else ""
        files: dict[str, str] = {}
        for name, frame in _frames(result):
            files[name] = f"{name}{suffix}.csv"
            append_rows(frame, self.draft / files[name])
        self.files += files.values()
        where = {**about, "settings": dict(settings), "suffix": suffix, "files": files}
        self.results.append({**where, **result.summary(), **_columns(result)})

    def add_estimate(self, summary: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        """A simulated value has nothing to say of single states, so it goes in the index alone."""
        self.results.append({"settings": dict(settings), "files": {}, **summary})


@contextmanager
def results_folder(path: Path, layout: Layout, spec: Spec, is_sweep: bool, **about: Any) -> Iterator[Folder]:
    """Nothing in `path` changes unless the whole job succeeds."""
    results: list[dict[str, Any]] = []
    with replacing_folder(
        path, layout, {"title": spec.title, "spec": spec.resolved(), **about, "results": results}
    ) as draft:
        folder = Folder(draft, is_sweep, results)
        yield folder
        if not folder.files:
            folder.files.append(layout.index)
        if is_sweep:
            folder.files.insert(0, "sweep.csv" if layout is SOLUTION else "evaluation-sweep.csv")
            append_rows(_sweep_frame(results), draft / folder.files[0])


def _frames(result: Solution | Evaluation) -> Iterator[tuple[str, pl.DataFrame]]:
    """A long horizon comes a few periods at a time."""
    if isinstance(result, Evaluation):
        yield "evaluation", result.frame()
        return
    horizon, step = result.table.horizon or 1, max(_PAIRS_AT_ONCE // max(result.table.pair_count, 1), 1)
    for first in range(0, horizon, step):
        flat = result.flat(range(first, min(first + step, horizon)))
        yield "policy", policy_frame(flat)
        yield "values", state_frame(flat, result.value_column, actions=False)
        yield "action_values", pair_frame(flat, result.value_column)


def _columns(result: Solution | Evaluation) -> dict[str, Any]:
    """What a reader of the files needs to tell their columns apart."""
    table = result.table
    states = [variable.name for variable in table.states.space.variables]
    if table.horizon is not None:
        states.append("period")
    actions = [variable.name for variable in table.actions.space.variables]
    return {"state_columns": states, "action_columns": actions, "discount": table.discount}


def _sweep_frame(results: list[dict[str, Any]]) -> pl.DataFrame:
    keys = [pl.Series(name, [written(each["settings"][name]) for each in results]) for name in results[0]["settings"]]
    if len({each.get("agent") for each in results}) > 1:
        keys.append(pl.Series("agent", [each["agent"] for each in results]))
    figures: dict[str, pl.Series] = {
        name: pl.Series([each.get(name) for each in results])
        for name in ("start_value", "start_action", "low", "high", "optimal_value", "loss", "error_bound")
        if any(name in each for each in results)
    }
    for name in results[0].get("measures", ()):
        column = f"{name}_" if name in figures or name == "file" else name
        figures[column] = pl.Series([each["measures"].get(name) for each in results])
    if all(each.get("held_out") for each in results):
        figures |= {
            f"held_out_{key}": pl.Series([each["held_out"][key] for each in results]) for key in results[0]["held_out"]
        }
    for index in range(min(len(each.get("shadow_prices", ())) for each in results)):
        figures[f"shadow_price_{index + 1}"] = pl.Series([each["shadow_prices"][index] for each in results])
    return tidy(keys, {**figures, "file": pl.Series([next(iter(each["files"].values()), None) for each in results])})
