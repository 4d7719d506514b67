"""Caches: the directory on disk, and in memory the results of vectorized functions."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress, filterfalse
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgaz.utils.indexing import build_index, factorize, lookup_indices
from softgaz.utils.locks import GLOBAL_LOCK


def get_cache_directory() -> Path:
    """Return the directory in which the commands keep downloads and what they derive from them."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("SOFTGAZ_CACHE") or user_cache_path("softgaz"))


class ValueCache[K, V]:
    """Memoizes `compute`, which gives a value for each key of a list. It is emptied when full."""

    def __init__(self, compute: Callable[[list[K]], Iterable[V]], capacity: int = 1 << 16) -> None:
        self.compute, self.capacity = compute, capacity
        self.values: dict[K, V] = {}

    def fill(self, keys: Iterable[K]) -> Mapping[K, V]:
        """Return a mapping that has all `keys`, computing those that are not cached."""
        if len(values := self.values) > self.capacity:  # concurrent readers keep the old mapping
            values = self.values = {}
        if new_keys := list(dict.fromkeys(filterfalse(values.__contains__, keys))):
            values.update(zip(new_keys, self.compute(new_keys), strict=True))
        return values

    def __call__(self, keys: Sequence[K]) -> list[V]:
        """Return the value of each of `keys`."""
        return list(map(self.fill(keys).__getitem__, keys))


class RowCache:
    """Memoizes `compute`, whose row for a key must not depend on the other keys in the call.

    When it is full, it keeps the most recently used half of its `capacity`.
    """

    def __init__(
        self, compute: Callable[[Sequence[str]], NDArray[Any]], capacity: int = 1 << 16
    ) -> None:
        self.compute, self.capacity = compute, capacity
        self.index: dict[str, int] = {}
        self.rows: NDArray[Any] | None = None
        self.row_count = 0  # above the size of `index` if `compute` has itself called this cache
        self.call_count, self.last_calls = 0, np.zeros(capacity, np.int64)  # that used each row

    def _evict(self, rows: NDArray[Any]) -> None:
        index, self.index = self.index, {}  # which stays valid if this is interrupted
        used = np.fromiter(index.values(), np.int64, len(index))
        kept = np.argsort(-self.last_calls[used], kind="stable")[: self.capacity // 2]
        rows[: len(kept)], self.last_calls[: len(kept)] = (
            rows[used[kept]],
            self.last_calls[used[kept]],
        )
        self.row_count = len(kept)
        self.index = build_index(map(list(index).__getitem__, kept.tolist()))

    def _store(self, keys: Sequence[str], rows: NDArray[Any]) -> None:
        if self.rows is None:
            self.rows = np.empty((self.capacity, *rows.shape[1:]), rows.dtype)
        if self.row_count + len(keys) > self.capacity:
            self._evict(self.rows)
        start, self.row_count = self.row_count, min(self.row_count + len(keys), self.capacity)
        self.rows[start : self.row_count] = rows[: self.row_count - start]
        self.last_calls[start : self.row_count] = self.call_count
        self.index.update(zip(keys, range(start, self.row_count), strict=False))

    def __call__(self, keys: Sequence[str]) -> NDArray[Any]:
        """Return a row for each of `keys`, computing those that are not cached."""
        with GLOBAL_LOCK:
            is_missing = (indices := lookup_indices(self.index, keys)) < 0
            self.call_count += 1
            self.last_calls[indices[~is_missing]] = self.call_count
            rows: NDArray[Any] | None = (
                None if self.rows is None else self.rows.take(indices, axis=0, mode="clip")
            )
            if rows is not None and not is_missing.any():
                return rows
            new_keys, order = factorize(list(compress(keys, is_missing.tolist())))
            self._store(new_keys, computed := self.compute(new_keys))
        if rows is None:
            return np.asarray(computed[order])
        rows[is_missing] = computed if len(order) == len(computed) else computed[order]
        return rows
