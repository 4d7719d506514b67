"""The int8 runtime on a tiny random XLM-R, the vector cache, and distillation."""

import json
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

import softgaz
from softgaz.batches import Example
from softgaz.corpus import Mention
from softgaz.encoders import vector_cache
from softgaz.encoders.encoder import TransformerEncoder
from softgaz.formats.corpora.reader import read_corpus
from softgaz.trainers import teacher
from softgaz.trainers.label_refinement import harmonize_labels
from softgaz.trainers.titles import learn_titles, strip_titles
from support import CORPUS, TEXT

SENTENCES = read_corpus(CORPUS)
TOKENS = [sentence.tokens for sentence in SENTENCES]
SIZE = 768  # as the encoder base expects


def iter_weight_shapes(vocabulary_size):
    yield "embeddings.word_embeddings.weight", (vocabulary_size, SIZE)
    yield "embeddings.position_embeddings.weight", (130, SIZE)
    yield "embeddings.token_type_embeddings.weight", (1, SIZE)
    layers = {f"attention.self.{name}": (SIZE, SIZE) for name in ("query", "key", "value")}
    layers |= {"attention.output.dense": (SIZE, SIZE), "attention.output.LayerNorm": (SIZE,)}
    layers |= {
        "intermediate.dense": (32, SIZE),
        "output.dense": (SIZE, 32),
        "output.LayerNorm": (SIZE,),
    }
    named = {f"encoder.layer.0.{name}": shape for name, shape in layers.items()}
    for name, shape in (named | {"embeddings.LayerNorm": (SIZE,)}).items():
        yield from ((f"{name}.weight", shape), (f"{name}.bias", shape[:1]))


@pytest.fixture(scope="module")
def encoder_directory(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("xlmr"), np.random.default_rng(1)
    words = sorted({token for tokens in TOKENS for token in tokens if token.isalpha()})
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *(f"▁{word}" for word in words), "▁", "."]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 3))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.save(str(directory / "tokenizer.json"))
    weights = {
        f"roberta.{name}": (name.endswith("Norm.weight") + rng.normal(0, 0.05, shape)).astype("f")
        for name, shape in iter_weight_shapes(len(pieces))
    }
    save_file(weights, directory / "model.safetensors", {"format": "pt"})
    config = {"model_type": "xlm-roberta", "hidden_act": "gelu", "hidden_size": SIZE}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 12, "intermediate_size": 32}
    config |= {"max_position_embeddings": 130, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
    config |= {"vocab_size": len(pieces), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    (directory / "config.json").write_text(json.dumps(config))
    return directory


@pytest.fixture
def default_teacher(encoder_directory, monkeypatch):
    """The tiny encoder stands in for the encoder base's."""
    record = TransformerEncoder(str(encoder_directory)).record
    for module in ("base", "teacher"):
        monkeypatch.setattr(f"softgaz.trainers.{module}.read_base_encoder_record", lambda: record)
    monkeypatch.setattr("softgaz.api.train.MIN_DISTILLED_TOKENS", 1000)


@pytest.fixture
def raw_text(write_file):
    return write_file("".join(" ".join(tokens) + "\n" for tokens in TOKENS[:300]))


def make_example(text):
    """`[Ada Obi]` is a person, and `{Kano}` a place."""
    tokens, mentions, start = [], [], 0
    for index, word in enumerate(text.split()):
        start = index if word[0] in "[{" else start
        if word[-1] in "]}":
            mentions.append(Mention(start, index + 1, "PER" if word[-1] == "]" else "LOC"))
        tokens.append(word.strip("[]{}"))
    return Example(tokens, np.zeros((len(tokens), 0)), mentions)


def test_int8_vectors_match_pytorch(encoder_directory):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    encoder, words = TransformerEncoder(str(encoder_directory)), ["Вчера", "в", "Берлине"]
    ids = [0, *sum(encoder.split_subwords(words).values(), []), 2]
    model = transformers.XLMRobertaModel.from_pretrained(encoder_directory, add_pooling_layer=False)
    expected = model(torch.tensor([ids])).last_hidden_state[0, 1:-1].detach().numpy()
    assert encoder.record["runtime"] == "int8"
    assert np.abs(encoder([words]) - expected).mean() < 0.03 * np.abs(expected).mean()


def test_cache_encodes_only_new_sentences(encoder_directory, monkeypatch, tmp_path):
    monkeypatch.setenv("SOFTGAZ_CACHE", str(tmp_path))
    encoder = TransformerEncoder(str(encoder_directory))
    expected = encoder(sentences := [(), *TOKENS[:30]])
    encoder.encode_corpus(sentences[:20])
    encoder.runtime.compute_states = run = Mock(wraps=encoder.runtime.compute_states)
    np.testing.assert_array_equal(encoder.encode_corpus(sentences, tmp_path / "v.npy"), expected)
    assert sum(len(call.args[0]) for call in run.call_args_list) == 11
    assert (tmp_path / "vectors").stat().st_mode & 0o077 == 0

    monkeypatch.setattr(vector_cache, "MAX_CACHED_BYTES", len(TOKENS[0]) * SIZE * 2)
    encoder.encode_corpus(TOKENS[:1])
    with vector_cache.open_vector_cache(encoder.record) as cache:
        assert list(map(bool, cache.read(cache.make_keys(TOKENS[:3])))) == [True, False, False]


def test_sample_is_stable_when_sentences_are_annotated(encoder_directory):
    encoder = TransformerEncoder(str(encoder_directory))
    first, second = (
        {part[index] for index in teacher.sample_for_encoding(encoder, part, 1000)}
        for part in (TOKENS, TOKENS[10:])
    )
    assert first - {*TOKENS[:10]} <= second and 50 < len(first) < len(TOKENS) / 2


def test_default_student_needs_no_encoder(
    default_teacher, gazetteer, raw_text, monkeypatch, tmp_path
):
    monkeypatch.setitem(sys.modules, "torch", None)
    options = {"raw": raw_text, "gazetteer": gazetteer}
    (annotated := tmp_path / "a.jsonl").write_bytes(
        b"\n".join(CORPUS.read_bytes().splitlines()[300:380])
    )
    student = softgaz.train(annotated, tmp_path / "m", **options)
    assert softgaz.load(tmp_path / "m").encoder is None
    assert (
        student.metadata["taught_sentences"] > 250 and softgaz.evaluate(student, CORPUS)["f1"] > 75
    )
    assert (
        softgaz.train(out=tmp_path / "n", teacher=False, **options).metadata["taught_sentences"]
        == 0
    )


def test_short_caseless_text_keeps_encoder(default_teacher, write_file, monkeypatch, tmp_path):
    amharic = write_file("ትናንት ወደ አዲስ አበባ ሄዱ።")
    assert softgaz.train(raw=amharic, out=tmp_path / "unknown-script").encoder is None
    monkeypatch.setattr(teacher, "MAX_UNKNOWN_WORD_SHARE", 1)
    softgaz.train(raw=amharic, out=tmp_path / "caseless")
    assert softgaz.load(tmp_path / "caseless").encoder.record["runtime"] == "int8"
    assert softgaz.train(raw=write_file(TEXT), out=tmp_path / "cased").encoder is None


def test_unreachable_hub_names_no_teacher(run_failing_cli, write_file, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.snapshot_download", Mock(side_effect=ConnectionError()))
    arguments = ["train", "--raw", write_file("ትናንት ወደ አዲስ አበባ ሄዱ።"), "--out", tmp_path / "m"]
    assert "--no-teacher" in run_failing_cli(*arguments)


def test_titles_are_learned_unless_annotators_include_them():
    names = ["John Magufuli", "Samia Suluhu", "Tundu Lissu", "John Mnyika", "John Heche"]
    texts = [f"leo [{title}{name}] alisema" for name in names for title in ("Dkt ", "Rais ", "")]
    examples = list(map(make_example, [*texts, *["rais wa nchi"] * 3, "leo [Rais] alisema"]))
    titles = learn_titles(examples)
    assert {"dkt", "rais"} <= titles and "john" not in titles
    assert strip_titles(examples[0], titles).mentions == [Mention(2, 4, "PER")]
    assert strip_titles(examples[-1], titles).mentions == []
    assert "dkt" not in learn_titles(examples, examples[:1])


def test_labels_of_one_name_become_consistent():
    texts = ["a {Kano}", "a {Kano}", "a [Kano]", "a Kano", "a kano", "[Amma] ya", *["Amma ta"] * 5]
    mentions = [example.mentions for example in harmonize_labels(list(map(make_example, texts)))]
    assert mentions == [[Mention(1, 2, "LOC")]] * 4 + [[]] * 7


def test_headline_is_tagged_as_in_lowercase(model):
    tagger, words = softgaz.load(model), [list(tokens) for tokens in TOKENS[:40] if len(tokens) > 6]
    lower, title, upper = (
        tagger.tag([list(map(recase, tokens)) for tokens in words])
        for recase in (str.lower, str.title, str.upper)
    )
    assert lower == title == upper and any("B-LOC" in tags for tags in lower)
