import io
import shutil
import subprocess
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from tabplan_spec.core.problems import SpecError
from tabplan_spec.mdp.tables.graph import dot, drawing, from_networkx, to_networkx, write_graphml
from tests.strategies import table_of, tables

AWKWARD = ['say "hi"', "back\\slash\\N", "<b>&lt;</b>", 'x"]; evil [label="y', "ends in \\", "naïve"]


def dynamics(table):
    """Each pair's expected reward and successors, by name."""
    found = {}
    for pair, state in enumerate(table.state_of_pair):
        chances = {}
        for outcome in table.outcomes(pair):
            after = table.states[table.next_state[outcome]]
            chances[after] = chances.get(after, 0) + table.probability[outcome]
        found[table.states[state], table.action_name(pair)] = (table.reward[pair], chances)
    return found


def test_nodes_and_edges_say_what_the_table_says():
    moves = {"a": {"go": [(0.25, "a", -1), (0.75, "end", -3)]}, "end": {}}
    graph = to_networkx(table_of(moves, discount=0.5, costs=True))
    assert dict(graph.nodes(data=True)) == {"a": {"start": 1, "terminal": False}, "end": {"start": 0, "terminal": True}}
    assert list(graph.edges(data=True)) == [
        ("a", "a", {"action": "go", "probability": 0.25, "cost": 1}),
        ("a", "end", {"action": "go", "probability": 0.75, "cost": 3}),
    ]


@given(tables())
def test_a_table_survives_graphml(table):
    file = io.BytesIO()
    write_graphml(table, file)
    again = from_networkx(nx.read_graphml(io.BytesIO(file.getvalue())))
    assert dynamics(again) == dynamics(table)
    assert (again.discount, list(again.start)) == (table.discount, list(table.start))


def test_a_horizon_and_its_final_cost_survive():
    table = table_of({"a": {"go": [(1, "a", -1)]}}, discount=1, horizon=3, final_reward=np.array([-7.0]), costs=True)
    again = from_networkx(to_networkx(table))
    assert (again.horizon, list(again.final_reward), again.costs) == (3, [-7], True)


def test_a_road_map_becomes_a_shortest_path_problem():
    roads = nx.Graph([("a", "b", {"weight": 2}), ("b", "c", {"weight": 5})])
    table = from_networkx(roads, discount=1, start="a", terminal=["c"], cost="weight")
    assert table.costs
    assert dynamics(table) == {("a", "b"): (-2, {"b": 1}), ("b", "a"): (-2, {"a": 1}), ("b", "c"): (-5, {"c": 1})}


@pytest.mark.parametrize(
    ("edges", "options", "words"),
    [
        ([("a", "b", {"weight": 1})], {"discount": 1}, 'cost="weight"'),
        ([("a", "b", {"reward": 1})], {}, "no discount"),
        ([("a", "b", {"reward": 1})], {"discount": 2}, "from 0 to 1"),
        ([("a", "b", {"reward": "much"})], {"discount": 1}, "'much'"),
        ([("a", "b", {"reward": 1, "p": 0.5})], {"discount": 1}, "add up to 0.5"),
        ([("a", "b", {"reward": 1}), ("b", "a", {"cost": 1})], {"discount": 1}, "one of the two"),
        ([(1, "1", {"reward": 1})], {"discount": 1}, "both written"),
        ([("a", "b", {"reward": 1})], {"discount": 1, "terminal": ["c"]}, "no node `c`"),
        ([], {"discount": 1}, "no edges"),
    ],
)
def test_a_graph_that_is_no_mdp_is_refused(edges, options, words):
    with pytest.raises(SpecError, match=words):
        from_networkx(nx.DiGraph(edges), **options)


def test_graphml_holds_any_name():
    names = [*AWKWARD, "bell\a"]
    file = io.BytesIO()
    write_graphml(table_of({name: {name: [(1, name, 1)]} for name in names}, discount=0.5), file)
    labels = nx.get_node_attributes(nx.read_graphml(io.BytesIO(file.getvalue())), "label")
    assert list(labels.values()) == [*AWKWARD, "bell\\x07"]


@pytest.mark.parametrize(
    ("names", "ids"), [(["low", "12"], ["low", "12"]), (["n1", "0,1"], ["n0", "n1"]), (["a b", "x=1"], ["n0", "n1"])]
)
def test_graphml_ids_are_name_tokens_and_the_names_come_back(names, ids):
    file = io.BytesIO()
    write_graphml(table_of({name: {"go": [(1, names[0], 1)]} for name in names}, discount=0.5), file)
    graph = nx.read_graphml(io.BytesIO(file.getvalue()))
    assert list(graph) == ids
    assert list(from_networkx(graph).states) == names


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_every_name_as_it_was_written():
    table = table_of({name: {name: [(1, name, 0)]} for name in AWKWARD}, discount=0.5)
    svg = subprocess.run(["dot", "-Tsvg"], input=dot(drawing(table)).encode(), capture_output=True, check=True).stdout
    assert sorted(text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")) == sorted(AWKWARD * 2)
