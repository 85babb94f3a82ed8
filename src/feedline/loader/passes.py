"""A Loader's passes for Keras and tf.data, which begin some that they don't finish."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from feedline.core.errors import SpecError
from feedline.loader.assembly import ROW_MASK
from feedline.loader.resume.progress import Progress

if TYPE_CHECKING:
    from feedline.loader.loader import Loader

NO_LIMIT = 2**31 - 1
"""A length that no epoch reaches. Told none, Keras cuts every epoch to that of the first."""


class Passes:
    """A pass that is given up within its first epoch is taken back, so a loaded state is kept."""

    def __init__(self, loader: "Loader[Any]", length: int | None) -> None:
        """A trainer that knows the `length` doesn't ask for more."""
        self._loader, self._length = loader, length
        self._unfinished: Progress | None = None

    def __iter__(self) -> Iterator[Any]:
        refuse_sharding_again(self._loader)
        self._take_back()
        batches = iter(self._loader)
        self._unfinished = self._loader._progress
        for number, batch in enumerate(batches, 1):
            if number == self._length:
                self._unfinished = None
            yield batch
        self._unfinished = None

    def _take_back(self) -> None:
        progress, self._unfinished = self._unfinished, None
        if progress is self._loader._progress and progress.epoch == progress.start.epoch:
            self._loader._restart(progress)


def dataset_for_fit(loader: "Loader[Any]") -> Any:
    from feedline.tensors.backends.tensorflow import may_split_batches

    loader._notice_ranks()
    steps = None if loader._ranks.world > 1 and may_split_batches() else loader._whole_steps()
    is_resumed = loader._next_progress().start.step > 0
    return tf_dataset(loader, NO_LIMIT if steps is None and is_resumed else steps)


def tf_dataset(loader: "Loader[Any]", steps: int | None) -> Any:
    from feedline.tensors.backends.tensorflow import as_dataset

    prefetcher = loader._setups.own.prefetcher
    # A function may change the rows.
    varies = loader._finisher.changes_batches or prefetcher.budget
    is_fixed = prefetcher.tail == "drop" and not varies
    if is_fixed and ROW_MASK not in loader._assembler.outputs:
        del (empty := loader._padding(loader.batch_size))[ROW_MASK]
    else:
        empty = loader._padding(prefetcher.full_rows)
    passes, is_sharded = Passes(loader, steps), loader._ranks.world > 1
    return as_dataset(passes.__iter__, loader._finisher(empty), steps=steps, is_sharded=is_sharded)


def refuse_sharding_again(loader: "Loader[Any]") -> None:
    spread = getattr(sys.modules.get("keras"), "distribution", None)
    shards = spread and getattr(spread.distribution(), "auto_shard_dataset", False)
    if shards and loader._ranks.world > 1:
        raise SpecError(
            "the Loader has sharded the rows, and Keras would shard them again. "
            "Give the distribution auto_shard_dataset=False"
        )
