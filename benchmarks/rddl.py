"""RDDL: steps beside pyRDDLGym's simulator, and the time until an instance is ready to act. Times are CPU seconds."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import rddlrepository

import tabplan_spec as tp
from benchmarks.rules import ROUNDS, by_rules, random_pairs, repeat
from benchmarks.timing import SPECS, tabplan
from tabplan_spec.jit.rng import Rng

HEADER = ("Domain", "Steps a second, instance 5", "pyRDDLGym's", "Ratio", "Ready to act, instance 10")
COMPETITIONS = Path(rddlrepository.__file__).parent / "archive/competitions"
PAIRS = 4000


def spec_of(folder, instance):
    mdp = {"kind": "file", "path": "domain.rddl", "instance": f"instance{instance}.rddl"}
    return tp.load({"tabplan": 1, "mdp": mdp, "agents": {"planner": "mcts"}}, root=folder)


def our_speed(folder):
    """Over states and actions from episodes of random actions."""
    rules = tp.Mdp.from_spec(spec_of(folder, 5)).rules
    sampler, rng = rules.sampled.sampler(), Rng.seeded(0)
    states, actions = np.zeros((PAIRS + 1, rules.states.width), np.int64), np.zeros(PAIRS, np.int64)
    random_pairs(sampler, states, actions, np.zeros(len(sampler.actions), np.int64), rng)
    arguments = by_rules, sampler, states, actions, states[0].copy(), sampler.totals, rng
    repeat(*arguments)
    began = time.process_time()
    repeat(*arguments)
    return PAIRS * ROUNDS / (time.process_time() - began)


def their_speed(folder, steps=400):
    """The bare simulator, on tensors and with no action to convert, which is the quickest way to call it."""
    from pyRDDLGym import RDDLEnv

    with warnings.catch_warnings(action="ignore"):
        simulator = RDDLEnv(str(folder / "domain.rddl"), str(folder / "instance5.rddl"), vectorized=True).sampler
    simulator.reset()
    began = time.process_time()
    for _ in range(steps):
        simulator.step({})
    return steps / (time.process_time() - began)


def ready(folder, cache):
    """A whole process that makes one decision. The cache holds the engine, and not this instance."""
    code = "import sys, time, tabplan_spec as tp; tp.decide(tp.load(*sys.argv[1:])); print(time.process_time())"
    spec = Path(cache) / "spec.json"
    spec.write_text(json.dumps(spec_of(folder, 10).resolved()))
    return float(subprocess.check_output([sys.executable, "-c", code, spec], env=os.environ | {"TABPLAN_CACHE": cache}))


def too_large():
    """`validate` on instances of 2018 that cannot be listed, which it has to find out."""
    for name, instance in (("ChromaticDice", 20), ("CooperativeRecon", 10), ("RedFinnedBlueEye", 10)):
        with tempfile.TemporaryDirectory() as folder:
            spec = Path(folder) / "spec.json"
            for file in ("domain.rddl", f"instance{instance}.rddl"):
                shutil.copy(COMPETITIONS / "IPPC2018" / name / file, folder)
            mdp = {"kind": "file", "path": "domain.rddl", "instance": f"instance{instance}.rddl"}
            spec.write_text(json.dumps({"tabplan": 1, "mdp": mdp}))
            yield f"validate {name} {instance}", "", "", "", f"{tabplan('validate', spec).seconds:.1f} s"


def measure():
    folders = {folder.parent.name: folder for folder in sorted(COMPETITIONS.glob("IPPC201[14]/*/MDP"))}
    ratios = []
    with tempfile.TemporaryDirectory() as cache:
        tabplan("decide", SPECS / "irrigation.yaml", "--agent", "planner", TABPLAN_CACHE=cache)
        for name, folder in sorted(folders.items()):
            ours, theirs, seconds = our_speed(folder), their_speed(folder), ready(folder, cache)
            ratios.append(ours / theirs)
            yield name, f"{ours / 1e6:.1f} M", f"{theirs:,.0f}", f"{ratios[-1]:,.0f}x", f"{seconds:.1f} s"
    yield "geometric mean", "", "", f"{statistics.geometric_mean(ratios):,.0f}x", ""
    yield from too_large()
