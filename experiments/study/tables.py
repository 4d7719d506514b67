"""The paper's Tables 1-4, built from counts, with the paper's figures beside ours."""

import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, product

from softgaz.bootstrap import Estimate
from softgaz.formats.output.report import MIN_REPORTED_P
from softgaz.settings import PaperSettings
from softgaz.storage.schema import Record
from softgaz.utils.indexing import build_index
from study.counts import FoldResults
from study.languages import ROOT
from study.methods import EXTRA_METHODS, TABLE2_METHODS
from study.render import Table

PAPER_FIGURES = tomllib.loads((ROOT / "experiments/paper.toml").read_text(encoding="utf-8"))
METHOD_LABELS = {
    "nofeat": "NoFeat",
    "binary-gaz": "BinaryGaz",
    "wikimen": "WikiMen",
    "pbel-supervised": "PbelSupervised",
    "pbel-zero": "PbelZero",
    "oracle-el": "OracleEL",
    "oracle-gaz": "OracleGaz",
    "nil-augment": "NIL augment",
    "plus-nofeat": "plus, no gazetteer",
    "encoder-nofeat": "encoder, no gazetteer",
    "candidates": "your candidates",
}
RECALL_SUBSETS = {"non_nil": "non-NIL", "unseen": "unseen"}
METHOD_ORDER = (*TABLE2_METHODS, *EXTRA_METHODS)  # other rows follow
BOOTSTRAP_NOTE = (
    "Brackets hold 95% intervals, and p is two-sided and paired. Both include the sampling "
    "variance of the test sentences and, given several folds or seeds, that of training."
)


def get_method_label(method: str) -> str:
    """Return the name that tables show for `method`."""
    return METHOD_LABELS.get(method, method)


def sort_methods(methods: Iterable[str]) -> list[str]:
    """Return the rows of Table 2 among `methods`, in order."""
    ranks = build_index(METHOD_ORDER)
    shown = (method for method in methods if method != "nil-augment")
    return sorted(shown, key=lambda method: ranks.get(method, len(ranks)))


def format_estimate(estimate: Estimate, sign: str = "") -> str:
    """Return the value and its interval. `sign` is a format specifier."""
    low, high = estimate.interval
    return f"{estimate.value:{sign}.2f} [{low:{sign}.1f}, {high:{sign}.1f}]"


def format_p_value(p: float) -> str:
    """Return `p` with three decimals."""
    return f"<{MIN_REPORTED_P}" if p < MIN_REPORTED_P else f"{p:.3f}"


def format_gain(estimate: Estimate, baseline: Estimate) -> list[str]:
    """Return the cells for the gain over `baseline`, and its p."""
    gain = estimate - baseline
    return [format_estimate(gain, "+"), format_p_value(gain.p_value)]


def serialize_estimate(name: str, estimate: Estimate) -> Record:
    """Return the CSV fields of `estimate`, with its value under `name`."""
    return dict(zip((name, "ci_low", "ci_high"), (estimate.value, *estimate.interval), strict=True))


def _format_paper_figure(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.2f}"


def _iter_corpus_notes(languages: Sequence[FoldResults]) -> Iterator[str]:
    corpora = "; ".join(
        f"{r.code}: {r.corpus['stand_in']}, {r.corpus['links']} entity links" for r in languages
    )
    yield f"The paper's figures are on the LORELEI corpora. Ours are on {corpora}."
    if any(results.code == "sample" for results in languages):
        yield "The sample is too small for any finding: it only demonstrates the pipeline."
    for results in languages:
        if dropped := results.corpus.get("dropped"):
            counts = ", ".join(f"{count} {name}" for name, count in dropped.items())
            yield f"{results.code} also has entities of types that are left out: {counts}."
        if not (method := next(iter(sort_methods(results.rows)), None)):
            continue
        if (fold_count := len(results.group_by_fold(method))) < results.corpus["folds"]:
            yield f"PARTIAL: {results.code} has {fold_count} of {results.corpus['folds']} folds."
        settings, expected = results.rows[method][0]["settings"], PaperSettings.epochs
        if "autoencoder" in settings and settings["epochs"] < expected:
            yield f"PARTIAL: {results.code} had up to {settings['epochs']} epochs, not {expected}."


def create_fold_table(title: str, header: list[str], languages: Sequence[FoldResults]) -> Table:
    """Return an empty table with the notes on the corpora and on the intervals."""
    return Table(title, header, notes=[*_iter_corpus_notes(languages), BOOTSTRAP_NOTE])


def build_table1(languages: Sequence[FoldResults]) -> Table:
    """Tabulate the corpus and gazetteer sizes."""
    header = ["Language", "Sentences", "Paper", "NIL share", "Paper", "Gazetteer", "Paper"]
    table = Table("Table 1: corpus and gazetteer sizes", [*header, "Pair precision", "Pair recall"])
    table.notes += _iter_corpus_notes([replace(results, rows={}) for results in languages])
    for results in languages:
        corpus, rule = results.corpus, results.corpus["rule"]
        sizes = {
            "sentences": corpus["sentences"],
            "nil_share": round(corpus["nil"] / corpus["mentions"], 2),
            "gazetteer": corpus["gazetteer"],
        }
        paper = PAPER_FIGURES["table1"].get(results.code, ["-"] * len(sizes))
        values = chain.from_iterable(zip(sizes.values(), paper, strict=True))
        cells = [f"{value:.2f}" if isinstance(value, float) else str(value) for value in values]
        cells += [f"{rule['correct']}/{rule[k]}" if rule else "-" for k in ("linked", "linkable")]
        table.rows.append([results.code, *cells])
        counts = {f"rule_{k}": rule[k] if rule else "" for k in ("correct", "linked", "linkable")}
        table.records.append({"lang": results.code, **sizes, "links": corpus["links"], **counts})
    if any(results.corpus["rule"] for results in languages):
        table.notes.append(
            "Pair precision and recall are the automatic rule's, on 100 model-labelled mentions."
        )
    return table


def build_table2(languages: Sequence[FoldResults], expected: Sequence[str] = ()) -> Table:
    """Tabulate each method's F1. A note names the methods of `expected` that a language lacks."""
    header = ["Language", "Method", "Seeds", "F1", "Paper", "Gain over NoFeat", "p", "Paper's gain"]
    table = create_fold_table("Table 2: span F1, pooled over the test folds", header, languages)
    for results in languages:
        baseline = results.estimate_f1("nofeat")
        paper = {name: PAPER_FIGURES["table2"][name].get(results.code) for name in TABLE2_METHODS}
        for method in sort_methods(results.rows):
            estimate, paper_f1 = results.estimate_f1(method), paper.get(method)
            paper_gain = f"{paper_f1 - paper['nofeat']:+.2f}" if paper_f1 else "-"
            gains = (
                [""] * 3 if method == "nofeat" else [*format_gain(estimate, baseline), paper_gain]
            )
            seed_count = results.count_seeds(method)
            cells = [str(seed_count), format_estimate(estimate), _format_paper_figure(paper_f1)]
            table.rows.append([results.code, get_method_label(method), *cells, *gains])
            table.records.append(
                {"lang": results.code, "method": method, **serialize_estimate("f1", estimate)}
                | {"folds": len(results.group_by_fold(method)), "seeds": seed_count}
            )
        if missing := [get_method_label(name) for name in expected if name not in results.rows]:
            table.notes.append(f"PARTIAL: {results.code} has no full run of {', '.join(missing)}.")
    return table


def build_table3(languages: Sequence[FoldResults]) -> Table:
    """Tabulate the recall of the non-NIL and of the unseen mentions."""
    header = [
        "Language",
        "Mentions",
        "NoFeat",
        "Paper",
        "Soft method",
        "Soft",
        "Paper",
        "Gain",
        "p",
    ]
    table = create_fold_table("Table 3: recall of non-NIL and unseen mentions", header, languages)
    for results, (subset, subset_name) in product(languages, RECALL_SUBSETS.items()):
        methods = ("nofeat", results.corpus["best"])
        baseline, soft = (results.estimate_recall(method, subset) for method in methods)
        figures = PAPER_FIGURES["table3"][subset].get(results.code, [None] * 2)
        paper_baseline, paper_soft = map(_format_paper_figure, figures)
        cells = [format_estimate(baseline), paper_baseline, get_method_label(methods[1])]
        cells += [format_estimate(soft), paper_soft, *format_gain(soft, baseline)]
        table.rows.append([results.code, subset_name, *cells])
        table.records += [
            {"lang": results.code, "mentions": subset, "method": method}
            | serialize_estimate("recall", estimate)
            for method, estimate in zip(methods, (baseline, soft), strict=True)
        ]
    return table


def build_table4(languages: Sequence[FoldResults]) -> Table:
    """Tabulate the effect of adding the NIL mentions to the KB."""
    header = [
        "Language",
        "Soft method",
        "Original KB",
        "Paper",
        "NIL augment",
        "Paper",
        "Gain",
        "p",
    ]
    table = create_fold_table("Table 4: span F1 with NIL mentions added", header, languages)
    for results in languages:
        methods = (results.corpus["best"], "nil-augment")
        soft, augmented = map(results.estimate_f1, methods)
        figures = PAPER_FIGURES["table4"].get(results.code, [None] * 2)
        paper_soft, paper_augmented = map(_format_paper_figure, figures)
        cells = [format_estimate(soft), paper_soft, format_estimate(augmented), paper_augmented]
        cells += format_gain(augmented, soft)
        table.rows.append([results.code, get_method_label(methods[0]), *cells])
        table.records += [
            {"lang": results.code, "method": method, **serialize_estimate("f1", estimate)}
            for method, estimate in zip(methods, (soft, augmented), strict=True)
        ]
    return table
