"""`kind: gymnasium`: makes a registered environment and steps it, with its observations and actions numbered."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tabplan_spec.core.arrays import Floats
from tabplan_spec.core.problems import Place, did_you_mean
from tabplan_spec.mdp.tables import Names, Space, Variable
from tabplan_spec.spec import Spec
from tabplan_spec.spec.mdps import GymnasiumMdp
from tabplan_spec.spec.scalars import unspelt

if TYPE_CHECKING:
    from gymnasium import Env


class Numbering:
    """The elements of a discrete Gymnasium space, in order. A `Discrete` that starts at 0 keeps its own numbers."""

    def __init__(self, space: Any, noun: str, spec: Spec) -> None:
        self.space = space
        self.parts = list(_parts(space, noun, spec.place / "mdp" / "id"))
        self.counts_from_0 = space.shape == () and self.parts[0][1] == 0
        """An element is its own index."""
        sizes = [size for _, _, size in self.parts]
        spec.limits.check("states", min(math.prod(sizes), 10**300), spec.place / "mdp" / "id")
        codes = np.indices(sizes).reshape(len(sizes), -1).T + [first for _, first, _ in self.parts]
        variables = tuple(Variable(name) for name, _, _ in self.parts)
        self.names = Names(Space(variables, positional=True), np.ascontiguousarray(codes, np.int64))

    def index(self, element: Any) -> int:
        index = 0
        try:
            for value, (_, first, size) in zip(_values(self.space, element), self.parts, strict=True):
                index = index * size + range(first, first + size).index(value)
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"{element!r} is not in the environment's space, {self.space}") from None
        return index

    def element(self, index: int) -> Any:
        return _element(self.space, iter(self.names.codes[index].tolist()))


class SteppedEnvironment:
    """An environment that can only be stepped, with its observations and actions known by their indices."""

    def __init__(self, spec: Spec, mdp: GymnasiumMdp) -> None:
        self.env = env = make_environment(spec, mdp)
        self.observations = Numbering(env.observation_space, "state", spec)
        self.choices = Numbering(env.action_space, "action", spec)
        self.states, self.actions = self.observations.names, self.choices.names

    def reset(self, seed: int | None = None) -> int:
        """The first state. Give a seed once, at the start of a run."""
        return self.observations.index(self.env.reset(seed=seed)[0])

    def step(self, action: int) -> tuple[int, float, bool, bool]:
        """The next state, the reward, and whether the episode was terminated or truncated."""
        observation, reward, terminated, truncated, _ = self.env.step(self.choices.element(action))
        # What is observed on terminating is never used, and some environments give something outside their space.
        is_known = not terminated or self.env.observation_space.contains(observation)
        state = self.observations.index(observation) if is_known else 0
        return state, float(reward), bool(terminated), bool(truncated)


def make_environment(spec: Spec, mdp: GymnasiumMdp) -> Env[Any, Any]:
    """Given a name, `gymnasium.make` imports whatever stands before a colon. It is given the registry's own entry."""
    place = spec.place / "mdp"
    try:
        import gymnasium
    except ImportError:
        hint = "install it with: pip install 'tabplan-spec[gymnasium]'"
        raise (place / "kind").error("missing-extra", "Gymnasium is not installed", hint) from None
    if (entry := gymnasium.registry.get(mdp.id)) is None:
        hint = "a spec imports nothing: register an environment of your own in Python, before loading the spec"
        message = f"no Gymnasium environment is registered as `{mdp.id}`"
        hint = hint if ":" in mdp.id else did_you_mean(mdp.id, gymnasium.registry, hint) or hint
        raise (place / "id").error("unknown-environment", message, hint)
    options = _plain(mdp.options, spec, place / "options")
    if "render_mode" in entry.kwargs:
        options["render_mode"] = None
    try:
        return gymnasium.make(entry, **{"disable_env_checker": True, **options})
    except Exception as error:  # an environment's constructor may raise anything for options that it does not like
        message = f"Gymnasium cannot make `{mdp.id}`: {type(error).__name__}: {str(error)[:300]}"
        raise (place / ("options" if options else "id")).error("bad-environment", message) from None


def _plain(value: Any, spec: Spec, place: Place) -> Any:
    """Options, with nothing in them that would open a window, name a module, or reach a file outside the root."""
    if isinstance(value, dict):
        for key, item in value.items():
            if "render" in key.lower() and item is not None:
                raise (place / key).error("not-allowed", "a spec cannot turn rendering on", "remove it", on_key=True)
        return {key: _plain(item, spec, place / key) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, spec, place / index) for index, item in enumerate(value)]
    if isinstance(value, str) and ":" in value:
        message = "an option cannot hold `:`, which Gymnasium takes as a module to import"
        raise place.error("not-allowed", message, "register the environment with this option, in Python")
    if isinstance(value, str) and ("/" in value or "\\" in value):
        return str(spec.file(value, place))
    return unspelt(value)


def _parts(space: Any, name: str, place: Place) -> Iterator[tuple[str, int, int]]:
    """The name, the first value and the size of each integer in an element of the space."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        yield name, int(space.start), int(space.n)
    elif isinstance(space, spaces.MultiDiscrete):
        for index, (first, size) in enumerate(zip(space.start.flat, space.nvec.flat, strict=True)):
            yield f"{name}_{index}", int(first), int(size)
    elif isinstance(space, spaces.MultiBinary):
        yield from ((f"{name}_{index}", 0, 2) for index in range(math.prod(space.shape)))
    elif isinstance(space, spaces.Tuple | spaces.Dict) and len(space):
        for key, part in _children(space):
            yield from _parts(part, f"{name}_{key}", place)
    else:
        message = f"the environment's {name.split('_')[0]}s are not discrete: their space has a {type(space).__name__}"
        raise place.error("not-discrete", message, "register it with a wrapper that puts the values into bins")


def _children(space: Any) -> Any:
    parts = getattr(space, "spaces", ())
    return parts.items() if isinstance(parts, Mapping) else enumerate(parts)


def _values(space: Any, element: Any) -> list[int]:
    if space.shape is not None:
        return [element] if type(element) is int else list(np.ravel(element).tolist())
    if len(element) != len(space):
        raise ValueError(element)
    return [value for key, part in _children(space) for value in _values(part, element[key])]


def _element(space: Any, values: Iterator[int]) -> Any:
    if space.shape is None:
        parts = {key: _element(part, values) for key, part in _children(space)}
        return parts if isinstance(space.spaces, Mapping) else tuple(parts.values())
    if not space.shape:
        return next(values)
    return np.fromiter(values, space.dtype, math.prod(space.shape)).reshape(space.shape)


@dataclass(frozen=True, eq=False)
class DeclaredTable:
    """An environment's own table `P` and its `initial_state_distrib`."""

    rows: Floats
    """A row for each outcome: state, action, next state, probability and reward.

    Where the episode terminates, the next state is the number of states.
    """
    start: Floats | None
