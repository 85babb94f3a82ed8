"""Files that recommender and tabular models train on, as tensors for any framework."""

from feedline import columns
from feedline.convert import parse_examples, parse_sequence_examples, to_tensors
from feedline.errors import DataError, Error, SpecError
from feedline.layouts import (
    Batch,
    Dense,
    Keyed,
    KeyedArray,
    Padded,
    Ragged,
    RaggedArray,
    Sparse,
    SparseArray,
    Stacked,
    StackedArray,
    VarLen,
)
from feedline.schema import Schema

__all__ = [
    "Batch",
    "DataError",
    "Dense",
    "Error",
    "Keyed",
    "KeyedArray",
    "Padded",
    "Ragged",
    "RaggedArray",
    "Schema",
    "Sparse",
    "SparseArray",
    "SpecError",
    "Stacked",
    "StackedArray",
    "VarLen",
    "columns",
    "parse_examples",
    "parse_sequence_examples",
    "to_tensors",
]
