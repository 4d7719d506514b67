"""The Python functions, and the commands that wrap them."""

import itertools
import json
import logging
import multiprocessing
import re
import shutil
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from html.parser import HTMLParser

import pytest

import softgaz
from softgaz.formats.corpora.reader import read_corpus
from softgaz.linking.annotator import list_top_candidates
from softgaz.resources.languages import LanguageResources
from support import CORPUS, KB_FILE, TEXT

TEXTS = [
    TEXT,
    "",
    "Дождь.\nМарк Твен жил в Лондоне.",
    *(" ".join(s.tokens) for s in read_corpus(CORPUS)[:50]),
]


def test_pipe_streams_and_equals_entities(model, monkeypatch):
    monkeypatch.setattr("softgaz.text.chunking.BATCH_CHARACTERS", 200)
    tagger = softgaz.load(model)

    def summarize(actual):
        return [[(e.text, e.type, e.start, e.link) for e in entities] for entities in actual]

    assert summarize(tagger.pipe(iter(TEXTS))) == summarize(map(tagger.entities, TEXTS))
    assert next(tagger.pipe(itertools.repeat(TEXT)))[0].text == "Берлине"
    assert tagger.tag(iter(text.split()) for text in TEXTS) == tagger.tag(
        [text.split() for text in TEXTS]
    )


def test_entities_are_equal_across_threads_and_processes(model):
    tagger = softgaz.load(model)
    expected = list(map(tagger.entities, TEXTS))
    with (
        ThreadPoolExecutor(4) as threads,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes,
    ):
        assert list(threads.map(tagger.entities, TEXTS * 3)) == expected * 3
        assert list(processes.map(tagger.entities, TEXTS)) == expected


@pytest.fixture(scope="module")
def location_tagger(tmp_path_factory):
    """A model that was trained on two files, and tags `in X` as a place."""
    directory = tmp_path_factory.mktemp("places")
    for name, rows in (
        ("a", "in O\n{}a B-GPE\non O\nMonday B-DATE\n\n"),
        ("b", "Dr O\n{}o B-PER\nleft O\n\n"),
    ):
        (directory / name).write_text("".join(map(rows.format, "BCDFGHJKLM")))
    return softgaz.train(
        [directory / "a", str(directory / "b")], directory / "model", types="PER,LOC", epochs=30
    )


TEST = (
    "in O\nBa B-GPE\non O\nMonday B-DATE\n\nin O\nZa B-PER\n\n"
    "in O\nCa B-LOC\non I-LOC\n\nDr O\nBo O\nleft B-PER\n"
)


def test_evaluate_matches_worked_example(location_tagger, run_cli, write_file):
    scores = softgaz.evaluate(location_tagger, write_file(TEST), against=location_tagger.directory)
    assert (scores["correct"], scores["predicted"], scores["gold"], scores["f1"]) == (1, 4, 4, 25)
    assert scores["mistakes"] == {"missed": 1, "spurious": 1, "boundary": 1, "type": 1}
    assert (scores["seen"]["recall"], scores["unseen"]["gold"]) == (100, 3)
    assert scores["confusion"]["PER"] == {"LOC": 1, "PER": 0, "O": 1}
    assert scores["intervals"]["f1"][0] < 25 < scores["intervals"]["f1"][1]
    assert (scores["against"]["difference"], scores["against"]["p"]) == (0, 1)
    file_scores = json.loads(
        run_cli(
            "score",
            write_file(run_cli("tag", location_tagger.directory, write_file(TEST))),
            "--json",
            "--types=PER,LOC",
        )
    )
    printed = json.loads(run_cli("evaluate", location_tagger.directory, write_file(TEST), "--json"))
    assert all(printed[key] == value for key, value in file_scores.items() if key != "types")


def test_evaluate_report_lists_errors_and_escapes_text(
    location_tagger, run_cli, write_file, tmp_path
):
    assert "1 boundary" in run_cli(
        "evaluate",
        location_tagger.directory,
        write_file(TEST + "<script> O\n"),
        "--out",
        tmp_path / "r.html",
    )
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(
        (tag, dict(attributes).get("class", ""))
    )
    parser.feed((tmp_path / "r.html").read_text("utf-8"))
    assert sum("kind-" in classes for _, classes in tags) >= 4
    assert not {"script", "link", "img"} & {tag for tag, _ in tags}


@pytest.mark.parametrize(
    "text, code",
    [
        ("hau", "ha"),
        ("HA", "ha"),
        ("Hausa", "ha"),
        ("swa", "sw"),
        ("Luganda", "lg"),
        ("tgl", "fil"),
        ("Nigerian Pidgin", "pcm"),
        ("Ewe", "ee"),
        ("bbj", "bbj"),
        ("sw-KE", "sw"),
        ("hau_Latn", "ha"),
        ("isiZulu", "zu"),
        ("Setswana", "tn"),
        ("Kirundi", "rn"),
        ("Chichewa", "ny"),
    ],
)
def test_language_resolves_from_code_or_name(text, code):
    assert LanguageResources.from_name(text).code == code


def test_languages_lists_known_and_rejects_unknown(run_cli, run_failing_cli, tmp_path):
    assert re.search(r"ti +tir +Tigrinya +yes +\d+ +Amharic +yes", run_cli("languages"))
    assert "softgaz languages" in run_failing_cli(
        "gazetteer", "--lang=Housa", "--out", tmp_path / "g"
    )


def test_build_gazetteer_caches_language(run_cli, monkeypatch, tmp_path):
    """Kazakh has CLDR's places alone, so nothing is downloaded."""
    monkeypatch.setenv("SOFTGAZ_CACHE", str(tmp_path / "cache"))
    run_cli("train", CORPUS, "--lang=kaz", "--kb", KB_FILE, "--epochs=1", "--out", tmp_path / "m")
    assert re.search(r"Kazakh: found \d+ places", run_cli.err) and "Kazakh" in run_cli(
        "info", tmp_path / "m"
    )
    monkeypatch.setattr("softgaz.api.gazetteer.build_from_data", None)
    gazetteer = softgaz.build_gazetteer(lang="kk", kb=KB_FILE)
    assert (
        list_top_candidates(gazetteer.search(["Қазақстан"]), gazetteer.kb)[0][0].name
        == "Kazakhstan"
    )


def test_build_gazetteer_without_pairs_matches_phonetically(monkeypatch, tmp_path):
    monkeypatch.setenv("SOFTGAZ_CACHE", str(tmp_path))
    gazetteer = softgaz.build_gazetteer(lang="bbj", kb=KB_FILE)
    assert list_top_candidates(gazetteer.search(["Лондон"]), gazetteer.kb)[0][0].name == "London"


def test_spacy_component_sets_entities(model):
    nlp = pytest.importorskip("spacy").blank("xx")
    nlp.add_pipe("softgaz", config={"model": str(model)})
    assert [[(e.text, e.label_) for e in doc.ents] for doc in nlp.pipe([TEXT, ""])] == [
        [("Берлине", "LOC")],
        [],
    ]


def test_gazetteer_cache_deletes_superseded_build(monkeypatch, tmp_path):
    monkeypatch.setenv("SOFTGAZ_CACHE", str(tmp_path))
    softgaz.build_gazetteer(lang="bbj", kb=KB_FILE)
    names = []
    for version in (1, 2):
        monkeypatch.setattr("softgaz.api.gazetteer.BUILDER_VERSION", version)
        softgaz.build_gazetteer(lang="kk", kb=KB_FILE)
        names += (path.name for path in tmp_path.glob("gazetteers/kk-*-*"))
    other, current = sorted(path.name for path in (tmp_path / "gazetteers").iterdir())
    assert other.startswith("bbj-") and current == names[1] != names[0]


@pytest.mark.parametrize(
    "text, edition",
    [
        ("pbt", "ps"),
        ("fuv", "ff"),
        ("quy", "qu"),
        ("nn", "nn"),
        ("nah", "nah"),
        ("zh_min_nan", "zh_min_nan"),
    ],
)
def test_language_finds_own_or_macrolanguage_wikipedia(text, edition):
    assert LanguageResources.from_name(text).title_file.path.endswith(f"/{edition}-en_wiki.txt")


def test_language_has_all_wikidata_codes():
    assert LanguageResources.from_name("twi").wikidata_codes >= {"tw", "ak"}


def test_evaluate_compares_models_on_shared_types(location_tagger, write_file, tmp_path, capsys):
    all_types_tagger = softgaz.train(
        sorted(location_tagger.directory.parent.glob("?")), tmp_path / "m", epochs=30
    )
    test = write_file(TEST.replace("GPE", "LOC") + "\nin O\nMonday B-DATE\n")
    first, second = (
        softgaz.evaluate(a, test, against=b)
        for a, b in ((location_tagger, all_types_tagger), (all_types_tagger, location_tagger))
    )
    assert first["against"]["difference"] == -second["against"]["difference"]
    assert capsys.readouterr().err.count("comparing on PER, LOC") == 2


def test_pipe_as_tuples_keeps_ids(model):
    actual = softgaz.load(model).pipe([(TEXT, "a"), ("", "b")], as_tuples=True, batch_size=1)
    assert [([e.text for e in entities], key) for entities, key in actual] == [
        (["Берлине"], "a"),
        ([], "b"),
    ]


def test_fork_does_not_deadlock_during_tagging(model):
    tagger, stop = softgaz.load(model), threading.Event()

    def keep_tagging():
        while not stop.is_set():
            tagger.entities(" ".join(TEXTS))

    with ThreadPoolExecutor(1) as thread:
        thread.submit(keep_tagging)
        try:
            for _ in range(5):
                with multiprocessing.get_context("fork").Pool(1) as pool:
                    assert pool.apply_async(tagger.entities, [TEXT]).get(60)[0].text == "Берлине"
        finally:
            stop.set()


def test_spacy_pipeline_scores_and_serializes(model, tmp_path):
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("xx")
    nlp.add_pipe("softgaz", config={"model": str(shutil.copytree(model, tmp_path / "m"))})
    example = spacy.training.Example.from_dict(nlp.make_doc(TEXT), {"entities": [(8, 15, "LOC")]})
    assert nlp.evaluate([example])["ents_f"] == 1
    nlp.to_disk(tmp_path / "pipeline")
    shutil.rmtree(tmp_path / "m")
    nlp, texts = spacy.load(tmp_path / "pipeline"), iter([TEXT] * 9)
    assert next(nlp.pipe(texts, batch_size=2)).ents[0].text == "Берлине" and len(list(texts)) == 7


def test_functions_accept_documented_files_keyword(model, write_file):
    assert softgaz.evaluate(model, files=CORPUS)["f1"] > 90
    assert softgaz.entity_table(model, files=write_file(TEXT))[0]["variants"] == ["Берлине"]


def test_logger_level_silences_progress(write_file, tmp_path, capsys):
    logger = logging.getLogger("softgaz")
    logger.setLevel(logging.ERROR)
    try:
        softgaz.train(write_file(TEST), tmp_path / "m", epochs=1)
    finally:
        logger.setLevel(logging.INFO)
    assert capsys.readouterr().err == ""


def test_spacy_component_has_labels_and_serializes_to_bytes(model, tmp_path):
    first, second = (pytest.importorskip("spacy").blank("xx") for _ in range(2))
    first.add_pipe("softgaz", config={"model": str(model)})
    second.add_pipe("softgaz", config={"model": str(tmp_path / "absent")})
    assert first.pipe_labels == {"softgaz": ["LOC", "ORG", "PER"]}
    assert second.from_bytes(first.to_bytes())(TEXT).ents[0].text == "Берлине"
