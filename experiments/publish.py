"""Record the complete, current runs in `experiments/results`, and update the tables in the docs.

Nothing else writes to either.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, product

from softgaz.corpus import load_corpus
from softgaz.features import FeatureMatrix
from softgaz.gazetteer import Gazetteer
from softgaz.registry import RETRIEVERS
from softgaz.storage.atomic import write_json, write_text
from softgaz.storage.manifest import read_json, write_record
from softgaz.storage.schema import Record
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.log import logger
from study.build_cache import BuildStep
from study.counts import FoldResults, format_run_name, get_run_seed
from study.goals import TABLES
from study.languages import ROOT
from study.provenance import get_commit
from study.published_baseline import summarize_trial
from study.render import Table
from study.report import RESULTS_DIRECTORY, load_published_trials, write_report
from study.retrieval import summarize_word_scores
from study.selection import RunSelection
from study.steps import Experiment, LanguageExperiment
from study.tables import METHOD_ORDER
from study.trial_tables import RunsByRow

PUBLISHED_SEEDS = (1, 2, 3)
TABLE_MARKER = re.compile(r"(?s)<!-- (\w+) -->\n.*?<!-- end -->")


def merge_runs(
    label: str, recorded: list[Record], new: list[Record], *, drop_seeds: bool
) -> list[Record]:
    """Return a row's runs. Recorded ones stay beside the `new` if they have the same cache key."""
    compatible = [run for run in recorded if run["key"] == new[0]["key"]]
    runs = sorted(
        {format_run_name(run): run for run in compatible + new}.values(), key=get_run_seed
    )
    lost_seeds = {*map(get_run_seed, recorded)} - {*map(get_run_seed, runs)}
    if lost_seeds and not drop_seeds:
        seeds = " ".join(map(str, sorted(lost_seeds)))
        logger.info(
            f"{label} is unchanged: its new runs come from other code or inputs, and lack a "
            f'recorded seed. Run SEEDS="{seeds}" too, or drop them with: make publish REPLACE=1'
        )
        return recorded
    logger.info(f"{label}: recorded")
    return runs


def publish_folds(experiment: LanguageExperiment, *, drop_seeds: bool) -> None:
    """Record each seed of a row whose folds are all done."""
    runs: dict[str, list[BuildStep]] = defaultdict(list)
    variants = (TABLES[goal].list_rows(experiment) for goal in ("unknown-word", "released-f1"))
    methods = dict.fromkeys(chain(METHOD_ORDER, ["nil-augment"], *variants))
    for method, seed in product(methods, PUBLISHED_SEEDS):
        folds = range(experiment.language.folds)
        steps = [experiment.plan_run(method, f"fold{fold}", seed) for fold in folds]
        if all(step.is_current() for step in steps):
            runs[method] += steps
    if not runs or not experiment.plan_links().is_current():
        return
    directory = RESULTS_DIRECTORY / "folds" / experiment.code
    results = FoldResults.from_runs(experiment, runs)
    rows = FoldResults.load(directory).rows if directory.exists() else {}
    for method, new in results.rows.items():
        label = f"{results.code} {method}"
        rows[method] = merge_runs(label, rows.get(method, []), new, drop_seeds=drop_seeds)
    replace(results, rows=rows).save(directory.parent)


def publish_trials(goal: str, experiment: Experiment, *, drop_seeds: bool) -> None:
    """Record each row's finished seeds. `drop_seeds` also drops rows that the table lacks."""
    spec, code = TABLES[goal], experiment.code
    finished = {
        method: summarize_trial(experiment, current)
        for method, steps in RunSelection().list_runs(spec, experiment).items()
        if (current := [step for step in steps if step.is_current()])
    }
    if not finished:
        return
    rows: RunsByRow = {method: [] for method in spec.list_rows(experiment)}
    for run in load_published_trials(goal).get(code, []):
        if run["method"] in rows or not drop_seeds:
            rows.setdefault(run["method"], []).append(run)
    for method, new in finished.items():
        rows[method] = merge_runs(
            f"{code} {goal} {method}", rows[method], new, drop_seeds=drop_seeds
        )
    runs = list(chain.from_iterable(rows.values()))
    if any(run["inputs"].items().isdisjoint(runs[0]["inputs"].items()) for run in runs):
        logger.info(f"{code} {goal} is unchanged until all its rows have the same sentences")
        return
    record = {f"{run['method']}/{format_run_name(run)}": run for run in runs}
    write_record(RESULTS_DIRECTORY / "trials" / goal / f"{code}.json", "counts", record)


def publish_retrievers(experiment: LanguageExperiment) -> None:
    """Record each retriever's recall, and its scores on the spare sentences."""
    for method in RETRIEVERS:
        if (features := experiment.plan_features(method, "spare")).is_current():
            retriever = Gazetteer.load(experiment.plan_retriever(method).target.parent).retriever
            spare = load_corpus(experiment.plan_corpus("spare").target)
            matrix = FeatureMatrix.load(features.target, [sentence.tokens for sentence in spare])
            write_json(
                RESULTS_DIRECTORY / "encoders" / f"{experiment.code}-{method}.json",
                {
                    "commit": get_commit(),
                    **retriever.report,
                    **summarize_word_scores(matrix, spare),
                },
            )


def insert_tables(page: str, tables: Mapping[str, Table]) -> str:
    """Put each table between its markers in `page`. A note that tables share appears once."""
    seen_notes: set[str] = set()

    def format_table(match: re.Match[str]) -> str:
        if not (table := tables.get(match[1])):
            return match[0]
        notes = [note for note in table.notes if note not in seen_notes]
        seen_notes.update(notes)
        return f"<!-- {match[1]} -->\n{replace(table, notes=notes).format_markdown()}<!-- end -->"

    return TABLE_MARKER.sub(format_table, page)


def main() -> None:
    """Publish everything that is finished."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="as Make's REPLACE=1")
    drop_seeds = parser.parse_args().replace
    for language in RunSelection().list_languages(TABLES["table2"]):
        publish_folds(language, drop_seeds=drop_seeds)
        publish_retrievers(language)
    for goal, spec in TABLES.items():
        for experiment in RunSelection().list_experiments(spec) if spec.split != "fold" else ():
            publish_trials(goal, experiment, drop_seeds=drop_seeds)
    if (path := ROOT / "experiments/runs/links.json").exists():
        write_text(RESULTS_DIRECTORY / path.name, path.read_text(encoding="utf-8"))
    if (path := ROOT / "experiments/runs/benchmark.json").exists():  # it may have only one section
        benchmark = read_json(RESULTS_DIRECTORY / path.name) | read_json(path)
        write_text(RESULTS_DIRECTORY / path.name, json.dumps(benchmark, indent=1) + "\n")
    tables = write_report(RESULTS_DIRECTORY)
    for path in (*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")):
        write_text(path, insert_tables(path.read_text(encoding="utf-8"), tables))


if __name__ == "__main__":
    with handle_cli_errors():
        main()
