"""The calibrated retriever: a candidate's score is a probability, and near 0 for ordinary words.

Charagram finds a span's nearest search keys. A small network, the same for all languages, then
scores each from its features. `experiments/fit_calibration.py` fits that network.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Self

import numpy as np
import regex

from softgaz.candidates import NO_ENTITY, SPAN_LENGTHS, Candidates, Retriever, SpanFilter, Spans
from softgaz.charagram import MAX_PAIRS, CharagramEncoder, count_held_out, measure_recall
from softgaz.corpus import IndexedText
from softgaz.entities import SCORE_DECIMALS
from softgaz.index import IvfIndex
from softgaz.kb.entities import RetrieverSources
from softgaz.retrieval.calibration import CALIBRATION_PATH, Calibration
from softgaz.retrieval.candidate_features import (
    CandidateFeatures,
    compute_candidate_features,
    count_spaces,
)
from softgaz.retrieval.key_encoder import train_key_encoder
from softgaz.retrieval.name_parts import OTHER_TYPE, NameParts
from softgaz.retrieval.search_keys import (
    KEY_ATTRIBUTES,
    SearchKeyBuilder,
    SearchKeys,
    iter_person_word_pairs,
)
from softgaz.text.hashing import Hashes, RollingHash
from softgaz.text.normalize import strip_lowercase_prefix
from softgaz.text.phonetic import MAX_NAME_LENGTH, make_name_keys, make_phonetic_keys
from softgaz.utils.cache import RowCache, ValueCache
from softgaz.utils.indexing import (
    Floats,
    Indices,
    Mask,
    accumulate_lengths,
    factorize,
    measure_lengths,
)
from softgaz.utils.log import logger
from softgaz.utils.progress import iter_chunks

NEIGHBOR_COUNT, PROBE_COUNT = 8, 8
QUERY_BATCH_SIZE = 10_000
MIN_CANDIDATE_SCORE = 0.02
MIN_BOUNDARY_SCORE = 0.1  # for the first and last words of a span that is not a known name
MIN_CONFIDENT_SCORE, MIN_CONFIDENT_SIMILARITY = 0.5, 0.85
MIN_PAIRS_TO_MEASURE = 10
MAX_REGULAR_LENGTH = MAX_NAME_LENGTH // (max(SPAN_LENGTHS) + 1)  # so that no span is truncated
NON_LATIN_MARK = "*"  # appended to a word's key, since romanizing it loses more information
ANY_LETTER = regex.compile(r"\p{L}")
NON_LATIN_LETTER = regex.compile(r"[^\P{L}\p{Latin}\p{Common}]")


def has_non_latin_letter(text: str) -> bool:
    """Return whether `text` has a letter of another script."""
    return not text.isascii() and NON_LATIN_LETTER.search(text) is not None


def _has_letter(token: str) -> bool:
    return token.isalpha() or ANY_LETTER.search(token) is not None


def _remove_marks(keys: Iterable[str]) -> list[str]:
    return [key.replace(NON_LATIN_MARK, "") for key in keys]


def _make_key_pairs(pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    keys = make_name_keys(chain.from_iterable(pairs))
    return list(zip(keys[::2], keys[1::2], strict=True))


class CalibratedRetriever(Retriever):
    """Nearest-neighbor search over phonetic keys, with calibrated scores."""

    strip_prefix = staticmethod(strip_lowercase_prefix)

    def __init__(
        self,
        search_keys: SearchKeys,
        parts: NameParts,
        encoder: CharagramEncoder,
        index: IvfIndex,
        calibration: Calibration,
    ) -> None:
        super().__init__(search_keys.kb)
        self.search_keys, self.parts, self.encoder, self.index = search_keys, parts, encoder, index
        self._token_keys = ValueCache(self._make_token_keys)
        self._part_keys = ValueCache[str, str](
            lambda tokens: make_phonetic_keys(map(self.strip_prefix, tokens))
        )
        self.set_calibration(calibration)

    def set_calibration(self, calibration: Calibration) -> None:
        """Use `calibration`, and discard the cached results."""
        self.calibration = calibration
        self.result_cache = RowCache(self._compute_result_rows, 1 << 17)

    @classmethod
    def build(cls, sources: RetrieverSources, label: str) -> Self:
        """Build the retriever. Recall is measured on the language's pairs, or else the pivot's."""
        pairs = list(dict.fromkeys(sources.pairs or sources.pivot))
        pairs = [pairs[i] for i in np.random.default_rng(1).permutation(len(pairs))]
        held_out_count = count_held_out(len(pairs)) if len(pairs) >= MIN_PAIRS_TO_MEASURE else 0
        held_out = {pair.english for pair in pairs[:held_out_count]}
        training = [p for p in (*sources.pairs, *sources.pivot) if p.english not in held_out]
        logger.info(f"{label}: collecting names")
        search_keys, parts = SearchKeyBuilder(sources).build()
        logger.info(f"{label}: training the name encoder")
        names = [(p.title, p.english) for p in training if p.english in sources.kb.by_name]
        names += iter_person_word_pairs(training, sources.kb)
        keys = search_keys.list_keys()
        encoder = train_key_encoder(_make_key_pairs(names), keys)
        index = IvfIndex.build([(encoder, keys)], f"{label}: indexing")
        retriever = cls(search_keys, parts, encoder, index, Calibration.load(CALIBRATION_PATH))
        retriever.report = {"pairs": len(pairs)}
        if held_out:
            key_pairs = _make_key_pairs([(p.title, p.english) for p in pairs[:MAX_PAIRS]])
            retriever.report = measure_recall(encoder, encoder, key_pairs, label)
        return retriever

    def _make_token_keys(self, tokens: Sequence[str]) -> list[str]:
        stems = list(map(self.strip_prefix, tokens))
        return [
            key.replace(" ", f"{NON_LATIN_MARK} ") + NON_LATIN_MARK
            if key and has_non_latin_letter(stem)
            else key
            for stem, key in zip(stems, make_name_keys(stems), strict=True)
        ]

    def make_span_keys(self, spans: Iterable[str]) -> list[str]:
        """Return the search key of each span: empty if its first or last token has no letter."""
        token_lists = [span[:MAX_NAME_LENGTH].split() for span in spans]
        get_key = self._token_keys.fill(chain.from_iterable(token_lists)).__getitem__
        return [
            " ".join(filter(None, map(get_key, tokens)))
            if tokens and _has_letter(tokens[0]) and _has_letter(tokens[-1])
            else ""
            for tokens in token_lists
        ]

    def find_matches(self, keys: Sequence[str]) -> CandidateFeatures:
        """Return the features of the neighbors of each of `keys`."""
        is_non_latin = np.array([NON_LATIN_MARK in key for key in keys])
        keys = _remove_marks(keys)
        neighbors = self.index.search(self.encoder(keys), NEIGHBOR_COUNT, PROBE_COUNT)
        return compute_candidate_features(
            keys, is_non_latin, neighbors, self.search_keys, self.parts
        )

    def _rank_keys(self, keys: Sequence[str]) -> Floats:
        """Pack entities, scores and `is_confident` in float32, which holds 16 million entities."""
        matches, shape = self.find_matches(keys), (len(keys), NEIGHBOR_COUNT)
        entities, scores = np.full(shape, NO_ENTITY, np.int32), np.zeros(shape, np.float32)
        is_same_name, cells = np.zeros(shape, bool), (matches.query_indices, matches.ranks)
        scores[cells] = self.calibration(matches.values).round(SCORE_DECIMALS)
        entities[cells] = self.search_keys.entities[matches.key_rows]
        entities[scores < MIN_CANDIDATE_SCORE] = NO_ENTITY
        is_name = self.search_keys.attributes[matches.key_rows, KEY_ATTRIBUTES.index("word")] == 0
        is_same_name[cells] = is_name & (matches.phonetic_similarity >= MIN_CONFIDENT_SIMILARITY)
        order = np.argsort(-scores, axis=1, kind="stable")
        result = Candidates.from_sorted(
            np.take_along_axis(entities, order, 1), np.take_along_axis(scores, order, 1)
        )
        entities, scores = result.entities[:, :NEIGHBOR_COUNT], result.scores[:, :NEIGHBOR_COUNT]
        is_confident = is_same_name[np.arange(len(keys)), order[:, 0]]
        is_confident &= scores[:, 0] >= MIN_CONFIDENT_SCORE
        return np.hstack([entities, scores, is_confident[:, None]], dtype=np.float32)

    def _compute_result_rows(self, keys: Sequence[str]) -> Floats:
        """An empty key, and a phrase that cannot be a name, have no candidates."""
        phrases = set(self.filter_phrases([key for key in keys if " " in key]))
        indices = [i for i, key in enumerate(keys) if key in phrases or (key and " " not in key)]
        rows = np.zeros((len(keys), 2 * NEIGHBOR_COUNT + 1), np.float32)
        rows[:, :NEIGHBOR_COUNT] = NO_ENTITY
        for batch in iter_chunks(indices, QUERY_BATCH_SIZE):
            rows[batch] = self._rank_keys([keys[index] for index in batch])
        return rows

    def _check_boundaries(self, keys: Sequence[str]) -> tuple[Mask, Mask]:
        """Return whether the first word, and the last word, of each key may be part of a name."""
        words, indices = factorize(" ".join(keys).split(" "))
        is_likely = (self.result_cache(words)[:, NEIGHBOR_COUNT] >= MIN_BOUNDARY_SCORE)[indices]
        offsets = accumulate_lengths(count_spaces(keys) + 1)
        return is_likely[offsets[:-1]], is_likely[offsets[1:] - 1]

    def _passes_gate(self, hashes: Hashes, can_start: Mask, can_end: Mask) -> Mask:
        """A multiword span is searched if it is a known name, or both its ends may be in one."""
        return (self.search_keys.phrase_index.find(hashes) >= 0) | can_start & can_end

    def filter_phrases(self, keys: Sequence[str]) -> list[str]:
        """Return those of the multiword `keys` that need a search."""
        if not keys:
            return []
        hashes = RollingHash(_remove_marks(keys)).hash_words()
        return list(compress(keys, self._passes_gate(hashes, *self._check_boundaries(keys))))

    def _build_span_filter(self, words: list[str], token_ids: Indices) -> SpanFilter:
        """Vectorize `filter_phrases` over a text's spans.

        A word is irregular if a span's key may differ from its words' keys, joined. Its spans pass.
        """
        tokens = [w if len(w) <= MAX_REGULAR_LENGTH and " " not in w else "" for w in words]
        keys = self._token_keys(tokens)
        has_letter, has_key = np.fromiter(map(_has_letter, tokens), bool), measure_lengths(keys) > 0
        is_irregular = (measure_lengths(tokens) == 0) | has_letter & ~has_key
        irregular_counts = accumulate_lengths(is_irregular[token_ids])
        can_start, can_end = np.zeros((2, len(words)), bool)
        lettered_keys = list(compress(keys, has_letter.tolist()))
        can_start[has_letter], can_end[has_letter] = self._check_boundaries(lettered_keys)
        spaced = RollingHash([key and f"{key} " for key in _remove_marks(keys)])
        inner_hashes, shifts = spaced.hash_words(), spaced.compute_shifts()
        last_hashes = spaced.hash_words(suffix=has_key)

        def filter_spans(starts: Indices, length: int) -> Mask:
            first, last = token_ids[starts], token_ids[starts + length - 1]
            hashes = last_hashes[last]
            for ids in (token_ids[starts + offset] for offset in range(length - 2, -1, -1)):
                hashes = inner_hashes[ids] + shifts[ids] * hashes
            passes = self._passes_gate(hashes, can_start[first], can_end[last])
            has_irregular = irregular_counts[starts + length] > irregular_counts[starts]
            return np.asarray(has_letter[first] & has_letter[last] & passes | has_irregular)

        return filter_spans

    def enumerate_spans(self, text: IndexedText) -> Spans:
        """Return the spans of `text`, without the multiword ones that cannot be names."""
        return Spans.from_text(text, self._build_span_filter)

    def search(self, spans: Sequence[str]) -> Candidates:
        """Return the calibrated candidates of each of `spans`."""
        rows, result = self.result_cache(self.make_span_keys(spans)), Candidates.empty(len(spans))
        result.entities[:, :NEIGHBOR_COUNT] = rows[:, :NEIGHBOR_COUNT]
        result.scores[:, :NEIGHBOR_COUNT] = rows[:, NEIGHBOR_COUNT:-1]
        result.is_confident[:] = rows[:, -1]
        return result

    def compute_word_features(self, words: Sequence[str]) -> tuple[Floats, list[str]]:
        """Return the name-part features of `words`."""
        return self.parts.feature_cache(self._part_keys(words)), self.parts.columns

    def save(self, directory: Path) -> None:
        """Write all its components in `directory`."""
        for component in (self.search_keys, self.parts, self.encoder, self.index):
            component.save(directory)
        self.calibration.save(directory / CALIBRATION_PATH.name)

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read what `save` wrote."""
        search_keys, encoder = SearchKeys.load(directory), CharagramEncoder.load(directory)
        parts = NameParts.load(directory, [*search_keys.kb.type_names, OTHER_TYPE])
        index = IvfIndex.load(directory, len(search_keys.keys), len(encoder.bias))
        calibration = Calibration.load(directory / CALIBRATION_PATH.name)
        retriever = cls(search_keys, parts, encoder, index, calibration)
        retriever.search(["a"])  # fails now if the calibration does not fit the features
        return retriever
