"""The options for reading corpora and documents, which every command takes."""

from collections.abc import Sequence
from dataclasses import dataclass

OFFSET_UNITS = ("characters", "inclusive", "bytes", "tokens", "tokens-inclusive")
EMPTY_TEXT_POLICIES = ("keep", "drop")


@dataclass(frozen=True)
class ReaderOptions:
    """The field names are the public keywords and, with hyphens, the command-line options."""

    encoding: str = "utf-8"
    split_after: Sequence[str] = ()  # tokens that end a sentence of rows
    drop_broken: bool = False
    tag_column: str | int = ""  # a name, or a number from 1
    token_column: str | int = ""
    labels: Sequence[str] = ()  # the tags that numbers stand for, from 0
    text_column: Sequence[str] = ()  # of documents, or of an export's texts
    offsets: str = ""  # one of OFFSET_UNITS
    empty_texts: str = ""  # one of EMPTY_TEXT_POLICIES, for an export's texts without spans
