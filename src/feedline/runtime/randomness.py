"""Random numbers as pure functions of keys, the same on every machine and version of NumPy."""

import hashlib
import json

import numpy as np
from numpy.typing import NDArray

from feedline import _native

UInt64s = NDArray[np.uint64]


def key(*parts: object) -> int:
    """64 bits that depend on every part, each of which is a value that JSON can hold."""
    return int.from_bytes(hashlib.blake2b(json.dumps(parts).encode(), digest_size=8).digest())


def digest(value: object) -> str:
    return f"{key(value):016x}"


def mixed(values: NDArray[np.integer], salt: int | UInt64s) -> UInt64s:
    """Scrambles integers with the output function of SplitMix64."""
    bits: UInt64s = values.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(salt)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


def uniform(values: NDArray[np.integer], salt: int) -> NDArray[np.float64]:
    """A number in [0, 1) for each integer."""
    return (mixed(values, salt) >> np.uint64(11)).astype(np.float64) * 2.0**-53


def permutation(count: int, salt: int) -> NDArray[np.int64]:
    return _native.permutation(count, salt)
