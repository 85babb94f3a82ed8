"""From a pipeline file's plain forms to a Dataset and a Loader."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from feedline.core.descriptions import file_path, suggest
from feedline.core.documents import check_header, header
from feedline.core.errors import SpecError
from feedline.dataset import Dataset, mix, read, read_tfds
from feedline.features import Features
from feedline.features.batch_layout import without_labels
from feedline.loader import Loader, Negatives
from feedline.loader.assembly import label_names
from feedline.pipeline.document import DocumentNode
from feedline.pipeline.features import features_of
from feedline.tensors.layouts import resolve

VERSION = 1

_SOURCES = ("read", "read_tfds", "mix")
_DATASET_KEYS = (*_SOURCES, "steps")
_STEPS = (
    "select",
    "drop",
    "rename",
    "with_columns",
    "filter",
    "sample",
    "split",
    "explode",
    "join",
    "redact",
    "cache",
    "group",
    "history",
)
_FEATURES = "features"
"""The step that says where the features apply. Without it they come last."""
_FEATURE_KEYS = ("features", "fit", "layout", "negatives")


def load(path: str | os.PathLike[str], **overrides: Any) -> Loader:
    """Builds the Loader that a YAML file describes; `docs/pipelines.md` has the format.

    >>> import pathlib, tempfile
    >>> from feedline import from_arrow
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = from_arrow({"x": [1, 2, 3]}).write(f"{folder}/rows", format="parquet")
    ...     path = pathlib.Path(folder, "pipeline.yaml")
    ...     _ = path.write_text("{read: rows, loader: {batch_size: 2}}")
    ...     [batch.x.tolist() for batch in load(path)]
    [[1, 2], [3]]

    Args:
        path: The pipeline file, such as `feedline init` writes.
        **overrides: They replace arguments of the Loader, or of `read` (such as `paths`), or the
            `features`.
    """
    return Pipeline(path, **overrides).loader()


class Pipeline:
    def __init__(self, path: str | os.PathLike[str], /, **overrides: Any) -> None:
        self._root = root = DocumentNode.load(file_path("path", path).absolute())
        keys = root.mapping(["version", *_DATASET_KEYS, *_FEATURE_KEYS, "loader"])
        version = keys.get("version", VERSION)
        check_header(header("pipeline", version), "pipeline", VERSION, str(path))
        given = overrides.pop("features", None)
        if not isinstance(given, Features | None):
            raise SpecError(f"features= takes Features, as from Features.load(); got {given!r}")
        of_loader, of_read = (set(_parameters(each)) for each in (Loader, read))
        for name in overrides.keys() - of_loader - of_read:
            raise SpecError(f"unknown override {suggest(name, sorted(of_loader | of_read))}")
        self._for_loader = {name: overrides[name] for name in overrides.keys() & of_loader}
        self._for_read = {name: overrides[name] for name in overrides.keys() & of_read}
        if self._for_read and root["read"].value is None:
            raise root.error(f"there is no key 'read' whose {sorted(self._for_read)} to override")
        self._stages: list[tuple[DocumentNode, Dataset]] = []
        steps = list(root["steps"].items())
        place = next((at for at, step in enumerate(steps) if step.value == _FEATURES), len(steps))
        self._fitted: Features | None = None
        self._raw, self._later = self._dataset(root, steps[:place]), steps[place + 1 :]
        self.features: Features | None = given
        """As they are described, before any fitting."""
        if given is None and root["features"].value is not None:
            self.features = features_of(root["features"])
        if self.features is None:
            for node in [*steps[place : place + 1], root["fit"], root["layout"]]:
                if node.value:
                    raise node.error("there is no key 'features'")

    @property
    def fitting_data(self) -> Dataset:
        node = self._root["fit"]
        if isinstance(node.value, bool | None):
            return self._raw
        node.mapping(_DATASET_KEYS)
        return self._dataset(node)

    @functools.cached_property
    def dataset(self) -> Dataset:
        """The rows after the steps and the features."""
        if (features := self.features) is None:
            return self._raw
        node = self._root["features"]
        if not features.fitted and self._root["fit"].value:
            features = node.call(features.fit, self.fitting_data)
        elif not features.fitted:
            raise node.error("they are not fitted. Add 'fit: true', or use `feedline fit`")
        return self._through(features)

    def served(self, features: Features) -> Features:
        """Fitted features that know of the histories among the steps after them."""
        return (self._through(features).features or features) if self._later else features

    def _through(self, features: Features) -> Dataset:
        """The rows after these fitted features, and the steps that follow them."""
        node, self._fitted = self._root["features"], features
        data = node.call(self._raw.transform, features)
        self._stages.append((node, data))
        for step in self._later:
            if step.value == _FEATURES:
                raise step.error("the features apply once")
        return self._stepped(data, self._later)

    def tensors(self, features: Features) -> Any:
        """The Loader's layouts: its own, else the features' saved ones, else their usual ones."""
        loader = self._root["loader"]
        with loader.blamed():
            labels = label_names(self._for_loader.get("labels", loader["labels"].value))
            return without_labels(resolve(self._layouts(features)) or {}, labels.values())

    def _layouts(self, features: Features) -> Any:
        node, own = self._root["layout"], self._root["loader"]["tensors"].value
        if node.value is None:
            return own or features.tensors or features.layout()
        if not isinstance(own, Mapping | None):
            raise node.error("beside this key, the loader's tensors must be a mapping")
        return node.call(features.layout, **node.arguments(features.layout)) | dict(own or {})

    def loader(self) -> Loader:
        node = self._root["loader"]
        arguments = node.arguments(Loader, skip=1)
        if isinstance(arguments.get("tensors"), Mapping):
            for name, layout in node["tensors"].mapping().items():
                with node["tensors"][name].blamed():
                    resolve({name: layout})
        if self.features is not None:
            arguments["tensors"] = self.tensors(self.dataset.features or self.features)
        if self._root["negatives"].value is not None:
            arguments["negatives"] = self._negatives(self._root["negatives"])
        sizes = {"batch_size", "global_batch_size"}
        if sizes & self._for_loader.keys():
            arguments = {name: value for name, value in arguments.items() if name not in sizes}
        try:
            return node.call(Loader, self.dataset, **arguments | self._for_loader)
        except SpecError:
            # Datasets are lazy, so the mistake may lie in any step.
            for stage, data in self._stages:
                with stage.blamed():
                    _ = data.schema
            raise

    def _negatives(self, node: DocumentNode) -> Negatives:
        arguments = node.mapping(field.name for field in dataclasses.fields(Negatives))
        return node.call(Negatives, **arguments | {"table": self._read(node["table"])})

    def _dataset(self, node: DocumentNode, steps: Iterable[DocumentNode] | None = None) -> Dataset:
        sources = [key for key in _SOURCES if key in node.mapping()]
        if len(sources) != 1:
            raise node.error(f"expected exactly one of the keys {', '.join(_SOURCES)}")
        readers = {"read": self._read, "read_tfds": self._read_tfds, "mix": self._mix}
        data = readers[sources[0]](node[sources[0]])
        self._stages.append((node[sources[0]], data))
        return self._stepped(data, node["steps"].items() if steps is None else steps)

    def _stepped(self, data: Dataset, steps: Iterable[DocumentNode]) -> Dataset:
        for step in steps:
            if step.value == _FEATURES:
                if self._fitted is None:
                    raise step.error("these rows are needed before the file's own step 'features'")
                data = step.call(data.transform, self._fitted)
                continue
            if len(names := list(step.mapping(_STEPS))) != 1:
                raise step.error("expected one step, such as 'filter: age >= 18'")
            data = self._step(data, names[0], step[names[0]])
            self._stages.append((step[names[0]], data))
        return data

    def _read(self, node: DocumentNode) -> Dataset:
        arguments = node.arguments(read)
        for name in arguments.keys() & {"paths", "schema"}:
            arguments[name] = node.located(arguments[name])
        return node.call(read, **arguments | (self._for_read if node.path == "read" else {}))

    def _read_tfds(self, node: DocumentNode) -> Dataset:
        arguments = node.arguments(read_tfds)
        if "folder" in arguments:
            arguments["folder"] = node.located(arguments["folder"])
        return node.call(read_tfds, **arguments)

    def _mix(self, node: DocumentNode) -> Dataset:
        arguments, parts = node.mapping(_parameters(mix)), node["datasets"].items()
        for part in parts:
            part.mapping(_DATASET_KEYS)
        return node.call(mix, **arguments | {"datasets": list(map(self._dataset, parts))})

    def _step(self, data: Dataset, name: str, node: DocumentNode) -> Dataset:
        if name == "history":
            return self._history(data, node)
        if name == "split":
            return _part_of_split(data, node)
        method: Callable[..., Dataset] = getattr(data, name)
        if name in ("rename", "with_columns"):  # Their keys are columns, not arguments.
            return node.call(method, node.mapping())
        arguments = node.arguments(method)
        if name == "group" and arguments.get("folder") is not None:
            arguments["folder"] = node.located(arguments["folder"])
        if name == "join" and "table" in arguments:
            arguments["table"] = self._read(node["table"])
        return node.call(method, **arguments)

    def _history(self, data: Dataset, node: DocumentNode) -> Dataset:
        """Without `groups`, the rows are the events, and may be grouped into a `folder`."""
        arguments = dict(node.mapping([*_parameters(data.history), "folder"]))
        folder = arguments.pop("folder", None)
        if "groups" in arguments:
            if folder is not None:
                raise node["folder"].error("give it to the step 'group' of the groups")
            node["groups"].mapping(_DATASET_KEYS)
            arguments["groups"] = self._dataset(node["groups"])
        elif {"on", "time"} <= arguments.keys():
            by, time, folder = arguments["on"], arguments["time"], folder and node.located(folder)
            arguments["groups"] = node.call(data.group, by, order_by=time, folder=folder)
        found: Dataset = node.call(data.history, **arguments)
        return found


def _part_of_split(data: Dataset, node: DocumentNode) -> Dataset:
    split: Callable[..., Any] = data.split
    arguments = node.arguments(split, "take")
    take = arguments.pop("take", None)
    parts = node.call(split, **arguments)
    named: dict[Any, Dataset] = parts if isinstance(parts, dict) else dict(enumerate(parts))
    if take not in list(named):  # A list, since `take` may not be hashable.
        raise node["take"].error(f"expected the part to use, one of {list(named)}; got {take!r}")
    return named[take]


def _parameters(function: Callable[..., Any]) -> list[str]:
    return [name for name in inspect.signature(function).parameters if name != "data"]
