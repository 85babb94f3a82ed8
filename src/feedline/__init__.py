"""Files that recommender and tabular models train on, as tensors for any framework."""

from feedline.errors import DataError, Error, SpecError

__all__ = [
    "DataError",
    "Error",
    "SpecError",
]
