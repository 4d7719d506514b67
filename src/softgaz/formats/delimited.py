"""Delimited text, as spreadsheets save it: its delimiter, its header and its cells."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from softgaz.formats.files import MAX_WHOLE_FILE_CHARACTERS
from softgaz.storage.schema import Record

TRIPLE_BAR = "|||"  # the delimiter of the paper's tools
DELIMITERS = (TRIPLE_BAR, "\t", ";", ",", "|")
ASCII_WHITESPACE = " \t\r\n\f\v"
MAX_HEADER_LINE = 10  # a title may precede the header
SNIFFED_LINES = 200

type DelimitedRow = tuple[int, str, list[str]]  # the line number, the line and its cells


def _are_separate_rows(lines: Sequence[str], cells: Sequence[str], delimiter: str) -> bool:
    """Return whether the `lines` between two stray quotes are rows, and not one multiline cell.

    Prose also has commas, so unless the delimiter is a tab, each row must start with an id.
    """
    rows = [line.split(delimiter) for line in lines if line.strip()]
    if delimiter == "\t":
        return all(len(row) == len(cells) > 1 for row in rows)
    has_ids = all(len(row[0].split()) == 1 and re.search(r"\d", row[0]) for row in rows)
    return has_ids and all(len(row) >= len(cells) > 1 for row in rows)


def read_delimited(
    lines: Iterable[str], delimiter: str, *, multiline: bool = False, strip: bool = True
) -> Iterator[DelimitedRow]:
    """Parse `lines`. Spreadsheets quote cells but other programs do not, so a stray quote stays."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_WHOLE_FILE_CHARACTERS))
    numbered_lines, pushed_back = enumerate(lines, 1), deque[tuple[int, str]]()
    lookahead: list[tuple[int, str]] = []

    def read_line() -> tuple[int, str] | None:
        return pushed_back.popleft() if pushed_back else next(numbered_lines, None)

    def iter_record_lines(first_line: str) -> Iterator[str]:
        yield first_line
        while multiline and (numbered_line := read_line()):
            lookahead.append(numbered_line)
            yield numbered_line[1]

    options: Record = {"delimiter": delimiter, "strict": True, "skipinitialspace": strip}
    for number, line in iter(read_line, None):
        cells = None
        if '"' in line and delimiter != TRIPLE_BAR:
            with suppress(csv.Error):
                cells = next(csv.reader(iter_record_lines(line), **options))
            record_lines = [line, *dict(lookahead).values()]
            if not cells or (lookahead and _are_separate_rows(record_lines, cells, delimiter)):
                cells = None
                pushed_back.extendleft(reversed(lookahead))
            lookahead.clear()
        content = line.rstrip("\r\n")
        cells = cells or content.split(delimiter)
        yield number, content, [cell.strip(ASCII_WHITESPACE) for cell in cells] if strip else cells


def split_cells(line: str, delimiter: str) -> list[str]:
    """Return the cells of one `line`."""
    return next(read_delimited([line], delimiter))[2]


def strip_trailing_cells(cells: list[str]) -> list[str]:
    """Remove the empty cells from the end of `cells`, and return it."""
    while cells and not cells[-1]:
        cells.pop()
    return cells


def detect_delimiter(sample: Sequence[str], *, multiline: bool = False) -> str | None:
    """Return the delimiter that gives the most rows of `sample` the same number of cells."""
    lines = sample[:SNIFFED_LINES]

    def measure_regularity(delimiter: str) -> float:
        rows = read_delimited(lines, delimiter, multiline=multiline)
        widths = Counter(len(cells) for _, _, cells in rows if any(cells))
        return max((widths[w] for w in widths if w > 1), default=0) / max(widths.total(), 1)

    present = (delimiter for delimiter in DELIMITERS if any(delimiter in line for line in lines))
    return max(present, key=measure_regularity, default=None)


def normalize_column_name(cell: object) -> str:
    """Return a header `cell`, or an option's value, in snake case."""
    return "_".join(re.findall(r"[^\W_]+", str(cell).lower()))


def find_column(names: Sequence[str], candidates: Iterable[str]) -> int | None:
    """Return the index in `names` of the first of `candidates` that it has."""
    return next((names.index(name) for name in candidates if name in names), None)


def find_header(
    rows: Iterable[DelimitedRow], is_header: Callable[[list[str]], bool]
) -> tuple[int, list[str]] | None:
    """Return the header's line number and its normalized column names."""
    for number, _, cells in islice(rows, MAX_HEADER_LINE):
        if is_header(names := list(map(normalize_column_name, cells))):
            return number, names
    return None


def is_repeated_header(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Return whether `cells` repeat the header, as they do in concatenated files."""
    is_possible = len(cells) == len(names) and normalize_column_name(cells[0]) == names[0]
    return is_possible and list(map(normalize_column_name, cells)) == names
