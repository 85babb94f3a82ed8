"""Stored files: they appear whole or not at all, and carry a format version."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from feedline.core.descriptions import file_path
from feedline.core.errors import Error, SpecError, StorageError


@contextmanager
def reporting_writes(target: object) -> Iterator[None]:
    """Turns the system's errors into a `StorageError` that names the target."""
    try:
        yield
    except StorageError:
        raise
    except OSError as error:
        if isinstance(error, Error):
            raise
        raise StorageError(f"{target} was not written: {error}") from error


@contextmanager
def staged(target: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a hidden path to write a file or folder to, and renames it to `target` on success."""
    target = file_path("path", target).absolute()
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.tmp")
    try:
        with reporting_writes(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            # A full disk may show only now, and a power cut must not leave a name without bytes.
            for file in draft.iterdir() if draft.is_dir() else [draft]:
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
            os.replace(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()


def parse_json(content: bytes) -> Any:
    """Raises ValueError also for half a surrogate pair, which JSON can spell and Arrow can't."""
    document = json.loads(content)
    json.dumps(document, ensure_ascii=False).encode()
    return document


def header(kind: str, version: int) -> dict[str, Any]:
    """The keys that open every stored document."""
    return {"format": f"feedline.{kind}", "version": version}


def check_header(document: object, kind: str, newest: int, origin: str) -> int:
    """Returns the version of a stored document, or says why it can't be opened."""
    if not isinstance(document, Mapping) or document.get("format") != f"feedline.{kind}":
        raise SpecError(f"{origin} is not in the format 'feedline.{kind}'")
    version = document.get("version")
    if not isinstance(version, int) or version < 1:
        raise SpecError(f"{origin}: the version must be a number such as {newest}; got {version!r}")
    if version > newest:
        raise SpecError(
            f"{origin} has format version {version!r}, and this feedline reads up to version "
            f"{newest}. Upgrade feedline to open it"
        )
    return version
