"""A set of files as short text, at under 8 characters a file. It is a part of stored states.

A file is 52 bits of its name's hash, and 12 of its size's. So a file that has grown is noticed, and
even names that collide are almost sure to give that error, and not to hide a file.
"""

import base64
import zlib
from collections.abc import Sequence

import numpy as np

from feedline.core.errors import SpecError
from feedline.runtime import randomness
from feedline.runtime.randomness import UInt64s
from feedline.storage.files import File

PREFIX = "files-1:"

_SIZE_BITS = np.uint64(12)
_MOST_FILES = 1 << 26


def codes_of(files: Sequence[File]) -> UInt64s:
    names = np.array([randomness.key(file.root_folders + file.name) for file in files], np.uint64)
    sizes = randomness.mixed(np.array([file.size for file in files], np.uint64), names)
    codes: UInt64s = names >> _SIZE_BITS << _SIZE_BITS | sizes >> (np.uint64(64) - _SIZE_BITS)
    return codes


def names_in(codes: UInt64s) -> UInt64s:
    return codes >> _SIZE_BITS


def to_text(codes: UInt64s) -> str:
    """The steps between the sorted codes, with all their first bytes first, deflated."""
    steps = np.diff(np.sort(codes), prepend=np.uint64(0)).astype(">u8")
    planes = steps.view(np.uint8).reshape(-1, 8).T.tobytes()
    return PREFIX + base64.b85encode(zlib.compress(planes)).decode()


def from_text(text: object) -> UInt64s:
    if text is None:
        return np.empty(0, np.uint64)
    try:
        if not (isinstance(text, str) and text.startswith(PREFIX)):
            raise ValueError("it doesn't start as one")
        inflater = zlib.decompressobj()
        planes = inflater.decompress(base64.b85decode(text.removeprefix(PREFIX)), 8 * _MOST_FILES)
        if not inflater.eof:
            raise ValueError("it is cut short")
        steps = np.frombuffer(planes, np.uint8).reshape(8, -1).T.copy().view(">u8")
    except (ValueError, zlib.error) as error:
        raise SpecError(f"the version of a folder is damaged: {error}") from None
    return np.cumsum(steps, dtype=np.uint64)
