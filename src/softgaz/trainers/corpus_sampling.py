"""Sampling auxiliary corpora in proportion to their similarity to the target language."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from softgaz.corpus import Sentence, Sentences, flatten_tokens
from softgaz.text.normalize import romanize

AUXILIARY_TOKEN_BUDGET = 500_000
UNIFORM_BUDGET_SHARE = 0.4  # divided equally among the corpora
SIMILARITY_FLOOR, SIMILARITY_EXPONENT = 0.01, 4
PROFILE_SENTENCES, PROFILE_NGRAM_SIZE = 1000, 4


def _build_profile(sentences: Sentences) -> dict[str, float]:
    """Return a unit vector over the n-grams of the lowercase words, which are seldom names."""
    tokens = flatten_tokens(sentences[:: len(sentences) // PROFILE_SENTENCES + 1])
    ngram_counts, n = Counter[str](), PROFILE_NGRAM_SIZE
    for word, count in Counter(t for t in tokens if t.isalpha() and t == t.lower()).items():
        marked = f"<{romanize(word)}>"
        ngram_counts.update({marked[i : i + n]: count for i in range(len(marked) - n + 1)})
    total = ngram_counts.total()
    return {ngram: (count / total) ** 0.5 for ngram, count in ngram_counts.items()}


def sample_auxiliary_corpora(
    corpora: Sequence[Sequence[Sentence]], target_text: Sentences, seed: int
) -> list[list[Sentence]]:
    """Fit `corpora` into the token budget, favoring those that resemble `target_text`."""
    target, rng = _build_profile(target_text), np.random.default_rng(seed)
    profiles = (_build_profile([sentence.tokens for sentence in corpus]) for corpus in corpora)
    similarities = np.array([sum(v * target.get(k, 0) for k, v in p.items()) for p in profiles])
    weights = (similarities + SIMILARITY_FLOOR) ** SIMILARITY_EXPONENT
    weights = (
        UNIFORM_BUDGET_SHARE / len(corpora) + (1 - UNIFORM_BUDGET_SHARE) * weights / weights.sum()
    )
    sizes = np.array([sum(len(sentence.tokens) for sentence in corpus) for corpus in corpora])
    samples, budget = [list[Sentence]() for _ in corpora], float(AUXILIARY_TOKEN_BUDGET)
    order = np.argsort(sizes / weights).tolist()  # a small corpus leaves its surplus to the others
    for position, index in enumerate(order):
        token_count = min(sizes[index], budget * weights[index] / weights[order[position:]].sum())
        count = max(1, round(len(corpus := corpora[index]) * token_count / sizes[index]))
        samples[index] = [corpus[i] for i in rng.permutation(len(corpus))[:count].tolist()]
        budget -= token_count
    return samples
