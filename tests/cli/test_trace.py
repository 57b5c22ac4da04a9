import json

from tests.calling import tabplan
from tests.documents import written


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


def test_an_mdp_too_large_to_list_is_traced_without_tables(tmp_path):
    text = """\
        tabplan: 1
        mdp:
          kind: rules
          discount: 0.9
          state: {x: {each: 0..9, size: 30}, day: 0..2}
          action: {go: bool}
          start: {x: 0, day: 0}
          terminal: day == 2
          next: {x: "[uniform(0, 9) for _ in x]", day: day + 1}
          reward: day
        agents: {a: {act: random}}
    """
    steps = json.loads(tabplan("trace", str(written(tmp_path, text)), "--steps", "3", "--json").stdout)["steps"]
    assert [(step["reward"], step["ended"], step["tau"]) for step in steps] == [(0, 0, {}), (1, 1, {}), (0, 0, {})]
    assert steps[0]["next_state"] == steps[1]["state"] and steps[1]["next_state"].endswith("day=2")


def test_the_table_has_the_tau_of_each_steps_state_in_a_larger_world():
    shown = tabplan("trace", "specs/dyna-maze.yaml", "--actions", "left,left,up").stdout
    taus = [line.split()[-4:] for line in shown.splitlines() if line[:1].isdigit()]
    assert taus[:3] == [list("1101"), list("2202"), list("0313")]
