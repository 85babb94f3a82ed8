"""The arguments that say which data a command reads."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from feedline.dataset import Dataset, read
from feedline.pipeline import Pipeline
from feedline.runtime import Executor

_option = functools.partial(typer.Option, rich_help_panel="Reading", show_default=False)

Threads = Annotated[int | None, typer.Option(help="By default one for each core, up to 16.")]
Ray = Annotated[
    str | None, typer.Option("--ray", metavar="ADDRESS", help="Do the work on this Ray cluster.")
]


def executor_for(address: str | None) -> Executor | None:
    if address is None:
        return None
    from feedline.integrations.ray import RayExecutor

    return RayExecutor(address)


def is_pipeline(paths: list[str]) -> bool:
    return len(paths) == 1 and paths[0].lower().endswith((".yaml", ".yml"))


def _given(
    paths: Annotated[
        list[str],
        typer.Argument(help="Files, folders, tables, globs or URLs; or one pipeline file (.yaml)."),
    ],
    format: Annotated[
        str | None,
        _option(
            help="tfrecord, array_record, parquet, ipc, orc, csv, jsonl, delta, iceberg or lance."
        ),
    ] = None,
    record: Annotated[
        str | None, _option(help="example, sequence_example, example_list or raw.")
    ] = None,
    schema: Annotated[Path | None, _option(help="A schema file.")] = None,
    columns: Annotated[str | None, _option(help="The columns to read, parted by commas.")] = None,
    filter: Annotated[str | None, _option(help="A condition such as 'age >= 18'.")] = None,
    lists: Annotated[
        bool, _option("--lists", help="Read every Example feature as a list.")
    ] = False,
    no_partitions: Annotated[
        bool, _option("--no-partitions", help="Make no columns of folders such as day=9.")
    ] = False,
    sequence_column: Annotated[str | None, _option(help="A struct for the feature lists.")] = None,
    csv: Annotated[
        str | None, _option(help="Arguments of Csv, such as 'header: false, short_rows: pad'.")
    ] = None,
    on_error: Annotated[str | None, _option(help="raise, skip_record or skip_file.")] = None,
    max_errors: Annotated[int | None, _option(help="How many places may be skipped.")] = None,
    version: Annotated[int | None, _option(help="A table's version or snapshot id.")] = None,
    since: Annotated[
        str | None, _option(help="Only rows added after this version, or for a folder this time.")
    ] = None,
) -> "NamedData":
    arguments = {
        "format": format,
        "record": record,
        "schema": schema,
        "scalars": False if lists else None,
        "sequence_column": sequence_column,
        "csv": None if csv is None else _mapping(csv),
        "on_error": on_error,
        "max_errors": max_errors,
        "version": version,
        "since": int(since) if since and since.isdecimal() else since,
    }
    given = {name: value for name, value in arguments.items() if value is not None}
    if no_partitions:
        given["partitioning"] = None
    names = None if columns is None else [name.strip() for name in columns.split(",")]
    return NamedData(paths, given, names, filter)


def _mapping(text: str) -> Any:
    try:
        return yaml.safe_load(text if text.startswith("{") else f"{{{text}}}")
    except (yaml.YAMLError, ValueError) as error:
        raise typer.BadParameter(f"expected 'key: value, key: value' in YAML: {error}") from None


class NamedData:
    """The data that was named on the command line."""

    def __init__(
        self,
        paths: list[str],
        arguments: dict[str, Any],
        columns: list[str] | None,
        filter: str | None,
    ) -> None:
        self.paths, self._arguments = paths, arguments
        self._columns, self._filter = columns, filter

    @property
    def is_raw(self) -> bool:
        return self._arguments.get("record") == "raw"

    @property
    def has_format(self) -> bool:
        return "format" in self._arguments

    @property
    def narrows(self) -> bool:
        return self._columns is not None or self._filter is not None

    @property
    def settings(self) -> dict[str, Any]:
        """Those of `read`, as a pipeline file has them."""
        given = self._arguments.items()
        return {name: str(one.absolute()) if isinstance(one, Path) else one for name, one in given}

    @property
    def steps(self) -> list[dict[str, Any]]:
        return [{k: v} for k, v in {"filter": self._filter, "select": self._columns}.items() if v]

    def add(self, setting: str, value: Any) -> None:
        self._arguments[setting] = value

    def pipeline(self, **overrides: Any) -> Pipeline | None:
        if not is_pipeline(self.paths):
            return None
        pipeline = Pipeline(self.paths[0], **self._arguments | overrides)
        pipeline.dataset = self._narrowed(pipeline.dataset)
        return pipeline

    def dataset(self) -> Dataset:
        pipeline = self.pipeline()
        return pipeline.dataset if pipeline else self._narrowed(read(self.paths, **self._arguments))

    def for_fitting(self) -> tuple[Dataset, Pipeline | None]:
        """The rows that features are fitted on, which have not been through them."""
        if not is_pipeline(self.paths):
            return self.dataset(), None
        pipeline = Pipeline(self.paths[0], **self._arguments)
        return self._narrowed(pipeline.fitting_data), pipeline

    def _narrowed(self, data: Dataset) -> Dataset:
        data = data if self._filter is None else data.filter(self._filter)
        return data if self._columns is None else data.select(self._columns)


def reads(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the arguments for reading, in place of its first parameter, `NamedData`."""
    paths, *options = inspect.signature(_given).parameters.values()
    _, *own = inspect.signature(command).parameters.values()
    taken = {parameter.name for parameter in own}
    shared = [paths, *(option for option in options if option.name not in taken)]

    @functools.wraps(command)
    def with_input(**arguments: Any) -> None:
        command(_given(**{each.name: arguments.pop(each.name) for each in shared}), **arguments)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (paths, *own, *shared[1:])]
    with_input.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_input.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_input
