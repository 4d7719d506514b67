"""The HTML pages, in a real browser."""

import csv
import shutil

import pytest

import softgaz
from softgaz.entities import Link
from softgaz.formats.output.entity_page import format_entity_page
from softgaz.table.counting import MentionCounter, MentionRecord
from softgaz.table.rows import EntityTable
from softgaz.text.chunking import DocumentChunk
from softgaz.text.passages import RawPassage
from support import CORPUS

MARKUP = "</script><img src=x>"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium is on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def table_path(tmp_path_factory):
    def make_mention(name, entity_type="LOC", *coordinates):
        link = Link(name, name, entity_type, 1, "javascript:x", None, None, *coordinates)
        return MentionRecord(name, name, entity_type, link, None, 0, "زار الرئيس ", " يوم أمس")

    kano, cairo = make_mention("Kano", "LOC", 12, 8.5), make_mention("القاهرة", "LOC", 30, 31)
    documents = [
        ("sport", [kano, kano, make_mention("Ɗan'azumi Músa", "PER")]),
        ("news", [kano, cairo, make_mention(MARKUP, "PER"), make_mention("=1+1", "ORG")]),
        ("list", [make_mention(f"Place {number}") for number in range(20_000)]),
    ]
    counter = MentionCounter(with_context=True)
    for index, (topic, mentions) in enumerate(documents):
        passage = RawPassage("", 0, "\n", f"d{index}", {"topic": topic})
        counter.add_chunk(DocumentChunk([passage]), mentions)
    parts = format_entity_page(
        EntityTable.from_counter(counter), ["topic"], [[0, 0, 99, 0, 99, 99]]
    )
    (path := tmp_path_factory.mktemp("page") / "e.html").write_text(
        "".join(parts), encoding="utf-8"
    )
    return path


@pytest.fixture
def page(browser, table_path):
    (page := browser.new_page()).goto(table_path.as_uri())
    yield page
    page.close()


def list_names(page):
    return page.locator(".entity .name").all_inner_texts()


def test_table_filters_and_escapes(page):
    assert page.inner_text("#count") == "20005 of 20005 entities"
    assert page.locator(".entity").count() == 200 and not page.locator("img, td a").count()
    page.fill("[name=search]", "musa danazumi")
    assert list_names(page) == ["Ɗan'azumi Músa"]
    page.fill("[name=search]", "")
    page.select_option("[name=column0]", "news")
    page.select_option("[name=type]", "PER")
    assert list_names(page) == [MARKUP]
    page.reload()
    assert list_names(page) == [MARKUP]
    page.go_back()
    page.click("th.name button")
    assert list_names(page)[-2:] == ["Kano", "القاهرة"]
    assert page.locator(".entity .mentions").all_inner_texts() == ["1"] * 4
    with page.expect_download() as download:
        page.click("#export")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert {row["name"] for row in rows} == {"Kano", "القاهرة", MARKUP, "'=1+1"}


def test_table_shows_map_neighbors_and_documents(page):
    page.click("summary")
    page.locator("circle").first.click()
    assert list_names(page) == ["Kano"] and page.locator(".neighbors button").count() == 4
    assert page.inner_text(".document-ids") == "\u2068d0\u2069, \u2068d1\u2069"
    assert page.locator(".sentence").first.get_attribute("dir") == "rtl"


@pytest.fixture(scope="module")
def page_paths(model, table_path):
    from softgaz.cli import main

    paths = [table_path.with_name(f"{name}.html") for name in ("tag", "evaluate", "check")]
    (text := table_path.with_name("text.txt")).write_text(
        "Вчера выступил Марк Твен.\nБерлине زار مدينة ثم سافر إلى القاهرة يوم الاثنين\n",
        encoding="utf-8",
    )
    main(["tag", str(model), str(text), "--out", str(paths[0])])
    (corpus := table_path.with_name("c.conll")).write_text(
        "в O\nБерлине B-LOC\n\n" * 9 + "в O\nБерлине B-PER\n", encoding="utf-8"
    )
    softgaz.evaluate(model, [corpus, CORPUS], out=paths[1])
    softgaz.check(corpus, out=paths[2])
    return [*paths, table_path]


def test_pages_fit_phone_and_follow_dark_mode(browser, page_paths):
    page = browser.new_page(viewport={"width": 390, "height": 800}, color_scheme="dark")
    for path in page_paths:
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path.name
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(22, 24, 28)"
    assert "c.conll:29" in page_paths[1].read_text(encoding="utf-8")


def test_tagged_page_shows_link_and_follows_main_script(browser, page_paths):
    (page := browser.new_page()).goto(page_paths[0].as_uri())
    assert [p.get_attribute("dir") for p in page.locator("p").all()] == ["ltr", "rtl"]
    label = page.eval_on_selector(".entity-link", "e => getComputedStyle(e, '::after').content")
    assert label.startswith('"Mark Twain, link ')
