"""Reading the sentences that `suggest` must skip, from any of the formats that it writes."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from softgaz.formats.converters.registry import Layout
from softgaz.formats.delimited import normalize_column_name
from softgaz.formats.documents.reader import DocumentReader
from softgaz.formats.files import TextFile, is_pipe
from softgaz.formats.json_records import get_task_fields, is_json, read_json_records
from softgaz.formats.options import ReaderOptions
from softgaz.text.normalize import make_dedup_key
from softgaz.text.passages import Passage
from softgaz.text.tokenizer import Tokenizer
from softgaz.utils.log import suppress_logs


def _select_text_columns(path: Path, given: ReaderOptions) -> Sequence[str]:
    """The file may have the input's text columns, `text`, or the columns of a table of mentions."""
    if (file := TextFile(path, given.encoding)).is_blank or file.layout == Layout.PROSE:
        return ()
    if is_json(file):
        records = map(get_task_fields, read_json_records(file).sample)
        names = {normalize_column_name(name) for record in records for name in record}
    else:
        names = set(map(normalize_column_name, re.split(r"[,;\t]", file.sample[0])))
    if names >= {"document", "text", "sentence"}:
        return ["sentence"]
    has_columns = names.issuperset(map(normalize_column_name, given.text_column))
    return given.text_column if has_columns else ()


def _read_passages(path: Path, tokenizer: Tokenizer, given: ReaderOptions) -> Iterator[Passage]:
    columns = () if is_pipe(path) else _select_text_columns(path, given)
    options = ReaderOptions(given.encoding, drop_broken=True, text_column=columns)
    return DocumentReader([path], options=options).read_passages(tokenizer)


def read_excluded_keys(
    paths: Sequence[Path], tokenizer: Tokenizer, options: ReaderOptions
) -> frozenset[str]:
    """Return the keys of the sentences, and of the whole passages, in the files at `paths`."""
    with suppress_logs():
        passages = (p for path in paths for p in _read_passages(path, tokenizer, options))
        parts = (part for passage in passages for part in (passage.tokens, *passage.sentences))
        return frozenset(make_dedup_key([token.text for token in tokens]) for tokens in parts)
