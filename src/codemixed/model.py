"""The paper's network: a window of joined English and Hindi vectors, one hidden layer, softmax."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from codemixed.settings import WindowSettings
from codemixed.vectors import Vectors
from softgaz.backend import (
    Affine,
    Expression,
    ParameterStore,
    apply_dropout,
    convert_to_rows,
    dy,
    seed_dynet,
)
from softgaz.charagram import compute_norms
from softgaz.corpus import Sentences, flatten_tokens
from softgaz.text.normalize import make_lookup_key
from softgaz.training import LossReport, run_epochs
from softgaz.utils.indexing import Floats, Indices, lookup_indices

WINDOW_RADIUS = 2  # words on each side
INITIAL_BOUND = 0.25
UNKNOWN_ROW, PADDING_ROW, SPECIAL_ROW_COUNT = 0, 1, 2  # the first rows of every lexical table
SHAPE_TABLES, SHAPE_CLASSES, SHAPE_SIZE = ("capitalisation", "length"), 3, 3
LENGTH_BIN_LIMITS = (5, 8)  # characters
INFERENCE_BATCH_SIZE = 1000  # tokens
ADAGRAD_EPSILON = 1e-8

type WindowInputs = dict[str, Indices]  # for each table, the rows to look up: (tokens, positions)


def classify_case(token: str) -> int:
    """Return 0 for uppercase, 1 for lowercase and 2 for title case."""
    word = token.lstrip("#@")
    return 0 if word.isupper() else 2 if word[:1].isupper() else 1


def classify_length(token: str) -> int:
    """Return the length bin of `token`."""
    return bisect_left(LENGTH_BIN_LIMITS, len(token))


def center_vectors(vectors: Floats) -> Floats:
    """Subtract the mean of `vectors`, and scale each to the length of a random one.

    Vectors from little text share one large component, which hides how they differ.
    """
    vectors = vectors - vectors.mean(axis=0)
    return np.asarray(
        vectors / compute_norms(vectors) * INITIAL_BOUND * np.sqrt(vectors.shape[1] / 3), np.float32
    )


class WindowNetwork:
    """Classifies each token as one of `tags`."""

    def __init__(self, settings: WindowSettings, vectors: Vectors, tags: Sequence[str]) -> None:
        self.settings, self.vectors, self.tags = settings, vectors, list(tags)
        self.store = store = ParameterStore(settings.seed)
        self.lexical_tables = {
            n: t for n, t in vectors.tables.items() if n.split("-")[0] in settings.languages
        }
        self.tables = {
            n: store.add_table(n, SHAPE_CLASSES, SHAPE_SIZE, INITIAL_BOUND) for n in SHAPE_TABLES
        }
        input_size = len(SHAPE_TABLES) * SHAPE_SIZE
        for name, table in self.lexical_tables.items():
            row_count, size = table.values.shape
            values = store.rng.uniform(
                -INITIAL_BOUND, INITIAL_BOUND, (SPECIAL_ROW_COUNT + row_count, size)
            )
            if settings.pretrained:
                values[SPECIAL_ROW_COUNT:] = center_vectors(table.values)
            self.tables[name] = store.add_table_from_array(name, values)
            input_size += (2 * WINDOW_RADIUS + 1) * size
        self.hidden = Affine(store, "hidden", settings.hidden_size, input_size)
        self.output = Affine(store, "output", len(tags), settings.hidden_size)

    def build_inputs(self, sentences: Sentences) -> WindowInputs:
        """Return the table rows for every token of `sentences`."""
        tokens, lengths = flatten_tokens(sentences), list(map(len, sentences))
        items = self.vectors.extract_items(tokens)
        ends = np.repeat(np.cumsum(lengths), lengths)[:, None]
        window = np.arange(len(tokens))[:, None] + np.arange(-WINDOW_RADIUS, WINDOW_RADIUS + 1)
        is_outside = (window >= ends) | (window < ends - np.repeat(lengths, lengths)[:, None])
        inputs = {
            "capitalisation": np.array([[classify_case(token)] for token in tokens]),
            "length": np.array([[classify_length(make_lookup_key(token))] for token in tokens]),
        }
        for name, table in self.lexical_tables.items():
            indices = lookup_indices(table.index, items[name])
            rows = np.where(indices < 0, UNKNOWN_ROW, indices + SPECIAL_ROW_COUNT)
            inputs[name] = np.where(is_outside, PADDING_ROW, rows[np.where(is_outside, 0, window)])
        return inputs

    def _compute_logits(
        self, inputs: WindowInputs, tokens: Indices, dropout: float = 0.0
    ) -> Expression:
        dy.renew_cg()
        parts = []
        for name, table in self.tables.items():
            x = dy.lookup_batch(table, (rows := inputs[name][tokens]).ravel().tolist())
            parts.append(dy.reshape(x, (x.dim()[0][0] * rows.shape[1],), len(tokens)))
        return self.output(apply_dropout(dy.rectify(self.hidden(dy.concatenate(parts))), dropout))

    def compute_loss(
        self, inputs: WindowInputs, tokens: Indices, labels: Indices, dropout: float
    ) -> Expression:
        """Return the mean cross-entropy at `tokens`, plus L2 on the two matrices."""
        logits = self._compute_logits(inputs, tokens, dropout)
        entropy = dy.pickneglogsoftmax_batch(logits, labels[tokens].tolist())
        squares = dy.esum(
            [dy.sum_elems(dy.square(layer.matrix)) for layer in (self.hidden, self.output)]
        )
        return dy.mean_batches(entropy) + squares * (self.settings.l2_weight / 2)

    def predict_probabilities(self, inputs: WindowInputs) -> Floats:
        """Return (tokens, tags) probabilities."""
        tokens = np.arange(len(inputs["length"]))
        batches = np.split(tokens, range(INFERENCE_BATCH_SIZE, len(tokens), INFERENCE_BATCH_SIZE))
        return np.vstack(
            [convert_to_rows(dy.softmax(self._compute_logits(inputs, b))) for b in batches]
        )

    def train_epochs(self, inputs: WindowInputs, labels: Indices) -> Iterator[LossReport]:
        """Train by Adagrad on shuffled tokens."""
        settings, rng = self.settings, np.random.default_rng([self.settings.seed, 1])
        seed_dynet(settings.seed)
        optimizer = dy.AdagradTrainer(
            self.store.collection, settings.learning_rate, ADAGRAD_EPSILON
        )
        optimizer.set_clip_threshold(0)
        bounds = range(settings.batch_size, len(labels), settings.batch_size)
        return run_epochs(
            optimizer,
            settings.epochs,
            lambda: np.split(rng.permutation(len(labels)), bounds),
            lambda batch: self.compute_loss(inputs, batch, labels, settings.dropout),
            lambda _: settings.learning_rate,
        )
