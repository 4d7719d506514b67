"""CSV that spreadsheets open correctly and safely."""

import csv
import io
import re
from collections.abc import Iterable

FORMULA_START = re.compile(r"\s*[=+@-]|[\t\r]")


def escape_cell(text: str) -> str:
    """Put an apostrophe before `text` if it would be evaluated as a formula."""
    return f"'{text}" if FORMULA_START.match(text) else text


def unescape_cell(text: str) -> str:
    """Reverse `escape_cell`."""
    return text[1:] if text.startswith("'") and FORMULA_START.match(text, 1) else text


def format_csv_row(cells: Iterable[object]) -> str:
    """Return one row, with its text escaped."""
    escaped = (escape_cell(cell) if isinstance(cell, str) else cell for cell in cells)
    csv.writer(stream := io.StringIO()).writerow(escaped)
    return stream.getvalue()


def format_csv_header(names: Iterable[str]) -> str:
    """Return the header row, after the byte order mark by which Excel recognizes UTF-8."""
    return "\ufeff" + format_csv_row(names)
