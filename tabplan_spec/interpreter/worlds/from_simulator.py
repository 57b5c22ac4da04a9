"""A host's own simulator: the numbers of its states, and the Python callbacks by which it is stepped and sampled."""

import ast
import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from tabplan_spec.core.arrays import Indices
from tabplan_spec.core.problems import Place
from tabplan_spec.engine.agent import Model
from tabplan_spec.engine.memory import constant, counter
from tabplan_spec.engine.models import GivenModel
from tabplan_spec.engine.protocols import NONE, World
from tabplan_spec.engine.worlds.python_world import HANDLE, TERMINATED, EnvironmentWorld, SimulatorWorld
from tabplan_spec.interpreter.worlds.naming import Key, Naming
from tabplan_spec.interpreter.worlds.world_builder import Phase, WorldBuilder
from tabplan_spec.jit.callbacks import Answer, Callbacks
from tabplan_spec.jit.programs import Words
from tabplan_spec.jit.rng import Rng
from tabplan_spec.mdp.base import Mdp, Simulator

END, UNVISITED, FIRST_VISITED = range(3)
"""UNVISITED stands for every state that only simulations have met. It has one pair, whose value is never updated."""
_FIRST_CAPACITY = 64
_MOST_TEMPORARY_NUMBERS = 32
_FIRST_RETAINED = 2
"""The two handles before it take turns to hold the states that a simulation passes through."""


class HostState(NamedTuple):
    state: Any
    actions: tuple[Any, ...]
    """None at all where the episode has ended."""


class SimulatedStates:
    """The states that a look-ahead has reached, each known to the engine by an integer handle."""

    def __init__(self) -> None:
        self._passing = [HostState(None, ())] * _FIRST_RETAINED
        self._retained: dict[int, HostState] = {}
        self._retained_before: dict[int, HostState] = {}
        self._handles: dict[tuple[Hashable, bool], int] = {}
        self._new_handles = itertools.count(_FIRST_RETAINED)

    def __getitem__(self, handle: int) -> HostState:
        if handle < _FIRST_RETAINED:
            return self._passing[handle]
        return self._retained.get(handle) or self._retained_before[handle]

    def pass_through(self, reached: HostState, after: int) -> int:
        """A handle other than `after`, which lasts for one more simulated step."""
        handle = int(after == 0)
        self._passing[handle] = reached
        return handle

    def retain(self, reached: HostState) -> Answer:
        """A handle, which equal states share until the second `release` from now, and the number of actions."""
        try:
            handle = self._handles.get(key := (reached.state, not reached.actions))
        except TypeError:
            raise _unhashable(reached.state) from None
        if handle is None:
            handle = self._handles[key] = next(self._new_handles)
            self._retained[handle] = reached
        return handle, len(self._retained[handle].actions), 0.0

    def release(self) -> None:
        self._retained_before, self._retained, self._handles = self._retained, {}, {}


class SimulatorNaming(Naming):
    """Only real experience gives a state a number."""

    end_state = END
    has_lasting_rows = False

    def __init__(self, mdp: Mdp, has_lasting_numbers: bool) -> None:
        self._limits, self._actions_in = mdp.limits, cast(Simulator, mdp.simulator).actions_in
        self.has_lasting_numbers, self.widest = has_lasting_numbers, 16
        self.visited, self.simulated = [HostState(None, ()), HostState(None, (None,))], SimulatedStates()
        self.numbers: dict[Hashable, int] = {}
        self._first_pair, self._state_of_pair = np.array([0, 0, 1], np.uint32), np.array([UNVISITED], np.uint32)
        self._resize(_FIRST_CAPACITY, _FIRST_CAPACITY)

    @property
    def state_of_pair(self) -> Indices:
        return constant(self._state_of_pair)

    def acting_states(self) -> Sequence[int]:
        return [number for number in range(FIRST_VISITED, len(self.visited)) if self.visited[number].actions]

    def state_of(self, key: Key, period: int) -> int:
        if not self.has_lasting_numbers and len(self.visited) > _MOST_TEMPORARY_NUMBERS:
            self._first_pair[FIRST_VISITED + 1 :] = self._first_pair[-1]
            del self.visited[FIRST_VISITED:]
            self.numbers.clear()
        return self._number(key)

    def next_state_of(self, key: Key, state: int) -> int:
        return self._number(key)

    def pair_of(self, state: int, key: Key) -> int:
        name, actions = self.visited[state]
        if key not in actions:
            raise ValueError(f"state {name!r} has no action {key!r}; it has {list(actions[:12])}")
        return self._first_pair.item(state) + actions.index(key)

    def resume_in(self, state: int) -> int:
        return state if self.has_lasting_numbers else NONE

    def state_name(self, state: int) -> Any:
        return self.visited[state].state

    def action_of(self, state: int, pair: int, like: Key = "") -> Any:
        return self.visited[state].actions[pair - self._first_pair.item(state)]

    def row_name(self, row: Words) -> Any:
        return self._of_row(row).state

    def row_action_name(self, row: Words, action: int) -> Any:
        return self._of_row(row).actions[action]

    def saved(self) -> Any:
        visited = self.visited[FIRST_VISITED:] if self.has_lasting_numbers else []
        capacities = [len(self._first_pair) - 1, len(self._state_of_pair), self.widest]
        return {"states": [[_literal(each.state), len(each.actions)] for each in visited], "rooms": capacities}

    def restore(self, saved: Any) -> None:
        states, pairs, self.widest = saved["rooms"]
        self._resize(states, pairs)
        for text, action_count in saved["states"]:
            number = self._number(ast.literal_eval(text))
            if len(self.visited[number].actions) != action_count:
                raise ValueError(f"the agent was saved with {action_count} actions in the state {text}")

    def _of_row(self, row: Words) -> HostState:
        """A look-ahead in a learned model holds a state's number alone."""
        return self.simulated[row.item(HANDLE)] if len(row) > 1 else self.visited[row.item(0)]

    def _number(self, state: Any) -> int:
        try:
            number = self.numbers.get(state)
        except TypeError:
            raise _unhashable(state) from None
        if number is None:
            actions, number = self._actions_in(state), len(self.visited)
            first = self._first_pair.item(number)
            end = first + len(actions)
            if number + 3 > len(self._first_pair) or end > len(self._state_of_pair) or len(actions) > self.widest:
                self._limits.check("states", number, Place())
                self.widest = max(self.widest, 2 * len(actions))
                self._resize(max(2 * number, len(self._first_pair) - 1), max(2 * end, len(self._state_of_pair)))
            self._first_pair[number + 1], self._state_of_pair[first:end] = end, number
            self.numbers[state] = number
            self.visited.append(HostState(state, actions))
        return number

    def _resize(self, states: int, pairs: int) -> None:
        """The first spare state owns all the spare pairs. An agent shares these arrays, so must then be rebuilt."""
        used = self._first_pair[: len(self.visited) + 1]
        self._first_pair = np.concatenate([used, np.full(states + 1 - len(used), pairs, np.uint32)])
        self._state_of_pair = np.resize(self._state_of_pair, pairs)
        self.first_pair = constant(self._first_pair)


def _unhashable(state: Any) -> TypeError:
    return TypeError(f"a state must be hashable, such as a tuple or a frozen dataclass, and {state!r} is not")


def _literal(state: Any) -> str:
    try:
        if ast.literal_eval(text := repr(_plain(state))) == state:
            return text
    except (ValueError, SyntaxError):
        pass
    raise ValueError(f"a saved state is made of numbers, text, None and plain tuples, and {state!r} is not")


def _plain(state: Any) -> Any:
    if type(state) is tuple:
        return tuple(map(_plain, state))
    return state.item() if isinstance(state, np.generic) else state


class _ResizedError(Exception):
    """Stops the loop, whose agent has no room yet for the state that was reached. It then takes that step again."""


class SimulatorWorldBuilder(WorldBuilder):
    naming: SimulatorNaming

    def __init__(self, phase: Phase, needs_numbers: bool) -> None:
        super().__init__(phase)
        self.naming = SimulatorNaming(self.mdp, needs_numbers)
        self._visited, self._simulated = self.naming.visited, self.naming.simulated
        self._simulator, self._sign = cast(Simulator, self.mdp.simulator), self.mdp.shown(1.0)
        self._bits = np.random.PCG64()
        self._rng, self._rng_state = np.random.Generator(self._bits), cast(Any, np.random.PCG64(0).state)
        simulating = self._write, self._look_up, self._simulate_step, self._retain_state, self._release_states
        self._callbacks = Callbacks([self._reset, self._real_step, self._sample, *simulating])
        self._world = EnvironmentWorld(self._callbacks.handle, counter())
        self.search_model = SimulatorWorld(self._callbacks.handle)

    def start_state(self, world: World, rng: Rng) -> int:
        return self._draw_start(rng.word.item(0))

    def failure(self, world: World) -> BaseException | None:
        error = self._callbacks.failure()
        return None if isinstance(error, _ResizedError) else error

    def given_model(self, world: World, predecessors: bool) -> Model:
        no_states = constant(np.empty(0, np.uint32))  # planners range over the visited states
        return GivenModel(cast(Any, self.search_model), no_states)

    def _seeded(self, seed: int) -> np.random.Generator:
        self._rng_state["state"]["state"] = seed % 2**64 << 64 | seed % 2**64
        self._bits.state = self._rng_state
        return self._rng

    def _draw_start(self, seed: int) -> int:
        if (start := self._simulator.start) is None:
            hint = "give `Mdp.from_simulator` a `start`: a state, or a function that draws one from `rng`"
            raise Place().error("no-start", "this simulator does not say where an episode starts", hint)
        state = self.naming.state_of(start(np.random.default_rng(seed)) if callable(start) else start, 0)
        if self.naming.is_terminal(state):
            raise ValueError(f"an episode cannot start in {self.naming.state_name(state)!r}, which has no actions")
        return state

    def _step(self, origin: HostState, action: int, seed: int) -> tuple[HostState, float]:
        outcome = self._simulator.step(origin.state, origin.actions[action], self._seeded(seed))
        try:
            state, reward, ended = outcome
            is_sound = math.isfinite(reward)
        except (TypeError, ValueError):
            is_sound = False
        if not is_sound:
            what = f"`step({origin.state!r}, {origin.actions[action]!r}, rng)` returned {outcome!r}"
            raise ValueError(f"{what}, which is not (next state, finite reward, ended)")
        return HostState(state, () if ended else self._simulator.actions_in(state)), self._sign * float(reward)

    # The requests of `EnvironmentWorld`.

    def _reset(self, seed: int, *_: int) -> Answer:
        before, state = self.naming.first_pair, self._draw_start(seed)
        if self.naming.first_pair is not before:
            raise _ResizedError
        return state, 0, 0.0

    def _real_step(self, state: int, pair: int, seed: int) -> Answer:
        before = self.naming.first_pair
        reached, reward = self._step(self._visited[state], pair - before.item(state), seed)
        if not reached.actions:
            self._visited[END] = reached  # so that it has a name until the next episode ends
            return END, TERMINATED, reward
        number = self.naming.next_state_of(reached.state, state)
        if self.naming.first_pair is not before:
            raise _ResizedError
        return number, 0, reward

    # The requests of `SimulatorWorld`.

    def _sample(self, state: int, pair: int, seed: int) -> Answer:
        reached, reward = self._step(self._visited[state], pair - self.naming.first_pair.item(state), seed)
        number = self.naming.numbers.get(reached.state, UNVISITED) if reached.actions else END
        return number, len(reached.actions), reward

    def _write(self, state: int, *_: int) -> Answer:
        return self._simulated.retain(self._visited[state])

    def _look_up(self, handle: int, *_: int) -> Answer:
        number = self.naming.numbers.get(self._simulated[handle].state, NONE)
        return number if number == NONE or self._visited[number].actions else NONE, 0, 0.0

    def _simulate_step(self, handle: int, action: int, seed: int) -> Answer:
        reached, reward = self._step(self._simulated[handle], action, seed)
        return self._simulated.pass_through(reached, handle), len(reached.actions), reward

    def _retain_state(self, handle: int, *_: int) -> Answer:
        return self._simulated.retain(self._simulated[handle])

    def _release_states(self, *_: int) -> Answer:
        self._simulated.release()
        return 0, 0, 0.0
