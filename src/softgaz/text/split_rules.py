"""Rules that split words where annotators put entity boundaries inside them.

The rules apply to every word, not only to names. Otherwise a split would leak the label.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import regex

from softgaz.storage.schema import stored_as
from softgaz.text.hashing import hash_key
from softgaz.text.segmentation import APOSTROPHES, UNSPACED_SCRIPT
from softgaz.text.tokens import Token

INNER_MARKS = APOSTROPHES + "-/&@_#"  # the marks that `split_tokens` leaves inside words
UNSPACED_CHARACTER = regex.compile(rf"{UNSPACED_SCRIPT.pattern}\p{{M}}*+")
URL_START = regex.compile(r"https?://|www\.")
MIN_AFFIX_WORDS = 3  # distinct words from which annotators split an affix
MIN_AFFIX_SPLIT_SHARE = 0.2  # of the entity words that have the affix
MAX_AFFIX_LENGTH, MIN_SPLIT_STEM_LENGTH = 8, 2  # letters
MIN_SINGLE_CHARACTER_RATIO = 9  # one-character tokens per longer one, in a character-level corpus


class EntityBoundary(NamedTuple):
    """The start or the end of an entity, at `offset` within `word`."""

    word: str
    offset: int
    is_start: bool


def split_at_offsets(tokens: Iterable[Token], offsets: Sequence[int]) -> Iterator[Token]:
    """Split `tokens` at the sorted text `offsets`."""
    for token in tokens:
        inner = offsets[bisect_right(offsets, token.start) : bisect_left(offsets, token.end)]
        for start, end in pairwise([token.start, *inner, token.end]):
            yield Token(token.text[start - token.start : end - token.start], start)


def is_character_level(tokens: Iterable[str]) -> bool:
    """Return whether nearly all `tokens` in scripts without spaces are single characters."""
    lengths = [len(UNSPACED_CHARACTER.findall(token)) for token in tokens if not token.isascii()]
    return lengths.count(1) > MIN_SINGLE_CHARACTER_RATIO * sum(length > 1 for length in lengths)


def _learn_affixes(boundaries: Iterable[EntityBoundary], *, prefixes: bool) -> list[int]:
    split_words: dict[str, list[str]] = defaultdict(list)
    unsplit_counts: Counter[str] = Counter()
    for word, offset, _ in (boundary for boundary in boundaries if boundary.is_start == prefixes):
        if 0 < offset < len(word):
            split_words[word[:offset] if prefixes else word[offset:]].append(word)
        else:
            lengths = range(1, min(len(word), MAX_AFFIX_LENGTH + 1))
            unsplit_counts.update(word[:n] if prefixes else word[-n:] for n in lengths)
    return [
        hash_key(affix)
        for affix, words in split_words.items()
        if len(set(words)) >= MIN_AFFIX_WORDS and len(affix) <= MAX_AFFIX_LENGTH
        if len(words) >= MIN_AFFIX_SPLIT_SHARE * (len(words) + unsplit_counts[affix])
    ]


@dataclass(frozen=True)
class SplitRules:
    """Where to split inside tokens. Affixes and words are stored as hashes."""

    by_character: bool = stored_as("characters", default=False)  # in scripts without spaces
    marks: str = stored_as("marks", "")  # each becomes a token
    prefixes: Sequence[int] = stored_as("prefixes", ())
    suffixes: Sequence[int] = stored_as("suffixes", ())
    word_offsets: Mapping[str, Sequence[int]] = field(
        default_factory=dict, metadata={"key": "words"}
    )

    def __bool__(self) -> bool:
        return bool(
            self.by_character or self.marks or self.prefixes or self.suffixes or self.word_offsets
        )

    def __or__(self, other: SplitRules) -> SplitRules:
        return SplitRules(
            self.by_character or other.by_character,
            "".join(sorted({*self.marks, *other.marks})),
            sorted({*self.prefixes, *other.prefixes}),
            sorted({*self.suffixes, *other.suffixes}),
            dict(sorted({**self.word_offsets, **other.word_offsets}.items())),
        )

    @classmethod
    def learn_marks(cls, boundaries: Iterable[EntityBoundary]) -> SplitRules:
        """Return rules for the punctuation marks that are adjacent to `boundaries`."""
        adjacent = (word[i - 1 : i + 1] for word, i, _ in boundaries if 0 < i < len(word))
        marks = set(INNER_MARKS).intersection("".join(adjacent))
        if not marks.isdisjoint(APOSTROPHES):
            marks.update(APOSTROPHES)
        return cls(marks="".join(sorted(marks)))

    @classmethod
    def learn_affixes(cls, boundaries: Sequence[EntityBoundary]) -> SplitRules:
        """Return rules for `boundaries` between letters, ignoring a word's minority splits."""
        counts, word_offsets = Counter(boundaries), defaultdict(list)
        for (word, offset, is_start), split_count in sorted(counts.items()):
            unsplit = EntityBoundary(word, 0 if is_start else len(word), is_start)
            if 0 < offset < len(word) and split_count >= counts[unsplit]:
                word_offsets[str(hash_key(word))].append(offset)
        prefixes, suffixes = (_learn_affixes(boundaries, prefixes=side) for side in (True, False))
        return cls(prefixes=prefixes, suffixes=suffixes, word_offsets=dict(word_offsets))

    @cached_property
    def _standalone_pattern(self) -> regex.Pattern[str]:
        patterns = [UNSPACED_CHARACTER.pattern] if self.by_character else []
        return regex.compile("|".join([*patterns, *map(regex.escape, self.marks)]) or "(?!)")

    def _iter_affix_offsets(self, word: str) -> Iterator[int]:
        """In a script with case, affixes are split only from capitalized stems."""
        yield from self.word_offsets.get(str(hash_key(word)), ())
        lengths = range(min(MAX_AFFIX_LENGTH, len(word) - MIN_SPLIT_STEM_LENGTH), 0, -1)
        start = next(
            (n for n in lengths if not word[n].islower() and hash_key(word[:n]) in self.prefixes), 0
        )
        yield start
        if not word[start].islower():
            ends = (len(word) - n for n in lengths if hash_key(word[-n:]) in self.suffixes)
            yield next((end for end in ends if end - start >= MIN_SPLIT_STEM_LENGTH), 0)

    def find_offsets(self, token: str) -> list[int]:
        """Return the sorted offsets inside `token` at which to split it."""
        if URL_START.match(token):
            return []
        spans = (match.span() for match in self._standalone_pattern.finditer(token))
        offsets = {0, len(token), *chain.from_iterable(spans)}
        if self.word_offsets or self.prefixes or self.suffixes:
            for start, end in pairwise(sorted(offsets)):
                offsets.update(start + i for i in self._iter_affix_offsets(token[start:end]))
        return sorted(offsets)[1:-1]
