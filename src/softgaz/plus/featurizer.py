"""The dense inputs of the `plus` network: gazetteer features, corpus statistics and vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from softgaz.batches import Batch, Example
from softgaz.corpus import IndexedText, Sentences
from softgaz.plus.context_stats import CONTEXT_FEATURES, CONTEXT_TABLE_WIDTH, ContextStats
from softgaz.plus.count_table import CountTable
from softgaz.plus.word_stats import (
    POSITION_FEATURES,
    SPELLING_COLUMNS,
    WORD_COUNT_COLUMNS,
    WORD_FEATURES,
    WordStats,
    compute_position_features,
)
from softgaz.utils.indexing import Floats, Mask

# The stored name and the width of each table.
STAT_TABLES = {
    "facts": len(WORD_COUNT_COLUMNS),
    "spellings": len(SPELLING_COLUMNS),
    "company": CONTEXT_TABLE_WIDTH,
}


class CorpusStats(NamedTuple):
    """The statistics of a text that need no labels."""

    words: WordStats
    contexts: ContextStats

    @classmethod
    def from_examples(
        cls,
        examples: Sequence[Example],
        columns: Sequence[str],
        extra_text: Sentences = (),
        annotated: Sentences | None = None,
        earlier: CorpusStats | None = None,
    ) -> CorpusStats:
        """Count `examples`. `extra_text` has no features, so it adds only to the word counts.

        `WordStats.from_sentences` describes `annotated` and `earlier`.
        """
        sentences = [*(example.tokens for example in examples), *extra_text]
        words = WordStats.from_sentences(sentences, annotated, earlier.words if earlier else None)
        contexts = ContextStats.from_examples(examples, columns, words)
        if earlier:
            contexts = contexts.add_table(
                earlier.contexts.select_rows(earlier.contexts.counts[:, 0] > 1)
            )
        return cls(words, contexts)

    @property
    def tables(self) -> tuple[CountTable, ...]:
        """Its tables, in the order of `STAT_TABLES`."""
        return self.words.words, self.words.spellings, self.contexts

    def compute_features(self, text: IndexedText, seeds: Floats | None = None) -> list[Floats]:
        """Return blocks of word and context features. Pass the `seeds` of a counted `text`."""
        words = self.words.compute_features(text, leave_one_out=seeds is not None)
        return [words, *self.contexts.compute_features(text, seeds)]


@dataclass(frozen=True)
class Featurizer:
    """Computes a batch's dense inputs from the parts of a model that training does not change."""

    columns: Sequence[str]  # of the gazetteer
    fourth_powers: bool
    stats: CorpusStats | None
    projection: Floats | None  # of a pretrained encoder's vectors

    @property
    def dense_names(self) -> list[str]:
        """The names of the columns of `compute_dense`."""
        names = [*self.columns, *(f"{column}^4" for column in self.columns if self.fourth_powers)]
        return (
            [*names, *WORD_FEATURES, *CONTEXT_FEATURES, *POSITION_FEATURES] if self.stats else names
        )

    def compute_dense(self, batch: Batch, gazetteer_mask: Mask | None = None) -> Floats:
        """Return a row for each token, with the gazetteer's features only in `gazetteer_mask`.

        A training example has its leave-one-out statistics after the gazetteer's features.
        """
        features, stats = np.split(batch.features, [len(self.columns)], axis=1)
        if gazetteer_mask is not None:
            features = features * gazetteer_mask[:, None]
        blocks = [features, np.square(np.square(features))] if self.fourth_powers else [features]
        if self.stats:
            parts = [stats] if stats.size else self.stats.compute_features(batch.text)
            blocks += [*parts, compute_position_features(batch.text, parts[0])]
        return np.hstack(blocks)

    def project_vectors(self, batch: Batch) -> Floats | None:
        """Return the whitened encoder vectors of `batch`, if the model has an encoder."""
        if self.projection is None or batch.vectors is None:
            return None
        return np.asarray(batch.vectors.gather() @ self.projection[:-1] + self.projection[-1])
