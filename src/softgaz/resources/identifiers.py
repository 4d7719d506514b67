"""Open lists of places, parties, teams and leaders, with Wikidata ids, aliases and coordinates."""

import csv
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from softgaz.kb.aliases import EntryFacts
from softgaz.kb.entities import normalize_title
from softgaz.resources.download import RemoteFile, fetch_file
from softgaz.storage.manifest import read_json
from softgaz.storage.schema import Record

IDENTIFIER_CREDITS = [
    "countries and provinces, from dr5hn/countries-states-cities-database (ODbL)",
    "province names, from Unicode CLDR (Unicode-3.0)",
    "towns and country outlines, from Natural Earth (public domain)",
    "political parties, from Party Facts (MIT)",
    "football teams, from withqwerty/reep (CC0)",
    "leaders, from every-politician-scrapers/world-leaders-2021 (an extract of Wikidata, CC0)",
]
MAX_PARTY_ALIAS_LENGTH = 80  # characters; a longer field is a remark
LAST_RECORDED_YEAR = 2015  # a party that lasted this long may still be in the news


class SourceEntity(NamedTuple):
    """One row of a source."""

    titles: Sequence[str]  # that Wikipedia may have for it, the most likely first
    facts: EntryFacts
    prominence: float  # in the source's own unit
    aliases: Sequence[str] = ()


@cache
def _load_catalog() -> Record:
    return tomllib.loads(Path(__file__).with_name("identifiers.toml").read_text(encoding="utf-8"))


def _parse_facts(wikidata_id: str, country: str, *coordinates: str) -> EntryFacts:
    latitude, longitude = (round(float(c), 4) if c else None for c in coordinates or ("", ""))
    country_code = country if country.isalpha() else None  # Natural Earth has -99 for none
    return EntryFacts(wikidata_id or None, country_code, latitude, longitude)


@dataclass(frozen=True)
class IdentifierSources:
    """Reads each source, which is downloaded into `cache_directory` on first use."""

    cache_directory: Path

    def _fetch(self, name: str) -> Path:
        return fetch_file(RemoteFile(*_load_catalog()["files"][name]), self.cache_directory)

    def _read_rows(self, name: str) -> list[dict[str, str]]:
        with self._fetch(name).open(encoding="utf-8", newline="") as stream:
            return list(csv.DictReader(stream))

    @cached_property
    def _country_codes(self) -> Mapping[str, str]:
        """Two-letter codes by name, three-letter code or Wikidata id. Others give ""."""
        keys = ("name", "iso3", "wikiDataId")
        rows = self._read_rows("countries")
        return defaultdict(str, {row[key]: row["iso2"] for row in rows for key in keys if row[key]})

    def load_region_facts(self) -> dict[str, EntryFacts]:
        """Return the facts of countries and provinces, by ISO 3166 code."""
        return {
            row[key]: _parse_facts(
                row["wikiDataId"], row[key][:2], row["latitude"], row["longitude"]
            )
            for name, key in (("countries", "iso2"), ("provinces", "iso3166_2"))
            for row in self._read_rows(name)
        }

    def load_province_names(self, language: str) -> dict[str, str]:
        """Return the names of provinces in `language`, by ISO 3166-2 code."""
        catalog = _load_catalog()["subdivisions"]
        if not (checksum := catalog["checksums"].get(language)):
            return {}
        remote = RemoteFile(f"{catalog['directory']}/{language}.xml", checksum)
        elements = ElementTree.parse(fetch_file(remote, self.cache_directory)).iter("subdivision")
        names = {e.attrib["type"].upper(): e.text or "" for e in elements}
        return {
            f"{c[:2]}-{c[2:]}": name for c, name in names.items() if any(map(str.isalpha, name))
        }

    def iter_towns(self) -> Iterator[SourceEntity]:
        """Their prominence is the population. The last title is the bare name."""
        for row in self._read_rows("towns"):
            name = normalize_title(row["NAME_EN"] or row["NAME"])
            titles = [f"{name}, {row['ADM1NAME']}", f"{name}, {row['ADM0NAME']}", name]
            facts = _parse_facts(
                row["WIKIDATAID"], row["ISO_A2"], row["LATITUDE"], row["LONGITUDE"]
            )
            aliases = filter(None, [row["NAME"], row["NAMEPAR"], *row["NAMEALT"].split("|")])
            yield SourceEntity(
                titles, facts, float(row["POP_MAX"]), list(map(normalize_title, aliases))
            )

    def iter_parties(self) -> Iterator[SourceEntity]:
        """Their prominence is the largest share of the vote, or 0 for a party that is gone."""
        ids = {row["partyfacts_id"]: row["wikidata_id"] for row in self._read_rows("party_ids")}
        core_rows = {row["partyfacts_id"]: row for row in self._read_rows("parties")}
        for page in self._read_rows("party_pages"):
            core = defaultdict(str, core_rows.get(key := page["partyfacts_id"], {}))
            title = normalize_title(unquote(page["url"].partition("/wiki/")[2]))
            names = (row[column] for row in (page, core) for column in ("name_short", "name"))
            aliases = [
                normalize_title(n)
                for n in (*names, page["name_native"])
                if 1 < len(n) < MAX_PARTY_ALIAS_LENGTH
            ]
            is_active = int(core["year_last"] or LAST_RECORDED_YEAR) >= LAST_RECORDED_YEAR
            facts = _parse_facts(ids.get(key, ""), self._country_codes[page["country"]])
            if title and "#" not in title and "//en." in page["url"]:
                yield SourceEntity([title], facts, is_active * float(core["share"] or 1), aliases)

    def iter_teams(self) -> Iterator[SourceEntity]:
        """Their prominence is the number of football databases that list them."""
        for row in self._read_rows("teams"):
            key_count = sum(bool(value) for key, value in row.items() if key.startswith("key_")) - 1
            if key_count > 0:
                facts = _parse_facts(row["key_wikidata"], self._country_codes[row["country"]])
                yield SourceEntity([normalize_title(row["name"])], facts, key_count)

    def iter_leaders(self) -> Iterator[SourceEntity]:
        """Yield heads of state and of government."""
        for row in self._read_rows("leaders"):
            facts = _parse_facts(row["officeholder"], self._country_codes[row["countryid"]])
            if (name := row["officeholderLabel"]) and name != row["officeholder"]:
                yield SourceEntity([normalize_title(name)], facts, 1)

    def load_outlines(self) -> list[list[int]]:
        """Return the countries' outer rings, as alternating longitudes and latitudes in tenths."""
        geometries = (f["geometry"] for f in read_json(self._fetch("outlines"))["features"])
        return [
            [round(10 * value) for point in polygon[0] for value in point]
            for g in geometries
            for polygon in ([g["coordinates"]] if g["type"] == "Polygon" else g["coordinates"])
        ]
