"""The vocabulary of sparse features, and the embedding rows and values of a word's features.

Adam moves a rare feature as fast as a frequent one, so the kinds that can memorize a word have
small values, and the general kinds do most of the work.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgaz.plus.feature_extraction import (
    BIAS_FEATURE,
    KIND_SHIFT,
    extract_features,
    hash_features,
)
from softgaz.plus.settings import PlusSettings
from softgaz.storage.schema import stored_as
from softgaz.text.hashing import HashIndex
from softgaz.utils.cache import ValueCache
from softgaz.utils.indexing import (
    MISSING,
    Floats,
    Indices,
    measure_lengths,
)
from softgaz.utils.progress import iter_chunks
from softgaz.vocabulary import Vocabulary

GENERAL_KINDS, IDENTITY_KINDS = "bhn", "wl"  # bias, shape and length; the word and its lowercase
GENERAL_VALUE, IDENTITY_VALUE, SUBWORD_VALUE = 1.0, 0.4, 0.15
MIN_SHARED_FREQUENCY_RATIO = 1.5  # of a feature to its word, for it to survive word dropout
EXTRACTED_BATCH_WORDS, MAX_CACHED_WORDS = 20_000, 1 << 16


class WordMask(IntEnum):
    """Which of a word's features are hidden in training."""

    NONE = 0
    UNSEEN = 1  # those that only this word has
    DELEXICALIZED = 2  # all but the general kinds


@dataclass(frozen=True)
class PlusVocabulary(Vocabulary):
    """Also the hashed row keys of the embedding table and of each table of corpus statistics."""

    sparse_features: Sequence[int] = stored_as("cues", ())
    stat_keys: Mapping[str, Sequence[int]] = field(
        default_factory=dict, metadata={"key": "statistics"}
    )


class SparseFeatures(NamedTuple):
    """The features of some words, in CSR form. Every word has at least one."""

    values: Floats
    rows: NDArray[np.int32]  # of the embedding table
    bounds: Indices  # word i has the features from bounds[i] to bounds[i + 1]


class SparseFeatureIndex:
    """Maps words to embedding rows. `word_counts` are those of the training text."""

    def __init__(
        self, settings: PlusSettings, features: Sequence[int], word_counts: Mapping[str, int]
    ) -> None:
        self.is_transferable, self.word_counts = settings.transferable_features, word_counts
        self.index = HashIndex(np.array(features, np.uint64))
        kinds = self.index.keys >> KIND_SHIFT
        self.is_general = np.isin(kinds, list(GENERAL_KINDS.encode()))
        self.is_identity = np.isin(kinds, list(IDENTITY_KINDS.encode()))
        values = np.where(self.is_identity, IDENTITY_VALUE, SUBWORD_VALUE)
        self.values = np.where(self.is_general, GENERAL_VALUE, values).astype(np.float32)
        capacity = 2 * len(word_counts) + MAX_CACHED_WORDS
        self._word_rows = ValueCache(self._find_word_rows, capacity)
        self._masked_rows = ValueCache(self._find_masked_rows, capacity)

    @cached_property
    def _frequencies(self) -> NDArray[Any]:
        """The training tokens that have each feature, or 0 for a word's identity."""
        self._word_rows.fill(map(str.lower, self.word_counts))  # as augmentation presents them
        rows = self._word_rows(list(self.word_counts))
        weights = np.repeat(list(self.word_counts.values()), measure_lengths(rows))
        frequencies = (
            np.bincount(np.concatenate(rows), weights, len(self.values)) * ~self.is_identity
        )
        frequencies[self.index.find(hash_features([BIAS_FEATURE]))] = np.inf
        return frequencies

    def encode_unmasked(self, words: Sequence[str]) -> SparseFeatures:
        """Look up all the features of `words`."""
        features = extract_features(words, transferable=self.is_transferable)
        rows = self.index.find(hash_features(features.names)).astype(np.int32)[
            features.name_indices
        ]
        known = np.flatnonzero(rows != MISSING)
        bounds = features.word_indices[known].searchsorted(np.arange(len(words) + 1))
        return SparseFeatures(self.values[rows[known]], rows[known], bounds)

    def _find_word_rows(self, words: Sequence[str]) -> Iterator[NDArray[np.int32]]:
        for features in map(self.encode_unmasked, iter_chunks(words, EXTRACTED_BATCH_WORDS)):
            yield from np.split(features.rows, features.bounds[1:-1])

    def _find_masked_rows(self, pairs: Sequence[tuple[str, int]]) -> Iterator[NDArray[np.int32]]:
        word_rows = self._word_rows([word for word, _ in pairs])
        for (word, mask), rows in zip(pairs, word_rows, strict=True):
            if mask == WordMask.UNSEEN:
                threshold = MIN_SHARED_FREQUENCY_RATIO * self.word_counts.get(word, 0) + 1
                yield rows[self._frequencies[rows] > threshold]
            else:
                yield rows[self.is_general[rows]] if mask == WordMask.DELEXICALIZED else rows

    def encode(
        self,
        masked_words: Sequence[tuple[str, int]],
        dropout: float = 0.0,
        rng: np.random.Generator | None = None,
    ) -> SparseFeatures:
        """Look up `masked_words`. With `rng`, all but the general features have `dropout`."""
        word_rows = self._masked_rows(masked_words)
        rows = np.concatenate([np.zeros(0, np.int32), *word_rows])
        values, bounds = self.values[rows], np.cumsum([0, *map(len, word_rows)])
        if rng:
            scales = (rng.random(len(rows)) >= dropout) / (1 - dropout)
            values *= np.where(self.is_general[rows], 1, scales)
        nonzero = np.flatnonzero(values)
        return SparseFeatures(values[nonzero], rows[nonzero], np.searchsorted(nonzero, bounds))
