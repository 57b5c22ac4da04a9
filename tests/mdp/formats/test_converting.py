import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabplan_spec as tp
from tabplan_spec.mdp.formats import converting
from tabplan_spec.mdp.tables import Names
from tests.calling import tabplan
from tests.model_files import CASSANDRA, LOG, outcomes_of, start_value, table_from, values_of
from tests.strategies import table_of, tables

SUFFIXES = [".yaml", ".json", ".csv", ".mdp", ".pomdp", ".drn", ".npz"]
NAMES = st.lists(st.text(" '\"=-+.,:;#[]{}*\n\\01aTé😀", min_size=1, max_size=4), min_size=8, max_size=8, unique=True)


@st.composite
def any_table(draw):
    table = draw(
        tables(discounts=(0, 0.5, 0.875))
        | tables(discounts=(0.5, 1), horizon=3)
        | tables(discounts=(1,), rewards=(0, 0, -1, -2), terminal=True, must_end=draw(st.booleans()))
    )
    weights = np.array([1] + [draw(st.integers(0, 1)) for _ in range(table.state_count - 1)])
    names = draw(NAMES | st.just(["true", "007", "1e3", "NA", "null", "uniform", "1", "0"]))
    return replace(
        table,
        start=weights / weights.sum(),
        costs=draw(st.booleans()),
        final_reward=np.arange(table.state_count) * 1.0 * ~table.terminal if table.horizon and weights[-1] else None,
        states=Names.listed("state", names[: table.state_count]),
        actions=Names.listed("action", names[-len(table.actions) :]),
    )


def there_and_back(table, path):
    return tp.Mdp.from_spec(tp.load(converting.convert(table, path, overwrite=True).files[0])).table


def value_or_infinity(table):
    try:
        return start_value(table)
    except tp.SpecError:  # no policy is sure to end
        return np.inf if table.costs else -np.inf


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=settings().max_examples * 3 // 4)
@given(table=any_table())
def test_reading_back_gives_the_same_values(tmp_path, suffix, table):
    back, expected = there_and_back(table, tmp_path / f"m{suffix}"), value_or_infinity(table)
    assert back.costs == table.costs
    assert value_or_infinity(back) == pytest.approx(expected, abs=1e-6)
    if table.horizon is None and np.isfinite(expected):
        before, after = values_of(table), values_of(back)
        if suffix in (".mdp", ".pomdp", ".drn"):
            after = dict(zip(before, after.values(), strict=False))
        assert after == pytest.approx({name: before[name] for name in after}, abs=1e-6)


def test_npz_holds_everything(tmp_path):
    grid = tp.Mdp.from_spec(tp.load({"tabplan": 1, "mdp": {"kind": "grid", "map": "S.\n.G", "horizon": 3}})).table
    log = table_from(tmp_path, "log.csv", LOG, kind="log", discount=0.5)
    for table in (grid, replace(log, measures={"wear": np.array([1.0, 2, 3])})):
        back = there_and_back(table, tmp_path / "m.npz")
        assert outcomes_of(back) == outcomes_of(table) and back.states.space == table.states.space
        for field in ("horizon", "has_sink", "notes", "counts", "measures"):
            assert repr(getattr(back, field)) == repr(getattr(table, field))


@pytest.mark.parametrize("amount", ["reward", "cost"])
@pytest.mark.parametrize(("discount", "expected"), [(0.5, 6), (0.9, 10), (0.25, 3.5)])
def test_npz_keeps_terminal_values_under_any_discount(tmp_path, amount, discount, expected):
    rows = [{"from": "a", "action": "go", "to": "won", amount: 1}]
    mdp = {"kind": "table", "discount": 0.5, "start": "a", "terminal": {"won": 10}, "transitions": rows}
    converting.convert(tp.Mdp.from_spec(tp.load({"tabplan": 1, "mdp": mdp})).table, tmp_path / "m.npz")
    spec = tp.load({"tabplan": 1, "mdp": {"kind": "file", "path": "m.npz", "discount": discount}}, root=tmp_path)
    assert list(tp.solve(spec).values) == pytest.approx([expected, 10])


def test_drn_encodes_the_discount_for_any_tool(tmp_path):
    converting.convert(table_of({"s": {"wait here": [(1, "s", 2)]}}, discount=0.75), tmp_path / "m.drn")
    body = (tmp_path / "m.drn").read_text().split("@model\n")[1]
    expected = "state 0 init action wait_here [2.0] 0 : 0.75 1 : 0.25 state 1 done action stay [0.0] 1 : 1.0"
    assert " ".join(body.split()) == expected


def test_many_rows_go_beside_the_spec(tmp_path, monkeypatch):
    monkeypatch.setattr(converting, "MOST_INLINE_ROWS", 1)
    table = table_from(tmp_path, "m.pomdp", CASSANDRA)
    assert outcomes_of(there_and_back(table, tmp_path / "m.yaml")) == outcomes_of(table)
    assert (tmp_path / "m.rows.csv").exists()


def test_the_command_says_what_it_wrote_and_replaces_nothing_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.pomdp").write_text(CASSANDRA)
    (tmp_path / "out.spec.yaml").write_text("mine")

    def convert(*arguments):
        return json.loads(tabplan("convert", "m.pomdp", *arguments, "--json").stdout)

    assert convert("out.csv")["problems"][0]["code"] == "file-exists"
    assert convert("out.xlsx")["problems"][0]["code"] == "unknown-format"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.pomdp", "out.spec.yaml"]
    assert (tmp_path / "out.spec.yaml").read_text() == "mine"
    written = convert("out.csv", "--force")
    assert written["files"] == ["out.spec.yaml", "out.csv"] and "POMDP" in written["notes"][0]


@pytest.mark.parametrize("suffix", [".yaml", ".json", ".csv", ".npz"])
def test_a_spec_keeps_the_criterion_and_a_model_file_names_it(tmp_path, suffix):
    loop = table_of({"s": {"stay": [(1, "s", 3)]}}, discount=1)
    converted = converting.convert(loop, tmp_path / f"m{suffix}", criterion="average")
    is_noted = any("solve.criterion=average" in note for note in converted.notes)
    assert is_noted == (suffix == ".npz")
    assert tp.solve(converted.files[0], criterion="average" if is_noted else None).gain == pytest.approx(3)


@pytest.mark.parametrize(
    ("wait", "go", "must_end", "query", "line"),
    [
        (None, -2, False, 'Rmax=? [F "done"].', "go [-2.0]"),
        (0, 2, False, "Rmax=? [C].", "go [2.0]"),
        (-1, -2, False, 'R{"adjusted"}min=? [F "done"]. The value is minus the result.', "go [-2.0, 2.0]"),
        (-1, 2, False, 'R{"adjusted"}min=? [F "done"]. The value is 3 minus the result.', "go [2.0, 1.0]"),
        (0, 2, True, 'R{"adjusted"}min=? [F "done"]. The value is 3 minus the result.', "wait [0.0, 0.0]"),
        (0, -2, False, 'R{"adjusted"}min=? [F "done"]. The value is minus the result.', "stop_looping [0.0, 0.0]"),
    ],
)
def test_storm_is_never_asked_for_a_maximum_that_a_loop_makes_infinite(tmp_path, wait, go, must_end, query, line):
    actions = {"go": [(1, "T", go)]} | ({} if wait is None else {"wait": [(1, "s", wait)]})
    table = replace(table_of({"s": actions, "T": {}}, discount=1), must_end=must_end)
    assert converting.convert(table, tmp_path / "m.drn").notes[-1] == f"In Storm, check {query}"
    assert f"action {line}" in (tmp_path / "m.drn").read_text()
    assert tp.solve(tmp_path / "m.drn").start_value == pytest.approx(max(go, 0) if wait == 0 else go)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_discount_does_not_take_away_the_gain(tmp_path, suffix):
    loop = table_of({"s": {"stay": [(1, "s", 1)]}}, discount=0.9)
    converted = converting.convert(loop, tmp_path / f"m{suffix}", criterion="average")
    assert tp.solve(converted.files[0], criterion="average").gain == pytest.approx(1)
    assert ("In Storm, check Rmax=? [LRA]." in converted.notes) == (suffix == ".drn")


def test_storm_gets_a_gain_that_is_never_negative_and_no_query_that_it_would_get_wrong(tmp_path):
    loop = table_of({"s": {"stay": [(1, "s", -1.5)]}}, discount=1)
    advice = converting.convert(loop, tmp_path / "a.drn", criterion="average").notes[-1]
    assert advice == 'In Storm, check R{"adjusted"}max=? [LRA]. The value is the result minus 2.'
    assert "stay [-1.5, 0.5]" in (tmp_path / "a.drn").read_text()
    detour = {"s": {"go": [(1, "t", 1)]}, "t": {"back": [(1, "s", -2)], "end": [(1, "T", 0)]}, "T": {}}
    assert converting.convert(table_of(detour, discount=1), tmp_path / "b.drn").notes[-1].startswith("No query")


def test_storm_gets_no_negative_amount_under_a_discount_either(tmp_path):
    table = table_of({"s": {"win": [(1, "s", 1)], "lose": [(1, "s", -1)]}}, discount=0.75)
    advice = converting.convert(table, tmp_path / "m.drn").notes[-1]
    assert advice == 'In Storm, check R{"adjusted"}max=? [F "done"]. The value is the result minus 5.'
    assert "win [1.0, 2.25]" in (tmp_path / "m.drn").read_text()  # worth 2.25 / 0.25 = 9, which is 4 + 5
