"""Drawing the rows of an item table by weight, around those that are to be avoided."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.core.arrow.lists import Int64s, splits_of
from feedline.core.errors import DataError
from feedline.features.compile.cells import Cells, tokens
from feedline.features.compile.encoders import fingerprints
from feedline.runtime import randomness

_MASS_BITS = 40
MOST_DRAWS = 2**22


def keys_of(column: pa.Array) -> Cells:
    """The ids in each row as 64 bits, which are the same for an integer and for its text."""
    ids = tokens(column, "\x1d")
    return ids.holding(fingerprints(ids.values))


class KeyIndex:
    """Numbers the distinct keys, and finds keys among them."""

    def __init__(self, keys: Int64s) -> None:
        self.keys, self.first, self.places, self.counts = np.unique(
            keys, return_index=True, return_inverse=True, return_counts=True
        )

    def find(self, keys: pa.Array) -> Int64s:
        """Each key's place, or -1."""
        wanted = np.asarray(keys)
        order, found = np.argsort(wanted), np.empty(len(wanted), np.int64)
        wanted = wanted[order]  # Searches in order find the keys in the cache.
        places = np.searchsorted(self.keys, wanted).clip(max=len(self.keys) - 1)
        found[order] = np.where(self.keys[places] == wanted, places, -1)
        return found


class ItemDraws:
    """Items lie along a line, each as long as its weight. Those of one kind lie together.

    A draw is a point on what is left of the line once the avoided kinds are cut out, so it needs
    no second try however much is avoided. Lengths are integers, so that no rounding can hit a cut.
    """

    def __init__(self, weights: NDArray[np.float64], kinds: KeyIndex) -> None:
        self._order = np.argsort(kinds.places, kind="stable")
        shares = weights[self._order] / weights.max()
        self._ends = splits_of(np.ceil(shares / shares.sum() * 2**_MASS_BITS).astype(np.int64))
        self._kind_ends = self._ends[splits_of(kinds.counts)]

    def draw(self, count: int, salt: int, splits: Int64s, avoided: Int64s) -> Int64s:
        """Rows of the table. The lists of kinds in `avoided` take turns, one for each draw."""
        lists, kinds = min(len(splits) - 1, count), len(self._kind_ends)
        owners = np.repeat(np.arange(lists), np.diff(splits[: lists + 1]))
        pairs = np.sort(owners * kinds + avoided[: len(owners)])
        owners, cut = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], kinds)
        removed = splits_of(self._kind_ends[cut + 1] - self._kind_ends[cut])
        firsts = np.searchsorted(owners, np.arange(lists + 1))
        left = self._ends[-1] - np.diff(removed[firsts])
        if not left.all():
            raise DataError(
                "no negative is left to draw: all items that have weight are to be avoided. "
                "Give a larger table, a smaller batch or avoid=None"
            )
        turns = np.arange(count) % lists
        points = (randomness.uniform(np.arange(count), salt) * left[turns]).astype(np.int64)
        # Where each cut lies on its list's shortened line, with the lists' lines end to end.
        cuts = self._kind_ends[cut] - (removed[:-1] - removed[firsts[owners]])
        shift = _MASS_BITS + 1
        passed = np.searchsorted((owners << shift) + cuts, (turns << shift) + points, "right")
        points += removed[passed] - removed[firsts[turns]]
        return np.asarray(self._order[np.searchsorted(self._ends, points, "right") - 1])
