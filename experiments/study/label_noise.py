"""Injecting label errors into annotated sentences, and counting those that `check` detects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from softgaz.annotation.label_errors import find_label_errors
from softgaz.batches import Example
from softgaz.corpus import STANDARD_TYPES, Mention, Sentence
from softgaz.storage.schema import Record

INJECTED_ERROR_KINDS = ("type", "boundary", "omission")
SENTENCES_PER_ERROR = 20
REVIEWED_SENTENCE_DIVISOR = 10


def _inject_error(example: Example, kind: str, rng: np.random.Generator) -> list[Mention] | None:
    """Return the mentions of `example` with one error of `kind`, or None if none is possible."""
    others = list(example.mentions)
    mention = others.pop(rng.integers(len(others)))
    if kind == "omission":
        return others
    options = [replace(mention, type=name) for name in STANDARD_TYPES if name != mention.type]
    if kind == "boundary":
        shifts = ((-1, 0), (1, 0), (0, -1), (0, 1))
        options = [
            Mention(start, end, mention.type)
            for start, end in (
                (mention.start + left, mention.end + right) for left, right in shifts
            )
            if 0 <= start < end <= len(example.tokens)
            and not any(other.overlaps(start, end) for other in others)
        ]
    return sorted([*others, options[rng.integers(len(options))]]) if options else None


def count_detected_errors(examples: Sequence[Example], columns: Sequence[str], seed: int) -> Record:
    """Return, by kind, the errors in the top-ranked tenth of the sentences, and all injected."""
    rng, noisy, injected = np.random.default_rng(seed), list(examples), dict[int, str]()
    for index in rng.permutation([i for i, e in enumerate(examples) if e.mentions]).tolist():
        kind = INJECTED_ERROR_KINDS[len(injected) % len(INJECTED_ERROR_KINDS)]
        if (
            len(injected) < len(examples) // SENTENCES_PER_ERROR
            and (mentions := _inject_error(examples[index], kind, rng)) is not None
        ):
            noisy[index], injected[index] = replace(examples[index], mentions=mentions), kind
    sentences = [Sentence(tuple(example.tokens), tuple(example.mentions)) for example in noisy]
    ranking = dict.fromkeys(e.sentence_index for e in find_label_errors(sentences, noisy, columns))
    reviewed = islice(ranking, len(examples) // REVIEWED_SENTENCE_DIVISOR)
    detected, totals = Counter(map(injected.get, reviewed)), Counter(injected.values())
    return {kind: [detected[kind], totals[kind]] for kind in INJECTED_ERROR_KINDS}
