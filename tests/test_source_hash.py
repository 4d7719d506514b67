"""A step's cache key covers the code that it runs."""

import re

import pytest

from study.languages import RunOptions
from study.source_hash import SourceTree
from study.steps import CodeMixedExperiment, LanguageExperiment
from support import ROOT


@pytest.mark.parametrize(
    "source, is_same",
    [
        ('"""Other words."""\nimport b\n\ndef f(x):\n    "Why."\n    return (x +\n 1)  # so', True),
        ("import b\ndef f(x):\n    return x + 2", False),
        ("import b\ndef f(x):\n    return x + 1.0", False),
        ("import b\ndef f(x):\n    return x + 1\nreturned = None", False),
    ],
)
def test_source_hash_ignores_comments_and_formatting(write_file, source, is_same):
    def compute_checksum(directory, text):
        write_file("N = 1", f"{directory}/b.py")
        return (
            SourceTree([write_file(text, f"{directory}/a.py").parent], ())
            .hash_modules(["a"])
            .checksum
        )

    first = compute_checksum("first", "import b\ndef f(x):\n    return x + 1")
    assert (compute_checksum("second", source) == first) == is_same


def test_source_hash_covers_local_imports_and_data_files(write_file):
    def hash_tree(directory, data):
        write_file(data, f"{directory}/data.toml")
        write_file('import numpy\nPath(__file__).with_name("data.toml")', f"{directory}/b.py")
        root = write_file("def f():\n    from b import g", f"{directory}/a.py").parent
        return SourceTree([root], ()).hash_modules(["a"])

    first, second = hash_tree("first", "x = 1"), hash_tree("second", "x = 2")
    assert first.checksum != second.checksum and "numpy" in first.libraries


def test_step_extras_are_its_optional_imports():
    experiment, tweets = LanguageExperiment.from_code("hau"), CodeMixedExperiment(RunOptions())
    for step, extras in [
        (experiment.plan_run("plus", "test"), []),
        (experiment.plan_run("crfsuite", "test"), ["crfsuite"]),
        (experiment.plan_features("plus", "official"), []),
        (experiment.plan_features("encoder", "official"), []),
        (experiment.plan_run("student", "test"), []),
        (tweets.plan_vectors(), ["fasttext"]),
        (tweets.plan_run("paper", "test"), []),
    ]:
        assert step.extras == extras, step.target


def test_modules_never_import_scripts():
    scripts = {path.stem for path in ROOT.glob("experiments/*.py")}
    for path in (*ROOT.glob("src/**/*.py"), *ROOT.glob("experiments/**/*.py")):
        imported = set(re.findall(r"(?m)^ *(?:from|import) (\w+)", path.read_text("utf-8")))
        assert not imported & scripts, path
        assert "study" not in imported or path.is_relative_to(ROOT / "experiments"), path
