"""The paper's tagger (section 4, Figure 2): a CNN-BiLSTM-CRF with features and an autoencoder."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Self

import numpy as np

from softgaz.backend import (
    Affine,
    Expression,
    ParameterStore,
    apply_dropout,
    convert_to_batch,
    convert_to_rows,
    dy,
    seed_dynet,
)
from softgaz.batches import INFERENCE_BATCH_TOKENS, Batch, TrainingData, make_training_batches
from softgaz.bilstm import BiLSTM
from softgaz.crf import CrfScores, LabelScheme
from softgaz.crf_loss import broadcast_emissions, compute_crf_loss
from softgaz.settings import PaperSettings
from softgaz.storage.arrays import Parameters
from softgaz.storage.schema import Record, deserialize
from softgaz.text.normalize import make_word_key
from softgaz.training import LossReport, run_epochs
from softgaz.utils.indexing import Floats, factorize
from softgaz.vocabulary import PADDING_ID, UNKNOWN_ID, Vocabulary, count_word_keys, mask_singletons

FILTER_WIDTH = 3


def draw_unseen_vector(word: str, size: int, seed: int) -> Floats:
    """Return an untrained embedding for `word`, distributed as a new row of the word table.

    It comes from a hash, so it depends neither on other input nor on NumPy's version.
    """
    digest = hashlib.shake_128(f"{seed} {word}".encode(errors="surrogatepass")).digest(2 * size)
    vector = ((np.frombuffer(digest, "<u2") + 0.5) / 2**15 - 1) * np.sqrt(3 / size)
    return np.asarray(vector, np.float32)


class CharCNN:
    """Padded filters of width 3, tanh, and the maximum over positions."""

    def __init__(
        self, store: ParameterStore, vocabulary: Vocabulary, size: int, filter_count: int
    ) -> None:
        self.size, self.filter_count = size, filter_count
        self.encode_chars = lru_cache(maxsize=1 << 16)(vocabulary.encode_chars)
        self.table = store.add_table("chars", len(vocabulary.char_index) + PADDING_ID + 1, size)
        self.convolution = Affine(store, "cnn", filter_count, FILTER_WIDTH * size)

    def __call__(self, words: Sequence[str], dropout: float) -> Expression:
        """Encode `words` in one product over the distinct ones, with padding between them."""
        distinct_words, word_indices = factorize(words)
        encoded = [self.encode_chars(word) for word in distinct_words]
        char_ids = [PADDING_ID, *chain.from_iterable((*ids, PADDING_ID) for ids in encoded)]
        lengths = np.array([len(ids) for ids in encoded])
        starts = np.cumsum(lengths + 1) - lengths - 1
        windows = np.arange(len(char_ids) - 2)[:, None] + np.arange(FILTER_WIDTH)
        # A short word repeats its last position, which does not change its maximum.
        positions = starts[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)

        x = apply_dropout(dy.lookup_batch(self.table, char_ids), dropout)
        x = dy.pick_batch_elems(x, windows.ravel().tolist())
        x = self.convolution(dy.reshape(x, (FILTER_WIDTH * self.size,), len(windows)))
        x = dy.pick_batch_elems(x, positions.ravel().tolist())
        x = dy.reshape(x, (self.filter_count, positions.shape[1]), len(encoded))
        return dy.pick_batch_elems(dy.tanh(dy.max_dim(x, 1)), word_indices.tolist())


class PaperNetwork:
    """The tagger over the features named in `columns`. With none, it is the paper's NoFeat."""

    max_batch_tokens = INFERENCE_BATCH_TOKENS

    def __init__(
        self,
        settings: PaperSettings,
        vocabulary: Vocabulary,
        columns: Sequence[str],
        parameters: Parameters | None = None,
    ) -> None:
        self.settings, self.vocabulary, self.columns = settings, vocabulary, columns
        self.word_counts: Mapping[str, int] = {}  # of the training text; never stored
        self.labels = LabelScheme(vocabulary.types, settings.scheme)
        self.features_to_lstm = bool(columns) and settings.features_to_lstm
        self.features_to_crf = bool(columns) and settings.features_to_crf
        self.has_autoencoder = bool(columns) and settings.autoencoder != "off"
        input_size = settings.filter_count + settings.word_size
        input_size += settings.feature_size if self.features_to_lstm else 0
        state_size, label_count = 2 * settings.hidden_size, self.labels.size
        crf_size = state_size + (settings.feature_size if self.features_to_crf else 0)

        self.store = store = ParameterStore(settings.seed, parameters)
        self.words = store.add_table("words", len(vocabulary.word_index) + 1, settings.word_size)
        self.cnn = CharCNN(store, vocabulary, settings.char_size, settings.filter_count)
        self.bilstm = BiLSTM(store, settings.hidden_size, input_size)
        self.transition_layer = Affine(store, "crf", label_count * (label_count + 1), crf_size)
        self.emission_layer = Affine(store, "own", label_count, crf_size)
        self.end_layer = Affine(store, "end", label_count, crf_size)
        if self.features_to_lstm or self.features_to_crf:
            self.feature_layer = Affine(store, "features", settings.feature_size, len(columns))
        if self.has_autoencoder:
            self.autoencoder = Affine(store, "autoencoder", len(columns), state_size)

    @classmethod
    def from_training_data(
        cls, settings: PaperSettings, data: TrainingData, initial: None = None
    ) -> Self:
        """Build an untrained network, whose vocabulary comes from the training sentences alone."""
        network = cls(settings, Vocabulary.from_examples(data.training), data.columns)
        network.word_counts = count_word_keys(data.training)
        return network

    @classmethod
    def from_parameters(
        cls,
        settings: PaperSettings,
        vocabulary: Record,
        columns: Sequence[str],
        parameters: Parameters,
    ) -> Self:
        """Build the network from the contents of a stored model."""
        return cls(settings, deserialize(Vocabulary, vocabulary), columns, parameters)

    @property
    def parameters(self) -> Parameters:
        """The arrays of the last checkpoint."""
        return self.store.checkpoint

    def export_model(self) -> Self:
        """Return this network, since the paper's tagger also predicts in DyNet."""
        return self

    def _embed_words(self, words: Sequence[str], rng: np.random.Generator | None) -> Expression:
        """As in the released code, each unseen word has a separate untrained vector."""
        settings = self.settings
        ids = self.vocabulary.encode_words(words)
        if rng and settings.train_unknown_word:
            ids = mask_singletons(words, ids, self.word_counts, rng)
        vectors = dy.lookup_batch(self.words, ids)
        if settings.train_unknown_word or UNKNOWN_ID not in ids:
            return vectors
        indices, unseen = np.arange(len(words)), np.flatnonzero(np.equal(ids, UNKNOWN_ID)).tolist()
        indices[unseen] = len(words) + np.arange(len(unseen))
        drawn = [draw_unseen_vector(words[i], settings.word_size, settings.seed) for i in unseen]
        vectors = dy.concatenate_to_batch([vectors, convert_to_batch(np.array(drawn))])
        return dy.pick_batch_elems(vectors, indices.tolist())

    def _run_forward(
        self, batch: Batch, rng: np.random.Generator | None
    ) -> tuple[Expression, Expression]:
        """Return the BiLSTM's states and the CRF's scores, on a new graph. `rng` means training."""
        dy.renew_cg()
        settings, words = self.settings, list(map(make_word_key, batch.text.list_tokens()))
        inputs = [
            self.cnn(words, settings.char_dropout if rng else 0.0),  # (30,)
            self._embed_words(words, rng),  # (100,)
        ]
        if self.features_to_lstm or self.features_to_crf:
            features = dy.tanh(self.feature_layer(convert_to_batch(batch.features)))  # (128,)
        if self.features_to_lstm:
            inputs.append(features)
        states = self.bilstm(
            dy.concatenate(inputs), batch, settings.dropout if rng else 0.0
        )  # (400,)
        z = dy.concatenate([states, features]) if self.features_to_crf else states

        end_scores = self.end_layer(dy.pick_batch_elems(z, (batch.ends - 1).tolist()))
        end_indices = np.zeros(len(words), int)  # 0 for every token but a sentence's last
        end_indices[batch.ends - 1] = range(1, len(batch.ends) + 1)
        end_scores = dy.concatenate_to_batch([dy.zeros(self.labels.size), end_scores])
        end_scores = dy.pick_batch_elems(end_scores, end_indices.tolist())
        transitions = self.transition_layer(z)
        return states, transitions + broadcast_emissions(
            self.emission_layer(z) + end_scores, self.labels
        )

    def compute_loss(self, batch: Batch, rng: np.random.Generator | None = None) -> Expression:
        """Return L_CRF + L_AE, summed over the batch."""
        states, scores = self._run_forward(batch, rng)
        loss = compute_crf_loss(scores, batch, self.labels)
        if self.has_autoencoder:
            # Cross-entropy of sigmoid(a) against f is log(1 + exp(a)) - f a, stable at 0 and 1.
            logits = self.autoencoder(states)
            entropy = -dy.log_sigmoid(-logits) - dy.cmult(convert_to_batch(batch.features), logits)
            divisor = self.settings.get_autoencoder_divisor(batch.features.shape[1])
            loss += dy.sum_batches(dy.sum_elems(entropy)) / divisor
        return loss

    def compute_scores(self, batch: Batch) -> CrfScores:
        """Return the CRF scores of `batch`."""
        scores = convert_to_rows(self._run_forward(batch, None)[1])
        return CrfScores.from_transitions(scores.reshape(-1, *self.labels.can_follow.shape))

    def train_epochs(self, data: TrainingData) -> Iterator[LossReport]:
        """Train by SGD with momentum."""
        settings, bucket = self.settings, self.settings.bucket_by_length
        seed_dynet(settings.seed)
        rng = np.random.default_rng([settings.seed, 1])
        optimizer = dy.MomentumSGDTrainer(self.store.collection, mom=settings.momentum)
        optimizer.set_clip_threshold(settings.clip_threshold)
        return run_epochs(
            optimizer,
            settings.epochs,
            lambda: make_training_batches(data.training, settings.batch_size, rng, bucket=bucket),
            lambda batch: self.compute_loss(batch, rng),
            lambda epoch: settings.compute_learning_rate(int(epoch), self.store.restore_count),
            settings.validations_per_epoch,
        )
