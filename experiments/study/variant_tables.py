"""Tables of the soft gain over the folds, under variants of the paper's tagger.

A pair of rows that a language lacks is omitted.
"""

from collections.abc import Sequence
from itertools import product

from study.counts import FoldResults
from study.render import Table
from study.tables import (
    RECALL_SUBSETS,
    create_fold_table,
    format_estimate,
    format_gain,
    get_method_label,
    serialize_estimate,
)

UNSEEN_WORD_VARIANTS = {"": "untrained", "@unknown-word": "trained"}
HYPERPARAMETER_VARIANTS = {"": "Ma and Hovy", "@released": "released code"}
SEED_ORDER_NOTE = "Seeds are NoFeat's, then the method's."


def build_unknown_word_table(languages: Sequence[FoldResults]) -> Table:
    """Compare the gains with untrained and with trained vectors for unseen words."""
    table = create_fold_table(
        "Span F1 with untrained vectors for unseen words, and with one trained vector",
        ["Language", "Unseen words", "Seeds", "NoFeat", "Soft method", "Soft", "Gain", "p"],
        languages,
    )
    for results, (variant, variant_name) in product(languages, UNSEEN_WORD_VARIANTS.items()):
        methods = [method + variant for method in ("nofeat", results.corpus["best"])]
        if results.rows.keys() >= set(methods):
            baseline, soft = map(results.estimate_f1, methods)
            cells = [str(min(map(results.count_seeds, methods))), format_estimate(baseline)]
            cells += [get_method_label(results.corpus["best"]), format_estimate(soft)]
            table.rows.append([results.code, variant_name, *cells, *format_gain(soft, baseline)])
            table.records += [
                {"lang": results.code, "method": method, **serialize_estimate("f1", estimate)}
                for method, estimate in zip(methods, (baseline, soft), strict=True)
            ]
    return table


def _add_gain_rows(
    table: Table, results: FoldResults, method: str, label: str, subset: str | None = None
) -> None:
    """Add a row per set of hyperparameters, of F1 or else of the recall of `subset`."""
    measure = "recall" if subset else "f1"
    for variant, variant_name in HYPERPARAMETER_VARIANTS.items():
        methods = ["nofeat" + variant, method + variant]
        if not results.rows.keys() >= set(methods):
            continue
        baseline, estimate = (
            results.estimate_recall(name, subset) if subset else results.estimate_f1(name)
            for name in methods
        )
        seed_counts = " / ".join(str(results.count_seeds(name)) for name in methods)
        cells = [*map(format_estimate, (baseline, estimate)), *format_gain(estimate, baseline)]
        table.rows.append([results.code, label, variant_name, seed_counts, *cells])
        gain = estimate - baseline
        table.records.append(
            {"lang": results.code, **({"mentions": subset} if subset else {}), "method": methods[1]}
            | {f"nofeat_{measure}": baseline.value, measure: estimate.value}
            | {**serialize_estimate("gain", gain), "p": gain.p_value}
        )


def build_released_f1_table(languages: Sequence[FoldResults]) -> Table:
    """Compare the F1 gains under Ma and Hovy's settings and under the released code's."""
    table = create_fold_table(
        "Span F1 with Ma and Hovy's settings and with the released code's",
        ["Language", "Method", "Settings", "Seeds", "NoFeat", "F1", "Gain", "p"],
        languages,
    )
    table.notes.append(SEED_ORDER_NOTE)
    for results in languages:
        for method in (results.corpus["best"], "pbel-calibrated"):
            _add_gain_rows(table, results, method, get_method_label(method))
    return table


def build_released_recall_table(languages: Sequence[FoldResults]) -> Table:
    """Compare Table 3's recalls under Ma and Hovy's settings and under the released code's."""
    table = create_fold_table(
        "Recall of the best soft method with Ma and Hovy's settings and with the released code's",
        ["Language", "Mentions", "Settings", "Seeds", "NoFeat", "Soft", "Gain", "p"],
        languages,
    )
    table.notes.append(SEED_ORDER_NOTE)
    for results, (subset, subset_name) in product(languages, RECALL_SUBSETS.items()):
        _add_gain_rows(table, results, results.corpus["best"], subset_name, subset)
    return table
