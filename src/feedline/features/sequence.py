"""Features whose rule applies to each step of a sequence."""

from collections.abc import Mapping
from collections.abc import Sequence as List
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from feedline.core.descriptions import description, from_plain
from feedline.features.inputs import InputName


@description("sequence")
class Sequence:
    """How rows are cut into steps. Give it to a feature as `sequence=`.

    >>> from feedline.features import Features, Id
    >>> features = Features({"seen": Id(buckets=10, sequence=Sequence(length=2, keep="last"))})
    >>> features.request({"seen": "7;8;9"}, {}).dump()
    ['seen:8,9']

    Args:
        features: Makes it a group, which is an entry of `Features`. Its members are named
            `group__member`, and must have equally many steps in each row.
        length: The most steps that a row keeps.
        keep: Whether a longer row keeps its `"first"` or its `"last"` steps.
        delimiter: What stands between the steps of a text, or None.
        repeat: The inputs that have one value for the whole row. By default that is the map of a
            `Lookup` or a `Match`.
        missing: Whether a missing sequence is `"empty"`, or has one `"default"` step.
        group: The name of the group that a member came from. `Features` fills it in.
    """

    features: Mapping[str, Any] | None = None
    _: KW_ONLY
    length: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    keep: Literal["first", "last"] = "first"
    delimiter: Annotated[str, Field(min_length=1)] | None = ";"
    repeat: Annotated[List[InputName], AfterValidator(tuple)] | None = None
    missing: Literal["empty", "default"] = "empty"
    group: str | None = None


def _check(given: Any) -> Sequence | None:
    if given is None or isinstance(given, bool):
        return Sequence() if given else None
    sequence = from_plain(
        {"as": "sequence", **given} if isinstance(given, Mapping) else given, Sequence
    )
    if sequence.features is not None:
        raise ValueError("a group is an entry of Features, not the sequence= of one feature")
    return sequence


SequenceLike = Annotated[Any, BeforeValidator(_check)]
