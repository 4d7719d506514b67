"""The experiments, through Make, in a copy of the project."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from seqeval.metrics import f1_score

from publish import merge_runs
from softgaz.corpus import Sentence, write_corpus
from softgaz.formats.corpora.reader import read_corpus
from study.methods import TABLE2_METHODS
from support import ROOT, SAMPLE, load_golden, write_lorelei_pack

QUICK_OPTIONS = ("LANG=sample", "FOLDS=0", "EPOCHS=2")
FOLD_PATH = "experiments/runs/epochs-2/sample/{}/fold0.json"


class Project:
    def __init__(self, root):
        self.root = root
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))}
        self.env |= {"PYTHONPATH": f"{root}/src:{root}/experiments", "LANG": "en_US.UTF-8"}

    def run(self, *command, fails=False):
        result = subprocess.run(
            command, cwd=self.root, env=self.env, capture_output=True, encoding="utf-8"
        )
        assert bool(result.returncode) == fails, result.stdout + result.stderr
        return result.stdout + result.stderr

    def make(self, *arguments, fails=False):
        return self.run(
            "make",
            f"PYTHON={sys.executable}",
            f"PY={sys.executable}",
            "READY=",
            *arguments,
            fails=fails,
        )

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1), encoding="utf-8")

    def list_stale_rows(self):
        plan = self.make("-n", "tables", *QUICK_OPTIONS)
        return {
            line.split("--method ")[1].split()[0]
            for line in plan.splitlines()
            if "run_fold" in line
        }


@pytest.fixture(scope="module")
def built_project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    for name in ("src", "experiments", "data/sample", "data/link_labels"):
        shutil.copytree(ROOT / name, root / name, ignore=shutil.ignore_patterns("runs"))
    for name in ("Makefile", "requirements.txt", ".python-version"):
        shutil.copy(ROOT / name, root)
    return root, Project(root).make("tables", *QUICK_OPTIONS)


@pytest.fixture
def project(built_project, tmp_path):
    def copy_file(source, target):
        """Only modules keep their modification times, so that their bytecode stays valid."""
        (shutil.copy2 if source.endswith(".py") else shutil.copyfile)(source, target)

    return Project(shutil.copytree(built_project[0], tmp_path / "a copy", copy_function=copy_file))


def test_tables_goal_prints_partial_tables(built_project):
    for text in (
        "Table 1",
        "Table 3",
        "Table 4",
        "WikiMen",
        "PbelZero",
        "OracleGaz",
        "PARTIAL: sample has 1 of 4",
    ):
        assert text in built_project[1]


PAPER_ROWS = {*TABLE2_METHODS, "nil-augment"}


@pytest.mark.parametrize(
    "name, old, new, stale",
    [
        ("src/softgaz/plus/settings.py", '"swap", 0.3', '"swap", 0.4', set()),
        ("src/softgaz/trainers/plus_loss.py", "-30.0", "-31.0", set()),
        ("src/codemixed/settings.py", '"epochs", 25', '"epochs", 26', set()),
        ("experiments/study/tables.py", '"NoFeat"', '"Baseline"', set()),
        ("experiments/languages.toml", '"Russian demo"', '"Demo"', set()),
        ("experiments/requirements-crfsuite.txt", "==", "==1", set()),
        ("data/sample/pivot.tsv", "London", "Londres", {"pbel-zero", "oracle-el", "nil-augment"}),
        ("src/softgaz/wikimention.py", "count / total", "count / total / 2", {"wikimen"}),
        ("src/softgaz/vocabulary.py", "MAX_WORD_LENGTH = 48", "MAX_WORD_LENGTH = 40", PAPER_ROWS),
        ("src/softgaz/bilstm.py", "# outside the time loop", "# once", set()),
        ("src/softgaz/model.py", "summed over the batch", "as a sum", set()),
        (
            "src/softgaz/encoders/encoder.py",
            "SENTENCES_PER_CHUNK = ",
            "SENTENCES_PER_CHUNK = 1",
            set(),
        ),
        ("src/softgaz/bilstm.py", 'gate == "forget"', 'gate == "cell"', PAPER_ROWS),
        ("src/softgaz/settings.py", '"hidden_size", 200', '"hidden_size", 100', PAPER_ROWS),
        ("requirements.txt", "dynet38==", "dynet38==1", PAPER_ROWS),
    ],
)
def test_edit_invalidates_only_dependent_rows(project, name, old, new, stale):
    project.edit(name, old, new)
    assert project.list_stale_rows() == stale


def test_killed_run_resumes(project):
    assert project.list_stale_rows() == set()
    (project.root / (FOLD_PATH.format("wikimen") + ".key")).unlink()
    assert project.list_stale_rows() == {"wikimen"}
    assert "runs/epochs-3/" in project.make("-n", "oracle", *QUICK_OPTIONS, "EPOCHS=3")


@pytest.mark.parametrize(
    "name, step",
    [
        ("data/link_labels/sin.tsv", "plan_links()"),
        ("experiments/requirements-crfsuite.txt", "plan_run('crfsuite', 'fold0')"),
    ],
)
def test_cache_key_covers_labels_and_optional_pins(project, name, step):
    command = [
        sys.executable,
        "-c",
        "from study.steps import LanguageExperiment\n"
        f"print(LanguageExperiment.from_code('sin').{step}.key)",
    ]
    before = project.run(*command)
    project.edit(name, "1", "2")
    assert project.run(*command) != before


def test_unchanged_output_keeps_later_steps_current(project):
    project.edit("experiments/prepare_data.py", "= 40, 2000", "= 41, 2000")
    out = project.make(FOLD_PATH.format("nofeat"), "EPOCHS=2")
    assert "280 sentences" in out and "F1" not in out


def test_seeds_repeat_fold(project):
    def read_losses(path):
        return [epoch["loss"] for epoch in json.loads((project.root / path).read_bytes())["epochs"]]

    first = FOLD_PATH.format("nofeat")
    second = FOLD_PATH.format("nofeat").replace("fold0", "fold0-seed2")
    assert re.search(
        r"NoFeat +\| 2 ", project.make("table2", *QUICK_OPTIONS, "SEEDS=1 2", "ROWS=nofeat")
    )
    assert read_losses(first) != read_losses(second)
    project.edit("src/softgaz/settings.py", '"seed", 1', '"seed", 2')
    project.make(first, "EPOCHS=2")
    assert read_losses(first) == read_losses(second)


def test_docs_retriever_example_works(project):
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    module, line, commands = re.findall(r"(?s)```\w+\n(.*?)```", page)
    (project.root / "src/softgaz/initials.py").write_text(module)
    project.edit("src/softgaz/registry.py", "RETRIEVERS = {\n", "RETRIEVERS = {\n" + line)
    assert project.list_stale_rows() == set()
    build, table = map(str.split, commands.splitlines())
    project.run(sys.executable, "-m", *build)
    project.run(
        sys.executable, "-c",
        "import softgaz; g = softgaz.load_gazetteer('initials')\n"
        "assert 'Mark Twain' in [g.kb.names[e] for e, _ in g.search(['MT']).get_ranking(0)]",
    )  # fmt: skip
    assert "| initials" in project.make(*table[1:], *QUICK_OPTIONS)


def test_new_language_and_candidates_need_no_edit(project):
    corpus, candidates = project.root / "mine.conll", project.root / "mine.txt"
    rows = "".join(
        f"P{c} B-PERSON\nin O\nL{c} B-GPE\non O\nD{c} B-DATE\n\n" for c in "abcdefghijkl"
    )
    corpus.write_text(rows)
    candidates.write_text("Pa ||| 1 | 0.9\n")
    options = [
        "LANG=xyz",
        f"CORPUS={corpus}",
        "LINKS=data/sample/links.txt",
        "KB=data/sample/kb.txt",
    ]
    options += [f"CANDIDATES={candidates}", "FOLDS=0", "EPOCHS=1", "ROWS=binary-gaz"]
    out = project.make("table2", *options)
    assert "your candidates" in out and "left out: 12 DATE" in out
    (prepared,) = project.root.glob("data/prepared/*/xyz/sample.jsonl")
    assert {m.type for s in read_corpus(prepared) for m in s.mentions} == {"PER", "LOC"}
    assert "run_fold" not in project.make("-n", "table2", *options)
    corpus.write_text(rows.replace("Pa", "Pz"))
    assert "run_fold" in project.make("-n", "table2", *options)


def test_publish_records_only_complete_rows(project):
    project.edit("experiments/languages.toml", "on_request = true", "")
    project.edit("src/softgaz/settings.py", '"epochs", 50', '"epochs", 2')
    results = project.root / "experiments/results"
    before = {path: path.read_bytes() for path in results.rglob("*.*")}
    project.make("table2", "LANG=sample", "ROWS=nofeat")
    project.make("experiments/runs/sample/wikimen/fold0.json")
    assert {path: path.read_bytes() for path in results.rglob("*.*")} == before
    project.make("publish")
    gold, predicted = (
        [
            [row.split("\t")[column] for row in rows.splitlines()]
            for path in sorted(project.root.glob("experiments/runs/sample/nofeat/*.conll"))
            for rows in path.read_text("utf-8").strip().split("\n\n")
        ]
        for column in (1, 2)
    )
    (row,) = [r for r in csv.DictReader((results / "table2.csv").open()) if r["lang"] == "sample"]
    assert (row["method"], row["folds"]) == ("nofeat", "4")
    assert float(row["f1"]) == pytest.approx(100 * f1_score(gold, predicted), abs=0.01)


def test_merge_runs_keeps_recorded_seeds(capsys):
    def make_runs(key, *seeds):
        return [{"split": "fold0", "seed": seed, "key": key} for seed in seeds]

    assert merge_runs(
        "row", make_runs("a", 1, 3), make_runs("a", 2), drop_seeds=False
    ) == make_runs("a", 1, 2, 3)
    assert merge_runs(
        "row", make_runs("a", 1), make_runs("b", 1, 2), drop_seeds=False
    ) == make_runs("b", 1, 2)
    assert merge_runs(
        "row", make_runs("a", 1, 2, 3), make_runs("b", 1), drop_seeds=True
    ) == make_runs("b", 1)
    assert "REPLACE" not in capsys.readouterr().err
    assert merge_runs(
        "row", make_runs("a", 1, 2, 3), make_runs("b", 1), drop_seeds=False
    ) == make_runs("a", 1, 2, 3)
    assert 'SEEDS="2 3"' in capsys.readouterr().err


def test_cache_key_covers_every_loaded_module(project):
    script = (
        "import runpy, sys; from study.steps import LanguageExperiment\n"
        "from study.build_cache import PROJECT_SOURCES as PROJECT\n"
        "sys.argv[1:] = ['--lang=sample', '--method=pbel-zero', '--fold=0', '--epochs=2']\n"
        "runpy.run_module('run_fold', run_name='__main__')\n"
        "loaded = {m for m in filter(PROJECT.find_module, sys.modules)\n"
        "          if not (m.startswith(PROJECT.ignored) or hasattr(sys.modules[m], '__path__'))}\n"
        "step = LanguageExperiment.from_code('sample').plan_run('pbel-zero', 'fold0')\n"
        "print(sorted(loaded - step.source_hash.modules))"
    )
    assert project.run(sys.executable, "-c", script).count("['codemixed.settings']\n")


def test_fold_is_reproducible_and_rejects_stale_inputs(project):
    rerun = [
        sys.executable,
        "experiments/run_fold.py",
        "--lang=sample",
        "--method=pbel-supervised",
        "--fold=0",
        "--epochs=2",
    ]
    result = project.root / FOLD_PATH.format("pbel-supervised")

    def read_outcome():
        return [
            epoch["loss"] for epoch in json.loads(result.read_bytes())["epochs"]
        ], result.with_suffix(".conll").read_bytes()

    before = read_outcome()
    result.unlink()
    project.run(*rerun)
    assert read_outcome() == before
    assert {"settings", "seed", "inputs", "commit", "processor", "blas"} <= json.loads(
        result.read_bytes()
    ).keys()
    project.edit("data/sample/kb.txt", "London", "Londres")
    assert "other data, settings or code" in project.run(*rerun, fails=True)


def test_held_out_labels_do_not_leak(project):
    methods = ("nofeat", "binary-gaz", "wikimen", "pbel-supervised", "pbel-zero", "plus")
    results = [project.root / FOLD_PATH.format(method) for method in methods]
    targets = [FOLD_PATH.format(method) for method in methods]

    def read_columns(index):
        return [
            [
                row.split("\t")[index:][:1]
                for row in r.with_suffix(".conll").read_text("utf-8").split("\n")
            ]
            for r in results
        ]

    def read_losses():
        return [[epoch["loss"] for epoch in json.loads(r.read_bytes())["epochs"]] for r in results]

    project.make(*targets, "EPOCHS=2")
    gold, predicted, trained = read_columns(1), read_columns(2), read_losses()
    sample = read_corpus(project.root / "data/prepared/sample/sample.jsonl")
    tested = {sample[i].tokens for i in json.loads(results[0].read_bytes())["test"]}
    corpus = [
        Sentence(s.tokens) if s.tokens in tested else s
        for s in read_corpus(SAMPLE / "corpus.jsonl")
    ]
    write_corpus(project.root / "data/sample/corpus.jsonl", corpus)
    project.make(*targets, "EPOCHS=2")
    assert read_columns(1) != gold and read_columns(2) == predicted and read_losses() == trained


def test_make_validates_languages_and_options(project):
    assert "Known languages: kin, orm, sin, tir" in project.make("table2", "LANG=xx", fails=True)
    assert "no open corpus. Supply one" in project.make("table2", "LANG=orm", fails=True)
    assert "from 0 to 9" in project.make("table2", "LANG=sin", "FOLDS=10", fails=True)
    plan = project.make("-n", "table1")
    assert {
        code for code in ("kin", "orm", "sin", "tir", "sample") if f"--lang {code}" in plan
    } == {"kin", "sin", "tir"}
    assert "table2" in project.make("help")


def test_venv_of_another_python_version_is_rebuilt(project):
    venv = project.root / ".venv"
    (venv / "bin").mkdir(parents=True)
    (venv / "pyvenv.cfg").touch()
    (venv / "ready").touch()
    (venv / "bin/python").symlink_to(shutil.which("false"))
    assert "-m venv --clear .venv" in project.run("make", "-n", "test", f"PYTHON={sys.executable}")
    assert "needs Python 3.14" in project.run("make", "-n", "test", "PYTHON=false", fails=True)
    (venv / "bin/python").unlink()
    (venv / "bin/python").symlink_to(sys.executable)
    assert "-m venv" not in project.run("make", "-n", "test")


def test_language_is_never_exported_as_locale(project):
    (project.root / "show").write_text('echo "locale: $LANG $MAKEFLAGS"; exec "$@"')
    (project.root / "data/prepared/sample/sample.jsonl").unlink()
    lines = [
        line
        for line in project.make("table1", "LANG=sample", "RUN=sh show").splitlines()
        if "locale:" in line
    ]
    assert lines and all(
        line.startswith("locale: C.UTF-8") and "sample" not in line for line in lines
    )


@pytest.mark.parametrize("source", ["CORPUS", "LORELEI"])
def test_user_corpus_reaches_tables(project, source):
    sentences = read_corpus(SAMPLE / "corpus.jsonl")[:40]
    path = project.root / "my corpus's $(files)"
    if source == "CORPUS":
        rows = [
            "".join(f"{w} {t}\n" for w, t in zip(s.tokens, s.tags, strict=True)) for s in sentences
        ]
        path.write_text("\n".join(rows), encoding="utf-8")
    else:
        annotations = [
            (
                f"IL_{i}:{(start := sum(len(t) + 1 for t in s.tokens[: m.start]))}-"
                f"{start + len(s.get_text(m)) - 1}",
                m.link,
                m.type,
                "NAM",
            )
            for i, s in enumerate(sentences)
            for m in s.mentions
        ]
        write_lorelei_pack(
            path, {f"IL_{i}": " ".join(s.tokens) for i, s in enumerate(sentences)}, annotations
        )
    options = ["LANG=orm", f"{source}={path}", "KB=data/sample/kb.txt", "FOLDS=0", "EPOCHS=1"]
    options += ["LINKS=data/sample/links.txt", "PIVOT=data/sample/pivot.tsv"]
    out = project.make("table1", "table4", *options)
    assert f"your own corpus, {'automatic' if source == 'CORPUS' else 'gold'} entity links" in out
    assert "76.50" in out  # the paper's figure beside ours
    if source == "LORELEI":
        assert (
            f"| {round(sum(row[1] == 'NIL' for row in annotations) / len(annotations), 2)} " in out
        )
    assert "fewer than the 10 folds" in project.make("table1", *options, "SIZE=4", fails=True)


def test_published_tables_follow_from_published_counts(project):
    def read_tables(directory):
        paths = (project.root / directory).iterdir()
        return {
            path.name: path.read_bytes() for path in paths if path.suffix in (".csv", ".md", ".tex")
        }

    project.make("report")
    assert read_tables("experiments/runs/report") == read_tables("experiments/results") != {}


@pytest.mark.parametrize("arguments, jobs", [((), True), (("-j1",), False)])
def test_old_make_keeps_user_job_count(project, arguments, jobs):
    project.env["COLUMNS"] = "40"  # at which `ps` truncates by default
    assert (
        "OWN_JOBS := \n" in project.make("-np", "help", "MAKE_VERSION=3.81", *arguments)
    ) == jobs


def test_paper_fold_gives_golden_predictions(project):
    """Another processor rounds differently, so the comparison allows for a few changed tags."""
    path = project.root / FOLD_PATH.format("oracle-gaz")
    record = json.loads(path.read_bytes())
    rows = path.with_suffix(".conll").read_text("utf-8").splitlines()
    tags = [row.split("\t")[2] for row in rows if row]
    keys = [sorted(record), sorted(record["settings"]), sorted(record["epochs"][0])]
    losses = [epoch["loss"] for epoch in record["epochs"]]
    expected_keys, expected_losses, expected_tags = load_golden("fold", [keys, losses, tags])
    assert keys == expected_keys
    assert losses == pytest.approx(expected_losses, rel=0.01)
    assert set(expected_tags) != {"O"}
    assert sum(a != b for a, b in zip(tags, expected_tags, strict=True)) <= len(tags) // 100
