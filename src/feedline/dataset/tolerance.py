"""What to do about records that can't be read."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from feedline.core.choices import OnError
from feedline.core.descriptions import one_of, whole_number
from feedline.core.errors import DataError, DataWarning, relocated


@dataclass(frozen=True)
class Tolerance:
    on_error: str = "raise"
    max_errors: int | None = 100

    def __post_init__(self) -> None:
        one_of("on_error", self.on_error, get_args(OnError))
        if self.max_errors is not None:
            whole_number("max_errors", self.max_errors, 0)

    @property
    def skips(self) -> bool:
        return self.on_error != "raise"

    def check(self, faults: Sequence[DataError], earlier: int) -> None:
        """Raises unless these faults may be skipped, after `earlier` others in the same pass."""
        if faults and not self.skips:
            raise faults[0]
        if faults and self.max_errors is not None and earlier + len(faults) > self.max_errors:
            fault = faults[max(self.max_errors - earlier, 0)]
            budget = f"That makes more than max_errors={self.max_errors}; raise it to skip more"
            raise relocated(fault, reason=f"{fault.reason}. {budget}")


def warn_of_skips(faults: Sequence[DataError]) -> None:
    if faults:
        message = f"skipped data at {len(faults)} place(s). The first is {faults[0]}"
        warnings.warn(message, DataWarning, stacklevel=3)
