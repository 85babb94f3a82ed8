"""Order, batches and resuming."""

from feedline.loader.loader import Loader
from feedline.loader.negatives.negatives import Negatives
from feedline.loader.source_check import check_source

__all__ = ["Loader", "Negatives", "check_source"]
