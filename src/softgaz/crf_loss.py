"""The CRF's negative log likelihood (section 4), in DyNet."""

from itertools import pairwise

import numpy as np

from softgaz.backend import Expression, dy
from softgaz.batches import Batch
from softgaz.crf import LabelScheme
from softgaz.utils.indexing import Indices


def _compute_logsumexp(x: Expression) -> Expression:
    """Reduce each column. This is several times as fast as DyNet's `logsumexp_dim`."""
    return dy.pick(x, 0) - dy.pick(dy.log_softmax(x), 0)


def broadcast_emissions(emissions: Expression, labels: LabelScheme) -> Expression:
    """Repeat each label's score in `emissions` for every previous label."""
    token_count, size = emissions.dim()[1], labels.size
    repeated = dy.ones((size + 1, 1)) * dy.reshape(emissions, (1, size * token_count), 1)
    return dy.reshape(repeated, (size * (size + 1),), token_count)


def encode_transitions(gold: Indices, batch: Batch, labels: LabelScheme) -> Indices:
    """Return each token's index among the labels x (labels + 1) transitions."""
    previous = np.roll(gold, 1)
    previous[batch.starts] = labels.start_index
    return gold * (labels.size + 1) + previous


def compute_crf_loss(scores: Expression, batch: Batch, labels: LabelScheme) -> Expression:
    """Return the loss summed over `batch`. `scores` has labels x (labels + 1) values per token."""
    size, steps = labels.size, [step.tolist() for step in batch.forward_steps]
    gold = encode_transitions(labels.encode_batch(batch), batch, labels)
    gold_score = dy.sum_batches(dy.pick_batch(scores, gold.tolist()))

    scores = dy.reshape(scores, (size + 1, size), len(gold))  # (previous, label): column-major
    pairs = dy.pick_range(scores, 0, size)
    ones = dy.ones((1, size))  # a product with it broadcasts faster than DyNet's addition does
    alpha, finished = dy.pick(dy.pick_batch_elems(scores, steps[0]), labels.start_index), []
    for previous, tokens in pairwise(steps):
        if len(tokens) < len(previous):
            finished.append(dy.pick_batch_elems(alpha, list(range(len(tokens), len(previous)))))
            alpha = dy.pick_batch_elems(alpha, list(range(len(tokens))))
        alpha = _compute_logsumexp(dy.pick_batch_elems(pairs, tokens) + alpha * ones)
    return (
        dy.sum_batches(_compute_logsumexp(dy.concatenate_to_batch([*finished, alpha]))) - gold_score
    )
