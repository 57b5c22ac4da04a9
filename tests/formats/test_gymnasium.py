import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import tabplan_spec as tp
from tabplan_spec.formats.gymnasium import Numbering, stepped
from tests.model_files import outcomes_of, start_value


def spec_of(name, **mdp):
    return tp.load({"tabplan": 1, "mdp": {"kind": "gymnasium", "id": name, "discount": 1, **mdp}})


def table_of(name, **mdp):
    return tp.Mdp.from_spec(spec_of(name, **mdp)).table


@pytest.mark.parametrize(
    ("name", "mdp", "value"),
    [
        ("FrozenLake-v1", {}, 14 / 17),
        ("FrozenLake-v1", {"horizon": 100}, 0.7442),
        ("FrozenLake-v1", {"options": {"desc": ["SF", "HG"], "is_slippery": False}, "discount": 0.5}, 0.5),
        ("CliffWalking-v1", {}, -13),
        ("Taxi-v4", {}, 7.93),
    ],
)
def test_known_values(name, mdp, value):
    assert start_value(table_of(name, **mdp)) == pytest.approx(value, abs=1e-4)


def test_indices_are_kept_and_repeated_successors_add_up():
    table = table_of("FrozenLake-v1")
    assert table.has_sink and table.state_count == 17
    assert outcomes_of(table)[0]["0", "0"] == pytest.approx({"0": 2 / 3, "4": 1 / 3})
    assert "horizon: 100" in table.notes[0]


def test_an_environment_without_a_table_is_stepped():
    world, own = stepped(spec_of("Blackjack-v1")), gymnasium.make("Blackjack-v1")
    assert (len(world.states), len(world.actions)) == (32 * 11 * 2, 2)
    for seed in range(20):
        assert world.states[world.reset(seed)] == "{},{},{}".format(*own.reset(seed=seed)[0])
        assert world.step(seed % 2)[1:] == own.step(seed % 2)[1:4]


def test_a_table_that_leaves_something_out_is_not_trusted():
    assert stepped(spec_of("Taxi-v4")) is None
    assert stepped(spec_of("Taxi-v4", options={"fickle_passenger": True})) is not None


def test_nested_spaces_are_numbered_one_to_one():
    parts = {"a": spaces.Discrete(2, start=-1), "b": spaces.Tuple([spaces.MultiBinary(2), spaces.MultiDiscrete([3])])}
    space = spaces.Dict(parts)
    numbering = Numbering(space, "state", spec_of("Blackjack-v1"))
    elements = [numbering.element(index) for index in range(24)]
    assert all(map(space.contains, elements)) and np.array_equal(list(map(numbering.index, elements)), range(24))


@pytest.mark.parametrize(
    ("name", "options", "code"),
    [
        ("this:FrozenLake-v1", {}, "unknown-environment"),
        ("FrozenLake-v1", {"env_id": "this:FrozenLake-v1"}, "not-allowed"),
        ("FrozenLake-v1", {"render_mode": "human"}, "not-allowed"),
        ("FrozenLake-v1", {"desc": "../map.txt"}, "file-not-allowed"),
        ("FrozenLake-v1", {"map_name": "5x5"}, "bad-environment"),
        ("CartPole-v1", {}, "not-discrete"),
        ("Blackjack-v1", {}, "no-table"),
    ],
)
def test_refusals(name, options, code):
    with pytest.raises(tp.SpecError) as caught:
        table_of(name, options=options)
    assert caught.value.problems[0].code == code and "this" not in sys.modules
