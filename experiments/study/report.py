"""All the published tables and plots, built from the records in `experiments/results`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from pkgutil import resolve_name

from softgaz.storage.manifest import read_json, read_record
from softgaz.storage.schema import Record
from study.counts import FoldResults
from study.goals import TABLES
from study.languages import ROOT
from study.masakhaner_tables import build_xlmr_comparison_table
from study.methods import TABLE2_METHODS
from study.render import Table
from study.speed_tables import build_fold_time_table, build_speed_tables
from study.steps import LanguageExperiment
from study.tables import get_method_label
from study.transfer_tables import build_letter_case_table
from study.trial_tables import Trials

RESULTS_DIRECTORY = ROOT / "experiments/results"
RETRIEVER_COLUMNS = {
    "pairs": "Pairs",
    "recall_at_1": "Recall@1",
    "recall_at_30": "Recall@30",
    "mean_of_names": "Names",
    "mean_of_others": "Other words",
    "average_precision": "AP",
}


def load_published_retrievers() -> dict[tuple[str, str], Record]:
    """Return the retrievers' records, by language and method."""
    paths = sorted((RESULTS_DIRECTORY / "encoders").glob("*.json"))
    return {path.stem.partition("-")[::2]: read_json(path) for path in paths}


def load_published_trials(goal: str) -> Trials:
    """Return each language's published runs of the table `goal`."""
    return {
        path.stem: [run for key, run in read_record(path, "counts").items() if "/" in key]
        for path in sorted((RESULTS_DIRECTORY / "trials" / goal).glob("*.json"))
    }


def build_retriever_table() -> Table:
    """Tabulate each retriever's recall and its scores on single words."""
    table = Table("Retrievers", ["Language", "Method", *RETRIEVER_COLUMNS.values()])
    table.notes = [
        "Recall is on a tenth of the pairs, 500 at most, each ranked among the English titles of "
        "all. PbelZero's pairs are the pivot's.",
        "Names and Other words are the mean best scores of single words in the spare sentences, "
        "and AP is the average precision with which that score picks out the words of entities.",
    ]
    for (code, method), record in load_published_retrievers().items():
        values = {key: str(record.get(key, "")) for key in RETRIEVER_COLUMNS}
        table.rows.append([code, get_method_label(method), *values.values()])
        table.records.append({"lang": code, "method": method, **values})
    return table


def build_link_table(record: Record) -> Table:
    """Tabulate the result of `make links`."""
    header = ["Language", "Mentions with a page", "Linked", "Correct", "Precision", "Recall"]
    table = Table("Links", header)
    table.notes = [
        "On 100 model-labelled mentions of each language's MasakhaNER 1.0 dev file, with their "
        "gold spans and types. These mentions also helped to choose the linker's settings."
    ]
    for code, counts in record["languages"].items():
        cells = [str(counts[key]) for key in ("linkable", "linked", "correct")]
        cells += [f"{counts['correct'] / counts[key]:.0%}" for key in ("linked", "linkable")]
        table.rows.append([code, *cells])
        table.records.append({"lang": code, **counts})
    return table


def build_audit_table(record: Record) -> Table:
    """Tabulate the audit of the entity table, from `make links`."""
    table = Table(
        "Rows of the entity table", ["Language", "Rows", "Correct", "With a correct link"]
    )
    table.notes = [
        "Of 50 model-labelled rows each, from MasakhaNEWS's test articles. A correct row is an "
        "entity, has the correct type, and has a correct link or none."
    ]
    for code, samples in record.get("audit", {}).items():
        for name, counts in samples.items():
            correct = f"{counts['correct'] / counts['rows']:.0%}"
            table.rows.append([code, name, correct, str(counts["linked"])])
            table.records.append({"lang": code, "sample": name, **counts})
    return table


def _iter_goal_tables(recorded: Sequence[FoldResults]) -> Iterator[tuple[str, Table]]:
    languages = [results.drop_variants() for results in recorded]
    for goal, spec in TABLES.items():
        build_table = resolve_name(spec.builder)
        if goal == "table2":
            yield goal, build_table([r for r in languages if "nofeat" in r.rows], TABLE2_METHODS)
        elif spec.builder.startswith("study.variant_tables"):
            yield spec.file_stem, build_table(recorded)
        elif spec.file_stem and spec.split == "fold":
            complete = [
                results
                for results in languages
                if results.rows.keys()
                >= {*spec.list_rows(LanguageExperiment.from_code(results.code))}
            ]
            yield spec.file_stem, build_table(complete)
        elif spec.file_stem and (trials := load_published_trials(goal)):
            yield spec.file_stem, build_table(trials)


def write_report(directory: Path) -> dict[str, Table]:
    """Write every table and plot in `directory`, and return the tables by file stem."""
    from study import plots  # matplotlib is slow to import

    corpus_paths = sorted(RESULTS_DIRECTORY.glob("folds/*/corpus.json"))
    recorded = [FoldResults.load(path.parent) for path in corpus_paths]
    with_baseline = [results.drop_variants() for results in recorded if "nofeat" in results.rows]
    benchmark = read_json(RESULTS_DIRECTORY / "benchmark.json")
    tables = {
        "encoders": build_retriever_table(),
        "against_xlmr": build_xlmr_comparison_table(load_published_trials("masakhaner")),
        "letter_case": build_letter_case_table(load_published_trials("transfer-curve")),
        **dict(_iter_goal_tables(recorded)),
        **build_speed_tables(benchmark),
        "speed_folds": build_fold_time_table(with_baseline),
    }
    if (links_path := RESULTS_DIRECTORY / "links.json").exists():
        tables["links"] = build_link_table(read_json(links_path))
        tables["audit"] = build_audit_table(read_json(links_path))
    tables = {stem: table for stem, table in tables.items() if table.rows}
    for stem, table in tables.items():
        table.save(directory / stem)
    if with_baseline:
        plots.plot_gains(with_baseline, directory / "gains.png")
        plots.plot_curves(with_baseline, directory / "curves.png")
    if trials := load_published_trials("transfer-curve"):
        plots.plot_transfer(trials, directory / "transfer.png")
    plots.plot_scores(load_published_retrievers(), directory / "scores.png")
    plots.plot_speed(benchmark, directory / "speed.png")
    return tables
