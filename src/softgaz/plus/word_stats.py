"""Word statistics from unlabeled text. Like gazetteer features, they transfer across languages.

A word that is frequent, or that also occurs in lowercase, is seldom a name in any language.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, compress
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgaz.corpus import IndexedText, Sentences
from softgaz.plus.count_table import CountTable
from softgaz.plus.feature_extraction import strip_name_prefix
from softgaz.text.hashing import assign_buckets, hash_keys, hash_ngrams
from softgaz.text.normalize import make_word_key
from softgaz.utils.cache import RowCache
from softgaz.utils.indexing import Floats, Indices, Mask, factorize, gather_rows, measure_lengths
from softgaz.vocabulary import truncate_word

# The last two count the distinct neighbors.
WORD_COUNT_COLUMNS = ("tokens", "capital", "lower", "before", "after")
SPELLING_COLUMNS = ("repeated", "singleton")  # the distinct words that have a trigram or a prefix
OMITTED_WORDS_KEY = "\n"  # its row counts the tokens of the words that are not stored
WORD_FEATURES = (
    *("unseen", "count", "rate", "size", "capital", "lower", "ever-lower", "before", "after"),
    *("usual-spelling", "rarest-gram", "usual-start", "usual-end", "same-stem", "has-stem"),
)
POSITION_FEATURES = (
    *("first", "after-mark", "no-capitals", "many-capitals"),
    *("free-capital", "opening-capital", "opening-lower", "opening-name", "free-lower"),
)
TRIGRAM_BUCKETS = 1 << 17
STEM_PREFIX_LENGTH, MIN_KNOWN_STEM_LENGTH = 4, 3  # letters
MIN_CAPITALIZED_SHARE = 0.02  # of the tokens of a text that capitalizes names
OPENING_MARKS = frozenset("\"'“‘«„:.!?-–—(")  # after which a capital is uninformative


class TokenForm(NamedTuple):
    """A token's key in the corpus statistics, and its case."""

    key: str  # lowercase, without the prefix
    prefix: str
    is_capitalized: bool
    is_lowercase: bool
    is_opening_mark: bool


@lru_cache(maxsize=1 << 15)
def analyze_token(token: str) -> TokenForm:
    """Return the form of `token`."""
    stem = strip_name_prefix(word := truncate_word(make_word_key(token)))
    prefix = word[: len(word) - len(stem)].lower()
    return TokenForm(
        stem.lower(), prefix, stem[:1].isupper(), stem.islower(), stem in OPENING_MARKS
    )


_CASE_FLAGS = RowCache(
    lambda tokens: np.array([analyze_token(t)[2:] for t in tokens], bool).reshape(-1, 3)
)


class TokenFlags:
    """The case and the position of each token of some sentences."""

    def __init__(self, text: IndexedText) -> None:
        self.text = text
        self.is_capitalized, self.is_lowercase, is_opening_mark = text.map_words(_CASE_FLAGS).T
        is_boundary = np.zeros(len(text.word_ids) + 1, bool)
        is_boundary[text.offsets] = True
        self.is_first, self.is_last = is_boundary[:-1], is_boundary[1:]
        self.follows_mark = np.roll(is_opening_mark, 1) & ~self.is_first
        self.is_medial = ~(self.is_first | self.follows_mark)  # where a capital is informative

    def factorize_keys(self) -> tuple[list[str], Indices]:
        """Return the distinct keys in the statistics, and each token's index among them."""
        keys, rows = factorize([analyze_token(word).key for word in self.text.words])
        return keys, rows[self.text.word_ids]

    def compute_contributions(self, rows: Indices) -> tuple[Floats, Floats]:
        """Return what each token adds to its word's counts, and what they lose without it."""
        added = [np.ones(len(rows), bool), self.is_capitalized & self.is_medial, self.is_lowercase]
        lost = list(added)
        for shift, is_edge in ((1, self.is_first), (-1, self.is_last)):
            bigrams = (rows << 32) + np.where(is_edge, 0, np.roll(rows, shift) + 1)
            _, inverse, counts = np.unique(bigrams, return_inverse=True, return_counts=True)
            added.append(1 / counts[inverse])
            lost.append(counts[inverse] == 1)
        return np.column_stack(added).astype(np.float32), np.column_stack(lost).astype(np.float32)


def _bucket_trigrams(words: Sequence[str]) -> tuple[Indices, Indices]:
    """Return the word index and the bucket of each character trigram."""
    word_indices, hashes = hash_ngrams([word or " " for word in words], (3,), "<>")
    return word_indices, assign_buckets(hashes, TRIGRAM_BUCKETS)


def count_spellings(words: Sequence[str], token_counts: Floats) -> CountTable:
    """Count the `words` that have each prefix, and each trigram, whose key is its bucket."""
    prefixes = [[word[:n] for n in range(min(len(word), STEM_PREFIX_LENGTH) + 1)] for word in words]
    prefix_words = np.repeat(np.arange(len(words)), list(map(len, prefixes)))
    trigram_words, buckets = _bucket_trigrams(words)
    is_repeated = token_counts[np.append(prefix_words, trigram_words)] > 1
    keys = np.append(hash_keys(chain(*prefixes)), buckets.astype(np.uint64))
    return CountTable.from_rows(keys, np.column_stack([is_repeated, ~is_repeated]))


@dataclass(frozen=True)
class WordStats:
    """`WORD_COUNT_COLUMNS` for the words of a text, and `SPELLING_COLUMNS` over those words."""

    words: CountTable
    spellings: CountTable

    @classmethod
    def from_sentences(
        cls,
        sentences: Sentences,
        annotated: Sentences | None = None,
        earlier: WordStats | None = None,
    ) -> WordStats:
        """Count the words of `sentences`, and add the repeated words of an `earlier` text.

        If `annotated` is given, a word that occurs once is stored only if it is in those sentences.
        """
        flags = TokenFlags(IndexedText.from_sentences(sentences))
        words, rows = flags.factorize_keys()
        added = flags.compute_contributions(rows)[0]
        counts = np.column_stack([np.bincount(rows, c, len(words)) for c in added.T]).round()
        hashes, is_stored = hash_keys(words), np.full(len(words), annotated is None)
        is_stored |= (counts[:, 0] > 1) | np.isin(
            hashes,
            hash_keys(TokenFlags(IndexedText.from_sentences(annotated or ())).factorize_keys()[0]),
        )
        repeated, earlier_spellings = (earlier or EMPTY_WORD_STATS)._drop_singletons()
        is_new = repeated.index.find(hashes) < 0
        is_stored, is_added = is_stored | ~is_new, is_stored & is_new
        table = CountTable.from_rows(hashes[is_stored], counts[is_stored]).add_table(repeated)
        spellings = count_spellings(list(compress(words, is_added)), counts[is_added, 0])
        token_count = len(rows) + (earlier.token_count if earlier else 0)
        omitted = np.eye(1, counts.shape[1]) * (token_count - table.counts[:, 0].sum(dtype=float))
        return cls(
            table.add_table(CountTable.from_rows(hash_keys([OMITTED_WORDS_KEY]), omitted)),
            spellings.add_table(earlier_spellings),
        )

    def _drop_singletons(self) -> tuple[CountTable, CountTable]:
        spellings = self.spellings.select_rows(self.spellings.counts[:, 0] > 0)
        spellings.counts[:, 1] = 0
        return self.words.select_rows(self.words.counts[:, 0] > 1), spellings

    @cached_property
    def token_count(self) -> float:
        """The length of the text."""
        return float(self.words.counts[:, 0].sum(dtype=float))

    def _count_words(self, spelling_keys: NDArray[Any]) -> Indices:
        rows = self.spellings.index.find(spelling_keys.astype(np.uint64))
        return np.asarray(np.add(*gather_rows(self.spellings.counts, rows).T), np.int64)

    @cached_property
    def _vocabulary_size(self) -> int:
        return int(self._count_words(hash_keys([""])).item())  # all have the empty prefix

    def _check_stems(self, keys: Sequence[str]) -> Mask:
        """Return whether each of `keys` is a stored word with one or two more letters at an end."""
        has_stem, lengths = np.zeros(len(keys), bool), measure_lengths(keys)
        for length in (1, 2):
            for stem in (slice(-length), slice(length, None)):
                pending = ~has_stem & (lengths - length >= MIN_KNOWN_STEM_LENGTH)
                stems = map(itemgetter(stem), compress(keys, pending.tolist()))
                has_stem[pending] = self.words.get_rows(stems) >= 0
        return has_stem

    def _compute_spelling_features(self, keys: Sequence[str], is_seen: Mask) -> Floats:
        """Measure how typical each spelling is. Names are atypical, and share few stems."""
        word_indices, buckets = _bucket_trigrams(keys)
        lengths = np.bincount(word_indices, minlength=len(keys))
        starts = np.cumsum(lengths) - lengths
        other_counts = np.maximum(self._count_words(buckets) - is_seen[word_indices], 0)
        typicality = np.log1p(other_counts) / np.log(2 + self._vocabulary_size / 20)
        prefixes, prefix_indices = factorize([key[:STEM_PREFIX_LENGTH] for key in keys])
        stem_counts = self._count_words(hash_keys(prefixes))[prefix_indices]
        columns = [
            np.add.reduceat(typicality, starts) / lengths,
            np.minimum.reduceat(typicality, starts),
        ]
        columns += [typicality[starts], typicality[starts + lengths - 1]]
        columns.append(np.log1p(stem_counts - is_seen) / 4)
        return np.column_stack([*columns, self._check_stems(keys)]).astype(np.float32)

    def _look_up_tokens(self, tokens: Sequence[str]) -> Floats:
        rows = self.words.get_rows(keys := [analyze_token(token).key for token in tokens])
        spelling = self._compute_spelling_features(keys, rows >= 0)
        return np.hstack([gather_rows(self.words.counts, rows), spelling])

    @cached_property
    def _cache(self) -> RowCache:
        return RowCache(lambda tokens: self._scale_counts(self._look_up_tokens(tokens)))

    @cached_property
    def _has_capitals(self) -> bool:
        """Otherwise lowercase says nothing about a word."""
        capital_count = self.words.counts[:, WORD_COUNT_COLUMNS.index("capital")].sum(dtype=float)
        return bool(capital_count > MIN_CAPITALIZED_SHARE * self.token_count)

    def get_lowercase_shares(self, words: Sequence[str]) -> list[float]:
        """Return the share of each word's occurrences that are in lowercase, or 0 if it is rare."""
        counts = gather_rows(
            self.words.counts, self.words.get_rows(analyze_token(w).key for w in words)
        )
        capital, lower = (
            counts[:, WORD_COUNT_COLUMNS.index(name)] for name in ("capital", "lower")
        )
        return list((self._has_capitals * lower / (capital + lower + 1)).tolist())

    def compute_features(self, text: IndexedText, *, leave_one_out: bool = False) -> Floats:
        """Return `WORD_FEATURES` for each token of `text`.

        Set `leave_one_out` if it was counted, so that it gets the features of new text.
        """
        if not leave_one_out:
            return text.map_words(self._cache)
        flags, rows = TokenFlags(text), text.map_words(self._look_up_tokens)
        counts = rows[:, : len(WORD_COUNT_COLUMNS)]
        np.maximum(
            counts - flags.compute_contributions(flags.factorize_keys()[1])[1], 0, out=counts
        )
        return self._scale_counts(rows)

    def _scale_counts(self, rows: Floats) -> Floats:
        counts, spelling = np.split(rows, [len(WORD_COUNT_COLUMNS)], axis=1)
        tokens, capital, lower, before, after = counts.T
        # The divisors scale each feature to about [0, 1].
        size, cased = np.log1p(self.token_count) / 12, capital + lower + 0.5
        rate = np.log1p(1e4 * tokens / (self.token_count + 1e3)) / 5
        columns: list[Any] = [(tokens == 0) * size, np.log1p(tokens) / 6, rate]
        columns += [np.full(len(tokens), size), capital / cased, lower / cased, lower > 0]
        columns += [np.log((tokens + 1) / (distinct + 1)) / 2 for distinct in (before, after)]
        return np.column_stack([*columns, spelling]).astype(np.float32)


EMPTY_WORD_STATS = WordStats(
    *(
        CountTable.from_rows(hash_keys(()), np.zeros((0, len(names))))
        for names in (WORD_COUNT_COLUMNS, SPELLING_COLUMNS)
    )
)


def compute_position_features(text: IndexedText, word_features: Floats) -> Floats:
    """Return `POSITION_FEATURES` for each token of `text`, which has no empty sentence."""
    flags, lengths = TokenFlags(text), np.diff(text.offsets)
    share = np.add.reduceat(flags.is_capitalized, text.offsets[:-1], dtype=float) / lengths
    share = np.repeat(share, lengths)  # of capitalized tokens in the token's sentence
    medial = flags.is_capitalized & flags.is_medial
    opening = flags.is_capitalized & ~flags.is_medial
    capital, lower = (word_features[:, WORD_FEATURES.index(name)] for name in ("capital", "lower"))
    columns = [flags.is_first, flags.follows_mark, share == 0, np.maximum(2 * share - 1, 0)]
    columns += [medial, opening, opening * lower, opening * capital, medial * lower]
    return np.array(columns, np.float32).T
