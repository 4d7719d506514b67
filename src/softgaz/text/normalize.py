"""The normalized forms by which tokens and names are looked up. Output keeps the original text."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import batched, chain

import regex
from anyascii import anyascii

# Soft hyphen, zero-width space and joiners, direction marks, word joiner, byte order mark.
INVISIBLE = re.compile("[\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
LONG_MARK_RUN = regex.compile(r"\P{ccc=0}{30}(?=\P{ccc=0})")
MAX_UNCHECKED_LENGTH = 100  # characters; longer text may contain a long run of combining marks
LOWERCASE_PREFIX = regex.compile(r"\p{Ll}[\p{Ll}\p{M}]{0,11}+['’-]?(?=\p{Lu})")
DIGIT = re.compile(r"\d")
SHAPE_BY_CATEGORY = {"Lu": "A", "Lt": "A", "Ll": "a", "L": "x", "M": "x", "N": "0"}
MAX_JOINED_LINES = 5000
REPEATED_CHARACTER = re.compile(r"(.)(?=\1)")


class CharacterMap(dict[int, str]):
    """A table for `str.translate`, which calls `convert` once for each character."""

    def __init__(self, convert: Callable[[str], str]) -> None:
        self.convert = convert

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self.convert(chr(code)))


def map_lines(convert: Callable[[str], str], lines: Iterable[str]) -> list[str]:
    """Apply `convert` to many `lines` at a time. It must keep line breaks, and not cross them."""
    batches = map("\n".join, batched(lines, MAX_JOINED_LINES, strict=False))
    return list(chain.from_iterable(convert(text).split("\n") for text in batches))


def collapse_repeats(text: str) -> str:
    """Replace each run of one character by that character. Line breaks are kept."""
    return REPEATED_CHARACTER.sub("", text)


def normalize_text(text: str) -> str:
    """Return `text` in NFC, without invisible characters and with single spaces."""
    if text.isalpha():  # the common case has no spaces, marks or invisible characters
        return unicodedata.normalize("NFC", text)
    if not text.isascii():
        text = INVISIBLE.sub("", text)
        if len(text) > MAX_UNCHECKED_LENGTH:  # NFC is quadratic in a run of marks; U+034F ends one
            text = LONG_MARK_RUN.sub("\\g<0>\u034f", text)
        text = unicodedata.normalize("NFC", text)
    return " ".join(text.split())


def make_lookup_key(text: str) -> str:
    """Return the case-insensitive form in which spans are matched with gazetteer entries."""
    return normalize_text(text).lower()


@lru_cache(maxsize=1 << 15)
def make_word_key(token: str) -> str:
    """Return the form of `token` in a model's vocabulary: case is kept, and digits become 0."""
    return word if (word := normalize_text(token)).isalpha() else DIGIT.sub("0", word)


def make_dedup_key(tokens: Sequence[str]) -> str:
    """Return a key that ignores a sentence's case, punctuation and tokenization."""
    return "".join(filter(str.isalnum, make_lookup_key("".join(tokens))))


def has_inner_capital(word: str) -> bool:
    """Return whether any character of `word` but the first is uppercase."""
    return not f"{word[1:]}a".islower()


def strip_lowercase_prefix(word: str) -> str:
    """Remove the lowercase prefix that some languages attach to a name, as in `eGoli`."""
    match = LOWERCASE_PREFIX.match(word) if has_inner_capital(word) else None
    return word[match.end() :] if match else word


def transliterate_to_ascii(text: str) -> str:
    """Return `text` in ASCII, keeping its case."""
    text = normalize_text(text)
    return text if text.isascii() else " ".join(text.translate(_ASCII_MAP).split())


def romanize(text: str) -> str:
    """Return `text` in lowercase ASCII."""
    return transliterate_to_ascii(text).lower()


def _get_shape_symbol(char: str) -> str:
    category = unicodedata.category(char)
    return SHAPE_BY_CATEGORY.get(category) or SHAPE_BY_CATEGORY.get(category[0]) or char


_ASCII_MAP, _SHAPE_MAP = CharacterMap(anyascii), CharacterMap(_get_shape_symbol)


def compute_word_shape(word: str) -> str:
    """Return one symbol per run of a character class: `McKay-2` is `AaAa-0`, and `ሰላም` is `x`."""
    return collapse_repeats(word.translate(_SHAPE_MAP))
