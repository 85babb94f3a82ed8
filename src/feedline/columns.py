"""Small Arrow helpers: flattening, paths, selection and weights."""

from feedline.core.arrow.lists import flatten
from feedline.core.arrow.paths import column, lookup, select
from feedline.core.arrow.row_values import weights, with_records

__all__ = ["column", "flatten", "lookup", "select", "weights", "with_records"]
