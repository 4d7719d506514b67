"""Adding candidates, links and keys to tagged entities."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from softgaz.candidates import NO_ENTITY, Candidates, Retriever
from softgaz.corpus import canonicalize_type
from softgaz.entities import SCORE_DECIMALS, Candidate, Link, TaggedChunk, replace_fields
from softgaz.kb.aliases import AliasTable
from softgaz.kb.entities import KB
from softgaz.linking.alias_matching import LinkQuery
from softgaz.linking.disambiguation import LinkOption, NameOptions, disambiguate
from softgaz.linking.lexicon import Lexicon
from softgaz.linking.linker import Linker
from softgaz.linking.variants import ResolvedName, make_entity_key, resolve_short_forms
from softgaz.storage.schema import Record
from softgaz.text.cleaning import clean_word
from softgaz.utils.cache import ValueCache

LISTED_CANDIDATES = 3  # for each entity
MAX_CACHED_NAMES = 30_000

type TypedName = tuple[str, str]  # text and type


class NameAnalysis(NamedTuple):
    """What is known of a name outside any document."""

    name: str  # without titles
    candidates: tuple[Candidate, ...]
    options: NameOptions
    is_common_noun: bool
    is_title: bool


def list_top_candidates(candidates: Candidates, kb: KB) -> list[tuple[Candidate, ...]]:
    """Return the public form of each span's best `candidates`."""
    scores = np.clip(candidates.scores[:, :LISTED_CANDIDATES], 0, 1).tolist()
    return [
        tuple(
            Candidate(kb.get_id(e), kb.names[e], kb.get_type(e), round(score, SCORE_DECIMALS))
            for e, score in zip(*row, strict=True)
            if e != NO_ENTITY
        )
        for row in zip(candidates.entities[:, :LISTED_CANDIDATES].tolist(), scores, strict=True)
    ]


def _accept_top_candidate(query: LinkQuery) -> NameOptions:
    best = query.candidates[0]
    is_same_type = best.type in (query.type, canonicalize_type(query.type))
    return NameOptions(best=LinkOption(Link(**vars(best)), 0) if is_same_type else None)


class LinkAnnotator:
    """Links through `aliases`. Without them, only a confident candidate of the right type links."""

    def __init__(
        self,
        retriever: Retriever | None,
        aliases: AliasTable | None,
        lexicon: Lexicon | None = None,
    ) -> None:
        self.retriever, self.linker = retriever, Linker(aliases) if aliases else None
        self.lexicon = lexicon or Lexicon()
        self.cache = ValueCache(self.analyze_names, MAX_CACHED_NAMES)

    def _search(
        self, names: Sequence[TypedName]
    ) -> list[tuple[tuple[Candidate, ...], NameOptions]]:
        if not (self.retriever and names):
            return [((), NameOptions())] * len(names)
        candidates = self.retriever.search([text for text, _ in names])
        top_candidates = list_top_candidates(candidates, self.retriever.kb)
        queries = [LinkQuery(*name, top) for name, top in zip(names, top_candidates, strict=True)]
        if self.linker:
            return list(zip(top_candidates, self.linker(queries), strict=True))
        pairs = zip(queries, candidates.is_confident, strict=True)
        options = (_accept_top_candidate(q) if is_sure else NameOptions() for q, is_sure in pairs)
        return list(zip(top_candidates, options, strict=True))

    def analyze_names(self, names: Sequence[TypedName]) -> list[NameAnalysis]:
        """Return the candidates and the possible links of each of `names`."""
        is_title = [self.lexicon.is_title(text) for text, _ in names]
        names = [(clean_word(text), entity_type) for text, entity_type in names]
        stripped = self.lexicon.strip_titles(names)
        results = self._search(
            [(text, name[1]) for text, name in zip(stripped, names, strict=True)]
        )
        is_common = self.lexicon.find_common_nouns(names)
        return [
            NameAnalysis(text, *result, *flags)
            for text, result, *flags in zip(stripped, results, is_common, is_title, strict=True)
        ]

    def find_entry(self, reference: str) -> Link | None:
        """Return the KB's entry whose id, Wikidata id, address or title is `reference`."""
        return self.linker.table.find_entry(reference) if self.linker else None

    def complete_link(self, link: Link, predicted: Link | None) -> Link:
        """Add the other fields of the entry that the user's `link` names, or of `predicted`."""
        known = self.find_entry(link.id) or self.find_entry(link.name) or predicted
        values = {key: value for key, value in vars(link).items() if value is not None}
        return replace(known, **values) if known else link

    def _link_chunk(
        self, chunk: TaggedChunk, cache: Mapping[TypedName, NameAnalysis]
    ) -> TaggedChunk:
        entities = {(e.text, e.type): e for _, group in chunk for e in group}
        selected = disambiguate({name: cache[name].options for name in entities})
        resolved = {}
        for name, entity in entities.items():
            analysis, option = cache[name], selected[name]
            link = option.link if option and not option.is_common_noun else None
            if option and not analysis.is_common_noun:
                has_row = bool(link)
            else:
                has_row = not (analysis.is_common_noun or analysis.is_title)
            link = self.complete_link(entity.link, link) if entity.link else link
            if has_row or entity.source == "list":
                resolved[name] = ResolvedName(analysis.name, entity.type, link)
        resolved = resolve_short_forms(resolved)
        details: dict[TypedName, Record] = {}
        for name in entities:
            value = resolved.get(name)
            details[name] = {
                "candidates": cache[name].candidates,
                "link": value and value.link,
                "full_name": value and value.full_name,
                "key": value and make_entity_key(value),
            }
        return [
            (passage, [replace_fields(e, **details[e.text, e.type]) for e in group])
            for passage, group in chunk
        ]

    def __call__(self, chunks: Sequence[TaggedChunk]) -> list[TaggedChunk]:
        """Return `chunks` with linked entities. A link from the user's name list is kept."""
        cache = self.cache.fill((e.text, e.type) for c in chunks for _, group in c for e in group)
        return [self._link_chunk(chunk, cache) for chunk in chunks]
