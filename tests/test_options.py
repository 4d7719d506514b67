"""An option that would have no effect is rejected."""

import re

import pytest

from support import CORPUS, TEXT


@pytest.mark.parametrize(
    "line, option",
    [
        ("tag MODEL TEXT --gzip", "--gzip"),
        ("tag MODEL TEXT --no-tokens", "--no-tokens"),
        ("tag MODEL TEXT --keep-column day", "--keep-column"),
        ("tag MODEL TEXT --columns name,type", "--columns"),
        ("tag MODEL TEXT --jobs 2 --scheduler tcp://127.0.0.1:1", "--jobs"),
        ("entities MODEL TEXT --keep-column day", "--keep-column"),
        ("suggest MODEL TEXT --seed 2", "--seed"),
        ("suggest MODEL TEXT --keep-column day", "--keep-column"),
        ("evaluate MODEL CORPUS --columns name,type", "--columns"),
        ("check CORPUS --lang hau --gazetteer OUT", "--lang"),
        ("train --raw TEXT --epochs 3 --out OUT", "--epochs"),
        ("train CORPUS --from MODEL --no-base --out OUT", "--no-base"),
        ("train CORPUS --families all --out OUT", "--families"),
        ("train CORPUS --no-wikipedia --out OUT", "--no-wikipedia"),
        ("train CORPUS --columns name,type --out OUT", "--columns"),
        ("features CORPUS --export-spans OUT --families plus", "--families"),
    ],
)
def test_unused_option_is_rejected(run_failing_cli, model, write_file, tmp_path, line, option):
    text = write_file(f"text,day\n{TEXT},Mon\n", "a.csv")
    paths = {"MODEL": model, "TEXT": text, "CORPUS": CORPUS, "OUT": tmp_path / "out"}
    assert option in run_failing_cli(*(paths.get(word, word) for word in line.split()))
    assert not (tmp_path / "out").exists()


def test_epochs_applies_to_auxiliary_corpus(run_cli, tmp_path):
    run_cli("train", "--with", CORPUS, "--epochs=3", "--out", tmp_path / "m")
    assert re.findall(r"epoch +(\d+/\d+)", run_cli.err) == ["1/3", "2/3", "3/3"]
