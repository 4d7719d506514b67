"""The crfsuite baseline: a linear CRF over words, shapes, affixes and the gazetteer's features."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pycrfsuite

from softgaz.batches import Example
from softgaz.corpus import decode_tags, encode_iob2
from softgaz.text.normalize import compute_word_shape, make_word_key

AFFIX_LENGTHS = range(1, 6)
CONTEXT_RADIUS = 2  # tokens


def _extract_attributes(example: Example) -> list[dict[str, float]]:
    words = [make_word_key(token) for token in example.tokens]
    lowercase, shapes = (
        ["<s>"] * CONTEXT_RADIUS + list(map(convert, words)) + ["</s>"] * CONTEXT_RADIUS
        for convert in (str.lower, compute_word_shape)
    )
    items = []
    for i, (word, row) in enumerate(zip(words, example.features.tolist(), strict=True)):
        names = ["bias", f"word={word}"]
        names += [f"prefix={word.lower()[:length]}" for length in AFFIX_LENGTHS]
        names += [f"suffix={word.lower()[-length:]}" for length in AFFIX_LENGTHS]
        for k in range(2 * CONTEXT_RADIUS + 1):
            names += [f"lower{k}={lowercase[i + k]}", f"shape{k}={shapes[i + k]}"]
        item = dict.fromkeys(names, 1.0)
        for column, value in enumerate(row):
            if value:
                item[f"f{column}"], item[f"f{column}^4"] = value, value**4
        items.append(item)
    return items


def train_crfsuite(settings: Mapping[str, Any], training: Sequence[Example], path: Path) -> None:
    """Train a model, and write it to `path`."""
    trainer = pycrfsuite.Trainer(verbose=False)
    trainer.set_params(
        {"c1": settings["c1"], "c2": settings["c2"], "max_iterations": settings["epochs"]}
    )
    for example in training:
        tags = encode_iob2(example.mentions, len(example.tokens))
        trainer.append(_extract_attributes(example), tags)
    trainer.train(str(path))


def load_crfsuite(path: Path) -> Callable[[Sequence[Example]], list[list[str]]]:
    """Return a function that tags examples with the model at `path`."""
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return lambda examples: [
        encode_iob2(decode_tags(tagger.tag(_extract_attributes(e))), len(e.tokens))
        for e in examples
    ]


def train_and_tag(
    settings: Mapping[str, Any], training: Sequence[Example], test: Sequence[Example]
) -> list[list[str]]:
    """Return the tags of `test` from a model that is trained on `training`."""
    with tempfile.TemporaryDirectory() as directory:
        train_crfsuite(settings, training, path := Path(directory) / "model")
        return load_crfsuite(path)(test)
