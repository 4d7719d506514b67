"""Texts and their spans, from the records of doccano, Label Studio, Prodigy, spaCy and others."""

import operator
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from softgaz.formats.corpora.alignment import CharSpan
from softgaz.formats.corpora.token_table import is_prediction_header
from softgaz.formats.delimited import normalize_column_name
from softgaz.formats.json_records import JsonRecord, get_task_fields
from softgaz.formats.options import ReaderOptions
from softgaz.storage.schema import Record
from softgaz.utils.errors import AmbiguousFormatError, InputError

SPAN_KEYS = ("spans", "entities", "label", "labels", "ner", "annotations", "completions")
LABEL_KEYS = ("labels", "label", "type", "tag", "entity_type", "entity_group", "entity", "taxonomy")
OFFSET_KEYS = [
    re.compile(rf"(?i)(?:char_?)?(?:{side})(?:_?(?:offset|idx|index|char|pos|position))?")
    for side in ("start|begin", "end|stop")
]
TOKEN_KEYS = ("tokens", "tokenized_text", "words")
ANNOTATOR_KEYS = ("annotator", "_annotator_id", "_session_id")
TEXT_URL = re.compile(r"(?:\w+://|/data/)\S+")
EXPECTED_RECORD = "expected a text, and spans with a start, an end and one label"


@dataclass
class AnnotatedText:
    """One annotator's work on one text."""

    line: int
    content: str
    text: str = ""
    spans: Sequence[CharSpan] | None = ()  # None if it was rejected, skipped or never annotated
    quotes: Sequence[str | None] = ()  # the spans' texts, if the tool repeats them
    tokens: Sequence[Any] = ()  # if the tool gives them
    offset_unit: str = ""  # if the record implies it
    annotator: str = ""
    is_reviewed: bool = False  # whether the record shows that somebody read the text
    error: str = ""
    task_id: str | int | None = None


@dataclass
class SpanExport:
    """The texts of one file."""

    path: Path
    texts: list[AnnotatedText]
    notes: Counter[str] = field(default_factory=Counter)  # counts to report to the user


def _parse_span(value: Any) -> tuple[CharSpan, str | None]:
    if isinstance(value, list):
        start, end, label, *_ = value
        value = {"start": start, "end": end, "label": label}
    start, end = (operator.index(value[next(filter(k.fullmatch, value), "")]) for k in OFFSET_KEYS)
    label = next((value[key] for key in LABEL_KEYS if value.get(key) not in (None, "", [])), None)
    if label is None:
        raise InputError("a span has no label")
    if isinstance(label, list):
        (label,) = label
    if isinstance(label, list):  # a path through a taxonomy
        label = label[-1]
    if not isinstance(label, str):
        raise InputError("a label is a number. Export the labels' names")
    quote = value.get("text")
    return CharSpan(start, end, label), quote if isinstance(quote, str) else None


def _has_offsets(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value[2:]) and all(type(offset) is int for offset in value[:2])
    return isinstance(value, dict) and all(any(map(key.fullmatch, value)) for key in OFFSET_KEYS)


def _filter_typed_regions(results: Iterable[Record]) -> list[Record]:
    """Return those of Label Studio's `results` that give a span its type, not an attribute."""
    spans = [result for result in results if _has_offsets(result.get("value"))]
    for control in ("labels", "taxonomy"):
        if regions := [span["value"] for span in spans if span.get("type", "labels") == control]:
            return regions
    if spans:
        raise InputError(f"its spans are of the control {spans[0]['type']}. Use Labels on a Text")
    return []


def _get_accepted_spans(record: Record, key: str) -> list[Any] | None:
    """Return the spans under `key` as the tool wrote them, or None if nobody accepted them."""
    values = record.get(key)
    if record.get("answer", "accept") != "accept":
        return None
    if not isinstance(record.get("data"), dict):
        return values or ([] if values == [] or record.get("annotation_id") else None)
    versions = [v for v in values or () if not (v.get("was_cancelled") or v.get("skipped"))]
    versions = [version for version in versions if version.get("ground_truth")] or versions
    regions = [_filter_typed_regions(version["result"]) for version in versions]
    if len({frozenset(_parse_span(value)[0] for value in values) for values in regions}) > 1:
        raise InputError("its annotations disagree. Mark one as the ground truth")
    return regions[0] if regions else None


def _parse_record(json_record: JsonRecord, span_key: str, text_key: str) -> AnnotatedText:
    line, content, record = json_record
    try:
        if not record:
            raise InputError(EXPECTED_RECORD)
        tokens = next((record[key] for key in TOKEN_KEYS if record.get(key)), ())
        text = get_task_fields(record)[text_key] if text_key else " ".join(tokens)
        if (values := _get_accepted_spans(record, span_key)) is None or not (text or values):
            return AnnotatedText(line, content, text or "", None, tokens=tokens)
        spans, quotes = zip(*map(_parse_span, values), strict=True) if values else ((), ())
        if TEXT_URL.fullmatch(text) and spans and spans[0][:2] != (0, len(text)):
            raise InputError("the task holds a link to its text. Import the texts themselves")
    except InputError as error:
        return AnnotatedText(line, content, error=str(error))
    except LookupError, TypeError, ValueError, AttributeError:
        return AnnotatedText(line, content, error=EXPECTED_RECORD)
    unit = "tokens-inclusive" if "tokenized_text" in record and span_key == "ner" else ""  # GLiNER
    annotator = str(next((record[key] for key in ANNOTATOR_KEYS if key in record), ""))
    is_reviewed = (
        isinstance(record.get("data"), dict) or "answer" in record or "annotation_id" in record
    )
    task_id = record.get("id") if isinstance(record.get("id"), str | int) else None
    return AnnotatedText(
        line, content, text, spans, quotes, tokens, unit, annotator, is_reviewed, task_id=task_id
    )


def _detect_span_key(
    path: Path, sample: Sequence[Record], options: ReaderOptions, *, require_tags: bool
) -> str | None:
    lists: dict[str, list[Any]] = {}
    for key, values in chain.from_iterable(record.items() for record in sample):
        if isinstance(values, list) and key not in TOKEN_KEYS:
            lists.setdefault(key, []).extend(values)
    with_spans = [
        key
        for key, values in lists.items()
        if any(_has_offsets(v) or (isinstance(v, dict) and "result" in v) for v in values)
    ]
    empty = [key for key, values in lists.items() if not values and require_tags]
    if options.tag_column:
        name = normalize_column_name(options.tag_column)
        return next(
            (key for key in (*with_spans, *empty) if normalize_column_name(key) == name), None
        )
    keys = [key for key in with_spans if key in SPAN_KEYS]
    if not keys and require_tags:
        keys = [key for key in with_spans if not is_prediction_header(key)]
    if len(keys) > 1:
        advice = f"Choose, as in --tag-column {keys[0]}"
        raise AmbiguousFormatError(f"{path} has spans under both {keys[0]} and {keys[1]}. {advice}")
    return next(iter(keys if with_spans else [key for key in SPAN_KEYS if key in empty]), None)


def _detect_text_key(
    path: Path, sample: Sequence[Record], span_key: str, options: ReaderOptions
) -> str:
    """Return the key of the text, or "" if the records have only tokens."""
    strings: dict[str, list[tuple[str, Record]]] = {}
    for record in sample:
        task = record["data"] if isinstance(record.get("data"), dict) else get_task_fields(record)
        for key in (key for key, value in task.items() if isinstance(value, str)):
            strings.setdefault(key, []).append((task[key], record))
    for name in map(normalize_column_name, options.text_column or ["text"]):
        if keys := [key for key in strings if normalize_column_name(key) == name]:
            return keys[0]
    if not options.text_column and any(record.get(key) for record in sample for key in TOKEN_KEYS):
        return ""

    def fits_spans(key: str) -> bool:
        texts = [_parse_record(JsonRecord(0, "", r), span_key, key) for _, r in strings[key]]
        return all(
            span.end <= 2 * len(text.text) and (quote or "").strip() in text.text
            for text in texts
            for span, quote in zip(text.spans or (), text.quotes, strict=True)
        )

    if not (keys := list(filter(fits_spans, strings)) or list(strings)):
        raise InputError(f"{path} has spans under {span_key}, and no text. Export the texts too.")
    if len(keys) == 1 and not options.text_column:
        return keys[0]
    longest = max(keys, key=lambda key: sum(len(value) for value, _ in strings[key]))
    advice = f"Name it, as in --text-column {longest}"
    raise AmbiguousFormatError(f"{path}: it is not clear which field holds the text. {advice}")


def read_span_export(
    path: Path,
    sample: Sequence[Record],
    records: Iterable[JsonRecord],
    options: ReaderOptions,
    *,
    require_tags: bool,
) -> SpanExport | None:
    """Parse `records`, or return None if they have no spans. Empty lists need `require_tags`."""
    if (span_key := _detect_span_key(path, sample, options, require_tags=require_tags)) is None:
        return None
    text_key = _detect_text_key(path, sample, span_key, options)
    texts = [_parse_record(record, span_key, text_key) for record in records]
    if not (text_key or options.offsets or any(text.offset_unit for text in texts)):
        raise AmbiguousFormatError(
            f"{path} has spans of tokens. Say whether a span's end is the token after it, with "
            "--offsets tokens, or its last token, with --offsets tokens-inclusive"
        )
    return SpanExport(path, texts)
