from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Records

_Bytes = NDArray[np.uint8]
_Offsets = NDArray[np.int64]
_Records = tuple[_Bytes, _Offsets, _Offsets]  # A buffer, and where each record starts and stops.
_Written = tuple[_Bytes, _Offsets]
_Feature = tuple[str, int, int]  # Key, kind and depth.
_Dialect = tuple[str, bool, bool, bool, str]

def bytes_in_use() -> int: ...
def use_portable_kernels(portable: bool, /) -> None: ...
def pooled_bytes(size: int, /) -> _Bytes: ...
def scan_frames(data: _Bytes, most: int, byte_limit: int, /) -> tuple[_Offsets, bool, int]: ...
def damaged_frames(frames: _Records, /) -> list[int]: ...
def fingerprints(records: _Records, /) -> NDArray[np.uint64]: ...
def frame_records(records: _Records, /) -> _Bytes: ...
def survey_examples(
    records: _Records, most_keys: int, /
) -> list[tuple[bytes, bool, list[int], int]]: ...
def split_example_lists(records: _Records, /) -> tuple[_Written, _Written, _Offsets, list[int]]: ...
def encode_examples(batch: object, features: Sequence[_Feature], /) -> _Written: ...
def scan_rows(
    data: _Bytes, dialect: _Dialect, most: int, byte_limit: int, final: bool, /
) -> _Offsets: ...
def split_rows(
    rows: _Records,
    dialect: _Dialect,
    kinds: Sequence[int],
    text_nulls: Sequence[str],
    other_nulls: Sequence[str],
    /,
) -> tuple[_Offsets, list[tuple[_Bytes, _Offsets, _Bytes]]]: ...

class ExampleDecoder:
    def __init__(
        self, wanted: Sequence[_Feature], all_features: bool, all_lists: bool, /
    ) -> None: ...
    def decode(
        self, records: _Records, trial: bool, /
    ) -> tuple[Any, list[tuple[int, int, bytes, int, int]]]: ...

# Parquet
def parse_parquet_footer(footer: bytes, /) -> tuple[list[int], list[int]]: ...

# Order
def permutation(count: int, key: int, /) -> NDArray[np.int64]: ...

# Layouts
class TooLarge(Exception): ...

class Shortcut:
    def __init__(
        self,
        slot: int,
        column: int,
        large_lists: Sequence[bool],
        stored: tuple[str, int],
        wanted: tuple[str, int],
        count: int | None,
        fill: bytes | None,
    ) -> None: ...

class Piece:
    def __init__(self, rows: int, slots: int, /) -> None: ...
    def __len__(self) -> int: ...
    def take(self, capsule: object, shortcuts: Sequence[Shortcut], /) -> list[int]: ...
    def put(
        self,
        slot: int,
        levels: Sequence[NDArray[np.int64]],
        items: NDArray[np.uint8],
        width: int,
        owners: object,
    ) -> None: ...

class BlockGather:
    def __init__(self, slots: Sequence[int], widths: Sequence[int], side_by_side: bool) -> None: ...

class JaggedGather:
    def __init__(self, slot: int, depth: int, width: int, coordinates: bool) -> None: ...

class KeyedGather:
    def __init__(self, slots: Sequence[int], weight_slots: Sequence[int | None], /) -> None: ...

class PaddedGather:
    def __init__(
        self,
        slot: int,
        extents: Sequence[int | None],
        pad: bytes,
        keep_last: bool,
        pad_left: bool,
        masked: bool,
        most_bytes: float,
        name: str,
    ) -> None: ...

def empty_capsule() -> object: ...
def address_of(capsule: object) -> int: ...
def gather(
    pieces: Sequence[Piece],
    rows: tuple[int, int] | NDArray[np.int64],
    batch_size: int,
    pad: bool,
    gathers: Sequence[BlockGather | JaggedGather | KeyedGather | PaddedGather],
    /,
) -> list[tuple[int, list[list[Any]]]]: ...
def bytes_objects(views: NDArray[np.int64], /) -> NDArray[np.object_]: ...

# Statistics
def moments(
    values: NDArray[np.float64], weights: NDArray[np.float64] | None
) -> tuple[float, float, float]: ...
def summarize_sorted(
    values: NDArray[np.float64], weights: NDArray[np.float64] | None, gap: float
) -> bytes: ...
def merge_summaries(left: bytes, right: bytes, gap: float, /) -> bytes: ...
def count_invalid_utf8(offsets: NDArray[np.int64], data: NDArray[np.uint8], /) -> int: ...

class ValueCounter:
    def __init__(self, capacity: int, max_bytes: int, /) -> None: ...
    def __len__(self) -> int: ...
    @property
    def error(self) -> float: ...
    def dropped(self) -> bytes: ...
    def registers(self) -> bytes: ...
    def merge(self, other: ValueCounter, /) -> None: ...
    def add(
        self,
        offsets: NDArray[np.int64],
        data: NDArray[np.uint8],
        weights: NDArray[np.float64] | None,
        source: int,
        records: NDArray[np.int64] | None,
    ) -> None: ...
    def entries(self) -> tuple[NDArray[np.int64], NDArray[np.uint8], NDArray[np.uint8]]: ...
    def restore(
        self,
        offsets: NDArray[np.int64],
        data: NDArray[np.uint8],
        tallies: NDArray[np.uint8],
        error: float,
        dropped: NDArray[np.uint8],
        /,
    ) -> None: ...

# Features

_Texts = tuple[_Offsets, _Bytes]

class WordTable:
    def __init__(self, words: _Texts, ids: NDArray[np.int64], /) -> None: ...

class IdEncoder:
    def __init__(
        self,
        words: WordTable | None,
        rule: int,
        first: int,
        count: int,
        out_of_range: int | None,
        hex: bool,
        separator: bytes,
        keep_empty: bool,
        missing: int | None,
        defaults: Sequence[int],
    ) -> None: ...

class NumberEncoder:
    def __init__(
        self,
        fill: float | None,
        low: float,
        high: float,
        rule: int,
        a: float,
        b: float,
        defaults: Sequence[float],
        boundaries: Sequence[float] | None,
    ) -> None: ...

class EncodingJobs:
    def add(
        self, encoder: IdEncoder | NumberEncoder, batch: int, column: int, shape: int | None
    ) -> None: ...
    def run(self, batches: Sequence[tuple[object, object]], rows: int, /) -> Any: ...

def split_texts(texts: _Texts, separator: bytes, /) -> tuple[_Offsets, _Texts]: ...
def halve_texts(
    texts: _Texts, separator: bytes, at_last: bool, /
) -> tuple[NDArray[np.bool_], _Texts, _Texts]: ...
def find_keys(
    keys: _Texts, maps: NDArray[np.int64], held: _Texts, splits: _Offsets, /
) -> NDArray[np.int64]: ...
def read_request(
    columns: list[Any], rows: int, bare: bool, trained: bytes, /
) -> tuple[object, bytes] | None: ...
def measure_terms(
    name: str,
    query_splits: _Offsets,
    queries: NDArray[np.int32],
    title_splits: _Offsets,
    titles: NDArray[np.int32],
    /,
) -> NDArray[np.float64]: ...
