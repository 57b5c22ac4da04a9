import pytest

import tabplan_spec as tp
from tests.documents import TABLE, errors, written

ALIASES = "".join(f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9))
PRODUCTS = "".join(f"  a{n + 1}: [{', '.join([f'a{n}'] * 10)}]\n" for n in range(9))
DEEP_ALIASES = "".join(f"  a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
SWEEP = {f"p{n}": list(range(10)) for n in range(400)}


@pytest.mark.parametrize(
    ("name", "text", "limit"),
    [
        ("spec.yaml", TABLE + "parameters:\n  a0: &a0 [1]\n" + ALIASES, "values"),
        ("spec.yaml", TABLE + "parameters:\n  a0: &a0 [1]\n" + DEEP_ALIASES, "nesting"),
        ("spec.yaml", TABLE + "parameters:\n  a0: [1]\n" + PRODUCTS, "values"),
        ("spec.yaml", "[" * 100_000, "nesting"),
        ("spec.json", "[" * 100_000, "nesting"),
        ("spec.json", "[" * 100 + "]" * 100, "nesting"),
        ("spec.yaml", TABLE + f"parameters: {dict.fromkeys(SWEEP, 0)}\nexperiment: {{sweep: {SWEEP}}}", "sweep_points"),
        ("spec.yaml", "tabplan: 1\nmdp: {kind: random, states: 10**15}", "states"),
        ("spec.yaml", "tabplan: 1\nmdp: {kind: random, states: 10**6, branching: 10**6}", "outcomes"),
    ],
    ids=range(9),
)
def test_input_past_a_limit_is_refused(tmp_path, name, text, limit):
    [problem] = errors(written(tmp_path, text, name), limits=tp.Limits(values=100_000))
    assert problem.code == "over-limit"
    assert f"--limit {limit}=" in problem.hint


def test_a_value_inside_itself_is_refused(tmp_path):
    endless = []
    endless.append(endless)
    assert [problem.code for problem in errors({"parameters": endless})] == ["over-limit"]
    assert [problem.code for problem in errors(written(tmp_path, "a: &a [*a]"))] == ["bad-alias"]


def test_a_caller_can_move_a_limit(tmp_path):
    path = written(tmp_path, TABLE)
    assert not errors(path, limits=tp.Limits(spec_bytes=len(TABLE)))
    assert [problem.code for problem in errors(path, limits=tp.Limits(spec_bytes=len(TABLE) - 1))] == ["over-limit"]
