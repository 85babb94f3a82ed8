"""NumPy arrays, as the layouts made them."""

from collections.abc import Mapping
from typing import Any

from feedline.core.errors import SpecError
from feedline.tensors.backends.base import Backend
from feedline.tensors.containers.batch import Batch


class NumPyBackend(Backend):
    only_wraps = True

    def convert(self, outputs: Mapping[str, Any]) -> Batch:
        batch = Batch(outputs)
        if dict in set(map(type, outputs.values())):
            batch.update({name: self.convert(v) for name, v in outputs.items() if type(v) is dict})
        return batch


def make(device: Any) -> Backend:
    if device is not None and str(device) != "cpu":
        raise SpecError(
            f"the numpy backend can't use the device {device!r}. Give backend='torch' or 'jax'"
        )
    return NumPyBackend()
