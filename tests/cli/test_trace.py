import json

from typer.testing import CliRunner

from tabplan_spec.cli.app import app


def tabplan(*words):
    return CliRunner().invoke(app, words)


def test_tau_follows_a_worksheet():
    steps = json.loads(tabplan("trace", "specs/tau.yaml", "--actions", "L,L,R,R,L", "--json").stdout)["steps"]
    taus = [[step["tau"]["x"]["L"], step["tau"]["x"]["R"], step["tau"]["y"]["L"]] for step in steps]
    assert taus == [[0, 1, 1], [1, 2, 0], [2, 0, 1], [3, 0, 2], [0, 1, 3]]


def test_the_table_shows_each_change_of_value():
    shown = tabplan("trace", "specs/cliff-learners.yaml", "--agent", "q-learning", "--actions", "right").stdout
    assert "Q(3,0, right) 0 → -50" in shown


def test_an_action_of_two_variables_is_one_action():
    done = tabplan("trace", "specs/rtdp.yaml", "--agent", "rtdp", "--actions", "ar=1,ac=0,ar=0,ac=1", "--json")
    assert [step["action"] for step in json.loads(done.stdout)["steps"]] == ["ar=1,ac=0", "ar=0,ac=1"]


def test_a_wrong_action_names_its_step_and_the_choices():
    done = tabplan("trace", "specs/tau.yaml", "--actions", "L,R")
    assert done.exit_code == 1
    assert "step 2 of --actions: state `y` has no action 'R'; it has `L`" in done.stderr


def test_several_agents_need_a_choice():
    assert "`dyna-q+`" in tabplan("trace", "specs/shortcut-maze.yaml").stderr


def test_explain_numbers_and_marks_each_line():
    shown = tabplan("explain", "specs/dyna-maze.yaml", "--set", "n=5").stdout
    assert ["11", "planning", "Repeat", "5", "times:"] in [line.split() for line in shown.splitlines()]
