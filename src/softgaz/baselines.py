"""BinaryGaz, and the oracles that see the gold mentions (sections 5.2 and 5.3)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from softgaz.candidates import MAX_CANDIDATES, SPAN_LENGTHS, Spans
from softgaz.corpus import NIL, STANDARD_TYPES, Mention, Sentence, Sentences, compute_offsets
from softgaz.features import (
    FeatureMatrix,
    aggregate_span_values,
    compute_span_values,
    get_value_names,
)
from softgaz.kb.entities import NO_TYPE, NamePair
from softgaz.score import MentionLists
from softgaz.text.normalize import make_lookup_key


class BinaryGazetteer:
    """Exact, case-insensitive matching of (name, type) entries of the standard types."""

    def __init__(self, entries: Iterable[tuple[str, str | None]]) -> None:
        self.types_by_name: dict[str, set[str]] = defaultdict(set)
        for name, entity_type in entries:
            if entity_type in STANDARD_TYPES:
                self.types_by_name[make_lookup_key(name)].add(entity_type)
        self.max_words = max((name.count(" ") + 1 for name in self.types_by_name), default=0)

    def iter_matches(self, tokens: Sequence[str]) -> Iterator[Mention]:
        """Yield a mention for each span of `tokens` and each type under which it is listed."""
        words = [make_lookup_key(token) for token in tokens]
        for start in range(len(words)):
            for end in range(start + 1, min(start + self.max_words, len(words)) + 1):
                name = " ".join(filter(None, words[start:end]))
                yield from (Mention(start, end, t) for t in self.types_by_name.get(name, ()))

    def compute_features(self, sentences: Sentences) -> FeatureMatrix:
        """Return the BinaryGaz features of `sentences`."""
        return compute_binary_features(sentences, map(self.iter_matches, sentences))


def compute_binary_features(sentences: Sentences, matches: MentionLists) -> FeatureMatrix:
    """Set 1 at each match's type: in the B half for its first word, in the I half for the rest."""
    offsets, type_count = compute_offsets(sentences), len(STANDARD_TYPES)
    values = np.zeros((offsets[-1], 2 * type_count), dtype=np.float32)
    for offset, sentence_matches in zip(offsets[:-1], matches, strict=True):
        for match in sentence_matches:
            column = STANDARD_TYPES.index(match.type)
            values[offset + match.start, column] = 1
            values[offset + match.start + 1 : offset + match.end, type_count + column] = 1
    return FeatureMatrix(values, offsets, [f"binary/{h}/{t}" for h in "BI" for t in STANDARD_TYPES])


def compute_oracle_el(sentences: Sequence[Sentence]) -> FeatureMatrix:
    """OracleEL: give each non-NIL mention one candidate, of its gold type and with score 1."""
    spans = Spans.from_sentences([sentence.tokens for sentence in sentences])
    gold_types = {
        (offset + mention.start, mention.end - mention.start): STANDARD_TYPES.index(mention.type)
        for offset, sentence in zip(spans.offsets[:-1].tolist(), sentences, strict=True)
        for mention in sentence.mentions
        if mention.link != NIL
    }
    values = {}
    for n in SPAN_LENGTHS:
        types = np.full((len(spans.starts[n]), MAX_CANDIDATES), NO_TYPE, dtype=np.int8)
        types[:, 0] = [gold_types.get((start, n), NO_TYPE) for start in spans.starts[n].tolist()]
        scores = (types != NO_TYPE).astype(np.float32)
        values[n] = compute_span_values(types, scores, len(STANDARD_TYPES))
    return aggregate_span_values(spans, values, get_value_names(STANDARD_TYPES))


def _build_oracle_gazetteer(
    sentences: Sequence[Sentence], pairs: Sequence[NamePair]
) -> BinaryGazetteer:
    entities = [(s.get_text(mention), mention.type) for s in sentences for mention in s.mentions]
    return BinaryGazetteer([*((pair.title, pair.type) for pair in pairs), *entities])


def compute_oracle_gaz(sentences: Sequence[Sentence], pairs: Sequence[NamePair]) -> FeatureMatrix:
    """OracleGaz: compute BinaryGaz with all the entities of `sentences` added to `pairs`."""
    return _build_oracle_gazetteer(sentences, pairs).compute_features([s.tokens for s in sentences])


def augment_nil_mentions(
    soft: FeatureMatrix, sentences: Sequence[Sentence], pairs: Sequence[NamePair]
) -> FeatureMatrix:
    """Append OracleGaz's features for the NIL mentions alone to the `soft` ones (Table 4)."""
    gazetteer, matches = _build_oracle_gazetteer(sentences, pairs), []
    for sentence in sentences:
        nil = {(mention.start, mention.end) for mention in sentence.mentions if mention.link == NIL}
        matches.append(
            [m for m in gazetteer.iter_matches(sentence.tokens) if (m.start, m.end) in nil]
        )
    binary = compute_binary_features([sentence.tokens for sentence in sentences], matches)
    return soft.append_columns(binary.values, binary.columns, np.arange(len(binary.values)))
