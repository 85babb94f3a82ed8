"""The settings that the kinds of feature share, as options of feedline's."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from feedline.features import Sequence, Vocabulary
from feedline.features.compile.modes import Mode
from feedline.integrations.torcheasyrec.formulas import Formula
from feedline.integrations.torcheasyrec.section import ConfigSection

Options = dict[str, Any]

_SIDES = ("user", "item", "context", "feature", "const")
_DYNAMIC_BUCKETS = 2**63 - 1
_OF_EXPRESSIONS = "method=expression,expr="


@dataclass(frozen=True)
class SharedSettings:
    """What holds for all features of a config."""

    mode: Mode
    encoded_separator: str | None
    farm_hash: bool
    after_group: str
    """What stands between the names of a group and of its member."""
    functions: Mapping[str, Callable[..., Any]]

    @property
    def is_prepared(self) -> bool:
        """Whether the data has a column for each feature, so that inputs need not be stated."""
        return self.mode != "raw"


class FeatureConfig:
    """One feature. `steps` has the settings of its sequence: its own, or its group's."""

    def __init__(
        self, section: ConfigSection, shared: SharedSettings, steps: ConfigSection | None
    ) -> None:
        self.section, self.shared, self._steps = section, shared, steps
        self._group = (
            steps.required("sequence_name", str) if steps and steps is not section else None
        )
        self.prefix = self._group + shared.after_group if self._group else ""
        self.own_name = section.required("feature_name", str)
        self.name = self.prefix + self.own_name
        self.is_helper = section.get("stub_type", False)
        self.is_sequence = steps is not None
        self._repeated: list[str] = []

    def input(self, setting: str) -> str:
        return self.inputs(setting, count=1)[0]

    def inputs(self, *settings: str, count: int | None = None) -> list[str]:
        """The inputs as feedline names them. Call it once, with all the settings that have any."""
        written = [(name, one) for name in settings for one in self.section.each(name, str)]
        if len(written) != (count or max(len(written), 1)):
            if self.shared.is_prepared:
                return [f"column:{self.name}"] * (count or 2)
            reason = f"expected {count or 'some'} inputs in {', '.join(settings)}"
            raise self.section.error(f"{reason}; found {len(written)}")
        named = self.section.each("sequence_fields", str)
        found = [self._input(*one, named, is_only=len(written) == 1) for one in written]
        if self.is_sequence and set(found) <= set(self._repeated) and not self.shared.is_prepared:
            reason = (
                "no input is of the side item, so none has steps. Name those in sequence_fields"
            )
            raise self.section.error(reason)
        if set(found) <= set(self._repeated):
            self._repeated = []
        return found

    def _input(self, setting: str, written: str, named: Collection[str], is_only: bool) -> str:
        if written == "ALL" and setting in ("pkey", "skey"):
            return written
        side, _, name = written.partition(":")
        if side not in _SIDES or not name:
            if self.shared.is_prepared:
                return f"column:{written}"
            reason = f"expected an input such as 'item:price', of one of {', '.join(_SIDES)}"
            raise self.section.error(f"{reason}; found {written!r}", setting)
        kind = side if side in ("feature", "const") else "column"
        has_steps = name in named if named else (is_only or side == "item")
        if has_steps:
            return f"const:{name}" if kind == "const" else f"{kind}:{self.prefix}{name}"
        self._repeated.append(f"{kind}:{name}")
        return f"{kind}:{name}"

    def common(self, default: str, read: Collection[str] | None = None) -> Options:
        """The options of every kind. Call `inputs` first; a formula may `read` only some."""
        section = self.section
        default = section.get("default_value", default) or ("0" if self.is_sequence else "")
        return {
            "default": default,
            "separator": section.get("separator", "\x1d") or None,
            "sequence": self._sequence(read),
            "emit": not self.is_helper,
            "mask": section.get("use_mask", False),
            "encoded_default": section.get("fg_encoded_default_value", "") or None,
            "encoded_separator": self.shared.encoded_separator,
        }

    def _sequence(self, read: Collection[str] | None) -> Sequence | None:
        if self._steps is None:
            return None
        length = self._steps.get("sequence_length", 0)
        return Sequence(
            length=length if length and self.shared.mode != "encoded" else None,
            delimiter=self._steps.get("sequence_delim", ";") or None,
            repeat=[name for name in self._repeated if read is None or name in read],
            missing="default",
            group=self._group,
        )

    def ids(self, value_dim: int) -> Options:
        """Without a bucketizer, a helper hands on words and any other feature its integers."""
        bucketizer = self.bucketizer() or ({} if self.is_helper else {"raw": True})
        return bucketizer | {"value_dim": int(self.section.get("value_dim", value_dim) == 1)}

    def bucketizer(self) -> Options:
        """The options that turn words into ids. Of several, it takes the one TorchEasyRec would."""
        section = self.section
        is_dynamic = any([section.has("zch"), section.has("dynamicemb")])
        hashed = section.optional("hash_bucket_size", int)
        buckets, vocabulary = section.optional("num_buckets", int), self._vocabulary()
        if is_dynamic or hashed is not None:
            hash = "fingerprint64" if self.shared.farm_hash else "torcheasyrec"
            return {"hash_buckets": _DYNAMIC_BUCKETS if is_dynamic else hashed, "hash": hash}
        if vocabulary:
            return {"vocabulary": vocabulary}
        return {} if buckets is None else {"buckets": buckets}

    def _vocabulary(self) -> Vocabulary | None:
        section = self.section
        listed, numbered = section.each("vocab_list", str), section.mapping("vocab_dict", int)
        unknown = section.optional("default_bucketize_value", int)
        has_file = section.has("vocab_file")  # Asked now, so that `finish` takes it for read.
        if words := listed or numbered:
            numbering: Any = "torcheasyrec" if unknown is None else "plain"
            return Vocabulary(words, numbering=numbering, unknown_id=unknown)
        if not has_file:
            return None
        unknown = section.required("default_bucketize_value", int)
        file = section.file("vocab_file", section.get("asset_dir", ""))
        return Vocabulary(file=file, lines="auto", numbering="plain", unknown_id=unknown)

    def numbers(self, value_dim: int | None = 1) -> Options:
        """A `value_dim` of None allows any count of buckets."""
        section = self.section
        normalize = section.get("normalizer", "").replace(" ", "") or None
        if normalize and normalize.startswith(_OF_EXPRESSIONS):
            normalize = Formula(normalize.removeprefix(_OF_EXPRESSIONS), {"x": "x"}).text
        boundaries = section.each("boundaries", float) or None
        usual = value_dim if boundaries and not self.is_sequence else 1
        stated = section.get("value_dim", usual or 0)
        width = stated or (0 if boundaries and section.has("value_dim") else usual)
        return {"normalize": normalize, "boundaries": boundaries, "value_dim": width}

    def ids_or_numbers(self, value_dim: int, gives_words: bool, width: int | None = 1) -> Options:
        if self.bucketizer() or (gives_words and self.is_helper):
            return self.ids(value_dim)
        return self.numbers(width)
