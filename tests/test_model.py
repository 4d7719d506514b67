"""The batched network against the reference network, and against finite differences."""

from dataclasses import replace

import numpy as np
import pytest

from softgaz.backend import ParameterStore, convert_to_batch, convert_to_rows, dy, seed_dynet
from softgaz.batches import Batch, Example, TrainingData, make_training_batches
from softgaz.bilstm import BiLSTM
from softgaz.corpus import decode_tags
from softgaz.crf import predict_tags
from softgaz.model import PaperNetwork, draw_unseen_vector
from softgaz.plus.settings import PlusSettings
from softgaz.settings import PaperSettings, StoppingRule
from softgaz.training import LossReport, fit_network, train_with_early_stopping
from softgaz.utils.errors import InputError
from softgaz.vocabulary import UNKNOWN_ID, mask_singletons
from study.bench.reference import ReferenceNetwork
from support import check_gradients, compute_gradients, make_examples

SMALL_SETTINGS = PaperSettings(
    word_size=6, char_size=4, filter_count=5, feature_size=7, hidden_size=8
)


def build_network(data, settings=SMALL_SETTINGS):
    columns = ["value"] * data[0].features.shape[1]
    return PaperNetwork.from_training_data(settings, TrainingData(data, (), columns))


@pytest.mark.parametrize(
    "columns, settings",
    [
        (4, SMALL_SETTINGS),
        (0, SMALL_SETTINGS),
        (18, PaperSettings()),
        (4, replace(SMALL_SETTINGS, autoencoder="sum")),
        (4, replace(SMALL_SETTINGS, autoencoder="released")),
        (4, replace(SMALL_SETTINGS, autoencoder="off")),
        (4, replace(SMALL_SETTINGS, features_to_lstm=False)),
        (4, replace(SMALL_SETTINGS, features_to_crf=False)),
    ],
)
@pytest.mark.parametrize("lengths", [(5, 1, 3, 5, 9, 2), (6,)])
def test_batched_loss_and_gradients_equal_reference(columns, settings, lengths):
    data = make_examples(columns, lengths)
    batched, reference = build_network(data, settings), build_network(data, settings)
    loss, actual = compute_gradients(batched, batched.compute_loss(Batch.from_examples(data)))
    reference_loss, expected = compute_gradients(
        reference, ReferenceNetwork(reference).compute_loss(data)
    )
    assert loss == pytest.approx(reference_loss, rel=1e-5)
    for name in expected:
        assert np.abs(expected[name]).max() > 0, name
        np.testing.assert_allclose(actual[name], expected[name], atol=3e-5, rtol=1e-3, err_msg=name)


def test_gradients_match_finite_differences():
    data = make_examples(4)
    check_gradients(build_network(data), Batch.from_examples(data))


def test_tags_are_independent_of_batch():
    data = make_examples(4, range(1, 30))
    network = build_network(data)
    all_at_once = predict_tags(network, data)
    assert all_at_once == [predict_tags(network, [example])[0] for example in data]
    assert all_at_once == ReferenceNetwork(network).predict_tags(data)
    assert len({tag for tags in all_at_once for tag in tags}) > 2


def test_training_batches_cover_each_sentence_once():
    data = make_examples(0, range(1, 48))
    batches = make_training_batches(data, 10, np.random.default_rng(0))
    assert sorted(length for batch in batches for length in batch.lengths) == list(range(1, 48))
    assert sorted(len(batch.lengths) for batch in batches) == [7, 10, 10, 10, 10]


def test_singletons_become_unknown_at_half_rate():
    words, counts = ["once", "twice"] * 2000, {"once": 1, "twice": 2}
    ids = np.reshape(
        mask_singletons(words, [1, 2] * 2000, counts, np.random.default_rng(0)), (-1, 2)
    )
    assert (ids == UNKNOWN_ID).mean(axis=0) == pytest.approx([0.5, 0], abs=0.03)


def test_fit_network_stops_early_and_restores_best_epoch():
    data = make_examples(4, [4] * 30)
    network = build_network(
        data,
        replace(
            SMALL_SETTINGS,
            epochs=60,
            learning_rate=0.1,
            validations_per_epoch=1,
            max_stale_epochs=3,
        ),
    )
    snapshots = []
    history = fit_network(
        network,
        TrainingData(data[:20], data[20:], ()),
        lambda _: snapshots.append(network.store.get_values()),
    )
    best = max(history, key=lambda epoch: epoch.f1)
    assert best.f1 > 0 and len(history) == best.number + 3
    for name, values in network.store.get_values().items():
        np.testing.assert_array_equal(values, snapshots[best.number - 1][name])


def test_lstm_dropout_mask_is_shared_over_time():
    """Each sentence keeps its masks over time, so a dropped input's weights get no gradient."""
    store, batch = ParameterStore(1), Batch.from_examples(make_examples(0, [12]))
    bilstm = BiLSTM(store, 40, 40)
    seed_dynet(1)
    dy.renew_cg()
    loss = dy.sum_batches(dy.sum_elems(bilstm(convert_to_batch(np.ones((12, 40))), batch, 0.5)))
    loss.value()
    loss.backward()
    dropped = [
        tuple(
            np.flatnonzero(~store.by_name[f"{direction}.cell.{part}"].grad_as_array().any(axis=0))
        )
        for direction in ("forward", "backward")
        for part in ("matrix", "state")
    ]
    assert len(set(dropped)) == 4 and all(10 < len(units) < 30 for units in dropped)


def test_validation_runs_five_times_per_epoch():
    data = make_examples(0, [3] * 100)
    reports = build_network(data, replace(SMALL_SETTINGS, epochs=2)).train_epochs(
        TrainingData(data, (), ())
    )
    assert [report.ends_epoch for report in reports] == [False, False, False, False, True] * 2


def test_non_finite_loss_raises_input_error():
    data = make_examples(4)
    data[0].features[0] = np.nan
    with pytest.raises(InputError, match="not finite"):
        fit_network(build_network(data), TrainingData(data, data, ()))


def test_word_dropout_applies_only_with_unknown_word():
    data = [
        Example([f"w{c}" for c in "abcdefgh"], np.zeros((8, 0), np.float32), decode_tags(["B-PER"]))
    ]
    for unknown_word in (False, True):
        network = build_network(
            data, replace(SMALL_SETTINGS, train_unknown_word=unknown_word, dropout=0)
        )
        _, actual = compute_gradients(
            network, network.compute_loss(Batch.from_examples(data), np.random.default_rng(0))
        )
        trained = actual["words"].any(axis=1)
        assert trained[UNKNOWN_ID] == unknown_word and trained[1:].all() != unknown_word


def test_unseen_word_vector_is_distinct_and_stable():
    network = build_network(make_examples(0))

    def embed_words(words):
        dy.renew_cg()
        return dict(
            zip(words, convert_to_rows(network._embed_words(words, None)).tolist(), strict=True)
        )

    all_at_once = embed_words(["Huye", "mu", "Musanze", "huye"])
    assert len({tuple(vector) for vector in all_at_once.values()}) == 4
    assert all(embed_words([word])[word] == vector for word, vector in all_at_once.items())
    drawn = np.array([draw_unseen_vector(str(number), 100, 1) for number in range(300)])
    assert np.abs(drawn).max() < 0.03**0.5 and drawn.var() == pytest.approx(0.01, rel=0.03)
    assert abs(drawn.mean()) < 0.002


@pytest.mark.parametrize(
    ("settings", "expected_epoch"),
    [(PaperSettings(epochs=6), 1), (PlusSettings(epochs=6), 5)],
    ids=["paper", "plus"],
)
def test_burn_in_skips_early_best_epoch_only_for_plus(settings, expected_epoch):
    store = ParameterStore(1)
    value = store.add_bias("value", 1)

    def train_epochs():
        for epoch in range(1, 7):
            value.set_value([epoch])
            yield LossReport(0.0, True)

    scores = iter([90, 50, 60, 80, 70, 65])
    train_with_early_stopping(
        store, train_epochs(), scores.__next__, settings.stopping_rule, lambda _: None
    )
    assert value.as_array().item() == expected_epoch


def test_rewind_restores_best_weights_and_decays_rate():
    store, starts = ParameterStore(1), []
    value = store.add_bias("value", 1)

    def train_epochs():
        for epoch in range(1, 20):
            starts.append((value.as_array().item(), store.restore_count))
            value.set_value([epoch])
            yield LossReport(0.0, True)

    scores = iter([10, 20, 5, 5, 5, 5, 5])
    train_with_early_stopping(
        store, train_epochs(), scores.__next__, StoppingRule(5, 2), lambda _: None
    )
    assert starts == [(0, 0), (1, 0), (2, 0), (3, 0), (4, 0), (2, 1), (2, 2)]
    assert PaperSettings(learning_rate_decay=0).compute_learning_rate(40, 2) == pytest.approx(
        0.015 / 1.05**2
    )
