"""Splitting documents into chunks and grouping those into batches, which bounds memory use."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from softgaz.text.passages import FLUSH, Flush, RawPassage

CHUNK_CHARACTERS = 50_000
BATCH_CHARACTERS = 500_000
PASSAGE_OVERHEAD_CHARACTERS = 20  # added to the length of each passage, however short


class DocumentChunk(NamedTuple):
    """A document, or part of a long one. Entity linking uses the context of one chunk."""

    passages: Sequence[RawPassage]
    is_first: bool = True  # of its document
    has_id: bool = True  # false for plain text when there is only one input file
    path: Path | None = None

    @property
    def is_full(self) -> bool:
        """Whether its document may continue in another chunk."""
        return self.size >= CHUNK_CHARACTERS

    @property
    def size(self) -> int:
        """The length in characters, with the overhead of each passage."""
        return sum(len(passage.text) + PASSAGE_OVERHEAD_CHARACTERS for passage in self.passages)


def iter_document_chunks(
    document: Iterable[RawPassage | Flush],
    path: Path | None = None,
    *,
    is_only_file: bool = False,
    split_documents: bool = True,
) -> Iterator[DocumentChunk | Flush]:
    """Yield the chunks of `document`. Without `split_documents`, one with an id is not split."""
    passages: list[RawPassage] = []
    is_first, has_id, size = True, True, 0
    for passage in document:
        if passage is not FLUSH:
            passages.append(passage)
            size += len(passage.text) + PASSAGE_OVERHEAD_CHARACTERS
            has_id = not (is_only_file and passage.document_id == str(path))
        is_full = size >= CHUNK_CHARACTERS and (split_documents or not has_id)
        if passages and (passage is FLUSH or is_full):
            yield DocumentChunk(passages, is_first, has_id, path)
            passages, is_first, size = [], False, 0
        if passage is FLUSH:
            yield FLUSH
    if passages:
        yield DocumentChunk(passages, is_first, has_id, path)


def batch_chunks(chunks: Iterable[DocumentChunk | Flush]) -> Iterator[list[DocumentChunk] | Flush]:
    """Group `chunks` into batches of about `BATCH_CHARACTERS`. A flush also ends a batch."""
    batch, size = [], 0
    for chunk in chunks:
        if chunk is not FLUSH:
            batch.append(chunk)
            size += chunk.size
        if batch and (chunk is FLUSH or size >= BATCH_CHARACTERS):
            yield batch
            batch, size = [], 0
        if chunk is FLUSH:
            yield FLUSH
    if batch:
        yield batch
