"""Raw text for training: selecting its sentences, and labeling them with a teacher."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise

from softgaz.corpus import Sentence, Sentences, decode_tags
from softgaz.text.normalize import make_dedup_key
from softgaz.text.passages import Passage
from softgaz.utils.log import logger
from softgaz.utils.progress import iter_chunks

MAX_RAW_TOKENS = 2_000_000
MIN_RAW_SENTENCE_TOKENS, MAX_RAW_SENTENCE_TOKENS = 3, 100
TEACHER_BATCH_SENTENCES = 1000


def _split_long_sentence(tokens: list[str]) -> Iterator[list[str]]:
    part_count = math.ceil(len(tokens) / MAX_RAW_SENTENCE_TOKENS)
    bounds = (len(tokens) * index // part_count for index in range(part_count + 1))
    return (tokens[start:end] for start, end in pairwise(bounds))


def select_raw_sentences(
    passages: Iterable[Passage], annotated: Iterable[Sentence]
) -> list[list[str]]:
    """Return the distinct sentences of `passages` that are not `annotated`, so dev stays unseen.

    A long sentence, as in a transcript without punctuation, is split into equal parts.
    """
    annotated_keys, seen_keys = {make_dedup_key(s.tokens) for s in annotated}, set[str]()
    selected, token_count, skipped = list[list[str]](), 0, Counter[str]()
    for sentence in chain.from_iterable(passage.sentences for passage in passages):
        tokens = [sys.intern(token.text) for token in sentence]
        if len(tokens) < MIN_RAW_SENTENCE_TOKENS:
            skipped[f"of under {MIN_RAW_SENTENCE_TOKENS} tokens"] += 1
        elif (key := make_dedup_key(tokens)) in annotated_keys or key in seen_keys:
            skipped["annotated" if key in annotated_keys else "repeated"] += 1
        else:
            seen_keys.add(key)
            selected += _split_long_sentence(tokens)
            if (token_count := token_count + len(tokens)) >= MAX_RAW_TOKENS:
                logger.info(f"reading only the first {MAX_RAW_TOKENS:,} tokens of the raw text")
                break
    counts = ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())
    logger.info(f"raw text: {token_count:,} tokens" + (counts and f"; skipped sentences: {counts}"))
    return selected


def sample_evenly_spaced[T](items: Sequence[T], max_count: int) -> list[T]:
    """Return at most `max_count` of `items`, at evenly spaced indices."""
    count = min(len(items), max_count)
    return [items[index * len(items) // count] for index in range(count)]


def label_with_teacher(
    tag: Callable[[Sentences], list[list[str]]], sentences: Sentences
) -> list[Sentence]:
    """Return `sentences` with the mentions that the function `tag` finds."""
    chunks = iter_chunks(sentences, TEACHER_BATCH_SENTENCES, "the teacher is tagging")
    pairs = (pair for chunk in chunks for pair in zip(chunk, tag(chunk), strict=True))
    return [Sentence(tuple(tokens), decode_tags(tags)) for tokens, tags in pairs]
