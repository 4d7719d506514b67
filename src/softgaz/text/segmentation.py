"""Splitting raw text into tokens and sentences, with their character offsets."""

from array import array
from collections.abc import Container, Iterator
from functools import cache, lru_cache
from itertools import accumulate, chain, compress, count
from operator import itemgetter, sub

import regex

from softgaz.text.normalize import INVISIBLE, normalize_text
from softgaz.text.tokens import Token, TokenList

SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…෴།༎]")
TERMINATOR_CODE_LIMIT = 0x20000  # the later planes have no punctuation
UNSPACED_SCRIPT = regex.compile(r"[\p{Line_Break=SA}\p{Han}\p{Hiragana}\p{Katakana}ー]")
APOSTROPHES = "'’‘"
TRAILING_MARKS = frozenset(',.;:!?)"”।።፣፤،')  # the most frequent that end a word
CLOSING_MARKS = frozenset("\"'”’»›)]}")
# Letters, digits and combining marks, the joiners that Sinhala and Devanagari spell with, and the
# marks that Armenian puts inside a word.
LETTER = r"[\p{L}\p{N}\p{M}\p{Word_Break=ALetter}_\u00ad\u200b-\u200f\u2060\ufeff]"
TOKEN_PATTERN = regex.compile(
    rf"""
    (?:https?://|www\.|(?:[a-z\d-]{{1,30}}\.){{1,3}}[a-z]{{2,6}}/)\S*[^\s.,;:!?'"”’)\]।።]  # a URL
    | [@\#]{LETTER}++                               # a handle or a hashtag
    | \d++(?:[.,:/]\d++)++{LETTER}*+                # 3.5, 1,000, 10:30
    | (?P<word>{LETTER}++(?:['’/&@-]{LETTER}++)*+)  # w’u, Ki-moon, ጠ/ሚ
    | \.{{2,}} | ፡፡ | ::                            # the last two stand for ።
    | (?<={LETTER})፡(?={LETTER})(*SKIP)(*FAIL)       # the Ethiopic word separator is a space
    | \p{{Regional_Indicator}}{{1,2}}\p{{M}}*+        # a flag; \X is slow on a run of them
    | (?=\S)\X                                      # any other mark, or a whole emoji
    """,
    regex.VERBOSE,
)
INITIAL = regex.compile(r"\p{Lu}\p{M}*\p{Ll}?|\p{Lo}\p{M}*|\p{Lo}{2}\p{ccc=Virama}")  # J, Dr, එස්
# One-syllable words that end sentences in South Asia, where they would match INITIAL.
FINAL_WORDS = frozenset("है हैं था थी थे थीं हो हों हूँ हूं की दी ली लें दें छ छु ਹੈ ਸੀ ਹਾਂ છે છો છું না".split())  # noqa: SIM905
# The names of the Latin letters in Urdu, whose initials end in its full stop.
URDU_INITIALS = frozenset(
    "اے بی سی ڈی ای ایف جی ایچ آئی جے کے ایل ایم این او پی کیو آر ایس ٹی یو وی ڈبلیو ایکس وائی زیڈ".split()  # noqa: E501, SIM905
)
# Thai has periods only in abbreviations.
UNSPACED_ABBREVIATION = regex.compile(r"\p{Thai}+|\p{Line_Break=SA}{1,2}")
NON_WHITESPACE = regex.compile(r"[^ \t\r\n]+")
MAX_ABBREVIATION_LENGTH = 24  # characters
MAX_CACHED_CHUNKS, MAX_CACHED_CHUNK_LENGTH = 1 << 16, 100

type _ChunkTokens = tuple[tuple[str, ...], tuple[int, ...]]  # texts, and strides to the next


def split_on_whitespace(line: str, offset: int = 0) -> list[TokenList]:
    """Read `line` as one pretokenized sentence, or as none if it is blank."""
    starts = [offset + match.start() for match in NON_WHITESPACE.finditer(line)]
    return [TokenList(NON_WHITESPACE.findall(line), starts)] if starts else []


def _extend_to_known_word(line: str, start: int, end: int, known_words: Container[str]) -> int:
    """Return the end of a known word that starts with an apostrophe or contains a period."""
    if line[start] in APOSTROPHES and (word := TOKEN_PATTERN.match(line, end)) and word["word"]:
        forms = (word[0], word[0].lower(), word[0].title())
        is_known = any(mark + form in known_words for mark in APOSTROPHES for form in forms)
        return int(word.end()) if is_known else end
    limit = start + MAX_ABBREVIATION_LENGTH if line[start].isalnum() else end
    while (period := line.rfind(".", end, limit)) >= 0:
        if line[start : period + 1] in known_words:
            return period + 1
        limit = period
    return end


def _iter_token_spans(chunk: str, known_words: Container[str]) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each token of a `chunk` that has no whitespace."""
    if chunk.isalpha():  # the two common cases need no regular expression
        yield 0, len(chunk)
        return
    if chunk[-1] in TRAILING_MARKS and chunk[:-1].isalpha():
        end = _extend_to_known_word(chunk, 0, len(chunk) - 1, known_words)
        yield from ((0, end), (end, len(chunk)))[: 1 + (end < len(chunk))]
        return
    end = len(chunk) - len(chunk.lstrip("\ufeff"))  # concatenated files have inner BOMs
    while match := TOKEN_PATTERN.search(chunk, end):
        start, end = match.span()
        if chunk[start] in APOSTROPHES or (chunk.startswith(".", end) and match["word"]):
            end = _extend_to_known_word(chunk, start, end, known_words)
        if not INVISIBLE.match(chunk, start) or INVISIBLE.sub("", chunk[start:end]):
            yield start, end


def _split_line(line: str, known_words: Container[str]) -> tuple[list[str], list[int]]:
    texts, starts, position = [], [], 0
    for chunk in line.split():
        position = line.index(chunk, position)
        for start, end in _iter_token_spans(chunk, known_words):
            texts.append(chunk[start:end])
            starts.append(position + start)
        position += len(chunk)
    return texts, starts


def split_tokens(line: str, known_words: Container[str] = ()) -> list[Token]:
    """Split `line` into tokens. `known_words`, such as `Dr.` and `'yan`, are not split."""
    return list(TokenList(*_split_line(line, known_words)))


class TokenCache(dict[str, _ChunkTokens]):
    """Memoizes `split_tokens` for each chunk between spaces."""

    def __init__(self, known_words: Container[str] = ()) -> None:
        self.known_words = known_words

    def _split_chunk(self, chunk: str) -> _ChunkTokens:
        texts, starts = _split_line(chunk, self.known_words)
        if not starts or starts[0]:  # an empty text's stride skips the characters before any token
            texts, starts = ["", *texts], [0, *starts]
        return tuple(texts), tuple(map(sub, [*starts[1:], len(chunk) + 1], starts, strict=True))

    def __missing__(self, chunk: str) -> _ChunkTokens:
        value = ((chunk,), (len(chunk) + 1,)) if chunk.isalpha() else self._split_chunk(chunk)
        if len(self) >= MAX_CACHED_CHUNKS:
            self.clear()
        return self.setdefault(chunk, value) if len(chunk) <= MAX_CACHED_CHUNK_LENGTH else value

    def split_tokens(self, line: str, offset: int = 0) -> TokenList:
        """Return the tokens of `line`, with no Python code for a chunk that occurred before."""
        chunks = list(map(self.__getitem__, line.split(" ")))
        texts = list(chain.from_iterable(map(itemgetter(0), chunks)))
        starts = accumulate(chain.from_iterable(map(itemgetter(1), chunks)), initial=offset)
        return TokenList(list(filter(None, texts)), list(compress(starts, texts)))


@cache
def _list_terminators() -> frozenset[str]:
    """Return the tokens that may end a sentence. The last two stand for ።."""
    characters = array("I", range(TERMINATOR_CODE_LIMIT)).tobytes().decode("utf-32", "ignore")
    return frozenset([*SENTENCE_END.findall(characters), "፡፡", "::"])


@lru_cache(maxsize=1 << 14)
def _is_initial(token: str) -> bool:
    word = normalize_text(token)
    return bool(
        INITIAL.fullmatch(word) and not (word in FINAL_WORDS or UNSPACED_SCRIPT.match(word))
    )


def _is_sentence_end(tokens: TokenList, index: int, *, extended_initials: bool) -> bool:
    """A period after an initial, or before a lowercase letter, does not end a sentence."""
    previous, text, following = (
        tokens.texts[index - 1] if index else "",
        *tokens.texts[index : index + 2],
    )
    if text != ".":
        return not (extended_initials and text == "۔" and previous in URDU_INITIALS)
    if extended_initials and not previous.isascii() and UNSPACED_ABBREVIATION.fullmatch(previous):
        return False
    lacks_space = tokens.touches_previous(index + 1) and following not in CLOSING_MARKS
    return not (lacks_space or following[0].islower() or _is_initial(previous))


def split_sentences(tokens: TokenList, *, extended_initials: bool) -> Iterator[TokenList]:
    """Group `tokens` into sentences, each with its closing quotes and repeated terminators."""
    texts, start, terminators = tokens.texts, 0, _list_terminators()
    for index in compress(count(), map(terminators.__contains__, texts[:-1])):
        if index >= start and _is_sentence_end(tokens, index, extended_initials=extended_initials):
            end = index + 1
            while end < len(texts) and (
                texts[end] in terminators
                or (texts[end] in CLOSING_MARKS and tokens.touches_previous(end))
            ):
                end += 1
            yield tokens[start:end]
            start = end
    if start < len(texts):
        yield tokens[start:]
