"""Lowercasing sentences in Title Case or ALL CAPS, whose capitals say nothing about names."""

import numpy as np

from softgaz.corpus import IndexedText
from softgaz.plus.word_stats import WORD_FEATURES, TokenFlags, WordStats
from softgaz.utils.indexing import Indices, Mask, factorize

MIN_HEADLINE_WORDS = 4  # a shorter text may be just a name
MAX_HEADLINE_LOWERCASE_SHARE = 0.15  # of the words that have case
MIN_COMMON_WORD_SHARE = 0.7  # of a word's occurrences that are in lowercase
MIN_UNVERIFIED_WORDS = 8  # for a model that has no statistics of any of the words


def _count_by_sentence(text: IndexedText, mask: Mask) -> Indices:
    return np.add.reduceat(mask, text.offsets[:-1], dtype=np.int64)


def _check_headlines(text: IndexedText, stats: WordStats) -> Mask:
    """A list of names is also all capitalized, but it has no word that is usually lowercase."""
    flags, features, sentences = (
        TokenFlags(text),
        stats.compute_features(text),
        text.list_sentences(),
    )
    lower_share, count = (features[:, WORD_FEATURES.index(name)] for name in ("lower", "count"))
    is_common = (lower_share >= MIN_COMMON_WORD_SHARE) & flags.is_medial
    capitalized, known, common = (
        _count_by_sentence(text, flags.is_capitalized & mask)
        for mask in (True, count > 0, is_common)
    )
    is_unverified = (capitalized >= MIN_UNVERIFIED_WORDS) & np.array(
        ["," not in s for s in sentences]
    )
    is_uppercase = np.array([" ".join(tokens).isupper() for tokens in sentences])
    return np.asarray(is_uppercase | np.where(known > 0, common > 0, is_unverified))


def lowercase_headlines(text: IndexedText, stats: WordStats) -> IndexedText:
    """Return `text` with its headlines in lowercase, on which the network is also trained."""
    flags = TokenFlags(text)
    capitalized, lowercase = (
        _count_by_sentence(text, mask) for mask in (flags.is_capitalized, flags.is_lowercase)
    )
    max_lowercase = MAX_HEADLINE_LOWERCASE_SHARE * (capitalized + lowercase)
    candidates = np.flatnonzero((capitalized >= MIN_HEADLINE_WORDS) & (lowercase <= max_lowercase))
    if not len(candidates):
        return text
    is_headline = _check_headlines(text.select_sentences(candidates)[1], stats)
    tokens, headlines = text.select_sentences(candidates[is_headline])
    if not len(tokens):
        return text
    words, word_ids = factorize(list(map(str.lower, headlines.list_tokens())))
    all_ids = text.word_ids.copy()
    all_ids[tokens] = len(text.words) + word_ids
    return IndexedText([*text.words, *words], all_ids, text.offsets)
