"""A batch as text, one line a row, whichever framework holds it."""

from collections.abc import Iterator, Mapping
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from feedline.core.arrow.lists import splits_of
from feedline.tensors.containers.arrays import (
    KeyedArray,
    RaggedArray,
    SparseArray,
    StackedArray,
    on_host,
)


def dump(batch: Mapping[str, Any]) -> list[str]:
    columns = [[f"{name}:{text}" for text in texts] for name, texts in _columns(batch, "")]
    return [" | ".join(filter(None, row)) for row in zip_longest(*columns)]


def _columns(batch: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, list[str]]]:
    outputs = {name: _as_ours(output) for name, output in batch.items()}
    # The recommender batch holds the steps of its sequences apart from their ids.
    steps = {
        key: output[key]
        for name in list(outputs)
        if name.startswith("step_lengths") and isinstance(output := outputs[name], KeyedArray)
        if name.replace("step_lengths", "sparse_features") in outputs
        for key in outputs.pop(name).keys
    }
    for name in [name for name in outputs if name.endswith(".lengths")]:
        _unflatten(outputs, name.removesuffix(".lengths"))
    for name, output in outputs.items():
        if isinstance(output, Mapping):
            yield from _columns(output, f"{prefix}{name}.")
        elif isinstance(output, KeyedArray):
            yield from ((prefix + key, texts) for key, texts in _keyed(output, steps))
        elif isinstance(output, StackedArray):
            yield from ((prefix + key, _rows(on_host(output[key]))) for key in output.keys)
        elif isinstance(output, RaggedArray):
            yield prefix + name, _ragged(output)
        elif isinstance(output, SparseArray):
            yield prefix + name, _sparse(output)
        elif on_host(output).ndim:
            yield prefix + name, _rows(on_host(output))


def _unflatten(outputs: dict[str, Any], name: str) -> None:
    """Puts the parts of a `Flat` output together, so that they can be shown by row."""
    if f"{name}.values" in outputs:
        parts = (outputs.pop(f"{name}.{part}", None) for part in ("lengths", "key_lengths"))
        splits = tuple(splits_of(on_host(part)) for part in parts if part is not None)
        for key in outputs.keys() & {f"{name}.values", f"{name}.weights"}:
            outputs[key] = RaggedArray(outputs[key], splits)


def _as_ours(output: Any) -> Any:
    """A framework's composite tensor as the array type that it was made from."""
    match type(output).__name__:
        case "KeyedJaggedTensor":
            parts = output.values(), output.lengths(), output.weights_or_none()
            return KeyedArray(output.keys(), *parts)
        case "KeyedTensor":
            return StackedArray(output.keys(), output.values(), output.length_per_key())
        case "JaggedTensor" | "NestedTensor":
            return RaggedArray(output.values(), (output.offsets(),))
        case "RaggedTensor":
            return RaggedArray(output.flat_values, output.nested_row_splits)
        case "SparseTensor":
            return SparseArray(output.indices, output.values, output.dense_shape)
        case "Tensor" if getattr(output, "is_sparse", False):
            return SparseArray(output._indices().T, output._values(), output.shape)
    return output


def _text(value: Any) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _joined(texts: list[str], splits: Any, depth: int) -> list[str]:
    """Joins values by commas, and lists that are `depth` deep by so many semicolons."""
    separator = ";" * depth or ","
    return [separator.join(texts[start:stop]) for start, stop in pairwise(on_host(splits))]


def _rows(array: Any) -> list[str]:
    texts = [_text(value) for value in array.reshape(-1)]
    for depth, axis in enumerate(range(array.ndim - 1, 0, -1)):
        splits = np.arange(np.prod(array.shape[:axis]) + 1) * array.shape[axis]
        texts = _joined(texts, splits, depth)
    return texts


def _ragged(array: RaggedArray) -> list[str]:
    values = on_host(array.values)
    texts = _rows(values)
    for depth, splits in enumerate(reversed(array.row_splits), values.ndim - 1):
        texts = _joined(texts, splits, depth)
    return texts


def _sparse(array: SparseArray) -> list[str]:
    indices = on_host(array.indices)
    texts = [
        f"{'/'.join(map(str, index[1:]))}={_text(value)}"
        for index, value in zip(indices, on_host(array.values), strict=True)
    ]
    rows = np.arange(on_host(array.dense_shape)[0] + 1)
    return _joined(texts, np.searchsorted(indices[:, 0], rows), 0)


def _keyed(array: KeyedArray, steps: Mapping[str, RaggedArray]) -> Iterator[tuple[str, list[str]]]:
    ids, splits = on_host(array.values), np.append(0, np.cumsum(on_host(array.lengths)))
    weights = np.ones(len(ids)) if array.weights is None else on_host(array.weights)
    for index, key in enumerate(array.keys):
        bounds = splits[index * array.stride : (index + 1) * array.stride + 1]
        spans = [slice(start, stop) for start, stop in pairwise(bounds)]
        if key in steps:
            levels = (*steps[key].row_splits, splits_of(steps[key].values))
            yield key, _ragged(RaggedArray(ids[bounds[0] : bounds[-1]], levels))
        elif (weights[bounds[0] : bounds[-1]] == 1).all():
            yield key, [",".join(map(str, ids[span])) for span in spans]
        else:
            pairs = [sorted(zip(ids[span], weights[span], strict=True)) for span in spans]
            yield key, [",".join(f"{id}:{weight!s}" for id, weight in row) for row in pairs]
