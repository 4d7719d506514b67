"""JSON Lines, one JSON array, or one object that holds a whole table, as a stream of objects."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple, cast

from softgaz.formats.delimited import SNIFFED_LINES
from softgaz.formats.files import MAX_LINE_CHARACTERS, TextFile
from softgaz.storage.schema import Record
from softgaz.text.passages import FLUSH, FLUSH_LINE, Flush
from softgaz.utils.errors import InputError

SPACY_PAIR = r'\[\s*"(?:[^"\\]|\\.)*+"\s*,\s*\{'  # a text, and an object with its entities
JSON_START = re.compile(rf'\s*(?:\[\s*)?(?:\{{\s*"(?:[^"\\]|\\.)*+"\s*:|{SPACY_PAIR})')
RECORD_LIST_KEYS = ("annotations", "data", "examples", "documents", "sentences", "rows")
VALUE_SEPARATOR = re.compile(r"[\s,]*")
MAX_EXCERPT_CHARACTERS = 200


class JsonRecord(NamedTuple):
    """A parsed object, with its source for error messages."""

    line: int
    content: str
    fields: Record  # empty if `content` is not a JSON object


class RecordStream(NamedTuple):
    """A file's records, and the fields of the first ones for format detection."""

    sample: list[Record]
    records: Iterator[JsonRecord | Flush]


def is_json(file: TextFile) -> bool:
    """Return whether `file` starts as a JSON object or an array of them does."""
    return JSON_START.match("".join(file.sample[:SNIFFED_LINES])) is not None


def get_task_fields(record: Record) -> Record:
    """Flatten `data`, where Label Studio keeps a task's fields and older doccano its text."""
    data = record.get("data")
    return record | data if isinstance(data, dict) else {"text": data} | record


def _convert_to_fields(value: Any) -> Record:
    match value:
        case [str(text), dict(record)]:
            return {"text": text, **record}
    return value if isinstance(value, dict) else {}


def _is_array(text: str) -> bool:
    return text.startswith("[") and not re.match(SPACY_PAIR, text)


def _parse_lines(file: TextFile) -> Iterator[JsonRecord | Flush]:
    number = 0
    for line in file.iter_lines(with_flushes=True):
        number += line != FLUSH_LINE
        if line == FLUSH_LINE:
            yield FLUSH
        elif line.strip():
            try:
                fields = _convert_to_fields(json.loads(line.lstrip("\ufeff")))
            except ValueError, RecursionError:
                fields = {}
            yield JsonRecord(number, line.strip(), fields)


def _parse_values(file: TextFile) -> Iterator[JsonRecord | Flush]:
    """Parse the items of an array, or consecutive objects that span several lines each."""
    text, decoder = file.read_all().rstrip(), json.JSONDecoder()
    position, end, line, previous_start = 0, len(text), 1, 0
    if _is_array(text.lstrip()):
        if not text.endswith("]"):
            raise InputError(f"{file.path} is not valid JSON: its array does not end")
        position, end = text.index("[") + 1, end - 1
    while (start := cast(re.Match[str], VALUE_SEPARATOR.match(text, position)).end()) < end:
        line, previous_start = line + text.count("\n", previous_start, start), start
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file.path} is not valid JSON: {error}") from None
        content = text[start : min(position, start + MAX_EXCERPT_CHARACTERS)]
        yield JsonRecord(line, content, _convert_to_fields(value))


def _unpack_table(table: Record) -> list[Record]:
    """Return the records of an object that has a list of them, or that has their columns."""
    if not isinstance(table.get("text", table.get("data")), str | dict):
        for values in map(table.get, RECORD_LIST_KEYS):
            records = (
                list(map(_convert_to_fields, filter(None, values)))
                if isinstance(values, list)
                else []
            )
            if records and all(records):
                return records
    # pandas writes a column as an object whose keys are the row numbers.
    columns = [list(c.values()) if isinstance(c, dict) and "0" in c else c for c in table.values()]
    if not all(isinstance(cells, list) and len(cells) == len(columns[0]) > 0 for cells in columns):
        return []
    has_lists = any(isinstance(cells[0], list) for cells in columns)
    if not (has_lists or any(isinstance(c, str) and " " in c for c in table.get("text", ()))):
        return []  # the tokens and tags of one sentence
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def read_json_records(file: TextFile) -> RecordStream:
    """Parse `file` in whichever of the JSON layouts it has."""
    first_line = next(line.strip() for line in file.sample if line.strip())
    is_array = _is_array(first_line)
    is_multiline = is_array or first_line == "{" or len(file.sample[0]) > MAX_LINE_CHARACTERS
    records, head = _parse_values(file) if is_multiline else _parse_lines(file), []
    for record in islice(records, SNIFFED_LINES):
        head.append(record)
        if record is FLUSH:
            break
    match head:
        case [JsonRecord(line, _, fields)] if not is_array and (rows := _unpack_table(fields)):
            head = [JsonRecord(line, json.dumps(row, ensure_ascii=False), row) for row in rows]
    sample = [r.fields for r in head[:SNIFFED_LINES] if r is not FLUSH and r.fields]
    return RecordStream(sample, chain(head, records))
