"""From prepared pieces to what the Loader yields."""

import dataclasses
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline import _native
from feedline.core.arrow.batches import empty_batch, no_columns, take
from feedline.core.arrow.joining import Joiner, one_batch
from feedline.core.arrow.lists import Int64s
from feedline.core.descriptions import names, one_of, suggest
from feedline.core.errors import DataError, SpecError
from feedline.core.needs import Wanted
from feedline.dataset import Dataset
from feedline.dataset.running.chain import Branch, Chain, Finish
from feedline.dataset.running.scanning import Scan
from feedline.dataset.running.stages import Ending
from feedline.features.batch_layout import without_labels
from feedline.program.compiling import ArrayFunction
from feedline.sources import Rows
from feedline.tensors import backends
from feedline.tensors.collator import Collator, Cost
from feedline.tensors.containers.batch import Batch
from feedline.tensors.layouts import PerCandidate, Resolved, Tensors, needs, resolve
from feedline.tensors.layouts.outputs import layouts_in
from feedline.tensors.layouts.patterns import spelled_out

ROW_MASK = "row_mask"

Labels = str | Sequence[str] | Mapping[str, str] | None


class BatchPlace(NamedTuple):
    """Which batch comes first in a run. All that is random in a batch depends on this alone."""

    seed: int = 0
    epoch: int = 0
    rank: int = 0
    step: int = 0


def label_names(labels: Labels) -> dict[str, str]:
    """The output that each label is."""
    if isinstance(labels, Mapping):
        names("labels", [*labels, *labels.values()])
        return dict(labels)
    return {name: name for name in names("labels", labels or ())}


def requested(
    tensors: Tensors, labels: Collection[str], data: Dataset
) -> tuple[Resolved | None, Wanted]:
    """The layouts, with one for each label that has none, and the columns that they read."""
    if (resolved := resolve(tensors)) is None:
        return None, Wanted.only(None)
    resolved = without_labels(resolved, labels)
    further = {name for layout in layouts_in(resolved) for name in layout._further}
    own = resolve([name for name in labels if name not in further]) or {}
    requests = (one for one in layouts_in(resolved) if isinstance(one, PerCandidate))
    if request := next(requests, None):
        own = {name: dataclasses.replace(request, layout=layout) for name, layout in own.items()}
    resolved = spelled_out(own | resolved, lambda: data.schema.names)
    return resolved, Wanted(needs(resolved))


class Assembler:
    """Makes batches of tensors. Any thread may call it, except for `hand_over`."""

    only_wraps = False
    """Whether `gathering` may stand in for `batches`, as all else is quickly done by `take`."""

    def __init__(
        self,
        schema: pa.Schema,
        layouts: Resolved | None,
        backend: backends.Backend,
        cost: Cost | None = None,
    ) -> None:
        self._schema = schema
        self._collator = Collator(schema, layouts, cost)
        self._backend = backend
        self.outputs = self._collator.outputs
        self.only_wraps = self._collator.only_wraps and backend.only_wraps
        self._all_collators = self._learners = [self._collator]
        self.finish: Finish = Ending(self._collator.program)
        """Makes of a piece what `batches` takes."""

    @property
    def truncated(self) -> dict[str, int]:
        """The entries that each output has dropped to keep to its capacity."""
        counts = (collator.truncated.to_dict() for collator in self._all_collators)
        return {name: count for own in counts for name, count in own.items()}

    def costs(self, pieces: Sequence[Any], rows: range | Int64s) -> NDArray[np.float64]:
        """What those rows cost of a Budget."""
        return self._collator.costs(pieces, rows)

    def learn(self, branches: Sequence[Branch], chains: Sequence[Chain]) -> None:
        """Finds the widths that layouts leave open in the first rows that show them.

        Left to the pieces, they would depend on the shuffle and on which thread comes first.
        Bad data is passed over here, and met in its turn when the rows are read.
        """
        scan = Scan(operator.attrgetter("batch"), threads=1)
        for branch, chain in zip(branches, chains, strict=True):
            if not any(collator.is_learning for collator in self._learners):
                return
            with closing(scan.pieces(branch, chain)) as pieces, suppress(DataError):
                batches = (piece.value for piece in pieces if piece.value is not None)
                for batch in batches:
                    for collator in self._learners:
                        collator.learn(batch)
                    if not any(collator.is_learning for collator in self._learners):
                        return
        for collator in self._learners:
            collator.stop_learning()

    def batches(
        self,
        pieces: Sequence[Any],
        rows: range | Int64s,
        ends: Sequence[int],
        full: int,
        place: BatchPlace,
    ) -> list[Any]:
        """`ends` counts the rows up to each batch's end. With `full`, each is padded to so many."""
        pieces = pieces or [self._collator.prepare(empty_batch(self._schema))]
        task = self.gathering(pieces, rows, ends, full)
        task.run()
        return self.take(task, ends, full)

    def gathering(
        self, pieces: Sequence[Any], rows: range | Int64s, ends: Sequence[int], full: int
    ) -> _native.GatherTask:
        return self._collator.gathering(pieces, rows, ends, full)

    def row_bytes(self, pieces: Sequence[Any]) -> int:
        """About what an average row of the pieces takes in a batch."""
        return self._collator.row_bytes(pieces)

    def take(self, task: _native.GatherTask, ends: Sequence[int], full: int) -> list[Any]:
        batches = self._collator.take(task)
        if full:
            for outputs, (start, stop) in zip(batches, pairwise([0, *ends]), strict=True):
                outputs[ROW_MASK] = np.arange(full) < stop - start
        return list(map(self._backend.convert, batches))

    def explained(self) -> str:
        return f"gather {', '.join(self.outputs) or 'nothing'}"

    def begin(self, layouts: Resolved) -> None:
        self._backend.begin(layouts)

    def hand_over(self, batch: Any) -> Any:
        return self._backend.hand_over(batch)


class ArrowAssembler(Assembler):
    """Makes RecordBatches. Padding rows are null."""

    def __init__(self, schema: pa.Schema, asked: Wanted, cost: Cost | None) -> None:
        """With a `cost`, the pieces have a last column for it, and may have some that it reads."""
        self._kept = [at for at, name in enumerate(schema.names) if name in asked]
        self._schema = pa.schema(map(schema.field, self._kept), schema.metadata)
        self._cost = ArrayFunction(cost) if cost else None
        self.outputs = self._schema.names
        self._all_collators, self._learners = [], []
        self._joined = Joiner()  # A shuffled window has many runs.
        self.finish = self._with_costs if self._cost else operator.attrgetter("batch")

    def _with_costs(self, rows: Rows) -> pa.RecordBatch:
        assert self._cost
        return rows.batch.select(self._kept).append_column("", self._cost(rows.batch))

    def costs(self, pieces: Sequence[pa.RecordBatch], rows: range | Int64s) -> NDArray[np.float64]:
        return np.concatenate([piece.columns[-1] for piece in pieces])[np.asarray(rows, np.int64)]

    def batches(
        self,
        pieces: Sequence[Any],
        rows: range | Int64s,
        ends: Sequence[int],
        full: int,
        place: BatchPlace,
    ) -> list[Any]:
        joined = self._gathered(pieces, rows)
        parts = [joined.slice(start, stop - start) for start, stop in pairwise([0, *ends])]
        return [_padded(part, full) for part in parts] if full else parts

    def row_bytes(self, pieces: Sequence[pa.RecordBatch]) -> int:
        size = sum(piece.get_total_buffer_size() for piece in pieces)
        return int(size // max(sum(map(len, pieces)), 1))

    def _gathered(self, pieces: Sequence[pa.RecordBatch], rows: range | Int64s) -> pa.RecordBatch:
        if not self._schema:
            return no_columns(len(rows))
        if not len(rows):
            return empty_batch(self._schema)
        if isinstance(rows, range):
            table = pa.Table.from_batches(pieces).slice(rows.start, len(rows))
            gathered = one_batch(table.to_batches())
        else:
            gathered = take(self._joined(pieces), rows)
        return gathered.remove_column(len(self._kept)) if self._cost else gathered

    def begin(self, layouts: Resolved) -> None:
        pass

    def hand_over(self, batch: Any) -> Any:
        return batch


def _padded(batch: pa.RecordBatch, size: int) -> pa.RecordBatch:
    mask = pa.array(np.arange(size) < batch.num_rows)
    if batch.num_rows < size:
        batch = take(batch, pa.array(np.arange(size), mask=np.arange(size) >= batch.num_rows))
    return batch.append_column(ROW_MASK, mask)


def assembler_for(
    schema: pa.Schema,
    layouts: Resolved | None,
    backend: str,
    device: Any,
    asked: Wanted,
    cost: Cost | None,
) -> Assembler:
    if one_of("backend", backend, [*backends.NAMES, "arrow"]) != "arrow":
        return Assembler(schema, layouts, backends.load(backend, device), cost)
    if device is not None:
        raise SpecError("the arrow backend has no device")
    return ArrowAssembler(schema, asked, cost)


class Finisher:
    """Applies the user's functions, and parts the labels from the inputs."""

    def __init__(self, postprocess: Any, labels: Labels) -> None:
        is_several = isinstance(postprocess, Iterable) and not callable(postprocess)
        self._functions: list[Callable[[Any], Any]] = (
            list(postprocess) if is_several else [postprocess]
        )
        if not all(map(callable, self._functions)):
            raise SpecError(
                f"postprocess must be a function or a list of them; got {postprocess!r}"
            )
        self._single = labels if isinstance(labels, str) else None
        self.labels = None if labels is None else label_names(labels)

    @property
    def changes_batches(self) -> bool:
        return bool(self._functions)

    def check(self, outputs: Sequence[str]) -> None:
        for name in (self.labels or {}).values():
            if name not in outputs:
                raise SpecError(f"no output for the label {suggest(name, outputs)}")

    def __call__(self, batch: Any) -> Any:
        for function in self._functions:
            batch = function(batch)
            if batch is None:
                raise SpecError(f"the postprocess function {function!r} returned None, not a batch")
            batch = Batch(batch) if type(batch) is dict else batch
        if self.labels is None:
            return batch
        is_arrow = isinstance(batch, pa.RecordBatch)
        if self._functions:
            self.check(batch.schema.names if is_arrow else list(batch))
        labels = {label: batch[name] for label, name in self.labels.items()}
        taken = set(self.labels.values())
        if is_arrow:
            inputs = batch.drop_columns(list(taken))
        else:
            inputs = Batch((name, output) for name, output in batch.items() if name not in taken)
        if self._single:
            return inputs, labels[self._single]
        return inputs, pa.record_batch(labels) if is_arrow else Batch(labels)
