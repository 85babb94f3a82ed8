"""File formats, each of which gives blocks that can be read alone."""

from feedline.sources.blocks import Block, Mark, Span
from feedline.sources.csv import Csv
from feedline.sources.protocol import Format, Projection
from feedline.sources.records.decoding import decode_examples, decode_sequence_examples
from feedline.sources.records.encoding import encode_examples
from feedline.sources.rows import Rows
from feedline.storage.files import File

__all__ = [
    "Block",
    "Csv",
    "File",
    "Format",
    "Mark",
    "Projection",
    "Rows",
    "Span",
    "decode_examples",
    "decode_sequence_examples",
    "encode_examples",
]
