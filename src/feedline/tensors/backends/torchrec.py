"""TorchRec's jagged and keyed tensors. Other outputs are as for PyTorch."""

from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from feedline.core.extras import require
from feedline.tensors.backends.base import unpadded
from feedline.tensors.backends.torch import Recipe, TorchBackend
from feedline.tensors.containers.arrays import KeyedArray, RaggedArray, StackedArray

torchrec = require("torchrec", "torchrec")


class TorchRecBackend(TorchBackend):
    def _composite_recipe(self, output: Any) -> Recipe:
        if isinstance(output, KeyedArray):
            return _keyed_recipe(unpadded(output))
        if isinstance(output, StackedArray):
            build = partial(torchrec.KeyedTensor, output.keys, output.length_per_key)
            return [output.values], build
        if isinstance(output, RaggedArray) and len(output.row_splits) == 1:
            [splits] = output.row_splits
            return [output.values[: splits[-1]], np.diff(splits), splits], _jagged
        return super()._composite_recipe(output)


def _jagged(values: Any, lengths: Any, offsets: Any) -> Any:
    return torchrec.JaggedTensor(values, lengths=lengths, offsets=offsets)


def _keyed_recipe(array: KeyedArray) -> Recipe:
    def build(values: Any, lengths: Any, weights: Any = None) -> Any:
        by_key = None
        if not array.stride:  # TorchRec's own to_dict() fails on no rows.
            by_key = {key: torchrec.JaggedTensor(values, weights, lengths) for key in array.keys}
        # Sizes known on the host spare TorchRec a copy back from the device.
        return torchrec.KeyedJaggedTensor(
            array.keys,
            values,
            weights,
            lengths,
            stride=array.stride,
            length_per_key=array.length_per_key,
            offset_per_key=list(accumulate(array.length_per_key, initial=0)),
            jt_dict=by_key,
        )

    return [array.values, array.lengths, *([] if array.weights is None else [array.weights])], build


make = TorchRecBackend
