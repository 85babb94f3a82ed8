"""What decides which rows a dataset has, in a form that a state can hold and compare."""

import dataclasses
import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from feedline.core.descriptions import to_plain
from feedline.core.errors import DataError, StorageError
from feedline.core.patterns import is_pattern
from feedline.dataset.file_source import FileSource
from feedline.dataset.running.chain import Branch
from feedline.dataset.step import Deciding
from feedline.runtime import ordered_map
from feedline.runtime.randomness import digest
from feedline.sources import File, Format
from feedline.sources.protocol import spread
from feedline.storage.connections import MOST_CONNECTIONS
from feedline.storage.files import Stored
from feedline.storage.stores import is_missing

# These are part of the stored format: other places would give another digest.
_PROBED_FILES = 256
_PROBES = 768
_PROBES_A_FILE = 16
_PROBE_BYTES = 256


def of_files(source: FileSource) -> dict[str, Any]:
    """Tells these files from others, wherever they are moved."""
    files = source.with_content
    return {
        "number of files": len(files),
        "file names": digest([file.name for file in files]),
        "file sizes": digest([file.size for file in files]),
        "format": source.format.index_key,
    }


def of_content(source: FileSource) -> str:
    """A digest of a sample of the data: reading all of it would take as long as an epoch."""
    if (own := source.format.digest()) is not None:
        return own
    files = spread(source.with_content, _PROBED_FILES)
    probe = partial(_probed, min(_PROBES // max(len(files), 1), _PROBES_A_FILE))
    return digest(list(ordered_map(probe, files, threads=min(len(files) + 1, MOST_CONNECTIONS))))


def _probed(probes: int, file: File) -> str | None:
    """None if the file has changed or gone, which must not keep a run from saving its model."""
    found, last = hashlib.sha256(), max(file.size - _PROBE_BYTES, 0)
    probes = min(probes, file.size // _PROBE_BYTES + 2)
    try:
        with Stored(file) as stored:
            for probe in range(probes):
                stored.seek(last * probe // (probes - 1))
                found.update(stored.read(_PROBE_BYTES))
        file.check_unchanged()
    except (DataError, StorageError) as error:
        if isinstance(error, StorageError) and not is_missing(error):
            raise
        return None
    return found.hexdigest()


def of_steps(branch: Branch, training: bool) -> str:
    """The steps that choose rows, and whatever gives the values that they choose by."""
    marks: list[str] = []
    deciding = Deciding()
    # Which filters pruning answers may differ between versions.
    for step in reversed(branch.asked if branch.source.versions else branch.steps):
        own, deciding = step.choice(dataclasses.replace(deciding, training=training))
        marks[:0] = own
    if settings := _deciding_settings(branch.source, deciding):
        marks.insert(0, f"read({digest(settings)[:8]})")
    text = ", ".join(marks)
    return text if len(text) < 200 else digest(text)


def _deciding_settings(source: FileSource, deciding: Deciding) -> dict[str, Any]:
    """Those of `read` that change the values of the deciding columns."""
    files: Sequence[File] = () if source.versions else source.with_content
    keys = [key for key in source.partition_schema.names if key in deciding and not source.versions]
    if not source.outer_keys.shown:
        keys = [
            key for key in keys if key not in source.outer_keys.names or key in deciding.columns
        ]
    settings: dict[str, Any] = {
        "types": sorted(f"{f.name}: {f.type}" for f in source.declared or () if f.name in deciding),
        "partitions": keys and [[_plain(f.partition[key]) for key in keys] for f in files],
        "numbers": source.row_id and source.row_id in deciding and [file.number for file in files],
        "folders": deciding.places and files and files[0].root_folders,
    }
    if deciding and not isinstance(options := source.options, Format):
        csv = to_plain(options.csv) or {}
        settings |= {name: csv.get(name) for name in ("null_values", "decimal", "names")}
        types = csv.get("types", {}).items()
        settings["csv types"] = sorted(p for p in types if p[0] in deciding or is_pattern(p[0]))
        settings["record"] = options.record in ("example_list", "raw") and options.record
    return {name: value for name, value in settings.items() if value}


def _plain(value: object) -> object:
    return value if isinstance(value, int | str | None) else str(value)
