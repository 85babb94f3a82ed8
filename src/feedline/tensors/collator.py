"""Layouts compiled for a schema: check each piece once, then gather batches from pieces."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.arrow.exported import to_capsule
from feedline.core.arrow.lists import Int64s
from feedline.core.errors import DataError, SpecError
from feedline.tensors.collate.plan import Gather, Gathered, Inputs, OutputPlan, Outputs
from feedline.tensors.layouts.outputs import Resolved, Tensors, resolve

Prepared = _native.Piece


class Collator:
    """Turns record batches of one schema into NumPy outputs. Any thread may call its methods."""

    def __init__(self, schema: pa.Schema, tensors: Tensors) -> None:
        self._schema = schema
        self._inputs = Inputs()
        plan = self._compile(resolve(schema.names if tensors is None else tensors) or {})
        self._group = _Group(plan)
        self._gathers = self._group.gathers()
        self._shortcuts = list(self._inputs.shortcuts.values())
        self._unaided = [
            slot for slot in self._inputs.readers if slot not in self._inputs.shortcuts
        ]
        self.is_native = not self._unaided
        self.outputs = list(plan.names)
        self.learns = bool(self._inputs.learners)
        """Whether it remembers something of the data, so that it suits one dataset only."""

    def _compile(self, resolved: Resolved) -> OutputPlan:
        plan = OutputPlan(self._schema, self._inputs)
        for name, entry in resolved.items():
            try:
                if isinstance(entry, dict):
                    plan.declare(name, self._compile(entry))
                else:
                    entry._compile(name, plan)
            except SpecError as error:
                raise SpecError(f"output {name!r}: {error}") from None
        return plan

    @property
    def is_learning(self) -> bool:
        """Whether some width is yet to be taken from the data."""
        return not all(learner.is_settled for learner in self._inputs.learners)

    def learn(self, batch: pa.RecordBatch) -> None:
        """Takes the widths that a batch shows, and leaves the others open."""
        for learner in self._inputs.learners:
            with suppress(DataError):
                learner.learn(batch)

    def stop_learning(self) -> None:
        for learner in self._inputs.learners:
            learner.settle()

    def prepare(self, batch: pa.RecordBatch) -> Prepared:
        """Checks and casts every row. A `DataError` counts its record in `batch`."""
        if not batch.schema.equals(self._schema):
            batch = self._conform(batch)
        piece = Prepared(batch.num_rows, self._inputs.count)
        slots = self._unaided
        if self._shortcuts:
            slots = sorted(slots + piece.take(to_capsule(batch), self._shortcuts))
        for first in slots:
            reader = self._inputs.readers[first]
            try:
                found = reader.read(batch)
            except DataError as error:
                if error.feature == reader.output:
                    raise
                reason = f"for the output {reader.output!r}, {error.reason}"
                raise DataError(reason, record=error.record, feature=error.feature) from None
            for slot, jagged in enumerate(found, first):
                values = jagged.values
                items = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
                width = values.itemsize * math.prod(values.shape[1:])
                piece.put(slot, jagged.levels, items, width, (jagged, items))
        return piece

    def prepare_exported(self, capsule: object, rows: int) -> Prepared | None:
        """`prepare` for the capsule of a batch of the schema, or None if that needs Python."""
        piece = Prepared(rows, self._inputs.count)
        return None if not self.is_native or piece.take(capsule, self._shortcuts) else piece

    def _conform(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Puts columns in the schema's order. Native code relies on their types."""
        for field in self._schema:
            index = batch.schema.get_field_index(field.name)
            found = "no such column" if index < 0 else batch.schema.field(index).type
            if index < 0 or found != field.type:
                raise DataError(f"expected {field.type}, found {found}", feature=field.name)
        return batch.select(self._schema.names)

    def assemble(
        self, pieces: Sequence[Prepared], rows: range | Int64s, batch_size: int, pad: bool = False
    ) -> list[Outputs]:
        """Cuts `rows`, which count through all the pieces, into batches in fresh memory.

        The last batch may be short, or with `pad` ends in zeros and empty rows. No rows at all
        give one batch.
        """
        chosen: Any
        if isinstance(rows, range) and rows.step == 1:
            chosen = (rows.start, rows.stop) if rows else (0, 0)
        else:
            chosen = np.ascontiguousarray(rows, np.int64)
        batch_size = batch_size if pad else min(batch_size, max(len(rows), 1))
        if batch_size >= 2**32:
            raise SpecError(f"a batch must have fewer than 2^32 rows; got {batch_size}")
        gathers = self._group.gathers() if self.learns else self._gathers
        try:
            batches = _native.gather(pieces, chosen, batch_size, pad, gathers)
        except _native.TooLarge as error:
            raise DataError(str(error)) from None
        return [self._group.finish(count, iter(parts)) for count, parts in batches]


class _Group:
    """Builds one dict of outputs, in the order that they were asked for."""

    def __init__(self, plan: OutputPlan) -> None:
        self._template = dict.fromkeys(plan.names)
        self._makers = [(maker, range(len(maker.gathers()))) for maker in plan.makers.values()]
        self._nested = [(name, _Group(nested)) for name, nested in plan.names.items() if nested]

    def gathers(self) -> list[Gather]:
        own = [gather for maker, _ in self._makers for gather in maker.gathers()]
        return own + [gather for _, group in self._nested for gather in group.gathers()]

    def finish(self, rows: int, parts: Iterator[Gathered]) -> Outputs:
        outputs: Outputs = self._template.copy()
        for maker, gathers in self._makers:
            maker.finish(outputs, rows, *[next(parts) for _ in gathers])
        for name, group in self._nested:
            outputs[name] = group.finish(rows, parts)
        return outputs
