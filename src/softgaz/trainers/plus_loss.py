"""The loss of a CRF whose transition scores are the same at every token."""

from itertools import zip_longest

import numpy as np

from softgaz.backend import Expression, dy
from softgaz.batches import Batch
from softgaz.crf import LabelScheme
from softgaz.crf_loss import encode_transitions
from softgaz.utils.indexing import Indices

INVALID_TRANSITION_SCORE = -30.0  # added to a label pair that BIOES forbids


def compute_shared_crf_loss(
    emissions: Expression, transitions: Expression, gold: Indices, batch: Batch, labels: LabelScheme
) -> Expression:
    """Return the negative log likelihood of `gold`. Each step of the recursion is one product."""
    size, penalties = labels.size, np.where(labels.can_follow, 0.0, INVALID_TRANSITION_SCORE)
    transitions = transitions + dy.inputTensor(penalties.ravel())
    gold_counts = np.bincount(encode_transitions(gold, batch, labels), minlength=penalties.size)
    gold_score = dy.dot_product(transitions, dy.inputTensor(gold_counts))
    gold_score -= dy.sum_batches(dy.pickneglogsoftmax_batch(emissions, gold.tolist()))

    potentials = dy.transpose(
        dy.reshape(dy.exp(transitions), (size + 1, size))
    )  # (label, previous)
    step_potentials = dy.select_cols(potentials, list(range(size)))
    probabilities, ones = dy.softmax(emissions), dy.ones((size, size))
    incoming, totals = dy.pick(potentials, labels.start_index, 1), []
    for tokens, next_count in zip_longest(batch.forward_steps, map(len, batch.forward_steps[1:])):
        alpha = dy.cmult(dy.pick_batch_elems(probabilities, tokens.tolist()), incoming)
        totals.append(ones * alpha)  # the sum, in every row
        if next_count:
            incoming = step_potentials * dy.cdiv(alpha, totals[-1])
            if next_count < len(tokens):
                incoming = dy.pick_batch_elems(incoming, list(range(next_count)))
    return dy.sum_batches(dy.log(dy.pick(dy.concatenate_to_batch(totals), 0))) - gold_score
