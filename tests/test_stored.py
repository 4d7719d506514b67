"""What earlier releases stored must still load. Never regenerate these files: add a directory."""

import json
import shutil

import pytest

import softgaz
from codemixed.tagger import WindowTagger
from softgaz.features import FeatureMatrix
from softgaz.pipeline.stages import Pipeline
from study.counts import summarize_run
from support import STORED


@pytest.mark.parametrize(
    "model",
    [
        "1/plus",
        "1/paper",
        "1/codemixed",
        "2/plus",
        "2/paper",
        "3/plus",
        "3/paper",
        "4/plus",
        "4/paper",
    ],
)
def test_stored_model_gives_same_entities(model):
    directory = STORED / model
    if model == "1/plus":
        pytest.importorskip("faiss")
    if directory.name == "codemixed":
        (actual,) = Pipeline(WindowTagger.load(directory)).tag_texts(["Modi ji"])
    else:
        actual = softgaz.load(directory).entities("Кох в Лиме")
    expected = json.loads(directory.with_name("expected.json").read_bytes())[directory.name]
    assert len(actual) == len(expected) > 0
    for entity, row in zip(actual, expected, strict=True):
        best = entity.candidates[0].name if entity.candidates else None
        assert [entity.text, entity.type, entity.confidence, best] == pytest.approx(row, abs=1e-3)


def test_format_1_index_without_faiss_names_extra(monkeypatch):
    monkeypatch.setattr("softgaz.migrations.gazetteer_v1.find_spec", lambda name: None)
    with pytest.raises(softgaz.InputError, match=r"only if it is your own.*\[faiss\]"):
        softgaz.load(STORED / "1/plus")
    assert softgaz.load(STORED / "1/paper").entities("Кох в Лиме")


def test_train_accepts_format_1_gazetteer(write_file, tmp_path):
    pytest.importorskip("faiss")
    old, tokens = STORED / "1/plus/gazetteer", [["Кох", "в", "Лиме"]]
    softgaz.train(
        write_file("Кох B-PER\nв O\n\nЛиме B-LOC\n"), tmp_path / "m", gazetteer=old, epochs=1
    )
    copied = softgaz.load(tmp_path / "m").gazetteer.features(tokens)
    assert (copied.values == softgaz.load_gazetteer(old).features(tokens).values).all()


def test_stored_features_and_fold_load():
    matrix = FeatureMatrix.load(STORED / "1/features.npy", [["Кох", "в"], ["Лима"]])
    assert matrix.select_columns(["top1/n1/B/PER", "top1/n1/B/LOC"]).values.tolist() == [
        [1, 0],
        [0, 0],
        [0, 1],
    ]
    assert round(summarize_run(STORED / "1/fold.json")["scores"]["f1"], 2) == 63.49


def test_format_3_split_rules_still_apply(tmp_path):
    path = shutil.copytree(STORED / "3/plus", tmp_path / "m") / "model.json"
    manifest = json.loads(path.read_bytes())
    manifest["cuts"] |= {"prefixes": ["kwa"], "suffixes": ["ni"], "words": {"Abcd": [2]}}
    path.write_text(json.dumps(manifest))
    (tokens,) = softgaz.load(path.parent).tokenizer("kwaJuma Tangani Abcd")
    assert [token.text for token in tokens] == ["kwa", "Juma", "Tanga", "ni", "Ab", "cd"]
