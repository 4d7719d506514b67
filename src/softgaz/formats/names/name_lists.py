"""Name lists: typed names that override a model's predictions."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path

from softgaz.corpus import OUTSIDE_TAGS
from softgaz.entities import Link
from softgaz.formats.delimited import find_column
from softgaz.formats.file_discovery import expand_archive
from softgaz.formats.names.edited_tables import EntryFinder, is_entity_table, read_corrections
from softgaz.formats.names.name_tables import (
    HEADERS_BY_ROLE,
    ColumnRoles,
    NameTable,
    parse_entity_type,
)
from softgaz.formats.names.pairs import MAX_PAIR_ROWS, check_pair_table, detect_pair_roles
from softgaz.inference.overrides import BLOCKED_TYPE, NameList, NameListEntry
from softgaz.kb.entities import make_title_id
from softgaz.linking.corrections import Corrections
from softgaz.utils.errors import InputError, quote_excerpt
from softgaz.utils.log import logger


def _detect_roles(table: NameTable, columns: Sequence[str]) -> ColumnRoles:
    """Only a column that is declared as `english` or `id` sets the link."""
    if columns or table.has_bars:
        return detect_pair_roles(table, columns=columns)
    roles, text_columns = table.detect_roles()
    is_uppercase = all(map(str.isupper, table.sample_column(1)))
    if not table.headers and is_uppercase and (table.width == 2 or "type" not in roles):
        roles = {"name": 0, "type": 1}
    else:
        if (
            "name" not in roles
            and text_columns
            and ("english" not in roles or len(text_columns) == 1)
        ):
            roles["name"] = text_columns[0]
        if {"name", "english"}.isdisjoint(roles):
            raise table.make_ambiguity_error(roles, ("name", 0))
        if find_column(table.headers, HEADERS_BY_ROLE["id"]) is None:
            roles.pop("id", None)
    if (url_column := find_column(table.headers, ["url"])) is not None:
        roles["url"] = url_column
    if not table.headers and table.width > len(roles):
        logger.info(f"{table.path}: reading only names and types. For links, add --columns")
    return roles


def _iter_entries(table: NameTable, columns: Sequence[str]) -> Iterator[NameListEntry]:
    check_pair_table(table, allow_outside_type=True)
    for row in table.iter_rows(_detect_roles(table, columns), MAX_PAIR_ROWS):
        if not (name := row.name or row.english):
            continue
        entity_type = (
            BLOCKED_TYPE if row.type.upper() in OUTSIDE_TAGS else parse_entity_type(row.type)
        )
        if not entity_type:
            advice = "Expected rows of `name, type`."
            raise InputError(
                f"{table.path}:{row.line}: {quote_excerpt(name)} has no type. {advice}"
            )
        url = next((c for c in (row.url, row.id) if c.startswith(("https://", "http://"))), None)
        english = row.english or name
        link = Link(row.id or make_title_id(english), english, entity_type, 1.0, url)
        yield NameListEntry(name, entity_type, link if row.id or row.english else None)


def _parse_mapping(names: Mapping[str, str]) -> Iterator[NameListEntry]:
    for name, cell in names.items():
        if not (isinstance(name, str) and isinstance(cell, str) and name.strip() and cell.strip()):
            raise InputError(f"names has {name!r}: {cell!r}; expected a name and its type")
        yield NameListEntry(name, parse_entity_type(cell) or BLOCKED_TYPE, None)


def load_names(
    names: str | PathLike[str] | Mapping[str, str],
    encoding: str,
    columns: Sequence[str],
    model_types: Sequence[str],
    find_entry: EntryFinder,
) -> NameList:
    """Read types by name, or a file or archive of lists and edited entity tables."""
    if isinstance(names, Mapping):
        return NameList(_parse_mapping(names), "names", model_types)
    if not isinstance(names, str | PathLike):
        raise InputError(f"names is a {type(names).__name__}; expected a path or a dictionary")
    entries, corrections = list[NameListEntry](), Corrections()
    for file in expand_archive(Path(names)):
        if is_entity_table(table := NameTable(file, encoding)) and not columns:
            corrections |= (edits := read_corrections(table, find_entry))
            logger.info(f"{file}: {len(edits.edits):,} edited row(s)")
        else:
            entries += _iter_entries(table, columns)
    return NameList(entries, names, model_types, corrections)
