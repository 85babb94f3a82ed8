"""Checks statistics against a schema and against a baseline."""

from feedline.stats.validation.checks import validate
from feedline.stats.validation.findings import Anomaly, Validation

__all__ = ["Anomaly", "Validation", "validate"]
