"""Splits and their slices, such as `train[:80%]+test`, as ranges of rows."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from feedline.core.descriptions import suggest
from feedline.core.errors import SpecError

_END = r"(?:(-?\d[\d_]*(?:\.\d+)?)(%|shard)?)?"
_TERM = re.compile(rf"([\w-]+)(?:\[{_END}(:)?{_END}\])?")


def rows_of(split: str, shards: Mapping[str, Sequence[int]]) -> dict[tuple[str, int], list[range]]:
    """The chosen rows of each shard, given by its split's name and its number."""
    chosen: dict[tuple[str, int], list[range]] = {}
    for term in re.sub(r"\s", "", split).split("+"):
        for name, rows in _ranges(term, shards):
            firsts = itertools.accumulate(shards[name], initial=0)
            for number, (first, stop) in enumerate(itertools.pairwise(firsts)):
                if part := range(max(rows.start, first) - first, min(rows.stop, stop) - first):
                    chosen.setdefault((name, number), []).append(part)
    for parts in chosen.values():
        parts.sort(key=lambda part: part.start)
        if any(one.stop > other.start for one, other in itertools.pairwise(parts)):
            raise SpecError(f"the parts of {split!r} overlap, so some rows would come twice")
    return chosen


def _ranges(term: str, shards: Mapping[str, Sequence[int]]) -> Iterator[tuple[str, range]]:
    if term == "all":
        yield from ((name, range(sum(lengths))) for name, lengths in shards.items())
        return
    wrong = SpecError(
        f"expected a split such as 'train', 'train[:80%]', 'train[100:]' or 'train[2shard]', "
        f"or several joined by '+'; got {term!r}"
    )
    if not (match := _TERM.fullmatch(term)):
        raise wrong
    name, low, low_unit, colon, high, high_unit = match.groups()
    if name not in shards:
        raise SpecError(f"there is no split {suggest(name, shards)}")
    lengths, unit = shards[name], low_unit or high_unit
    total = sum(lengths)
    whole = {"%": 100, "shard": len(lengths)}.get(unit, total)
    if high_unit not in (None, unit) or ("." in term and unit != "%"):
        raise wrong
    start, stop = float(low or 0), float(high or whole)
    if term != name and not colon:
        if unit != "shard" or high:
            raise wrong
        stop = start + 1 or whole
    if max(abs(start), abs(stop)) > whole:
        raise SpecError(f"{term!r} reaches beyond the {total} rows in {len(lengths)} shard(s)")

    def row(end: float) -> int:
        if unit == "shard":
            return sum(lengths[: int(end)])
        number = round(end * total / 100 if unit else end)
        return number + total if number < 0 else number

    yield name, range(row(start), row(stop))
