"""A Loader that Transformers4Rec's trainer can look up by name and build from a schema."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Self

import pyarrow as pa

from feedline.core.arrow.lists import decoded_type, is_list
from feedline.core.choices import BackendName
from feedline.core.descriptions import names, suggest
from feedline.core.errors import SpecError
from feedline.dataset import Dataset, read
from feedline.loader import Loader
from feedline.loader.distributed.ranks import Ranks
from feedline.schema import Schema
from feedline.tensors.layouts import Dense, Padded

__all__ = ["SchemaLoader", "register"]

OptionalNames = str | Iterable[str] | None


@dataclass(frozen=True)
class _Sized:
    """The trainer asks the dataset for its length."""

    data: Dataset

    def __len__(self) -> int:
        return self.data.count()


class SchemaLoader(Loader[Any]):
    """Yields `(inputs, targets)`. Targets are None, a tensor or a dict, for 0, 1 or several."""

    @classmethod
    def from_schema(
        cls,
        schema: Any,
        paths: Any,
        batch_size: int,
        max_sequence_length: int | None = None,
        *,
        categorical_features: OptionalNames = None,
        continuous_features: OptionalNames = None,
        targets: OptionalNames = None,
        keep: Literal["first", "last"] = "first",
        pad_side: Literal["right", "left"] = "right",
        fill: int | None = None,
        drop_last: bool = False,
        shuffle_buffer_size: int | None = None,
        global_rank: int | None = None,
        global_size: int | None = None,
        backend: BackendName = "torch",
        **settings: Any,
    ) -> Self:
        """Loads the columns tagged `categorical`, `continuous` and `target`, or those named.

        Lists are padded with 0 and trimmed to `max_sequence_length`; `fill` replaces null scalars.
        `paths` may be a Dataset, and `settings` are the Loader's. `shuffle_buffer_size` is accepted
        because the trainer passes it; the Loader's `window` does its job.
        """
        schema = _schema(schema)
        data = paths if isinstance(paths, Dataset) else read(paths, schema=schema)
        roles = {"categorical": categorical_features, "continuous": continuous_features}
        inputs = [name for tag, given in roles.items() for name in _chosen(schema, tag, given)]
        labels = _chosen(schema, "target", targets)
        if not set(inputs) - set(labels):
            raise SpecError(
                "no input has the tag 'categorical' or 'continuous'. Name the columns with "
                "categorical_features= or continuous_features="
            )

        def layout(name: str) -> Dense | Padded:
            if name not in data.schema.names:
                raise SpecError(f"the data has no column {suggest(name, data.schema.names)}")
            type = data.schema.field(name).type
            dtype = _dtype(name, type)
            if not is_list(type):
                return Dense(dtype=dtype, cast=True, default=fill)
            return Padded(
                dtype=dtype, cast=True, length=max_sequence_length, keep=keep, pad_side=pad_side
            )

        # The trainer passes the local rank as the global one, so a process group overrules it.
        if Ranks.find(None, None, None, backend).world == 1:
            settings = {"rank": global_rank, "world_size": global_size} | settings
        settings.setdefault("tail", "drop" if drop_last else "keep")
        if not labels:
            given = settings.get("postprocess", ())
            settings["postprocess"] = [*([given] if callable(given) else given), _without_targets]
        return cls(
            data,
            batch_size,
            tensors={name: layout(name) for name in (*inputs, *labels)},
            labels=labels[0] if len(labels) == 1 else labels or None,
            backend=backend,
            **settings,
        )

    @property
    def dataset(self) -> Any:
        return _Sized(super().dataset)

    @property
    def _batch_size(self) -> int:
        return self.batch_size


def register(registry: Any, name: str = "feedline") -> None:
    """Adds the loader to Transformers4Rec's `dataloader_registry`, for `data_loader_engine=`."""
    if name not in registry:
        registry.register_with_multiple_names(name)(SchemaLoader)


def _schema(schema: Any) -> Schema:
    if isinstance(schema, Schema):
        return schema
    if isinstance(schema, str | os.PathLike):
        return Schema.load(schema)
    if not hasattr(schema, "to_json"):
        raise SpecError(
            f"schema must be a Schema, a file or an object with to_json(); got {schema!r}"
        )
    document = json.loads(schema.to_json())
    return Schema(document.pop("feature", ()), **document)


def _chosen(schema: Schema, tag: str, given: OptionalNames) -> list[str]:
    return (
        schema.select(tags=tag).names if given is None else list(names(f"the {tag} columns", given))
    )


def _dtype(name: str, type: pa.DataType) -> str:
    while is_list(type):
        type = decoded_type(type).value_type
    type = decoded_type(type)
    if pa.types.is_floating(type):
        return "float32"
    if pa.types.is_integer(type) or pa.types.is_boolean(type) or pa.types.is_temporal(type):
        return "int64"
    raise SpecError(
        f"the column {name!r} holds {type}, not numbers. Turn it into ids with "
        "Dataset.transform, or leave it out with categorical_features="
    )


def _without_targets(batch: Any) -> tuple[Any, None]:
    return batch, None
