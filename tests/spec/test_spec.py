import pickle

import pytest

import tabplan_spec as tp
from tests.documents import GALLERY, TABLE, errors, marked, written

ROBOT = GALLERY / "recycling-robot.yaml"


def test_parameters_are_expressions_only_where_they_read_as_such(tmp_path):
    parameters = """\
        parameters:
          double: 2 * third
          third: 1/3
          chances: [third, 1 - third]
          by_level: {1: third, low: 0.50}
          words: [low, in-repair, N/A, 18-25, 2026-11-15, "0110", "1100", "S..#", a b]
          double_word: double_word
    """
    spec = tp.load(written(tmp_path, TABLE + written(tmp_path, parameters).read_text()))
    assert spec.parameters == {
        "double": 2 / 3,
        "third": 1 / 3,
        "chances": [1 / 3, 1 - 1 / 3],
        "by_level": {1: 1 / 3, "low": 0.5},
        "words": ["low", "in-repair", "N/A", "18-25", "2026-11-15", "0110", "1100", "S..#", "a b"],
        "double_word": "double_word",
    }


def test_a_parameter_from_csv_is_a_list_for_each_column_and_travels_with_the_spec(tmp_path):
    sheet = written(tmp_path, "units,chance\n0,0.25\n1,0.75\n", "data/demand.csv")
    text = TABLE.replace("0.9", "demand['chance'][i]") + "parameters: {i: 1, demand: {file: data/demand.csv}}"
    copy = pickle.loads(pickle.dumps(tp.load(written(tmp_path, text))))
    sheet.unlink()
    assert (copy.discount, copy.at({"i": 0}).discount) == (0.75, 0.25)


def test_a_resolved_spec_finds_the_files_that_it_sweeps_over(tmp_path):
    for name in "12":
        written(tmp_path, f"g\n0.{name}\n", f"{name}.csv")
    rest = "parameters: {d: {file: 1.csv}}\nexperiment: {sweep: {d.file: [1.csv, 2.csv]}}"
    resolved = tp.load(written(tmp_path, TABLE.replace("0.9", "d['g'][0]") + rest)).resolved()
    assert [point.discount for _, point in tp.load(resolved, root=tmp_path.parent).points()] == [0.1, 0.2]


def test_settings_reach_through_presets_bare_kinds_lists_and_dotted_labels(tmp_path):
    agents = "agents: {dyna: dyna-q, e0.1: {act: epsilon-greedy, learn: q-learning}}\nexperiment: {episodes: 3}"
    settings = {
        "agents.dyna.plan.steps": 7,
        "agents.e0.1.act.epsilon": "1/4",
        "agents.new": "sarsa",
        "mdp.transitions.0.reward": 5,
        "solve.tolerance": 0.1,
        "experiment.steps": 9,
    }
    before = tp.load(written(tmp_path, TABLE + agents))
    spec = before.at(settings)
    assert (spec.agents["dyna"].plan.kind, spec.agents["dyna"].plan.steps) == ("uniform", 7)
    assert (spec.agents["e0.1"].act.epsilon, spec.agents["new"].learn.kind) == (0.25, "sarsa")
    assert (spec.mdp.transitions[0].reward, spec.solve.tolerance, spec.experiment.length) == (5, 0.1, ("steps", 9))
    assert before.at({"title": "again"}).agents["dyna"].plan.steps == 10


@pytest.mark.parametrize("name", ["alpa", "agents.idel.step_size", "mdp.transitions.9.p", "mdp.discount.x"])
def test_a_setting_that_leads_nowhere_is_refused(name):
    assert [problem.code for problem in errors(ROBOT, settings={name: 1})] == ["unknown-setting"]


@pytest.mark.parametrize("value", ["0.1,0.2", "0,4", "1, 2, 3"])
def test_a_number_with_commas_points_to_sweeps(value):
    [problem] = errors(ROBOT, settings={"alpha": value})
    assert problem.code == "wrong-type" and "--sweep" in problem.hint


def test_a_sweep_is_every_combination_and_a_setting_pins_one_axis():
    spec = tp.load(ROBOT, settings={"experiment.sweep": {"alpha": [0.1, 0.2], "mdp.discount": [0.5, "beta"]}})
    points = [(settings, point.mdp.transitions[1].p, point.discount) for settings, point in spec.points()]
    assert [point[1:] for point in points] == [(0.9, 0.5), (0.9, 0.6), (0.8, 0.5), (0.8, 0.6)]
    assert points[1][0] == {"alpha": 0.1, "mdp.discount": "beta"}
    assert [list(settings) for settings, _ in spec.at({"alpha": 0.3}).points()] == [["mdp.discount"]] * 2


def test_points_share_an_mdp_only_if_it_is_the_same():
    spec = tp.load(ROBOT)
    assert tp.Mdp.from_spec(spec.at({"experiment.runs": 2})) is tp.Mdp.from_spec(spec)
    assert tp.Mdp.from_spec(spec.at({"alpha": 0.5})).table.probability[0] == 0.5


def test_changes_add_up(tmp_path):
    changes = "  changes:\n    - {at_step: n, parameters: {r: 5}}\n    - {at_step: 2 * n, start: T}\n"
    spec = tp.load(written(tmp_path, TABLE.replace("reward: 1", "reward: r") + changes + "parameters: {r: 1, n: 10}"))
    phases = [(step, phase.mdp.transitions[0].reward, phase.mdp.start) for step, phase in spec.phases()]
    assert phases == [(0, 1, "s"), (10, 5, "s"), (20, 5, "T")]
    assert [tp.Mdp.from_spec(spec, step).table.reward[0] for step in (9, 10, 99)] == [1, 5, 5]


def test_an_included_spec_keeps_its_own_folder_and_places(tmp_path, monkeypatch):
    written(tmp_path, "g\n0.5\n", "models/g.csv")
    model = TABLE.replace("0.9", "a * b * data['g'][0]") + "parameters: {a: 1, b: 1, data: {file: g.csv}}"
    written(tmp_path, model, "models/model.yaml")
    written(tmp_path, "tabplan: 1\nmdp: models/model.yaml\nparameters: {a: 0.5}")
    monkeypatch.chdir(tmp_path)
    spec = tp.load("spec.yaml", settings={"b": 0.5})
    [problem] = errors("spec.yaml", settings={"b": 9})
    assert (problem.file, marked(problem)) == ("models/model.yaml", "a * b * data['g'][0]")
    monkeypatch.chdir(tmp_path / "models")
    assert spec.discount == tp.load(spec.resolved(), root=tmp_path).discount == 0.125


def test_another_included_spec_brings_its_own_parameters(tmp_path):
    for name, discount in [("a.yaml", 0.1), ("b.yaml", 0.2)]:
        written(tmp_path, TABLE.replace("0.9", "rate") + f"parameters: {{rate: {discount}}}", name)
    path = written(tmp_path, "tabplan: 1\nmdp: a.yaml\nparameters: {rat: 0.3}")
    assert tp.load(path, settings={"mdp": "b.yaml"}).discount == 0.2
    assert [(p.code, p.severity, p.hint) for p in tp.validate(path)] == [
        ("unused-parameter", "warning", "did you mean `rate`?")
    ]


def test_an_included_mdp_with_no_discount_is_still_judged_by_its_average(tmp_path):
    path = written(tmp_path, "tabplan: 1\nmdp: a.yaml")
    for discount, criterion in [("", "average"), ("discount: 0.9", "total")]:
        written(tmp_path, TABLE.replace("discount: 0.9", discount) + "solve: {criterion: average}", "a.yaml")
        assert tp.load(path).solve.criterion == criterion


def test_a_model_file_stands_for_a_spec(tmp_path):
    spec = tp.load(written(tmp_path, "", "walk.drn"), settings={"mdp.target": "goal"})
    assert (spec.mdp.kind, spec.mdp.target) == ("file", "goal")
    assert spec.file(spec.mdp.path, spec.place / "mdp" / "path").samefile(tmp_path / "walk.drn")


def test_files_are_confined_to_the_root(tmp_path):
    outside = written(tmp_path, TABLE, "outside.yaml")
    inside = written(tmp_path, TABLE, "root/inside.yaml")
    (inside.parent / "link.yaml").symlink_to(outside)
    assert not errors({"tabplan": 1, "mdp": "inside.yaml"}, root=inside.parent)
    assert [problem.code for problem in errors({"tabplan": 1, "mdp": str(inside)})] == ["file-not-allowed"]
    for name in ("../outside.yaml", str(outside), "link.yaml", "../no-such-file.yaml"):
        assert [problem.code for problem in errors({"tabplan": 1, "mdp": name}, root=inside.parent)] == [
            "file-not-allowed"
        ]
