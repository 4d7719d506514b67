"""Choosing among the entries whose aliases resemble a mention, or none of them.

Each alias gets a weighted sum of features, and a softmax with one more class for NIL gives the
probabilities. `experiments/fit_linker.py` fits the weights, which serve all languages.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel, LCSseq, Prefix

from softgaz.corpus import canonicalize_type
from softgaz.kb.aliases import AliasKind, AliasTable, EntryFlag
from softgaz.kb.entities import NO_TYPE
from softgaz.linking.alias_matching import (
    STRIPPED_AFFIX_LENGTHS,
    AliasMatcher,
    LinkQuery,
    NameForms,
    compare_strings,
)
from softgaz.linking.disambiguation import LinkOption, NameOptions, rank_options
from softgaz.retrieval.name_parts import MIN_STEM_LENGTH
from softgaz.storage.manifest import read_json
from softgaz.utils.indexing import Floats, Indices, Mask, build_index, measure_lengths

LINKER_WEIGHTS_PATH = Path(__file__).with_name("weights.json")
MIN_OPTION_LOGIT = -3  # no document makes a lower one likely
USER_PAIR_LOGIT = 30  # makes an exact match of the user's own pair certain
MAX_POPULARITY = 16  # editions
UNKNOWN_TYPE = -2  # the index of a mention type that the KB lacks


class LinkFeatures(NamedTuple):
    """One row for each pair of a query and a matching alias."""

    query_indices: Indices
    entries: Indices
    values: dict[str, NDArray[Any]]  # by the keys of weights.json
    is_certain: Mask  # an exact match of the user's own pair


@cache
def _load_weights() -> dict[str, float]:
    return dict(read_json(LINKER_WEIGHTS_PATH))


def _compute_spelling_features(
    mention: NameForms, alias: NameForms, similarity: Floats
) -> dict[str, NDArray[Any]]:
    def compute_penalty(form: str) -> Floats:
        pair = getattr(mention, form), getattr(alias, form)
        return 5 * (compare_strings(Indel.normalized_similarity, *pair) - 1)

    length, alias_length = (measure_lengths(side.key).astype(float) for side in (mention, alias))
    common = compare_strings(LCSseq.similarity, mention.key, alias.key)
    prefix = compare_strings(Prefix.similarity, mention.key, alias.key)
    max_affix = max(STRIPPED_AFFIX_LENGTHS)
    return {
        "likeness": 5 * (similarity - 1),
        "same_sounds": similarity == 1,
        "same_text": mention.lowercase == alias.lowercase,
        "letters": compute_penalty("romanized"),
        "consonants": compute_penalty("consonants"),
        "extra_letters": np.sqrt(length - common),
        "lacking_letters": np.sqrt(alias_length - common),
        "same_stem": (prefix >= np.maximum(alias_length - 1, MIN_STEM_LENGTH - 1))
        & (length - prefix <= max_affix),
        "stems": compute_penalty("stems"),
        "same_stems": mention.stems == alias.stems,
        "other_start": prefix == 0,
        "length": np.log(np.maximum(length, 1) / 8),
        "other_word_count": mention.space_count != alias.space_count,
    }


def compute_entry_logits(
    features: LinkFeatures, weights: dict[str, float]
) -> tuple[Indices, NDArray[np.float64]]:
    """Return the row of each query's best alias for each entry, and the logits of those rows."""
    queries = features.query_indices
    logits = sum((weights[name] * v for name, v in features.values.items()), np.zeros(len(queries)))
    logits = logits + USER_PAIR_LOGIT * features.is_certain
    order = np.lexsort((-logits, features.entries, queries))
    rows = order[np.diff((queries[order] << 32) + features.entries[order], prepend=-1) != 0]
    return rows, logits[rows]


class Linker:
    """Links mentions to the entries of an alias `table`."""

    def __init__(self, table: AliasTable) -> None:
        self.table, self.type_index = table, build_index(table.type_names)
        self.matcher = AliasMatcher(table)

    def compute_features(self, queries: Sequence[LinkQuery]) -> LinkFeatures:
        """Find the aliases that resemble each of `queries`, and compute their features."""
        table = self.table
        query_indices, rows, mention, alias, similarity, is_uppercase = self.matcher(queries)
        entries, kinds = table.get_entries(rows), table.get_kinds(rows)
        types, popularity, flags = (
            table.arrays[name][entries] for name in ("types", "fame", "flags")
        )
        type_names = [canonicalize_type(query.type) for query in queries]
        mention_types = np.array([self.type_index.get(t, UNKNOWN_TYPE) for t in type_names], int)[
            query_indices
        ]
        is_person, is_place = (mention_types == self.type_index[name] for name in ("PER", "LOC"))
        is_same_type = (types == mention_types) | (flags & EntryFlag.IS_TEAM > 0) & is_place
        is_same, is_one_word = mention.lowercase == alias.lowercase, mention.space_count == 0
        is_acronym = (kinds >= AliasKind.LOCAL_ACRONYM) | is_uppercase & is_one_word
        scores = [{c.name: c.score for c in query.candidates} for query in queries]
        named_entries = zip(query_indices.tolist(), table.get_aliases(entries), strict=True)
        is_exact = is_same & (popularity > 0) & (types == mention_types)
        has_exact = np.bincount(query_indices, is_exact, len(queries)) > 0
        log_popularity = np.log1p(popularity.astype(float))
        values = {
            "bias": np.ones(len(rows)),
            **_compute_spelling_features(mention, alias, similarity),
            "retrieved": np.array([scores[query].get(name, 0.0) for query, name in named_entries]),
            "qualified": alias.has_qualifier,
            "own_title": kinds <= AliasKind.TITLE,
            "pivot_title": kinds == AliasKind.PIVOT,
            "surname": kinds == AliasKind.SURNAME,
            "acronym": kinds == AliasKind.ACRONYM,
            "own_acronym": kinds == AliasKind.LOCAL_ACRONYM,
            "stray_acronym": is_acronym & ~(is_same & is_uppercase),
            "unknown": popularity == 0,
            "famous": np.minimum(popularity, MAX_POPULARITY) / 8,
            "editions": log_popularity,
            "short_form_editions": log_popularity * (kinds >= AliasKind.SURNAME),
            "own_wikipedia": flags & EntryFlag.HAS_LOCAL_PAGE > 0,
            "country_or_province": (flags & EntryFlag.IS_REGION > 0) & is_place,
            "home": (flags & EntryFlag.IS_HOME > 0) & (types == mention_types),
            "same_type": is_same_type,
            "other_type": ~is_same_type & (types != NO_TYPE),
            "person_and_not": (types != NO_TYPE) & (is_person != (types == self.type_index["PER"])),
            "one_word": is_one_word,
            "one_word_person": is_one_word & is_person & (kinds != AliasKind.SURNAME),
            "place": is_place,
            "country": (flags & EntryFlag.IS_COUNTRY > 0) & ~is_person,
            "organization_acronym": (kinds >= AliasKind.LOCAL_ACRONYM)
            & is_same
            & is_uppercase
            & (mention_types == self.type_index["ORG"]),
            "other_is_exact": has_exact[query_indices] & ~is_same,
            "team": flags & EntryFlag.IS_TEAM > 0,
        }
        return LinkFeatures(query_indices, entries, values, is_same & (kinds == AliasKind.USER))

    def __call__(self, queries: Sequence[LinkQuery]) -> list[NameOptions]:
        """Rank entries for `queries`. A type that the KB lacks, such as DATE, needs a user pair."""
        features = self.compute_features(queries)
        rows, logits = compute_entry_logits(features, _load_weights())
        is_typed = np.array([canonicalize_type(q.type) in self.type_index for q in queries], bool)
        is_kept = (logits > MIN_OPTION_LOGIT) & (
            is_typed[features.query_indices] | features.is_certain
        )[rows]
        order = np.argsort(-logits[is_kept], kind="stable")
        rows, logits = rows[is_kept][order], logits[is_kept][order]
        entries, options = features.entries[rows], [list[LinkOption]() for _ in queries]
        flags = self.table.arrays["flags"][entries]
        for index, link, logit, is_team, is_common_noun in zip(
            features.query_indices[rows].tolist(),
            self.table.make_links(entries),
            logits.tolist(),
            (flags & EntryFlag.IS_TEAM > 0).tolist(),
            (flags & EntryFlag.IS_COMMON_NOUN > 0).tolist(),
            strict=True,
        ):
            options[index].append(LinkOption(link, logit, is_team, is_common_noun))
        return list(map(rank_options, options))
