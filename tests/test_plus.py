"""The `plus` network, in DyNet for training and in NumPy for inference."""

from dataclasses import replace

import numpy as np
import pytest

from softgaz.batches import Batch, Example
from softgaz.corpus import decode_tags
from softgaz.crf import predict_tags
from softgaz.plus.settings import PlusSettings
from softgaz.trainers.augment import swap_mentions
from softgaz.trainers.plus_network import PlusNetwork
from softgaz.trainers.stages import Stage, StageData, run_stages
from softgaz.training import fit_network
from support import check_gradients, make_examples

SMALL_SETTINGS = PlusSettings(embedding_size=5, feature_size=4, hidden_size=6, epochs=2)


def make_stage_data(data):
    return StageData(data, data, [f"top1/{i}" for i in range(data[0].features.shape[1])])


def test_plus_gradients_match_finite_differences():
    data = make_examples(3)
    network = PlusNetwork.from_training_data(SMALL_SETTINGS, make_stage_data(data), None)
    network.train_epochs(make_stage_data(data)).send(None)
    check_gradients(network, Batch.from_examples(data))


@pytest.mark.parametrize("columns", [0, 3])
def test_plus_scores_are_independent_of_batch(columns):
    data = make_examples(columns, range(1, 12))
    model, _ = run_stages([Stage(SMALL_SETTINGS, make_stage_data(data))])
    batch = Batch.from_examples(data)
    single = np.vstack(
        [model.compute_scores(Batch.from_examples([e])).sum_terms() for e in data[::-1]]
    )
    np.testing.assert_allclose(model.compute_scores(batch).sum_terms(), single, atol=1e-5)


def test_plus_tags_unseen_word_by_suffix_or_features():
    def make_example(word, entity_type, value=0.0):
        mentions = decode_tags(["O", f"B-{entity_type}" if entity_type else "O"])
        return Example(["in", word], np.array([[0], [value]], np.float32), mentions)

    stems = [a + b + c for a in "bdkm" for b in "aeio" for c in "lnr"]
    data = [
        make_example(s + end, *rest)
        for s in stems
        for end, *rest in (("pura", "LOC"), ("ing", ""), ("ning", "PER", 1))
    ]
    model, _ = run_stages([Stage(PlusSettings(epochs=10), make_stage_data(data))])
    new = [make_example("zuxpura", ""), make_example("zuxing", ""), make_example("zuxing", "", 1)]
    assert [tags[1] for tags in predict_tags(model, new)] == ["B-LOC", "O", "B-PER"]


def test_swap_mentions_keeps_context_types_and_features():
    data = [
        Example(e.tokens, np.array([[len(t)] for t in e.tokens], np.float32), e.mentions)
        for e in make_examples(0, [7] * 20)
    ]
    names = {(m.type, *e.tokens[m.start : m.end]) for e in data for m in e.mentions}

    def get_context(e):
        inside = {i for m in e.mentions for i in range(m.start, m.end)}
        return [t for i, t in enumerate(e.tokens) if i not in inside], [m.type for m in e.mentions]

    swapped = swap_mentions(data, 1, np.random.default_rng(0))
    assert list(map(get_context, swapped)) == list(map(get_context, data))
    assert [e.tokens for e in swapped] != [e.tokens for e in data]
    for e in swapped:
        assert e.features[:, 0].tolist() == list(map(len, e.tokens))
        assert {(m.type, *e.tokens[m.start : m.end]) for m in e.mentions} <= names


@pytest.mark.parametrize("heads", [("linear", "bilstm"), ("linear",), ("bilstm",)])
@pytest.mark.parametrize("columns", [0, 3])
def test_numpy_scores_equal_dynet_scores(heads, columns):
    data = make_stage_data(make_examples(columns, range(1, 12)))
    network = PlusNetwork.from_training_data(replace(SMALL_SETTINGS, heads=heads), data)
    fit_network(network, data)
    expected = network.compute_scores(batch := Batch.from_examples(data.training)).sum_terms()
    assert expected.std() > 0.01
    np.testing.assert_allclose(
        network.export_model().compute_scores(batch).sum_terms(), expected, atol=1e-4
    )
