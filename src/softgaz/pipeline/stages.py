"""The stages between reading and writing: tokenize, predict, override and link."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from softgaz.corpus import Mention
from softgaz.entities import Entity, TaggedChunk
from softgaz.inference.overrides import NameList
from softgaz.linking.corrections import Corrections
from softgaz.text.chunking import DocumentChunk, batch_chunks, iter_document_chunks
from softgaz.text.passages import FLUSH, Flush, Passage, is_missing, iter_passages, split_lines
from softgaz.text.segmentation import split_on_whitespace
from softgaz.text.tokenizer import Tokenizer
from softgaz.text.tokens import TokenList
from softgaz.utils.errors import InputError
from softgaz.utils.memory import pause_collection


class EntityPredictor(Protocol):
    """A tagger, as the pipeline uses it."""

    @property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer that matches its training text."""

    @property
    def is_multithreaded(self) -> bool:
        """Whether one process already uses all cores, as an encoder does."""

    def predict_mentions(
        self, passages: Sequence[Passage], *, with_confidence: bool
    ) -> list[dict[Mention, float]]:
        """Return each passage's mentions, by their token indices in it, with their confidences."""

    def link_entities(self, chunks: list[TaggedChunk]) -> list[TaggedChunk]:
        """Return `chunks` with the candidates and the link of each entity."""


@dataclass(frozen=True)
class Pipeline:
    """Tags chunks of passages. It is picklable if `predictor` is."""

    predictor: EntityPredictor
    name_list: NameList | None = None
    is_pretokenized: bool = False  # whether whitespace already separates the tokens
    with_details: bool = True  # whether to compute candidates and links
    with_confidence: bool = True  # if `with_details` is set
    with_corrections: bool = True  # whether to apply the edited rows of `name_list`

    @property
    def corrections(self) -> Corrections:
        """The user's edits to the entity table."""
        return self.name_list.corrections if self.name_list else Corrections()

    def _split_sentences(self, text: str, offset: int) -> Sequence[TokenList]:
        if self.is_pretokenized:
            return split_on_whitespace(text, offset)
        sentences = self.predictor.tokenizer(text, offset)
        if self.name_list and self.name_list.entries:
            return list(map(self.name_list.split_tokens, sentences))
        return sentences

    def tokenize(self, chunks: Sequence[DocumentChunk]) -> list[Passage]:
        """Return the passages of all `chunks`, with their sentences."""
        return [p.tokenize(self._split_sentences) for chunk in chunks for p in chunk.passages]

    def predict(self, passages: Sequence[Passage]) -> TaggedChunk:
        """Return each of `passages` with the model's entities."""
        with_confidence = self.with_details and self.with_confidence
        mentions = self.predictor.predict_mentions(passages, with_confidence=with_confidence)
        return [
            (passage, [Entity.from_mention(passage, *pair) for pair in confidences.items()])
            for passage, confidences in zip(passages, mentions, strict=True)
        ]

    def override(self, tagged: TaggedChunk) -> TaggedChunk:
        """Apply the name list."""
        if not (self.name_list and self.name_list.entries):
            return tagged
        return [(p, self.name_list.override_entities(p, entities)) for p, entities in tagged]

    def correct(self, linked: TaggedChunk) -> TaggedChunk:
        """Apply the corrections."""
        if not (self.with_corrections and (corrections := self.corrections)):
            return linked
        return [(passage, corrections.correct_entities(entities)) for passage, entities in linked]

    @pause_collection()
    def __call__(self, chunks: Sequence[DocumentChunk]) -> list[TaggedChunk]:
        """Run all stages on `chunks`."""
        tagged = iter(self.override(self.predict(self.tokenize(chunks))))
        by_chunk: list[TaggedChunk] = [
            list(islice(tagged, len(chunk.passages))) for chunk in chunks
        ]
        if not (self.with_details or self.corrections):
            return by_chunk
        return list(map(self.correct, self.predictor.link_entities(by_chunk)))

    def tag_texts(
        self, texts: Iterable[str], batch_size: int | None = None
    ) -> Iterator[list[Entity]]:
        """Yield the entities of each of `texts`, reading at most `batch_size` texts ahead."""
        ends_text: deque[bool] = deque()  # for each chunk that is read and not yet tagged

        def iter_text_chunks() -> Iterator[DocumentChunk | Flush]:
            for number, text in enumerate(texts, 1):
                if not (isinstance(text, str) or is_missing(text)):
                    raise InputError(f"text {number} is a {type(text).__name__}; expected a string")
                lines = split_lines(text if isinstance(text, str) else "")
                chunks = list(iter_document_chunks(iter_passages(lines, number)))
                ends_text.extend([False] * (len(chunks) - 1) + [True])
                yield from chunks
                if batch_size and not number % batch_size:
                    yield FLUSH

        entities: list[Entity] = []
        for batch in batch_chunks(iter_text_chunks()):
            for tagged in () if batch is FLUSH else self(batch):
                entities += [entity for _, group in tagged for entity in group]
                if ends_text.popleft():
                    yield entities
                    entities = []
