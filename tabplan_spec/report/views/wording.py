"""What quantities, states and settings are called. Where the MDP has costs, every reward and value is a cost."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tabplan_spec.mdp.tables import Names, Variable
from tabplan_spec.mdp.tables.names import written

OPTIMAL = "optimal policy"
PASSING_THE_OPTIMUM = (
    "The optimal policy is simulated as the agents are. An agent can pass it by chance, or in a quantity that it does "
    "not optimise."
)


def reward_name(costs: bool) -> str:
    return "cost" if costs else "reward"


def value_name(costs: bool, is_average: bool = False) -> str:
    if is_average:
        return f"{reward_name(costs)} per step"
    return "cost" if costs else "value"


def shortfall(costs: bool, amount: str) -> str:
    """How a policy or an action falls behind a better one."""
    return f"costs {amount} more than" if costs else f"earns {amount} less than"


def breaking(constraint: str) -> str:
    return f"The policy does not keep to `{constraint}`."


def heading(names: Names, otherwise: str = "action") -> str:
    """What stands over a column of these names."""
    return names.space.variables[0].name if len(names.space.variables) == 1 else otherwise


def rounded(names: Names) -> Names:
    """With the points of each grid as they are shown."""
    return Names(replace(names.space, variables=tuple(map(Variable.rounded, names.space.variables))), names.codes)


def state_title(states: Names, name: str) -> str:
    """A state's name where no heading explains it: `stock=3` for `3`."""
    variable = heading(states, "state")
    return name if variable == "state" or name.startswith(f"{variable}=") else f"{variable}={name}"


def written_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={written(value)}" for name, value in settings.items())


def shortened(text: str, most: int) -> str:
    """Cut in the middle, because long names differ at one end or the other; in a sweep, at the last."""
    head = most // 3
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"


def sentences(*parts: str) -> str:
    """Those that are not empty, as one paragraph."""
    return " ".join(filter(None, parts))
