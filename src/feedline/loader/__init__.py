"""Order, batches and resuming."""

from feedline.loader.loader import Loader
from feedline.loader.negatives import Negatives

__all__ = ["Loader", "Negatives"]
