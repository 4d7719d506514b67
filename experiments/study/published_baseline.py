"""A paired test of a row against published predictions for the same test file."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path

import numpy as np

from softgaz.bootstrap import estimate_percentages
from softgaz.corpus import Sentence, compute_offsets, decode_tags, load_corpus
from softgaz.formats.files import read_lines
from softgaz.score import count_entities
from softgaz.storage.schema import Record
from softgaz.utils.indexing import Indices
from study.build_cache import BuildStep
from study.counts import read_run_tags, summarize_run
from study.languages import resolve_file
from study.splits import load_split
from study.steps import Experiment, LanguageExperiment


def read_published_tags(path: Path, gold: Sequence[Sentence]) -> list[list[str]]:
    """Read rows of a token and its predicted tag, aligning those that differ from `gold`."""
    rows = [cells for line in read_lines(path) if len(cells := line.split()) > 1]
    tokens = [token for sentence in gold for token in sentence.tokens]
    tags = [cells[-1] for cells in rows]
    if len(rows) != len(tokens):
        aligned = ["O"] * len(tokens)
        matcher = SequenceMatcher(None, tokens, [cells[0] for cells in rows])
        for _, start, end, row_start, row_end in matcher.get_opcodes():
            length = min(end - start, row_end - row_start)
            aligned[start : start + length] = tags[row_start : row_start + length]
        tags = aligned
    offsets = compute_offsets([sentence.tokens for sentence in gold]).tolist()
    return [tags[start:end] for start, end in pairwise(offsets)]


def _count_f1_terms(gold: Sequence[Sentence], tags: Sequence[Sequence[str]]) -> Indices:
    """Return each sentence's numerator and denominator of F1."""
    _, counts = count_entities((sentence.mentions for sentence in gold), map(decode_tags, tags))
    correct, predicted, expected = counts.sum(axis=2)
    return np.array([2 * correct, predicted + expected])


def compare_with_baseline(experiment: LanguageExperiment, runs: Sequence[BuildStep]) -> Record:
    """Return the gain in mean F1. Only sentences are resampled, since the baseline has one run."""
    corpus_path = experiment.plan_corpus("official").target
    gold = load_corpus(corpus_path)[load_split(corpus_path, "test").test[0] :]
    terms = np.mean([_count_f1_terms(gold, read_run_tags(run.target)) for run in runs], axis=0)
    baseline_tags = read_published_tags(resolve_file(experiment.language.rival), gold)
    baseline_terms = _count_f1_terms(gold, baseline_tags)
    f1, baseline_f1 = estimate_percentages(*np.stack([terms, baseline_terms], axis=2))
    gain = f1 - baseline_f1
    return {
        "rival_f1": round(baseline_f1.value, 2),
        "gain": round(gain.value, 2),
        "interval": [round(bound, 2) for bound in gain.interval],
        "p": round(gain.p_value, 4),
    }


def summarize_trial(experiment: Experiment, runs: Sequence[BuildStep]) -> list[Record]:
    """Return the summaries of one row's `runs`. The first holds any comparison with a baseline."""
    summaries = [summarize_run(run.target) for run in runs]
    if (
        isinstance(experiment, LanguageExperiment)
        and experiment.language.rival
        and summaries[0]["split"] == "test"
        and not experiment.resolve_method(summaries[0]["method"]).is_new_language
    ):
        summaries[0]["against_rival"] = compare_with_baseline(experiment, runs)
    return summaries
