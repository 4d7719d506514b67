"""The CRF against an enumeration of every label sequence."""

from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp

from softgaz.backend import convert_to_batch, dy
from softgaz.batches import Batch, Example
from softgaz.corpus import decode_tags
from softgaz.crf import CrfScores, LabelScheme, Posteriors, decode_viterbi
from softgaz.crf_loss import compute_crf_loss
from softgaz.trainers.plus_loss import INVALID_TRANSITION_SCORE, compute_shared_crf_loss


def decode_path(path, labels):
    return decode_tags([labels.names[label] for label in path])


def is_valid(path, labels):
    return labels.encode(decode_path(path, labels), len(path)) == list(path)


def enumerate_paths(scores, labels):
    return {
        path: sum(scores[t, label, ((labels.size, *path))[t]] for t, label in enumerate(path))
        for path in product(range(labels.size), repeat=len(scores))
    }


@pytest.fixture(params=["BIO", "BIOES"])
def labels(request):
    return LabelScheme(["LOC", "PER"], request.param)


@pytest.fixture(params=range(6))
def case(request, labels):
    rng = np.random.default_rng(request.param)
    lengths = rng.integers(1, 5, size=rng.integers(1, 5))
    batch = Batch.from_examples(
        [
            Example(
                ["w"] * n, np.zeros((n, 0)), decode_path(rng.integers(labels.size, size=n), labels)
            )
            for n in lengths
        ]
    )
    scale = 40 if request.param == 5 else 2
    scores = rng.normal(0, scale, (lengths.sum(), labels.size, labels.size + 1)).astype(np.float32)
    return batch, scores, np.split(scores, batch.ends[:-1])


def test_crf_loss_equals_enumeration(case, labels):
    batch, scores, sentences = case
    expected = 0
    for mentions, sentence_scores in zip(batch.mentions, sentences, strict=True):
        paths = enumerate_paths(sentence_scores, labels)
        expected += (
            logsumexp(list(paths.values()))
            - paths[tuple(labels.encode(mentions, len(sentence_scores)))]
        )
    dy.renew_cg()
    loss = compute_crf_loss(convert_to_batch(scores.reshape(len(scores), -1)), batch, labels)
    assert loss.value() == pytest.approx(expected, rel=1e-5)


@pytest.fixture(params=["shared transitions", "transitions by token"])
def factored_case(request, case):
    batch, values, _ = case
    scores = CrfScores.from_transitions(values)
    if request.param == "shared transitions":
        scores = CrfScores(values[:, :, 1], values[:1])
    return batch, scores, np.split(scores.sum_terms(), batch.ends[:-1])


def test_viterbi_finds_best_valid_path(factored_case, labels):
    batch, scores, sentences = factored_case
    expected = [
        max((path for path in paths if is_valid(path, labels)), key=paths.get)
        for paths in (enumerate_paths(sentence_scores, labels) for sentence_scores in sentences)
    ]
    actual = decode_viterbi(scores, batch, labels)
    assert tuple(actual) == sum(expected, ())
    assert labels.decode(actual, batch) == [list(decode_path(path, labels)) for path in expected]


def test_shared_crf_loss_equals_crf_loss(case, labels):
    batch, scores, _ = case
    emissions, shared = scores[:, :, 0] / 4, scores[0] / 20
    dy.renew_cg()
    all_scores = (
        emissions[:, :, None] + shared + np.where(labels.can_follow, 0, INVALID_TRANSITION_SCORE)
    )
    expected = compute_crf_loss(
        convert_to_batch(all_scores.reshape(len(scores), -1)), batch, labels
    )
    actual = compute_shared_crf_loss(
        convert_to_batch(emissions),
        dy.inputTensor(shared.ravel()),
        labels.encode_batch(batch),
        batch,
        labels,
    )
    assert actual.value() == pytest.approx(expected.value(), rel=1e-4, abs=1e-4)


def test_mention_probability_equals_share_of_valid_paths(factored_case, labels):
    batch, scores, sentences = factored_case
    posteriors = Posteriors(scores, batch, labels)
    actual = iter(posteriors.compute_mention_probabilities(labels.encode_batch(batch)))
    for mentions, sentence_scores in zip(batch.mentions, sentences, strict=True):
        probabilities = [next(actual) for _ in mentions]
        paths = {
            path: score
            for path, score in enumerate_paths(sentence_scores.astype(float), labels).items()
            if is_valid(path, labels)
        }
        total = logsumexp(list(paths.values()))
        expected = [
            sum(
                np.exp(score - total)
                for path, score in paths.items()
                if mention in decode_path(path, labels)
            )
            for mention in mentions
        ]
        assert probabilities == pytest.approx(expected, abs=1e-5)
