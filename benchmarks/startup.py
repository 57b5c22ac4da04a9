"""Start-up, reading and validating: whole processes, each the best of a few, with peak memory."""

import json
import random
import tempfile
from pathlib import Path

from benchmarks.timing import SPECS, python, tabplan

BUILD = "import sys, tabplan_spec as tp; tp.Mdp.from_spec(tp.load(sys.argv[1])).table"


def write_table(path, count):
    states = count // 4
    rows = [
        {"from": f"s{state}", "action": action, "to": f"s{to}", "p": 0.5, "reward": state % 7}
        for state in range(states)
        for action in "ab"
        for to in ((state + 1) % states, random.randrange(states))
    ]
    mdp = {"kind": "table", "discount": 0.9, "start": "s0"}
    if path.suffix == ".json":
        path.write_text(json.dumps({"tabplan": 1, "mdp": mdp | {"transitions": rows}}))
    else:
        lines = ["tabplan: 1", "mdp:", *(f"  {key}: {value}" for key, value in mdp.items()), "  transitions:"]
        path.write_text("\n".join(lines + [f"    - {row}".replace("'", "") for row in rows]))
    return path


def write_grid(path, side):
    cells = "S" + "".join(random.choices(".#", [9, 1], k=side * side - 2)) + "G"
    rows = "".join(f"    {cells[start : start + side]}\n" for start in range(0, len(cells), side))
    path.write_text(f"tabplan: 1\nmdp:\n  kind: grid\n  discount: 0.99\n  slip: 0.2\n  map: |\n{rows}")
    return path


def measure():
    random.seed(0)
    yield "`tabplan --help`", tabplan("--help", tries=5)
    yield "`validate`, a small table", tabplan("validate", SPECS / "recycling-robot.yaml", tries=5)
    yield "`validate`, a small grid", tabplan("validate", SPECS / "cliff.yaml", tries=5)
    with tempfile.TemporaryDirectory() as folder:
        grid = write_grid(Path(folder, "grid.yaml"), 1000)
        yield "load and build, a 1000x1000 grid with slip", python("-c", BUILD, grid)
        yield "`validate`, that grid", tabplan("validate", grid, tries=2)
        dyna = "run", grid, "--set=agents={a: dyna-q+}", "--set=experiment={runs: 20, steps: 200000}"
        for slip, workers in [(0, 2), (0.2, 1), (0.2, 2)]:
            what = f"`run` of Dyna-Q+ on it, with a slip of {slip} and `--workers {workers}`"
            yield what, tabplan(*dyna, f"--set=mdp.slip={slip}", f"--workers={workers}", tries=2)
        for name, count in [("rows.yaml", 20_000), ("rows.yaml", 200_000), ("rows.json", 200_000)]:
            path = write_table(Path(folder, name), count)
            yield f"load and build, {count:,} rows in {path.suffix[1:].upper()}", python("-c", BUILD, path)
