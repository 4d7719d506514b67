"""Measures of how a retriever separates names from other words, and of link accuracy."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from softgaz.corpus import NIL, Mention, Sentence
from softgaz.features import FeatureMatrix
from softgaz.formats.files import read_lines
from softgaz.storage.schema import Record

HISTOGRAM_BINS = 20


class LabeledMention(NamedTuple):
    """A mention, and the entity ids that are correct for it."""

    sentence: Sentence
    mention: Mention
    entity_ids: list[str]


def summarize_word_scores(matrix: FeatureMatrix, sentences: Sequence[Sentence]) -> Record:
    """Compare the best score of each one-word span inside and outside entities."""
    from sklearn.metrics import average_precision_score  # slow to import

    columns = [column for column in matrix.columns if column.startswith("top1/n1/B/")]
    scores = matrix.select_columns(columns).values.max(axis=1)
    is_name = np.array([tag != "O" for sentence in sentences for tag in sentence.tags])
    record: Record = {
        "average_precision": round(float(average_precision_score(is_name, scores)), 3)
    }
    for group, values in (("names", scores[is_name]), ("others", scores[~is_name])):
        record[f"mean_of_{group}"] = round(float(values.mean()), 3)
        record[f"histogram_of_{group}"] = np.histogram(values, HISTOGRAM_BINS, (0, 1))[0].tolist()
    return record


def read_link_labels(path: Path, sentences: Sequence[Sentence]) -> list[LabeledMention]:
    """Return the labeled mentions, or none if the labels are for other `sentences`."""
    mentions = {(i, m.start, m.end): (s, m) for i, s in enumerate(sentences) for m in s.mentions}
    labels = {
        (int(row["sentence"]), int(row["start"]), int(row["end"])): row["entity"].split("|")
        for row in csv.DictReader(read_lines(path), delimiter="\t")
    }
    if not mentions.keys() >= labels.keys():
        return []
    return [LabeledMention(*mentions[position], ids) for position, ids in labels.items()]


def count_links(links: Sequence[str | None], labeled: Sequence[LabeledMention]) -> Record:
    """Count the predicted `links` that are correct, and the terms of precision and recall."""
    pairs = [pair for pair in zip(links, labeled, strict=True) if pair[0] != NIL]
    return {
        "mentions": len(labeled),
        "correct": sum(link in label.entity_ids for link, label in pairs),
        "linked": len(pairs),
        "linkable": sum(label.entity_ids != [NIL] for label in labeled),
    }
