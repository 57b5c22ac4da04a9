import pytest

import tabplan_spec as tp
from tests.calling import problems_raised
from tests.model_files import ROWS, problem_from, table_from, values_of


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "\ufeffOur shop;;\r\n\r\n" + ROWS.replace(",", ";").replace(".", ",").replace("from", "FROM"),
        "Note,Next state,State,Action,Probability,Reward\nx,007,NA,go,1/2,4\n,NA,NA,go,50%,1\n,end,007,stop,,2\n",
    ],
)
def test_rows_in_a_file(tmp_path, text):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    mdp = {"kind": "table", "discount": 1, "start": "NA", "terminal": ["end"], "transitions": {"file": "rows.csv"}}
    table = tp.Mdp.from_spec(tp.load({"tabplan": 1, "mdp": mdp}, root=tmp_path)).table
    assert values_of(table) == pytest.approx({"NA": 7, "007": 2, "end": 0})


def test_a_file_by_itself_starts_anywhere_and_may_hold_costs(tmp_path):
    table = table_from(tmp_path, "rows.csv", ROWS.replace("reward", "cost"), discount=1, terminal=["end"])
    assert table.costs and table.start.tolist() == [0.5, 0.5, 0]
    assert values_of(table)["NA"] == pytest.approx(7)


@pytest.mark.parametrize(
    ("old", "new", "code", "line"),
    [
        ("reward", "rewards", "unknown-column", 1),
        ("to,", "too,", "missing-column", 1),
        ("p,", "cost,", "reward-and-cost", 1),
        ("0.5,4", "0.4,4", "bad-sum", 2),
        ("0.5,1", "-0.5,1", "bad-number", 3),
        ("stop,end", "stop,edn", "dead-end", 4),
    ],
)
def test_a_fault_gives_its_line(tmp_path, old, new, code, line):
    problem = problem_from(tmp_path, "rows.csv", ROWS.replace(old, new), discount=1, terminal=["end"])
    assert (problem.code, problem.line) == (code, line)


def test_a_column_of_chances_is_not_ignored_for_its_name(tmp_path):
    text = "from,action,to,Prob,reward\na,go,a,0.5,1\n"
    assert problem_from(tmp_path, "rows.csv", text, discount=0.5).code == "bad-sum"


def test_a_row_that_is_said_to_end_the_episode_must_lead_to_a_terminal_state(tmp_path):
    text = "state,action,next_state,reward,done\na,go,b,1,False\nb,go,{},2,True\n"
    problem = problem_from(tmp_path, "rows.csv", text.format("a"), discount=0.5)
    assert (problem.code, problem.line) == ("ambiguous-column", 3)
    table = table_from(tmp_path, "rows.csv", text.format("end"), discount=0.5, terminal=["end"])
    assert values_of(table)["a"] == pytest.approx(2)


MACHINE = "from,action,to,p,cost\nnew,use,new,0.5,0\nnew,use,worn,0.5,0\nworn,use,worn,1,20\nworn,fix,new,1,5\n"
MACHINE_COSTS = pytest.approx({"new": 2, "worn": 6})  # new = (new + worn) / 4, and worn = 5 + new / 2


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        (MACHINE + "Total,,,3,25\n", "totals-row", 6),
        (MACHINE.replace(",5\n", ",\n"), "empty-cell", 5),
        ("from,action,to,cost\na,go,a,\n", "empty-cell", 2),
        (MACHINE.replace("worn,fix", "Worn,fix"), "look-alike", 5),
        (MACHINE.replace("worn,fix", "Worn,fix").replace("worn,1,20", "Worn,1,20"), "look-alike", 5),
        (MACHINE.replace("new,use,worn", "NEW,use,worn"), "look-alike", 3),
        (MACHINE.replace("new,use,worn", "new,Use,worn"), "look-alike", 3),
        ("from,action,to,Revenue,cost\na,go,a,10,1\n", "ambiguous-column", 1),
        ("from,action,to,repair cost,reward\na,go,a,10,1\n", "ambiguous-column", 1),
        ("from,action,to,NetRevenue,cost\na,go,a,10,1\n", "ambiguous-column", 1),
        ("from,action,to,till,cost\na,go,a,$10,1\n", "ambiguous-column", 1),
        ("from,action,to,till,cost\na,go,a,10 €,1\n", "ambiguous-column", 1),
        ("from,action,to,running_cost,reward\na,go,a,10,1\n", "ambiguous-column", 1),
        ("from,action,to,holdingcost,reward\na,go,a,10,1\n", "ambiguous-column", 1),
        ("from,action,to,value,cost\na,go,a,10,1\n", "ambiguous-column", 1),
        ("from,action,to,p,cost\na,go,a,.5,1\nA,go,b,.3,1\nb,go,b,1,1\n", "look-alike", 3),
        ("from,action,to,p\na,go,a,1\n", "missing-column", 1),
        (MACHINE.partition("\n")[2], "no-header", 1),
    ],
)
def test_what_would_change_the_answer_is_refused(tmp_path, text, code, line):
    problem = problem_from(tmp_path, "rows.csv", text, discount=0.5)
    assert (problem.code, problem.line) == (code, line)


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        ([{"from": "a", "cost": 0}, {"from": "A", "action": "fix", "cost": 1}], "look-alike"),
        ([{"from": "a", "cost": 0}, {"from": "a", "action": "fix", "cost": None}], "empty-cell"),
    ],
)
def test_rows_in_a_spec_are_held_to_the_same(rows, code):
    rows = [{"action": "use", "to": "a", **row} for row in rows]
    spec = {"tabplan": 1, "mdp": {"kind": "table", "discount": 0.5, "start": "a", "transitions": rows}}
    assert problems_raised(tp.solve, spec)[0].code == code


def test_names_that_differ_in_case_are_two_if_each_has_its_own_rows(tmp_path):
    table = table_from(tmp_path, "rows.csv", "from,action,to,reward\nAa,mate,aa,1\naa,mate,aa,2\n", discount=0.5)
    assert values_of(table) == pytest.approx({"Aa": 3, "aa": 4})


def test_two_ways_to_write_an_accent_are_one_name(tmp_path):
    text = MACHINE.replace("worn,fix", "use\u0301,fix").replace("worn", "us\u00e9")
    assert values_of(table_from(tmp_path, "rows.csv", text, discount=0.5)) == pytest.approx({"new": 2, "us\u00e9": 6})


def test_blanks_stand_for_zeros_where_none_is_written(tmp_path):
    assert values_of(table_from(tmp_path, "rows.csv", MACHINE.replace(",0\n", ",\n"), discount=0.5)) == MACHINE_COSTS


def test_columns_name_other_headers_and_win_over_the_usual_ones(tmp_path):
    text = MACHINE.replace("\n", ",9\n").replace("from,action,to,p,cost,9", "To,move,target,odds,price,reward")
    columns = {"from": "to", "action": "move", "to": "target", "p": "odds", "cost": "Price"}
    assert values_of(table_from(tmp_path, "rows.csv", text, discount=0.5, columns=columns)) == MACHINE_COSTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_encoding_that_excel_saves(tmp_path, encoding):
    text = MACHINE.replace("worn", "usé – 5 €").replace(",", "\t").replace("\n", "\r\n")
    table = table_from(tmp_path, "rows.csv", text.encode(encoding), discount=0.5)
    assert values_of(table) == pytest.approx({"new": 2, "usé – 5 €": 6})


@pytest.mark.parametrize("header", ["age", "return", "running_reward", "costume_size", "coffee", "taxi"])
def test_a_column_that_is_no_amount_may_stand_beside_a_reward(tmp_path, header):
    table = table_from(tmp_path, "rows.csv", f"from,action,to,reward,{header}\na,go,a,1,7\n", discount=0.5)
    assert values_of(table) == pytest.approx({"a": 2})


def test_other_columns_of_numbers_are_named_and_left_out(tmp_path):
    table = table_from(tmp_path, "rows.csv", "from,action,to,cost,cost_sd,till,why\na,go,a,1,2,3,x\n", discount=0.5)
    assert values_of(table) == pytest.approx({"a": 2})
    assert table.notes[-1].endswith("not read: `cost_sd`, `till`.")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("from\taction\tto\treward\r\na\tgo\ta\t1\r\n", "utf-16"),
        ("from\taction\tto\treward\r\na\tgo\ta\t1\r\n", "cp1252"),
        (
            "#\tmine\ntabplan: 1\nmdp: {kind: table, start: a, transitions: [{from: a,action: b,to: a,reward: 1}]}",
            "utf-8",
        ),
    ],
)
def test_a_txt_file_may_hold_rows_or_a_spec(tmp_path, text, encoding):
    (tmp_path / "m.txt").write_bytes(text.encode(encoding))
    assert tp.solve(tp.load(tmp_path / "m.txt", settings={"mdp.discount": 0.5})).start_value == pytest.approx(2)
