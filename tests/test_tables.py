"""The values behind Tables 1-4 on a worked example, and the tables in the docs."""

import re

import pytest

from softgaz.corpus import NIL, Mention, Sentence
from study.counts import FoldResults, count_fold_entities
from study.masakhaner_tables import build_masakhaner2_table
from study.tables import build_table1, build_table2, build_table3, build_table4
from support import ROOT


def make_sentence(tokens, *mentions):
    return Sentence(tuple(tokens.split()), tuple(Mention(*mention) for mention in mentions))


LINKED = [
    make_sentence("Ada saw Huye", (0, 1, "PER", "1"), (2, 3, "LOC", NIL)),
    make_sentence("Kivu", (0, 1, "LOC", "2")),
    make_sentence("Ada left Lake Kivu", (0, 1, "PER", "1"), (2, 4, "LOC", "2")),
    make_sentence("Huye met Bo", (0, 1, "LOC", NIL), (2, 3, "PER", NIL)),
]
SPLIT = ([0], [1], [2, 3])  # so Ada and Huye are seen, and Lake Kivu and Bo are not
PREDICTED = {
    "nofeat": ["B-PER O O B-LOC", "B-ORG O O"],
    "wikimen": ["B-PER O B-LOC I-LOC", "B-LOC B-PER O"],
    "nil-augment": ["B-PER O B-LOC I-LOC", "B-LOC O B-PER"],
}


def count_predictions(method):
    return count_fold_entities(LINKED, SPLIT, [tags.split() for tags in PREDICTED[method]])


def make_run(method, **extra):
    record = {"key": "k", "split": "fold0", "inputs": {"sample.jsonl": "c"}, "settings": {}}
    return record | {"counts": count_predictions(method)} | extra


CORPUS_RECORD = {
    "checksum": "c", "stand_in": "a case", "links": "gold", "folds": 1, "best": "wikimen",
    "sentences": 4, "mentions": 7, "nil": 3, "gazetteer": 5, "rule": None,
}  # fmt: skip


def test_fold_counts_match_worked_example():
    assert count_predictions("nofeat") == {
        "correct": [1, 0], "predicted": [2, 1], "gold": [2, 2],
        "non_nil_found": [1, 0], "non_nil": [2, 0], "unseen_found": [0, 0], "unseen": [1, 1],
    }  # fmt: skip


def test_tables_match_worked_example(tmp_path):
    FoldResults("xx", CORPUS_RECORD, {method: [make_run(method)] for method in PREDICTED}).save(
        tmp_path
    )
    results = [FoldResults.load(tmp_path / "xx")]

    def list_values(table, name):
        return [record[name] for record in table(results).records]

    assert list_values(build_table1, "nil_share") == [0.43]
    assert list_values(build_table2, "f1") == pytest.approx([200 / 7, 75])
    assert build_table2(results).rows[1][5].startswith("+46.43")
    assert list_values(build_table3, "recall") == [50, 100, 0, 50]
    assert list_values(build_table4, "f1") == [75, 100]


def test_estimate_f1_pools_seeds():
    results = FoldResults(
        "xx", CORPUS_RECORD, {"nofeat": [make_run("nofeat"), make_run("wikimen", seed=2)]}
    )
    assert results.estimate_f1("nofeat").value == pytest.approx(200 * (1 + 3) / (7 + 8))


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_docs_show_published_tables(page):
    """A note that several tables share stands once on a page."""
    text = page.read_text("utf-8")
    for name, shown in re.findall(r"(?s)<!-- (\w+) -->\n(.*?)<!-- end -->", text):
        table, *notes = (ROOT / f"experiments/results/{name}.md").read_text("utf-8").split("\n- ")
        assert shown.split("\n- ")[0].strip() == table.strip(), name
        assert all(text.count(f"- {note.strip()}\n") == 1 for note in notes), name


def test_masakhaner2_table_aligns_with_published_figures():
    def make_runs(**scores):
        return [{"method": m, "scores": {"f1": f1}, "seconds": 1} for m, f1 in scores.items()]

    table = build_masakhaner2_table(
        {"ewe": make_runs(plus=80, encoder=85), "hau2": make_runs(plus=90)}
    )
    assert table.rows[:3] == [
        ["plus", "80.0", "90.0", "85.0"],
        ["encoder", "85.0", "-", "-"],
        ["XLM-R base (published)", "88.5", "83.8", "86.2"],
    ]


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_docs_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        assert (target := page.parent / path if path else page).exists(), path
        assert not anchor or anchor in list_anchors(target), (path, anchor)
