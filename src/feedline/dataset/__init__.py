"""Datasets: sources of rows, and the steps that apply to each row."""

from feedline.dataset.dataset import Dataset, scan
from feedline.dataset.sources import from_arrow, mix, read, read_tfds
from feedline.dataset.step import Context, Step, Wanted

__all__ = ["Context", "Dataset", "Step", "Wanted", "from_arrow", "mix", "read", "read_tfds", "scan"]
