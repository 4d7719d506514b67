"""Mapping keys to row indices, and the array types that the package shares."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import count, repeat

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float32]
type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]

MISSING = -1  # the index of an absent key


def build_index[K](keys: Iterable[K], start: int = 0) -> dict[K, int]:
    """Map each of the distinct `keys` to its position, counted from `start`."""
    return dict(zip(keys, count(start), strict=False))


def lookup_indices[K](index: Mapping[K, int], keys: Sequence[K]) -> Indices:
    """Return the index of each of `keys`, or `MISSING`."""
    return np.fromiter(map(index.get, keys, repeat(MISSING)), np.int64, len(keys))


def factorize[K](keys: Sequence[K]) -> tuple[list[K], Indices]:
    """Return the distinct `keys` in order of first occurrence, and each key's index among them."""
    index: dict[K, int] = defaultdict(count().__next__)
    indices = np.fromiter(map(index.__getitem__, keys), np.int64, len(keys))
    return list(index), indices


def accumulate_lengths(lengths: ArrayLike) -> Indices:
    """Return the start of each of the consecutive ranges with `lengths`, and then their total."""
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def concatenate_ranges(starts: Indices, lengths: Indices) -> Indices:
    """Return the consecutive integers from each of `starts`, as many as its length in `lengths`."""
    shifts: Indices = (starts - lengths.cumsum() + lengths).repeat(lengths)
    return shifts + np.arange(len(shifts))


def invert_permutation(order: Indices) -> Indices:
    """Return the position of each index in `order`."""
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order))
    return positions


def measure_lengths(items: Sequence[Sized]) -> Indices:
    """Return the length of each of `items`."""
    return np.fromiter(map(len, items), np.int64, len(items))


def gather_rows(matrix: Floats, indices: Indices) -> Floats:
    """Return the rows of `matrix` at `indices`, with zeros for negative indices."""
    if not len(matrix):
        return np.zeros((len(indices), matrix.shape[1]), np.float32)
    rows = matrix.take(indices, axis=0, mode="clip").astype(np.float32, copy=False)
    rows[indices < 0] = 0
    return rows
