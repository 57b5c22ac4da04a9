"""The names, world, given model, policies and leaf values of an MDP whose states and actions a table numbers."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats, Indices, Mask, run_starts
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, SpecError, did_you_mean
from tabplan_spec.engine.acting import Tabulated
from tabplan_spec.engine.agent import Model, Policy
from tabplan_spec.engine.lookahead.model_access import Leaf, TabulatedLeaf
from tabplan_spec.engine.memory import constant, counter
from tabplan_spec.engine.models import GivenModel
from tabplan_spec.engine.protocols import NONE, World
from tabplan_spec.engine.worlds.python_world import TERMINATED, TRUNCATED, EnvironmentWorld
from tabplan_spec.engine.worlds.table_world import TableWorld
from tabplan_spec.interpreter.worlds.naming import DeclaredNaming, Key, is_index, unknown_state
from tabplan_spec.interpreter.worlds.world_builder import Phase, WorldBuilder
from tabplan_spec.jit.callbacks import Answer, Callbacks
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.formats.gymnasium import SteppedEnvironment
from tabplan_spec.mdp.tables import Names, Table
from tabplan_spec.mdp.tables.reshaping import Aligned, aligned, unrolled
from tabplan_spec.solvers.policies import Matters, filled, gap_check, left_out, stated
from tabplan_spec.spec import Spec

_MOST_NAMES_TO_SUGGEST_FROM = 5_000
_ACTIONS_SHOWN = 12


class TableNaming(DeclaredNaming):
    """The engine's numbers are those that the phases share. A user's index is one in this phase's own table."""

    def __init__(self, mdp: Mdp, aligned: Aligned) -> None:
        super().__init__(mdp, aligned.own.actions, aligned.shared.action)
        self.aligned, self.table = aligned, aligned.own
        first_pair = aligned.shared.first_pair
        self.first_pair, self.end_state = constant(np.append(first_pair, first_pair[-1])), len(first_pair) - 1
        self.widest = int(np.diff(self.first_pair).max())
        self._states: dict[Any, int] = {}
        self._pairs: dict[tuple[int, Any], int] = {}

    def has_state(self, state: int) -> bool:
        return state != self.end_state and bool(self.aligned.own_state[state] != NONE)

    def acting_states(self) -> list[int]:
        return list(self.aligned.state_ids[~self.table.terminal].tolist())

    def allowed_pairs(self, state: int) -> NDArray[np.int64]:
        return np.arange(self.first_pair.item(state), self.first_pair.item(state + 1))

    def state_of(self, key: Key, period: int) -> int:
        if type(key) not in (int, str) or self._has_periods:
            return self._find_state(key, period)
        if key not in self._states:
            self._states[key] = self._find_state(key, period)
        return self._states[key]

    def next_state_of(self, key: Key, state: int) -> int:
        period = self.table.states.codes.item(self.aligned.own_state.item(state), -1) if self._has_periods else 0
        return self.state_of(key, period + 1)

    def pair_of(self, state: int, key: Key) -> int:
        if type(key) not in (int, str):
            return self._find_pair(state, key)
        if (state, key) not in self._pairs:
            self._pairs[state, key] = self._find_pair(state, key)
        return self._pairs[state, key]

    def carry_over(self, name: str) -> int:
        own = self.table.states.find(name)
        return NONE if own is None else self.aligned.state_ids.item(own)

    def state_name(self, state: int) -> str:
        return self.table.states[self.aligned.own_state[state]]

    def _find_state(self, key: Any, period: int) -> int:
        names, own = self.table.states, None
        if isinstance(key, str | Mapping):
            own = self._look_up(names.find, key, period)
        elif is_index(key) and 0 <= key < self.table.own_state_count:
            own = self._in_period(int(key), period)
        if own is None:
            near = isinstance(key, str) and len(names) < _MOST_NAMES_TO_SUGGEST_FROM and did_you_mean(key, names)
            hint = f"a state is a name such as `{names[0]}`, its variables, or an index under {len(names)}"
            raise unknown_state(key, near or hint)
        return self.aligned.state_ids.item(own)

    def _in_period(self, index: int, period: int) -> int:
        """Under a horizon, an index within the first period's states stands for that state in `period`."""
        horizon, count = self.mdp.table.horizon, self.mdp.table.own_state_count
        return index if horizon is None or index >= count else min(period, horizon) * count + index

    def _find_pair(self, state: int, key: Key) -> int:
        action, pairs = self._action_index(key), self.pairs_of(state)
        for pair in pairs:
            if self.action_of_pair.item(pair) == action:
                return pair
        offered = [f"`{self.action_of(state, pair)}`" for pair in pairs[:_ACTIONS_SHOWN]]
        if len(pairs) > _ACTIONS_SHOWN:
            offered.append("...")
        name = self.state_name(state)
        raise ValueError(f"state `{name}` has no action {key!r}; it has {', '.join(offered) or 'none'}")


class EnvironmentNaming(TableNaming):
    """For an environment that can only be stepped. Its table has each observation in each period, then a sink."""

    def __init__(self, mdp: Mdp, aligned: Aligned) -> None:
        super().__init__(mdp, aligned)
        self.sink = aligned.state_ids.item(-1)
        self.observation_count = self.table.own_state_count // ((mdp.horizon or 0) + 1)

    def carry_over(self, name: str) -> int:
        return NONE  # a new environment knows nothing of the old one's episode

    def resume_in(self, state: int) -> int:
        return NONE  # the host has an environment of its own

    def state_name(self, state: int) -> str:
        return "(end)" if state == self.sink else super().state_name(state)

    def _in_period(self, index: int, period: int) -> int:
        return min(period, self.mdp.horizon or 0) * self.observation_count + index


class TableWorldBuilder(WorldBuilder):
    naming: TableNaming
    naming_type = TableNaming
    is_shareable = True

    def __init__(self, phase: Phase, aligned: Aligned) -> None:
        super().__init__(phase)
        self.aligned, self.table, self.naming = aligned, aligned.own, self.naming_type(phase.mdp, aligned)
        self._policies: dict[tuple[Any, ...], Floats] = {}

    @classmethod
    def for_phases(cls, phases: Sequence[Phase], limits: Limits) -> list[Self]:
        return list(map(cls, phases, aligned(cls.tables([phase.mdp for phase in phases], limits))))

    @staticmethod
    def tables(mdps: Sequence[Mdp], limits: Limits) -> list[Table]:
        return [unrolled(mdp.table, limits) for mdp in mdps]

    def given_model(self, world: World, predecessors: bool) -> Model:
        return GivenModel(self._with_predecessors if predecessors else self._world, self._acting_states)

    @cached_property
    def reward_gap(self) -> float:  # type: ignore[override]
        return self.table.smallest_gap()

    def policy(self, policy: Any, place: Place, matters: Matters) -> Policy:
        if policy == "random":
            return super().policy(policy, place, matters)
        probabilities = np.zeros(self.aligned.shared.pair_count)
        probabilities[self.aligned.pair_ids] = self.probabilities(policy, place, matters)
        return Tabulated(constant(probabilities))

    def probabilities(self, policy: Any, place: Place, matters: Matters) -> Floats:
        """A fixed policy over the table's own pairs."""
        return filled(self._stated(policy, place, matters), self.table)

    def gap_check(self, policy: Any, place: Place, matters: Matters) -> Callable[[int], None] | None:
        check = gap_check(self._stated(policy, place, matters), self.table, place, matters)
        return check and (lambda state: check(self.aligned.own_state.item(state)))

    def leaf(self, text: str, place: Place) -> Leaf:
        from tabplan_spec.mdp.rules.tabulating import state_values

        values = np.zeros(len(self.naming.first_pair) - 1)
        values[self.aligned.state_ids] = state_values(text, self.table, cast(Spec, self.spec), place)
        return TabulatedLeaf(constant(self.table.shown(values)))

    def _stated(self, policy: Any, place: Place, matters: Matters) -> Floats:
        """It is kept, since it may take solving the MDP."""
        key = (repr(policy), matters)
        if key not in self._policies:
            self._policies[key] = stated(policy, self.table, self.spec, place, matters)
        return self._policies[key]

    @cached_property
    def _world(self) -> TableWorld:
        return TableWorld.of(self.aligned.shared)

    @cached_property
    def _with_predecessors(self) -> TableWorld:
        return self._world.with_predecessors()

    @cached_property
    def _acting_states(self) -> Indices:
        return constant(self.aligned.state_ids[~self.table.terminal])


class EnvironmentWorldBuilder(TableWorldBuilder):
    """For a Gymnasium environment that can only be stepped. Its table only numbers the states and actions."""

    naming: EnvironmentNaming
    naming_type = EnvironmentNaming
    is_shareable = False

    def __init__(self, phase: Phase, aligned: Aligned) -> None:
        super().__init__(phase, aligned)
        self._environment = cast(SteppedEnvironment, self.mdp.new_environment())
        self._left_out: list[tuple[Mask, Place]] = []
        self._callbacks = Callbacks([self._reset, self._step])
        self._world = cast(Any, EnvironmentWorld(self._callbacks.handle, counter()))

    @staticmethod
    def tables(mdps: Sequence[Mdp], limits: Limits) -> list[Table]:
        return [unrolled(_outline(mdp), limits) for mdp in mdps]

    def failure(self, world: World) -> BaseException | None:
        error = self._callbacks.failure()
        if isinstance(error, Exception) and not isinstance(error, SpecError):
            message = f"the environment failed: {type(error).__name__}: {str(error)[:300]}"
            cause, error = error, (self.table.place / "id").error("bad-environment", message)
            error.__cause__ = cause
        return error

    def probabilities(self, policy: Any, place: Place, matters: Matters) -> Floats:
        """Which states matter is not known ahead, so one that the policy leaves out is an error when it is met."""
        self._left_out.append((left_out(self._stated(policy, place, matters), self.table), place))
        return super().probabilities(policy, place, matters)

    def _reset(self, seed: int, *_: int) -> Answer:
        return self.aligned.state_ids.item(self._environment.reset(seed)), 0, 0.0

    def _step(self, state: int, pair: int, _: int) -> Answer:
        naming, own = self.naming, self.aligned.own_state.item(state)
        for is_left_out, place in self._left_out:
            if is_left_out[own]:
                name = naming.state_name(state)
                message = f"the policy has no action for the state `{name}`, which the agent has met"
                raise place.error("incomplete-policy", message, "give it one")
        seen, reward, terminated, truncated = self._environment.step(naming.action_of_pair.item(pair))
        if not math.isfinite(reward):
            raise ValueError(f"it gave the reward {reward}")
        period = own // naming.observation_count + 1 if self.mdp.horizon else 0
        if terminated or period == self.mdp.horizon:
            return naming.sink, TERMINATED, reward
        reached = self.aligned.state_ids.item(period * naming.observation_count + seen)
        return reached, TRUNCATED if truncated else 0, reward


def _outline(mdp: Mdp) -> Table:
    """The environment's states and actions, and a sink, as a table in which nothing happens and nothing starts."""
    spec, environment = cast(Spec, mdp.spec), cast(SteppedEnvironment, mdp.new_environment())
    states, actions = environment.states, environment.actions
    pairs = len(states) * len(actions)
    spec.limits.check("outcomes", pairs, spec.place / "mdp" / "id")
    return Table(
        first_pair=run_starts(np.append(np.full(len(states), len(actions)), 0)),
        action=np.tile(np.arange(len(actions), dtype=np.uint32), len(states)),
        reward=np.zeros(pairs),
        first_outcome=np.arange(pairs + 1, dtype=np.uint32),
        next_state=np.full(pairs, len(states), np.uint32),
        probability=np.ones(pairs),
        start=np.zeros(len(states) + 1),
        states=Names(states.space, np.concatenate([states.codes, states.codes[-1:] + 1])),
        actions=actions,
        discount=mdp.discount,
        horizon=mdp.horizon,
        has_sink=True,
        place=spec.place / "mdp",
    )
