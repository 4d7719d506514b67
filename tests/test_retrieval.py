"""The retrievers."""

from collections import Counter
from pkgutil import resolve_name

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softgaz.charagram import (
    CharagramEncoder,
    DenseAdam,
    compute_hinge_gradient,
    count_ngrams,
    encode_for_training,
    train_charagram,
)
from softgaz.formats.corpora.reader import read_corpus
from softgaz.formats.names.pairs import read_pairs
from softgaz.gazetteer import Gazetteer, build_link_annotator
from softgaz.index import IvfIndex
from softgaz.kb.entities import KB, NamePair, RetrieverSources
from softgaz.linking.annotator import list_top_candidates
from softgaz.registry import RETRIEVERS
from softgaz.text.hashing import HashIndex, RollingHash, hash_ngrams
from softgaz.wikimention import WikiMention
from support import SAMPLE


def build_test_gazetteer(method, sources):
    return Gazetteer(method, resolve_name(RETRIEVERS[method]).build(sources, method))


def test_wikimention_falls_back_from_phrases_to_words():
    kb = KB.from_entries(("", name, "LOC") for name in "ABC")
    links = [
        NamePair("Lake Kivu", "A", count=3),
        NamePair("lake kivu", "B"),
        NamePair("Lake Tana", "C"),
        NamePair("x", "Z"),
    ]
    actual = WikiMention.build(RetrieverSources(kb, links), "").search(
        ["LAKE KIVU", "tana lake", "x"]
    )
    assert actual.get_ranking(0) == [(0, 0.75), (1, 0.25)]
    assert dict(actual.get_ranking(1)) == pytest.approx({2: 1, 0: 0.6, 1: 0.2})
    assert actual.get_ranking(2) == []


def test_wikimention_divides_candidates_among_words():
    links = [NamePair(f"{word} {i}", f"{word}{i}") for word in "ab" for i in range(40)]
    kb = KB.from_entries(("", link.english, "LOC") for link in links)
    ranking = WikiMention.build(RetrieverSources(kb, links), "").search(["a b"]).get_ranking(0)
    assert Counter(kb.names[entity][0] for entity, _ in ranking) == {"a": 15, "b": 15}


@given(st.lists(st.text("abሰ😀 ", max_size=8), min_size=1, max_size=4))
def test_hashed_ngram_counts_equal_string_counts(texts):
    marked = [f"<{text}>" for text in texts]
    grams = [
        Counter(m[i : i + n] for n in range(2, 6) for i in range(len(m) - n + 1)) for m in marked
    ]
    counts = count_ngrams(texts, HashIndex(np.unique(hash_ngrams(texts)[1]))).toarray()
    assert (counts @ counts.T).tolist() == [
        [sum(a[g] * b[g] for g in a) for b in grams] for a in grams
    ]


def make_names(count, seed):
    rng = np.random.default_rng(seed)
    syllables = [c + v for c in "kmnrst" for v in "aio"]
    return sorted({"".join(rng.choice(syllables, 4)) for _ in range(count)})


GREEK = str.maketrans("kmnrstaio", "κμνρσταιο")


def test_charagram_learns_script_deterministically():
    pairs = [(name.translate(GREEK), name) for name in make_names(300, 0)]
    first, second = train_charagram(pairs), train_charagram(pairs)
    assert first.report["recall_at_30"] == 1 and first.report["recall_at_1"] > 0.7
    np.testing.assert_array_equal(first.source.table, second.source.table)


def test_pivot_finds_translated_name_once():
    names = [*make_names(60, 1), "Germany"]
    pivot = [
        *(NamePair(name, name) for name in names[:-1]),
        NamePair("Ujerumani", "Germany"),
        NamePair("Jerumani", "Germany"),
    ]
    gazetteer = build_test_gazetteer(
        "pbel-zero", RetrieverSources(KB.from_entries(("", n, "LOC") for n in names), pivot=pivot)
    )
    ranking = gazetteer.search(["Ujerumani"]).get_ranking(0)
    assert ranking[0] == (len(names) - 1, pytest.approx(1, abs=1e-4))
    assert len(dict(ranking)) == len(ranking) > 15
    assert [score for _, score in ranking] == sorted(dict(ranking).values(), reverse=True)


@pytest.mark.parametrize("probes", [10, 100])
def test_index_matches_exact_search_in_any_batch(monkeypatch, tmp_path, probes):
    monkeypatch.setattr("softgaz.index.MAX_EXACT_SEARCH_NAMES", 100)
    monkeypatch.setattr("softgaz.index.NAMES_PER_CELL", 50)
    names = make_names(2000, 2)
    keys = np.unique(hash_ngrams(names)[1])
    table = np.random.default_rng(0).normal(0, 0.1, (len(keys), 300)).astype(np.float16)
    encode = CharagramEncoder(keys, table, np.zeros(300, np.float32))
    IvfIndex.build([(encode, names)]).save(tmp_path)
    loaded = IvfIndex.load(tmp_path, len(names), 300)
    queries = encode([n + "ni" for n in names[::20]])
    scores, rows = loaded.search(queries, 30, probes)
    exact, depth = -np.sort(-queries @ encode(names).T), 30 if probes == 100 else 1
    assert np.mean(abs(scores - exact[:, :30])[:, :depth] < 0.003) >= (1 if probes == 100 else 0.95)
    np.testing.assert_equal(loaded.search(queries[5:6], 30, probes), (scores[5:6], rows[5:6]))


def test_lazy_adam_equals_dense_adam():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(30, 4)).astype(np.float32)
    adam, first, second = DenseAdam(table.copy(), 0.01, 80), 0, 0
    for step in range(1, 81):
        rows = rng.choice(30, 3, replace=False)
        gradient = np.zeros((30, 4), np.float32)
        gradient[rows] = rng.normal(size=(3, 4))
        adam.update_rows(rows, adam.read_rows(rows), gradient[rows])
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        table -= 0.01 * first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
    np.testing.assert_allclose(adam.read_rows(np.arange(30)), table, atol=1e-4)


def test_charagram_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    counts, table = count_ngrams(make_names(8, 0), 50), rng.normal(0, 0.2, (50, 6))
    titles = rng.normal(size=(counts.shape[0], 6))

    def compute_loss(table):
        hidden = np.tanh(counts @ table)
        cosines = titles @ (hidden / np.linalg.norm(hidden, axis=1, keepdims=True)).T
        return np.maximum(0, 1 + cosines - cosines.diagonal()[:, None]).sum()

    adam = DenseAdam(table.astype(np.float32), 0.01, 1)
    names, update = encode_for_training(adam, counts)
    update(compute_hinge_gradient(titles @ names.T).T @ titles)
    direction = rng.normal(0, 1e-6, table.shape)
    assert (10 * adam.means * direction).sum() == pytest.approx(
        compute_loss(table + direction) - compute_loss(table), rel=1e-2
    )


@pytest.mark.parametrize("method", ["pbel-supervised", "pbel-zero"])
def test_pbel_exact_match_scores_one_and_is_case_sensitive(method):
    names = [name.title() for name in make_names(60, 1)]
    pairs = [NamePair(name.lower().translate(GREEK), name) for name in names]
    actual = build_test_gazetteer(
        method, RetrieverSources(KB.from_entries(("", n, "LOC") for n in names), pairs)
    ).search([names[7], names[7].lower()])
    assert actual.get_ranking(0)[0] == (7, 1) and actual.is_confident.tolist() == [True, False]


def test_calibrated_scores_separate_names_from_words(gazetteer):
    loaded = Gazetteer.load(gazetteer)
    spans = ["Берлине", "Марк Твен", "открылась", "выставка", ",", "Берлине ,", "12"]
    berlin, twain, *others = list_top_candidates(loaded.search(spans), loaded.kb)
    assert (berlin[0].name, twain[0].name) == ("Berlin", "Mark Twain") and twain[0].score > 0.5
    assert all(candidate.score < 0.2 for listed in others for candidate in listed)
    assert others[2:] == [(), (), ()]


def test_link_requires_confidence_and_matching_type(gazetteer):
    mentions = [
        ("Марк Твен", "PER"),
        ("Марк Твен", "PERSON"),
        ("Марк Твен", "LOC"),
        ("Марк", "PER"),
        ("четверг", "LOC"),
    ]
    actual = build_link_annotator(Gazetteer.load(gazetteer)).analyze_names(mentions)
    options = [analysis.options.best for analysis in actual]
    assert [option and option.link.name for option in options] == ["Mark Twain"] * 2 + [None] * 3


def test_features_are_independent_of_other_sentences(gazetteer):
    loaded = Gazetteer.load(gazetteer)
    sentences = [s.tokens for s in read_corpus(SAMPLE / "corpus.jsonl")]
    batched = loaded.features(sentences)
    for i in range(0, len(sentences), 20):
        np.testing.assert_allclose(loaded.features([sentences[i]]).values, batched[i], atol=2e-4)


def test_recall_is_measured_on_user_pairs(gazetteer):
    report = Gazetteer.load(gazetteer).retriever.report
    pairs = read_pairs(SAMPLE / "links.txt")
    assert (report["pairs"], report["held_out"]) == (len(pairs), len(pairs) // 10)


@given(st.lists(st.text("abc", min_size=2, max_size=9), min_size=1, max_size=5))
def test_rolling_hash_of_slice_equals_hash_of_substring(words):
    assert (
        RollingHash(words).hash_words(1, 1).tolist()
        == RollingHash([word[1:-1] for word in words]).hash_words().tolist()
    )


def test_name_parts_match_phonetically_and_inside_affixes():
    kb = KB.from_entries([("", "Angela Merkel", "PER"), ("", "Brazil", "LOC")])
    gazetteer = build_test_gazetteer("plus", RetrieverSources(kb, [NamePair("ብራዚል", "Brazil")]))
    matrix = gazetteer.features([["Merkell", "የብራዚል", "मर्केल", "table"]]).select_families(
        ["titles", "parts", "skeletons"]
    )
    rows = [dict(zip(matrix.columns, row, strict=True)) for row in matrix[0]]
    assert rows[0]["parts/whole/PER"] == pytest.approx(1 / 1.5) and rows[0]["parts/whole/LOC"] == 0
    assert rows[1]["titles/stem/LOC"] > 0 == rows[1]["titles/whole/LOC"]
    assert rows[2]["skeletons/whole/PER"] > 0
    assert not any(value for name, value in rows[3].items() if "spelling" not in name)
    assert ((matrix.values >= 0) & (matrix.values <= 1)).all()
