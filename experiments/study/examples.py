"""The data of a run."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from softgaz.batches import Example, build_examples
from softgaz.corpus import STANDARD_TYPES, Sentence, load_corpus
from softgaz.features import FeatureMatrix
from softgaz.registry import FAMILY_SETS
from softgaz.training import EpochResult
from study.methods import Method

type ProgressCallback = Callable[[EpochResult, int], None]  # also takes the maximum epoch count


class RunData(NamedTuple):
    """A run's input files by role, and its examples."""

    language_code: str
    inputs: Mapping[str, Path]
    columns: list[str]
    training: Sequence[Example]
    validation: Sequence[Example]
    test: Sequence[Example]  # without mentions


def load_examples(
    method: Method, corpus_path: Path, features_path: Path | None, vectors_path: Path | None = None
) -> tuple[list[Sentence], Sequence[Example], list[str]]:
    """Return a corpus's sentences, their examples, and the names of the features."""
    sentences = load_corpus(corpus_path)
    if method.is_new_language:
        sentences = [sentence.filter_types(STANDARD_TYPES) for sentence in sentences]
    tokens = [sentence.tokens for sentence in sentences]
    matrix = (
        FeatureMatrix.load(features_path, tokens) if features_path else FeatureMatrix.empty(tokens)
    ).select_families(FAMILY_SETS[method.families])
    vectors = np.load(vectors_path, mmap_mode="r", allow_pickle=False) if vectors_path else None
    return sentences, build_examples(sentences, matrix, vectors), matrix.columns
