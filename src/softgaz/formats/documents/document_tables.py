"""Documents to tag, as the rows of a table or as JSON objects."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from softgaz.formats.corpora.tags import is_tag
from softgaz.formats.corpora.token_table import DOCUMENT_HEADERS
from softgaz.formats.delimited import (
    SNIFFED_LINES,
    DelimitedRow,
    detect_delimiter,
    find_header,
    is_repeated_header,
    normalize_column_name,
    read_delimited,
)
from softgaz.formats.file_discovery import get_suffix
from softgaz.formats.files import TextFile, make_empty_error
from softgaz.formats.json_records import JsonRecord, RecordStream, get_task_fields
from softgaz.formats.options import ReaderOptions
from softgaz.storage.schema import Record
from softgaz.text.passages import FLUSH, Flush
from softgaz.utils.errors import AmbiguousFormatError, InputError, quote_excerpt
from softgaz.utils.log import logger

TABLE_SUFFIXES = (".csv", ".tsv")
ID_HEADERS = ("id", *DOCUMENT_HEADERS, "url")
NO_DELIMITER = "\x1f"  # absent from text, so that a table is read as one column
TEXT_COLUMN_SEPARATOR = "\n\n"


class Document(NamedTuple):
    """One row or object."""

    id: str | int | None
    number: int  # from 1
    text: str
    kept_columns: Record


def _find_longest_column(records: Iterable[Record]) -> str:
    cells = ((len(v), k) for record in records for k, v in record.items() if isinstance(v, str))
    return max(cells, default=(0, "NAME"))[1]


def _normalize_keys(record: Record) -> Record:
    fields = get_task_fields(record) if "data" in record else record
    return {normalize_column_name(name): value for name, value in fields.items()}


def _check_columns(
    path: Path, sample: Sequence[Record], text_columns: Sequence[str], kept_columns: Sequence[str]
) -> None:
    names = dict.fromkeys(name for record in sample for name in record)
    for name in (*text_columns, *kept_columns):
        if sample and normalize_column_name(name) not in names:
            message = f"{path} has no column `{name}`. Its columns are {', '.join(names)}."
            advice = f" Name the text column, as in --text-column {_find_longest_column(sample)}"
            raise AmbiguousFormatError(message if name in kept_columns else message + advice)


def iter_documents(
    path: Path, stream: RecordStream, options: ReaderOptions, kept_columns: Sequence[str]
) -> Iterator[Document | Flush]:
    """Yield the documents of `stream`, with the values of `kept_columns`."""
    text_columns = options.text_column or ["text"]
    _check_columns(path, list(map(_normalize_keys, stream.sample)), text_columns, kept_columns)
    keys, skipped, number = list(map(normalize_column_name, text_columns)), Counter[str](), 0
    for record in stream.records:
        if record is FLUSH:
            yield FLUSH
            continue
        number, fields = number + 1, _normalize_keys(record.fields)
        texts = list(map(fields.get, keys))
        if fields.keys().isdisjoint(keys) or not all(isinstance(t, str | None) for t in texts):
            if not options.drop_broken:
                raise InputError(
                    f"{path}:{record.line}: expected a complete row or object with a `{keys[0]}`: "
                    f"{quote_excerpt(record.content)}. Correct it, or skip it with --drop-broken"
                )
            skipped["broken"] += 1
        elif all(text is None for text in texts):
            skipped["empty"] += 1
        else:
            key = next(
                (fields[n] for n in ID_HEADERS if isinstance(fields.get(n), str | int)), None
            )
            key = key.strip() or None if isinstance(key, str) else key
            values = {name: fields.get(normalize_column_name(name)) for name in kept_columns}
            yield Document(key, number, TEXT_COLUMN_SEPARATOR.join(filter(None, texts)), values)
    for reason, count in skipped.items():
        logger.warning(f"{path}: skipped {count:,} {reason} document(s)")


def _iter_row_records(
    file: TextFile, delimiter: str, header_line: int, names: Sequence[str]
) -> Iterator[JsonRecord]:
    """A row with too many cells has no fields."""
    for line, content, cells in read_delimited(
        file.iter_lines(), delimiter, multiline=True, strip=False
    ):
        if (
            line > header_line
            and any(map(str.strip, cells))
            and not is_repeated_header(cells, names)
        ):
            fields = {} if any(cells[len(names) :]) else dict(zip(names, cells, strict=False))
            yield JsonRecord(line, content, fields)


def _sniff_rows(file: TextFile, delimiter: str) -> list[DelimitedRow]:
    rows = read_delimited(file.sample[:SNIFFED_LINES], delimiter, multiline=True)
    return [row for row in rows if any(row[2])]


def read_document_table(file: TextFile, text_columns: Sequence[str]) -> RecordStream | None:
    """Parse `file`, or return None if it is not a table of documents.

    Unless its suffix or `text_columns` say that it is a table, its header also needs an id column.
    """
    is_table = get_suffix(file.path) in TABLE_SUFFIXES or bool(text_columns or file.layout)
    text_headers = set(map(normalize_column_name, text_columns or ["text"]))

    def is_header(names: list[str]) -> bool:
        return text_headers <= set(names) and (is_table or not set(ID_HEADERS).isdisjoint(names))

    body_delimiter = detect_delimiter(file.sample, multiline=True) or NO_DELIMITER
    delimiters = [body_delimiter, detect_delimiter(file.sample[:1]) or NO_DELIMITER]
    is_one_column = normalize_column_name(file.sample[0]) in text_headers
    for delimiter in delimiters[::-1] if is_one_column else delimiters:
        sample = _sniff_rows(file, delimiter)
        if header := find_header(sample if is_table else sample[:1], is_header):
            if sample[-1][0] == header[0] and file.is_fully_sampled:
                raise make_empty_error(file.path)
            return RecordStream(
                [dict.fromkeys(header[1], "")], _iter_row_records(file, delimiter, *header)
            )
    rows = [cells for _, _, cells in _sniff_rows(file, body_delimiter)]
    is_regular = len(rows) > 1 and min(map(len, rows[:2])) > 1
    if text_columns or (is_table and is_regular and not any(map(is_tag, chain(*rows)))):
        longest = _find_longest_column(dict(zip(rows[0], row, strict=False)) for row in rows[1:])
        raise AmbiguousFormatError(
            f"{file.path} has no column `{(text_columns or ['text'])[0]}`. Name each column to "
            f"tag, as in --text-column {shlex.quote(longest)}, or tag every cell with --input text"
        )
    return None
