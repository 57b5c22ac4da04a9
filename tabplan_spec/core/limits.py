"""The one table of limits on input."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any

from tabplan_spec.core.problems import Place, Span


def _limit(most: int, counts: str) -> Any:
    return field(default=most, metadata={"counts": counts})


@dataclass(frozen=True)
class Limits:
    """Each limit is checked before the memory or the time is spent. A caller may raise or lower any."""

    spec_bytes: int = _limit(20_000_000, "bytes in a spec")
    file_bytes: int = _limit(4_000_000_000, "bytes in a file that a spec reads")
    nesting: int = _limit(64, "levels of nesting")
    values: int = _limit(5_000_000, "values in a spec, with its aliases expanded")
    expression_length: int = _limit(10_000, "characters in an expression")
    expression_work: int = _limit(10_000_000, "steps to evaluate an expression")
    support: int = _limit(1_000_000, "values that a draw can take")
    branches: int = _limit(5_000_000, "combinations of values for the draws of one transition")
    vector_size: int = _limit(100_000, "elements in a vector")
    ground_fluents: int = _limit(20_000, "variables that one fluent of RDDL expands into")
    groundings: int = _limit(2_000_000, "combinations of objects to try in grounding RDDL")
    actions: int = _limit(2_000_000, "actions")
    states: int = _limit(20_000_000, "states")
    state_values: int = _limit(250_000_000, "values of variables, over all the states of a rules MDP")
    outcomes: int = _limit(200_000_000, "outcomes")
    graph_edges: int = _limit(5_000_000, "edges in a networkx graph or a graph file")
    sweep_points: int = _limit(10_000, "points in a sweep")
    runs: int = _limit(20_000_000, "runs in an experiment, over all its agents and its sweep")
    episode_steps: int = _limit(1_000_000_000, "steps in an episode")
    episodes: int = _limit(10_000_000, "episodes in a run")
    planning_steps: int = _limit(10_000_000, "planning updates for each real step")
    search_nodes: int = _limit(10_000_000, "nodes in a search tree")

    def at_most(self, **ceilings: int) -> Limits:
        """These limits, with each that is named lowered to its ceiling."""
        return replace(self, **{name: min(getattr(self, name), most) for name, most in ceilings.items()})

    def check(self, name: str, amount: float, place: Place, instead: str = "", span: Span | None = None) -> None:
        """Refuse an `amount` above the limit called `name`. `instead` is what the user could do about it."""
        most = getattr(self, name)
        if amount > most:
            counts = next(limit.metadata["counts"] for limit in fields(self) if limit.name == name)
            size = f"{amount:,.0f}" if amount < 1e12 else f"{min(amount, 1e308):.2g}"
            lift = f"raise the limit with --limit {name}=N, or Limits({name}=N) in Python"
            raise place.error(
                "over-limit",
                f"too many {counts}: {size}, and the limit is {most:,}",
                f"{instead}; or {lift}" if instead else lift,
                span=span,
            )
