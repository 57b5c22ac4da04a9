import json

import pytest

from tests.calling import tabplan
from tests.documents import GALLERY, errors

EXAMPLES = sorted(path.stem for path in GALLERY.glob("*.yaml"))


def test_the_list_has_every_example_with_a_title():
    examples = json.loads(tabplan("new", "--json").stdout)["examples"]
    assert [example["name"] for example in examples if example["title"]] == EXAMPLES


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_is_valid_where_it_is_copied(tmp_path, name):
    assert tabplan("new", name, tmp_path / "new" / "mine.yaml").exit_code == 0
    assert errors(tmp_path / "new" / "mine.yaml", root=tmp_path) == []


def test_the_schema_line_names_a_file_beside_the_copy(tmp_path):
    tabplan("new", "tau", tmp_path)
    schema = tmp_path / (tmp_path / "tau.yaml").read_text().splitlines()[0].partition("$schema=")[2]
    assert schema.read_text() == tabplan("schema").stdout


def test_a_schema_from_another_release_is_refreshed_but_not_a_file_of_the_users(tmp_path):
    schema = tmp_path / "tabplan.schema.json"
    for before, after in (('{"title": "tabplan spec"}', tabplan("schema").stdout), ('{"title": "mine"}',) * 2):
        schema.write_text(before)
        assert tabplan("new", "tau", tmp_path).exit_code == 0
        assert schema.read_text() == after


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "tau.yaml").write_text("my work")
    assert tabplan("new", "tau", tmp_path).exit_code == 1
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("tau.yaml", "my work")]
