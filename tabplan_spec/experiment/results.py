"""What an experiment found, whether it has just been run or is read back from its folder."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from tabplan_spec.core.forking import require_polars
from tabplan_spec.core.writing import check_folder, replacing_file
from tabplan_spec.experiment.arms import Arm
from tabplan_spec.experiment.sample import Sample
from tabplan_spec.spec import Spec

if TYPE_CHECKING:
    import polars as pl

Optima = tuple[dict[int, Sample], list[str]]
"""The optimal policy's sample for each world that has one, and why the others have none."""
TABLES = ("summary", "totals", "differences", "curves", "episodes", "runs")
_NAMED_AT_MOST = 4
_NEGATIVE_REGRET = (
    "A regret is below 0. The optimal policy is best for the MDP's own criterion, such as the discounted value; "
    "a run's total is undiscounted and stops where the run does, so another policy can collect more."
)


class TableSource(Protocol):
    """Where the tables come from: the samples of runs just made, or a folder."""

    @property
    def spec(self) -> Spec: ...

    @property
    def notes(self) -> list[str]: ...

    def table(self, name: str) -> pl.DataFrame: ...


@dataclass(eq=False, repr=False)
class Results:
    """Tidy Polars tables, each made when first asked for. An arm is one agent at one point of the sweep."""

    title: str | None
    description: str | None
    arms: list[Arm]
    source: TableSource
    seconds: float = 0.0
    """What the runs took, without loading or compiling, and without those that an earlier command had made."""
    resumed_runs: int = 0
    """How many of the runs an earlier command had made."""
    folder: Path | None = None

    @property
    def spec(self) -> Spec:
        return self.source.spec

    @property
    def notes(self) -> list[str]:
        """What a reader must be told: episodes that were cut, why there is no optimum, and the like."""
        return self.source.notes

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row for each arm: its counts, and the statistics of the quantity by which it is ranked."""
        return self.source.table("summary")

    @cached_property
    def totals(self) -> pl.DataFrame:
        """A row for each arm and quantity: the mean, its 95% interval, quantiles, the optimum and the regret."""
        return self.source.table("totals")

    @cached_property
    def differences(self) -> pl.DataFrame:
        """A row for each pair of arms that met the same world: who is ahead, by how much, and whether for certain."""
        return self.source.table("differences")

    @cached_property
    def curves(self) -> pl.DataFrame:
        """A row for each arm, curve and checkpoint."""
        return self.source.table("curves")

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """A row for each arm, quantity and episode, over the runs that finished that episode."""
        return self.source.table("episodes")

    @cached_property
    def runs(self) -> pl.DataFrame:
        """A row for each run."""
        return self.source.table("runs")

    @property
    def swept(self) -> list[str]:
        """The columns that hold the sweep's settings."""
        from tabplan_spec.experiment.dataframes import setting_column

        return [setting_column(name) for name in self.arms[0].settings]

    def spec_at(self, arm: Arm) -> Spec:
        return self.spec.at(list(self.spec.sweep())[arm.point])

    def complete_episodes(self) -> pl.DataFrame:
        """The rows of `episodes` that every run finished: a mean over the quicker runs alone would flatter."""
        require_polars()
        return self.episodes.filter(self.episodes["runs"] == self.summary["runs"].gather(self.episodes["arm"]))

    def to_csv(self, folder: str | os.PathLike[str]) -> None:
        """Write each table as NAME.csv. No file that holds anything else is replaced."""
        from tabplan_spec.core.stored_tables import table_bytes

        require_polars()
        folder = Path(folder)
        sheets = {f"{name}.csv": table_bytes(getattr(self, name), ".csv") for name in TABLES}

        def objection(path: Path) -> str | None:
            return None if path.is_file() and path.read_bytes() == sheets[path.name] else "holds something else"

        check_folder(folder, "|".join(map(re.escape, sheets)), objection, "file-taken")
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in sheets.items():
            with replacing_file(folder / name) as file:
                file.write(content)

    def __repr__(self) -> str:
        runs = sum(arm.runs for arm in self.arms)
        return f"<Results {self.title or 'untitled'}: {len(self.arms):,} arms, {runs:,} runs; see .summary>"


class Fresh:
    """The tables of runs just made, computed from their samples."""

    def __init__(
        self, spec: Spec, arms: list[Arm], samples: Sequence[Sample], notes: list[str], optima: Callable[[], Optima]
    ) -> None:
        self.spec, self._arms, self._samples, self._notes, self._find_optima = spec, arms, samples, notes, optima
        self._tables: dict[str, pl.DataFrame] = {}

    @property
    def notes(self) -> list[str]:
        notes = [*self._notes, *_cautions(self._arms, self._samples), *self.optima[1]]
        return [*notes, _NEGATIVE_REGRET] if (self.table("summary")["regret_high"] < 0).any() else notes

    @cached_property
    def optima(self) -> Optima:
        return self._find_optima()

    def table(self, name: str) -> pl.DataFrame:
        from tabplan_spec.experiment.dataframes import ResultTables

        if name not in self._tables:
            require_polars()
            optima: Mapping[int, Sample] = {} if name in ("runs", "differences") else self.optima[0]
            self._tables[name] = getattr(ResultTables(self._arms, self._samples, optima), name)()
        return self._tables[name]


def _cautions(arms: Sequence[Arm], samples: Sequence[Sample]) -> Iterator[str]:
    """Notes on what would make a mean mislead if it went unsaid."""

    def tally(counts: list[tuple[Any, Any]]) -> str:
        shares = [f"{arm.name} {some:,} of {of:,}" for arm, (some, of) in zip(arms, counts, strict=True) if some]
        more = len(shares) - _NAMED_AT_MOST
        return "; ".join(shares[:_NAMED_AT_MOST]) + (f"; and {more:,} more arms" if more > 0 else "")

    totals = [sample.totals for sample in samples]
    if cut := tally([(each["cut_episodes"].sum(), each["episodes"].sum()) for each in totals]):
        yield f"Episodes cut short, by `max_episode_steps` or a change of the world: {cut}."
    kept = [len(sample.series["episode_steps"].total) for sample in samples]
    finished = [each["episodes"].max() for each in totals]
    if dropped := [(most, some) for most, some in zip(finished, kept, strict=True) if most > some]:
        most, some = max(dropped)
        yield (
            f"Figures by episode cover only the first {some:,} episodes of a run, of up to {most:,}; totals and other "
            "curves cover the whole run. Measure runs in `episodes` to keep them all."
        )
    if cut_simulations := sum(int(each["cut_simulations"].sum()) for each in totals):
        yield (
            f"{cut_simulations:,} simulations were cut before their episode ended; "
            "set `depth` and `leaf` to say where to cut, and what the rest is worth."
        )
    ends = [each.get("greedy_value", np.zeros(0)) for each in totals]
    if endless := tally([((~np.isfinite(values)).sum(), len(values)) for values in ends]):
        yield f"Runs whose last greedy policy may never end, so that its value is not finite: {endless}."
    if any(arm.runs == 1 for arm in arms):
        yield "A single run has no interval; raise `experiment.runs` to see how much is chance."
