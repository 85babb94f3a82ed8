"""Replacing values by their digests."""

import dataclasses
import hashlib
import hmac
from dataclasses import dataclass, field
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.lists import decoded, is_list, unnest
from feedline.core.arrow.showing import as_text
from feedline.core.choices import HashAlgorithm
from feedline.core.descriptions import one_of
from feedline.core.errors import SpecError
from feedline.core.needs import Wanted
from feedline.dataset.served import Duty
from feedline.dataset.step import Context, Deciding, Step, with_column
from feedline.schema.tags import TAGS_KEY
from feedline.sources import Rows


@dataclass(frozen=True)
class Redact(Step):
    columns: tuple[str, ...]
    algorithm: str
    key: bytes | None = field(repr=False)
    unwanted: frozenset[str] = frozenset()
    """Those that are dropped, since nothing reads them."""

    @classmethod
    def of(cls, columns: tuple[str, ...], algorithm: str, key: str | bytes | None) -> "Redact":
        if not columns:
            raise SpecError("redact needs at least one column")
        if key is not None and not (isinstance(key, str | bytes) and key):
            raise SpecError("key must be text or bytes, and not empty")
        algorithm = one_of("algorithm", str(algorithm).lower(), get_args(HashAlgorithm))
        return cls(
            columns,
            algorithm,
            key.encode(errors="surrogateescape") if isinstance(key, str) else key,
        )

    @property
    def served(self) -> Duty:
        digest = f"{self.algorithm} digest"
        if self.key:
            digest = f"HMAC-{self.algorithm} under the key of training, which is never saved"
        action = f"replace each value of {{}} by its lower-case hexadecimal {digest}"
        return Duty(self.columns, action, 2 * hashlib.new(self.algorithm).digest_size)

    @property
    def is_opaque(self) -> bool:
        return self.key is not None

    def choice(self, later: Deciding) -> tuple[list[str], Deciding]:
        if not (columns := sorted(filter(later.__contains__, self.columns))):
            return [], later
        # Too few bits to confirm a guess of the key, since a state is not kept secret.
        key = hmac.digest(self.key, b"", "sha256").hex()[:4] if self.key else None
        return [f"redact({columns}, {self.algorithm}, {key})"], later

    def preserves(self, column: str) -> bool:
        return column not in self.columns

    def narrowed(self, wanted: Wanted) -> tuple[Step, Wanted]:
        # All are read, so that a slip in a name can't go unnoticed and leave a column exposed.
        unwanted = frozenset(name for name in self.columns if name not in wanted)
        needs = {**Wanted.only(self.columns).needs, **wanted.needs}
        needs |= {name: dataclasses.replace(needs[name], dtype=None) for name in self.columns}
        step = dataclasses.replace(self, unwanted=unwanted)
        return step, dataclasses.replace(wanted, needs=needs)

    def __call__(self, rows: Rows, context: Context) -> Rows:
        for name in set(self.columns) - set(rows.batch.schema.names):
            raise SpecError(f"there is no column {name!r} to redact")
        return rows.holding(self.of_items(rows.batch))

    def of_items(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Redacts those of the columns that the batch has."""
        batch = batch.drop_columns(list(self.unwanted.intersection(batch.schema.names)))
        for old in batch.schema:
            if old.name in self.columns:
                try:
                    digests = self._redacted(batch[old.name], old.name)
                except pa.ArrowNotImplementedError:
                    raise SpecError(
                        f"redact takes text, bytes, numbers and lists of them; {old.name!r} holds "
                        f"{old.type}"
                    ) from None
                tags = {k: v for k, v in (old.metadata or {}).items() if k == TAGS_KEY}
                new = pa.field(old.name, digests.type, metadata=tags or None)
                batch = with_column(batch, new, digests)
        return batch

    def _redacted(self, column: pa.Array, name: str) -> pa.Array:
        column = decoded(column)
        if is_list(column.type):
            splits, values = unnest(column)
            kind = pa.ListArray if pa.types.is_list(column.type) else pa.LargeListArray
            return kind.from_arrays(splits, self._redacted(values, name), mask=column.is_null())
        if "binary" not in str(column.type):
            column = as_text(column, name)
        distinct = pc.dictionary_encode(column.cast(pa.large_binary()))
        values = distinct.dictionary.to_pylist()
        if self.key is None:
            plain = getattr(hashlib, self.algorithm)
            digests = [plain(value).hexdigest() for value in values]
        else:
            digests = [hmac.digest(self.key, value, self.algorithm).hex() for value in values]
        return pa.array(digests, pa.string()).take(distinct.indices)
