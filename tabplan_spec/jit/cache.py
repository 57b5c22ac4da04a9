"""The cache of machine code on disk, with one file for each kernel and set of argument types.

Numba's own cache notices edits only in the kernel's file, so a changed callee would run stale; and its
shared index lets two processes that compile at once take each other's code. Here a file is keyed on the kernel's
module, those of the parts that it is given, and all that they import. Other code is reached by its address.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba import types
from numba.core import compiler, serialize, sigutils

_CHECKSUM_SIZE = 4
_PACKAGE = __name__.partition(".")[0]
# Only unindented imports count. A kernel cannot import, and what is imported for type checking never runs.
_IMPORT = re.compile(r"\n(?:from (\S+) import (\([^)]*|.*)|import ([\w.]+))")


def cache_folder() -> Path:
    return Path(os.environ.get("TABPLAN_CACHE") or platformdirs.user_cache_dir("tabplan"))


def cache_file(module: str, variant: str, codegen: Any, arguments: Iterable[Any] = ()) -> Path:
    """The file for one variant of the code that `module` makes, for arguments of these Numba types."""
    # A plain function may be compiled from another module, and then its own does not import the compiler.
    source = _source_digest(frozenset({module, f"{__package__}.decorators", *_modules_of_parts(arguments)}))
    libraries = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    toolchain = (libraries, numba.config.BOUNDSCHECK, codegen.magic_tuple())
    key = hashlib.sha256(repr((source, toolchain, variant)).encode()).hexdigest()[:32]
    return cache_folder() / f"{module}-{key}.kernel"


def read_cached(file: Path) -> Any:
    """None unless the entry is just as it was written: damaged machine code would crash the process."""
    try:
        entry = file.read_bytes()
    except OSError:
        return None
    content, checksum = entry[:-_CHECKSUM_SIZE], entry[-_CHECKSUM_SIZE:]
    return pickle.loads(content) if checksum == _checksum(file, content) else None


def write_cached(file: Path, payload: Any) -> None:
    draft, content = file.with_suffix(f".{uuid.uuid4().hex}"), serialize.dumps(payload)
    with contextlib.suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            draft.write_bytes(content + _checksum(file, content))
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def _checksum(file: Path, content: bytes) -> bytes:
    """It covers the file's name, so that one entry cannot pass for another."""
    return zlib.crc32(content, zlib.crc32(file.name.encode())).to_bytes(_CHECKSUM_SIZE)


class KernelCache:
    """Stands in for a dispatcher's `numba.core.caching.Cache`. Where nothing can be written, kernels run uncached."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__qualname__

    def holds(self, signature: Any, context: Any) -> bool:
        return self._file(signature, context.codegen()).exists()

    def load_overload(self, signature: Any, context: Any) -> Any:
        payload = read_cached(self._file(signature, context.codegen()))
        return payload and compiler.CompileResult._rebuild(context, *payload, referenced_envs=())

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:
            # Callees touch no Python objects, so their environments are left out: each would import its module.
            *payload, _environments = compiled._reduce()
            write_cached(self._file(signature, compiled.codegen), payload)

    def _file(self, signature: Any, codegen: Any) -> Path:
        arguments, _ = sigutils.normalize_signature(signature)
        return cache_file(self._module, f"{self._name}{signature}", codegen, arguments)


def _modules_of_parts(kinds: Iterable[Any]) -> Iterator[str]:
    """Where the NamedTuples among these Numba types are defined. A kernel calls their methods without an import."""
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple):
            yield from (cls.__module__ for cls in kind.instance_class.__mro__ if cls not in (tuple, object))
        if isinstance(kind, types.BaseTuple):
            yield from _modules_of_parts(kind.types)


@functools.cache
def _source_digest(modules: frozenset[str]) -> str:
    """A digest of these modules, and of each module of the package that they import, directly or not."""
    digests: dict[str, bytes] = {}
    waiting = list(modules)
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = _read(name)
            waiting += imported
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()


@functools.cache
def _read(name: str) -> tuple[bytes, list[str]]:
    """A module's digest, and the modules of the package that it imports, all of which Python has loaded by now."""
    module = sys.modules.get(name)
    if module is None or not getattr(module, "__file__", None):
        return b"", []
    source, named = Path(str(module.__file__)).read_bytes(), []
    for origin, members, whole in _IMPORT.findall("\n" + source.decode()):
        origin = resolve_name(origin or whole, module.__package__)
        if origin.partition(".")[0] == _PACKAGE:
            named += [origin, *(f"{origin}.{member}" for member in re.findall(r"\w+", members))]
    return hashlib.sha256(source).digest(), [each for each in named if each in sys.modules]
