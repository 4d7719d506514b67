"""Finding the annotations that are most likely to be wrong, by cross-validation and consistency."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from softgaz.batches import Example
from softgaz.corpus import Mention, Sentence
from softgaz.crf import LabelScheme, Model, decode_viterbi, iter_scores
from softgaz.plus.settings import PlusSettings
from softgaz.trainers.base import load_base
from softgaz.trainers.featurize import encode_examples
from softgaz.trainers.finetuning import configure_finetuning
from softgaz.trainers.stages import Stage, StageData, run_stages
from softgaz.trainers.teacher import MAX_DISTILLED_TOKENS, is_caseless, load_teacher_encoder
from softgaz.utils.indexing import Floats, factorize
from softgaz.utils.progress import iter_chunks
from softgaz.vocabulary import collect_entity_types

FOLD_COUNT = 4
FOLD_PASS_BUDGET = 4000  # sentences times epochs
MIN_FOLD_EPOCHS, MAX_FOLD_EPOCHS = 2, 10
CONSISTENCY_WEIGHT = 2.0  # of a name's other occurrences, relative to the model's log odds
CONSISTENCY_SMOOTHING = 0.5  # occurrences
MAX_COMPARED_NAME_TOKENS = 8
UNTAGGED, OTHER_SPAN = "O", "?"  # the labels of a token span that is not exactly one mention


class SuspectedLabelError(NamedTuple):
    """A proposal to replace the `given` mentions of a sentence by the `proposed` ones."""

    score: float
    sentence_index: int
    given: Sequence[Mention]
    proposed: Sequence[Mention]
    agreeing_count: int  # of other occurrences that are tagged as proposed
    margin: float  # the proposal's log odds under a model that never saw the sentence

    @property
    def span(self) -> tuple[int, int]:
        """The start and the end of all its mentions."""
        mentions = [*self.given, *self.proposed]
        return min(m.start for m in mentions), max(m.end for m in mentions)

    @property
    def kind(self) -> str:
        """One of spurious, omission, type and boundary."""
        if not (self.given and self.proposed):
            return "spurious" if self.given else "omission"
        spans = ([(m.start, m.end) for m in side] for side in (self.given, self.proposed))
        return "type" if next(spans) == next(spans) else "boundary"


class _OccurrenceIndex:
    """How each name is labeled at all its occurrences in a corpus."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.sentences, self.keys = sentences, [sentence.key for sentence in sentences]
        self.positions: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for index, key in enumerate(self.keys):
            for position, word in enumerate(key):
                self.positions[word].append((index, position))
        self.count_labels = cache(self._count_labels)

    def get_label(self, index: int, start: int, end: int) -> str:
        for m in self.sentences[index].mentions:
            if m.overlaps(start, end):
                return m.type if (m.start, m.end) == (start, end) else OTHER_SPAN
        return UNTAGGED

    def iter_occurrences(self, name: tuple[str, ...]) -> Iterator[tuple[int, int, int]]:
        rarest = min(range(len(name)), key=lambda i: len(self.positions[name[i]]))
        for index, position in self.positions[name[rarest]]:
            if (start := position - rarest) >= 0 and self.keys[index][
                start : start + len(name)
            ] == name:
                yield index, start, start + len(name)

    def _count_labels(self, name: tuple[str, ...]) -> Counter[str]:
        return Counter(self.get_label(*occurrence) for occurrence in self.iter_occurrences(name))

    def count_support(
        self, index: int, mentions: Sequence[Mention], rivals: Sequence[Mention]
    ) -> int:
        """Count other occurrences labeled as `mentions` or, if it is empty, untagged `rivals`."""

        def count_elsewhere(m: Mention, label: str) -> int:
            total = self.count_labels(self.keys[index][m.start : m.end])[label]
            return total - (self.get_label(index, m.start, m.end) == label)

        return (
            min(count_elsewhere(m, m.type) for m in mentions)
            if mentions
            else count_elsewhere(rivals[0], UNTAGGED)
        )

    def propose_mentions(self) -> dict[int, list[Mention]]:
        """Return, by sentence, the names that are labeled differently from their majority."""
        proposals, pairs = defaultdict(list), zip(self.sentences, self.keys, strict=True)
        names = dict.fromkeys(
            key[m.start : m.end] for sentence, key in pairs for m in sentence.mentions
        )
        for name in (name for name in names if len(name) <= MAX_COMPARED_NAME_TOKENS):
            counts = self.count_labels(name)
            majority = next(t for t, _ in counts.most_common() if t not in (UNTAGGED, OTHER_SPAN))
            for index, start, end in self.iter_occurrences(name):
                if (label := self.get_label(index, start, end)) != majority and counts[
                    majority
                ] >= counts[label]:
                    proposals[index].append(Mention(start, end, majority))
        return proposals


def _iter_edits(
    given: Sequence[Mention], predicted: Sequence[Mention], proposed: Sequence[Mention]
) -> Iterator[tuple[tuple[Mention, ...], tuple[Mention, ...]]]:
    """Yield pairs of the mentions to remove and the mentions to add."""
    for mention in (*predicted, *proposed):
        if mention not in given:
            yield tuple(mention.find_overlapping(given)), (mention,)
    for mention in given:
        parts = mention.find_overlapping(predicted)
        if len(parts) != 1 and all(part.find_overlapping(given) == [mention] for part in parts):
            yield (mention,), tuple(parts)


def _score_path(scores: Floats, mentions: Sequence[Mention], labels: LabelScheme) -> float:
    path = np.array(labels.encode(mentions, len(scores)))
    return float(scores[np.arange(len(path)), path, np.append(labels.start_index, path[:-1])].sum())


def _iter_sentence_errors(
    index: int,
    scores: Floats,
    predicted: Sequence[Mention],
    proposed: Sequence[Mention],
    labels: LabelScheme,
    occurrences: _OccurrenceIndex,
) -> Iterator[SuspectedLabelError]:
    """Of overlapping edits in the sentence at `index`, only the best is yielded."""
    given = [Mention(m.start, m.end, m.type) for m in occurrences.sentences[index].mentions]
    errors, given_score, covered = [], _score_path(scores, given, labels), set[int]()
    for removed, added in dict.fromkeys(_iter_edits(given, predicted, proposed)):
        margin = (
            _score_path(scores, [*(m for m in given if m not in removed), *added], labels)
            - given_score
        )
        agreeing = occurrences.count_support(index, added, removed)
        opposing = occurrences.count_support(index, removed, added)
        odds = (agreeing + CONSISTENCY_SMOOTHING) / (opposing + CONSISTENCY_SMOOTHING)
        score = margin + CONSISTENCY_WEIGHT * math.log(odds)
        errors.append(SuspectedLabelError(score, index, removed, added, agreeing, margin))
    for error in sorted(errors, key=lambda error: -error.score):
        if error.score > 0 and covered.isdisjoint(positions := range(*error.span)):
            covered.update(positions)
            yield error


def _add_teacher(examples: Sequence[Example]) -> tuple[Sequence[Example], Model]:
    """Return `examples`, with vectors if they have no capitals, and the base that suits them."""
    tokens = [example.tokens for example in examples]
    if (
        sum(map(len, tokens)) <= MAX_DISTILLED_TOKENS
        and is_caseless(tokens)
        and (encoder := load_teacher_encoder(tokens))
    ):
        return encode_examples(encoder, None, examples)[0], load_base(encoder.record).model
    return examples, load_base().model


def find_label_errors(
    sentences: Sequence[Sentence],
    examples: Sequence[Example],
    columns: Sequence[str],
    *,
    use_teacher: bool = True,
) -> list[SuspectedLabelError]:
    """Return the suspected errors, best first. Each sentence is scored by a model of the others."""
    occurrences, errors = _OccurrenceIndex(sentences), list[SuspectedLabelError]()
    proposals, folds = occurrences.propose_mentions(), factorize(occurrences.keys)[1] % FOLD_COUNT
    types = collect_entity_types(sentences)
    examples, base = _add_teacher(examples) if use_teacher else (examples, load_base().model)
    for (fold,) in iter_chunks(np.unique(folds).tolist(), 1, "cross-validating"):
        held_out = np.flatnonzero(folds == fold).tolist()
        training = list(compress(examples, folds != fold))
        epochs = min(
            max(FOLD_PASS_BUDGET // max(len(training), 1), MIN_FOLD_EPOCHS), MAX_FOLD_EPOCHS
        )
        settings = configure_finetuning(
            PlusSettings(epochs=epochs, false_negative_cost=1.0), len(training)
        )
        model, _ = run_stages(
            [Stage(settings, StageData(training, (), columns, types=types))], base
        )
        for positions, batch, scores in iter_scores(model, [examples[index] for index in held_out]):
            predictions = model.labels.decode(decode_viterbi(scores, batch, model.labels), batch)
            for position, rows, predicted in zip(
                positions, np.split(scores.sum_terms(), batch.ends[:-1]), predictions, strict=True
            ):
                proposed = proposals.get(index := held_out[position], ())
                errors += _iter_sentence_errors(
                    index, rows, predicted, proposed, model.labels, occurrences
                )
    return sorted(errors, key=lambda error: (-error.score, error.sentence_index))
