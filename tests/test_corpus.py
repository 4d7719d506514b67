"""Corpus files as people save them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from softgaz.corpus import (
    NIL,
    Mention,
    Sentence,
    decode_tags,
    deduplicate_sentences,
    encode_bioes,
    encode_iob2,
    write_corpus,
)
from softgaz.formats.corpora.reader import read_corpus
from softgaz.formats.options import ReaderOptions
from softgaz.text.normalize import make_lookup_key, make_word_key
from softgaz.utils.errors import InputError

CLEAN = "Ada B-PER\nLovelace I-PER\nsaw O\nLake B-LOC\nKivu I-LOC\n\nKigali B-LOC\n. O\n"
EXPECTED = [
    Sentence(
        ("Ada", "Lovelace", "saw", "Lake", "Kivu"), (Mention(0, 2, "PER"), Mention(3, 5, "LOC"))
    ),
    Sentence(("Kigali", "."), (Mention(0, 1, "LOC"),)),
]
ROWS = [(i, *row) for i, s in enumerate(EXPECTED, 1) for row in zip(s.tokens, s.tags, strict=True)]


def replace_tags(tags):
    tags = iter(tags.split())
    return "".join(
        f"{line.split()[0]} {next(tags)}\n" if line else "\n" for line in CLEAN.splitlines()
    )


def format_table(header, row):
    return header + "\r\n" + "".join(row.format(*cells) + "\r\n" for cells in ROWS)


def format_conll(row, above=""):
    """`row` may use {n} for the token's number, {w} for the token and {t} for its tag."""
    return "\n".join(
        above
        + "".join(
            row.format(n=n, w=w, t=t) + "\n"
            for n, (w, t) in enumerate(zip(s.tokens, s.tags, strict=True), 1)
        )
        for s in EXPECTED
    )


def format_records(make, array=False, **options):
    items = [make(s, " ".join(s.tokens), list_spans(s)) for s in EXPECTED]
    return json.dumps(items, **options) if array else "\n".join(map(json.dumps, items))


def list_spans(s):
    starts = [len(" ".join([*s.tokens[: m.start], ""])) for m in s.mentions]
    return [
        {"start": start, "end": start + len(s.get_text(m)), "label": m.type}
        for start, m in zip(starts, s.mentions, strict=True)
    ]


def make_label_studio_task(_, text, spans):
    values = [{"start": s["start"], "end": s["end"], "labels": [s["label"]]} for s in spans]
    annotation = {"result": [{"value": value} for value in values] + [{"type": "relation"}]}
    return {
        "data": {"news": text},
        "annotations": [{"was_cancelled": True, "result": []}, annotation],
    }


CORPUS_VARIANTS = {
    "a column after the tag": format_conll("{w} {t} +"),
    "an index first": format_conll("{n} {w} NN I-NP {t}"),
    "the tag first": format_conll("{t}\t{w}"),
    "universal ner": format_conll("{n}\t{w}\t{t}\t-\t-", "# text = It is O\n"),
    "conll-u": format_conll(
        "{n}\t{w}\t_\tX\t_\t_\t0\tdep\t_\tSpaceAfter=No|NER={t}", "1-2\tab" + "\t_" * 8 + "\n"
    ).replace("|NER=O", ""),
    "germeval": format_conll("{n}\t{w}\t{t}\tO", "#\thttp://x.example\t[2009-10-17]\t\n").replace(
        "I-LOC\tO", "I-LOC\tB-ORG"
    ),
    "multiconer": format_conll("{w} _ _ {t}", "# id 7f-0\tdomain=dev\n"),
    "wikiann": format_conll("rw:{w}\t{t}"),
    "suffixes": replace_tags("PER-B PER-I O LOC-B LOC-I LOC-B O"),
    "glued prefixes": replace_tags("BPER IPER O BLOC ILOC BLOC O"),
    "i-o": replace_tags("B-PER I-PER I-O B-LOC I-LOC B-LOC O"),
    "zero for o": replace_tags("B-PER I-PER 0 B-LOC I-LOC B-LOC 0"),
    "csv with no header": format_conll("{w},{t}"),
    "csv with no header or blanks": format_table("", "{},{},{}").lstrip(),
    "csv with predictions": format_table("sentence,word,tag,predicted", "{},{},{},B-ORG"),
    "csv whose tag is a part of speech": format_table("sentence,word,tag,label", "{},{},NNP,{}"),
    "csv with documents": format_table("doc,sentence,word,tag", "{},1,{},{}"),
    "other keys": format_records(
        lambda s, *_: {"words": s.tokens, "pos": [7] * len(s.tags), "ner": s.tags}
    ),
    "an array": format_records(
        lambda s, *_: {"tokens": s.tokens, "tags": s.tags}, array=True, indent=1
    ),
    "doccano": format_records(
        lambda _, text, spans: {"text": text, "label": [list(s.values()) for s in spans]}
    ),
    "prodigy": format_records(
        lambda _, text, spans: {"text": text, "spans": spans, "answer": "accept"}
    )
    + '\n{"text": "No", "answer": "reject"}',
    "label studio": format_records(make_label_studio_task, array=True),
    "tabs": CLEAN.replace(" ", "\t"),
    "several spaces": CLEAN.replace(" ", "   "),
    "tabs and spaces": CLEAN.replace(" ", "\t", 3),
    "trailing blanks": CLEAN.replace("\n", " \t\n"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "runs of blanks": "\n\n" + CLEAN.replace("\n\n", "\n\n  \n\t\n\n") + "\n\n",
    "four columns": "-DOCSTART- -X- -X- O\n\n" + CLEAN.replace(" ", " NN B-NP "),
    "document marks": "-DOCSTART-\n" + CLEAN.replace("\n\n", "\n-DOCSTART- -X- O\n"),
    "comments": "# newdoc\n#\n# sent_id = 3\n"
    + CLEAN.replace("\n\n", "\n\n#id = O\n# made from CONLL\n"),
    "iob1": replace_tags("I-PER I-PER O I-LOC I-LOC I-LOC O"),
    "bioes": replace_tags("B-PER E-PER O B-LOC E-LOC S-LOC O"),
    "bilou": replace_tags("B-PER L-PER O B-LOC L-LOC U-LOC O"),
    "bare": replace_tags("PER PER O LOC LOC LOC O"),
    "lower case": replace_tags("b-per i-per o B-Loc I-Loc b-LOC Other"),
    "csv": "\ufeff" + format_table("sentence,word,tag", "{},{},{}"),
    "quoted csv": format_table('"Sent","Word","Tag"', '"sent: {}","{}","{}"') + '""\r\n,,\r\n',
    "semicolons under a title": format_table("My corpus;;\r\n;;\r\nsentence;word;tag", "{};{};{}"),
    "tsv in another order": format_table("Tag\tToken\tSentence #\tnote", "{2}\t{1}\t{0}\t"),
    "csv with blank rows": "word,tag\n" + CLEAN.replace(" ", ",").replace("\n\n", "\n,\n"),
    "json lines": "\n\n".join(
        json.dumps({"tokens": s.tokens, "ner_tags": s.tags}) for s in EXPECTED
    ),
}


@pytest.mark.parametrize("form", CORPUS_VARIANTS)
def test_read_corpus_variant_equals_clean_file(write_file, form):
    assert read_corpus(write_file(CORPUS_VARIANTS[form])) == EXPECTED


@pytest.mark.parametrize("form", CORPUS_VARIANTS)
def test_tag_variant_has_same_sentences(write_file, run_cli, model, form):
    lines = run_cli("tag", model, write_file(CORPUS_VARIANTS[form]), "--format=jsonl").splitlines()
    assert [tuple(json.loads(line)["tokens"]) for line in lines] == [s.tokens for s in EXPECTED]


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_read_corpus_keeps_hash_tokens(write_file, separator):
    text = f"# sent_id = 1\n#{separator}O\n#Kigali{separator}B-LOC\n={separator}O\n"
    assert read_corpus(write_file(text)) == [
        Sentence(("#", "#Kigali", "="), (Mention(1, 2, "LOC"),))
    ]


def test_read_corpus_allows_spaces_in_tokens(write_file):
    (sentence,) = read_corpus(write_file("10\u00a0000 O\n\u00a0\tO\nNew York\tB-LOC\nAda\tB-PER\n"))
    assert sentence.tokens == ("10\u00a0000", "\u00a0", "New York", "Ada")
    assert sentence.tags == ["O", "O", "B-LOC", "B-PER"]


def test_read_corpus_keeps_quote_and_comma_tokens(write_file):
    assert read_corpus(write_file('word,tag\n",",O\n"""",O\nAda,B-PER\n'))[0].tokens == (
        ",",
        '"',
        "Ada",
    )
    assert read_corpus(write_file('word\ttag\n"\tO\n""""\tO\nAda\tB-PER\n'))[0].tokens == (
        '"',
        '"',
        "Ada",
    )


def test_filter_types_drops_and_renames(write_file):
    (sentence,) = read_corpus(write_file("Hamlet B-creative-work\nin O\nKenya B-GPE\n"))
    assert sentence.tags == ["B-CREATIVE-WORK", "O", "B-GPE"]
    assert sentence.filter_types(["PER", "LOC"]).tags == ["O", "O", "B-LOC"]


def test_lookup_key_unifies_equivalent_spellings(write_file):
    forms = ["Café", "Cafe\u0301", "Ca\u200dfé", "C\u200cafe\u200b\u0301", "Caf\ufeffé"]
    assert {make_lookup_key(form) for form in forms} == {"café"}
    assert {make_word_key(form) for form in forms} == {"Café"}
    sentences = read_corpus(write_file("".join(f"{form} B-LOC\n\n" for form in forms)))
    assert [sentence.tokens[0] for sentence in sentences] == forms
    assert len(deduplicate_sentences(sentences)) == 1


def test_read_corpus_lists_or_drops_broken_rows(write_file, capsys):
    path = write_file(
        CLEAN + "\nalone\nok O\n\ngluedO\n\nword BO\n\nNew York\t\n\n#tag\n\n" + CLEAN
    )
    with pytest.raises(InputError) as error:
        read_corpus(path)
    for line, content in (
        (10, "alone"),
        (13, "gluedO"),
        (15, "word BO"),
        (17, "New York"),
        (19, "#tag"),
    ):
        assert any(f"{path}:{line}:" in m and content in m for m in str(error.value).splitlines())
    assert "--drop-broken" in str(error.value)
    assert read_corpus(path, ReaderOptions(drop_broken=True)) == EXPECTED * 2
    assert "dropped 5 sentence" in capsys.readouterr().err


@pytest.mark.parametrize(
    "content, cause",
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        ("Café B-LOC\n".encode("cp1252"), "--encoding"),
        (CLEAN.replace("\n\n", "\n") * 60, "--split-after"),
        ("a NN B-NP O\nb NN B-NP\nc NN B-NP O\n", "3 columns"),
        ("a B-PER\nb B-null\n", ":2: not a tag"),
        ("a\tB-PER\nb\tB-LOC,B-ORG\n", ":2: not a tag"),
        ("word,predicted\na,B-PER\n", "no gold tags"),
        ('{"text": "ab", "label": [[0, 9, "PER"]]}', "offsets do not fit"),
        ('[{"tokens": ["a"], "ner_tags": ["O"]},', "not valid JSON"),
        ('{"tokens": ["a"], "ner_tags": [3]}', "--labels"),
        ('{"tokens": ["a", "b"], "ner_tags": ["O"]}', "equally long"),
        ("a B-PER\nb 0\nc O\n", "not a tag"),
        ("a B-LOC\n\n" * 50 + "b B-LO\n", "truncated"),
        ("1 ||| Rwanda ||| u Rwanda ||| Place\n", "looks like a link"),
        ("a" * 1_000_001, "longer than"),
        ("one\ntwo\n", "Expected a token and its tag"),
    ],
    ids=range(19),
)
def test_read_corpus_error_names_cause(write_file, content, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(write_file(content))


def test_reader_options_from_messages_work(write_file):
    assert (
        read_corpus(write_file(CLEAN.encode("utf-16")), ReaderOptions(encoding="utf-16"))
        == EXPECTED
    )
    unbroken = write_file(CLEAN.replace("\n\n", "\n") * 60)
    assert len(read_corpus(unbroken, ReaderOptions(split_after=(".",)))) == 60


TAGS = st.lists(
    st.sampled_from(["O", *(f"{p}-{t}" for p in "BIES" for t in ("PER", "A-B"))]), min_size=1
)


@given(TAGS)
def test_tag_schemes_encode_same_mentions(tags):
    mentions = decode_tags(tags)
    assert (
        decode_tags(encode_iob2(mentions, len(tags)))
        == decode_tags(encode_bioes(mentions, len(tags)))
        == mentions
    )


@given(
    tokens=st.lists(st.text(min_size=1), min_size=2, max_size=5),
    link=st.sampled_from([None, NIL, "7|8"]),
)
def test_write_corpus_round_trips(tmp_path_factory, tokens, link):
    path = tmp_path_factory.getbasetemp() / "written.jsonl"
    write_corpus(path, sentences := [Sentence(tuple(tokens), (Mention(0, 2, "PER", link),))])
    assert read_corpus(path) == sentences


@pytest.mark.parametrize(
    "text",
    [
        format_conll("{w} {t} B-MISC"),
        format_table("sentence,word,first,second", "{},{},{},B-MISC")
        .replace("first", "tag")
        .replace("second", "label"),
        format_records(
            lambda s, *_: {
                "tokens": s.tokens,
                "ner_tags": [["O", "B-PER", "I-PER", "B-LOC", "I-LOC"].index(t) for t in s.tags],
            }
        ),
    ],
)
def test_ambiguous_corpus_error_suggests_working_option(run_cli, run_failing_cli, write_file, text):
    option = run_failing_cli("stats", path := write_file(text)).partition("as in ")[2].split()
    assert json.loads(run_cli("stats", path, "--json", *option))["entities"] == {"LOC": 2, "PER": 1}


def test_read_corpus_accepts_any_column_names(write_file):
    path = write_file(format_table("Satz;Klasse;Wort", "{0};{2};{1}").replace("Satz", "sentence"))
    assert read_corpus(path, ReaderOptions(token_column="Wort", tag_column="Klasse")) == EXPECTED


def test_read_corpus_accepts_spaced_bare_and_untyped_tags(write_file):
    (sentence,) = read_corpus(write_file("Huye\tB-Place name\nnext\tTIM\nweek\tTIM\nAda\tB-PER\n"))
    assert sentence.tags == ["B-PLACE NAME", "B-TIM", "I-TIM", "B-PER"]
    assert read_corpus(write_file("a B\nb I\nc O\nd B\n"))[0].tags == [
        "B-ENTITY",
        "I-ENTITY",
        "O",
        "B-ENTITY",
    ]


def test_spans_split_tokens_and_overlaps_are_counted(write_file, capsys):
    spans = [[0, 8, "PER"], [4, 8, "LOC"], [13, 17, "LOC"]]
    (sentence,) = read_corpus(
        write_file(json.dumps({"text": "Ada Love saw Huye's", "label": spans}))
    )
    assert sentence.tags == ["B-PER", "I-PER", "O", "B-LOC", "O", "O"]
    assert "1 dropped: repeated" in capsys.readouterr().err


def test_spans_in_utf16_may_contain_period(write_file):
    record = {"text": "😀😀 Yahoo! News left. It", "label": [[5, 16, "ORG"]]}
    first, second = read_corpus(write_file(json.dumps(record)))
    assert first.get_text(first.mentions[0]) == "Yahoo ! News" and second.tokens == ("It",)


def test_find_overlapping_matches_shared_tokens():
    mentions = [Mention(start, end, "PER") for end in range(1, 6) for start in range(end)]
    for mention in mentions:
        expected = [
            m for m in mentions if {*range(m.start, m.end)} & {*range(mention.start, mention.end)}
        ]
        assert mention.find_overlapping(mentions) == expected


def test_read_corpus_accepts_long_json_line(write_file):
    sentence = {"tokens": ["word"] * 100, "ner_tags": ["B-PER"] * 100}
    assert len(read_corpus(write_file(json.dumps([sentence] * 700)))) == 700


def test_read_corpus_rejects_oversized_file_early(write_file, monkeypatch):
    monkeypatch.setattr("softgaz.formats.corpora.reader.MAX_CORPUS_TOKENS", 100)
    with pytest.raises(InputError, match="more than 100 tokens"):
        read_corpus(write_file(b"\xff O\n\n" * 200))
