"""What a Loader has done so far."""

import threading
from collections.abc import Iterable
from typing import Any

from feedline.core.errors import DataError
from feedline.dataset.running.piece import Piece
from feedline.storage.traffic import Traffic

_COUNTS = ("steps", "rows_read", "rows_filtered", "rows_delivered", "rows_dropped")
_STAGES = ("plan", "read", "decode", "steps", "check", "assemble", "wait", "agree")


class Report:
    """Any thread may add to it."""

    def __init__(self) -> None:
        self._totals = dict.fromkeys(_COUNTS, 0)
        self._seconds = dict.fromkeys(_STAGES, 0.0)
        self._skipped: dict[tuple[str | None, int | None], DataError] = {}
        self._told = 0
        self.traffic = Traffic()
        self._lock = threading.RLock()  # A signal handler may ask for the report at any point.

    def newly_skipped(self) -> list[DataError]:
        """The places that have been added since the last call."""
        with self._lock:
            told, self._told = self._told, len(self._skipped)
            return list(self._skipped.values())[told:]

    def count(self, name: str, amount: int) -> None:
        with self._lock:
            self._totals[name] += amount

    def add_step(self, rows: int) -> None:
        with self._lock:
            self._totals["steps"] += 1
            self._totals["rows_delivered"] += rows

    def spend(self, stage: str, seconds: float) -> None:
        with self._lock:
            self._seconds[stage] += seconds

    def add_pieces(self, pieces: Iterable[Piece[Any]]) -> None:
        with self._lock:
            for piece in pieces:
                self._totals["rows_read"] += piece.decoded
                self._totals["rows_filtered"] += max(piece.decoded - piece.count, 0)
                for stage, seconds in piece.seconds.items():
                    self._seconds[stage] += seconds

    def add_skipped(self, faults: Iterable[DataError]) -> None:
        with self._lock:
            self._skipped.update(((fault.path, fault.record), fault) for fault in faults)

    def to_dict(self) -> dict[str, Any]:
        fields = ("path", "record", "offset", "feature", "reason")
        with self._lock:
            skipped = [{n: getattr(fault, n) for n in fields} for fault in self._skipped.values()]
            traffic = {"requests": self.traffic.requests, "bytes_read": self.traffic.bytes}
            return {**self._totals, **traffic, "skipped": skipped, "seconds": dict(self._seconds)}
