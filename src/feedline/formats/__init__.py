"""File formats, each of which gives blocks that can be read alone."""

from feedline.formats.base import Format, Projection
from feedline.formats.blocks import Block, Mark, Span
from feedline.formats.csv import Csv
from feedline.formats.decoding import decode_examples, decode_sequence_examples
from feedline.formats.encoding import encode_examples
from feedline.formats.files import File
from feedline.formats.rows import Rows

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
