"""A spec packed with the files that it names, for a saved agent or a worker on another machine."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabplan_spec.core.limits import Limits
from tabplan_spec.interpreter.checks.loading import load_stored
from tabplan_spec.spec import Spec


@dataclass(frozen=True)
class Bundle:
    data: dict[str, Any]
    """The resolved spec. Its paths are keys of `files`."""
    files: dict[str, bytes]
    limits: Limits

    @classmethod
    def of(cls, spec: Spec) -> Bundle:
        names: dict[Path, str] = {}
        data = spec.resolved(lambda path: names.setdefault(path, f"{len(names)}-{path.name}"))
        return cls(data, {name: path.read_bytes() for path, name in names.items()}, spec.limits)

    def unpack(self, folder: Path) -> Spec:
        """Write the files into `folder`, which must outlive the spec, and load it from there."""
        for name, content in self.files.items():
            (folder / Path(name).name).write_bytes(content)
        return load_stored(self.data, root=folder, limits=self.limits)
