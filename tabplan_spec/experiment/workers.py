"""Who makes the pieces: this machine's threads, or a Dask cluster. Both hand back standard futures."""

from __future__ import annotations

from concurrent.futures import Future
from typing import NamedTuple, Protocol

from tabplan_spec.experiment.bench import Bench, OnPause
from tabplan_spec.experiment.sample import Sample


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
