"""Finding a language's name pairs in public sources."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from softgaz.formats.files import read_lines
from softgaz.formats.names.pairs import read_pairs
from softgaz.kb.entities import NamePair, normalize_english_title
from softgaz.resources.cldr import (
    CLDR_CREDIT,
    get_english_language_names,
    get_language_name,
    get_macrolanguage,
    list_calendar_pairs,
    list_code_aliases,
    list_place_pairs,
    resolve_language_code,
)
from softgaz.resources.download import GIT_BLOB_PREFIX, RemoteFile, fetch_file
from softgaz.resources.open_kb import get_link_files
from softgaz.storage.schema import Record
from softgaz.text.normalize import make_lookup_key, normalize_text, transliterate_to_ascii
from softgaz.utils.errors import InputError

WIKIPEDIA_CREDIT = "Wikipedia's titles, from open-dict-data/wikidict-en (CC0)"
LINK_FILES_CREDIT = "Wikipedia's titles, from neulab/soft-gazetteers (none stated)"
NAME_LISTS_CREDIT = "Amharic names, from geezorg/data (CC BY-SA 4.0)"


@cache
def _load_catalog() -> Record:
    return tomllib.loads(Path(__file__).with_name("languages.toml").read_text(encoding="utf-8"))


def _get_title_file(code: str) -> RemoteFile | None:
    wikipedia = _load_catalog()["wikipedia"]
    edition = wikipedia["editions"].get(code, code)
    path = f"{wikipedia['repository']}/data/{edition}-en_wiki.txt"
    blob_id = wikipedia["blobs"].get(edition)
    return RemoteFile(path, GIT_BLOB_PREFIX + blob_id) if blob_id else None


def _read_titles(remote: RemoteFile, cache_directory: Path) -> Iterator[tuple[str, str]]:
    for line in read_lines(fetch_file(remote, cache_directory)):
        title, _, english = line.partition("\t")
        if english := normalize_english_title(english):
            yield title, english


@lru_cache(maxsize=1)
def count_editions(cache_directory: Path) -> Counter[str]:
    """Count, for each English title, the small Wikipedias that have it: its popularity."""
    counts: Counter[str] = Counter()
    for remote in filter(None, map(_get_title_file, _load_catalog()["editions"])):
        counts.update({english: 1 for _, english in _read_titles(remote, cache_directory)})
    return counts


def read_public_name_list(path: Path, entity_type: str, latin_column: int) -> Iterator[NamePair]:
    """Read a tab-separated list of one `entity_type`, with the name in the first column."""
    for line in read_lines(path):
        cells = re.sub(r"/[^/\t]*/", "", line).split("\t")  # a rank or title between slashes
        name, latin = normalize_text(cells[0]), "".join(cells[latin_column - 1 :][:1])
        if name and latin.strip() and not name.startswith("#"):
            yield NamePair(name, transliterate_to_ascii(latin), entity_type)


class PairSource(NamedTuple):
    """The name pairs from one source."""

    description: str
    credit: str
    pairs: list[NamePair]
    is_pivot: bool = False
    is_user_file: bool = False


@dataclass(frozen=True)
class LanguageResources:
    """The public data for the language `code`. Nothing is downloaded until `fetch_pairs`."""

    code: str

    @classmethod
    def from_name(cls, text: str) -> LanguageResources:
        """Look up a language by its code or its name."""
        if not (
            code := _load_catalog()["names"].get(make_lookup_key(text))
            or resolve_language_code(text)
        ):
            raise InputError(
                f"unknown language {text!r}. Give an ISO 639 code such as ha or hau, or a "
                "name such as Hausa. `softgaz languages` lists those that have name pairs."
            )
        return cls(code)

    @classmethod
    def list_all(cls) -> list[LanguageResources]:
        """Return every language of CLDR and of Wikipedia's title files, by name."""
        wikipedia = _load_catalog()["wikipedia"]
        codes = {*get_english_language_names(), *wikipedia["blobs"], *wikipedia["editions"]}
        return sorted(
            {cls(c) for c in map(resolve_language_code, codes) if c}, key=lambda r: r.name
        )

    @property
    def name(self) -> str:
        """The English name."""
        return get_language_name(self.code)

    @property
    def wikidata_codes(self) -> set[str]:
        """The codes that a dump of Wikidata's names may use."""
        edition = _load_catalog()["wikipedia"]["editions"].get(self.code, self.code)
        return {self.code, edition.replace("_", "-"), *list_code_aliases(self.code)}

    @property
    def title_file(self) -> RemoteFile | None:
        """The title pairs of its Wikipedia, or of its macrolanguage's."""
        return _get_title_file(self.code) or _get_title_file(get_macrolanguage(self.code))

    @property
    def locale(self) -> str:
        """The code under which CLDR has its words."""
        return self.code if list_place_pairs(self.code) else get_macrolanguage(self.code)

    @property
    def pivot(self) -> LanguageResources | None:
        """The related language whose pairs supplement its own."""
        return (
            LanguageResources(code) if (code := _load_catalog()["pivots"].get(self.code)) else None
        )

    @property
    def name_lists(self) -> list[Record]:
        """The tables of `languages.toml` for its public lists of names."""
        return [table for table in _load_catalog()["name_lists"] if self.code in table["languages"]]

    def _fetch_title_pairs(self, cache_directory: Path) -> list[NamePair]:
        try:
            titles = list(_read_titles(self.title_file, cache_directory)) if self.title_file else []
        except InputError as error:
            advice = f"To continue without {self.name} Wikipedia's titles, add --no-wikipedia."
            raise InputError(f"{error}\n{advice}") from None
        return [
            NamePair(name, english) for title, english in titles if (name := normalize_text(title))
        ]

    def fetch_pairs(
        self, cache_directory: Path, *, with_wikipedia: bool = True
    ) -> list[PairSource]:
        """Return the nonempty sources of name pairs, downloading them as needed."""
        link_file, listed = get_link_files().get(self.code), list[NamePair]()
        linked = read_pairs(fetch_file(link_file, cache_directory)) if link_file else []
        for table in self.name_lists:
            path = fetch_file(RemoteFile(table["path"], table["checksum"]), cache_directory)
            listed += read_public_name_list(path, table["type"], table["latin_column"])
        titles = self._fetch_title_pairs(cache_directory) if with_wikipedia else []
        sources = [
            PairSource("Wikipedia titles", WIKIPEDIA_CREDIT, titles),
            PairSource("titles from the paper's link file", LINK_FILES_CREDIT, linked),
            PairSource("listed names", NAME_LISTS_CREDIT, listed),
            PairSource("places", CLDR_CREDIT, list_place_pairs(self.locale)),
            PairSource("months and days", CLDR_CREDIT, list_calendar_pairs(self.locale)),
        ]
        if with_wikipedia and (pivot := self.pivot):
            titles = pivot._fetch_title_pairs(cache_directory)
            sources.append(
                PairSource(f"{pivot.name} titles", WIKIPEDIA_CREDIT, titles, is_pivot=True)
            )
        return [source for source in sources if source.pairs]
