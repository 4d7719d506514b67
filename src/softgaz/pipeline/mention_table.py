"""`tag`'s CSV, in which each mention has the key of its row in the entity table."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from softgaz.formats.output.spreadsheet import escape_cell
from softgaz.formats.output.writers import MENTION_COLUMNS, Writer
from softgaz.pipeline.batch import InputSource
from softgaz.pipeline.outputs import open_text_output
from softgaz.pipeline.stages import Pipeline
from softgaz.table.counting import MentionCounter, MentionRecord, iter_mention_records
from softgaz.table.rows import EntityTable
from softgaz.text.chunking import DocumentChunk


class _Echo:
    """Makes a CSV writer return its lines."""

    write = staticmethod(str)


def _format_and_list(
    pipeline: Pipeline, writer: Writer, chunks: Sequence[DocumentChunk]
) -> list[tuple[str, list[MentionRecord]]]:
    tagged = replace(pipeline, with_corrections=False)(chunks)
    return [
        (
            writer.format_chunk(chunk, pipeline.correct(t)),
            [*iter_mention_records(t, with_context=False)],
        )
        for chunk, t in zip(chunks, tagged, strict=True)
    ]


def _replace_keys(rows: Iterator[list[str]], table: EntityTable) -> Iterator[str]:
    """A mention has no key if its row was deleted."""
    row_keys = {
        escape_cell(k): escape_cell(row["key"]) for row in table.records for k in row["keys"]
    }
    column, output = MENTION_COLUMNS.index("key"), csv.writer(_Echo)
    for row in rows:
        row[column] = row_keys.get(row[column], "")
        yield output.writerow(row)


def write_mention_table(
    source: InputSource, pipeline: Pipeline, writer: Writer, out: Path | None
) -> None:
    """Tag `source` into a temporary file, since the rows are known only after the last mention."""
    counter, job = MentionCounter(), partial(_format_and_list, pipeline, writer)
    with (
        open_text_output(out) as output,
        TemporaryFile("w+", encoding="utf-8", errors="replace", newline="") as spool,
    ):
        for chunk, (text, mentions) in source.map(job, pipeline.predictor):
            spool.write(text)
            counter.add_chunk(chunk, mentions)
        spool.seek(0)
        output.write([writer.header])
        table = EntityTable.from_counter(counter, pipeline.corrections)
        output.write(_replace_keys(csv.reader(spool), table))
