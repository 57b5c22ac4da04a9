"""An experiment on disk, written and read back. Each file appears whole, so a kill loses only the runs under way."""

from __future__ import annotations

import hashlib
import json
import platform
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabplan_spec.core.forking import require_polars
from tabplan_spec.core.problems import file_error
from tabplan_spec.core.version import __version__
from tabplan_spec.core.writing import check_folder, digest_of, replacing_file
from tabplan_spec.experiment.arms import Arm, Point
from tabplan_spec.experiment.journal import storing
from tabplan_spec.experiment.results import TABLES, Results
from tabplan_spec.interpreter.checks.loading import load_stored
from tabplan_spec.spec import Spec
from tabplan_spec.spec.agents import RELATIVE_REVISION, SEARCH_REVISION, TRIALS_REVISION, as_it_ran

if TYPE_CHECKING:
    import polars as pl

FORMAT = 1
MANIFEST, SPEC, UNFINISHED = "manifest.json", "spec.json", "unfinished"
_OUR_FILES = "|".join(map(re.escape, (SPEC, UNFINISHED, *(f"{table}.parquet" for table in TABLES))))
_ELSEWHERE = "choose another folder, or delete this one if you no longer need it"
_RUN_AGAIN = f"run the folder's {SPEC} into a new folder: the same seed gives the same results"


def identity_of(points: Sequence[Point], labels: Sequence[str]) -> dict[str, Any]:
    """What makes two experiments the same. Input files count by their contents, not by where they lie."""
    inputs: dict[str, str] = {}

    def contents(path: Path) -> str:
        name = str(path.absolute())
        inputs[name] = inputs.get(name) or digest_of(path)
        return inputs[name]

    fingerprint = hashlib.sha256(json.dumps(labels).encode())
    for settings, spec in points:
        fingerprint.update(json.dumps([settings, spec.resolved(contents)]).encode())
    if points[0][1].files.has_objects:  # nothing shows that they are the same as last time
        fingerprint.update(uuid.uuid4().bytes)
    agents = [spec.agents[label] for _, spec in points for label in labels]
    # Each change to what an unchanged spec computes is named here, so that old runs are never joined with new ones.
    revisions = [RELATIVE_REVISION] if any(getattr(agent.plan, "threshold", 0) is None for agent in agents) else []
    revisions += [SEARCH_REVISION] if any(agent.act.kind in ("mcts", "rollout") for agent in agents) else []
    revisions += [TRIALS_REVISION] if any(agent.act.kind == "mcts" for agent in agents) else []
    return {"fingerprint": fingerprint.hexdigest(), "inputs": inputs, "revisions": revisions}


def versions() -> dict[str, str]:
    from importlib.metadata import version

    libraries = {name: version(name) for name in ("numba", "numpy", "scipy", "polars")}
    return {"tabplan-spec": __version__, "python": platform.python_version(), **libraries}


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.unfinished = path, path / UNFINISHED

    def manifest(self) -> dict[str, Any] | None:
        """None if there is none."""
        file = self.path / MANIFEST
        if not file.is_file():
            return None
        try:
            manifest: dict[str, Any] = json.loads(file.read_bytes())
            is_ours, is_later = manifest["kind"] == "experiment", manifest["format"] > FORMAT
        except (ValueError, TypeError, KeyError):
            is_ours = is_later = False
        if not is_ours:
            hint = "give a folder that `tabplan run --out` wrote, or a new one"
            raise file_error(file, "not-results", "this is not the manifest of an experiment", hint)
        if is_later:
            message = f"these results are in format {manifest['format']}, and this release reads format {FORMAT}"
            raise file_error(file, "unknown-format", message, "upgrade tabplan-spec")
        return manifest

    def holds_finished(self, identity: dict[str, Any]) -> bool:
        """Whether this experiment has been finished here. Refuses a folder in which running it would lose anything."""
        manifest = self.manifest()
        if manifest is None:
            check_folder(self.path, _OUR_FILES, lambda _: "is no part of this experiment", "folder-taken")
            return False
        if manifest.get("fingerprint") != identity["fingerprint"]:
            stored = manifest.get("inputs", {})
            changed = [path for path, digest in identity["inputs"].items() if stored.get(path, digest) != digest]
            which = f"an experiment run before {changed[0]} was changed" if changed else "another experiment"
            raise file_error(self.path, "folder-taken", f"this folder holds {which}", _ELSEWHERE)
        began_with = manifest.get("versions", {}).get("tabplan-spec")
        if not manifest.get("finished") and began_with != __version__:
            message = f"this experiment was begun by tabplan {began_with}, whose runs may differ from this release's"
            raise file_error(self.path, "folder-taken", message, f"finish it with that release; or {_ELSEWHERE}")
        if not manifest.get("finished") and manifest.get("revisions", []) != identity["revisions"]:
            message = "this experiment was begun with an algorithm that has since changed"
            raise file_error(self.path, "folder-taken", message, _ELSEWHERE)
        return bool(manifest.get("finished"))

    def begin(self, identity: dict[str, Any], resolved: dict[str, Any]) -> dict[str, Any]:
        """Claim the folder, or take up the same experiment where it stopped. Returns the manifest."""
        manifest = {"format": FORMAT, "kind": "experiment", "finished": False, "versions": versions(), **identity}
        self.path.mkdir(parents=True, exist_ok=True)
        with self._claimed(identity["fingerprint"]):
            if not self.holds_finished(identity):  # again: another command may have come while this one compiled
                self._write_json(MANIFEST, manifest)
        self._write_json(SPEC, resolved)
        self.unfinished.mkdir(exist_ok=True)
        return manifest

    @contextmanager
    def _claimed(self, fingerprint: str) -> Iterator[None]:
        """Each command makes a marker file before it looks for others', so of two that overlap, the later sees both.

        Unlike locks and hard links, this works on every file system. The same command takes over a killed one's file.
        """
        mark = self.path / f".{fingerprint}.claim"
        with storing(self.path):
            mark.touch()
        try:
            if not (self.path / MANIFEST).exists() and set(self.path.glob(f".{'?' * len(fingerprint)}.claim")) - {mark}:
                raise file_error(self.path, "folder-taken", "another experiment has been started here", _ELSEWHERE)
            yield
        finally:
            mark.unlink(missing_ok=True)

    def finish(self, results: Results, manifest: dict[str, Any]) -> None:
        """Store the tables, and then the manifest that says that they are all there."""
        from tabplan_spec.core.stored_tables import table_bytes

        for name in TABLES:
            self._write(f"{name}.parquet", table_bytes(getattr(results, name), ".parquet"))
        about = {name: getattr(results, name) for name in ("title", "description", "seconds", "notes")}
        self._write_json(MANIFEST, manifest | about | {"arms": list(map(asdict, results.arms)), "finished": True})
        results.folder = self.path
        self.tidy()

    def tidy(self) -> None:
        """Remove the journals, and nothing that anyone else has put among them."""
        with suppress(OSError):
            for path in self.unfinished.glob("*.journal"):
                path.unlink()
            self.unfinished.rmdir()

    def _write(self, name: str, content: bytes) -> None:
        with storing(self.path), replacing_file(self.path / name) as file:
            file.write(content)

    def _write_json(self, name: str, data: Any) -> None:
        self._write(name, json.dumps(data, indent=2).encode() + b"\n")


def load_results(path: Path) -> Results:
    manifest = Folder(path).manifest()
    if manifest is None:
        hint = "give a folder that `tabplan run --out` wrote"
        raise file_error(path, "not-results", "there are no results here", hint)
    if not manifest.get("finished"):
        hint = "give the same `run` command again, and it carries on where it stopped"
        raise file_error(path, "unfinished-results", "this experiment has not finished", hint)
    known = {field.name for field in fields(Arm)}
    try:
        arms = [Arm(**{name: arm[name] for name in known.intersection(arm)}) for arm in manifest["arms"]]
        tables = _StoredTables(path.absolute(), manifest, list(manifest["notes"]))
        return Results(manifest["title"], manifest["description"], arms, tables, manifest["seconds"], folder=path)
    except (KeyError, TypeError):
        raise file_error(path / MANIFEST, "damaged-results", "this manifest is damaged", _RUN_AGAIN) from None


@dataclass
class _StoredTables:
    path: Path
    manifest: dict[str, Any]
    notes: list[str]

    @cached_property
    def spec(self) -> Spec:
        """Refused once a file that it reads has changed, for it would no longer be the spec that was run."""
        for name, digest in self.manifest["inputs"].items():
            if not (file := Path(name)).is_file() or digest_of(file) != digest:
                message = "this file has changed or gone since the experiment was run"
                hint = "the tables can still be read; restore the file to replay a run"
                raise file_error(file, "input-changed", message, hint)
        spec = load_stored(self.path / SPEC)
        agents = spec.resolved().get("agents", {})
        as_run = {label: as_it_ran(agent, self.manifest.get("revisions", [])) for label, agent in agents.items()}
        return spec if as_run == agents else spec.at({"agents": as_run})

    def table(self, name: str) -> pl.DataFrame:
        from tabplan_spec.core.stored_tables import scan_table

        require_polars()
        return scan_table(self.path / f"{name}.parquet", _RUN_AGAIN).collect()
