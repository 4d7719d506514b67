"""Large inputs: several cores, a cluster, a directory of outputs, and an open pipe."""

import gzip
import json
import re
import shutil
import subprocess
import sys
import threading
import urllib.request

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import softgaz
from softgaz.candidates import Spans
from softgaz.corpus import IndexedText
from softgaz.features import compute_soft_features
from softgaz.formats.corpora.reader import read_corpus
from softgaz.pipeline.stages import Pipeline
from softgaz.storage.archive import pack_directory
from softgaz.utils.cache import RowCache
from support import CORPUS, ENVIRONMENT, ROOT, TEXT, format_jsonl, run_python

LINES = [" ".join(sentence.tokens) for sentence in read_corpus(CORPUS)]


@pytest.fixture
def news(write_file, monkeypatch):
    monkeypatch.setattr("softgaz.text.chunking.BATCH_CHARACTERS", 1500)
    return write_file(
        format_jsonl(*({"text": "\n".join(LINES[i : i + 4])} for i in range(0, 380, 4))),
        "news.jsonl",
    )


@pytest.mark.parametrize(
    "command",
    [("tag", "--format=json"), ("tag", "--format=html"), ("entities",), ("suggest", "--count=9")],
)
def test_output_is_independent_of_job_count(run_cli, model, news, command):
    single, parallel = (run_cli(*command, model, news, f"--jobs={jobs}") for jobs in (1, 2))
    assert single == parallel and len(single) > 500


@pytest.mark.parametrize("has_thread", [False, True])
def test_jobs_need_no_main_guard_and_never_fork_with_threads(model, news, write_file, has_thread):
    script = f"""
import threading, softgaz, softgaz.text.chunking
softgaz.text.chunking.BATCH_CHARACTERS = 1500
if {has_thread}:
    threading.Thread(target=threading.Event().wait, daemon=True).start()
tables = [softgaz.entity_table({str(model)!r}, {str(news)!r}, jobs=jobs) for jobs in (1, 2)]
print(tables[0] == tables[1] != [])
"""
    result = run_python("-W", "always::DeprecationWarning", write_file(script, "script.py"))
    assert result.stdout == "True\n" and "fork" not in result.stderr


def test_docs_pool_example_works(model, write_file):
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    (code,) = [block for block in re.findall(r"(?s)```python\n(.*?)```", page) if "Pool" in block]
    script = write_file(code.replace("Buhari ya isa Kano.", TEXT), "script.py")
    assert "Берлине" in run_python(script, cwd=model.parent).stdout


def test_cluster_survives_killed_worker(run_cli, model, news):
    distributed = pytest.importorskip("distributed")

    class KillWorkerOnce(distributed.WorkerPlugin):
        def transition(self, key, start, finish, **_):
            import os

            if finish == "executing" and not (marker := news.with_name("killed")).exists():
                marker.touch()
                os.kill(os.getpid(), 9)

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        client.register_plugin(KillWorkerOnce())
        actual = run_cli(
            "tag", model, news, "--format=jsonl", "--scheduler", cluster.scheduler_address
        )
    assert news.with_name("killed").exists() and actual == run_cli(
        "tag", model, news, "--format=jsonl"
    )


def test_output_directory_resumes_and_rejects_other_model(
    run_cli, run_failing_cli, model, write_file, tmp_path
):
    first, _, _ = (
        write_file(text, f"in/{name}")
        for name, text in (("a.txt", TEXT), ("b/a.txt", TEXT), ("c.txt", ""))
    )
    command = [
        "tag",
        model,
        tmp_path / "in",
        "--out-dir",
        out := tmp_path / "out",
        "--format=jsonl",
    ]
    run_cli(*command)
    outputs = {path: path.read_bytes() for path in out.rglob("*.jsonl")}
    assert sorted(str(path.relative_to(out)) for path in outputs) == [
        "a.txt.jsonl",
        "b/a.txt.jsonl",
        "c.txt.jsonl",
    ]
    (out / "b/a.txt.jsonl").unlink()
    run_cli(*command)
    assert "2 of 3" in run_cli.err and outputs == {path: path.read_bytes() for path in outputs}
    first.write_text("Дождь", encoding="utf-8")
    run_cli(*command)
    assert json.loads((out / "a.txt.jsonl").read_bytes())["text"] == "Дождь"
    command[1] = ROOT / "tests/stored/2/plus"
    assert "another model" in run_failing_cli(*command)


@pytest.mark.parametrize("line", [TEXT.rstrip("."), json.dumps({"text": TEXT})])
def test_open_pipe_gets_answer_per_line(model, line):
    command = [sys.executable, "-m", "softgaz", "tag", model, "--format=jsonl"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env=ENVIRONMENT, **pipes) as process:
        (watchdog := threading.Timer(120, process.kill)).start()
        for _ in range(3):
            print(line, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["entities"][0]["text"] == "Берлине"
        watchdog.cancel()


def test_docs_web_service_example_works(model, monkeypatch):
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    (code,) = [
        block for block in re.findall(r"(?s)```python\n(.*?)```", page) if "serve_forever" in block
    ]
    monkeypatch.chdir(model.parent)
    exec(code.replace("8000", "0").replace("server.serve_forever()", ""), names := {})
    with names["server"] as server:
        threading.Thread(target=server.handle_request).start()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        answer = opener.open(f"http://127.0.0.1:{server.server_port}", TEXT.encode())
    assert json.load(answer)[0]["text"] == "Берлине"


@given(st.lists(st.lists(st.text("abcd", max_size=2), max_size=9), max_size=9))
def test_row_cache_equals_function_when_full(calls):
    def compute(keys):
        return np.array([[len(key), sum(map(ord, key))] for key in keys]).reshape(-1, 2)

    cache = RowCache(compute, capacity=6)
    for keys in calls:
        assert cache(keys).tolist() == compute(keys).tolist() and len(cache.index) <= 6


def test_entities_are_independent_of_cache_state(model):
    warm = softgaz.load(model)
    list(warm.pipe(LINES[::-1]))
    assert list(warm.pipe(LINES[:40])) == list(softgaz.load(model).pipe(LINES[:40]))


WORDS = [
    "Марк",
    "Твен",
    "Марк Твен",
    "Нью-Йорк",
    "в",
    "-",
    "ь",
    "\u200b",
    "7",
    "uЛондон",
    "я" * 200,
    "Mark",
    "Twain",
]


@given(sentences=st.lists(st.lists(st.sampled_from(WORDS), max_size=6), max_size=3))
def test_span_filter_keeps_every_span_with_candidates(retriever, sentences):
    filtered, unfiltered = (
        compute_soft_features(spans, retriever)
        for spans in (
            retriever.enumerate_spans(IndexedText.from_sentences(sentences)),
            Spans.from_sentences(sentences),
        )
    )
    np.testing.assert_array_equal(filtered.values, unfiltered.values)


@pytest.fixture(scope="module")
def retriever(gazetteer):
    return softgaz.load_gazetteer(gazetteer).retriever


def test_output_directory_rejects_other_input_of_same_name(
    run_cli, run_failing_cli, model, write_file, tmp_path
):
    write_file("Дождь", "feb/001.txt"), write_file(TEXT, "jan/001.txt")
    run_cli("tag", model, tmp_path / "jan", "--out-dir", out := tmp_path / "out")
    assert "jan/001.txt" in run_failing_cli("tag", model, tmp_path / "feb", "--out-dir", out)
    assert "Берлине" in (out / "001.txt.conll").read_text("utf-8")


def test_output_directory_retags_file_edited_during_run(
    run_cli, model, write_file, tmp_path, monkeypatch
):
    path, command = (
        write_file(TEXT, "in/a.txt"),
        ["tag", model, tmp_path / "in", "--out-dir", tmp_path / "out"],
    )
    tokenize = Pipeline.tokenize
    with monkeypatch.context() as patch:
        patch.setattr(
            Pipeline, "tokenize", lambda *a: path.write_text("Дождь", "utf-8") and tokenize(*a)
        )
        run_cli(*command)
    run_cli(*command)
    assert (tmp_path / "out/a.txt.conll").read_text("utf-8").startswith("Дождь")
    path.touch()
    run_cli(*command)
    assert "1 of 1 files are tagged already" in run_cli.err


def test_drop_broken_skips_and_names_unreadable_files(
    run_cli, run_failing_cli, model, write_file, tmp_path
):
    broken = {"a.txt": b"Caf\xe9", "c.txt.gz": gzip.compress(b"a b c")[:-9], "d.json": '{"n": 1}'}
    broken |= {"e.zip": b"PK", "f.txt": b"a b.\n" * 30_000 + b"\xe9"}
    for name, content in (broken | {"b.txt": TEXT}).items():
        write_file(content, f"in/{name}")
    command = ["tag", model, tmp_path / "in", "--out-dir", tmp_path / "out", "--drop-broken"]
    for _ in range(2):
        run_cli(*command)
        assert all(f"unreadable file: {tmp_path}/in/{name}" in run_cli.err for name in broken)
        assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["b.txt.conll"]
    assert "unknown encoding" in run_failing_cli(*command[:3], "--drop-broken", "--encoding=none")


def test_entity_table_runs_in_daemonic_worker(model, news, write_file):
    script = f"""
import multiprocessing, softgaz
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(len(pool.apply(softgaz.entity_table, [{str(model)!r}, {str(news)!r}], {{"jobs": 2}})))
"""
    assert int(run_python(write_file(script, "script.py")).stdout) > 10


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=0, **options) as cluster:
        yield cluster


def test_cluster_worker_needs_no_model_directory(cluster, model, news, tmp_path, monkeypatch):
    tagger = softgaz.load(shutil.copytree(model, tmp_path / "m"))
    expected = softgaz.entity_table(tagger, news)

    def pack_and_delete(directory):
        content = pack_directory(directory)
        shutil.rmtree(directory)
        cluster.scale(1)
        return content

    monkeypatch.setattr("softgaz.pipeline.cluster.pack_directory", pack_and_delete)
    assert softgaz.entity_table(tagger, news, scheduler=cluster.scheduler_address) == expected


def test_cluster_without_workers_gives_message(cluster, run_failing_cli, model, news, monkeypatch):
    monkeypatch.setattr("softgaz.pipeline.cluster.NO_WORKER_TIMEOUT_SECONDS", 0)
    assert "no workers" in run_failing_cli(
        "tag", model, news, "--scheduler", cluster.scheduler_address
    )


def test_lost_scheduler_gives_message(cluster, model, news):
    command = [
        sys.executable,
        "-m",
        "softgaz",
        "tag",
        model,
        news,
        "--scheduler",
        cluster.scheduler_address,
    ]
    environment = ENVIRONMENT | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        assert "no workers" in process.stderr.readline()
        cluster.close()
        message = process.stderr.read()
    assert "lost the connection" in message and "Traceback" not in message
