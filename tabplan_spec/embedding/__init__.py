"""For programs that own the loop: agents that act and observe, and MDPs as Gymnasium environments."""

from tabplan_spec.embedding.agents import Agent, agent, load_agent
from tabplan_spec.embedding.environment import to_gymnasium

__all__ = ["Agent", "agent", "load_agent", "to_gymnasium"]
