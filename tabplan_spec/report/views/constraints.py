"""What a solution attains beside its value: its measures, the prices of its constraints, and its random choices."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tabplan_spec.core.wording import counted, first_few
from tabplan_spec.report.views.numbers import aligned, number, percent
from tabplan_spec.report.views.text_table import Column, TextTable, words
from tabplan_spec.report.views.wording import heading
from tabplan_spec.solvers.flat_answer import FlatAnswer
from tabplan_spec.solvers.stochastic_policies import likeliest_first


def constraint_tables(summary: Mapping[str, Any]) -> list[TextTable]:
    if "constraints" not in summary:
        return []
    measures, prices = summary["measures"], [number(price, 5) for price in summary["shadow_prices"]]
    totals = Column("per step" if "gain" in summary else "total", [number(each, 6) for each in measures.values()])
    effect = "lowers the cost" if summary["costs"] else "raises the value"
    caption = f"A shadow price is how much loosening that limit {effect}, for each unit of the limit."
    return [
        TextTable(words("measure", list(measures)), totals),
        TextTable(words("constraint", summary["constraints"]), Column("shadow price", prices), caption=caption),
    ]


def trade_off_columns(summaries: Sequence[Mapping[str, Any]]) -> list[Column]:
    """For a sweep: each measure, and the prices of the constraints."""
    measures = [each.get("measures", {}) for each in summaries]
    prices = [", ".join(number(price, 5) for price in each.get("shadow_prices", ())) for each in summaries]
    totals = [Column(name, aligned([each.get(name) for each in measures], 5)) for name in measures[0]]
    return [*totals, Column("shadow price", prices)]


def random_choice(taken: Sequence[int], probability: np.ndarray, action_name: Callable[[int], str], most: int) -> str:
    return first_few(taken, most, lambda pair: f"{action_name(pair)} ({percent(probability[pair])})")


def random_choice_table(flat: FlatAnswer, probability: np.ndarray, most: int) -> TextTable:
    """The first `most` of the states in which the policy chooses at random."""
    states = np.unique(flat.state_of_pair[(probability > 0) & (probability < 1)])

    def choice(state: int) -> str:
        return random_choice(likeliest_first(flat.pairs(state), probability), probability, flat.action_name, 4)

    return TextTable(
        words(heading(flat.states, "state"), [flat.states[state] for state in states[:most]]),
        words(heading(flat.actions), list(map(choice, states[:most]))),
        caption=f"and {counted(len(states) - most, 'other state')}" if len(states) > most else "",
    )
