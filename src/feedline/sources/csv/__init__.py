"""CSV, TSV and other delimited text."""

from feedline.sources.csv.format import Delimited
from feedline.sources.csv.options import Csv
from feedline.sources.csv.sniffing import is_delimited

__all__ = ["Csv", "Delimited", "is_delimited"]
