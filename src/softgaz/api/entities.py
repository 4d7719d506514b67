"""`softgaz entities`: a table of the entities that a text mentions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from softgaz.api.arguments import AnyPath, Strings, get_path, parse_column_names, parse_types
from softgaz.api.in_memory import Inputs, accept_in_memory
from softgaz.api.tag import open_pipeline
from softgaz.corpus import canonicalize_type
from softgaz.formats.output.entity_page import format_entity_page
from softgaz.formats.output.entity_table import (
    format_csv,
    format_geojson,
    format_graphml,
    format_json,
)
from softgaz.formats.output.page import HTML_SUFFIXES
from softgaz.pipeline.output_paths import check_suffix
from softgaz.pipeline.outputs import open_optional_output
from softgaz.pipeline.stages import Pipeline
from softgaz.storage.schema import Record
from softgaz.table.counting import MentionCounter, MentionRecord, iter_mention_records
from softgaz.table.rows import DATE_PERIODS, EntityTable
from softgaz.tagger import Tagger
from softgaz.text.chunking import DocumentChunk
from softgaz.utils.errors import reject_unused_options

DATE_TYPES = ("DATE", "TIME", "DAT", "TIM")
ROW_FORMATTERS = {"": format_csv, ".csv": format_csv, ".json": format_json}
ROW_FORMATTERS[".geojson"] = format_geojson


def _list_mentions(
    pipeline: Pipeline, chunks: Sequence[DocumentChunk], *, with_context: bool
) -> list[list[MentionRecord]]:
    return [list(iter_mention_records(t, with_context=with_context)) for t in pipeline(chunks)]


def _is_selected(entity_type: str, types: Sequence[str]) -> bool:
    names = {entity_type, canonicalize_type(entity_type)}
    return not names.isdisjoint(types) if types else names.isdisjoint(DATE_TYPES)


def _get_source_column(by: str) -> str:
    column, _, period = by.rpartition(":")
    return column if column and period in DATE_PERIODS else by


def _format_table(
    table: EntityTable, rows: list[Record], suffix: str, columns: list[str], tagger: Tagger
) -> Iterator[str]:
    if suffix in HTML_SUFFIXES:
        aliases = tagger.gazetteer and tagger.gazetteer.aliases
        return format_entity_page(table, columns, aliases.outlines if aliases else ())
    if suffix == ".graphml":
        return format_graphml(rows, table.iter_edges())
    return ROW_FORMATTERS[suffix](rows)


@accept_in_memory("files")
def entity_table(
    model: AnyPath | Tagger,
    files: Inputs,
    *,
    out: AnyPath | None = None,
    types: Strings = None,
    by: str | None = None,
    keep_column: Strings = None,
    **options: Any,
) -> list[Record]:
    """Tag `files` with `model`, and return a row per entity, or per entity and value of `by`.

    `out` is a file for the table.
    """
    suffix = check_suffix(path := get_path(out), [*ROW_FORMATTERS, ".graphml", *HTML_SUFFIXES])
    is_page, columns = suffix in HTML_SUFFIXES, parse_column_names(keep_column)
    reject_unused_options(
        {
            "--keep-column needs --out FILE.html. To count by a column, give --by": columns
            and not is_page,
            "--by has no effect on a graph": by and suffix == ".graphml",
        }
    )
    columns = list(dict.fromkeys([*columns, *filter(None, [by])]))
    source, tagger, pipeline = open_pipeline(
        model, files, path, keep_column=list(map(_get_source_column, columns)), **options
    )
    counter, selected_types = MentionCounter(with_context=is_page), parse_types(types)
    uncorrected = replace(pipeline, with_corrections=False, with_confidence=False)
    with open_optional_output(path) as output:
        job = partial(_list_mentions, uncorrected, with_context=is_page)
        for chunk, mentions in source.map(job, tagger):
            counter.add_chunk(chunk, mentions)
        table = EntityTable.from_counter(counter, pipeline.corrections)
        table = table.select_rows(_is_selected(row["type"], selected_types) for row in table.fields)
        rows = table.split_records(by) if by and not is_page else table.records
        if output:
            output.write(_format_table(table, rows, suffix, columns, tagger))
    return rows
