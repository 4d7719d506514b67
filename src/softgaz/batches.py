"""Examples, and minibatches without padding (section 4).

A batch concatenates its sentences' tokens. A recurrence takes the sentences longest first. At
step t only those longer than t are active, so it narrows as it goes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgaz.corpus import IndexedText, Mention, Sentence, compute_offsets
from softgaz.features import FeatureMatrix
from softgaz.utils.indexing import (
    Floats,
    Indices,
    accumulate_lengths,
    concatenate_ranges,
    measure_lengths,
)

INFERENCE_BATCH_TOKENS = 4000  # in one pass of a network
MAX_FEATURIZED_TOKENS = 120_000  # in memory at once
LENGTH_NOISE = (0.9, 1.1)  # factors on sentence lengths, so that buckets differ between epochs


class RowView(NamedTuple):
    """Some rows of a matrix that many sentences share, and that may be memory-mapped."""

    matrix: NDArray[Any]
    indices: Indices

    @classmethod
    def concatenate(cls, views: Sequence[RowView]) -> RowView:
        """Join `views` of one matrix."""
        return cls(views[0].matrix, np.concatenate([view.indices for view in views]))

    def gather(self) -> Floats:
        """Return a copy of the rows."""
        return np.asarray(self.matrix[self.indices], np.float32)


@dataclass(frozen=True)
class Example:
    """A featurized sentence. `features` has a row for each token, and possibly no columns."""

    tokens: Sequence[str]
    features: Floats
    mentions: Sequence[Mention] = ()
    vectors: RowView | None = None  # from a pretrained encoder, which only `plus` reads


@dataclass(frozen=True)
class TrainingData:
    """The examples on which one network is trained."""

    training: Sequence[Example]
    validation: Sequence[Example]  # selects the epoch; if empty, the last epoch is kept
    columns: Sequence[str]  # the names of the examples' features


def attach_vectors(examples: Sequence[Example], vectors: NDArray[Any]) -> list[Example]:
    """Return `examples` with their rows of `vectors`, which has one for each token."""
    bounds = pairwise(compute_offsets([example.tokens for example in examples]).tolist())
    return [replace(e, vectors=RowView(vectors, np.arange(*next(bounds)))) for e in examples]


def build_examples(
    sentences: Sequence[Sentence], matrix: FeatureMatrix, vectors: NDArray[Any] | None = None
) -> list[Example]:
    """Pair `sentences` with their rows of `matrix`, and of `vectors` if it is given."""
    examples = [Example(s.tokens, matrix[i], s.mentions) for i, s in enumerate(sentences)]
    return examples if vectors is None else attach_vectors(examples, vectors)


class StepOrder(NamedTuple):
    """The tokens of a batch in the order in which a recurrence reads them."""

    forward: Indices
    backward: Indices  # for a right-to-left recurrence
    steps: list[slice]  # of either array


def _group_by_length(lengths: Indices, max_tokens: int) -> Iterator[Indices]:
    """Yield the indices of the nonzero `lengths`, longest first, in groups of `max_tokens`."""
    order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    start, offsets = 0, accumulate_lengths(lengths[order])
    while start < len(order):
        end = max(int(offsets.searchsorted(offsets[start] + max_tokens, "right")) - 1, start + 1)
        yield order[start:end]
        start = end


class Batch:
    """Nonempty sentences, with a row of `features` and of any `vectors` for each token."""

    def __init__(
        self,
        text: IndexedText,
        features: Floats,
        vectors: RowView | None = None,
        mentions: Sequence[Sequence[Mention]] = (),
    ) -> None:
        self.text, self.features, self.vectors, self.mentions = text, features, vectors, mentions
        self.starts, self.ends = text.offsets[:-1], text.offsets[1:]  # token indices
        self.lengths, self.token_count = self.ends - self.starts, len(text.word_ids)

    @classmethod
    def from_examples(cls, examples: Sequence[Example]) -> Batch:
        """Concatenate `examples`, longest first."""
        examples = sorted(examples, key=lambda example: -len(example.tokens))
        views = [example.vectors for example in examples if example.vectors]
        return cls(
            IndexedText.from_sentences([example.tokens for example in examples]),
            np.concatenate([example.features for example in examples]),
            RowView.concatenate(views) if views else None,
            [example.mentions for example in examples],
        )

    def split(self, max_tokens: int) -> Iterator[tuple[Indices, Batch]]:
        """Yield batches of sentences of similar length, each with its token indices in this one."""
        if self.token_count <= max_tokens:
            yield np.arange(self.token_count), self
            return
        for indices in _group_by_length(self.lengths, max_tokens):
            tokens, text = self.text.select_sentences(indices)
            vectors = self.vectors and RowView(self.vectors.matrix, self.vectors.indices[tokens])
            yield tokens, Batch(text, self.features.take(tokens, axis=0), vectors)

    @cached_property
    def step_order(self) -> StepOrder:
        """The order of its tokens in a recurrence."""
        sizes = len(self.lengths) - np.cumsum(np.bincount(self.lengths))[:-1]  # of the steps
        ranks = concatenate_ranges(np.zeros_like(sizes), sizes)
        sentences = np.argsort(-self.lengths, kind="stable")[ranks]
        times = np.repeat(np.arange(len(sizes)), sizes)
        steps = list(starmap(slice, pairwise(accumulate_lengths(sizes).tolist())))
        return StepOrder(self.starts[sentences] + times, self.ends[sentences] - 1 - times, steps)

    @cached_property
    def forward_steps(self) -> list[Indices]:
        """The token indices that each step of a left-to-right recurrence reads."""
        return [self.step_order.forward[step] for step in self.step_order.steps]

    @cached_property
    def backward_steps(self) -> list[Indices]:
        """The token indices that each step of a right-to-left recurrence reads."""
        return [self.step_order.backward[step] for step in self.step_order.steps]


def make_training_batches(
    examples: Sequence[Example], size: int, rng: np.random.Generator, *, bucket: bool = True
) -> list[Batch]:
    """Return shuffled batches of `size` examples, bucketed by noisy length if `bucket` is set."""
    lengths = np.array([len(example.tokens) if bucket else 1 for example in examples])
    order = np.argsort(lengths * rng.uniform(*LENGTH_NOISE, len(examples)), kind="stable").tolist()
    starts = rng.permutation(np.arange(0, len(examples), size))
    return [
        Batch.from_examples([examples[i] for i in order[start : start + size]]) for start in starts
    ]


def iter_inference_batches(
    examples: Sequence[Example], max_tokens: int = INFERENCE_BATCH_TOKENS
) -> Iterator[tuple[list[int], Batch]]:
    """Yield large batches of the nonempty `examples`, each with the indices of its examples."""
    for indices in _group_by_length(measure_lengths([e.tokens for e in examples]), max_tokens):
        yield indices.tolist(), Batch.from_examples([examples[index] for index in indices])
