"""Name parts: untrained features from the words of known names.

Most people and villages are in no KB, but the words of their names are. Each word is looked up by
its phonetic key: whole, as a stem inside affixes, and by its character n-grams.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from softgaz.charagram import list_ngrams
from softgaz.storage.arrays import load_arrays, save_arrays
from softgaz.storage.schema import deserialize, serialize, stored_as
from softgaz.text.hashing import NGRAM_SIZES, Hashes, HashIndex, RollingHash, hash_ngrams
from softgaz.text.phonetic import make_consonant_keys, split_name
from softgaz.utils.cache import RowCache
from softgaz.utils.indexing import (
    MISSING,
    Floats,
    Indices,
    concatenate_ranges,
    factorize,
    gather_rows,
)

OTHER_TYPE = "OTHER"  # of a word that is not known to occur in a name
MIN_STEM_LENGTH = 4  # letters
MIN_CONSONANT_LOOKUP_LENGTH = 3
MAX_AFFIX_LENGTHS, MAX_CONSONANT_AFFIX_LENGTHS = (3, 4), (1, 2)  # prefix, suffix
CLASSIFIED_TABLES = ("titles", "parts")  # the tables that also have an n-gram classifier
CONSONANT_TABLE = "skeletons"
TABLE_NAMES = (*CLASSIFIED_TABLES, CONSONANT_TABLE)
NGRAM_SMOOTHING, NGRAM_SHARPNESS = 2, 3  # pseudo-counts, and a factor on the mean log ratio


class TypeCounts(NamedTuple):
    """Distinct words, and the number of names of each type in which each occurs."""

    words: list[str]
    counts: Floats  # (words, types)

    @classmethod
    def from_names(cls, typed_names: Iterable[tuple[str, int]], type_count: int) -> TypeCounts:
        """Count the words of (name, type index) pairs."""
        index: dict[str, int] = {}
        words = ((word, column) for name, column in typed_names for word in split_name(name))
        cells = np.fromiter(
            (index.setdefault(w, len(index)) * type_count + c for w, c in words), int
        )
        counts = np.bincount(cells, minlength=len(index) * type_count).reshape(-1, type_count)
        return cls(list(index), counts.astype(np.float32))

    def group_by(self, make_keys: Callable[[list[str]], list[str]]) -> TypeCounts:
        """Sum the rows of the words that have the same nonempty key."""
        keys, rows = factorize(["", *make_keys(self.words)])
        sums = [np.bincount(rows[1:], column, len(keys))[1:] for column in self.counts.T]
        return TypeCounts(keys[1:], np.column_stack(sums).astype(np.float32))


class StemHashes:
    """The hashes of some `keys`, and of their stems: each key's longest come first."""

    def __init__(self, keys: Sequence[str], max_prefix: int, max_suffix: int) -> None:
        affixes = sorted(product(range(max_prefix + 1), range(max_suffix + 1)), key=sum)[1:]
        prefixes, suffixes = np.array(affixes).T
        words = RollingHash(keys)
        self.key_lengths, self.key_hashes = words.lengths, words.hash_words()
        counts = np.searchsorted(prefixes + suffixes, words.lengths - MIN_STEM_LENGTH, "right")
        self.key_indices = np.repeat(np.arange(len(keys)), counts)
        affix_indices = concatenate_ranges(np.zeros_like(counts), counts)
        prefixes, suffixes = prefixes[affix_indices], suffixes[affix_indices]
        self.removed_lengths = prefixes + suffixes
        self.hashes = words.hash_words(prefixes, suffixes, self.key_indices)


@dataclass(frozen=True)
class WordTable:
    """Type counts by the hash of a word."""

    hashes: Hashes = stored_as("keys")  # sorted
    counts: Floats = stored_as("counts")  # (words, types)

    @classmethod
    def from_counts(cls, words: Sequence[str], counts: Floats) -> WordTable:
        """Index the rows of `counts` by `words`."""
        order = np.argsort(hashes := RollingHash(words).hash_words())
        return cls(hashes[order], counts[order])

    @cached_property
    def _index(self) -> HashIndex:
        return HashIndex(self.hashes)

    def _compute_shares(self, rows: Indices, weights: Any) -> Floats:
        """Return each row's share of each type, and its log frequency scaled to [0, 1]."""
        total = (counts := gather_rows(self.counts, rows)).sum(axis=1, keepdims=True)
        return np.hstack([weights * counts / (total + 0.5), np.minimum(1, np.log1p(total) / 6)])

    def compute_features(self, stems: StemHashes) -> Floats:
        """Return the shares of each word and of its longest known stem, and the stem's length."""
        known = np.flatnonzero((rows := self._index.find(stems.hashes)) >= 0)
        longest = known[np.diff(stems.key_indices[known], prepend=-1) > 0]
        words, word_count = stems.key_indices[longest], len(stems.key_lengths)
        stem_rows, lengths = np.full(word_count, MISSING), np.zeros(word_count)
        stem_rows[words] = rows[longest]
        lengths[words] = stems.key_lengths[words] - stems.removed_lengths[longest]
        whole = self._compute_shares(self._index.find(stems.key_hashes), 1)
        stem = self._compute_shares(
            stem_rows, np.minimum(1, lengths / (2 * MIN_STEM_LENGTH))[:, None]
        )
        coverage = lengths / np.maximum(stems.key_lengths, 1)
        return np.column_stack([whole, stem, coverage, np.minimum(1, lengths / 10)])


@dataclass(frozen=True)
class NgramTypeClassifier:
    """Naive Bayes over character n-grams: the type of name that a word resembles."""

    ngram_hashes: Hashes = stored_as("keys")
    log_ratios: Floats = stored_as("evidence")  # (n-grams, types): P(type | n-gram) / P(type)

    @classmethod
    def from_counts(cls, words: Sequence[str], counts: Floats) -> NgramTypeClassifier:
        """Fit on `words` and their type `counts`, ignoring n-grams that occur once."""
        shares = counts / counts.sum(axis=1, keepdims=True)
        texts = [*words, "", ""]  # the empty words ensure one repeated n-gram
        by_size = [hash_ngrams(texts, (size,)) for size in NGRAM_SIZES]
        rows, hashes = map(np.concatenate, zip(*by_size, strict=True))
        rows = rows[np.argsort(hashes)]
        shares = np.vstack([shares, np.zeros((2, shares.shape[1]), np.float32)])
        hashes.sort()
        starts = np.flatnonzero(np.append(1, hashes[1:] != hashes[:-1]))
        is_repeated = np.diff(starts, append=len(hashes)) > 1
        sums = np.column_stack([np.add.reduceat(c[rows], starts)[is_repeated] for c in shares.T])
        prior = (sums.sum(axis=0) + 1) / (sums.sum() + sums.shape[1])
        smoothed = (sums + NGRAM_SMOOTHING * prior) / (
            sums.sum(axis=1, keepdims=True) + NGRAM_SMOOTHING
        )
        return cls(hashes[starts[is_repeated]], np.log(smoothed / prior).astype(np.float32))

    @cached_property
    def _index(self) -> HashIndex:
        return HashIndex(self.ngram_hashes)

    def __call__(self, ngrams: tuple[Indices, Hashes], word_count: int) -> Floats:
        """Return the probability of each type for each word, from the words' hashed `ngrams`."""
        counts = list_ngrams(ngrams, word_count, self._index)
        totals = np.maximum(np.diff(counts.indptr), 1).astype(np.float32)[:, None]
        counts.sum_duplicates()  # fixes the order of the sum, whose rounding training amplifies
        probabilities: Floats = np.exp(NGRAM_SHARPNESS * (counts @ self.log_ratios) / totals)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities


@dataclass(frozen=True)
class NameParts:
    """The words of the pairs' titles, the words of the KB's names, and the latter's consonants."""

    types: Sequence[str]
    tables: dict[str, WordTable]
    classifiers: dict[str, NgramTypeClassifier]

    @classmethod
    def build(cls, types: Sequence[str], titles: TypeCounts, parts: TypeCounts) -> NameParts:
        """Build the tables from `titles` and `parts`, which count phonetic keys."""
        counts = {
            "titles": titles,
            "parts": parts,
            CONSONANT_TABLE: parts.group_by(make_consonant_keys),
        }
        tables = {name: WordTable.from_counts(*counts[name]) for name in counts}
        return cls(
            types,
            tables,
            {n: NgramTypeClassifier.from_counts(*counts[n]) for n in CLASSIFIED_TABLES},
        )

    @cached_property
    def columns(self) -> list[str]:
        """The names of the features."""
        values = [
            f"{match}/{name}" for match in ("whole", "stem") for name in (*self.types, "count")
        ]
        values += ["stem/share", "stem/length"]
        columns = [f"{table}/{value}" for table in TABLE_NAMES for value in values]
        return columns + [
            f"{table}/spelling/{t}" for table in CLASSIFIED_TABLES for t in self.types
        ]

    def compute_features(self, keys: Sequence[str]) -> Floats:
        """Return a row of `columns` for each of the phonetic `keys`."""
        consonants = [
            key if len(key) >= MIN_CONSONANT_LOOKUP_LENGTH else ""
            for key in make_consonant_keys(keys)
        ]
        stems, ngrams = StemHashes(keys, *MAX_AFFIX_LENGTHS), hash_ngrams(keys)
        blocks = [self.tables[name].compute_features(stems) for name in CLASSIFIED_TABLES]
        consonant_stems = StemHashes(consonants, *MAX_CONSONANT_AFFIX_LENGTHS)
        blocks.append(self.tables[CONSONANT_TABLE].compute_features(consonant_stems))
        blocks += [self.classifiers[name](ngrams, len(keys)) for name in CLASSIFIED_TABLES]
        return np.hstack(blocks, dtype=np.float32)

    @cached_property
    def feature_cache(self) -> RowCache:
        """`compute_features`, memoized."""
        return RowCache(self.compute_features)

    def save(self, directory: Path) -> None:
        """Write an `.npz` file for each table and classifier in `directory`."""
        for name, table in self.tables.items():
            save_arrays(directory / f"{name}.npz", serialize(table))
        for name, classifier in self.classifiers.items():
            save_arrays(directory / f"{name}-spelling.npz", serialize(classifier))

    @classmethod
    def load(cls, directory: Path, types: Sequence[str]) -> NameParts:
        """Read what `save` wrote."""

        def load_part[T](part_class: type[T], name: str, values: str) -> T:
            shapes = {"keys": "u rows", values: "f rows types"}
            return deserialize(
                part_class, load_arrays(directory / f"{name}.npz", shapes, types=len(types))
            )

        tables = {name: load_part(WordTable, name, "counts") for name in TABLE_NAMES}
        classifiers = {
            n: load_part(NgramTypeClassifier, f"{n}-spelling", "evidence")
            for n in CLASSIFIED_TABLES
        }
        return cls(types, tables, classifiers)
