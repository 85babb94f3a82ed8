"""Datasets: sources of rows, and the steps that apply to each row."""

from feedline.dataset.dataset import Dataset, scan
from feedline.dataset.opening import from_arrow, mix, read, read_tfds
from feedline.dataset.step import Context, Step

__all__ = ["Context", "Dataset", "Step", "from_arrow", "mix", "read", "read_tfds", "scan"]
