"""The errors that feedline raises."""

from functools import partial
from typing import Any

DAMAGE_REMEDY = "Replace the file, or skip what is damaged with on_error="


class Error(Exception):
    """The base of feedline's errors."""


class SpecError(Error, ValueError):
    """A description, an argument or a saved state is wrong."""


class DataError(Error, ValueError):
    """The data is damaged, or is not what the description expects.

    Each argument is an attribute too. A place that is not known is None.

    Args:
        reason: What is wrong, and what to do about it.
        path: The file.
        record: The record's number from 0: in the file if `path` is known, else in the batch.
        offset: The record's first byte, counted after decompression.
        feature: The feature or column.
    """

    def __init__(
        self,
        reason: str,
        *,
        path: str | None = None,
        record: int | None = None,
        offset: int | None = None,
        feature: str | None = None,
    ) -> None:
        self.reason = reason
        self.path = path
        self.record = record
        self.offset = offset
        self.feature = feature
        parts = [
            path,
            None if record is None else f"record {record}",
            None if offset is None else f"byte offset {offset}",
            None if feature is None else f"feature {feature!r}",
        ]
        place = ", ".join(part for part in parts if part)
        super().__init__(f"{place}: {reason}" if place else reason)

    def _place(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("path", "record", "offset", "feature")}

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(DataError, **self._place()), (self.reason,)


def relocated(error: DataError, **place: Any) -> DataError:
    """The same error, told by a caller that knows more about where it lies."""
    return DataError(place.pop("reason", error.reason), **(error._place() | place))


class MissingExtraError(Error, ImportError):
    """An optional dependency is not installed."""


class StorageError(Error, OSError):
    """A file could not be reached. This says nothing about its content, so it is never skipped."""


class DataWarning(UserWarning):
    """Rows were skipped or dropped as asked, or the data is probably not what was meant."""
