"""Each of TorchEasyRec's kinds of feature as one of feedline's."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from feedline import features as f
from feedline.core.errors import SpecError
from feedline.features.kinds.base import Feature
from feedline.integrations.torcheasyrec.feature_config import FeatureConfig, Options, SharedSettings
from feedline.integrations.torcheasyrec.formulas import Formula
from feedline.integrations.torcheasyrec.section import ConfigSection
from feedline.program.expressions import Expression

_OF_TABLES = {"embedding_name", "embedding_dim", "embedding_constraints", "pooling", "init_fn"}
_OF_TABLES |= {"trainable", "data_type", "autodis", "mlp"}
# These are hints, or TorchEasyRec too reads them only beside another setting.
_UNUSED = {"fg_value_type", "asset_dir", "sequence_length", "sequence_delim", "sequence_fields"}
_UNUSED |= {"operator_lib_file", "is_op_thread_safe", "tokenizer_type"}
_USUAL_TEXT = ["TEXT_LOWER2UPPER", "TEXT_SBC2DBC", "TEXT_CHT2CHS", "TEXT_FILTER"]
_TEXT_OPTIONS: dict[str, Options] = {
    "TEXT_LOWER2UPPER": {"case": "upper"},
    "TEXT_UPPER2LOWER": {"case": "lower"},
    "TEXT_SBC2DBC": {"half_width": True},
    "TEXT_CHT2CHS": {"simplified": True},
    "TEXT_FILTER": {"drop": True},
    "TEXT_SPLITCHRS": {"split_chinese": True},
    "TEXT_REMOVE_SPACE": {"drop_spaces": True},
}


def features_in(
    entry: ConfigSection, shared: SharedSettings, group: ConfigSection | None = None
) -> Iterator[tuple[str, Feature]]:
    """Those of one `feature_configs`, or of one member of a group."""
    for kind in entry.names:
        section, plain_kind = entry.section(kind), kind.removeprefix("sequence_")
        if kind == "sequence_feature" and group is None:
            for member in section.sections("features"):
                yield from features_in(member, shared, section)
            section.finish(["sequence_name", "sequence_length", "sequence_delim", "sequence_pk"])
            continue
        if plain_kind not in _KINDS:
            raise entry.no_counterpart(kind)
        config = FeatureConfig(section, shared, group or (section if kind != plain_kind else None))
        with section.blamed(f"feature {config.name!r}"):
            feature = _with_encoded_default(_KINDS[plain_kind](config), section, shared)
            if isinstance(feature, f.Tokenize) and section.get("tokens_as_sequence", False):
                yield from _tokens_as_steps(config, feature)
            else:
                yield config.name, feature
        section.finish(_OF_TABLES | _UNUSED)


def _with_encoded_default(
    feature: Feature, section: ConfigSection, shared: SharedSettings
) -> Feature:
    """A masked value in prepared data takes what the default gives, unless another is stated."""
    if not (feature.mask and shared.is_prepared) or section.has("fg_encoded_default_value"):
        return feature
    return dataclasses.replace(feature, encoded_default=feature._defaults.to_pylist() or None)


def _id(config: FeatureConfig) -> Feature:
    column, section = config.input("expression"), config.section
    options = config.common("") | config.ids(int(config.is_sequence))
    is_used = section.get("use_weight", True)
    if not section.get("weighted", False):
        return f.Id(column, **options)
    if not is_used:
        raise section.no_counterpart("use_weight")
    del options["value_dim"]
    return f.WeightedId(column, **options)


def _raw(config: FeatureConfig) -> Feature:
    return f.Number(config.input("expression"), **config.common("0"), **config.numbers())


def _combo(config: FeatureConfig) -> Feature:
    columns = config.inputs("expression")
    return f.Cross(columns, method="torcheasyrec", **config.common(""), **config.ids(0))


def _combine(config: FeatureConfig) -> Feature:
    column, section = config.input("expression"), config.section
    buckets = section.optional("num_buckets", int)
    options = config.common("") | (config.numbers() if buckets is None else {"buckets": buckets})
    options["combiner"] = section.get("combiner", "sum").lower()
    options["value_map"] = section.mapping("value_map", float) or None
    return f.Combine(column, **options)


def _lookup(config: FeatureConfig) -> Feature:
    map, key = config.inputs("map", "key", count=2)
    section = config.section
    combiner: Any = section.get("combiner", "sum").lower() or None
    if section.get("need_discrete", False):
        combiner = None
    options = config.common("0") | _of_hits(config, keeps_all=combiner is None)
    between = section.get("value_separator", ",")
    if (options["value_dim"] or 0) > 1 and options["default"]:
        options["default"] = options["default"].split(between)
    show_key = section.get("need_key", False) and _takes_text(options)
    return f.Lookup(
        map, key, combiner=combiner, show_key=show_key, value_separator=between, **options
    )


def _match(config: FeatureConfig) -> Feature:
    map, pkey, skey = config.inputs("nested_map", "pkey", "skey", count=3)
    section = config.section
    keeps_all = section.get("need_discrete", False)
    options = config.common("0") | _of_hits(config, keeps_all)
    for name in ("show_pkey", "show_skey"):
        options[name] = section.get(name, False) and _takes_text(options)
    prefix = config.own_name if "hash_buckets" in options else None
    return f.Match(map, pkey, skey, combiner=None if keeps_all else "sum", prefix=prefix, **options)


def _of_hits(config: FeatureConfig, keeps_all: bool) -> Options:
    """Outside a sequence every hit has an id, whatever the `value_dim`."""
    is_vector = config.section.get("value_dim", 1) > 1
    options = config.ids_or_numbers(1, keeps_all and not is_vector)
    is_dense = "boundaries" in options and not (options["boundaries"] and keeps_all)
    if config.is_sequence or is_dense or ("boundaries" in options and is_vector):
        return options
    return options | {"value_dim": 0}


def _takes_text(options: Options) -> bool:
    return not options.keys() & {"buckets", "boundaries"}


def _expr(config: FeatureConfig) -> Feature:
    inputs, section = config.inputs("variables"), config.section
    if config.shared.is_prepared and not (section.has("expression") and section.has("variables")):
        return f.Number(inputs[0], **config.common("0"), **config.numbers(None))
    return _formula(config, section.required("expression", str), inputs)


def _formula(config: FeatureConfig, written: str, inputs: list[str]) -> Feature:
    """A variable of a group may be written with the group's name or without."""
    full = {input.partition(":")[2]: input for input in inputs}
    by_name = {name.removeprefix(config.prefix): input for name, input in full.items()} | full
    formula = Formula(written, {name: f"col({input!r})" for name, input in by_name.items()})
    read = Expression(formula.text).columns
    options = config.common("0", read) | config.ids_or_numbers(0, False, None)
    gives_several = config.section.get("value_dim", 1) != 1 and options["value_dim"] != 1
    vectors = sorted(read if gives_several else {by_name[name] for name in formula.vectors})
    fill = config.section.get("fill_missing", math.nan)
    return f.Expr(formula.text, vectors=vectors or None, fill_missing=fill, **options)


def _overlap(config: FeatureConfig) -> Feature:
    query, title = config.inputs("query", "title", count=2)
    method: Any = config.section.optional("method", str)
    method = method or ("is_equal" if config.shared.is_prepared else None)
    return f.Overlap(query, title, method=method, **config.common("0"), **config.numbers())


def _dot_product(config: FeatureConfig) -> Feature:
    query, document = config.inputs("query", "document", count=2)
    options = config.common("0") | config.numbers()
    options["default"] = options["default"] or "0"
    between = config.section.get("kv_delimiter", ":")
    return f.DotProduct(query, document, key_separator=between, **options)


def _bool_mask(config: FeatureConfig) -> Feature:
    column, flags = config.inputs("expression", count=2)
    return f.BoolMask(column, flags, **config.common(""), **config.ids(int(config.is_sequence)))


def _tokenize(config: FeatureConfig) -> Feature:
    column, section = config.input("expression"), config.section
    folder = section.get("asset_dir", "")
    text = (
        _text(section.section("text_normalizer"), folder)
        if section.has("text_normalizer")
        else None
    )
    options: Options = config.common("") | {"separator": None}
    return f.Tokenize(column, tokenizer=section.file("vocab_file", folder), text=text, **options)


def _text(section: ConfigSection, folder: str) -> f.Text:
    options: Options = {}
    for name in section.each("norm_options", str) or _USUAL_TEXT:
        if name not in _TEXT_OPTIONS:
            raise section.error(f"norm_options has no {name}. Take {', '.join(_TEXT_OPTIONS)}")
        options |= _TEXT_OPTIONS[name]
    if section.has("stop_char_file") and "drop" in options:
        content = section.file("stop_char_file", folder).read_bytes()
        try:
            characters = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            characters = content.decode("gbk", "ignore")
        options["drop"] = "".join(characters.splitlines())
    section.finish()
    return f.Text(**options)


def _tokens_as_steps(config: FeatureConfig, tokens: Feature) -> Iterator[tuple[str, Feature]]:
    """A row's length is its number of tokens already. It remains to cap that."""
    tokens = dataclasses.replace(tokens, default=tokens.default or "0")
    length = config.section.get("sequence_length", 0)
    if not length or config.shared.is_prepared:
        yield config.name, tokens
        return
    whole = f"{config.name}__tokens"
    yield whole, dataclasses.replace(tokens, emit=False)
    yield config.name, f.Slice(f"feature:{whole}", stop=length, emit=tokens.emit)


def _regex_replace(config: FeatureConfig) -> Feature:
    column, section = config.input("expression"), config.section
    settings = {
        "regex_pattern": section.each("regex_pattern", str),
        "replacement": section.get("replacement", ""),
        "replace_all": section.get("replace_all", True),
        "icase": section.get("icase", False),
    }
    options = config.common("") | config.ids(1)
    if config.shared.is_prepared and not settings["regex_pattern"]:
        return f.Id(column, **options)
    return f.Custom([column], "regex_replace", arguments=_replacing(settings), **options)


def _replacing(settings: Mapping[str, Any]) -> Options:
    if not (patterns := settings.get("regex_pattern")):
        raise SpecError("expected a regex_pattern. Add one")
    pattern = "|".join(
        f"(?:{one})" for one in ([patterns] if isinstance(patterns, str) else patterns)
    )
    return {
        "pattern": "(?i)" * bool(settings.get("icase")) + pattern,
        "replacement": settings.get("replacement", ""),
        "max_replacements": None if settings.get("replace_all", True) else 1,
    }


def _custom(config: FeatureConfig) -> Feature:
    inputs, section = config.inputs("expression"), config.section
    operator = section.get("operator_name", "")
    settings = section.section("operator_params").struct()
    functions = config.shared.functions
    function: Any = functions.get(config.name) or functions.get(operator)
    if function is None and operator == "SeqExpr":
        formula = str(settings.get("formula", ""))
        if formula == "spherical_distance":
            formula = f"sphere_dist({', '.join(input.partition(':')[2] for input in inputs)})"
        return _formula(config, formula, inputs)
    gives_words = operator == "RegexReplace" and function is None
    options = config.common("0") | config.ids_or_numbers(int(config.is_sequence), gives_words)
    if gives_words:
        function, settings = "regex_replace", _replacing(settings)
    elif function is None and operator == "EditDistance":
        is_utf8 = str(settings.get("encoding")).lower() in ("utf-8", "utf8")
        function, settings = "edit_distance", {"unit": "character" if is_utf8 else "byte"}
    elif function is None and config.shared.is_prepared:
        return (f.Number if "boundaries" in options else f.Id)(inputs[0], **options)
    elif function is None:
        remedy = f"Give functions={{{operator!r}: ...}}, with a function of Arrow arrays"
        raise section.error(f"the operator_name {operator!r} has no counterpart. {remedy}")
    return f.Custom(inputs, function, arguments=settings or None, **options)


_KINDS: dict[str, Callable[[FeatureConfig], Feature]] = {
    "id_feature": _id,
    "raw_feature": _raw,
    "combo_feature": _combo,
    "combine_feature": _combine,
    "lookup_feature": _lookup,
    "match_feature": _match,
    "expr_feature": _expr,
    "overlap_feature": _overlap,
    "kv_dot_product": _dot_product,
    "bool_mask_feature": _bool_mask,
    "tokenize_feature": _tokenize,
    "regex_replace_feature": _regex_replace,
    "custom_feature": _custom,
}
