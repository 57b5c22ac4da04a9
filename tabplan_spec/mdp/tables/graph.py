"""A table as a networkx graph, and back; and a graph as GraphML or as Graphviz's DOT, where every name stays text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from tabplan_spec.core.costs import negate_costs
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, did_you_mean
from tabplan_spec.mdp.tables.names import Names, written
from tabplan_spec.mdp.tables.objective import given_settings
from tabplan_spec.mdp.tables.table import Table
from tabplan_spec.mdp.tables.transitions import Transitions, from_named_rows, outcome_columns
from tabplan_spec.spec.expressions.rounding import PROBABILITY_ROUNDING

if TYPE_CHECKING:
    import networkx as nx  # which is slow to load

SIGNATURE = {"tabplan": 1}
SIGNED = rb'attr\.name="tabplan"|tabplan="[0-9]+"'
"""How a graph with that attribute shows in GraphML or DOT, so that such a file is known to be ours to replace."""

# In a label Graphviz expands backslash escapes such as \N, and HTML entities such as &lt;.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})
# GraphML's schema makes an id an XML name token, which has no space, comma or equals sign.
_GRAPHML_ID = re.compile(r"[A-Za-z0-9._:-]+")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ufffe\uffff]")


def _empty_graph(table: Table, limits: Limits, **attributes: Any) -> nx.MultiDiGraph[Any]:
    import networkx as nx

    limits.check("graph_edges", len(table.next_state), table.place)
    return nx.MultiDiGraph(**attributes)


def to_networkx(table: Table, limits: Limits = Limits()) -> nx.MultiDiGraph[str]:
    """A node for each state, and an edge for each outcome of each action.

    Nodes have `start` (a probability) and `terminal`; edges have `action`, `probability`, and `reward` or `cost`.
    """
    graph = _empty_graph(table, limits, discount=table.discount, must_end=table.must_end)
    names, actions, paid = list(table.states), list(table.actions), "cost" if table.costs else "reward"
    for name, start, terminal in zip(names, table.start.tolist(), table.terminal.tolist(), strict=True):
        graph.add_node(name, start=start, terminal=terminal)
    if table.horizon is not None:
        graph.graph["horizon"] = table.horizon
    if table.final_reward is not None:
        for name, amount in zip(names, table.shown(table.final_reward).tolist(), strict=True):
            graph.nodes[name][f"final_{paid}"] = amount
    columns = outcome_columns(table).values()
    for state, action, after, p, reward in zip(*(column.tolist() for column in columns), strict=True):
        graph.add_edge(names[state], names[after], action=actions[action], probability=p, **{paid: reward})
    return graph


def from_networkx(
    graph: nx.Graph[Any],
    *,
    discount: float | None = None,
    horizon: int | None = None,
    must_end: bool | None = None,
    start: Hashable | Mapping[Any, float] | None = None,
    terminal: Iterable[Hashable] = (),
    cost: str | None = None,
) -> Table:
    """The reverse of `to_networkx`. What the arguments leave out is read from the graph's own attributes.

    An edge without an `action` is named after the node it leads to, and one without a `probability` (or `p`) is sure.
    `cost` names another attribute that holds costs, such as `weight`. An undirected edge goes both ways.
    """
    if "tabplan" in graph.graph:  # it was read from our GraphML, where a state's name is its label
        import networkx as nx

        graph = nx.relabel_nodes(graph, nx.get_node_attributes(graph, "label"))
    graph = graph if graph.is_directed() else graph.to_directed(as_view=True)
    index, names = {node: position for position, node in enumerate(graph)}, list(map(written, graph))
    if len(set(names)) < len(names):
        twice = next(name for name, count in Counter(names).items() if count > 1)
        raise Place().error("duplicate-state", f"two nodes are both written `{twice}`", "rename one")
    ends = {node for node, about in graph.nodes.items() if about.get("terminal")} | set(terminal)
    for node in ends - set(index):
        raise Place().error("unknown-state", f"there is no node `{node}`", did_you_mean(written(node), names))
    ends |= {node for node in graph if not graph[node]}
    edges = [edge for edge in graph.edges(data=True) if edge[0] not in ends]
    if not edges:
        raise Place().error("no-transitions", "the graph has no edges out of a node that is not terminal")

    paid = cost or _paid_in(edges)
    costs, actions = bool(cost) or paid == "cost", dict[str, int]()
    rows = Transitions(
        state=np.array([index[node] for node, _, _ in edges]),
        action=np.array([actions.setdefault(written(edge.get("action", to)), len(actions)) for _, to, edge in edges]),
        next_state=np.array([index[to] for _, to, _ in edges]),
        probability=_numbers([edge.get("probability", edge.get("p", 1)) for *_, edge in edges], "probability"),
        reward=negate_costs(_numbers([edge.get(paid, None if cost else 0) for *_, edge in edges], paid), costs),
    )
    given = {"discount": discount, "horizon": horizon, "must_end": must_end}
    fields = given_settings(**{key: graph.graph.get(key) if value is None else value for key, value in given.items()})
    final = f"final_{paid}"
    if fields["horizon"] and any(final in about for about in graph.nodes.values()):
        amounts = _numbers([0 if node in ends else about.get(final, 0) for node, about in graph.nodes.items()], paid)
        fields["final_reward"] = negate_costs(amounts, costs)
    starts, terminals = _starts(graph, start, ends), list(map(written, ends))
    return from_named_rows(rows, names, list(actions), starts, terminals, place=Place(), costs=costs, **fields)


def write_graphml(table: Table, file: IO[bytes], limits: Limits = Limits()) -> None:
    import networkx as nx

    limits.check("graph_edges", len(table.next_state), table.place)
    states, actions = (Names.listed("name", list(map(printable, names))) for names in (table.states, table.actions))
    graph = to_networkx(replace(table, states=states, actions=actions), limits)
    graph.graph.update(SIGNATURE)
    nx.set_node_attributes(graph, {name: name for name in graph}, "label")
    if not all(map(_GRAPHML_ID.fullmatch, graph)):
        graph = nx.relabel_nodes(graph, {name: f"n{number}" for number, name in enumerate(graph)})
    # networkx would use each edge's key as its id, and GraphML wants ids that differ throughout a file.
    for number, (*_, edge) in enumerate(graph.edges(data=True)):
        edge["id"] = f"e{number}"
    nx.write_graphml_xml(graph, file, edge_id_from_attribute="id", named_key_ids=True)


def drawing(table: Table, limits: Limits = Limits()) -> nx.MultiDiGraph[Any]:
    """For `dot`. As in Sutton and Barto's figures, a state is a circle, and a stochastic action is a dot."""
    graph = _empty_graph(table, limits, rankdir="LR", **SIGNATURE)
    paid = "cost" if table.costs else "reward"
    rewards = None if table.outcome_reward is None else table.shown(table.outcome_reward)
    means = table.shown(table.reward)

    def label(text: str, reward: float) -> str:
        return f"{text}\n{paid} {reward:.6g}" if reward else text

    for state, name in enumerate(table.states):
        style = {"peripheries": 2} if table.terminal[state] else {}
        graph.add_node(state, label=name, **style, **({"style": "bold"} if table.start[state] else {}))
    for pair, state in enumerate(table.state_of_pair.tolist()):
        outcomes, action = table.outcomes(pair), table.action_name(pair)
        if len(outcomes) == 1:
            graph.add_edge(state, int(table.next_state[outcomes[0]]), label=label(action, means[pair]))
            continue
        mean = means[pair] if rewards is None else 0
        graph.add_node(("pair", pair), label="", shape="point", width=0.12)
        graph.add_edge(state, ("pair", pair), label=label(action, mean), arrowhead="none")
        for outcome in outcomes:
            text = label(f"p {table.probability[outcome]:.4g}", 0 if rewards is None else rewards[outcome])
            graph.add_edge(("pair", pair), int(table.next_state[outcome]), label=text)
    return graph


def _paid_in(edges: list[tuple[Any, Any, dict[str, Any]]]) -> str:
    keys = {key for *_, edge in edges for key in edge}
    if {"reward", "cost"} <= keys:
        message = "some edges have a `reward` and some a `cost`"
        raise Place().error("reward-and-cost", message, "use one of the two throughout")
    if not keys & {"reward", "cost"}:
        hint = 'give the edges one of them, or name the attribute that holds costs: `cost="weight"`'
        raise Place().error("missing-key", "no edge has a `reward` or a `cost`", hint)
    return "cost" if "cost" in keys else "reward"


def _numbers(values: list[Any], attribute: str) -> np.ndarray:
    for value in values:
        if not isinstance(value, Real) or not np.isfinite(float(value)):
            raise Place().error("bad-number", f"every `{attribute}` must be a finite number, and one is {value!r}")
    return np.array(values, np.float64)


def _starts(graph: nx.Graph[Any], start: Hashable | Mapping[Any, float] | None, ends: set[Any]) -> dict[str, float]:
    """By default, the nodes' own `start`: probabilities, or True for each of several. Or else any node that acts."""
    if start is None:
        start = {node: about["start"] for node, about in graph.nodes.items() if about.get("start")}
        if all(p is True for p in start.values()):
            nodes = list(start) or [node for node in graph if node not in ends]
            start = dict.fromkeys(nodes, 1 / len(nodes))
    probabilities = start if isinstance(start, Mapping) else {start: 1.0}
    if (_numbers(list(probabilities.values()), "start") < -PROBABILITY_ROUNDING).any():
        raise Place().error("bad-number", "the probability of starting in a node cannot be below 0")
    return {written(node): p for node, p in probabilities.items()}


def dot(graph: nx.DiGraph[Any]) -> str:
    """Attributes of the graph, its nodes and its edges are DOT's own. A node without a `label` shows its name."""
    number = {node: index for index, node in enumerate(graph)}
    lines = [f"graph{_attributes(graph.graph)}"] if graph.graph else []
    lines += [f"n{number[node]}{_attributes({'label': node, **style})}" for node, style in graph.nodes(data=True)]
    lines += [f"n{number[a]} -> n{number[b]}{_attributes(style)}" for a, b, style in graph.edges(data=True)]
    return "".join(["digraph {\n", *(f"  {line};\n" for line in lines), "}\n"])


def printable(text: str) -> str:
    """Text with the characters that neither DOT nor XML can hold spelt out."""
    return _UNPRINTABLE.sub(lambda found: repr(found[0])[1:-1], text)


def _attributes(style: Mapping[str, Any]) -> str:
    pairs = ", ".join(f"{key if key.isidentifier() else _quoted(key)}={_quoted(value)}" for key, value in style.items())
    return f" [{pairs}]" if style else ""


def _quoted(value: Any) -> str:
    return f'"{printable(str(value)).translate(_ESCAPES)}"'
