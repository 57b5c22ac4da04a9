"""Places the boxes of a small graph, and bends each edge so that it crosses no box. Places are complex numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from tabplan_spec.report.page.networks import Node, label_half

_SPACING = 88
"""Pixels for a link of length 1, unless the edges need more."""
_CLEARANCE = 7 + 7j
"""Between a box and an edge that passes it. That is more than half of `_PIXELS`, so an edge cannot cut a corner."""
_PIXELS = 6
"""Between the points of an edge that are checked, and along a square of the grid that counts what is drawn."""
_BENDS = np.linspace(-0.9, 0.9, 31)
_LABEL_COST = 12
"""Running over a label is as bad as running beside so many edges."""


class Link(NamedTuple):
    source: int
    target: int
    length: float
    """How far apart its ends should be, against the other links."""
    text: str = ""


class Route(NamedTuple):
    points: list[complex]
    label_at: complex


def lay_out(nodes: Sequence[Node], links: Sequence[Link]) -> list[Route]:
    """Sets where each node is, and returns a route for each link.

    The graph is spread until every edge finds a way. One always does in the end, since boxes keep their size.
    """
    graph: nx.Graph[int] = nx.empty_graph(len(nodes))
    graph.add_weighted_edges_from(link[:3] for link in sorted(links, key=lambda link: -link.length))
    distances = nx.floyd_warshall_numpy(graph)
    distances[np.isinf(distances)] = distances[np.isfinite(distances)].max() + 1
    places = min((_stress_layout(distances, seed) for seed in range(8)), key=lambda found: _crossings(found, graph))
    spacing = _SPACING + 7 * np.clip(len(links) / distances.max() - 3, 0, 8)
    places = _without_overlaps(_horizontal(places) * spacing, np.array([node.half for node in nodes]))
    while True:
        for node, at in zip(nodes, places, strict=True):
            node.at = complex(at)
        if (routes := _Router(nodes).routes(links)) is not None:
            return routes
        places = 1.1 * places


def _stress_layout(distances: np.ndarray, seed: int) -> np.ndarray:
    """Places whose distances are near those along the graph, by stress majorization from a random start."""
    places = np.random.default_rng(seed).normal(size=(len(distances), 2)) @ np.array([1, 1j])
    weights = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    for _ in range(150):
        ways = places[:, None] - places
        places = inverse @ (weights * distances * ways / (np.abs(ways) + 1e-9)).sum(axis=1)
    return np.asarray(places)


def _crossings(places: np.ndarray, graph: nx.Graph[int]) -> int:
    starts, ends = places[np.array(graph.edges, int).reshape(-1, 2).T]
    along = np.conj(ends - starts)[:, None]
    straddles = (along * (starts - starts[:, None])).imag * (along * (ends - starts[:, None])).imag < -1e-9
    return int((straddles & straddles.T).sum())


def _horizontal(places: np.ndarray) -> np.ndarray:
    """Turned so that the longest way runs across, with the first state on the left; text is wider than it is tall."""
    places = places - places.mean()
    places = places * np.exp(-0.5j * np.angle((places**2).sum()))
    return np.asarray(places.real * (-1.25 if places[0].real > 0 else 1.25) + 1j * places.imag)


def _without_overlaps(places: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Pushed apart until no box is on top of another, and arrows have space between them."""
    space = halves[:, None] + halves + (44 + 44j)
    for _ in range(200):
        ways = places[:, None] - places
        overlap = np.clip(1 - np.maximum(np.abs(ways.real) / space.real, np.abs(ways.imag) / space.imag), 0, 1)
        places = places + (12 * overlap * ways / (np.abs(ways) + 1e-9)).sum(axis=1)
    return places


class _Router:
    """Gives each edge in turn the arc that is clear of the boxes, and runs least over what is drawn already."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._middles, self._halves = np.array([node.at for node in nodes]), np.array([node.half for node in nodes])
        self._taken = self._middles, self._halves + 4 + 4j
        """Where no label may stand: the boxes, and the labels so far."""
        self._centre = self._middles.mean()
        reach = 2 * np.abs(self._middles - self._centre).max() + 200
        self._crowding = np.zeros((2 * int(reach / _PIXELS),) * 2, np.float32)

    def routes(self, links: Sequence[Link]) -> list[Route] | None:
        """None if some edge has no way round the boxes. Short edges have the least choice, and go first."""
        routes: dict[int, Route] = {}
        lengths = [abs(self._middles[link.source] - self._middles[link.target]) for link in links]
        for index in np.argsort(np.round(lengths), kind="stable").tolist():
            if (route := self._route(links[index])) is None:
                return None
            routes[index] = route
        return [routes[index] for index in range(len(links))]

    def _route(self, link: Link) -> Route | None:
        source, target = self._nodes[link.source], self._nodes[link.target]
        way = target.at - source.at
        along = np.linspace(0, 1, int(2.2 * abs(way) / _PIXELS))
        arcs = source.at + way * (along + 2j * _BENDS[:, None] * along * (1 - along))
        is_drawn = ~(source.covers(arcs) | target.covers(arcs))
        others = np.setdiff1d(np.arange(len(self._nodes)), link[:2])
        is_blocked = _inside(arcs, self._middles[others], self._halves[others] + _CLEARANCE).any(axis=1)
        costs = (self._crowding[self._squares(arcs)] * is_drawn).sum(axis=1) + 30 * _BENDS**2
        best: tuple[float, np.ndarray, complex] | None = None
        for arc in np.flatnonzero(~is_blocked & (is_drawn.sum(axis=1) > 3)).tolist():
            points = arcs[arc, is_drawn[arc]]
            cost, label_at = self._label_place(points, link.text)
            if cost + costs[arc] < (best[0] if best else np.inf):
                best = cost + costs[arc], points, label_at
        if best is None:
            return None
        _, points, label_at = best
        self._crowding[self._squares(points[:, None] + _area(6 + 6j))] += 1
        if link.text:
            half = label_half(link.text)
            self._crowding[self._squares(label_at + _area(half + 4 + 4j))] += _LABEL_COST
            self._taken = np.append(self._taken[0], label_at), np.append(self._taken[1], half + 3 + 3j)
        return Route([*points[:-1:3].tolist(), complex(points[-1])], label_at)

    def _label_place(self, points: np.ndarray, text: str) -> tuple[float, complex]:
        """The best place along an edge, and its cost, which is infinite if the label would be on a box or a label."""
        if not text:
            return 0, points[0]
        shares, half = np.linspace(0.2, 0.7, 11), label_half(text)
        places = points[(shares * len(points)).astype(int)]
        costs = self._crowding[self._squares(places[:, None] + _area(half))].sum(axis=1) + 4 * np.abs(shares - 0.45)
        costs[_inside(places, self._taken[0], self._taken[1] + half)] = np.inf
        return float(costs.min()), complex(places[costs.argmin()])

    def _squares(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        squares = (points - self._centre) / _PIXELS + len(self._crowding) / 2 * (1 + 1j)
        return squares.real.astype(int), squares.imag.astype(int)


def _inside(points: np.ndarray, middles: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """For each point, whether it is in any of these boxes."""
    ways = points[..., None] - middles
    return np.asarray(((np.abs(ways.real) < halves.real) & (np.abs(ways.imag) < halves.imag)).any(axis=-1))


def _area(half: complex) -> np.ndarray:
    """Points all over a box whose middle is 0."""
    across, down = (np.linspace(-side, side, 2 + int(2 * side / _PIXELS)) for side in (half.real, half.imag))
    return np.asarray(across[:, None] + 1j * down).ravel()
