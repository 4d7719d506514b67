"""The tables of `make transfer`: a language with few annotated sentences, or none."""

from itertools import chain
from statistics import mean

import numpy as np

from study.label_noise import INJECTED_ERROR_KINDS
from study.render import Table
from study.tables import PAPER_FIGURES
from study.trial_tables import (
    Trials,
    compute_mean_f1,
    format_seed_note,
    format_with_mean,
    group_by_method,
)

TEST_NOTE = (
    "Span F1 for PER, LOC and ORG on MasakhaNER 1.0's test files. A language's annotated sentences "
    "are drawn from its training file, whose other sentences are its raw text."
)
CURVE_LABELS = {
    ("new-default", ""): "the default: teacher, base and gazetteer",
    ("new-default", "open-corpus"): "the default, with the language's open corpus",
    ("new-default", "encoder"): "the default, keeping the encoder",
    ("new-plus", ""): "base and gazetteer",
    ("new-plus-nofeat", ""): "base, no gazetteer",
    ("new-plus", "no-base"): "gazetteer, no base",
    ("new-plus-nofeat", "no-base"): "neither",
    ("new-plus", "with-masakhaner"): "base, gazetteer and the other languages",
}
CASING_LABELS = {
    "f1": "as written",
    "lower_f1": "lower case",
    "title_f1": "Title Case",
    "upper_f1": "ALL CAPS",
}
SAMPLING_LABELS = {
    "new-plus@300@half": "random, half of the tokens",
    "new-plus@300@suggested": "suggested, half of the tokens",
    "new-plus@300": "300 random sentences",
}


def parse_curve_row(row_name: str) -> tuple[str, int]:
    """Return the label of a row's curve, and its number of annotated sentences."""
    method, sentence_count, *variant = row_name.split("@")
    return CURVE_LABELS[method, "".join(variant)], int(sentence_count)


def _build_f1_table(
    title: str, header: list[str], trials: Trials, row_labels: dict[str, list[str]]
) -> Table:
    table = Table(title, [*header, *trials, "Mean"], notes=[TEST_NOTE, format_seed_note(trials)])
    means = {code: compute_mean_f1(runs) for code, runs in trials.items()}
    for method, labels in row_labels.items():
        table.rows.append([*labels, *format_with_mean([f1.get(method) for f1 in means.values()])])
        table.records += [
            {"lang": code, "method": method, "f1": f1[method]}
            for code, f1 in means.items()
            if method in f1
        ]
    return table


def build_learning_curve_table(trials: Trials) -> Table:
    """Tabulate F1 against the number of annotated sentences."""
    methods = dict.fromkeys(run["method"] for run in chain(*trials.values()))
    labels = {method: list(map(str, parse_curve_row(method))) for method in methods}
    return _build_f1_table("A new language", ["With", "Sentences"], trials, labels)


def build_letter_case_table(trials: Trials) -> Table:
    """Tabulate the default model's F1 on the test text in each letter case."""
    runs = {
        code: run["scores"]
        for code, group in trials.items()
        for run in group
        if run["method"] == "new-default@0" and code != "amh"  # which has no letter case
    }
    table = Table("The default model with no annotated sentences", ["Text", *runs, "Mean"])
    for key, label in CASING_LABELS.items() if runs else ():
        table.rows.append([label, *format_with_mean([scores[key] for scores in runs.values()])])
        table.records += [{"lang": c, "text": label, "f1": s[key]} for c, s in runs.items()]
    return table


def build_projection_table(trials: Trials) -> Table:
    """Compare the default model with annotation projection's published F1."""
    trials = {code.removesuffix("2"): runs for code, runs in trials.items()}
    labels = {"new-default@0@short-raw": ["softgaz, the default"]}
    table = _build_f1_table(
        "MasakhaNER 2.0 with no annotated sentences", ["System"], trials, labels
    )
    for system, figures in PAPER_FIGURES["projection"].items():
        table.rows.append([f"{system} (published)", *format_with_mean([*map(figures.get, trials)])])
    table.notes[0] = (
        "Ours is span F1 for PER, LOC and ORG on the test files, with the first 2,000 training "
        "sentences as raw text and no open corpus. We have not confirmed T-Projection's types."
    )
    return table


def build_active_learning_table(trials: Trials) -> Table:
    """Compare suggested and random sentences."""
    runs = group_by_method(list(chain(*trials.values())))
    labels = {
        method: [label, f"{mean(run['annotated'][1] for run in runs[method]):,.0f}"]
        for method, label in SAMPLING_LABELS.items()
        if method in runs
    }
    title = "Choosing the sentences to annotate"
    return _build_f1_table(title, ["Sentences", "Tokens"], trials, labels)


def build_label_error_table(trials: Trials) -> Table:
    """Tabulate the injected label errors that `softgaz check` ranks first."""
    table = Table(
        "Injected errors among the first tenth of the sentences",
        ["Language", *INJECTED_ERROR_KINDS, "All"],
    )
    table.notes = [
        "One sentence in twenty has an error, of up to 1,000 from MasakhaNER 1.0's training file."
    ]
    for code, runs in {**trials, "all": list(chain(*trials.values()))}.items():
        counts = np.sum([[run["planted"][k] for k in INJECTED_ERROR_KINDS] for run in runs], axis=0)
        detected, injected = counts.sum(axis=0).tolist()
        table.rows.append([code, *(f"{a}/{b}" for a, b in counts), f"{detected / injected:.0%}"])
        table.records.append({"lang": code, "found": detected, "planted": injected})
    return table
