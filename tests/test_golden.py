"""Golden tests: stored keys, tags, features and a paper fold must survive refactoring.

To accept a deliberate change, run pytest with UPDATE_GOLDEN=1 and review the diff.
"""

import json

import numpy as np
import pytest

import softgaz
from support import CORPUS, ROOT, SAMPLE, load_golden

SENTENCES = [json.loads(line)["tokens"] for line in CORPUS.read_bytes().splitlines()]
TEXTS = ["Кох в Лиме", *map(" ".join, SENTENCES[:12])]
NAME_FILES = {"links": SAMPLE / "links.txt", "kb": SAMPLE / "kb.txt"}


def list_stored_keys(directory):
    for path in sorted(directory.rglob("*.*")):
        name = path.relative_to(directory).as_posix()
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                yield [name, sorted(arrays)]
            continue
        record = json.loads(path.read_bytes())
        yield [name, sorted(record)]
        for key in ("settings", "about", "cuts", "report"):
            if key in record:
                yield [f"{name}:{key}", sorted(record[key])]


@pytest.mark.parametrize("recipe", ["plus", "paper"])
def test_train_writes_golden_keys(recipe, tmp_path):
    softgaz.train(CORPUS, tmp_path / "model", recipe=recipe, epochs=1, **NAME_FILES)
    actual = list(list_stored_keys(tmp_path / "model"))
    assert actual == load_golden(f"keys-{recipe}", actual)


@pytest.mark.parametrize("recipe", ["plus", "paper"])
def test_format_3_model_gives_golden_entities(recipe):
    tagger = softgaz.load(ROOT / "tests/stored/3" / recipe)
    actual = [
        [e.text, e.type, e.start, e.confidence, e.link and e.link.id, len(e.candidates)]
        for entities in tagger.pipe(TEXTS)
        for e in entities
    ]
    expected = load_golden(f"entities-{recipe}", actual)
    assert actual == [pytest.approx(row, abs=1e-3) for row in expected] != []


@pytest.mark.parametrize("recipe", ["plus", "paper"])
def test_format_3_gazetteer_gives_golden_features(recipe):
    gazetteer = softgaz.load_gazetteer(ROOT / "tests/stored/3" / recipe / "gazetteer")
    matrix = gazetteer.features([text.split() for text in TEXTS])
    sums = matrix.values.sum(axis=0, dtype=float).round(4).tolist()
    actual = [list(pair) for pair in zip(matrix.columns, sums, strict=True)]
    expected = load_golden(f"features-{recipe}", actual)
    assert actual == [pytest.approx(row, abs=1e-2) for row in expected]
