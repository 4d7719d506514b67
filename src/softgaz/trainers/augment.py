"""Data augmentation for each epoch: mention replacement and lowercasing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from softgaz.batches import Example, RowView
from softgaz.corpus import Mention, flatten_tokens


def _slice_example(example: Example, start: int, end: int) -> Example:
    vectors = example.vectors and RowView(
        example.vectors.matrix, example.vectors.indices[start:end]
    )
    return Example(example.tokens[start:end], example.features[start:end], (), vectors)


def _concatenate_examples(parts: Sequence[Example], mentions: Sequence[Mention]) -> Example:
    views = [part.vectors for part in parts if part.vectors]
    tokens = flatten_tokens([p.tokens for p in parts])
    features = np.concatenate([p.features for p in parts])
    return Example(tokens, features, mentions, RowView.concatenate(views) if views else None)


def swap_mentions(
    examples: Sequence[Example], rate: float, rng: np.random.Generator
) -> list[Example]:
    """Replace each mention with probability `rate` by another of its type, with its features."""
    by_type, results = defaultdict(list), []
    for example in examples:
        for mention in example.mentions:
            by_type[mention.type].append((example, mention.start, mention.end))
    for example in examples:
        parts, mentions, position, shift = [], [], 0, 0
        for mention in example.mentions:
            start, choices = mention.start + shift, by_type[mention.type]
            if rng.random() < rate:
                parts.append(_slice_example(example, position, mention.start))
                parts.append(_slice_example(*choices[rng.integers(len(choices))]))
                position = mention.end
                shift += len(parts[-1].tokens) - (mention.end - mention.start)
            mentions.append(Mention(start, mention.end + shift, mention.type))
        if parts:
            rest = _slice_example(example, position, len(example.tokens))
            example = _concatenate_examples([*parts, rest], mentions)
        results.append(example)
    return results


def lowercase_examples(
    examples: Sequence[Example], rate: float, rng: np.random.Generator
) -> list[Example]:
    """Lowercase each example with probability `rate`. The gazetteer's features ignore case."""
    return [
        replace(e, tokens=list(map(str.lower, e.tokens))) if rng.random() < rate else e
        for e in examples
    ]
