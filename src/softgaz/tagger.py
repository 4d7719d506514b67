"""A trained tagger: its model, its gazetteer and its tokenizer."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, tee
from os import PathLike
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from softgaz.batches import MAX_FEATURIZED_TOKENS, Batch, Example, RowView, build_examples
from softgaz.corpus import (
    MAX_SENTENCE_TOKENS,
    IndexedText,
    Mention,
    Sentence,
    Sentences,
    collect_sentences,
    compute_offsets,
    encode_iob2,
)
from softgaz.crf import Model, PredictedSpans, predict_spans
from softgaz.encoders.encoder import TransformerEncoder
from softgaz.entities import Entity, TaggedChunk
from softgaz.features import FeatureMatrix
from softgaz.gazetteer import Gazetteer, build_link_annotator
from softgaz.inference.overrides import NameList
from softgaz.inference.plus_model import PlusModel
from softgaz.linking.annotator import LinkAnnotator
from softgaz.linking.lexicon import Lexicon
from softgaz.pipeline.stages import Pipeline
from softgaz.plus.word_stats import EMPTY_WORD_STATS
from softgaz.storage.schema import Record
from softgaz.text.chunking import DocumentChunk
from softgaz.text.passages import Passage
from softgaz.text.tokenizer import Tokenizer
from softgaz.utils.indexing import accumulate_lengths

MAX_ENCODED_TOKENS = 40_000  # whose vectors are in memory at once

type Names = str | PathLike[str] | Mapping[str, str] | NameList | None


def _iter_segment_batches(sentences: Sentences, max_tokens: int) -> Iterator[Sentences]:
    """Split long `sentences`, drop empty ones, and batch the rest, to bound memory."""
    segments = [
        tokens[start : start + MAX_SENTENCE_TOKENS]
        for tokens in sentences
        for start in range(0, len(tokens), MAX_SENTENCE_TOKENS)
    ]
    offsets = compute_offsets(segments)
    batch_count = math.ceil(offsets[-1] / max_tokens)
    bounds = offsets.searchsorted(np.linspace(0, offsets[-1], batch_count + 1))
    return (segments[start:end] for start, end in pairwise(bounds) if start < end)


@dataclass(frozen=True)
class Tagger:
    """Finds entities. `model_io` saves, loads and pickles it."""

    model: Model
    gazetteer: Gazetteer | None
    metadata: Record = field(default_factory=dict)  # how it was trained
    training_entities: Collection[int] | None = None  # their texts' hashes; absent in format 1
    encoder: TransformerEncoder | None = None
    tokenization: Tokenizer = field(default_factory=Tokenizer)  # without the vocabulary
    title_hashes: Collection[int] = ()  # of the words that precede names and are no part of them
    stored_names: NameList | None = None  # from `train --names`
    directory: Path | None = None  # from which it was loaded
    checksum: str = ""  # of that directory's manifest

    @property
    def types(self) -> Sequence[str]:
        """The entity types that it predicts."""
        return self.model.vocabulary.types

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer that matches its training text."""
        return replace(self.tokenization, known_words=self.model.vocabulary)

    @property
    def is_multithreaded(self) -> bool:
        """Whether one process already uses all cores."""
        return self.encoder is not None

    @cached_property
    def _link_annotator(self) -> LinkAnnotator:
        stats = self.model.featurizer.stats if isinstance(self.model, PlusModel) else None
        lexicon = Lexicon(
            self.title_hashes, (stats.words if stats else EMPTY_WORD_STATS).get_lowercase_shares
        )
        return build_link_annotator(self.gazetteer, lexicon)

    def features(self, sentences: Iterable[Iterable[str]]) -> FeatureMatrix:
        """Return the gazetteer features that the model sees for tokenized `sentences`."""
        if self.gazetteer is None:
            return FeatureMatrix.empty(collect_sentences(sentences))
        return self.gazetteer.features(sentences, columns=self.model.columns)

    def _build_batch(self, text: IndexedText) -> Batch:
        """Return the model's inputs for `text`."""
        text = IndexedText(self.tokenizer.clean_tokens(text.words), text.word_ids, text.offsets)
        features, vectors = np.zeros((len(text.word_ids), 0), np.float32), None
        if self.gazetteer:
            features = self.gazetteer.featurize_text(text, self.model.columns).values
        if self.encoder:
            vectors = RowView(self.encoder(text.list_sentences()), np.arange(len(features)))
        return Batch(text, features, vectors)

    def build_examples(self, sentences: Sentences) -> list[Example]:
        """Return the model's inputs for each of `sentences`."""
        batch = self._build_batch(IndexedText.from_sentences(sentences))
        matrix = FeatureMatrix(batch.features, batch.text.offsets, list(self.model.columns))
        cleaned = [Sentence(tuple(tokens)) for tokens in batch.text.list_sentences()]
        return build_examples(cleaned, matrix, batch.vectors.matrix if batch.vectors else None)

    def _iter_spans(
        self, sentences: Sentences, *, with_confidence: bool
    ) -> Iterator[PredictedSpans]:
        """Yield the mentions of each batch, by their indices among the tokens of `sentences`."""
        offset, max_tokens = 0, MAX_ENCODED_TOKENS if self.encoder else MAX_FEATURIZED_TOKENS
        for text in map(IndexedText.from_sentences, _iter_segment_batches(sentences, max_tokens)):
            batch = self._build_batch(text)
            spans = predict_spans(self.model, batch, with_confidence=with_confidence)
            if "@" in "".join(text.words):
                is_hidden = np.fromiter(map(self.tokenizer.is_hidden, text.words), bool)
                spans = spans.exclude_tokens(is_hidden[text.word_ids])
            yield spans._replace(starts=spans.starts + offset, ends=spans.ends + offset)
            offset += batch.token_count

    def _predict_groups(
        self, sentences: Sentences, group_sizes: Sequence[int], *, with_confidence: bool
    ) -> list[dict[Mention, float]]:
        """Return the mentions of each group of `sentences`, by their token indices in the group."""
        if not (parts := list(self._iter_spans(sentences, with_confidence=with_confidence))):
            return [{} for _ in group_sizes]
        spans = PredictedSpans(*map(np.concatenate, zip(*parts, strict=True)))
        return spans.group_mentions(compute_offsets(sentences)[accumulate_lengths(group_sizes)])

    def predict_mentions(
        self, passages: Sequence[Passage], *, with_confidence: bool
    ) -> list[dict[Mention, float]]:
        """Return each passage's mentions, with their confidences."""
        sentences = [tokens.texts for passage in passages for tokens in passage.sentences]
        sizes = [len(passage.sentences) for passage in passages]
        return self._predict_groups(sentences, sizes, with_confidence=with_confidence)

    def link_entities(self, chunks: list[TaggedChunk]) -> list[TaggedChunk]:
        """Return `chunks` with the candidates and the link of each entity."""
        return self._link_annotator(chunks)

    def name_list(
        self, names: Names, encoding: str = "utf-8", columns: Sequence[str] = ()
    ) -> NameList | None:
        """Read `names` once, for the methods that take them. They join the model's own."""
        if names is None or isinstance(names, NameList):
            return names or self.stored_names
        from softgaz.formats.names.name_lists import load_names  # most taggers need no parser

        loaded = load_names(names, encoding, columns, self.types, self._link_annotator.find_entry)
        return self.stored_names | loaded if self.stored_names else loaded

    def tag(self, sentences: Iterable[Iterable[str]], names: Names = None) -> list[list[str]]:
        """Return the IOB2 tags of tokenized `sentences`, overridden by the list `names`."""
        token_lists = collect_sentences(sentences)
        mentions: Sequence[Iterable[Mention]]
        if name_list := self.name_list(names):
            pipeline = Pipeline(self, name_list, with_details=False)
            (tagged,) = pipeline([DocumentChunk(list(map(Passage.from_words, token_lists)))])
            mentions = [[entity.mention for entity in entities] for _, entities in tagged]
        else:
            mentions = self._predict_groups(
                token_lists, [1] * len(token_lists), with_confidence=False
            )
        return list(map(encode_iob2, mentions, map(len, token_lists), strict=True))

    @overload
    def pipe(
        self,
        texts: Iterable[str],
        *,
        as_tuples: Literal[False] = ...,
        names: Names = ...,
        batch_size: int | None = ...,
    ) -> Iterator[list[Entity]]: ...

    @overload
    def pipe[T](
        self,
        texts: Iterable[tuple[str, T]],
        *,
        as_tuples: Literal[True],
        names: Names = ...,
        batch_size: int | None = ...,
    ) -> Iterator[tuple[list[Entity], T]]: ...

    def pipe(
        self,
        texts: Iterable[Any],
        *,
        as_tuples: bool = False,
        names: Names = None,
        batch_size: int | None = None,
    ) -> Iterator[Any]:
        """Yield the entities of each of the raw `texts`, which are read lazily and batched.

        With `as_tuples`, each text is paired with an id or any other value, and so are its
        entities. `batch_size` is the most texts to read ahead.
        """
        if isinstance(texts, str):
            raise TypeError("expected several texts. For one, use `entities`")
        pipeline = Pipeline(self, self.name_list(names))
        if not as_tuples:
            return pipeline.tag_texts(texts, batch_size)
        for_texts, for_contexts = tee(texts)
        results = pipeline.tag_texts((text for text, _ in for_texts), batch_size)
        return zip(results, (context for _, context in for_contexts), strict=True)

    def entities(self, text: str, names: Names = None) -> list[Entity]:
        """Return the entities in the raw `text`, overridden by the list `names`."""
        return next(self.pipe([text], names=names))
