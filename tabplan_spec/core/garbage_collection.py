"""Keeping Python's garbage collector away from objects that are made in bulk and live on."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For importing and compiling, whose many live objects the collector would go over again and again."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            if not gc.get_freeze_count():  # this pair makes them all old, so they wait for a full collection
                gc.freeze()
                gc.unfreeze()
            gc.enable()
