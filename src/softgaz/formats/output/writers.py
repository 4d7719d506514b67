"""Tagged documents in each output format, written as a stream."""

import html
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from softgaz.corpus import encode_iob2
from softgaz.entities import Entity, TaggedChunk, iter_contexts
from softgaz.formats.corpora.token_table import TokenRow
from softgaz.formats.delimited import ASCII_WHITESPACE
from softgaz.formats.file_discovery import get_suffix
from softgaz.formats.output.page import PAGE_END, format_marked_chunk, format_page_start
from softgaz.formats.output.spreadsheet import format_csv_header, format_csv_row
from softgaz.kb.aliases import EntryFacts
from softgaz.storage.schema import Record
from softgaz.text.chunking import DocumentChunk
from softgaz.text.passages import Passage
from softgaz.utils.errors import InputError, reject_unused_options

OUTPUT_FORMATS = ("conll", "jsonl", "json", "html", "csv", "label-studio")
FORMAT_BY_SUFFIX = {".htm": "html", ".ndjson": "jsonl", **{f".{f}": f for f in OUTPUT_FORMATS[:-1]}}
MENTION_COLUMNS = (
    *("document", "text", "type", "start", "end", "confidence"),
    *("name", "id", "url", "score", "full_name", "sentence"),
    *("key", "wikidata_id", "country", "latitude", "longitude"),
)
UNICODE_LINE_BREAKS = "\x85\u2028\u2029"  # some JSON Lines readers split on these


def _encode_tags(passage: Passage, entities: Sequence[Entity]) -> list[str]:
    return encode_iob2((entity.mention for entity in entities), len(passage.tokens))


def _append_tag(content: str, cells: Sequence[str], tag: str) -> str:
    """Return the row `content` with `tag` after the row's own separator."""
    content = content.rstrip(ASCII_WHITESPACE)
    if "\t" in content or len(cells) == 1:
        return f"{content}\t{tag}\n"
    if " " not in tag and [cell for cell in content.lstrip("\ufeff").split(" ") if cell] == cells:
        return f"{content} {tag}\n"
    return "\t".join([*cells, tag]) + "\n"


def _format_conll(chunk: DocumentChunk, tagged: TaggedChunk) -> Iterator[str]:
    """A corpus's rows are repeated, with the predicted tag appended."""
    if chunk.is_first and chunk.has_id:
        yield f"# newdoc id = {' '.join(str(chunk.passages[0].document_id).split())}\n"
    for passage, entities in tagged:
        tags, lines = iter(_encode_tags(passage, entities)), []
        for sentence in passage.sentences if passage.rows is None else ():
            words = (t.text if "\n" not in t.text else "".join(t.text.split()) for t in sentence)
            lines += [*(f"{word}\t{next(tags)}\n" for word in words), "\n"]
        for row in passage.rows or ():
            if isinstance(row, TokenRow):
                lines.append(_append_tag(row.content, row.cells, next(tags)))
            elif "-DOCSTART-" in row.content:
                lines.append(_append_tag(row.content, row.content.split(), "O"))
            else:
                lines.append("\n" if row.ends_sentence else row.content.rstrip() + "\n")
        yield "".join(lines)


def _dump_json(record: Record) -> str:
    text = json.dumps(record, ensure_ascii=False, default=vars)
    for line_break in UNICODE_LINE_BREAKS:
        text = text.replace(line_break, f"\\u{ord(line_break):04x}")
    return text


def _add_kept_columns(record: Record, passage: Passage) -> Record:
    """A kept column whose name is already a key gets the prefix `kept_`."""
    for name, value in (passage.kept_columns or {}).items():
        record[f"kept_{name}" if name in record else name] = value
    return record


def iter_passage_records(tagged: TaggedChunk, *, with_tokens: bool) -> Iterator[Record]:
    """Yield the JSON object of each passage."""
    for passage, entities in tagged:
        if passage.rows is None or passage.sentences:
            record: Record = {
                "id": passage.document_id,
                "text": passage.text,
                "offset": passage.offset,
            }
            if with_tokens:
                record["tokens"] = passage.tokens.texts
                record["ner_tags"] = _encode_tags(passage, entities)
            yield _add_kept_columns(record | {"entities": entities}, passage)


def _format_json(
    chunk: DocumentChunk, tagged: TaggedChunk, end: str, *, with_tokens: bool
) -> Iterator[str]:
    return (_dump_json(r) + end for r in iter_passage_records(tagged, with_tokens=with_tokens))


def _format_mention_rows(
    chunk: DocumentChunk, tagged: TaggedChunk, *, whole_passages: bool
) -> Iterator[str]:
    for passage, entities in tagged:
        kept_values = (passage.kept_columns or {}).values()
        for e, (before, after) in zip(entities, iter_contexts(passage, entities), strict=True):
            link = (e.link.name, e.link.id, e.link.url, e.link.score) if e.link else [None] * 4
            cells = (passage.document_id, e.text, e.type, e.start, e.end, e.confidence, *link)
            facts = (getattr(e.link, name, None) for name in EntryFacts._fields)
            sentence = passage.text if whole_passages else before + e.text + after
            yield format_csv_row([*cells, e.full_name, sentence, e.key, *facts, *kept_values])
        if whole_passages and not entities:
            values = {"document": passage.document_id, "sentence": passage.text}
            yield format_csv_row([*map(values.get, MENTION_COLUMNS), *kept_values])


def _build_task(tagged: TaggedChunk) -> Record:
    """Return a task with the control names of Label Studio's template for named entities."""
    first, results = tagged[0][0], []
    for e in (entity for _, entities in tagged for entity in entities):
        offsets = {"start": e.start - first.offset, "end": e.end - first.offset}
        result = {
            "id": f"{e.source}-{e.start}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
        }
        results.append(
            {
                **result,
                "value": {**offsets, "text": e.text, "labels": [e.type]},
                "score": e.confidence,
            }
        )
    text = "".join(passage.text + passage.line_end for passage, _ in tagged).rstrip("\r\n")
    data = _add_kept_columns({"text": text, "id": first.document_id, "offset": first.offset}, first)
    return {"data": data, "predictions": [{"model_version": "softgaz", "result": results}]}


def _format_tasks(chunk: DocumentChunk, tagged: TaggedChunk) -> Iterator[str]:
    """Each document is a task, or each passage if there is only one plain file."""
    parts = [tagged] if chunk.has_id else ([pair] for pair in tagged if pair[0].sentences)
    return map(_dump_json, map(_build_task, parts))


def format_labeling_config(types: Iterable[str]) -> str:
    """Return a Label Studio configuration for `types`. Its default template has only four."""
    labels = "".join(f'    <Label value="{html.escape(name)}"/>\n' for name in types)
    return (
        f'<View>\n  <Labels name="label" toName="text">\n{labels}  </Labels>\n'
        '  <Text name="text" value="$text"/>\n</View>\n'
    )


class Writer(NamedTuple):
    """An output format. Chunks are formatted independently, so that workers can share the work."""

    format_items: Callable[[DocumentChunk, TaggedChunk], Iterable[str]]
    header: str = ""
    separator: str = ""
    footer: str = ""
    with_details: bool = True  # whether it shows confidences, candidates and links
    split_documents: bool = True  # whether a long document may be split into chunks

    def format_chunk(self, chunk: DocumentChunk, tagged: TaggedChunk) -> str:
        """Return the text for one chunk."""
        return self.separator.join(self.format_items(chunk, tagged))

    def assemble(self, chunk_texts: Iterable[str]) -> Iterator[str]:
        """Yield the whole output. The header is withheld until there is content."""
        is_empty = True
        for text in filter(None, chunk_texts):
            yield (self.header if is_empty else self.separator) + text
            is_empty = False
        yield self.header + self.footer if is_empty else self.footer


def resolve_output_format(out: Path | None, format_name: str | None) -> str:
    """Return `format_name`, or else the format that the suffix of `out` implies."""
    suffix = get_suffix(out) if out else ""
    if format_name not in (None, *OUTPUT_FORMATS):
        raise InputError(
            f"unknown format {format_name!r}. Known formats: {', '.join(OUTPUT_FORMATS)}"
        )
    if not format_name and suffix in (".xml", ".conllu", ".yaml", ".yml", ".sqlite", ".db"):
        raise InputError(
            f"cannot write {suffix} files. Give --out one of {', '.join(FORMAT_BY_SUFFIX)}"
        )
    return format_name or FORMAT_BY_SUFFIX.get(suffix, "conll")


def build_writer(
    format_name: str,
    kept_columns: Sequence[str] = (),
    *,
    with_tokens: bool = True,
    whole_passages: bool = False,
) -> Writer:
    """Return the writer for `format_name`. With `whole_passages`, CSV has every passage's text."""
    reject_unused_options(
        {
            "--no-tokens needs --format json or jsonl": not with_tokens
            and "json" not in format_name,
            f"--keep-column has no effect in {format_name}. Use --format jsonl or csv": kept_columns
            and format_name in ("conll", "html"),
        }
    )
    array = ("[\n", ",\n", "\n]\n")
    return {
        "conll": Writer(_format_conll, with_details=False),
        "jsonl": Writer(partial(_format_json, end="\n", with_tokens=with_tokens)),
        "json": Writer(partial(_format_json, end="", with_tokens=with_tokens), *array),
        "html": Writer(format_marked_chunk, format_page_start("Named entities"), "", PAGE_END),
        "csv": Writer(
            partial(_format_mention_rows, whole_passages=whole_passages),
            format_csv_header([*MENTION_COLUMNS, *kept_columns]),
        ),
        "label-studio": Writer(_format_tasks, *array, split_documents=False),
    }[format_name]
