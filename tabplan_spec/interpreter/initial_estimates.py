"""What an agent's values start from, state by state: an expression, a file, a solution or a program's mapping."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tabplan_spec.core.arrays import Floats
from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.interpreter.initial_values import initial_values
from tabplan_spec.interpreter.worlds.from_table import TableWorldBuilder
from tabplan_spec.interpreter.worlds.naming import Naming
from tabplan_spec.interpreter.worlds.world_builder import WorldBuilder
from tabplan_spec.solvers.listed_values import values_in_solution
from tabplan_spec.solvers.solution import Solution

Values = Solution | Mapping[Any, Any]


def written_estimates(config: AgentConfig, builders: Sequence[WorldBuilder]) -> Floats:
    """From the agent's `initial_value`, as rewards, by the engine's numbers."""
    return np.nan_to_num(_estimates(config, builders, lambda each: initial_values(config, each.table, each.spec)))


def given_estimates(config: AgentConfig, builders: Sequence[WorldBuilder], values: Values) -> Floats:
    """From a program's `values`, in the same form, but with nan for what they leave out."""
    if not config.agent.keeps_values:
        raise ValueError(f"the agent `{config.label}` keeps no values, so it cannot be given any")
    if isinstance(values, Solution):
        of_states = config.agent.keeps_state_values
        estimates = _estimates(config, builders, lambda b: values_in_solution(values, b.table, of_states=of_states))
        given = estimates[~np.isnan(estimates)]
        if not len(given):
            raise ValueError("the solution in `values` shares no state and action with this agent's MDP")
    elif isinstance(values, Mapping):
        listed = dict(_entries(config, builders[0], values))
        estimates, given = _blank(config, builders[0].naming), np.array(list(listed.values()), float)
        estimates[list(listed)] = builders[0].mdp.shown(given)
    else:
        raise TypeError(f"`values` must be a Solution or {{state: {{action: value}}}}, not {type(values).__name__}")
    if not np.isfinite(given).all():
        raise ValueError("an agent cannot learn from a value that is not finite: give a large number in its place")
    return estimates


def _blank(config: AgentConfig, naming: Naming) -> Floats:
    return np.full(len(naming.first_pair) - 1 if config.agent.keeps_state_values else naming.first_pair[-1], np.nan)


def _estimates(
    config: AgentConfig, builders: Sequence[WorldBuilder], values_in: Callable[[TableWorldBuilder], Floats]
) -> Floats:
    """A state takes its values from the first phase that has it, or else from the agent's model."""
    estimates = _blank(config, builders[0].naming)
    for builder in reversed([*builders, *(each.believed for each in builders if each.believed is not each)]):
        if isinstance(builder, TableWorldBuilder):
            numbers = builder.aligned.state_ids if config.agent.keeps_state_values else builder.aligned.pair_ids
            estimates[numbers] = values_in(builder)
    return estimates


def _entries(config: AgentConfig, builder: WorldBuilder, values: Mapping[Any, Any]) -> Iterator[tuple[int, float]]:
    """Keys are looked up as `act` looks them up, since they may be indices or a simulator's own objects.

    As in a file, one number stands for all of a state's actions, and a state with no period for that in every period.
    """
    naming, of_states = builder.naming, config.agent.keeps_state_values
    rows = [(_in_each_period(builder, key), row) for key, row in values.items()]
    for states, row in sorted(rows, key=lambda each: -len(each[0])):  # so that a named period has the last word
        if isinstance(row, Mapping) and of_states:
            raise ValueError(f"the agent `{config.label}` keeps state values: give {{state: value}}")
        for state in states:
            if isinstance(row, Mapping):
                yield from ((naming.pair_of(state, action), float(value)) for action, value in row.items())
            else:
                indices = [state] if of_states and not naming.is_terminal(state) else naming.pairs_of(state)
                yield from ((index, float(row)) for index in indices)


def _in_each_period(builder: WorldBuilder, key: Any) -> set[int]:
    naming, states = builder.naming, set()
    for period in range(builder.mdp.horizon or 0):
        with suppress(ValueError):
            if (state := naming.state_of(key, period)) in states:
                break  # the key names its own period
            states.add(state)
    return states or {naming.state_of(key, 0)}
