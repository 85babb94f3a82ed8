"""The values of the arguments that take one of a few words."""

from typing import Literal

BackendName = Literal["numpy", "torch", "torchrec", "jax", "tensorflow"]
FormatName = Literal["tfrecord", "array_record", "parquet", "ipc", "csv", "jsonl", "orc"]
TableFormat = Literal["delta", "iceberg", "lance"]
WrittenFormat = Literal["tfrecord", "array_record", "parquet", "ipc", "csv"]
RecordKind = Literal["example", "sequence_example", "example_list", "raw"]
OnError = Literal["raise", "skip_record", "skip_file"]
MixStop = Literal["all", "first"]
HashAlgorithm = Literal["md5", "sha256", "sha512"]
Tail = Literal["keep", "drop", "pad"]
Shard = Literal["auto", "rows", "file"]
FolderOrder = Literal["name", "newest_first", "oldest_first"]
