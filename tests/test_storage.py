"""No data is destroyed, and failures name their cause."""

import hashlib
import http.server
import json
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import softgaz
from softgaz.resources.download import RemoteFile, fetch_file, group_downloads
from softgaz.storage.atomic import lock_output
from softgaz.storage.manifest import write_manifest
from softgaz.utils.errors import InputError
from support import CORPUS, ENVIRONMENT, ROOT, TEXT


def test_train_overwrites_only_on_request(run_cli, run_failing_cli, write_file, tmp_path):
    train = ["train", write_file("a B-PER\n\nb B-PER\nc O\n"), "--epochs=1", "--out"]
    run_cli(*train, tmp_path / "m")
    assert "--overwrite" in run_failing_cli(*train, tmp_path / "m")
    run_cli(*train, tmp_path / "m", "--overwrite")
    write_file("mine", "m/notes.txt")
    assert "notes.txt" in run_failing_cli(*train, tmp_path / "m", "--overwrite")
    assert "holds no model" in run_failing_cli(*train, tmp_path, "--overwrite")
    assert "no entities" in run_failing_cli(*train, tmp_path / "n", "--types=LOC")
    assert not (tmp_path / "n").exists()


def test_killed_training_keeps_best_checkpoint(run_cli, tmp_path):
    command = [
        sys.executable,
        "-m",
        "softgaz",
        "train",
        CORPUS,
        "--epochs=500",
        "--out",
        tmp_path / "m",
    ]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("epoch  3"))
        process.send_signal(signal.SIGKILL)
    assert [entity.text for entity in softgaz.load(tmp_path / "m").entities(TEXT)] == ["Берлине"]
    assert "unfinished" in run_cli("info", tmp_path / "m")


def test_corrupt_or_newer_model_is_rejected(run_failing_cli, model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "model")
    for path in sorted(copy.rglob("*.*")):
        original = path.read_bytes()
        path.write_bytes(original[: len(original) // 2])
        message = run_failing_cli("tag", copy, CORPUS)
        assert path.name in message and "truncated" in message
        path.write_bytes(original)
    record = json.loads((copy / "model.json").read_bytes())
    (copy / "model.json").write_text(json.dumps(record | {"version": 99}))
    assert "Upgrade softgaz" in run_failing_cli("tag", copy, CORPUS)


def test_late_input_error_leaves_no_output(run_failing_cli, run_cli, model, write_file, tmp_path):
    path = write_file("a O\n\n" * 6000 + "glued\n\nb O\nalone\n")
    message = run_failing_cli("tag", model, path)
    assert ":12001:" in message and ":12004:" in message
    out = write_file("precious", "out.conll")
    assert "--encoding" in run_failing_cli(
        "tag", model, write_file(b"a b\n" * 9000 + b"\xe9"), "--out", out
    )
    assert out.read_text() == "precious"
    assert "also an input" in run_failing_cli("tag", model, out, "--out", out)


TWO_SENTENCES = "a B-PER\n\nb B-PER\nc O\n"


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", [".git/HEAD", ".env", "gazetteer/mine.txt"])
def test_overwrite_keeps_user_files(run_failing_cli, model, write_file, tmp_path, name):
    copy = shutil.copytree(model, tmp_path / "m")
    write_file("mine", f"m/{name}")
    before = read_tree(copy)
    assert name.split("/")[0] in run_failing_cli(
        "train", write_file(TWO_SENTENCES), "--out", copy, "--overwrite"
    )
    assert read_tree(copy) == before


def test_output_never_replaces_input(run_failing_cli, model, write_file, tmp_path):
    copy = shutil.copytree(model, tmp_path / "m")
    assert "is an input" in run_failing_cli(
        "train",
        write_file(TWO_SENTENCES),
        "--gazetteer",
        copy / "gazetteer",
        "--out",
        copy,
        "--overwrite",
    )
    assert "also an input" in run_failing_cli(
        "tag", copy, write_file(TEXT), "--out", copy / "model.json"
    )
    with (path := write_file(TEXT)).open() as stream:
        command = [sys.executable, "-m", "softgaz", "tag", model, "--out", path]
        assert (
            subprocess.run(command, env=ENVIRONMENT, stdin=stream, capture_output=True).returncode
            == 1
        )
    assert path.read_text("utf-8") == TEXT


def test_replaced_file_keeps_mode(run_cli, model, write_file):
    (out := write_file("old", "out.conll")).chmod(0o600)
    run_cli("tag", model, write_file(TEXT), "--out", out)
    assert out.stat().st_mode & 0o777 == 0o600 and "B-LOC" in out.read_text("utf-8")


def test_old_model_stays_until_training_ends(run_cli, run_failing_cli, model, write_file, tmp_path):
    before = read_tree(copy := shutil.copytree(model, tmp_path / "out/m"))
    command = ["train", CORPUS, "--out", copy, "--overwrite"]
    with subprocess.Popen(
        [sys.executable, "-m", "softgaz", *command, "--epochs=500"],
        env=ENVIRONMENT,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        next(line for line in process.stderr if line.startswith("epoch  2"))
        assert "another run" in run_failing_cli(*command)
        process.kill()
    assert read_tree(copy) == before
    run_cli(*command, "--epochs=1")
    assert softgaz.load(tmp_path / "out/m.partial").model.settings.epochs == 500
    assert softgaz.load(copy).model.settings.epochs == 1
    assert sorted(path.name for path in copy.parent.iterdir()) == ["m", "m.partial"]


def test_kill_between_renames_loses_nothing(write_file, tmp_path):
    write_file("kept", ".m.part/old/weights"), write_file("half", ".m.part/new/m/weights")
    with lock_output(tmp_path / "m"):
        assert read_tree(tmp_path / "m") == {tmp_path / "m/weights": b"kept"}
    assert list(tmp_path.iterdir()) == [tmp_path / "m"]


@pytest.mark.parametrize("part", ["weights.npz", "vocabulary.json", "gazetteer"])
def test_model_rejects_file_of_other_model(run_failing_cli, model, tmp_path, part):
    copy, other = shutil.copytree(model, tmp_path / "m"), ROOT / "tests/stored/1/plus" / part
    (copy / part).rename(tmp_path / "aside")
    (shutil.copytree if other.is_dir() else shutil.copy)(other, copy / part)
    assert "another model" in run_failing_cli("tag", copy, CORPUS)


@pytest.mark.parametrize(
    "name, array, change",
    [
        ("index", "rows", lambda a: a + 10**6),
        ("index", "codes", lambda a: a[1:]),
        ("encoder", "table", lambda a: a[:, 1:]),
        ("entries", "entities", lambda a: a.astype(object)),
    ],
)
def test_invalid_arrays_are_rejected_despite_checksums(gazetteer, tmp_path, name, array, change):
    copy = shutil.copytree(gazetteer, tmp_path / "g")
    arrays = dict(np.load(copy / f"{name}.npz"))
    record = json.loads((copy / "gazetteer.json").read_bytes())
    np.savez(copy / f"{name}.npz", **arrays | {array: change(arrays[array])})
    (copy / "gazetteer.json").unlink()
    write_manifest(copy, "gazetteer", record)
    with pytest.raises(InputError, match="not a valid gazetteer"):
        softgaz.load_gazetteer(copy)


def test_unwritable_output_is_rejected_early(run_failing_cli, write_file):
    assert "cannot write" in run_failing_cli(
        "gazetteer", "--lang=hau", "--out", write_file("") / "below"
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_full_disk_gives_short_message(run_failing_cli, model, write_file):
    assert "disk is full" in run_failing_cli("tag", model, write_file(TEXT), "--out", "/dev/full")


@pytest.fixture
def server(monkeypatch):
    """Answer each request with the next of `behaviors`, and then correctly."""

    class Handler(http.server.BaseHTTPRequestHandler):
        behaviors, times, ranges = [], [], []

        def do_GET(self):
            self.times.append(time.monotonic())
            self.ranges.append(self.headers["Range"])
            behavior = self.behaviors.pop(0) if self.behaviors else "whole"
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * (behavior != "no ranges")
            if behavior != "silence":
                self.send_response(
                    429 if behavior in ("busy", "limited") else 206 if start else 200
                )
                self.send_header("Retry-After", "1500" if behavior == "limited" else "1")
                self.send_header("Content-Length", str(len(BODY) - start))
                self.end_headers()
                self.wfile.write(BODY[start : len(BODY) // 2 if behavior == "cut" else None])

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("DATA_URL", f"http://127.0.0.1:{http_server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("softgaz.resources.download.BACKOFF_SECONDS", 0)
        yield Handler
        http_server.shutdown()


BODY = bytes(range(256)) * 1024
REMOTE = RemoteFile("o/r/c/f", hashlib.sha256(BODY).hexdigest())


def test_download_retries_and_is_shared(server, tmp_path):
    server.behaviors += ["busy", "silence", "cut"]
    with ThreadPoolExecutor(3) as pool:
        assert {
            path.read_bytes() for path in pool.map(fetch_file, [REMOTE] * 3, [tmp_path] * 3)
        } == {BODY}
    assert len(server.times) == 4 and server.times[1] - server.times[0] >= 1  # as Retry-After asked


def test_repeatedly_interrupted_download_names_cause(server, tmp_path):
    server.behaviors += ["cut"] * 9
    with pytest.raises(InputError, match="interrupted repeatedly"):
        fetch_file(REMOTE, tmp_path)


@pytest.mark.parametrize(
    "change, cause",
    [
        (
            lambda manifest: manifest["settings"].update(size=1),
            "unknown key 'size' in PlusSettings",
        ),
        (lambda manifest: manifest.pop("columns"), "the key 'columns' is missing"),
        (lambda manifest: manifest["settings"].update(hidden_size=7), "forward.*expected"),
    ],
)
def test_invalid_manifest_error_names_field(model, tmp_path, change, cause):
    path = shutil.copytree(model, tmp_path / "m") / "model.json"
    change(manifest := json.loads(path.read_bytes()))
    path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=cause):
        softgaz.load(path.parent)


@pytest.mark.parametrize("behavior", ["whole", "no ranges"])
def test_download_resumes_in_later_run(server, tmp_path, behavior):
    server.behaviors += ["cut", "limited", behavior]
    with pytest.raises(InputError, match="Try again in 25 minute"):
        fetch_file(REMOTE, tmp_path)
    assert fetch_file(REMOTE, tmp_path).read_bytes() == BODY
    assert server.ranges == [None, *[f"bytes={len(BODY) // 2}-"] * 2]


def test_grouped_downloads_log_one_line(server, tmp_path, capsys):
    with group_downloads():
        for name in "abc":
            fetch_file(RemoteFile(f"o/r/c/{name}", REMOTE.checksum), tmp_path)
    assert capsys.readouterr().err.count("downloading") == 1
