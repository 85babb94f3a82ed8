"""CSV, TSV and other delimited text."""

from feedline.formats.csv.format import Delimited
from feedline.formats.csv.options import Csv
from feedline.formats.csv.sniffing import is_delimited

__all__ = ["Csv", "Delimited", "is_delimited"]
