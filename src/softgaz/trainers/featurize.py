"""From sentences to the examples that a network trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from softgaz.batches import Example, attach_vectors, build_examples
from softgaz.corpus import Sentence, Sentences, compute_offsets
from softgaz.encoders.encoder import TransformerEncoder
from softgaz.features import FeatureMatrix
from softgaz.gazetteer import Gazetteer
from softgaz.registry import FAMILY_SETS
from softgaz.storage.schema import Record
from softgaz.trainers.datasets import TrainingCorpora
from softgaz.trainers.stages import FeaturizedCorpora
from softgaz.utils.errors import InputError
from softgaz.utils.progress import iter_chunks

FEATURIZED_BATCH_SENTENCES = 2000


def _split_like[T](items: Sequence[T], parts: Sequence[Sequence[object]]) -> list[Sequence[T]]:
    remaining = iter(items)
    return [list(islice(remaining, len(part))) for part in parts]


@dataclass(frozen=True)
class ExampleBuilder:
    """Computes the features of the set `families`."""

    gazetteer: Gazetteer | None
    families: str = "plus"

    def _compute_features(self, tokens: Sentences) -> FeatureMatrix:
        """Batching keeps only the selected families in memory for a large corpus."""
        if self.gazetteer is None:
            return FeatureMatrix.empty(tokens)
        empty = self.gazetteer.features([]).select_families(FAMILY_SETS[self.families])
        if not empty.columns:
            method = self.gazetteer.method
            raise InputError(f"a {method} gazetteer has no features of --families {self.families}")
        batches = iter_chunks(tokens, FEATURIZED_BATCH_SENTENCES, "features")
        parts = [self.gazetteer.features(batch, columns=empty.columns).values for batch in batches]
        return FeatureMatrix(
            np.concatenate([empty.values, *parts]), compute_offsets(tokens), empty.columns
        )

    def build_examples(
        self, *parts: Sequence[Sentence]
    ) -> tuple[list[Sequence[Example]], list[str]]:
        """Return the examples of each of `parts`, and the names of their features."""
        sentences = list(chain(*parts))
        matrix = self._compute_features([sentence.tokens for sentence in sentences])
        return _split_like(build_examples(sentences, matrix), parts), matrix.columns


def encode_examples(
    encoder: TransformerEncoder, path: Path | None, *parts: Sequence[Example]
) -> list[Sequence[Example]]:
    """Return each of `parts` with the vectors of `encoder`, which are stored at any `path`."""
    examples = list(chain(*parts))
    tokens = [example.tokens for example in examples]
    encoded = attach_vectors(examples, encoder.encode_corpus(tokens, path)) if examples else []
    return _split_like(encoded, parts)


def featurize_corpora(
    corpora: TrainingCorpora,
    raw_indices: Sequence[int],
    pseudo_labeled: Sequence[Sentence],
    rehearsal: Sequence[Sentence],
    builder: ExampleBuilder,
) -> FeaturizedCorpora:
    """Featurize `corpora`. Raw sentences outside `raw_indices` only add to the word counts."""
    sample = [Sentence(tuple(corpora.raw[index])) for index in raw_indices]
    rest = [corpora.raw[i] for i in sorted({*range(len(corpora.raw))} - {*raw_indices})]
    parts = (corpora.dev, corpora.training, pseudo_labeled, rehearsal, sample, corpora.open_corpus)
    (dev, training, labeled, synthetic, raw, open_corpus, *auxiliary), columns = (
        builder.build_examples(*parts, *corpora.auxiliary)
    )
    featurized = FeaturizedCorpora(training, dev, columns, raw, () if labeled else rest, labeled)
    return replace(featurized, auxiliary=auxiliary, open_corpus=open_corpus, rehearsal=synthetic)


def encode_corpora(
    corpora: FeaturizedCorpora, encoder: TransformerEncoder, path: Path, *, with_raw: bool
) -> FeaturizedCorpora:
    """Add vectors to every example that has labels, and to the raw ones if `with_raw` is set."""
    names = ["training", "validation", "pseudo_labeled", "open_corpus", "rehearsal"]
    names += ["raw"] * with_raw
    parts = encode_examples(
        encoder, path, *(getattr(corpora, name) for name in names), *corpora.auxiliary
    )
    encoded: Record = dict(zip(names, parts, strict=False))
    return replace(corpora, **encoded, auxiliary=parts[len(names) :])
