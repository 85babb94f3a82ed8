"""Folders that TensorFlow Datasets has prepared."""

from feedline.sources.tfds.folder import open_folders

__all__ = ["open_folders"]
