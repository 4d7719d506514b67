"""Joining regions, towns, parties, teams and leaders to the entries, by ISO code or by title."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from softgaz.corpus import STANDARD_TYPES
from softgaz.kb.aliases import AliasKind, EntryFacts, EntryFlag
from softgaz.kb.entities import NO_TYPE, normalize_title
from softgaz.resources.alias_draft import AliasDraft
from softgaz.resources.identifiers import SourceEntity
from softgaz.resources.iso_regions import IsoRegion, iter_iso_regions
from softgaz.text.phonetic import QUALIFIER, extract_acronyms

PER_INDEX, LOC_INDEX, ORG_INDEX = map(STANDARD_TYPES.index, ("PER", "LOC", "ORG"))
MIN_DOMINANT_POPULATION, DOMINANCE_RATIO = 50_000, 5  # for a town to have its bare name as title
MIN_MAJOR_PARTY_SHARE = 10  # percent of the vote
MIN_TEAM_KEYS, MIN_MAJOR_TEAM_KEYS = 3, 8  # football databases; one suffices at home
LEADER_POPULARITY, LOCAL_POPULARITY = 8, 4  # editions
# The parts of a team's title that people omit.
_TEAM_AFFIX = (
    r"A?\.?F\.?C\.?|C\.?F\.?|[AS]\.?[CS]\.?|S\.?[LS]\.?(?:C\.?)?|S\.L\."
    r"|(?:Football|Sports) Club|Club de Fútbol"
)
TEAM_AFFIX = re.compile(rf"^(?:{_TEAM_AFFIX}) | (?:{_TEAM_AFFIX})$")
COMPETITION = re.compile(r"\b(?:League|Cup|Championship)\b")  # such as AFC Asian Cup


def _set_entry(draft: AliasDraft, entry: int, type_index: int, facts: EntryFacts) -> None:
    draft.types[entry] = type_index
    draft.facts.setdefault(entry, facts)


def _join_title(draft: AliasDraft, title: str, flags: int = 0) -> int:
    has_page = title in draft.kb.by_name or title in draft.editions
    return draft.ensure_entry(title, flags | EntryFlag.HAS_PAGE * has_page)


def _find_region_title(draft: AliasDraft, region: IsoRegion, countries: set[str]) -> str | None:
    """A province's bare name may be the title of something else."""
    for title in region.titles:
        is_bare = title in region.titles[-2:] and len(title) <= len(region.names[0]) + 2
        is_other = draft.get_kb_type(title) != LOC_INDEX or title in countries
        is_known = title in draft.by_name or title in draft.kb.by_name
        if is_known and not ("-" in region.code and is_bare and is_other):
            return title
    return None


def add_regions(
    draft: AliasDraft,
    homes: Collection[str],
    facts: Mapping[str, EntryFacts],
    local_names: Mapping[str, str],
) -> None:
    """Add countries and provinces. One whose Wikipedia title is unknown has its ISO code as id."""
    country_names = set[str]()
    english_titles = {
        alias: draft.names[entry]
        for (alias, entry), kind in draft.aliases.items()
        if kind == AliasKind.TITLE and " " in alias and draft.types[entry] in (LOC_INDEX, NO_TYPE)
    }
    for region in iter_iso_regions():
        country, is_province = region.code[:2], "-" in region.code
        flags = EntryFlag.IS_REGION | EntryFlag.IS_HOME * (country in homes)
        flags |= EntryFlag.IS_COUNTRY * (not is_province)
        name = normalize_title(QUALIFIER.sub("", local_names.get(region.code, "")))
        local_titles = (name, region.names[0]) if is_province and country in homes else ()
        title = next(filter(None, map(english_titles.get, local_titles)), None)
        if title := title or _find_region_title(draft, region, country_names):
            entry = _join_title(draft, title, flags)
        else:
            name = (region.titles if is_province else region.names)[0]
            entry = draft.add_entry(name, LOC_INDEX, flags, f"iso3166:{region.code}")
        _set_entry(draft, entry, LOC_INDEX, facts.get(region.code, EntryFacts(None, country)))
        country_names.update(() if is_province else region.names)
        for alias in filter(None, [*region.names, name]):
            if alias != draft.names[entry]:
                is_local = alias == name and country in homes
                draft.add_alias(entry, alias, AliasKind.TITLE if is_local else AliasKind.ENGLISH)


def add_towns(draft: AliasDraft, homes: Collection[str], towns: Iterable[SourceEntity]) -> None:
    """Join each town by its qualified title, or by a bare one if it is that name's main town."""
    by_name: dict[str, list[SourceEntity]] = defaultdict(list)
    for town in sorted(towns, key=lambda town: -town.prominence):
        by_name[town.titles[-1]].append(town)
    for name, (largest, *others) in by_name.items():
        is_dominant = not others or largest.prominence >= DOMINANCE_RATIO * others[0].prominence
        is_place = draft.get_kb_type(name) in (LOC_INDEX, NO_TYPE) and draft.is_known_title(name)
        for town in (largest, *others):
            is_home = town.facts.country in homes
            titles = list(filter(draft.is_known_title, town.titles[:-1]))
            is_large = is_home or town.prominence >= MIN_DOMINANT_POPULATION
            titles += [name] * (town is largest and is_dominant and is_place and is_large)
            if titles:
                entry = _join_title(draft, titles[0])
            elif is_home and town.facts.wikidata_id:
                entry = draft.add_entry(name, LOC_INDEX, 0, town.facts.wikidata_id)
            else:
                continue
            if (region := draft.facts.get(entry)) and region.country != town.facts.country:
                continue
            if region and not draft.flags[entry] & EntryFlag.IS_COUNTRY:
                del draft.facts[
                    entry
                ]  # the title is the town's, and only looked like its province's
            _set_entry(draft, entry, LOC_INDEX, town.facts)
            draft.flags[entry] |= EntryFlag.IS_HOME * is_home
            for alias in sorted({*town.aliases} - {draft.names[entry]}):
                draft.add_alias(entry, alias, AliasKind.ENGLISH)


def add_parties(draft: AliasDraft, homes: Collection[str], parties: Iterable[SourceEntity]) -> None:
    """Add the parties that are known, local or large. Local ones get their acronyms first."""
    for party in parties:
        is_local = party.facts.country in homes and party.prominence > 0
        is_major = party.prominence >= MIN_MAJOR_PARTY_SHARE
        if not (is_local or is_major or draft.is_known_title(party.titles[0])):
            continue
        entry = draft.ensure_entry(
            party.titles[0], EntryFlag.HAS_PAGE | EntryFlag.IS_HOME * is_local
        )
        _set_entry(draft, entry, ORG_INDEX, party.facts)
        if is_major:
            draft.min_popularity[party.titles[0]] = LOCAL_POPULARITY
        for alias in sorted({*party.aliases} - {party.titles[0]}) if is_local or is_major else ():
            acronym_kind = AliasKind.LOCAL_ACRONYM if is_local else AliasKind.ACRONYM
            draft.add_alias(entry, alias, acronym_kind if alias.isupper() else AliasKind.ENGLISH)


def _flag_team_titles(draft: AliasDraft) -> dict[str, str]:
    """Return the most popular title that has a club's affix, for each name without it."""
    titles = {}
    for name in sorted(filter(TEAM_AFFIX.search, draft.names), key=draft.get_popularity):
        if not COMPETITION.search(name):
            titles[short_name := TEAM_AFFIX.sub("", name)] = name
            if draft.get_popularity(name):
                draft.types[entry := draft.ensure_entry(name, EntryFlag.IS_TEAM)] = ORG_INDEX
                draft.add_alias(entry, short_name, AliasKind.ENGLISH)
    return titles


def add_teams(draft: AliasDraft, homes: Collection[str], teams: Iterable[SourceEntity]) -> None:
    """Join teams by their title. A major one's title may abbreviate `club` in another way."""
    titles, nicknames = _flag_team_titles(draft), defaultdict[str, set[int]](set)
    for team in sorted(teams, key=lambda team: -team.prominence):
        short_name, is_home = (
            TEAM_AFFIX.sub("", title := team.titles[0]),
            team.facts.country in homes,
        )
        is_major = team.prominence >= MIN_MAJOR_TEAM_KEYS
        title = titles.get(short_name, title) if is_major else title
        is_other = title == short_name and draft.get_kb_type(title) in (PER_INDEX, LOC_INDEX)
        is_taken = draft.by_name.get(title) in draft.facts
        if is_other or is_taken or not (is_home or team.prominence >= MIN_TEAM_KEYS):
            continue
        entry = _join_title(draft, title, EntryFlag.IS_TEAM | EntryFlag.IS_HOME * is_home)
        _set_entry(draft, entry, ORG_INDEX, team.facts)
        words = short_name.split()
        if short_name != title:  # one word often names a place too
            kind = AliasKind.ENGLISH if words[1:] or is_major else AliasKind.SURNAME
            draft.add_alias(entry, short_name, kind)
        if is_major:
            draft.min_popularity[title] = int(team.prominence)
            for alias in (words[0], f"{words[0][:3]} {words[-1]}") * bool(words[1:]):
                nicknames[alias].add(entry)  # Tottenham, Man City
    for alias, (entry, *others) in nicknames.items():
        if not others:
            draft.add_alias(entry, alias, AliasKind.SURNAME)


def add_national_acronyms(draft: AliasDraft) -> None:
    """Add the acronyms of organizations such as Central Bank of Nigeria, for home countries."""
    home_country = EntryFlag.IS_COUNTRY | EntryFlag.IS_HOME
    names = [
        n
        for n, f in zip(draft.names, draft.flags, strict=True)
        if f & home_country.value == home_country.value
    ]
    pattern = re.compile("|".join(map(re.escape, names)) or "(?!)")
    for entry, name in enumerate(draft.names):
        if draft.types[entry] == ORG_INDEX and pattern.search(name):
            draft.flags[entry] |= EntryFlag.IS_HOME.value
            for acronym in sorted(extract_acronyms(name)):
                draft.add_alias(entry, acronym, AliasKind.LOCAL_ACRONYM)


def add_leaders(draft: AliasDraft, leaders: Iterable[SourceEntity]) -> None:
    """Add heads of state and of government, many of whom are newer than the KB."""
    for leader in leaders:
        _set_entry(
            draft, entry := _join_title(draft, name := leader.titles[0]), PER_INDEX, leader.facts
        )
        draft.min_popularity[name] = LEADER_POPULARITY
        if len(words := name.split()) > 2:
            for alias in (words[:2], [words[0], words[-1]]):
                draft.add_alias(entry, " ".join(alias), AliasKind.ENGLISH)
