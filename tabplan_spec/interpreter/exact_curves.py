"""Compares an agent's values and policy with the exact ones, at many checkpoints in one call."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabplan_spec.core.arrays import Floats
from tabplan_spec.engine.agent import Agent
from tabplan_spec.engine.host_calls import fill_probabilities
from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.interpreter.worlds.from_table import TableWorldBuilder
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.structure import reachable
from tabplan_spec.solvers import dp
from tabplan_spec.solvers.dp.elimination import MOST_STATES, eliminate_each
from tabplan_spec.solvers.dp.rows import Rows
from tabplan_spec.spec import slots
from tabplan_spec.spec.agents import AgentSpec

_SMALL_ENOUGH_TO_KEEP = 10_000
_TOLERANCE = 1e-6


def curves_of(agent: AgentSpec) -> tuple[str, ...]:
    """The exact curves that mean something for this agent."""
    if agent.keeps_action_values:
        return ("greedy_value", "value_error")
    if agent.keeps_values:
        return ("value_error",)
    return ("greedy_value",) if isinstance(agent.act, slots.Fixed | slots.Random) else ()


def greedy_probabilities(table: Table, q: Floats) -> Floats:
    """For each column of `q`, the greedy policy, which shares each state evenly between its tied actions."""
    firsts, widths = table.first_pair[:-1][~table.terminal], np.diff(table.first_pair)[~table.terminal]
    is_best = q == np.maximum.reduceat(q, firsts).repeat(widths, axis=0)
    with np.errstate(invalid="ignore"):  # values that have diverged are reported by the run
        policy: Floats = is_best / np.add.reduceat(is_best, firsts, dtype=float).repeat(widths, axis=0)
    return policy


class ExactCurves:
    """The curves that compare one agent's values with the exact ones, in one phase of an MDP.

    Each takes a row of `estimates` for each checkpoint. A row's result does not depend on which others come with it.
    """

    def __init__(self, config: AgentConfig, builder: TableWorldBuilder) -> None:
        self._config, self._builder, self._table = config, builder, builder.table
        self._starts = np.flatnonzero(self._table.start)
        # A policy often stays the same from one checkpoint to the next, and from run to run.
        kept = 256 if self._table.pair_count < _SMALL_ENOUGH_TO_KEEP else 2
        self._values_of: Callable[[bytes], Floats] = lru_cache(kept)(self._evaluate)
        self._start_value_of: Callable[[bytes], float] = lru_cache(kept)(self._start_value)

    def can_wait(self, curves: list[str]) -> bool:
        """Whether these curves need only a copy of the estimates, and are quick enough to find for many at once."""
        is_small = self._table.state_count <= MOST_STATES and self._table.horizon is None
        needs_agent = not self._config.agent.keeps_values or ("value_error" in curves and self._is_own_target)
        return is_small and not needs_agent

    def greedy_value(self, agent: Agent, estimates: Floats) -> Floats:
        """The start value of the greedy policy; for an agent without values, of its own."""
        table, pairs = self._table, self._builder.aligned.pair_ids
        policies = greedy_probabilities(table, estimates.T[pairs]).T if estimates.size else self._acting(agent)[None]
        if len(policies) == 1:
            return table.shown(np.array([self._start_value_of(policies.tobytes())]))
        is_new = np.append(True, (policies[1:] != policies[:-1]).any(axis=1))
        policies = np.ascontiguousarray(policies[is_new])
        values, bounds = eliminate_each(Rows.of(table), policies, table.must_end)
        for doubtful in np.flatnonzero(~(bounds <= _TOLERANCE)):
            values[doubtful] = self._values_of(policies[doubtful].tobytes())
        start_values: Floats = self._from_start(values)[np.cumsum(is_new) - 1]
        return table.shown(start_values)

    def value_error(self, agent: Agent, estimates: Floats) -> Floats:
        """The RMS error over what the agent can meet, leaving out exact values that are infinite."""
        aligned, of_states = self._builder.aligned, self._config.agent.keeps_state_values
        exact = self._exact(self._acting(agent)) if self._is_own_target else self._fixed_exact
        counted = self._met & np.isfinite(exact)
        errors = estimates.take((aligned.state_ids if of_states else aligned.pair_ids)[counted], 1) - exact[counted]
        with np.errstate(all="ignore"):  # with nothing to count, it is nan
            return np.asarray(np.sqrt((errors * errors).sum(axis=1) / errors.shape[1]))

    @cached_property
    def _target(self) -> Any:
        written = self._config.agent
        return getattr(written.learn, "target", "greedy") if written.plan.kind == "none" else "greedy"

    @cached_property
    def _is_own_target(self) -> bool:
        """An on-policy learner's own policy, and so what it estimates, may move with its values."""
        return self._target is None and isinstance(self._config.agent.act, slots.EpsilonGreedy | slots.Softmax)

    @cached_property
    def _fixed_exact(self) -> Floats:
        target, table = self._target, self._table
        if target is None and self._behaviour is not None:
            return self._exact(self._behaviour)
        if target in (None, "greedy"):
            return self._as_estimated(dp.optimum(table, limits=self._config.limits).values)
        return self._exact(self._builder.probabilities(target, self._config.place / "learn" / "target", "reached"))

    @cached_property
    def _behaviour(self) -> Floats | None:
        act = self._config.agent.act
        policy = act.policy if isinstance(act, slots.Fixed) else "random" if isinstance(act, slots.Random) else "greedy"
        if policy == "greedy":
            return None
        return self._builder.probabilities(policy, self._config.place / "act", "reached")

    @cached_property
    def _met(self) -> NDArray[np.bool_]:
        table, is_planning = self._table, self._config.agent.plan.kind != "none"
        taken = np.ones(table.pair_count, bool) if self._behaviour is None or is_planning else self._behaviour > 0
        states = reachable(table, pairs=taken) & ~table.terminal
        return states if self._config.agent.keeps_state_values else states[table.state_of_pair] & taken

    def _acting(self, agent: Agent) -> Floats:
        policy = np.zeros(agent.first_pair[-1])
        fill_probabilities(agent, policy)
        return policy[self._builder.aligned.pair_ids]

    def _exact(self, policy: Floats) -> Floats:
        return self._as_estimated(self._values_of(policy.tobytes()))

    def _as_estimated(self, values: Floats) -> Floats:
        return values if self._config.agent.keeps_state_values else dp.action_values(self._table, values)

    def _start_value(self, policy: bytes) -> float:
        table = self._table
        if table.state_count > MOST_STATES:  # fewer are solved for sooner than those that matter are found
            # A greedy policy often meets few states, and what it does elsewhere changes far more often.
            probability = np.frombuffer(policy)
            policy = (probability * reachable(table, pairs=probability > 0)[table.state_of_pair]).tobytes()
        return float(self._from_start(self._values_of(policy)[None])[0])

    def _from_start(self, values: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.asarray((values.take(self._starts, 1) * self._table.start[self._starts]).sum(axis=1))

    def _evaluate(self, policy: bytes) -> Floats:
        return dp.policy_values(self._table, np.frombuffer(policy).copy(), tolerance=_TOLERANCE, strict=False).values
