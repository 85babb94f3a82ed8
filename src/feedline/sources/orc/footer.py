"""The rows and sizes of an ORC file's stripes, which pyarrow gives only as a protobuf message."""

from collections import defaultdict
from typing import Any

from feedline.sources.blocks import Grains
from feedline.storage.fetch import ByteRange

# The numbers of fields in orc_proto.proto.
_FOOTER = 2
_STRIPES, _ROWS, _STATISTICS = 3, 6, 7
_STRIPE_BYTES, _STRIPE_ROWS = 3, 5
_STRIPE_START, _STRIPE_PARTS = 1, (2, 3, 4)
_VALUES = 1
_TOTAL_LENGTHS = {4: 3, 8: 1}  # In the statistics of strings, and of binary values.

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_BYTES_A_VALUE = 8

_Message = dict[tuple[int, int], list[Any]]
"""By the number and the wire type of each field."""


def stripes_in(file_tail: bytes) -> tuple[Grains, list[ByteRange]]:
    """Their rows and inflated sizes, and where they are stored.

    ORC states no inflated sizes, so they are worked out from the columns' statistics.
    """
    footer = _parsed(b"".join(_parsed(file_tail)[_FOOTER, _SIZED]))
    stripes = [_parsed(stripe) for stripe in footer[_STRIPES, _SIZED]]
    rows = [_number(stripe, _STRIPE_ROWS) for stripe in stripes]
    if (total := sum(rows)) != _number(footer, _ROWS):
        raise ValueError("its footer's numbers of rows contradict each other")
    inflated = sum(_column_bytes(_parsed(column)) for column in footer[_STATISTICS, _SIZED][1:])
    sizes = [
        max(inflated * count // max(total, 1), _number(stripe, _STRIPE_BYTES), 1)
        for stripe, count in zip(stripes, rows, strict=True)
    ]
    return Grains(rows, sizes), list(map(_range_of, stripes))


def _range_of(stripe: _Message) -> ByteRange:
    start = _number(stripe, _STRIPE_START)
    return ByteRange(start, start + sum(_number(stripe, part) for part in _STRIPE_PARTS))


def _column_bytes(statistics: _Message) -> int:
    zigzag_lengths = (
        _number(_parsed(texts), total)
        for kind, total in _TOTAL_LENGTHS.items()
        for texts in statistics[kind, _SIZED]
    )
    return _BYTES_A_VALUE * _number(statistics, _VALUES) + sum(zigzag_lengths) // 2


def _number(message: _Message, field: int) -> int:
    values = message[field, _VARINT]
    return int(values[-1]) if values else 0


def _parsed(data: bytes) -> _Message:
    message: _Message = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        if tag & 7 in _FIXED_SIZES:
            at += _FIXED_SIZES[tag & 7]
            continue
        if tag & 7 not in (_VARINT, _SIZED):
            raise ValueError("its footer is malformed")
        number, at = _varint(data, at)
        is_sized = tag & 7 == _SIZED
        message[tag >> 3, tag & 7].append(data[at : at + number] if is_sized else number)
        at += number * is_sized
    return message


def _varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while data[at] & 0x80:
        number, shift, at = number | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return number | data[at] << shift, at + 1
