"""Each command, as a user runs it."""

import json
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score

import softgaz
from softgaz.score import score_tags
from support import CORPUS, KB_FILE, ROOT, SAMPLE, TEXT, run_python


def test_stats_counts_entities(run_cli, run_failing_cli, write_file):
    stats = json.loads(
        run_cli("stats", write_file("a B-PER\nb I-PER\nc B-X\n\nd B-PER\n"), "--json")
    )
    assert (stats["sentences"], stats["tokens"], stats["entities"]) == (2, 4, {"PER": 2, "X": 1})
    assert "no entities" in run_failing_cli("stats", write_file("a O\n"))
    assert "No such file" in run_failing_cli("stats", "absent.conll")


def test_score_matches_worked_example(run_cli, run_failing_cli, write_file):
    text = "a B-PER I-PER\nb I-PER I-PER\nc O B-LOC\n\nd S-LOC B-LOC\ne B-ORG O\nf B-ORG O\n"
    scores = json.loads(run_cli("score", write_file(text), "--json"))
    assert [scores[key] for key in ("precision", "recall", "f1")] == pytest.approx(
        [200 / 3, 50, 400 / 7]
    )
    assert [
        scores["types"][entity_type]["f1"] for entity_type in ("PER", "LOC", "ORG")
    ] == pytest.approx([100, 200 / 3, 0])
    assert "a gold tag and a predicted tag" in run_failing_cli("score", write_file("a B-PER\n"))


@given(st.lists(st.tuples(*[st.sampled_from(["O", "B-A", "I-A", "B-B", "I-B"])] * 2), min_size=1))
def test_score_tags_equals_seqeval(pairs):
    gold, predicted = ([list(tags)] for tags in zip(*pairs, strict=True))
    assert score_tags(gold, predicted)["f1"] == pytest.approx(
        100 * f1_score(gold, predicted, zero_division=0)
    )


def test_tag_appends_conll_column(run_cli, model, write_file):
    rows = "-DOCSTART- -X- O\n\n# id = 1\nВ P O\nБерлине N B-LOC\nдождь N O\n\n\nНокиа\tN\tB-ORG\n"
    tagged = run_cli("tag", model, write_file(rows))
    assert tagged == (
        "-DOCSTART- -X- O O\n\n# id = 1\nВ P O O\nБерлине N B-LOC B-LOC\nдождь N O O\n\n\n"
        "Нокиа\tN\tB-ORG\tB-ORG\n\n"
    )
    assert (
        json.loads(run_cli("score", write_file(run_cli("tag", model, CORPUS)), "--json"))["f1"] > 90
    )


def test_tag_detects_input_format(run_cli, model, write_file):
    def list_tokens(text, *options):
        return [
            line.split("\t")[0]
            for line in run_cli("tag", model, write_file(text), *options).splitlines()
        ]

    assert list_tokens("Да, нет. Да\n") == ["Да", ",", "нет", ".", "", "Да", ""]
    assert list_tokens("Да, нет. Да\n", "--input=tokens") == ["Да,", "нет.", "Да", ""]
    assert list_tokens("Да,\nнет\n\nДа\n", "--input=conll") == ["Да,", "нет", "", "Да", ""]
    assert list_tokens("Да,\nнет\n.\n\nДа\n!\n") == ["Да,", "нет", ".", "", "Да", "!", ""]
    assert "--input text" in run_cli.err
    assert list_tokens("Tuma kwa M-PESA\n") == ["Tuma", "kwa", "M-PESA", ""]
    assert list_tokens("They saw each other") == ["They", "saw", "each", "other", ""]
    assert list_tokens("We met the UN\nIt is OK now\n") == [
        "We",
        "met",
        "the",
        "UN",
        "",
        "It",
        "is",
        "OK",
        "now",
        "",
    ]


def test_tag_jsonl_offsets_index_original_text(run_cli, model, write_file):
    text = f"😀 Cafe\u0301\r\n\r\n{TEXT} Тема сегодняшнего урока —  Марк   Тв\u200dен.\n"
    records = [
        json.loads(line)
        for line in run_cli("tag", model, write_file(text), "--format=jsonl").splitlines()
    ]
    assert [record["text"] for record in records] == text.splitlines()
    berlin, twain = records[2]["entities"]
    assert [text[e["start"] : e["end"]] for e in (berlin, twain)] == [
        "Берлине",
        "Марк   Тв\u200dен",
    ]
    assert records[2]["tokens"][twain["start_token"] : twain["end_token"]] == ["Марк", "Тв\u200dен"]
    assert 0.5 < berlin["confidence"] <= 1 and twain["candidates"][0]["name"] == "Mark Twain"


def test_tag_html_escapes_text(run_cli, model, write_file, tmp_path):
    text = f'<script>alert("x")</script> &amp; {TEXT}'
    run_cli("tag", model, write_file(text), "--out", tmp_path / "page.html")
    tags, data = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), data.append
    parser.feed((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "mark" in tags and "script" not in tags and text in "".join(data)


def test_tag_returns_every_token(run_cli, model, write_file):
    lines = [["ᚠᚢ", "\u200b", "🙂"], [], ["в", "Берлине"] * 2500, ["я" * 10_000]]
    tagged = run_cli("tag", model, write_file("\n".join(map(" ".join, lines))), "--input=tokens")
    rows = [line.split("\t") for line in tagged.splitlines() if line]
    assert [token for token, _ in rows] == [token for line in lines for token in line]
    assert {tag[0] for _, tag in rows} <= set("BIO")


def test_tag_is_equal_after_moving_model(run_cli, model, tmp_path):
    moved = shutil.copytree(model, tmp_path / "модель")
    result = run_python("-m", "softgaz", "tag", moved, input=CORPUS.read_text(encoding="utf-8"))
    assert result.stdout == run_cli("tag", model, CORPUS)
    assert {path.suffix for path in moved.rglob("*.*")} == {".json", ".npz"}


def test_explain_shows_candidates_and_features(run_cli, model):
    out = run_cli("explain", model, "Марк Твен жил")
    span = out.split("\nМарк Твен\n")[1].split("\n\n")[0].splitlines()
    assert (
        span[0].endswith("Mark Twain")
        and span[-1] == f"    features: top1/PER={span[0].split()[0]}"
    )
    assert f"top1/n2/B/PER={span[0].split()[0]}" in out.split("\nМарк\t")[1].splitlines()[0]


@pytest.mark.parametrize("recipe", ["plus", "paper"])
def test_train_learns_any_type_and_reports(run_cli, write_file, tmp_path, recipe):
    corpus = write_file(
        "".join(f"take O\n{name}ol B-DRUG\nin O\nHuye B-LOC\n\n" for name in "abcdefghij" * 3)
    )
    out = run_cli(
        "train", corpus, "--dev", corpus, "--recipe", recipe, "--epochs=15", "--out", tmp_path / "m"
    )
    assert "overlap: 30 of 30" in run_cli.err and "epoch  1/15" in run_cli.err
    assert re.search("DRUG +100.00 +100.00 +100.00", out)
    assert softgaz.load(tmp_path / "m").tag([["take", "aol", "in", "Huye"], []]) == [
        ["O", "B-DRUG", "O", "B-LOC"],
        [],
    ]
    assert "DRUG" not in run_cli(
        "train", corpus, "--types=loc", "--epochs=1", "--out", tmp_path / "loc"
    )


@pytest.mark.parametrize("method", ["plus", "wikimen", "pbel-supervised", "pbel-zero"])
def test_gazetteer_builds_from_typed_list(run_cli, write_file, tmp_path, method):
    names = write_file("name,type\nHuye,LOC\nRusizi,LOC\nAspirin,DRUG\nRayon Sports,ORG\n")
    kb = write_file("Paris\tLOC\n", "kb.tsv")
    run_cli("gazetteer", "--links", names, "--kb", kb, "--method", method, "--out", tmp_path / "g")
    matrix = (
        softgaz.load_gazetteer(tmp_path / "g")
        .features([["Aspirin"], ["Huye"]])
        .select_families(["top1"])
    )
    assert [matrix.columns[i] for i in matrix.values.argmax(axis=1)] == [
        "top1/n1/B/DRUG",
        "top1/n1/B/LOC",
    ]


def test_features_from_exported_candidates_are_equal(
    run_cli, run_failing_cli, write_file, tmp_path
):
    built, imported, candidates_path, spans = (
        tmp_path / name for name in ("a.npy", "b.npy", "candidates", "spans")
    )
    run_cli(
        "gazetteer",
        "--recipe=paper",
        "--links",
        SAMPLE / "links.txt",
        "--kb",
        KB_FILE,
        "--out",
        tmp_path / "g",
    )
    exports = ["--export-candidates", candidates_path, "--export-spans", spans]
    run_cli("features", CORPUS, "--gazetteer", tmp_path / "g", "--out", built, *exports)
    from_file = ["--candidates", candidates_path, "--kb", KB_FILE, "--out", imported]
    run_cli("features", CORPUS, *from_file)
    np.testing.assert_array_equal(np.load(built), np.load(imported))
    record = json.loads(built.with_suffix(".json").read_bytes())
    assert np.load(built).shape == (record["offsets"][-1], len(record["columns"]))
    lines = candidates_path.read_text(encoding="utf-8").splitlines()
    assert [line.split(" ||| ")[0] for line in lines] == spans.read_text(
        encoding="utf-8"
    ).splitlines()

    assert "another corpus" in run_failing_cli("features", write_file("x O\ny O\n"), *from_file)
    from_file[1] = SAMPLE / "links.txt"
    assert "a link, not a candidate list" in run_failing_cli("features", CORPUS, *from_file)
    write_file("{}", "mine.json")
    assert "would replace" in run_failing_cli(
        "features", CORPUS, "--gazetteer", tmp_path / "g", "--out", tmp_path / "mine.npy"
    )


def test_import_is_silent_and_keeps_argv(model):
    script = (
        "import sys; before = list(sys.argv); import softgaz; light = 'dynet' not in sys.modules\n"
        "softgaz.load(sys.argv[1]).tag([['a']]); assert light and sys.argv == before"
    )
    result = run_python("-c", script, model, "--dynet-seed", "3", "--dynet-viz")
    assert result.stdout == result.stderr == ""
    assert softgaz.load(model).tag([[]]) == [[]] and softgaz.load(model).entities("") == []
    assert len(softgaz.load(model).features([])) == 0
    with pytest.raises(TypeError, match="list of tokens"):
        softgaz.load(model).tag(["a sentence"])


@pytest.mark.parametrize(
    "text, f1",
    [
        ("a PER-B PER-B\nb PER-I O\nc LOC-B LOC-B\n", 50),
        ("a B B\nb O B\n", 200 / 3),
        ("a NNP B-NP B-PER B-PER\nb VB B-VP O O\n", 100),
        ("word,pred,gold\na,O,B-PER\nb,B-LOC,B-LOC\n", 200 / 3),
    ],
)
def test_score_detects_gold_in_any_scheme(run_cli, write_file, text, f1):
    assert json.loads(run_cli("score", write_file(text), "--json"))["f1"] == pytest.approx(f1)


def test_score_filters_types_and_requires_predictions(run_cli, run_failing_cli, write_file, model):
    assert "no predictions" in run_failing_cli("score", write_file("a NNP B-PER\nb VB O\n"))
    path = write_file("a B-GPE B-LOC\nb B-DATE O\n")
    assert json.loads(run_cli("score", path, "--json"))["f1"] == 0 and "DATE, GPE" in run_cli.err
    assert json.loads(run_cli("score", path, "--json", "--types=PER,LOC"))["f1"] == 100
    assert run_cli("tag", model, write_file("word,tag,predicted\nи,B-X,B-Y\n")).split()[:2] == [
        "и",
        "B-X",
    ]


def test_tag_accepts_any_option_order_and_infers_format(run_cli, model, write_file, tmp_path):
    assert json.loads(run_cli("tag", model, "--format", "jsonl", write_file(TEXT)))["text"] == TEXT
    run_cli("tag", "--out", tmp_path / "o.json", model, write_file(TEXT))
    assert json.loads((tmp_path / "o.json").read_bytes())[0]["text"] == TEXT


def test_tag_keeps_document_ids_and_offsets(run_cli, model, write_file, tmp_path):
    long = f"Дождь.\n{TEXT}"
    (
        write_file(long, "news/a.txt"),
        write_file("", "news/empty.txt"),
        write_file(b"\xff\0", "news/logo.png"),
    )
    write_file(f'id,text,year\nx1,"{long}",2020\nx2,Дождь,2021\n', "news/b/c.csv")
    lines = write_file(json.dumps({"id": 7, "text": long}) + "\n", "d.jsonl")
    actual = list(
        map(
            json.loads,
            run_cli("tag", model, tmp_path / "news", lines, "--format=jsonl").splitlines(),
        )
    )
    assert "logo.png" in run_cli.err
    assert list(dict.fromkeys(r["id"] for r in actual)) == [
        str(tmp_path / "news/a.txt"),
        "x1",
        "x2",
        7,
    ]
    assert [long[e["start"] : e["end"]] for r in actual for e in r["entities"] if e["start"]] == [
        "Берлине"
    ] * 3


def test_tag_applies_name_list(run_cli, run_failing_cli, model, write_file):
    names = write_file("name,type\nновая,PER\nновая выставка,EVENT\nБерлине,ORG\n", "names.csv")
    record = json.loads(run_cli("tag", model, write_file(TEXT), "--names", names, "--format=jsonl"))
    assert [(e["text"], e["type"], e["source"]) for e in record["entities"]] == [
        ("Берлине", "ORG", "list"),
        ("новая выставка", "EVENT", "list"),
    ]
    assert "both" in run_failing_cli(
        "tag", model, write_file(TEXT), "--names", write_file("a,PER\na,LOC\n", "names.csv")
    )


def test_label_studio_predictions_train_only_after_review(
    run_cli, run_failing_cli, model, write_file
):
    text = run_cli("tag", model, write_file(f"😀 {TEXT}\n{TEXT}\n"), "--format=label-studio")
    assert "nobody has checked" in run_failing_cli("stats", write_file(text))
    reviewed = write_file(
        text.replace('"predictions"', '"annotations"').replace('"LOC"', '"ORG"', 1)
    )
    assert json.loads(run_cli("stats", reviewed, "--json"))["entities"] == {"LOC": 1, "ORG": 1}


def test_info_describes_model(run_cli, model):
    record = json.loads(run_cli("info", model, "--json"))
    assert (record["recipe"], record["types"]) == ("plus", ["LOC", "ORG", "PER"])
    assert record["training"]["sentences"] + record["dev"]["sentences"] == 380
    assert "your file links.txt" in run_cli("info", model)
    assert "not recorded" in run_cli("info", ROOT / "tests/stored/1/paper")


def test_tagging_imports_no_training_or_download_modules(model):
    script = "import sys, softgaz; softgaz.load(sys.argv[1]).entities('a'); print(*sys.modules)"
    assert not {"sklearn", "faiss", "torch", "dynet", "requests", "softgaz.resources"} & set(
        run_python("-c", script, model).stdout.split()
    )


def test_train_rejects_families_that_gazetteer_lacks(run_failing_cli, tmp_path):
    softgaz.build_gazetteer(
        tmp_path / "g", links=SAMPLE / "links.txt", kb=KB_FILE, method="wikimen"
    )
    options = ["--gazetteer", tmp_path / "g", "--families=name-parts", "--out", tmp_path / "m"]
    assert "no features of --families name-parts" in run_failing_cli("train", CORPUS, *options)
