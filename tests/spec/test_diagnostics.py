import pytest

import tabplan_spec as tp
from tests.documents import TABLE, errors, marked, written

GRID = "tabplan: 1\nmdp:\n  kind: grid\n  discount: 0.9\n  map: |\n    S...\n    .#..\n    ...G\n"
ROW = "    - {from: s, action: y, %s}\n"


@pytest.mark.parametrize(
    ("text", "code", "mark", "words"),
    [
        (TABLE.replace("discount", "discont"), "unknown-key", "discont", "`discount`?"),
        (TABLE.replace("discount", "gamma"), "unknown-key", "gamma", "`discount`?"),
        (TABLE.replace("  discount: 0.9\n", "") + "discount: 1", "unknown-key", "discount", "under `mdp`"),
        (TABLE.replace("  discount: 0.9\n", ""), "missing-key", "mdp", "`discount`"),
        (TABLE.replace("start", "strat"), "unknown-key", "strat", "`start`?"),
        (TABLE.replace("table", "tabel"), "unknown-choice", "tabel", "`table`?"),
        (TABLE.replace("kind", "type"), "unknown-key", "type", "`kind`?"),
        (TABLE.replace("0.9", "1.5"), "bad-number", "1.5", "from 0 to 1"),
        (TABLE.replace("0.9", "true"), "wrong-type", "true", "a number"),
        (TABLE.replace("0.9", "0,9"), "wrong-type", "0,9", "point"),
        (TABLE.replace("[T]", "T"), "wrong-type", "T", "`[T]`"),
        (TABLE.replace("start: s", "start: S"), "unknown-state", "S", "`s`?"),
        (TABLE.replace("start: s", "start: {s: 0.5}"), "bad-sum", "{s: 0.5}", "0.5"),
        (TABLE.replace("tabplan: 1", "tabplan: 2") + "novel: 1", "unknown-format", "2", "upgrade"),
        (TABLE.replace("reward: 1", "reward: .nan"), "bad-number", ".nan", "finite"),
        (TABLE.replace("reward: 1", "reward: 1" + "0" * 390), "bad-number", "1" + "0" * 390, "finite"),
        (TABLE + "  must_end: yes", "wrong-type", "yes", "`true`"),
        (TABLE + ROW % "to: T, p: 0.3333" * 3, "bad-sum", "0.3333", "0.9999"),
        (TABLE + ROW % "to: T, cost: 1", "reward-and-cost", "cost", "throughout"),
        (TABLE + ROW % "to: t", "dead-end", "t", "`T`?"),
        (TABLE + "    - {from: T, action: x, to: s}", "terminal-acts", "T", "terminal"),
        (TABLE + ROW % "to: T" * 450 + ROW % "to: T, p: 7", "bad-number", "7", "from 0 to 1"),
        (TABLE + "agents: {a: dynaq}", "unknown-choice", "dynaq", "`dyna-q`?"),
        (TABLE + "agents: {a: {preset: dyna-q, epsilon: 1}}", "unknown-key", "epsilon", "under `act`"),
        (TABLE + "agents: {a: {preset: dyna-q, plan: {step: 1}}}", "unknown-key", "step", "`steps`?"),
        (TABLE + "agents: {a: {kind: dyna-q}}", "unknown-key", "kind", "`preset`?"),
        (TABLE + "agents: {a: {preset: dyna-q, n: 5}}", "unknown-key", "n", "`steps` under `plan`"),
        (TABLE + "agents: {a: {preset: dyna-q, gamma: 1}}", "unknown-key", "gamma", "`discount`?"),
        (TABLE + "agents: {a: {preset: dyna-q, model: {forgetting: 0}}}", "unknown-key", "forgetting", "`counts`"),
        (TABLE + "agents: {a: double-q}", "unknown-choice", "double-q", "learn: double-q"),
        (TABLE + "agents: [dyna-q]", "wrong-type", "[dyna-q]", "`name: value`"),
        (TABLE + "agents: {a: {preset: dyna-q, plan: {steps: 1e12}}}", "over-limit", "1e12", "plan less"),
        (TABLE + "parameters: {t: 2}\nagents: {a: {preset: sarsa, step_size: 1/t}}", "reserved-name", "1/t", "both"),
        (TABLE.replace("start: s", "start: [s, T]"), "wrong-type", "[s, T]", "probabilities"),
        (TABLE.replace("t: s", "t: T") + "agents: {a: sarsa}\nexperiment: {steps: 5}", "terminal-start", "T", "act"),
        (TABLE + "experiment: {sweep: {mdp.horizon: 1..5}}", "wrong-type", "1..5", "each value"),
        (TABLE + "experiment: {seed: 1e19}", "bad-number", "1e19", "the largest is"),
        (TABLE + "experiment: {steps: 1, episodes: 1}", "conflicting-keys", "episodes", "keep one"),
        (TABLE + "experiment: {curves: [value-error]}", "unknown-choice", "value-error", "`value_error`?"),
        (TABLE + "experiment: {sweep: {discount: [1]}}", "unknown-setting", "discount", "`mdp.discount`?"),
        (TABLE + "experiment: {sweep: {mdp.discount: [1/2, 2, 3/4]}}", "bad-number", "2", "mdp.discount=2"),
        (TABLE + "  horizon: 2\nsolve: {criterion: average}", "conflicting-keys", "average", "horizon"),
        (TABLE.replace("0.9", "lambda") + "parameters: {lambda: 1}", "reserved-name", "lambda", "`rate`"),
        (TABLE.replace("0.9", "1 - g") + "parameters: {g: 1/0}", "division-by-zero", "1/0", "zero"),
        (TABLE.replace("0.9", "g") + "paramters: {g: 1}", "unknown-key", "paramters", "`parameters`?"),
        (TABLE + "parameters: {a: b + 1, b: a, c: a}", "circular", "b + 1", "`a` and `b`"),
        (TABLE + "parameters: {rate: 1, b: 2 * rat}", "unknown-name", "rat", "`rate`?"),
        (GRID.replace(".#..", ".#."), "ragged-map", ".#.", "3 cells"),
        (GRID.replace("S...", "S.."), "ragged-map", "S..", "others have 4"),
        (GRID.replace(".#..", ".#x."), "unknown-cell", "x", "`cells`"),
        (GRID.replace("S", "s"), "unknown-cell", "s", "`S`?"),
        (GRID.replace("S", "."), "bad-map", "map", "no start"),
        (GRID.replace("|", ">"), "bad-map", "map", "`map: |`"),
        (GRID + "  cells: {G: {to: Z}}", "bad-cell", "Z", "no open cell"),
        (GRID + "  cells: {pit: {reward: -1}}", "bad-cell", "pit", "one letter"),
        (GRID + "  changes: [{at_step: 5, map: S.x}]", "unknown-cell", "x", "from step 5"),
        (GRID + "  changes: [{at_step: 5, slp: 0}]", "unknown-key", "slp", "`slip`?"),
        (GRID + "  changes: [{at_step: 5, kind: table}]", "bad-change", "kind", "cannot change"),
        (GRID + "  changes: [{at_step: 5, slip: 0}, {at_step: 4, slip: 1}]", "bad-change", "4", "in order"),
        (GRID + "  changes: [{at_step: 5, parameters: {z: 1}}]", "unknown-setting", "z", "no `z`"),
        (GRID + "  changes: [{at_step: 5, step_cost: 1}]", "reward-and-cost", "{at_step: 5, step_cost: 1}", "one"),
        (
            GRID + "  changes: [{at_step: 5, discount: 1}]\nagents: {a: dyna-q+}",
            "bonus-without-discount",
            "dyna-q+",
            "5",
        ),
        ("tabplan: 1\nmdp: spec.yaml", "circular", "spec.yaml", "itself"),
        ("tabplan: 1\nmdp: spek.yaml", "missing-file", "spek.yaml", "`spec.yaml`?"),
    ],
    ids=lambda value: value[-30:],
)
def test_one_mistake_is_one_problem_with_its_place_and_its_fix(tmp_path, text, code, mark, words):
    [problem] = errors(written(tmp_path, text))
    assert (problem.code, marked(problem)) == (code, mark)
    assert words in f"{problem.message} {problem.hint}"


def test_mistakes_of_shape_do_not_hide_mistakes_of_meaning(tmp_path):
    text = TABLE + ROW % "to: T, p: 0.5" + "agents: {a: dynaq, b: {act: gredy}}\nexperiment: {run: 1}\nextra: 1"
    found = errors(written(tmp_path, text))
    assert [marked(problem) for problem in found] == ["0.5", "dynaq", "gredy", "run", "extra"]


def test_a_misspelt_key_is_read_as_it_was_meant(tmp_path):
    text = TABLE.replace("transitions", "transitons").replace("0.9", "9") + ROW % "to: T, prob: 0.5"
    assert [marked(problem) for problem in errors(written(tmp_path, text))] == ["9", "transitons", "prob", "0.5"]


def test_agents_are_checked_though_the_mdp_cannot_be(tmp_path):
    text = TABLE + ROW % "to: []" + "agents: {a: {act: greedy, learn: q-learning, plan: uniform}}"
    assert [problem.code for problem in errors(written(tmp_path, text))] == ["wrong-type", "slots-do-not-fit"]


@pytest.mark.parametrize(
    "mdp",
    [
        "{kind: table, start: s, terminal: [T], transitions: [{from: s, action: x, to: s}], discount: 0.9}",
        "{kind: grid, map: S.#G, discount: 0.9}",
        "{kind: random, states: 2, termination: 0, discount: 0.9}",
    ],
)
def test_episodes_must_be_able_to_end_or_be_cut(tmp_path, mdp):
    path = written(tmp_path, f"tabplan: 1\nmdp: {mdp}\nexperiment: {{episodes: 3}}")
    assert [problem.code for problem in errors(path)] == ["endless-episodes"]
    for mend in ({"experiment.max_episode_steps": 9}, {"mdp.horizon": 9}, {"experiment.steps": 9}):
        assert not errors(path, settings=mend)


def test_quick_stops_before_the_mdp_is_analysed(tmp_path):
    path = written(tmp_path, TABLE.replace("0.9", "1") + ROW % "to: s, reward: 1")
    assert (errors(path, quick=True), [problem.code for problem in errors(path)]) == ([], ["unbounded-value"])


def test_rules_too_large_to_list_are_sampled():
    mdp = {"kind": "rules", "discount": 0.9, "state": {"x": "0..999"}, "action": {"a": "0..1"}, "start": {"x": 0}}
    for step, code in [("min(x + a, 999)", "only-sampled"), ("x + a", "out-of-range")]:
        spec = {"tabplan": 1, "mdp": mdp | {"next": {"x": step}}}
        assert [problem.code for problem in tp.validate(spec, limits=tp.Limits(states=50))] == [code]


def test_a_mistake_in_every_row_is_shown_for_a_few(tmp_path):
    assert len(errors(written(tmp_path, TABLE + ROW % "to: T, rewrd: 1" * 5000))) == 10


def test_load_raises_what_validate_lists(tmp_path):
    path = written(tmp_path, TABLE + ROW % "to: u, p: 0.5")
    with pytest.raises(tp.SpecError, match=r"spec.yaml:9:\d+: `u` has no actions") as caught:
        tp.load(path)
    assert caught.value.problems == errors(path)


@pytest.mark.parametrize(
    ("section", "hint"),
    [
        ("experiment: {step_size: 0.5}", "it is a key of `plan` or `agents.NAME`"),
        ("agents: {a: {preset: dyna-q, steps: 5}}", "put it under `plan`"),
        ("agents: {a: {preset: dyna-q, plan: {stepsize: 0.5}}}", "did you mean `step_size`?"),
    ],
)
def test_a_misplaced_key_is_not_taken_for_a_misspelt_one(tmp_path, section, hint):
    [problem] = errors(written(tmp_path, TABLE + section))
    assert problem.hint.startswith(hint)
