"""Splitting annotated sentences into a training set and a dev set."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from softgaz.corpus import Sentence, canonicalize_type, count_entity_types, require_entities
from softgaz.utils.errors import InputError
from softgaz.utils.log import logger

HOLDOUT_DIVISOR = 10


def hold_out(sentences: list[Sentence], seed: int) -> tuple[list[Sentence], list[Sentence]]:
    """Split off a tenth of the sentences with entities and of the others, with their duplicates."""
    rng, dev_keys = np.random.default_rng(seed), set()
    with_entities = dict.fromkeys(sentence.key for sentence in sentences if sentence.mentions)
    if len(with_entities) <= 1:
        raise InputError(
            "too few sentences have entities to hold one out. Add more, or give --dev."
        )
    others = dict.fromkeys(
        sentence.key for sentence in sentences if sentence.key not in with_entities
    )
    for keys, min_count in ((list(with_entities), 1), (list(others), 0)):
        count = max(len(keys) // HOLDOUT_DIVISOR, min_count)
        dev_keys |= {keys[index] for index in rng.permutation(len(keys))[:count].tolist()}
    return [s for s in sentences if s.key not in dev_keys], [
        s for s in sentences if s.key in dev_keys
    ]


def select_entities(
    sentences: Iterable[Sentence], types: Sequence[str], paths: Sequence[Path]
) -> list[Sentence]:
    """Keep the mentions of `types` in the `sentences` of `paths`, and require at least one."""
    filtered = [sentence.filter_types(types) for sentence in sentences]
    if paths:
        require_entities(filtered, ", ".join(map(str, paths)))
    return filtered


def split_dev_set(
    training: list[Sentence], dev: list[Sentence], seed: int, max_unsplit_size: int = 0
) -> tuple[list[Sentence], list[Sentence]]:
    """Return `training` and `dev`, holding out a dev set if `dev` is empty.

    None is held out unless both the sentences and the entities exceed `max_unsplit_size`.
    """
    keys = {sentence.key for sentence in training}
    if overlap := sum(sentence.key in keys for sentence in dev):
        logger.warning(
            f"train and dev overlap: {overlap} of {len(dev)} dev sentences are also training "
            "sentences, so the dev scores are too high"
        )
    size = min(len(keys), count_entity_types(training).total())
    return hold_out(training, seed) if not dev and size > max_unsplit_size else (training, dev)


def warn_absent_types(requested: Sequence[str], learned: Collection[str]) -> None:
    """Warn of the `requested` types that are not among `learned` or their canonical names."""
    if absent := [
        name for name in requested if name not in {*learned, *map(canonicalize_type, learned)}
    ]:
        logger.warning(f"the training data has no entity of type {', '.join(absent)}")
