"""A LORELEI pack's LTF text and EDL annotations, read into sentences with gold links."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from softgaz.corpus import (
    MAX_SENTENCE_TOKENS,
    NIL,
    TYPE_ALIASES,
    Mention,
    Sentence,
    count_entity_types,
)
from softgaz.formats.corpora.alignment import CharSpan, align_spans, log_notes
from softgaz.formats.delimited import normalize_column_name, split_cells
from softgaz.formats.files import read_lines
from softgaz.utils.errors import InputError, quote_excerpt
from softgaz.utils.log import logger

EXTENTS = re.compile(r"(.+):(\d+)-(\d+)")
EDL_COLUMNS = "system_run_id mention_id mention_text extents kb_id entity_type mention_type"


class _LtfToken(NamedTuple):
    start: int  # in characters, counted from 0
    end: int  # exclusive, whereas LTF's is inclusive
    text: str
    segment_index: int
    position: int  # in its segment


def _read_annotations(paths: list[Path], notes: Counter[str]) -> dict[str, list[CharSpan]]:
    """Return the names in each annotated document that is not English."""
    documents: dict[str, list[CharSpan]] = defaultdict(list)
    for path in paths:
        for number, line in enumerate(read_lines(path), 1):
            cells = split_cells(line, "\t")
            if not any(cells) or normalize_column_name(cells[0]) == "system_run_id":
                continue
            if len(cells) < len(EDL_COLUMNS.split()) or not (match := EXTENTS.fullmatch(cells[3])):
                raise InputError(
                    f"{path}:{number}: expected tab-separated {EDL_COLUMNS}, with extents as "
                    f"doc:start-end: {quote_excerpt(line)}"
                )
            if match[1].startswith("ENG"):
                continue
            spans, (kb_id, entity_type, mention_type) = documents[match[1]], cells[4:7]
            if mention_type != "NAM" or entity_type not in TYPE_ALIASES:
                notes["dropped: not a name of a person, place or organization"] += 1
                continue
            link = NIL if kb_id.startswith(NIL) or not kb_id else kb_id
            spans.append(
                CharSpan(int(match[2]), int(match[3]) + 1, TYPE_ALIASES[entity_type], link)
            )
    return documents


def _parse_segment(segment: ElementTree.Element, index: int) -> list[_LtfToken]:
    tokens: list[_LtfToken] = []
    for token in segment.iter("TOKEN"):
        if text := " ".join((token.text or "").split()):
            start, last = int(token.attrib["start_char"]), int(token.attrib["end_char"])
            tokens.append(_LtfToken(start, last + 1, text, index, len(tokens)))
    return tokens


def _parse_document(
    document: ElementTree.Element, spans: list[CharSpan], notes: Counter[str]
) -> Iterator[Sentence]:
    segments = [
        _parse_segment(segment, index) for index, segment in enumerate(document.iter("SEG"))
    ]
    tokens = sorted(chain.from_iterable(segments), key=lambda token: token.start)
    mentions: list[list[Mention]] = [[] for _ in segments]
    for mention in align_spans(
        [t[:2] for t in tokens], spans, notes, [t.segment_index for t in tokens]
    ):
        first = tokens[mention.start]
        mentions[first.segment_index].append(mention.shift(first.position - mention.start))
    for segment, group in zip(segments, mentions, strict=True):
        if len(segment) > MAX_SENTENCE_TOKENS:
            notes[f"dropped: in a segment of over {MAX_SENTENCE_TOKENS} tokens"] += len(group)
        elif segment:
            yield Sentence(tuple(token.text for token in segment), tuple(sorted(group)))


def read_lorelei_pack(directory: Path) -> list[Sentence]:
    """Return the annotated documents' sentences, and log what was dropped or widened."""
    edl_paths, ltf_paths = (  # macOS leaves a `._` file beside each one that it copies
        sorted(path for path in directory.rglob(pattern) if not path.name.startswith("._"))
        for pattern in ("*_edl.tab", "*.ltf.xml")
    )
    if not edl_paths or not ltf_paths:
        raise InputError(
            f"{directory} is not a LORELEI pack: it needs *_edl.tab and *.ltf.xml files"
        )
    notes, sentences = Counter[str](), list[Sentence]()
    annotations = _read_annotations(edl_paths, notes)
    for path in ltf_paths:
        try:  # the external DTD is never fetched
            for document in ElementTree.parse(path).iter("DOC"):
                if (name := document.attrib["id"]) in annotations:
                    sentences += _parse_document(document, annotations.pop(name), notes)
        except (ElementTree.ParseError, KeyError, ValueError) as error:
            raise InputError(f"{path} is not valid LTF: {error}") from None
    if not sentences:
        raise InputError(
            f"{directory}: no row of its *_edl.tab files names a document that it holds"
        )
    notes["dropped: the document has no LTF file"] += sum(map(len, annotations.values()))
    mention_count = count_entity_types(sentences).total()
    logger.info(f"{directory}: kept {mention_count} mentions in {len(sentences)} sentences")
    log_notes(directory, notes)
    return sentences
