"""Tabular planning and learning, driven by data: the public names."""

from importlib import import_module
from typing import TYPE_CHECKING

from tabplan_spec.core import forking as forking  # which has to be watching before any fork
from tabplan_spec.core.garbage_collection import collector_paused as _collector_paused
from tabplan_spec.core.version import __version__ as __version__

# isort: off
if TYPE_CHECKING:
    from tabplan_spec.api.compiling import compile as compile
    from tabplan_spec.api.decisions import Decision as Decision, decide as decide
    from tabplan_spec.api.experiments import Results as Results, load_results as load_results, run as run
    from tabplan_spec.api.solving import Evaluation as Evaluation, Solution as Solution, evaluate as evaluate
    from tabplan_spec.api.solving import solve as solve
    from tabplan_spec.api.explanations import explain as explain, trace as trace
    from tabplan_spec.core.limits import Limits as Limits
    from tabplan_spec.core.problems import Problem as Problem, SpecError as SpecError
    from tabplan_spec.experiment.estimation import Estimate as Estimate, estimate as estimate
    from tabplan_spec.interpreter.checks.loading import load as load, validate as validate
    from tabplan_spec.interpreter.embedding.embedded_agent import Agent as Agent, agent as agent
    from tabplan_spec.interpreter.embedding.embedded_agent import load_agent as load_agent
    from tabplan_spec.interpreter.embedding.environment import to_gymnasium as to_gymnasium
    from tabplan_spec.mdp.base import Mdp as Mdp
    from tabplan_spec.spec import Spec as Spec

# A name is imported when first used, so that `tabplan --help` and `validate` never wait for Numba.
_PUBLIC = {
    "api.compiling": ["compile"],
    "api.decisions": ["Decision", "decide"],
    "api.experiments": ["Results", "load_results", "run"],
    "api.explanations": ["explain", "trace"],
    "api.solving": ["Evaluation", "Solution", "evaluate", "solve"],
    "core.limits": ["Limits"],
    "core.problems": ["Problem", "SpecError"],
    "experiment.estimation": ["Estimate", "estimate"],
    "interpreter.checks.loading": ["load", "validate"],
    "interpreter.embedding.embedded_agent": ["Agent", "agent", "load_agent"],
    "interpreter.embedding.environment": ["to_gymnasium"],
    "mdp.base": ["Mdp"],
    "spec": ["Spec"],
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with _collector_paused():
            globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__():
        return __all__
