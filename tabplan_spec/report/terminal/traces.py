"""What `trace` prints: a row for each step, and the agent's tables after the last."""

from collections.abc import Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from tabplan_spec.interpreter.trace import TracedStep
from tabplan_spec.report.terminal.printing import console, visible
from tabplan_spec.report.views.wording import reward_name

_TAU_COLUMNS = 8
_CHANGES_SHOWN = 4
_UPDATES_SHOWN = 100
_STATES_SHOWN = 40


def print_trace(steps: list[TracedStep], costs: bool, formulas: dict[str, str]) -> None:
    for key, text in formulas.items():
        console().print(Text(visible(f"{key}: {text}")))
    console().print(_steps_table(steps, reward_name(costs)))
    if steps[-1].tau:
        console().print("", _final_table(steps))


def _steps_table(steps: list[TracedStep], reward: str) -> Table:
    shows_planning, has_values = steps[0].updates is not None, bool(steps[0].q or steps[0].v)
    columns = [] if shows_planning else _tau_columns(steps)  # there is no room for both
    tau_headers = ["\n".join(filter(None, ("τ", state, action))) for state, action in columns]
    change_headers = [] if not has_values else ["direct RL", "planning"] if shows_planning else ["changes"]
    table = _table(["#", "state", "action", reward, "next", *change_headers, *tau_headers])
    for number, step in enumerate(steps, 1):
        taken = step.transition
        reached = taken.next_state + (" (end)" if taken.ended else " (cut)" if taken.cut else "")
        cells = [str(number), taken.state, taken.action, f"{taken.reward:.6g}", reached]
        both = _change_lines(step.changes, _CHANGES_SHOWN), _updates(step)
        changes = ["\n".join(map(visible, lines)) for lines in both[: len(change_headers)]]
        taus = [str(step.tau.get(state or taken.state, {}).get(action, "")) for state, action in columns]
        if step.world_changed:
            table.add_section()
        table.add_row(*map(visible, cells), *changes, *taus)
    notes = [f"The world changed before step {number}." for number, step in enumerate(steps, 1) if step.world_changed]
    if columns and columns[0][0] is None:
        notes.append("τ is shown for the actions of the step's state, after the step.")
    table.caption, table.caption_justify = " ".join(notes), "left"
    return table


def _tau_columns(steps: list[TracedStep]) -> list[tuple[str | None, str]]:
    """Every pair, if there is room; or else each action of whichever state the step is in; or else none."""
    pairs = dict.fromkeys((state, action) for step in steps for state, row in step.tau.items() for action in row)
    actions = dict.fromkeys((None, action) for _, action in pairs)
    return list(pairs) if len(pairs) <= _TAU_COLUMNS else list(actions) if len(actions) <= _TAU_COLUMNS else []


def _updates(step: TracedStep) -> list[str]:
    changes = [(f"Q({state}, {action})", old, new) for state, action, old, new in step.updates or ()]
    return _change_lines(changes, _UPDATES_SHOWN, ", in --json")


def _change_lines(changes: Sequence[tuple[str, float, float]], most: int, where: str = "") -> list[str]:
    lines = [f"{name} {old:.4g} → {new:.4g}" for name, old, new in changes[:most]]
    return [*lines, f"and {len(changes) - most:,} more{where}"] if len(changes) > most else lines or ["none"]


def _final_table(steps: list[TracedStep]) -> Table:
    last, visited = steps[-1], {step.transition.state for step in steps}
    states = [state for state in last.tau if len(last.tau) <= _TAU_COLUMNS or state in visited]
    table = _table(["state", *(["V"] if last.v else []), "action", *(["Q"] if last.q else []), "τ"])
    table.title = f"After step {len(steps)}"
    for state in states[:_STATES_SHOWN]:
        for row, (action, tau) in enumerate(last.tau[state].items()):
            of_state = [state, *([f"{last.v[state]:.6g}"] if last.v else [])]
            of_pair = [action, *([f"{last.q[state][action]:.6g}"] if last.q else []), str(tau)]
            table.add_row(*("" if row else visible(cell) for cell in of_state), *map(visible, of_pair))
    if len(states) > _STATES_SHOWN:
        table.caption = f"{len(states) - _STATES_SHOWN:,} more states are in --json"
    return table


def _table(headers: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True, title_justify="left")
    for header in headers:
        is_number = header in ("#", "reward", "cost", "Q", "V", "τ") or header.startswith("τ\n")
        lines = "\n".join(map(visible, header.split("\n")))
        table.add_column(lines, justify="right" if is_number else "left", overflow="fold")
    return table
