"""Validating a token table's rows and tags, and converting them to sentences."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from softgaz.corpus import (
    MAX_CORPUS_TOKENS,
    MAX_SENTENCE_TOKENS,
    NIL,
    Mention,
    Sentence,
    SourceLocation,
    decode_tags,
)
from softgaz.formats.corpora.columns import analyze_tag_column, detect_gold_column
from softgaz.formats.corpora.token_table import (
    GOLD_HEADERS,
    LINK_HEADERS,
    TokenRow,
    TokenTable,
    make_long_sentence_error,
)
from softgaz.formats.delimited import find_column
from softgaz.formats.files import make_empty_error, make_limit_error
from softgaz.formats.options import ReaderOptions
from softgaz.utils.errors import AmbiguousFormatError, InputError
from softgaz.utils.log import logger

MIN_PREFIXED_SHARE = 0.25  # of the rows, for a column that has no O to hold tags
MAX_SINGLE_SENTENCE_TOKENS = 250  # in a file that has no sentence break at all


class CorpusRows:
    """All the rows of a `table`, by sentence."""

    def __init__(self, table: TokenTable, options: ReaderOptions) -> None:
        self.table, self.options, self.sentences, self.row_count = table, options, [], 0
        for rows in table.iter_sentences(options.split_after):
            self.sentences.append(rows)
            self.row_count += len(rows)
            if self.row_count > MAX_CORPUS_TOKENS:
                raise make_limit_error(table.path, MAX_CORPUS_TOKENS, "tokens")
        if not self.row_count:
            raise make_empty_error(table.path)
        self.valid_rows = [row for rows in self.sentences for row in rows if not row.error]
        if not self.valid_rows:
            raise table.make_broken_rows_error(list(chain(*self.sentences)), self.row_count)

    def read_tags(self, *indices: int) -> list[tuple[list[TokenRow], list[list[str]]]]:
        """Return each valid sentence's rows, and its tags from the columns at `indices`."""
        path = self.table.path
        columns = {i: analyze_tag_column(self.valid_rows, i, self.options) for i in indices}
        if any(column.needs_labels for column in columns.values()):
            raise AmbiguousFormatError(
                f"{path}: the tags are numbers. Give their names in order from 0, as in --labels "
                "O,B-PER,I-PER,B-LOC,I-LOC"
            )
        if any(column.holds_names for column in columns.values()):
            raise InputError(
                f"{path} has a different value on most rows where a corpus has its tags. If these "
                "are names with their English titles, give the file as --links."
            )
        errors = {i: by_cell for i, column in columns.items() if (by_cell := column.find_errors())}
        valid, broken = [], []
        for rows in self.sentences:
            bad_rows = [row for row in rows if row.error]
            for i, by_cell in errors.items():
                bad_tags = (row for row in rows if not row.error and row.cells[i] in by_cell)
                bad_rows += [row._replace(error=by_cell[row.cells[i]]) for row in bad_tags]
            broken += sorted(bad_rows, key=lambda row: row.line)
            if not bad_rows:
                valid.append(
                    (rows, [[columns[i].tag_by_cell[r.cells[i]] for r in rows] for i in indices])
                )
        if broken and not (self.options.drop_broken and valid):
            raise self.table.make_broken_rows_error(broken, self.row_count)
        if dropped_count := len(self.sentences) - len(valid):
            logger.warning(f"{path}: dropped {dropped_count} sentence(s) with broken rows")
        return valid


def _build_sentence(
    path: Path, rows: Sequence[TokenRow], tags: Sequence[str], link_column: int | None
) -> Sentence:
    def add_link(mention: Mention) -> Mention:
        if link_column is None or not (link := rows[mention.start].cells[link_column]):
            return mention
        return replace(mention, link=NIL if link.upper().startswith(NIL) else link)

    no_space_before = [index for index, row in enumerate(rows) if row.no_space_before]
    location = SourceLocation(path, [row.line for row in rows], no_space_before, rows[0].task_id)
    return Sentence(tuple(r.token for r in rows), tuple(map(add_link, decode_tags(tags))), location)


def read_sentences(table: TokenTable, options: ReaderOptions) -> list[Sentence]:
    """Return the sentences of `table`, with the mentions of its gold column."""
    corpus, path = CorpusRows(table, options), table.path
    if (gold_column := detect_gold_column(table, corpus.valid_rows, options)) is None:
        advice = "Predictions are never used as gold unless --tag-column names them."
        raise InputError(f"{path} has no gold tags. {advice}")
    tagged = corpus.read_tags(gold_column)
    if not (
        options.tag_column or table.is_export or table.column_names[gold_column] in GOLD_HEADERS
    ):
        column = analyze_tag_column(corpus.valid_rows, gold_column, options)
        prefixed_count = sum(r.cells[gold_column][:2] in ("B-", "I-") for r in corpus.valid_rows)
        is_prefixed = prefixed_count >= MIN_PREFIXED_SHARE * len(corpus.valid_rows)
        if not (column.holds_entities or column.is_all_outside or is_prefixed):
            raise AmbiguousFormatError(
                f"{path} does not look like a corpus: no column has tags such as O and B-PER. If "
                f"its last column does hold entity types, add --tag-column {gold_column + 1}"
            )
    link_column = find_column(table.column_names, LINK_HEADERS)
    limit = (
        MAX_SENTENCE_TOKENS if len(tagged) > 1 or table.is_export else MAX_SINGLE_SENTENCE_TOKENS
    )
    if too_long := [rows for rows, _ in tagged if len(rows) > limit]:
        tagged = [(rows, tags) for rows, tags in tagged if len(rows) <= limit]
        if not (tagged and options.drop_broken):
            advice = " Or skip this one with --drop-broken." if tagged else ""
            raise make_long_sentence_error(path, too_long[0][0].line, len(too_long[0]), advice)
        logger.warning(f"{path}: dropped {len(too_long)} sentence(s) of more than {limit:,} tokens")
    return [_build_sentence(path, rows, tags, link_column) for rows, (tags,) in tagged]
