"""A corpus in CSV or TSV, with a token per row under a header."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from softgaz.formats.corpora.token_table import (
    DOCUMENT_HEADERS,
    GOLD_HEADERS,
    SENTENCE_BREAK,
    SENTENCE_HEADERS,
    TOKEN_HEADERS,
    TableLine,
    TokenRow,
    TokenTable,
    is_prediction_header,
    resolve_column,
)
from softgaz.formats.delimited import (
    SNIFFED_LINES,
    DelimitedRow,
    detect_delimiter,
    find_column,
    find_header,
    is_repeated_header,
    normalize_column_name,
    read_delimited,
)
from softgaz.formats.files import TextFile
from softgaz.formats.options import ReaderOptions


def _parse_rows(
    rows: Iterable[DelimitedRow], names: Sequence[str], token_column: int
) -> Iterator[TableLine]:
    """A sentence ends where its id or its document's id changes, or else at a blank row."""
    sentence_column = find_column(names, SENTENCE_HEADERS)
    id_columns = [
        i for i in (find_column(names, DOCUMENT_HEADERS), sentence_column) if i is not None
    ]
    ids = dict.fromkeys(id_columns, "")
    for number, line, cells in rows:
        if not any(cells):
            if sentence_column is None:
                yield SENTENCE_BREAK
            continue
        if is_repeated_header(cells, names):
            yield SENTENCE_BREAK
            ids = dict.fromkeys(id_columns, "")
            continue
        cells += [""] * (len(names) - len(cells))
        if changed := {i: cells[i] for i in id_columns if cells[i] not in ("", ids[i])}:
            ids |= changed
            yield SENTENCE_BREAK
        error = "" if (token := cells[token_column]) else "no token"
        error = "more cells than the header has" if any(cells[len(names) :]) else error
        yield (
            SENTENCE_BREAK if token == "-DOCSTART-" else TokenRow(number, line, token, cells, error)
        )


def read_spreadsheet(file: TextFile, options: ReaderOptions) -> TokenTable | None:
    """Parse `file`, or return None if it has no header of a corpus."""
    token_headers = {*TOKEN_HEADERS, normalize_column_name(options.token_column)} - {""}
    other_headers = {
        *GOLD_HEADERS,
        *SENTENCE_HEADERS,
        "id",
        normalize_column_name(options.tag_column),
    } - {""}

    def is_header(names: list[str]) -> bool:
        words = {name for name in names if not name.isdecimal()}
        return bool(
            words & token_headers
            and (words & other_headers or any(map(is_prediction_header, words)))
        )

    if not (delimiter := detect_delimiter(file.sample)):
        return None
    sample = list(read_delimited(file.sample[:SNIFFED_LINES], delimiter))
    if not (header := find_header(sample, is_header)):
        return None
    header_line, names = header
    column = find_column(names, TOKEN_HEADERS) or 0
    if options.token_column:
        column = resolve_column(file.path, "--token-column", options.token_column, names)
    body = [cells for _, _, cells in sample[header_line:] if any(cells)]
    word_count = sum(
        len(cells) > max(column, 1) and len(cells[column].split()) <= 1 for cells in body
    )
    holds_documents = names[column] == "text" and {*GOLD_HEADERS, *SENTENCE_HEADERS}.isdisjoint(
        names
    )
    lines = _parse_rows(
        islice(read_delimited(file.iter_lines(), delimiter), header_line, None), names, column
    )
    return TokenTable(
        file.path, lines, names, column, 2 * word_count > len(body) and not holds_documents
    )
