"""A Gymnasium environment's own transition table `P` as a table of ours, where it can be trusted."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tabplan_spec.core.problems import Place
from tabplan_spec.mdp.formats.gymnasium import DeclaredTable, SteppedEnvironment, make_environment
from tabplan_spec.mdp.formats.gymnasium_check import disagreement
from tabplan_spec.mdp.tables import Names, Table
from tabplan_spec.mdp.tables.objective import settings
from tabplan_spec.mdp.tables.transitions import Transitions, from_rows
from tabplan_spec.spec import Spec
from tabplan_spec.spec.mdps import GymnasiumMdp

_RESETS = 2000
_REMAKES = 30
_TOY_TEXT = "gymnasium.envs.toy_text."


def environment_table(spec: Spec, mdp: GymnasiumMdp, declared: DeclaredTable | str) -> Table:
    """Termination belongs to a transition, not to a state, so a terminated one leads to a sink."""
    place = spec.place / "mdp" / "id"
    environment = SteppedEnvironment(spec, mdp)
    if isinstance(declared, str):
        hint = "it can only be stepped: let an agent learn it with `tabplan run`"
        raise place.error("no-table", f"`{mdp.id}` {declared}", hint)
    sink, columns = len(environment.states), declared.rows.T
    state, action, after = columns[:3].astype(np.uint32)
    has_sink, codes = bool((after == sink).any()), environment.states.codes
    states = Names(environment.states.space, np.concatenate([codes, codes[-1:] + 1]) if has_sink else codes)
    start, notes = declared.start, []
    if start is None:
        start = np.bincount([environment.reset(seed) for seed in range(_RESETS)], minlength=sink) / _RESETS
        notes.append(f"The environment has no `initial_state_distrib`: the start is that of {_RESETS} resets.")
    if (limit := environment.env.spec and environment.env.spec.max_episode_steps) and mdp.horizon is None:
        mend = f"For that, set `horizon: {limit}`."
        notes.append(f"Gymnasium cuts an episode after {limit} steps; this MDP does not. {mend}")
    rows = Transitions(state, action, after, columns[3], columns[4], place)
    start = np.append(start, 0.0) if has_sink else start
    return from_rows(rows, states, environment.actions, start, has_sink=has_sink, notes=tuple(notes), **settings(spec))


def declared_table(spec: Spec, mdp: GymnasiumMdp) -> DeclaredTable | str:
    """The environment's table, or why it has none that can be trusted."""
    from gymnasium import wrappers

    environment = SteppedEnvironment(spec, mdp)
    env: Any = environment.env
    if not isinstance(getattr(env.unwrapped, "P", None), Mapping | list):
        return "does not list its transitions"
    is_toy_text = _is_toy_text(env)
    if not spec.is_stored:
        _check_repeatable(env.unwrapped, spec, mdp, 1 if is_toy_text else _REMAKES)
    while type(env) in (wrappers.PassiveEnvChecker, wrappers.OrderEnforcing, wrappers.TimeLimit):
        env = env.env
    if env is not env.unwrapped:
        return f"has the wrapper `{type(env).__name__}`, of which its table `P` knows nothing"
    if getattr(env, "fickle_passenger", False):
        return "has a fickle passenger, of whom its table `P` knows nothing"
    declared = _read_declared(environment, spec.place / "mdp" / "id")
    found = None if is_toy_text or spec.files.reads_as_first_release else disagreement(environment, declared)
    return f"does not follow its own table: {found}" if found else declared


def _is_toy_text(env: Any) -> bool:
    """Gymnasium's own toy-text environments draw from their tables, unless a method has been replaced."""
    methods = env.unwrapped.step, env.unwrapped.reset
    sources = [env.spec.entry_point, *(getattr(method, "__globals__", {}).get("__name__") for method in methods)]
    return all(isinstance(source, str) and source.startswith(_TOY_TEXT) for source in sources)


def _check_repeatable(env: Any, spec: Spec, mdp: GymnasiumMdp, remakes: int) -> None:
    """No seed reaches a constructor, so one that draws its own table gives another MDP to every load and run."""

    def drawn(made: Any) -> str:
        start = np.asarray(getattr(made, "initial_state_distrib", [])).tolist()
        return repr((getattr(made, "P", None), start))

    first = drawn(env)
    for _ in range(max(1, min(remakes, 10**7 // len(first)))):  # fewer of a large table
        if drawn(make_environment(spec, mdp).unwrapped) != first:
            hint = "give it options that fix the MDP; for FrozenLake, a `map_name` or a map such as `desc: [SF, HG]`"
            place = spec.place / "mdp" / ("options" if mdp.options else "id")
            raise place.error("bad-environment", f"`{mdp.id}` is a new random MDP each time that it is made", hint)


def _read_declared(environment: SteppedEnvironment, place: Place) -> DeclaredTable:
    env: Any = environment.env.unwrapped
    sink, observations, choices = len(environment.states), environment.observations, environment.choices
    try:
        listed = [
            (state, action, sink if ended else observations.index(after), p, reward)
            for state in range(sink)
            for action in range(len(environment.actions))
            for p, after, reward, ended in env.P[observations.element(state)][choices.element(action)]
        ]
        rows = np.array(listed, float).reshape(-1, 5)
    except (LookupError, TypeError, ValueError) as error:
        message = (
            f"the environment's `P[s][a]` is not a list of (probability, next state, reward, terminated): {error!r}"
        )
        raise place.error("bad-environment", message) from None
    given = np.asarray(getattr(env, "initial_state_distrib", []), float)
    has_start = given.shape == (sink,) and (given >= 0).all() and 0 < given.sum() < np.inf
    return DeclaredTable(rows, given / given.sum() if has_start else None)
