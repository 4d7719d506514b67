"""Removing noise from raw text before tokenization, and adding missing word boundaries."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Container, Iterator
from functools import lru_cache
from itertools import accumulate

import regex

# The letters of scripts without case. A change between these and Latin letters is a word boundary.
_CASELESS = "\u0590-\u109f\u1200-\u1aaf\u1b00-\u1c7f\u2d30-\u2ddf\u3040-\u9fff\uac00-\ud7af"
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_CONTROLS = "\u061c\u202a-\u202e\u2066-\u2069"  # of direction
NOISE_CHARACTER = re.compile(f"[&#\xad\u200b{_CONTROLS}{_UNSPACED}]")
CASELESS_LETTER = re.compile(f"[{_CASELESS}]")
SCRIPT_CHANGE = re.compile(f"[A-Za-z](?:(?=[{_CASELESS}])|(?<=[{_CASELESS}].))")
UNSPACED_STOP = re.compile(r"[.!?](?=[^\W\d_][^\W\d_A-Z])")
EDIT_SITE = regex.compile(
    rf"""
    (?<!\S)(?:[A-Za-z]++,?[ ])++(*SKIP)(*FAIL)  # plain words are skipped at once
    | (?P<address>(?:https?://|www\.)\S++|(?<!\S)\S{{1,64}}?@\S++|@\w++)
    | (?P<entity>&(?:\#\d{{1,7}}|\#[xX][\da-fA-F]{{1,6}}|[a-zA-Z][a-zA-Z\d]{{1,31}});)
    | (?P<removed>\xad\r?\n[ \t]*+|[{_CONTROLS}]++)
    | (?P<space>\u200b++)
    | (?P<unspaced>[{_UNSPACED}]++)
    | (?P<hashtag>\#[\p{{L}}\p{{M}}\p{{N}}_]++)
    | (?<=\p{{Ll}}\p{{M}}*[.!?])(?=\p{{Lu}}\p{{M}}*+\p{{Ll}})
    | (?<=[A-Za-z])(?=[{_CASELESS}]) | (?<=[{_CASELESS}])(?=[A-Za-z])
    """,
    regex.VERBOSE,
)
HASHTAG_BOUNDARY = regex.compile(
    r"(?<=\#)|(?<=\p{Ll}{2})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?=_)|(?<=_)"
)
MAX_JOINED_SEGMENTS = 4
ARABIC_PRESENTATION_FORMS = re.compile("[\ufb50-\ufdff\ufe70-\ufefc]+")
IGNORED_IN_WORDS = re.compile(f"\xad\r?\n[ \t]*|[\u0640\u064b-\u0652\u0670{_CONTROLS}]")
WORD_NOISE = re.compile(f"[&#@\xad\u0640\u064b-\u0652\u0670\ufb50-\ufefc{_CONTROLS}]")
HANDLE = re.compile(r"@\w+")

type _Edit = tuple[int, int, str]  # a start, an end and their replacement


def _iter_word_boundaries(run: str, known_words: Container[str]) -> Iterator[int]:
    """ICU's segments are joined where that gives a known word, as another segmenter's may be."""
    from icu4py.breakers import WordBreaker

    bounds, index = list(accumulate(map(len, WordBreaker(run, "und")), initial=0)), 0
    yield 0
    while index + 1 < len(bounds):
        ends = range(min(index + MAX_JOINED_SEGMENTS, len(bounds) - 1), index + 1, -1)
        start = bounds[index]
        index = next((end for end in ends if run[start : bounds[end]] in known_words), index + 1)
        yield bounds[index]


def _iter_edits(text: str, known_words: Container[str]) -> Iterator[_Edit]:
    for match in EDIT_SITE.finditer(text):
        start, end = match.span()
        match match.lastgroup:
            case "entity" if (decoded := html.unescape(match[0])) != match[0]:
                yield start, end, decoded
            case "removed":
                yield start, end, ""
            case "space" | None:
                yield start, end, " "
            case "unspaced":
                yield from (
                    (start + i, start + i, " ")
                    for i in _iter_word_boundaries(match[0], known_words)
                )
            case "hashtag":
                offsets = (
                    start + boundary.start() for boundary in HASHTAG_BOUNDARY.finditer(match[0])
                )
                yield from ((offset, offset, " ") for offset in offsets)


def needs_cleaning(text: str) -> bool:
    """Return False for most text that `CleanText` would leave as it is. It is far quicker."""
    return bool(
        NOISE_CHARACTER.search(text)
        or UNSPACED_STOP.search(text)
        or (CASELESS_LETTER.search(text) and SCRIPT_CHANGE.search(text))
    )


class CleanText:
    """`text` is the `original` after cleaning, with a map from its offsets to the original's."""

    def __init__(self, original: str, known_words: Container[str] = ()) -> None:
        parts, position = [], 0
        self._original_bounds = [0]  # of the parts, which are kept and replaced in turn
        for start, end, replacement in _iter_edits(original, known_words):
            parts += [original[position:start], replacement]
            self._original_bounds += [start, position := end]
        self._original_bounds.append(len(original))
        self._bounds = list(accumulate(map(len, parts), initial=0))
        self.text = "".join(parts) + original[position:]

    def _locate(self, index: int) -> tuple[int, int]:
        """Return the original start and end of the character at `index`."""
        part = bisect_right(self._bounds, index) - 1
        if part % 2:
            return self._original_bounds[part], self._original_bounds[part + 1]
        start = self._original_bounds[part] + index - self._bounds[part]
        return start, start + 1

    def get_shift(self, start: int, end: int) -> int | None:
        """Return what to add to the offsets in a span of `text`, or None if it has an edit."""
        part = bisect_right(self._bounds, start) - 1
        if part % 2 or part != bisect_right(self._bounds, end - 1) - 1:
            return None
        return self._original_bounds[part] - self._bounds[part]

    def map_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the original offsets of a nonempty span of `text`."""
        return self._locate(start)[0], self._locate(end - 1)[1]


def needs_word_cleaning(text: str) -> bool:
    """Return False if no word of `text` is a handle or a hashtag, or needs `clean_word`."""
    return WORD_NOISE.search(text) is not None


@lru_cache(maxsize=1 << 14)
def clean_word(text: str) -> str:
    """Decode HTML entities and Arabic presentation forms, and drop marks that names may omit."""
    text = html.unescape(text) if "&" in text and ";" in text else text
    if not text.isascii():
        plain = ARABIC_PRESENTATION_FORMS.sub(lambda m: unicodedata.normalize("NFKC", m[0]), text)
        text = IGNORED_IN_WORDS.sub("", plain) or text
    return text
