"""Files that recommender and tabular models train on, as tensors for any framework."""

from feedline.errors import DataError, Error, SpecError
from feedline.schema import Schema

__all__ = [
    "DataError",
    "Error",
    "Schema",
    "SpecError",
]
