"""From `dataset_info.json` and a split to files and their format."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import pydantic
from pyarrow import fs

from feedline.core.descriptions import suggest
from feedline.core.errors import DataError, SpecError
from feedline.sources.framed import MAX_RECORD_SIZE
from feedline.sources.records.array_record import ArrayRecord
from feedline.sources.records.records import Kind, RecordFormat
from feedline.sources.records.tfrecord import TFRecord
from feedline.sources.tfds import features
from feedline.sources.tfds.restoring import Declared
from feedline.sources.tfds.shards import ParquetRecords, Shard, Shards
from feedline.sources.tfds.splits import rows_of
from feedline.storage.files import File, read_whole
from feedline.storage.listing import Paths, locate, texts
from feedline.storage.stores import Store

T = TypeVar("T")

_INFO = "dataset_info.json"
_CONTAINERS: dict[str, Callable[[Kind], RecordFormat]] = {
    "tfrecord": lambda kind: TFRecord(kind, MAX_RECORD_SIZE),
    "array_record": ArrayRecord,
    "parquet": ParquetRecords,
}


class _Split(pydantic.BaseModel):
    name: str
    shardLengths: list[pydantic.NonNegativeInt]
    filepathTemplate: str = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


class _Info(pydantic.BaseModel):
    name: str
    fileFormat: str = "tfrecord"
    splits: list[_Split]

    def file_name(self, split: _Split, number: int) -> str:
        count = len(split.shardLengths)
        index, of = (f"{n:0{max(len(str(count)), 5)}}" for n in (number, count))
        values = {
            "DATASET": self.name,
            "SPLIT": split.name,
            "FILEFORMAT": self.fileFormat,
            "SHARD_INDEX": index,
            "NUM_SHARDS": of,
            "SHARD_X_OF_Y": f"{index}-of-{of}",
        }
        return re.sub(r"\{(\w+)\}", lambda m: values.get(m[1], m[0]), split.filepathTemplate)


@dataclass(frozen=True)
class _Folder:
    store: Store
    path: str

    def __str__(self) -> str:
        return self.store.scheme + self.path

    def entries(self) -> dict[str, fs.FileInfo]:
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=True)
        found = self.store.retrying(
            self.path, lambda: self.store.filesystem.get_file_info(selector)
        )
        return {info.path[len(self.path) :].lstrip("/"): info for info in found if info.is_file}

    def prepared(self) -> tuple["_Folder", dict[str, fs.FileInfo]]:
        """This folder, or the only prepared one below it."""
        entries = self.entries()
        if _INFO in entries:
            return self, entries
        below = sorted(
            name.removesuffix(f"/{_INFO}") for name in entries if name.endswith(f"/{_INFO}")
        )
        if len(below) == 1:
            return _Folder(self.store, f"{self.path}/{below[0]}").prepared()
        remedy = f"Give one of {below[:12]}" if below else "Give a folder that TFDS has prepared"
        raise SpecError(f"{self} has no {_INFO}. {remedy}")

    def load(self, info: fs.FileInfo | None, name: str, parse: Callable[[Any], T]) -> T:
        if info is None:
            raise SpecError(f"{self} has no {name}. Read its shards with fl.read")
        content = read_whole(self.store, info.path, info.size)
        try:
            return parse(json.loads(content))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            reason = f"it is not as TFDS writes it ({type(error).__name__}: {error})"
            raise DataError(reason, path=f"{self}/{name}") from None


def open_folders(
    folders: Paths, split: str | Sequence[str], columns: Collection[str] | None, filesystem: Any
) -> tuple[list[File], Shards]:
    """The shards that hold rows of the splits: by folder, then in the order that a split names."""
    store, paths = locate(texts(folders), filesystem)
    splits = [split] * len(paths) if isinstance(split, str) else split
    if not (
        isinstance(splits, Sequence)
        and len(splits) == len(paths)
        and all(isinstance(s, str) for s in splits)
    ):
        raise SpecError(
            f"split must be text such as 'train', or one for each folder; got {split!r}"
        )
    files: dict[str, File] = {}
    shards: dict[str, Shard] = {}
    described = []
    for place, (path, chosen) in enumerate(zip(paths, splits, strict=True)):
        folder, entries = _Folder(store, path).prepared()
        info = folder.load(entries[_INFO], _INFO, _Info.model_validate)
        tree = folder.load(entries.get("features.json"), "features.json", features.parse)
        described.append((info.fileFormat, _selected(tree, columns)))
        if described[-1] != described[0]:
            raise SpecError(f"{folder} differs from {paths[0]} in its format or features")
        by_name = {each.name: each for each in info.splits}
        lengths = {name: each.shardLengths for name, each in by_name.items()}
        for (name, number), rows in rows_of(chosen, lengths).items():
            file_name = info.file_name(by_name[name], number)
            if not ((found := entries.get(file_name)) and found.size):
                raise DataError(
                    f"{_INFO} names this shard, but it is missing or empty",
                    path=f"{folder}/{file_name}",
                )
            if found.path in files:
                raise SpecError(
                    f"{folder} is named twice. Name it once, and join its splits by '+'"
                )
            file = File(store, found.path, f"{place}:{file_name}", len(files), found.size)
            files[found.path] = replace(file, modified=found.mtime_ns or 0)
            shards[file.name] = Shard(lengths[name][number], rows)
    format, tree = described[0]
    if format not in _CONTAINERS:
        raise SpecError(
            f"the shards are {format} files. Prepare them as one of {list(_CONTAINERS)}"
        )
    return list(files.values()), Shards(_CONTAINERS[format](Declared(tree)), shards)


def _selected(
    tree: features.FeatureTree, columns: Collection[str] | None
) -> dict[str, features.FeatureTree]:
    if not isinstance(tree, dict):
        raise SpecError("features.json declares no named features. Read the shards with fl.read")
    for name in set(columns or ()) - tree.keys():
        raise SpecError(f"the data has no column {suggest(name, tree)}")
    return tree if columns is None else {name: tree[name] for name in columns}
