"""The features from which the calibration scores each neighbor of a span."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Indel, LCSseq
from rapidfuzz.process import cpdist
from scipy import sparse

from softgaz.candidates import NO_ENTITY
from softgaz.index import Neighbors
from softgaz.kb.entities import NO_TYPE
from softgaz.retrieval.name_parts import NameParts
from softgaz.retrieval.search_keys import SearchKeys
from softgaz.text.phonetic import DELETE_VOWELS
from softgaz.utils.indexing import (
    Floats,
    Indices,
    Mask,
    accumulate_lengths,
    factorize,
    measure_lengths,
)

MIN_MATCH_SIMILARITY = 0.6  # the mean over a candidate's phonetic key and its consonants
NEIGHBOR_SHARPNESS = 10  # of the softmax with which neighbors vote on a type
TYPED_PART_FEATURES = (
    *(
        f"{table}/{match}"
        for table in ("titles", "parts")
        for match in ("whole", "stem", "spelling")
    ),
    "skeletons/whole",
)
UNTYPED_PART_FEATURES = (
    *("titles/whole/OTHER", "titles/stem/OTHER", "titles/spelling/OTHER", "titles/whole/count"),
    *("parts/whole/OTHER", "parts/whole/count", "parts/stem/share"),
)


class CandidateFeatures(NamedTuple):
    """One row for each pair of a query and a similar search key."""

    query_indices: Indices
    ranks: Indices
    key_rows: Indices
    phonetic_similarity: Floats
    mean_similarity: Floats  # of the phonetic keys, the consonants and the vectors
    values: Floats


def count_spaces(keys: Sequence[str]) -> Indices:
    """Return the number of spaces in each of `keys`."""
    return np.fromiter(map(str.count, keys, repeat(" ")), np.int64, len(keys))


def _split_keys(lines: str) -> tuple[list[str], list[str]]:
    """Return the keys in `lines`, and each without its vowels."""
    return lines.splitlines(), lines.translate(DELETE_VOWELS).splitlines()


def _compare_keys(queries: Sequence[str], indices: Indices, keys: str) -> tuple[Floats, Floats]:
    """Return the letters that each line of `keys` shares with its query.

    Also return the similarity of their consonants.
    """
    query_forms = np.array(_split_keys("\n".join([*queries, ""])), object)[:, indices].tolist()
    whole, consonants = zip(query_forms, _split_keys(keys), strict=True)
    return (
        cpdist(*whole, scorer=LCSseq.similarity, dtype=np.float32),
        cpdist(*consonants, scorer=Indel.normalized_similarity, dtype=np.float32),
    )


def _average_part_features(parts: NameParts, keys: Sequence[str], word_counts: Indices) -> Floats:
    words, rows = factorize(" ".join(keys).split(" "))
    members = np.ones(len(rows), np.float32), rows, accumulate_lengths(word_counts)
    means: Floats = sparse.csr_array(members) @ parts.feature_cache(words)
    means /= word_counts[:, None]
    return means


def compute_candidate_features(
    queries: Sequence[str],
    is_non_latin: Mask,
    neighbors: Neighbors,
    search_keys: SearchKeys,
    parts: NameParts,
) -> CandidateFeatures:
    """Compare each of `queries` with those of its `neighbors` that are entities."""
    cosines, rows = neighbors  # (queries, ranks)
    entities = np.where(rows < 0, NO_ENTITY, search_keys.entities[rows])
    types = np.where(entities == NO_ENTITY, NO_TYPE, search_keys.kb.types[entities])
    query, rank = np.nonzero(entities != NO_ENTITY)  # from here on, one match per row
    key_row = rows[query, rank]
    common, consonantal = _compare_keys(queries, query, search_keys.keys.join_rows(key_row))
    lengths = np.array(
        [measure_lengths(queries)[query], search_keys.keys.count_bytes(key_row)], np.float32
    )
    phonetic = 2 * common / lengths.sum(axis=0)

    similar = np.flatnonzero((phonetic + consonantal) / 2 >= MIN_MATCH_SIMILARITY)
    query, rank, key_row, lengths = (
        query[similar],
        rank[similar],
        key_row[similar],
        lengths[:, similar],
    )
    common, consonantal, phonetic = common[similar], consonantal[similar], phonetic[similar]
    cosine, type_index = cosines[query, rank], types[query, rank]
    query_spaces = count_spaces(queries)
    key_spaces = search_keys.space_counts[key_row]

    weights = np.exp(NEIGHBOR_SHARPNESS * (cosines - 1)) * (rows >= 0)
    votes = [(weights * (types == index)).sum(axis=1) for index in range(len(parts.types))]
    best_non_entity = np.where(entities == NO_ENTITY, cosines, cosines[:, -1:]).max(axis=1)

    part_features = _average_part_features(parts, queries, query_spaces + 1)
    get_column, part_offsets = parts.columns.index, query * len(parts.columns)
    typed_columns = (get_column(f"{name}/{parts.types[0]}") for name in TYPED_PART_FEATURES)
    columns = [
        *(cosine, cosines[query, 0], cosines[query, -1], best_non_entity[query]),
        (np.array(votes) / weights.sum(axis=1))[type_index, query],
        *(*(common / lengths), phonetic == 1, consonantal, consonantal == 1),
        *(*np.log(lengths) / 2, np.minimum(query_spaces, 2)[query]),
        *(query_spaces[query] == key_spaces, is_non_latin[query]),
        *search_keys.attributes.take(key_row, axis=0).T,
        *(part_features.take(part_offsets + column + type_index) for column in typed_columns),
        *(part_features.take(part_offsets + get_column(name)) for name in UNTYPED_PART_FEATURES),
    ]
    mean = (phonetic + consonantal + cosine) / 3
    return CandidateFeatures(query, rank, key_row, phonetic, mean, np.array(columns, np.float32).T)
