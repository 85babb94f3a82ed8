"""A Loader that Transformers4Rec's trainer can look up by name and build from a schema."""

import functools
import importlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar, cast

import pyarrow as pa

from feedline.core.arrow.lists import innermost, is_list
from feedline.core.choices import BackendName
from feedline.core.descriptions import names, suggest
from feedline.core.docstrings import inherit_arguments
from feedline.core.errors import SpecError
from feedline.core.extras import is_instance, require
from feedline.dataset import Dataset, from_arrow, read
from feedline.loader import Loader
from feedline.loader.distributed.ranks import Ranks
from feedline.schema import Schema
from feedline.tensors.layouts import Dense, Padded

__all__ = ["SchemaLoader", "register"]

OptionalNames = str | Iterable[str] | None
_Function = TypeVar("_Function", bound=Callable[..., Any])

# How Transformers4Rec's own loaders read and buffer, which the Loader has its own ways for.
_UNUSED = (
    "buffer_size",
    "engine",
    "num_workers",
    "parts_per_chunk",
    "pin_memory",
    "row_groups_per_part",
)
_REFUSED = {
    "reader_kwargs": "Give a Dataset from read() in place of the paths",
    "transforms": "Use the Dataset's steps, or postprocess=",
}


def _taking_their_keywords(from_schema: _Function) -> _Function:
    @functools.wraps(from_schema)
    def translated(*arguments: Any, **keywords: Any) -> Any:
        for name, remedy in _REFUSED.items():
            if keywords.pop(name, None):
                raise SpecError(f"{name}= is for Merlin's own reader. {remedy}")
        if "paths_or_dataset" in keywords:
            keywords["paths"] = keywords.pop("paths_or_dataset")
        if seed_fn := keywords.pop("seed_fn", None):
            keywords["seed"] = int(seed_fn())
        return from_schema(*arguments, **{k: v for k, v in keywords.items() if k not in _UNUSED})

    return cast(_Function, translated)


@dataclass(frozen=True)
class _Sized:
    """The trainer asks the dataset for its length."""

    data: Dataset

    def __len__(self) -> int:
        return self.data.count()


@inherit_arguments
class SchemaLoader(Loader[Any]):
    """Yields `(inputs, targets)`. Targets are None, a tensor or a dict, for 0, 1 or several.

    Make one with `from_schema`. The constructor's arguments are those of the Loader.
    """

    _collate: Callable[[list[Any]], Any] | None = None

    @classmethod
    @_taking_their_keywords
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

        Args:
            schema: feedline's Schema, a schema file, or either of Transformers4Rec's schemas.
            paths: Files, or feedline's or Merlin's Dataset. It is also named `paths_or_dataset`.
            batch_size: The rows of one rank's batch.
            max_sequence_length: Lists are padded with 0, or trimmed, to this length.
            categorical_features: The columns to take in place of those tagged `categorical`.
            continuous_features: Likewise for `continuous`.
            targets: Likewise for `target`.
            keep: Which end of a long list to keep.
            pad_side: Which end of a short list to pad.
            fill: Replaces null scalars, which are otherwise an error.
            drop_last: Whether to leave out a short last batch.
            shuffle_buffer_size: Unused; the Loader's `window` does its job.
            global_rank: This process's rank, unless a process group says otherwise.
            global_size: Likewise the number of ranks.
            backend: As for the Loader.
            settings: The Loader's arguments, and the other keywords of Transformers4Rec's loaders.
        """
        schema = _schema(schema)
        data, collate = _dataset(paths, schema), settings.pop("collate_fn", None)
        roles = {"categorical": categorical_features, "continuous": continuous_features}
        inputs = [name for tag, given in roles.items() for name in _chosen(schema, tag, given)]
        inputs += names("list_features", settings.pop("list_features", None) or ())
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
        # It passes the local rank as the device too, even where there is no GPU.
        if (
            isinstance(settings.get("device"), int)
            and not require("torch", "torch").cuda.is_available()
        ):
            del settings["device"]
        settings.setdefault("tail", "drop" if drop_last else "keep")
        if not labels:
            given = settings.get("postprocess", ())
            settings["postprocess"] = [*([given] if callable(given) else given), _without_targets]
        loader = cls(
            data,
            batch_size,
            tensors={name: layout(name) for name in (*inputs, *labels)},
            labels=labels[0] if len(labels) == 1 else labels or None,
            backend=backend,
            **settings,
        )
        loader._collate = collate
        return loader

    def __iter__(self) -> Iterator[Any]:
        pairs, collate = super().__iter__(), self._collate
        return (collate([pair]) for pair in pairs) if collate else pairs

    @property
    def dataset(self) -> Any:
        return _Sized(super().dataset)

    @property
    def _batch_size(self) -> int:
        return self.batch_size


def register(registry: Any, name: str = "feedline") -> None:
    """Adds the loader to Transformers4Rec's `dataloader_registry`, for `data_loader_engine=`.

    Args:
        registry: That registry.
        name: What `data_loader_engine=` is to call it.
    """
    if name not in registry:
        registry.register_with_multiple_names(name)(SchemaLoader)


def _schema(schema: Any) -> Schema:
    if isinstance(schema, Schema):
        return schema
    if isinstance(schema, str | os.PathLike):
        return Schema.load(schema)
    if is_instance(schema, "merlin.schema", "Schema"):
        converting = importlib.import_module("merlin.schema.io.tensorflow_metadata")
        schema = converting.TensorflowMetadata.from_merlin_schema(schema)
    if not hasattr(schema, "to_json"):
        raise SpecError(
            "schema must be feedline's or Merlin's Schema, a file or an object with to_json(); "
            f"got {schema!r}"
        )
    document = json.loads(schema.to_json())
    return Schema(document.pop("feature", ()), **document)


def _dataset(given: Any, schema: Schema) -> Dataset:
    if isinstance(given, Dataset):
        return given
    if not is_instance(given, "merlin.io", "Dataset"):
        return read(given, schema=schema)
    if type(given.engine).__name__ == "ParquetDatasetEngine" and given.dtypes is None:
        return read(given.engine.paths, schema=schema)
    frame = given.to_ddf().compute()  # Its rows are in memory, or made by a workflow.
    is_on_gpu = hasattr(frame, "to_arrow")
    return from_arrow(frame.to_arrow() if is_on_gpu else pa.Table.from_pandas(frame))


def _chosen(schema: Schema, tag: str, given: OptionalNames) -> list[str]:
    return (
        schema.select(tags=tag).names if given is None else list(names(f"the {tag} columns", given))
    )


def _dtype(name: str, type: pa.DataType) -> str:
    type = innermost(type)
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
