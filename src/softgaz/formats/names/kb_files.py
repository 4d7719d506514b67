"""Users' knowledge bases."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from softgaz.formats.delimited import TRIPLE_BAR
from softgaz.formats.files import check_row_count
from softgaz.formats.names.name_tables import ColumnRoles, NameTable, parse_entity_type
from softgaz.formats.names.pairs import KB_FILE_ROLES
from softgaz.kb.entities import KB, KbEntry, normalize_english_title, order_types
from softgaz.text.phonetic import MAX_NAME_LENGTH
from softgaz.utils.errors import InputError, quote_excerpt

MAX_KB_ROWS = 5_000_000
EXPECTED_KB = "Expected `id ||| title ||| type`, or TSV or CSV with `name, type`, such as PER."


def detect_kb_roles(table: NameTable, columns: Sequence[str] = ()) -> ColumnRoles:
    """Return the column roles of a KB `table`."""
    if table.has_bars:
        return KB_FILE_ROLES
    roles, text_columns = table.detect_roles(columns)
    if roles.keys().isdisjoint({"name", "english"}):
        if len(text_columns) != 1:
            guesses = ("name", "type") if "type" not in roles else ("id", "name")
            raise table.make_ambiguity_error(roles, *zip(guesses, text_columns, strict=False))
        roles["name"] = text_columns[0]
    if "type" not in roles:
        if text_columns and text_columns != [roles.get("name")]:
            raise table.make_ambiguity_error(roles, ("type", text_columns[-1]))
        raise InputError(f"{table.path} has no column of types. {EXPECTED_KB}")
    return roles


def _iter_entries(table: NameTable, roles: ColumnRoles) -> Iterator[KbEntry]:
    types: dict[str, str | None] = {}
    for row in table.iter_rows(roles, MAX_KB_ROWS):
        is_malformed = table.has_bars and row.content.count(TRIPLE_BAR) != len(KB_FILE_ROLES) - 1
        if is_malformed or not (row.type or table.headers):
            excerpt = quote_excerpt(row.content)
            raise InputError(f"{table.path}:{row.line}: not a KB entry: {excerpt}. {EXPECTED_KB}")
        if row.type not in types:
            types[row.type] = parse_entity_type(row.type)
            order_types(types.values())  # rejects too many types before the file is read in full
        yield (
            row.id,
            normalize_english_title(row.english or row.name)[:MAX_NAME_LENGTH],
            types[row.type],
        )


def read_kb(path: Path, encoding: str = "utf-8", columns: Sequence[str] = ()) -> KB:
    """Read the KB at `path`."""
    check_row_count(path, MAX_KB_ROWS, "names")
    table = NameTable(path, encoding)
    if not len(kb := KB.from_entries(_iter_entries(table, detect_kb_roles(table, columns)))):
        raise InputError(f"{path} holds no names")
    return kb
