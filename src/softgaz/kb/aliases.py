"""The alias table: the linker's index of the KB's entries by all their spellings."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, cast
from urllib.parse import quote, unquote

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softgaz.entities import Link
from softgaz.kb.entities import NO_TYPE, make_title_id, normalize_title
from softgaz.storage.arrays import load_arrays, save_arrays, validate_range
from softgaz.storage.atomic import write_json
from softgaz.storage.manifest import read_json, wrap_load_errors
from softgaz.storage.schema import validate_field
from softgaz.text.hashing import RollingHash
from softgaz.text.phonetic import make_consonant_keys, make_name_keys
from softgaz.text.string_table import StringTable
from softgaz.utils.indexing import Indices, concatenate_ranges

WIKIPEDIA_URL = "https://en.wikipedia.org/wiki/"
WIKIDATA_URL = "https://www.wikidata.org/wiki/"
MAX_ALIAS_TEXT_BYTES = 1 << 30
LOCAL_POPULARITY_BONUS = 4  # editions, for an entry with any flag but HAS_PAGE
ARRAY_SHAPES = {
    **dict.fromkeys(("types", "fame", "flags"), "iu entries"),
    **dict.fromkeys(("entries", "kinds"), "iu aliases"),
    **dict.fromkeys(("exact_keys", "exact_rows"), "iu exact"),
    **dict.fromkeys(("loose_keys", "loose_rows"), "iu loose"),
    "text": "u bytes",
}


class AliasKind(IntEnum):
    """The source of an alias, most reliable first. The values are stored."""

    USER, TITLE, ENGLISH, PIVOT, SURNAME, LOCAL_ACRONYM, ACRONYM = range(7)


class EntryFlag(IntFlag):
    """Properties of an entry. The values are stored."""

    HAS_PAGE = 1  # in the English Wikipedia
    HAS_LOCAL_PAGE = 2  # in the target language's Wikipedia
    IS_REGION = 4  # a country or a province
    IS_HOME = 8  # in a country where the target language is spoken
    IS_TEAM = 16
    IS_COMMON_NOUN = 32  # an article such as Hospital, which names no entity
    IS_COUNTRY = 64


class EntryFacts(NamedTuple):
    """The last fields of `Link`."""

    wikidata_id: str | None = None
    country: str | None = None
    latitude: float | None = None
    longitude: float | None = None


def _hash_keys(keys: Sequence[str]) -> NDArray[np.uint32]:
    return (RollingHash(keys).hash_words() >> np.uint64(32)).astype(np.uint32)


@dataclass(frozen=True)
class AliasTable:
    """Each row is an alias. The first rows are the entries' English names, in entry order."""

    arrays: dict[str, NDArray[Any]]  # by the stored names in ARRAY_SHAPES; "fame" is popularity
    type_names: Sequence[str]
    ids: dict[str, str]  # by entry index, for entries whose id is not their title
    facts: dict[str, list[Any]] = field(default_factory=dict)  # `EntryFacts`, by entry index
    outlines: Sequence[Sequence[int]] = ()  # of the countries, for maps

    def build_indexes(self, aliases: Iterable[str], keys: Sequence[str | None]) -> Self:
        """Add the text of all `aliases`, and index the rows whose phonetic key is in `keys`.

        The exact index has every key. The loose index has the consonants of popular entries,
        and also has local titles without their last one, which an inflection may replace.
        """
        rows = np.array([row for row, key in enumerate(keys) if key is not None], np.int32)
        entries, kinds = self.get_entries(rows), self.get_kinds(rows)
        is_local = self.arrays["flags"][entries] > EntryFlag.HAS_PAGE
        popularity = self.arrays["fame"][entries].astype(int) + LOCAL_POPULARITY_BONUS * is_local
        order = np.lexsort((-popularity, kinds != AliasKind.USER))
        is_loose = (popularity > 0) & (kinds <= AliasKind.SURNAME) | (kinds == AliasKind.USER)
        exact_rows, loose_rows = rows[order], rows[order][is_loose[order]]
        loose_keys = make_consonant_keys(cast(str, keys[row]) for row in loose_rows.tolist())
        stem_indices = np.flatnonzero(self.get_kinds(loose_rows) <= AliasKind.TITLE)
        stems = [loose_keys[index][:-1] for index in stem_indices.tolist()]
        for name, indexed_rows, indexed_keys in (
            (
                "exact",
                exact_rows,
                [cast(str, keys[row]).replace(" ", "") for row in exact_rows.tolist()],
            ),
            ("loose", np.append(loose_rows, loose_rows[stem_indices]), loose_keys + stems),
        ):
            hashes = _hash_keys(indexed_keys)
            by_hash = np.argsort(hashes, kind="stable")
            self.arrays.update(
                {f"{name}_keys": hashes[by_hash], f"{name}_rows": indexed_rows[by_hash]}
            )
        text = "".join(f"{alias}\n" for alias in aliases).encode(errors="replace")
        self.arrays["text"] = np.frombuffer(zlib.compress(text, level=3), np.uint8)
        return self

    def _get_column(self, rows: Indices, name: str, english_values: ArrayLike) -> Indices:
        alias_rows = rows - len(self.arrays["types"])
        values = np.array(np.broadcast_to(english_values, rows.shape), np.int64)
        values[alias_rows >= 0] = self.arrays[name][alias_rows[alias_rows >= 0]]
        return values

    def get_entries(self, rows: NDArray[Any]) -> Indices:
        """Return the entry that each of `rows` names."""
        return self._get_column(rows, "entries", rows)

    def get_kinds(self, rows: NDArray[Any]) -> Indices:
        """Return the `AliasKind` of each of `rows`."""
        return self._get_column(rows, "kinds", AliasKind.ENGLISH)

    def __len__(self) -> int:
        return len(self.arrays["types"]) + len(self.arrays["kinds"])

    @cached_property
    def _aliases(self) -> StringTable:
        """Decompressed on first use, since tagging without links does not need it."""
        with wrap_load_errors(Path("links.npz"), "gazetteer"):
            text = zlib.decompressobj().decompress(self.arrays["text"].data, MAX_ALIAS_TEXT_BYTES)
            validate_field("the alias count", len(aliases := StringTable(text)), len(self))
        return aliases

    def get_aliases(self, rows: NDArray[Any]) -> list[str]:
        """Return the text of each of `rows`."""
        return self._aliases.get_rows(rows)

    def search(
        self, index_name: str, keys: Sequence[str], max_rows: int
    ) -> tuple[Indices, Indices]:
        """Return the key index and the row of the `max_rows` most popular matches of each key."""
        indexed, queries = self.arrays[f"{index_name}_keys"], _hash_keys(keys)
        starts = np.searchsorted(indexed, queries)
        counts = np.minimum(np.searchsorted(indexed, queries, "right") - starts, max_rows)
        key_indices = np.repeat(np.arange(len(keys)), counts)
        positions = concatenate_ranges(starts, counts)
        return key_indices, self.arrays[f"{index_name}_rows"][positions].astype(np.int64)

    def make_links(self, entries: Indices) -> list[Link]:
        """Return the public form of each of `entries`, with a score of 1."""
        types, flags = (self.arrays[name][entries].tolist() for name in ("types", "flags"))
        links = []
        for entry, name, type_index, flag in zip(
            map(str, entries.tolist()), self.get_aliases(entries), types, flags, strict=True
        ):
            facts = EntryFacts(*self.facts.get(entry, ()))
            url = facts.wikidata_id and WIKIDATA_URL + facts.wikidata_id
            if flag & EntryFlag.HAS_PAGE.value:
                url = WIKIPEDIA_URL + quote(name.replace(" ", "_"), safe="/:(),'!*")
            type_name = None if type_index == NO_TYPE else self.type_names[type_index]
            entity_id = self.ids.get(entry) or make_title_id(name)
            links.append(Link(entity_id, name, type_name, 1.0, url, *facts))
        return links

    @cached_property
    def _entries_by_id(self) -> dict[str, int]:
        wikidata_ids = {values[0]: entry for entry, values in self.facts.items() if values[0]}
        by_id = wikidata_ids | {entity_id: entry for entry, entity_id in self.ids.items()}
        return {entity_id: int(entry) for entity_id, entry in by_id.items()}

    def find_entry(self, reference: str) -> Link | None:
        """Return the entry whose id, Wikidata id, address or title is `reference`."""
        if "/wiki/" in reference:
            reference = unquote(reference.partition("/wiki/")[2])
        if (entry := self._entries_by_id.get(reference)) is not None:
            return self.make_links(np.array([entry]))[0]
        key = make_name_keys([title := normalize_title(reference)])[0].replace(" ", "")
        rows = self.search("exact", [key], len(self))[1]
        links = self.make_links(rows[rows < len(self.arrays["types"])])
        return next((link for link in links if link.name == title), None)

    def save(self, directory: Path) -> None:
        """Write `links.npz` and `links.json` in `directory`."""
        save_arrays(directory / "links.npz", self.arrays)
        record = {"type_names": self.type_names, "ids": self.ids, "facts": self.facts}
        write_json(directory / "links.json", record | {"outlines": self.outlines})

    @classmethod
    def load(cls, directory: Path) -> AliasTable:
        """Read what `save` wrote."""
        arrays = load_arrays(directory / "links.npz", ARRAY_SHAPES)
        record = read_json(directory / "links.json")
        optional = record.get("facts", {}), record.get("outlines", ())
        table = cls(arrays, record["type_names"], record["ids"], *optional)
        validate_range("types", arrays["types"], NO_TYPE, len(table.type_names))
        validate_range("entries", arrays["entries"], 0, len(arrays["types"]))
        validate_range("kinds", arrays["kinds"], 0, len(AliasKind))
        for name in ("exact_rows", "loose_rows"):
            validate_range(name, arrays[name], 0, len(table))
        return table
