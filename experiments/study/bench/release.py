"""`softgaz tag` against the last release, whose source comes from the checkout's history."""

import io
import json
import subprocess
import zipfile
from itertools import zip_longest
from pathlib import Path

from softgaz.storage.schema import Record
from softgaz.utils.errors import InputError
from study.bench.calls import measure_command
from study.bench.systems import MAIN_LANGUAGE
from study.languages import ROOT

RELEASE_COMMIT = "fd16b37"


def _extract_release(directory: Path) -> None:
    command = ["git", "-C", str(ROOT), "archive", "--format=zip", f"{RELEASE_COMMIT}:src"]
    if (result := subprocess.run(command, capture_output=True, check=False)).returncode:
        raise InputError(f"the table `release` needs a clone that has commit {RELEASE_COMMIT}")
    with zipfile.ZipFile(io.BytesIO(result.stdout)) as archive:
        archive.extractall(directory)


def _compare_outputs(first: Path, second: Path) -> Record:
    changed_tags, difference = 0, 0.0
    with first.open("rb") as first_lines, second.open("rb") as second_lines:
        for lines in zip(first_lines, second_lines, strict=True):
            a, b = map(json.loads, lines)
            changed_tags += sum(x != y for x, y in zip_longest(a["ner_tags"], b["ner_tags"]))
            for x, y in zip(a["entities"], b["entities"], strict=False):
                difference = max(difference, abs(x["confidence"] - y["confidence"]))
    return {"changed_tags": changed_tags, "confidence_difference": difference}


def compare_tagging(round_count: int) -> Record:
    """Return each version's fastest run of `round_count`, and how their outputs differ."""
    _extract_release(release := Path("release").resolve())
    line = f"train 1000.conll --lang {MAIN_LANGUAGE} --out release-model"
    measure_command(line, source=release)
    runs: dict[str, list[Record]] = {"release": [], "current": []}
    for name, source in [("release", release), ("current", None)] * round_count:
        Path(f"{name}.jsonl").unlink(missing_ok=True)
        line = f"tag release-model large.jsonl --format jsonl --jobs 1 --out {name}.jsonl"
        runs[name].append(measure_command(line, source=source))
    fastest = {name: min(runs[name], key=lambda run: run["seconds"]) for name in runs}
    differences = _compare_outputs(Path("release.jsonl"), Path("current.jsonl"))
    return {"commit": RELEASE_COMMIT, "results": fastest, **differences}
