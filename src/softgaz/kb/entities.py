"""The entities of the KB, and the name pairs that join a language's names to them."""

import html
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgaz.corpus import STANDARD_TYPES
from softgaz.storage.arrays import validate_range
from softgaz.storage.atomic import write_json
from softgaz.storage.manifest import read_json
from softgaz.storage.schema import validate_field
from softgaz.text.normalize import normalize_text
from softgaz.utils.errors import InputError
from softgaz.utils.indexing import build_index, lookup_indices

NO_TYPE = -1
MAX_KB_TYPES = 20
NON_ENTITY_TITLE = re.compile(
    r"(?:Category|Template|Image|File|User|Wikipedia|Portal|Help|Module|Special|MediaWiki|Book"
    r"|Draft|Talk)(?: talk)?:|Lists? (?:of|by) "
)

type KbEntry = tuple[str, str, str | None]  # id, name, type


@dataclass(frozen=True, slots=True)
class NamePair:
    """A name in some language, with its English title."""

    title: str
    english: str
    type: str | None = None
    count: int = 1  # how often the title refers to this entity


def normalize_title(text: str) -> str:
    """Return a Wikipedia title without HTML entities and underscores."""
    if "&" in text:
        text = re.sub(r"&#?\w+;", lambda match: html.unescape(match[0]), text)
    return normalize_text(text.replace("_", " "))


def normalize_english_title(text: str) -> str:
    """Return a title as the KB spells it, or "" for a page that is not an entity."""
    return "" if NON_ENTITY_TITLE.match(title := normalize_title(text)) else title


def make_title_id(name: str) -> str:
    """Return the default id of an entry: its `name`, spelled as in a Wikipedia URL."""
    return name.replace(" ", "_").replace("|", "%7C")


def order_types(entity_types: Iterable[str | None]) -> list[str]:
    """Return the three standard types and then the other `entity_types`, up to `MAX_KB_TYPES`."""
    if len(distinct := set(filter(None, entity_types))) > MAX_KB_TYPES:
        raise InputError(
            f"the names have {len(distinct)} types, and the limit is {MAX_KB_TYPES}. Merge some, "
            "or check which column holds the type."
        )
    return [*STANDARD_TYPES, *sorted(distinct - set(STANDARD_TYPES))]


@dataclass(frozen=True)
class KB:
    """Typed English names. An entity is identified by its index."""

    ids: list[str]  # "" if the source gave none
    names: list[str]
    types: NDArray[np.int8]  # indices into `type_names`, or NO_TYPE
    type_names: list[str]

    @classmethod
    def from_entries(cls, entries: Iterable[KbEntry]) -> KB:
        """Build a KB from the first of the `entries` with each id, or with no id and each name."""
        ids, names, entity_types = [], [], []
        seen_ids, seen_names = set[str](), set[str]()
        for entity_id, name, entity_type in entries:
            seen = seen_ids if entity_id else seen_names
            if name and (entity_id or name) not in seen:
                seen.add(entity_id or name)
                ids.append(entity_id)
                names.append(name)
                entity_types.append(entity_type)
        type_names = order_types(entity_types)
        type_index = build_index([None, *type_names], NO_TYPE)
        return cls(ids, names, lookup_indices(type_index, entity_types).astype(np.int8), type_names)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def by_name(self) -> dict[str, int]:
        """The first entity with each name."""
        return dict(zip(reversed(self.names), range(len(self) - 1, -1, -1), strict=True))

    def get_id(self, entity: int) -> str:
        """Return the public id of `entity`."""
        return self.ids[entity] or make_title_id(self.names[entity])

    def get_type(self, entity: int) -> str | None:
        """Return the type name of `entity`, if it has a type."""
        return None if self.types[entity] == NO_TYPE else self.type_names[self.types[entity]]

    def merge_pairs(self, pairs: Iterable[NamePair]) -> KB:
        """Return a KB with the typed English titles of `pairs`, whose types take precedence."""
        overrides = {
            name: p.type for p in pairs if p.type and (name := normalize_english_title(p.english))
        }
        if not overrides:
            return self
        used_types = [self.type_names[index] for index in np.unique(self.types) if index != NO_TYPE]
        type_index = build_index(order_types([*used_types, *overrides.values()]))
        names = self.names + [name for name in overrides if name not in self.by_name]
        remapping = np.array(
            [*(type_index.get(t, NO_TYPE) for t in self.type_names), NO_TYPE], np.int8
        )
        types = np.resize(remapping[self.types], len(names))
        for entity, name in enumerate(names):
            if name in overrides:
                types[entity] = type_index[overrides[name]]
        return KB(self.ids + [""] * (len(names) - len(self)), names, types, list(type_index))

    def save(self, directory: Path) -> None:
        """Write `kb.json` in `directory`."""
        columns = {"type_names": self.type_names, "ids": self.ids, "names": self.names}
        write_json(directory / "kb.json", {**columns, "types": self.types.tolist()})

    @classmethod
    def load(cls, directory: Path) -> KB:
        """Read what `save` wrote."""
        record = read_json(directory / "kb.json")
        kb = cls(
            record["ids"], record["names"], np.array(record["types"], np.int8), record["type_names"]
        )
        validate_field("the count of ids and types", (len(kb.ids), len(kb.types)), (len(kb),) * 2)
        validate_range("types", kb.types, NO_TYPE, len(kb.type_names))
        return kb


@dataclass(frozen=True)
class RetrieverSources:
    """The data from which a retriever is built."""

    kb: KB
    pairs: Sequence[NamePair] = ()  # of the target language
    pivot: Sequence[NamePair] = ()  # of a related language
    anchors: Sequence[NamePair] = ()  # phrases with counts, for WikiMen
    count_editions: Callable[[], Mapping[str, int]] = dict  # Wikipedias per English title
