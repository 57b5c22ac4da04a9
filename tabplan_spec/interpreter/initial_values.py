"""An agent's `initial_value` in one table, where it is an expression over the state or a file."""

from functools import partial

import numpy as np

from tabplan_spec.core.arrays import Floats
from tabplan_spec.core.forking import with_polars
from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables import Table
from tabplan_spec.solvers.listed_values import values_in_file
from tabplan_spec.spec import Spec
from tabplan_spec.spec.fields import FileReference


def initial_values(config: AgentConfig, table: Table, spec: Spec | None) -> Floats:
    """For each pair of the table or, if the agent keeps state values, for each state; nan where a file has none."""
    written, place = config.agent.initial_value, config.place / "initial_value"
    of_states = config.agent.keeps_state_values
    assert spec is not None
    if isinstance(written, FileReference):
        is_only_mdp = not spec.whole.mdp.changes and spec.whole is config.spec
        is_whole = is_only_mdp and Mdp.from_spec(spec).lists_every_state
        read = partial(values_in_file, of_states=of_states, lists_every_state=is_whole)
        values: Floats = with_polars(read, spec.file(written.file, place / "file"), written.sheet, spec.limits, table)
        if is_only_mdp and not spec.is_stored and np.isnan(values).all():
            message = "no row of this file is for a state and an action that the agent can meet"
            raise (place / "file").error("unknown-state", message, f"states have names such as `{table.states[0]}`")
        return values
    from tabplan_spec.mdp.rules.tabulating import state_values

    values = table.shown(state_values(str(written), table, spec, place))
    return values if of_states else values[table.state_of_pair]
