"""A decision as tables: what the agent thought of each action, and how it expects the episode to go on."""

import math

from tabplan_spec.core.wording import counted
from tabplan_spec.interpreter.decisions.decision import Decision, Phases
from tabplan_spec.report.views.numbers import aligned, formatter, number
from tabplan_spec.report.views.text_table import Column, TextTable, words
from tabplan_spec.report.views.wording import reward_name, shortfall, value_name

_MOST_PLAYOUT_STATES = 8


def chance_name(decision: Decision) -> str:
    return "share of samples" if decision.has_sampled_outcomes else "probability"


def verdict(decision: Decision) -> str:
    """For a decision whose `loss` is known."""
    if not decision.loss:
        return "This choice is optimal."
    return f"This choice {shortfall(decision.costs, number(decision.loss))} the optimal one, {decision.optimal_action}."


def estimates_table(decision: Decision, most: int) -> TextTable:
    """The best `most` actions by their estimates, and always the chosen one and the optimal one."""
    values, errors, visits, exact = decision.values, decision.errors, decision.visits, decision.optimal_values
    every, sign = list(visits or values or exact), 1 if decision.costs else -1
    ranked = sorted(every, key=lambda action: sign * (values or exact).get(action, sign * math.inf))
    always = {decision.action, decision.optimal_action}
    shown = [action for rank, action in enumerate(ranked) if rank < most or action in always]
    finest = min(filter(None, errors.values()), default=0.0) / 100
    as_text = formatter([*values.values(), *exact.values(), *errors.values()], bound=finest)
    return TextTable(
        words("", ["→" if action == decision.action else "" for action in shown]),
        words("action", list(map(str, shown))),
        Column(f"estimated {value_name(decision.costs)}", [as_text(values.get(action)) for action in shown]),
        Column("std. error", [f"± {as_text(errors[action])}" if action in errors else "" for action in shown]),
        Column("visits", [f"{visits[action]:,}" if action in visits else "" for action in shown]),
        Column(f"optimal {value_name(decision.costs)}", [as_text(exact.get(action)) for action in shown]),
        caption=f"and {counted(len(every) - len(shown), 'more action')}" if len(every) > len(shown) else "",
    )


def continuation_table(decision: Decision) -> TextTable:
    moves = decision.continuation
    return TextTable(
        words("action", [str(move.action) for move in moves]),
        words("next state", [f"{move.state} (end)" if move.ended else str(move.state) for move in moves]),
        Column(chance_name(decision), [f"{move.chance:.0%}" if move.chance >= 0.01 else "<1%" for move in moves]),
        Column(reward_name(decision.costs), aligned([move.reward for move in moves])),
    )


def phases_table(phases: Phases, costs: bool) -> TextTable:
    states, total = list(map(str, phases.simulation["states"])), number(phases.simulation["return"])
    shown = states if len(states) <= _MOST_PLAYOUT_STATES else [*states[: _MOST_PLAYOUT_STATES - 2], "…", states[-1]]
    playout = f"{' → '.join(shown)} ({counted(len(states), 'step')})" if states else "no steps"
    steps = {
        "selection": [f"{step['state']}: {step['action']}" for step in phases.selection],
        "expansion": ["no new state" if phases.expansion is None else f"adds {phases.expansion}"],
        "simulation": [playout, f"{'cost' if costs else 'return'} {total}"],
        "backup": [
            f"{step['state']}: {step['action']} is {number(step['value'])} after {counted(step['visits'], 'visit')}"
            for step in phases.backup
        ],
    }
    names = [name if position == 0 else "" for name, lines in steps.items() for position in range(len(lines))]
    return TextTable(words("phase", names), words("what happens", [line for lines in steps.values() for line in lines]))
