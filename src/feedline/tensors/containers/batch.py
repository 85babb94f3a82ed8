"""The outputs of one step."""

import sys
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

from feedline.core.descriptions import suggest
from feedline.tensors.containers import pytrees
from feedline.tensors.containers.devices import Movable
from feedline.tensors.containers.dump import dump
from feedline.tensors.containers.outline import outline


class Batch(dict[str, Any], Movable):
    """A dict of outputs, which are attributes too unless a method has their name.

    It is a pytree to JAX and PyTorch, and TorchRec's pipelines accept it. Its memory is writable,
    and is never reused while anything refers to it.

    >>> Batch(age=[31, 40]).age
    [31, 40]

    Args:
        *args: As for `dict`.
        **kwargs: Outputs by name.
    """

    __slots__ = ()

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not _UNREGISTERED.keys().isdisjoint(sys.modules.keys()):
            register_with_frameworks()

    @property  # type: ignore[misc]
    def __class__(self) -> type["Batch"]:
        """Poses as an OrderedDict to FSDP, whose casts turn any other dict into a plain one.

        FSDP has no hook for other types. Really being an OrderedDict would add 0.3 µs for each
        output, a third of the time that a small batch takes.
        """
        asker = sys._getframe().f_back
        is_fsdp = asker and asker.f_globals.get("__name__") == "torch.distributed.utils"
        return _OrderedBatch if is_fsdp else type(self)

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"the batch has no output {suggest(name, self)}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)

    def __repr__(self) -> str:
        return f"Batch({dict(self)})"

    def __str__(self) -> str:
        return outline(self).text

    def _repr_html_(self) -> str:
        return outline(self).html(f"A batch of {len(self)} output(s)")

    def copy(self) -> Self:
        return type(self)(self)

    def _map(self, function: Callable[[Any], Any]) -> Self:
        return type(self)(
            (name, output._map(function) if isinstance(output, Movable) else function(output))
            for name, output in self.items()
        )

    def dump(self) -> list[str]:
        """What the model gets, as one string a row: `item:11 | tags:3:0.5,4:2.0 | seen:7,8;9`."""
        return dump(self)


class _OrderedBatch(Batch, OrderedDict[str, Any]):
    """What a model gets once FSDP has cast a batch."""


def _register_pipelineable() -> None:
    from torchrec.streamable import Pipelineable

    Pipelineable.register(Batch)


_UNREGISTERED = {
    "jax": lambda: pytrees.register_with_jax(Batch),
    "torch": lambda: pytrees.register_with_torch(Batch, _OrderedBatch),
    "torchrec": _register_pipelineable,
}
_REGISTERING = threading.Lock()


def register_with_frameworks() -> None:
    """Makes batches known to the frameworks that the program has imported so far."""
    with _REGISTERING:
        for framework in list(_UNREGISTERED):
            if sys.modules.get(framework):
                # A release that is too old for this may be imported for something else.
                with suppress(AttributeError, ImportError, TypeError):
                    _UNREGISTERED[framework]()
                del _UNREGISTERED[framework]
