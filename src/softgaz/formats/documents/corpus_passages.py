"""A corpus as input to tag: each sentence is a passage that keeps its original rows."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from softgaz.formats.corpora.columns import analyze_tag_column, detect_gold_column
from softgaz.formats.corpora.token_table import (
    GOLD_HEADERS,
    NonTokenLine,
    TableLine,
    TokenRow,
    TokenTable,
    get_token_rows,
)
from softgaz.formats.delimited import SNIFFED_LINES
from softgaz.formats.files import make_empty_error
from softgaz.formats.options import ReaderOptions
from softgaz.text.passages import Passage
from softgaz.utils.log import logger


def _detect_optional_gold(
    table: TokenTable, rows: Sequence[TokenRow], options: ReaderOptions
) -> int | None:
    index = detect_gold_column(table, rows, options)
    if index is None or options.tag_column or table.column_names[index] in GOLD_HEADERS:
        return index
    return index if analyze_tag_column(rows, index, options).holds_entities else None


def _reduce_to_conll(
    table: TokenTable, blocks: Iterator[list[TableLine]], options: ReaderOptions
) -> Iterator[list[TableLine]]:
    """Reduce the rows of a table with a header to their token and any gold tag."""
    sample = list(islice(blocks, SNIFFED_LINES))
    gold = _detect_optional_gold(
        table, [r for r in get_token_rows(chain(*sample)) if not r.error], options
    )
    labels = {str(number): label for number, label in enumerate(options.labels)}

    def reduce_row(row: TableLine) -> TableLine:
        if isinstance(row, NonTokenLine) or row.error:
            return row
        tags = [] if gold is None else [labels.get(row.cells[gold], row.cells[gold])]
        cells = [" ".join(row.token.split()) or row.token, *tags]
        return row._replace(
            content="\t".join(cells), cells=cells, error="" if all(tags) else "no tag"
        )

    return (list(map(reduce_row, block)) for block in chain(sample, blocks))


def iter_corpus_passages(
    table: TokenTable, options: ReaderOptions, max_sentence_rows: int
) -> Iterator[Passage]:
    """Yield the sentences of `table`. Offsets refer to spaced tokens, one sentence per line."""
    blocks = table.iter_blocks(options.split_after, max_sentence_rows)
    offset = dropped_count = row_count = 0
    broken: list[TokenRow] = []
    for block in _reduce_to_conll(table, blocks, options) if any(table.column_names) else blocks:
        row_count += len(rows := get_token_rows(block))
        if bad_rows := [row for row in rows if row.error]:
            dropped_count += 1
            broken += [] if options.drop_broken else bad_rows
        elif not broken:
            words = [row.token for row in rows]
            yield (
                passage := Passage.from_words(
                    words, offset, document_id=str(table.path), rows=block
                )
            )
            offset += len(passage.text + passage.line_end)
    if not row_count:
        raise make_empty_error(table.path)
    if broken:
        raise table.make_broken_rows_error(broken, row_count)
    if dropped_count:
        logger.warning(f"{table.path}: dropped {dropped_count} sentence(s) with broken rows")
