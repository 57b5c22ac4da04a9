"""`tabplan report`, from start to end, on a long experiment and on large solutions."""

import json
import re
import tempfile
from pathlib import Path

from benchmarks.timing import SPECS, tabplan

SIDE = 1_000


def open_grid():
    rows = ["S" + "." * (SIDE - 1), *["." * SIDE] * (SIDE - 2), "." * (SIDE - 1) + "G"]
    return {"tabplan": 1, "mdp": {"kind": "grid", "discount": 0.999, "map": "\n".join(rows)}}


def random_model():
    return {"tabplan": 1, "mdp": {"kind": "random", "states": SIDE**2, "actions": 2, "branching": 1, "discount": 0.5}}


def rows_drawn(page):
    """The rows of data in all the page's charts. Each makes a mark, or a few."""
    charts = re.findall(r'<script type="application/json">(.*?)</script>', page.read_text(encoding="utf-8"))
    tables = [table for chart in charts for table in json.loads(chart)["datasets"].values()]
    return sum(re.sub(r'"[^"]*"', "", table).count("\n") - 1 for table in tables)


def reported(folder, *job):
    tabplan(*job, "--out", folder, "--json")
    usage, page = tabplan("report", folder, tries=2), folder / "report.html"
    return f"{usage}; a page of {page.stat().st_size / 1e6:.1f} MB, with {rows_drawn(page):,} rows of data"


def measure():
    with tempfile.TemporaryDirectory() as name:
        folder, long = Path(name), ("--set", "experiment.steps=1000000", "--set", "experiment.runs=2")
        yield (
            "a million steps of a maze",
            reported(folder / "long", "run", SPECS / "shortcut-maze.yaml", *long),
        )
        yield "the inventory's solution", reported(folder / "small", "solve", SPECS / "inventory.yaml")
        for what, spec in {"grid": open_grid(), "random MDP": random_model()}.items():
            (folder / "spec.json").write_text(json.dumps(spec))
            yield (
                f"a solved {what} of a million states",
                reported(folder / what, "solve", folder / "spec.json"),
            )
