"""The executor that makes runs on a Dask cluster. Dask repeats whatever a lost worker was doing."""

import tempfile
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from tabplan_spec.core.problems import Place, SpecError
from tabplan_spec.core.version import __version__
from tabplan_spec.experiment.executor import Executor, OnProgress, RunnerPool, Task
from tabplan_spec.experiment.sample import Sample
from tabplan_spec.interpreter.bundle import Bundle


class DaskExecutor(Executor):
    def __init__(self, cluster: Any) -> None:
        """`cluster` is a Dask client, which is left open, or whatever a client can be made from, such as an address."""
        self._client = _client_for(cluster)
        self._owns_client, self._executor = self._client is not cluster, self._client.get_executor(pure=False)
        self._sent: dict[RunnerPool, Any] = {}

    @property
    def workers(self) -> int:
        return sum(self._threads_by_worker().values())

    def submit(self, task: Task, on_progress: OnProgress) -> Future[Sample]:
        future: Future[Sample] = self._executor.submit(RemotePool.run, self._remote(task.pool), task.label, task.runs)
        return future

    def shutdown(self) -> None:
        self._executor.shutdown(wait=False)
        self._sent.clear()
        if self._owns_client:
            self._client.close()

    def result(self, task: Task, future: Future[Sample]) -> Sample:
        try:
            return future.result()
        except SpecError as error:
            raise _located(error, task) from error
        except Exception as error:
            raise _cluster_failed(error) from error

    def warm_up(self, pool: RunnerPool, labels: Sequence[str]) -> list[Future[None]]:
        """Nobody reads these futures' results: a failure will show again in the runs."""
        return [
            self._client.submit(
                RemotePool.compile, self._remote(pool), label, workers=worker, allow_other_workers=True, pure=False
            )
            for label in labels
            for worker in self._threads_by_worker()
        ]

    def release(self, pool: RunnerPool) -> None:
        self._sent.pop(pool, None)

    def _threads_by_worker(self) -> dict[str, int]:
        try:
            return dict(self._client.nthreads())
        except Exception as error:
            raise _cluster_failed(error) from error

    def _remote(self, pool: RunnerPool) -> Any:
        """Dask's future of a `RemotePool` with the same spec, which is sent once."""
        if pool not in self._sent:
            # As a task, not scattered data: Dask's scheduler keeps it, so it outlives the workers that hold it.
            remote = RemotePool(Bundle.of(pool.spec), __version__)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent[pool] = self._client.submit(_identity, remote, pure=False)
        return self._sent[pool]


class RemotePool:
    """A runner pool as it is sent to a worker: a spec with its files, which the worker unpacks when first asked."""

    def __init__(self, bundle: Bundle, release: str) -> None:
        self._bundle, self._release, self._unpacking = bundle, release, threading.Lock()
        self._pool: RunnerPool | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return RemotePool, (self._bundle, self._release)

    def compile(self, label: str) -> None:
        with self._unpacked().runner(label) as runner:
            runner.compile()

    def run(self, label: str, runs: range) -> Sample:
        return self._unpacked().run(label, runs)

    def _unpacked(self) -> RunnerPool:
        with self._unpacking:
            if self._pool is None:
                if __version__ != self._release:
                    raise RuntimeError(f"a worker has tabplan {__version__}, not {self._release}: runs may differ")
                self._folder = tempfile.TemporaryDirectory(prefix="tabplan-")  # removed when this is forgotten
                self._pool = RunnerPool(self._bundle.unpack(Path(self._folder.name)))
            return self._pool


def _identity(pool: RemotePool) -> RemotePool:
    return pool


def _client_for(cluster: Any) -> Any:
    try:
        from distributed import Client
    except ImportError:
        hint = "install it with `pip install 'tabplan-spec[dask]'`"
        raise Place().error("missing-extra", "running on a cluster needs Dask", hint) from None
    if isinstance(cluster, Client):
        return cluster
    try:
        if cluster == "":  # for which Dask would start a cluster of its own
            raise ValueError("the address is empty")
        return Client(cluster, set_as_default=False, timeout=10)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        hint = "give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786"
        raise Place().error("no-cluster", f"cannot reach a Dask scheduler: {error}", hint) from None


def _located(error: SpecError, task: Task) -> SpecError:
    """A worker does not know the spec's lines, so the task is run here too: for its error, never for its result."""
    reason = "; ".join(problem.message for problem in error.problems)
    try:
        task.pool.run(task.label, task.runs)
    except SpecError as own:
        if own.problems[0].code == error.problems[0].code:
            return own
    message = f"a worker failed on `{task.label}` in a way that this machine does not: {reason}"
    hint = "give each worker the packages and environments that this machine has; with --out, no finished run is lost"
    return Place().error("cluster-failed", message, hint)


def _cluster_failed(error: Exception) -> SpecError:
    hint = "check that the scheduler runs and that each worker has this release; with --out, no finished run is lost"
    return Place().error("cluster-failed", f"the cluster failed: {str(error) or type(error).__name__}", hint)
