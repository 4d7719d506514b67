"""Charagram (Wieting et al., 2016), trained on name pairs after Zhou et al. (2020); section 5.2."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softgaz.candidates import MAX_CANDIDATES
from softgaz.storage.arrays import load_arrays, save_arrays
from softgaz.storage.schema import Record, deserialize, serialize, stored_as
from softgaz.text.hashing import Hashes, HashIndex, assign_buckets, hash_ngrams
from softgaz.utils.errors import InputError, StoredFormatError
from softgaz.utils.indexing import Floats, Indices
from softgaz.utils.log import logger
from softgaz.utils.progress import iter_chunks

EMBEDDING_SIZE = 300
BATCH_SIZE = 64
HINGE_MARGIN = 1.0
LEARNING_RATE = 0.001
INITIAL_BOUND = 0.01  # small, so that an n-gram that occurs once adds little noise
MAX_HELD_OUT_PAIRS, HELD_OUT_DIVISOR = 500, 10
VALIDATION_TITLES = 5000  # the titles among which held-out pairs are ranked during training
EARLY_STOPPING_VALIDATIONS = 2  # without a gain in recall
MIN_STEPS_PER_VALIDATION = 50  # an epoch of a small file has only a few steps
MAX_VALIDATIONS = 20
MIN_PAIRS, MAX_PAIRS = 2, 40_000  # more are subsampled, which keeps training under 5 GB
ENCODE_BATCH_SIZE = 500


def count_ngrams(texts: Sequence[str], vocabulary: HashIndex | int) -> sparse.csr_array:
    """Return (texts, n-grams) counts. `vocabulary` has the n-grams, or is a number of buckets."""
    counts = list_ngrams(hash_ngrams(texts), len(texts), vocabulary)
    counts.sum_duplicates()
    return counts


def list_ngrams(
    ngrams: tuple[Indices, Hashes], text_count: int, vocabulary: HashIndex | int
) -> sparse.csr_array:
    """Return the counts of hashed `ngrams` with an entry for each, which suffices for a product."""
    rows, hashes = ngrams
    if isinstance(vocabulary, int):
        columns, width = assign_buckets(hashes, vocabulary), vocabulary
    else:
        known = np.flatnonzero((indices := vocabulary.find(hashes)) >= 0)
        rows, columns, width = rows[known], indices[known], len(vocabulary.keys)
    bounds = np.searchsorted(rows, np.arange(text_count + 1))
    return sparse.csr_array((np.ones(len(rows), np.float32), columns, bounds), (text_count, width))


def _drop_empty_columns(counts: sparse.csr_array) -> tuple[Indices, sparse.csr_array]:
    used, columns = np.unique(counts.indices, return_inverse=True)
    return used, sparse.csr_array(
        (counts.data, columns, counts.indptr), (counts.shape[0], len(used))
    )


def compute_norms(vectors: Floats) -> Floats:
    """Return the length of each row of `vectors` as a column, never zero."""
    return np.asarray(np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9))


@dataclass(frozen=True)
class CharagramEncoder:
    """One side of a trained model: the tanh of a bias plus a text's n-gram vectors."""

    ngram_hashes: Hashes = stored_as("keys")  # sorted; empty if the table's rows are buckets
    table: NDArray[np.float16] = stored_as("table")
    bias: Floats = stored_as("bias")

    @cached_property
    def _bucket_table(self) -> Floats:
        return self.table.astype(np.float32)

    @cached_property
    def _ngram_index(self) -> HashIndex:
        return HashIndex(self.ngram_hashes)

    def _sum_ngrams(self, texts: Sequence[str]) -> Floats:
        """A table of buckets is small, and is converted once. Of any other, only the used rows."""
        if not len(self.ngram_hashes):
            counts = list_ngrams(hash_ngrams(texts), len(texts), len(self.table))
            return np.asarray(counts @ self._bucket_table)
        used, counts = _drop_empty_columns(count_ngrams(texts, self._ngram_index))
        return np.asarray(counts @ self.table[used].astype(np.float32))

    def __call__(self, texts: Sequence[str]) -> Floats:
        """Encode `texts` as unit vectors, so that an inner product is a cosine."""
        vectors: Floats = np.tanh(self._sum_ngrams(texts) + self.bias)
        return vectors / compute_norms(vectors)

    def save(self, directory: Path) -> None:
        """Write `encoder.npz` in `directory`."""
        save_arrays(directory / "encoder.npz", serialize(self))

    @classmethod
    def load(cls, directory: Path) -> CharagramEncoder:
        """Read what `save` wrote."""
        shapes = {"keys": "u keys", "table": "f rows width", "bias": "f width"}
        arrays = load_arrays(directory / "encoder.npz", shapes)
        if len(arrays["keys"]) not in (0, len(arrays["table"])) or not arrays["table"].size:
            raise StoredFormatError("the encoder's table is empty, or does not match its keys")
        return deserialize(cls, {name: arrays[name] for name in shapes})


class DenseAdam:
    """Adam over all rows of a table, as the authors run it, at the cost of the rows in use.

    A row keeps moving on its momentum in the steps that give it no gradient. Those updates form a
    geometric series, which is added when the row is next read.
    """

    BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
    RATIO = BETA1 / BETA2**0.5
    BETA1_HORIZON, BETA2_HORIZON = 200, 20_000  # steps after which a moment has decayed to 0

    def __init__(self, table: Floats, learning_rate: float, max_steps: int) -> None:
        self.table, self.step = table, 0
        self.means, self.squares = np.zeros_like(table), np.zeros_like(table)  # Adam's moments
        self.last_steps = np.zeros(len(table), np.int64)  # each row's last step with a gradient
        t = np.arange(1, max_steps + self.BETA1_HORIZON + 2)
        self.rates = np.append(0, learning_rate * np.sqrt(1 - self.BETA2**t) / (1 - self.BETA1**t))
        # By step: how far a unit of momentum moves a row in all later steps.
        self.drift = np.correlate(
            self.rates[1:], self.RATIO ** np.arange(1, self.BETA1_HORIZON + 1)
        )

    def read_rows(self, rows: Indices) -> Floats:
        """Return the current values of `rows`."""
        last_steps = self.last_steps[rows]
        drift = (
            self.drift[last_steps] - self.RATIO ** (self.step - last_steps) * self.drift[self.step]
        )
        values: Floats = self.means[rows] * drift.astype(np.float32)[:, None]
        values /= np.sqrt(self.squares[rows]) + self.EPSILON
        return np.subtract(self.table[rows], values, out=values)

    def update_rows(self, rows: Indices, values: Floats, gradient: Floats) -> None:
        """Take one step. `values` is the result of `read_rows(rows)`."""
        self.step += 1
        idle_steps = (self.step - self.last_steps[rows])[:, None]
        decay1 = np.where(idle_steps < self.BETA1_HORIZON, self.BETA1**idle_steps, 0).astype(
            np.float32
        )
        decay2 = np.where(idle_steps < self.BETA2_HORIZON, self.BETA2**idle_steps, 0).astype(
            np.float32
        )
        self.means[rows] = means = self.means[rows] * decay1 + (1 - self.BETA1) * gradient
        self.squares[rows] = squares = self.squares[rows] * decay2 + (1 - self.BETA2) * gradient**2
        rate = float(self.rates[self.step])
        self.table[rows] = values - rate * means / (np.sqrt(squares) + self.EPSILON)
        self.last_steps[rows] = self.step

    def export_table(self) -> NDArray[np.float16]:
        """Return the current values of all rows, in half precision."""
        chunks = np.array_split(
            np.arange(len(self.table)), len(self.table) // ENCODE_BATCH_SIZE + 1
        )
        return np.vstack([self.read_rows(rows).astype(np.float16) for rows in chunks])


def encode_for_training(
    adam: DenseAdam, counts: sparse.csr_array
) -> tuple[Floats, Callable[[Floats], None]]:
    """Return the unit vectors for `counts`, and a function that backpropagates their gradient."""
    used, counts = _drop_empty_columns(counts)
    values = adam.read_rows(used)
    hidden = np.tanh(counts @ values)
    vectors = hidden / (norms := compute_norms(hidden))

    def backpropagate(gradient: Floats) -> None:
        gradient = (gradient - vectors * (gradient * vectors).sum(axis=1, keepdims=True)) / norms
        adam.update_rows(used, values, counts.T.tocsr() @ (gradient * (1 - hidden**2)))

    return vectors, backpropagate


def compute_hinge_gradient(cosines: Floats) -> Floats:
    """Return the gradient for (titles, names), where each title's name must win by the margin."""
    gradient: Floats = (cosines > cosines.diagonal()[:, None] - HINGE_MARGIN).astype(np.float32)
    np.fill_diagonal(gradient, 1 - gradient.sum(axis=1))
    return gradient


class Charagram(NamedTuple):
    """The two encoders of a trained model, and its held-out recall."""

    source: CharagramEncoder
    english: CharagramEncoder
    report: Record


class _TrainableEncoder:
    """The bias is the vector of one additional n-gram, which every text has."""

    def __init__(
        self, texts: Sequence[str], held_out_count: int, max_steps: int, rng: np.random.Generator
    ) -> None:
        self.ngram_hashes = np.unique(hash_ngrams(texts[held_out_count:])[1])
        ones = np.ones((len(texts), 1), np.float32)
        self.counts = sparse.hstack(
            [count_ngrams(texts, HashIndex(self.ngram_hashes)), ones], "csr"
        )
        table = rng.random((len(self.ngram_hashes) + 1, EMBEDDING_SIZE), np.float32)
        table -= 0.5
        table *= 2 * INITIAL_BOUND
        table[-1] = 0
        self.adam = DenseAdam(table, LEARNING_RATE, max_steps)

    def encode_first(self, text_count: int) -> Floats:
        batches = (
            self.counts[r[0] : r[-1] + 1] for r in iter_chunks(range(text_count), ENCODE_BATCH_SIZE)
        )
        return np.vstack([encode_for_training(self.adam, counts)[0] for counts in batches])

    def export(self) -> CharagramEncoder:
        table = self.adam.export_table()
        return CharagramEncoder(self.ngram_hashes, table[:-1], table[-1].astype(np.float32))


def compute_recalls(queries: Floats, titles: Floats) -> tuple[float, float]:
    """Return recall@30 and recall@1, where title i is correct for query i."""
    scores = queries @ titles.T
    better_counts = (scores > scores.diagonal()[:, None]).sum(axis=1)
    return float(np.mean(better_counts < MAX_CANDIDATES)), float(np.mean(better_counts == 0))


def count_held_out(pair_count: int) -> int:
    """Return how many of `pair_count` pairs are held out to measure recall."""
    return min(MAX_HELD_OUT_PAIRS, max(pair_count // HELD_OUT_DIVISOR, 1))


def measure_recall(
    source: CharagramEncoder,
    english: CharagramEncoder,
    pairs: Sequence[tuple[str, str]],
    label: str,
) -> Record:
    """Rank the held-out `pairs`, which come first, among the English titles of all of them."""
    names, titles = zip(*pairs, strict=True)
    vectors = np.vstack([english(chunk) for chunk in iter_chunks(titles, VALIDATION_TITLES)])
    count = count_held_out(len(pairs))
    at_30, at_1 = (round(recall, 3) for recall in compute_recalls(source(names[:count]), vectors))
    logger.info(
        f"{label}: name retriever recall@1 {at_1}, recall@30 {at_30} on {count} held-out pairs"
    )
    return {"pairs": len(pairs), "held_out": count, "recall_at_1": at_1, "recall_at_30": at_30}


def train_charagram(
    pairs: Sequence[tuple[str, str]], label: str = "charagram", seed: int = 1
) -> Charagram:
    """Train on (name, English title) `pairs`, keeping the weights with the best held-out recall."""
    rng, pairs = np.random.default_rng(seed), list(dict.fromkeys(pairs))
    if len(pairs) < MIN_PAIRS:
        raise InputError(
            f"training a retriever needs at least {MIN_PAIRS} name pairs, and there are "
            f"{len(pairs)}. Add more, or use --method wikimen, which needs no training."
        )
    pairs = [pairs[i] for i in rng.permutation(len(pairs))[:MAX_PAIRS]]
    training_rows = np.arange(held_out_count := count_held_out(len(pairs)), len(pairs))
    batch_count = math.ceil(len(training_rows) / BATCH_SIZE)
    epochs_per_validation = math.ceil(MIN_STEPS_PER_VALIDATION / batch_count)
    max_steps = MAX_VALIDATIONS * epochs_per_validation * batch_count
    sides = zip(*pairs, strict=True)
    source, english = (_TrainableEncoder(texts, held_out_count, max_steps, rng) for texts in sides)

    best_recalls, best_validation, start_time = (-1.0, -1.0), 0, time.perf_counter()
    for validation in range(1, MAX_VALIDATIONS + 1):
        for _ in range(epochs_per_validation):
            for batch in np.array_split(rng.permutation(training_rows), batch_count):
                names, update_names = encode_for_training(source.adam, source.counts[batch])
                titles, update_titles = encode_for_training(english.adam, english.counts[batch])
                gradient = compute_hinge_gradient(titles @ names.T)
                update_names(gradient.T @ titles)
                update_titles(gradient @ names)
        titles = english.encode_first(min(VALIDATION_TITLES, len(pairs)))
        if (recalls := compute_recalls(source.encode_first(held_out_count), titles)) > best_recalls:
            best_recalls, best_validation = recalls, validation
            encoders = source.export(), english.export()
        seconds = (time.perf_counter() - start_time) / validation * (MAX_VALIDATIONS - validation)
        epoch = validation * epochs_per_validation
        logger.info(
            f"{label}: epoch {epoch}, recall@30 {recalls[0]:.3f}, at most {seconds:.0f} s left"
        )
        if validation - best_validation >= EARLY_STOPPING_VALIDATIONS:
            break
    return Charagram(*encoders, measure_recall(*encoders, pairs, label))
