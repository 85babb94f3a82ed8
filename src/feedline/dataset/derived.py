"""Folders that are computed once, and used again for as long as their input is the same."""

import json
import os
import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import platformdirs

from feedline.core.documents import check_header, header, reporting_writes, staged
from feedline.core.errors import SpecError

_UNUSED_SECONDS = 30 * 86400


@dataclass(frozen=True)
class DerivedFolder:
    """Its manifest has the digest of its input and the size of each file."""

    path: Path
    kind: str
    version: int
    input: str
    files: re.Pattern[str] = re.compile(".*")
    """What the names of its files are like."""

    @staticmethod
    def cache_of(kind: str) -> Path:
        return platformdirs.user_cache_path("feedline") / kind

    @staticmethod
    def manifest_in(folder: Path, kind: str) -> Path:
        """Its name is one that `read` passes over."""
        return folder / f"_{kind}.json"

    def made(self, make: Callable[[Path], None]) -> Path:
        """Calls `make` with a new folder, unless this one is current. Other processes wait."""
        with reporting_writes(self.path):
            if not self._is_current():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with filelock.FileLock(self.path.with_name(f".{self.path.name}.lock")):
                    if not self._is_current():
                        self._replace(make)
        with suppress(OSError):
            os.utime(self.path)
        return self.path

    def _is_current(self) -> bool:
        path = self.manifest_in(self.path, self.kind)
        try:
            stored = json.loads(path.read_bytes())
            current = self._manifest(self.path)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return False
        check_header(stored, self.kind, self.version, str(path))
        return bool(stored == current)

    def _manifest(self, folder: Path) -> dict[str, Any]:
        files = (file for file in folder.iterdir() if not file.name.startswith(("_", ".")))
        sizes = {file.name: file.stat().st_size for file in sorted(files)}
        return header(self.kind, self.version) | {"input": self.input, "files": sizes}

    def _replace(self, make: Callable[[Path], None]) -> None:
        if not self._is_in_cache and (foreign := self._foreign()):
            raise SpecError(
                f"{self.path} holds {foreign[0]}, which is no part of a {self.kind} and would be "
                "lost. Give a new or an empty folder"
            )
        for leftover in self._leftovers():
            shutil.rmtree(leftover, ignore_errors=True)
        with staged(self.path) as draft:
            draft.mkdir()
            make(draft)
            manifest = json.dumps(self._manifest(draft), indent=1)
            self.manifest_in(draft, self.kind).write_text(manifest)
            if self.path.exists():  # Renamed first, so that it is never seen half removed.
                shutil.rmtree(self.path.rename(draft.with_suffix(".old.tmp")))

    def _foreign(self) -> list[str]:
        """What lies in the folder that was not made for it."""
        names = sorted(os.listdir(self.path)) if self.path.exists() else []
        if not self.manifest_in(self.path, self.kind).exists():
            return names
        return [n for n in names if not (n.startswith(("_", ".")) or self.files.fullmatch(n))]

    @property
    def _is_in_cache(self) -> bool:
        return self.path.parent == self.cache_of(self.kind)

    def _leftovers(self) -> list[Path]:
        """The drafts of a process that was killed, and what the cache has long had no use for."""
        beside, since = list(self.path.parent.iterdir()), time.time() - _UNUSED_SECONDS
        draft_name = re.compile(rf"\.{re.escape(self.path.name)}\.[0-9a-f]{{32}}(\.old)?\.tmp")
        drafts = [p for p in beside if draft_name.fullmatch(p.name)]
        cached = [p for p in beside if self._is_in_cache and not p.name.startswith(".")]
        return drafts + [p for p in cached if p.stat().st_mtime < since]
