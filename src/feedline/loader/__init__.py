"""Order, batches and resuming."""

from feedline.loader.loader import Loader
from feedline.loader.negatives.negatives import Negatives

__all__ = ["Loader", "Negatives"]
