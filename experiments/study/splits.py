"""The training, validation and test sentences of each run (section 5.1)."""

from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from sklearn.model_selection import KFold

from softgaz.storage.manifest import read_record
from softgaz.utils.errors import InputError

SPLIT_SEED = 2020
MAX_SPARE_TRAINING_SENTENCES = 800  # which keeps the many trials cheap
SPARE_TRAINING_PERCENT, SPARE_VALIDATION_DIVISOR = 55, 6


class Split(NamedTuple):
    """Indices of sentences."""

    training: list[int]
    validation: list[int]
    test: list[int]


def make_fold_split(sentence_count: int, fold_count: int, fold: int) -> Split:
    """Test on `fold`, validate on the next fold, and train on the others."""
    if not 0 <= fold < fold_count:
        raise InputError(f"there is no fold {fold}: the folds are 0 to {fold_count - 1}")
    splitter = KFold(fold_count, shuffle=True, random_state=SPLIT_SEED)
    folds = [indices.tolist() for _, indices in splitter.split(range(sentence_count))]
    test, validation = folds[fold], folds[(fold + 1) % fold_count]
    return Split(sorted(set(range(sentence_count)) - {*test, *validation}), validation, test)


def _make_contiguous_split(*ends: int) -> Split:
    return Split(*(list(range(*bounds)) for bounds in pairwise([0, *ends])))


def make_spare_split(sentence_count: int) -> Split:
    """Split the spare sentences, which are already in random order."""
    training_end = min(MAX_SPARE_TRAINING_SENTENCES, sentence_count * SPARE_TRAINING_PERCENT // 100)
    validation_end = training_end + max(training_end // SPARE_VALIDATION_DIVISOR, 1)
    return _make_contiguous_split(training_end, validation_end, sentence_count)


def load_split(corpus_path: Path, split_name: str) -> Split:
    """Return a split of a prepared corpus. `dev` scores the dev file, leaving the test unseen."""
    record = read_record(corpus_path.with_suffix(".json"), "corpus")
    if split_name == "spare":
        return make_spare_split(*record["sizes"])
    if split_name.startswith("fold"):
        return make_fold_split(record["sizes"][0], record["folds"], int(split_name[4:]))
    split = _make_contiguous_split(*accumulate(record["sizes"]))
    return split if split_name == "test" else split._replace(test=split.validation)


def derive_training_seed(seed: int, split_name: str) -> int:
    """Return a seed that all methods share, and that differs between folds and seeds."""
    fold = int(split_name[4:]) if split_name.startswith("fold") else 0
    return (1000 * (seed - 1) + fold + 1) % 2**31
