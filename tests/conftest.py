"""Fixtures that all the tests share."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

from softgaz.cli import main
from support import SAMPLE

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolate_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOFTGAZ_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes exactly as given."""

    def write(content, name="input.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def run_cli(capsys):
    """Return a function that runs a command and returns its stdout. `.err` holds its stderr."""

    def run(*arguments):
        main([str(word) for word in arguments])
        out, run.err = capsys.readouterr()
        return out

    return run


@pytest.fixture
def run_failing_cli(capsys):
    """Return a function that runs a command that must fail silently, and returns its message."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(word) for word in arguments])
        assert capsys.readouterr().out == ""
        assert exit.value.code.startswith("error: ")
        return exit.value.code

    return run


@pytest.fixture(scope="session")
def gazetteer(tmp_path_factory):
    directory = tmp_path_factory.mktemp("built") / "gazetteer"
    files = [
        "--links",
        SAMPLE / "links.txt",
        "--pivot",
        SAMPLE / "pivot.tsv",
        "--kb",
        SAMPLE / "kb.txt",
    ]
    main(["gazetteer", *map(str, files), "--out", str(directory)])
    return directory


@pytest.fixture(scope="session")
def model(gazetteer):
    directory = gazetteer.with_name("model")
    main(
        [
            "train",
            str(SAMPLE / "corpus.jsonl"),
            f"--gazetteer={gazetteer}",
            "--epochs=4",
            f"--out={directory}",
        ]
    )
    return directory


@pytest.fixture(scope="session")
def mirror():
    """The local copy of the public data that DATA_URL names."""
    url = os.environ.get("DATA_URL", "")
    if not url.startswith("file://"):
        pytest.skip("DATA_URL names no local copy of the public data")
    return Path(url.removeprefix("file://"))
