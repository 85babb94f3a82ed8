"""Folders that TensorFlow Datasets has prepared."""

from feedline.formats.tfds.folder import open_folders

__all__ = ["open_folders"]
