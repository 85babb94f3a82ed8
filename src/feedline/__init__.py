"""Files that recommender and tabular models train on, as tensors for any framework."""

from feedline import columns
from feedline.errors import DataError, Error, SpecError
from feedline.schema import Schema

__all__ = [
    "DataError",
    "Error",
    "Schema",
    "SpecError",
    "columns",
]
