"""Measure the linker on gold spans, and the entity table on raw news, for `make links`."""

import argparse
import sys
from itertools import chain

from softgaz.api.gazetteer import build_gazetteer
from softgaz.corpus import NIL, Sentence
from softgaz.entities import Entity
from softgaz.formats.corpora.reader import read_corpus
from softgaz.gazetteer import build_link_annotator
from softgaz.storage.atomic import write_json
from softgaz.storage.schema import Record
from softgaz.text.passages import Passage
from softgaz.utils.exits import handle_cli_errors
from softgaz.utils.progress import iter_chunks
from study.languages import ROOT, resolve_file, resolve_language
from study.provenance import get_commit
from study.report import build_audit_table, build_link_table
from study.retrieval import count_links, read_link_labels
from study.table_audit import AUDITED_CODES, audit_table

LANGUAGE_CODES = ("hau", "swa")
SENTENCES_PER_DOCUMENT = 15  # the files mark no documents


def _build_gold_passage(sentence: Sentence) -> tuple[Passage, list[Entity]]:
    passage = Passage.from_words(sentence.tokens)
    return passage, [Entity.from_mention(passage, mention, 1) for mention in sentence.mentions]


def evaluate_linker(code: str) -> Record:
    """Link the gold mentions of a language's dev file, as `softgaz tag` would link them."""
    sentences = read_corpus(resolve_file(resolve_language(code).official[1]))
    documents = list(iter_chunks(list(map(_build_gold_passage, sentences)), SENTENCES_PER_DOCUMENT))
    linked = chain.from_iterable(build_link_annotator(build_gazetteer(lang=code))(documents))
    links = {
        (id(sentence), entity.mention): entity.link.id if entity.link else NIL
        for sentence, (_, entities) in zip(sentences, linked, strict=True)
        for entity in entities
    }
    labeled = read_link_labels(ROOT / f"data/link_labels/{code}.tsv", sentences)
    return count_links([links[id(label.sentence), label.mention] for label in labeled], labeled)


def main() -> None:
    """Write the counts, and print their table."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    counts = {code: evaluate_linker(code) for code in LANGUAGE_CODES}
    record = {"commit": get_commit(), "languages": counts}
    record["audit"] = {code: audit_table(code) for code in AUDITED_CODES}
    write_json(ROOT / "experiments/runs/links.json", record)
    for build_table in (build_link_table, build_audit_table):
        sys.stdout.write(build_table(record).format_markdown() + "\n")


if __name__ == "__main__":
    with handle_cli_errors():
        main()
