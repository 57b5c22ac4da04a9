"""A solution as flat arrays over states and pairs, and where the policies of two solutions differ."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats, Integers, positions, row_keys
from tabplan_spec.mdp.tables import Names, Table
from tabplan_spec.mdp.tables.reshaping import in_periods
from tabplan_spec.solvers.dp import Answer, action_values, expected_next

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class FlatAnswer:
    """Values are in the user's own terms, and there is no sink. A period is a variable; some may be left out."""

    states: Names
    values: Floats
    gains: Floats | None
    chosen: Integers
    """[states]: a pair, or -1 in a terminal state."""
    actions: Names
    state_of_pair: Integers
    action: Integers
    action_values: Floats
    losses: Floats
    """[pairs]: what taking it once, and acting optimally after that, gives up; exactly 0 for a tie."""
    counts: Integers | None
    probability: Floats | None = None
    """[pairs], where the policy chooses at random. Then `chosen` has the main pair of each state."""

    def pairs(self, state: int) -> range:
        return range(*np.searchsorted(self.state_of_pair, [state, state + 1]))

    def action_name(self, pair: int) -> str:
        return self.actions[self.action[pair]]

    @cached_property
    def is_chosen(self) -> NDArray[np.bool_]:
        return np.asarray(self.chosen[self.state_of_pair] == np.arange(len(self.action)))

    @cached_property
    def tied(self) -> NDArray[np.bool_]:
        """[pairs]: those that are not chosen, and are as good as far as the error bound can tell."""
        return np.asarray((self.losses == 0) & ~self.is_chosen)

    @cached_property
    def next_best(self) -> Floats:
        """[states]: the least that an action loses if it loses anything; nan where none does."""
        least = np.full(len(self.states), np.nan)
        np.fmin.at(least, self.state_of_pair, np.where(self.losses > 0, self.losses, np.nan))
        return least


def flattened(table: Table, answer: Answer, periods: range | None = None) -> FlatAnswer:
    count, periods = table.own_state_count, periods or range(table.horizon or 0)
    if table.horizon is None:
        states = Names(table.states.space, table.states.codes[:count])
        values, chosen, ahead = answer.values[None], answer.pair[None], answer.values[None]
    else:
        states = in_periods(table, periods)
        values, chosen, ahead = answer.values[periods], answer.pair[periods], answer.values[1:][periods]

    layer = np.arange(len(values))[:, None]
    chosen = np.where(chosen < 0, -1, chosen + layer * table.pair_count)[:, :count].ravel()
    state_of_pair = (table.state_of_pair + layer * count).ravel()
    worth = np.concatenate([_action_values(table, answer, after) for after in ahead])
    errors = _action_errors(table, answer, periods)
    return FlatAnswer(
        states=states,
        values=table.shown_values(values).ravel(),
        gains=None if answer.gain is None else table.shown(answer.gain[:count]),
        chosen=chosen,
        actions=table.actions,
        state_of_pair=state_of_pair,
        action=np.tile(table.action, len(values)).astype(np.int64),
        action_values=table.shown(worth),
        losses=sure_losses(worth, worth[chosen[state_of_pair]], errors + errors[chosen[state_of_pair]]),
        counts=None if table.counts is None else np.tile(table.counts, len(values)).astype(np.int64),
    )


def _action_values(table: Table, answer: Answer, ahead: Floats) -> Floats:
    if answer.gain is None:
        return action_values(table, ahead)
    # An action that leads to a lower long-run average loses without end, whatever it pays on the way.
    undiscounted, gain = replace(table, discount=1.0), answer.gain[table.state_of_pair]
    gain_ahead, bounds = expected_next(undiscounted, answer.gain), answer.error_bounds
    keeps_gain = sure_losses(gain_ahead, gain, expected_next(undiscounted, bounds) + bounds[table.state_of_pair]) == 0
    return np.where(keeps_gain, action_values(undiscounted, ahead) - gain, -np.inf)


def _action_errors(table: Table, answer: Answer, periods: range) -> Floats:
    """How far each action's value may be out, by the bounds of the states that it leads to."""
    bounds = answer.error_bounds[None] if table.horizon is None else answer.error_bounds[1:][periods]
    return np.concatenate([expected_next(table, each) for each in bounds])


def sure_losses(values: Floats, best: Floats, errors: Floats) -> Floats:
    """How far each value falls short of the best; 0 where the error bounds cannot tell them apart."""
    with np.errstate(invalid="ignore"):  # in a dead end both are infinite, and nothing is left to lose
        losses = best - values
        return np.where(losses > errors + _ROUNDING * np.abs(best), losses, 0.0)


def changed_states(before: FlatAnswer, after: FlatAnswer) -> tuple[int, Integers]:
    """How many states act in both, and those of `after` in which the action chosen before is no longer a best one."""
    earlier = _matched(after.states, before.states)
    shared = (earlier >= 0) & (before.chosen[earlier] >= 0) & (after.chosen >= 0)
    if not shared.any():
        return 0, np.flatnonzero(shared)
    old_action = _matched(before.actions, after.actions)[before.action[before.chosen[earlier]]]
    still_best = after.state_of_pair[(after.is_chosen | after.tied) & (after.action == old_action[after.state_of_pair])]
    count = int(shared.sum())
    shared[still_best] = False
    return count, np.flatnonzero(shared)


def _matched(names: Names, among: Names) -> Integers:
    """Where each of `names` stands in `among`, or -1."""
    if names.space != among.space:
        index = {name: position for position, name in enumerate(among)}
        return np.array([index.get(name, -1) for name in names], np.int64)
    keys = row_keys(np.vstack([names.codes, among.codes]).T, len(names) + len(among))
    return positions(keys[: len(names)], keys[len(names) :])
