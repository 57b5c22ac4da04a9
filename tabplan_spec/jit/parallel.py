"""Running a kernel on every core, each with a span of consecutive rows."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")
Spans = list[tuple[int, int]]

_WORK_FOR_A_THREAD = 150_000
"""Waking a thread takes about as long as this many multiplications."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(work_before: NDArray[np.integer]) -> Spans:
    """Rows cut into spans of equal work, given the work before each row and after the last. A small job is one span."""
    rows, work = len(work_before) - 1, int(work_before[-1])
    if work < 2 * _WORK_FOR_A_THREAD:
        return [(0, rows)]
    count = min(cores(), work // _WORK_FOR_A_THREAD)
    shares = (np.arange(1, count) * work // count).astype(work_before.dtype)
    return list(pairwise([0, *np.searchsorted(work_before, shares).tolist(), rows]))


def interruptibly(call: Callable[[], Result]) -> Result:
    """Wait for a long call into a library that cannot pause, in such a way that Ctrl-C ends the wait."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome.result()


class Threads:
    """Threads of one job, so that a host may run many jobs at once, or fork. They start when first needed."""

    _pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self._pool.shutdown(wait=False)

    def run(self, kernel: Callable[..., Result], over: Spans, *arguments: Any) -> list[Result]:
        """`kernel(*arguments, start, stop)` for each span. No span may read what another writes."""
        if len(over) == 1:
            return [kernel(*arguments, *over[0])]
        self._pool = self._pool or ThreadPoolExecutor(cores())
        others = [self._pool.submit(kernel, *arguments, *span) for span in over[1:]]
        results = [kernel(*arguments, *over[0])]
        for other, span in zip(others, over[1:], strict=True):  # on a busy machine a thread may not have begun
            results.append(kernel(*arguments, *span) if other.cancel() else other.result())
        return results
