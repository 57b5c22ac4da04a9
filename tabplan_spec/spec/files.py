"""What a spec may refer to outside itself: files, and the objects that a program gave with it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tabplan_spec.core.forking import with_polars
from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, SpecError, did_you_mean
from tabplan_spec.spec.mistakes import described
from tabplan_spec.spec.reading import Document


@dataclass(frozen=True)
class Files:
    folder: Path | None
    """What a path is relative to when it was not written in a file. With None, nothing may be read."""
    root: Path | None
    limits: Limits
    is_stored: bool = False
    """Whether these belong to a saved agent or a run folder. See `load_stored`."""
    given_mdp: Any = None
    """The `Mdp` that `kind: python` stands for."""
    custom_agents: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """What makes each agent that has `act: python`, by label."""
    reads_as_first_release: bool = False
    """For an agent of release 0.1.0, which cut every tail at the same chance and took Gymnasium's tables on trust."""
    _contents: dict[tuple[Any, ...], dict[Any, Any]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def has_objects(self) -> bool:
        """Whether the spec and its files fall short of saying what is run."""
        return self.given_mdp is not None or bool(self.custom_agents)

    def path(self, name: str, place: Place) -> Path:
        """Where `name` leads from the spec in which it was written, whether or not there is a file."""
        folder = (place.source.folder if isinstance(place.source, Document) else None) or self.folder
        if folder is None:
            hint = "pass `root=`, the folder whose files it may read"
            raise place.error(
                "file-not-allowed", f"a spec given as a dict or as text cannot read {described(name)}", hint
            )
        path = folder / name
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

    def find(self, name: str, place: Place) -> Path:
        path = self.path(name, place)
        try:
            if self.root and not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.root)):
                message = f"{described(name)} is outside the folder that this spec may read"
                raise place.error("file-not-allowed", message, "move the file beside the spec")
            is_file = path.is_file()
            beside = [] if is_file or not path.parent.is_dir() else [other.name for other in path.parent.iterdir()]
        except SpecError:
            raise
        except (OSError, ValueError):  # such as a name that is too long, or holds a NUL
            is_file, beside = False, []
        if not is_file:
            hint = did_you_mean(path.name, beside, "a path is relative to the spec in which it is written")
            raise place.error("missing-file", f"there is no file {described(name)}", hint)
        self.limits.check("file_bytes", path.stat().st_size, place)
        return path

    def columns(self, name: str, sheet: str | None, place: Place) -> dict[str, list[Any]]:
        """A CSV file or a sheet as a list for each column."""
        return self._read(_read_columns, name, sheet, self.is_stored, place)

    def matrix(self, name: str, sheet: str | None, normalise: bool, place: Place) -> dict[Any, dict[Any, float]]:
        """A CSV file or a sheet as numbers, by the label of their row and then by that of their column."""
        return self._read(_read_matrix, name, sheet, normalise, place)

    def _read(
        self, reader: Callable[..., Any], name: str, sheet: str | None, option: bool, place: Place
    ) -> dict[Any, Any]:
        """A file is read once for all the points of a sweep."""
        key = reader, self.path(name, place).absolute(), sheet, option
        if key not in self._contents:
            path = self.find(name, place)
            self.limits.check("spec_bytes", path.stat().st_size, place)
            self._contents[key] = with_polars(reader, path, sheet, self.limits, place, option)
        return self._contents[key]


def _read_columns(path: Path, sheet: str | None, limits: Limits, place: Place, is_stored: bool) -> dict[str, list[Any]]:
    from tabplan_spec.core.spreadsheet import Columns, column_lists, read_sheet

    rows = read_sheet(path, (), sheet, limits)
    limits.check("spec_bytes", len(rows.file.text), place)  # a workbook is compressed
    return Columns(rows, rows.headers).lists() if is_stored else column_lists(rows)


def _read_matrix(path: Path, sheet: str | None, limits: Limits, place: Place, normalise: bool) -> dict[Any, Any]:
    from tabplan_spec.core.spreadsheet import matrix_rows, read_sheet

    rows = read_sheet(path, (), sheet, limits, is_matrix=True)
    limits.check("spec_bytes", len(rows.file.text), place)
    limits.check("values", len(rows) * len(rows.headers), place)
    return matrix_rows(rows, normalise)
