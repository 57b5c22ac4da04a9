"""Machine code on disk, one file for each kernel and set of argument types.

Numba's own cache notices edits only in the kernel's file, so a changed callee would run stale; and its
shared index lets two processes that compile at once take each other's code.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import compiler, serialize

_PACKAGE = Path(__file__).parent.parent


def cache_folder() -> Path:
    return Path(os.environ.get("TABPLAN_CACHE") or platformdirs.user_cache_dir("tabplan"))


@functools.cache
def source_digest(subpackage: str) -> str:
    """A digest of all the source that a kernel of `subpackage` can reach."""
    files = sorted({*(_PACKAGE / "compiled").rglob("*.py"), *(_PACKAGE / subpackage).rglob("*.py")})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def cache_file(name: str, variant: str, codegen: Any) -> Path:
    """The file for one variant of the code that the module or function `name` makes."""
    toolchain = (sys.version, numba.__version__, numba.config.BOUNDSCHECK, codegen.magic_tuple())
    key = hashlib.sha256(repr((source_digest(name.split(".")[1]), toolchain, variant)).encode()).hexdigest()[:32]
    return cache_folder() / f"{name}-{key}.kernel"


def read_cached(file: Path) -> Any:
    try:
        return pickle.loads(file.read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        return None


def write_cached(file: Path, payload: Any) -> None:
    draft = file.with_suffix(f".{uuid.uuid4().hex}")
    with contextlib.suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_bytes(serialize.dumps(payload))
        draft.replace(file)


class KernelCache:
    """Stands in for a dispatcher's `numba.core.caching.Cache`. Where nothing can be written, kernels run uncached."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"

    @property
    def cache_path(self) -> Path:
        return cache_folder()

    def holds(self, signature: Any, context: Any) -> bool:
        return cache_file(self._name, str(signature), context.codegen()).exists()

    def load_overload(self, signature: Any, context: Any) -> Any:
        payload = read_cached(cache_file(self._name, str(signature), context.codegen()))
        return payload and compiler.CompileResult._rebuild(context, *payload)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:
            write_cached(cache_file(self._name, str(signature), compiled.codegen), compiled._reduce())
