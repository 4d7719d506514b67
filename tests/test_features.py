"""Section 3's features, the binary features, and the oracles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softgaz.baselines import (
    BinaryGazetteer,
    augment_nil_mentions,
    compute_oracle_el,
    compute_oracle_gaz,
)
from softgaz.candidates import Candidates, Spans
from softgaz.corpus import NIL, Mention, Sentence
from softgaz.features import FeatureMatrix, compute_soft_features, save_features
from softgaz.kb.entities import KB, NamePair
from softgaz.utils.errors import InputError

ENTITY_TYPES = ["PER", "LOC", "ORG", None] * 10
PER, LOC, ORG, UNTYPED = range(4)
TEST_KB = KB.from_entries(
    ("", f"name {i}", entity_type) for i, entity_type in enumerate(ENTITY_TYPES)
)


class FixedRetriever(dict):
    kb = TEST_KB

    def search(self, spans):
        return Candidates.of([self.get(span, []) for span in spans])


def compute_features(sentences, rankings):
    return compute_soft_features(Spans.from_sentences(sentences), FixedRetriever(rankings))


def list_nonzero(matrix):
    return [
        {c: round(float(v), 4) for c, v in zip(matrix.columns, row, strict=True) if v}
        for row in matrix.values
    ]


def test_soft_features_match_worked_example():
    rankings = {"a": [(LOC, 0.9)], "a b": [(ORG, 0.8)], "b c": [(PER, 0.6)], "a b c": [(ORG, 0.5)]}
    assert list_nonzero(
        compute_features([["a", "b", "c"]], rankings).select_families(["top1"])
    ) == [
        {"top1/n1/B/LOC": 0.9, "top1/n2/B/ORG": 0.8, "top1/n3/B/ORG": 0.5},
        {"top1/n2/I/ORG": 0.4, "top1/n2/B/PER": 0.3, "top1/n3/I/ORG": 0.5},
        {"top1/n2/I/PER": 0.6, "top1/n3/I/ORG": 0.5},
    ]


def test_soft_features_clamp_deduplicate_and_skip_untyped():
    ranking = [(LOC, 1000), (LOC, 0.9), (PER, 0.7), (UNTYPED, 0.4), (LOC + 4, -0.2)]
    assert list_nonzero(compute_features([["a"]], {"a": ranking})) == [
        {
            "top1/n1/B/LOC": 1,
            "top3/n1/B/LOC1": 1,
            "top3/n1/B/PER2": 0.7,
            "count3/n1/B/LOC": 0.3333,
            "count3/n1/B/PER": 0.3333,
            "count30/n1/B/LOC": 0.0667,
            "count30/n1/B/PER": 0.0333,
            "margin/n1/B/1-2": 0.3,
            "margin/n1/B/2-3": 0.3,
            "margin/n1/B/3-4": 0.4,
        }
    ]


RANKINGS = st.lists(
    st.tuples(st.integers(0, 39), st.floats(-2, 1000, allow_subnormal=False)), max_size=40
)


@given(
    st.lists(st.lists(st.sampled_from("ab"), max_size=6), max_size=3),
    st.dictionaries(
        st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map(" ".join), RANKINGS
    ),
)
def test_soft_features_follow_definition(sentences, rankings):
    matrix = compute_features(sentences, rankings)
    assert matrix.values.shape == (sum(map(len, sentences)), 126)
    assert ((matrix.values >= 0) & (matrix.values <= 1)).all()
    for index, tokens in enumerate(sentences):
        for word, n in np.ndindex(len(tokens), 3):
            expected = np.zeros((2, 3))
            starts = [s for s in range(len(tokens) - n) if s <= word <= s + n]
            for start in starts:
                ranking = rankings.get(" ".join(tokens[start : start + n + 1])) or [(UNTYPED, 0)]
                entity, score = max(ranking, key=lambda pair: pair[1])
                if ENTITY_TYPES[entity]:
                    expected[int(word > start), entity % 4] += min(max(score, 0), 1) / len(starts)
            actual = matrix.select_families(["top1"])[index][word].reshape(3, 2, 3)[n]
            np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_binary_features_match_any_span_length():
    gazetteer = BinaryGazetteer([("A b C d", "ORG"), ("d", "LOC"), ("e", None)])
    begin, inside = {"binary/B/ORG": 1}, {"binary/I/ORG": 1}
    actual = list_nonzero(gazetteer.compute_features([["a", "b\u200d", "c", "d", "e"], ["a"]]))
    assert actual == [begin, inside, inside, inside | {"binary/B/LOC": 1}, {}, {}]


SENTENCES = [
    Sentence(("Kivu", "x", "Ada"), (Mention(0, 1, "LOC", "1"), Mention(2, 3, "PER", NIL))),
    Sentence(("Kivu", "Ada")),
    Sentence(tuple("abcd"), (Mention(0, 4, "ORG", "2"),)),
]


def test_oracle_el_covers_only_short_linked_mentions():
    assert (
        list_nonzero(compute_oracle_el(SENTENCES).select_families(["top1"]))
        == [{"top1/n1/B/LOC": 1}] + [{}] * 8
    )


def test_oracle_gaz_marks_every_occurrence():
    actual = list_nonzero(compute_oracle_gaz(SENTENCES, [NamePair("x", "X", "ORG")]))
    assert [list(row) for row in actual[:5]] == [
        [f"binary/B/{t}"] for t in ("LOC", "ORG", "PER", "LOC", "PER")
    ]


def test_nil_augment_marks_only_nil_mentions():
    soft = compute_features([s.tokens for s in SENTENCES], {"x": [(ORG, 0.5)]})
    actual = list_nonzero(augment_nil_mentions(soft, SENTENCES, []).select_families(["top1"]))
    assert actual == [{}, {"top1/n1/B/ORG": 0.5}, {"binary/B/PER": 1}] + [{}] * 6


def test_feature_matrix_load_rejects_other_corpus(tmp_path):
    sentences, path = [["a", "b"], ["c"]], tmp_path / "features.npy"
    matrix = compute_features(sentences, {"c": [(LOC, 0.5)]})
    save_features([matrix], path, sentences)
    assert list_nonzero(FeatureMatrix.load(path, sentences)) == list_nonzero(matrix)
    with pytest.raises(InputError, match="another corpus"):
        FeatureMatrix.load(path, [["a"], ["b", "c"]])
    np.save(path, matrix.values * 0)
    with pytest.raises(InputError, match="modified"):
        FeatureMatrix.load(path, sentences)
