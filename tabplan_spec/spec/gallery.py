"""The example specs, and copying one out with everything that it needs."""

from collections.abc import Iterator
from pathlib import Path

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, did_you_mean, file_error
from tabplan_spec.core.writing import replacing_file
from tabplan_spec.spec.reading import read_file
from tabplan_spec.spec.scalars import texts_in
from tabplan_spec.spec.spec import KEYS_WITH_A_PATH
from tabplan_spec.spec.top_level import SCHEMA_TITLE, schema_text

SCHEMA_FILE = "tabplan.schema.json"
_PACKAGE = Path(__file__).parents[1]
# A wheel carries the repository's specs/ inside the package.
FOLDER = _PACKAGE / "gallery" if (_PACKAGE / "gallery").is_dir() else _PACKAGE.parent / "specs"


def examples() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in FOLDER.glob("*.yaml")))


def title(example: Path) -> str:
    return str(read_file(example, Limits()).data.get("title", ""))


def copy(name: str, destination: Path | None) -> list[Path]:
    """Write an example, the files that it names, and the schema for editors.

    Nothing is overwritten but the schema that another release left, which would mark this one's keys as mistakes.
    """
    known = examples()
    example = known.get(name.removesuffix(".yaml"))
    if example is None:
        hint = did_you_mean(name, known, "`tabplan new` lists them")
        raise Place().error("unknown-example", f"there is no example `{name}`", hint)
    target = destination or Path()
    if target.is_dir() or not target.suffix:
        target /= example.name
    elif target.suffix.lower() not in (".yaml", ".yml"):
        raise file_error(target, "bad-name", "an example is YAML", "give a name that ends in .yaml")
    needs = {target.parent / path.relative_to(FOLDER): _contents(path) for path in _needs(example)}
    contents = {target: _contents(example), **needs}
    for path, content in contents.items():
        if (path == target and path in needs) or (path.exists() and path.read_bytes() != content):
            hint = f"give another name or folder: `tabplan new {name} PATH`"
            raise file_error(path, "file-exists", "the example would overwrite this file", hint)
    schema = target.parent / SCHEMA_FILE
    contents[schema] = schema_text().encode()
    for path, content in contents.items():
        if not path.exists() or (path == schema and _is_outdated(schema, content)):
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing_file(path) as file:
                file.write(content)
    return list(contents)


def _is_outdated(schema: Path, current: bytes) -> bool:
    found = schema.read_bytes()
    return found != current and f'"title": "{SCHEMA_TITLE}"'.encode() in found


def _contents(path: Path) -> bytes:
    line = f"# yaml-language-server: $schema=./{SCHEMA_FILE}\n" if path.suffix == ".yaml" else ""
    return line.encode() + path.read_bytes()


def _needs(spec: Path) -> Iterator[Path]:
    for key, name in texts_in(read_file(spec, Limits()).data):
        if key in ("mdp", *KEYS_WITH_A_PATH) and (FOLDER / name).is_file():
            yield spec.parent / name
            if name.endswith(".yaml"):
                yield from _needs(spec.parent / name)
