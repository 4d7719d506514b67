"""Files of name pairs: names in some language, each with its English title or its type."""

import re
from collections.abc import Collection, Container, Iterator, Sequence
from pathlib import Path

from softgaz.formats.corpora.tags import is_tag
from softgaz.formats.delimited import TRIPLE_BAR
from softgaz.formats.files import check_row_count
from softgaz.formats.names.name_tables import (
    ColumnRoles,
    NameRow,
    NameTable,
    parse_entity_type,
    parse_standard_type,
)
from softgaz.kb.entities import NamePair, normalize_english_title, normalize_title
from softgaz.text.normalize import normalize_text
from softgaz.text.phonetic import MAX_NAME_LENGTH
from softgaz.utils.errors import InputError, quote_excerpt

MAX_PAIR_ROWS = 1_000_000
CANDIDATE_LIST = re.compile(r"[^|]+ \| *-?[\d.]+(?:e-?\d+)? *(?:\|\||$)")
LINK_FILE_ROLES = {"id": 0, "english": 1, "name": 2, "type": 3}
KB_FILE_ROLES = {"id": 0, "name": 1, "type": 2}
EXPECTED_PAIRS = (
    "Expected `id ||| English title ||| title ||| types`, or TSV or CSV with `name, English name` "
    "or `name, type` on each line."
)


def check_pair_table(table: NameTable, *, allow_outside_type: bool = False) -> None:
    """Reject a `table` that is a corpus, a KB or a candidate list."""
    last_cells, kb_width = [cells[-1] for cells in table.sample], len(KB_FILE_ROLES)
    tags = list(filter(is_tag, last_cells))
    holds_types = all(cell == "null" or parse_standard_type(cell) for cell in last_cells)
    if (
        "O" in tags
        and 2 * len(tags) > len(last_cells)
        and not (allow_outside_type and set(tags) == {"O"})
    ):
        cause = "looks like a corpus, not like pairs"
    elif table.has_bars and table.width == kb_width and holds_types:
        cause = "looks like a KB file, which belongs after --kb"
    elif table.has_bars and table.width < kb_width and any(map(CANDIDATE_LIST.match, last_cells)):
        cause = "is a candidate list, not a link file"
    elif table.width == 1:
        cause = "has one column"
    else:
        return
    raise InputError(f"{table.path} {cause}. {EXPECTED_PAIRS}")


def detect_pair_roles(
    table: NameTable, english_names: Container[str] = (), columns: Sequence[str] = ()
) -> ColumnRoles:
    """Return the column roles. The English column has more `english_names`, or else more ASCII."""
    if table.has_bars:
        return LINK_FILE_ROLES
    roles, text_columns = table.detect_roles(columns)
    has_partner, pair_roles = "english" in roles or "type" in roles, ("name", "english")
    if columns or (has_partner and "name" in roles):
        return roles
    if "name" in roles:  # a header such as `name, Hausa` does not say which is English
        text_columns = sorted([*text_columns, roles.pop("name")])
    if has_partner and len(text_columns) == 1:
        return roles | {"name": text_columns[0]}
    if "english" in roles:
        if text_columns or "type" not in roles:
            raise table.make_ambiguity_error(roles, ("name", min(text_columns, default=0)))
        return roles
    if len(text_columns) != len(pair_roles):
        raise table.make_ambiguity_error(roles, *zip(pair_roles, text_columns or [0], strict=False))

    def count_english(index: int) -> tuple[int, int]:
        names = list(map(normalize_title, table.sample_column(index)))
        return sum(name in english_names for name in names), sum(map(str.isascii, names))

    return roles | dict(zip(pair_roles, sorted(text_columns, key=count_english), strict=True))


def _iter_language_rows(
    table: NameTable, roles: ColumnRoles, languages: Collection[str]
) -> Iterator[NameRow]:
    """A dump has a hundred million rows, so most are skipped before parsing."""
    pattern = re.compile("|".join(rf"{re.escape(table.delimiter + code)}\b" for code in languages))
    numbered = enumerate(table.file.iter_lines(), 1)
    lines = (
        s for n, s in numbered if n <= table.header_line or pattern.search(table.delimiter + s)
    )
    for row in table.iter_rows(roles, MAX_PAIR_ROWS, lines):
        is_selected = row.language in languages or row.language.partition("-")[0] in languages
        if is_selected and len(row.name) <= MAX_NAME_LENGTH:
            yield row


def _iter_pair_rows(
    table: NameTable, roles: ColumnRoles, languages: Collection[str]
) -> Iterator[NameRow]:
    if "language" in roles and languages:
        return _iter_language_rows(table, roles, languages)
    if "language" in roles and len(codes := set(table.sample_column(roles["language"]))) > 1:
        advice = f"Choose one, as in --lang {min(codes)}"
        raise InputError(f"{table.path} has names in several languages. {advice}")
    check_row_count(table.path, MAX_PAIR_ROWS, "rows")
    return table.iter_rows(roles, MAX_PAIR_ROWS)


def _parse_pair(table: NameTable, row: NameRow) -> NamePair | None:
    if table.has_bars:  # every title of a link file counts, and most DBpedia types are ignored
        pair = NamePair(
            normalize_text(row.name), normalize_title(row.english), parse_standard_type(row.type)
        )
        return pair if row.content.count(TRIPLE_BAR) in (2, 3) else None
    count = row.frequency or "1"
    if not (table.headers or row.type or (row.name and row.english)) or not count.isdecimal():
        return None
    name = normalize_text(row.name or row.english)
    english = normalize_english_title(row.english or row.name)
    return NamePair(name, english, parse_entity_type(row.type), int(count))


def read_pairs(
    path: Path,
    encoding: str = "utf-8",
    english_names: Container[str] = (),
    columns: Sequence[str] = (),
    languages: Collection[str] = (),
) -> list[NamePair]:
    """Read the name pairs at `path`. If it has a language column, only `languages` are read."""
    table, pairs = NameTable(path, encoding), []
    check_pair_table(table)
    for row in _iter_pair_rows(table, detect_pair_roles(table, english_names, columns), languages):
        if (pair := _parse_pair(table, row)) is None:
            raise InputError(
                f"{path}:{row.line}: not a pair: {quote_excerpt(row.content)}. {EXPECTED_PAIRS}"
            )
        if max(len(row.name), len(row.english)) > MAX_NAME_LENGTH:
            raise InputError(
                f"{path}:{row.line}: a name is longer than {MAX_NAME_LENGTH} characters"
            )
        if pair.title and pair.english:
            pairs.append(pair)
    if not pairs:
        scope = " in this language" if languages else ""
        raise InputError(f"{path} holds no pairs{scope}. {EXPECTED_PAIRS}")
    return pairs
