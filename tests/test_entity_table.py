"""The entity table: merging names, its output formats, and corrections."""

import csv
import json
from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import softgaz
from softgaz.entities import Link
from softgaz.formats.output.entity_table import format_geojson
from softgaz.linking.variants import ResolvedName, make_entity_key
from softgaz.table.counting import MentionCounter, MentionRecord
from softgaz.table.rows import EntityTable
from softgaz.text.chunking import DocumentChunk
from softgaz.text.passages import RawPassage
from support import CORPUS, TEXT, format_jsonl

TEXTS = [
    f"{TEXT} {TEXT}",
    "Вчера в Берлине выступил Марк Твен. Вчера выступил Твен.",
    "Вчера в Париже выступил Марк Твен.",
]


def build_rows(*documents):
    """A mention is its text, its type and, optionally, its link's name."""
    counter = MentionCounter()
    for index, mentions in enumerate(documents):
        records = []
        for text, entity_type, *name in mentions:
            link = Link(*name, *name, entity_type, 0.9) if name else None
            key = make_entity_key(ResolvedName(text, entity_type, link))
            records.append(MentionRecord(key, text, entity_type, link, None))
        counter.add_chunk(DocumentChunk([RawPassage("", 0, document_id=index)]), records)
    return {row["name"]: row for row in EntityTable.from_counter(counter).records}


def count_rows(*documents):
    return {name: row["mentions"] for name, row in build_rows(*documents).items()}


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture
def news(write_file):
    dates = ["2024-03-05", "2024-03-31T10:00", "2024-04-01"]
    records = ({"id": k, "text": t, "date": d} for k, t, d in zip("abc", TEXTS, dates, strict=True))
    return write_file(format_jsonl(*records), "news.jsonl")


@pytest.fixture
def edit_table(model, news, tmp_path):
    """Return a function that saves the table as a spreadsheet does, with cells edited by name."""

    def edit(**changes):
        softgaz.entity_table(model, news, out=tmp_path / "e.csv")
        rows = [
            row | changes.get(row["name"].replace(" ", "_"), {})
            for row in read_csv(tmp_path / "e.csv")
        ]
        with (path := tmp_path / "edited.csv").open("w", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, rows[0], delimiter=";", quoting=csv.QUOTE_ALL)
            writer.writeheader()
            writer.writerows(rows[::-1])
        return path

    return edit


def test_similar_names_of_people_stay_apart():
    people = ["John Peter", "John Peters", "John Peterson", "Amina Musa", "Aminu Musah"]
    people += ["Ibrahim Bala", "Ibrahim Balami", "Amina Bello", "Aminu Bello", "Bello"]
    assert count_rows(*([(name, "PER")] for name in people)) == dict.fromkeys(people, 1)


def test_titles_and_short_forms_join_the_one_full_name():
    names = ["John Magufuli", "Samia Suluhu", "Tundu Lissu"]
    documents = [[(f"{title}{name}", "PER")] for name in names for title in ("", "", "Dkt ")]
    documents += [[(name, "PER")] for name in ("Magufuli", "Dkt Magufuli", "John Pombe Magufuli")]
    assert count_rows(*documents) == {"John Magufuli": 6, "Samia Suluhu": 3, "Tundu Lissu": 3}


def test_only_productive_affixes_are_merged():
    places = ["ሩሲያ", "ቻይና", "ኬንያ", "ሱዳን", "ጀርመን"]
    documents = [[(place, "LOC", place)] * 2 + [(f"የ{place}", "LOC")] for place in places]
    expected = dict.fromkeys(places, 3) | {"መሱዳን": 1}
    assert count_rows(*documents, [("መሱዳን", "LOC")]) == expected


@given(
    st.lists(
        st.lists(
            st.tuples(
                st.sampled_from(["Ada", "Ada Obi", "Ada Eze Obi", "yeAda", "Obis", "ሰ", "?"]),
                st.sampled_from(["PER", "LOC"]),
            ),
            max_size=6,
        ),
        max_size=8,
    )
)
def test_every_key_is_in_exactly_one_row(documents):
    counter = MentionCounter()
    keys = [[make_entity_key(ResolvedName(*m, None)) for m in mentions] for mentions in documents]
    for mentions, document_keys in zip(documents, keys, strict=True):
        records = [
            MentionRecord(k, *m, None, None) for k, m in zip(document_keys, mentions, strict=True)
        ]
        counter.add_chunk(DocumentChunk([RawPassage("", 0)]), records)
    counts, rows = Counter(sum(keys, [])), EntityTable.from_counter(counter).records
    assert sorted(key for row in rows for key in row["keys"]) == sorted(counts)
    assert all(row["mentions"] == sum(map(counts.get, row["keys"])) for row in rows)


def test_documents_are_all_listed():
    assert len(build_rows(*[[("Kano", "LOC")]] * 70)["Kano"]["found_in"]) == 70


def test_table_counts_mentions_and_documents(run_cli, model, news, write_file, tmp_path):
    run_cli("entities", model, news, "--out", out := tmp_path / "e.csv")
    columns = ("name", "mentions", "documents", "variants", "found_in")
    assert [[row[key] for key in columns] for row in read_csv(out)][:2] == [
        ["Mark Twain", "3", "2", "Марк Твен; Твен", "b; c"],
        ["Берлине", "3", "2", "Берлине", "a; b"],
    ]
    names, text = write_file("name,type\n=Pasaka,DATE\n", "names.csv"), write_file("и =Pasaka")
    assert softgaz.entity_table(model, text, names=names) == []
    assert "\n'=Pasaka,DATE" in run_cli("entities", model, text, "--names", names, "--types=DATE")


def test_mentions_join_rows_by_key(run_cli, model, news, tmp_path):
    run_cli("tag", model, news, "--out", tmp_path / "m.csv")
    expected = {row["key"]: row["mentions"] for row in softgaz.entity_table(model, news)}
    assert Counter(row["key"] for row in read_csv(tmp_path / "m.csv")) == expected


def test_by_counts_each_month(model, news):
    rows = softgaz.entity_table(model, news, by="date:month")
    assert [(r["date:month"], r["mentions"]) for r in rows if r["name"] == "Mark Twain"] == [
        ("2024-03", 2),
        ("2024-04", 1),
    ]
    with pytest.raises(softgaz.InputError, match="'a' in `id` is not a date"):
        softgaz.entity_table(model, news, by="id:month")


def test_graph_weights_count_shared_documents(model, news, tmp_path):
    softgaz.entity_table(model, news, out=tmp_path / "e.graphml")
    edges = ElementTree.parse(tmp_path / "e.graphml").iterfind(".//{*}edge")
    assert {(e.get("source"), e.get("target")): e[0].text for e in edges} == {
        ("52", "LOC:berline"): "1",
        ("52", "LOC:parizhe"): "1",
    }


def test_geojson_has_longitude_first():
    rows = [{"latitude": 12.0, "longitude": 8.5}, {"latitude": None, "longitude": None}]
    (feature,) = json.loads("".join(format_geojson(rows)))["features"]
    assert feature["geometry"] == {"type": "Point", "coordinates": [8.5, 12.0]}


def test_unedited_table_changes_nothing(model, news, edit_table):
    assert softgaz.entity_table(model, news, names=edit_table()) == softgaz.entity_table(
        model, news
    )


@pytest.mark.parametrize(
    "change, expected",
    [
        ({"type": "org"}, {"type": "ORG", "mentions": 3, "id": "52"}),
        ({"name": "Твен"}, {"name": "Твен", "id": "52"}),
        ({"id": "US-001"}, {"name": "Mark Twain", "id": "US-001", "key": "US-001"}),
        ({"id": "Lima"}, {"name": "Lima"}),
        ({"id": ""}, {"id": None, "key": "PER:mark-twain"}),
        ({"url": "https://example.org/b"}, {"url": "https://example.org/b"}),
        ({"latitude": "52,5", "longitude": "13.4"}, {"latitude": 52.5, "longitude": 13.4}),
        ({"merge_into": "париже"}, {"name": "Париже", "type": "LOC", "mentions": 4}),
        ({"name": "Париже"}, {"key": "LOC:parizhe", "mentions": 4, "documents": 2}),
    ],
)
def test_edit_holds_and_changes_no_other_row(model, news, edit_table, change, expected):
    path, before = edit_table(Mark_Twain=change), softgaz.entity_table(model, news)
    rows = softgaz.entity_table(model, news, names=path)
    (row,) = (row for row in rows if "Твен" in row["variants"])
    assert expected.items() <= row.items() and before[1] in rows
    entity = softgaz.load(model).entities(TEXTS[1], names=path)[-1]
    assert (entity.text, entity.type, entity.key) == ("Твен", row["type"], row["key"])


def test_non_entity_is_removed_from_every_output(run_cli, model, news, edit_table):
    path = edit_table(Mark_Twain={"type": "O"})
    assert [row["name"] for row in softgaz.entity_table(model, news, names=path)] == [
        "Берлине",
        "Париже",
    ]
    assert "PER" not in run_cli("tag", model, news, "--names", path)


def test_unusable_edits_are_all_named(model, news, edit_table):
    path = edit_table(
        Берлине={"merge_into": "Atlantis"},
        Париже={"variants": "x"},
        Mark_Twain={"latitude": "north"},
    )
    with pytest.raises(softgaz.InputError) as error:
        softgaz.entity_table(model, news, names=path)
    assert all(text in str(error.value) for text in ("3 edit(s)", "Atlantis", "variants", "north"))


def test_edited_country_is_iso_code(model, news, edit_table):
    rows = softgaz.entity_table(model, news, names=edit_table(Берлине={"country": "de"}))
    assert [row["country"] for row in rows if row["name"] == "Берлине"] == ["DE"]
    with pytest.raises(softgaz.InputError, match="a code such as NG"):
        softgaz.entity_table(model, news, names=edit_table(Берлине={"country": "Germany"}))


def test_train_stores_corrections_and_learns_them(
    model, gazetteer, edit_table, write_file, tmp_path
):
    raw = write_file(
        "".join(f"{TEXT[:-1]} {word}.\n" for word in ("снова", "опять", "уже", "тоже"))
    )
    options = {"gazetteer": gazetteer, "teacher": model, "raw": raw, "epochs": 30}
    softgaz.train(out=tmp_path / "m", names=edit_table(Берлине={"type": "ORG"}), **options)
    tagger = softgaz.load(tmp_path / "m")
    assert (tagger.entities(TEXT)[0].type, tagger.entities(TEXT)[0].source) == ("ORG", "list")
    (mentions,) = tagger.predict_mentions(
        [RawPassage(TEXT, 0).tokenize(tagger.tokenizer)], with_confidence=False
    )
    assert [mention.type for mention in mentions] == ["ORG"]
    tuned = softgaz.train(CORPUS, tmp_path / "tuned", from_=tagger, epochs=1)
    assert tuned.entities(TEXT)[0].type == "ORG"
