"""The messages of TF Metadata's schema, in protobuf's JSON form, which is also Merlin's format.

Only the fields that feedline reads are declared. The others are kept as they come.
"""

from typing import Annotated, Any, Literal

import pydantic
from pydantic.alias_generators import to_camel

Int64 = Annotated[int, pydantic.PlainSerializer(str, when_used="json")]
Fraction = Annotated[float, pydantic.Field(ge=0, le=1)]

_UNUSED_STAGES = {"PLANNED", "ALPHA", "DEPRECATED", "DEBUG_ONLY", "DISABLED", "VALIDATION_DERIVED"}


class Message(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        extra="allow",
        frozen=True,
        defer_build=True,
        ser_json_inf_nan="strings",
    )

    def __repr_args__(self) -> Any:
        return [(name, value) for name, value in self if name in self.model_fields_set]


class CountRange(Message):
    min: Int64 | None = None
    max: Int64 | None = None


class Ranges(Message):
    value_count: tuple[CountRange, ...] = ()


class IntDomain(CountRange):
    name: str | None = None
    is_categorical: bool = False


class FloatDomain(Message):
    name: str | None = None
    min: float | None = None
    max: float | None = None
    disallow_nan: bool = False
    disallow_inf: bool = False


class StringDomain(Message):
    name: str | None = None
    value: tuple[str, ...] = ()


class BoolDomain(Message):
    true_value: str | None = None
    false_value: str | None = None


Domain = IntDomain | FloatDomain | StringDomain | BoolDomain


class Dim(Message):
    size: Int64 = 0


class FixedShape(Message):
    dim: tuple[Dim, ...] = ()

    @property
    def sizes(self) -> list[int]:
        return [dim.size for dim in self.dim]


class Presence(Message):
    min_fraction: Fraction = 0
    min_count: Int64 = 0


class Threshold(Message):
    threshold: float = 0


class Comparator(Message):
    infinity_norm: Threshold | None = None
    jensen_shannon_divergence: Threshold | None = None


class DistributionConstraints(Message):
    min_domain_mass: Fraction = 1


class DatasetConstraints(Message):
    min_examples_count: Int64 | None = None
    max_examples_count: Int64 | None = None


class Annotation(Message):
    tag: tuple[str, ...] = ()
    extra_metadata: tuple[dict[str, Any], ...] = ()

    @pydantic.field_validator("extra_metadata", mode="before")
    @classmethod
    def _unwrap(cls, entries: Any) -> Any:
        """Merlin writes its properties bare; protobuf wraps them as `@type` and `value`."""
        return [
            entry.get("value", {})
            if isinstance(entry, dict) and str(entry.get("@type")).endswith("protobuf.Struct")
            else entry
            for entry in (entries if isinstance(entries, list | tuple) else [entries])
        ]


class NamedMessage(Message):
    name: str


class Staged(NamedMessage):
    deprecated: bool = False
    lifecycle_stage: str | None = None

    @property
    def in_use(self) -> bool:
        return not self.deprecated and self.lifecycle_stage not in _UNUSED_STAGES


class SparseFeature(Staged):
    index_feature: tuple[NamedMessage, ...] = ()
    value_feature: NamedMessage
    is_sorted: bool = False


class StructDomain(Message):
    feature: tuple["FeatureSchema", ...] = ()

    @pydantic.field_validator("feature")
    @classmethod
    def _distinct(cls, features: tuple["FeatureSchema", ...]) -> tuple["FeatureSchema", ...]:
        seen = set()
        for feature in features:
            if feature.name in seen:
                raise ValueError(f"two features are named {feature.name!r}")
            seen.add(feature.name)
        return features


class FeatureSchema(Staged):
    """One column, or one field of a struct."""

    type: Literal["TYPE_UNKNOWN", "BYTES", "INT", "FLOAT", "STRUCT"] = "TYPE_UNKNOWN"
    presence: Presence = pydantic.Field(default_factory=Presence)
    shape: FixedShape | None = None
    value_count: CountRange | None = None
    value_counts: Ranges | None = None
    domain: str | None = None
    int_domain: IntDomain | None = None
    float_domain: FloatDomain | None = None
    string_domain: StringDomain | None = None
    bool_domain: BoolDomain | None = None
    struct_domain: StructDomain | None = None
    image_domain: Message | None = None
    time_domain: Message | None = None
    distribution_constraints: DistributionConstraints | None = None
    unique_constraints: CountRange | None = None
    drift_comparator: Comparator | None = None
    skew_comparator: Comparator | None = None
    in_environment: tuple[str, ...] = ()
    not_in_environment: tuple[str, ...] = ()
    annotation: Annotation = pydantic.Field(default_factory=Annotation)

    @property
    def tags(self) -> tuple[str, ...]:
        return self.annotation.tag

    @property
    def properties(self) -> dict[str, Any]:
        """Merlin's free properties, such as `embedding_sizes`."""
        entries = (entry for entry in self.annotation.extra_metadata if "@type" not in entry)
        return {key: value for entry in entries for key, value in entry.items()}

    @property
    def children(self) -> tuple["FeatureSchema", ...]:
        return self.struct_domain.feature if self.struct_domain else ()


class DenseTensor(Message):
    column_name: str
    shape: FixedShape = pydantic.Field(default_factory=FixedShape)
    default_value: dict[str, Any] = {}


class VarLenTensor(Message):
    column_name: str


class SparseTensor(Message):
    value_column_name: str
    index_column_names: tuple[str, ...] = ()
    dense_shape: FixedShape = pydantic.Field(default_factory=FixedShape)
    already_sorted: bool = False


class Steps(Message):
    step: tuple[str, ...] = ()


class RaggedPartition(Message):
    uniform_row_length: Int64 | None = None
    row_length: str | None = None


class RaggedTensor(Message):
    feature_path: Steps
    partition: tuple[RaggedPartition, ...] = ()
    row_partition_dtype: str | None = None


class Representation(Message):
    dense_tensor: DenseTensor | None = None
    varlen_sparse_tensor: VarLenTensor | None = None
    sparse_tensor: SparseTensor | None = None
    ragged_tensor: RaggedTensor | None = None


class Representations(Message):
    tensor_representation: dict[str, Representation] = {}


class Document(StructDomain):
    """A whole schema."""

    sparse_feature: tuple[SparseFeature, ...] = ()
    int_domain: tuple[IntDomain, ...] = ()
    float_domain: tuple[FloatDomain, ...] = ()
    string_domain: tuple[StringDomain, ...] = ()
    default_environment: tuple[str, ...] = ()
    dataset_constraints: DatasetConstraints = pydantic.Field(default_factory=DatasetConstraints)
    represent_variable_length_as_ragged: bool = False
    tensor_representation_group: dict[str, Representations] = {}

    def is_categorical(self, feature: FeatureSchema) -> bool:
        domain = self.domain_of(feature)
        by_domain = isinstance(domain, IntDomain) and domain.is_categorical
        return by_domain or "categorical" in feature.tags

    def domain_of(self, feature: FeatureSchema) -> Domain | None:
        """The feature's own domain, or the shared one that it names."""
        if feature.domain is None:
            own = feature.int_domain or feature.float_domain
            return own or feature.string_domain or feature.bool_domain
        shared: tuple[IntDomain | FloatDomain | StringDomain, ...]
        shared = (*self.string_domain, *self.int_domain, *self.float_domain)
        return next((domain for domain in shared if domain.name == feature.domain), None)
