"""The experiments' library: splits, statistics, tables and downloads."""

import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softgaz.bootstrap import estimate_pooled_percentage
from softgaz.corpus import NIL, Mention, Sentence
from softgaz.kb.entities import KB, NamePair
from softgaz.resources.download import RemoteFile, fetch_file
from softgaz.storage.atomic import write_atomically
from softgaz.utils.errors import InputError
from study.autolink import AutoLinker
from study.counts import FoldResults
from study.render import Table
from study.splits import make_fold_split, make_spare_split
from study.trial_tables import build_ablation_table


@given(st.integers(10, 300))
def test_folds_partition_corpus(size):
    splits = [make_fold_split(size, 10, fold) for fold in range(10)]
    assert sorted(i for _, _, test in splits for i in test) == list(range(size))
    for fold, (training, validation, test) in enumerate(splits):
        assert sorted(training + validation + test) == list(range(size))
        assert validation == splits[(fold + 1) % 10][2]
    assert sum(make_spare_split(size), []) == list(range(size))


def test_bootstrap_matches_normal_approximation():
    def estimate_rate(hits):
        return estimate_pooled_percentage([hits[None]], [np.ones((1, 1000))])

    hits = np.arange(1000) < 700
    margin = 196 * np.sqrt(0.7 * 0.3 / 1000)
    assert estimate_rate(hits).interval == pytest.approx((70 - margin, 70 + margin), abs=0.2)
    other = np.roll(np.arange(1000) < 720, 40)  # 60 gained and 40 lost, so z is 2
    assert (estimate_rate(other) - estimate_rate(hits)).p_value == pytest.approx(0.0455, abs=0.015)
    assert (estimate_rate(hits) - estimate_rate(hits)).p_value == 1


@pytest.mark.parametrize("seed_deviation, seeds", [(0, 1), (0.3, 1), (0.3, 3), (0.6, 1)])
def test_p_value_is_calibrated_across_folds(monkeypatch, seed_deviation, seeds):
    """Two rows differ only in their seeds, so p is below 0.05 one time in twenty."""
    monkeypatch.setattr("softgaz.bootstrap.RESAMPLE_COUNT", 200)
    rng, rejections = np.random.default_rng(0), []
    for _ in range(400):
        gold = rng.poisson(1.5, (10, 1, 30))
        difficulty = rng.normal(0, 1, (10, 1, 30))
        skills = rng.normal(0.7, seed_deviation, (2, 10, seeds, 1))
        first, second = (
            estimate_pooled_percentage(
                rng.binomial(gold, 1 / (1 + np.exp(difficulty - skill))), gold.repeat(seeds, 1)
            )
            for skill in skills
        )
        rejections.append((first - second).p_value < 0.05)
    assert (0.025 if seed_deviation else 0.01) <= np.mean(rejections) <= 0.075


@pytest.mark.parametrize(
    "change",
    [
        {"settings": {"autoencoder": "mean", "epochs": 5}},
        {"inputs": {"sample.jsonl": "b"}},
        {"split": "fold1"},
    ],
)
def test_fold_results_reject_mixed_runs(change):
    fold = {
        "key": "k",
        "split": "fold0",
        "inputs": {"sample.jsonl": "a"},
        "settings": {"autoencoder": "mean", "epochs": 50},
    }
    FoldResults("xx", {"checksum": "a"}, {"nofeat": [fold], "wikimen": [fold]})
    with pytest.raises(InputError):
        FoldResults("xx", {"checksum": "a"}, {"nofeat": [fold], "wikimen": [fold | change]})
    with pytest.raises(InputError):
        FoldResults("xx", {"checksum": "a"}, {"nofeat": [fold, fold | {"key": "other"}]})


def test_table_formats_csv_and_latex():
    table = Table("T", ["a_b"], [["5% ± 1"]], [{"f1": 1 / 3, "lang": "x"}])
    assert table.format_csv() == "f1,lang\n0.33,x\n"
    assert r"a\_b" in table.format_latex() and r"5\% $\pm$ 1" in table.format_latex()


def test_auto_linker_allows_inflection_and_spelling():
    kb = KB.from_entries([("", "Ethiopia", "LOC"), ("", "Donald Trump", "PER")])
    names = {"ንኢትዮጵያን": "LOC", "ዶናልድ ትራምፕ": "PER", "ትራምፕ": "PER", "ሑመራ": "LOC"}
    sentences = [
        Sentence(tuple(n.split()), (Mention(0, len(n.split()), entity_type),))
        for n, entity_type in names.items()
    ]
    linked = AutoLinker(kb, [NamePair("ኢትዮጵያ", "Ethiopia")]).link_sentences(sentences)
    assert [s.mentions[0].link for s in linked] == ["Ethiopia", "Donald_Trump", "Donald_Trump", NIL]


def test_fetch_file_verifies_checksum(write_file, tmp_path, monkeypatch):
    write_file("hello\n", "copy/o/r/c/f")
    monkeypatch.setenv("DATA_URL", (tmp_path / "copy").as_uri())
    cache, source = (
        tmp_path / "cache",
        RemoteFile("o/r/c/f", hashlib.sha256(b"hello\n").hexdigest()),
    )
    with pytest.raises(InputError, match="does not have the checksum"):
        fetch_file(RemoteFile("o/r/c/f", "0" * 64), cache)
    with pytest.raises(InputError, match="(?s)copy/o/r/c/absent.*DATA_URL=file://"):
        fetch_file(RemoteFile("o/r/c/absent", ""), cache)
    assert not [path for path in cache.rglob("*") if path.is_file()]
    fetch_file(source, cache).write_text("hel")
    assert fetch_file(source, cache).read_text() == "hello\n"
    assert RemoteFile("", "git-blob:ce013625030ba8dba906f756967f9e9ca394464a").verify(
        cache / source.path
    )


def test_failed_atomic_write_keeps_old_file(write_file, tmp_path):
    path = write_file("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(path) as temp_path:
        temp_path.write_text("new")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_ablation_table_aligns_different_best_methods():
    def make_runs(best_method, first, others):
        changes = ["", "@autoencoder-off", "@autoencoder-summed", "@lstm-only", "@crf-only"]
        f1 = {best_method + change: first + i for i, change in enumerate(changes)} | others
        return [{"method": m, "split": "spare", "scores": {"f1": v}} for m, v in f1.items()]

    table = build_ablation_table(
        {
            "a": make_runs("pbel-zero@top-30", 70, {"pbel-zero-lists@top-30": 60}),
            "b": make_runs(
                "wikimen@top-3", 50, {"pbel-zero@top-1": 40, "pbel-zero-lists@top-1": 30}
            ),
        }
    )
    assert table.rows[0] == ["best soft method", "70.00", "50.00", "60.00"]
    assert table.rows[4] == ["crf-only", "74.00", "54.00", "64.00"]
    assert [row[1:] for row in table.rows[5:]] == [
        ["70.00", "40.00", "55.00"],
        ["60.00", "30.00", "45.00"],
    ]


def test_ablation_table_shows_standard_deviation():
    def make_runs(method, *f1):
        return [{"method": method, "split": "spare", "scores": {"f1": value}} for value in f1]

    table = build_ablation_table(
        {"a": make_runs("x", 50, 52, 54) + make_runs("nofeat", 40), "b": make_runs("y", 60, 60, 60)}
    )
    assert table.rows == [
        ["best soft method", "52.00 ± 2.00", "60.00 ± 0.00", "56.00"],
        ["NoFeat", "40.00", "-", "-"],
    ]


def test_interval_stays_within_percentage_bounds():
    totals = [np.ones((1, 10))] * 3
    hits = [np.ones((1, 10)), np.ones((1, 10)), np.arange(10)[None] > 1]
    high = estimate_pooled_percentage(hits, totals)
    low = estimate_pooled_percentage([1 - fold for fold in hits], totals)
    assert high.interval[1] == 100
    assert low.interval[0] == 0
    assert (low - high).interval[0] == -100


def test_p_value_is_calibrated_across_seeds_of_one_fold(monkeypatch):
    """The rows are equally good, with a random effect for each sentence and each seed."""
    monkeypatch.setattr("softgaz.bootstrap.RESAMPLE_COUNT", 200)
    rng, rejections = np.random.default_rng(0), []
    for _ in range(400):
        gold = np.full((1, 5, 200), 5)
        odds = rng.normal(0, 1, (2, 1, 1, 200)) + rng.normal(0, 0.16, (2, 1, 5, 1))
        first, second = (
            estimate_pooled_percentage(rng.binomial(gold, 1 / (1 + np.exp(o))), gold) for o in odds
        )
        rejections.append((first - second).p_value < 0.05)
    assert 0.02 <= np.mean(rejections) <= 0.07
