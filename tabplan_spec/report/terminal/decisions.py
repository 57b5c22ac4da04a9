"""What `tabplan decide` prints."""

from pathlib import Path

from rich.text import Text

from tabplan_spec.core.wording import counted
from tabplan_spec.interpreter.decisions.decision import Decision
from tabplan_spec.report.terminal.blocks import print_notes, print_title, section
from tabplan_spec.report.terminal.printing import console, visible
from tabplan_spec.report.views.decisions import continuation_table, estimates_table, phases_table, verdict


def print_decision(decision: Decision, title: str | None, rows: int, dot: Path | None) -> None:
    print_title(title)
    agent, state, action = map(visible, (decision.agent, decision.state, decision.action))
    console().print(
        Text.assemble("In ", (state, "bold"), f", {agent} takes ", (action, "bold cyan"), "."), soft_wrap=True
    )
    console().print(Text(_effort(decision), "dim"), soft_wrap=True)
    for count, phases in enumerate(decision.phases, 1):
        section(f"Simulation {count}", phases_table(phases, decision.costs))
    if decision.values or decision.optimal_values:
        section("", estimates_table(decision, rows))
    if decision.continuation:
        section("Most likely continuation", continuation_table(decision))
    if decision.loss is not None:
        section("", Text(visible(verdict(decision)), "bold" if decision.loss else "bold green"))
    print_notes(decision.notes)
    if dot:
        section("", Text(visible(f"Wrote the tree to {dot}")))


def _effort(decision: Decision) -> str:
    facts = [decision.kind]
    if decision.simulations:
        facts.append(counted(decision.simulations, "simulation"))
    if decision.nodes:
        facts.append(counted(decision.nodes, "node"))
    if decision.depth:
        facts.append(f"depth {decision.depth:,}")
    if decision.real_steps:
        facts.append(f"after learning for {counted(decision.real_steps, 'real step')}")
    return ", ".join([*facts, f"{decision.seconds:.2g} s" if decision.seconds >= 0.001 else "under 1 ms"])
