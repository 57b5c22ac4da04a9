import json
import os
import subprocess
import sys
from pathlib import Path

from tests.calling import tabplan

SPEC = """
tabplan: 1
mdp:
  kind: rules
  discount: 0.9
  state: {stock: 0..ROOM}
  action: {order: 0..1}
  start: {stock: 0}
  next: {stock: "min(max(stock + order - bernoulli(0.5), 0), ROOM)"}
  reward: min(stock, 1) - 0.1 * stock
agents:
  learner: q-learning
  planner: {preset: rollout, act: {rollouts: 500}}
experiment: {runs: 3, steps: 50}
"""
LATER = """
import tabplan_spec as tp
from tests.calling import tabplan
lines = ["validate S", "solve S --out solved", "graph S", "run S --out ran", "report ran"]
for label in ("learner", "planner"):
    lines += [f"{job} S --agent {label}" for job in ("trace", "decide", "evaluate --episodes 5")]
    agent = tp.agent("S", label).train(steps=3)
    agent.observe("stock=1", agent.act("stock=1"), 1, "stock=0")
    agent.save("agent.zip")
    tp.load_agent("agent.zip").act("stock=0")
for line in lines:
    assert tabplan(*line.split()).exit_code == 0, line
""".replace("S", "stock.yaml")


def test_no_later_command_compiles(tmp_path):
    """Each is a process of its own, since code that is already in memory is not written to the cache."""
    cache, folder = tmp_path / "cache", tmp_path / "work"
    folder.mkdir()
    (folder / "stock.yaml").write_text(SPEC.replace("ROOM", "5"))
    environment = os.environ | {"TABPLAN_CACHE": str(cache), "PYTHONPATH": str(Path.cwd())}

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=folder, env=environment, text=True)

    assert str(cache) in python("-m", "tabplan_spec", "compile", "stock.yaml")
    assert [file.name for file in folder.iterdir()] == ["stock.yaml"]
    compiled = set(cache.iterdir())
    python("-c", LATER)
    assert set(cache.iterdir()) == compiled


def test_an_mdp_too_large_to_list_gets_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr("tabplan_spec.api.compiling._MOST_STATES", 2000)
    (spec := tmp_path / "stock.yaml").write_text(SPEC.replace("ROOM", "5000").replace("500}", "1000000000}"))
    [note] = json.loads(tabplan("compile", str(spec), "--json").stdout)["notes"]
    assert "too large to list" in note


def test_a_cache_that_cannot_be_written_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TABPLAN_CACHE", str(tmp_path / "file" / "cache"))
    done = tabplan("compile", "specs/tau.yaml")
    assert done.exit_code == 1
    assert "cannot be written" in done.stderr and "TABPLAN_CACHE" in done.stderr
