"""Damages a JSON document in ways that leave it JSON, which changing bytes rarely does."""

import copy
import json

import atheris

_VALUES = [None, True, False, 0, 1, -1, 2, 7, 2**31, 2**63, 10**30, 0.5, float("nan"), float("inf")]
_VALUES += ["", "x", "id", "\ud800", [], [0], [[]], ["x"], {}, {"x": 1}, {"as": "id"}]


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(len(value), 8)):
            yield value, key
            yield from _places(value[key])


def edited(text, data):
    """The document of `text`, with up to three values removed, replaced or moved."""
    choices, document = atheris.FuzzedDataProvider(data), json.loads(text)
    for _ in range(choices.ConsumeIntInRange(1, 3)):
        places = list(_places(document))
        holder, key = choices.PickValueInList(places)
        match choices.ConsumeIntInRange(0, 4):
            case 0:
                del holder[key]
            case 1:
                other, other_key = choices.PickValueInList(places)
                holder[key] = copy.deepcopy(other[other_key])
            case 2 if isinstance(holder[key], str):
                holder[key] = holder[key][: choices.ConsumeIntInRange(0, 20)]
            case _:
                holder[key] = copy.deepcopy(choices.PickValueInList(_VALUES))
        if not document:
            break
    return document
