"""What is known about a data set's columns: types, tags, domains and constraints."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pydantic

from feedline.core.descriptions import explain, file_path, names, of_type, suggest
from feedline.core.documents import parse_json, staged
from feedline.core.errors import SpecError
from feedline.schema import arrow, protos, tensors
from feedline.schema.model import Document, FeatureSchema, IntDomain
from feedline.schema.tags import has_any

_FILE_NAMES = ("schema.json", "schema.pbtxt", "schema.pb")
_REPRESENTATIONS = {"tensorRepresentationGroup", "tensor_representation_group"}
_TEXT_SUFFIXES = (".pbtxt", ".txtpb", ".textproto", ".txt")


class Schema:
    """An immutable schema, with the content of a TF Metadata or Merlin schema file.

    >>> item = {"name": "item", "type": "INT", "int_domain": {"max": 99, "is_categorical": True}}
    >>> Schema([item]).table_sizes()
    {'item': 100}

    Args:
        features: For each column, a mapping with the fields of TF Metadata's `Feature`.
        **fields: Other fields of TF Metadata's `Schema`.
    """

    def __init__(
        self, features: Iterable[FeatureSchema | Mapping[str, Any]] = (), **fields: Any
    ) -> None:
        of_type("features", features, Iterable, "a list")
        try:
            self._document = Document.model_validate({"feature": list(features), **fields})
        except pydantic.ValidationError as error:
            raise SpecError(f"not a valid schema: {explain(error)}") from None
        self._features = {feature.name: feature for feature in self._document.feature}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Schema":
        """Reads a schema file.

        Args:
            path: A `.json`, `.pbtxt` or binary schema file, or a folder that holds one.
        """
        file = file_path("path", path)
        if file.is_dir():
            found = [file / name for name in _FILE_NAMES if (file / name).is_file()]
            if not found:
                raise SpecError(f"{file} holds none of {', '.join(_FILE_NAMES)}")
            file = found[0]
        try:
            content = file.read_bytes()
            if file.suffix == ".json":
                document = parse_json(content)
            else:
                document = protos.decode(content, text=file.suffix in _TEXT_SUFFIXES)
            if isinstance(document, dict) and document.keys() & _REPRESENTATIONS:
                document.setdefault("feature", [])
            if not isinstance(document, dict) or not isinstance(document.get("feature"), list):
                raise ValueError("it has no features")
            return cls(document.pop("feature"), **document)
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise SpecError(f"{file} can't be read as a schema: {error}") from None

    @classmethod
    def from_arrow(cls, schema: pa.Schema) -> "Schema":
        """Describes Arrow's fields, with the tags in their metadata.

        Args:
            schema: An Arrow schema, such as `Dataset.schema`.
        """
        fields = list(of_type("schema", schema, Iterable, "an Arrow schema"))
        return cls(arrow.from_field(of_type("a field", f, pa.Field, "Arrow's")) for f in fields)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a schema file.

        Args:
            path: Its suffix chooses Merlin's `.json`, or TF Metadata's `.pbtxt` or binary `.pb`.
        """
        suffix = file_path("path", path).suffix
        written = self._document.model_dump_json(by_alias=True, exclude_unset=True, indent=2)
        if suffix == ".json":
            content = f"{written}\n".encode()
        elif suffix in (*_TEXT_SUFFIXES, ".pb", ".binpb"):
            try:
                content = protos.encode(json.loads(written), text=suffix in _TEXT_SUFFIXES)
            except protos.protobuf("json_format").Error as error:
                raise SpecError(f"TF Metadata can't hold this schema: {error}") from None
        else:
            raise SpecError(f"a schema file's name ends in .json, .pbtxt or .pb; got {path}")
        with staged(path) as draft:
            draft.write_bytes(content)

    @property
    def names(self) -> list[str]:
        """The names of the features, in order."""
        return list(self._features)

    def select(
        self, columns: str | Iterable[str] | None = None, *, tags: str | Iterable[str] | None = None
    ) -> "Schema":
        """A schema of some of the features.

        Args:
            columns: Their names, in the order that they are to have.
            tags: The features that have any of these tags come after those.
        """
        wanted = names("tags", tags or ())
        tagged = (one.name for one in self if has_any(one.tags, wanted))
        kept = {name: self[name] for name in (*names("columns", columns or ()), *tagged)}
        fields = self._fields()
        if "sparse_feature" in fields:
            fields["sparse_feature"] = [
                sparse
                for sparse in self._document.sparse_feature
                if all(part.name in kept for part in (*sparse.index_feature, sparse.value_feature))
            ]
        for group in fields.get("tensor_representation_group", {}).values():
            written = group.get("tensor_representation", {})
            for name in list(written):
                if not tensors.columns_read(name, written[name]) <= kept.keys():
                    del written[name]
        return Schema(kept.values(), **fields)

    def update(self, name: str, /, *, tags: Iterable[str] | None = None, **fields: Any) -> "Schema":
        """A copy in which one feature is changed.

        Args:
            name: The feature's name.
            tags: The tags that it is to have, in place of its own.
            **fields: New values for fields of TF Metadata's `Feature`. None clears a field.
        """
        feature = self[name].model_dump(exclude_unset=True)
        for key in fields.keys() - FeatureSchema.model_fields.keys():
            raise SpecError(
                f"unknown field of a feature {suggest(key, FeatureSchema.model_fields)}"
            )
        if any(key.endswith("domain") and fields[key] is not None for key in fields):
            feature = {key: feature[key] for key in feature if not key.lower().endswith("domain")}
        if tags is not None:
            feature["annotation"] = feature.get("annotation", {}) | {
                "tag": list(names("tags", tags))
            }
        feature = {key: value for key, value in (feature | fields).items() if value is not None}
        return Schema((feature if one.name == name else one for one in self), **self._fields())

    def table_sizes(self) -> dict[str, int]:
        """The rows of an embedding table, `max + 1`, for each categorical integer feature."""
        sizes = {}
        for feature in self:
            domain = self._document.domain_of(feature)
            if (
                isinstance(domain, IntDomain)
                and domain.max is not None
                and self._document.is_categorical(feature)
            ):
                sizes[feature.name] = domain.max + 1
        return sizes

    def to_arrow(self) -> pa.Schema:
        """Arrow fields with the tags in their metadata. A feature with no type is null-typed."""
        return pa.schema([arrow.to_field(feature, self._document) for feature in self])

    def layouts(self) -> dict[str, dict[str, Any]]:
        """The tensors that the schema describes, as plain forms for `tensors=`."""
        return tensors.layouts(self._document)

    def _fields(self) -> dict[str, Any]:
        return self._document.model_dump(exclude_unset=True, exclude={"feature"})

    def __getitem__(self, name: str) -> FeatureSchema:
        if not isinstance(name, str) or name not in self._features:
            raise SpecError(f"the schema has no feature {suggest(name, self._features)}")
        return self._features[name]

    def __contains__(self, name: object) -> bool:
        return name in self._features

    def __iter__(self) -> Iterator[FeatureSchema]:
        return iter(self._features.values())

    def __len__(self) -> int:
        return len(self._features)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Schema)
            and self._document.model_dump() == other._document.model_dump()
        )

    def __hash__(self) -> int:
        return hash(tuple(self._features))

    def __repr__(self) -> str:
        return f"Schema({self.names})"
