"""What `solve` and `evaluate` add to the solvers: the call itself, printing, and the files, on a million states."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

import tabplan_spec as tp
from benchmarks.timing import SPECS, seconds, tabplan
from tabplan_spec.report.terminal.solutions import print_solution
from tabplan_spec.solvers.dp import optimum
from tabplan_spec.solvers.solution_folder import SOLUTION, results_folder

SHOP = {
    "kind": "rules",
    "discount": 0.9,
    "state": {"stock": "0..999", "day": "0..999"},
    "action": {"order": "0..2"},
    "allowed": "stock + order <= 999",
    "start": {"stock": "uniform(0, 999)", "day": "uniform(0, 999)"},
    "let": {"demand": "bernoulli(0.6)"},
    "next": {"stock": "max(stock + order - demand, 0)", "day": "(day + 1) % 1000"},
    "cost": "0.01 * stock + order * (1 + day % 7 / 7) + 9 * (stock + order < demand)",
}


def quietly(job):
    with contextlib.redirect_stdout(io.StringIO()):
        return f"{seconds(job):.2f} s"


REORDERING = {
    "tabplan": 1,
    "parameters": {"s": 15, "S": 65},
    "mdp": {
        "kind": "rules",
        "state": {"stock": "-100..140"},
        "action": {"level": "-100..140"},
        "allowed": "level >= stock",
        "start": {"stock": 0},
        "let": {"demand": "poisson(21)"},
        "next": {"stock": "max(-100, level - demand)"},
        "cost": "64 * (level > stock) + max(0, level - demand) + 9 * max(0, demand - level)",
    },
    "solve": {"criterion": "average"},
    "agents": {"rule": {"act": {"kind": "fixed", "policy": {"rule": {"level": "S if stock <= s else stock"}}}}},
}


def searching_rules():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "spec.json")).write_text(json.dumps(REORDERING))
        tabplan("evaluate", path)
        yield "evaluate 1,891 (s, S) rules", str(tabplan("evaluate", path, "--sweep", "s=0..30", "S=40..100"))
    too_large = tabplan("evaluate", SPECS / "lost-sales.yaml", "--set=lead=10", tries=2)
    yield "evaluate lost sales with a lead time of 10, which is too large to list", str(too_large)


def measure():
    yield from searching_rules()
    small = tp.Mdp.from_spec(tp.load(SPECS / "recycling-robot.yaml"))
    whole, bare = (seconds(job, 500) for job in (lambda: tp.solve(small), lambda: optimum(small.table)))
    yield "tp.solve, over the solver itself", f"{(whole - bare) * 1e6:.0f} µs"

    spec = tp.load({"tabplan": 1, "mdp": SHOP})
    solution = tp.solve(spec)
    yield "a million states: print the policy", quietly(lambda: print_solution(solution, None, 30))
    with tempfile.TemporaryDirectory() as name:

        def write():
            with results_folder(Path(name), SOLUTION, spec, False) as folder:
                folder.add(solution, {})

        yield "a million states: write three CSV files", quietly(write)
        yield "a million states: evaluate policy.csv", quietly(lambda: tp.evaluate(spec, Path(name, "policy.csv")))
