"""Who makes the pieces: this machine's threads, or a Dask cluster. Both hand back standard futures."""

from __future__ import annotations

import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import closing, contextmanager
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol, TypeVar

from tabplan_spec.experiment.bench import Bench, OnPause, Parcel
from tabplan_spec.experiment.sample import Sample
from tabplan_spec.interpreter.runner import curves_asked
from tabplan_spec.problems import Place, SpecError

Result = TypeVar("Result")
_PAUSES_TO_JUDGE = 8
_BRIEF, _BRIEF_WITH_CURVES = 50e-6, 1e-3
"""Seconds between pauses under which most of the time is Python's. An exact curve takes many small calls."""
_CONNECTING: dict[str, Any] = {"set_as_default": False, "timeout": 10}


class Piece(NamedTuple):
    bench: Bench
    label: str
    runs: range


class Workers(Protocol):
    @property
    def width(self) -> int:
        """How many pieces can be made at once. A cluster may have no workers for a while."""

    def start(self, piece: Piece, on_pause: OnPause) -> Future[Sample]: ...

    def finish(self, piece: Piece, future: Future[Sample]) -> Sample:
        """The outcome of a future that is done."""

    def release(self, bench: Bench) -> None:
        """No more pieces of this bench will come."""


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


class Cluster:
    """Dask makes again whatever a lost worker was making."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._parcels: dict[Bench, Any] = {}

    @property
    def width(self) -> int:
        return sum(self._threads_by_worker().values())

    def compile(self, bench: Bench, label: str) -> list[Any]:
        """Have each worker compile, so that it is not counted as running. A failure will show in the runs."""
        return [
            self._client.submit(
                Parcel.compile, self._parcel(bench), label, workers=worker, allow_other_workers=True, pure=False
            )
            for worker in self._threads_by_worker()
        ]

    def start(self, piece: Piece, on_pause: OnPause) -> Future[Sample]:
        future: Future[Sample] = self._executor.submit(Parcel.make, self._parcel(piece.bench), piece.label, piece.runs)
        return future

    def finish(self, piece: Piece, future: Future[Sample]) -> Sample:
        try:
            return future.result()
        except SpecError:
            return piece.bench.make(piece.label, piece.runs)  # to fail here, where the spec's lines are known
        except Exception as error:
            raise _cluster_failed(error) from error

    def release(self, bench: Bench) -> None:
        self._parcels.pop(bench, None)

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._parcels.clear()

    def _threads_by_worker(self) -> dict[str, int]:
        try:
            return dict(self._client.nthreads())
        except Exception as error:
            raise _cluster_failed(error) from error

    def _parcel(self, bench: Bench) -> Any:
        if bench not in self._parcels:
            # As a task, not scattered data: the scheduler keeps it, so it outlives the workers that hold it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._parcels[bench] = self._client.submit(_parcel, Parcel.of(bench.spec), pure=False)
        return self._parcels[bench]


def _cluster_failed(error: Exception) -> SpecError:
    hint = "check that the scheduler runs and that each worker has this release; with --out, no finished run is lost"
    return Place().error("cluster-failed", f"the cluster failed: {str(error) or type(error).__name__}", hint)


def _parcel(parcel: Parcel) -> Parcel:
    return parcel


@contextmanager
def connected(cluster: Any) -> Iterator[Cluster]:
    """`cluster` is a Dask client, which is left open, or whatever a client can be made from, such as an address."""
    try:
        from distributed import Client
    except ImportError:
        hint = "install it with `pip install 'tabplan-spec[dask]'`"
        raise Place().error("missing-extra", "running on a cluster needs Dask", hint) from None
    try:
        if cluster == "":  # for which Dask would start a cluster of its own
            raise ValueError("the address is empty")
        client = cluster if isinstance(cluster, Client) else Client(cluster, **_CONNECTING)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        hint = "give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786"
        raise Place().error("no-cluster", f"cannot reach a Dask scheduler: {error}", hint) from None
    workers = Cluster(client)
    try:
        yield workers
    finally:
        workers.close()
        if client is not cluster:
            client.close()  # type: ignore[no-untyped-call]
