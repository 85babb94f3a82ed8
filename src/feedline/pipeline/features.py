"""The keys of a pipeline file that describe features."""

from collections.abc import Mapping
from typing import Any

from feedline.features import Features
from feedline.features.compile.graph import declared
from feedline.pipeline.document import DocumentNode


def features_of(node: DocumentNode) -> Features:
    """From a saved folder or features by name, or either with the settings of `Features`."""
    if isinstance(node.value, str):
        return node.call(Features.load, node.located(node.value))
    if node.mapping().get("as") != "features":
        entries = {name: _located(node, entry) for name, entry in node.mapping().items()}
        for name, entry in entries.items():
            with node[str(name)].blamed():
                declared({name: entry})
        return node.call(Features, entries)
    settings = node.mapping(["as", "features", "mode", "mask_rate"])
    settings = {name: settings[name] for name in settings.keys() - {"as", "features"}}
    return node.call(features_of(node["features"]).replace, **settings)


def _located(node: DocumentNode, plain: Any) -> Any:
    """Takes the files that a feature names from the pipeline file's folder."""
    if not isinstance(plain, Mapping):
        return plain
    found = dict(plain)
    for key in "tokenizer", "vocabulary", "file":
        if isinstance(found.get(key), str) and found[key] != "fit" and "as" in found:
            found[key] = node.located(found[key])
    if isinstance(found.get("vocabulary"), Mapping):
        found["vocabulary"] = _located(node, found["vocabulary"])
    if isinstance(members := found.get("features"), Mapping):
        found["features"] = {name: _located(node, member) for name, member in members.items()}
    return found
