"""An alias table while it is being built."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from softgaz.kb.aliases import AliasKind, AliasTable, EntryFacts
from softgaz.kb.entities import NO_TYPE
from softgaz.resources.gazetteer_data import GazetteerData
from softgaz.retrieval.search_keys import DEFAULT_EDITION_COUNT
from softgaz.text.phonetic import make_acronym_key, make_name_keys


class AliasDraft:
    """Entries and their aliases, over the KB of `data`."""

    def __init__(self, data: GazetteerData) -> None:
        self.data, self.kb, self.editions = data, data.sources.kb, data.sources.count_editions()
        self.names, self.types, self.flags = list[str](), list[int](), list[int]()  # by entry
        self.by_name, self.ids = dict[str, int](), dict[str, str]()
        self.aliases: dict[tuple[str, int], int] = {}  # the kind of each alias of each entry
        self.facts: dict[int, EntryFacts] = {}
        self.min_popularity: dict[str, int] = {}  # of names that the editions are too old for
        self.outlines: list[list[int]] = []

    def get_popularity(self, name: str) -> int:
        """Return the number of Wikipedia editions that have `name`, or an estimate of it."""
        if not self.data.is_open_kb:
            return DEFAULT_EDITION_COUNT
        return max(self.editions.get(name, 0), self.min_popularity.get(name, 0))

    def add_entry(self, name: str, type_index: int, flags: int, entity_id: str = "") -> int:
        """Append an entry, even if one has its `name`, and return its index."""
        if entity_id:
            self.ids[str(len(self.names))] = entity_id
        self.by_name.setdefault(name, len(self.names))
        self.names.append(name)
        self.types.append(type_index)
        self.flags.append(int(flags))
        return len(self.names) - 1

    def get_kb_type(self, name: str) -> int:
        """Return the type index of `name` in the KB, or `NO_TYPE`."""
        return int(self.kb.types[self.kb.by_name[name]]) if name in self.kb.by_name else NO_TYPE

    def is_known_title(self, name: str) -> bool:
        """Return whether `name` is an entry, or a name of the KB or of an edition."""
        return name in self.by_name or name in self.kb.by_name or name in self.editions

    def ensure_entry(self, name: str, flags: int) -> int:
        """Return the entry `name`, which is added if it is new, after setting its `flags`."""
        if (entry := self.by_name.get(name)) is None:
            entry = self.add_entry(name, self.get_kb_type(name), 0)
        self.flags[entry] |= int(flags)
        return entry

    def add_alias(self, entry: int, alias: str, kind: int) -> None:
        """Add `alias`. Of its kinds for one entry, the most reliable is kept."""
        self.aliases[alias, entry] = min(kind, self.aliases.get((alias, entry), kind))

    def build_table(self) -> AliasTable:
        """Return the indexed table."""
        arrays: dict[str, NDArray[Any]] = {
            "types": np.array(self.types, np.int8),
            "fame": np.array(list(map(self.get_popularity, self.names)), np.uint8),
            "flags": np.array(self.flags, np.uint8),
            "entries": np.array([entry for _, entry in self.aliases], np.int32),
            "kinds": np.array(list(self.aliases.values()), np.uint8),
        }
        keys = make_name_keys([*self.names, *(alias for alias, _ in self.aliases)])
        for row, ((alias, _), kind) in enumerate(self.aliases.items(), len(self.names)):
            if kind >= AliasKind.LOCAL_ACRONYM:
                keys[row] = make_acronym_key(alias)
        facts = {str(entry): list(values) for entry, values in sorted(self.facts.items())}
        table = AliasTable(arrays, self.kb.type_names, self.ids, facts, self.outlines)
        return table.build_indexes([*self.names, *(alias for alias, _ in self.aliases)], keys)
