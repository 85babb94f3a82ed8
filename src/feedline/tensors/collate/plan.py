"""What layouts compile to: inputs to read from each piece, and outputs to gather from them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import pyarrow as pa

from feedline import _native
from feedline.core.errors import SpecError
from feedline.tensors.collate.jagged import Jagged

Gather = _native.BlockGather | _native.JaggedGather | _native.KeyedGather | _native.PaddedGather
Outputs = dict[str, Any]
Gathered = list[Any]
"""The buffers that a gather made for one batch, followed by a list of its sizes."""


class Maker(Protocol):
    """Makes one or more outputs of each batch."""

    def gathers(self) -> Sequence[Gather]: ...

    def finish(self, outputs: Outputs, rows: int, *parts: Gathered) -> None:
        """Adds to `outputs`, given one part for each gather."""


class Learner(Protocol):
    """Takes a width from the data."""

    @property
    def is_settled(self) -> bool: ...

    def learn(self, batch: pa.RecordBatch) -> None: ...

    def settle(self) -> None:
        """Makes do with what has been seen."""


@dataclass(frozen=True)
class SlotReader:
    """Fills consecutive slots of a piece. It runs only where there is no shortcut, or that
    declines; so every check and message lives here."""

    output: str
    read: Callable[[pa.RecordBatch], Sequence[Jagged]]


@dataclass
class Inputs:
    """The slots of a piece."""

    count: int = 0
    readers: dict[int, SlotReader] = field(default_factory=dict)
    shortcuts: dict[int, _native.Shortcut] = field(default_factory=dict)
    learners: list[Learner] = field(default_factory=list)


@dataclass
class OutputPlan:
    """The outputs of a batch, or of a batch nested in one."""

    schema: pa.Schema
    inputs: Inputs
    names: dict[str, "OutputPlan | None"] = field(default_factory=dict)
    makers: dict[Hashable, Any] = field(default_factory=dict)

    def declare(self, name: str, nested: "OutputPlan | None" = None) -> None:
        if name in self.names:
            raise SpecError(f"two outputs are named {name!r}. Rename one")
        self.names[name] = nested

    def add_output(self, name: str, maker: Maker) -> None:
        self.declare(name)
        self.makers[name] = maker

    def add_input(
        self,
        output: str,
        read: Callable[[pa.RecordBatch], Jagged],
        shortcut: Callable[[int], _native.Shortcut | None] | None = None,
    ) -> int:
        """Returns the slot that `read` fills."""
        slot = self.add_inputs(output, partial(_only, read), 1)
        if shortcut and (made := shortcut(slot)):
            self.inputs.shortcuts[slot] = made
        return slot

    def add_inputs(
        self, output: str, read: Callable[[pa.RecordBatch], Sequence[Jagged]], count: int
    ) -> int:
        """Returns the first of the slots that `read` fills."""
        slot = self.inputs.count
        self.inputs.readers[slot] = SlotReader(output, read)
        self.inputs.count += count
        return slot


def _only(read: Callable[[pa.RecordBatch], Jagged], batch: pa.RecordBatch) -> list[Jagged]:
    return [read(batch)]
