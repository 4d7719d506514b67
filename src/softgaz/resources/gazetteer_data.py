"""Loading the data for a gazetteer: the user's files, and what is public for a language."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from softgaz.formats.names.kb_files import detect_kb_roles, read_kb
from softgaz.formats.names.name_tables import NameTable
from softgaz.formats.names.pairs import detect_pair_roles, read_pairs
from softgaz.kb.entities import KB, NamePair, RetrieverSources, order_types
from softgaz.resources.identifiers import IDENTIFIER_CREDITS, IdentifierSources
from softgaz.resources.iso_regions import ISO_REGIONS_CREDIT
from softgaz.resources.languages import (
    WIKIPEDIA_CREDIT,
    LanguageResources,
    PairSource,
    count_editions,
)
from softgaz.resources.open_kb import OPEN_KB_CREDIT, load_open_kb
from softgaz.utils.errors import AmbiguousFormatError
from softgaz.utils.log import logger


class GazetteerData(NamedTuple):
    """One KB and its name pairs, from which the retriever and the alias table are both built."""

    sources: RetrieverSources  # its KB includes the typed titles of the pairs
    listed_count: int  # of the KB's first entities, which come from its own files
    pair_sources: Sequence[PairSource]
    credits: list[str]
    is_open_kb: bool
    language: LanguageResources | None
    identifiers: IdentifierSources | None = None  # which supplement the open KB


@dataclass(frozen=True)
class GazetteerConfig:
    """The options that select a gazetteer's data."""

    lang: str | None = None
    links: Sequence[Path] = ()
    pivot: Sequence[Path] = ()
    kb: Path | None = None
    anchors: Sequence[Path] = ()
    columns: Sequence[str] = ()
    encoding: str = "utf-8"
    with_wikipedia: bool = True  # whether to use the titles of the language's Wikipedia
    with_link_files: bool = True  # whether the open KB has the typed names of the paper's files

    @property
    def files(self) -> list[Path]:
        """The user's files."""
        return [*self.links, *self.pivot, *self.anchors, *filter(None, [self.kb])]

    @cached_property
    def language(self) -> LanguageResources | None:
        """The public data for `lang`."""
        return LanguageResources.from_name(self.lang) if self.lang else None

    def _is_ambiguous(self, path: Path) -> bool:
        try:
            (detect_kb_roles if path == self.kb else detect_pair_roles)(
                NameTable(path, self.encoding)
            )
        except AmbiguousFormatError:
            return True
        return False

    def _read_files(self, cache_directory: Path) -> tuple[KB, dict[Path, list[NamePair]]]:
        """The user's files are read first, so that an error in them precedes any download."""
        # --columns applies to the ambiguous files or, if there is none, to the first file.
        ambiguous = [
            p for p in self.files if self.columns and p.is_file() and self._is_ambiguous(p)
        ]
        columns = dict.fromkeys(ambiguous or self.files[:1], self.columns)
        paths = (*self.links, *self.pivot, *self.anchors)
        codes = self.language.wikidata_codes if self.language else ()

        def read_file(path: Path, english_names: Container[str] = ()) -> list[NamePair]:
            return read_pairs(path, self.encoding, english_names, columns.get(path, ()), codes)

        if self.kb:
            kb = read_kb(self.kb, self.encoding, columns.get(self.kb, ()))
            return kb, {path: read_file(path, kb.by_name) for path in paths}
        # A pipe can be read only once, so it is read after the KB.
        by_path = {path: read_file(path) for path in paths if path.is_file() or not path.exists()}
        order_types(pair.type for pair in chain(*by_path.values()))  # rejects too many types
        kb = load_open_kb(cache_directory, with_link_files=self.with_link_files)
        for path in paths:  # the KB shows which column is English
            if path not in by_path or not NameTable(path, self.encoding).declares_english:
                by_path[path] = read_file(path, kb.by_name)
        return kb, by_path

    def load_data(self, cache_directory: Path) -> GazetteerData:
        """Read the files and download the public data into `cache_directory`."""
        (kb, by_path), pair_sources = self._read_files(cache_directory), []
        if self.language:
            pair_sources = self.language.fetch_pairs(
                cache_directory, with_wikipedia=self.with_wikipedia
            )
            summary = ", ".join(f"{len(s.pairs):,} {s.description}" for s in pair_sources)
            fallback = "no name pairs, so names are matched phonetically in Latin letters"
            logger.info(f"{self.language.name}: found {summary or fallback}")
        for paths, is_pivot in ((self.links, False), (self.pivot, True)):
            for path in paths:
                credit = f"your file {path.name}"
                pair_sources.append(
                    PairSource(path.name, credit, by_path[path], is_pivot, is_user_file=True)
                )
        pairs = [pair for source in pair_sources if not source.is_pivot for pair in source.pairs]
        pivot = [pair for source in pair_sources if source.is_pivot for pair in source.pairs]
        anchors = [pair for path in self.anchors for pair in by_path[path]]
        credits = [source.credit for source in pair_sources]
        credits += (
            [f"your file {self.kb.name}"]
            if self.kb
            else [OPEN_KB_CREDIT, WIKIPEDIA_CREDIT, ISO_REGIONS_CREDIT, *IDENTIFIER_CREDITS]
        )
        editions = dict if self.kb else partial(count_editions, cache_directory)
        sources = RetrieverSources(
            kb.merge_pairs([*pivot, *pairs]), pairs, pivot, anchors, editions
        )
        return GazetteerData(
            sources,
            len(kb),
            pair_sources,
            list(dict.fromkeys(credits)),
            not self.kb,
            self.language,
            None if self.kb else IdentifierSources(cache_directory),
        )
