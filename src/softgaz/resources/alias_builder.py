"""Building the alias table from a gazetteer's KB, its name pairs and the lists of identifiers."""

from collections import Counter
from itertools import chain, count, repeat

from softgaz.kb.aliases import AliasKind, AliasTable, EntryFlag
from softgaz.kb.entities import normalize_english_title, normalize_title
from softgaz.resources.alias_draft import AliasDraft
from softgaz.resources.alias_joins import (
    ORG_INDEX,
    PER_INDEX,
    add_leaders,
    add_national_acronyms,
    add_parties,
    add_regions,
    add_teams,
    add_towns,
)
from softgaz.resources.gazetteer_data import GazetteerData
from softgaz.resources.identifiers import IdentifierSources
from softgaz.resources.iso_regions import list_home_countries
from softgaz.resources.languages import LINK_FILES_CREDIT, WIKIPEDIA_CREDIT, PairSource
from softgaz.text.phonetic import QUALIFIER, extract_acronyms, split_name

MIN_SHORT_FORM_EDITIONS = 4  # for a name to be found by its surname or its acronym too
MIN_LOWERCASE_TITLES = 2  # that have a word in lowercase, for it to be a common noun
COMPANY_SUFFIX = " Inc."


def _is_proper_name(title: str) -> bool:
    """Wikipedia capitalizes the first word of any title, and the last word of a name."""
    words = [] if title.endswith("(disambiguation)") else QUALIFIER.sub("", title).split()
    return bool(words) and words[0][0].isalpha() and words[-1][0].isupper()


def _add_kb(draft: AliasDraft) -> None:
    """Unpopular listed names with a qualifier are omitted."""
    entries = zip(draft.kb.ids, draft.kb.names, draft.kb.types.tolist(), strict=True)
    for entity, (entity_id, name, type_index) in enumerate(entries):
        is_listed = entity < draft.data.listed_count
        if draft.get_popularity(name) or not (is_listed and QUALIFIER.search(name)):
            has_page = draft.data.is_open_kb and (is_listed or name in draft.editions)
            draft.add_entry(name, type_index, EntryFlag.HAS_PAGE.value * has_page, entity_id)
    for title, edition_count in draft.editions.items():
        if edition_count > (0 if " " in title else 1) and _is_proper_name(title):
            draft.ensure_entry(title, EntryFlag.HAS_PAGE)


def _add_pairs(draft: AliasDraft, source: PairSource) -> None:
    kind = AliasKind.USER if source.is_user_file else AliasKind.TITLE
    kind = AliasKind.PIVOT if source.is_pivot else kind
    flags = EntryFlag.HAS_PAGE | (EntryFlag.HAS_LOCAL_PAGE if kind == AliasKind.TITLE else 0)
    flags = flags if source.credit in (WIKIPEDIA_CREDIT, LINK_FILES_CREDIT) else EntryFlag(0)
    for pair in source.pairs:
        name = normalize_english_title(pair.english)
        if name and (kind == AliasKind.USER or name in draft.by_name or _is_proper_name(name)):
            draft.add_alias(draft.ensure_entry(name, flags), normalize_title(pair.title), kind)


def _add_identifiers(draft: AliasDraft, sources: IdentifierSources) -> None:
    language = draft.data.language.code if draft.data.language else ""
    homes = list_home_countries(language)
    add_regions(draft, homes, sources.load_region_facts(), sources.load_province_names(language))
    add_towns(draft, homes, sources.iter_towns())
    add_parties(draft, homes, sources.iter_parties())
    add_teams(draft, homes, sources.iter_teams())
    add_leaders(draft, sources.iter_leaders())
    add_national_acronyms(draft)
    draft.outlines = sources.load_outlines()


def _flag_common_nouns(draft: AliasDraft) -> None:
    """Flag titles such as `Prime minister`, and `Hospital`, which others have in lowercase."""
    lowercase_counts = Counter(
        w for title in draft.editions for w in title.split()[1:] if w.islower()
    )
    user_entries = {entry for (_, entry), kind in draft.aliases.items() if kind == AliasKind.USER}
    for entry, name in enumerate(draft.names):
        first, _, rest = name.partition(" ")
        is_common = lowercase_counts[first.lower()] >= MIN_LOWERCASE_TITLES and first[1:].islower()
        if (
            is_common
            and rest == rest.lower()
            and not (entry in draft.facts or entry in user_entries)
        ):
            draft.flags[entry] |= EntryFlag.IS_COMMON_NOUN


def _add_short_forms(draft: AliasDraft) -> None:
    """Add companies' names without their suffix, acronyms and surnames."""
    is_popular = [draft.get_popularity(name) >= MIN_SHORT_FORM_EDITIONS for name in draft.names]
    for entry, name in enumerate(draft.names):
        if is_popular[entry] and name.endswith(COMPANY_SUFFIX):
            draft.types[entry] = ORG_INDEX
            draft.add_alias(entry, name.removesuffix(COMPANY_SUFFIX), AliasKind.ENGLISH)
    titles = [
        (*key, AliasKind.LOCAL_ACRONYM) for key, k in draft.aliases.items() if k == AliasKind.TITLE
    ]
    for alias, entry, kind in chain(titles, zip(draft.names, count(), repeat(AliasKind.ACRONYM))):
        has_local_page = draft.flags[entry] & EntryFlag.HAS_LOCAL_PAGE.value
        if draft.types[entry] != PER_INDEX and (is_popular[entry] or has_local_page):
            for acronym in sorted(extract_acronyms(alias)):
                draft.add_alias(entry, acronym, kind)
        elif (is_popular[entry] or has_local_page) and len(words := split_name(alias)) > 1:
            draft.add_alias(entry, words[-1], AliasKind.SURNAME)


def build_alias_table(data: GazetteerData) -> AliasTable:
    """Build the table. With a user's KB, links stay within that KB and the name pairs."""
    _add_kb(draft := AliasDraft(data))
    for source in data.pair_sources:
        _add_pairs(draft, source)
    if data.identifiers:
        _add_identifiers(draft, data.identifiers)
        _flag_common_nouns(draft)
    _add_short_forms(draft)
    return draft.build_table()
