"""Documents, annotation tools' formats, noisy text, and data in memory."""

import gzip
import io
import json
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import softgaz
from softgaz.formats.converters import registry
from softgaz.formats.corpora.reader import read_corpus
from softgaz.formats.documents.reader import DocumentReader
from softgaz.formats.options import ReaderOptions
from softgaz.text.cleaning import CleanText, needs_cleaning
from softgaz.text.tokenizer import Tokenizer
from support import CORPUS, STORED, TEXT, format_jsonl, run_python, split_passages

LINES = ["Ada Obi reached Lagos.", "Musa & Eze left Kano."]
ELAN = """<?xml version="1.0"?><ANNOTATION_DOCUMENT><HEADER/>
<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="b"/><TIME_SLOT TIME_SLOT_ID="a"/></TIME_ORDER>
<TIER TIER_ID="A"><ANNOTATION><ALIGNABLE_ANNOTATION TIME_SLOT_REF1="a">
<ANNOTATION_VALUE>Musa &amp; Eze left Kano.</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="B"><ANNOTATION><ALIGNABLE_ANNOTATION TIME_SLOT_REF1="b">
<ANNOTATION_VALUE>Ada Obi reached Lagos.</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="gloss" PARENT_REF="A"><ANNOTATION><REF_ANNOTATION>
<ANNOTATION_VALUE>Gloss</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""  # noqa: E501
WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|coarseValue
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value
#T_RL=webanno.custom.Relation|label|BT_NamedEntity


#Text=Ada Obi reached Lagos .
1-1\t0-3\tAda\tPROPN\t*[1]\tPER[1]\t_\t_\t
1-2\t4-7\tObi\tPROPN\t*[1]|*[2]\tPER[1]|LOC[2]\t_\t_\t
1-3\t8-15\treached\tVERB\t_\t_\t_\t_\t
1-4\t16-22\teLagos\tPROPN\t_\t_\t_\t_\t
1-4.1\t17-22\tLagos\t_\t*\tLOC\t_\t_\t
"""
SPANS = [{"label": "PER", "start": 0, "end": 7}, {"label": "LOC", "start": 16, "end": 21}]
SUGGESTION = [{"label": "ORG", "start": 0, "end": 3}]


def make_docx():
    import docx

    document = docx.Document()
    document.add_paragraph("Ada ").add_run("Obi reached Lagos.").bold = True
    document.add_table(1, 1).cell(0, 0).text = LINES[1]
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def make_pdf(lines=LINES, password=None):
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    def make_dictionary(**items):
        values = (NameObject(v) if isinstance(v, str) else v for v in items.values())
        return DictionaryObject(zip((NameObject(f"/{k}") for k in items), values, strict=True))

    page, content = (writer := PdfWriter()).add_blank_page(300, 300), StreamObject()
    font = make_dictionary(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    page[NameObject("/Resources")] = make_dictionary(Font=make_dictionary(F=font))
    commands = "".join(f"({line}) Tj 0 -20 Td " for line in lines)
    content.set_data(f"BT /F 12 Tf 20 200 Td {commands}ET".encode())
    page.replace_contents(content)
    if password:
        writer.encrypt(password, algorithm="AES-256")
    writer.write(stream := io.BytesIO())
    return stream.getvalue()


def make_workbook(rows):
    def format_cell(value):
        if not isinstance(value, str):
            return f"<c><v>{value}</v></c>"
        return f'<c t="inlineStr"><is><t>{value.replace("&", "&amp;")}</t></is></c>'

    cells = "".join(f"<row>{''.join(map(format_cell, row))}</row>" for row in rows)
    prefix = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    relation = '<Relationships><Relationship Id="r" Type="{}" Target="{}"/></Relationships>'
    parts = {
        "_rels/.rels": relation.format(f"{prefix}/officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{prefix}"><sheets>'
        '<sheet name="S" sheetId="1" r:id="r"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": relation.format(f"{prefix}/worksheet", "worksheets/s.xml"),
        "xl/worksheets/s.xml": f"<worksheet><sheetData>{cells}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return stream.getvalue()


DOCUMENTS = {
    "a.html": lambda: (
        "<!DOCTYPE html><title>Home</title><style>p {font: Arial}</style><nav>Menu</nav>"
        "<p><b>Ada</b>&nbsp;Obi\nreached La<i>gos</i>.<script>Paris</script><br>Musa &amp; Eze "
        "left Kano.<!-- Rome -->"
    ),
    "a.srt": lambda: (
        "1\r\n00:00:01,000 --> 00:00:02,000\r\nAda\r\n\r\n2\r\n00:00:02,100 --> 00:00:03,000\r\n"
        "<i>Obi</i> reached\r\nLagos.\r\n\r\n3\r\n00:00:03,000 --> 00:00:04,000\r\n" + LINES[1]
    ),
    "a.vtt": lambda: (
        "WEBVTT\n\nNOTE by Tom\n\nintro\n00:01.000 --> 00:02.000 align:start\n<v Host>Ada Obi "
        "reached Lagos.\n\nSecond Cue\n00:02.000 --> 00:03.000\n"
        "Musa &amp; Eze <c.red>left</c> Kano.\n"
    ),
    "a.eaf": lambda: ELAN,
    "chat.txt": lambda: (
        f"1/5/27, 3:12\u202fPM - Tom: {LINES[0]}\n1/5/27, 3:13 PM - Tom added Ann\n"
        f"1/5/27, 3:14 PM - Ann: <Media omitted>\n[05.01.27, 15:15:02] Ann: {LINES[1]}\n"
    ),
    "a.docx": make_docx,
    "a.pdf": make_pdf,
    "a.xlsx": lambda: make_workbook([("id", "text"), *enumerate(LINES)]),
}


def read_texts(path, **options):
    passages = DocumentReader([path], options=ReaderOptions(**options)).read_passages()
    return [passage.text for passage in passages if passage.sentences]


def list_entities(path, **options):
    sentences = read_corpus(path, ReaderOptions(**options))
    return [(s.get_text(m), m.type) for s in sentences for m in s.mentions]


def list_tokens(text):
    return [[t.text for t in s] for passage in split_passages(text) for s in passage.sentences]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_document_gives_its_text_by_suffix_or_content(write_file, name):
    path = write_file(DOCUMENTS[name](), name)
    assert read_texts(path) == read_texts(write_file(path.read_bytes(), "unnamed")) == LINES
    assert read_texts(write_file(gzip.compress(path.read_bytes()), f"{name}.gz")) == LINES


def test_documents_are_found_in_archive_and_on_standard_input(run_cli, model, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, make in DOCUMENTS.items():
            archive.writestr(name, make())
    assert run_cli("tag", model, tmp_path / "a.zip").count("\nLagos\t") == len(DOCUMENTS)
    (tmp_path / "a.docx").write_bytes(make_docx())
    with (tmp_path / "a.docx").open() as stream:
        assert "Lagos\t" in run_python("-m", "softgaz", "tag", model, stdin=stream).stdout


@pytest.mark.parametrize(
    "name, make, message",
    [
        ("a.txt", lambda: r"{\rtf1 Ada}", "is RTF"),
        ("a.txt", lambda: '<?xml version="1.0"?><TEI/>', "is XML"),
        ("a.pdf", lambda: make_pdf([]), "no text layer"),
        ("a.pdf", lambda: make_pdf(password="x"), "has a password"),
        ("a.pdf", lambda: make_pdf()[:200], "is damaged"),
        ("a.docx", lambda: make_docx()[:2000], "is damaged"),
        ("a.xlsx", lambda: b"\xd0\xcf\x11\xe0", "has a password"),
    ],
)
def test_unreadable_document_is_refused_with_cause(write_file, name, make, message):
    with pytest.raises(softgaz.InputError, match=message):
        read_texts(write_file(make(), name))


def test_expanded_size_is_limited(write_file, monkeypatch):
    monkeypatch.setattr(registry, "MAX_DOCUMENT_BYTES", len(data := make_docx()) + 1)
    with pytest.raises(softgaz.InputError, match="expands to more than"):
        read_texts(write_file(data, "a.docx"))


def test_text_column_selects_elan_tier(write_file):
    assert read_texts(write_file(ELAN, "a.eaf"), text_column=["gloss"]) == ["Gloss"]


def test_prose_with_leading_brace_is_not_json(write_file):
    assert read_texts(write_file('{"Ada" said Eze}\n')) == ['{"Ada" said Eze}']


@pytest.mark.parametrize(
    "content",
    [
        WEBANNO,
        "[PER]Ada [LOC]Obi[/LOC][/PER] reached [LOC]Lagos[/LOC]. [VIDEO]\n",
        '<ENAMEX TYPE="PER">Ada Obi</ENAMEX> reached <LOC>Lagos</LOC>.\n',
        "Ada\tB-PER\n \tI-PER\nObi\tI-PER\n \tO\nLagos\tB-LOC\n",
        format_jsonl(
            {"text": LINES[0], "ner.suggestion": SUGGESTION, "ner.responses": [SUGGESTION, SPANS]}
            | {
                "ner.responses.users": ["a", "b"],
                "ner.responses.status": ["discarded", "submitted"],
            },
            {"text": LINES[1], "ner.suggestion": SUGGESTION, "ner.responses": None},
        ),
        format_jsonl(
            {"fields": {"text": LINES[0]}, "suggestions": {"ner": {"value": SUGGESTION}}}
            | {"responses": {"ner": [{"value": SPANS, "user_id": "a"}]}, "status": "completed"}
        ),
    ],
)
def test_corpus_gives_annotators_entities(write_file, content):
    assert list_entities(write_file(content)) == [("Ada Obi", "PER"), ("Lagos", "LOC")]


def test_brat_pair_is_read_once_by_any_name(write_file):
    text = write_file("Ada (Dr) Obi reached\r\nLagos.", "b/a.txt")
    spans = write_file(
        "T1\tPER 0 3;9 12\tAda Obi\nT2\tLOC 22 27\tLagos\n#1\tNote T1\tx\n", "b/a.ann"
    )
    write_file("[entities]", "b/annotation.conf")
    expected = [("Ada ( Dr ) Obi", "PER"), ("Lagos", "LOC")]
    assert [list_entities(path) for path in (text, spans, text.parent)] == [expected] * 3
    text.unlink()
    with pytest.raises(softgaz.InputError, match="needs its text"):
        list_entities(spans)


@pytest.mark.parametrize(
    "content, message",
    [
        (format_jsonl({"text": LINES[0], "ner.suggestion": SPANS}), "never read as gold"),
        (format_jsonl({"text": LINES[0], "model_spans": SPANS}), "expected objects"),
        ("Ada Lagos\nMusa Kano\nEze Kano\n", "does not look like a corpus"),
        ("[PER]Ada[/PER] and [PER]Eze\n", "is not closed"),
        (WEBANNO.replace("NamedEntity|identifier|value", "Other|a|b"), "--tag-column"),
    ],
)
def test_weak_evidence_is_refused(write_file, content, message):
    with pytest.raises(softgaz.InputError, match=message):
        list_entities(write_file(content))


def test_parquet_has_label_names_from_metadata(tmp_path, monkeypatch):
    pyarrow, parquet = map(pytest.importorskip, ("pyarrow", "pyarrow.parquet"))
    feature = {
        "feature": {"names": ["O", "B-PER", "I-PER"], "_type": "ClassLabel"},
        "_type": "List",
    }
    metadata = {"huggingface": json.dumps({"info": {"features": {"ner_tags": feature}}})}
    columns = {"tokens": [["Ada", "Obi", "left"]], "ner_tags": [[1, 2, 0]]}
    parquet.write_table(pyarrow.table(columns, metadata=metadata), path := tmp_path / "a.parquet")
    assert list_entities(path) == [("Ada Obi", "PER")]
    monkeypatch.delitem(sys.modules, "softgaz.formats.converters.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(softgaz.InputError, match=r"\[parquet\]"):
        list_entities(path)


def test_docbin_skips_unannotated_documents(tmp_path):
    spacy = pytest.importorskip("spacy")
    annotated, plain = spacy.blank("xx").pipe(LINES)
    annotated.ents = [annotated.char_span(s["start"], s["end"], s["label"]) for s in SPANS]
    spacy.tokens.DocBin(docs=[annotated, plain]).to_disk(path := tmp_path / "a.spacy")
    assert list_entities(path) == [("Ada Obi", "PER"), ("Lagos", "LOC")]
    assert len(read_corpus(path)) == 1


@pytest.mark.parametrize(
    "text, expected",
    [
        ("ฝนตกที่ภูเก็ต😀มาก", [["ฝน", "ตก", "ที่", "ภูเก็ต", "😀", "มาก"]]),
        ("one\u200btwo Obamaགྱིས", [["one", "two", "Obama", "གྱིས"]]),
        ("Abuja&nbsp;Jami&#39;a AT&T &amp;", [["Abuja", "Jami&#39;a", "AT&T", "&amp;"]]),
        ("\u2068Ada\u2069 left", [["Ada", "left"]]),
        ("in Maidu\xad\nguri", [["in", "Maidu\xad\nguri"]]),
        ("to Kano.Atiku left", [["to", "Kano", "."], ["Atiku", "left"]]),
        ("www.a.Com/#Top #FreeKano", [["www.a.Com/#Top", "#", "Free", "Kano"]]),
        ("ایم۔ اے۔ خان گئے۔ وہ", [["ایم", "۔", "اے", "۔", "خان", "گئے", "۔"], ["وہ"]]),
    ],
)
def test_tokenizer_handles_noise(text, expected):
    assert list_tokens(text) == expected


NOISE = [
    "a",
    "Ka",
    "no",
    " ",
    ".",
    "#",
    "&amp;",
    "&#65;",
    "\u2068",
    "\u200b",
    "ไป",
    "ሰ",
    "@",
    "é",
    "É",
]


@given(st.lists(st.sampled_from(NOISE), max_size=12).map("".join))
def test_tokens_are_ordered_slices_of_noisy_text(text):
    tokens = [token for sentence in Tokenizer()(text, 5) for token in sentence]
    assert all(token.text == text[token.start - 5 : token.end - 5] for token in tokens)
    assert all(first.end <= second.start for first, second in zip(tokens, tokens[1:], strict=False))
    assert needs_cleaning(text) or CleanText(text).text == text


def test_thai_abbreviation_ends_no_sentence():
    assert len(Tokenizer()("ฝนตกที่ อ.เมือง และ ธปท. ได้ประกาศ")) == 1


def test_stored_model_keeps_its_tokenization(model):
    old, new = (softgaz.load(path).tokenizer("ฝนตก #Kano") for path in (STORED / "3/plus", model))
    assert (len(old[0]), len(new[0])) == (2, 3)


def test_handle_is_no_part_of_entity(model):
    entities = softgaz.load(model).entities("Вчера выступил @Ivan_Petrov Марк Твен.")
    assert [entity.text for entity in entities] == ["Марк Твен"]


def test_listed_name_is_found_in_every_arabic_form(model):
    texts = ["إلى القاهرة", "إلى القاهـــرة", "إلى ﺍﻟﻘﺎﻫﺮﺓ", "إلى الْقَاهِرَة"]
    rows = softgaz.entity_table(model, texts, names={"القاهرة": "LOC", "إلى": "O"})
    assert [(row["name"], row["mentions"]) for row in rows] == [("القاهرة", 4)]


def test_zawgyi_is_named(write_file, capsys):
    read_texts(write_file("မြန်မာ ကျောင်း ကျောင်း"))
    assert not capsys.readouterr().err
    read_texts(write_file("ျမန္မာ ေက်ာင္း"))
    assert "Zawgyi" in capsys.readouterr().err


def test_functions_take_annotated_sentences_in_memory(model, write_file, tmp_path):
    pandas = pytest.importorskip("pandas")
    sentences = read_corpus(CORPUS)[:40]
    records = [{"tokens": s.tokens, "ner_tags": s.tags} for s in sentences]
    rows = [
        (n, *pair) for n, s in enumerate(sentences) for pair in zip(s.tokens, s.tags, strict=True)
    ]
    forms = [
        records,
        ((s.tokens, s.tags) for s in sentences),
        [list(zip(s.tokens, s.tags, strict=True)) for s in sentences],
        pandas.DataFrame(records),
        pandas.DataFrame(rows, columns=["sentence", "word", "tag"]),
    ]
    expected = softgaz.evaluate(model, write_file(format_jsonl(*records)))
    assert [softgaz.evaluate(model, form) for form in forms] == [expected] * len(forms)
    tagger = softgaz.train(records, tmp_path / "m", raw=[TEXT], epochs=1)
    assert (tagger.metadata["training"]["sentences"], tagger.metadata["raw_tokens"]) == (40, 7)
    spans = [(LINES[0], {"entities": [(0, 7, "PER")]}), (LINES[1], [(0, 4, "PER")])]
    assert softgaz.evaluate(model, spans)["gold"] == 2
    assert all(error["file"] is None for error in softgaz.check(records))


def test_functions_take_texts_in_memory(model):
    pandas = pytest.importorskip("pandas")
    series = pandas.Series([TEXT, None, TEXT], ["a", "b", "c"])
    frame = pandas.DataFrame({"body": series, "topic": "art"})
    assert softgaz.entity_table(model, series)[0]["found_in"] == ["a", "c"]
    assert softgaz.entity_table(model, frame, text_column="body", by="topic")[0]["topic"] == "art"
    assert softgaz.entity_table(model, [TEXT, float("nan"), ""])[0]["found_in"] == ["1"]
    assert softgaz.suggest(model, [TEXT, LINES[0]], exclude=[TEXT])[0]["text"] == LINES[0]
    assert list(map(len, softgaz.load(model).pipe([TEXT, None, pandas.NA]))) == [1, 0, 0]


@pytest.mark.parametrize("value", [5, [5], {"a": 1}, TEXT, [[], [3]], b"text"])
def test_unusable_data_raises_input_error(model, value):
    with pytest.raises(softgaz.InputError):
        softgaz.entity_table(model, value)
