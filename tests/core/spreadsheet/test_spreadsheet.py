import csv
import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabplan_spec.core.problems import SpecError
from tabplan_spec.core.spreadsheet import Columns, read_sheet, write_sheet


@pytest.fixture
def sheet(tmp_path):
    def read(text, expected=()):
        path = tmp_path / "rows.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_sheet(path, expected)

    return read


@pytest.mark.parametrize("expected", [(), ("state", "p")])
@pytest.mark.parametrize(
    "text",
    [
        "state,p\nNA,0.5\n007,1250\n",
        "\ufeffState;P\r\nNA;0,5\r\n\r\n007;1.250,0\r\n;\r\n",
        "STATE\tP\rNA\t50%\r007\t1 250",
        'Plan, second draft;\n\nstate;p\nNA;1/2\n"007";1250\n',
        "Plan\nstate, p,,\nNA, .5,,\n007, 1.25e3,,\n",
        'state,p\nNA,"0,5"\n007,"1,250.00"\n',
        ",state,p\n0,NA,0.5\n1,007,1250\n",
        'state,p\nNA,$0.50\n007,"$1,250.00"\n',
        "state;p\nNA;0,50 €\n007;1.250,00 €\n",
        "```csv\nstate,p\nNA,0.5\n007,1250\n```\n",
        "sep=;\nstate;p\nNA;0.5\n007;1250\n",
    ],
)
def test_every_way_of_saving_gives_the_same_cells(sheet, text, expected):
    rows = sheet(text, expected)
    assert rows.names("state").to_list() == ["NA", "007"]
    assert rows.numbers("p").tolist() == [0.5, 1250]


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("", "empty-file", 1),
        ("1,2\n3,4\n", "no-header", 1),
        ("Title\nstate,q\na,1\n", "missing-column", 2),
        ("state,p,p\na,1,1\n", "duplicate-column", 1),
        ('state,p\n"two\nlines",1\n\nb,x\n', "not-a-number", 5),
        ("state,p\na,inf\n", "not-a-number", 2),
        ("state,p\na,1\nb,\n", "empty-cell", 3),
        ("state,p\na,1\nb,0,5\n", "too-many-cells", 3),
        ('state,p\na,1\n"b,1\nc,1\n', "stray-quote", 3),
        ('state,p\na,"1,250"\n', "ambiguous-number", 2),
        ("state;p\na;0,5\nb;1.250\n", "ambiguous-number", 3),
        (b"PK\x03\x04\x00\x00", "unreadable-file", 1),
        ("state,p\na,$1\nb,€1\n", "not-a-number", 2),
        ('state,p\na,"$1,250"\n', "ambiguous-number", 2),
        ("a,0.5\nb,0.5\n", "no-header", 1),
        ("state,p\na,1\nTotal,\n", "totals-row", 3),
    ],
)
def test_a_fault_gives_its_line(sheet, text, code, line):
    with pytest.raises(SpecError) as caught:
        sheet(text, ("state", "p")).numbers("p")
    assert [(problem.code, problem.line) for problem in caught.value.problems] == [(code, line)]


def test_a_cell_has_a_place(sheet):
    problem = (sheet("from,to\n\nab,ab\n").place / 0 / "TO").problem("code", "message")
    assert (problem.line, problem.column, problem.length, problem.excerpt) == (3, 4, 2, "ab,ab")


def test_columns_become_lists_of_their_own_type_and_length(sheet):
    rows = sheet("n;p;open;code;day\n1;0,5;TRUE;007;2024-01-02\n2;0,5;false;12;2024-01-03\n3;;;;\n")
    expected = [[1, 2, 3], [0.5, 0.5], [True, False], ["007", "12"], ["2024-01-02", "2024-01-03"]]
    assert repr(list(Columns(rows, rows.headers).lists().values())) == repr(expected)


@pytest.mark.parametrize("text", ["p\n0,5\n0,25\n", "Demand, weekly\n\np\n0.5\n0.25\n"])
def test_one_column(sheet, text):
    assert Columns(sheet(text), ["p"]).lists()["p"] == [0.5, 0.25]


def test_a_slip_among_numbers_is_not_taken_for_text(sheet):
    with pytest.raises(SpecError, match=r"rows.csv:4.*`3O` is not a finite number"):
        Columns(sheet("n,m\n10,1\n20,1\n3O,1\n"), ["n"]).lists()["n"]


@given(st.lists(st.text("'=+-@ \t\n\",;1aé", max_size=5), min_size=1, max_size=30))
def test_written_names_are_no_formulas_and_come_back_exactly(tmp_path, names):
    path = tmp_path / "names.csv"
    write_sheet(pl.DataFrame({"=name": names, "value": -1.5}), path)
    rows = read_sheet(path, ("'=name", "value"))
    assert rows.names("=name").to_list() == names
    assert rows.numbers("value").tolist() == [-1.5] * len(names)
    for separator in ",;\t":
        with path.open(encoding="utf-8", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if re.match(r"[=@]|[+-](?!\d[\d.]*(,|$))", cell)]
