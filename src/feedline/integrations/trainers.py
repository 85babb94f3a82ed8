"""What Lightning and the Hugging Face Trainer need to resume in the middle of an epoch."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from feedline.loader import Loader

__all__ = ["LightningLoader", "Skipping"]


class LightningLoader:
    """A Loader of one epoch, as Lightning expects it.

    Its length stays that of a whole epoch after a state is loaded, it follows Lightning's epochs,
    and its state leaves out the batch that Lightning fetches ahead where there is no length.

    Args:
        loader: The Loader to wrap.
    """

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._epoch: int | None = None
        self._fetched: int | None = None

    @property
    def _length(self) -> int | None:
        """Worked out each time, since Lightning may start its ranks after this is made."""
        self._loader._notice_ranks()
        with contextlib.suppress(TypeError):
            return self._loader._steps_of(self._loader._whole_progress())
        return None

    @property
    def sampler(self) -> "LightningLoader":
        """This is where Lightning looks for `set_epoch`."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Lightning has already begun the first epoch's iterator, so this affects the next.

        Args:
            epoch: The epoch's number, from 0.
        """
        self._epoch = epoch

    def __len__(self) -> int:
        if (length := self._length) is None:
            raise TypeError("the Loader has no length")
        return length

    def __iter__(self) -> Iterator[Any]:
        if self._epoch is not None:
            self._loader.set_epoch(self._epoch)
        self._fetched = None
        return self._counted(iter(self._loader))

    def _counted(self, batches: Iterator[Any]) -> Iterator[Any]:
        for fetched, batch in enumerate(batches, 1):
            self._fetched = fetched
            yield batch
        self._fetched = None

    def state_dict(self) -> dict[str, Any]:
        """The states of all ranks, since Lightning stores only what the first one gives."""
        ahead = self._length is None and self._fetched
        return {"ranks": self._loader._states_of_all((self._fetched or 0) - 1 if ahead else None)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Makes the next `iter()` go on from a saved position.

        Args:
            state: What `state_dict` gave.
        """
        self._epoch = None
        self._loader.load_state_dict(state["ranks"])
        if self._length and not len(self._loader):
            self._loader.set_epoch(state["ranks"][0]["epoch"] + 1)


@dataclass(frozen=True)
class Skipping:
    """A Loader without its first batches, for the Trainer's `get_resumed_dataloader`.

    Args:
        loader: The Loader to wrap.
        batches: How many batches to leave out.
    """

    loader: Loader
    batches: int

    def set_epoch(self, epoch: int) -> None:
        """Sets the Loader's epoch.

        Args:
            epoch: The epoch's number, from 0.
        """
        self.loader.set_epoch(epoch)

    def __iter__(self) -> Iterator[Any]:
        return itertools.islice(self.loader, self.batches, None)
