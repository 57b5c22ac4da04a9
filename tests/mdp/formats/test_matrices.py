import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import tabplan_spec as tp
from tests.model_files import problem_from, table_from, values_of
from tests.strategies import tables

# The forest of pymdptoolbox's documentation, which gives these values at discount 0.9.
FOREST = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
PAYS = np.array([[0, 0], [0, 1], [4, 2]])
BY_OUTCOME = np.repeat(PAYS.T[:, :, None], 3, axis=2)
VALUES = [26.244, 29.484, 33.484]


def values(mdp):
    return list(values_of(mdp.table).values())


@pytest.mark.parametrize(
    ("P", "R"),
    [
        (FOREST, PAYS),
        (FOREST.tolist(), BY_OUTCOME),
        ([sparse.csr_matrix(each) for each in FOREST], [sparse.coo_array(each) for each in BY_OUTCOME]),
        (FOREST, [0, 0, 4]),
        (FOREST.swapaxes(0, 1), PAYS),
    ],
)
def test_the_forest_in_every_layout(P, R):
    assert values(tp.Mdp.from_arrays(P, R, discount=0.9)) == pytest.approx(VALUES)


def test_quantecons_two_forms_of_putermans_example():
    Q, R = [[[0.5, 0.5], [0, 1]], [[0, 1], [0.5, 0.5]]], [[5, 10], [-1, -np.inf]]
    product = tp.Mdp.from_arrays(Q, R, layout="quantecon", discount=0.95)
    rows = sparse.lil_matrix([[0, 1], [0.5, 0.5], [0, 1]])
    pairs = tp.Mdp.from_arrays(rows, [-1, 5, 10], s_indices=[1, 0, 0], a_indices=[0, 0, 1], discount=0.95)
    assert values(product) == pytest.approx([-60 / 7, -20]) and values(pairs) == pytest.approx([-60 / 7, -20])


@pytest.mark.parametrize("as_pairs", [False, True])
def test_an_action_that_no_state_offers_does_not_renumber_the_others(as_pairs):
    Q, R = np.full((2, 3, 2), 0.5), np.array([[-np.inf, 1, 2], [-np.inf, 4, 3]])
    given = (Q[:, 1:].reshape(4, 2), R[:, 1:].ravel()) if as_pairs else (Q, R)
    indices = {"s_indices": [0, 0, 1, 1], "a_indices": [1, 2, 1, 2]} if as_pairs else {}
    mdp = tp.Mdp.from_arrays(*given, discount=0, **indices)
    assert np.asarray(tp.solve(mdp).policy).tolist() == [2, 1]
    assert tp.evaluate(mdp, np.array([1, 1])).values == pytest.approx([1, 4])
    assert tp.evaluate(mdp, np.array([[0, 0.5, 0.5], [0, 0, 1]])).values == pytest.approx([1.5, 3])
    assert mdp.to_arrays()["R"].tolist() == R.tolist()


def test_rewards_by_outcome_are_kept():
    table = tp.Mdp.from_arrays(FOREST, np.arange(18).reshape(2, 3, 3), discount=0.9).table
    assert table.outcome_reward.tolist() == [0, 1, 9, 3, 5, 12, 6, 8, 15]


@pytest.mark.parametrize(
    ("P", "R", "words"),
    [
        (np.full((2, 2, 2), 0.5), np.zeros((2, 2)), "could be in either layout"),
        (FOREST[0], PAYS, "does not fit"),
        (FOREST, PAYS.T, r"R has shape \(2, 3\)"),
        (FOREST * [[[1]], [[0.5]]], PAYS, "state 0, action 1 adds up to 0.5"),
        (FOREST, [0, np.nan, 0], "R for state 1, action 0 is nan"),
        (FOREST, ["a", "b", "c"], "real numbers"),
    ],
)
def test_faults(P, R, words):
    with pytest.raises(tp.SpecError, match=words):
        tp.Mdp.from_arrays(P, R, discount=0.9)


@given(tables(), st.sampled_from(["quantecon", "pymdptoolbox"]), st.booleans())
def test_there_and_back(table, layout, is_sparse):
    arrays = tp.Mdp(table).to_arrays(layout, sparse=is_sparse)
    keys = ("Q", "R", "beta") if layout == "quantecon" else ("transitions", "reward", "discount")
    P, R, discount = map(arrays.pop, keys)
    back = tp.Mdp.from_arrays(P, R, layout=layout, discount=discount, **arrays)
    assert values(back) == pytest.approx(values(tp.Mdp(table)), abs=1e-6)


@pytest.mark.parametrize(
    "arrays",
    [
        {"P": FOREST, "R": PAYS, "discount": 0.9},
        {"transitions": FOREST, "reward": PAYS, "discount": 0.9},
        {"Q": FOREST.swapaxes(0, 1), "R": PAYS, "beta": 0.9},
    ],
)
def test_other_tools_arrays_in_a_file(tmp_path, arrays):
    np.savez_compressed(tmp_path / "m.npz", **arrays)
    assert list(values_of(table_from(tmp_path, "m.npz")).values()) == pytest.approx(VALUES)


def test_a_file_never_unpickles_nor_unpacks_past_the_limit(tmp_path):
    np.savez(tmp_path / "m.npz", P=FOREST.astype(object), R=PAYS, discount=0.9)
    assert problem_from(tmp_path, "m.npz").code == "unreadable-file"
    np.savez_compressed(tmp_path / "m.npz", P=np.zeros(100_000), R=PAYS)
    assert problem_from(tmp_path, "m.npz", limits=tp.Limits(file_bytes=10_000)).code == "over-limit"


@pytest.mark.parametrize(
    ("P", "R", "options"),
    [
        (FOREST, [[0, 0], [-np.inf, -np.inf], [4, 2]], {}),
        (FOREST, [[0, 0], [np.inf, np.inf], [4, 2]], {"costs": True}),
        (FOREST, [0, -np.inf, 4], {"horizon": 2}),
        ([[0, 1]], [-1], {"s_indices": [0], "a_indices": [0]}),
        ([[0, 1], [0, 1]], [-1, -np.inf], {"s_indices": [0, 1], "a_indices": [0, 0]}),
    ],
)
def test_a_state_with_no_feasible_action_is_not_taken_for_a_terminal(P, R, options):
    with pytest.raises(tp.SpecError, match="state 1 has no feasible action"):
        tp.Mdp.from_arrays(P, R, discount=0.9, **options)


def test_a_state_with_no_pair_is_terminal_only_for_from_pairs(tmp_path):
    assert values(tp.Mdp.from_pairs([0], [[0, 1]], [-1], discount=0.9)) == pytest.approx([-1, 0])
    np.savez(tmp_path / "m.npz", Q=[[0, 1]], R=[-1], s_indices=[0], a_indices=[0], beta=0.9)
    assert problem_from(tmp_path, "m.npz").code == "no-feasible-action"


def test_arrays_go_by_the_names_that_the_spec_gives(tmp_path):
    unused = {"Q": np.zeros((3, 2)), "about": np.array([{}])}
    np.savez(tmp_path / "m.npz", tx=FOREST, pay=PAYS, first=[0, 1, 0], gamma=0.9, **unused)
    table = table_from(tmp_path, "m.npz", arrays={"P": "tx", "R": "pay", "start": "first", "discount": "gamma"})
    assert list(values_of(table).values()) == pytest.approx(VALUES) and table.start.tolist() == [0, 1, 0]
    assert "arrays: {P: NAME" in problem_from(tmp_path, "m.npz").hint
    assert "`pay`" in problem_from(tmp_path, "m.npz", arrays={"P": "tx", "R": "pays"}).hint


@pytest.mark.parametrize(("key", "after"), [("Q", [0, 0, 1, 1]), ("transitions", [0, 1, 0, 1])])
def test_the_key_of_the_transitions_settles_their_layout(tmp_path, key, after):
    np.savez(tmp_path / "m.npz", tx=[[[1, 0], [1, 0]], [[0, 1], [0, 1]]], R=[1, 2], discount=0.5)
    assert table_from(tmp_path, "m.npz", arrays={key: "tx"}).next_state.tolist() == after
    assert f"arrays: {{{key}: NAME}}" in problem_from(tmp_path, "m.npz", arrays={"P": "tx"}).hint
