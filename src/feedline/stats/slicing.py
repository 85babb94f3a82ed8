"""Slices: the rows that share a value, or a combination of values."""

import collections
import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline import columns
from feedline.core.arrow.batches import take
from feedline.core.arrow.lists import Int64s
from feedline.core.arrow.showing import as_text
from feedline.core.arrow.types import is_time
from feedline.core.descriptions import is_unicode, of_type, whole_number
from feedline.core.errors import DataError, SpecError
from feedline.stats.values import kind_of

ALL_ROWS = "All Examples"
MAX_SLICES = 1000

# A name; names to cross; or names to cross, each with its allowed values or None for all.
By = str | Sequence[str] | Mapping[str, Iterable[int | str | bytes] | None]


def slices(
    batch: pa.RecordBatch, by: By, *, missing: bool = False, max_slices: int = MAX_SLICES
) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Yields the key and the rows of each slice. A row joins one for each value that it holds.

    >>> batch = pa.record_batch({"tags": [["a", "b"], ["b"], None]})
    >>> [(key, len(rows)) for key, rows in slices(batch, "tags")]
    [('tags_a', 1), ('tags_b', 2)]

    Args:
        batch: A RecordBatch or a Table.
        by: A column's name, a tuple of names to cross, or a mapping from names to allowed values.
        missing: Whether a row that has no value of a feature joins a slice for that.
        max_slices: More slices than this are an error.
    """
    of_type("batch", batch, pa.RecordBatch | pa.Table, "a RecordBatch")
    found = Slicer.of(by, missing).rows(batch, whole_number("max_slices", max_slices, 0))
    for key, rows in zip(keys_of(found), found.values(), strict=True):
        yield key, take(batch, rows)


def keys_of(identities: Iterable[str]) -> list[str]:
    """The keys to show. Slices whose usual keys would be equal get ones with quoted values."""
    pairs = [json.loads(identity) for identity in identities]
    usual = [
        "_".join(f"{name}_{'<missing>' if value is None else value}" for name, value in pair)
        for pair in pairs
    ]
    uses = collections.Counter(usual)
    return [
        key if uses[key] == 1 else ", ".join(f"{name}={value!r}" for name, value in pair)
        for key, pair in zip(usual, pairs, strict=True)
    ]


def too_many(names: Iterable[str], limit: int) -> SpecError:
    return SpecError(
        f"slicing by {', '.join(map(repr, names))} gives more than {limit} slices. "
        "List the allowed values, as in {'country': ['NO', 'SE']}, or raise max_slices"
    )


@dataclasses.dataclass(frozen=True)
class Slicer:
    """Crosses its features. A slice's identity is its names and values, as JSON."""

    allowed: dict[str, list[str] | None]
    missing: bool

    @classmethod
    def of(cls, by: By, missing: bool) -> "Slicer":
        given: Any = [by] if isinstance(by, str) else by
        if (
            not isinstance(given, Mapping | Sequence)
            or not given
            or not all(isinstance(name, str) and is_unicode(name) for name in given)
        ):
            raise SpecError(
                "expected a name to slice by, several to cross, or a mapping from names to "
                f"allowed values; got {by!r}"
            )
        allowed = given if isinstance(given, Mapping) else dict.fromkeys(given)
        return cls({name: _as_texts(name, allowed[name]) for name in sorted(allowed)}, missing)

    def rows(self, batch: pa.RecordBatch, limit: int) -> dict[str, Int64s]:
        """The rows of each slice that has any, by its identity."""
        rows, codes = np.arange(len(batch)), np.zeros(len(batch), np.int64)
        held = [self._held(batch, name) for name in self.allowed]
        # Rows that one feature rules out must not count towards the limit.
        for holders, _, _ in held:
            keep = np.isin(rows, holders)
            rows, codes = rows[keep], codes[keep]
        combinations: list[list[tuple[str, str | None]]] = [[]]
        for name, (holders, value_codes, labels) in zip(self.allowed, held, strict=True):
            counts = np.bincount(holders, minlength=len(batch))
            if (counts * np.bincount(rows, minlength=len(batch))).max(initial=0) > limit:
                raise too_many(self.allowed, limit)
            repeats = counts[rows]
            shift = (np.cumsum(counts) - counts)[rows] - (np.cumsum(repeats) - repeats)
            picked = value_codes[np.arange(repeats.sum()) + shift.repeat(repeats)]
            rows = rows.repeat(repeats)
            crossed = pa.array(codes.repeat(repeats) * len(labels) + picked).dictionary_encode()
            if len(crossed.dictionary) > limit:
                raise too_many(self.allowed, limit)
            codes = crossed.indices.to_numpy().astype(np.int64)
            found = [divmod(code, len(labels)) for code in crossed.dictionary.to_pylist()]
            combinations = [[*combinations[old], (name, _text(labels[new]))] for old, new in found]
        groups = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes)))
        return dict(zip(map(json.dumps, combinations), groups, strict=False))

    def _held(self, batch: pa.RecordBatch, name: str) -> tuple[Int64s, Int64s, pa.Array]:
        """Each row's distinct values, in order: the rows, the codes, and the value of each code."""
        values, rows = _values(batch, name)
        if pa.types.is_decimal(values.type) and values.type.bit_width < 128:
            values = values.cast(pa.decimal128(values.type.precision, values.type.scale))
        keep = np.asarray(values.is_valid())
        lacking = np.flatnonzero(np.bincount(rows[keep], minlength=len(batch)) == 0)
        if (allowed := self.allowed[name]) is not None and keep.any():
            keep = np.asarray(_among(values, allowed, name))
        encoded, rows = values.filter(keep).dictionary_encode(), rows[keep]
        codes, labels = encoded.indices.to_numpy().astype(np.int64), encoded.dictionary
        if labels.type == pa.large_binary():
            labels = _decoded(labels, codes, rows, name)
        elif is_time(labels.type):
            labels = as_text(labels, name)
        if self.missing:
            rows = np.append(rows, lacking)
            codes = np.append(codes, np.full(len(lacking), len(labels)))
            labels = pa.concat_arrays([labels, pa.nulls(1, labels.type)])
        first = np.unique(rows * len(labels) + codes, return_index=True)[1]
        order = first[np.lexsort((first, rows[first]))]
        return rows[order], codes[order], labels


def find(batch: pa.RecordBatch, name: str) -> tuple[pa.Array, Int64s] | None:
    """The column of that name, else the struct field at that dotted path, with its rows."""
    try:
        return columns.lookup(batch, name if name in batch.schema.names else name.split("."))
    except KeyError:
        return None


def _values(batch: pa.RecordBatch, name: str) -> tuple[pa.Array, Int64s]:
    """A feature that the batch lacks is null in every row."""
    array, parents = find(batch, name) or (pa.nulls(0), np.zeros(0, np.int64))
    values, rows = columns.flatten(array)
    kind = kind_of(values.type)
    if kind == "STRUCT":
        raise SpecError(f"{name!r} is a struct. Slice by a field of it, as in '{name}.field'")
    if pa.types.is_floating(values.type):
        values = values.cast(pa.float64())
        values = pc.if_else(pc.is_nan(values), np.nan, values)  # NaN has many bit patterns.
    elif kind in ("STRING", None):
        values = values.cast(pa.large_binary())
    return values, parents[rows]


def _among(values: pa.Array, allowed: list[str], name: str) -> pa.Array:
    if kind_of(values.type) == "FLOAT":
        raise SpecError(f"{name!r} holds floats, for which no allowed values can be listed")
    try:
        choices = pa.array(allowed, pa.string())
        if pa.types.is_integer(values.type) and values.type != pa.uint64():
            values = values.cast(pa.int64())
        return pc.is_in(values, choices.cast(values.type))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise SpecError(f"an allowed value of {name!r} is no {values.type}: {error}") from None


def _decoded(labels: pa.Array, codes: Int64s, rows: Int64s, name: str) -> pa.Array:
    try:
        return labels.cast(pa.large_string())
    except pa.ArrowInvalid:
        texts = labels.to_pylist()
        code = next(
            i for i, text in enumerate(texts) if text.decode(errors="ignore").encode() != text
        )
        reason = f"a slice's value must be UTF-8, and {texts[code][:40]!r} is not"
        raise DataError(reason, record=int(rows[codes == code][0]), feature=name) from None


def _text(label: pa.Scalar) -> str | None:
    return str(label.as_py()) if label.is_valid else None


def _as_texts(name: str, allowed: Any) -> list[str] | None:
    if allowed is None:
        return None
    single = isinstance(allowed, str | bytes) or not isinstance(allowed, Iterable)
    texts = set()
    for value in [allowed] if single else allowed:
        if not isinstance(value, int | np.integer | str | bytes):
            raise SpecError(
                f"allowed values of {name!r} are integers, text or bytes; got {value!r}"
            )
        try:
            texts.add(value.decode() if isinstance(value, bytes) else str(value))
        except UnicodeDecodeError:
            raise SpecError(f"the allowed value {value!r} of {name!r} is not UTF-8") from None
    return sorted(texts)
