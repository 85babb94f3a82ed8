"""Saves a model with its Loader's position, and restores both."""

import json
import os
import re
import shutil
import tempfile
import warnings
from pathlib import Path
from typing import Any, Literal, NamedTuple

from feedline.core.descriptions import whole_number
from feedline.core.errors import SpecError
from feedline.core.extras import require
from feedline.loader import Loader
from feedline.loader.resume.progress import Progress

keras = require("keras", "keras")

_STATE = "loader.json"


class _Slot(NamedTuple):
    """One backup. It has a folder for each rank, which appears all at once."""

    steps: int
    epoch: int
    world: int

    @property
    def name(self) -> str:
        return f"step-{self.steps}-epoch-{self.epoch}-ranks-{self.world}"


class Backup(keras.callbacks.Callback):  # type: ignore[misc, name-defined]
    """Stands in for Keras's `BackupAndRestore`, and resumes with the very next batch.

    Args:
        loader: The Loader that `fit` gets through `dataset(loader)`.
        folder: A local folder, or a mounted one that all ranks share. It keeps the latest backup,
            also once training has ended.
        save_freq: The steps between backups. One is also made when an epoch ends or is stopped.
    """

    def __init__(
        self,
        loader: Loader,
        folder: str | os.PathLike[str],
        save_freq: int | Literal["epoch"] = "epoch",
    ) -> None:
        super().__init__()
        if "://" in os.fspath(folder):
            raise SpecError(f"expected a local or mounted folder; got {folder!r}")
        self._loader, self._folder = loader, Path(folder)
        self._every = None if save_freq == "epoch" else whole_number("save_freq", save_freq)
        self._pass: Progress | None = None
        self._epoch = self._steps = self._saved_at = self._in_epoch = self._in_pass = 0

    def on_train_begin(self, logs: Any = None) -> None:
        strategy = getattr(self.model, "distribute_strategy", None)
        if strategy and strategy.cluster_resolver and self._loader._ranks.world > 1:
            raise SpecError(
                "over several workers, tf.distribute cuts a batch into several steps, so Backup "
                "can't tell the position. Use Keras's BackupAndRestore at the ends of epochs"
            )
        self._pass, self._at_once = None, self.model.steps_per_execution
        if slot := self._latest():
            parts = self._parts(slot)
            self._loader.load_state_dict([json.loads((p / _STATE).read_text()) for p in parts])
            self._keras_backup(parts[0]).on_train_begin()
            self._steps = self._saved_at = slot.steps
        elif self._slots():
            message = "has no backup of all ranks, so training starts afresh. They must share it"
            warnings.warn(f"{self._folder} {message}", stacklevel=2)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch, self._in_epoch = epoch, 0

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._pass is not self._loader._progress:
            self._pass, self._in_pass = self._loader._progress, 0
        # Of several steps in one execution, the last may find no batch.
        taken = min(self._at_once, self._pass.steps - self._in_pass)
        if not (taken or self._pass.steps):
            raise SpecError("Backup's Loader has given no batch. Give fit() dataset(loader) of it")
        self._in_epoch, self._in_pass = self._in_epoch + taken, self._in_pass + taken
        self._steps += taken
        if self._every and self._steps - self._saved_at >= self._every and not self._is_over():
            self._save(self._epoch)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._save(epoch + (not self.model.stop_training or self._is_over()))

    def _state(self) -> dict[str, Any]:
        """After the batches that have been trained on. More may have been fetched."""
        if not (begun := self._pass):
            return self._loader.state_dict()
        return self._loader._state_of(begun, self._in_pass, begun.epoch == begun.last_epoch)

    def _is_over(self) -> bool:
        last = self._pass.last_epoch if self._pass else None
        is_used_up = last is not None and self._state()["epoch"] > last
        return is_used_up or self._in_epoch >= (self.params.get("steps") or float("inf"))

    def _save(self, epoch: int) -> None:
        state = self._state()
        slot = _Slot(self._steps, epoch, state["world_size"])
        part = self._parts(slot)[state["rank"]]
        part.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            # Every process saves the model, as they may have to gather it together.
            made, unused = Path(scratch, "made"), Path(scratch, "unused")
            made.mkdir()
            self._keras_backup(unused if state["rank"] else made).on_epoch_end(epoch - 1)
            (made / _STATE).write_text(json.dumps(state))
            try:
                made.rename(part)
            except OSError:
                # A replica may have saved this backup, or a later one, which is as good.
                if not (part.exists() or slot < (self._latest() or slot)):
                    raise
        self._saved_at, latest = self._steps, self._latest()
        for old in self._slots():
            if latest and old < latest:
                shutil.rmtree(self._folder / old.name, ignore_errors=True)

    def _keras_backup(self, folder: Path) -> Any:
        """Keras's callback saves the weights and the optimizer, and sets `fit`'s first epoch."""
        backup = keras.callbacks.BackupAndRestore(str(folder))
        backup.set_model(self.model)
        return backup

    def _slots(self) -> list[_Slot]:
        names = (path.name for path in self._folder.glob("step-*"))
        found = (re.fullmatch(r"step-(\d+)-epoch-(\d+)-ranks-(\d+)", name) for name in names)
        return [_Slot(*map(int, match.groups())) for match in found if match]

    def _parts(self, slot: _Slot) -> list[Path]:
        return [self._folder / slot.name / f"rank-{rank}" for rank in range(slot.world)]

    def _latest(self) -> _Slot | None:
        whole = (slot for slot in self._slots() if all(map(Path.exists, self._parts(slot))))
        return max(whole, default=None)
