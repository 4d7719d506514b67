"""The tables that Make can build, and the rows of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from study.methods import (
    ABLATIONS,
    CODEMIXED_METHODS,
    EXTRA_METHODS,
    PAPER_FAMILY_SETS,
    PLUS_ABLATIONS,
    SENTENCE_COUNTS,
    SOFT_METHODS,
    TABLE2_METHODS,
    get_best_soft_method,
    get_family_set,
)
from study.steps import LanguageExperiment

MASAKHANER_CODES = "amh hau ibo kin lug luo pcm swa wol yor"
MASAKHANER2_CODES = (
    "bam bbj ewe fon hau2 ibo2 kin2 lug2 mos nya pcm2 sna swa2 tsn twi wol2 xho yor2 zul"
)
PROJECTION_CODES = "hau2 ibo2 nya sna swa2 xho yor2 zul"  # those of García-Ferrero et al. (2023)
SIMULATED_ANNOTATION_CODES = "amh hau kin luo wol"


def _list_paper_rows(experiment: LanguageExperiment) -> list[str]:
    return [name for name in TABLE2_METHODS if experiment.language.pivot or name != "pbel-zero"]


def _list_recall_rows(experiment: LanguageExperiment) -> list[str]:
    return ["nofeat", get_best_soft_method(experiment.language)]


def _list_unknown_word_rows(experiment: LanguageExperiment) -> list[str]:
    names = _list_recall_rows(experiment)
    return [name + variant for variant in ("", "@unknown-word") for name in names]


def _list_released_rows(experiment: LanguageExperiment) -> list[str]:
    return [f"{name}@released" for name in (*_list_recall_rows(experiment), "pbel-calibrated")]


def _list_selection_rows(experiment: LanguageExperiment) -> list[str]:
    names = [name for name in SOFT_METHODS if name in _list_paper_rows(experiment)]
    return ["nofeat", *(f"{name}@{families}" for name in names for families in PAPER_FAMILY_SETS)]


def _list_ablation_rows(experiment: LanguageExperiment) -> list[str]:
    language = experiment.language
    best_method = get_best_soft_method(language)
    best_row = f"{best_method}@{get_family_set(language, best_method)}"
    rows = [best_row, *(f"{best_row}@{ablation}" for ablation in ABLATIONS)]
    rows += ["nofeat", "nofeat@released-schedule"]
    if language.pivot and not language.kb:
        families = get_family_set(language, "pbel-zero")
        rows += [f"pbel-zero@{families}", f"pbel-zero-lists@{families}"]
    return list(dict.fromkeys(rows))


def _list_masakhaner_rows(experiment: LanguageExperiment) -> list[str]:
    """NoFeat is the check against the published CNN-BiLSTM-CRF, and three languages suffice."""
    rows = ["encoder-large", "encoder", "encoder-nofeat"]
    rows += [*["student"] * bool(experiment.language.raw), *EXTRA_METHODS[1:]]
    return rows + ["nofeat"] * (experiment.code in ("amh", "kin", "swa"))


def _list_default_rows(experiment: LanguageExperiment) -> list[str]:
    has_corpus = experiment.code in ("amh", "hau")
    return ["new-default@0", "new-default@100", *["new-default@0@open-corpus"] * has_corpus]


def _list_transfer_rows(experiment: LanguageExperiment) -> list[str]:
    rows = [
        f"new-plus{gazetteer}@{sentence_count}{base}"
        for base in ("", "@no-base")
        for gazetteer in ("", "-nofeat")
        for sentence_count in SENTENCE_COUNTS[bool(base) :]
    ]
    auxiliary = ["new-plus@0@with-masakhaner"] * (experiment.code in ("kin", "luo", "yor"))
    return [*_list_default_rows(experiment), "new-default@0@encoder", *rows, *auxiliary]


@dataclass(frozen=True)
class TableSpec:
    """A table. Over the folds, `builder` takes each language's `FoldResults`, or else its runs."""

    builder: str  # as "module:function"
    list_rows: Callable[[Any], Sequence[str]]  # of an experiment
    split: str = "fold"  # or "spare" (the dev file, where there are no spare sentences), or "test"
    default_codes: str = ""  # if LANG names none; empty means every language with a corpus
    file_stem: str = ""  # in experiments/results, if it is published
    seed_count: int = 3  # unless the split is a fold


TABLES = {
    "table1": TableSpec("study.tables:build_table1", lambda _: [], file_stem="table1"),
    "table2": TableSpec("study.tables:build_table2", _list_paper_rows, file_stem="table2"),
    "table3": TableSpec("study.tables:build_table3", _list_recall_rows, file_stem="table3"),
    "table4": TableSpec(
        "study.tables:build_table4",
        lambda experiment: [get_best_soft_method(experiment.language), "nil-augment"],
        file_stem="table4",
    ),
    "unknown-word": TableSpec(
        "study.variant_tables:build_unknown_word_table",
        _list_unknown_word_rows,
        file_stem="unknown_word",
    ),
    "released-f1": TableSpec(
        "study.variant_tables:build_released_f1_table", _list_released_rows, file_stem="released"
    ),
    "released-recall": TableSpec(
        "study.variant_tables:build_released_recall_table",
        lambda experiment: _list_released_rows(experiment)[:2],
        file_stem="released_recall",
    ),
    "oracle": TableSpec(
        "study.tables:build_table2", lambda _: ["nofeat", "oracle-el", "oracle-gaz"]
    ),
    "plus": TableSpec("study.tables:build_table2", lambda _: ["nofeat", *EXTRA_METHODS]),
    "select": TableSpec(
        "study.trial_tables:build_selection_table",
        _list_selection_rows,
        "spare",
        file_stem="select",
    ),
    "ablation": TableSpec(
        "study.trial_tables:build_ablation_table",
        _list_ablation_rows,
        "spare",
        file_stem="ablation",
    ),
    "calibration": TableSpec(
        "study.trial_tables:build_calibration_table",
        lambda _: ["nofeat", "pbel-calibrated"],
        "spare",
        file_stem="calibration",
    ),
    "plus-ablation": TableSpec(
        "study.trial_tables:build_plus_ablation_table",
        lambda _: [*EXTRA_METHODS[1:], *(f"plus@{name}" for name in PLUS_ABLATIONS)],
        "spare",
        "kin sin tir",
        "plus_ablation",
    ),
    "masakhaner": TableSpec(
        "study.masakhaner_tables:build_masakhaner_table",
        _list_masakhaner_rows,
        "test",
        MASAKHANER_CODES,
        "masakhaner",
    ),
    "masakhaner2": TableSpec(
        "study.masakhaner_tables:build_masakhaner2_table",
        lambda _: ["encoder", "plus"],
        "test",
        MASAKHANER2_CODES,
        "masakhaner2",
        seed_count=1,
    ),
    "transfer-curve": TableSpec(
        "study.transfer_tables:build_learning_curve_table",
        _list_transfer_rows,
        "test",
        MASAKHANER_CODES,
        "transfer",
        seed_count=1,
    ),
    "transfer-projection": TableSpec(
        "study.transfer_tables:build_projection_table",
        lambda _: ["new-default@0@short-raw"],
        "test",
        PROJECTION_CODES,
        "projection",
        seed_count=1,
    ),
    "transfer-suggest": TableSpec(
        "study.transfer_tables:build_active_learning_table",
        lambda _: ["new-plus@300@half", "new-plus@300@suggested", "new-plus@300"],
        "test",
        SIMULATED_ANNOTATION_CODES,
        "suggest",
    ),
    "transfer-check": TableSpec(
        "study.transfer_tables:build_label_error_table",
        lambda _: ["new-plus@1000@planted"],
        "test",
        SIMULATED_ANNOTATION_CODES,
        "check",
        seed_count=1,
    ),
    "codemixed": TableSpec(
        "study.trial_tables:build_codemixed_type_table",
        lambda _: ["paper"],
        "test",
        "codemixed",
        "codemixed_types",
    ),
    "codemixed-table": TableSpec(
        "study.trial_tables:build_codemixed_method_table",
        lambda _: [*CODEMIXED_METHODS, "crfsuite-nofeat", "plus", "encoder"],
        "test",
        "codemixed",
        "codemixed",
    ),
}
TABLE_GROUPS = {
    "released": ("released-f1", "released-recall"),
    "transfer": ("transfer-curve", "transfer-projection", "transfer-suggest", "transfer-check"),
    "tables": ("table1", "table2", "table3", "table4"),
    "demo": ("table1", "table3", "table4", "table2"),
}
