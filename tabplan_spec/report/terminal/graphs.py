"""What `graph` prints: the counts of each kind of state, and shortest paths to those that matter."""

from collections.abc import Mapping
from typing import Any

from rich.text import Text

from tabplan_spec.core.wording import counted
from tabplan_spec.report.terminal.blocks import print_notes, print_title, section
from tabplan_spec.report.terminal.printing import console, visible
from tabplan_spec.report.views.text_table import Column, TextTable, words


def print_graph(title: str | None, found: Mapping[str, Any]) -> None:
    print_title(title)
    sizes = [("state", "states"), ("action", "actions"), ("state-action pair", "pairs"), ("outcome", "outcomes")]
    console().print(Text(", ".join(counted(found[key], noun) for noun, key in sizes), "dim"))

    def row(what: str, key: str, otherwise: str = "") -> list[str]:
        names = found["examples"].get(key, [])
        more = "; ..." if names and found[key] > len(names) else ""
        return [what, f"{found[key]:,}", "; ".join(names) + more or otherwise]

    rows = [
        row("start states", "start"),
        row("terminal states", "terminal"),
        row("pairs that may end an episode", "ending_pairs"),
        row("states that can be reached", "reachable", "" if found["unreachable"] else "all"),
        row("states that cannot", "unreachable"),
        row("strong components", "components", f"the largest has {counted(found['largest_component'], 'state')}"),
        row("dead ends", "dead_ends", "" if found["can_end"] else "nothing ends: the task goes on for ever"),
        row("free cycles", "free_cycles"),
    ]
    legend = "No policy can end from a dead end. In a free cycle, one can stay for ever with no reward or cost."
    names, counts, examples = zip(*rows, strict=True)
    caption = legend if found["dead_ends"] or found["free_cycles"] else ""
    section("", TextTable(words("", names), Column("count", counts), words("", examples), caption=caption))
    for key, what in [("terminal", "a terminal state"), ("dead_ends", "a dead end"), ("free_cycles", "a free cycle")]:
        if path := found["paths"].get(key):
            section(f"A shortest way to {what}", Text(visible(path)))
    print_notes(found["notes"])
    if files := found["files"]:
        section("", Text(visible(f"Wrote {', '.join(files)}")))
