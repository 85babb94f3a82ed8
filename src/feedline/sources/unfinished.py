"""Telling the files that are still being written, although their names don't say so."""

import os
import signal
import sys
import time
from collections.abc import Sequence
from functools import partial

from feedline.core.errors import DataError, StorageError
from feedline.sources.choosing import FormatOptions
from feedline.sources.protocol import of_each
from feedline.storage.compression import inflater_for
from feedline.storage.files import File
from feedline.storage.stores import is_missing

# In these, an object appears whole or not at all.
_ATOMIC = ("s3", "gcs")
# In seconds since a file last changed. After the longest, one that is cut short counts as damaged.
_QUIET, _WITHOUT_LINE_END, _CUT_SHORT = 0.3, 60, 3600


def finished(files: Sequence[File], options: FormatOptions) -> list[File]:
    if not files or files[0].store.filesystem.type_name in _ATOMIC:
        return list(files)
    verdicts = of_each(partial(_is_finished, options), files)
    return [file for file, verdict in zip(files, verdicts, strict=True) if verdict]


def _is_finished(options: FormatOptions, file: File) -> bool:
    if file.store.is_local and _is_open_for_writing(file.path):
        return False
    if (age := time.time() - file.modified / 1e9) > _CUT_SHORT:
        return True
    try:
        format = options.format_for([file])
        if format.measure(file).ends_in_damage:
            return False
        if format.counted and format.name != "ipc":  # It has its footer.
            return True
        is_text = format.name in ("csv", "jsonl") and not inflater_for(file.head)
        if is_text and age < _WITHOUT_LINE_END and file.read(file.size - 1, 1) not in b"\n\r\0":
            return False
        time.sleep(min(max(_QUIET - age, 0), _QUIET))
        file.look()
    except (DataError, FileNotFoundError):
        return False
    except StorageError as error:
        if not is_missing(error):
            raise
        return False
    return True


def _is_open_for_writing(path: str) -> bool:
    """Linux refuses a lease while a process on this machine may write. It tells only the owner."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        with open(path, "rb", buffering=0) as opened:
            # A writer that comes meanwhile would else end this process with SIGIO.
            fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except BlockingIOError:
        return not _is_on_a_network(os.stat(path).st_dev)
    except OSError:
        return False
    return False


def _is_on_a_network(device: int) -> bool:
    """NFS and SMB refuse most leases, whoever has the file open."""
    number = f"{os.major(device)}:{os.minor(device)}"
    with open("/proc/self/mountinfo", errors="replace") as mounts:
        kinds = (line.partition(" - ")[2] for line in mounts if line.split()[2] == number)
        return any(kind.startswith(("nfs", "cifs", "smb")) for kind in kinds)
