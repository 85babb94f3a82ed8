"""One parallel pass over a Dataset."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from feedline.core.descriptions import names, of_type, optional_name, suggest, whole_number
from feedline.core.errors import SpecError
from feedline.dataset import Dataset, from_arrow, scan
from feedline.schema import Schema
from feedline.schema.model import Document, FeatureSchema
from feedline.stats.accumulators import Accumulators, by_name
from feedline.stats.collect.survey import Survey, Surveyor, SurveySettings
from feedline.stats.profile import Statistics
from feedline.stats.results import Path
from feedline.stats.slicing import MAX_SLICES, By, Slicer


def statistics(
    data: Any,
    *,
    columns: str | Iterable[str] | None = None,
    weight: str | None = None,
    slices: Sequence[By] | By = (),
    accumulators: Accumulators = (),
    threads: int | None = None,
    executor: Any = None,
    feature_weights: Mapping[str, str] | None = None,
    missing_slices: bool = False,
    max_slices: int = MAX_SLICES,
    schema: Schema | None = None,
    label: str | None = None,
) -> Statistics:
    """Describes a Dataset or Arrow data in one pass, with equal results on any number of threads.

    >>> statistics({"price": [1.0, 3.0, None]})["price"].mean
    2.0

    Args:
        data: A Dataset, or what `fl.from_arrow` takes.
        columns: Describe only these. Weight and slice columns need not be among them.
        weight: A column with one finite number of 0 or more in every row. Anything else is an
            error.
        slices: Each item is a name, a tuple of names to cross, or a mapping from names to allowed
            values.
        accumulators: Statistics of your own, as a list or by name.
        threads: How many to use. By default, one for each core.
        executor: Runs the work elsewhere, as on Ray.
        feature_weights: Maps some columns to a weight column of their own, in place of `weight`.
        missing_slices: Whether rows without a value make a slice too.
        max_slices: More slices than this are an error.
        schema: Says which integers are categorical and which bytes are images, where the Dataset's
            own doesn't.
        label: A column of numbers or booleans. Each feature gets its `label_correlation`.
    """
    dataset = data if isinstance(data, Dataset) else from_arrow(data)
    custom = by_name(accumulators)
    slicers = [slices] if isinstance(slices, str | Mapping) else slices
    of_type("slices", slicers, Iterable, "a name or a list")
    of_type("schema", schema, Schema | None, "a fl.Schema")
    weights = dict(of_type("feature_weights", feature_weights or {}, Mapping, "a mapping"))
    names("feature_weights", [*weights, *weights.values()])
    settings = SurveySettings(
        columns=None if columns is None else list(names("columns", columns)),
        weight=optional_name("weight", weight),
        feature_weights=weights,
        slices=[Slicer.of(by, missing_slices) for by in slicers],
        accumulators=list(custom),
        label=optional_name("label", label),
    )
    marks = {} if schema is None else dict(_marks(schema._document, schema._document.feature, ()))
    surveyor = Surveyor(settings, whole_number("max_slices", max_slices, 0), custom, marks)
    pieces = scan(
        dataset,
        functools.partial(_survey, surveyor),
        merge=surveyor.merge,
        columns=_needed(surveyor),
        threads=threads,
        executor=executor,
        open_schema=True,
    )
    survey = functools.reduce(surveyor.merge, pieces, surveyor.create())
    _check_names(settings, survey)
    return Statistics._of(survey, settings, custom)


def _survey(surveyor: Surveyor, rows: Any) -> Survey:
    return surveyor.survey(rows.batch, rows.path, rows.records)


def _needed(surveyor: Surveyor) -> list[str] | None:
    """The columns to read, or None for all."""
    settings = surveyor.settings
    needs = [settings.columns, settings.weight_columns, settings.looked_up]
    needs += [getattr(accumulator, "columns", None) for accumulator in surveyor.custom.values()]
    # A name with a dot may be a column or a struct's field, and only the data can tell.
    if None in needs or any("." in name for name in settings.looked_up):
        return None
    return list(dict.fromkeys(name for need in needs for name in need or ()))


def _check_names(settings: SurveySettings, survey: Survey) -> None:
    """An Example feature may first appear in the last record, so only the end can tell a slip."""
    if not survey.whole.rows.size:
        return
    for name in (*(settings.columns or ()), *settings.feature_weights):
        if name not in survey.seen:
            raise SpecError(f"the data has no column {suggest(name, survey.seen)}")
    for name in settings.looked_up:
        if name not in survey.seen:
            wanted = "label" if name == settings.label else "feature to slice by"
            raise SpecError(f"the data has no {wanted} {suggest(name, survey.seen)}")


def _marks(
    document: Document, features: Iterable[FeatureSchema], parent: Path
) -> Iterator[tuple[Path, str]]:
    for feature in features:
        path = (*parent, feature.name)
        if feature.image_domain:
            yield path, "image"
        elif document.is_categorical(feature):
            yield path, "categorical"
        yield from _marks(document, feature.children, path)
