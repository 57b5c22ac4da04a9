"""A table as a header and plain arrays, for .npz files and saved agents. All that is read back is checked."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from tabplan_spec.core.arrays import Floats, Indices
from tabplan_spec.core.costs import negate_costs
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place
from tabplan_spec.mdp.tables import Names, Space, Table, Variable
from tabplan_spec.mdp.tables.reshaping import with_terminal_values
from tabplan_spec.mdp.tables.transitions import Transitions, adds_up, from_rows, rows_of
from tabplan_spec.spec.expressions.rounding import PROBABILITY_ROUNDING

Arrays = dict[str, NDArray[Any]]


class _Variable(BaseModel, strict=True):
    name: str
    labels: list[bool | int | float | str] | None
    size: NonNegativeInt | None


class _Space(BaseModel, strict=True):
    variables: list[_Variable] = Field(min_length=1)
    positional: bool


class Header(BaseModel, strict=True):
    """All of a table that is not an array."""

    version: Literal[1] = 1
    discount: float = Field(ge=0, le=1)
    horizon: PositiveInt | None = None
    must_end: bool
    costs: bool
    has_sink: bool
    notes: list[str] = []
    measures: list[str] = []
    states: _Space
    actions: _Space


def encode(table: Table, *, compressed: bool) -> tuple[Header, Arrays]:
    """There are two layouts.

    The `compressed` one is the table's own arrays, so that a seed draws the same outcomes once it is read back. The
    other is for people to read too: a row for each outcome, with costs as costs.
    """
    arrays = {name: value for name, value in vars(table).items() if name in Table.__dataclass_fields__}
    plain = {"states": table.states.space, "actions": table.actions.space, "measures": list(table.measures)}
    header = Header.model_validate(arrays | plain, strict=False, from_attributes=True)
    if not compressed:
        rows, order = rows_of(table), np.lexsort((table.action, table.state_of_pair))
        arrays = {
            **vars(replace(rows, reward=table.shown(rows.reward))),
            "start": table.start,
            "final_reward": None if table.final_reward is None else table.shown(table.final_reward),
            "terminal_values": None if table.terminal_values is None else table.shown(table.terminal_values),
            "counts": None if table.counts is None else table.counts[order],
            **{f"measure_{index}": amounts[order] for index, amounts in enumerate(table.measures.values())},
        }
    arrays |= {"state_codes": table.states.codes, "action_codes": table.actions.codes}
    return header, {name: array for name, array in arrays.items() if isinstance(array, np.ndarray)}


@dataclass(frozen=True)
class Decoder:
    """Reads the arrays of the file at `place`. Compiled code follows their indices unchecked."""

    arrays: Arrays
    place: Place
    compressed: bool = False

    def table(self, header: Header, limits: Limits | None = None, **settings: Any) -> Table:
        """The reverse of `encode`. `settings` replace the header's."""
        states, actions = self._names("state_codes", header.states), self._names("action_codes", header.actions)
        probability, start = self._numbers("probability", None), self._numbers("start", len(states))
        if limits:
            limits.check("states", len(states), self.place)
            limits.check("outcomes", len(probability), self.place)
        if (start < -PROBABILITY_ROUNDING).any() or not adds_up(start.sum()):
            raise self.place.error("bad-sum", "`start` must be probabilities that add up to 1")
        next_state = self._indices("next_state", len(probability), len(states))
        fields = header.model_dump(include={"discount", "horizon", "must_end", "costs"}) | settings
        fields |= {"states": states, "actions": actions, "notes": tuple(header.notes)}
        layout = self._from_compressed_rows if self.compressed else self._from_outcome_rows
        table, final_reward = layout(next_state, probability, np.maximum(start, 0.0), fields), None
        if "final_reward" in self.arrays and table.horizon is not None:
            final_reward = self._rewards_by_state("final_reward", table) * ~table.terminal
        if "terminal_values" in self.arrays:
            # The rewards include them at the file's own discount, so only a change of discount is left to pay.
            values = table.shown(self._rewards_by_state("terminal_values", table)) * table.terminal
            repaid = with_terminal_values(replace(table, discount=table.discount - header.discount), values)
            table = replace(repaid, discount=table.discount)
        pairs = table.pair_count
        return replace(
            table,
            has_sink=header.has_sink and bool(table.terminal[-1]),
            final_reward=final_reward,
            counts=self._indices("counts", pairs, 2**32) if "counts" in self.arrays else None,
            measures={name: self._numbers(f"measure_{index}", pairs) for index, name in enumerate(header.measures)},
        )

    def _from_outcome_rows(self, next_state: Indices, p: Floats, start: Floats, fields: dict[str, Any]) -> Table:
        state, action = (self._indices(name, len(p), len(fields[f"{name}s"])) for name in ("state", "action"))
        reward = negate_costs(self._numbers("reward", len(p)), fields["costs"])
        rows = Transitions(state, action, next_state, p, reward, self.place)
        return from_rows(rows, start=start / start.sum(), **fields)

    def _from_compressed_rows(self, next_state: Indices, p: Floats, start: Floats, fields: dict[str, Any]) -> Table:
        action = self._indices("action", None, len(fields["actions"]))
        if ((p < 0) | (p >= 2)).any():
            raise self.place.error("bad-array", "`probability` must hold probabilities")
        return Table(
            first_pair=self._run_starts("first_pair", len(start), len(action), shortest=0),
            action=action,
            reward=self._numbers("reward", len(action)),
            first_outcome=self._run_starts("first_outcome", len(action), len(p), shortest=1),
            next_state=next_state,
            probability=p,
            outcome_reward=self._numbers("outcome_reward", len(p)) if "outcome_reward" in self.arrays else None,
            start=start,
            **fields,
        )

    def array(self, name: str, kinds: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
        """`kinds` are NumPy's letters for the types allowed. None in `shape` stands for any length."""
        if (array := self.arrays.get(name)) is None:
            raise self.place.error("bad-array", f"the array `{name}` is missing")
        fits = array.ndim == len(shape) and all(due in (None, n) for due, n in zip(shape, array.shape, strict=True))
        if not fits or array.dtype.kind not in kinds or not np.isfinite(array).all():
            due = f"{'finite' if 'f' in kinds else 'whole'} numbers in the shape {shape}".replace("None", "n")
            raise self.place.error("bad-array", f"`{name}` must be {due}, not {array.dtype} in the shape {array.shape}")
        return array

    def _numbers(self, name: str, length: int | None) -> Floats:
        return np.ascontiguousarray(self.array(name, "iuf", (length,)), float)

    def _rewards_by_state(self, name: str, table: Table) -> Floats:
        amounts = self._numbers(name, table.state_count)
        return amounts if self.compressed else table.shown(amounts)

    def _indices(self, name: str, length: int | None, count: int) -> Indices:
        return self._below(name, self.array(name, "iu", (length,)), count).astype(np.uint32)

    def _below(self, name: str, array: NDArray[Any], count: int) -> NDArray[Any]:
        if array.size and not 0 <= int(array.min()) <= int(array.max()) < count:
            raise self.place.error("bad-array", f"`{name}` must hold numbers from 0 to {count - 1}")
        return array

    def _run_starts(self, name: str, runs: int, items: int, shortest: int) -> Indices:
        first = self._indices(name, runs + 1, items + 1)
        if first[0] != 0 or first[-1] != items or (np.diff(first.astype(np.int64)) < shortest).any():
            raise self.place.error("bad-array", f"`{name}` must rise from 0 to {items}")
        return first

    def _names(self, name: str, described: _Space) -> Names:
        space = Space(tuple(Variable(**vars(each)) for each in described.variables), described.positional)
        codes, first = self.array(name, "iu", (None, space.width)), 0
        for variable in space.variables:
            if variable.labels is not None:
                self._below(name, codes[:, first : first + variable.width], len(variable.labels))
            first += variable.width
        return Names(space, np.ascontiguousarray(codes, np.int64))
