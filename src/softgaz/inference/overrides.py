"""A user's list of typed names, which overrides the model's predictions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import regex

from softgaz.corpus import Mention, canonicalize_type
from softgaz.entities import Entity, Link
from softgaz.linking.corrections import Corrections, RowEdit
from softgaz.storage.schema import Record
from softgaz.text.cleaning import clean_word
from softgaz.text.normalize import normalize_text
from softgaz.text.passages import Passage
from softgaz.text.segmentation import UNSPACED_SCRIPT
from softgaz.text.split_rules import UNSPACED_CHARACTER, SplitRules, split_at_offsets
from softgaz.text.tokens import Token, TokenList
from softgaz.utils.errors import InputError, quote_excerpt

APOSTROPHE_VARIANTS, HYPHEN_VARIANTS = "'’‘ʼʻ`´′", "-‐‑"
UNIFY_MARKS = str.maketrans(
    dict.fromkeys(APOSTROPHE_VARIANTS, "'") | dict.fromkeys(HYPHEN_VARIANTS, "-")
)
FINEST_SPLIT = SplitRules(by_character=True, marks=APOSTROPHE_VARIANTS + HYPHEN_VARIANTS)
SEGMENT = regex.compile(
    rf"{UNSPACED_CHARACTER.pattern}|(?:(?!{UNSPACED_SCRIPT.pattern})[\p{{L}}\p{{M}}\p{{N}}])+|\S"
)
BLOCKED_TYPE = "O"  # of a listed name that must not be tagged


@lru_cache(maxsize=1 << 16)
def _split_segments(text: str) -> tuple[str, ...]:
    """Return units of `text` that do not depend on how it was tokenized."""
    return tuple(SEGMENT.findall(normalize_text(clean_word(text)).translate(UNIFY_MARKS)))


class NameListEntry(NamedTuple):
    """One row of a name list."""

    name: str
    type: str
    link: Link | None


def _is_strictly_inside(inner: Entity, outer: Entity) -> bool:
    """Return whether `outer` has more words, and not only the rest of a word that was split."""
    counts = (len(UNSPACED_CHARACTER.sub(" x ", e.text).split()) for e in (inner, outer))
    return inner.end <= outer.end and next(counts) < next(counts)


class NameList:
    """Case-sensitive `entries` from `source`, which also match in all capitals, and `corrections`.

    If `model_types` has an alias of a listed type, such as PERSON for PER, the alias is used.
    """

    def __init__(
        self,
        entries: Iterable[NameListEntry],
        source: object,
        model_types: Sequence[str] = (),
        corrections: Corrections | None = None,
    ) -> None:
        self.corrections = corrections or Corrections()
        type_names = {canonicalize_type(t): t for t in model_types} | {t: t for t in model_types}
        names: dict[tuple[str, ...], NameListEntry] = {}
        uppercase_names: dict[tuple[str, ...], NameListEntry] = {}
        for entry in entries:
            entry = entry._replace(type=type_names.get(entry.type, entry.type))
            key, prefix = _split_segments(entry.name), f"{source}: {quote_excerpt(entry.name)}"
            if (other := names.get(key, entry)).type != entry.type:
                raise InputError(f"{prefix} is listed as both {other.type} and {entry.type}")
            if other.link and entry.link and other.link.id != entry.link.id:
                raise InputError(f"{prefix} has both ids {other.link.id} and {entry.link.id}")
            names[key] = other if other.link else entry
            uppercase_names[_split_segments(entry.name.upper())] = names[key]
        self.entries = uppercase_names | names
        self.prefixes = {key[:end] for key in self.entries for end in range(1, len(key) + 1)}
        self.listed = list(names.values())
        edited_types = (edit.fields["type"] for edit in self.corrections.edits if edit.key)
        self.types = sorted(
            {*(entry.type for entry in self.listed), *edited_types} - {BLOCKED_TYPE}
        )

    def __or__(self, other: NameList) -> NameList:
        """The names and the edits of `other` take precedence."""
        kept = (entry for entry in self.listed if _split_segments(entry.name) not in other.entries)
        return NameList([*kept, *other.listed], "", (), self.corrections | other.corrections)

    def serialize(self) -> Record:
        """Return the record that a model stores."""
        entries = [[name, name_type, link and vars(link)] for name, name_type, link in self.listed]
        return {"entries": entries, "edits": self.corrections.edits}

    @classmethod
    def deserialize(cls, record: Record) -> NameList:
        """Read what `serialize` returned."""
        entries = (
            NameListEntry(name, name_type, link and Link(**link))
            for name, name_type, link in record["entries"]
        )
        return cls(entries, "", (), Corrections([RowEdit(*edit) for edit in record["edits"]]))

    def _iter_matches(self, tokens: Sequence[Token]) -> Iterator[tuple[Mention, NameListEntry]]:
        segments = [_split_segments(token.text) for token in tokens]
        for start in range(len(segments)):
            key: tuple[str, ...] = ()
            for end in range(start, len(segments)):
                if not segments[end] or (key := key + segments[end]) not in self.prefixes:
                    break
                if entry := self.entries.get(key):
                    yield Mention(start, end + 1, entry.type), entry

    def split_tokens(self, tokens: TokenList) -> TokenList:
        """Split `tokens` around each listed name inside a word, as in `y'Uganda`."""
        compound = (token for token in tokens if len(_split_segments(token.text)) > 1)
        if not (
            offsets := [t.start + i for t in compound for i in FINEST_SPLIT.find_offsets(t.text)]
        ):
            return tokens
        parts = list(split_at_offsets(tokens, offsets))
        matches = (m for m, _ in self._iter_matches(parts) if m.type != BLOCKED_TYPE)
        boundaries = {i for m in matches for i in (parts[m.start].start, parts[m.end - 1].end)}
        return TokenList.from_tokens(split_at_offsets(tokens, sorted(boundaries)))

    def override_entities(self, passage: Passage, predicted: Sequence[Entity]) -> list[Entity]:
        """Tag the listed names, longest first, and fill the gaps from `predicted`.

        A longer predicted entity wins over a listed name that is blocked or has the same type.
        """
        by_token = {i: e for e in predicted for i in range(e.start_token, e.end_token)}
        listed = []
        matches = sorted(self._iter_matches(passage.tokens), key=lambda m: m[0].start - m[0].end)
        for mention, entry in matches:
            entity = replace(
                Entity.from_mention(passage, mention, 1.0), link=entry.link, source="list"
            )
            outer = by_token.get(mention.start)
            if not (
                outer
                and _is_strictly_inside(entity, outer)
                and entry.type in (outer.type, BLOCKED_TYPE)
            ):
                listed.append(entity)
        result, covered = [], set[int]()
        for entity in (*listed, *predicted):
            if covered.isdisjoint(indices := range(entity.start_token, entity.end_token)):
                result.append(entity)
                covered.update(indices)
        return sorted((e for e in result if e.type != BLOCKED_TYPE), key=lambda e: e.start)
