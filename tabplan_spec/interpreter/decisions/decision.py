"""One decision with its reasons, in the user's terms: where the MDP has costs, every value is a cost."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import networkx as nx


class Move(NamedTuple):
    """An action, and the outcome that the look-ahead found likeliest."""

    action: Any
    state: Any
    chance: float
    reward: float
    ended: bool


class Branch(NamedTuple):
    """A state or an action of the search tree: the attributes of its node, and of the edge from its parent."""

    parent: int | None
    node: dict[str, Any]
    edge: dict[str, float]


class Phases(NamedTuple):
    """One simulation of `uct`."""

    selection: list[dict[str, Any]]
    """Each `state` and `action` on the way down the tree."""
    expansion: Any
    """The state that was added to the tree, if any."""
    simulation: dict[str, Any]
    """The `states` that the playout went on to, and its `return`."""
    backup: list[dict[str, Any]]
    """Each `state` and `action` on the way up, with its new `value` and `visits`."""


@dataclass(frozen=True, repr=False, kw_only=True)
class Decision:
    """States and actions are names; with a simulator, the host's own objects."""

    agent: str
    kind: str
    """That of the agent's `act` slot."""
    state: Any
    action: Any
    costs: bool
    seconds: float
    values: dict[Any, float] = field(default_factory=dict)
    """The agent's estimate of each action, if it makes any. One that was never tried has none."""
    errors: dict[Any, float] = field(default_factory=dict)
    """The standard error of each estimate that is a mean of samples."""
    visits: dict[Any, int] = field(default_factory=dict)
    """How often each action was simulated; for an agent that does not look ahead, how often it was really tried."""
    simulations: int = 0
    cut_simulations: int = 0
    nodes: int = 0
    """The states in the graph of `mcts` or the tree of `uct`, or the (state, steps left) that `search` valued."""
    depth: int | None = None
    real_steps: int = 0
    """The agent's experience before this decision."""
    continuation: list[Move] = field(default_factory=list)
    has_sampled_outcomes: bool = False
    """Whether a `chance` in `continuation` or `tree()` may be a share of samples, and not the model's probability."""
    optimal_values: dict[Any, float] = field(default_factory=dict)
    """The exact value of each action, with optimal play after it; empty where the MDP was not solved."""
    loss: float | None = None
    """What this choice gives up against the best one, by those values."""
    notes: list[str] = field(default_factory=list)
    phases: list[Phases] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)

    @property
    def optimal_action(self) -> Any:
        """The chosen action, if it is among the best."""
        if not self.loss:
            return None if self.loss is None else self.action
        return (min if self.costs else max)(self.optimal_values, key=self.optimal_values.__getitem__)

    def tree(self) -> nx.DiGraph[int]:
        """The most explored part of the search tree. Node 0 is the root, and states and actions alternate.

        A node has a `kind` (state or action) and a `name`. An action has its `value`, and `visits` and `error` where
        it was sampled. The edge from an action to a state has the `chance` and the `reward`.
        """
        import networkx as nx

        graph: nx.DiGraph[int] = nx.DiGraph()
        for number, branch in enumerate(self.branches):
            graph.add_node(number, **branch.node)
            if branch.parent is not None:
                graph.add_edge(branch.parent, number, **branch.edge)
        return graph

    def dot(self) -> str:
        """`tree()` for Graphviz, with each state's best action in bold."""
        from tabplan_spec.mdp.tables.graph import SIGNATURE, dot

        graph, paid = self.tree(), "cost" if self.costs else "reward"
        chance = "share" if self.has_sampled_outcomes else "p"
        graph.graph.update(SIGNATURE, rankdir="LR")
        for _, data in graph.nodes(data=True):
            style = _action_style(data) if data["kind"] == "action" else _state_style(data)
            data.clear()
            data.update(style)
        for *_, data in graph.edges(data=True):
            label = f"{chance} {data['chance']:.3g}\n{paid} {data['reward']:.4g}" if data else None
            data.clear()
            data.update({"label": label} if label else {"arrowhead": "none"})
        return dot(graph)

    def summary(self) -> dict[str, Any]:
        """As `tabplan decide --json` prints it."""
        plain = {name: value for name, value in vars(self).items() if name != "branches"}
        continuation = [move._asdict() for move in self.continuation]
        phases = [each._asdict() for each in self.phases]
        return {**plain, "continuation": continuation, "phases": phases, "optimal_action": self.optimal_action}

    def __repr__(self) -> str:
        return f"Decision(state={self.state!r}, action={self.action!r}, values={self.values!r})"


def _state_style(data: dict[str, Any]) -> dict[str, Any]:
    return {"label": data["name"], "shape": "box", "style": "rounded", "peripheries": 2 if data["ended"] else 1}


def _action_style(data: dict[str, Any]) -> dict[str, Any]:
    value = f"{data['value']:.4g}" + (f" ± {data['error']:.2g}" if "error" in data else "")
    visits = [f"{data['visits']:,} visits"] if "visits" in data else []
    label = "\n".join([str(data["name"]), value, *visits])
    return {"label": label, "shape": "ellipse", "style": "bold" if data["best"] else "solid"}
