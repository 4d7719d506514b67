"""Entity linking."""

from types import SimpleNamespace

import pytest

import softgaz
from softgaz.entities import Entity, Link
from softgaz.gazetteer import build_link_annotator
from softgaz.kb.aliases import EntryFacts
from softgaz.kb.entities import KB, NamePair, RetrieverSources
from softgaz.linking.annotator import LinkAnnotator
from softgaz.linking.lexicon import Lexicon
from softgaz.linking.variants import ResolvedName, resolve_short_forms
from softgaz.resources.alias_builder import build_alias_table
from softgaz.resources.gazetteer_data import GazetteerData
from softgaz.resources.identifiers import IdentifierSources, SourceEntity
from softgaz.resources.languages import LanguageResources, PairSource
from softgaz.text.hashing import hash_key
from softgaz.text.passages import Passage
from softgaz.wikimention import WikiMention
from support import ROOT

TYPED_COUNTS = {
    "LOC": {"Latvia": 16, "Paris": 16, "Liverpool": 14, "United States": 16}
    | {f"Springfield, {state}": 3 for state in ("Illinois", "Ohio", "Oregon")},
    "PER": {"Jacob Zuma": 9, "Paris Hilton": 8, "Mohamed Salah": 9},
    "ORG": {"World Health Organization": 12, "Real Madrid C.F.": 14, "Liverpool F.C.": 12}
    | {"Hospital": 16},
}
EDITION_COUNTS = {name: n for counts in TYPED_COUNTS.values() for name, n in counts.items()}
EDITION_COUNTS |= {"Teaching hospital": 1, "Field hospital": 1}
IDENTIFIERS = SimpleNamespace(
    load_region_facts=dict,
    load_province_names=lambda _: {},
    iter_towns=lambda: [SourceEntity(["Liverpool"], EntryFacts("Q24826", "GB", 53.4, -3), 8e5)],
    iter_parties=lambda: [
        SourceEntity(["All Progressives Congress"], EntryFacts("Q1", "NG"), 50, ["APC"]),
        SourceEntity(["All People's Congress"], EntryFacts("Q2", "SL"), 50, ["APC"]),
    ],
    iter_teams=lambda: [SourceEntity(["Liverpool FC"], EntryFacts("Q1130849", "GB"), 14)],
    iter_leaders=list,
    load_outlines=list,
)


@pytest.fixture(scope="module")
def annotator():
    kb = KB.from_entries(("", name, t) for t, counts in TYPED_COUNTS.items() for name in counts)
    items = [NamePair("Izwe Lami", "My Village"), NamePair("ሰ", "Paris")]
    items.append(NamePair("Latvija", "Latvia"))
    sources = RetrieverSources(kb.merge_pairs(items), items, count_editions=lambda: EDITION_COUNTS)
    pair_sources, hausa = [PairSource("", "", items, is_user_file=True)], LanguageResources("ha")
    data = GazetteerData(sources, len(kb), pair_sources, [], True, hausa, IDENTIFIERS)
    return LinkAnnotator(WikiMention.build(sources, ""), build_alias_table(data))


@pytest.mark.parametrize(
    "text, entity_type, name",
    [
        ("Latvijas", "LOC", "Latvia"),
        ("uJacob Zuma", "PER", "Jacob Zuma"),
        ("Paris", "GPE", "Paris"),
        ("Real Madrid", "ORG", "Real Madrid C.F."),
        ("Borno", "LOC", "Borno State"),
        ("izwe lami", "ORG", "My Village"),
        ("ሰ", "PER", "Paris"),
        ("Springfield", "LOC", None),
        ("Latvia", "DATE", None),
        ("Kwabena Owusu", "PER", None),
        ("7", "PER", None),
        ("Mohammed Salah", "PER", "Mohamed Salah"),
        ("Mohamed Salam", "PER", None),
        ("Latvija CIA", "LOC", None),
    ],
)
def test_linker_resolves_name_or_returns_nil(annotator, text, entity_type, name):
    link = link_document(annotator, (text, entity_type))[text].link
    assert (link and link.name) == name and (not link or 0.5 < link.score <= 1)


def test_link_url_requires_wikipedia_page(annotator):
    page, village = link_document(annotator, ("Jacob Zuma", "PER"), ("Izwe Lami", "LOC")).values()
    assert (page.link.url, village.link.url) == ("https://en.wikipedia.org/wiki/Jacob_Zuma", None)


def link_document(annotator, *names):
    passage = Passage.from_words(["x"])
    entities = [Entity(text, entity_type, 0, 1, 0, 1, 1) for text, entity_type in names]
    (((_, linked),),) = annotator([[(passage, entities)]])
    return {entity.text: entity for entity in linked}


def test_short_form_inherits_link_of_unique_full_name():
    names = [
        *[("Zumas", "PER", None), ("Jacob Zuma", "PER", "Z"), ("Elizabeth", "PER", "biblical")],
        *[("Elizabeth Wanjiru", "PER", None), ("Amina Bello", "PER", "A"), ("Bello", "PER", "B")],
        *[("Musa Bello", "PER", None), ("Kenya Power Board", "ORG", "K"), ("KPB", "ORG", None)],
        *[
            ("Sadiq Aminu Wali", "PER", None),
            ("Sadiq Wali", "PER", None),
            ("Aminu Wali", "PER", None),
        ],
    ]
    resolved = resolve_short_forms(
        {text: ResolvedName(text, t, key and Link(key, key, t, 0.9)) for text, t, key in names}
    )
    expected = {
        "Zumas": ("Z", "Jacob Zuma"),
        "Elizabeth": (None, "Elizabeth Wanjiru"),
        "Bello": (None, None),
        "KPB": ("K", "Kenya Power Board"),
        "Sadiq Wali": (None, "Sadiq Aminu Wali"),
        "Aminu Wali": (None, None),
    }
    actual = {text: (n.link and n.link.id, n.full_name) for text, n in resolved.items()}
    assert expected.items() <= actual.items()


def test_document_chooses_between_town_and_team(annotator):
    match = link_document(annotator, ("Liverpool", "LOC"), ("Real Madrid", "ORG"))["Liverpool"].link
    rain = link_document(annotator, ("Liverpool", "LOC"), ("Latvia", "LOC"))["Liverpool"].link
    assert (match.name, match.type, match.wikidata_id) == ("Liverpool F.C.", "ORG", "Q1130849")
    assert (rain.name, rain.country, rain.latitude, rain.longitude) == ("Liverpool", "GB", 53.4, -3)


def test_local_party_is_found_by_its_acronym(annotator):
    link = link_document(annotator, ("APC", "ORG"))["APC"].link
    assert (link.name, link.country) == ("All Progressives Congress", "NG")


def test_common_noun_has_no_link_and_no_key(annotator):
    entity = link_document(annotator, ("Hospital", "ORG"))["Hospital"]
    assert (entity.link, entity.key) == (None, None)


def test_title_is_no_part_of_key(annotator):
    titled = LinkAnnotator(None, None, Lexicon({hash_key("dkt")}))
    entities = link_document(titled, ("Dkt. Amina Bello", "PER"), ("Dkt", "ORG"))
    assert [entity.key for entity in entities.values()] == ["PER:amina-bello", None]


def test_listed_id_keeps_address_and_facts(annotator):
    predicted = annotator.find_entry("Liverpool")
    own = annotator.complete_link(Link("UK-0042", "Lerpwl", "LOC", 1.0), predicted)
    assert (own.id, own.url, own.latitude) == ("UK-0042", predicted.url, 53.4)
    other = annotator.complete_link(Link("Jacob_Zuma", "Jacob Zuma", "PER", 1.0), predicted)
    assert (other.url, other.latitude) == ("https://en.wikipedia.org/wiki/Jacob_Zuma", None)


def test_format_2_gazetteer_links_by_own_names():
    annotator = build_link_annotator(softgaz.load_gazetteer(ROOT / "tests/stored/2/plus/gazetteer"))
    assert link_document(annotator, ("Лима", "LOC"))["Лима"].link.name == "Lima"


def test_public_sources_join_by_title(mirror):
    sources = IdentifierSources(mirror)
    assert sources.load_region_facts()["NG-KN"].wikidata_id == "Q682571"
    assert sources.load_province_names("ha")["GB-ENG"] == "Ingila"
    parties = {party.titles[0]: party for party in sources.iter_parties()}
    assert "PDP" in parties["People's Democratic Party (Nigeria)"].aliases
    assert all(
        len(ring) % 2 == 0 and max(map(abs, ring)) <= 1800 for ring in sources.load_outlines()
    )
