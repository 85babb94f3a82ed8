"""Small Arrow helpers: flattening, paths, selection and weights."""

from feedline.columns.lists import flatten
from feedline.columns.paths import column, lookup, select
from feedline.columns.rows import weights, with_records

__all__ = ["column", "flatten", "lookup", "select", "weights", "with_records"]
