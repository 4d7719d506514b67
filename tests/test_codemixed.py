"""The code-mixed paper's system, on a few invented words."""

import gzip
import json
import re
import shutil
import struct

import numpy as np
import pytest

from codemixed.align import align_letters
from codemixed.cli import main
from codemixed.fire import read_fire
from codemixed.model import (
    PADDING_ROW,
    SPECIAL_ROW_COUNT,
    UNKNOWN_ROW,
    WindowNetwork,
    center_vectors,
    classify_case,
    classify_length,
)
from codemixed.pretrain import prepare_text
from codemixed.settings import WindowSettings
from codemixed.tagger import WindowTagger
from codemixed.transliterate import Transliterator
from codemixed.vectors import TABLE_NAMES, VECTOR_SIZES, EmbeddingTable, Vectors, extract_unit
from codemixed.word2vec import read_word2vec, train_skipgram
from softgaz.corpus import Mention, Sentence, write_corpus
from softgaz.storage.manifest import read_record, write_manifest
from softgaz.utils.errors import InputError
from support import STORED, check_gradients

CONSONANTS = {"k": "क", "kh": "ख", "m": "म", "d": "द", "l": "ल", "r": "र"}
SYLLABLES = {
    c + v: n + s for c, n in CONSONANTS.items() for v, s in (("a", ""), ("i", "ि"), ("o", "ो"))
}
PAIRS = [
    (a + b + c, x + y + z)
    for a, x in SYLLABLES.items()
    for b, y in SYLLABLES.items()
    for c, z in list(SYLLABLES.items())[::3]
]
TWEETS = [
    Sentence((name, "ne", "dekhi", film), (Mention(0, 1, "PERSON"), Mention(3, 4, "ENTERTAINMENT")))
    for name in ("Modi", "Kamala", "@ravi", "Dolika")
    for film in ("#Sholay", "Lagaan", "Dangal")
]


@pytest.fixture(scope="module")
def vectors():
    words = {"english": ["modi", "the", "film"], "hindi": ["मोदि", "कमल"]}
    rng, tables = np.random.default_rng(0), {}
    for name in TABLE_NAMES:
        language, unit = name.split("-")
        items = [extract_unit(word, unit) for word in words[language]]
        tables[name] = EmbeddingTable(
            items, rng.normal(0, 0.2, (len(items), VECTOR_SIZES[unit])).astype(np.float32)
        )
    return Vectors(tables, Transliterator.train([p for i, p in enumerate(PAIRS) if i % 11]))


def test_align_letters_covers_each_word():
    aligned = dict(align_letters(PAIRS))
    assert {roman: "".join(chunks) for roman, chunks in aligned.items()} == dict(PAIRS)
    assert aligned["modika"] == ["म", "ो", "द", "ि", "क", ""]


def test_transliterator_spells_unseen_words(vectors):
    assert vectors.transliterator.measure_accuracy(PAIRS[::11], {}) > 95
    assert vectors.transliterator(["modi", "मोदी", "42"], {}) == ["मोदि", "मोदी", "42"]


def test_window_inputs_follow_paper(vectors):
    network = WindowNetwork(WindowSettings(), vectors, ["O", "B-PER"])
    inputs = network.build_inputs([["Modi", "kamala"], ["the"]])
    assert inputs["english-words"].tolist() == [
        [PADDING_ROW, PADDING_ROW, SPECIAL_ROW_COUNT, UNKNOWN_ROW, PADDING_ROW],
        [PADDING_ROW, SPECIAL_ROW_COUNT, UNKNOWN_ROW, PADDING_ROW, PADDING_ROW],
        [PADDING_ROW, PADDING_ROW, SPECIAL_ROW_COUNT + 1, PADDING_ROW, PADDING_ROW],
    ]
    assert inputs["hindi-words"][:, 2].tolist() == [
        SPECIAL_ROW_COUNT,
        SPECIAL_ROW_COUNT + 1,
        UNKNOWN_ROW,
    ]
    assert network.hidden.matrix.shape() == (200, 5 * 2 * (80 + 20 + 20) + 3 + 3)
    assert [classify_case(word) for word in ("BJP", "hai", "#Modi")] == [0, 1, 2]
    assert [classify_length("a" * n) for n in (1, 5, 6, 8, 9)] == [0, 0, 1, 1, 2]


def test_center_vectors_removes_mean():
    actual = center_vectors(np.array([[5, 6, 5], [5, 4, 5], [5, 5, 5]], np.float32))
    assert actual.tolist() == [[0, 0.25, 0], [0, -0.25, 0], [0, 0, 0]]


def test_window_gradients_match_finite_differences(vectors):
    network = WindowNetwork(WindowSettings(hidden_size=4, l2_weight=0.01), vectors, ["O", "B-PER"])
    inputs, loss = network.build_inputs([["Modi", "kamala", "the"]]), network.compute_loss
    network.compute_loss = lambda _: loss(inputs, np.arange(3), np.array([1, 1, 0]), 0)
    check_gradients(network, None)


def test_cli_tags_raw_tweets(vectors, tmp_path, write_file, capsys):
    vectors.save(tmp_path / "vectors", "vectors", {})
    write_corpus(corpus := tmp_path / "tweets.jsonl", TWEETS)
    main(
        [
            "train",
            str(corpus),
            f"--dev={corpus}",
            f"--vectors={tmp_path}/vectors",
            f"--out={tmp_path}/m",
        ]
    )
    assert re.search("ENTERTAINMENT +100.00", capsys.readouterr().out)
    tweet = "@ravi ne dekhi #Sholay\n\n😂 https://x.example/a\n"
    main(["tag", str(tmp_path / "m"), str(write_file(tweet)), "--format=jsonl"])
    first, empty, last = map(json.loads, capsys.readouterr().out.splitlines())
    assert [(tweet[e["start"] : e["end"]], e["type"]) for e in first["entities"]] == [
        ("@ravi", "PERSON"),
        ("#Sholay", "ENTERTAINMENT"),
    ]
    assert empty["tokens"] == [] and last["tokens"] == ["😂", "https://x.example/a"]


def test_window_tagger_round_trips(vectors, tmp_path):
    tagger = WindowTagger.from_training_data(WindowSettings(epochs=2), vectors, TWEETS)
    tagger.fit(TWEETS, TWEETS, lambda _: None)
    tagger.save(tmp_path / "m")
    np.testing.assert_equal(
        WindowTagger.load(tmp_path / "m").network.store.get_values(),
        tagger.network.store.get_values(),
    )


def test_prepare_text_excludes_annotated_tweets():
    assert prepare_text(["MODI ne  dekhi Lagaan", "A film!"], TWEETS) == [["a", "film", "!"]]


def test_vectors_command_uses_user_files(write_file, tmp_path, monkeypatch):
    pytest.importorskip("fasttext")
    monkeypatch.setattr("codemixed.pretrain.read_lexicon", lambda _: [PAIRS[:200]] * 3)
    english = write_file("the film\n" * 5, "en.txt")
    hindi = write_file("कमल खिला\n" * 5, "hi.txt")
    user_vectors = write_file(
        "\ufeff3 3\r\nDelhi 1 2 3\r\ndelhi 4 5 6\r\n".encode() + b"\xe0\xa4 7 8 9\n", "own.vec"
    )
    command = [
        "vectors",
        f"--english={english}",
        f"--hindi={hindi}",
        f"--english-words={user_vectors}",
    ]
    main([*command, f"--out={tmp_path}/v"])
    tables = Vectors.load(tmp_path / "v")[0].tables
    assert (tables["english-words"].items, tables["english-words"].values.tolist()) == (
        ["delhi", "\ufffd"],
        [[1, 2, 3], [7, 8, 9]],
    )
    assert sorted(tables["english-suffixes"].items) == ["ilm", "the"]
    assert (tables["hindi-words"].values.shape, tables["hindi-prefixes"].values.shape) == (
        (2, 80),
        (2, 20),
    )
    with pytest.raises(SystemExit, match="not in word2vec's format"):
        main([*command, f"--hindi-words={hindi}", f"--out={tmp_path}/w"])


@pytest.mark.parametrize("name", ["vectors.bin", "vectors.bin.gz"])
@pytest.mark.parametrize("row_end", [b"", b"\n"])
def test_read_word2vec_binary(write_file, name, row_end):
    rows = [("Delhi", [1, 2]), ("\u0915\u092e\u0932", [3.5, -4])]
    content = b"2 2\n" + b"".join(
        word.encode() + b" " + struct.pack("<2f", *values) + row_end for word, values in rows
    )
    compress = gzip.compress if name.endswith(".gz") else bytes
    table = read_word2vec(write_file(compress(content), name))
    assert table.items == ["delhi", rows[1][0]]
    assert table.values.tolist() == [[1, 2], [3.5, -4]]
    with pytest.raises(InputError, match="row 2 has 1 values; expected 2"):
        read_word2vec(write_file(compress(content[: -4 - len(row_end)]), name))


def test_train_skipgram_is_deterministic_and_keeps_reserved_strings():
    pytest.importorskip("fasttext")
    sentences = [["</s>", "__label__a", "film", f"once{index}"] for index in range(50)]
    first, second = (train_skipgram(sentences, "words") for _ in range(2))
    assert sorted(first.items) == ["</s>", "__label__a", "film"]
    assert np.isfinite(first.values).all() and first.values.any(axis=1).all()
    np.testing.assert_array_equal(first.values, second.values)


def test_read_fire_aligns_entities(write_file, capsys):
    tweets = write_file("1\tu\tNew Delhi\\nDelhi me #Sholay\r\n2\tu\tkuch nahi\r\n", "raw.txt")
    rows = [
        ("LOCATION", "Delhi"),
        ("LOCATION", "New Delhi"),
        ("ENTERTAINMENT", "Sholay"),
        ("PERSON", "Ravi"),
    ]
    annotations = write_file("".join(f"1\tu\tTag:{tag}\tText:{text}\t0\t0\n" for tag, text in rows))
    first, second = read_fire(tweets, annotations)
    assert first.tags == ["B-LOCATION", "I-LOCATION", "B-LOCATION", "O", "B-ENTERTAINMENT"]
    assert second.tags == ["O", "O"] and "1 of 4 entities" in capsys.readouterr().err
    with pytest.raises(InputError, match="raw.txt:1: expected"):
        read_fire(annotations, tweets)


def test_read_fire_accepts_spreadsheet_quoting(write_file):
    tweets = write_file('"101"\t"u"\t"Delhi, ""wah"""\n', "raw.txt")
    (tweet,) = read_fire(tweets, write_file('101\tu\t"Tag:LOCATION"\t"Text:Delhi"\n'))
    assert tweet.tokens == ("Delhi", ",", '"', "wah", '"') and tweet.tags[0] == "B-LOCATION"
    for rows in ("1.01E+02\tu\tTag:LOCATION\tText:Delhi\n", ""):
        with pytest.raises(InputError, match="no row with the id of a tweet"):
            read_fire(tweets, write_file(rows))


@pytest.mark.parametrize(
    "name, array",
    [("tables", "english-words"), ("tables", "network.output.bias"), ("transliterator", "letters")],
)
def test_load_rejects_wrong_array_shape(tmp_path, name, array):
    directory = shutil.copytree(STORED / "1/codemixed", tmp_path / "m")
    record = read_record(directory / "codemixed-model.json", "codemixed-model")
    arrays = dict(np.load(directory / f"{name}.npz"))
    np.savez(directory / f"{name}.npz", **arrays | {array: arrays[array][1:]})
    (directory / "codemixed-model.json").unlink()
    write_manifest(directory, "codemixed-model", record)
    with pytest.raises(InputError, match="not a valid codemixed-model"):
        WindowTagger.load(directory)
