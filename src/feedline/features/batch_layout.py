"""The layouts of the recommender batch, and their division between groups of columns."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from feedline.core.descriptions import suggest
from feedline.core.errors import SpecError
from feedline.features.compile.graph import FeatureNode, Graph, weights_column
from feedline.features.kinds.base import Form
from feedline.features.kinds.slices import ListPart
from feedline.tensors.layouts import (
    Dense,
    Flat,
    Keyed,
    Label,
    Layout,
    Ragged,
    Resolved,
    Stacked,
    needs,
)
from feedline.tensors.layouts.base import by_key, path_of
from feedline.tensors.layouts.inferred import Inferred

_GATHERING = ("dense_features", "sparse_features", "step_lengths", "sequence_features", "labels")


def recommender_layout(
    graph: Graph,
    labels: Sequence[str] = (),
    sample_weights: Sequence[str] = (),
    groups: Mapping[str, Collection[str]] | None = None,
    flat: bool = False,
) -> Resolved:
    targets = {*labels, *sample_weights}
    nodes = [n for n in graph.nodes.values() if n.feature.emit and n.name not in targets]
    formed = [node for node in nodes if _form(node)]
    layouts: Resolved = {}
    if flat:
        layouts |= {node.name: _flat(node) for node in formed}
    else:
        for suffix, members in _grouped(formed, groups or {}).items():
            layouts |= {name + suffix: layout for name, layout in _keyed(members).items()}
    layouts |= {node.name: Inferred(node.name) for node in nodes if not _form(node)}
    label_layouts: Resolved = {name: Label(name, flat=flat) for name in labels}
    weight_layouts: Resolved = {name: Dense(name, dtype="float32") for name in sample_weights}
    if flat:
        return layouts | label_layouts | weight_layouts
    nested = {"labels": label_layouts, "sample_weights": weight_layouts}
    return layouts | {name: inner for name, inner in nested.items() if inner}


def _form(node: FeatureNode) -> Form | None:
    """None for a part of a raw column, which may hold anything."""
    feature = node.feature
    return None if isinstance(feature, ListPart) and feature._is_raw else feature._form


def _grouped(
    nodes: list[FeatureNode], groups: Mapping[str, Collection[str]]
) -> dict[str, list[FeatureNode]]:
    found: dict[str, list[FeatureNode]] = {"": []}
    for node in nodes:
        own = (
            f"_{group}"
            for group, names in groups.items()
            if node.name in names or (node.reads and node.reads <= set(names))
        )
        found.setdefault(next(own, ""), []).append(node)
    return found


def _keyed(nodes: list[FeatureNode]) -> Resolved:
    forms = {node.name: node.feature._form for node in nodes}
    layouts: Resolved = {}
    if dense := [name for name, form in forms.items() if not form.ids and not form.sequence]:
        widths = {name: width for name in dense if (width := forms[name].value_dim)}
        layouts["dense_features"] = Stacked(dense, keyed=True, widths=widths or None)
    if sparse := [name for name, form in forms.items() if form.ids]:
        weights = {name: weights_column(name) for name in sparse if forms[name].weighted}
        layouts["sparse_features"] = Keyed(sparse, weights=weights or None)
    if several := [name for name in sparse if forms[name].sequence and forms[name].value_dim != 1]:
        layouts["step_lengths"] = Keyed(several, step_lengths=True)
    sequences: Resolved = {
        name: Ragged(name, flatten=True, partitions=[{"uniform": form.value_dim}])
        if form.value_dim
        else Ragged(name)
        for name, form in forms.items()
        if form.sequence and not form.ids
    }
    return layouts | ({"sequence_features": sequences} if sequences else {})


def _flat(node: FeatureNode) -> Layout:
    form = node.feature._form
    if not form.ids and not form.sequence:
        return Flat(node.name, dense=True, width=form.value_dim or None)
    weights = weights_column(node.name) if form.weighted else None
    return Flat(node.name, weights=weights, width=None if form.ids else form.value_dim or None)


def expect_known(graph: Graph, names: Iterable[str]) -> None:
    known = {name for node in graph.nodes.values() for name in (node.name, *node.reads)}
    for name in names:
        if name not in known:
            raise SpecError(
                f"groups: no feature, and no column of one, is named {suggest(name, known)}"
            )


def is_target(name: str, entry: Layout | Resolved) -> bool:
    """Whether an output holds labels or sample weights, as far as its name and layout tell."""
    return isinstance(entry, Label) or name in ("label", "labels", "sample_weights")


def without_labels(tensors: Resolved, labels: Collection[str]) -> Resolved:
    """Takes some columns out of the outputs that `recommender_layout` fills with all it has."""
    kept: Resolved = {}
    for name, entry in tensors.items():
        if not name.startswith(_GATHERING):
            if not (isinstance(entry, Flat) and name in labels):
                kept[name] = entry
        elif isinstance(entry, Stacked | Keyed):
            columns = by_key(entry.columns)
            keys = {key for key in columns if ".".join(path_of(columns[key])) not in labels}
            if keys:
                kept[name] = entry if len(keys) == len(columns) else _with_keys(entry, keys)
        elif not isinstance(entry, dict) or name in labels:
            kept[name] = entry
        elif inner := {key: one for key, one in entry.items() if key not in labels}:
            kept[name] = inner
    return kept


Belongs = Callable[[Layout, str], bool]


def divided(tensors: Resolved, belongs: Belongs, group: str) -> tuple[Resolved, Resolved]:
    """The outputs outside a group of columns, and those inside it.

    `Stacked` and `Keyed` outputs with keys on both sides are cut in two, and the part inside is
    named `<output>_<group>`.
    """
    outside: Resolved = {}
    inside: Resolved = {}
    for name, entry in tensors.items():
        if isinstance(entry, dict):
            for side, part in zip((outside, inside), divided(entry, belongs, group), strict=True):
                side.update({name: part} if part else {})
            continue
        sides = {belongs(entry, column) for column in needs({name: entry})}
        if len(sides) == 1:
            (inside if True in sides else outside)[name] = entry
        elif isinstance(entry, Stacked | Keyed) and f"{name}_{group}" not in tensors:
            own = {k for k, c in by_key(entry.columns).items() if belongs(entry, path_of(c)[0])}
            outside[name] = _with_keys(entry, set(entry.columns) - own)
            inside[f"{name}_{group}"] = _with_keys(entry, own)
        else:
            raise SpecError(
                f"output {name!r} reads both {group} columns and others. Make two of it"
            )
    return outside, inside


def _with_keys(layout: Stacked | Keyed, keys: set[str]) -> Layout:
    by_keys = {
        field.name: {key: value for key, value in given.items() if key in keys} or None
        for field in dataclasses.fields(layout)
        if isinstance(given := getattr(layout, field.name), Mapping)
    }
    by_keys["columns"] = {key: c for key, c in by_key(layout.columns).items() if key in keys}
    return dataclasses.replace(layout, **by_keys)  # type: ignore[arg-type]


def merged(first: dict[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """The outputs of two parts of one batch."""
    for name, output in second.items():
        first[name] = merged(first[name], output) if name in first else output
    return first
