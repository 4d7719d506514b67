"""The code-mixed tagger: training it, tagging with it, and storing it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from codemixed.model import SPECIAL_ROW_COUNT, WindowInputs, WindowNetwork
from codemixed.settings import WindowSettings
from codemixed.vectors import EmbeddingTable, Vectors
from softgaz.corpus import Mention, Sentence, Sentences, compute_offsets, decode_tags, encode_iob2
from softgaz.entities import TaggedChunk
from softgaz.score import score_mentions
from softgaz.settings import StoppingRule
from softgaz.storage.arrays import validate_parameter
from softgaz.storage.manifest import wrap_load_errors
from softgaz.storage.schema import deserialize, serialize
from softgaz.text.passages import Passage
from softgaz.text.tokenizer import Tokenizer
from softgaz.training import EpochCallback, EpochResult, train_with_early_stopping

WINDOW_MODEL_FORMAT = "codemixed-model"


@dataclass(frozen=True)
class WindowTagger:
    """Implements `EntityPredictor`. A tweet is read as one sentence, and there is no KB."""

    network: WindowNetwork
    tokenizer: Tokenizer = field(default_factory=lambda: Tokenizer(version=1))  # whole hashtags
    is_multithreaded: bool = False

    @classmethod
    def from_training_data(
        cls, settings: WindowSettings, vectors: Vectors, training: Sequence[Sentence]
    ) -> WindowTagger:
        """Build an untrained tagger for the tags of `training`."""
        return cls(
            WindowNetwork(settings, vectors, sorted({tag for s in training for tag in s.tags}))
        )

    def fit(
        self, training: Sequence[Sentence], validation: Sequence[Sentence], on_epoch: EpochCallback
    ) -> list[EpochResult]:
        """Train for all the epochs, and keep the one that scores best on `validation`."""
        network, tokens = self.network, [sentence.tokens for sentence in validation]
        labels = np.array(
            [network.tags.index(tag) for sentence in training for tag in sentence.tags]
        )
        reports = network.train_epochs(network.build_inputs([s.tokens for s in training]), labels)
        inputs, gold = network.build_inputs(tokens), [sentence.mentions for sentence in validation]

        def validate() -> float:
            return float(score_mentions(gold, self._predict(tokens, inputs))["f1"])

        rule = StoppingRule(network.settings.epochs)
        return train_with_early_stopping(network.store, reports, validate, rule, on_epoch)

    def _predict(
        self, sentences: Sentences, inputs: WindowInputs | None = None
    ) -> Iterator[dict[Mention, float]]:
        """A mention's confidence is the product of its tags' probabilities."""
        probabilities = np.zeros((0, len(self.network.tags)), np.float32)
        if any(sentences):
            probabilities = self.network.predict_probabilities(
                inputs or self.network.build_inputs(sentences)
            )
        for start, end in pairwise(compute_offsets(sentences)):
            rows = probabilities[start:end]
            mentions = decode_tags([self.network.tags[i] for i in rows.argmax(axis=1).tolist()])
            yield {m: float(rows[m.start : m.end].max(axis=1).prod()) for m in mentions}

    def tag(self, sentences: Sentences) -> list[list[str]]:
        """Return the IOB2 tags of tokenized tweets."""
        return list(map(encode_iob2, self._predict(sentences), map(len, sentences), strict=True))

    def predict_mentions(
        self, passages: Sequence[Passage], *, with_confidence: bool
    ) -> list[dict[Mention, float]]:
        """Return each passage's mentions, with their confidences."""
        return list(self._predict([p.tokens.texts for p in passages]))

    def link_entities(self, chunks: list[TaggedChunk]) -> list[TaggedChunk]:
        """Return `chunks` unchanged."""
        return chunks

    def save(self, directory: Path) -> None:
        """Create `directory` and write the model. The tuned vectors replace the pretrained ones."""
        network, values = self.network, self.network.store.checkpoint.copy()
        tables = dict(network.vectors.tables)
        for name, table in network.lexical_tables.items():
            values[name], tuned = np.split(values[name], [SPECIAL_ROW_COUNT])
            tables[name] = EmbeddingTable(table.items, tuned)
        record = {"settings": serialize(network.settings), "tags": network.tags}
        arrays = {f"network.{name}": array for name, array in values.items()}
        Vectors(tables, network.vectors.transliterator).save(
            directory, WINDOW_MODEL_FORMAT, record, **arrays
        )

    @classmethod
    def load(cls, directory: Path) -> WindowTagger:
        """Read what `save` wrote."""
        vectors, manifest, arrays = Vectors.load(directory, WINDOW_MODEL_FORMAT)
        with wrap_load_errors(directory, WINDOW_MODEL_FORMAT):
            network = WindowNetwork(
                deserialize(WindowSettings, manifest["settings"]), vectors, manifest["tags"]
            )
            values = {name.removeprefix("network."): array for name, array in arrays.items()}
            for name, table in network.lexical_tables.items():
                values[name] = np.vstack([values[name], table.values], dtype=np.float32)
            for name, parameter in network.store.by_name.items():
                validate_parameter(name, values[name], parameter.shape())
        network.store.set_values(values)
        return cls(network)
