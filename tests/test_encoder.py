"""Pretrained encoders, on tiny random ones, and distillation from a teacher."""

import copy
import json
import shutil
import sys
from unittest.mock import Mock

import numpy as np
import pytest

import softgaz
from softgaz.corpus import Sentence, write_corpus
from softgaz.encoders.encoder import TransformerEncoder
from softgaz.formats.corpora.reader import read_corpus
from softgaz.trainers.pseudo_labels import select_raw_sentences
from support import CORPUS, TEXT, split_passages

SENTENCES = read_corpus(CORPUS)


def make_encoder(directory, seed=0):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    letters = sorted({letter for s in SENTENCES for token in s.tokens for letter in token})
    subwords = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *letters,
        *(f"##{c}" for c in letters),
    ]
    vocabulary = {piece: number for number, piece in enumerate(subwords)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(directory)
    torch.manual_seed(seed)
    config = transformers.BertConfig(
        vocab_size=len(subwords),
        hidden_size=16,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=66,
    )
    transformers.BertModel(config).save_pretrained(directory)
    return directory


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return make_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def encoder_model(encoder, gazetteer):
    return softgaz.train(
        CORPUS, gazetteer.with_name("encoded"), gazetteer=gazetteer, encoder=encoder, epochs=4
    ).directory


def test_encoder_vector_is_mean_of_subwords(encoder):
    import transformers

    words = ["Вчера", "в", "Берлине"]
    inputs = transformers.AutoTokenizer.from_pretrained(encoder)(
        words, is_split_into_words=True, return_tensors="pt"
    )
    states = (
        transformers.AutoModel.from_pretrained(encoder)(**inputs, output_hidden_states=True)
        .hidden_states[2][0]
        .detach()
        .numpy()
    )
    expected = [
        states[[word_id == word for word_id in inputs.word_ids()]].mean(axis=0) for word in range(3)
    ]
    np.testing.assert_allclose(TransformerEncoder(str(encoder))([words]), expected, atol=0.02)


def test_encoder_vectors_are_independent_of_batch(encoder):
    encode = TransformerEncoder(str(encoder))
    sentences = [
        ["\u200b", "я" * 500],
        [],
        ["в", "Берлине"] * 200,
        *(s.tokens for s in SENTENCES[:30]),
    ]
    batched = encode(sentences)
    assert batched.shape == (sum(map(len, sentences)), 16) and batched.std(axis=1).min() > 0.1
    np.testing.assert_allclose(np.vstack([encode([s]) for s in sentences]), batched, atol=2e-3)


def test_commands_accept_encoder_model(run_cli, encoder_model, encoder):
    assert json.loads(run_cli("evaluate", encoder_model, CORPUS, "--json"))["f1"] > 90
    assert "Берлине\tB-LOC" in run_cli("explain", encoder_model, TEXT)
    assert str(encoder) in run_cli("info", encoder_model)
    assert copy.deepcopy(softgaz.load(encoder_model)).entities(TEXT)[0].text == "Берлине"


def test_model_rejects_other_encoder(
    run_cli, run_failing_cli, encoder_model, encoder, write_file, tmp_path
):
    assert "B-LOC" in run_cli(
        "tag",
        encoder_model,
        write_file(TEXT),
        "--encoder",
        shutil.copytree(encoder, tmp_path / "moved"),
    )
    assert "not the encoder" in run_failing_cli(
        "tag",
        encoder_model,
        write_file(TEXT),
        "--encoder",
        make_encoder(tmp_path / "other", seed=1),
    )


def test_encoder_loads_only_safetensors_and_runs_no_code(run_failing_cli, encoder, tmp_path):
    directory = shutil.copytree(encoder, tmp_path / "e")
    train = ["train", CORPUS, "--encoder", directory, "--out", tmp_path / "m"]
    (directory / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (directory / "config.json").write_text(
        '{"model_type": "mine", "auto_map": {"AutoConfig": "mine.C"}}'
    )
    assert "cannot load" in run_failing_cli(*train) and not (tmp_path / "ran").exists()
    (directory / "model.safetensors").rename(directory / "pytorch_model.bin")
    assert "safetensors" in run_failing_cli(*train)


def test_missing_encoder_extra_is_named(run_failing_cli, encoder, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "[encoder]" in run_failing_cli(
        "train", CORPUS, "--encoder", encoder, "--out", tmp_path / "m"
    )


def test_student_learns_from_teacher(run_cli, run_failing_cli, model, write_file, tmp_path):
    write_corpus(small_corpus := tmp_path / "few.jsonl", SENTENCES[:20])
    raw = write_file("".join(" ".join(s.tokens) + "\n" for s in SENTENCES[:300]))
    write_corpus(test := tmp_path / "test.jsonl", SENTENCES[300:])
    single = softgaz.train(small_corpus, tmp_path / "alone", epochs=30, base=False)
    run_cli(
        "train",
        small_corpus,
        "--teacher",
        model,
        "--raw",
        raw,
        "--epochs=30",
        "--no-base",
        "--out",
        tmp_path / "student",
    )
    assert softgaz.evaluate(tmp_path / "student", test, against=single)["against"]["difference"] > 5
    assert "needs --raw" in run_failing_cli(
        "train", small_corpus, "--teacher", model, "--out", tmp_path / "m"
    )


def test_select_raw_sentences_excludes_annotated():
    text = "Ada's own words. They are new. They are new."
    annotated = Sentence(("Ada", "'s", "own", "words"))
    assert select_raw_sentences(split_passages(text), [annotated]) == [["They", "are", "new", "."]]


def save_tiny_encoder(model_type, directory, tokenizer, **extra):
    import transformers

    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "intermediate_size": 32,
    }
    config = transformers.AutoConfig.for_model(model_type, **extra or sizes)
    transformers.AutoModel.from_config(config).save_pretrained(directory)
    if tokenizer is not None:
        tokenizer.save_pretrained(directory)
    return str(directory)


def test_encoder_without_tokenizer_is_rejected(encoder, tmp_path):
    directory = shutil.copytree(
        encoder, tmp_path / "e", ignore=shutil.ignore_patterns("token*", "vocab*")
    )
    with pytest.raises(softgaz.InputError, match="no tokenizer"):
        TransformerEncoder(str(directory))


def test_split_subwords_matches_running_text(encoder, tmp_path):
    import tokenizers
    import transformers

    bytewise = tokenizers.ByteLevelBPETokenizer()
    bytewise.train_from_iterator(["in the city"] * 9, special_tokens=["<s>", "<pad>"])
    byte_level = transformers.PreTrainedTokenizerFast(
        tokenizer_object=bytewise._tokenizer, pad_token="<pad>"
    )
    t5 = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 3, "num_heads": 2, "vocab_size": 384}
    for model_type, tokenizer, extra in [
        ("bert", byte_level, {}),
        ("canine", transformers.CanineTokenizer(), {}),
        ("t5", transformers.ByT5Tokenizer(), t5),
    ]:
        encode = TransformerEncoder(
            save_tiny_encoder(model_type, tmp_path / model_type, tokenizer, **extra)
        )
        subwords = sum(encode.split_subwords(["the", "city"]).values(), [])
        assert (
            tokenizer("in the city", add_special_tokens=False)["input_ids"][-len(subwords) :]
            == subwords
        )
        assert encode([["in", "the", "city"]]).shape == (3, 16)


def test_unusable_encoder_is_rejected_on_load(encoder, tmp_path):
    import transformers

    with pytest.raises(softgaz.InputError, match="default_language"):
        TransformerEncoder(
            save_tiny_encoder(
                "xmod", tmp_path / "x", transformers.AutoTokenizer.from_pretrained(encoder)
            )
        )


def test_encoder_accepts_sentencepiece_only_tokenizer(encoder, tmp_path):
    import sentencepiece

    directory = save_tiny_encoder(
        "deberta-v2",
        tmp_path / "d",
        None,
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        vocab_size=200,
    )
    with open(f"{directory}/spm.model", "wb") as stream:
        texts = (" ".join(sentence.tokens) for sentence in SENTENCES)
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=texts, model_writer=stream, vocab_size=150, minloglevel=2
        )
    assert TransformerEncoder(directory)([["в", "Берлине"]]).shape == (2, 16)


def test_encoder_downloads_files_missing_from_cache(encoder, monkeypatch, tmp_path):
    record, revisions = TransformerEncoder(str(encoder)).record, []
    partial_copy = shutil.copytree(
        encoder, tmp_path / "part", ignore=shutil.ignore_patterns("token*")
    )

    def download(name, revision, local_files_only=False, **_):
        revisions.append(revision)
        return partial_copy if local_files_only else encoder

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert TransformerEncoder.from_record(record | {"name": "some/name", "revision": "abc"})(
        [["в"]]
    ).shape == (1, 16)
    TransformerEncoder("some/name@refs/pr/2")
    assert revisions == ["abc", "abc", "refs/pr/2", "refs/pr/2"]


def test_workers_use_encoder_after_multithreaded_run(run_cli, encoder_model, write_file):
    import torch

    before, path = torch.get_num_threads(), write_file(f"{TEXT}\n" * 50)
    torch.set_num_threads(2)
    try:
        assert run_cli("tag", encoder_model, path) == run_cli(
            "tag", encoder_model, path, "--jobs=2"
        )
    finally:
        torch.set_num_threads(before)


def test_hub_error_keeps_its_cause(encoder, monkeypatch):
    from huggingface_hub import errors

    missing = errors.LocalEntryNotFoundError("not in the cache")
    missing.__cause__ = ConnectionResetError("connection reset")
    gated, no_revision = (
        cls.__new__(cls) for cls in (errors.GatedRepoError, errors.RevisionNotFoundError)
    )
    for error, cause in (
        (gated, "gated"),
        (no_revision, "no such revision"),
        (missing, "connection reset"),
    ):
        monkeypatch.setattr("huggingface_hub.snapshot_download", Mock(side_effect=error))
        with pytest.raises(softgaz.InputError, match=cause):
            TransformerEncoder("some/name")
