"""JSON records with a list of tokens and lists of their tags, as Hugging Face exports them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from softgaz.formats.corpora.token_table import (
    GOLD_HEADERS,
    LINK_HEADERS,
    SENTENCE_BREAK,
    TOKEN_HEADERS,
    TableLine,
    TokenRow,
    TokenTable,
    resolve_column,
)
from softgaz.formats.delimited import find_column, normalize_column_name
from softgaz.formats.json_records import JsonRecord
from softgaz.formats.options import ReaderOptions
from softgaz.storage.schema import Record


def _is_scalar_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str | int | None) for item in value)


def _get_columns(record: Record, keys: Sequence[str]) -> list[list[str]] | None:
    """Return the lists under `keys`, the tokens first, or None unless all are equally long."""
    tokens = record.get(keys[0])
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        return None
    lists = [record.get(key) or ([""] * len(tokens) if key in LINK_HEADERS else []) for key in keys]
    if not all(isinstance(values, list) and len(values) == len(tokens) for values in lists):
        return None
    return [["" if value is None else str(value) for value in values] for values in lists]


def _iter_lines(records: Iterable[JsonRecord], keys: Sequence[str]) -> Iterator[TableLine]:
    error = f"expected a JSON object with lists of {' and '.join(keys)}, equally long"
    for line, content, record in records:
        if (columns := _get_columns(record, keys)) is None:
            yield TokenRow(line, content, "", (), error)
        else:
            yield from (TokenRow(line, " ".join(c), c[0], c) for c in zip(*columns, strict=True))
        yield SENTENCE_BREAK


def read_token_lists(
    path: Path, sample: Sequence[Record], records: Iterable[JsonRecord], options: ReaderOptions
) -> TokenTable | None:
    """Parse `records`, or return None if those in `sample` have no list of tokens."""
    keys = list(
        {key: None for r in sample for key, value in r.items() if _is_scalar_list(value) and value}
    )
    names = list(map(normalize_column_name, keys))
    column = find_column(names, (*TOKEN_HEADERS, "sentence"))
    if options.token_column and names:
        column = resolve_column(path, "--token-column", options.token_column, names)
    if column is None:
        return None

    def is_token_aligned(key: str) -> bool:
        pairs = ((record.get(key), record.get(keys[column])) for record in sample)
        count = sum(
            isinstance(a, list) and isinstance(b, list) and len(a) == len(b) for a, b in pairs
        )
        return normalize_column_name(key) in (*GOLD_HEADERS, *LINK_HEADERS) or 2 * count > len(
            sample
        )

    used_keys = [
        keys[column],
        *(key for key in keys if key != keys[column] and is_token_aligned(key)),
    ]
    return TokenTable(
        path, _iter_lines(records, used_keys), list(map(normalize_column_name, used_keys)), 0
    )
