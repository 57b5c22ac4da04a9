import base64
import io
from collections import defaultdict
from statistics import mean

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.model_files import LOG, outcomes_of, problem_from, table_from, values_of

AS_LOG = {"kind": "log", "discount": 0.5}
HEADER = "state,action,reward,next_state\n"
STRANDED = HEADER + "a,stay,1,a\na,go,9,b\nb,go,0,c\n"


def test_frequencies_means_counts_and_ends(tmp_path):
    table = table_from(tmp_path, "log.csv", LOG, **AS_LOG)
    assert values_of(table) == pytest.approx({"a": 20 / 3, "b": 8, "(end)": 0})
    assert table.has_sink and table.start.tolist() == [0.5, 0.5, 0]
    assert dict(zip(outcomes_of(table)[1], table.counts, strict=True)) == {
        ("a", "go"): 4,
        ("a", "quit"): 1,
        ("b", "go"): 1,
    }
    assert "6 logged transitions" in table.notes[0] and "from 1 to 4 times" in table.notes[0]


def test_parquet_gives_what_csv_does(tmp_path):
    pl.read_csv(io.StringIO(LOG)).with_columns(other=pl.lit([1])).write_parquet(tmp_path / "log.parquet")
    tables = table_from(tmp_path, "log.parquet", **AS_LOG), table_from(tmp_path, "log.csv", LOG, **AS_LOG)
    assert outcomes_of(tables[0]) == outcomes_of(tables[1])


def test_named_columns_costs_and_integers_that_pandas_made_floats(tmp_path):
    columns = {"state": "s", "action": "a", "cost": "c", "next_state": "sp", "terminated": "done"}
    table = table_from(tmp_path, "log.csv", "s,a,c,sp,done\n10,0,1,9.0,0\n9,0,4,,1\n", **AS_LOG, columns=columns)
    assert list(values_of(table).items())[:2] == [("9", pytest.approx(4)), ("10", pytest.approx(3))]


def test_a_column_that_may_mark_ends_is_asked_about(tmp_path):
    text = "state,action,reward,next_state,done\na,go,1,a,1\n"
    assert problem_from(tmp_path, "log.csv", text, **AS_LOG).code == "ambiguous-column"
    assert values_of(table_from(tmp_path, "log.csv", text, **AS_LOG, columns={"terminated": None})) == {"a": 2}


def test_a_state_that_is_never_left_is_asked_about(tmp_path):
    problem = problem_from(tmp_path, "log.csv", STRANDED, **AS_LOG)
    assert (problem.code, problem.line) == ("dead-end", 4) and "`c`" in problem.message


@pytest.mark.parametrize(
    ("answer", "values"),
    [
        ({"terminal": ["c"]}, {"a": 9, "b": 0, "c": 0}),
        ({"terminal": ["b"]}, {"a": 9, "b": 0}),
        ({"dead_ends": "terminal"}, {"a": 9, "b": 0, "c": 0}),
        ({"dead_ends": "avoid"}, {"a": 2}),
    ],
)
def test_answers_about_it(tmp_path, answer, values):
    assert values_of(table_from(tmp_path, "log.csv", STRANDED, **AS_LOG, **answer)) == pytest.approx(values)


def test_min_count_can_strand_a_state_or_leave_nothing(tmp_path):
    assert "`b`" in problem_from(tmp_path, "log.csv", LOG, **AS_LOG, min_count=2).message
    assert problem_from(tmp_path, "log.csv", LOG, **AS_LOG, min_count=5).code == "empty-log"


@given(st.lists(st.tuples(*map(st.sampled_from, ("xyz", "ab", range(-2, 3), "xyz"))), min_size=1), st.integers(1, 2))
def test_the_estimate_is_that_of_a_plain_loop(tmp_path, steps, min_count):
    steps, seen = steps[:1] + steps, defaultdict(list)
    for state, action, reward, after in steps:
        seen[state, action].append((reward, after))
    seen = {pair: rows for pair, rows in seen.items() if len(rows) >= min_count}
    text = HEADER + "".join(",".join(map(str, step)) + "\n" for step in steps)
    chances, rewards = outcomes_of(
        table_from(tmp_path, "log.csv", text, **AS_LOG, dead_ends="terminal", min_count=min_count)
    )
    assert rewards == pytest.approx({pair: mean(reward for reward, _ in rows) for pair, rows in seen.items()})
    for pair, rows in seen.items():
        afters = [after for _, after in rows]
        assert chances[pair] == pytest.approx({after: afters.count(after) / len(rows) for after in afters})


def test_two_ways_to_write_an_accent_are_one_name(tmp_path):
    table = table_from(tmp_path, "log.csv", HEADER + "caf\u00e9,go,1,cafe\u0301\ncafe\u0301,go,1,caf\u00e9\n", **AS_LOG)
    assert list(table.states) == ["caf\u00e9"]


@pytest.mark.parametrize("row", ["a b,GO,1,a b", "A b,go,1,a b", "a b,go,1,a  b", "a\u00a0b,go,1,a b", "a b.,go,1,a b"])
def test_a_name_in_two_spellings_is_refused(tmp_path, row):
    problem = problem_from(tmp_path, "log.csv", f"{HEADER}a b,go,1,a b\n{row}\na b,go,1,a b\n", **AS_LOG)
    assert (problem.code, problem.line) == ("look-alike", 3)


@pytest.mark.parametrize("last", [float("nan"), "NaN", "None", "over"])
def test_what_follows_the_end_does_not_split_a_whole_number_from_its_float(tmp_path, last):
    after = [1.0, 0.0, last] if isinstance(last, float) else ["1.0", "0.0", last]
    rows = {"state": [0, 1, 1], "action": ["a", "a", "b"], "reward": [1, 4, 3], "next_state": after}
    pl.DataFrame({**rows, "terminated": [False, False, True]}).write_parquet(tmp_path / "log.parquet")
    values = values_of(table_from(tmp_path, "log.parquet", **AS_LOG, dead_ends="terminal"))
    assert (values["0"], values["1"]) == pytest.approx((4, 6))  # v0 = 1 + v1 / 2, and v1 = 4 + v0 / 2


def test_an_unused_column_may_have_any_time_zone(tmp_path):
    path = tmp_path / "log.parquet"
    pl.read_csv(io.StringIO(LOG)).with_columns(at=pl.lit(0).cast(pl.Datetime("us", "Israel"))).write_parquet(path)
    schema = pl.read_parquet_metadata(path)["ARROW:schema"].encode()
    offset = base64.b64encode(base64.b64decode(schema).replace(b"Israel", b"+05:30"))  # Polars will not write this
    assert offset != schema
    path.write_bytes(path.read_bytes().replace(schema, offset))
    assert values_of(table_from(tmp_path, "log.parquet", **AS_LOG))["b"] == pytest.approx(8)


@pytest.mark.parametrize("other", ["cost", "Revenue (EUR)"])
def test_a_second_amount_is_left_out_only_on_request(tmp_path, other):
    text = f"state,action,reward,next_state,{other}\na,go,1,a,7\n"
    assert problem_from(tmp_path, "log.csv", text, **AS_LOG).code == "ambiguous-column"
    table = table_from(tmp_path, "log.csv", text, **AS_LOG, columns={"reward": "reward"})
    assert values_of(table)["a"] == pytest.approx(2)


def test_a_column_called_cost_needs_no_naming_and_flags_may_be_letters(tmp_path):
    text = "state,action,Cost,next_state,terminated\na,dear,3,a,T\na,cheap,1,a,F\n"
    assert values_of(table_from(tmp_path, "log.csv", text, **AS_LOG))["a"] == pytest.approx(2)


def test_a_start_that_was_not_given_is_noted(tmp_path):
    assert "no start" in table_from(tmp_path, "log.csv", LOG, **AS_LOG).notes[-1]
    assert "no start" not in table_from(tmp_path, "log.csv", LOG, start="a", **AS_LOG).notes[-1]
