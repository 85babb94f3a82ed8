"""How a config's data is read and batched."""

from typing import Any

import pyarrow as pa

from feedline.dataset import Dataset, read
from feedline.features.compile.modes import Mode
from feedline.integrations.torcheasyrec.samplers import SAMPLERS, GraphSampler
from feedline.integrations.torcheasyrec.section import ConfigSection
from feedline.loader.budget import Budget

_MODES: dict[str, Mode] = {
    "FG_NONE": "encoded",
    "FG_NORMAL": "raw",
    "FG_DAG": "raw",
    "FG_BUCKETIZE": "bucketize",
}
_FORMATS = ["ParquetDataset", "CsvDataset", "OdpsDataset", "OdpsDatasetV1", "KafkaDataset"]
_TYPES = {"INT32": pa.int32(), "INT": pa.int32(), "INT64": pa.int64(), "BIGINT": pa.int64()}
_TYPES |= {"STRING": pa.string(), "FLOAT": pa.float32(), "DOUBLE": pa.float64()}
# They tune TorchEasyRec's own workers, or its connection to MaxCompute.
_UNUSED = {"num_workers", "fg_threads", "pin_memory", "shuffle_buffer_size", "in_order"}
_UNUSED |= {"is_orderby_partition", "odps_data_quota_name", "odps_data_compression"}


class DataConfig:
    def __init__(self, section: ConfigSection, mode: Mode | None) -> None:
        self._section = section
        # Where it is stated, the older setting wins.
        is_encoded = section.optional("fg_encoded", bool)
        self.mode = _MODES[section.choice("fg_mode", "FG_NONE", _MODES)]
        if is_encoded is not None:
            self.mode = "encoded" if is_encoded else "raw"
        self.mode = mode or self.mode
        self.encoded_separator = section.get("fg_encoded_multival_sep", "") or None
        self.labels = section.each("label_fields", str)
        self.sample_weights = section.each("sample_weight_fields", str)
        self.mask_rate = section.get("sample_mask_prob", 0.0)
        self.of_negatives = {
            "mask_rate": section.get("negative_sample_mask_prob", 0.0),
            "pad": section.get("force_base_data_group", False),
        }
        self.sampler = self._sampler()
        self._csv = self._csv_options()
        self._batching = {training: self._loader_options(training) for training in (True, False)}
        section.finish(_UNUSED)

    def read(self, paths: Any) -> Dataset:
        return read(paths, format="csv", csv=self._csv) if self._csv else read(paths)

    def batching(self, training: bool) -> dict[str, Any]:
        return dict(self._batching[training])

    def _sampler(self) -> GraphSampler | None:
        section = self._section
        if len(names := [name for name in SAMPLERS if section.has(name)]) > 1:
            raise section.error(f"expected one sampler; found {' and '.join(names)}")
        separator = (self.encoded_separator or "\x03") if self.mode == "encoded" else "\x1d"
        return GraphSampler(section.section(names[0]), separator) if names else None

    def _csv_options(self) -> dict[str, Any] | None:
        section = self._section
        fields = {}
        for entry in section.sections("input_fields"):
            fields[entry.required("input_name", str)] = entry.get("input_type", "")
            entry.finish()
        for field in filter(str.strip, section.get("input_fields_str", "").split(";")):
            name, _, type = field.partition(":")
            fields[name.strip()] = type.strip().upper()
        delimiter, header = section.get("delimiter", ","), section.get("with_header", False)
        if section.choice("dataset_type", "OdpsDataset", _FORMATS) != "CsvDataset":
            return None
        if not (fields or header):
            raise section.error("a CsvDataset needs input_fields, or with_header: true")
        for name, type in fields.items():
            if type and type not in _TYPES:
                raise section.error(f"in a CsvDataset, {name!r} can't be {type}. Make it STRING")
        types = {name: _TYPES[type] for name, type in fields.items() if type}
        return {
            "delimiter": delimiter,
            "header": header,
            "names": list(fields) or None,
            "types": types,
        }

    def _loader_options(self, training: bool) -> dict[str, Any]:
        section = self._section
        rows = section.get("batch_size", 1024)
        drops, least = section.get("drop_remainder", False), section.get("min_batch_size", 0)
        if 1 < least < rows and not drops:
            raise section.no_counterpart("min_batch_size", "Take drop_remainder: true instead")
        drops |= least >= max(rows, 2)
        size: int | Budget = rows if training else section.get("eval_batch_size", rows)
        cost, limit = section.get("sample_cost_field", ""), section.get("batch_cost_size", 0)
        if limit and not cost:
            raise section.error("batch_cost_size needs a sample_cost_field", "batch_cost_size")
        if limit and isinstance(size, int):
            with section.blamed("batch_cost_size"):
                size = Budget(limit, cost=f"col({cost!r})", max_rows=size)
        options = {"batch_size": size, "shuffle": section.get("shuffle", False) and training}
        return options | ({"tail": "drop"} if drops and training else {})
