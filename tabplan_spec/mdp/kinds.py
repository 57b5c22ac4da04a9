"""The class of MDP for each `kind` that a spec can name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from tabplan_spec.core.arrays import run_starts
from tabplan_spec.core.forking import with_polars
from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.core.progress import Progress
from tabplan_spec.mdp.base import KINDS, SpecMdp, Written
from tabplan_spec.mdp.formats.gymnasium import DeclaredTable, SteppedEnvironment
from tabplan_spec.mdp.from_python import FromPython
from tabplan_spec.mdp.tables import Names, Table
from tabplan_spec.mdp.tables.grid import Map, grid_table, read_map
from tabplan_spec.mdp.tables.logged_rows import LoggedRows
from tabplan_spec.mdp.tables.objective import settings, with_written_values
from tabplan_spec.mdp.tables.reshaping import unrolled
from tabplan_spec.mdp.tables.transitions import Transitions, from_named_rows
from tabplan_spec.spec import Spec, mdps
from tabplan_spec.spec.expressions.builder import FALSE
from tabplan_spec.spec.includes import MODEL_EXTENSIONS

if TYPE_CHECKING:
    from tabplan_spec.mdp.rules import Rules

_ONLY_FOR = {
    "objective": "drn",
    "target": "drn",
    "reward_model": "drn",
    "goal": "movingai",
    "columns": "csv",
    "sheet": "csv",
    "arrays": "npz",
    "instance": "rddl",
}
"""The format that each key of `kind: file` is for."""
_WORTH_SEARCHING = 1e8
"""States that rules' variables allow. Often only a few of them can be reached."""


def _read(reader: str, spec: Spec) -> Table:
    """The table of the spec's MDP, as the module `reader` of `formats` reads it. Some are slow to import."""
    read: Callable[..., Table] = import_module(f"tabplan_spec.mdp.formats.{reader}").read
    return read(spec, spec.mdp) if reader in ("movingai", "npz") else with_polars(read, spec, spec.mdp)


class FromRows(SpecMdp[mdps.TableMdp]):
    def check(self) -> None:
        if isinstance(self.written.transitions, list):
            self.build()
        else:
            self.spec.file(self.written.transitions.file, self.place / "transitions" / "file")

    def make_table(self, progress: Progress | None) -> Table:
        """States and actions are numbered in the order in which they first have a row."""
        spec, mdp, place = self.spec, self.written, self.place
        if not isinstance(written := mdp.transitions, list):
            return _read("csv", spec)
        if mdp.columns is not None:
            raise (place / "columns").error("unknown-key", "`columns` is for rows in a file", "remove it", on_key=True)
        if not spec.is_stored:
            _check_blanks(written, place / "transitions")
        states: dict[str, int] = {}
        actions: dict[str, int] = {}
        rows = Transitions(
            state=np.array([states.setdefault(row.state, len(states)) for row in written]),
            action=np.array([actions.setdefault(row.action, len(actions)) for row in written]),
            next_state=np.array([states.setdefault(row.to, len(states)) for row in written]),
            probability=np.array([row.p for row in written]),
            reward=np.array([(row.reward or 0.0) - (row.cost or 0.0) for row in written]),
            place=place / "transitions",
        )
        spec.limits.check("states", len(states), place)
        spec.limits.check("outcomes", len(written), place)
        costs = any(row.cost is not None for row in written)
        fields = {"costs": costs, "check_spelling": not spec.is_stored, **settings(spec)}
        table = from_named_rows(rows, list(states), list(actions), mdp.start, mdp.terminal, **fields)
        return with_written_values(table, mdp)


def _check_blanks(written: list[mdps.Row], place: Place) -> None:
    """`cost:` with nothing after it, where other rows write `cost: 0`, is an amount that was never filled in."""
    for key in ("reward", "cost"):
        amounts = {index: getattr(row, key) for index, row in enumerate(written) if key in row.model_fields_set}
        if None in amounts.values() and 0 in amounts.values():
            blank = next(index for index, amount in amounts.items() if amount is None)
            message = f"`{key}` is empty, though other rows write their zeros"
            raise (place / blank / key).error("empty-cell", message, "fill it in, with 0 if it is 0", on_key=True)


class FromMap(SpecMdp[mdps.GridMdp]):
    def check(self) -> None:
        _ = self.map  # reading it checks it

    def make_table(self, progress: Progress | None) -> Table:
        return grid_table(self.spec, self.written)

    @property
    def map(self) -> Map:
        return read_map(self.written, self.place)

    @property
    def costs(self) -> bool:
        return bool(self.written.paths_of("cost"))

    @property
    def may_end(self) -> bool:
        cells = {"G": True} | {letter: cell.terminal for letter, cell in self.written.cells.items()}
        return any(is_terminal and letter in self.written.map for letter, is_terminal in cells.items())


class FromRules(SpecMdp[Written]):
    """Its table holds the states that can be reached and the mean of each reward, and may be too large to build."""

    is_tabular = lists_every_state = False
    may_be_slow = True

    def check(self) -> None:
        _ = self.rules  # making them checks every name and type

    def make_table(self, progress: Progress | None) -> Table:
        return self.rules.table(progress)

    def small_table(
        self, outcomes: int, *, states: int | None = None, containing: str | None = None, thorough: bool = False
    ) -> Table | None:
        if self.most_pairs > outcomes and not thorough:
            return None
        limits = self.limits.at_most(states=states or self.limits.states, outcomes=outcomes)
        try:
            if self.is_built:
                table = super().small_table(outcomes, states=states)
                if table is None or containing is None or unrolled(table, limits).states.find(containing) is not None:
                    return table
            if self.most_states > _WORTH_SEARCHING:
                return None
            seeds = None if containing is None else np.array([self.rules.states.encode(containing)], np.int64)
            return self.rules.table(seeds=seeds, limits=limits)
        except SpecError:
            return None

    @cached_property
    def rules(self) -> Rules:
        from tabplan_spec.mdp.rules import read_rules

        return read_rules(self.spec)

    @property
    def costs(self) -> bool:
        return bool(self.written.paths_of("cost"))

    @property
    def measures(self) -> tuple[str, ...]:
        return tuple(self.rules.form.measures)

    @property
    def is_deterministic(self) -> bool:
        return not self.rules.form.is_drawn()

    def is_repeatable(self, measure: str | None = None) -> bool:
        form = self.rules.form
        return not form.is_drawn(measure) and not any(node.is_random for node in form.start.values())

    def reward_bounds(self, measure: str | None = None, *, at_start: bool = False) -> tuple[float, float, bool] | None:
        from tabplan_spec.mdp.rules.intervals import formula_bounds

        return formula_bounds(self.rules.form, measure, at_start) if self.rules.form.is_drawn(measure) else None

    @property
    def action_names(self) -> Names:
        return self.rules.form.action_names

    @property
    def most_states(self) -> float:
        return self.rules.form.state.count

    @property
    def state_ranges(self) -> Sequence[tuple[int, int]]:
        return self.rules.form.state.ranges

    @property
    def most_pairs(self) -> float:
        return self.most_states * len(self.action_names)

    @property
    def may_end(self) -> bool:
        return self.rules.form.terminal is not FALSE


class FromRddl(FromRules[mdps.FileMdp]):
    """The instance has a discount and a horizon of its own."""

    def check(self) -> None:
        _check_keys(self.written, "rddl", self.place)
        for key, section in (("start", "init-state"), ("terminal", "termination")):
            if getattr(self.written, key):
                hint = f"remove it, and write `{section}` in the RDDL"
                raise (self.place / key).error("unknown-key", f"`{key}` is not for RDDL", hint, on_key=True)
        super().check()
        if self.horizon and self.spec.solve.criterion == "average":
            message, hint = "a problem with a `horizon` has no long-run average", "write `horizon = pos-inf;`"
            raise (self.spec.place / "solve" / "criterion").error("conflicting-keys", message, hint)

    @property
    def discount(self) -> float:
        return self.rules.form.discount

    @property
    def declared_horizon(self) -> int | None:
        return self.rules.form.horizon


class FromModelFile(SpecMdp[mdps.FileMdp]):
    """The file may have a discount and a horizon of its own."""

    y_counts_down = True

    @classmethod
    def class_for(cls, written: mdps.FileMdp) -> type[SpecMdp[mdps.FileMdp]]:
        return FromRddl if written.has_rules else cls

    def check(self) -> None:
        self.spec.file(self.written.path, self.place / "path")

    def make_table(self, progress: Progress | None) -> Table:
        mdp, place = self.written, self.place
        name = mdp.format or MODEL_EXTENSIONS.get(PurePath(mdp.path).suffix.lower())
        if name is None:
            hint = f"add `format:` with one of {', '.join(dict.fromkeys(MODEL_EXTENSIONS.values()))}"
            raise (place / "path").error("unknown-format", "the file's extension does not name a format", hint)
        _check_keys(mdp, name, place)
        if isinstance(mdp.start, list) and name != "movingai":
            raise (place / "start").error("wrong-type", "only a map starts at `[x, y]`", "give the name of a state")
        return _read(name, self.spec)

    @property
    def discount(self) -> float:
        return self.table.discount if self.written.discount is None else self.written.discount

    @property
    def horizon(self) -> int | None:
        return self.table.horizon


def _check_keys(mdp: mdps.FileMdp, name: str, place: Place) -> None:
    for key, owner in _ONLY_FOR.items():
        if getattr(mdp, key) is not None and name != owner:
            message = f"`{key}` is for the format {owner}, and this file is {name}"
            raise (place / key).error("unknown-key", message, "remove it", on_key=True)


class FromLog(SpecMdp[mdps.LogMdp]):
    def check(self) -> None:
        self.spec.file(self.written.path, self.place / "path")

    def make_table(self, progress: Progress | None) -> Table:
        return self._estimated[0]

    @property
    def logged_rows(self) -> LoggedRows:
        return self._estimated[1]

    @cached_property
    def _estimated(self) -> tuple[Table, LoggedRows]:
        from tabplan_spec.mdp.formats import log

        return with_polars(log.read, self.spec, self.written)


class FromGymnasium(SpecMdp[mdps.GymnasiumMdp]):
    """A table, if the environment lists its transitions and follows them. Otherwise it can only be stepped."""

    costs = False
    may_be_slow = expects_unreachable_states = True

    @cached_property
    def _declared(self) -> DeclaredTable | str:
        from tabplan_spec.mdp.formats.gymnasium_table import declared_table

        return declared_table(self.spec, self.written)

    @property
    def can_list(self) -> bool:
        return isinstance(self._declared, DeclaredTable)

    def make_table(self, progress: Progress | None) -> Table:
        from tabplan_spec.mdp.formats.gymnasium_table import environment_table

        return environment_table(self.spec, self.written, self._declared)

    @property
    def states(self) -> list[Any]:
        return super().states if self.can_list else list(self._stepped.states)

    def actions(self, state: Any) -> list[Any]:
        return super().actions(state) if self.can_list else list(self._stepped.actions)

    @cached_property
    def _stepped(self) -> SteppedEnvironment:
        return SteppedEnvironment(self.spec, self.written)

    def new_environment(self) -> SteppedEnvironment | None:
        environment = SteppedEnvironment(self.spec, self.written)
        is_plain = environment.observations.counts_from_0 and environment.choices.counts_from_0
        return None if is_plain and self.can_list else environment


class FromSeed(SpecMdp[mdps.RandomMdp]):
    """The random tasks of Sutton and Barto's figure 8.8."""

    costs = False
    may_be_slow = expects_unreachable_states = True

    def make_table(self, progress: Progress | None) -> Table:
        """Each pair has `branching` equally likely outcomes, and one more that ends the episode and pays nothing."""
        spec, mdp, place = self.spec, self.written, self.place
        pairs, can_end = mdp.states * mdp.actions, mdp.termination > 0
        spec.limits.check("states", mdp.states, place / "states")
        spec.limits.check("outcomes", pairs * (mdp.branching + can_end), place / "branching")

        # NumPy promises that RandomState's streams never change, so a stored seed is the same MDP in every release.
        generator = np.random.RandomState(np.random.PCG64(self.seed if mdp.seed is None else mdp.seed))
        probabilities = np.append(np.full(mdp.branching, (1 - mdp.termination) / mdp.branching), mdp.termination)
        next_state = np.full((pairs, len(probabilities)), mdp.states, np.uint32)
        next_state[:, :-1] = generator.randint(mdp.states, size=(pairs, mdp.branching), dtype=np.uint32)
        reward = np.zeros(next_state.shape)
        reward[:, :-1] = generator.standard_normal((pairs, mdp.branching))

        possible = slice(0 if mdp.termination < 1 else -1, None if can_end else -1)
        count = mdp.states + can_end
        return Table(
            first_pair=run_starts(np.where(np.arange(count) < mdp.states, mdp.actions, 0)),
            action=np.tile(np.arange(mdp.actions, dtype=np.uint32), mdp.states),
            reward=reward.sum(axis=1) * probabilities[0],
            first_outcome=run_starts(np.full(pairs, len(probabilities[possible]))),
            next_state=next_state[:, possible].ravel(),
            probability=np.tile(probabilities[possible], pairs),
            outcome_reward=reward[:, possible].ravel() if len(probabilities[possible]) > 1 else None,
            start=(np.arange(count) == 0).astype(float),
            states=Names.numbered("state", count),
            actions=Names.numbered("action", mdp.actions),
            has_sink=can_end,
            **settings(spec),
        )

    @property
    def varies_by_run(self) -> bool:
        return self.written.seed is None

    @property
    def may_end(self) -> bool:
        return self.written.termination > 0


KINDS.update(
    table=FromRows,
    grid=FromMap,
    rules=FromRules,
    file=FromModelFile,
    log=FromLog,
    gymnasium=FromGymnasium,
    random=FromSeed,
    python=FromPython,
)
