"""Mergeable summaries of values. Each has `add(values, weights=None)` and `merge(other)`.

Both change the sketch in place. The same calls in the same order give the same bits. Weights are
finite and not negative.
"""

from feedline.stats.sketches.counts import ValueCounts
from feedline.stats.sketches.moments import MomentSketch
from feedline.stats.sketches.quantiles import Bucket, QuantileSketch

__all__ = ["Bucket", "MomentSketch", "QuantileSketch", "ValueCounts"]
