"""Noticing that a folder or a glob holds the shards of several splits."""

import posixpath
import re
import warnings
from collections.abc import Sequence

from feedline.core.errors import DataWarning
from feedline.storage.files import File

_SHARD = r"-\d{5,}-of-\d{5,}"
_NAMES = re.compile(
    rf"-(\w+)\.(?:tfrecord|array_record|riegeli|parquet){_SHARD}[^/]*$"  # TFDS
    rf"|(?:^|/)(train|test|validation|valid|val|dev|eval)(?:\.tfrecords?)?{_SHARD}[^/]*$"
    r"|(?:^|/)Split-(\w+)/"  # TFX
)
_USUAL = re.compile("train|test|val|dev")


def warn_of_mixed_splits(files: Sequence[File], paths: Sequence[str]) -> None:
    """Unless the paths name each split, or a partition column tells the splits apart."""
    splits: dict[str, File] = {}
    for file in files:
        if (found := _NAMES.search(file.name)) and found.lastindex:
            split = found[found.lastindex]
            if split not in file.partition.values():
                splits.setdefault(split, file)
    # Shards that are named by day or by region look the same.
    if len(splits) < 2 or not any(map(_USUAL.search, splits)):
        return
    ends = "/".join(posixpath.basename(path.rstrip("/")) for path in paths)
    named = all(split in ends for split in splits) or any("/Split-" in path for path in paths)
    if not named:
        one, other, *_ = splits.values()
        message = (
            f"{one.url} and {other.url} belong to different splits ({', '.join(splits)}), whose "
            "rows are being mixed. Give paths that name the splits to read, or read a TFDS folder "
            f"with fl.read_tfds(folder, split={next(reversed(splits))!r})"
        )
        warnings.warn(message, DataWarning, stacklevel=3)
