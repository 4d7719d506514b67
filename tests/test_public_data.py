"""Published figures, where DATA_URL names a local copy of the public data."""

import json

import pytest

from codemixed.data import read_annotated_tweets
from prepare_data import draw_sample, read_files
from softgaz.resources.open_kb import load_open_kb
from study.languages import resolve_language
from study.sources import load_pairs

pytestmark = pytest.mark.usefixtures("mirror")


@pytest.fixture(autouse=True)
def isolate_downloads(monkeypatch, tmp_path):
    monkeypatch.setattr("study.languages.DOWNLOADS", tmp_path)


@pytest.mark.parametrize("code, f1", [("kin", 62.58), ("amh", 51.80)])
def test_score_gives_published_f1(run_cli, mirror, code, f1):
    (path,) = mirror.glob(f"masakhane-io/*/*/entity_analysis/biLSTM_CRF/test.{code}_model")
    assert round(json.loads(run_cli("score", path, "--json"))["f1"], 2) == f1


@pytest.mark.parametrize("code, size", [("kin", 912), ("orm", 313), ("sin", 2723), ("tir", 92)])
def test_gazetteer_sizes_match_paper(code, size):
    assert sum(link.type is not None for link in load_pairs(resolve_language(code).links)) == size


def test_open_kb_has_only_entities(tmp_path):
    kb = load_open_kb(tmp_path)
    assert 530_000 < len(kb) < 535_000
    assert kb.get_type(kb.by_name["Sri Lanka"]) == "LOC"
    assert not [
        name for name in kb.names if name.startswith(("Category:", "List of")) or "&amp;" in name
    ]


def test_sinhala_corpus_is_read_whole():
    sentences = read_files(language := resolve_language("sin"), language.corpus)
    assert (len(sentences), sum(len(s.tokens) for s in sentences)) == (1982, 42_289)


def test_spare_sentences_exclude_official_test():
    language = resolve_language("kin")
    sample, spare = ({s.key for s in part} for part in draw_sample(language))
    assert len(sample) == 951 and not sample & spare
    assert {s.key for s in read_files(language, language.draw_first)} <= sample


def test_annotated_tweets_have_no_duplicates(tmp_path):
    parts = read_annotated_tweets(tmp_path)
    assert list(map(len, parts)) == [2451, 302, 306]
    assert len({tweet.key for part in parts for tweet in part}) == 3059
