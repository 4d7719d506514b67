"""Selecting the sentences that reduce a model's uncertainty most, per token to annotate."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from softgaz.batches import Example
from softgaz.crf import CrfScorer, Posteriors, iter_scores
from softgaz.text.normalize import make_word_key, strip_lowercase_prefix

PREFERRED_LENGTHS = range(5, 61)  # tokens: shorter sentences are fragments, and longer ones costly
CHARACTER_LEVEL_LENGTH_FACTOR, MAX_CHARACTER_TOKEN_LENGTH = 3, 2
MAX_CAPITALIZED_SHARE = 0.75  # of the words of prose
NON_PROSE_WEIGHT = 1e-3
SENTENCE_OVERHEAD_TOKENS = 5
MIN_ENTROPY_NATS = 0.02
REPEAT_DISCOUNT = 0.15  # on a word's entropy, for each selected sentence that has it
MIN_DUPLICATE_JACCARD = 0.6


class SentenceUncertainty(NamedTuple):
    """The entropy of a sentence's labels, attributed to its words."""

    entropies: Mapping[str, float]
    tokens: Sequence[str]

    @property
    def weight(self) -> float:
        """The inverse of the cost of annotating it."""
        return (1 if is_prose(self.tokens) else NON_PROSE_WEIGHT) / (
            len(self.tokens) + SENTENCE_OVERHEAD_TOKENS
        )

    def compute_gain(self, covered: Mapping[str, int]) -> float:
        """Return its entropy, discounting the `covered` words."""
        return sum(
            nats * REPEAT_DISCOUNT ** covered.get(w, 0) for w, nats in self.entropies.items()
        )


def is_prose(tokens: Sequence[str]) -> bool:
    """Return whether `tokens` have a usual length, are mostly words, and are no list of names."""
    words = [token for token in tokens if token[:1].isalpha()]
    are_characters = all(len(word) <= MAX_CHARACTER_TOKEN_LENGTH for word in words)
    max_length = PREFERRED_LENGTHS.stop * (CHARACTER_LEVEL_LENGTH_FACTOR if are_characters else 1)
    has_lowercase = sum(word[0].isupper() for word in words) <= MAX_CAPITALIZED_SHARE * len(words)
    return (
        2 * len(words) > len(tokens)
        and has_lowercase
        and PREFERRED_LENGTHS.start <= len(tokens) < max_length
    )


def measure_uncertainty(
    scorer: CrfScorer, examples: Sequence[Example]
) -> list[SentenceUncertainty]:
    """Return the uncertainty of each example. Possible false negatives count as any other error."""
    results = [SentenceUncertainty({}, example.tokens) for example in examples]
    for indices, batch, scores in iter_scores(scorer, examples):
        posteriors, token_indices = (
            Posteriors(scores, batch, scorer.labels),
            np.arange(batch.token_count),
        )
        previous = np.pad(
            np.roll(posteriors.get_marginals(token_indices), 1, axis=0), ((0, 0), (0, 1))
        )
        previous[batch.starts] = np.arange(previous.shape[1]) == scorer.labels.start_index
        entropy = sum(  # by the chain rule
            (
                weights * entr(posteriors.compute_conditionals(token_indices, label)).sum(axis=1)
                for label, weights in enumerate(previous.T)
            ),
            np.zeros(len(previous)),
        )
        for index, values in zip(indices, np.split(entropy, batch.ends[:-1]), strict=True):
            tokens, by_word = examples[index].tokens, dict[str, float]()
            for position in np.flatnonzero(values > MIN_ENTROPY_NATS).tolist():
                word = strip_lowercase_prefix(make_word_key(tokens[position])).lower()
                by_word[word] = max(by_word.get(word, 0.0), float(values[position]))
            results[index] = SentenceUncertainty(by_word, tokens)
    return results


class _DuplicateIndex:
    """Finds near-duplicates by prefix filtering: they share one of each other's rarest words."""

    def __init__(self, pool: Sequence[SentenceUncertainty]) -> None:
        self.frequencies = Counter(chain.from_iterable(self._get_words(s) for s in pool))
        self.sets_by_word: dict[str, list[set[str]]] = defaultdict(list)

    @staticmethod
    def _get_words(sentence: SentenceUncertainty) -> set[str]:
        return {make_word_key(token).lower() for token in sentence.tokens}

    def add_if_distinct(self, sentence: SentenceUncertainty) -> bool:
        """Add `sentence` and return true, unless it is a near-duplicate of an added one."""
        words = self._get_words(sentence)
        prefix_length = len(words) - math.floor(MIN_DUPLICATE_JACCARD * len(words)) + 1
        rarest = sorted(words, key=lambda word: (self.frequencies[word], word))[:prefix_length]
        for other in chain.from_iterable(self.sets_by_word[word] for word in rarest):
            shared_count = len(words & other)
            if shared_count >= MIN_DUPLICATE_JACCARD * (len(words) + len(other) - shared_count):
                return False
        for word in rarest:
            self.sets_by_word[word].append(words)
        return True


def select_most_useful(pool: Sequence[SentenceUncertainty], count: int) -> list[int]:
    """Greedily select `count` indices into `pool`. Near-duplicates of selections come last."""
    covered, selected, duplicates = Counter[str](), list[int](), _DuplicateIndex(pool)
    weights = [sentence.weight for sentence in pool]
    heap = [(-s.compute_gain(covered) * weights[index], index) for index, s in enumerate(pool)]
    heapq.heapify(heap)
    while heap and len(selected) < count:
        priority, index = heapq.heappop(heap)
        if priority < math.inf:
            if (current := -pool[index].compute_gain(covered) * weights[index]) > priority:
                heapq.heappush(heap, (current, index))
                continue
            if not duplicates.add_if_distinct(pool[index]):
                heapq.heappush(heap, (math.inf, index))
                continue
        selected.append(index)
        covered.update(pool[index].entropies.keys())
    return selected
