"""The transition graph of a small MDP."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from tabplan_spec.mdp.tables import Table
from tabplan_spec.report.page.graph_layout import Link, lay_out
from tabplan_spec.report.page.html import Figure
from tabplan_spec.report.page.networks import Edge, Node, action_node, network, state_node
from tabplan_spec.report.page.style import BLUE, GREY, numeral
from tabplan_spec.report.views.wording import reward_name, shortened

MOST_STATES = 12
_MOST_PAIRS = 24
_MOST_OUTCOMES = 40
_OUTCOME_LENGTH = 1.8
"""An action stands so many times further from its outcomes than from its own state."""


def graph_figure(table: Table, best: Collection[int] = ()) -> Figure | None:
    """None if the graph would be too tangled to read. `best` holds the pairs to pick out."""
    is_small = table.state_count <= MOST_STATES and len(table.next_state) <= _MOST_OUTCOMES
    if not (is_small and 0 < table.pair_count <= _MOST_PAIRS):
        return None
    nodes = [_state(table, state) for state in range(table.state_count)]
    links: list[tuple[Link, int, float]] = []
    for pair, state in enumerate(table.state_of_pair.tolist()):
        action = len(nodes)
        nodes.append(_action(table, pair, pair in best))
        links.append((Link(state, action, 1), pair, 1.0))
        for after, probability, text in _outcomes(table, pair):
            links.append((Link(action, after, _OUTCOME_LENGTH, text), pair, probability))
    links.sort(key=lambda each: each[1] in best)  # so that blue is drawn over grey
    edges = [
        Edge(
            points=route.points,
            colour=BLUE if pair in best else GREY,
            width=0.9 + 1.5 * probability,
            text=link.text,
            has_head=link.target < table.state_count,
            label_at=route.label_at,
        )
        for (link, pair, probability), route in zip(links, lay_out(nodes, [link for link, *_ in links]), strict=True)
    ]
    reward = reward_name(table.costs)
    own = f", and in brackets its own {reward} where they differ" if any("(" in edge.text for edge in edges) else ""
    caption = f"Dark boxes are states; ▸ marks a start. Each light box is an action, with its mean {reward}."
    caption += f" An arrow carries its probability{own}."
    if best:
        caption += f" Blue is an optimal policy{' in the first period' if table.horizon else ''}."
    return Figure("graph", "Transitions", network(nodes, edges, "linear"), caption)


def _state(table: Table, state: int) -> Node:
    name = table.states[state]
    text = f"▸ {shortened(name, 24)}" if table.start[state] else shortened(name, 24)
    return state_node(f"{text}\n(terminal)" if table.terminal[state] else text, name)


def _action(table: Table, pair: int, is_best: bool) -> Node:
    name, amount = table.action_name(pair), float(table.shown(table.reward)[pair])
    reward = f"\n{reward_name(table.costs)} {numeral(amount, 3)}" if amount else ""
    return action_node(shortened(name, 20) + reward, name + reward, is_best)


def _outcomes(table: Table, pair: int) -> list[tuple[int, float, str]]:
    """Each next state with its probability, and its label."""
    rewards = None if table.outcome_reward is None else table.shown(table.outcome_reward)
    probabilities: dict[tuple[int, float], float] = defaultdict(float)
    for outcome in table.outcomes(pair):
        reward = 0.0 if rewards is None else float(rewards[outcome])
        probabilities[int(table.next_state[outcome]), reward] += float(table.probability[outcome])
    differ = len({reward for _, reward in probabilities}) > 1

    def label(reward: float, probability: float) -> str:
        text = numeral(probability, 3) if len(probabilities) > 1 else ""
        return f"{text} ({numeral(reward, 3)})" if differ else text

    return [(after, probability, label(reward, probability)) for (after, reward), probability in probabilities.items()]
