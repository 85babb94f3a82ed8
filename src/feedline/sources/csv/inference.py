"""The columns of delimited files, judged by the rows at their starts."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.lists import Int64s
from feedline.core.descriptions import suggest
from feedline.core.errors import DataError, SpecError, relocated
from feedline.sources.csv import guarding
from feedline.sources.csv.decoder import MARKS, marks_of, may_group_digits
from feedline.sources.csv.fields import FieldKind
from feedline.sources.csv.options import Csv
from feedline.sources.csv.sniffing import HEADER, Table
from feedline.sources.csv.values import (
    decimal_mark,
    first_grouped,
    shows_thousands,
    spelled_out,
    type_of,
    words_among_numbers,
)
from feedline.sources.doubts import Doubt, Doubts, unrelated, unrelated_by_name
from feedline.sources.records.records import Records
from feedline.storage.files import File

_SKIPPED_WORDS = 0.25
"""Below this share, `on_error` takes the words among numbers for errors."""


@dataclass(frozen=True)
class SampledRows:
    """The values in the well-formed rows at the start of a file."""

    file: File
    table: Table
    columns: dict[str, pa.Array]
    offsets: Int64s
    lines_before: Callable[[int], int]
    texts: Collection[str]
    """The columns that a guarded file shows to be text."""

    @classmethod
    def of(
        cls,
        file: File,
        table: Table,
        rows: Records,
        options: Csv,
        lines_before: Callable[[int], int],
    ) -> "SampledRows":
        kinds = [FieldKind.TRIMMED_TEXT] * len(table.names)
        counts, columns = table.dialect.split(rows, kinds, table.nulls(options))
        least = 0 if options.short_rows == "pad" else len(kinds)
        sound = (counts >= least) & (counts <= len(kinds))
        named = {n: c for n, c in zip(table.names, columns, strict=True) if n is not None}
        if table.has_header and len(named) > 1:
            repeats = [
                pc.equal(named[name], name.encode()).fill_null(False) for name in list(named)[:8]
            ]
            sound &= ~np.all(repeats, axis=0)
        kept = {name: values.filter(sound) for name, values in named.items()}
        quoted = guarding.quoted_fields(table.dialect, rows, kinds) if table.guarded else []
        texts = {n for n, own in zip(table.names, quoted, strict=False) if n and own.true_count}
        return cls(file, table, kept, table.start + rows.starts[sound], lines_before, texts)


def infer_schema(
    samples: Sequence[SampledRows],
    options: Csv,
    only: Collection[str] | None,
    lenient: bool,
    doubts: Doubts,
) -> pa.Schema:
    _compare_files(samples, options, doubts)
    holders: dict[str, list[SampledRows]] = defaultdict(list)
    for sample in samples:
        for name in sample.columns:
            holders[name].append(sample)
    declared = options._types_of(holders)
    for name in declared.keys() - holders.keys() if holders else ():
        raise SpecError(f"types= has the unknown column {suggest(name, holders)}")
    columns = [_Column(name, held) for name, held in holders.items()]
    has_commas = functools.cache(lambda: any(decimal_mark(c.values) == "," for c in columns))
    return pa.schema(
        (each.name, declared.get(each.name) or each.type(options, lenient, has_commas, doubts))
        for each in columns
        if only is None or each.name in only
    )


def _compare_files(samples: Sequence[SampledRows], options: Csv, doubts: Doubts) -> None:
    headed = {sample.table.has_header: sample.file for sample in reversed(samples)}
    if len(headed) > 1 and not options.names:
        raise DataError(
            f"it seems to have no header, unlike {headed[True].url}. Give the columns' "
            "names with csv=fl.Csv(names=), or say with header= whether every file has one",
            path=headed[False].url,
        )
    if True in headed:
        doubts.note(unrelated_by_name({sample.file.url: sample.columns for sample in samples}))
        if len(samples) > 1 and not options.names and len({s.table.names for s in samples}) == 1:
            doubts.close(HEADER)  # Files don't all start with the same row of values.
    elif not options.names:
        doubts.note(_unrelated_by_place(samples, options))
    doubts.note(doubt for sample in samples for doubt in sample.table.doubts)


def _unrelated_by_place(samples: Sequence[SampledRows], options: Csv) -> Iterator[Doubt]:
    for sample in samples[1:]:
        first, path = samples[0], sample.file.url
        width, expected = len(sample.columns), len(first.columns)
        if width != expected and options.short_rows != "pad":
            difference = f"it has {width} column(s) and no header, and {first.file.url} {expected}"
            yield unrelated(path, difference)
        for place in sorted(set(sample.table.numeric) ^ set(first.table.numeric)):
            name = f"f{place}"
            texts = (first if place in sample.table.numeric else sample).columns.get(name)
            # Ids may be all digits in one file by chance, and words may be missing values.
            if texts is not None and not options._declares(name) and _are_words(texts):
                yield unrelated(
                    path, f"{name!r} has numbers in only one of it and {first.file.url}"
                )


def _are_words(values: pa.Array) -> bool:
    distinct = values.drop_null()[:100].unique()
    words = pc.match_substring_regex(distinct, "[g-zG-Z]")
    return len(distinct) > 1 and bool(pc.all(words).as_py())


class _Column:
    def __init__(self, name: str, samples: Sequence[SampledRows]) -> None:
        self.name, self._samples = name, samples

    @functools.cached_property
    def _counted(self) -> list[pa.Array]:
        values = pa.concat_arrays([sample.columns[self.name] for sample in self._samples])
        return list(pc.value_counts(values.drop_null()).flatten())

    @property
    def values(self) -> pa.Array:
        """The distinct ones, in the order in which they first occur."""
        return self._counted[0]

    def type(
        self, options: Csv, lenient: bool, has_commas: Callable[[], bool], doubts: Doubts
    ) -> pa.DataType:
        if any(self.name in sample.texts for sample in self._samples):
            return pa.string()
        values, first = self.values, self._samples[0]
        words, share = words_among_numbers(*self._counted)
        if lenient and 0 < share < _SKIPPED_WORDS:
            values = values.filter(pc.invert(pc.is_in(values, words)))
        elif share:
            remedy = "name the words for null with null_values="
            doubts.note([self._text_doubt(words[0], "among numbers", remedy)])
            return pa.string()
        marks = marks_of(first.table, options)
        doubtful = "" if options.decimal else ".," if "," in marks and has_commas() else ","
        try:
            type = type_of(values, marks, doubtful, nanoseconds=first.table.guarded)
        except DataError as error:
            raise relocated(error, path=first.file.url, feature=self.name) from None
        if type == pa.float64() and not options.decimal and shows_thousands(values):
            grouped = values[first_grouped(values, ".")]
            doubts.note([self._doubt(MARKS, grouped, may_group_digits("."))])
        if type == pa.string() and (found := spelled_out(values)):
            spelling, value = found
            remedy = f"save it like {spelling.save_like}"
            doubts.note([self._text_doubt(value, spelling.what, remedy)])
        return type

    def _text_doubt(self, value: pa.Scalar, cause: str, remedy: str) -> Doubt:
        reason = (
            f"{cause}, so that the column is text. Give its type, as in "
            f"csv=fl.Csv(types={{{self.name!r}: 'string'}}), or {remedy}"
        )
        return self._doubt("words", value, reason)

    def _doubt(self, topic: str, value: pa.Scalar, reason: str) -> Doubt:
        places = ((s, s.columns[self.name].index(value).as_py()) for s in self._samples)
        sample, row = next((sample, row) for sample, row in places if row >= 0)
        line = sample.lines_before(int(sample.offsets[row])) + 1
        shown = value.as_py().decode(errors="replace")[:60]
        reason = f"line {line} has {shown!r} in the column {self.name!r}, {reason}"
        return Doubt(f"{topic} {self.name}", sample.file.url, reason, self.name)
