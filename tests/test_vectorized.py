"""Each bulk operation against a plain definition of its result."""

import gc
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import softgaz
from softgaz.batches import Batch
from softgaz.corpus import IndexedText, Mention
from softgaz.crf import PredictedSpans
from softgaz.formats.corpora.reader import read_corpus
from softgaz.plus.feature_extraction import extract_features
from softgaz.text.hashing import HashIndex, RollingHash
from softgaz.text.phonetic import make_consonant_keys, make_name_keys, make_phonetic_keys
from softgaz.text.string_table import StringTable
from softgaz.utils.cache import RowCache, ValueCache
from softgaz.utils.memory import pause_collection
from support import CORPUS

KEYS = st.integers(0, 200) | st.integers(0, 2**64 - 1)
CALLS = st.lists(st.lists(st.text("abcd", max_size=2), max_size=9), max_size=9)


@given(st.lists(KEYS, max_size=80), st.lists(KEYS, max_size=20))
def test_hash_index_finds_first_equal_key(keys, others):
    actual = HashIndex(np.array(keys, np.uint64)).find(np.array(keys + others, np.uint64))
    assert actual.tolist() == [keys.index(key) if key in keys else -1 for key in keys + others]


@given(st.text("abc ", max_size=9), st.text("abc ", max_size=9))
def test_rolling_hashes_combine_to_hash_of_concatenation(first, second):
    hashes = RollingHash([first, second, first + second])
    values = hashes.hash_words()
    assert values[:1] + hashes.compute_shifts()[:1] * values[1:2] == values[2:]


@given(st.lists(st.text("aሰ😀 \r", max_size=4), min_size=1), st.lists(st.integers(0, 99)))
def test_string_table_equals_list(strings, numbers):
    rows = [number % len(strings) for number in numbers]
    table = StringTable("".join(f"{string}\n" for string in strings).encode())
    assert table.get_rows(np.array(rows, int)) == [strings[row] for row in rows]


@given(CALLS)
def test_value_cache_equals_function_when_full(calls):
    cache = ValueCache(lambda keys: map(str.upper, keys), capacity=4)
    for keys in calls:
        assert cache(keys) == [key.upper() for key in keys] and len(cache.values) <= 4 + len(keys)


@given(CALLS)
def test_row_cache_may_be_called_by_its_function(calls):
    def sum_codes(keys):
        letters = [letter for key in keys if len(key) > 1 for letter in key]
        codes = dict(zip(letters, cache(letters).tolist() if letters else [], strict=True))
        return np.array([sum(codes.get(c) or ord(c) for c in key) for key in keys], int)

    cache = RowCache(sum_codes, capacity=6)
    for keys in calls:
        assert cache(keys).tolist() == [sum(map(ord, key)) for key in keys]


def test_row_cache_keeps_recently_used_rows():
    computed = []
    cache = RowCache(lambda keys: computed.extend(keys) or np.zeros(len(keys)), capacity=4)
    for keys in ("ab", "cd", "bd", "e", "bde"):
        cache(list(keys))
    assert computed == list("abcde")


def test_phonetic_keys_have_expected_values():
    names = ["Philipp  Schick-Cecil", "H. Huxley (writer)", "", "Ɗan h Zakk", "मर्केल", "ብራዚል"]
    expected = ["filip sjik sesil", "ukslei", "", "dan sak", "markela", "brasil"]
    assert make_name_keys(names) == expected
    assert make_consonant_keys(expected[:2]) == ["flpsjksl", "ksl"]
    assert make_phonetic_keys(["New\nYork", "", "Cicero"]) == ["neviork", "", "sisero"]


def test_name_key_truncates_each_long_word():
    assert make_name_keys([f"{'ab' * 200}-{'od' * 200} Ali"]) == [f"{'ab' * 150} {'od' * 150} ali"]


def list_features(words, transferable):
    features = extract_features(words, transferable=transferable)
    lists = [[] for _ in words]
    for word, name in zip(features.word_indices, features.name_indices, strict=True):
        lists[word].append(features.names[name])
    return lists


@given(st.lists(st.text("abA", max_size=12), max_size=6))
def test_extracted_features_equal_definition(words):
    def define_features(word):
        lower, shape = word.lower(), "".join(c for c, _ in groupby(word.replace("b", "a")))
        affixes = [(f"p{lower[:n]}", f"s{lower[-n:]}") for n in range(1, 5) if n < len(word)]
        marked = f"<{lower}>"
        ngrams = [f"g{marked[i : i + n]}" for n in (3, 4) for i in range(len(marked) - n + 1)]
        general = ["b", f"h{shape}", f"n{min(len(word), 10)}", f"w{word}", f"l{lower}"]
        return [*general, *sum(affixes, ()), *dict.fromkeys(ngrams)]

    assert list_features(words, False) == list(map(define_features, words))


def test_transferable_features_separate_prefix_and_ignore_script():
    prefixed, stem, caseless = list_features(["eGoli", "Goli", "ሰላም"], True)
    assert prefixed == [*stem, "q", "qe", "weGoli"] and "ha" in caseless and "g<se" in caseless


@given(st.lists(st.integers(1, 6), min_size=1, max_size=8), st.integers(1, 12))
def test_batch_parts_cover_each_token_in_step_order(lengths, max_tokens):
    sentences = [[f"{row} {i}" for i in range(length)] for row, length in enumerate(lengths)]
    text = IndexedText.from_sentences(sentences)
    parts = list(Batch(text, np.arange(sum(lengths))[:, None]).split(max_tokens))
    assert sorted(s for _, part in parts for s in part.text.list_sentences()) == sentences
    for tokens, part in parts:
        assert part.features[:, 0].tolist() == tokens.tolist()
        assert part.token_count <= max_tokens or len(part.lengths) == 1
        words, ordered = (
            part.text.list_tokens(),
            sorted(part.text.list_sentences(), key=lambda s: -len(s)),
        )
        for time, steps in enumerate(zip(part.forward_steps, part.backward_steps, strict=True)):
            for step, index in zip(steps, (time, -1 - time), strict=True):
                assert [words[i] for i in step] == [s[index] for s in ordered if len(s) > time]


def test_excluded_tokens_split_mentions():
    columns = [0, 3, 5, 7], [3, 5, 6, 9], np.array(list("ABCD"), object), [0.1, 0.2, 0.3, 0.4]
    spans = PredictedSpans(*map(np.array, columns)).exclude_tokens(np.isin(range(9), [1, 5, 7]))
    assert spans.group_mentions(np.array([0, 5, 5, 9])) == [
        {Mention(0, 1, "A"): 0.1, Mention(2, 3, "A"): 0.1, Mention(3, 5, "B"): 0.2},
        {},
        {Mention(3, 4, "D"): 0.4},
    ]


def test_tags_are_independent_of_batch_sizes(model, monkeypatch):
    tagger = softgaz.load(model)
    sentences = [[], *(sentence.tokens for sentence in read_corpus(CORPUS)[:30]), []]
    expected = [tagger.tag([tokens])[0] for tokens in sentences]
    monkeypatch.setattr("softgaz.tagger.MAX_FEATURIZED_TOKENS", 150)
    monkeypatch.setattr(tagger.model, "max_batch_tokens", 80)
    monkeypatch.setattr("softgaz.inference.plus_model.INFERENCE_BATCH_TOKENS", 40)
    assert tagger.tag(sentences) == expected and any("B-LOC" in tags for tags in expected)


@pytest.mark.parametrize("is_enabled", [True, False])
def test_pause_collection_restores_collector_after_error(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    with pytest.raises(KeyError), pause_collection():
        raise KeyError(gc.isenabled())
    actual = gc.isenabled()
    gc.enable()
    assert actual == is_enabled
