"""JAX arrays, on a device or sharded by rows."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from feedline.core.errors import DataError, SpecError
from feedline.core.extras import require
from feedline.tensors.backends.base import Backend, holds_bytes
from feedline.tensors.backends.jax_joining import Unjoined, join_outputs
from feedline.tensors.backends.meshes import RowShards, spans_processes
from feedline.tensors.collate.dtypes import Array
from feedline.tensors.containers.arrays import StackedArray
from feedline.tensors.containers.batch import Batch, register_with_frameworks

jax = require("jax", "jax")
register_with_frameworks()


class JaxBackend(Backend):
    def __init__(self, device: Any) -> None:
        if isinstance(device, str):
            platform, _, index = device.partition(":")
            try:
                device = jax.local_devices(backend=platform)[int(index or 0)]
            except (RuntimeError, IndexError, ValueError) as error:
                raise SpecError(f"JAX can't use the device {device!r}: {error}") from None
        if not isinstance(device, jax.Device | jax.sharding.Sharding | None):
            raise SpecError(f"expected a JAX device, its name or a sharding; got {device!r}")
        self._device = device
        self._shards = RowShards.of(device) if spans_processes(device) else None
        self._world = self._shards.world if self._shards else 1
        self._layouts: Mapping[str, Any] = {}

    def begin(self, layouts: Mapping[str, Any]) -> None:
        self._layouts = layouts

    def hand_over(self, batch: Batch) -> Batch:
        if self._world > 1:
            join_outputs(batch, self._layouts)
        return batch

    def _tensor(self, name: str, output: Any) -> Any:
        if holds_bytes(output):
            return output
        by_rows = isinstance(output, np.ndarray | StackedArray)
        if self._shards and self._world > 1:
            _expect_a_fixed_shape(name, output)
            if not by_rows:
                return Unjoined(output._map(partial(_narrowed, name)), self._device, self._shards)
        put = partial(self._put, name, by_rows)
        return put(output) if isinstance(output, np.ndarray) else output._map(put)

    def _put(self, name: str, by_rows: bool, array: Array) -> Any:
        array, sharding = _narrowed(name, array), self._device
        if not isinstance(sharding, jax.sharding.NamedSharding):
            return jax.device_put(array, sharding)
        axes = tuple(sharding.spec)[: array.ndim if by_rows else 0]
        sharding = jax.sharding.NamedSharding(sharding.mesh, jax.sharding.PartitionSpec(*axes))
        try:
            if sharding.is_fully_addressable:
                return jax.device_put(array, sharding)
            shape = (len(array) * self._world, *array.shape[1:])
            return jax.make_array_from_process_local_data(sharding, array, shape)
        except ValueError as error:
            raise SpecError(
                f"output {name!r} of shape {array.shape} can't be sharded. Give a batch size "
                f"that the devices divide, and tail='pad' or 'drop'. JAX says: {error}"
            ) from None


def _expect_a_fixed_shape(name: str, output: Any) -> None:
    """A Loader begins with a batch of padding alone, in which whatever varies has the size 0."""
    if not all(array.size for array in jax.tree.leaves(output)):
        raise SpecError(
            f"output {name!r} must have the same shape in every process, but its shape follows "
            "the data. Use Padded with length=, or Ragged, VarLen or Keyed with capacity="
        )


def _narrowed(name: str, array: Array) -> Array:
    """Outside its 64-bit mode, JAX would wrap large integers around without a word."""
    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    if dtype == array.dtype:
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = array.astype(dtype)
    # Floats may round, but not overflow.
    lost = np.isinf(narrow) & np.isfinite(array) if dtype.kind == "f" else narrow != array
    if lost.any():
        raise DataError(
            f"{array.flat[lost.argmax()]} does not fit {dtype}, the widest type of its kind in "
            "JAX. Hash it to fewer buckets, or call jax.config.update('jax_enable_x64', True)",
            feature=name,
        )
    return narrow


make = JaxBackend
