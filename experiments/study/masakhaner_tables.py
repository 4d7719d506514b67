"""Our scores on MasakhaNER's test files, beside the published ones."""

from itertools import chain
from statistics import mean

from study.render import Table
from study.tables import PAPER_FIGURES, format_p_value, get_method_label
from study.trial_tables import (
    Trials,
    compute_mean_f1,
    format_seed_note,
    format_with_mean,
    group_by_method,
    serialize_f1,
)


def _build_score_table(version: str, trials: Trials, published_key: str) -> Table:
    """`published_key` names a table of paper.toml."""
    languages = {code.removesuffix("2"): group_by_method(runs) for code, runs in trials.items()}
    table = Table(
        f"MasakhaNER {version}: test F1 for all four types, on the official splits",
        ["System", *languages, "Mean"],
    )
    means = [compute_mean_f1(runs) for runs in trials.values()]
    for method in dict.fromkeys(chain(*means)):
        cells = format_with_mean([by_method.get(method) for by_method in means])
        table.rows.append([get_method_label(method), *cells])
    for system, figures in PAPER_FIGURES[published_key].items():
        cells = format_with_mean(list(map(figures.get, languages)))
        table.rows.append([f"{system} (published)", *cells])
    table.records = [
        {"lang": code, "method": method, **serialize_f1(runs)}
        | {"train_seconds": mean(float(run["seconds"]) for run in runs), "seeds": len(runs)}
        for code, by_method in languages.items()
        for method, runs in by_method.items()
    ]
    return table


def build_masakhaner_table(trials: Trials) -> Table:
    """Tabulate the test F1 on MasakhaNER 1.0."""
    table = _build_score_table("1.0", trials, "masakhaner")
    table.notes = [
        f"{format_seed_note(trials)} crfsuite is deterministic, and has the gazetteer features of "
        "plus.",
        "The published CNN-BiLSTM-CRF is from Adelani et al. (2021), and the fine-tuned encoders "
        "are from Alabi et al. (2022).",
    ]
    return table


def build_masakhaner2_table(trials: Trials) -> Table:
    """Tabulate the test F1 on MasakhaNER 2.0."""
    table = _build_score_table("2.0", trials, "masakhaner2")
    table.notes = [
        format_seed_note(trials),
        "XLM-R and mDeBERTa are fine-tuned, and are means of five runs from Adelani et al. (2022), "
        "less the runs of XLM-R large that scored zero. AfroXLMR learned from all the languages "
        "together, and is from the model card of masakhane/afroxlmr-large-ner-masakhaner-1.0_2.0.",
    ]
    return table


def build_xlmr_comparison_table(trials: Trials) -> Table:
    """Tabulate the paired tests against XLM-R's published predictions."""
    table = Table(
        "The gain in test F1 over XLM-R base's published predictions",
        ["Language", "XLM-R base", "encoder", "p", "plus", "p"],
    )
    table.notes = [
        "These predictions are one run's, from Adelani et al. (2021). Brackets hold 95% "
        "intervals, and p is paired, by resampling the sentences."
    ]
    methods = ("encoder", "plus")
    for code, runs in trials.items():
        tests = {run["method"]: run["against_rival"] for run in runs if "against_rival" in run}
        if tests.keys() >= set(methods):
            cells = [f"{(baseline_f1 := tests['plus']['rival_f1']):.1f}"]
            for test in map(tests.__getitem__, methods):
                gain = "{:+.1f} [{:+.1f}, {:+.1f}]".format(test["gain"], *test["interval"])
                cells += [gain, format_p_value(test["p"])]
            table.rows.append([code, *cells])
            gains = {method: tests[method]["gain"] for method in methods}
            table.records.append({"lang": code, "xlmr": baseline_f1, **gains})
    return table
