"""The entity table as one page that needs no other file."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from softgaz.formats.output.entity_table import ENTITY_COLUMNS
from softgaz.formats.output.page import PAGE_END, format_page_start, get_direction
from softgaz.table.rows import EntityTable, get_group_value
from softgaz.text.normalize import romanize


def format_entity_page(
    table: EntityTable, columns: Sequence[str], outlines: Sequence[Sequence[int]]
) -> Iterator[str]:
    """Yield the page. It can be filtered by the documents' `columns`, and maps on `outlines`."""
    entities = []
    for index, (record, group) in enumerate(zip(table.records, table.groups, strict=True)):
        examples = [(*e, get_direction("".join(e[1:]))) for e in table.list_examples(index)]
        names = " ".join([record["name"], *record["variants"]])
        entities.append(
            {key: value for key, value in record.items() if key != "found_in"}
            | {"sections": sorted(group.sections), "examples": examples}
            | ({} if names.isascii() else {"romanized": romanize(names)})
        )
    documents = [
        [document.id, *(get_group_value(document, column) for column in columns)]
        for document in table.counter.documents
    ]
    data = {
        "entities": entities,
        "documents": documents,
        "sectionDocuments": table.counter.section_documents.tolist(),
        "keptColumns": columns,
        "csvColumns": ENTITY_COLUMNS,
        "outlines": outlines,
    }
    style, script, body = (
        Path(__file__).with_suffix(suffix).read_text(encoding="utf-8")
        for suffix in (".css", ".js", ".html")
    )
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    yield format_page_start("Entities", style, script) + body
    yield f'<script id="data" type="application/json">{text}</script>\n'
    yield f"<script>{script}</script>\n{PAGE_END}"
