"""Pickling jobs so that their large parts, such as vocabularies, travel only once."""

import functools
import io
import pickle
from collections import OrderedDict
from typing import Any, NamedTuple

from feedline.core.errors import SpecError
from feedline.integrations.ray.connection import ray
from feedline.runtime import Job

_KEPT = 32


class Parcel(NamedTuple):
    """A job, in which numbers stand for the objects in Ray's store."""

    pickled: bytes
    references: list[Any]

    def unpack(self) -> Job:
        parts = list(map(fetched, self.references))

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, number: int) -> Any:
                return parts[number]

        job: Job = Unpickler(io.BytesIO(self.pickled)).load()
        return job


@functools.lru_cache(maxsize=_KEPT)
def fetched(reference: Any) -> Any:
    """An object of Ray's store, unpickled once in each process."""
    return ray.get(reference)


def put(part: object) -> Any:
    try:
        return ray.put(part)
    except (TypeError, pickle.PicklingError) as error:
        raise SpecError(f"a step or a function can't be sent to Ray's workers: {error}") from None


class Shipper:
    def __init__(self) -> None:
        # Each entry holds its object, so that no other can get that id.
        self._sent: OrderedDict[int, tuple[object, Any]] = OrderedDict()

    def pack(self, job: Job) -> Parcel:
        shared = job.shared
        numbers = {id(part): number for number, part in enumerate(shared)}

        class Pickler(ray.cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, value: object) -> int | None:
                return numbers.get(id(value))

        Pickler(pickled := io.BytesIO()).dump(job)
        return Parcel(pickled.getvalue(), list(map(self._reference, shared)))

    def _reference(self, part: object) -> Any:
        self._sent[id(part)] = entry = self._sent.pop(id(part), None) or (part, put(part))
        if len(self._sent) > _KEPT:
            self._sent.popitem(last=False)
        return entry[1]
