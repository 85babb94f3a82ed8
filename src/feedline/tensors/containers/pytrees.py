"""Tells JAX how to take batches apart. Only what every batch shares is static."""

from typing import Any

from feedline.tensors.containers.arrays import KeyedArray, RaggedArray, SparseArray, StackedArray


def register(batch_type: type) -> None:
    from jax import tree_util

    def register_fields(cls: type, fields: list[str], static: Any, rebuild: Any) -> None:
        def flatten(array: Any) -> Any:
            parts = [(tree_util.GetAttrKey(name), getattr(array, name)) for name in fields]
            return parts, static(array)

        tree_util.register_pytree_with_keys(cls, flatten, rebuild)

    tree_util.register_pytree_with_keys(
        batch_type,
        lambda batch: ([(tree_util.DictKey(name), batch[name]) for name in batch], tuple(batch)),
        lambda names, outputs: batch_type(zip(names, outputs, strict=True)),
    )
    register_fields(
        RaggedArray, ["values", "row_splits"], lambda _: None, lambda _, parts: RaggedArray(*parts)
    )
    register_fields(
        SparseArray,
        ["indices", "values", "dense_shape"],
        lambda _: None,
        lambda _, parts: SparseArray(*parts),
    )
    register_fields(
        KeyedArray,
        ["values", "lengths", "weights"],
        lambda array: tuple(array.keys),
        lambda keys, parts: KeyedArray(list(keys), *parts),
    )
    register_fields(
        StackedArray,
        ["values"],
        lambda array: (tuple(array.keys), tuple(array.length_per_key)),
        lambda static, parts: StackedArray(list(static[0]), parts[0], list(static[1])),
    )
