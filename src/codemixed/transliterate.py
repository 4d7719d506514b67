"""Transliterating Roman words to Devanagari: a BiLSTM labels each letter with its characters."""

import math
import re
from collections import Counter
from collections.abc import Container, Sequence
from functools import partial
from itertools import product
from string import ascii_lowercase

import numpy as np

from codemixed.align import align_letters
from softgaz.backend import (
    Affine,
    Expression,
    ParameterStore,
    apply_dropout,
    convert_to_rows,
    dy,
    seed_dynet,
)
from softgaz.batches import Batch, Example, iter_inference_batches, make_training_batches
from softgaz.bilstm import BiLSTM
from softgaz.storage.arrays import Parameters
from softgaz.training import run_epochs
from softgaz.utils.indexing import Floats, build_index
from softgaz.utils.log import logger

ROMAN_WORD = re.compile("[a-z]{1,40}")
LETTER_SIZE, HIDDEN_SIZE = 32, 96
EPOCHS, BATCH_SIZE, LEARNING_RATE, DROPOUT = 4, 48, 0.01, 0.1
MIN_CHUNK_COUNT = 5
BEAM_SIZE = 16
MIN_CHUNK_LOG_PROBABILITY = math.log(0.01)
VOCABULARY_BONUS = 3.0  # added to the log probability of a spelling in the Hindi vocabulary


class Transliterator:
    """Its labels are the Devanagari `chunks`."""

    def __init__(self, chunks: Sequence[str], parameters: Parameters | None = None) -> None:
        self.chunks, self.store = list(chunks), ParameterStore(1, parameters)
        self.letters = self.store.add_table("letters", len(ascii_lowercase), LETTER_SIZE)
        self.bilstm = BiLSTM(self.store, HIDDEN_SIZE, LETTER_SIZE)
        self.output = Affine(self.store, "output", len(chunks), 2 * HIDDEN_SIZE)

    def _compute_logits(self, batch: Batch, dropout: float = 0.0) -> Expression:
        dy.renew_cg()
        x = dy.lookup_batch(
            self.letters, [ord(letter) - ord("a") for letter in batch.text.list_tokens()]
        )
        return self.output(apply_dropout(self.bilstm(x, batch), dropout))

    @classmethod
    def train(cls, pairs: Sequence[tuple[str, str]]) -> Transliterator:
        """Train on (Roman, Devanagari) `pairs`."""
        aligned = align_letters([pair for pair in pairs if ROMAN_WORD.fullmatch(pair[0])])
        counts = Counter(chunk for _, chunks in aligned for chunk in chunks)
        model = cls(sorted(chunk for chunk, count in counts.items() if count >= MIN_CHUNK_COUNT))
        index, rng = build_index(model.chunks), np.random.default_rng(1)
        examples = [  # each letter's label is its only feature
            Example(word, np.array([[index[chunk]] for chunk in chunks], np.float32))
            for word, chunks in aligned
            if set(chunks) <= index.keys()
        ]
        seed_dynet(1)

        def compute_loss(batch: Batch) -> Expression:
            labels = batch.features[:, 0].astype(int).tolist()
            losses = dy.pickneglogsoftmax_batch(model._compute_logits(batch, DROPOUT), labels)
            return dy.sum_batches(losses) / len(batch.lengths)

        optimizer = dy.AdamTrainer(model.store.collection)
        make_batches = partial(make_training_batches, examples, BATCH_SIZE, rng)
        reports = run_epochs(
            optimizer,
            EPOCHS,
            make_batches,
            compute_loss,
            lambda e: LEARNING_RATE * (1 - e / EPOCHS),
        )
        for epoch, _ in enumerate(reports, 1):
            logger.info(f"transliterator: epoch {epoch} of {EPOCHS}")
        return model

    def _decode_beam(self, log_probabilities: Floats, vocabulary: Container[str]) -> str:
        beam = {"": 0.0}
        for row in log_probabilities:
            labels = np.flatnonzero(row >= min(MIN_CHUNK_LOG_PROBABILITY, row.max())).tolist()
            extended: dict[str, float] = {}
            for (text, score), label in product(beam.items(), labels):
                longer = text + self.chunks[label]
                extended[longer] = max(score + float(row[label]), extended.get(longer, -math.inf))
            beam = dict(sorted(extended.items(), key=lambda item: -item[1])[:BEAM_SIZE])
        return max(
            beam, key=lambda text: beam[text] + (VOCABULARY_BONUS if text in vocabulary else 0)
        )

    def __call__(self, words: Sequence[str], vocabulary: Container[str]) -> list[str]:
        """Transliterate the lowercase Roman `words`, preferring `vocabulary`. Others are kept."""
        roman, spellings = sorted(set(filter(ROMAN_WORD.fullmatch, words))), {}
        examples = [Example(word, np.zeros((len(word), 0), np.float32)) for word in roman]
        for indices, batch in iter_inference_batches(examples):
            rows = convert_to_rows(dy.log_softmax(self._compute_logits(batch)))
            for index, word_rows in zip(indices, np.split(rows, batch.ends[:-1]), strict=True):
                spellings[roman[index]] = self._decode_beam(word_rows, vocabulary)
        return [spellings.get(word, word) for word in words]

    def measure_accuracy(
        self, pairs: Sequence[tuple[str, str]], vocabulary: Container[str]
    ) -> float:
        """Return the percentage of `pairs` whose Devanagari is reproduced exactly."""
        roman, expected = zip(*pairs, strict=True)
        return (
            100 * sum(map(str.__eq__, self(roman, vocabulary), expected, strict=True)) / len(pairs)
        )
