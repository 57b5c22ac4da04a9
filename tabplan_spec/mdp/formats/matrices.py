"""A table from a program's arrays, and back: a row for each pair, or the layouts of pymdptoolbox and QuantEcon."""

import re
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse import csr_matrix

from tabplan_spec.core.arrays import Floats, Indices, run_members, run_starts
from tabplan_spec.core.costs import negate_costs
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.jit import kernel, unsigned
from tabplan_spec.jit.parallel import Threads, spans
from tabplan_spec.mdp.tables import Names, Table
from tabplan_spec.mdp.tables.objective import given_settings
from tabplan_spec.mdp.tables.reshaping import (
    absorbing,
    dense_pairs,
    unrolled,
    with_self_loops,
    with_terminal,
    with_terminal_values,
)
from tabplan_spec.mdp.tables.transitions import adds_up, rows_of
from tabplan_spec.spec.expressions.rounding import PROBABILITY_ROUNDING, SUM_TOLERANCE

_CLEAN, _HAS_ZEROS = -1, -2
Layout = Literal["pymdptoolbox", "quantecon"]
_LAYOUTS = 'layout="pymdptoolbox" for P[action, state, next state], or "quantecon" for P[state, action, next state]'


def from_pairs(
    state_of_pair: ArrayLike,
    P: Any,
    R: ArrayLike,
    *,
    action_of_pair: ArrayLike | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    start: int | ArrayLike | None = None,
    must_end: bool = False,
    costs: bool = False,
    limits: Limits | None = None,
) -> Table:
    """`P` is sparse or dense, with a column for each state. A state with no pair is terminal. Nothing is shared.

    An action is named by `action_of_pair`, or else by its position in its state. `start` is a state or a distribution;
    by default all that are not terminal are equally likely. With `costs`, `R` is to be minimised.
    """
    fields = given_settings(discount, horizon, must_end)
    matrix = _matrix(P, limits or Limits())
    pairs, states = matrix.shape
    owner = _whole_numbers("state_of_pair", state_of_pair, pairs, below=states)
    reward = _finite_numbers("R", R, pairs, "row")
    action = None if action_of_pair is None else _whole_numbers("action_of_pair", action_of_pair, pairs, 2**31)
    first_outcome, next_state, probability = _outcomes(matrix)

    if (owner[1:] < owner[:-1]).any():
        order = np.argsort(owner, kind="stable")
        widths = np.diff(first_outcome)[order]
        moved, first_outcome = run_members(first_outcome[order], widths), run_starts(widths)
        owner, reward, next_state, probability = owner[order], reward[order], next_state[moved], probability[moved]
        action = None if action is None else action[order]
    counts = np.bincount(owner, minlength=states)
    first_pair = run_starts(counts)
    if action is None:
        action = np.arange(pairs, dtype=np.uint32) - np.repeat(first_pair[:-1], counts)
        actions = Names.numbered("action", int(counts.max()))
    else:
        action, actions = _named_actions(owner, action)
    return Table(
        first_pair=first_pair,
        action=action.astype(np.uint32, copy=False),
        reward=negate_costs(reward, costs),
        first_outcome=first_outcome,
        next_state=next_state,
        probability=probability,
        start=_start(start, counts > 0),
        states=Names.numbered("state", states),
        actions=actions,
        costs=bool(costs),
        **fields,
    )


def _error(message: str, hint: str | None = None, code: str = "bad-array") -> SpecError:
    return Place().error(code, message, hint)


def _matrix(P: Any, limits: Limits) -> Any:
    is_sparse: bool = sparse.issparse(P)
    P = P if is_sparse else _array("P", P)
    if P.ndim != 2 or 0 in P.shape or P.dtype.kind not in "biuf":
        message = f"P must be a matrix of numbers, not one of {P.dtype} with shape {P.shape}"
        raise _error(message, "give it a row for each pair and a column for each state, or use `from_arrays`")
    limits.check("states", P.shape[1], Place())
    limits.check("outcomes", max(P.shape[0], P.nnz if is_sparse else int(np.count_nonzero(P))), Place())
    return P.tocsr() if is_sparse else sparse.csr_array(P.astype(float, copy=False))


def _array(name: str, given: Any) -> NDArray[Any]:
    try:
        array = np.asarray(cast(Any, given).toarray() if sparse.issparse(given) else given)
        if array.dtype == object and array.ndim:  # such as pymdptoolbox's array of matrices
            array = np.stack(list(array))
    except ValueError:
        raise _error(f"{name} has rows of different lengths") from None
    if array.dtype.kind not in "biuf":
        raise _error(f"{name} must hold real numbers, not {array.dtype}")
    return array


def _vector(name: str, given: ArrayLike, length: int, part_of_p: str) -> NDArray[Any]:
    array = _array(name, given)
    if array.shape not in [(length,), (length, 1)]:
        message = f"{name} must have one number for each {part_of_p} of P, {length:,} in all, not shape {array.shape}"
        raise _error(message, f"pass {name}.ravel()" if array.size == length else None)
    return array.reshape(length)


def _whole_numbers(name: str, given: ArrayLike, length: int, below: int) -> NDArray[np.int64]:
    array = _vector(name, given, length, "row")
    if not (array.min(initial=0) >= 0 and array.max(initial=0) < below) or (
        array.dtype.kind == "f" and (array % 1).any()
    ):
        row = np.argmin((array >= 0) & (array < below) & (array == np.floor(array)))
        raise _error(f"{name}[{row}] is {array[row]}, and must be a whole number from 0 to {below - 1}")
    return array.astype(np.int64, copy=False)


def _finite_numbers(name: str, given: ArrayLike, length: int, part_of_p: str) -> Floats:
    array = _vector(name, given, length, part_of_p).astype(float)
    if not np.isfinite(array).all():
        index = np.argmin(np.isfinite(array))
        hint = "leave out a pair that is not allowed" if name == "R" else None
        raise _error(f"{name}[{index}] is {array[index]}, and must be finite", hint)
    return array


def _start(start: int | ArrayLike | None, live: NDArray[np.bool_]) -> Floats:
    if start is None:
        return np.asarray(live / np.count_nonzero(live))
    if isinstance(start, Integral):
        if not 0 <= int(start) < len(live):
            raise _error(f"start is {start}, and the states are 0 to {len(live) - 1}")
        return np.asarray(np.arange(len(live)) == start, float)
    given = _finite_numbers("start", start, len(live), "column")
    if given.min() < -PROBABILITY_ROUNDING:
        raise _error(f"start[{given.argmin()}] is {given.min()}, which is no probability")
    given = np.maximum(given, 0.0)
    if not adds_up(given.sum()):
        raise _error(f"start must be probabilities that add up to 1; its sum is {given.sum():.10g}")
    return np.asarray(given / given.sum())


def _named_actions(owner: NDArray[np.int64], action: NDArray[np.int64]) -> tuple[NDArray[np.int64], Names]:
    used, index = np.unique(action, return_inverse=True)
    keys = np.sort(owner * len(used) + index)
    if (twice := keys[1:] == keys[:-1]).any():
        state, repeated = divmod(keys[np.argmax(twice)], len(used))
        raise _error(f"state {state} has action {used[repeated]} twice")
    return index, Names(Names.numbered("action", 0).space, used[:, None])


def _outcomes(matrix: Any) -> tuple[Indices, Indices, Floats]:
    """Copies of the matrix's arrays, with rows that add up to 1 and hold no zeros. SciPy checks little of this."""
    (pairs, states), first, count = matrix.shape, matrix.indptr, min(len(matrix.indices), len(matrix.data))
    if len(first) != pairs + 1 or first[0] != 0 or first[-1] > count or (first[1:] < first[:-1]).any():
        raise _error("P is not a well-formed CSR matrix: its `indptr` does not fit its entries")
    first = first.astype(np.uint32)
    next_state, probability = np.empty(first[-1], np.uint32), np.empty(first[-1])
    columns, data = np.ascontiguousarray(matrix.indices), np.ascontiguousarray(matrix.data, float)
    with Threads() as threads:
        found = threads.run(_copy_rows, spans(first), first, columns, data, states, next_state, probability)
    for row in found:
        if row >= 0:
            entries = slice(first[row], first[row + 1])
            raise _bad_row(row, columns[entries], data[entries], states)
    if _HAS_ZEROS in found:
        kept = probability > 0
        return run_starts(kept)[first], next_state[kept], probability[kept]  # type: ignore[arg-type]
    return first, next_state, probability


def _bad_row(row: int, columns: NDArray[np.integer], data: Floats, states: int) -> SpecError:
    if ((columns < 0) | (columns >= states)).any():
        return _error(f"row {row} of P has an entry outside its {states:,} columns")
    if not (data >= -PROBABILITY_ROUNDING).all():
        entry = np.argmin(data >= -PROBABILITY_ROUNDING)
        return _error(f"P[{row}, {columns[entry]}] is {data[entry]}, which is no probability", code="bad-probability")
    hint = "a row is p(next state | state, action); to make a state terminal, give it no row"
    return _error(f"row {row} of P adds up to {data.sum():.10g}, not 1", hint, "bad-probability-sum")


@kernel
def _copy_rows(
    first: Indices,
    columns: NDArray[np.integer],
    data: Floats,
    states: int,
    next_state: Indices,
    probability: Floats,
    start: int,
    stop: int,
) -> int:
    """Returns the first bad row, if there is one."""
    found = _CLEAN
    for row in range(start, stop):
        total, least, last = 0.0, 1.0, unsigned(0)
        for entry in range(first[row], first[row + 1]):
            column, p = unsigned(np.int64(columns[entry])), data[entry]
            next_state[entry], probability[entry] = column, p
            total, least, last = total + p, min(least, p), max(last, column)
        if last >= unsigned(states) or least < -PROBABILITY_ROUNDING or not abs(total - 1) <= SUM_TOLERANCE:
            return row
        if abs(total - 1) > 2.0**-51:
            for entry in range(first[row], first[row + 1]):
                probability[entry] /= total
        found = _HAS_ZEROS if least <= 0 else found
    return found


def from_arrays(
    P: Any,
    R: Any,
    *,
    layout: Layout | None = None,
    s_indices: ArrayLike | None = None,
    a_indices: ArrayLike | None = None,
    final_reward: ArrayLike | None = None,
    **options: Any,
) -> Table:
    """The shapes give the layout, unless there are as many actions as states. `options` are those of `from_pairs`.

    A reward of -inf (or a cost of inf) marks an action that is not offered, and every state must offer one. A state in
    which every action stays put and pays nothing is terminal. `final_reward` is each state's value at the horizon or,
    if there is none, each terminal state's own value.
    """
    _check_layout(layout)
    if s_indices is not None:
        rows, state, action = _csr(P), _array("s_indices", s_indices).ravel(), a_indices
        reward, by_outcome = _array("R", R).ravel(), None
        if not rows.shape[0] == len(reward) == len(state) == len(state if action is None else np.ravel(action)):
            raise _error("P, R, s_indices and a_indices must each have one row for each pair")
        state = _whole_numbers("s_indices", state, len(state), below=rows.shape[1])
        if action is not None:
            action = _whole_numbers("a_indices", np.ravel(action), len(state), below=2**31)
            width = int(action.max(initial=0)) + 1
            (options.get("limits") or Limits()).check("outcomes", width, Place(), "number the actions from 0")
    else:
        rows, width, layout = _stacked(P, layout)
        state, action = np.divmod(np.arange(rows.shape[0]), width)
        reward, by_outcome = _rewards(R, rows, width, layout)
    offered = reward != (np.inf if options.get("costs") else -np.inf)
    _check_feasible(state, offered, rows.shape[1])
    if not offered.all():
        rows, state, reward = rows[offered], state[offered], reward[offered]
        action = None if action is None else np.asarray(action)[offered]
    try:
        table = from_pairs(state, rows, reward, action_of_pair=action, **options)
    except SpecError as error:
        raise (error if s_indices is not None else _in_users_terms(error, state, action)) from None
    if action is not None and len(table.actions) < width:  # an action that no state offers must not shift the others
        numbers = table.actions.codes[table.action, 0].astype(np.uint32)
        table = replace(table, action=numbers, actions=Names.numbered("action", width))
    if by_outcome is not None:
        listed = rows_of(table)
        pair = listed.state.astype(np.int64) * width + listed.action
        table = replace(table, outcome_reward=table.shown(np.asarray(by_outcome[pair, listed.next_state], float)))
    return _with_ends(table, final_reward)


def _with_ends(table: Table, final_reward: ArrayLike | None) -> Table:
    ends = absorbing(table)
    if final_reward is None:
        return with_terminal(table, ends)
    final = _finite_numbers("final_reward", final_reward, table.state_count, "column")
    if table.horizon is not None:  # a state that stays put has to wait for the horizon to be paid
        return with_terminal(replace(table, final_reward=table.shown(final)), ends & (final == 0))
    for state in np.flatnonzero(~ends & (final != 0))[:1]:
        hint = "pass a `horizon`; or make every action of that state stay put and pay 0"
        raise _error(f"final_reward[{state}] is {final[state]}, but state {state} is not terminal", hint)
    return with_terminal_values(with_terminal(table, ends), final)


def to_arrays(
    table: Table, layout: Layout = "quantecon", *, sparse: bool = False, limits: Limits = Limits()
) -> dict[str, Any]:
    """The keyword arguments of `quantecon.markov.DiscreteDP`, or of a pymdptoolbox solver.

    Both maximise, so costs are negated. A horizon is unrolled, and a terminal state stays put and pays nothing.
    """
    _check_layout(layout)
    table = with_self_loops(unrolled(table, limits))
    states, width = table.state_count, len(table.actions)
    parts = table.probability.copy(), table.next_state.astype(np.int64), table.first_outcome.astype(np.int64)
    # A matrix, not an array: pymdptoolbox relies on what `*` and `todense` mean for one.
    rows = csr_matrix(parts, shape=(table.pair_count, states))
    rows.sum_duplicates()
    if layout == "quantecon" and sparse:
        indices = {"s_indices": table.state_of_pair.astype(np.intp), "a_indices": table.action.astype(np.intp)}
        return {"R": table.reward.copy(), "Q": rows, "beta": table.discount, **indices}
    limits.check("outcomes", states * width * (1 if sparse else states), table.place, "ask for sparse=True")
    pairs = dense_pairs(table)
    if layout == "quantecon":
        reward = np.where(table.action[pairs] == np.arange(width), table.reward[pairs], -np.inf)
        return {"R": reward, "Q": rows[pairs.ravel()].toarray().reshape(states, width, states), "beta": table.discount}
    limits.check("outcomes", np.diff(table.first_outcome)[pairs].sum(), table.place, "use QuantEcon's layout")
    matrices = [rows[column] for column in pairs.T]
    transitions = matrices if sparse else np.stack([matrix.toarray() for matrix in matrices])
    return {"transitions": transitions, "reward": table.reward[pairs], "discount": table.discount}


def _check_layout(layout: str | None) -> None:
    if layout not in (None, "pymdptoolbox", "quantecon"):
        raise _error(f"there is no layout {layout!r}", f"pass {_LAYOUTS}")


def _check_feasible(state: NDArray[Any], offered: NDArray[np.bool_], states: int) -> None:
    """`from_pairs` would end the episode in a state with no pair, and so value at 0 what the arrays forbid."""
    lacking = np.flatnonzero(np.bincount(state[offered], minlength=states) == 0)
    if len(lacking):
        why = "R rules out all its actions" if lacking[0] in state else "it is not in s_indices"
        others = f" ({len(lacking):,} states have none)" if len(lacking) > 1 else ""
        hint = (
            "give it an action that stays put, with the reward 0 if the episode ends there; "
            "if it must be avoided, also rule out every action that can lead to it"
        )
        raise _error(f"state {lacking[0]} has no feasible action: {why}{others}", hint, "no-feasible-action")


def _csr(given: Any, name: str = "P") -> Any:
    array: Any = given if sparse.issparse(given) else _array(name, given).astype(float, copy=False)
    if array.ndim != 2:
        raise _error(f"expected a matrix in {name}, not an array of shape {array.shape}")
    return sparse.csr_array(array)


def _is_sparse_list(given: Any) -> bool:
    is_list = isinstance(given, list | tuple) or (getattr(given, "dtype", None) == np.dtype(object) and given.ndim == 1)
    return is_list and any(map(sparse.issparse, given))


def _stacked(given: Any, layout: Layout | None, name: str = "P") -> tuple[Any, int, Layout]:
    """A row for each action of each state in turn, the number of actions, and the layout that was found."""
    if _is_sparse_list(given):
        matrices = [_csr(matrix, name) for matrix in given]
        states, width = matrices[0].shape[0], len(matrices)
        if layout == "quantecon" or {matrix.shape for matrix in matrices} != {(states, states)}:
            raise _error(f"a list in {name} must be pymdptoolbox's: a square matrix of one size for each action")
        order = np.arange(states * width).reshape(width, states).T.ravel()
        return sparse.vstack(matrices, format="csr")[order], width, "pymdptoolbox"
    if sparse.issparse(given):
        raise _error(f"{name} is one sparse matrix", "pass `s_indices` and `a_indices`, or a matrix for each action")
    array = _array(name, given)
    axes: dict[Layout, int] = {"pymdptoolbox": 1, "quantecon": 0}
    is_cube = array.ndim == 3 and array.size > 0
    fits = [each for each, axis in axes.items() if is_cube and array.shape[axis] == array.shape[2]]
    fits = [each for each in fits if layout in (None, each)]
    if not fits or (len(fits) > 1 and array.size > 1):
        why = "could be in either layout" if fits else f"does not fit {layout or 'either layout'}"
        raise _error(f"{name} has shape {array.shape}, which {why}", f"pass {_LAYOUTS}")
    array = np.swapaxes(array, 0, axes[fits[0]])
    return _csr(array.reshape(-1, len(array))), array.shape[1], fits[0]


def _rewards(R: Any, rows: Any, width: int, layout: Layout) -> tuple[NDArray[np.float64], Any]:
    """For each row; and for each outcome too, if that is how they were given."""
    states = rows.shape[1]
    if _is_sparse_list(R) or (R := _array("R", R)).ndim == 3:
        by_outcome = _stacked(R, layout, "R")[0]
        if by_outcome.shape != rows.shape:
            raise _error("R has a reward for each outcome, but not the shape of P")
        return np.asarray(rows.multiply(by_outcome).sum(axis=1)), by_outcome
    if R.shape not in ((states,), (states, width)):
        raise _error(f"R has shape {R.shape}", f"give it the shape ({states}, {width}), ({states},) or that of P")
    return np.broadcast_to(R.reshape(states, -1), (states, width)).ravel(), None


def _in_users_terms(error: SpecError, state: Any, action: Any) -> SpecError:
    """`from_pairs` speaks of the rows of one matrix, which the user never made."""

    def pair(row: re.Match[str]) -> str:
        index = int(row[1] or row[2] or row[3])
        where = f"state {state[index]}, action {action[index]}"
        return f"the row of P for {where}" if row[1] else f"an entry of {row[0][0]} for {where}"

    problem = error.problems[0]
    message = re.sub(r"row (\d+) of P|P\[(\d+), \d+\]|R\[(\d+)\]", pair, problem.message)
    hint = "where an action is not offered, give it the reward -inf" if message != problem.message else problem.hint
    return SpecError(replace(problem, message=message, hint=hint))
