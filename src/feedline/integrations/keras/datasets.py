"""A Loader as a kind of input that Keras takes."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from feedline.core.errors import SpecError
from feedline.core.extras import require
from feedline.loader import Loader
from feedline.loader.passes import NO_LIMIT, refuse_sharding_again, tf_dataset
from feedline.loader.resume.progress import Progress
from feedline.tensors.containers.arrays import KeyedArray, RaggedArray, SparseArray, StackedArray

keras = require("keras", "keras")


def dataset(loader: Loader) -> Any:
    """The input of `fit`, `evaluate` or `predict`. TensorFlow is needed only if Keras runs on it.

    Args:
        loader: Each epoch is one `iter()` of it. An endless one needs `steps_per_epoch`.
    """
    loader._notice_ranks()
    if keras.backend.backend() == "tensorflow":
        return tf_dataset(loader, None if loader._is_endless else loader._whole_steps() or NO_LIMIT)
    return _InOrder(loader)


class _InOrder(keras.utils.PyDataset):  # type: ignore[misc, name-defined]
    """Gives the Loader's next batch, whichever number Keras asks for.

    Keras reads `num_batches` whenever it starts afresh. As an epoch begins, that is how many
    batches it will ask for; at any other time, it is the most that it allows an epoch.
    """

    def __init__(self, loader: Loader) -> None:
        super().__init__()
        refuse_sharding_again(loader)
        if loader._setups.grows and not loader._is_endless:
            raise SpecError(
                "Keras needs the length of an epoch, which growing data doesn't have. "
                "Give the Loader epochs=None, and fit() steps_per_epoch"
            )
        self._loader = loader
        self._batches: Iterator[Any] = iter(())
        self._pass: Progress | None = None
        self._counted: dict[Any, int] = {}
        self._is_beginning = False
        self._left = self._most = None if loader._is_endless else self._most_steps()

    def on_epoch_begin(self) -> None:
        self._is_beginning = True

    def on_epoch_end(self) -> None:
        self._is_beginning = False
        if self._pass and self._pass.ended:
            self._pass = None

    @property
    def num_batches(self) -> int | None:
        self._take_back()
        if self._most is None or not self._is_beginning:
            return self._most
        if not (left := self._steps_left()):  # The state is from the very end of an epoch.
            self._loader.set_epoch(self._loader._next_progress().epoch + 1)
            left = self._steps_left()
        if left > self._most:
            raise SpecError(
                f"an epoch has {left} steps, and Keras would end it after {self._most}. "
                "Give the Loader epochs=None, and fit() steps_per_epoch"
            )
        self._left = left
        return left

    def __getitem__(self, index: int) -> Any:
        self._is_beginning = False
        if not self._pass:
            self._batches, self._pass = iter(self._loader), self._loader._progress
        batch = next(self._batches, None)
        if batch is None:  # Only Keras's first look can find nothing left, and any batch serves it.
            self._loader.set_epoch(self._loader._progress.epoch)
            self._pass = None
            return self[index]
        if self._pass.steps == self._left:
            next(self._batches, None)  # Which ends the epoch, as Keras will ask for no more.
        return _plain(batch)

    def _take_back(self) -> None:
        """Keras looks at a batch to build the model, and then starts again."""
        begun, self._pass = self._pass, None
        if begun is self._loader._progress:
            was_a_look = begun.steps == 1 and self._most != 1
            if was_a_look or begun.epoch == begun.start.epoch:
                self._loader._restart(begun)

    def _most_steps(self) -> int:
        if (steps := self._loader._whole_steps()) is not None:
            return _at_least_one(steps)
        steps = self._count(self._loader._whole_progress())
        return _at_least_one(steps) + steps // 10 + 8  # Other epochs may have a few more.

    def _steps_left(self) -> int:
        try:
            return len(self._loader)
        except TypeError:
            return self._count(self._loader._next_progress())

    def _count(self, progress: Progress) -> int:
        """Goes through the batches, if nothing else tells how many there are."""
        loader, key = self._loader, (progress.start, progress.last_epoch)
        if key not in self._counted:
            upcoming = loader._next_progress()
            loader._restart(progress)
            try:
                self._counted = {key: sum(1 for _ in loader)}
            finally:
                loader._restart(upcoming)
        return self._counted[key]


def _at_least_one(steps: int) -> int:
    if not steps:
        raise SpecError("the Loader has no batch: no rows, or with tail='drop' too few for one")
    return steps


def _plain(element: Any) -> Any:
    """Tuples and dicts of arrays, which is all that Keras carries."""
    if isinstance(element, tuple | list):
        return tuple(map(_plain, element))
    if isinstance(element, StackedArray):
        return element.values
    if isinstance(element, RaggedArray | SparseArray):
        element = {one.name: getattr(element, one.name) for one in dataclasses.fields(element)}
    if isinstance(element, KeyedArray):
        element = {name: getattr(element, name) for name in ("values", "lengths", "weights")}
    if isinstance(element, Mapping):
        return {name: _plain(part) for name, part in element.items() if part is not None}
    return element
