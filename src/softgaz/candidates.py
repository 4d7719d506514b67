"""Spans of one to three words, and the ranked KB candidates that retrievers return (section 3)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from softgaz.corpus import IndexedText, Sentences
from softgaz.kb.entities import KB, RetrieverSources
from softgaz.storage.schema import Record
from softgaz.text.normalize import normalize_text
from softgaz.utils.indexing import Floats, Indices, Mask, build_index, factorize

SPAN_LENGTHS = (1, 2, 3)
MAX_CANDIDATES = 30
NO_ENTITY = -1

type Ranking = Iterable[tuple[int, float]]  # entity, score
# Takes the start indices and the length of some spans, and is false where no candidate can exist.
type SpanFilter = Callable[[Indices, int], Mask]


@dataclass(frozen=True)
class Spans:
    """The spans of a corpus. Each distinct text is looked up once."""

    texts: list[str]
    offsets: Indices  # of the sentences, among all tokens
    starts: dict[int, Indices]  # by length: each span's first token, among all tokens
    text_ids: dict[int, Indices]  # by length: each span's index in `texts`

    @classmethod
    def from_sentences(cls, sentences: Sentences) -> Spans:
        """Enumerate all the spans of `sentences`."""
        return cls.from_text(IndexedText.from_sentences(sentences))

    @classmethod
    def from_text(
        cls,
        text: IndexedText,
        build_filter: Callable[[list[str], Indices], SpanFilter] | None = None,
    ) -> Spans:
        """Enumerate the spans of `text`.

        `build_filter` takes the distinct words and each token's index among them. A multiword
        span that its filter rejects gets the empty text.
        """
        offsets, reserved = text.offsets, [""] if build_filter else []
        words, word_ids = factorize([*reserved, *map(normalize_text, text.words)])
        token_ids = word_ids[len(reserved) :][text.word_ids]
        remaining = np.repeat(offsets[1:], np.diff(offsets)) - np.arange(len(token_ids))
        starts = {n: np.flatnonzero(remaining >= n) for n in SPAN_LENGTHS}
        span_filter = build_filter(words, token_ids) if build_filter else None
        index, text_ids, word_array = build_index(words), {1: token_ids}, np.array(words, object)
        for n in SPAN_LENGTHS[1:]:
            accepted = span_filter(starts[n], n) if span_filter else slice(None)
            columns = (word_array[token_ids[starts[n][accepted] + i]].tolist() for i in range(n))
            texts = (" ".join(filter(None, span)) for span in zip(*columns, strict=True))
            text_ids[n] = np.zeros(len(starts[n]), np.int64)
            text_ids[n][accepted] = [index.setdefault(span, len(index)) for span in texts]
        return cls(list(index), offsets, starts, text_ids)


def iter_spans(tokens: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Yield the start, the length and the normalized text of each span of one sentence."""
    words = [normalize_text(token) for token in tokens]
    for start in range(len(words)):
        for length in SPAN_LENGTHS[: len(words) - start]:
            yield start, length, " ".join(filter(None, words[start : start + length]))


@dataclass(frozen=True)
class Candidates:
    """A row for each span, best candidate first. An empty rank has `NO_ENTITY` and score 0."""

    entities: NDArray[np.int32]
    scores: Floats
    is_confident: Mask  # whether the span probably names its best candidate

    @classmethod
    def empty(cls, span_count: int) -> Candidates:
        """Return `span_count` rows without candidates."""
        entities = np.full((span_count, MAX_CANDIDATES), NO_ENTITY, np.int32)
        return cls(entities, np.zeros(entities.shape, np.float32), np.zeros(span_count, bool))

    @classmethod
    def of(cls, rankings: Sequence[Ranking]) -> Candidates:
        """Sort each span's (entity, score) pairs. A repeated entity keeps its best score."""
        candidates = cls.empty(len(rankings))
        for row, ranking in enumerate(rankings):
            best_scores: dict[int, float] = {}
            for entity, score in sorted(ranking, key=lambda pair: -pair[1]):
                best_scores.setdefault(entity, score)
            rank_count = min(len(best_scores), MAX_CANDIDATES)
            candidates.entities[row, :rank_count] = list(best_scores)[:rank_count]
            candidates.scores[row, :rank_count] = list(best_scores.values())[:rank_count]
        return candidates

    @classmethod
    def from_sorted(cls, entities: NDArray[np.int32], scores: Floats) -> Candidates:
        """Build from rows that are already sorted but may have gaps and duplicates."""
        is_duplicate = np.tril(entities[:, :, None] == entities[:, None, :], -1).any(axis=2)
        is_empty = is_duplicate | (entities == NO_ENTITY)
        order = np.argsort(is_empty, axis=1, kind="stable")[:, :MAX_CANDIDATES]
        result, ranks = cls.empty(len(entities)), slice(order.shape[1])
        result.entities[:, ranks] = np.take_along_axis(
            np.where(is_empty, NO_ENTITY, entities), order, 1
        )
        result.scores[:, ranks] = np.take_along_axis(np.where(is_empty, 0, scores), order, 1)
        return result

    @classmethod
    def concatenate(cls, parts: Iterable[Candidates]) -> Candidates:
        """Join the rows of `parts`."""
        columns = zip(*(vars(part).values() for part in (cls.empty(0), *parts)), strict=True)
        return cls(*map(np.concatenate, columns))

    def get_ranking(self, row: int) -> list[tuple[int, float]]:
        """Return the (entity, score) pairs of the span at `row`."""
        pairs = zip(self.entities[row].tolist(), self.scores[row].tolist(), strict=True)
        return [(entity, score) for entity, score in pairs if entity != NO_ENTITY]


class Retriever(ABC):
    """Finds candidates in a KB (section 5.2). One that needs only the KB defines only `search`."""

    def __init__(self, kb: KB) -> None:
        self.kb = kb
        self.report: Record = {}  # the size of its training data, and its held-out recall

    @classmethod
    def build(cls, sources: RetrieverSources, label: str) -> Self:
        """Build the retriever from `sources`. `label` prefixes its progress messages."""
        return cls(sources.kb)

    @abstractmethod
    def search(self, spans: Sequence[str]) -> Candidates:
        """Return a row of candidates for each of the texts in `spans`."""

    def enumerate_spans(self, text: IndexedText) -> Spans:
        """Return the spans of `text` that need a search."""
        return Spans.from_text(text)

    def compute_word_features(self, words: Sequence[str]) -> tuple[Floats, list[str]] | None:
        """Return any additional features: a row for each of `words`, and the column names."""
        return None

    def save(self, directory: Path) -> None:
        """Write the retriever's files in `directory`."""
        self.kb.save(directory)

    @classmethod
    def load(cls, directory: Path) -> Self:
        """Read what `save` wrote."""
        return cls(KB.load(directory))
