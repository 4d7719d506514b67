"""Finding the aliases that resemble a mention, among which the linker chooses."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel
from rapidfuzz.process import cpdist

from softgaz.corpus import canonicalize_type
from softgaz.entities import Candidate
from softgaz.kb.aliases import AliasKind, AliasTable
from softgaz.retrieval.candidate_features import count_spaces
from softgaz.retrieval.name_parts import MIN_STEM_LENGTH
from softgaz.retrieval.retriever import has_non_latin_letter
from softgaz.retrieval.search_keys import WORD_ID_PREFIX
from softgaz.text.normalize import make_lookup_key, map_lines, romanize, strip_lowercase_prefix
from softgaz.text.phonetic import (
    MAX_NAME_LENGTH,
    QUALIFIER,
    extract_consonants,
    make_acronym_key,
    make_consonant_keys,
    make_name_keys,
)
from softgaz.utils.cache import ValueCache
from softgaz.utils.indexing import Floats, Indices, Mask, measure_lengths

MAX_ROWS_PER_KEY = {"exact": 16, "loose": 8}
STRIPPED_AFFIX_LENGTHS = (1, 2, 3)  # letters
COMMON_ENDING = re.compile(r"(?<=\w{3})[aeiou]*[smn]?\b")
LAST_LETTER, LAST_INNER_LETTER = re.compile(r"\w\b"), re.compile(r"\w(?= )")  # of each word
INNER_VOWELS = re.compile(r"\B[aeiou]+\B")
SAMPLED_TITLES, MIN_PERSON_TITLES = 5000, 20
QUOTE_CHARACTERS = " \"“”„«»‘’'"
MIN_ALIAS_SIMILARITY, MIN_WORD_SIMILARITY, MIN_RESPACED_SIMILARITY = 0.55, 0.45, 0.88
MAX_CACHED_KEYS = 1 << 15


class LinkQuery(NamedTuple):
    """A mention to link."""

    text: str
    type: str
    candidates: Sequence[Candidate] = ()  # from the retriever


class NameForms(NamedTuple):
    """The forms in which names are compared: an array of each."""

    key: Any
    consonants: Any
    romanized: Any
    lowercase: Any
    space_count: Any
    has_qualifier: Any
    stems: Any  # the key without the most common endings

    @classmethod
    def from_names(cls, names: Sequence[str], keys: Sequence[str]) -> NameForms:
        """Compute the forms of `names`, whose phonetic `keys` are given."""
        plain = [QUALIFIER.sub("", name) for name in names]
        return cls(
            key=np.array(keys, object),
            consonants=np.array(make_consonant_keys(keys), object),
            romanized=np.fromiter(map(romanize, plain), object),
            lowercase=np.fromiter(map(make_lookup_key, plain), object),
            space_count=count_spaces(keys),
            has_qualifier=measure_lengths(plain) < measure_lengths(names),
            stems=np.array(map_lines(partial(COMMON_ENDING.sub, ""), keys), object),
        )

    def select(self, indices: Indices) -> NameForms:
        """Return the forms of the names at `indices`."""
        return NameForms(*(column[indices] for column in self))


class AliasMatches(NamedTuple):
    """One row for each pair of a query's variant and a similar alias."""

    query_indices: Indices
    rows: Indices  # of the alias table
    mention: NameForms
    alias: NameForms
    similarity: Floats  # of their phonetic keys
    is_uppercase: Mask  # of the mention


def _list_variants(text: str) -> list[str]:
    """Return `text` without quotes and commas, and also without its words' lowercase prefixes."""
    text = (
        " ".join(text[:MAX_NAME_LENGTH].split()).replace(", ", " ").strip(QUOTE_CHARACTERS) or text
    )
    return list(dict.fromkeys([text, " ".join(map(strip_lowercase_prefix, text.split()))]))


def _list_exact_keys(variant: str, name_key: str) -> list[str]:
    """Return the phonetic key of `variant`, with and without an affix."""
    key = name_key.replace(" ", "")
    lengths = STRIPPED_AFFIX_LENGTHS[: max(len(key) - MIN_STEM_LENGTH, 0)]
    keys = [key, *[key[:-n] for n in lengths]]
    if not variant[:1].isupper():
        keys += [key[n:] for n in lengths]
    return [*keys, make_acronym_key(variant)] if variant.isupper() else keys


def _iter_loose_keys(variants: Sequence[str], forms: NameForms) -> Iterator[list[str]]:
    """Yield the consonants, and those without a word's last ones or the name's first ones."""
    words = map_lines(extract_consonants, forms.key)
    stems = (
        make_consonant_keys(map_lines(partial(pattern.sub, ""), words))
        for pattern in (LAST_LETTER, LAST_INNER_LETTER)
    )
    for variant, whole, *keys in zip(variants, forms.consonants, *stems, strict=True):
        keys += whole, whole[:-1], whole[:-2]
        if not variant[:1].isupper():
            keys += whole[1:], whole[1:-1], whole[2:]
        min_length = max(2, len(whole) / 2)
        yield [key for key in set(keys) if len(key) >= min_length]


def compare_strings(scorer: Any, first: NDArray[np.object_], second: NDArray[np.object_]) -> Floats:
    """Apply RapidFuzz's `scorer` to each pair of strings."""
    return np.asarray(cpdist(first.tolist(), second.tolist(), scorer=scorer, dtype=np.float32))


def _is_compatible(key: str, alias_key: str, *, needs_same_sounds: bool) -> bool:
    """Each word of `key` must resemble one of `alias_key`, unless only their spaces differ."""
    if key == alias_key:
        return True
    if needs_same_sounds:
        return _mask_inner_vowels(key) == _mask_inner_vowels(alias_key)
    if " " not in key:
        return True
    if Indel.normalized_similarity(key, alias_key) >= MIN_RESPACED_SIMILARITY:
        return True
    return all(
        any(
            Indel.normalized_similarity(word, other) >= MIN_WORD_SIMILARITY
            for other in alias_key.split()
        )
        for word in key.split()
    ) and key.count(" ") <= alias_key.count(" ")


def _mask_inner_vowels(key: str) -> str:
    """Mohamed is Muhamad, but Amina is not Aminu."""
    given_names, _, surname = key.rpartition(" ")
    return INNER_VOWELS.sub("", given_names).replace(" ", "") + surname


class AliasMatcher:
    """Searches an alias `table`."""

    def __init__(self, table: AliasTable) -> None:
        self.table, self._name_keys = table, ValueCache(make_name_keys, MAX_CACHED_KEYS)

    @cached_property
    def _keeps_spellings(self) -> bool:
        """Whether the language writes people's names as English does, unlike Latvian or Amharic."""
        table, entry_count = self.table, len(self.table.arrays["types"])
        is_person = table.arrays["types"][table.arrays["entries"]] == table.type_names.index("PER")
        rows = np.flatnonzero(is_person & (table.arrays["kinds"] == AliasKind.TITLE))
        rows = entry_count + rows[:SAMPLED_TITLES]
        pairs = zip(
            table.get_aliases(rows), table.get_aliases(table.get_entries(rows)), strict=True
        )
        return len(rows) < MIN_PERSON_TITLES or 2 * sum(a == b for a, b in pairs) > len(rows)

    def _search_aliases(
        self, variants: Sequence[str], forms: NameForms, queries: Sequence[LinkQuery]
    ) -> Indices:
        """Return the distinct pairs of a variant's index and an alias row, as two arrays.

        `queries` has each variant's query, whose candidates' names are also looked up.
        """
        names = [
            [c.name for c in q.candidates if not c.id.startswith(WORD_ID_PREFIX)] for q in queries
        ]
        name_keys = self._name_keys.fill(chain.from_iterable(names))
        searches = (
            ("exact", list(map(_list_exact_keys, variants, forms.key, strict=True))),
            ("exact", [[name_keys[name].replace(" ", "") for name in group] for group in names]),
            ("loose", list(_iter_loose_keys(variants, forms))),
        )
        pairs = []
        for name, keys in searches:
            variant_indices = np.repeat(np.arange(len(keys)), measure_lengths(keys))
            key_indices, rows = self.table.search(name, list(chain(*keys)), MAX_ROWS_PER_KEY[name])
            pairs.append((variant_indices[key_indices] << 32) + rows)
        codes = np.sort(np.concatenate(pairs))
        return np.array(np.divmod(codes[np.diff(codes, prepend=-1) > 0], 1 << 32))

    def __call__(self, queries: Sequence[LinkQuery]) -> AliasMatches:
        """Return the aliases that resemble each of `queries`."""
        variant_lists = [_list_variants(query.text) for query in queries]
        variants = list(chain.from_iterable(variant_lists))
        query_indices = np.repeat(np.arange(len(queries)), measure_lengths(variant_lists))
        variant_queries = [queries[index] for index in query_indices.tolist()]
        forms = NameForms.from_names(variants, make_name_keys(variants))
        indices, rows = self._search_aliases(variants, forms, variant_queries)

        unique_rows, inverse = np.unique(rows, return_inverse=True)
        aliases = np.array(self.table.get_aliases(unique_rows), object)
        alias_keys = np.array(self._name_keys(aliases.tolist()), object)
        key_pairs = np.array([forms.key[indices], alias_keys[inverse]], object)
        similarity = compare_strings(Indel.normalized_similarity, *key_pairs)
        is_strict = [
            canonicalize_type(query.type) == "PER"
            and self._keeps_spellings
            and not has_non_latin_letter(text)
            for query, text in zip(variant_queries, variants, strict=True)
        ]
        is_kept = similarity >= MIN_ALIAS_SIMILARITY
        is_kept[is_kept] = [
            _is_compatible(key, alias_key, needs_same_sounds=is_strict[index])
            for index, key, alias_key in zip(
                indices[is_kept].tolist(), *key_pairs[:, is_kept].tolist(), strict=True
            )
        ]
        indices, (used, inverse) = (
            indices[is_kept],
            np.unique(inverse[is_kept], return_inverse=True),
        )
        return AliasMatches(
            query_indices[indices],
            rows[is_kept],
            forms.select(indices),
            NameForms.from_names(aliases[used].tolist(), alias_keys[used].tolist()).select(inverse),
            similarity[is_kept],
            np.array(list(map(str.isupper, variants)), bool)[indices],
        )
