"""Training the `plus` network in DyNet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from softgaz.backend import (
    Expression,
    ParameterStore,
    convert_to_batch,
    convert_to_rows,
    dy,
    seed_dynet,
)
from softgaz.batches import INFERENCE_BATCH_TOKENS, Batch, Example, make_training_batches
from softgaz.corpus import IndexedText
from softgaz.crf import CrfScores
from softgaz.inference.forward import compute_emissions
from softgaz.inference.parameters import EMBEDDINGS
from softgaz.inference.plus_model import PlusModel
from softgaz.plus.context_stats import compute_seed_scores
from softgaz.plus.featurizer import CorpusStats
from softgaz.plus.settings import PlusSettings
from softgaz.plus.sparse_features import SparseFeatureIndex, WordMask
from softgaz.text.normalize import make_word_key
from softgaz.trainers.augment import lowercase_examples, swap_mentions
from softgaz.trainers.dynet_ops import DynetOps
from softgaz.trainers.plus_loss import compute_shared_crf_loss
from softgaz.trainers.stages import StageData
from softgaz.trainers.warm_start import initialize_model
from softgaz.training import LossReport, run_epochs
from softgaz.utils.indexing import Mask, factorize
from softgaz.vocabulary import count_word_keys


def _sample_sentences(batch: Batch, share: float, rng: np.random.Generator) -> Mask:
    """Return, for each token, whether its sentence is in a random `share` of `batch`."""
    return np.repeat(rng.random(len(batch.lengths)) < share, batch.lengths)


class PlusNetwork:
    """Implements `Network`. It starts from `model`, and `word_counts` are of its training text."""

    max_batch_tokens = INFERENCE_BATCH_TOKENS

    def __init__(self, model: PlusModel, word_counts: Mapping[str, int]) -> None:
        self.settings, self.layout, self.featurizer = model.settings, model.layout, model.featurizer
        self.labels, features = model.labels, model.vocabulary.sparse_features
        self.feature_index = SparseFeatureIndex(model.settings, features, word_counts)
        self.store = ParameterStore(model.settings.seed, model.parameters)
        self.store.half_precision_names = [EMBEDDINGS]  # most of a model's size
        self.ops = DynetOps(self.store, model.layout)

    @classmethod
    def from_training_data(
        cls, settings: PlusSettings, data: StageData, initial: PlusModel | None = None
    ) -> Self:
        """Build the network for `data`, warm-started from any `initial` model."""
        return cls(initialize_model(settings, data, initial), count_word_keys(data.list_examples()))

    def export_model(self) -> PlusModel:
        """Return the model of the last checkpoint."""
        return PlusModel(
            self.settings, self.layout.vocabulary, self.featurizer.columns, self.store.checkpoint
        )

    def _embed_tokens(self, batch: Batch, rng: np.random.Generator | None) -> Expression:
        """In training, the rarer a word is, the more often it is presented as unseen."""
        settings, words = self.settings, list(map(make_word_key, batch.text.list_tokens()))
        masks = np.full(len(words), WordMask.NONE.value)
        if rng:
            counts = [self.feature_index.word_counts.get(word, 1) for word in words]
            rates = settings.word_dropout / (settings.word_dropout + np.sqrt(counts))
            masks[rng.random(len(words)) < rates] = WordMask.UNSEEN
            masks[_sample_sentences(batch, settings.delexicalize_rate, rng)] = (
                WordMask.DELEXICALIZED
            )
        masked_words, indices = factorize(list(zip(words, masks.tolist(), strict=True)))
        features = self.feature_index.encode(masked_words, settings.sparse_feature_dropout, rng)
        return dy.pick_batch_elems(self.ops.embed_words(features), indices.tolist())

    def _run_forward(self, batch: Batch, rng: np.random.Generator | None) -> dict[str, Expression]:
        """Return each head's emissions, on a new graph. `rng` means training."""
        dy.renew_cg()
        settings, self.ops.is_training = self.settings, rng is not None
        embeddings, vectors = self._embed_tokens(batch, rng), self.featurizer.project_vectors(batch)
        mask = None
        if rng and self.layout.dense_names:
            mask = ~_sample_sentences(batch, settings.gazetteer_dropout, rng)
        if rng and vectors is not None:
            vectors[_sample_sentences(batch, settings.encoder_sentence_dropout, rng)] = 0
        dense = self.featurizer.compute_dense(batch, mask)
        return compute_emissions(self.ops, self.layout, batch, embeddings, dense, vectors)

    def compute_loss(self, batch: Batch, rng: np.random.Generator | None = None) -> Expression:
        """Return the heads' CRF losses, with a margin against false negatives for recall."""
        emissions, gold = self._run_forward(batch, rng), self.labels.encode_batch(batch)
        is_missed = np.outer(gold > 0, np.arange(self.labels.size) == 0)
        margins = convert_to_batch(is_missed * self.settings.false_negative_cost)
        losses = [
            compute_shared_crf_loss(
                scores + margins, self.ops.get_transitions(head), gold, batch, self.labels
            )
            for head, scores in emissions.items()
        ]
        return dy.esum(losses) / len(batch.lengths)

    def compute_scores(self, batch: Batch) -> CrfScores:
        """Return the CRF scores of `batch` under the current parameters."""
        emissions = convert_to_rows(dy.esum(list(self._run_forward(batch, None).values())))
        transitions = convert_to_rows(
            dy.esum(list(map(self.ops.get_transitions, self.settings.heads)))
        )
        return CrfScores(emissions, transitions.reshape(1, *self.labels.can_follow.shape))

    def _append_stats(
        self, examples: Sequence[Example], stats: CorpusStats | None
    ) -> list[Example]:
        """Append each token's leave-one-out `stats` to its gazetteer features."""
        if not (examples and stats and self.featurizer.stats):
            return list(examples)
        text = IndexedText.from_sentences([example.tokens for example in examples])
        seeds = compute_seed_scores(examples, self.featurizer.columns)
        values = np.hstack(stats.compute_features(text, seeds))
        pairs = zip(examples, np.split(values, text.offsets[1:-1]), strict=True)
        return [replace(e, features=np.hstack([e.features, rows])) for e, rows in pairs]

    def train_epochs(self, data: StageData) -> Iterator[LossReport]:
        """Train by Adam, at a learning rate that decays linearly to zero."""
        settings, rng = self.settings, np.random.default_rng([self.settings.seed, 1])
        seed_dynet(settings.seed)
        annotated = self._append_stats(data.training, self.featurizer.stats)
        annotated *= settings.annotated_repeats
        annotated += [e for c in data.auxiliary for e in self._append_stats(c.examples, c.stats)]
        pseudo_labeled = self._append_stats(data.pseudo_labeled, self.featurizer.stats)
        sample_size = int(settings.pseudo_label_ratio * len(annotated)) or None

        def make_batches() -> list[Batch]:
            sample = [pseudo_labeled[i] for i in rng.permutation(len(pseudo_labeled))[:sample_size]]
            examples = swap_mentions(annotated + sample, settings.mention_swap_rate, rng)
            examples = lowercase_examples(examples, settings.lowercase_rate, rng)
            return make_training_batches(examples, settings.batch_size, rng)

        return run_epochs(
            dy.AdamTrainer(self.store.collection),
            settings.epochs if annotated or pseudo_labeled else 0,
            make_batches,
            lambda batch: self.compute_loss(batch, rng),
            lambda epoch: settings.learning_rate * (1 - epoch / settings.epochs),
        )
