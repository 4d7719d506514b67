"""Finished runs, reduced to the counts from which the tables are built. They hold no text."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from seqeval.metrics.sequence_labeling import get_entities

from softgaz.bootstrap import Estimate, estimate_pooled_percentage
from softgaz.corpus import NIL, Mention, Sentence, load_corpus
from softgaz.score import count_entities
from softgaz.settings import PaperSettings
from softgaz.storage.manifest import hash_file, hash_json, read_record, write_record
from softgaz.storage.schema import Record, serialize
from softgaz.text.normalize import normalize_text
from softgaz.utils.errors import InputError
from softgaz.utils.indexing import Indices
from study.build_cache import BuildStep
from study.methods import get_best_soft_method
from study.splits import Split, load_split
from study.steps import LanguageExperiment

# For each test sentence: the correct, predicted and gold entities; then the recalled and all gold
# entities, among those that are non-NIL and among those unseen in training.
COUNT_NAMES = ("correct", "predicted", "gold", "non_nil_found", "non_nil", "unseen_found", "unseen")
SUMMARY_KEYS = (
    *("lang", "method", "split", "scores", "settings", "inputs", "commit", "key", "seconds"),
    *("seed", "processor", "blas", "annotated", "planted"),
)


def summarize_corpus(experiment: LanguageExperiment) -> Record:
    """Return the statistics of the sample that the folds divide."""
    corpus_path, linked_path = experiment.plan_corpus().target, experiment.plan_links().target
    sentences = load_corpus(linked_path)
    mentions = [mention for sentence in sentences for mention in sentence.mentions]
    link_record = read_record(linked_path.with_suffix(".json"), "corpus")
    return {
        "stand_in": experiment.language.stand_in,
        "checksum": hash_file(corpus_path),
        "sentences": len(sentences),
        "tokens": sum(len(sentence.tokens) for sentence in sentences),
        "mentions": len(mentions),
        "nil": sum(mention.link == NIL for mention in mentions),
        "folds": experiment.language.folds,
        "best": get_best_soft_method(experiment.language),
        "dropped": read_record(corpus_path.with_suffix(".json"), "corpus")["dropped"],
        **{key: link_record[key] for key in ("links", "rule", "gazetteer")},
    }


def summarize_run(path: Path) -> Record:
    """Return a run's result, with its validation curve instead of its epochs."""
    record = read_record(path, "fold")
    curve = [round(epoch["f1"], 1) for epoch in record["epochs"] if epoch["f1"] is not None]
    return {key: record[key] for key in SUMMARY_KEYS if key in record} | {"validation_f1": curve}


def count_fold_entities(
    linked: Sequence[Sentence], split: Split, predicted_tags: Sequence[Sequence[str]]
) -> dict[str, Sequence[int]]:
    """Return each of `COUNT_NAMES` for every test sentence."""
    training, _, test = split
    seen = {normalize_text(linked[i].get_text(m)) for i in training for m in linked[i].mentions}
    predicted = [
        [Mention(start, last + 1, name) for name, start, last in get_entities(list(tags))]
        for tags in predicted_tags
    ]

    def count_subset(is_included: Callable[[Sentence, Mention], bool]) -> list[list[int]]:
        gold = ([m for m in linked[i].mentions if is_included(linked[i], m)] for i in test)
        return list(count_entities(gold, predicted)[1].sum(axis=2).tolist())

    rows = count_subset(lambda s, m: True) + count_subset(lambda s, m: m.link != NIL)[::2]
    rows += count_subset(lambda s, m: normalize_text(s.get_text(m)) not in seen)[::2]
    return dict(zip(COUNT_NAMES, rows, strict=True))


def read_run_tags(run_path: Path) -> list[list[str]]:
    """Return the tags that a run predicted."""
    sentences = run_path.with_suffix(".conll").read_bytes().decode().split("\n\n")[:-1]
    return [[row.rpartition("\t")[2] for row in rows.split("\n")] for rows in sentences]


def get_run_seed(run: Record) -> int:
    """Return the seed of a run's summary."""
    return int(run.get("seed", 1))


def format_run_name(run: Record) -> str:
    """Return a run's key in the published counts."""
    seed = get_run_seed(run)
    return f"{run['split']}-seed{seed}" if seed != 1 else str(run["split"])


@dataclass(frozen=True)
class FoldResults:
    """One language's corpus statistics, and each method's runs, ordered by seed and then fold."""

    code: str
    corpus: Record
    rows: dict[str, list[Record]]

    def __post_init__(self) -> None:
        """A table never mixes corpora, folds, or settings that its rows must share."""
        paper_settings = set()
        for method, runs in self.rows.items():
            label = f"{self.code} {method}"
            if len({run["key"] for run in runs}) > 1:
                raise InputError(f"{label}: the folds come from different settings or code")
            if any(run["inputs"]["sample.jsonl"] != self.corpus["checksum"] for run in runs):
                raise InputError(f"{label}: the folds come from another corpus")
            if "autoencoder" in runs[0]["settings"] and "@" not in method:
                # A setting that a record lacks had its default.
                settings = serialize(PaperSettings()) | runs[0]["settings"]
                paper_settings.add(hash_json(settings | {"families": "", "seed": 0, "patience": 0}))
        fold_sets = {frozenset(run["split"] for run in runs) for runs in self.rows.values()}
        if len(paper_settings) > 1 or len(fold_sets) > 1:
            raise InputError(f"{self.code}: the rows come from different settings or folds")

    @classmethod
    def from_runs(
        cls, experiment: LanguageExperiment, runs: Mapping[str, Sequence[BuildStep]]
    ) -> FoldResults:
        """Count the entities in the predictions of each method's `runs`."""
        linked = load_corpus(experiment.plan_links().target)

        def summarize(path: Path) -> Record:
            summary = summarize_run(path)
            split = load_split(experiment.plan_corpus().target, summary["split"])
            return summary | {"counts": count_fold_entities(linked, split, read_run_tags(path))}

        rows = {
            method: [summarize(step.target) for step in steps] for method, steps in runs.items()
        }
        return cls(experiment.code, summarize_corpus(experiment), rows)

    def drop_variants(self) -> FoldResults:
        """Return the results without the rows whose names have `@`."""
        return replace(
            self, rows={name: runs for name, runs in self.rows.items() if "@" not in name}
        )

    def group_by_fold(self, method: str) -> list[list[Record]]:
        """Return each fold's runs, one per seed."""
        by_split = defaultdict(list)
        for run in self.rows[method]:
            by_split[run["split"]].append(run)
        return list(by_split.values())

    def count_seeds(self, method: str) -> int:
        """Return the number of runs of each fold of `method`."""
        return len(self.group_by_fold(method)[0])

    def _sum_counts(self, method: str, *names: str) -> list[Indices]:
        return [
            np.sum([[run["counts"][name] for run in runs] for name in names], axis=0)
            for runs in self.group_by_fold(method)
        ]

    def estimate_f1(self, method: str) -> Estimate:
        """Return the F1 of `method`, pooled over the folds."""
        numerators = self._sum_counts(method, "correct", "correct")
        return estimate_pooled_percentage(numerators, self._sum_counts(method, "predicted", "gold"))

    def estimate_recall(self, method: str, subset: str) -> Estimate:
        """Return the pooled recall of the `non_nil` or the `unseen` mentions."""
        numerators = self._sum_counts(method, f"{subset}_found")
        return estimate_pooled_percentage(numerators, self._sum_counts(method, subset))

    def save(self, directory: Path) -> None:
        """Write the counts in this language's subdirectory of `directory`."""
        write_record(directory / self.code / "corpus.json", "corpus", self.corpus)
        for method, runs in self.rows.items():
            record = {format_run_name(run): run for run in runs}
            write_record(directory / self.code / f"{method}.json", "counts", record)

    @classmethod
    def load(cls, directory: Path) -> FoldResults:
        """Read one language's subdirectory."""
        rows = {
            path.stem: [
                run for key, run in read_record(path, "counts").items() if key.startswith("fold")
            ]
            for path in sorted(directory.glob("*.json"))
            if path.stem != "corpus"
        }
        return cls(directory.name, read_record(directory / "corpus.json", "corpus"), rows)
