"""An agent in a file: a zip of `agent.json`, its memory as .npy arrays, and whatever defines its MDP."""

from __future__ import annotations

import hashlib
import io
import json
import operator
import shutil
import weakref
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any

import numpy as np
from numpy.lib.recfunctions import repack_fields
from numpy.typing import NDArray

from tabplan_spec.core.limits import Limits
from tabplan_spec.core.problems import Place, SpecError, file_error
from tabplan_spec.core.writing import replacing_file
from tabplan_spec.engine.agent import Agent
from tabplan_spec.engine.lookahead.search_tree import ReusedTree
from tabplan_spec.engine.memory import memory_of
from tabplan_spec.engine.protocols import NONE
from tabplan_spec.interpreter.agent_config import AgentConfig
from tabplan_spec.interpreter.bundle import Bundle
from tabplan_spec.interpreter.checks import loading
from tabplan_spec.interpreter.compiled_agent import FIRST_CAPACITY, CompiledAgent
from tabplan_spec.interpreter.embedding.soundness import is_sound
from tabplan_spec.interpreter.worlds.selection import builders_for
from tabplan_spec.mdp import Mdp
from tabplan_spec.mdp.tables.codec import Arrays, Decoder, Header, encode
from tabplan_spec.spec import Spec
from tabplan_spec.spec.agents import RELATIVE_REVISION, SEARCH_REVISION, as_it_ran, expanded, read_agent
from tabplan_spec.spec.scalars import texts_in

FORMAT = 1
Entries = dict[str, bytes]

STORED_NAMES = {
    "act.tree.edges[squared_deviations]": "scatter",
    "learner.traces.indices": "learner.traces.holders",
    "learner.traces.size": "learner.traces.held",
    "model.dynamics.observed": "model.dynamics.seen",
    "model.dynamics.observed[next_into]": "fellow",
    "model.dynamics.observed[next_of_pair]": "sibling",
}
"""What the file calls an array of an agent's memory, or a [field] of one, where the code calls it something else."""
_TABLE_NAMES = {"state_codes": "states", "action_codes": "actions"}


@dataclass
class Snapshot:
    """The state of an agent in a host's loop, with all that `save` needs."""

    compiled: CompiledAgent
    mdp: Mdp | None
    """One that the host gave in place of the spec's."""
    bundles: dict[str, Bundle]
    """The specs behind the agent and its MDP, with their files as they were when it was made."""
    expected: int = NONE
    """Where the episode goes on; NONE between episodes."""
    prepared: bool = False
    """Whether the agent has been asked to act since it last observed."""
    seed: int | None = None
    """Of the world in which it trains; None for the experiment's."""
    world_stream: int | None = None
    """Where that world's random numbers stood when it last stopped training."""

    @classmethod
    def of(cls, compiled: CompiledAgent, mdp: Mdp | None) -> Snapshot:
        config, behind = compiled.config, mdp.spec.whole if mdp and mdp.spec and not mdp.varies_by_run else None
        specs = {"spec": None if behind and config.own_keys is not None else config.spec, "mdp": behind}
        if config.spec and any(key in ("file", "mdp") for key, _ in texts_in(config.own_keys or {})):
            specs["spec"] = config.spec.at({"agents": {config.label: config.own_keys}})  # so that its files are bundled
        return cls(compiled, mdp, {name: Bundle.of(spec) for name, spec in specs.items() if spec})


def standalone_config(keys: Mapping[str, Any], label: str, spec: Spec | None) -> AgentConfig:
    """An agent given by its own keys may use the parameters and files of its MDP's spec, but is in no experiment."""
    spec = spec and spec.at({"agents": {}, "experiment": {}})
    written, place = read_agent(keys, spec.parameters if spec else {})
    return AgentConfig(written, label, spec, place, deepcopy(dict(keys)))


def save(snapshot: Snapshot, target: Path | IO[bytes]) -> None:
    compiled, config, mdp = snapshot.compiled, snapshot.compiled.config, snapshot.mdp
    entries = {f"memory/{name}.npy": _packed(array) for name, array in stored_memory(compiled.agent).items()}
    bundled = snapshot.bundles["spec"].data.get("agents", {}) if "spec" in snapshot.bundles else {}
    about: dict[str, Any] = {
        "tabplan_agent": FORMAT,
        "revisions": [RELATIVE_REVISION, SEARCH_REVISION],
        "label": config.label,
        "agent": config.own_keys and bundled.get(config.label, expanded(config.own_keys)),
        "spec": _stored_spec(snapshot, "spec", entries) if "spec" in snapshot.bundles else None,
        "mdp": mdp and _stored_mdp(mdp, snapshot, entries),
        "stage": compiled.builder.naming.saved(),
        "phase": compiled.phase,
        "room": compiled.capacity,
        "expected": snapshot.expected,
        "prepared": snapshot.prepared,
        "seed": snapshot.seed,
        "world_stream": snapshot.world_stream,
    }
    entries["agent.json"] = json.dumps(about, indent=1).encode()
    entries["sha256"] = _digest(entries)
    opened = replacing_file(target) if isinstance(target, Path) else nullcontext(target)
    with opened as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def load(source: Path | IO[bytes], simulator: Mdp | None) -> Snapshot:
    path = source if isinstance(source, Path) else Path(str(getattr(source, "name", "<file>")))
    entries, about = _read(path, source if isinstance(source, Path) else io.BytesIO(source.read()))
    try:
        try:
            snapshot = _restored(path, entries, about, simulator, as_first_release=False)
        except SpecError:  # it may have been made on the MDP that release 0.1.0 took its spec to mean
            snapshot = _restored(path, entries, about, simulator, as_first_release=True)
        is_usable = is_sound(snapshot.compiled, snapshot.expected)
    except SpecError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, SyntaxError, EOFError) as error:
        hint = "pass the MDP that it was made on, or save it again with `agent.save`"
        raise _unreadable(path, f"this agent is damaged, or does not fit its MDP: {error}", hint) from error
    if not is_usable:
        raise _damaged(path)
    return snapshot


def _restored(
    path: Path, entries: Entries, about: dict[str, Any], simulator: Mdp | None, *, as_first_release: bool
) -> Snapshot:
    phase, capacity, expected = (operator.index(about[key]) for key in ("phase", "room", "expected"))
    # The capacity doubles when the arrays are full, so no agent has far more than they take.
    if phase < 0 or not 0 < capacity <= max(FIRST_CAPACITY, sum(map(len, entries.values()))):
        raise _damaged(path)
    revisions = about.get("revisions", [])
    if about["agent"]:
        about["agent"] = as_it_ran(about["agent"], revisions)
    elif agents := about["spec"]["data"].get("agents"):
        agents.update({label: as_it_ran(agent, revisions) for label, agent in agents.items()})
    spec = about["spec"] and _restored_spec(about["spec"], "spec", entries, as_first_release)
    mdp = about["mdp"] and _restored_mdp(about["mdp"], entries, simulator, as_first_release)
    if about["mdp"] and mdp is None:
        hint = "pass it again: `load_agent(path, mdp=Mdp.from_simulator(...))`"
        raise _unreadable(path, "this agent was made on a simulator, which a file cannot hold", hint)
    if about["agent"] is None:
        config = AgentConfig.of(spec, about["label"])
    else:
        config = standalone_config(about["agent"], about["label"], spec or (mdp.spec if mdp else None))
    builders = builders_for(config, mdp)
    if config.agent.model.kind == "given" and not all(each.mdp.can_list or each.mdp.simulator for each in builders):
        raise _unreadable(path, "this agent plans with a table that its environment no longer has", "make a new agent")
    builders[phase].naming.restore(about["stage"])
    compiled = CompiledAgent(config, builders, capacity)
    if not restore_memory(compiled.agent, _arrays(entries, "memory")):
        raise _unreadable(path, "what this agent has learned does not fit its MDP", "pass the MDP that it was made on")
    compiled.agent.clock["failed"] = 0  # the account of a fault is not saved; if it recurs, it is reported afresh
    compiled.enter(phase)
    streams: dict[str, Any] = {key: about.get(key) and int(np.uint64(about[key])) for key in ("seed", "world_stream")}
    return replace(Snapshot.of(compiled, mdp), expected=expected, prepared=bool(about["prepared"]), **streams)


def stored_memory(agent: Agent) -> Arrays:
    """Views of the arrays that a file holds, under the file's names. Of a search tree, that is only its contents."""
    memory = dict(memory_of(agent))
    if tree := _reused_tree(agent):
        memory |= {f"act.tree.{name}": array for name, array in tree.contents().items()}
    views = {}
    for name, array in memory.items():
        if columns := array.dtype.fields:
            renamed = {STORED_NAMES.get(f"{name}[{column}]", column): form for column, form in columns.items()}
            formats, offsets = zip(*renamed.values(), strict=True)
            layout = {"names": list(renamed), "formats": formats, "offsets": offsets, "itemsize": array.itemsize}
            array = array.view(np.dtype(layout))  # type: ignore[call-overload]
        views[STORED_NAMES.get(name, name)] = array
    return views


def restore_memory(agent: Agent, stored: Arrays) -> bool:
    """Returns whether the stored arrays fit. Fields are matched by name, and any others are ignored."""
    if tree := _reused_tree(agent):
        tree.used[:] = stored["act.tree.used"]
        for name, contents in tree.contents().items():  # older files hold the tree's spare capacity too
            stored[f"act.tree.{name}"] = stored[f"act.tree.{name}"][: len(contents)]
    memory = stored_memory(agent)
    if {name: array.shape for name, array in memory.items()} != {name: array.shape for name, array in stored.items()}:
        return False
    for name, array in memory.items():
        array[:] = stored[name][list(array.dtype.names)] if array.dtype.names else stored[name]
    if tree:
        tree.complete()
    return True


def _reused_tree(agent: Agent) -> ReusedTree | None:
    tree = getattr(agent.act, "tree", None)
    return tree if isinstance(tree, ReusedTree) else None


def _read(path: Path, source: Path | IO[bytes]) -> tuple[Entries, dict[str, Any]]:
    try:
        with zipfile.ZipFile(source) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        about = json.loads(entries["agent.json"])
        version = about["tabplan_agent"]
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, NotImplementedError):
        raise _damaged(path) from None
    if version != FORMAT:
        raise _unreadable(path, f"this agent has format {version}, and this release reads {FORMAT}", "upgrade tabplan")
    if entries.pop("sha256", None) != _digest(entries):
        raise _damaged(path)
    return entries, about


def _stored_spec(snapshot: Snapshot, folder: str, entries: Entries) -> dict[str, Any]:
    bundle = snapshot.bundles[folder]
    entries.update({f"{folder}/{name}": content for name, content in bundle.files.items()})
    return {"data": bundle.data, "limits": asdict(bundle.limits)}


def _restored_spec(stored: dict[str, Any], folder: str, entries: Entries, as_first_release: bool) -> Spec:
    """Any files of the spec go in a temporary folder, which lasts as long as the spec does."""

    def as_asked(spec: Spec) -> Spec:
        return Spec(spec.draft, replace(spec.files, reads_as_first_release=True)) if as_first_release else spec

    bundle = Bundle(stored["data"], _within(entries, folder), Limits(**stored["limits"]))
    if not bundle.files:
        return as_asked(loading.load_stored(bundle.data, limits=bundle.limits))
    with ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, scratch := mkdtemp(prefix="tabplan-"), ignore_errors=True)
        spec = as_asked(bundle.unpack(Path(scratch)))
        weakref.finalize(spec, cleanup.pop_all().close)
    return spec


def _stored_mdp(mdp: Mdp, snapshot: Snapshot, entries: Entries) -> dict[str, Any]:
    if mdp.spec and "mdp" in snapshot.bundles:
        at_step = next(start for start, phase in mdp.spec.whole.phases() if phase is mdp.spec)
        return {"spec": _stored_spec(snapshot, "mdp", entries), "at_step": at_step}
    if not mdp.can_list:
        return {"simulator": True}
    header, arrays = encode(mdp.table, compressed=True)
    entries.update({f"table/{_TABLE_NAMES.get(name, name)}.npy": _packed(array) for name, array in arrays.items()})
    return {"table": header.model_dump(exclude={"version", "notes", "measures"})}


def _restored_mdp(
    stored: dict[str, Any], entries: Entries, simulator: Mdp | None, as_first_release: bool
) -> Mdp | None:
    if "spec" in stored:
        return Mdp.from_spec(_restored_spec(stored["spec"], "mdp", entries, as_first_release), stored["at_step"])
    if "simulator" in stored:
        return simulator
    arrays = _arrays(entries, "table")
    arrays |= {name: arrays[stored_name] for name, stored_name in _TABLE_NAMES.items()}
    flags = {name: bool(stored["table"].get(name)) for name in ("must_end", "costs", "has_sink")}  # some files omit one
    try:
        return Mdp(Decoder(arrays, Place(), compressed=True).table(Header(**stored["table"] | flags)))
    except SpecError as error:
        raise ValueError(error) from None  # it is the agent's file that is damaged, not a spec


def _packed(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, repack_fields(array), allow_pickle=False)
    return buffer.getvalue()


def _arrays(entries: Entries, folder: str) -> Arrays:
    files = _within(entries, folder).items()
    return {name.removesuffix(".npy"): np.load(io.BytesIO(content), allow_pickle=False) for name, content in files}


def _within(entries: Entries, folder: str) -> Entries:
    return {name.removeprefix(f"{folder}/"): data for name, data in entries.items() if name.startswith(f"{folder}/")}


def _digest(entries: Entries) -> bytes:
    digests = [hashlib.sha256(part).digest() for name in sorted(entries) for part in (name.encode(), entries[name])]
    return hashlib.sha256(b"".join(digests)).hexdigest().encode()


def _damaged(path: Path) -> SpecError:
    return _unreadable(path, "this is not a saved agent, or it is damaged", "save it again with `agent.save`")


def _unreadable(path: Path, message: str, hint: str) -> SpecError:
    return file_error(path, "unreadable-agent", message, hint)
