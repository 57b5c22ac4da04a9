import pytest

import tabplan_spec as tp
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
