"""A model stores no readable text of its user's, and nothing of a raw word that occurs once."""

import json

import numpy as np
import pytest

import softgaz
from softgaz.formats.corpora.reader import read_corpus
from support import CORPUS, STORED, format_jsonl

ANNOTATED = "Zulaihatu B-PER\nDankwambiya I-PER\nvisited O\nRijiyarzaki B-LOC\n\n" * 3
RAW = "Patient Quorvenheim has leishmaniasis today.\nPatient Wexlorand has none today.\n"
WORDS = (
    "zulaihatu",
    "dankwambiya",
    "rijiyarzaki",
    "visited",
    "patient",
    "quorv",
    "leish",
    "wexlor",
)


def read_model_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("*.*")}


@pytest.mark.parametrize("recipe", ["plus", "paper"])
def test_model_files_hold_no_readable_word(write_file, tmp_path, recipe):
    text = "Zulaihatu Dankwambiya visited Rijiyarzakini"
    export = write_file(format_jsonl({"text": text, "label": [[30, 41, "LOC"]]}), "a.jsonl")
    raw = write_file(RAW, "raw.txt") if recipe == "plus" else None
    files, options = [write_file(ANNOTATED), export], {"offsets": "characters", "epochs": 2}
    softgaz.train(files, tmp_path / "m", raw=raw, recipe=recipe, **options)
    content = b"".join(read_model_files(tmp_path / "m").values()).lower()
    assert [word for word in WORDS if word.encode() in content] == []
    (tokens,) = softgaz.load(tmp_path / "m").tokenizer("Rijiyarzakini")
    assert [token.text for token in tokens] == ["Rijiyarzaki", "ni"]


def test_raw_singleton_leaves_no_trace(write_file, tmp_path):
    for name, text in (("a", RAW), ("b", RAW.replace("Quorvenheim", "Abu").replace("leishm", "x"))):
        softgaz.train(raw=write_file(text, "raw.txt"), out=tmp_path / name)
    first, second = (softgaz.load(tmp_path / name).model for name in "ab")
    assert first.vocabulary == second.vocabulary
    np.testing.assert_equal(first.parameters, second.parameters)


@pytest.mark.parametrize("recipe", ["plus", "paper"])
def test_stored_order_hides_sentences_and_keeps_tags(tmp_path, recipe):
    trained = softgaz.train(CORPUS, tmp_path / "m", recipe=recipe, epochs=2)
    vocabulary = json.loads((tmp_path / "m/vocabulary.json").read_bytes())
    for hashes in (vocabulary["words"], vocabulary.get("cues", [])):
        assert hashes == sorted(hashes)
    texts = [" ".join(sentence.tokens) for sentence in read_corpus(CORPUS)[:40]]
    entities = list(softgaz.load(tmp_path / "m").pipe(texts))
    assert entities == list(trained.pipe(texts)) and any(entities)


def test_finetuning_format_3_writes_hashes(run_cli, write_file, tmp_path):
    old = json.loads((STORED / "3/plus/vocabulary.json").read_bytes())
    tagger = softgaz.train(write_file(ANNOTATED), tmp_path / "m", from_=STORED / "3/plus")
    assert all(word in tagger.model.vocabulary for word in old["counts"])
    files = read_model_files(tmp_path / "m")
    assert files["vocabulary.json"].isascii() and b"\\u" not in files["vocabulary.json"]
    assert "stored as hashes" in run_cli("info", tmp_path / "m")
    assert "its words are readable" in run_cli("info", STORED / "3/plus")


def test_info_says_that_gazetteer_names_are_readable(run_cli, model):
    assert "names that you gave for the gazetteer are readable" in run_cli("info", model)
