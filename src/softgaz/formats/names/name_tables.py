"""Detecting the role of each column in a table of name pairs, typed names or KB entries."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import NamedTuple

from softgaz.corpus import OUTSIDE_TAGS, TYPE_ALIASES
from softgaz.formats.corpora.tags import COMMON_TYPES
from softgaz.formats.delimited import (
    MAX_HEADER_LINE,
    TRIPLE_BAR,
    DelimitedRow,
    detect_delimiter,
    find_column,
    find_header,
    is_repeated_header,
    read_delimited,
    strip_trailing_cells,
)
from softgaz.formats.files import TextFile, make_limit_error
from softgaz.utils.errors import AmbiguousFormatError, InputError, quote_excerpt

COLUMN_ROLES = ("name", "english", "type", "count", "id", "language", "url")
HEADERS_BY_ROLE = {
    "english": ("english", "en", "eng", "english_name", "english_title", "name_en", "label_en"),
    "type": ("type", "entity_type", "category", "class", "tag", "ner"),
    "count": ("count", "frequency", "freq"),
    "id": ("id", "qid", "wikidata_id", "item"),
    "language": ("language", "lang"),
    "name": ("name", "title", "label"),
}
HEADER_WORDS = {*chain.from_iterable(HEADERS_BY_ROLE.values()), "source", "target", "entity"}
ID_CELL = re.compile(r"Q?\d+|https?://\S+")
TAG_PREFIX = re.compile(r"^[BI][-_](?=\w\w)")

type ColumnRoles = dict[str, int]


class NameRow(NamedTuple):
    """A row's cells by their roles. A role that the table lacks is empty."""

    line: int
    content: str
    name: str
    english: str
    type: str
    frequency: str
    id: str
    language: str
    url: str


def parse_standard_type(cell: str) -> str | None:
    """Return PER, LOC or ORG for one of their aliases, or for a `|`-separated DBpedia list."""
    names = TAG_PREFIX.sub("", cell.upper()).rstrip(".").split("|")
    return next((TYPE_ALIASES[name] for name in names if name in TYPE_ALIASES), None)


def parse_entity_type(cell: str) -> str | None:
    """Return a standard or a custom type. As in a corpus, `O` and `Other` mean no type."""
    if cell.upper() in ("", "NULL", *OUTSIDE_TAGS):
        return None
    return parse_standard_type(cell) or TAG_PREFIX.sub("", " ".join(cell.upper().split()))


def _is_header(names: list[str]) -> bool:
    has_header_word = sum(map(bool, names)) > 1 and not HEADER_WORDS.isdisjoint(names)
    return has_header_word and not any(map(parse_standard_type, names))


def _holds_types(cells: Sequence[str]) -> bool:
    common_types = ("NULL", *COMMON_TYPES, *OUTSIDE_TAGS)
    known = {cell for cell in cells if parse_standard_type(cell) or cell.upper() in common_types}
    plausible_count = sum(cell in known or cell.isupper() for cell in cells)
    return 2 * plausible_count > len(cells) and (bool(known) or 2 * len(set(cells)) <= len(cells))


class NameTable:
    """The rows of the file at `path`, without blank rows, comments, the header and its title."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self.file = path, TextFile(path, encoding)
        self.delimiter = detect_delimiter(self.file.sample, multiline=True) or "\t"
        self.has_bars, self.header_line, self.headers = self.delimiter == TRIPLE_BAR, 0, list[str]()
        rows = list(self._parse_lines(self.file.sample))
        wide_rows = (row for row in rows[:MAX_HEADER_LINE] if sum(map(bool, row[2])) > 1)
        if not self.has_bars and (header := find_header(islice(wide_rows, 1), _is_header)):
            self.header_line, self.headers = header
        self.sample = [cells for number, _, cells in rows if number > self.header_line]
        if not self.sample:
            raise InputError(f"{path} is empty: it holds no names")
        self.width = max(len(self.headers), Counter(map(len, self.sample)).most_common(1)[0][0])

    @property
    def declares_english(self) -> bool:
        """Whether the format or the header says which column is English."""
        return self.has_bars or find_column(self.headers, HEADERS_BY_ROLE["english"]) is not None

    def _parse_lines(self, lines: Iterable[str]) -> Iterator[DelimitedRow]:
        for number, line, cells in read_delimited(lines, self.delimiter, multiline=True):
            is_data = number > self.header_line and not line.startswith(("# ", "sep="))
            if (
                is_data
                and strip_trailing_cells(cells)
                and not is_repeated_header(cells, self.headers)
            ):
                yield number, line, cells

    def sample_column(self, index: int) -> list[str]:
        """Return the nonempty cells of column `index` in the first rows."""
        return [cells[index] for cells in self.sample if any(cells[index : index + 1])]

    def _infer_role(self, index: int) -> str:
        cells = self.sample_column(index)
        if cells and all(map(ID_CELL.fullmatch, cells)):
            return "count" if index > 1 and all(map(str.isdecimal, cells)) else "id"
        return "type" if cells and _holds_types(cells) else ""

    def detect_roles(self, columns: Sequence[str] = ()) -> tuple[ColumnRoles, list[int]]:
        """Return the roles that are clear or are given in `columns`, and the other text columns."""
        if columns:
            if not {*COLUMN_ROLES, "skip"}.issuperset(columns) or {"name", "english"}.isdisjoint(
                columns
            ):
                choices = f"{', '.join(COLUMN_ROLES)}, skip"
                raise InputError(
                    f"--columns takes a role for each column, one of them `name`, from: {choices}"
                )
            return {role: index for index, role in enumerate(columns) if role != "skip"}, []
        indices = {
            role: find_column(self.headers, names) for role, names in HEADERS_BY_ROLE.items()
        }
        roles, text_columns = {role: i for role, i in indices.items() if i is not None}, []
        if "name" in roles and self._infer_role(roles["name"]) == "type":  # `label` may be either
            roles.setdefault("type", roles.pop("name"))
        for index in range(max(self.width, *map(len, self.sample))):
            if index in roles.values():
                continue
            if role := self._infer_role(index):
                roles.setdefault(role, index)
            elif len(self.sample_column(index)) > (len(self.sample) / 2 if index > 1 else 0):
                text_columns.append(index)
        return roles, text_columns

    def make_ambiguity_error(
        self, roles: ColumnRoles, *guesses: tuple[str, int]
    ) -> AmbiguousFormatError:
        """Return the error that proposes `--columns` from `roles` and `guesses`."""
        by_index = {index: role for role, index in (*roles.items(), *guesses)}
        columns = ",".join(by_index.get(index, "skip") for index in range(self.width))
        advice = f"Name their roles, as in --columns {columns}"
        return AmbiguousFormatError(
            f"{self.path}: it is not clear what each column holds. {advice}"
        )

    def iter_records(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield each row's line number, and its cells by their headers."""
        for number, _, cells in self._parse_lines(self.file.iter_lines()):
            yield number, dict(zip(self.headers, chain(cells, repeat("")), strict=False))

    def iter_rows(
        self, roles: ColumnRoles, max_count: int, lines: Iterable[str] | None = None
    ) -> Iterator[NameRow]:
        """Yield up to `max_count` rows of the file, or of `lines` if they are given."""
        width = max(self.width, max(roles.values()) + 1)
        indices = [roles.get(r, -1) for r in COLUMN_ROLES]
        rows = self._parse_lines(self.file.iter_lines() if lines is None else lines)
        for count, (number, line, cells) in enumerate(rows):
            if count == max_count:
                raise make_limit_error(self.path, max_count, "rows")
            if len(cells) > width and (self.headers or self.delimiter == ","):
                advice = "Put a name with a comma in quotes."
                raise InputError(
                    f"{self.path}:{number}: too many cells: {quote_excerpt(line)}. {advice}"
                )
            cells += [""] * width
            yield NameRow(number, line, *[cells[index] for index in indices])
