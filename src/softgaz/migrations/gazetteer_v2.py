"""The calibrated retriever of a gazetteer of format 2, and an alias table for it."""

import numpy as np

from softgaz.candidates import NO_ENTITY
from softgaz.kb.aliases import AliasKind, AliasTable, EntryFlag
from softgaz.retrieval.retriever import CalibratedRetriever
from softgaz.retrieval.search_keys import KEY_ATTRIBUTES, SearchKeys
from softgaz.storage.schema import Record

MAX_USER_KB_POPULARITIES = 2  # distinct values: a user's KB gives all names the same one


class Version2Retriever(CalibratedRetriever):
    """Reads names with their lowercase prefixes."""

    strip_prefix = staticmethod(lambda word: word)


def derive_alias_table(search_keys: SearchKeys) -> AliasTable:
    """Build an alias table from the popular names in `search_keys`, for a gazetteer without one."""
    kb = search_keys.kb
    rows = np.flatnonzero(
        (search_keys.entities != NO_ENTITY)
        & (search_keys.attributes[:, KEY_ATTRIBUTES.index("word")] == 0)
    )
    attributes = dict(
        zip(KEY_ATTRIBUTES, search_keys.attributes[rows].T.astype(float), strict=True)
    )
    entries, edition_counts = search_keys.entities[rows], np.expm1(attributes["editions"]).round()
    popularity, flags = np.zeros((2, len(kb)), np.uint8)
    popularity[entries] = edition_counts
    if len(np.unique(edition_counts)) > MAX_USER_KB_POPULARITIES:
        flags[popularity > 0] = EntryFlag.HAS_PAGE
    flags[entries[attributes["own"] > 0]] |= EntryFlag.HAS_LOCAL_PAGE.value
    sides = [attributes["own"] > 0, attributes["pivot"] > 0]
    kinds = np.select(sides, [AliasKind.TITLE, AliasKind.PIVOT], AliasKind.ENGLISH)
    arrays: Record = {
        "types": kb.types,
        "fame": popularity,
        "flags": flags,
        "entries": entries,
        "kinds": kinds,
    }
    keys = search_keys.keys.get_rows(rows)
    ids = {str(e): key for e, key in enumerate(kb.ids) if key}
    return AliasTable(arrays, kb.type_names, ids).build_indexes(
        [*kb.names, *keys], [None] * len(kb) + keys
    )
