"""An agent that a host program asks for actions and tells what happened."""

from __future__ import annotations

import io
import math
import operator
import os
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self, SupportsFloat, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats, owners
from tabplan_spec.engine import host_calls
from tabplan_spec.engine.dynamics import Listed
from tabplan_spec.engine.models import LearnedModel
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.engine.replay import ReplayBuffer
from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.interpreter.checks.compatibility import check_runnable, chosen_label
from tabplan_spec.interpreter.checks.loading import as_spec
from tabplan_spec.interpreter.compiled_agent import CompiledAgent
from tabplan_spec.interpreter.embedding import saving, training
from tabplan_spec.interpreter.embedding.observations import observations_of
from tabplan_spec.interpreter.embedding.signs import SignReader
from tabplan_spec.interpreter.initial_estimates import Values, given_estimates
from tabplan_spec.interpreter.worlds.from_table import TableNaming
from tabplan_spec.interpreter.worlds.selection import builders_for
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables import Names, Table
from tabplan_spec.mdp.tables.transitions import Transitions, from_rows
from tabplan_spec.spec import Spec, slots
from tabplan_spec.spec.agents import preset_names

PathLike = str | os.PathLike[str]
Key = Hashable | Mapping[str, Any] | NDArray[Any]


def agent(
    source: Spec | PathLike | Mapping[str, Any],
    label: str | None = None,
    *,
    seed: SupportsIndex | None = None,
    mdp: Mdp | None = None,
    values: Values | None = None,
) -> Agent:
    """One of a spec's agents, on the spec's MDP; or an agent's own keys, such as `{"preset": "mcts"}`, on `mdp`.

    With the experiment's seed, which is the default, it makes the choices of that experiment's first run.
    `values` is a `Solution`, or `{state: {action: value}}`, for it to begin with.
    """
    if not isinstance(mdp, Mdp | None):
        raise TypeError(f"`mdp` must be an Mdp, such as `Mdp.from_spec(spec)`, not {type(mdp).__name__}")
    if mdp is not None and source in preset_names():
        source = {"preset": source}
    if isinstance(source, Mapping) and "tabplan" not in source:
        if mdp is None:
            raise TypeError("an agent given by its own keys needs `mdp=`; a whole spec has the key `tabplan`")
        config = saving.standalone_config(source, label or "agent", mdp.spec)
    else:
        spec = as_spec(source)
        config = AgentConfig.of(spec, chosen_label(spec, label))
    check_runnable(config, mdp or Mdp.from_spec(config.spec))  # type: ignore[arg-type]
    seed = operator.index(config.experiment.seed if seed is None else seed)
    if not 0 <= seed < 2**63:
        raise ValueError(f"`seed` is from 0 to 2**63 - 1, not {seed}")
    compiled = CompiledAgent(config, builders_for(config, mdp))
    host_calls.begin(compiled.agent, seed, 0)
    if values is not None:
        compiled.start_from(given_estimates(config, compiled.builders, values))
    return Agent(replace(saving.Snapshot.of(compiled, mdp), seed=seed))


def load_agent(path: PathLike | IO[bytes], *, mdp: Mdp | None = None) -> Agent:
    """An agent as it was saved. `mdp` is needed only for a simulator, which a file cannot hold."""
    return Agent(saving.load(_path_or_file(path), mdp))


def _unpickled(saved: bytes, simulator: Mdp | None) -> Agent:
    return load_agent(io.BytesIO(saved), mdp=simulator)


def _path_or_file(given: PathLike | IO[bytes]) -> Path | IO[bytes]:
    if isinstance(given, io.TextIOBase):
        raise TypeError("a saved agent is not text: open the file with 'rb' or 'wb'")
    return Path(given) if isinstance(given, str | os.PathLike) else given


class Agent:
    """Made by `agent` or `load_agent`.

    A state or an action is a name (str), an index (int) or its variables (dict), and is answered in kind; an
    environment's observation is answered with its action. With a simulator, they are the host's own objects. One that
    the MDP does not have is a ValueError.
    """

    _steps: int
    _period: int

    def __init__(self, snapshot: saving.Snapshot) -> None:
        compiled = self._compiled = snapshot.compiled
        self._snapshot, self._lock = snapshot, threading.RLock()
        self._read_clock()
        self._best: Callable[..., Any] = min if compiled.mdp.costs else max
        self._observations = observations_of([builder.naming for builder in compiled.builders])
        self._signs = SignReader(compiled.builders)

    def __repr__(self) -> str:
        return f"<Agent {self._compiled.config.label}: {self._steps:,} steps>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles and copies go through the saved format, so a pickle opens in later releases too."""
        self.save(file := io.BytesIO())
        return _unpickled, (file.getvalue(), self._compiled.mdp.simulator)

    def train(self, *, steps: SupportsIndex | None = None, episodes: SupportsIndex | None = None) -> Self:
        """Act and learn on the agent's own MDP, in compiled code, for so many more real steps or episodes."""
        with self._lock:
            try:
                training.train(self._snapshot, steps, episodes)
            finally:
                self._read_clock()
                self._follow_change()
        return self

    def act(self, state: Key, *, explore: bool = True) -> Any:
        """The action to take. Asking changes nothing that the agent has learned from experience.

        Without `explore` it is that of `policy()`, or a look-ahead's choice, and nothing in the agent changes at all.
        """
        with self._lock:
            compiled = self._compiled
            index, _ = self._state_and_period(state)
            if compiled.naming.is_terminal(index):
                raise ValueError(f"state {state!r} is terminal, so it has no action")
            pair = compiled.decide(index) if explore else self._greedy_pair(index)
            self._snapshot.prepared |= explore
            return self._observations[compiled.phase].action_of(index, pair, state)

    def observe(
        self,
        state: Key,
        action: Key,
        reward: SupportsFloat,
        next_state: Key,
        terminated: bool | np.bool_ = False,
        truncated: bool | np.bool_ = False,
        *,
        is_cost: bool | None = None,
    ) -> None:
        """Learn from one real step. Where the MDP has costs, `reward` is the cost, or what `to_gymnasium` paid.

        `is_cost` says which of the two it is. Without it, a number that could be either is a ValueError.

        `terminated` says that nothing follows, and `truncated` that the episode stops short. A step that does not
        start where the last one ended begins a new episode, as if the last had been truncated.
        """
        if not math.isfinite(reward):
            raise ValueError(f"the reward must be a finite number, not {reward}")
        with self._lock:
            compiled = self._compiled
            naming, observations = compiled.naming, self._observations[compiled.phase]
            index, period = self._state_and_period(state)
            pair = naming.pair_of(index, observations.action_key(action))
            if terminated and observations.is_no_state(next_state):
                reached = naming.end_state
            else:
                reached = naming.next_state_of(observations.state_key(next_state), index)
                compiled.fit_new_states()
            ended = naming.is_terminal(reached)
            if terminated and not ended:
                reached, ended = naming.end_state, True
            gain = self._signs.reward(float(reward), is_cost, compiled.builder, pair)
            if self._snapshot.expected not in (NONE, index):
                host_calls.cut_episode(compiled.agent, self._snapshot.expected)
            cut = bool(truncated) and not ended
            step = (index, pair, gain, reached, ended, cut, self._snapshot.prepared)
            while not compiled.call(host_calls.observe, *step):
                compiled.grow()
            self._steps, self._snapshot.prepared = self._steps + 1, False
            self._snapshot.expected, self._period = (NONE, 0) if ended or cut else (reached, period + 1)
            compiled.raise_failure()
            self._follow_change()

    @property
    def steps(self) -> int:
        """The number of real steps observed."""
        return self._steps

    def action_values(self, state: Key | None = None) -> dict[Any, Any]:
        """`{action: Q}` in one state, or `{state: {action: Q}}` in all."""
        self._require(self._compiled.config.agent.keeps_action_values, "action values")
        return self._by_pair(CompiledAgent.estimates, state)

    def tau(self, state: Key | None = None) -> dict[Any, Any]:
        """The real steps since each action was last tried, in the shape of `action_values`."""
        self._require(self._compiled.naming.has_lasting_numbers, "record of what it has tried")
        return self._by_pair(CompiledAgent.tau, state)

    def values(self) -> dict[Any, float]:
        """`{state: value}`: the best action value or, for `learn: td`, the state value."""
        compiled, naming = self._compiled, self._compiled.naming
        if compiled.config.agent.keeps_state_values:
            with self._lock:
                values = compiled.estimates()
                return {naming.state_name(state): values.item(state) for state in naming.acting_states()}
        return {state: self._best(row.values()) for state, row in self.action_values().items()}

    def policy(self) -> dict[Any, Any]:
        """`{state: action}`: the greedy policy, with the first of any tied actions."""
        return {state: self._best(row, key=row.get) for state, row in self.action_values().items()}

    def model(self) -> Mdp:
        """What the agent plans with, as an MDP to solve, graph or export."""
        with self._lock:
            compiled, model = self._compiled, self._compiled.agent.model
            self._require(compiled.config.agent.model.kind != "none", "model")
            if not isinstance(model, LearnedModel | ReplayBuffer):
                return compiled.builder.believed.mdp
            self._require(self._steps > 0, "model until it has observed a step")
            if isinstance(model, ReplayBuffer):
                return Mdp(_learned_table(compiled, model.listed(self._steps)))
            self._require(bool(model.is_known.any()), "model until it knows a pair")
            return Mdp(_learned_table(compiled, model.dynamics.listed()))

    def save(self, path: PathLike | IO[bytes]) -> None:
        """Write everything that `load_agent` needs to carry on from here, to a path or an open binary file."""
        with self._lock:
            saving.save(self._snapshot, _path_or_file(path))

    @contextmanager
    def acting_in(self, state: Key) -> Iterator[tuple[CompiledAgent, int]]:
        """For `tp.decide`, which acts in the host's place: the agent's parts, and the state's number, if any."""
        with self._lock:
            simulator = self._compiled.mdp.simulator
            is_left_out = state is None and (simulator is None or simulator.start is not None)
            yield self._compiled, NONE if is_left_out else self._state_and_period(state)[0]
            self._snapshot.prepared = True

    def _read_clock(self) -> None:
        clock = self._compiled.agent.clock[0]
        self._steps, self._period = int(clock["steps"]), int(clock["episode_steps"])

    def _follow_change(self) -> None:
        if self._steps >= self._compiled.change_at:
            self._snapshot.expected = self._compiled.change(self._snapshot.expected)
            self._read_clock()

    def _greedy_pair(self, state: int) -> int:
        compiled, written = self._compiled, self._compiled.config.agent
        if written.keeps_action_values and not isinstance(written.act, slots.LookAhead):
            pairs = compiled.naming.pairs_of(state)
            return pairs[int(compiled.agent.values.estimates[pairs].argmax())]
        self._require(isinstance(written.act, slots.LookAhead | slots.Fixed), "action values to be greedy in")
        memory = {name: array.copy() for name, array in saving.stored_memory(compiled.agent).items()}
        try:
            return compiled.decide(state)
        finally:
            saving.restore_memory(compiled.agent, memory)

    def _state(self, key: Key, period: int) -> int:
        compiled = self._compiled
        state = compiled.naming.state_of(self._observations[compiled.phase].state_key(key), period)
        compiled.fit_new_states()
        return state

    def _state_and_period(self, key: Key) -> tuple[int, int]:
        """The state to act in, and its period: 0 unless the episode goes on there."""
        state = self._state(key, self._period)
        if self._snapshot.expected in (NONE, state):
            return state, self._period
        return self._state(key, 0), 0

    def _by_pair(self, read: Callable[..., NDArray[Any]], state: Key | None) -> dict[Any, Any]:
        with self._lock:
            compiled, naming = self._compiled, self._compiled.naming
            if state is None:
                return naming.by_state(naming.acting_states(), read(compiled))
            index = self._state(state, self._period)
            pairs, like = naming.pairs_of(index), "" if isinstance(state, Mapping) else state
            actions = (self._observations[compiled.phase].action_of(index, pair, like) for pair in pairs)
            return dict(zip(map(_hashable, actions), read(compiled, pairs).tolist(), strict=True))

    def _require(self, has_it: bool, what: str) -> None:
        if not has_it:
            raise ValueError(f"the agent `{self._compiled.config.label}` has no {what}")


def _hashable(action: Any) -> Any:
    """An environment's action may be an array, which cannot be a key."""
    return tuple(action.ravel().tolist()) if isinstance(action, np.ndarray) else action


def _learned_table(compiled: CompiledAgent, listed: Listed) -> Table:
    """The learned model as a table. A state in which the agent has never acted is terminal in it."""
    naming = compiled.naming
    pair, next_state, probability, reward = listed
    state = owners(naming.first_pair)[pair]
    states, actions, number, start = _numbering(compiled, state, next_state)
    # An outcome from before a change may concern a state, or a set of actions, that is no longer there.
    kept = number[state] != NONE
    moved = {s: naming.carry_over(_earlier_name(compiled, s)) for s in set(next_state[number[next_state] == NONE])}
    for old, new in moved.items():
        number[old] = number[naming.end_state if new == NONE else new]
    action_names = [str(naming.action_of(s, p)) for s, p in zip(state[kept].tolist(), pair[kept].tolist(), strict=True)]
    actions = actions or Names.listed("action", list(dict.fromkeys(action_names)))
    index = {name: position for position, name in enumerate(actions)}
    action = np.array([index[name] for name in action_names], np.uint32)
    rows = Transitions(number[state[kept]], action, number[next_state[kept]], probability[kept], reward[kept])
    note = "This is a learned model: only tried actions are in it, and a state that was never left is terminal."
    sink, mdp = len(start) - 1, compiled.mdp
    if len(states) == sink and (rows.next_state == sink).any():
        end = "(end)"
        while states.find(end) is not None:
            end += "'"
        states = Names.listed("state", [*states, end])  # the MDP's variables cannot spell it
    fields = {
        "discount": compiled.agent.values.discount,
        "costs": mdp.costs,
        "has_sink": len(states) > sink,
        "notes": (note,),
    }
    return from_rows(rows, states, actions, start[: len(states)], **fields)


def _numbering(
    compiled: CompiledAgent, state: NDArray[Any], next_state: NDArray[Any]
) -> tuple[Names, Names | None, NDArray[np.int64], Floats]:
    """The table's states; its actions, if known ahead; each engine state's number in it; the start.

    The last number is a sink's, which is among the states only if the MDP itself has one.
    """
    naming, number = compiled.naming, np.full(len(compiled.naming.first_pair) - 1, NONE)
    if isinstance(naming, TableNaming):
        table, count = naming.table, naming.table.own_state_count
        number[naming.aligned.state_ids] = np.arange(table.state_count)
        states, actions = table.states, table.actions
        start = np.append(table.start[:count], 0.0) * np.isin(np.arange(count + 1), number[state])
    else:
        met = np.setdiff1d(np.union1d(state, next_state), [naming.end_state])
        number[met], count = np.arange(len(met)), len(met)
        states, actions = Names.listed("state", [str(naming.state_name(each)) for each in met.tolist()]), None
        start = np.zeros(count + 1)
    number[naming.end_state] = count
    if not start.any():
        start[number[compiled.agent.clock["first_state"][0]]] = 1.0
    return states, actions, number, start / start.sum()


def _earlier_name(compiled: CompiledAgent, state: int) -> Any:
    namings = (builder.naming for builder in reversed(compiled.builders[: compiled.phase]))
    return next(naming.state_name(state) for naming in namings if naming.has_state(state))
