"""Synthetic text for rehearsal, so that fine-tuning does not erase a model's other entity types.

A model does not store its training sentences. So the gazetteer's names, and invented ones, are
inserted among the new sentences' other words, and the frozen initial model labels the result.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, compress, count, product

import numpy as np

from softgaz.candidates import SPAN_LENGTHS
from softgaz.corpus import STANDARD_TYPES, Sentence
from softgaz.kb.aliases import AliasKind, AliasTable
from softgaz.retrieval.retriever import has_non_latin_letter

REHEARSAL_SENTENCES = 1000
NAMES_PER_SENTENCE = 2
CORRUPTION_RATES = (0.0, 0.3, 0.9)
PUNCTUATION, PUNCTUATION_SHARE = (".", ","), 0.25
INVENTED_NAME_SHARE, SINGLE_WORD_SHARE = 0.3, 0.4


def _sample_name_pools(
    aliases: AliasTable, kinds: Sequence[AliasKind], rng: np.random.Generator
) -> Iterator[list[str]]:
    """Yield a sample of the names of each standard type, for each of `kinds`."""
    rows = np.arange(len(aliases))
    row_kinds = aliases.get_kinds(rows)
    row_types = aliases.arrays["types"][aliases.get_entries(rows)]
    for kind, (index, name) in product(kinds, enumerate(aliases.type_names)):
        if name in STANDARD_TYPES and len(pool := rows[(row_kinds == kind) & (row_types == index)]):
            yield aliases.get_aliases(rng.choice(pool, REHEARSAL_SENTENCES))


def _invent_word(words: list[str], rng: np.random.Generator) -> str:
    first, second = (words[index] for index in rng.integers(len(words), size=2))
    return (first[: len(first) // 2 + 1] + second[len(second) // 2 :]).lower()


def _corrupt_context(tokens: list[str], words: list[str], rng: np.random.Generator) -> list[str]:
    """Replace a random share of `tokens`, since the new sentences may have few contexts."""
    rate = rng.choice(CORRUPTION_RATES)
    choices = (
        _invent_word(words, rng)
        if rng.random() > PUNCTUATION_SHARE
        else str(rng.choice(PUNCTUATION))
        for _ in count()
    )
    return [next(choices) if rng.random() < rate else token for token in tokens]


def _sample_name(
    pools: Sequence[list[str]], words: list[str], rng: np.random.Generator
) -> list[str]:
    if not pools or rng.random() < INVENTED_NAME_SHARE:
        return [_invent_word(words, rng).title() for _ in range(rng.integers(1, 3))]
    name = pools[int(rng.integers(len(pools)))][int(rng.integers(REHEARSAL_SENTENCES))]
    return name.replace(",", " ").split()[
        : 1 if rng.random() < SINGLE_WORD_SHARE else max(SPAN_LENGTHS)
    ]


def _remove_mentions(sentence: Sentence) -> tuple[list[str], list[int]]:
    """Return the other tokens, and the positions among them at which no mention was."""
    is_outside = [tag == "O" for tag in sentence.tags]
    tokens, positions = list(compress(sentence.tokens, is_outside)), [0, *accumulate(is_outside)]
    return tokens, sorted({*positions} - {positions[m.start] for m in sentence.mentions})


def generate_rehearsal_text(
    annotated: Sequence[Sentence], aliases: AliasTable | None, seed: int
) -> list[Sentence]:
    """Return unlabeled sentences with names, in contexts where `annotated` has no mention."""
    rng, sentences = np.random.default_rng([seed, 2]), []
    contexts = [context for context in map(_remove_mentions, annotated) if context[1]]
    if not (words := sorted({t for tokens, _ in contexts for t in tokens if t.isalpha()})):
        return []
    is_latin = 2 * sum(not has_non_latin_letter(word) for word in words) > len(words)
    kinds = [AliasKind.USER, AliasKind.TITLE, *[AliasKind.ENGLISH] * is_latin]
    pools = list(_sample_name_pools(aliases, kinds, rng)) if aliases else []
    words += sorted({word for name in chain(*pools) for word in name.split() if word.isalpha()})
    for index in rng.integers(len(contexts), size=REHEARSAL_SENTENCES):
        tokens, positions = _corrupt_context(contexts[index][0], words, rng), contexts[index][1]
        for position in sorted(rng.choice(positions, NAMES_PER_SENTENCE), reverse=True):
            tokens[position:position] = _sample_name(pools, words, rng)
        sentences.append(Sentence(tuple(tokens)))
    return sentences
