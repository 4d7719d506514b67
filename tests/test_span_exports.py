"""The exports of annotation tools: no annotated span is lost or misaligned."""

import json
import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

import softgaz
from softgaz.formats.corpora.reader import read_corpora, read_corpus
from softgaz.formats.options import ReaderOptions
from softgaz.utils.errors import InputError
from support import format_jsonl, make_zip

FIRST, SECOND = "Juma Otieno alifika Kisumu jana.", "Neema alirudi Mwanza."
SPANS = {FIRST: [[0, 11, "PER"], [20, 26, "LOC"]], SECOND: [[0, 5, "PER"], [14, 20, "LOC"]]}
EXPECTED = [("Juma Otieno", "PER"), ("Kisumu", "LOC"), ("Neema", "PER"), ("Mwanza", "LOC")]
TOKENS = {
    FIRST: ["Juma", "Otieno", "alifika", "Kisumu", "jana"],
    SECOND: ["Neema", "alirudi", "Mwanza"],
}
TAGS = {FIRST: ["B-PER", "I-PER", "O", "B-LOC", "O"], SECOND: ["B-PER", "O", "B-LOC"]}


def format_export(record, join=lambda *records: json.dumps(records)):
    return join(*(record(text, spans) for text, spans in SPANS.items()))


def make_regions(text, spans, key="labels", wrap=lambda label: [label]):
    return [{"start": a, "end": b, "text": text[a:b], key: wrap(label)} for a, b, label in spans]


def make_task(text, values, control="labels", data=None):
    result = [{"type": control, "value": value} for value in values]
    return {"data": data or {"text": text}, "annotations": [{"result": result}]}


def read_entities(path, joiner=" ", **options):
    results = read_corpus(path, ReaderOptions(**options))
    return [(joiner.join(s.tokens[m.start : m.end]), m.type) for s in results for m in s.mentions]


def list_word_spans(text, _):
    starts = [text.index(token) for token in TOKENS[text]]
    return [[a, a + len(w), t] for a, w, t in zip(starts, TOKENS[text], TAGS[text], strict=True)]


def format_table(header, row):
    return header + "".join(f"\n{row(text)}" for text in SPANS)


EXPORT_VARIANTS = {
    "spacy's tuples": format_export(lambda t, s: [t, {"entities": s}]),
    "tuples by the line": format_export(lambda t, s: [t, {"entities": s}], format_jsonl),
    "tuples in an object": json.dumps(
        {
            "classes": ["PER"],
            "annotations": [None, *([t, {"entities": s}] for t, s in SPANS.items())],
        }
    ),
    "json-min": format_export(
        lambda t, s: {"sentensi": t, "annotator": 1, "majina": make_regions(t, s)}
    ),
    "another field": format_export(
        lambda t, s: make_task(t, make_regions(t, s), data={"from": "radio", "maneno": t})
    ),
    "taxonomy": format_export(
        lambda t, s: make_task(t, make_regions(t, s, "taxonomy", lambda x: [[x]]), "taxonomy")
    ),
    "word by word": format_export(
        lambda t, s: make_task(t, make_regions(t, list_word_spans(t, s)))
    ),
    "other keys": format_export(
        lambda t, s: {"text": t, "found": [{"begin": a, "endIdx": b, "type": k} for a, b, k in s]}
    ),
    "with tokens": format_export(
        lambda t, s: {"text": t, "tokens": [*TOKENS[t], "."], "entities": s}, format_jsonl
    ),
    "a space too many": format_export(
        lambda t, s: {"text": t, "label": [[s[0][0], s[0][1] + 1, "PER"], s[1]]}
    ),
    "gliner": json.dumps(
        [
            {"text": FIRST, "tokenized_text": TOKENS[FIRST], "ner": [[0, 1, "PER"], [3, 3, "LOC"]]},
            {
                "text": SECOND,
                "tokenized_text": TOKENS[SECOND],
                "ner": [[0, 0, "PER"], [2, 2, "LOC"]],
            },
        ]
    ),
    "crlf as one": format_export(
        lambda t, s: {
            "text": "Leo\r\nna\r\njana\r\n" + t,
            "label": [[a + 12, b + 12, k] for a, b, k in s],
        }
    ),
    "columns": json.dumps({"tokens": list(TOKENS.values()), "ner_tags": list(TAGS.values())}),
    "pandas": json.dumps(
        {"tokens": dict(enumerate(TOKENS.values())), "tags": dict(enumerate(TAGS.values()))}
    ),
    "sentence rows": format_table(
        "sentence,labels", lambda t: f"{' '.join(TOKENS[t])},{' '.join(TAGS[t])}"
    ),
    "list cells": format_table("tokens,ner_tags", lambda t: f'"{TOKENS[t]}","{TAGS[t]}"'),
    "numpy cells": format_table(
        "tokens\tner_tags", lambda t: f"{TOKENS[t]}\t{TAGS[t]}".replace(",", "")
    ),
    "span cells": format_table("text,label", lambda t: f'{t},"{SPANS[t]}"'),
    "nametag": "".join(
        f"{n}\t{word}" + "\t_" * 7 + f"\t{misc}\n"
        for n, (word, misc) in enumerate(
            [("Juma", "NE=PER_1"), ("Otieno", "NE=PER_1-X_9"), ("Kisumu", "NE=LOC_2"), ("na", "_")]
            + [("Neema", "NE=PER_3"), ("Mwanza", "NE=LOC_4")],
            1,
        )
    ),
}


@pytest.mark.parametrize("form", EXPORT_VARIANTS)
def test_export_variant_gives_same_entities(write_file, form):
    assert read_entities(write_file(EXPORT_VARIANTS[form])) == EXPECTED


def test_archive_merges_annotators(write_file, capsys):
    first, second = ({"text": text, "label": spans} for text, spans in SPANS.items())
    files = {
        "a.jsonl": format_jsonl(first, second | {"label": []}),
        "b.jsonl": format_jsonl(second, first),
    }
    assert (
        read_entities(write_file(make_zip(files | {"__MACOSX/._a": "\0", "README": "x"}), "x.zip"))
        == EXPECTED
    )
    assert "1 counted once" in capsys.readouterr().err
    files["b.jsonl"] = format_jsonl(second, first | {"label": first["label"][:1]})
    with pytest.raises(
        InputError, match=r"a.jsonl:1: annotators disagree about 'Kisumu'.*b.jsonl:2"
    ):
        read_entities(write_file(make_zip(files), "y.zip"))


def test_json_min_distinguishes_empty_from_unreviewed(write_file):
    records = [
        {
            "text": FIRST,
            "label": make_regions(FIRST, SPANS[FIRST]),
            "annotator": 1,
            "annotation_id": 1,
        },
        {"text": SECOND, "annotator": "", "annotation_id": None},
        {"text": "Mvua inanyesha.", "annotator": 1, "annotation_id": 2},
    ]
    assert [s.tokens[0] for s in read_corpus(write_file(json.dumps(records)))] == ["Juma", "Mvua"]
    other = records[0] | {"annotator": 2, "label": records[0]["label"][:1]}
    with pytest.raises(InputError, match="disagree"):
        read_corpus(write_file(json.dumps([*records, other])))


def test_empty_texts_are_counted_or_need_option(write_file, capsys):
    annotated = [{"text": text, "label": spans} for text, spans in SPANS.items()]
    empty = [{"text": f"Mvua {n}", "label": []} for n in range(3)]
    assert len(read_corpus(write_file(format_jsonl(*annotated, empty[0])))) == 3
    assert "1 texts with no spans" in capsys.readouterr().err
    with pytest.raises(InputError, match="3 of 5 texts.*--empty-texts drop"):
        read_corpus(path := write_file(format_jsonl(*annotated, *empty)))
    assert [
        len(read_corpus(path, ReaderOptions(empty_texts=policy))) for policy in ("keep", "drop")
    ] == [5, 2]
    with pytest.raises(InputError, match="--empty-texts"):  # the annotator stopped part of the way
        read_corpus(write_file(format_jsonl(*annotated * 20, *empty * 8)))


@pytest.mark.parametrize(
    "text, cause",
    [
        (format_export(lambda t, s: make_task(t, [{"start": 0, "end": 4}])), "a span has no label"),
        (
            format_export(lambda t, s: make_task(t, make_regions(t, s, "x"), "hypertextlabels")),
            "control hypertextlabels",
        ),
        (
            format_export(
                lambda t, s: make_task("/data/upload/1/habari-za-leo.txt", make_regions(t, s))
            ),
            "a link to its",
        ),
        (
            format_export(lambda t, s: {"text": "zz" + t, "label": s}),
            "changed since it was annotated",
        ),
    ],
)
def test_broken_export_error_names_cause(write_file, text, cause):
    with pytest.raises(InputError, match=cause):
        read_corpus(write_file(text))


def make_byte_offset_record(text, spans):
    return {
        "text": "ሰላም " + text,
        "label": [[a + 10, b + 10, entity_type] for a, b, entity_type in spans],
    }


@pytest.mark.parametrize(
    "text",
    [
        format_export(
            lambda t, s: {"text": t, "label": [[a, b - 1, entity_type] for a, b, entity_type in s]}
        ),
        format_export(make_byte_offset_record),
        format_jsonl(
            {"text": FIRST, "label": [[0, 2, "PER"], [3, 4, "LOC"]]},
            {"text": SECOND, "label": [[0, 1, "PER"], [2, 3, "LOC"]]},
        ),
        format_export(lambda t, s: {"title": t[::-1], "body": t + " " * 5, "label": s}),
        format_export(lambda t, s: {"text": t, "spans": s, "entities": s[:1]}),
        format_export(
            lambda t, s: {"text": t, "label": s},
            lambda *r: format_jsonl(*r, *[{"text": "a", "label": []}] * 3),
        ),
        "a O\n" * 1001
        + "".join(
            "\n" + "".join(f"{w} {t}\n" for w, t in zip(TOKENS[k], TAGS[k], strict=True))
            for k in SPANS
        ),
    ],
    ids=range(7),
)
def test_export_error_suggests_working_option(run_cli, run_failing_cli, write_file, text):
    message = run_failing_cli("stats", path := write_file(text))
    advice = re.search(
        r"--(?:offsets \w+|text-column \w+|tag-column \w+|empty-texts \w+|drop-broken)", message
    )
    stats = json.loads(run_cli("stats", path, "--json", *shlex.split(advice[0])))
    assert stats["entities"] == {"LOC": 2, "PER": 2}


def parse_bracketed(text):
    """Return a record with a LOC span for each `[name]` in `text`."""
    bounds = [m.span() for m in re.finditer(r"\[.*?\]", text)]
    spans = [[a - 2 * n, b - 2 * n - 2, "LOC"] for n, (a, b) in enumerate(bounds)]
    return {"text": re.sub(r"[][]", "", text), "label": spans}


MID_WORD_TEXTS = [
    "Bagiye mu burasirazuba bw'[Afurika] ejo.",
    "Njia ya [Dodoma]-[Arusha] imefungwa.",
    "زار [سالم] و[عادل] #[قطر]_[عمان]",
    "[张伟]和[刘洋]去了[上海]。",
    "[มานะ]ไป[ภูเก็ต]",
    "[করিম] [খুলনা]র ছেলে।",
]


def test_split_rules_reproduce_annotated_boundaries(write_file, tmp_path):
    path = write_file(format_jsonl(*map(parse_bracketed, MID_WORD_TEXTS)))
    names = re.findall(r"\[(.*?)\]", " ".join(MID_WORD_TEXTS))
    assert [name for name, _ in read_entities(path, joiner="")] == names
    softgaz.train(path, tmp_path / "m", epochs=150, base=False)
    results = softgaz.load(tmp_path / "m").pipe(
        parse_bracketed(text)["text"] for text in MID_WORD_TEXTS
    )
    assert [entity.text for entities in results for entity in entities] == names


def test_split_rules_learn_only_frequent_affixes(write_file):
    texts = [f"Ali alifika [{town}]ni jana tena." for town in ("Kisumu", "Dodoma", "Arusha")]
    texts += ["Tuko [Mwanz]a sasa.", *["Tuko [Mwanza] leo."] * 9]
    _, tokenizer = read_corpora(
        [write_file(format_jsonl(*map(parse_bracketed, texts)))],
        ReaderOptions(offsets="characters"),
    )
    (tokens,) = tokenizer("Tangani na sokoni Mwanza")
    assert [token.text for token in tokens] == ["Tanga", "ni", "na", "sokoni", "Mwanza"]


def test_export_uses_tokens_of_other_training_files(write_file):
    rows = write_file("Dr. O\nJuma B-PER\n'yan O\n", "a.conll")
    export = write_file(format_jsonl({"text": "Dr. Neema da 'yan", "label": [[4, 9, "PER"]]}))
    assert read_corpora([export, rows], ReaderOptions())[0][0].tokens == (
        "Dr.",
        "Neema",
        "da",
        "'yan",
    )


def test_evaluate_hides_gold_boundaries_from_model(model, write_file):
    path = write_file(
        format_jsonl(
            *map(
                parse_bracketed, ["Вчера в [Берлине] шёл дождь.", "Вчера в [Берлине]-то шёл дождь."]
            )
        )
    )
    assert softgaz.evaluate(model, path)["correct"] == 1


@given(
    st.lists(
        st.tuples(st.text("abЯ字ก-' .", max_size=6), st.text("abЯ字ก", min_size=1, max_size=4)),
        min_size=1,
        max_size=5,
    )
)
def test_span_keeps_its_characters(tmp_path_factory, parts):
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    path.write_text(
        format_jsonl(parse_bracketed("".join(f"{before}[{name}]" for before, name in parts)))
    )
    assert [name for name, _ in read_entities(path, "", offsets="characters")] == [
        name for _, name in parts
    ]


def test_entity_type_is_unicode_normalized(write_file):
    spans = [[0, 11, "R\u00c9GION"], [20, 26, "RE\u0301GION"]]
    (sentence,) = read_corpus(write_file(format_jsonl({"text": FIRST, "label": spans})))
    assert [mention.type for mention in sentence.mentions] == ["R\u00c9GION"] * 2


@pytest.mark.parametrize("english", ["Name{}", "Name {}, Ohio"])
def test_pair_file_error_suggests_links_option(write_file, english):
    path = write_file("".join(f"suna{n}\t{english.format(n)}\n" for n in range(3000)), "pairs.tsv")
    with pytest.raises(InputError, match="give the file as --links"):
        read_corpus(path)
