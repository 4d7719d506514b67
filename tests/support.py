"""Paths and helpers that several test modules share."""

import io
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from softgaz.batches import Example
from softgaz.corpus import decode_tags
from softgaz.text.passages import tokenize_document
from softgaz.text.tokenizer import Tokenizer

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "data/sample"
CORPUS = SAMPLE / "corpus.jsonl"
KB_FILE = SAMPLE / "kb.txt"
STORED = ROOT / "tests/stored"
GOLDEN_DIRECTORY = ROOT / "tests/golden"
TEXT = "Вчера в Берлине открылась новая выставка."
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "src")}
EXAMPLE_WORDS = ["a", "Kigali", "mu", "ሰላም", "2020", "Rwanda", "na", "."]
EDL_HEADER = "system_run_id\tmention_id\tmention_text\textents\tkb_id\tentity_type\tmention_type\n"


def run_python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=ENVIRONMENT, capture_output=True, encoding="utf-8", check=True, **options
    )


def split_passages(text):
    return tokenize_document(text, Tokenizer())


def load_golden(name, actual):
    path = GOLDEN_DIRECTORY / f"{name}.json"
    if os.environ.get("UPDATE_GOLDEN"):
        lines = (json.dumps(row, ensure_ascii=False) for row in actual)
        path.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")
    return json.loads(path.read_bytes())


def write_lorelei_pack(directory, documents, annotations):
    """`documents` have a segment to a line, and `annotations` are (extents, id, type, kind)."""
    (directory / "set0/data/ltf").mkdir(parents=True)
    for name, text in documents.items():
        segments = "".join(
            "<P><SEG>"
            + "".join(
                f'<TOKEN start_char="{line.start() + t.start()}" '
                f'end_char="{line.start() + t.end() - 1}">{t[0]}</TOKEN>'
                for t in re.finditer(r"\S+", line[0])
            )
            + "</SEG></P>"
            for line in re.finditer(".+", text)
        )
        (directory / f"set0/data/ltf/{name}.ltf.xml").write_text(
            '<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE LCTL_TEXT SYSTEM "ltf.v1.5.dtd">'
            f'<LCTL_TEXT><DOC id="{name}"><TEXT>{segments}</TEXT></DOC></LCTL_TEXT>',
            encoding="utf-8",
        )
    rows = ("\t".join(["run", "m", '"unquoted', *row, "1.0"]) + "\n" for row in annotations)
    (directory / "il_edl.tab").write_text(EDL_HEADER + "".join(rows), encoding="utf-8")


def make_zip(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def format_jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def check_gradients(network, batch):
    _, actual = compute_gradients(network, network.compute_loss(batch))
    parameters, step = network.store.get_values(), 4e-3
    for name, gradient in actual.items():
        direction = gradient / np.linalg.norm(gradient)
        losses = []
        for sign in (1, -1):
            network.store.set_values(
                parameters | {name: parameters[name] + sign * step * direction}
            )
            losses.append(network.compute_loss(batch).value())
        slope = (losses[0] - losses[1]) / (2 * step)
        assert slope == pytest.approx(np.linalg.norm(gradient), rel=0.03, abs=1e-3), name


def compute_gradients(network, loss):
    value = loss.value()
    loss.backward()
    return value, {name: p.grad_as_array() for name, p in network.store.by_name.items()}


def make_examples(columns, lengths=(5, 1, 3, 5, 9, 2), seed=0):
    rng = np.random.default_rng(seed)
    return [
        Example(
            rng.choice(EXAMPLE_WORDS, n).tolist(),
            rng.choice([0, 0.3, 0.8, 1], (n, columns)).astype(np.float32),
            decode_tags(rng.choice(["O", "B-PER", "I-PER", "B-LOC"], n)),
        )
        for n in lengths
    ]
