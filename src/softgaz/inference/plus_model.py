"""A trained `plus` model, which scores sentences in NumPy."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from softgaz.batches import INFERENCE_BATCH_TOKENS, Batch
from softgaz.crf import CrfScores
from softgaz.inference.forward import compute_emissions
from softgaz.inference.numpy_ops import NumpyOps
from softgaz.inference.parameters import EMBEDDINGS, PROJECTION, ParameterLayout
from softgaz.plus.casing import lowercase_headlines
from softgaz.plus.context_stats import ContextStats
from softgaz.plus.count_table import CountTable
from softgaz.plus.featurizer import STAT_TABLES, CorpusStats, Featurizer
from softgaz.plus.settings import PlusSettings
from softgaz.plus.sparse_features import PlusVocabulary, SparseFeatureIndex
from softgaz.plus.word_stats import WordStats
from softgaz.storage.arrays import Parameters, validate_parameter
from softgaz.storage.schema import Record, deserialize
from softgaz.text.normalize import make_word_key
from softgaz.utils.cache import RowCache
from softgaz.utils.indexing import Floats

MAX_LABEL_PAIRS = 1 << 26  # times tokens, which bounds the memory of decoding a batch


@cache
def _get_threadpools() -> Any:
    return ThreadpoolController()


def build_featurizer(
    settings: PlusSettings,
    vocabulary: PlusVocabulary,
    columns: Sequence[str],
    parameters: Parameters,
) -> Featurizer:
    """Return the featurizer over the fixed arrays among `parameters`."""
    stats = None
    if settings.transferable_features:
        tables = []
        for name, width in STAT_TABLES.items():
            keys = np.array(vocabulary.stat_keys[name], np.uint64)
            validate_parameter(name, parameters[name], (len(keys), width))
            tables.append((keys, parameters[name]))
        words, spellings, contexts = tables
        stats = CorpusStats(
            WordStats(CountTable(*words), CountTable(*spellings)), ContextStats(*contexts)
        )
    return Featurizer(columns, settings.fourth_powers, stats, parameters.get(PROJECTION))


class PlusModel:
    """Implements `Model` for the `plus` recipe."""

    def __init__(
        self,
        settings: PlusSettings,
        vocabulary: PlusVocabulary,
        columns: Sequence[str],
        parameters: Parameters,
    ) -> None:
        self.settings, self.vocabulary = settings, vocabulary
        self.columns, self.parameters = columns, parameters
        self.featurizer = build_featurizer(settings, vocabulary, columns, parameters)
        self.layout = ParameterLayout(settings, vocabulary, self.featurizer)
        for name, shape in self.layout.iter_shapes():
            validate_parameter(name, parameters[name], shape)
        self.labels, self.ops = self.layout.labels, NumpyOps(parameters)
        self.max_batch_tokens = max(MAX_LABEL_PAIRS // self.labels.size**2, INFERENCE_BATCH_TOKENS)
        self.feature_index = SparseFeatureIndex(settings, vocabulary.sparse_features, {})
        self.embedding_cache = RowCache(self._embed_words)

    @classmethod
    def from_parameters(
        cls,
        settings: PlusSettings,
        vocabulary: Record,
        columns: Sequence[str],
        parameters: Parameters,
    ) -> Self:
        """Build the model from the contents of a stored one."""
        return cls(settings, deserialize(PlusVocabulary, vocabulary), columns, parameters)

    def _embed_words(self, words: Sequence[str]) -> Floats:
        features = self.feature_index.encode_unmasked(list(map(make_word_key, words)))
        table = self.parameters[EMBEDDINGS]
        return np.asarray(sparse.csr_array(tuple(features), (len(words), len(table))) @ table)

    def _compute_emissions(self, batch: Batch) -> Floats:
        embeddings = batch.text.map_words(self.embedding_cache)
        inputs = self.featurizer.compute_dense(batch), self.featurizer.project_vectors(batch)
        by_head = compute_emissions(self.ops, self.layout, batch, embeddings, *inputs)
        return self.ops.add(list(by_head.values()))

    def compute_scores(self, batch: Batch) -> CrfScores:
        """Return the CRF scores of `batch`, summed over the heads."""
        if self.settings.lowercase_headlines and self.featurizer.stats:
            text = lowercase_headlines(batch.text, self.featurizer.stats.words)
            batch = Batch(text, batch.features, batch.vectors)
        emissions = np.empty((batch.token_count, self.labels.size), np.float32)
        # The products are too small for threads, and one thread rounds alike in every process.
        with _get_threadpools().limit(limits=1, user_api="blas"):
            for tokens, part in batch.split(INFERENCE_BATCH_TOKENS):
                emissions[tokens] = self._compute_emissions(part)
        transitions = self.ops.add(
            [self.parameters[f"{h}.transitions"] for h in self.settings.heads]
        )
        return CrfScores(emissions, transitions.reshape(1, *self.labels.can_follow.shape))
