"""CoNLL and similar formats: one token per line, in columns without a header."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise, takewhile

from softgaz.formats.corpora.tags import NEARLY_ALL, TYPE_NAME, TagColumn, is_tag
from softgaz.formats.corpora.token_table import (
    SENTENCE_BREAK,
    NonTokenLine,
    TableLine,
    TokenRow,
    TokenTable,
    resolve_column,
)
from softgaz.formats.delimited import (
    ASCII_WHITESPACE,
    SNIFFED_LINES,
    split_cells,
    strip_trailing_cells,
)
from softgaz.formats.files import TextFile
from softgaz.formats.options import ReaderOptions

METADATA_COMMENT = re.compile(r"#++ *+[^\s=]++( [^\s=]++)? *+= ")
TOKEN_INDEX = re.compile(r"\d+(?:[-.]\d+)?")
LANGUAGE_PREFIX = re.compile(r"[a-z][a-z-]{1,11}:(?=.)")  # on WikiANN's tokens
SPREADSHEET_QUOTED = re.compile(r'"(?=.*(?:""|,).)(?:[^"]|"")++"')
MISC_TAG = re.compile(r"(?:^|\|)(?:name|ner?|entity)=([^|]+)", re.IGNORECASE)
NAMETAG_ENTITY = re.compile(r"(\w+?)_(\d+)(?:-\w+)*")  # the outer entity comes first
WHITESPACE_TOKEN_ROW = re.compile(r" +[ \t]\S+\s*")  # as Thai corpora have between phrases
CONLLU_WIDTH, CONLLU_MISC_COLUMN = 10, 9
TOKEN_AND_TAG_WIDTH = 2
MAX_ANALYZED_COLUMNS = 50
MIN_GROUP_ID_ROWS = 6
MAX_TERMINATOR_LENGTH = 2  # characters
BOM = "\ufeff"  # occurs inside concatenated files

type _LineSplitter = Callable[[str], list[str]]


def _unquote_cell(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if SPREADSHEET_QUOTED.fullmatch(cell) else cell


def _split_on_blanks(line: str) -> list[str]:
    """Tabs separate the cells if `line` has any, so that a token may contain a space."""
    by_tab = [cell for part in line.split("\t") if (cell := part.strip(ASCII_WHITESPACE))]
    if len(by_tab) != 1:
        return list(map(_unquote_cell, by_tab)) if '"' in line else by_tab
    by_space = [cell for cell in by_tab[0].split(" ") if cell]
    has_tab = "\t" in line.lstrip(ASCII_WHITESPACE)
    return by_tab if has_tab and not (is_tag(by_space[-1]) or by_space[-1].isupper()) else by_space


def _split_on_delimiter(delimiter: str, line: str) -> list[str]:
    return strip_trailing_cells(split_cells(line, delimiter))


def _filter_common_width(rows: Sequence[list[str]], min_width: int) -> list[list[str]]:
    counts = Counter(len(cells) for cells in rows if len(cells) >= min_width)
    width = max(counts, key=lambda width: (counts[width], width), default=0)
    return [cells for cells in rows if len(cells) == width > 0]


def _detect_splitter(lines: Sequence[str]) -> _LineSplitter:
    """Return the splitter under which the most `lines` have a tag."""

    def count_tagged_rows(split: _LineSplitter) -> int:
        rows = _filter_common_width(list(map(split, lines)), TOKEN_AND_TAG_WIDTH)
        return sum(
            any(is_tag(cell) and TYPE_NAME.fullmatch(cell) for cell in row[1:]) for row in rows
        )

    delimiters = [delimiter for delimiter in "\t,;|" if any(delimiter in line for line in lines)]
    splitters: list[_LineSplitter] = [partial(_split_on_delimiter, d) for d in delimiters]
    return max([_split_on_blanks, *splitters], key=count_tagged_rows)


def _holds_indices(column: Sequence[str]) -> bool:
    return sum(TOKEN_INDEX.fullmatch(cell) is not None for cell in column) >= NEARLY_ALL * len(
        column
    )


def _holds_group_ids(column: Sequence[str]) -> bool:
    """Return whether `column` identifies sentences or documents: it repeats for many rows."""
    return len(column) >= MIN_GROUP_ID_ROWS and 2 * sum(a == b for a, b in pairwise(column)) > len(
        column
    )


def _detect_token_column(columns: Sequence[Sequence[str]], tags: Sequence[TagColumn]) -> int:
    """Return the first column without ids or tags. It is the last only if the tags come first."""
    for index, column in enumerate(columns):
        holds_ids = len(columns) > TOKEN_AND_TAG_WIDTH and (
            _holds_indices(column) or _holds_group_ids(column)
        )
        if not holds_ids and not tags[index].is_unmistakable:
            return index if index < len(columns) - 1 or tags[0].is_unmistakable else 0
    return 0


def _is_conllu(rows: Sequence[list[str]]) -> bool:
    is_wide = bool(rows) and len(rows[0]) >= CONLLU_WIDTH
    return (
        is_wide and all(TOKEN_INDEX.fullmatch(r[0]) for r in rows) and any("_" in r for r in rows)
    )


def _extract_misc_tag(cells: list[str]) -> list[str]:
    """CoNLL-U has the tag among the attributes of its MISC column."""
    if not is_tag(misc := cells[CONLLU_MISC_COLUMN]):
        cells[CONLLU_MISC_COLUMN] = match[1] if (match := MISC_TAG.search(misc)) else "O"
    return cells


def _detect_language_prefix(tokens: Sequence[str]) -> str:
    prefixes = {match[0] if (match := LANGUAGE_PREFIX.match(token)) else "" for token in tokens}
    return prefixes.pop() if len(prefixes) == 1 < len(tokens) else ""


def _is_untagged_corpus(sample: Sequence[str]) -> bool:
    """Without tags, only punctuation on separate lines distinguishes a corpus from a word list."""
    lines = [line.strip() for line in sample if not line.startswith("# ")]
    if any(len(line.split()) > 1 for line in lines):
        return False
    last_tokens = [line for line, following in pairwise([*lines, ""]) if line and not following]
    terminated = sum(len(t) <= MAX_TERMINATOR_LENGTH and not t.isalnum() for t in last_tokens)
    return 2 * terminated > len(last_tokens) and len(last_tokens) < sum(map(bool, lines))


class _ConllParser:
    """Parses rows by the layout that a file's sample shows."""

    def __init__(self, file: TextFile, options: ReaderOptions, min_width: int) -> None:
        lines = [s for s in file.sample if s.strip() and not s.startswith(("#", "-DOCSTART-"))]
        self.split = _detect_splitter(lines[:SNIFFED_LINES])
        rows = _filter_common_width(list(map(self.split, lines)), min_width)
        self.width = len(rows[0]) if rows else min_width
        self.is_conllu = _is_conllu(rows) and "\t" in lines[0]
        self.previous_entity: tuple[str, ...] | None = None  # NameTag's type and number
        rows = list(map(_extract_misc_tag, rows)) if self.is_conllu else rows
        columns = list(zip(*rows, strict=True))[:MAX_ANALYZED_COLUMNS]
        tags = [TagColumn(Counter(column), options.labels) for column in columns]
        self.token_column = 1 if self.is_conllu else _detect_token_column(columns, tags)
        if option := options.token_column:
            self.token_column = resolve_column(
                file.path, "--token-column", option, [""] * self.width
            )
        self.prefix = _detect_language_prefix([row[self.token_column] for row in rows])
        self.tags = {
            cell for column in tags if column.holds_entities for cell in column.tag_by_cell
        }
        # Without blank lines, a sentence ends where the leading id columns change.
        id_columns = list(takewhile(_holds_group_ids, columns[: self.token_column]))
        self.id_count = len(id_columns) if all(map(str.strip, file.sample[1:-1])) else 0
        # Portuguese lines may all start with `O`, and a single line may end in anything.
        has_tags = any(
            c.is_unmistakable and (index or c.positional) for index, c in enumerate(tags)
        )
        is_regular = 2 * len(rows) > len(lines) and (
            len(rows) > 1 or self.width == TOKEN_AND_TAG_WIDTH
        )
        self.is_unambiguous = self.is_conllu or (has_tags and is_regular and self.width > 1)

    def _is_comment(self, line: str, cells: Sequence[str], *, after_comment: bool) -> bool:
        """Classify a `line` that starts with `#`, which may also be a token, as `#Kigali` is."""
        is_metadata = METADATA_COMMENT.match(line) is not None
        if len(cells) == 1:
            is_rule = after_comment and not cells[0].strip("#")
            return is_rule or self.token_column > 0 or (self.width > 1 and is_metadata)
        is_row = len(cells) == self.width and any(is_tag(c) or c in self.tags for c in cells[1:])
        is_note = self.token_column > 0 or is_metadata or not cells[0].split()[0].strip("#")
        return is_note and (not is_row or " = " in line)

    def _convert_nametag(self, cells: list[str]) -> list[str]:
        """`PER_1` continues the previous row's entity if that has the same number."""
        previous = self.previous_entity if cells[0] != "1" else None
        match = NAMETAG_ENTITY.fullmatch(cells[CONLLU_MISC_COLUMN])
        self.previous_entity = match.groups() if match else None
        if match:
            cells[CONLLU_MISC_COLUMN] = f"{'I' if match.groups() == previous else 'B'}-{match[1]}"
        return cells

    def _parse_row(self, number: int, line: str, cells: list[str]) -> TokenRow:
        if self.width == 1:
            cells = [line.strip(ASCII_WHITESPACE + BOM)]
        elif len(cells) == 1:
            return TokenRow(number, line, "", cells, "no tag, or no space between token and tag")
        elif len(cells) != self.width:
            error = f"{len(cells)} columns, where most rows have {self.width}"
            return TokenRow(number, line, "", cells, error)
        token = cells[self.token_column].removeprefix(self.prefix) or cells[self.token_column]
        cells = self._convert_nametag(_extract_misc_tag(cells)) if self.is_conllu else cells
        return TokenRow(number, line, token, cells, "" if token else "no token")

    def parse_lines(self, lines: Iterable[str]) -> Iterator[TableLine]:
        in_comment, group_ids = False, None
        for number, line in enumerate((line.rstrip("\r\n") for line in lines), 1):
            text = line.lstrip(BOM)
            cells = self.split(text) if text.strip() else []
            if not cells or "-DOCSTART-" in cells[: self.token_column + 1]:
                yield NonTokenLine(line, ends_sentence=True)
                continue
            if (
                self.width == TOKEN_AND_TAG_WIDTH
                and WHITESPACE_TOKEN_ROW.fullmatch(text)
                and is_tag(cells[-1])
            ):
                yield NonTokenLine(line, ends_sentence=False)
                continue
            in_comment = text[0] == "#" and self._is_comment(text, cells, after_comment=in_comment)
            is_range = (
                self.is_conllu and not cells[0].isdecimal() and TOKEN_INDEX.fullmatch(cells[0])
            )
            if in_comment or is_range:
                yield NonTokenLine(line, ends_sentence=False)
                continue
            if self.id_count and cells[: self.id_count] != group_ids:
                group_ids = cells[: self.id_count]
                yield SENTENCE_BREAK
            yield self._parse_row(number, line, cells)


def read_conll(file: TextFile, options: ReaderOptions, *, require_tags: bool) -> TokenTable:
    """Parse `file` as CoNLL. Unless `require_tags` is set, it may have only tokens."""
    parser = _ConllParser(file, options, TOKEN_AND_TAG_WIDTH if require_tags else 1)
    lines = parser.parse_lines(file.iter_lines())
    is_unambiguous = parser.is_unambiguous or _is_untagged_corpus(file.sample)
    return TokenTable(file.path, lines, [""] * parser.width, parser.token_column, is_unambiguous)
