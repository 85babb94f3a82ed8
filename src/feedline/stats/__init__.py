"""Statistics, slices, validation and reports."""

from feedline.stats.accumulators import Accumulator, Moments, Quantiles, TopValues
from feedline.stats.compute import statistics
from feedline.stats.profile import Statistics
from feedline.stats.results import FeatureStatistics
from feedline.stats.slicing import slices
from feedline.stats.validation import Anomaly, Validation, validate

__all__ = [
    "Accumulator",
    "Anomaly",
    "FeatureStatistics",
    "Moments",
    "Quantiles",
    "Statistics",
    "TopValues",
    "Validation",
    "slices",
    "statistics",
    "validate",
]
