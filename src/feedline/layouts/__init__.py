"""How Arrow columns become NumPy buffers."""

from feedline.layouts.arrays import KeyedArray, RaggedArray, SparseArray, StackedArray
from feedline.layouts.base import Layout, Need
from feedline.layouts.batch import Batch
from feedline.layouts.collator import Collator
from feedline.layouts.dense import Dense
from feedline.layouts.flat import Flat
from feedline.layouts.keyed import Keyed
from feedline.layouts.label import Label
from feedline.layouts.outputs import Resolved, Tensors, needs, resolve
from feedline.layouts.padded import Padded
from feedline.layouts.ragged import Ragged
from feedline.layouts.sparse import Sparse, VarLen
from feedline.layouts.stacked import Stacked

__all__ = [
    "Batch",
    "Collator",
    "Dense",
    "Flat",
    "Keyed",
    "KeyedArray",
    "Label",
    "Layout",
    "Need",
    "Padded",
    "Ragged",
    "RaggedArray",
    "Resolved",
    "Sparse",
    "SparseArray",
    "Stacked",
    "StackedArray",
    "Tensors",
    "VarLen",
    "needs",
    "resolve",
]
