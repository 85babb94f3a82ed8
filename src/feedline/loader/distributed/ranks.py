"""Finding the other ranks, and exchanging a few numbers with them."""

import sys
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.core.descriptions import whole_number
from feedline.core.errors import DataError, Error, SpecError

AllGather = Callable[[list[int]], Sequence[Sequence[int]]]
"""Gives every rank each rank's list. The lists are equally long, and hold 32-bit integers."""

_MESSAGE_BYTES = 1024
_gloo_groups: "weakref.WeakKeyDictionary[Any, Any]" = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Ranks:
    rank: int
    world: int
    agree: Any

    @classmethod
    def find(cls, rank: int | None, world: int | None, agree: Any, backend: str) -> "Ranks":
        if not (agree in (None, True, False, "torch", "jax") or callable(agree)):
            raise SpecError(
                f"agree must be 'torch', 'jax', a function, False or None; got {agree!r}"
            )
        found = (agree != "jax" and _in_torch()) or _in_jax("jax" in (backend, agree)) or (0, 1)
        world = whole_number("world_size", found[1] if world is None else world)
        if rank is None and world not in (1, found[1]):
            raise SpecError(f"world_size={world} needs rank= too")
        rank = whole_number("rank", found[0] % world if rank is None else rank, 0)
        if rank >= world:
            raise SpecError(f"rank must be below world_size; got {rank} of {world}")
        return cls(rank, world, agree)

    @property
    def alone(self) -> bool:
        """Whether this rank need not keep in step with any other."""
        return self.world == 1 or self.agree is False

    def agreement(self) -> "Agreement | None":
        """A way to reach the other ranks, if there is one."""
        if self.alone:
            return None
        if callable(self.agree):
            return Agreement(self.agree)
        own = (self.rank, self.world)
        if self.agree != "jax" and _in_torch() == own:
            return Agreement(_gather_over_gloo)
        if self.agree != "torch" and _in_jax(self.agree == "jax") == own:
            return Agreement(_gather_over_jax)
        if self.agree is not None:
            raise SpecError(
                f"agree={self.agree!r} needs an initialised process group in which this process is "
                f"rank {self.rank} of {self.world}"
            )
        return None


class Agreement:
    """Every rank must make the same calls in the same order, on the thread that trains."""

    def __init__(self, gather: AllGather) -> None:
        self._gather = gather

    def exchange(self, numbers: list[int], error: Exception | None) -> list[list[int]]:
        """Each rank's numbers. If any rank has an error, all of them raise."""
        try:
            gathered = [list(each) for each in self._gather([int(error is not None), *numbers])]
            failed = [rank for rank, each in enumerate(gathered) if each[0]]
            messages = self._gather(_encoded(error)) if failed else []
        except RuntimeError as lost:
            raise error or Error(
                f"the other ranks can't be reached; one may have died: {lost}"
            ) from lost
        if error:
            raise error
        for rank in failed:
            is_data, *message = messages[rank]
            text = bytes(message).rstrip(b"\0").decode(errors="ignore")
            raise (DataError if is_data else Error)(f"rank {rank} failed: {text}")
        return [each[1:] for each in gathered]

    def share(self, content: bytes, error: Exception | None) -> list[bytes]:
        """Each rank's bytes."""
        sizes = [size for (size,) in self.exchange([len(content)], error)]
        words = np.frombuffer(content.ljust(max(sizes) // 4 * 4 + 4), "<i4").tolist()
        gathered = zip(self.exchange(words, None), sizes, strict=True)
        return [np.array(each, "<i4").tobytes()[:size] for each, size in gathered]


def attempt(function: Callable[[], Any]) -> tuple[Any, Exception | None]:
    """The other ranks have to hear of an error before it is raised."""
    try:
        return function(), None
    except Exception as error:
        return None, error


def _encoded(error: Exception | None) -> list[int]:
    text = f"{type(error).__name__}: {error}".encode(errors="replace")[:_MESSAGE_BYTES]
    return [int(isinstance(error, DataError)), *text.ljust(_MESSAGE_BYTES, b"\0")]


def _in_torch() -> tuple[int, int] | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def _in_jax(in_use: bool) -> tuple[int, int] | None:
    """Asking starts JAX's devices, which a program that only imported it may not want yet."""
    jax = sys.modules.get("jax")
    if jax and (in_use or jax.distributed.is_initialized()):
        return jax.process_index(), jax.process_count()
    return None


def _gather_over_gloo(numbers: list[int]) -> list[list[int]]:
    """A group of its own keeps these calls apart from the trainer's, and off the GPU."""
    torch, distributed = sys.modules["torch"], sys.modules["torch.distributed"]
    if (world := distributed.group.WORLD) not in _gloo_groups:
        _gloo_groups[world] = distributed.new_group(backend="gloo")
    own = torch.tensor(numbers, dtype=torch.int32, device="cpu")
    gathered = [torch.empty_like(own) for _ in range(distributed.get_world_size())]
    distributed.all_gather(gathered, own, group=_gloo_groups[world])
    return [each.tolist() for each in gathered]


def _gather_over_jax(numbers: list[int]) -> list[list[int]]:
    from jax.experimental import multihost_utils

    gathered: list[list[int]] = multihost_utils.process_allgather(
        np.array(numbers, np.int32)
    ).tolist()
    return gathered


def refuse_dataloader_worker() -> None:
    data = sys.modules.get("torch.utils.data")
    if data and data.get_worker_info() is not None:
        raise SpecError(
            "a Loader can't be iterated in a DataLoader's worker: each worker would give the same "
            "rows. Iterate it directly, as it has threads of its own, or set num_workers=0"
        )
