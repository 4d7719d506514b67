"""Files with a gold and a predicted tag for each token."""

from pathlib import Path

from softgaz.corpus import MAX_CORPUS_TOKENS, Sentence, decode_tags
from softgaz.formats.corpora.columns import analyze_tag_column, detect_gold_column
from softgaz.formats.corpora.reader import open_token_table
from softgaz.formats.corpora.token_table import is_prediction_header
from softgaz.formats.corpora.validation import CorpusRows
from softgaz.formats.files import check_row_count
from softgaz.formats.options import ReaderOptions
from softgaz.utils.errors import InputError


def read_predictions(
    path: Path, options: ReaderOptions | None = None
) -> tuple[list[Sentence], list[Sentence]]:
    """Return the gold and the predicted sentences. Predictions are last, unless a header says."""
    check_row_count(path, MAX_CORPUS_TOKENS, "tokens")
    corpus = CorpusRows(open_token_table(path, options := options or ReaderOptions()), options)
    names, rows = corpus.table.column_names, corpus.valid_rows
    predicted_index = max(range(len(names)), key=lambda i: (is_prediction_header(names[i]), i))
    gold_index = detect_gold_column(corpus.table, rows, options, predicted_index)
    if gold_index is not None and not options.tag_column:
        gold, predicted = (
            analyze_tag_column(rows, i, options) for i in (gold_index, predicted_index)
        )
        shares_types = gold.type_counts.keys() & predicted.type_counts.keys()
        if not (gold.holds_entities or gold.is_all_outside or gold.needs_labels or shares_types):
            gold_index = None
    if gold_index is None or gold_index == predicted_index:
        raise InputError(
            f"{path} has only one column of tags, so it holds no predictions or no gold. Expected "
            "a token, a gold tag and a predicted tag, as `softgaz tag` writes them for a corpus."
        )
    sides: tuple[list[Sentence], list[Sentence]] = [], []
    for sentence_rows, tag_lists in corpus.read_tags(gold_index, predicted_index):
        for side, tags in zip(sides, tag_lists, strict=True):
            side.append(Sentence(tuple(row.token for row in sentence_rows), decode_tags(tags)))
    return sides
