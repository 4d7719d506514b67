"""Tables that compare single runs: feature families, ablations and the code-mixed paper."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import mean, stdev
from typing import cast

from softgaz.storage.schema import Record
from study.methods import ABLATIONS
from study.render import Table
from study.tables import get_method_label

type Trials = Mapping[str, Sequence[Record]]  # each language's runs
type RunsByRow = dict[str, list[Record]]  # a run per seed

SPARE_NOTE = "Span F1 on the spare sentences of the open corpora, which no fold holds."
DEV_NOTE = "For {}, the official training file trains, and the dev file validates and is scored."
CODEMIXED_NOTE = (
    "On the test part of Singh et al.'s (2018) tweets, as GLUECoS splits them, with "
    "vectors from 2.5 million words. The paper's 68.24 is on other tweets, with vectors "
    "from 320 million sentences."
)


def group_by_method(runs: Sequence[Record]) -> RunsByRow:
    """Return the runs of each method."""
    grouped: RunsByRow = {}
    for run in runs:
        grouped.setdefault(run["method"], []).append(run)
    return grouped


def compute_mean_and_sd(
    runs: Sequence[Record], measure: str = "f1", entity_type: str = ""
) -> tuple[float, float]:
    """Return the mean and the standard deviation of `measure` over seeds."""
    scores = (run["scores"]["types"][entity_type] if entity_type else run["scores"] for run in runs)
    values = [score[measure] for score in scores]
    return mean(values), stdev(values) if len(values) > 1 else 0.0


def serialize_f1(runs: Sequence[Record]) -> Record:
    """Return the CSV fields of the F1 of `runs`."""
    return dict(zip(("f1", "sd"), compute_mean_and_sd(runs), strict=True))


def _format_mean(runs: Sequence[Record], measure: str = "f1", entity_type: str = "") -> str:
    average, deviation = compute_mean_and_sd(runs, measure, entity_type)
    return f"{average:.2f}" + (f" ± {deviation:.2f}" if len(runs) > 1 else "")


def compute_mean_f1(runs: Sequence[Record]) -> dict[str, float]:
    """Return the mean F1 of each method."""
    return {name: compute_mean_and_sd(seeds)[0] for name, seeds in group_by_method(runs).items()}


def format_with_mean(values: Sequence[float | None]) -> list[str]:
    """Return a cell for each of `values`, and one for their mean unless any is missing."""
    average = None if None in values else mean(cast(list[float], values))
    return ["-" if value is None else f"{value:.1f}" for value in (*values, average)]


def format_seed_note(trials: Trials) -> str:
    """Return a note on the number of runs behind each figure."""
    seed_counts = defaultdict(set)
    for runs in trials.values():
        for method, seeds in group_by_method(runs).items():
            if "crfsuite" not in method:
                seed_counts[get_method_label(method)].add(len(seeds))
    max_count = max(map(max, seed_counts.values()), default=1)
    note = f"Each figure is the mean of {max_count} seed{'s' * (max_count > 1)}."
    for count in range(1, max_count):
        if rows := [name for name, counts in seed_counts.items() if min(counts) == count]:
            note += f" These rows have as few as {count}: {'; '.join(rows)}."
    return note


def _build_spare_table(
    title: str, trials: Trials, rename_rows: Callable[[RunsByRow], RunsByRow] = dict
) -> Table:
    table = Table(
        f"{title}, mean ± standard deviation",
        ["Trial", *trials, *["Mean"] * (len(trials) > 1)],
        notes=[SPARE_NOTE, format_seed_note(trials)],
    )
    columns = [rename_rows(group_by_method(runs)) for runs in trials.values()]
    for name in dict.fromkeys(name for column in columns for name in column):
        cells = [_format_mean(column[name]) if name in column else "-" for column in columns]
        if len(cells) > 1:
            means = (compute_mean_and_sd(column[name])[0] for column in columns)
            cells.append("-" if "-" in cells else f"{mean(means):.2f}")
        table.rows.append([name, *cells])
    if dev_codes := [code for code, runs in trials.items() if runs[0]["split"] != "spare"]:
        table.notes.append(DEV_NOTE.format(", ".join(dev_codes)))
    table.records = [
        {"lang": code, "trial": name, **serialize_f1(seeds)}
        for code, runs in trials.items()
        for name, seeds in group_by_method(runs).items()
    ]
    return table


def build_selection_table(trials: Trials) -> Table:
    """Compare the sets of feature families."""
    table = _build_spare_table("Feature families", trials)
    for code, runs in trials.items():
        if soft := {name: f1 for name, f1 in compute_mean_f1(runs).items() if name != "nofeat"}:
            best = max(soft, key=soft.__getitem__)
            table.notes.append(f"The best soft trial of {code} is {best}.")
    return table


def _rename_ablation_rows(runs: RunsByRow) -> RunsByRow:
    """Languages differ in their best method, which is first, so a row is named for its change."""
    best = next(iter(runs))
    rows = {"best soft method": runs[best]}
    rows |= {name: runs[f"{best}@{name}"] for name in ABLATIONS if f"{best}@{name}" in runs}
    baselines = {"nofeat": "NoFeat", "nofeat@released-schedule": "NoFeat, released-schedule"}
    rows |= {name: runs[method] for method, name in baselines.items() if method in runs}
    for name in (name for name in runs if "-lists" in name and name.replace("-lists", "") in runs):
        rows["PbelZero"] = runs[name.replace("-lists", "")]
        rows["PbelZero, KB without the link files' names"] = runs[name]
    return rows


def build_ablation_table(trials: Trials) -> Table:
    """Tabulate the ablations of the paper's system."""
    table = _build_spare_table("Ablation of the paper's system", trials, _rename_ablation_rows)
    best = "; ".join(f"{code}: {runs[0]['method']}" for code, runs in trials.items())
    table.notes.append(f"The best soft method is the paper's choice ({best}).")
    return table


def build_calibration_table(trials: Trials) -> Table:
    """Compare calibrated scores with NoFeat."""
    return _build_spare_table("The paper's tagger with calibrated scores", trials)


def build_plus_ablation_table(trials: Trials) -> Table:
    """Tabulate the ablations of `plus`."""
    return _build_spare_table("Ablation of plus", trials)


def build_codemixed_type_table(trials: Trials) -> Table:
    """Tabulate the code-mixed paper's tagger by entity type."""
    runs, measures = trials["codemixed"], ("precision", "recall", "f1")
    table = Table(
        "Hindi-English: the paper's tagger, mean ± standard deviation",
        ["Type", "Precision", "Recall", "F1"],
        notes=[CODEMIXED_NOTE, format_seed_note(trials)],
    )
    for entity_type in (*runs[0]["scores"]["types"], ""):
        name = entity_type or "all"
        table.rows.append([name, *(_format_mean(runs, m, entity_type) for m in measures)])
        means = {m: compute_mean_and_sd(runs, m, entity_type)[0] for m in measures}
        table.records.append({"type": name, **means})
    return table


def build_codemixed_method_table(trials: Trials) -> Table:
    """Compare the methods on the code-mixed tweets."""
    table = Table("Hindi-English: span F1, mean ± standard deviation", ["Method", "F1"])
    crfsuite_note = "crfsuite is deterministic, and has no gazetteer here."
    table.notes = [CODEMIXED_NOTE, format_seed_note(trials), crfsuite_note]
    for method, runs in group_by_method(trials["codemixed"]).items():
        table.rows.append([name := method.removesuffix("-nofeat"), _format_mean(runs)])
        table.records.append({"method": name, **serialize_f1(runs)})
    return table
