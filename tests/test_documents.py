"""Documents to tag, and the paths that outputs go to."""

import csv
import gzip
import json
import os
import shlex
import subprocess
import sys
import zipfile

import pytest

import softgaz
from support import CORPUS, ENVIRONMENT, KB_FILE, SAMPLE, TEXT, format_jsonl, make_zip


@pytest.fixture
def tag_texts(run_cli, model):
    """Return a function that lists the ids and the texts of the passages that `tag` reads."""

    def run(*arguments):
        actual = map(json.loads, run_cli("tag", model, *arguments, "--format=jsonl").splitlines())
        return [(record["id"], record["text"]) for record in actual if record["text"]]

    return run


def test_directory_input_follows_symlinks_and_archives(tag_texts, write_file, tmp_path):
    write_file(make_zip({"a.txt": "A", "in/b.txt": "B", "__MACOSX/._a.txt": "\0"}), "news/x.zip")
    write_file(gzip.compress(b"C"), "news/y.txt.gz"), write_file("D", "elsewhere/d.txt")
    (tmp_path / "news/z").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "news")
    actual = tag_texts(tmp_path / "news")
    assert [text for _, text in actual] == list("ABCD") and actual[1][0].endswith("x.zip/in/b.txt")


def test_archive_member_never_resolves_to_real_file(tag_texts, write_file):
    secret = write_file("secret", "s.txt")
    archive = write_file(make_zip({str(secret): "A", "../s.txt": "B"}), "x.zip")
    assert sorted(text for _, text in tag_texts(archive)) == ["A", "B"]


@pytest.mark.parametrize(
    "name, content, expected",
    [
        ("a.csv.gz", gzip.compress(b'n,text\nx,"A, b"\ny,C\n'), [(1, "A, b"), (2, "C")]),
        ("a.tsv", 'id\ttext\n1\t"A\n2\tB\n3\tC"\n', [("1", '"A'), ("2", "B"), ("3", 'C"')]),
        ("a.csv", 'id,text\n1,"A\n2,B"\n', [("1", '"A'), ("2", 'B"')]),
        ("a.tsv", 'id\ttext\tn\n1\t"A\nB"\tx\n', [("1", "A"), ("1", "B")]),
        ("a.csv", 'id,text\n1,"A\nSo, B"\n', [("1", "A"), ("1", "So, B")]),
        ("a.jsonl", format_jsonl({"id": "x", "text": "A", "entities": []}), [("x", "A")]),
        (
            "a.jsonl",
            format_jsonl({"text": "A"}, {"text": None}, {"text": "B"}),
            [(1, "A"), (3, "B")],
        ),
    ],
)
def test_document_table_yields_ids_and_texts(tag_texts, write_file, name, content, expected):
    assert tag_texts(write_file(content, name)) == expected


def test_huge_cell_is_one_document(tag_texts, write_file):
    cell = ("-" * 2000 + "x" + " " * 8000 + "\n") * 110
    assert {key for key, _ in tag_texts(write_file(f'text,n\n"{cell}",1\nB,2\n', "a.csv"))} == {
        1,
        2,
    }


def test_default_ids_differ_across_files(tag_texts, write_file):
    actual = tag_texts(*(write_file("text\nA\n", name) for name in ("a.csv", "b.csv")))
    assert [os.path.basename(key) for key, _ in actual] == ["a.csv:1", "b.csv:1"]


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.csv", "id,title,the body\n7,Head,Some more\n"),
        ("a.jsonl", format_jsonl({"id": "7", "title": "Head", "body": "Some more"})),
    ],
)
def test_text_column_is_requested_and_repeatable(
    tag_texts, run_failing_cli, model, write_file, name, content
):
    advice = run_failing_cli("tag", model, path := write_file(content, name)).partition("as in ")[2]
    option = shlex.split(advice.partition(",")[0])
    assert tag_texts(path, "--text-column=title", *option) == [("7", "Head"), ("7", "Some more")]


def test_drop_broken_skips_documents(tag_texts, run_cli, run_failing_cli, model, write_file):
    path = write_file('{"text": "A"}\n{"text": 3}\n{"te\n{"text": "B"}\n')
    assert ":2:" in run_failing_cli("tag", model, path)
    assert tag_texts(path, "--drop-broken") == [(1, "A"), (4, "B")] and "2 broken" in run_cli.err


def test_output_suffix_selects_format_or_fails(
    run_cli, run_failing_cli, model, write_file, tmp_path
):
    path = write_file(f"id,text,day\n=1+1,{TEXT},Mon\n", "a.csv")
    run_cli(
        "tag", model, path, "--out", tmp_path / "o.jsonl.gz", "--no-tokens", "--keep-column=day"
    )
    record = json.loads(gzip.decompress((tmp_path / "o.jsonl.gz").read_bytes()))
    assert list(record) == ["id", "text", "offset", "entities", "day"]
    run_cli("tag", model, path, "--out", tmp_path / "o.csv", "--keep-column=day")
    assert (tmp_path / "o.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    (row,) = csv.DictReader((tmp_path / "o.csv").open(encoding="utf-8-sig"))
    assert [row[key] for key in ("document", "text", "sentence", "day")] == [
        "'=1+1",
        "Берлине",
        TEXT,
        "Mon",
    ]
    assert "cannot write .xlsx" in run_failing_cli("tag", model, path, "--out", tmp_path / "o.xlsx")
    assert "is not Excel" in run_failing_cli("stats", write_file(make_zip({"a.xml": ""}), "a.xlsx"))


def test_features_record_is_not_overwritten(run_cli, run_failing_cli, gazetteer, tmp_path):
    command = ["features", CORPUS, "--gazetteer", gazetteer]
    out, spans = ["--out", tmp_path / "f.npy"], ["--export-spans", tmp_path / "f.json"]
    assert "file of its own" in run_failing_cli(*command, *out, *spans)
    run_cli(*command, *out)
    assert "columns of f.npy" in run_failing_cli(*command, *spans)


def run_shell(command, *arguments, **options):
    line = f"{shlex.quote(sys.executable)} -m softgaz {command}"
    return subprocess.run(
        ["sh", "-c", line, "sh", *arguments],
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        **options,
    )


def test_out_dev_stdout_appends(model, write_file):
    log = write_file("before\n", "log")
    run_shell('tag "$1" "$2" --out /dev/stdout >> "$3"', model, write_file(TEXT), log, check=True)
    assert log.read_text("utf-8").startswith("before\nВчера")


def test_closed_streams_give_message(model, write_file):
    assert "input is closed" in run_shell('tag "$1" <&-', model).stderr
    assert "output is closed" in run_shell('tag "$1" "$2" >&-', model, write_file(TEXT)).stderr
    assert "B-LOC" in run_shell('tag "$1" "$2" 2>&-', model, write_file(TEXT), check=True).stdout


def test_unusable_paths_and_archives_give_message(run_failing_cli, model, write_file, tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)
    assert "loop" in run_failing_cli("tag", model, loop) and "loop" in run_failing_cli(
        "train", CORPUS, "--out", loop
    )
    assert "root directory" in run_failing_cli("train", CORPUS, "--out", "/")
    for offset, value, cause in ((8, 1, "password"), (10, 9, "unsupported compression")):
        content = bytearray(make_zip({"a.txt": "A"}))
        content[content.index(zipfile.stringCentralDir) + offset] = value
        assert cause in run_failing_cli("tag", model, write_file(bytes(content), f"{offset}.zip"))


def test_train_writes_into_working_directory(run_cli, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for extra in ([], ["--overwrite"]):
        run_cli("train", CORPUS, "--epochs=2", "--out", ".", *extra)
        assert softgaz.load(".").entities(TEXT) and "unfinished" not in run_cli("info", ".")


def test_gazetteer_rejects_unused_pivot(run_failing_cli, tmp_path):
    options = ["--lang=kaz", "--pivot", SAMPLE / "pivot.tsv", "--recipe=paper", "--kb", KB_FILE]
    assert "--lang or --pivot" in run_failing_cli("gazetteer", *options, "--out", tmp_path / "g")


def test_no_wikipedia_skips_failed_download(run_cli, run_failing_cli, monkeypatch, tmp_path):
    monkeypatch.setenv("SOFTGAZ_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DATA_URL", tmp_path.as_uri())
    command = ["gazetteer", "--lang=uk", "--kb", KB_FILE, "--out", tmp_path / "g"]
    assert run_failing_cli(*command).endswith("add --no-wikipedia.")
    assert "pairs" in run_cli(*command, "--no-wikipedia")
