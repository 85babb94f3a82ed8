"""Moves many arrays to a PyTorch device in one copy, since each copy has a high fixed cost."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from feedline.core.extras import require
from feedline.tensors.collate.dtypes import Array

torch = require("torch", "torch")

_ALIGNMENT = 256  # That of CUDA's own allocations.


class Packer:
    def __init__(self, device: Any) -> None:
        self.device = device
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def move(self, arrays: Sequence[Array]) -> list[Any]:
        """Tensors that share one buffer on the device. The copy is complete on return."""
        sizes = (-(-array.nbytes // _ALIGNMENT) * _ALIGNMENT for array in arrays)
        *starts, total = accumulate(sizes, initial=0)
        host = torch.empty(total, dtype=torch.uint8, pin_memory=self._stream is not None)
        memory = host.numpy()
        for array, start in zip(arrays, starts, strict=True):
            np.ndarray(array.shape, array.dtype, memory, start)[...] = array
        storage = self._copy(host).untyped_storage()
        # Unlike views, these don't share a version, so autograd lets each be changed in place.
        return [
            torch.empty(0, dtype=getattr(torch, array.dtype.name), device=self.device).set_(
                storage, start // array.itemsize, array.shape
            )
            for array, start in zip(arrays, starts, strict=True)
        ]

    def _copy(self, host: Any) -> Any:
        if self._stream is None:
            return host.to(self.device)
        with torch.cuda.stream(self._stream):
            packed = host.to(self.device, non_blocking=True)
        # Waiting here holds up only a worker, and makes the batch ready for any stream.
        self._stream.synchronize()
        return packed

    def claim(self, batch: Any) -> None:
        """Keeps a batch's memory from reuse until the calling thread's stream is done with it."""
        if self._stream is not None:
            batch.record_stream(torch.cuda.current_stream(self.device))
