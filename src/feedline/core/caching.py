"""Keeping what descriptions compile to."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Cached:
    """Leaves cached properties out of copies and pickles, as native objects can't go along."""

    def __getstate__(self) -> dict[str, Any]:
        fields = self.__dataclass_fields__  # type: ignore[attr-defined]
        return {name: value for name, value in vars(self).items() if name in fields}


class Recent(Generic[T]):
    """The last things made, by keys that are slow to hash or can't be, such as Arrow's schemas.

    Any thread may use it. A copy or a pickle of it is empty.
    """

    def __init__(self) -> None:
        self._entries: tuple[tuple[object, T], ...] = ()

    def get(self, key: object, make: Callable[[], T]) -> T:
        for known, made in self._entries:
            if known == key:
                return made
        made = make()
        self._entries = ((key, made), *self._entries[:31])
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Recent, ()
