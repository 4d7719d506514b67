"""A table of counts with hashed keys, on which the corpus statistics are built."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from softgaz.text.hashing import Hashes, HashIndex, hash_keys
from softgaz.utils.indexing import Floats, Indices, Mask


@dataclass(frozen=True)
class CountTable:
    """`counts` has a row for each of the sorted `keys`."""

    keys: Hashes
    counts: Floats

    @classmethod
    def from_rows(cls, keys: Hashes, counts: NDArray[Any]) -> Self:
        """Build the table from rows in any order, summing those with equal `keys`."""
        distinct_keys, rows = np.unique(keys, return_inverse=True)
        totals = np.zeros((len(distinct_keys), counts.shape[1]), np.float32)
        np.add.at(totals, rows, counts.astype(np.float32))
        return cls(distinct_keys, totals)

    @cached_property
    def index(self) -> HashIndex:
        """The index of `keys`."""
        return HashIndex(self.keys)

    def get_rows(self, keys: Iterable[str]) -> Indices:
        """Return the row of each of `keys`, or `MISSING`."""
        return self.index.find(hash_keys(keys))

    def select_rows(self, mask: Mask) -> Self:
        """Return the rows in `mask`."""
        return type(self)(self.keys[mask], self.counts[mask])

    def add_table(self, other: CountTable) -> Self:
        """Return the sum of this table and `other`."""
        return self.from_rows(
            np.append(self.keys, other.keys), np.vstack([self.counts, other.counts])
        )
