"""Translating the engine's state and pair numbers to and from a user's names, indices, variables and objects."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Indices, owners
from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.engine.memory import constant
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.jit.programs import Words
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables import Names

Key = Hashable | Mapping[str, Any]
"""How a user gives a state or an action: as a name, an index or variables; or as any object of their own simulator."""
Found = TypeVar("Found")


class Naming(ABC):
    """The engine's numbers for the states and pairs of one phase of an MDP, and what the user calls them.

    All the phases of an MDP use the same numbers, so that what an agent has learned outlives a change.
    """

    first_pair: Indices
    """[states + 1]: which pairs each state owns."""
    widest: int
    """The most pairs that one state has."""
    end_state: int
    """A terminal state, for a transition that a host says has ended the episode."""
    has_lasting_numbers = True
    """A number stands for the same state for good, so that the agent's history means something."""
    has_lasting_rows = True
    """A row of a look-ahead's tree means the same state in every phase, and to an agent that is saved and loaded."""

    @property
    def state_of_pair(self) -> Indices:
        return constant(owners(self.first_pair))

    def pairs_of(self, state: int) -> range:
        return range(self.first_pair.item(state), self.first_pair.item(state + 1))

    def is_terminal(self, state: int) -> bool:
        return self.first_pair.item(state) == self.first_pair.item(state + 1)

    def has_state(self, state: int) -> bool:
        """False for a state that only other phases have."""
        return True

    def acting_states(self) -> Sequence[int]:
        """The states with lasting numbers that have actions."""
        return ()

    # From the user's terms to the engine's.

    @abstractmethod
    def state_of(self, key: Key, period: int) -> int:
        """Raises ValueError for a state that the MDP does not have. `period` is used where the key leaves it out."""

    @abstractmethod
    def next_state_of(self, key: Key, state: int) -> int:
        """As `state_of`, for where a step from `state` has led. The number `state` keeps its meaning."""

    @abstractmethod
    def pair_of(self, state: int, key: Key) -> int:
        """Raises ValueError for an action that the state does not have."""

    def carry_over(self, name: str) -> int:
        """The state in which an episode goes on that was in `name` as this phase began; NONE if it cannot."""
        return NONE

    def resume_in(self, state: int) -> int:
        """As `carry_over`, where a host and the loop take turns to step. `state` is NONE between episodes."""
        return state

    # From the engine's terms to the user's.

    @abstractmethod
    def state_name(self, state: int) -> Any:
        """Text; or, for a simulator, the host's own object."""

    @abstractmethod
    def action_of(self, state: int, pair: int, like: Key = "") -> Any:
        """The action as a name, an index or variables, whichever `like` is."""

    def by_action(self, state: int, numbers: NDArray[Any]) -> dict[Any, Any]:
        """`{action: number}`, from a number for each of the state's pairs."""
        actions = (self.action_of(state, pair) for pair in self.pairs_of(state))
        return dict(zip(actions, numbers.tolist(), strict=True))

    def by_state(self, states: Iterable[int], of_pairs: NDArray[Any]) -> dict[Any, dict[Any, Any]]:
        """`{state: {action: number}}`, from a number for every pair of the MDP."""
        first = self.first_pair
        return {self.state_name(s): self.by_action(s, of_pairs[first.item(s) : first.item(s + 1)]) for s in states}

    def row_name(self, row: Words) -> Any:
        """As `state_name`, for a state as a look-ahead holds it."""
        return self.state_name(row.item(0))

    def row_action_name(self, row: Words, action: int) -> Any:
        return self.action_of(row.item(0), self.first_pair.item(row.item(0)) + action)

    # For a saved agent.

    def saved(self) -> Any:
        """What it takes, as JSON data, to number the states again as they are now."""
        return None

    def restore(self, saved: Any) -> None:  # noqa: B027 (numbers that the MDP fixes need no restoring)
        pass


class DeclaredNaming(Naming):
    """For an MDP that declares its states and actions, so that each has a name, an index and variables."""

    def __init__(self, mdp: Mdp, actions: Names, action_of_pair: NDArray[Any]) -> None:
        self.mdp, self.actions, self.action_of_pair = mdp, actions, action_of_pair
        self._action_name = cache(actions.__getitem__)
        self._has_periods = bool(mdp.horizon)

    @abstractmethod
    def allowed_pairs(self, state: int) -> NDArray[np.int64]:
        """Of a state that is not terminal."""

    def action_of(self, state: int, pair: int, like: Key = "") -> Any:
        action = self.action_of_pair.item(pair)
        if isinstance(like, str):
            return self._action_name(action)
        return self.actions.variables(action) if isinstance(like, Mapping) else action

    def _action_index(self, key: Any) -> int | None:
        if isinstance(key, str | Mapping):
            return self.actions.find(key)
        return int(key) if is_index(key) and 0 <= key < len(self.actions) else None

    def _look_up(self, find: Callable[[Any], Found | None], key: str | Mapping[str, Any], period: int) -> Found | None:
        """Find a state by its name or variables, which may leave the period out."""
        found = find(key)
        if found is None and self._has_periods:
            return find(f"{key},period={period}" if isinstance(key, str) else {**key, "period": period})
        return found


def is_index(key: object) -> bool:
    return isinstance(key, int | np.integer) and not isinstance(key, bool)


def unknown_state(key: Key, hint: str) -> SpecError:
    return Place().error("bad-state", f"the MDP has no state {key!r}", hint)
