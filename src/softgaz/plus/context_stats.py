"""Context statistics from unlabeled text.

If the gazetteer often finds places after some word, that word also predicts a place before names
that the gazetteer lacks. So do a prefix, an ending, and the contexts of a word's other occurrences.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgaz.batches import Example
from softgaz.corpus import STANDARD_TYPES, IndexedText, Sentence, compute_offsets
from softgaz.plus.count_table import CountTable
from softgaz.plus.word_stats import WordStats, analyze_token
from softgaz.text.hashing import hash_keys
from softgaz.utils.cache import RowCache
from softgaz.utils.indexing import Floats, Indices, factorize, gather_rows

SEED_COLUMNS = (*STANDARD_TYPES, "capital")  # a token's evidence of being a name
CONTEXT_ROLES = ("before", "after", "start", "end")
NEIGHBOR_SHARES = [f"{role}/{name}" for role in CONTEXT_ROLES[:2] for name in STANDARD_TYPES]
ROLE_VALUES = (*SEED_COLUMNS, *(f"{name}-share" for name in STANDARD_TYPES))
CONTEXT_FEATURES = [
    *(f"context/{role}/{value}" for role in CONTEXT_ROLES for value in ROLE_VALUES),
    *(f"context/elsewhere/{share}" for share in NEIGHBOR_SHARES),
]
CONTEXT_TABLE_WIDTH = 1 + max(len(SEED_COLUMNS), len(NEIGHBOR_SHARES))  # a count, and sums
KEYS_PER_TOKEN = 6
MAX_CONTEXT_KEYS = 80_000  # the most frequent
BOUNDARY_KEYS = ("<", ">")  # of a sentence's start and end
NO_PREFIX_ROW = -2  # differs from MISSING, which is a key that the text lacked
PRIOR_TOKEN_COUNT = 3  # added to each key's count, with seed scores of 0


def _make_context_keys(tokens: Sequence[str]) -> list[list[str]]:
    """Return their keys as a previous word, a next word, a prefix, a start, an end and a word."""
    forms = list(map(analyze_token, tokens))
    words = [form.key for form in forms]
    return [
        [f"<{word}" for word in words],
        [f">{word}" for word in words],
        [form.prefix and f"<{form.prefix}-" for form in forms],
        [f"^{w[:2] if w.isascii() else w[0]}" for w in words],  # a letter may be a syllable
        [f"${w[-3:] if w.isascii() else w[-2:]}" for w in words],
        [f"={word}" for word in words],
    ]


def _arrange_by_role(
    offsets: Indices, token_keys: NDArray[Any], boundaries: Sequence[Any], no_prefix: object
) -> NDArray[Any]:
    """Return each token's key in each of `CONTEXT_ROLES`, and then the key of its word."""
    as_previous, as_next, prefixes, *others = token_keys.reshape(-1, KEYS_PER_TOKEN).T
    before = np.roll(as_previous, 1)
    after = np.roll(as_next, -1)
    before[offsets[offsets < len(before)]], after[offsets[offsets > 0] - 1] = boundaries
    return np.array([np.where(prefixes == no_prefix, before, prefixes), after, *others])


def has_capitalization(examples: Sequence[Example | Sentence]) -> bool:
    """Return whether most of `examples` have a capitalized token."""
    count = sum(any(analyze_token(token).is_capitalized for token in e.tokens) for e in examples)
    return 2 * count > len(examples)


def compute_seed_scores(examples: Sequence[Example], columns: Sequence[str]) -> Floats:
    """Return `SEED_COLUMNS` for each token. In text with capitals, a lowercase word scores 0."""
    is_capitalized = [analyze_token(t).is_capitalized for e in examples for t in e.tokens]
    scores = np.zeros((len(is_capitalized), len(SEED_COLUMNS)), np.float32)
    for index, name in enumerate(STANDARD_TYPES):
        top1 = [
            i for i, c in enumerate(columns) if c.startswith("top1/") and c.endswith(f"/{name}")
        ]
        if top1 and examples:
            scores[:, index] = np.concatenate([e.features[:, top1] for e in examples]).max(axis=1)
    scores[:, -1] = is_capitalized
    if has_capitalization(examples):
        scores[:, :-1] *= scores[:, -1:]
    scores[compute_offsets([example.tokens for example in examples])[:-1], -1] = 0
    return scores


def _compute_role_features(counts: Floats) -> Floats:
    """Return `ROLE_VALUES` from rows that start with a count and the sums of `SEED_COLUMNS`."""
    count, sums = counts[:, :1], counts[:, 1 : 1 + len(SEED_COLUMNS)]
    typed = sums[:, : len(STANDARD_TYPES)]
    shares = typed / (typed.sum(axis=1, keepdims=True) + 1)
    return np.hstack([np.sqrt(sums / (count + PRIOR_TOKEN_COUNT)), shares])


def _select_neighbor_shares(role_features: Sequence[Floats]) -> Floats:
    return np.hstack([block[:, len(SEED_COLUMNS) :] for block in role_features[:2]])


def _compute_means(counts: Floats) -> Floats:
    return counts[:, 1:] / (counts[:, :1] + 1)


class ContextStats(CountTable):
    """For each context key, its count and the summed seed scores of its tokens."""

    @classmethod
    def from_examples(
        cls, examples: Sequence[Example], columns: Sequence[str], words: WordStats
    ) -> ContextStats:
        """Count the contexts of `examples`, under keys that only the stored `words` give."""
        text = IndexedText.from_sentences([example.tokens for example in examples])
        tokens, seeds = text.words, compute_seed_scores(examples, columns)
        token_keys = np.array(_make_context_keys(tokens), object).T
        token_keys[words.words.get_rows(analyze_token(token).key for token in tokens) < 0] = ""
        key_counts = Counter(
            _arrange_by_role(text.offsets, token_keys[text.word_ids], BOUNDARY_KEYS, "").flat
        )
        del key_counts[""]
        keys = hash_keys(key for key, _ in key_counts.most_common(MAX_CONTEXT_KEYS))
        stats = cls.from_rows(keys, np.zeros((len(keys), CONTEXT_TABLE_WIDTH)))
        *role_rows, word_rows = stats._get_role_rows(text)
        for rows in role_rows:
            stats._accumulate(rows, seeds)
        stats._accumulate(
            word_rows, _select_neighbor_shares(stats._leave_out_seeds(role_rows, seeds))
        )
        return stats

    def _accumulate(self, rows: Indices, values: Floats) -> None:
        for column, weights in zip(self.counts.T, (np.ones(len(rows)), *values.T), strict=False):
            column += np.bincount(rows + 1, weights, len(column) + 1)[1:]

    def _look_up_tokens(self, tokens: Sequence[str]) -> NDArray[np.int32]:
        keys, indices = factorize(["", *chain.from_iterable(_make_context_keys(tokens))])
        rows = np.append(NO_PREFIX_ROW, self.get_rows(keys[1:])).astype(np.int32)
        return rows[indices[1:]].reshape(KEYS_PER_TOKEN, -1).T

    @cached_property
    def _cache(self) -> RowCache:
        return RowCache(self._look_up_tokens)

    @cached_property
    def _boundary_rows(self) -> list[int]:
        return list(self.get_rows(BOUNDARY_KEYS).tolist())

    def _get_role_rows(self, text: IndexedText) -> list[Indices]:
        boundaries = self._boundary_rows
        return list(
            _arrange_by_role(text.offsets, text.map_words(self._cache), boundaries, NO_PREFIX_ROW)
        )

    def _leave_out(self, rows: Indices, values: Floats) -> Floats:
        """Return the counts at `rows`, minus each token's own count and `values`."""
        own = np.column_stack([np.ones(len(rows), np.float32), values])
        return np.maximum(gather_rows(self.counts, rows)[:, : own.shape[1]] - own, 0)

    def _leave_out_seeds(self, role_rows: Sequence[Indices], seeds: Floats) -> list[Floats]:
        return [_compute_role_features(self._leave_out(rows, seeds)) for rows in role_rows]

    @cached_property
    def _feature_tables(self) -> list[Floats]:
        """The features of each row, for each role and for the word. The last row is `MISSING`."""
        counts = np.pad(self.counts, ((0, 1), (0, 0)))
        return [_compute_role_features(counts)] * len(CONTEXT_ROLES) + [_compute_means(counts)]

    def compute_features(self, text: IndexedText, seeds: Floats | None = None) -> list[Floats]:
        """Return blocks of each token's `CONTEXT_FEATURES`. Pass a counted text's `seeds`."""
        rows = self._get_role_rows(text)
        if seeds is None:
            return [
                table.take(r, axis=0) for table, r in zip(self._feature_tables, rows, strict=True)
            ]
        blocks = self._leave_out_seeds(rows[:-1], seeds)
        return [*blocks, _compute_means(self._leave_out(rows[-1], _select_neighbor_shares(blocks)))]
