"""Workers that are threads of this process."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import closing
from queue import SimpleQueue
from typing import Any, TypeVar

from tabplan_spec.experiment.bench import Bench, OnPause
from tabplan_spec.experiment.sample import Sample
from tabplan_spec.experiment.workers import Piece
from tabplan_spec.interpreter.runner import curves_asked

Result = TypeVar("Result")
_PAUSES_TO_JUDGE = 8
_BRIEF, _BRIEF_WITH_CURVES = 50e-6, 1e-3
"""Seconds between pauses under which most of the time is Python's. An exact curve takes many small calls."""


class Threads:
    """Daemon threads: unlike those of ThreadPoolExecutor, one that is deep in compiled code holds up no Ctrl-C."""

    def __init__(self, width: int) -> None:
        self.width, self._started, self._is_closed = width, 0, False
        self._floor = _Floor()
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()

    def call(self, task: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._tasks.put((future, task))
        if self._started < self.width:
            self._started += 1
            threading.Thread(target=self._serve, name="tabplan", daemon=True).start()
        return future

    def start(self, piece: Piece, on_pause: OnPause) -> Future[Sample]:
        return self.call(lambda: self._make(piece, on_pause))

    def finish(self, piece: Piece, future: Future[Sample]) -> Sample:
        return future.result()

    def release(self, bench: Bench) -> None:
        pass

    def check_open(self) -> None:
        """For a long task to call now and then, so that it ends once nobody waits for it."""
        if self._is_closed:
            raise CancelledError

    def close(self) -> None:
        self._is_closed = True
        for _ in range(self._started):
            self._tasks.put(None)

    def _make(self, piece: Piece, on_pause: OnPause) -> Sample:
        with closing(_Turn(self._floor, piece)) as turn:

            def pause(done: float) -> None:
                self.check_open()
                turn.note_pause()
                on_pause(done)

            return piece.bench.make(piece.label, piece.runs, pause)

    def _serve(self) -> None:
        while (item := self._tasks.get()) and not self._is_closed:
            future, task = item
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(task())
                except BaseException as error:
                    future.set_exception(error)


class _Floor:
    """Arms that are found to spend their time in Python make one piece at a time.

    Two threads that pass the GIL back and forth every few microseconds take more than twice as long as one alone.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.needed_by: set[tuple[Bench, str]] = set()


class _Turn:
    """One piece's claim on the floor."""

    def __init__(self, floor: _Floor, piece: Piece) -> None:
        self._floor, self._arm = floor, (piece.bench, piece.label)
        self._brief = _BRIEF_WITH_CURVES if curves_asked(piece.bench.spec.experiment) else _BRIEF
        self._is_held = self._arm in floor.needed_by and floor.lock.acquire()
        self._pauses, self._since = 0, time.thread_time()

    def note_pause(self) -> None:
        self._pauses += 1
        if self._pauses == _PAUSES_TO_JUDGE and not self._is_held:
            if time.thread_time() - self._since < _PAUSES_TO_JUDGE * self._brief:
                self._floor.needed_by.add(self._arm)
                self._is_held = self._floor.lock.acquire()
            self._pauses, self._since = 0, time.thread_time()

    def close(self) -> None:
        if self._is_held:
            self._floor.lock.release()
