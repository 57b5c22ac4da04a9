"""NumPy's .npz, never with pickle: a whole table in tabplan's own layout, or pymdptoolbox's or QuantEcon's."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.format import read_array
from pydantic import ValidationError

from tabplan_spec.core.problems import Place, SpecError, did_you_mean
from tabplan_spec.core.textfile import TextFile
from tabplan_spec.mdp.tables import Table
from tabplan_spec.mdp.tables.codec import Arrays, Decoder, Header, encode
from tabplan_spec.mdp.tables.objective import UNIFORM_START, settings, with_start_and_terminal
from tabplan_spec.spec import Spec
from tabplan_spec.spec.mdps import FileMdp

_MEANINGS = {
    "transitions": ("P", "Q", "transitions"),
    "rewards": ("R", "reward"),
    "discount": ("discount", "beta"),
    "start": ("start",),
    "states of the pairs": ("s_indices",),
    "actions of the pairs": ("a_indices",),
}
"""What another tool's file may hold, and the names that each goes by."""


def write(table: Table, file: IO[bytes]) -> None:
    """The header is kept as JSON, in the entry `tabplan`."""
    header, arrays = encode(table, compressed=False)
    np.savez(file, allow_pickle=False, tabplan=np.frombuffer(header.model_dump_json().encode(), np.uint8), **arrays)


def read(spec: Spec, mdp: FileMdp) -> Table:
    path = spec.file(mdp.path, spec.place / "mdp" / "path")
    place = Place(TextFile(path))
    arrays = _load(path, place, spec, mdp)
    table = _own(arrays, spec, place) if "tabplan" in arrays else _foreign(arrays, spec, mdp, place)
    return with_start_and_terminal(table, mdp)


def _load(path: Path, place: Place, spec: Spec, mdp: FileMdp) -> Arrays:
    """The arrays that are needed, under the names by which tabplan knows them."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = {entry.filename.removesuffix(".npy"): entry for entry in archive.infolist()}
            needed = {name: entries[own] for name, own in _needed(list(entries), spec, mdp, place).items()}
            spec.limits.check("file_bytes", sum(entry.file_size for entry in needed.values()), place)
            return {name: read_array(archive.open(entry), allow_pickle=False) for name, entry in needed.items()}
    except SpecError:
        raise
    except Exception as error:  # a damaged archive raises whatever its decompressor or NumPy's header parser does
        hint = "save plain arrays of numbers with numpy.savez; arrays of objects are never loaded"
        raise place.error("unreadable-file", f"the file cannot be read as .npz: {error}", hint) from None


def _needed(names: list[str], spec: Spec, mdp: FileMdp, place: Place) -> dict[str, str]:
    """The file's own name for each array to be read."""
    given, here = mdp.arrays.model_dump(exclude_none=True) if mdp.arrays else {}, spec.place / "mdp" / "arrays"
    if "tabplan" in names:
        if given:
            raise here.error(
                "unknown-key", "tabplan wrote this file, so its arrays need no naming", "remove it", on_key=True
            )
        return {name: name for name in names}
    listed = ", ".join(f"`{name}`" for name in names[:20]) or "none"
    for key, name in given.items():
        if name not in names:
            hint = did_you_mean(name, names, f"the file has {listed}")
            raise (here / key).error("bad-array", f"the file has no array `{name}`", hint)
    needed: dict[str, str] = {}
    for meaning, keys in _MEANINGS.items():
        found = {key: given[key] for key in keys if key in given}
        found = found or {key: key for key in keys if key in names and key not in given.values()}
        if len(found) > 1:
            message = f"both {' and '.join(f'`{name}`' for name in list(found.values())[:2])} could be the {meaning}"
            raise place.error("bad-array", message, f"name one under `mdp`, as in `arrays: {{{keys[0]}: NAME}}`")
        if not found and meaning in ("transitions", "rewards"):
            hint = "name them under `mdp`, as in `arrays: {P: NAME, R: NAME, start: NAME}`"
            raise place.error("bad-array", f"no array is known to be the {meaning}: the file has {listed}", hint)
        needed |= found
    return needed


def _foreign(arrays: Arrays, spec: Spec, mdp: FileMdp, place: Place) -> Table:
    """The name of the transitions says whose layout they are in."""
    from tabplan_spec.mdp.formats.matrices import from_arrays

    transitions = next(name for name in _MEANINGS["transitions"] if name in arrays)
    rewards = next(name for name in _MEANINGS["rewards"] if name in arrays)
    given = [float(Decoder(arrays, place).array(name, "iuf", ())) for name in _MEANINGS["discount"] if name in arrays]
    fields = settings(spec, discount=next(iter(given), None))
    options: dict[str, Any] = {name: arrays[name] for name in ("s_indices", "a_indices", "start") if name in arrays}
    if "start" in options and not options["start"].shape:
        options["start"] = options["start"].item()
    options |= {"layout": {"Q": "quantecon", "transitions": "pymdptoolbox"}.get(transitions), "limits": spec.limits}
    try:
        table = from_arrays(arrays[transitions], arrays[rewards], discount=fields["discount"], **options)
    except SpecError as error:
        problem = error.problems[0]
        is_layout = "layout=" in (problem.hint or "")
        hint = (
            "under `mdp`, write `arrays: {transitions: NAME}` if it is [action, state, next state], "
            "or `arrays: {Q: NAME}` if [state, action, next state]"
        )
        raise place.error(problem.code, problem.message, hint if is_layout else problem.hint) from None
    return replace(table, notes=(UNIFORM_START,) if "start" not in arrays and mdp.start is None else (), **fields)


def _own(arrays: Arrays, spec: Spec, place: Place) -> Table:
    try:
        header = Header.model_validate_json(arrays["tabplan"].tobytes())
    except ValidationError:
        message = "the file is damaged, or comes from a later release of tabplan"
        raise place.error("bad-array", message, "upgrade tabplan, or convert the model again") from None
    fields = settings(spec, discount=header.discount, horizon=header.horizon, must_end=header.must_end)
    return Decoder(arrays, place).table(header, spec.limits, **fields)
