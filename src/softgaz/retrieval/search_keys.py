"""The phonetic keys that the calibrated retriever searches, and the attributes of each.

They are those of the KB's popular names, of the pairs' titles, and of the words that several names
share. Titles of pages that are not entities are included, as counterexamples for their neighbors.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from softgaz.candidates import NO_ENTITY, SPAN_LENGTHS
from softgaz.corpus import STANDARD_TYPES
from softgaz.kb.entities import KB, NO_TYPE, NamePair, RetrieverSources
from softgaz.retrieval.name_parts import OTHER_TYPE, NameParts, TypeCounts
from softgaz.storage.arrays import load_arrays, save_arrays, validate_range
from softgaz.storage.atomic import write_json
from softgaz.storage.manifest import read_json
from softgaz.text.hashing import Hashes, HashIndex, RollingHash
from softgaz.text.phonetic import QUALIFIER, make_name_keys, make_phonetic_keys, split_name
from softgaz.text.string_table import StringTable
from softgaz.utils.errors import InputError
from softgaz.utils.indexing import Indices

MAX_KEY_WORDS = 6
MIN_NAMES_PER_WORD = 2  # for a word to get its own key
KEY_ATTRIBUTES = ("person", "place", "editions", "own", "pivot", "word", "word_count", "word_share")
DEFAULT_EDITION_COUNT = 2  # of every name, in a KB whose popularity is unknown
WORD_ID_PREFIX = "word:"  # of a candidate that is one word of several names


def iter_person_word_pairs(pairs: Iterable[NamePair], kb: KB) -> Iterator[tuple[str, str]]:
    """Align the words of those `pairs` that name a person and have equally many words."""
    for pair in pairs:
        if (entity := kb.by_name.get(pair.english)) is not None and kb.get_type(entity) == "PER":
            words, english_words = split_name(pair.title), split_name(pair.english)
            if len(words) == len(english_words):
                yield from zip(words, english_words, strict=True)


def _count_english_words(kb: KB, editions: Mapping[str, int]) -> TypeCounts:
    """Count the words of the KB's names by type, and the lowercase words of others as OTHER."""
    other_index = len(kb.type_names)
    names = (pair for pair in zip(kb.names, kb.types.tolist(), strict=True) if pair[1] != NO_TYPE)
    words = (word for title in editions if title not in kb.by_name for word in title.split()[1:])
    common_words = ((word, other_index) for word in words if word.islower())
    return TypeCounts.from_names(chain(names, common_words), other_index + 1)


@dataclass(frozen=True)
class SearchKeys:
    """The rows of the retriever's index."""

    kb: KB  # the subset of the KB that can be a candidate, and the shared words
    keys: StringTable
    entities: NDArray[np.int32]  # NO_ENTITY for a title that is not a known name
    attributes: NDArray[np.float16]  # (keys, KEY_ATTRIBUTES)
    phrase_hashes: Hashes  # of the multiword keys of names, sorted

    @cached_property
    def phrase_index(self) -> HashIndex:
        """The index of `phrase_hashes`."""
        return HashIndex(self.phrase_hashes)

    @cached_property
    def space_counts(self) -> Indices:
        """The number of spaces in each key."""
        return np.add.reduceat(self.keys.data == ord(" "), self.keys.offsets[:-1], dtype=np.int64)

    def list_keys(self) -> list[str]:
        """Return all the keys."""
        return self.keys.get_rows(np.arange(len(self.keys)))

    def save(self, directory: Path) -> None:
        """Write the KB, `entries.json` and `entries.npz` in `directory`."""
        self.kb.save(directory)
        write_json(directory / "entries.json", {"keys": "|".join(self.list_keys())})
        arrays = {
            "entities": self.entities,
            "facts": self.attributes,
            "phrases": self.phrase_hashes,
        }
        save_arrays(directory / "entries.npz", arrays)

    @classmethod
    def load(cls, directory: Path) -> SearchKeys:
        """Read what `save` wrote."""
        kb, text = KB.load(directory), read_json(directory / "entries.json")["keys"]
        keys = StringTable(text.replace("|", "\n").encode("ascii") + b"\n")
        shapes = {"entities": "i keys", "facts": "f keys width", "phrases": "u phrases"}
        arrays = load_arrays(
            directory / "entries.npz", shapes, keys=len(keys), width=len(KEY_ATTRIBUTES)
        )
        validate_range("entities", arrays["entities"], NO_ENTITY, len(kb))
        return cls(kb, keys, arrays["entities"], arrays["facts"], arrays["phrases"])


class SearchKeyBuilder:
    """Of the names that share a key and a type, the most popular represents all."""

    def __init__(self, sources: RetrieverSources) -> None:
        self.kb, self.editions = sources.kb, sources.count_editions()
        self.pairs = {"own": sources.pairs, "pivot": sources.pivot}  # by attribute
        self.types: list[int] = self.kb.types.tolist()
        self.rows: dict[tuple[str, int], int] = {}  # by key and type
        self.targets: list[int | str] = []  # by row: an entity of the KB, a word, or NO_ENTITY
        self.attributes: dict[str, dict[int, float]] = {name: {} for name in KEY_ATTRIBUTES}

    def _add_key(self, key: str, type_index: int, target: int | str, **attributes: float) -> None:
        if not key or key.count(" ") >= MAX_KEY_WORDS:
            return
        if (row := self.rows.setdefault((key, type_index), len(self.targets))) == len(self.targets):
            self.targets.append(target)
            self.attributes["word"][row] = isinstance(target, str)
        for name, value in attributes.items():
            self.attributes[name].setdefault(row, value)

    def _get_typed_entity(self, pair: NamePair) -> int:
        entity = self.kb.by_name.get(pair.english, NO_ENTITY)
        return NO_ENTITY if entity == NO_ENTITY or self.types[entity] == NO_TYPE else entity

    def _get_popularity(self, entity: int) -> int:
        return (
            self.editions.get(self.kb.names[entity], 0) if self.editions else DEFAULT_EDITION_COUNT
        )

    def _add_names(self) -> None:
        """The target language's titles come first, so that they represent their keys."""
        titles = [
            (side, p.title, self._get_typed_entity(p))
            for side in self.pairs
            for p in self.pairs[side]
        ]
        titles.sort(key=lambda title: (title[0], QUALIFIER.search(title[1]) is not None))
        paired, names = {entity for _, _, entity in titles}, self.kb.names
        typed = (entity for entity, type_index in enumerate(self.types) if type_index != NO_TYPE)
        popular = [entity for entity in typed if self._get_popularity(entity) or entity in paired]
        popular.sort(
            key=lambda e: (QUALIFIER.search(names[e]) is not None, -self._get_popularity(e))
        )
        titles += [("", names[entity], entity) for entity in popular]
        keys = make_name_keys(title for _, title, _ in titles)
        for (side, title, entity), key in zip(titles, keys, strict=True):
            attributes = {side: 1.0} if side else {}
            if entity != NO_ENTITY:
                attributes["editions"] = math.log1p(self._get_popularity(entity))
                self._add_key(key, self.types[entity], entity, **attributes)
            elif len(split_name(title)) <= max(SPAN_LENGTHS):
                self._add_key(key, NO_TYPE, NO_ENTITY, **attributes)

    def _add_words(self, by_spelling: TypeCounts, by_key: TypeCounts) -> None:
        """Add each shared word by its most frequent spelling, and the words of people's names."""
        spellings: dict[str, str] = {}
        keys = make_phonetic_keys(by_spelling.words)
        for row in np.argsort(-by_spelling.counts[:, :-1].sum(axis=1), kind="stable").tolist():
            spellings.setdefault(keys[row], by_spelling.words[row])
        columns = (f(by_key.counts, axis=1).tolist() for f in (np.sum, np.argmax, np.max))
        for key, total, type_index, count in zip(by_key.words, *columns, strict=True):
            is_name_word = count >= MIN_NAMES_PER_WORD and type_index < len(self.kb.type_names)
            if is_name_word and spellings[key].isalpha():
                attributes = {"word_count": math.log1p(count) / 2, "word_share": count / total}
                self._add_key(key, type_index, spellings[key], **attributes)
        person_index = STANDARD_TYPES.index("PER")
        for side, pairs in self.pairs.items():
            word_pairs = list(iter_person_word_pairs(pairs, self.kb))
            keys = make_phonetic_keys(word for word, _ in word_pairs)
            for key, (_, english) in zip(keys, word_pairs, strict=True):
                self._add_key(key, person_index, english, **{side: 1.0})

    def _build_attributes(self) -> NDArray[np.float16]:
        types = np.array([type_index for _, type_index in self.rows])
        matrix = np.zeros((len(self.rows), len(KEY_ATTRIBUTES)), np.float16)
        for column, values in zip(matrix.T, self.attributes.values(), strict=True):
            column[list(values)] = list(values.values())
        for name, entity_type in (("person", "PER"), ("place", "LOC")):
            matrix[:, KEY_ATTRIBUTES.index(name)] = types == STANDARD_TYPES.index(entity_type)
        return matrix

    def _build_keys(self) -> SearchKeys:
        kb, index = self.kb, dict[tuple[int | str, int], int]()
        targets = zip(self.targets, (type_index for _, type_index in self.rows), strict=True)
        entities = [
            NO_ENTITY if t[0] == NO_ENTITY else index.setdefault(t, len(index)) for t in targets
        ]
        if not index:
            raise InputError("neither the KB nor the pairs have a name with a type and letters")
        ids = [
            f"{WORD_ID_PREFIX}{kb.type_names[t]}:{x}" if isinstance(x, str) else kb.ids[x]
            for x, t in index
        ]
        names = [target if isinstance(target, str) else kb.names[target] for target, _ in index]
        subset = KB(ids, names, np.array([t for _, t in index], np.int8), kb.type_names)
        keys = StringTable("".join(f"{key}\n" for key, _ in self.rows).encode("ascii"))
        phrases = RollingHash(
            [key for key, t in self.rows if " " in key and t != NO_TYPE]
        ).hash_words()
        return SearchKeys(
            subset, keys, np.array(entities, np.int32), self._build_attributes(), np.unique(phrases)
        )

    def _count_title_words(self) -> TypeCounts:
        other_index, pairs = len(self.kb.type_names), chain.from_iterable(self.pairs.values())
        entities = ((pair.title, self._get_typed_entity(pair)) for pair in pairs)
        titles = (
            (title, other_index if e == NO_ENTITY else self.types[e]) for title, e in entities
        )
        return TypeCounts.from_names(titles, other_index + 1).group_by(make_phonetic_keys)

    def build(self) -> tuple[SearchKeys, NameParts]:
        """Return the search keys, and the name parts of the same names."""
        english_words = _count_english_words(self.kb, self.editions)
        parts = english_words.group_by(make_phonetic_keys)
        self._add_names()
        self._add_words(english_words, parts)
        types = [*self.kb.type_names, OTHER_TYPE]
        return self._build_keys(), NameParts.build(types, self._count_title_words(), parts)
