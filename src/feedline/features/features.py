"""One description of features, for training and for serving."""

import copy
import os
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from feedline.core.arrow.native_batches import to_arrow
from feedline.core.caching import Recent
from feedline.core.choices import BackendName
from feedline.core.descriptions import file_path, names, of_type, one_of, suggest
from feedline.core.display import as_html
from feedline.core.documents import staged
from feedline.core.errors import DataWarning, SpecError
from feedline.core.patterns import is_pattern, matching
from feedline.dataset import Dataset, from_arrow
from feedline.dataset.served import HistoryRule, Served, Transformer
from feedline.dataset.step import served_of
from feedline.features import batch_layout, drafting, printing, storage
from feedline.features.compile.describing import transformed
from feedline.features.compile.graph import FeatureNode, Graph, declared, expect_fitted, updated
from feedline.features.compile.modes import Mode, in_mode
from feedline.features.fit import fitting
from feedline.features.kinds.base import Feature
from feedline.features.serve import exporting, serving
from feedline.features.stages import staging
from feedline.features.stages.recipe import Made, Recipe
from feedline.features.step import Transform
from feedline.program.compiling import BatchProgram
from feedline.program.frame import Frame
from feedline.runtime import Executor
from feedline.schema import Schema
from feedline.tensors.containers.batch import Batch
from feedline.tensors.layouts import Resolved, Tensors, resolve

Learned = Mapping[str, Mapping[str, Any]]
"""By feature, the options that fitting has filled in."""


class Features(Mapping[str, Feature], Transformer):
    """Computes named columns of ids and numbers from raw ones. It is immutable.

    >>> from feedline.features import Id, Number
    >>> features = Features({"n": Id(hash_buckets=1_000_003), "x": Number(boundaries=[1, 2])})
    >>> features(pa.record_batch({"n": [42], "x": [1.0]})).to_pydict()
    {'n': [59059], 'x': [1]}

    Args:
        features: The features by name. A name may be a pattern such as `C*`, and a feature may be
            in its plain form, such as `{"as": "id", "buckets": 10}`.
        mode: What the data holds. `"raw"` is the inputs. Otherwise it has a column for each
            feature, with values that need only `"bucketize"` or that are `"encoded"` already.
        mask_rate: In training, the share of rows in which features with `mask=True` are missing.
    """

    def __init__(
        self, features: Mapping[str, Any], *, mode: Mode = "raw", mask_rate: float = 0.0
    ) -> None:
        self._declared = declared(features)
        self._mask_rate = _rate(mask_rate)
        self._inputs: pa.Schema | None = None
        self._tensors: Resolved | None = None
        self._before: tuple[Served, ...] = ()
        self._after: tuple[Served, ...] = ()
        self._compile({}, mode)

    @classmethod
    def _of(cls, plain: Mapping[str, Any]) -> "Features":
        """From features by name, or from `{"as": "features", ...}` with the arguments."""
        if plain.get("as") != "features":
            return cls(plain)
        arguments = {key: plain[key] for key in plain if key != "as"}
        for key in arguments:
            one_of("a key of features", key, ["features", "mode", "mask_rate"])
        return cls(arguments.pop("features", {}), **arguments)

    @classmethod
    def draft(cls, data: Dataset | pa.Table, *, labels: str | Sequence[str] = ()) -> "Features":
        """Features to start from, proposed from the types, the tags and the first rows.

        Text and ids get a vocabulary or are hashed, numbers are scaled, and a time becomes its hour
        and weekday. Counters, long text and structs are left out. Print it to see and edit it.

        >>> rows = from_arrow({"city": ["Oslo", "Rome"] * 5, "age": range(20, 30), "y": [0, 1] * 5})
        >>> print(Features.draft(rows, labels="y"))
        Features({
            'city': Id(vocabulary=Vocabulary()),
            'age': Number(normalize='zscore'),
        })

        Args:
            data: A Dataset or a Table, of which up to 100,000 rows are read.
            labels: The columns to predict, which get no feature.
        """
        data = data if isinstance(data, Dataset) else from_arrow(data)
        found = drafting.proposals(data, data._fields(names("labels", labels or ())).names)
        return cls({name: one for each in found for name, one in each.features.items()})

    def _for_columns(self, columns: Callable[[], Collection[str]]) -> "Features":
        if not (patterns := self._patterns):
            return self
        held, spelled = columns(), dict[str, Feature]()
        for name, feature in self._declared.items():
            if name in patterns:
                found = matching(name, held, {*self, *spelled})
                spelled |= {one: updated(feature, {"column": one}) for one in found}
            else:
                spelled[name] = feature
        if list(spelled) == list(self):
            return self
        other = copy.copy(self)
        other._declared = spelled
        return other._with(self._learned, self._mode)

    @property
    def _patterns(self) -> list[str]:
        own = (n for n, feature in self._declared.items() if getattr(feature, "column", 0) == n)
        return list(filter(is_pattern, own))

    def _compile(self, learned: Learned, mode: Mode) -> None:
        self._learned, self._mode = learned, one_of("mode", mode, ("raw", "bucketize", "encoded"))
        self._described = Graph({n: updated(f, learned.get(n)) for n, f in self._declared.items()})
        self._graph = in_mode(self._described, mode)
        self._programs = Recent[BatchProgram]()
        self._services = Recent[serving.Service]()
        self._recipes = Recent[Recipe]()

    def _with(self, learned: Learned, mode: Mode) -> "Features":
        other = copy.copy(self)
        other._compile(learned, mode)
        return other

    def _among(self, stages: Sequence[Served]) -> "Features":
        place = max(at for at, stage in enumerate(stages) if stage is self)
        after = [stage for stage in stages[place + 1 :] if isinstance(stage, HistoryRule)]
        other = self._with(self._learned, self._mode)
        other._follow(stages[:place], after)
        return other if other._before or other._after else self

    def _follow(self, before: Sequence[Served], after: Sequence[Served]) -> None:
        """Notes what a server must repeat of the Dataset's steps around the features."""
        has_history = any(isinstance(stage, HistoryRule) for stage in (*before, *after))
        wanted = set[str]().union(*(node.reads for node in self._graph.nodes.values()))
        self._after = staging.needed(after, wanted, has_history)
        self._before = staging.needed(before, wanted, has_history)

    @property
    def _recipe(self) -> Recipe:
        stages = [*self._before, self, *self._after]
        return self._recipes.get(None, lambda: staging.recipe_of(stages))

    def __getitem__(self, name: str) -> Feature:
        """The feature of that name, with what was fitted filled in."""
        if name not in self._described.nodes:
            raise KeyError(f"no feature {suggest(name, self)}")
        return self._described.nodes[name].feature

    def __iter__(self) -> Iterator[str]:
        return iter(self._declared)

    def __len__(self) -> int:
        return len(self._declared)

    def __repr__(self) -> str:
        return f"Features({', '.join(self)})"

    def __str__(self) -> str:
        """As Python, without what has been fitted."""
        settings = {"mode": self._mode, "mask_rate": self._mask_rate}
        changed = {name: value for name, value in settings.items() if value not in ("raw", 0)}
        return printing.as_python(self._declared, changed)

    def _repr_html_(self) -> str:
        return as_html(self)

    def to_yaml(self) -> str:
        """The features for the key `features` of a pipeline file, without what has been fitted."""
        return "".join(f"{printing.as_yaml_line(*entry)}\n" for entry in self._declared.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Features) and self._fingerprint() == other._fingerprint()

    def __hash__(self) -> int:
        return hash(tuple(self))

    @property
    def mode(self) -> Mode:
        """What the data holds: `"raw"`, `"bucketize"` or `"encoded"`."""
        return self._mode

    @property
    def fitted(self) -> bool:
        """Whether nothing is left to learn from data."""
        return not any(node.feature._unfitted for node in self._graph.nodes.values())

    @property
    def tensors(self) -> Resolved | None:
        """The layouts that were saved with the features."""
        return copy.deepcopy(self._tensors)

    def replace(self, *, mode: Mode | None = None, mask_rate: float | None = None) -> "Features":
        """The same features, with all that was fitted, under other settings.

        Args:
            mode: The new mode, or None to keep it.
            mask_rate: The new rate, or None to keep it.
        """
        other = self._with(self._learned, mode or self._mode)
        other._mask_rate = self._mask_rate if mask_rate is None else _rate(mask_rate)
        if other._mode != self._mode:
            other._inputs, other._before, other._after = None, (), ()
        return other

    def fit(
        self,
        data: Dataset | pa.Table,
        *,
        extend: bool = False,
        threads: int | None = None,
        executor: Executor | None = None,
    ) -> "Features":
        """A copy with its vocabularies, means and boundaries learned from data.

        It reads the data once, and again only where something fitted depends on something else that
        is. The result doesn't depend on the threads.

        >>> from feedline.features import Id
        >>> fitted = Features({"city": Id(vocabulary=True)}).fit(pa.table({"city": ["Oslo"]}))
        >>> fitted["city"].vocabulary.to_arrow().to_pylist()
        [{'word': 'Oslo', 'id': 3, 'count': 1}]

        Args:
            data: A Dataset or a Table.
            extend: Keeps what was learned, and gives vocabularies new words after their old ones.
            threads: How many threads read and count. By default there is one for each core.
            executor: A `RayExecutor` does that work on its cluster.
        """
        data = data if isinstance(data, Dataset) else from_arrow(data)
        spelled = self._for_columns(lambda: data.schema.names)
        fitted = spelled._with(
            self._learned if extend or self._mode == "encoded" else {}, self._mode
        )
        fitted._inputs = data.schema
        fitted._follow(served_of(data._branches[0].steps), self._after)
        for node in fitted._graph.nodes.values():
            further = (input.name for input in node.fitted_on if node.feature._unfitted)
            for name in node.reads.union(further).difference(data.schema.names):
                known = suggest(name, data.schema.names)
                raise SpecError(f"feature {node.name!r}: no column {known}")
        done: set[fitting.Subject] = set()
        while pending := fitting.to_fit(fitted._graph, extend, done):
            subjects = fitting.ready(fitted._graph, pending)
            learned = fitting.learn(fitted._graph, subjects, data, threads, executor)
            learned = {n: {**fitted._learned.get(n, {}), **new} for n, new in learned.items()}
            fitted = fitted._with({**fitted._learned, **learned}, self._mode)
            done |= subjects.keys()
        return fitted

    def _step(self) -> Transform:
        expect_fitted(self._graph.nodes.values())
        return Transform(self, self._graph, self._mask_rate, self._fingerprint)

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The batch with the features' columns replaced or added. Nothing is masked."""
        if isinstance(batch, pa.Table):
            return pa.table(self(serving.as_columns(batch, "the batch")))
        if not isinstance(batch, pa.RecordBatch):
            raise SpecError(f"expected a pyarrow RecordBatch; got {type(batch).__name__}")

        def compile() -> BatchProgram:
            graph = self._for_columns(lambda: batch.schema.names)._graph
            frame = Frame.of(batch.schema)
            return BatchProgram(transformed(graph, frame, graph.outputs(batch.schema)))

        return to_arrow(self._programs.get(batch.schema, compile)([batch], batch.num_rows)[0])

    def layout(
        self,
        *,
        labels: str | Sequence[str] = (),
        sample_weights: str | Sequence[str] = (),
        groups: Mapping[str, Collection[str]] | None = None,
        flat: bool = False,
        candidates: str | Sequence[str] = (),
    ) -> dict[str, Any]:
        """The `tensors` of the recommender batch: `dense_features`, `sparse_features` and more.

        Args:
            labels: The columns that go into `labels`.
            sample_weights: Those that go into `sample_weights`.
            groups: Names sets of features, or of the columns that they read, which get outputs of
                their own, such as `dense_features_user`.
            flat: Gives `name.values` and `name.lengths` for each feature instead.
            candidates: For rows that are requests: the raw columns whose lists have an entry for
                each candidate. Features that read one, and the labels, get a row for each
                candidate. The others come once for each request, as in the group `user`, and
                `candidate_rows` has the request of each candidate.
        """
        groups = of_type("groups", groups or {}, Mapping, "a mapping from names to lists of names")
        named = {group: names("a group", members) for group, members in groups.items()}
        recipe, lists = self._recipe, names("candidates", candidates or ())
        nodes: list[FeatureNode | Made] = [*self._graph.nodes.values(), *recipe.made()]
        known = {name for node in nodes for name in (node.name, *node.reads)}
        members = (name for members in named.values() for name in members)
        batch_layout.expect_known("groups", members, known, "no feature, and no column of one,")
        targets = names("labels", labels or ()), names("sample_weights", sample_weights or ())
        raw = {name for node in nodes for name in node.reads}.union(*targets)
        batch_layout.expect_known("candidates", lists, raw, "no column that a feature reads")
        return batch_layout.recommender_layout(recipe, *targets, named, flat, lists)

    def request(
        self,
        user: Mapping[str, Any] | pa.RecordBatch,
        items: Mapping[str, Any] | pa.RecordBatch,
        *,
        tensors: Tensors = None,
        backend: BackendName = "numpy",
        tile: serving.Tile = True,
    ) -> Batch:
        """The batch that training would have had for one user and each of the candidates.

        Any thread may call this. Labels may be left out.

        >>> from feedline.features import Id
        >>> features = Features({"user": Id(buckets=10), "item": Id(buckets=10)})
        >>> features.request({"user": 7}, {"item": [1, 2]}).dump()
        ['user:7 | item:1', 'user:7 | item:2']

        Args:
            user: The user's values by column. The features of a Dataset with a `history` take the
                user's raw events as lists, oldest first, under the history's names.
            items: The candidates, as a dict of columns or a RecordBatch. With `{}` the batch is the
                user's one row.
            tensors: The layouts of the batch. By default the saved ones, else `layout()`.
            backend: The framework whose tensors to make, as for a Loader.
            tile: The user's features are computed once. True repeats them for each candidate, and
                False leaves them one row. `"sparse"` repeats only the ids.
        """
        user, items = serving.as_columns(user, "user"), serving.as_columns(items, "items")
        given = serving.names_of(user), serving.names_of(items)

        def make() -> serving.Service:
            for pattern in set(self._patterns).difference(*given):
                raise SpecError(
                    f"the pattern {pattern!r} must mean the columns of training. Serve the result "
                    "of features.fit(data), or data.transform(features).features"
                )
            wanted = self._tensors if tensors is None else resolve(tensors)
            choice = one_of("tile", tile, (True, False, "sparse"))
            choice = choice if choice == "sparse" else bool(choice)
            return serving.Service(self._recipe, given, wanted, backend, choice)

        key = given, backend, tile, serving.snapshot(tensors)
        return self._services.get(key, make).answer(user, items)

    def _content(self) -> dict[str, Any]:
        settings = {"mode": self._mode, "mask_rate": self._mask_rate}
        return settings | {"features": self._declared, "learned": self._learned}

    def _fingerprint(self) -> str:
        return storage.fingerprint(self._content())

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        tensors: Tensors = None,
        schema: pa.Schema | Schema | None = None,
    ) -> None:
        """Writes the features, the layouts that requests get, and the types of the raw columns.

        What a `join` before the features added is saved too. A warning says what a server must do
        itself.

        Args:
            folder: Where to write. Other files in it stay.
            tensors: The layouts that requests are to get.
            schema: The types of the raw columns, for features that `fit` has not noted them for.
        """
        schema = schema.to_arrow() if isinstance(schema, Schema) else schema
        inputs = self._inputs if schema is None else schema
        wanted = self._tensors if tensors is None else resolve(tensors)
        content = self._saved() | {"inputs": inputs, "tensors": wanted}
        if self._before or self._after:
            content |= {
                "before": staging.to_stored(self._before),
                "after": staging.to_stored(self._after),
            }
        storage.save(file_path("folder", folder), content)
        self._warn_of_duties()

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        tensors: Tensors = None,
        schema: pa.Schema | Schema | None = None,
    ) -> None:
        """Writes one file from which `libfeedline` serves requests with no Python.

        Features and layouts that need Python are refused, by name.

        Args:
            path: The file, which appears whole or not at all.
            tensors: The layouts of the batch. By default the saved ones, else `layout()`. Labels
                and sample weights are left out.
            schema: The types of the raw columns, for features that `fit` has not noted them for.
        """
        schema = schema.to_arrow() if isinstance(schema, Schema) else schema
        wanted = self._tensors if tensors is None else resolve(tensors)
        content = exporting.exported(self._recipe, wanted, schema)
        with staged(path) as draft:
            draft.write_bytes(content)
        self._warn_of_duties()

    def _warn_of_duties(self) -> None:
        if duties := self._recipe.duties:
            message = f"before each request, the server must {'; and '.join(duties)}"
            warnings.warn(message, DataWarning, stacklevel=3)

    def _saved(self) -> dict[str, Any]:
        return self._content() | {"inputs": self._inputs}

    @classmethod
    def _loaded(cls, saved: Mapping[str, Any]) -> "Features":
        features = cls(saved["features"], mask_rate=saved["mask_rate"])
        features._inputs = saved["inputs"]
        features._compile(saved["learned"], saved["mode"])
        return features

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], *, functions: storage.Functions | None = None
    ) -> "Features":
        """Reads saved features. It runs no stored code.

        Args:
            folder: Where `save` wrote them.
            functions: The function of each `Custom` feature, by the feature's name.
        """
        saved = storage.load(file_path("folder", folder), functions or {})
        try:
            features = cls._loaded(saved)
            features._tensors = resolve(saved["tensors"])
            features._before = staging.from_stored(saved.get("before", ()), cls._loaded)
            features._after = staging.from_stored(saved.get("after", ()), cls._loaded)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise SpecError(f"{Path(folder, storage.DOCUMENT)} can't be loaded: {error}") from None
        return features


Transformer._of_plain = Features._of


def _rate(mask_rate: float) -> float:
    if not (isinstance(mask_rate, int | float) and 0 <= mask_rate <= 1):
        raise SpecError(f"mask_rate must be from 0 to 1; got {mask_rate!r}")
    return float(mask_rate)
