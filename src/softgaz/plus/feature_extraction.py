"""A word's sparse features: its shape, its identity, its affixes and its character n-grams.

A feature is a string whose first letter is its kind. Those of many words are extracted at once.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, compress
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import regex

from softgaz.text.hashing import Hashes, hash_keys
from softgaz.text.normalize import (
    compute_word_shape,
    has_inner_capital,
    map_lines,
    strip_lowercase_prefix,
)
from softgaz.text.phonetic import romanize_alphanumerics
from softgaz.utils.indexing import (
    MISSING,
    Indices,
    concatenate_ranges,
    factorize,
    measure_lengths,
)
from softgaz.vocabulary import truncate_word

BIAS_FEATURE = "b"
KIND_SHIFT = 56  # bits
MAX_LENGTH_FEATURE, MAX_AFFIX_FEATURE_LENGTH, FEATURE_NGRAM_SIZES = 10, 4, (3, 4)
CAPITALIZED_PREFIX = regex.compile(r"^\p{Lu}\p{Ll}{0,2}['’]?(?=\p{Lu}\p{Ll}{2})")
LOWERCASE_RUN = re.compile("aa+")


def strip_name_prefix(word: str) -> str:
    """Remove a lowercase prefix, or a capitalized one as in a sentence-initial `UZuma`."""
    if not has_inner_capital(word):
        return word
    return str(CAPITALIZED_PREFIX.sub("", strip_lowercase_prefix(word)))


class WordFeatures(NamedTuple):
    """Pairs of a word and one of its features."""

    names: list[str]  # of the features, most of which are listed once
    name_indices: Indices
    word_indices: Indices

    @classmethod
    def from_values(
        cls, kind: str, values: Sequence[object], word_indices: Indices
    ) -> WordFeatures:
        """Give each word at `word_indices` the feature of `kind` with one of `values`."""
        distinct_values, indices = factorize(values)
        return cls([f"{kind}{value}" for value in distinct_values], indices, word_indices)

    @classmethod
    def merge(cls, parts: Sequence[WordFeatures]) -> WordFeatures:
        """Join `parts`, sorted by word and then by part."""
        offsets = accumulate((len(part.names) for part in parts), initial=0)
        name_indices = np.concatenate([part.name_indices + next(offsets) for part in parts])
        word_indices = np.concatenate([part.word_indices for part in parts])
        order = np.argsort(word_indices, kind="stable")
        names = list(chain.from_iterable(part.names for part in parts))
        return cls(names, name_indices[order], word_indices[order])


def _iter_affix_features(words: Sequence[str]) -> Iterator[WordFeatures]:
    lengths = measure_lengths(words)
    for size in range(1, MAX_AFFIX_FEATURE_LENGTH + 1):
        indices = np.flatnonzero(lengths > size)
        longer = list(compress(words, (lengths > size).tolist()))
        yield WordFeatures.from_values("p", [word[:size] for word in longer], indices)
        yield WordFeatures.from_values("s", [word[-size:] for word in longer], indices)


def _iter_ngram_features(words: Sequence[str]) -> Iterator[WordFeatures]:
    """An n-gram is ASCII, so it is handled as an integer. One that a word repeats counts once."""
    texts = [f"<{text}>" for text in map(romanize_alphanumerics, words)]
    lengths, buffer = measure_lengths(texts), "".join(texts).encode() + bytes(4)
    windows = np.ndarray(len(buffer) - 3, "<u4", buffer, strides=(1,))  # four bytes at each offset
    for size in FEATURE_NGRAM_SIZES:
        counts = np.maximum(lengths - size + 1, 0)
        ngrams = windows[concatenate_ranges(np.cumsum(lengths) - lengths, counts)]
        ngrams &= (1 << 8 * size) - 1
        keys = np.sort(ngrams.astype(np.int64) << 32 | np.arange(len(ngrams)))
        ngrams, positions = keys >> 32, keys & (1 << 32) - 1
        word_indices = np.repeat(np.arange(len(texts)), counts)
        is_new = np.diff(ngrams, prepend=-1) > 0
        is_kept = is_new | (np.diff(word_indices[positions], prepend=-1) > 0)
        name_indices = np.full(len(keys), MISSING)
        name_indices[positions[is_kept]] = np.cumsum(is_new)[is_kept] - 1
        names = [f"g{ngram.decode()}" for ngram in ngrams[is_new].astype("<u4").view("S4").tolist()]
        yield WordFeatures(names, name_indices[name_indices >= 0], word_indices[name_indices >= 0])


def extract_features(words: Sequence[str], *, transferable: bool) -> WordFeatures:
    """Return the features of `words`, which have no line breaks.

    The `transferable` ones generalize better across languages: a name's prefix is a separate
    feature, and a script without case has the lowercase shape.
    """
    words, indices = list(map(truncate_word, words)), np.arange(len(words))
    stems = list(map(strip_name_prefix, words)) if transferable else words
    lowercase, lengths = list(map(str.lower, stems)), measure_lengths(stems)
    shapes = map_lines(_compute_transferable_shape if transferable else compute_word_shape, stems)
    prefixed = np.flatnonzero(lengths < measure_lengths(words))
    prefixes = [words[i].removesuffix(stems[i]).lower() for i in prefixed.tolist()]
    return WordFeatures.merge(
        [
            WordFeatures([BIAS_FEATURE], np.zeros_like(indices), indices),
            WordFeatures.from_values("h", shapes, indices),
            WordFeatures.from_values(
                "n", np.minimum(lengths, MAX_LENGTH_FEATURE).tolist(), indices
            ),
            WordFeatures([f"w{stem}" for stem in stems], indices, indices),
            WordFeatures([f"l{stem}" for stem in lowercase], indices, indices),
            *_iter_affix_features(lowercase),
            *_iter_ngram_features(stems),
            WordFeatures(["q"], np.zeros_like(prefixed), prefixed),
            WordFeatures.from_values("q", prefixes, prefixed),
            WordFeatures.from_values("w", [words[i] for i in prefixed.tolist()], prefixed),
        ]
    )


def _compute_transferable_shape(word: str) -> str:
    return LOWERCASE_RUN.sub("a", compute_word_shape(word).replace("x", "a"))


def hash_features(features: Sequence[str]) -> Hashes:
    """Return the hash of each of `features`, with its kind in the highest byte."""
    kinds = np.frombuffer("".join(map(itemgetter(0), features)).encode("ascii"), np.uint8)
    return np.asarray(
        kinds.astype(np.uint64) << KIND_SHIFT | hash_keys(features) >> 64 - KIND_SHIFT
    )
