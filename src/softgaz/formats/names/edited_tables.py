"""Reading an entity table that the user has edited."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from softgaz.corpus import OUTSIDE_TAGS
from softgaz.entities import Link
from softgaz.formats.names.name_tables import NameTable, parse_entity_type
from softgaz.formats.output.spreadsheet import unescape_cell
from softgaz.linking.corrections import (
    EDITED_CHECKSUM,
    LINK_COLUMNS,
    Corrections,
    RowEdit,
    list_edited_columns,
)
from softgaz.linking.variants import ResolvedName, make_entity_key
from softgaz.storage.schema import Record
from softgaz.utils.errors import InputError, quote_excerpt

REQUIRED_COLUMNS = ("name", "type", "keys", "checksum")
REFERENCE_COLUMNS = ("url", "id", "wikidata_id")
NON_ENTITY_TYPES = {*OUTSIDE_TAGS, "0", "NONE", "NOT AN ENTITY"}
MAX_COORDINATES = {"latitude": 90, "longitude": 180}

type EntryFinder = Callable[[str], Link | None]
type _Row = dict[str, str]


def is_entity_table(table: NameTable) -> bool:
    """Return whether `softgaz entities` wrote `table`."""
    return {"variants", "keys"} <= set(table.headers) or "checksum" in table.headers


def _split_list(cell: str) -> list[str]:
    return [item.strip() for item in cell.split("; ") if item.strip()]


def _parse_coordinate(column: str, cell: str) -> float | None:
    with suppress(ValueError):
        if not cell or abs(value := float(cell.replace(",", "."))) <= MAX_COORDINATES[column]:
            return value if cell else None
    raise InputError(f"its {column} is {quote_excerpt(cell)}; expected degrees, as in 9.0765")


def _parse_link(row: _Row, edited: list[str], find_entry: EntryFinder) -> Record:
    """An edited reference to an entry of the KB brings that entry's name and other columns."""
    fields: Record = {column: row.get(column) or None for column in ("name", *LINK_COLUMNS)}
    fields |= {name: _parse_coordinate(name, row.get(name, "")) for name in MAX_COORDINATES}
    if "country" in edited and (country := fields["country"]):
        if not re.fullmatch("[A-Za-z]{2}", country):
            raise InputError(f"its country is {quote_excerpt(country)}; expected a code such as NG")
        fields["country"] = country.upper()
    if fields["url"] and not fields["url"].startswith(("https://", "http://")):
        raise InputError(f"its url is {quote_excerpt(fields['url'])}; expected one with https://")
    references = [row[column] for column in REFERENCE_COLUMNS if column in edited]
    unedited = fields.keys() - edited
    if entry := next(filter(None, map(find_entry, filter(None, references))), None):
        kept = {
            column: fields[column]
            for column in edited
            if column not in REFERENCE_COLUMNS and column in fields
        }
        return {column: getattr(entry, column) for column in fields} | kept
    if references and (not any(references) or "url" in edited):  # unlinked, or another page
        return fields | dict.fromkeys(unedited - {"name"})
    return fields


def _parse_edit(row: _Row, find_entry: EntryFinder) -> RowEdit | None:
    """Return None if `row` is as it was written. A row without a checksum is new."""
    edited = list_edited_columns(row) if row["checksum"] else [c for c in row if row[c]]
    if not (edited or row.get("merge_into") or row["checksum"].startswith(EDITED_CHECKSUM)):
        return None
    if fixed := [c for c in ("variants", "key", "keys") if c in edited and row["checksum"]]:
        raise InputError(f"`{fixed[0]}` cannot be edited. To join two rows, fill in `merge_into`")
    if not row["checksum"]:
        raise InputError("it has no checksum. To tag a new name, put it in a plain name list")
    if not (row["name"] and row["type"]):
        raise InputError("its name or type is empty. For a name that is no entity, set the type O")
    keys, variants = _split_list(row["keys"]), _split_list(row.get("variants", ""))
    fields = _parse_link(row, edited, find_entry)
    if row["type"].upper() in NON_ENTITY_TYPES:
        return RowEdit(keys, variants, "", fields | {"type": ""})
    edit = RowEdit(keys, variants, keys[0], fields | {"type": parse_entity_type(row["type"])})
    if set(REFERENCE_COLUMNS).isdisjoint(edited):
        return edit
    name = ResolvedName(fields["name"], edit.fields["type"], edit.make_link())
    return edit._replace(key=make_entity_key(name))


class _EditReader:
    def __init__(self, table: NameTable, find_entry: EntryFinder) -> None:
        self.find_entry, self.errors = find_entry, list[str]()
        self.rows = {
            line: dict.fromkeys(REQUIRED_COLUMNS, "")
            | {k: unescape_cell(v) for k, v in cells.items()}
            for line, cells in table.iter_records()
        }
        self.lines_by_reference: dict[str, dict[str, int]] = {}  # and then by the row's keys
        for line, row in self.rows.items():
            references = [row["name"], *_split_list(row["keys"])] if row["keys"] else []
            for reference in references * (not row.get("merge_into")) or references[1:]:
                self.lines_by_reference.setdefault(reference.casefold(), {}).setdefault(
                    row["keys"], line
                )

    def _find_target(self, line: int) -> int | None:
        """A row also merges into the one other row whose name it has been given."""
        row = self.rows[line]
        is_renamed = row["checksum"] and "name" in list_edited_columns(row)
        reference = row.get("merge_into") or (row["name"] if is_renamed else "")
        lines = [
            other
            for keys, other in self.lines_by_reference.get(reference.casefold(), {}).items()
            if keys != row["keys"]
        ]
        if not row.get("merge_into"):
            lines = [
                other
                for other in lines
                if other < line or "name" not in list_edited_columns(self.rows[other])
            ]
            return lines[0] if len(lines) == 1 else None
        if len(lines) != 1:
            advice = "several rows. Give a key instead" if lines else "no other row"
            raise InputError(f"`merge_into` is {quote_excerpt(reference)}, which names {advice}")
        return lines[0]

    def _read_edit(self, line: int) -> RowEdit | None:
        edit, visited = _parse_edit(self.rows[line], self.find_entry), [line]
        while edit and edit.key and (target := self._find_target(visited[-1])):
            if target in visited:
                raise InputError("`merge_into` leads back to this row")
            visited.append(target)
        if not (edit and visited[1:]):
            return edit
        row = self.rows[visited[-1]]
        forced = row | {"checksum": EDITED_CHECKSUM + "-" + row["checksum"].partition("-")[2]}
        merged = _parse_edit(forced, self.find_entry)
        return merged and merged._replace(keys=edit.keys, variants=edit.variants)

    def iter_edits(self) -> Iterator[tuple[Mapping[str, str], RowEdit | None]]:
        for line, row in self.rows.items():
            try:
                yield row, self._read_edit(line)
            except InputError as error:
                self.errors.append(f"{line}: {quote_excerpt(row['name'])}: {error}")


def read_corrections(table: NameTable, find_entry: EntryFinder) -> Corrections:
    """Return the edits in `table`, or raise an error that names each one that cannot be applied."""
    if missing := [column for column in REQUIRED_COLUMNS if column not in table.headers]:
        raise InputError(f"{table.path} lacks the column `{missing[0]}`, which corrections need")
    reader = _EditReader(table, find_entry)
    pairs = list(reader.iter_edits())
    if reader.errors:
        lines = "".join(f"\n{table.path}:{error}" for error in reader.errors)
        raise InputError(f"{len(reader.errors):,} edit(s) cannot be applied:{lines}")
    other_keys = (key for row, edit in pairs if not edit for key in _split_list(row["keys"]))
    return Corrections([edit for _, edit in pairs if edit], frozenset(other_keys))
