"""Span precision, recall and F1, as conlleval computes them (seqeval's default mode)."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from softgaz.corpus import Mention, Sentence, Sentences, count_entity_types, decode_tags
from softgaz.storage.schema import Record
from softgaz.utils.indexing import Indices
from softgaz.utils.log import logger

ERROR_KINDS = ("missed", "spurious", "boundary", "type")

type MentionLists = Iterable[Iterable[Mention]]  # by sentence


def _compute_metrics(correct: int, predicted: int, gold: int) -> Record:
    metrics = {
        "precision": 100 * correct / max(predicted, 1),
        "recall": 100 * correct / max(gold, 1),
    }
    metrics["f1"] = 200 * correct / max(predicted + gold, 1)
    return metrics | {"correct": correct, "predicted": predicted, "gold": gold}


def count_entities(gold: MentionLists, predicted: MentionLists) -> tuple[list[str], Indices]:
    """Return the types, and the correct, predicted and gold counts: (3, sentences, types)."""
    sentence_spans = []
    for pair in zip(gold, predicted, strict=True):
        expected, actual = ({(m.type, m.start, m.end) for m in mentions} for mentions in pair)
        sentence_spans.append((expected & actual, actual, expected))
    types = sorted(
        {span[0] for span_sets in sentence_spans for spans in span_sets for span in spans}
    )
    counts = np.zeros((3, len(sentence_spans), len(types)), np.int64)
    for sentence_index, span_sets in enumerate(sentence_spans):
        for layer, spans in enumerate(span_sets):
            for entity_type, _, _ in spans:
                counts[layer, sentence_index, types.index(entity_type)] += 1
    return types, counts


def score_mentions(gold: MentionLists, predicted: MentionLists) -> Record:
    """Return scores from 0 to 100 over all types and, under the key `types`, for each type."""
    types, counts = count_entities(gold, predicted)
    by_type = {
        t: _compute_metrics(*row)
        for t, row in zip(types, counts.sum(axis=1).T.tolist(), strict=True)
    }
    return _compute_metrics(*counts.sum(axis=(1, 2)).tolist()) | {"types": by_type}


def score_tags(gold: Sentences, predicted: Sentences) -> Record:
    """Return `score_mentions` of the mentions that two lists of tag sequences encode."""
    return score_mentions(map(decode_tags, gold), map(decode_tags, predicted))


def format_scores(scores: Record) -> str:
    """Format `scores` as a plain table."""
    from tabulate import tabulate  # slow to import

    named_rows = [*scores["types"].items(), ("all", scores)]
    rows = [
        [name, row["precision"], row["recall"], row["f1"], row["gold"]] for name, row in named_rows
    ]
    return tabulate(rows, ["type", "precision", "recall", "F1", "entities"], "plain", ".2f")


class PredictionError(NamedTuple):
    """A difference between gold and predicted mentions. `kind` is one of `ERROR_KINDS`."""

    kind: str
    gold: Mention | None
    predicted: Sequence[Mention]


def iter_errors(gold: Sequence[Mention], predicted: Sequence[Mention]) -> Iterator[PredictionError]:
    """Yield an error for each unmatched gold mention, and each prediction that overlaps none."""
    for mention in gold:
        if not (overlapping := mention.find_overlapping(predicted)):
            yield PredictionError("missed", mention, ())
        elif (overlapping[0].start, overlapping[0].end) != (mention.start, mention.end):
            yield PredictionError("boundary", mention, overlapping)
        elif overlapping[0].type != mention.type:
            yield PredictionError("type", mention, overlapping)
    for mention in predicted:
        if not mention.find_overlapping(gold):
            yield PredictionError("spurious", None, [mention])


def warn_unpredicted_types(gold: Iterable[Sentence], predicted_types: Collection[str]) -> None:
    """Warn of the types in `gold` that are not among `predicted_types`."""
    if missing := ", ".join(sorted(count_entity_types(gold).keys() - set(predicted_types))):
        advice = f" To score only the others, add --types {','.join(sorted(predicted_types))}"
        logger.warning(
            f"the gold has {missing}, which no prediction has.{advice if predicted_types else ''}"
        )
