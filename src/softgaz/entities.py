"""The results of tagging: entities, with their offsets, candidates and links."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from softgaz.corpus import Mention
from softgaz.text.passages import Passage

MAX_CONTEXT_CHARACTERS = 150  # on each side of an entity
SCORE_DECIMALS = 4


def replace_fields[T](record: T, **values: object) -> T:
    """Do what `dataclasses.replace` does for this module's classes, several times as fast."""
    copy = object.__new__(type(record))
    vars(copy).update(vars(record), **values)
    return copy


@dataclass(frozen=True)
class Candidate:
    """A KB entry that a span may name, with the retriever's score."""

    id: str
    name: str
    type: str | None
    score: float


@dataclass(frozen=True)
class Link(Candidate):
    """The KB entry that an entity names. `score` is the probability that it is correct."""

    url: str | None = None  # its Wikipedia page, or else its Wikidata item
    wikidata_id: str | None = None
    country: str | None = None  # an ISO 3166-1 code
    latitude: float | None = None
    longitude: float | None = None


@dataclass(frozen=True)
class Entity:
    """An entity at characters `start` to `end` of its document. Token indices are per passage.

    The field names are public: they are the keys of the JSON output.
    """

    text: str
    type: str
    start: int
    end: int
    start_token: int
    end_token: int
    confidence: float  # the model's probability of exactly this span and type
    candidates: tuple[Candidate, ...] = ()
    link: Link | None = None
    source: str = "model"  # or "list", for a name in the user's name list
    full_name: str | None = None  # the longer name in the same document that this one refers to
    key: str | None = None  # one of the `keys` of its row in the entity table, if it has a row

    @property
    def mention(self) -> Mention:
        """The token span and the type."""
        return Mention(self.start_token, self.end_token, self.type)

    @classmethod
    def from_mention(cls, passage: Passage, mention: Mention, confidence: float) -> Entity:
        """Return the entity for a `mention` among the tokens of `passage`."""
        start, end = passage.tokens.starts[mention.start], passage.tokens.get_end(mention.end - 1)
        text = passage.text[start - passage.offset : end - passage.offset]
        confidence = round(confidence, SCORE_DECIMALS)
        return cls(text, mention.type, start, end, mention.start, mention.end, confidence)


type TaggedChunk = Sequence[tuple[Passage, Sequence[Entity]]]


def iter_contexts(passage: Passage, entities: Iterable[Entity]) -> Iterator[tuple[str, str]]:
    """Yield the text before and after each of `entities` within its sentence."""
    starts = [sentence.starts[0] for sentence in passage.sentences]
    for entity in entities:
        sentence = passage.sentences[bisect_right(starts, entity.start) - 1]
        start = max(sentence.starts[0], entity.start - MAX_CONTEXT_CHARACTERS) - passage.offset
        end = min(sentence.get_end(-1), entity.end + MAX_CONTEXT_CHARACTERS) - passage.offset
        before = passage.text[start : entity.start - passage.offset]
        yield before, passage.text[entity.end - passage.offset : end]
