"""Passages: the lines of a document, before and after tokenization."""

import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import accumulate
from typing import Any, Final

from softgaz.storage.schema import Record
from softgaz.text.tokens import TokenList
from softgaz.text.unwrap import unwrap_lines

FLUSH_LINE = ""  # in a stream of lines, the equivalent of FLUSH


class Flush(Enum):
    """Marks where a pipe's writer has paused, so that all earlier input must be processed now."""

    FLUSH = 0


FLUSH: Final = Flush.FLUSH

type SentenceSplitter = Callable[[str, int], Sequence[TokenList]]  # of a text and its offset


@dataclass(frozen=True)
class RawPassage:
    """A line, or wrapped lines that belong together, at `offset` characters into its document."""

    text: str
    offset: int
    line_end: str = "\n"
    document_id: str | int = ""
    kept_columns: Mapping[str, Any] | None = None  # the document's values for --keep-column

    def tokenize(self, split: SentenceSplitter) -> Passage:
        """Return this passage with the sentences that `split` finds in it."""
        return Passage(**vars(self), sentences=split(self.text, self.offset))


@dataclass(frozen=True)
class Passage(RawPassage):
    """A tokenized passage, or one sentence of a corpus."""

    sentences: Sequence[TokenList] = ()
    rows: Sequence[Any] | None = None  # a corpus's original rows, which CoNLL output repeats

    @classmethod
    def from_words(cls, words: Sequence[str], offset: int = 0, **values: Any) -> Passage:
        """Return the one-sentence passage whose text is `words` separated by spaces."""
        starts = accumulate((len(word) + 1 for word in words), initial=offset)
        sentences = [TokenList(list(words), list(starts)[:-1])] if words else []
        return cls(" ".join(words), offset, "\n" if words else "", sentences=sentences, **values)

    @cached_property
    def tokens(self) -> TokenList:
        """The tokens of all its sentences."""
        return TokenList.concatenate(self.sentences)

    def tokenize(self, split: SentenceSplitter) -> Passage:
        """Return this passage, which is already tokenized."""
        return self


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or one of pandas's missing values."""
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def split_lines(text: str) -> Iterable[str]:
    """Return the lines of `text` with their line ends. An empty text has one line."""
    return io.StringIO(text, newline="") if text else ["\n"]


def iter_passages(
    lines: Iterable[str],
    document_id: str | int = "",
    kept_columns: Record | None = None,
    *,
    unwrap: bool = True,
) -> Iterator[RawPassage | Flush]:
    """Yield the passages of one document's `lines`, joining wrapped lines if `unwrap` is set."""
    offset = 0
    for line in unwrap_lines(lines) if unwrap else lines:
        text = line.rstrip("\r\n")
        passage = RawPassage(text, offset, line[len(text) :], document_id, kept_columns)
        yield FLUSH if line == FLUSH_LINE else passage
        offset += len(line)


def tokenize_document(text: str, split: SentenceSplitter) -> list[Passage]:
    """Return the tokenized passages of `text`."""
    return [p.tokenize(split) for p in iter_passages(split_lines(text)) if p is not FLUSH]
