"""Sentences, their entity mentions, and the tag schemes that encode them (section 2)."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from softgaz.storage.atomic import write_text
from softgaz.text.normalize import normalize_text
from softgaz.utils.errors import InputError
from softgaz.utils.indexing import (
    Indices,
    accumulate_lengths,
    concatenate_ranges,
    factorize,
    measure_lengths,
)

NIL = "NIL"
STANDARD_TYPES = ("PER", "LOC", "ORG")  # the paper's, in order of precedence
TYPE_ALIASES = {
    **dict.fromkeys(("PER", "PERS", "PERSON", "PEOPLE"), "PER"),
    **dict.fromkeys(("LOC", "GPE", "PLACE", "LOCATION"), "LOC"),
    **dict.fromkeys(("ORG", "ORGANISATION", "ORGANIZATION"), "ORG"),
}
PREFIXED_TAG = re.compile(r"([BIESLUM])[-_](\S.*)", re.IGNORECASE)
BARE_TAG = re.compile(r"[^\W\d_][\w.:/-]*\w")
OUTSIDE_TAGS = {"O", "OTHER"}
PREFIX_ALIASES = {"L": "E", "U": "S", "M": "I"}
MAX_SENTENCE_TOKENS = 1000
MAX_CORPUS_TOKENS = 5_000_000

type Sentences = Sequence[Sequence[str]]


def canonicalize_type(entity_type: str) -> str:
    """Return PER for PERSON, LOC for GPE, and so on. Other types are unchanged."""
    return TYPE_ALIASES.get(entity_type, entity_type)


@dataclass(frozen=True, order=True)
class Mention:
    """Tokens `start` to `end` (exclusive) name an entity. `link` is a KB id, NIL or unknown."""

    start: int
    end: int
    type: str
    link: str | None = None

    def shift(self, offset: int) -> Mention:
        """Return this mention moved by `offset` tokens."""
        return (
            Mention(self.start + offset, self.end + offset, self.type, self.link)
            if offset
            else self
        )

    def overlaps(self, start: int, end: int) -> bool:
        """Return whether this mention shares a token with the span from `start` to `end`."""
        return self.start < end and start < self.end

    def find_overlapping(self, mentions: Iterable[Mention]) -> list[Mention]:
        """Return the `mentions` that share a token with this one."""
        return [mention for mention in mentions if mention.overlaps(self.start, self.end)]


@lru_cache(maxsize=1 << 12)
def parse_tag(tag: str) -> tuple[str, str] | None:
    """Split `tag` of any scheme into B, I, E, S, O or "" (a bare type), and an uppercase type."""
    tag = tag.upper()
    if tag in OUTSIDE_TAGS:
        return "O", ""
    if match := PREFIXED_TAG.fullmatch(tag):
        return PREFIX_ALIASES.get(match[1], match[1]), match[2]
    return ("", tag) if BARE_TAG.fullmatch(tag.replace(" ", "_")) else None


def decode_tags(tags: Sequence[str]) -> tuple[Mention, ...]:
    """Return the mentions that `tags` encode. As in conlleval, an I- tag may start one."""
    mentions: list[Mention] = []
    open_type = None
    for index, tag in enumerate(tags):
        prefix, entity_type = parse_tag(tag) or ("O", "")
        if entity_type == open_type and prefix not in ("B", "S"):
            mentions[-1] = Mention(mentions[-1].start, index + 1, entity_type)
        elif prefix != "O":
            mentions.append(Mention(index, index + 1, entity_type))
        open_type = None if prefix in ("O", "E", "S") else entity_type
    return tuple(mentions)


def encode_iob2(mentions: Iterable[Mention], length: int) -> list[str]:
    """Return the IOB2 tags of a sentence of `length` tokens."""
    tags = ["O"] * length
    for mention in mentions:
        for index in range(mention.start, mention.end):
            tags[index] = f"{'B' if index == mention.start else 'I'}-{mention.type}"
    return tags


def encode_bioes(mentions: Sequence[Mention], length: int) -> list[str]:
    """Return the BIOES tags of a sentence of `length` tokens."""
    tags = encode_iob2(mentions, length)
    for mention in mentions:
        tags[mention.end - 1] = f"{'S' if mention.end - mention.start == 1 else 'E'}-{mention.type}"
    return tags


class SourceLocation(NamedTuple):
    """Where a sentence was read."""

    path: Path
    line_numbers: Sequence[int]  # of each token
    no_space_before: Sequence[int]  # indices of the tokens that only an annotator's split created
    task_id: str | int | None = None  # of an annotation tool's record


@dataclass(frozen=True)
class Sentence:
    """An annotated sentence."""

    tokens: tuple[str, ...]
    mentions: tuple[Mention, ...] = ()
    location: SourceLocation | None = field(default=None, compare=False, repr=False)

    @property
    def tags(self) -> list[str]:
        """The IOB2 tags."""
        return encode_iob2(self.mentions, len(self.tokens))

    @property
    def key(self) -> tuple[str, ...]:
        """The normalized tokens, which are equal for duplicate sentences."""
        return tuple(map(normalize_text, self.tokens))

    def get_text(self, mention: Mention) -> str:
        """Return the tokens of `mention`, separated by spaces."""
        return " ".join(self.tokens[mention.start : mention.end])

    def rename_types(self, names: Mapping[str, str]) -> Sentence:
        """Return this sentence with each entity type in `names` replaced by its value."""
        mentions = (replace(m, type=names.get(m.type, m.type)) for m in self.mentions)
        return replace(self, mentions=tuple(mentions))

    def filter_types(self, types: Sequence[str]) -> Sentence:
        """Keep the mentions of `types`, or all if it is empty. Aliases such as GPE are renamed."""
        if not types:
            return self
        renamed = self.rename_types({a: name for a, name in TYPE_ALIASES.items() if a not in types})
        return replace(self, mentions=tuple(m for m in renamed.mentions if m.type in types))


def require_entities(sentences: Sequence[Sentence], source_name: object) -> None:
    """Raise `InputError` if none of `sentences` has a mention."""
    if not any(sentence.mentions for sentence in sentences):
        raise InputError(f"{source_name} has no entities: every tag is O, or of an excluded type")


def count_entity_types(sentences: Iterable[Sentence]) -> Counter[str]:
    """Count the mentions of each type."""
    return Counter(mention.type for sentence in sentences for mention in sentence.mentions)


def deduplicate_sentences(
    sentences: Iterable[Sentence], seen_keys: set[tuple[str, ...]] | None = None
) -> list[Sentence]:
    """Keep the first occurrence of each sentence, and add its key to `seen_keys`."""
    seen_keys, unique = set() if seen_keys is None else seen_keys, []
    for sentence in sentences:
        if (key := sentence.key) not in seen_keys:
            seen_keys.add(key)
            unique.append(sentence)
    return unique


def write_corpus(path: Path, sentences: Iterable[Sentence]) -> None:
    """Write JSON Lines, with each mention's link at its first token."""
    lines = []
    for sentence in sentences:
        link_by_start = {mention.start: mention.link for mention in sentence.mentions}
        links = [link_by_start.get(index) or "" for index in range(len(sentence.tokens))]
        record = {"tokens": sentence.tokens, "ner_tags": sentence.tags, "links": links}
        lines.append(json.dumps(record, ensure_ascii=False) + "\n")
    write_text(path, "".join(lines))


def load_corpus(path: Path) -> list[Sentence]:
    """Read what `write_corpus` wrote. `formats.corpora` reads users' files."""
    sentences = []
    for record in map(json.loads, path.read_bytes().splitlines()):
        links = record["links"]
        mentions = (
            replace(m, link=links[m.start] or None) for m in decode_tags(record["ner_tags"])
        )
        sentences.append(Sentence(tuple(record["tokens"]), tuple(mentions)))
    return sentences


def collect_sentences(sentences: Iterable[Iterable[str]]) -> list[list[str]]:
    """Return `sentences` as lists, rejecting strings, which would be read as characters."""
    lists = [sentence if isinstance(sentence, str) else list(sentence) for sentence in sentences]
    if isinstance(sentences, str) or any(isinstance(sentence, str) for sentence in lists):
        raise TypeError('expected a list of sentences, each a list of tokens: [["a", "b"], ["c"]]')
    return cast(list[list[str]], lists)


def flatten_tokens(sentences: Sentences) -> list[str]:
    """Return the tokens of all `sentences` in one list."""
    return list(chain.from_iterable(sentences))


def compute_offsets(sentences: Sentences) -> Indices:
    """Return the index of each sentence's first token among all tokens, and then their count."""
    return accumulate_lengths(measure_lengths(sentences))


type WordFunction[T: np.generic] = Callable[[Sequence[str]], NDArray[T]]  # a row for each word


@dataclass(frozen=True)
class IndexedText:
    """Sentences as a table of `words`, and each token's index in it."""

    words: Sequence[str]
    word_ids: Indices
    offsets: Indices  # as from `compute_offsets`
    _word_rows: dict[object, NDArray[Any]] = field(default_factory=dict)  # by `WordFunction`

    @classmethod
    def from_sentences(cls, sentences: Sentences) -> IndexedText:
        """Index `sentences` by their distinct words."""
        return cls(*factorize(flatten_tokens(sentences)), compute_offsets(sentences))

    def list_tokens(self) -> list[str]:
        """Return the tokens of all its sentences."""
        return list(map(self.words.__getitem__, self.word_ids.tolist()))

    def list_sentences(self) -> list[list[str]]:
        """Return the tokens of each sentence."""
        tokens = self.list_tokens()
        return [tokens[start:end] for start, end in pairwise(self.offsets.tolist())]

    def select_sentences(self, indices: Indices) -> tuple[Indices, IndexedText]:
        """Return the token indices and the text of some sentences. It shares the word table."""
        lengths = self.offsets[indices + 1] - self.offsets[indices]
        tokens = concatenate_ranges(self.offsets[indices], lengths)
        offsets = accumulate_lengths(lengths)
        return tokens, replace(self, word_ids=self.word_ids[tokens], offsets=offsets)

    def map_words[T: np.generic](self, compute: WordFunction[T]) -> NDArray[T]:
        """Return a row for each token. `compute` is called once for the whole word table."""
        if compute not in self._word_rows:
            self._word_rows[compute] = compute(self.words)
        return cast(NDArray[T], self._word_rows[compute].take(self.word_ids, axis=0))
