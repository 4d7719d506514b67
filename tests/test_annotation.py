"""Active learning, and the detection of label errors."""

import itertools
import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import softgaz
from softgaz.annotation.active_learning import (
    SentenceUncertainty,
    measure_uncertainty,
    select_most_useful,
)
from softgaz.batches import Example
from softgaz.corpus import write_corpus
from softgaz.crf import CrfScores, LabelScheme
from softgaz.formats.corpora.reader import read_corpus
from softgaz.utils.errors import InputError
from support import CORPUS, format_jsonl

SENTENCES = read_corpus(CORPUS)
NOVEL_SENTENCE = "Вчера Квазимир Зюзюкин уехал из Пырловки в Тьмутаракань ."


def test_uncertainty_equals_entropy_of_all_paths(monkeypatch):
    monkeypatch.setattr("softgaz.annotation.active_learning.MIN_ENTROPY_NATS", -1)
    labels = LabelScheme(["A"], "BIOES")
    scores = np.random.default_rng(0).normal(size=(4, 5, 6)).astype(np.float32)
    scorer = type(
        "Fixed",
        (),
        {"labels": labels, "compute_scores": lambda *_: CrfScores.from_transitions(scores)},
    )()
    totals = [
        scores[range(4), path, (5, *path[:-1])].sum()
        for path in itertools.product(range(5), repeat=4)
        if labels.can_follow[path, (5, *path[:-1])].all() and labels.can_end[path[-1]]
    ]
    probabilities = np.exp(totals) / np.exp(totals).sum()
    (uncertainty,) = measure_uncertainty(
        scorer, [Example(list("abcd"), np.zeros((4, 0), np.float32))]
    )
    assert sum(uncertainty.entropies.values()) == pytest.approx(
        -probabilities @ np.log(probabilities), rel=1e-4
    )


@pytest.fixture
def raw(write_file):
    known = [" ".join(sentence.tokens) for sentence in SENTENCES]
    return write_file(
        "\n".join(
            [
                *known,
                NOVEL_SENTENCE,
                NOVEL_SENTENCE.replace("Вчера", "Днём"),
                "Квазимир !",
                "Бубу Жужу " * 40,
            ]
        )
    )


def test_suggest_ranks_uncertain_first_without_duplicates_or_fragments(model, raw):
    texts = [record["text"] for record in softgaz.suggest(model, raw, count=5)]
    assert "Зюзюкин" in " ".join(texts) and sum("Квазимир" in t or "Жужу" in t for t in texts) == 1


def test_suggest_excludes_annotated_and_samples_uniformly(model, raw):
    assert len(softgaz.suggest(model, raw, exclude=CORPUS)) == 4
    samples = [
        {r["offset"] for r in softgaz.suggest(model, raw, count=100, random=True, seed=seed)}
        for seed in (1, 1, 2)
    ]
    assert samples[0] == samples[1] and 10 < len(samples[0] & samples[2]) < 45


def test_suggest_writes_tasks_and_labeling_config(run_cli, model, raw, tmp_path):
    run_cli("suggest", model, raw, "--count=3", "--out", tmp_path / "tasks.json")
    tasks = json.loads((tmp_path / "tasks.json").read_bytes())
    task = next(task for task in tasks if task["predictions"][0]["result"])
    value = task["predictions"][0]["result"][0]["value"]
    assert len(tasks) == 3 and task["data"]["text"][value["start"] : value["end"]] == value["text"]
    labels = ElementTree.parse(tmp_path / "tasks.xml").iter("Label")
    assert [label.get("value") for label in labels] == ["LOC", "ORG", "PER"]


@pytest.mark.parametrize("name", ["json.json", "json_min.json"])
def test_read_corpus_accepts_real_label_studio_export(name):
    """From `make label-studio`: six of eight tasks are annotated, and each starts with a DATE."""
    sentences = read_corpus(Path(__file__).with_name("label_studio") / name)
    assert [sentence.tags[0] for sentence in sentences] == ["B-DATE"] * 6


def test_check_ranks_injected_errors_first(run_cli, tmp_path):
    noisy = SENTENCES[:200]
    first, second, third = [
        i
        for i, s in enumerate(noisy)
        if s.mentions[:1] and s.mentions[0].type == "LOC" and s.mentions[0].start
    ][:3]
    for index, change in (
        (first, {"type": "ORG"}),
        (third, {"start": noisy[third].mentions[0].start - 1}),
    ):
        mentions = noisy[index].mentions
        noisy[index] = replace(
            noisy[index], mentions=(replace(mentions[0], **change), *mentions[1:])
        )
    noisy[second] = replace(noisy[second], mentions=noisy[second].mentions[1:])
    write_corpus(path := tmp_path / "c.jsonl", noisy)
    errors = json.loads(run_cli("check", path, "--json", "--out", tmp_path / "page.html"))
    assert {
        (s["sentence"], s["line"], s["kind"], s["given"], s["proposed"]) for s in errors[:12]
    } >= {
        (first + 1, first + 1, "type", "ORG", "LOC"),
        (second + 1, second + 1, "omission", "O", "LOC"),
        (third + 1, third + 1, "boundary", "LOC", "LOC"),
    }
    assert (tmp_path / "page.html").read_text("utf-8").count('class="reason"') == len(errors)


def test_stats_warns_about_type_typo(run_cli, write_file):
    rows = "a B-LOC\nb B-PER\nc B-GPE\n\n" * 9 + "d B-LCO\ne B-PERSON\nf B-DATE\n"
    run_cli("stats", path := write_file(rows))
    assert f"LCO may be a typo for LOC (1 in all, first at {path}:37)" in run_cli.err
    assert "PERSON may be a typo for PER" in run_cli.err and run_cli.err.count("warning") == 2


def test_suggest_keeps_existing_output_unless_overwritten(
    run_cli, run_failing_cli, model, raw, write_file
):
    command = ["suggest", model, raw, "--out", out := write_file("corrected", "tasks.conll")]
    assert "--overwrite" in run_failing_cli(*command) and out.read_text() == "corrected"
    run_cli(*command, "--overwrite")
    assert "B-LOC" in out.read_text("utf-8")


@pytest.mark.parametrize("suffix", ["conll", "jsonl", "json", "csv", "html"])
def test_suggest_excludes_its_own_output(model, write_file, tmp_path, suffix):
    long = "Вчера в Берлине " + "шёл очень долгий дождь , " * 25 + "и всё ."
    texts = [long, "=На улице <идёт> дождь & снег .", *(" ".join(s.tokens) for s in SENTENCES[:20])]
    table = write_file(format_jsonl(*({"body": text} for text in texts)), "news.jsonl")
    options = {"text_column": "body", "random": True}
    done = softgaz.suggest(model, table, out=(out := tmp_path / f"done.{suffix}"), **options)
    assert len(done) >= len(texts)
    for excluded in (out, table):
        with pytest.raises(InputError, match="no sentence that is not annotated"):
            softgaz.suggest(model, table, exclude=excluded, **options)


def test_exclude_leaves_last_path_as_input(run_cli, model, raw):
    out = run_cli("suggest", model, "--exclude", CORPUS, raw, "--format=jsonl")
    assert len(out.splitlines()) == 4


@given(st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=8), max_size=12))
def test_selection_defers_exactly_the_near_duplicates(sentences):
    distinct = []
    for index, words in enumerate(map(set, sentences)):
        others = [set(sentences[i]) for i in distinct]
        if all(len(words & other) < 0.6 * len(words | other) for other in others):
            distinct.append(index)
    pool = [SentenceUncertainty({}, tokens) for tokens in sentences]
    assert select_most_useful(pool, len(pool))[: len(distinct)] == distinct
