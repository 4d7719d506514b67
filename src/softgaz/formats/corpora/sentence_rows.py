"""A table with a sentence per row, whose cells hold lists. Its rows are read as JSON records."""

import ast
import json
import re
import warnings
from contextlib import suppress
from itertools import chain, islice

from softgaz.formats.corpora.tags import is_tag
from softgaz.formats.corpora.token_table import GOLD_HEADERS, TOKEN_HEADERS
from softgaz.formats.delimited import (
    SNIFFED_LINES,
    detect_delimiter,
    find_column,
    find_header,
    normalize_column_name,
    read_delimited,
)
from softgaz.formats.files import TextFile
from softgaz.formats.json_records import JsonRecord, RecordStream
from softgaz.formats.options import ReaderOptions
from softgaz.storage.schema import Record

LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d+""")
LIST_CELL = re.compile(r"(?s)\[.*\]")


def _parse_list(cell: str) -> object:
    """Parse a list as JSON, Python or NumPy prints it. NumPy omits the commas."""
    with warnings.catch_warnings(action="ignore"):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if not LIST_ITEM.sub("", cell[1:-1]).strip(", \r\n"):
                return [ast.literal_eval(item) for item in LIST_ITEM.findall(cell)]
            return json.loads(json.dumps(ast.literal_eval(cell)))
    return cell


def _split_tags(cell: str) -> list[str]:
    return cell.replace(",", " ").split()


def _holds_tag_list(cell: str) -> bool:
    is_spaced = len(tags := _split_tags(cell)) > 1 and all(is_tag(t) or t.isdecimal() for t in tags)
    return is_spaced or bool(LIST_CELL.fullmatch(cell))


def read_sentence_rows(file: TextFile, options: ReaderOptions) -> RecordStream | None:
    """Parse `file`, or return None if it is not such a table."""
    gold_headers = [*GOLD_HEADERS, "spans", "entities"]
    gold_headers = (
        [normalize_column_name(options.tag_column)] if options.tag_column else gold_headers
    )
    if not (delimiter := detect_delimiter(file.sample, multiline=True)):
        return None
    sample = list(read_delimited(file.sample[:SNIFFED_LINES], delimiter, multiline=True))
    if not (
        header := find_header(sample, lambda names: find_column(names, gold_headers) is not None)
    ):
        return None
    header_line, names = header
    tag_column = find_column(names, gold_headers) or 0
    tag_cells = [c for n, _, row in sample if n > header_line for c in row[tag_column:][:1] if c]
    if 2 * sum(map(_holds_tag_list, tag_cells)) <= len(tag_cells):
        return None
    token_header = normalize_column_name(options.token_column) or "tokens"
    token_column = find_column(names, [token_header, *TOKEN_HEADERS, "sentence"])
    has_spans = any(re.match(r"\[\s*[\[({]", cell) for cell in tag_cells)

    def parse_row(row: list[str]) -> Record:
        values: Record = dict(zip(names, row, strict=False))
        for index, (name, cell) in enumerate(zip(names, map(str.strip, row), strict=False)):
            if LIST_CELL.fullmatch(cell) and not (has_spans and name == "text"):
                values[name] = _parse_list(cell)
            elif not has_spans and index in (tag_column, token_column):
                values[name] = _split_tags(cell) if index == tag_column else cell.split()
        return values

    rows = read_delimited(file.iter_lines(), delimiter, multiline=True, strip=False)
    records = (
        JsonRecord(n, text, parse_row(row)) for n, text, row in rows if n > header_line and any(row)
    )
    head = list(islice(records, SNIFFED_LINES))
    return RecordStream([record.fields for record in head], chain(head, records))
