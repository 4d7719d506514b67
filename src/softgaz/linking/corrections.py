"""A user's edits to rows of the entity table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

from softgaz.entities import Entity, Link
from softgaz.linking.variants import NameWords, normalize_name_words
from softgaz.storage.schema import Record

LINK_COLUMNS = ("url", "id", "wikidata_id", "country", "latitude", "longitude")
CHECKED_COLUMNS = ("name", "type", *LINK_COLUMNS, "variants", "key", "keys")
EDITED_CHECKSUM = "edited"  # of a row that has had a correction, which must be applied again
CELL_CHECKSUM_LENGTH, CHECKED_CELL_CHARACTERS = 4, 30_000


def _hash_cell(value: object) -> str:
    """A spreadsheet may trim spaces and zeros, and keep or drop the apostrophe of a formula."""
    text = "; ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    text = " ".join(text.lstrip("'")[:CHECKED_CELL_CHARACTERS].split())
    if text.lstrip("-").replace(".", "", 1).replace(",", "", 1).isdecimal():
        text = repr(float(text.replace(",", ".")))
    return f"{crc32(text.encode(errors='replace')):08x}"[:CELL_CHECKSUM_LENGTH]


def compute_row_checksum(row: Mapping[str, object], *, is_edited: bool = False) -> str:
    """Return a code that shows which cells of `row` change. Its first letter keeps it text."""
    cells = (_hash_cell(row.get(column)) for column in CHECKED_COLUMNS)
    return f"{EDITED_CHECKSUM if is_edited else 'row'}-{''.join(cells)}"


def list_edited_columns(row: Mapping[str, str]) -> list[str]:
    """Return the columns of `row` that differ from its `checksum`."""
    code = row["checksum"].partition("-")[2]
    starts = range(0, len(code), CELL_CHECKSUM_LENGTH)
    return [
        column
        for column, start in zip(CHECKED_COLUMNS, starts, strict=False)
        if column in row and _hash_cell(row[column]) != code[start : start + CELL_CHECKSUM_LENGTH]
    ]


class RowEdit(NamedTuple):
    """What the mentions with `keys` become. An empty `key` says that they are no entity."""

    keys: Sequence[str]
    variants: Sequence[str]
    key: str
    fields: Record  # the name, the type and `LINK_COLUMNS`

    def make_link(self) -> Link | None:
        """Return the link, if the row has an id or an address."""
        values = {column: self.fields[column] for column in LINK_COLUMNS}
        values["id"] = values["id"] or values["wikidata_id"] or values["url"]
        name, entity_type = self.fields["name"], self.fields["type"]
        return Link(name=name, type=entity_type, score=1.0, **values) if values["id"] else None


@dataclass(frozen=True)
class Corrections:
    """Later `edits` take precedence. `other_keys` are those of the rows that were not edited."""

    edits: Sequence[RowEdit] = ()
    other_keys: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.edits)

    def __or__(self, other: Corrections) -> Corrections:
        return Corrections([*self.edits, *other.edits], other.other_keys)

    @cached_property
    def _by_key(self) -> dict[str, RowEdit]:
        return {key: edit for edit in self.edits for key in edit.keys}

    @cached_property
    def _by_name(self) -> dict[NameWords, RowEdit]:
        """A surname alone may be anyone's, so a single word counts only for a row of one word."""
        by_name: dict[NameWords, RowEdit] = {}
        for edit in self.edits:
            names = list(map(normalize_name_words, edit.variants))
            is_full_name = edit.fields["type"] == "PER" and any(name[1:] for name in names)
            by_name |= {name: edit for name in names if name[1:] or not is_full_name}
        return by_name

    def find_edit(
        self, keys: Sequence[str], names: Iterable[str], link: Link | None
    ) -> RowEdit | None:
        """Return the edit of one of `keys`. A new, unlinked key is found by its `names`."""
        edit = next(filter(None, map(self._by_key.get, keys)), None)
        if edit or link or not self.other_keys.isdisjoint(keys):
            return edit
        return next(filter(None, (self._by_name.get(normalize_name_words(n)) for n in names)), None)

    def correct_entities(self, entities: Iterable[Entity]) -> list[Entity]:
        """Return the linked `entities` after the edits, without those that are no entity."""
        corrected = []
        for e in entities:
            if not (edit := self.find_edit([e.key or ""], [e.full_name or e.text], e.link)):
                corrected.append(e)
            elif edit.key:
                link, name = edit.make_link(), edit.fields["name"]
                full_name = None if link or name == e.text else name
                corrected.append(
                    replace(
                        e,
                        type=edit.fields["type"],
                        link=link,
                        source="list",
                        full_name=full_name,
                        key=edit.key,
                    )
                )
        return corrected
