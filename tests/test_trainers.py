"""The base model, corpus statistics, and fine-tuning."""

import json
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import softgaz
from softgaz.batches import Batch
from softgaz.corpus import IndexedText, Sentence, write_corpus
from softgaz.formats.corpora.reader import read_corpus
from softgaz.plus.settings import SMALL_CORPUS_SENTENCES, PlusSettings
from softgaz.plus.word_stats import WORD_FEATURES, WordStats
from softgaz.resources.corpora import list_base_corpora
from softgaz.trainers.base import BASES_DIRECTORY, load_base
from softgaz.trainers.corpus_sampling import sample_auxiliary_corpora
from softgaz.trainers.finetuning import configure_finetuning
from softgaz.trainers.pseudo_labels import select_raw_sentences
from softgaz.trainers.stages import StageData
from softgaz.trainers.warm_start import initialize_model
from support import CORPUS, KB_FILE, ROOT, SAMPLE, TEXT, split_passages

SENTENCES = read_corpus(CORPUS)
TEXTS = st.lists(
    st.lists(st.sampled_from(["a", "A", "b", "uB", "c", "."]), min_size=1, max_size=5),
    min_size=1,
    max_size=5,
)


@given(TEXTS)
def test_word_stats_equal_reference_counts(text):
    stats, pairs, counts = WordStats.from_sentences(text), set(), Counter()
    for tokens in text:
        keys = [None, *(token[-1].lower() for token in tokens), None]
        for position, token in enumerate(tokens, 1):
            is_mid_sentence = position > 1 and keys[position - 1] != "."
            counts.update(
                (keys[position], n)
                for n, hit in enumerate(
                    (True, token[-1].isupper() and is_mid_sentence, token.islower())
                )
                if hit
            )
            pairs |= {
                (keys[position], 3, keys[position - 1]),
                (keys[position], 4, keys[position + 1]),
            }
    counts.update(pair[:2] for pair in pairs)
    words = sorted({word for word, _ in counts})
    actual = stats.words.counts[stats.words.get_rows(words)]
    assert actual.tolist() == [[counts[word, n] for n in range(5)] for word in words]


def test_word_features_leave_out_own_occurrence():
    text = [["we", "saw", "Ada"], ["we", "met", "Ada", "and", "Bo"]]
    features = WordStats.from_sentences(text).compute_features(
        IndexedText.from_sentences(text), leave_one_out=True
    )
    unseen, capital = (features[:, WORD_FEATURES.index(name)] for name in ("unseen", "capital"))
    assert (unseen > 0).tolist() == [False, True, False, False, True, False, True, True]
    assert capital[[2, 7]] == pytest.approx([1 / 1.5, 0])


@pytest.mark.parametrize("stored", ["2/plus", None])
def test_warm_start_preserves_scores(model, stored):
    """Though it has another type, more sparse features, and its features in another order."""
    tagger = softgaz.load(ROOT / "tests/stored" / stored if stored else model)
    initial, examples = tagger.model, tagger.build_examples([s.tokens for s in SENTENCES[:9]])
    reversed_examples = [type(e)(e.tokens, e.features[:, ::-1]) for e in examples]
    data = StageData(
        reversed_examples * 2,
        (),
        initial.columns[::-1],
        stats=initial.featurizer.stats,
        types=["AAA", *tagger.types],
    )
    network = initialize_model(PlusSettings(), data, initial)
    kept = [network.labels.index[name] for name in initial.labels.names]
    actual = network.compute_scores(Batch.from_examples(reversed_examples)).sum_terms()[:, kept][
        :, :, [*kept, -1]
    ]
    np.testing.assert_allclose(
        actual, initial.compute_scores(Batch.from_examples(examples)).sum_terms(), atol=1e-4
    )


def test_base_is_small_and_from_open_corpora():
    assert sum(path.stat().st_size for path in BASES_DIRECTORY.rglob("*.*")) < 15e6
    sources = load_base().metadata["sources"]
    assert sources == list(map(str, list_base_corpora()))
    assert not any("NC" in source for source in sources)


def test_train_without_annotations(run_cli, run_failing_cli, write_file, monkeypatch, tmp_path):
    monkeypatch.setenv("SOFTGAZ_CACHE", str(tmp_path / "cache"))
    raw = write_file("".join(" ".join(s.tokens) + "\n" for s in SENTENCES[:300]))
    command = ["train", "--lang=kaz", "--kb", KB_FILE, "--out", tmp_path / "m", "--overwrite"]
    command.append("--no-open-corpus")
    assert "seen no annotated sentence" in run_cli(*command)
    assert "raw text of the language would help" in run_cli.err and "--with kk" in run_cli.err
    run_cli(*command, "--raw", raw)
    write_corpus(test := tmp_path / "test.jsonl", SENTENCES[300:])
    assert softgaz.evaluate(tmp_path / "m", test)["f1"] > 70
    assert "CC BY-SA 4.0" in run_cli("info", tmp_path / "m")
    assert "give annotated sentences" in run_failing_cli(*command[:-1], "--no-base")


def test_small_corpus_has_no_holdout(run_cli, tmp_path):
    write_corpus(small_corpus := tmp_path / "few.jsonl", SENTENCES[:20])
    write_corpus(tiny_dev := tmp_path / "one.jsonl", SENTENCES[20:21])
    assert "no score" in run_cli("train", small_corpus, "--out", tmp_path / "m")
    assert json.loads(run_cli("info", tmp_path / "m", "--json"))["training"]["sentences"] == 20
    assert "chose" not in run_cli("train", small_corpus, "--dev", tiny_dev, "--out", tmp_path / "n")
    assert (
        softgaz.load(tmp_path / "n").model.parameters.keys()
        == (kept := softgaz.load(tmp_path / "m").model.parameters).keys()
    )
    np.testing.assert_equal(softgaz.load(tmp_path / "n").model.parameters, kept)


DRUG_NAMES = ["".join(letters).title() + "зол" for letters in product("бвгдк", "аеиоу", "лмнпрстф")]
DRUGS = "".join(f"Врач O\nвыписал O\n{name}зол B-DRUG\nвчера O\n\n" for name in "абвгдежзик")


@pytest.mark.parametrize(
    "rows, requested, types",
    [
        (DRUGS, None, ["DRUG"]),
        (DRUGS, "DRUG,PER", ["DRUG", "PER"]),
        ("Ada B-PERSON\nleft O\n", None, ["LOC", "ORG", "PERSON"]),
        ("Ada B-PER\nleft O\n", "PER", ["PER"]),
    ],
)
def test_user_types_extend_or_replace_base_types(write_file, tmp_path, rows, requested, types):
    assert softgaz.train(write_file(rows), tmp_path / "m", types=requested).types == types


def test_finetuning_keeps_initial_types(model, write_file, tmp_path):
    tagger = softgaz.train(write_file(DRUGS), tmp_path / "m", from_=model)
    assert [e.type for e in tagger.entities(f"Врач выписал лозол вчера. {TEXT}")] == ["DRUG", "LOC"]
    assert softgaz.evaluate(tagger, CORPUS)["f1"] > 90 and tagger.gazetteer
    with pytest.raises(softgaz.InputError, match="plus recipe"):
        softgaz.train(CORPUS, tmp_path / "n", from_=ROOT / "tests/stored/2/paper")


def test_auxiliary_corpus_trains_and_is_recorded(run_cli, run_failing_cli, tmp_path):
    run_cli("train", "--with", CORPUS, "--out", tmp_path / "m")
    assert softgaz.evaluate(tmp_path / "m", CORPUS)["f1"] > 85
    assert "your file corpus.jsonl" in run_cli("info", tmp_path / "m")
    assert "no language with a public corpus" in run_failing_cli(
        "train", "--with=fra", "--out", tmp_path / "n"
    )
    assert "MasakhaNER 2.0 (CC BY-NC 4.0)" in run_cli("languages")


def test_auxiliary_sample_favors_similar_corpus(monkeypatch):
    monkeypatch.setattr("softgaz.trainers.corpus_sampling.AUXILIARY_TOKEN_BUDGET", 900)
    corpora = [[Sentence((word,) * 3)] * 1000 for word in ("abantu", "mutane", "eniyan")]
    sizes = list(map(len, sample_auxiliary_corpora(corpora, [["abantwana"]], 1)))
    assert sizes[0] > 4 * sizes[1] > 0 and sum(sizes) == pytest.approx(300, abs=2)


def test_calendar_words_are_not_entities(tmp_path):
    tagger = softgaz.train(out=tmp_path / "m", lang="hau", kb=SAMPLE / "kb.txt", wikipedia=False)
    actual = tagger.entities("Sun yi magana da Aminu Bello ranar Alhamis, 5 ga Janairu.")
    assert [entity.text for entity in actual] == ["Aminu Bello"]


@given(st.integers(1, 100_000))
def test_finetuning_update_count_is_monotonic(sentences):
    def count_updates(count):
        settings = configure_finetuning(PlusSettings(), count)
        return settings.epochs * count / settings.batch_size

    assert count_updates(sentences + SMALL_CORPUS_SENTENCES - 1) >= count_updates(
        SMALL_CORPUS_SENTENCES - 1
    )
    assert configure_finetuning(PlusSettings(epochs=3), sentences).epochs == 3
    assert (
        configure_finetuning(
            PlusSettings(), sentences + SMALL_CORPUS_SENTENCES, has_encoder=True
        ).epochs
        == 12
    )


def test_long_raw_sentence_is_split_and_skips_are_counted(capsys):
    words = [f"w{index}" for index in range(250)]
    parts = select_raw_sentences(split_passages(" ".join(words) + "\n\nNo\n\na b c\n\na b c"), [])
    assert list(map(len, parts)) == [83, 83, 84, 3] and sum(parts[:3], []) == words
    assert (
        "253 tokens; skipped sentences: 1 of under 3 tokens, 1 repeated" in capsys.readouterr().err
    )


@pytest.mark.parametrize("sentence_count", [10, 25, 60, 200])
def test_new_type_keeps_old_types_at_any_size(model, write_file, tmp_path, sentence_count):
    rows = "".join(
        f"Врач O\nвыписал O\n{n} B-DRUG\nвчера O\n\n" for n in DRUG_NAMES[:sentence_count]
    )
    tagger = softgaz.train(write_file(rows), tmp_path / "m", from_=model)
    before, after = (softgaz.evaluate(m, CORPUS)["f1"] for m in (model, tagger))
    assert after > before - 3
    assert tagger.tag([["Врач", "выписал", "Жуфазол", "вчера"]])[0][2] == "B-DRUG"


@pytest.mark.parametrize("tag", ["B-DRUG", "O"])
def test_narrow_corpus_with_one_mention_of_each_old_type_keeps_them(
    model, write_file, tmp_path, tag
):
    rows = "".join(f"Врач O\nвыписал O\n{name} {tag}\nвчера O\n\n" for name in DRUG_NAMES[:70])
    rows += "Твен B-PER\nиз O\nНокиа B-ORG\nв O\nБерлине B-LOC\n"
    tagger = softgaz.train(write_file(rows), tmp_path / "m", from_=model)
    before, after = (softgaz.evaluate(m, CORPUS)["f1"] for m in (model, tagger))
    assert after > before - 3
