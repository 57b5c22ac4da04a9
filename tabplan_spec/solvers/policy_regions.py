"""A policy in few rows: neighbouring states that act alike are merged into boxes, one variable after another."""

from dataclasses import dataclass, replace

import numpy as np

from tabplan_spec.core.arrays import Floats, Integers, Mask, ranks, row_keys
from tabplan_spec.mdp.tables import Names, Space, Variable
from tabplan_spec.solvers.flat_answer import FlatAnswer

_MOST_VARIABLES = 4
"""Regions are looked for along this many variables: those with the most values."""


@dataclass(frozen=True)
class Regions:
    """Boxes of states, in reading order."""

    states: Names
    """All the states, by only those variables that the boxes are drawn over."""
    region_of_state: Integers
    """[states]: -1 for a terminal state."""
    first: Integers
    last: Integers
    """[regions]: the states at its lowest and at its highest corner."""
    slope: Integers
    """[regions]: by how much the action grows with the last of `axes`. It is -1 for an order that tops stock up to one
    level, 1 for a level that stays where the stock is, and 0 for one action throughout."""
    axes: tuple[int, ...]
    """The variables, from the one that changes most slowly down the rows."""
    ignored: tuple[str, ...] = ()
    """The variables, or items of vectors, without which the others still settle the action."""

    def __len__(self) -> int:
        return len(self.first)


def single_states(flat: FlatAnswer) -> Regions:
    states = np.flatnonzero(flat.chosen >= 0)
    return _of_groups(flat.states, states, np.arange(len(states)))


def merged_states(flat: FlatAnswer) -> Regions:
    """The fewest regions that any one variable gives when it is taken first."""
    acting = np.flatnonzero(flat.chosen >= 0)
    if not len(acting):
        return single_states(flat)
    states, ignored = _without_ignored(flat.states, acting, flat.action[flat.chosen[acting]])
    alone = replace(_of_groups(states, acting, row_keys(states.codes[acting].T, len(acting))), ignored=ignored)
    variables, axes = states.space.variables, _axes(states)
    ordered = [index for index, variable in enumerate(variables) if variable.size is None]
    ordered = sorted(ordered, key=lambda index: -axes[index].max())[:_MOST_VARIABLES]
    if not ordered:
        return alone
    likeness = _likeness(flat, alone)
    tries = [(_merged_along(axis, alone, axes, likeness, flat.actions), axis) for axis in ordered]
    regions, fastest = min(tries, key=lambda tried: (_is_period(variables[tried[1]]), len(tried[0])))
    for axis in ordered:
        if axis != fastest:
            regions = _merged_along(axis, regions, axes, likeness, None)
    slow_first = sorted(alone.axes, key=lambda axis: axis == fastest)
    order = np.argsort(row_keys((axes[axis][regions.first] for axis in slow_first), len(regions)))
    return replace(_joined(regions, order, np.ones(len(regions), bool)), axes=tuple(slow_first))


def numbers_of(names: Names, axis: int, items: Integers) -> Floats | None:
    """The value of one variable in each of these states or actions, if it is a single number."""
    variable, part = names.space.columns[axis]
    if variable.size is not None or not variable.is_numeric:
        return None
    codes, labels = names.codes[items, part.start], variable.labels
    return np.asarray(codes if labels is None else np.array(labels)[codes], float)


def _is_period(variable: Variable) -> bool:
    return variable.name == "period"


def _of_groups(states: Names, acting: Integers, keys: Integers) -> Regions:
    """A region for each key. One of the `acting` states that have it stands for them all."""
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    region_of_state = np.full(len(states), -1)
    region_of_state[acting] = group
    variables, corners = states.space.variables, acting[first]
    axes = sorted(range(len(variables)), key=lambda axis: not _is_period(variables[axis]))
    return Regions(states, region_of_state, corners, corners, np.zeros(len(first), np.int64), tuple(axes))


def _without_ignored(states: Names, acting: Integers, action: Integers) -> tuple[Names, tuple[str, ...]]:
    """The states by only the variables that the action depends on, and the names of the others.

    A vector becomes a variable for each item, unless it is long and every item matters.
    """
    kept = _needed_columns(states.codes[acting], action)
    variables, ignored = list[Variable](), list[str]()
    for variable, part in states.space.columns:
        needed = kept[part]
        if not needed.any():
            ignored.append(variable.name)
        elif variable.size is None or (needed.all() and variable.size > _MOST_VARIABLES):
            variables.append(variable)
        else:
            items = [Variable(f"{variable.name}[{at}]", variable.labels) for at in range(variable.size)]
            variables += [items[at] for at in np.flatnonzero(needed)]
            ignored += [items[at].name for at in np.flatnonzero(~needed)]
    return Names(Space(tuple(variables)), states.codes[:, kept]), tuple(ignored)


def _needed_columns(codes: Integers, action: Integers) -> Mask:
    """Columns are dropped, the widest first, for as long as the rows that then look alike have one action."""
    factors = _hash_factors(codes.shape[1])
    hashes, needed = codes @ factors, np.ones(codes.shape[1], bool)
    for column in np.argsort(-np.ptp(codes, axis=0), kind="stable"):
        without = hashes - codes[:, column] * factors[column]
        order = np.argsort(without)
        if not np.diff(action[order])[np.diff(without[order]) == 0].any():
            hashes, needed[column] = without, False
    return needed


def _hash_factors(count: int) -> Integers:
    """Random numbers whose sums, which wrap round, serve as hashes of sets or rows."""
    return np.random.default_rng(0).integers(1, 2**63, count, np.int64)


def _axes(states: Names) -> list[Integers]:
    """For each variable, the rank of its value in each state. Numbers go by size, in whatever order they are listed."""
    found = []
    for variable, part in states.space.columns:
        codes = states.codes[:, part]
        if variable.labels is not None and variable.is_numeric:
            codes = ranks(np.array(variable.labels))[codes]
        found.append(ranks(row_keys(codes.T, len(codes))))
    return found


def _likeness(flat: FlatAnswer, groups: Regions) -> Integers:
    """[states]: a key for the chosen action, in the high bits, and the ties throughout its group, in the low."""
    action = np.where(flat.chosen >= 0, flat.action[flat.chosen], 0)
    group, tied = common_ties(flat, groups)
    ties = np.zeros(len(groups), np.int64)
    np.add.at(ties, group, _hash_factors(len(flat.actions))[tied])
    return np.asarray(action << 32 | ranks(ties)[groups.region_of_state])


def common_ties(flat: FlatAnswer, regions: Regions) -> tuple[Integers, Integers]:
    """Each region, with each action that ties with the chosen one in all of its states."""
    region_of_state, width = regions.region_of_state, len(flat.actions)
    keys = region_of_state[flat.state_of_pair[flat.tied]] * width + flat.action[flat.tied]
    keys, counts = np.unique(keys, return_counts=True)
    sizes = np.bincount(region_of_state[region_of_state >= 0])
    return np.divmod(keys[counts == sizes[keys // width]], width)


def _merged_along(
    axis: int, regions: Regions, axes: list[Integers], likeness: Integers, actions: Names | None
) -> Regions:
    """Join the regions that lie end to end along one variable. With the `actions`, look for slopes too."""
    across = [ends for other in range(len(axes)) if other != axis for ends in _corners(axes[other], regions)]
    lines = row_keys([*across, regions.slope], len(regions))
    order = np.argsort(row_keys([lines, axes[axis][regions.first]], len(regions)))
    first, last, lines = regions.first[order], regions.last[order], lines[order]
    touches = (lines[1:] == lines[:-1]) & (axes[axis][first[1:]] == axes[axis][last[:-1]] + 1)
    joins = touches & (likeness[first[1:]] == likeness[first[:-1]])
    if actions is not None and len(actions.space.variables) == 1:
        amount, position = numbers_of(actions, 0, likeness[first] >> 32), numbers_of(regions.states, axis, first)
        if amount is not None and position is not None:
            regions = replace(regions, slope=regions.slope.copy())
            for slope in (-1, 1):
                links = _sloping(slope, position, amount, touches & ~_ends(joins)[1:] & ~_ends(joins)[:-1])
                joins |= links
                regions.slope[order[:-1][links]] = slope
    return _joined(regions, order, np.append(True, ~joins))


def _corners(axis: Integers, regions: Regions) -> list[Integers]:
    return [axis[regions.first]] if regions.first is regions.last else [axis[regions.first], axis[regions.last]]


def _ends(links: Mask) -> Mask:
    """Of a row of neighbours, those that have one of these links."""
    return np.asarray(np.append(False, links) | np.append(links, False))


def _sloping(slope: int, position: Floats, amount: Floats, free: Mask) -> Mask:
    """The `free` links between neighbours over which the action moves with the variable, or against it."""
    links = free & np.isclose(np.diff(amount), slope * np.diff(position), rtol=1e-9, atol=0)
    if slope > 0:  # any rising policy has pairs of such neighbours, so it takes three to make a pattern
        links &= _ends(links[1:] & links[:-1])[: len(links)]
    return np.asarray(links)


def _joined(regions: Regions, order: Integers, begins: Mask) -> Regions:
    """The regions, taken in `order`, with each joined to the one before it unless it `begins` a new one."""
    new_region = np.empty(len(regions) + 1, np.int64)
    new_region[order], new_region[-1] = np.cumsum(begins) - 1, -1
    heads, tails = order[begins], order[np.append(begins[1:], True)]
    first, last, slope = regions.first[heads], regions.last[tails], regions.slope[heads]
    return replace(regions, region_of_state=new_region[regions.region_of_state], first=first, last=last, slope=slope)
