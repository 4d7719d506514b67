"""The CRF of section 4: its labels, and inference over valid label sequences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from softgaz.batches import (
    MAX_FEATURIZED_TOKENS,
    Batch,
    Example,
    iter_inference_batches,
)
from softgaz.corpus import Mention, encode_bioes, encode_iob2
from softgaz.settings import RecipeSettings
from softgaz.storage.arrays import Parameters
from softgaz.utils.indexing import (
    Floats,
    Indices,
    Mask,
    build_index,
    concatenate_ranges,
    invert_permutation,
)
from softgaz.utils.locks import GLOBAL_LOCK
from softgaz.vocabulary import Vocabulary

MIN_LOG_POTENTIAL = -300  # relative to the best, which avoids underflow
MIN_TOTAL_WEIGHT = 1e-300

type Probabilities = NDArray[np.float64]


class LabelScheme:
    """The labels of `types` in the BIO or BIOES `scheme`, and their valid transitions."""

    def __init__(self, types: Sequence[str], scheme: str) -> None:
        prefixes = scheme.replace("O", "")
        self.names = ["O", *(f"{prefix}-{name}" for name in types for prefix in prefixes)]
        self.index = build_index(self.names)
        self.size = self.start_index = len(self.names)
        self.encode_tags = encode_iob2 if scheme == "BIO" else encode_bioes
        self.can_start = np.array([name[0] in "OBS" for name in self.names])
        self.can_end = np.array([scheme == "BIO" or name[0] in "OES" for name in self.names])
        previous_names = (*self.names, "O")
        continues = [
            [name[0] in "IE" and p[0] in "BI" and name[1:] == p[1:] for p in previous_names]
            for name in self.names
        ]
        self.can_follow = continues | np.outer(self.can_start, [*self.can_end, True])

    def encode(self, mentions: Sequence[Mention], length: int) -> list[int]:
        """Return the label ids of a sentence of `length` tokens."""
        return [self.index[tag] for tag in self.encode_tags(mentions, length)]

    def encode_batch(self, batch: Batch) -> Indices:
        """Return the gold label id of every token of `batch`."""
        return np.concatenate(
            list(map(self.encode, batch.mentions, batch.lengths.tolist(), strict=True))
        )

    def find_spans(self, path: Indices) -> tuple[Indices, Indices]:
        """Return the starts and the ends of the mentions in a valid `path` of label ids."""
        bounds = np.append(np.flatnonzero(self.can_start[path]), len(path))
        entity_segments = np.flatnonzero(path[bounds[:-1]])
        return bounds[entity_segments], bounds[entity_segments + 1]

    def decode(self, path: Indices, batch: Batch) -> list[list[Mention]]:
        """Return each sentence's mentions, from a valid label id for every token of `batch`."""
        spans = PredictedSpans.from_path(path, np.ones(len(path)), self)
        return list(map(list, spans.group_mentions(batch.text.offsets)))


class PredictedSpans(NamedTuple):
    """Mentions in text order, by their indices among the tokens of many sentences."""

    starts: Indices
    ends: Indices
    types: NDArray[np.object_]
    probabilities: Probabilities

    @classmethod
    def from_path(
        cls, path: Indices, probabilities: Probabilities, labels: LabelScheme
    ) -> PredictedSpans:
        """Read a valid `path` of label ids. A mention's probability is at its first token."""
        starts, ends = labels.find_spans(path)
        types = np.array([name[2:] for name in labels.names], object)
        return cls(starts, ends, types[path[starts]], probabilities[starts])

    def exclude_tokens(self, is_excluded: Mask) -> PredictedSpans:
        """Return the parts of the mentions between the excluded tokens."""
        lengths = self.ends - self.starts
        tokens = concatenate_ranges(self.starts, lengths)
        owners = np.repeat(np.arange(len(lengths)), lengths)[~is_excluded[tokens]]
        tokens = tokens[~is_excluded[tokens]]
        is_first = (np.diff(tokens, prepend=-2) > 1) | (np.diff(owners, prepend=-1) > 0)
        ends, owners = tokens[np.roll(is_first, -1)] + 1, owners[is_first]
        return PredictedSpans(
            tokens[is_first], ends, self.types[owners], self.probabilities[owners]
        )

    def group_mentions(self, offsets: Indices) -> list[dict[Mention, float]]:
        """Return the mentions from each of `offsets` to the next, with indices from that offset."""
        bounds = np.searchsorted(self.starts, offsets)
        shifts = np.repeat(offsets[:-1], np.diff(bounds))
        columns = (self.starts - shifts).tolist(), (self.ends - shifts).tolist(), self.types
        pairs = zip(map(Mention, *columns, strict=True), self.probabilities.tolist(), strict=True)
        return [dict(islice(pairs, count)) for count in np.diff(bounds).tolist()]


class CrfScores(NamedTuple):
    """A label after a previous one scores its emission plus the transition between them.

    The last previous label is the start of the sentence. In the paper's model each token has its
    own transitions. In `plus` all share one matrix, which is never copied for each token.
    """

    emissions: Floats  # (tokens, labels)
    transitions: Floats  # (tokens or 1, labels, labels + 1)

    @classmethod
    def from_transitions(cls, transitions: Floats) -> CrfScores:
        """Return the scores of a model that has no emissions."""
        return cls(np.zeros(transitions.shape[:2], np.float32), transitions)

    def sum_terms(self) -> Floats:
        """Return the (tokens, labels, labels + 1) totals."""
        return self.emissions[:, :, None] + self.transitions


class CrfScorer(Protocol):
    """A network, as decoding uses it."""

    labels: LabelScheme
    max_batch_tokens: int  # that `compute_scores` should be given

    def compute_scores(self, batch: Batch) -> CrfScores:
        """Return the CRF scores of `batch`."""


class Model(CrfScorer, Protocol):
    """A trained network, which can be stored. Its class also has `from_parameters`."""

    columns: Sequence[str]  # the names of its gazetteer features

    @property
    def settings(self) -> RecipeSettings:
        """The hyperparameters."""

    @property
    def vocabulary(self) -> Vocabulary:
        """The words and entity types."""

    @property
    def parameters(self) -> Parameters:
        """The arrays to store."""


def _select_tokens[T: np.generic](transitions: NDArray[T], tokens: Indices | slice) -> NDArray[T]:
    return transitions if len(transitions) == 1 else transitions[tokens]


def _pair_steps(steps: Sequence[slice]) -> list[tuple[slice, slice]]:
    """Return each step but the first, after the range of its tokens' predecessors."""
    return [(slice(a.start, a.start + b.stop - b.start), b) for a, b in pairwise(steps)]


def decode_viterbi(scores: CrfScores, batch: Batch, labels: LabelScheme) -> Indices:
    """Return each token's label id on its sentence's best valid path."""
    order, _, steps = batch.step_order  # all the arrays below are in this order
    penalties = np.where(labels.can_follow, 0, -np.inf).astype(np.float32)
    transitions = _select_tokens(scores.transitions, order) + penalties
    pairs, step_pairs = transitions[:, :, : labels.size], _pair_steps(steps)
    best = scores.emissions.take(order, axis=0).T.copy()  # of a path that ends in each label
    best[:, steps[0]] += _select_tokens(transitions, steps[0])[:, :, labels.start_index].T
    for previous, step in step_pairs:
        # In the order (previous label, label, sentence), both operations run over long rows.
        totals = np.add(_select_tokens(pairs, step).T, best[:, None, previous], order="C")
        best[:, step] += np.maximum.reduce(totals)

    positions, best = invert_permutation(order), best.T
    path, last_tokens = np.empty(len(order), np.int64), positions[batch.ends - 1]
    path[last_tokens] = np.where(labels.can_end, best[last_tokens], -np.inf).argmax(axis=1)
    rows, offsets = pairs.reshape(-1, labels.size), np.arange(len(order)) % len(pairs) * labels.size
    for previous, step in reversed(step_pairs):
        incoming = rows.take(offsets[step] + path[step], axis=0)
        incoming += best[previous]
        incoming.argmax(axis=1, out=path[previous])
    return path[positions]


def _exponentiate(relative_scores: Floats) -> Probabilities:
    """Only single precision is vectorized, and its range suffices for a fourth root."""
    roots = np.exp(np.maximum(relative_scores, MIN_LOG_POTENTIAL) / 4).astype(np.float64)
    return np.asarray(np.square(np.square(roots, out=roots), out=roots))


def _multiply_rows(rows: Probabilities, matrices: Probabilities) -> Probabilities:
    return rows @ matrices[0] if len(matrices) == 1 else np.asarray(np.vecmat(rows, matrices))


class Posteriors:
    """The probabilities of each token's labels given its sentence, by forward-backward."""

    def __init__(self, scores: CrfScores, batch: Batch, labels: LabelScheme) -> None:
        self.batch, self.labels = batch, labels
        valid = np.where(labels.can_follow, scores.transitions, -np.inf)
        potentials = _exponentiate(valid - valid.max((1, 2), keepdims=True)) * labels.can_follow
        order, _, steps = batch.step_order  # of the rows of the private arrays
        self._positions, self._potentials = (
            invert_permutation(order),
            _select_tokens(potentials, order),
        )
        pairs, step_pairs = self._potentials[:, :, : labels.size].copy(), _pair_steps(steps)
        emissions = scores.emissions.take(order, axis=0)
        weights = _exponentiate(emissions - emissions.T.copy().max(axis=0)[:, None])
        weights[self._positions[batch.ends - 1]] *= labels.can_end
        totals, ones = np.ones_like(weights), np.ones((labels.size, 1))  # after each previous label
        for previous, step in reversed(step_pairs):
            totals[step] = total = _multiply_rows(weights[step], _select_tokens(pairs, step))
            total /= total @ ones
            weights[previous] *= total
        self._weights = weights  # of each label's emission and all that follows it

        self._marginals = marginals = np.maximum(totals, MIN_TOTAL_WEIGHT, out=totals)
        marginals[steps[0]] = self.compute_conditionals(order[steps[0]], labels.start_index)
        for previous, step in step_pairs:
            shares = marginals[previous] / totals[step]
            forward = _multiply_rows(shares, _select_tokens(pairs, step).mT)
            np.multiply(forward, weights[step], out=marginals[step])

    def get_marginals(self, tokens: Indices) -> Probabilities:
        """Return P(label) at each of `tokens`."""
        return self._marginals.take(self._positions[tokens], axis=0)

    def compute_conditionals(self, tokens: Indices, previous: Indices | int) -> Probabilities:
        """Return P(label | `previous` label) at each of `tokens`."""
        positions = self._positions[tokens]
        rows = self._potentials[positions % len(self._potentials), :, previous]
        rows *= self._weights.take(positions, axis=0)
        return np.asarray(rows / np.maximum(rows.sum(axis=1, keepdims=True), MIN_TOTAL_WEIGHT))

    def compute_mention_probabilities(self, path: Indices) -> Probabilities:
        """Return the probability of each mention in `path`, with exactly its span and type."""
        (starts, ends), can_start = self.labels.find_spans(path), self.labels.can_start
        inner, factors = np.flatnonzero(~can_start[path]), np.ones(len(path))
        factors[starts] = self.get_marginals(starts)[np.arange(len(starts)), path[starts]]
        factors[inner] = self.compute_conditionals(inner, path[inner - 1])[
            np.arange(len(inner)), path[inner]
        ]
        following = ends[~np.isin(ends, self.batch.ends)]
        factors[following - 1] *= (
            self.compute_conditionals(following, path[following - 1]) @ can_start
        )
        return np.minimum(np.multiply.reduceat(factors, starts), 1)


def _compute_scores(scorer: CrfScorer, batch: Batch) -> CrfScores:
    with GLOBAL_LOCK:
        return scorer.compute_scores(batch)


def iter_scores(
    scorer: CrfScorer, examples: Sequence[Example]
) -> Iterator[tuple[list[int], Batch, CrfScores]]:
    """Yield each batch of the nonempty `examples`, with their indices and their CRF scores."""
    for indices, batch in iter_inference_batches(examples):
        yield indices, batch, _compute_scores(scorer, batch)


def predict_spans(scorer: CrfScorer, batch: Batch, *, with_confidence: bool) -> PredictedSpans:
    """Return the mentions of `batch`, with their probabilities if `with_confidence`, or else 1."""
    labels = scorer.labels
    path, probabilities = np.empty(batch.token_count, np.int64), np.ones(batch.token_count)
    for tokens, part in batch.split(scorer.max_batch_tokens):
        scores = _compute_scores(scorer, part)
        path[tokens] = part_path = decode_viterbi(scores, part, labels)
        if with_confidence:
            posteriors, starts = Posteriors(scores, part, labels), labels.find_spans(part_path)[0]
            probabilities[tokens[starts]] = posteriors.compute_mention_probabilities(part_path)
    return PredictedSpans.from_path(path, probabilities, labels)


def predict_mentions(
    scorer: CrfScorer, examples: Sequence[Example], *, with_confidence: bool = False
) -> list[dict[Mention, float]]:
    """Return each example's mentions, with their probabilities if `with_confidence`, or else 1."""
    results: list[dict[Mention, float]] = [{} for _ in examples]
    for indices, batch in iter_inference_batches(examples, MAX_FEATURIZED_TOKENS):
        spans = predict_spans(scorer, batch, with_confidence=with_confidence)
        for index, mentions in zip(indices, spans.group_mentions(batch.text.offsets), strict=True):
            results[index] = mentions
    return results


def label_examples(scorer: CrfScorer, examples: Sequence[Example]) -> list[Example]:
    """Return `examples` with the predicted mentions in place of their own."""
    pairs = zip(examples, predict_mentions(scorer, examples), strict=True)
    return [replace(example, mentions=list(mentions)) for example, mentions in pairs]


def predict_tags(scorer: CrfScorer, examples: Sequence[Example]) -> list[list[str]]:
    """Return each example's IOB2 tags."""
    pairs = zip(predict_mentions(scorer, examples), examples, strict=True)
    return [encode_iob2(mentions, len(example.tokens)) for mentions, example in pairs]
