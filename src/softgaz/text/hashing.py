"""64-bit hashes of strings. Stored models and gazetteers depend on them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgaz.utils.indexing import MISSING, Indices, measure_lengths

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
INVERSE_MULTIPLIER = np.uint64(pow(int(MULTIPLIER), -1, 2**64))
NGRAM_SIZES = (2, 3, 4, 5)
MIN_SLOTS_PER_KEY, SHARED_SLOT = 4, -1
_EMPTY_HASHER = hashlib.blake2b(digest_size=8)

type Hashes = NDArray[np.uint64]


def _iter_digests(keys: Iterable[str]) -> Iterator[bytes]:
    for key in keys:
        hasher = _EMPTY_HASHER.copy()
        hasher.update(key.encode("utf-8", "surrogatepass"))
        yield hasher.digest()


def hash_key(key: str) -> int:
    """Return a one-way hash of `key`, which a model stores instead of the user's text."""
    (digest,) = _iter_digests((key,))
    return int.from_bytes(digest)


def hash_keys(keys: Iterable[str]) -> Hashes:
    """Return `hash_key` of each of `keys`."""
    return np.frombuffer(b"".join(_iter_digests(keys)), ">u8").astype(np.uint64)


def hash_ngrams(
    texts: Sequence[str], sizes: Sequence[int] = NGRAM_SIZES, boundaries: str = "\x02\x03"
) -> tuple[Indices, Hashes]:
    """Return the text index and the hash of each character n-gram of `texts`, in text order.

    The two characters of `boundaries` mark the start and the end of each text.
    """
    start, end = boundaries[0], boundaries[1]
    padded = start + (end + start).join(texts) + end * max(sizes)
    hashes = codes = np.frombuffer(padded.encode("utf-32-le", "replace"), "<u4").astype(np.uint64)
    lengths = measure_lengths(texts) + 2
    remaining = np.repeat(np.cumsum(lengths), lengths) - np.arange(lengths.sum())
    by_size = np.empty((len(remaining), len(sizes)), np.uint64)
    for size in range(2, max(sizes) + 1):
        hashes = hashes[:-1] * MULTIPLIER + codes[size - 1 :]
        if size in sizes:
            by_size[:, sizes.index(size)] = hashes[: len(remaining)]
    is_within_text = np.column_stack([remaining >= size for size in sizes])
    counts = sum(np.maximum(lengths - size + 1, 0) for size in sizes)
    return np.repeat(np.arange(len(texts)), counts), by_size[is_within_text]


def assign_buckets(hashes: Hashes, bucket_count: int) -> Indices:
    """Map each of `hashes` to one of `bucket_count` buckets."""
    mixed = ((hashes * MULTIPLIER) >> 32).view(np.int64)
    return mixed & (bucket_count - 1) if bucket_count.bit_count() == 1 else mixed % bucket_count


class HashIndex:
    """A hash table from 64-bit `keys` to their indices, with vectorized lookup.

    The few keys that share a slot are found by binary search.
    """

    def __init__(self, keys: Hashes) -> None:
        self.keys, self.slot_count = keys, 1 << (MIN_SLOTS_PER_KEY * len(keys)).bit_length()
        slots, indices = assign_buckets(keys, self.slot_count), np.arange(len(keys), dtype=np.int32)
        self.slots = np.zeros(self.slot_count, np.int32)
        self.slots[slots] = indices
        self.slots[slots[self.slots[slots] != indices]] = SHARED_SLOT
        colliding = indices[self.slots[slots] == SHARED_SLOT]
        self.colliding_indices = colliding[np.argsort(keys[colliding], kind="stable")]
        self.colliding_keys = keys[self.colliding_indices]

    def find(self, queries: Hashes) -> Indices:
        """Return the index of each of `queries` among the keys, or `MISSING`."""
        if not len(self.keys):
            return np.full(len(queries), MISSING)
        indices = self.slots.take(assign_buckets(queries, self.slot_count)).astype(np.int64)
        if len(shared := (indices == SHARED_SLOT).nonzero()[0]):
            shared = shared[queries[shared].argsort()]  # sorted queries are quicker to search
            positions = self.colliding_keys.searchsorted(queries[shared])
            indices[shared] = self.colliding_indices.take(positions, mode="clip")
        return np.where(self.keys.take(indices) == queries, indices, MISSING)


class RollingHash:
    """Hashes any substring of some ASCII `words` in constant time."""

    def __init__(self, words: Sequence[str]) -> None:
        self.lengths = measure_lengths(words)
        self.starts = np.cumsum(self.lengths) - self.lengths
        codes = np.frombuffer("".join(["\0", *words]).encode("ascii"), np.uint8)
        self.powers = np.cumprod(np.full(len(codes), MULTIPLIER))
        self.sums = np.cumsum(codes * self.powers)
        self.inverses = np.cumprod(np.full(len(codes), INVERSE_MULTIPLIER))

    def hash_words(self, prefix: Any = 0, suffix: Any = 0, indices: Any = slice(None)) -> Hashes:
        """Hash the words at `indices`, without their first `prefix` and last `suffix` letters."""
        starts, ends = self.starts[indices] + prefix, (self.starts + self.lengths)[indices] - suffix
        return np.asarray((self.sums[ends] - self.sums[starts]) * self.inverses[starts])

    def compute_shifts(self) -> Hashes:
        """Return each word's factor: hash(word + rest) is hash(word) + factor * hash(rest)."""
        return np.asarray(self.powers[self.lengths] * INVERSE_MULTIPLIER)
