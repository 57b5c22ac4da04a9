"""Shows the graph of `mcts` as a tree, by copying each node's actions and outcomes when they are asked for."""

from tabplan_spec.engine.lookahead.mcts import AdaptiveSearch
from tabplan_spec.engine.lookahead.search_tree import ROOT
from tabplan_spec.engine.lookahead.state_graph import END
from tabplan_spec.engine.protocols import NONE

_MOST_OUTCOMES = 100


class Unfolding:
    def __init__(self, search: AdaptiveSearch) -> None:
        self._search, self._graph, self._tree = search, search.graph_search.graph, search.tree
        self._waiting = {ROOT: int(search.graph_search.progress["root"][0])}
        """The graph's node for each of the tree's that has no actions yet."""
        self._tree.used[0] = 1, 0
        self.has_sampled_outcomes = False

    def unfold(self, number: int, level: int) -> None:
        """The root keeps the values by which the choice was made."""
        graph, tree, used = self._graph, self._tree, self._tree.used[0]
        source = graph.nodes[self._waiting.pop(number, END)]
        edges, first = graph.edges[source["first_edge"] :][: source["edge_count"]], int(used["edges"])
        if not len(edges) or first + len(edges) > len(tree.edges) or level >= self._search.progress["depth"][0]:
            return
        shown, node = tree.edges[first : first + len(edges)], tree.nodes[number]
        shown["action"], shown["visits"], shown["owner"] = edges["action"], edges["visits"] + 1, number
        shown["child"], shown["mean"] = NONE, shown["mean"] if number == ROOT else edges["value"]
        node["first_edge"], node["edge_count"], node["visits"] = first, len(edges), shown["visits"].sum()
        used["edges"] += len(edges)
        self.has_sampled_outcomes |= not edges["is_exact"].all()
        for position, edge in enumerate(edges):
            cursors = [int(edge["outcome"])]
            while (following := int(graph.outcomes["next"][cursors[-1]])) != NONE:
                cursors.append(following)
            for cursor in sorted(cursors, key=lambda each: -graph.outcomes["weight"][each])[:_MOST_OUTCOMES]:
                self._add_child(first + position, cursor, float(edge["weight"]))

    def _add_child(self, edge_number: int, cursor: int, whole: float) -> None:
        tree, outcome, number = self._tree, self._graph.outcomes[cursor], int(self._tree.used["nodes"][0])
        if number == len(tree.nodes):
            return
        tree.used["nodes"] += 1
        edge, child = tree.edges[edge_number], tree.nodes[number]
        child["weight"], child["reward"] = outcome["weight"] / whole * edge["visits"], outcome["reward"]
        child["parent"], child["left"], child["right"], edge["child"] = edge_number, edge["child"], NONE, number
        child["edge_count"], child["ended"] = 0, self._graph.nodes["is_end"][outcome["node"]]
        tree.states[number], self._waiting[number] = self._graph.states[outcome["node"]], int(outcome["node"])
        if self._search.horizon:
            tree.states[number, -1] = tree.states[edge["owner"], -1] + 1
            child["ended"] |= tree.states[number, -1] == self._search.horizon
