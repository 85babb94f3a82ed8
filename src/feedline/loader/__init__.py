"""Order, batches and resuming."""

from feedline.loader.loader import Loader

__all__ = ["Loader"]
