import json
import subprocess
import sys

import pytest

from tabplan_spec.cli.app import COMMANDS
from tests.calling import tabplan
from tests.documents import GALLERY, TABLE, written


def test_a_problem_is_shown_with_its_line_marked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, TABLE, "good.yaml")
    written(tmp_path, TABLE.replace("discount", "discont"), "bad.yaml")
    result = tabplan("validate", "good.yaml", "bad.yaml")
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "good.yaml: valid",
        "error[unknown-key]: unknown key `discont`",
        " --> bad.yaml:4:3",
        "  |",
        "4 |   discont: 0.9",
        "  |   ^^^^^^^",
        "  = help: did you mean `discount`?",
        "",
        "bad.yaml: 1 error",
    ]


def test_a_users_text_reaches_the_terminal_as_text(tmp_path):
    result = tabplan("validate", written(tmp_path, TABLE + '"[bold]:smile:\\e[2J": 1', "\x1b.yaml"))
    assert r"`[bold]:smile:\x1b[2J`" in result.stdout
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("setting", "column", "code"),
    [
        ("mdp.discount=1 - gama", 18, "unknown-name"),
        ("mdp.discont=1", 1, "unknown-key"),
        ("mdp.discount=[1, 2][1]", 14, "bad-number"),
    ],
)
def test_a_mistake_in_a_setting_is_placed_in_the_option(tmp_path, setting, column, code):
    answer = json.loads(tabplan("validate", written(tmp_path, TABLE), "--set", setting, "--json").stdout)
    assert [(p["file"], p["column"], p["code"]) for p in answer["problems"]] == [("--set", column, code)]
    assert answer["valid"] is False


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ([], 0),
        (["--limit", "states=1"], 1),
        (["--limit", "stats=1"], 2),
        (["--limit", "states=x"], 2),
        (["--set", "n"], 2),
    ],
)
def test_the_exit_status_tells_a_bad_spec_from_bad_usage(tmp_path, options, status):
    assert tabplan("validate", written(tmp_path, TABLE), *options).exit_code == status


def test_any_command_that_fails_prints_problems_as_json():
    result = tabplan("new", "clif", "--json")
    assert (result.exit_code, json.loads(result.stdout)["problems"][0]["hint"]) == (1, "did you mean `cliff`?")


def test_help_lists_every_command():
    listed = tabplan("--help").stdout.partition("Commands:\n")[2]
    assert {"new", "validate", "schema"} <= {line.split()[0] for line in listed.splitlines()} <= set(COMMANDS)


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["--help"], {"numpy", "pydantic", "rich"}),
        (["validate", GALLERY / "recycling-robot.yaml", GALLERY / "cliff.yaml"], {"numba", "polars", "networkx"}),
    ],
)
def test_quick_commands_leave_heavy_libraries_alone(words, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "tabplan_spec", *words]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not unwanted & {line.rpartition(" ")[2] for line in imports.splitlines()}
