"""A decision, and the most explored part of the search tree behind it."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import accumulate, count
from typing import Any

import networkx as nx

from tabplan_spec.core.wording import counted
from tabplan_spec.interpreter.decisions.decision import Decision
from tabplan_spec.report.page.html import Block, Figure, Page, Section, warnings
from tabplan_spec.report.page.networks import Edge, Node, action_node, network, state_node
from tabplan_spec.report.page.style import BLUE, GREY, numeral
from tabplan_spec.report.views.decisions import chance_name, estimates_table, verdict
from tabplan_spec.report.views.wording import reward_name, shortened

_MOST_LEAVES = 16
_MOST_LEVELS = 7
_MOST_CHILDREN = {"state": 6, "action": 3}
_MOST_ROWS = 200
_ROW, _GAP = 35, 62
_OTHER_ACTION = 0.3
"""The weight of an action that is not the best, where there are no visits to go by."""


def decision_page(decision: Decision) -> Page:
    def blocks() -> Iterator[Block]:
        yield from warnings(decision.notes)
        if tree := tree_figure(decision):
            yield tree
        if decision.values:
            yield estimates_table(decision, _MOST_ROWS)

    facts = {"simulations": f"{decision.simulations:,}"} if decision.simulations else {}
    found = [f"In {decision.state}, {decision.agent} takes {decision.action}."]
    if decision.loss is not None:
        found.append(verdict(decision))
    return Page(f"A decision of {decision.agent}", None, facts, [Section("Decision", blocks)], verdict=found)


def tree_figure(decision: Decision) -> Figure | None:
    """None if the agent did not look ahead."""
    whole = decision.tree()
    if len(whole) < 2:
        return None
    weights = _pruned(whole)
    tree = whole.subgraph(weights)
    nodes = {node: _node(facts) for node, facts in tree.nodes(data=True)}
    _lay_out(tree, nodes)
    edges = []
    for parent, child, facts in tree.edges(data=True):
        start, end = nodes[parent].at + nodes[parent].half.real, nodes[child].at - nodes[child].half.real
        middle = (start.real + end.real) / 2
        points = [start, complex(middle, start.imag), (start + end) / 2, complex(middle, end.imag), end]
        if facts:
            nodes[child].tip += f"\n{chance_name(decision)} {numeral(facts['chance'], 3)}"
            nodes[child].tip += f"\n{reward_name(decision.costs)} {numeral(facts['reward'])}"
        is_best = tree.nodes[parent if facts else child]["best"]
        text = numeral(facts["chance"], 2) if facts and facts["chance"] < 1 else ""
        edges.append(Edge(points, BLUE if is_best else GREY, 1 + 5 * weights[child], text, has_head=False))
    visits = " and, in brackets, their visits" if any("visits" in facts for _, facts in tree.nodes(data=True)) else ""
    caption = f"Dark boxes are states. Light boxes are actions, with their estimates{visits}."
    caption += " Blue is the best action in each state."
    if any(edge.text for edge in edges):
        share = "the share of the samples that went that way, which only estimates its probability"
        caption += f" A number on a branch is {share if decision.has_sampled_outcomes else 'its probability'}."
    if (shown := sum(tree.nodes[node]["kind"] == "state" for node in tree)) < decision.nodes:
        caption += f" Of {counted(decision.nodes, 'state')} in the tree, the {shown} most explored are drawn."
    return Figure("tree", "Search tree", network(list(nodes.values()), edges, "basis"), caption)


def _pruned(tree: nx.DiGraph[int]) -> dict[int, float]:
    """The nodes that fit, each with the share of the look-ahead that went through it.

    First come the root's actions and the most likely continuation, then whatever was explored most.
    """
    kept, parents, waiting = dict[int, float](), set[int | None](), [(False, -1.0, 0, 0, True)]
    while waiting and len(kept) - len(parents - {None}) < _MOST_LEAVES:
        _, weight, node, level, is_expected = heapq.heappop(waiting)
        kept[node] = -weight
        parents.add(next(tree.predecessors(node), None))
        shares = sorted(_shares(tree, node).items(), key=lambda item: (not tree.nodes[item[0]].get("best"), -item[1]))
        shown = shares[: _MOST_CHILDREN[tree.nodes[node]["kind"]] * (level < _MOST_LEVELS)]
        for rank, (child, share) in enumerate(shown):
            goes_on = is_expected and rank == 0
            heapq.heappush(waiting, (level > 0 and not goes_on, weight * share, child, level + 1, goes_on))
    return kept


def _shares(tree: nx.DiGraph[int], node: int) -> dict[int, float]:
    if tree.nodes[node]["kind"] == "action":
        return {child: facts["chance"] for child, facts in tree[node].items()}
    actions = {child: tree.nodes[child] for child in tree[node]}
    weights = {child: facts.get("visits", 1.0 if facts["best"] else _OTHER_ACTION) for child, facts in actions.items()}
    return {child: weight / (sum(weights.values()) or 1) for child, weight in weights.items()}


def _node(facts: dict[str, Any]) -> Node:
    name = str(facts["name"])
    if facts["kind"] == "state":
        return state_node(shortened(name, 22) + (" (end)" if facts["ended"] else ""), name)
    figures = numeral(facts["value"], 3) + (f" ({facts['visits']:,})" if "visits" in facts else "")
    error = f"\nstandard error {numeral(facts['error'], 2)}" if "error" in facts else ""
    return action_node(f"{shortened(name, 16)}: {figures}", f"{name}: {figures}{error}", facts["best"])


def _lay_out(tree: nx.DiGraph[int], nodes: dict[int, Node]) -> None:
    """A column for each level, a row for each leaf, and each parent midway between its children."""
    levels = list(nx.bfs_layers(tree, 0))
    widths = [2 * max(nodes[node].half.real for node in level) + _GAP for level in levels]
    left = {node: at for level, at in zip(levels, accumulate(widths, initial=0.0), strict=False) for node in level}
    rows = count()
    for node in nx.dfs_postorder_nodes(tree, 0, sort_neighbors=sorted):
        below = [nodes[child].at.imag for child in tree[node]] or [_ROW * next(rows)]
        nodes[node].at = complex(left[node] + nodes[node].half.real, (min(below) + max(below)) / 2)
