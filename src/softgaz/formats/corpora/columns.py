"""Detecting which of a corpus's columns holds its gold entity tags."""

from collections import Counter
from collections.abc import Mapping, Sequence

from softgaz.formats.corpora.tags import TagColumn
from softgaz.formats.corpora.token_table import (
    DOCUMENT_HEADERS,
    GOLD_HEADERS,
    LINK_HEADERS,
    SENTENCE_HEADERS,
    TokenRow,
    TokenTable,
    is_prediction_header,
    resolve_column,
)
from softgaz.formats.options import ReaderOptions
from softgaz.utils.errors import AmbiguousFormatError
from softgaz.utils.log import logger

MAX_DISTINCT_TAGS = 2000
MAX_UNNESTED_SHARE = 0.02  # of a nested column's entity tokens, outside the outer entities


def analyze_tag_column(rows: Sequence[TokenRow], index: int, options: ReaderOptions) -> TagColumn:
    """Interpret column `index` of `rows` as tags."""
    return TagColumn(Counter(row.cells[index] for row in rows), options.labels)


def _is_redundant(
    rows: Sequence[TokenRow], columns: Mapping[int, TagColumn], outer: int, inner: int
) -> bool:
    """Return whether column `inner` repeats column `outer`, or is nested in its entities."""
    outer_tags, inner_tags = columns[outer].tag_by_cell, columns[inner].tag_by_cell
    pairs = Counter((outer_tags[row.cells[outer]], inner_tags[row.cells[inner]]) for row in rows)
    unnested = sum(count for (a, b), count in pairs.items() if a == "O" != b)
    outer_count, inner_count = (columns[index].type_counts.total() for index in (outer, inner))
    is_nested = unnested <= MAX_UNNESTED_SHARE * inner_count and inner_count <= outer_count / 2
    return is_nested or all(a == b for a, b in pairs)


def detect_gold_column(
    table: TokenTable, rows: Sequence[TokenRow], options: ReaderOptions, excluded: int | None = None
) -> int | None:
    """Return the gold column, if any. It never holds predictions, and is never `excluded`."""
    names = table.column_names
    if options.tag_column:
        return resolve_column(table.path, "--tag-column", options.tag_column, names)
    reserved = (*SENTENCE_HEADERS, *DOCUMENT_HEADERS, *LINK_HEADERS, "id")
    indices = [
        i for i, name in enumerate(names) if not (is_prediction_header(name) or name in reserved)
    ]
    indices = [index for index in indices if index not in (table.token_column, excluded)]
    counts = {index: Counter(row.cells[index] for row in rows) for index in indices}
    columns = {
        i: TagColumn(c, options.labels) for i, c in counts.items() if len(c) <= MAX_DISTINCT_TAGS
    }
    named = [
        names.index(name) for name in GOLD_HEADERS if name in names and names.index(name) in columns
    ]
    possible = [index for index, column in columns.items() if column.holds_entities]
    likely = [
        i for i in possible if columns[i].positional or columns[i].has_common_type
    ] or possible
    all_outside = [index for index, column in columns.items() if column.is_all_outside]
    best = [i for i in likely if i in named] or [i for i in all_outside if i in named][:1] or likely
    if not best:
        return next(iter(all_outside[-1:] + named + indices[-1:]), None)
    first, *others = best
    if all(_is_redundant(rows, columns, first, other) for other in others):
        if others:
            logger.info(f"{table.path}: reading the outer entities, from column {first + 1}")
        return first
    choices = [names[index] or str(index + 1) for index in best]
    raise AmbiguousFormatError(
        f"{table.path}: columns {' and '.join(choices)} could each hold the entity tags. Choose "
        f"one, as in --tag-column {choices[0]}"
    )
