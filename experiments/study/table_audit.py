"""An audit of the entity table, from predicted spans, against model-labelled rows."""

import csv
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import softgaz
from softgaz.storage.schema import Record
from softgaz.text.hashing import hash_key
from study.languages import ROOT, resolve_file, resolve_language

AUDITED_CODES = ("hau", "swa", "amh")
SAMPLE_ROWS = 50


class RowLabel(NamedTuple):
    """The correct `types` of a row, O if it is no entity, and whether its link is wrong."""

    types: Sequence[str]
    has_wrong_link: bool


def read_row_labels(code: str) -> dict[str, RowLabel]:
    """Return the labels of the language `code`, by row key."""
    with (ROOT / f"data/link_labels/table-{code}.tsv").open(encoding="utf-8") as stream:
        return {
            row["key"]: RowLabel(row["types"].split("|"), row["link"] == "wrong")
            for row in csv.DictReader(stream, delimiter="\t")
        }


def sample_rows(rows: Sequence[Record]) -> dict[str, Sequence[Record]]:
    """Return the top rows, and as many of the others, drawn by the hashes of their keys."""
    others = sorted(rows[SAMPLE_ROWS:], key=lambda row: hash_key(row["key"]))
    return {"top": rows[:SAMPLE_ROWS], "random": others[:SAMPLE_ROWS]}


def count_correct_rows(rows: Sequence[Record], labels: Mapping[str, RowLabel]) -> Record:
    """A row without a label, which another processor may give, counts as wrong."""
    labeled = [(row, labels[row["key"]]) for row in rows if row["key"] in labels]
    linked = [row for row, label in labeled if row["id"] and not label.has_wrong_link]
    correct = [r for r, label in labeled if r["type"] in label.types and not label.has_wrong_link]
    counts = {"rows": rows, "labeled": labeled, "correct": correct, "linked": linked}
    return {name: len(items) for name, items in counts.items()}


def audit_table(code: str) -> Record:
    """Train the default model on the dev and test articles, and audit the test articles' table."""
    dev_path, test_path = map(resolve_file, resolve_language(code).raw)
    directory = ROOT / "experiments/runs/links" / code
    tagger = softgaz.train(lang=code, raw=[dev_path, test_path], out=directory, overwrite=True)
    samples, labels = sample_rows(softgaz.entity_table(tagger, test_path)), read_row_labels(code)
    return {name: count_correct_rows(rows, labels) for name, rows in samples.items()}
