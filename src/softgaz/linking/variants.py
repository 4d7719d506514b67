"""The short forms of a name within one document, and the key by which mentions are counted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from os.path import commonprefix
from typing import NamedTuple

from softgaz.corpus import canonicalize_type
from softgaz.entities import Link
from softgaz.retrieval.name_parts import MIN_STEM_LENGTH
from softgaz.text.normalize import make_lookup_key, strip_lowercase_prefix
from softgaz.text.phonetic import MAX_NAME_LENGTH, extract_acronyms, romanize_alphanumerics

MAX_ENDING_LENGTH = 3  # letters by which two forms of a word may differ

type NameWords = tuple[str, ...]


class ResolvedName(NamedTuple):
    """A name of one document, without its titles."""

    text: str
    type: str
    link: Link | None
    full_name: str | None = None


@lru_cache(maxsize=1 << 14)
def normalize_name_words(name: str) -> NameWords:
    """Return the words of `name` romanized, without case, accents, punctuation or prefixes."""
    words = map(strip_lowercase_prefix, name[:MAX_NAME_LENGTH].replace("-", " ").split())
    return tuple(filter(None, map(romanize_alphanumerics, words))) or (make_lookup_key(name),)


def make_entity_key(name: ResolvedName) -> str:
    """Return the link's id, or else a key such as `PER:amina-bello`."""
    if name.link:
        return name.link.id
    words = normalize_name_words(name.full_name or name.text)
    return f"{canonicalize_type(name.type)}:{'-'.join(words)}"


def is_inflection(first: str, second: str) -> bool:
    """Return whether `first` and `second` may be forms of one word."""
    if first[:MIN_STEM_LENGTH] != second[:MIN_STEM_LENGTH] or first == second:
        return first == second
    shared = len(commonprefix([first, second]))
    shorter, longer = sorted((len(first) - shared, len(second) - shared))
    return shorter <= 1 and longer <= MAX_ENDING_LENGTH and (first + second).isalpha()


def _is_short_form(short: NameWords, full: NameWords) -> bool:
    """Several words must start as the full name does: Aminu Wali is Sadiq Aminu Wali's father."""
    if len(short) >= len(full) or (short[1:] and not is_inflection(short[0], full[0])):
        return False
    return all(any(is_inflection(a, b) for b in full) for a in short)


def _select_unambiguous(full_names: Sequence[ResolvedName]) -> ResolvedName | None:
    """Return the best of `full_names`, or None unless they all name one entity."""
    best = min(full_names, key=lambda n: (n.link is None, len(normalize_name_words(n.text))))

    def is_coreferent(other: ResolvedName) -> bool:
        if best.link and other.link:
            return best.link.id == other.link.id
        first, second = normalize_name_words(best.text), normalize_name_words(other.text)
        is_inflected = len(first) == len(second) and first[-1] != second[-1]
        if first == second or (
            is_inflected and all(map(is_inflection, first, second, strict=True))
        ):
            return True
        return _is_short_form(first, second) or _is_short_form(second, first)

    return best if all(map(is_coreferent, full_names)) else None


def _find_full_names(
    name: ResolvedName, index: Mapping[str, Sequence[ResolvedName]]
) -> list[ResolvedName]:
    words = normalize_name_words(name.text)
    if name.link and (len(words) > 1 or name.link.score == 1):
        return []
    if canonicalize_type(name.type) != "PER":
        expansions = index.get(strip_lowercase_prefix(name.text), ())
        return [n for n in expansions if n.type == name.type and (n.link or not name.link)]
    others = index.get(words[-1][:MIN_STEM_LENGTH], ())
    others = [other for other in others if _is_short_form(words, normalize_name_words(other.text))]
    return [other for other in others if words[-1] in normalize_name_words(other.text)] or others


@lru_cache(maxsize=1 << 14)
def _list_index_keys(text: str, entity_type: str) -> set[str]:
    """A person's name is indexed by its words' stems, and another name by its acronyms."""
    if len(words := normalize_name_words(text)) == 1:
        return set()
    is_person = canonicalize_type(entity_type) == "PER"
    return {word[:MIN_STEM_LENGTH] for word in words} if is_person else extract_acronyms(text)


def resolve_short_forms[K](names: Mapping[K, ResolvedName]) -> dict[K, ResolvedName]:
    """Give a surname or acronym the link of its full name in `names`, or none if ambiguous."""
    index: dict[str, list[ResolvedName]] = defaultdict(list)
    for name in names.values():
        for index_key in _list_index_keys(name.text, name.type):
            index[index_key].append(name)
    resolved = dict(names)
    for key, name in names.items() if index else ():
        if full_names := _find_full_names(name, index):
            full = _select_unambiguous(full_names)
            resolved[key] = name._replace(link=full and full.link, full_name=full and full.text)
    return resolved
