"""Counting a collection's mentions by their keys."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from softgaz.entities import Link, TaggedChunk, iter_contexts
from softgaz.storage.schema import Record
from softgaz.text.chunking import DocumentChunk
from softgaz.text.cleaning import clean_word
from softgaz.text.normalize import normalize_text

MAX_EXAMPLES = 50  # mentions in context, for each entity


class MentionRecord(NamedTuple):
    """One mention, with its context if the output shows that."""

    key: str
    text: str
    type: str
    link: Link | None
    full_name: str | None
    passage_index: int = 0  # in its chunk
    before: str = ""
    after: str = ""


def iter_mention_records(chunk: TaggedChunk, *, with_context: bool) -> Iterator[MentionRecord]:
    """Yield a record for each entity of `chunk` that has a key."""
    for index, (passage, entities) in enumerate(chunk):
        contexts = iter_contexts(passage, entities) if with_context else [("", "")] * len(entities)
        for e, context in zip(entities, contexts, strict=True):
            if e.key:
                yield MentionRecord(e.key, e.text, e.type, e.link, e.full_name, index, *context)


@dataclass
class MentionGroup:
    """The mentions of one key, or of several that name one entity."""

    keys: list[str]  # the first is the group's own
    link: Link | None
    variants: Counter[str] = field(default_factory=Counter)
    full_names: Counter[str] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)
    sections: array[int] = field(default_factory=partial(array, "I"))  # one for each mention
    examples: list[tuple[int, MentionRecord]] = field(default_factory=list)  # with their sections

    def merge(self, other: MentionGroup) -> None:
        """Add the mentions of `other`."""
        self.keys += other.keys
        self.variants.update(other.variants)
        self.full_names.update(other.full_names)
        self.types.update(other.types)
        self.sections += other.sections
        self.examples += other.examples


class Document(NamedTuple):
    """A document's id, and its values for the kept columns."""

    id: str
    values: Record


class MentionCounter:
    """Groups mentions by key.

    Entities co-occur within a *section*: a document that has an id and is short enough to be one
    chunk, or else a passage.
    """

    def __init__(self, *, with_context: bool = False) -> None:
        self.with_context = with_context
        self.groups: dict[str, MentionGroup] = {}
        self.documents: list[Document] = []
        self.section_documents = array("I")  # the document index of each section

    def add_chunk(self, chunk: DocumentChunk, mentions: Sequence[MentionRecord]) -> None:
        """Count the `mentions` of the next `chunk`."""
        if chunk.is_first:
            first = chunk.passages[0]
            self.documents.append(Document(str(first.document_id), dict(first.kept_columns or {})))
        is_whole, section = chunk.has_id and chunk.is_first and not chunk.is_full, -1
        previous_passage = None
        for mention in mentions:
            if (passage := 0 if is_whole else mention.passage_index) != previous_passage:
                section, previous_passage = len(self.section_documents), passage
                self.section_documents.append(len(self.documents) - 1)
            if (group := self.groups.get(mention.key)) is None:
                group = self.groups[mention.key] = MentionGroup([mention.key], mention.link)
            group.variants[normalize_text(clean_word(mention.text))] += 1
            group.full_names[normalize_text(mention.full_name or clean_word(mention.text))] += 1
            group.types[mention.type] += 1
            group.sections.append(section)
            if self.with_context and len(group.examples) < MAX_EXAMPLES:
                group.examples.append((section, mention))
