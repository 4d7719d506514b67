"""Phonetic keys, by which names are matched across spellings and scripts."""

import re
from collections.abc import Iterable

import regex
from anyascii import anyascii

from softgaz.text.normalize import CharacterMap, collapse_repeats, map_lines, normalize_text

MAX_NAME_LENGTH = 300  # characters; Wikipedia's titles have at most 255 bytes
ACRONYM_LENGTHS = range(2, 7)  # letters
QUALIFIER = re.compile(r" \(.*|, .*")  # as in `Matara, Sri Lanka`
SOUND_BY_SPELLING = {  # replaced in this order
    "ph": "f", "sh": "s", "ch": "j", "ck": "k", "ce": "se", "ci": "si", "c": "k",
    "q": "k", "x": "ks", "z": "s", "w": "v", "y": "i", "h": "",
}  # fmt: skip
NON_ALPHANUMERIC = re.compile("[^a-z0-9]")
DELETE_VOWELS = str.maketrans("", "", "aeiou")
SOUTH_ASIAN_CHARACTER = re.compile("[\u0900-\u0dff]")
BARE_CONSONANT = regex.compile(
    r"[[\u0900-\u0dff]&&\p{InSC=Consonant}]\p{InSC=Nukta}?+(?![\p{InSC=Vowel_Dependent}\p{InSC=Virama}])",
    regex.V1,
)
_ROMANIZATION_MAP = CharacterMap(
    lambda char: char if char == " " else NON_ALPHANUMERIC.sub("", anyascii(char).lower())
)


def romanize_alphanumerics(text: str) -> str:
    """Return only the letters and digits of the romanized `text`."""
    return normalize_text(text).translate(_ROMANIZATION_MAP).replace(" ", "")


def merge_similar_sounds(text: str) -> str:
    """Give similar sounds of a romanized `text` one spelling, and collapse repeated letters."""
    for spelling, sound in SOUND_BY_SPELLING.items():
        text = text.replace(spelling, sound)
    return collapse_repeats(text)


def extract_consonants(key: str) -> str:
    """Return the consonants of a phonetic `key`: scripts omit vowels, or disagree on them."""
    return collapse_repeats(key.translate(DELETE_VOWELS))


def _romanize_words(text: str) -> str:
    """Also add the unwritten `a` that follows a bare consonant in the scripts of South Asia."""
    text = normalize_text(text)
    if not text.isascii() and SOUTH_ASIAN_CHARACTER.search(text):
        text = BARE_CONSONANT.sub(r"\g<0>a", text)
    return text.translate(_ROMANIZATION_MAP)


def make_phonetic_keys(words: Iterable[str]) -> list[str]:
    """Return an ASCII key for each of `words`, which is equal for spellings that sound alike."""
    spellings = (_romanize_words(word[:MAX_NAME_LENGTH]).replace(" ", "") for word in words)
    return map_lines(merge_similar_sounds, spellings)


def _separate_words(name: str) -> str:
    return (QUALIFIER.sub("", name) if " " in name else name).replace("-", " ")


def split_name(name: str) -> list[str]:
    """Return the words of `name`, split at hyphens too and without its qualifier."""
    return _separate_words(name).split()


def _truncate_words(text: str) -> str:
    if len(text) <= MAX_NAME_LENGTH:
        return text
    return " ".join(word[:MAX_NAME_LENGTH] for word in text.split())


def make_name_keys(names: Iterable[str]) -> list[str]:
    """Return, for each of `names`, the phonetic keys of its words, separated by spaces."""
    spellings = (_romanize_words(_truncate_words(_separate_words(name))) for name in names)
    return list(map(str.strip, map_lines(merge_similar_sounds, spellings)))


def make_consonant_keys(name_keys: Iterable[str]) -> list[str]:
    """Return the consonants of each of `name_keys`, without spaces."""
    return map_lines(lambda text: extract_consonants(text.replace(" ", "")), name_keys)


def make_acronym_key(acronym: str) -> str:
    """Return a key for `acronym` that cannot equal a phonetic key."""
    return "#" + romanize_alphanumerics(acronym)


def extract_acronyms(name: str) -> set[str]:
    """Return the initials of all the words of `name`, and those of its capitalized words."""
    initials = "".join(word[0] for word in split_name(name))
    forms = (initials, "".join(filter(str.isupper, initials)))
    return {form.upper() for form in forms if len(form) in ACRONYM_LENGTHS and form.isalpha()}
