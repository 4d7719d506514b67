"""Files of name pairs, typed lists and KBs, as people save them."""

import gzip
import zipfile

import pytest

import softgaz
from softgaz.formats.names.kb_files import read_kb
from softgaz.formats.names.pairs import read_pairs
from softgaz.gazetteer import Gazetteer
from softgaz.kb.entities import KB, NamePair
from softgaz.utils.errors import InputError
from support import TEXT

PAIRS = [NamePair("ሩዋንዳ", "Rwanda"), NamePair("ፓሪስ", "Paris, Texas")]


@pytest.mark.parametrize(
    "text",
    [
        "ሩዋንዳ\tRwanda\nፓሪስ\tParis, Texas\nመደብ\tCategory:Towns\n",
        '\ufeffname,english\r\nሩዋንዳ,Rwanda\r\n,\r\nፓሪስ,"Paris, Texas"',
        'id,English,note,name\n1,Rwanda,,ሩዋንዳ\n2,"Paris, Texas",,ፓሪስ\n',
        "ሩዋንዳ\tRwanda\tchecked\nፓሪስ\tParis, Texas\n",
        'source,target\nRwanda,ሩዋንዳ\n"Paris, Texas",ፓሪስ\n',
        'qid,ti,en\nQ1,ሩዋንዳ,Rwanda\nQ2,ፓሪስ,"Paris,\nTexas"\n',
        "1\tሩዋንዳ\tRwanda\n2\tፓሪስ\tParis, Texas\n",
        "Rwanda;ሩዋንዳ\nParis,_Texas;ፓሪስ\n",
        "Pairs\n\nEnglish\tTigrinya\nRwanda\tሩዋንዳ\nParis, Texas\tፓሪስ\t\n",
        "1 ||| Rwanda ||| ሩዋንዳ ||| null\n2 ||| Paris, Texas ||| ፓሪስ ||| Film|Work\n",
    ],
)
def test_read_pairs_accepts_variants(write_file, text):
    assert read_pairs(write_file(text)) == PAIRS


def test_read_pairs_detects_english_column_from_kb(write_file):
    assert read_pairs(write_file("Germany,Budage\n"), english_names={"Germany"}) == [
        NamePair("Budage", "Germany")
    ]


def test_read_pairs_parses_types_and_counts(write_file):
    assert read_pairs(write_file("1 ||| A ||| a ||| City|Place\n"))[0].type == "LOC"
    assert read_pairs(write_file("Huye,GPE\nAda,person\n")) == [
        NamePair("Huye", "Huye", "LOC"),
        NamePair("Ada", "Ada", "PER"),
    ]
    assert read_pairs(write_file("a\tA\t7\n")) == [NamePair("a", "A", count=7)]
    assert read_pairs(write_file("b\tB\tORG\n")) == [NamePair("b", "B", "ORG")]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("Kigali ||| 12 | 0.9 || 13 | 0.5\n", "candidate list, not a link.*Expected `id"),
        ("1 ||| Rwanda ||| LOC\n", "looks like a KB"),
        ("Kigali\nHuye\n", "name, type"),
        ("Kigali\tB-LOC\nni\tO\n", "looks like a corpus"),
        ("\n", "is empty"),
    ],
)
def test_read_pairs_rejects_other_files(write_file, text, cause):
    with pytest.raises(InputError, match=cause):
        read_pairs(write_file(text))


def test_read_kb_accepts_paper_format_and_zip(write_file, tmp_path):
    text = "7 ||| AT&amp;T ||| ORG\n8 ||| Rwanda ||| GPE\n9 ||| Pine ||| null\n"
    text += "10 ||| List of x ||| LOC\n"
    with zipfile.ZipFile(tmp_path / "kb.zip", "w") as archive:
        archive.writestr("kb/english", text)
    for kb in (read_kb(write_file(text)), read_kb(tmp_path / "kb.zip")):
        entries = [(kb.get_id(e), kb.names[e], kb.get_type(e)) for e in range(len(kb))]
        assert entries == [("7", "AT&T", "ORG"), ("8", "Rwanda", "LOC"), ("9", "Pine", None)]
    with pytest.raises(InputError, match="not a KB entry"):
        read_kb(write_file("1 ||| Rwanda ||| u Rwanda ||| Place\n"))


def test_read_kb_accepts_any_column_order_and_user_type_wins(write_file):
    path = write_file("Type,Name,Remarks\nLOC,Huye,checked\nDRUG,Aspirin,\n")
    kb = read_kb(path)
    assert (kb.names, kb.get_type(0), kb.get_type(1)) == (["Huye", "Aspirin"], "LOC", "DRUG")
    kb = KB.from_entries([("", "Huye", "ORG"), ("", "Ada", "PER")]).merge_pairs(read_pairs(path))
    assert [kb.get_type(entity) for entity in range(len(kb))] == ["LOC", "PER", "DRUG"]


@pytest.mark.parametrize(
    "text",
    [
        "name,category\nHuye,LOC\nAda,PER\n",
        "LOC,Huye\nPER,Ada\n",
        "name,type\nHuye,Loc.\nAda,B-PERS\n",
        "name,english,type\nHuye,,LOC\nAda,Ada,PER\n",
    ],
)
def test_read_pairs_accepts_typed_list_variants(write_file, text):
    assert read_pairs(write_file(text)) == [
        NamePair("Huye", "Huye", "LOC"),
        NamePair("Ada", "Ada", "PER"),
    ]


@pytest.mark.parametrize("header", ["id,name,type\n", "qid,label,type\n", ""])
def test_read_kb_keeps_ids(write_file, header):
    kb = read_kb(write_file(header + "Q1,Huye,LOC\nQ2,Huye,PER\n"))
    assert (kb.ids, kb.names, kb.get_type(1)) == (["Q1", "Q2"], ["Huye", "Huye"], "PER")


def test_read_pairs_filters_dump_by_language(write_file):
    rows = (
        "wikidata_id\teng\tlabel\tlanguage\ttype\nQ1\tChad\tCadi\tha\tLOC\n"
        "Q1\tChad\tTchad\tfr\tLOC\nQ2\tHa\tha\thaw\tPER\n"
    )
    path = write_file(gzip.compress(rows.encode()), "paranames.tsv.gz")
    assert read_pairs(path, languages={"ha"}) == [NamePair("Cadi", "Chad", "LOC")]
    with pytest.raises(InputError, match="--lang"):
        read_pairs(path)


def test_columns_option_resolves_ambiguous_file(run_cli, run_failing_cli, write_file, tmp_path):
    command = [
        "gazetteer",
        "--method=wikimen",
        "--kb",
        write_file("Chad,LOC\n", "kb.csv"),
        "--out",
        tmp_path / "g",
    ]
    command += ["--links", write_file("Cadi\tChad\tTchad\nNijar\tNiger\tle Niger\n")]
    run_cli(*command, *run_failing_cli(*command).partition("as in ")[2].split())
    assert Gazetteer.load(tmp_path / "g").search(["Cadi"]).get_ranking(0) == [(0, 1)]


def test_read_kb_limits_type_count(write_file):
    rows = [f"name {i},T{i}\n" for i in range(21)]
    assert len(read_kb(write_file("name,type\n" + "".join(rows[:20])))) == 20
    with pytest.raises(InputError, match="21 types"):
        read_kb(write_file("name,type\n" + "".join(rows)))


def test_read_pairs_treats_other_as_untyped(write_file):
    assert [pair.type for pair in read_pairs(write_file("Huye,LOC\nIsoko,Other\n"))] == [
        "LOC",
        None,
    ]


@pytest.mark.parametrize(
    "names, text, expected",
    [
        ("'Yan Kasuwa,ORG", "и ‘Yan Kasuwa и ʼYan Kasuwa", ["‘Yan Kasuwa", "ʼYan Kasuwa"]),
        ("Kenya,LOC\nJos,LOC", "и y'Kenya и Jos-Kenya и Jos'ta", ["Kenya", "Jos", "Kenya", "Jos"]),
        ("Твен,PER", "Тема урока — Марк Твен.", ["Марк Твен"]),
        ("Pasaka,DATE", "и Pasaka", ["Pasaka"]),
        ("Берлине,O", TEXT, []),
        ("上海,LOC", "我们去上海了", ["上海"]),
    ],
)
def test_name_list_overrides_entities(model, write_file, names, text, expected):
    assert [e.text for e in softgaz.load(model).entities(text, names=write_file(names))] == expected


def test_name_list_sets_links_and_applies_to_evaluation(model, write_file):
    names = write_file(
        "name,type,english,id\nвыставка,ORG,The Show,X-1\nВчера,ORG,,\n", "names.csv"
    )
    first, _, last = softgaz.load(model).entities(TEXT, names=names)
    assert (first.link, last.link.id, last.link.name, last.link.score) == (
        None,
        "X-1",
        "The Show",
        1,
    )
    assert softgaz.evaluate(model, write_file("и O\nвыставка B-ORG\n"), names=names)["f1"] == 100


@pytest.mark.parametrize(
    "text",
    [
        "Вчера,ORG,club\nвыставка,ORG,club\n",
        "Вчера,ORG,https://x.example\nвыставка,ORG,https://x.example\n",
        "name,type,source\nВчера,ORG,Q1\nвыставка,ORG,Q1\n",
        "ORG,Вчера,club\nORG,выставка,club\n",
    ],
)
def test_name_list_ignores_undeclared_link_column(model, write_file, text):
    rows = softgaz.entity_table(model, write_file(TEXT), names=write_file(text, "names.csv"))
    assert sorted(row["name"] for row in rows if row["type"] == "ORG") == ["Вчера", "выставка"]
