"""Specs for tests: written to a file and checked, or generated."""

import textwrap
from pathlib import Path

from hypothesis import strategies as st

import tabplan_spec as tp

GALLERY = Path(__file__).parents[1] / "specs"
TABLE = """\
tabplan: 1
mdp:
  kind: table
  discount: 0.9
  start: s
  terminal: [T]
  transitions:
    - {from: s, action: x, to: T, reward: 1}
"""


def written(folder, text, name="spec.yaml"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def errors(source, **options):
    return [problem for problem in tp.validate(source, **options) if problem.severity == "error"]


def marked(problem):
    """The text that a problem underlines."""
    return problem.excerpt[problem.column - 1 :][: problem.length]


def table_of_mdp(mdp, **sections):
    return tp.Mdp.from_spec(tp.load({"tabplan": 1, "mdp": mdp, **sections})).table


def outcomes(table):
    """{(state, action): {(next state, reward): chance}}, by name. An outcome listed twice fails."""
    listed = {}
    for state in range(table.state_count):
        for pair in table.pairs(state):
            rewards = table.outcome_reward
            own = {
                (table.states[table.next_state[o]], table.reward[pair] if rewards is None else rewards[o]): (
                    table.probability[o]
                )
                for o in table.outcomes(pair)
            }
            assert len(own) == len(table.outcomes(pair))
            listed[table.states[state], table.action_name(pair)] = own
    return listed


# Names that YAML 1.1, or a careless writer, would take for something else.
_NAMES = ["on", "no", "y", "1", "1e3", "null", "true", "a b", "0,1", "é", "#", "2027-01-01", "1:30"]
_REWARDS = st.sampled_from([0, 1, -2.5, 1e-7, 1e22, "1/3", "-n", "2 * n"])


@st.composite
def table_mdps(draw):
    states = draw(st.lists(st.sampled_from(_NAMES), min_size=1, max_size=4, unique=True))
    rows = [
        {"from": state, "action": action, "to": to, "p": f"1/{len(successors)}", "reward": draw(_REWARDS)}
        for state in states
        for action in draw(st.lists(st.sampled_from(_NAMES), min_size=1, max_size=2, unique=True))
        for successors in [draw(st.lists(st.sampled_from([*states, "end"]), min_size=1, max_size=3))]
        for to in successors
    ]
    return {"kind": "table", "discount": 0.9, "start": states[0], "terminal": ["end"], "transitions": rows}


@st.composite
def grid_mdps(draw):
    width = draw(st.integers(1, 4))
    rows = draw(st.lists(st.text("..#SGCPR", min_size=width, max_size=width), min_size=1, max_size=4))
    rows[0] = "S" + rows[0][1:]
    cells = {"C": {"reward": -7, "to": "S"}, "P": {"reward": -1, "terminal": True}, "R": {"reward": 2}}
    return {
        "kind": "grid",
        "discount": 0.9,
        "map": "\n".join(rows) + "\n",
        "cells": cells,
        "step_reward": draw(st.sampled_from([0, -1])),
        "slip": draw(st.sampled_from([0, 0.25, 1])),
        "moves": draw(st.sampled_from(["four", "eight"])),
    }


_AGENTS = st.sampled_from(
    [
        "dyna-q+",
        {"preset": "dyna-q", "step_size": "1 / n", "plan": {"steps": "n"}},
        {"act": {"kind": "epsilon-greedy", "epsilon": 1e-2}, "learn": "q-learning"},
    ]
)
documents = st.fixed_dictionaries(
    {
        "tabplan": st.just(1),
        "parameters": st.fixed_dictionaries({"n": st.integers(1, 9), "prices": st.just({"3": [1.5, "no"]})}),
        "mdp": table_mdps() | grid_mdps(),
        "agents": st.dictionaries(st.sampled_from(_NAMES), _AGENTS, min_size=1, max_size=2),
        "experiment": st.fixed_dictionaries({"runs": st.just(2), "steps": st.just(30), "seed": st.integers(0, 9)}),
    },
    optional={"title": st.sampled_from(_NAMES), "solve": st.just({"tolerance": 1e-9})},
)
