"""Which versions of tables and folders an epoch reads, and which the next one does."""

from collections.abc import Sequence

from feedline.core.errors import SpecError
from feedline.dataset.file_source import FileSource, Versions
from feedline.loader.resume.state import Reach, Reaches
from feedline.runtime.randomness import digest
from feedline.sources.history import Version

Between = tuple[Version | None, Version | None]


def is_growing(source: FileSource) -> bool:
    return bool(source.versions and source.versions.growing)


def is_latest(source: FileSource) -> bool:
    """Whether its version is merely the one that it found."""
    return bool(source.versions and not (source.versions.growing or source.versions.is_chosen))


def are_open(reaches: Reaches) -> bool:
    return any(reach and reach.until is None for reach in reaches)


def reach_of(source: FileSource) -> Reach | None:
    if not (versions := source.versions):
        return None
    files = digest([(file.name, file.size, file.revision) for file in source.with_content])
    return Reach(versions.since, versions.until, versions.history.seal(versions.until), files)


def at_the_start(sources: Sequence[FileSource]) -> Reaches:
    found = tuple(
        _open(one.versions, one.versions.since)
        if one.versions and is_growing(one)
        else reach_of(one)
        for one in sources
    )
    return found if any(found) else ()


def following(reaches: Reaches, own: Reaches, sources: Sequence[FileSource]) -> Reaches:
    found = list(own)
    for at, (reach, source) in enumerate(zip(reaches, sources, strict=False)):
        if reach and reach.until is not None and (versions := source.versions) and versions.growing:
            found[at] = _open(versions, versions.history.after(reach.since, reach.until))
    return tuple(found)


def anew(saved: Reaches, own: Reaches) -> Reaches:
    """For an epoch that has not begun. Only growing data depends on what came before."""
    return tuple(saved[at] if are_open((reach,)) else reach for at, reach in enumerate(own))


def versions_of(reaches: Reaches, untils: Sequence[Version | None] = ()) -> list[Between | None]:
    """With other `untils`, if they are given."""
    return [
        (reach.since, untils[at] if untils else reach.until) if reach else None
        for at, reach in enumerate(reaches)
    ]


def look(reaches: Reaches, sources: Sequence[FileSource]) -> list[Version | None]:
    """The `until` of each, by a new look where that is open."""
    return [
        source.versions.history.latest(reach.since)
        if reach and source.versions and reach.until is None
        else (reach.until if reach else None)
        for reach, source in zip(reaches, sources, strict=True)
    ]


def reads_as_files(reaches: Reaches, sources: Sequence[FileSource]) -> bool:
    """Whether they are from a run that did not know some tables for what they are."""
    own = reaches or [None] * len(sources)
    tables = [one.versions for one, reach in zip(sources, own, strict=False) if not reach]
    known = [versions for versions in tables if versions]
    return len(own) == len(sources) and bool(known) and all(one.as_files for one in known)


def check_fits(reaches: Reaches, sources: Sequence[FileSource], has_begun: bool) -> None:
    own = reaches or [None] * len(sources)
    if [bool(reach) for reach in own] != [bool(source.versions) for source in sources]:
        raise SpecError("the state is damaged: its versions are not those of the data")
    for reach, source in zip(own, sources, strict=True):
        if reach and source.versions:
            _check_fit(reach, source.versions, has_begun)


def check_files(reaches: Reaches, sources: Sequence[FileSource]) -> None:
    for saved, found in zip(reaches, map(reach_of, sources), strict=False):
        if saved and found and saved.files != found.files:
            raise SpecError(
                "the state comes from other files: its versions now give other ones. Read the "
                "same part of the data with the same filters, or start without the state"
            )


def _open(versions: Versions, since: Version | None) -> Reach:
    return Reach(since, None, versions.history.seal(since))


def _check_fit(reach: Reach, versions: Versions, has_begun: bool) -> None:
    kind = type(versions.until)
    if any(type(one) not in (kind, type(None)) for one in (reach.since, reach.until)) or (
        reach.until is None and (has_begun or not versions.growing)
    ):
        raise SpecError("the state is damaged: its versions are not those of the data")
    if not (has_begun or versions.growing):
        return
    if reach.seal != versions.history.seal(reach.since if reach.until is None else reach.until):
        raise SpecError(
            "the state comes from another table, or the table has been made anew. Start without it"
        )
    changes: dict[str, tuple[object, object]]
    changes = {"version": (reach.until, versions.until)} if versions.is_chosen else {}
    if not (versions.growing or versions.is_since_a_time):
        both = reach.since, versions.since
        changes["since"] = both if kind is int else (digest(both[0]), digest(both[1]))
    for name, (was, now) in changes.items():
        if was != now:
            raise SpecError(
                f"the state comes from other rows. Changed: {name} (was {was!r}, is {now!r}). "
                "Restore it, or start an epoch afresh with set_epoch()"
            )
