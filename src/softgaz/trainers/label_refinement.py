"""Making a teacher's labels of each name consistent over a corpus."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from softgaz.batches import Example
from softgaz.corpus import Mention
from softgaz.plus.word_stats import analyze_token

MAX_PROPAGATED_TOKENS = 4
MIN_MAJORITY_SHARE = 0.6  # of a name's mentions, for their type to replace the others'
# Of a name's occurrences that are labeled: to keep those, and to label the others too.
MIN_KEPT_SHARE, MIN_PROPAGATED_SHARE = 0.25, 0.3

type Name = tuple[str, ...]


def _iter_unlabeled(
    example: Example, keys: Name, names: Mapping[Name, object], first_keys: set[str]
) -> Iterator[tuple[int, int]]:
    """Yield the spans of `names` that overlap no mention, longest first."""
    starts = [index for index, key in enumerate(keys) if key in first_keys]
    for length in range(MAX_PROPAGATED_TOKENS, 0, -1):
        for start, end in ((start, start + length) for start in starts):
            is_name = end <= len(keys) and keys[start:end] in names
            if is_name and not any(m.overlaps(start, end) for m in example.mentions):
                yield start, end


def harmonize_labels(examples: Sequence[Example]) -> list[Example]:
    """Give each name its majority type, and label it nearly everywhere or nowhere."""
    all_keys = [tuple(analyze_token(token).key for token in e.tokens) for e in examples]
    types: dict[Name, Counter[str]] = defaultdict(Counter)
    for example, keys in zip(examples, all_keys, strict=True):
        for mention in example.mentions:
            types[keys[mention.start : mention.end]][mention.type] += 1
    first_keys = {name[0] for name in types}
    unlabeled = [
        list(_iter_unlabeled(example, keys, types, first_keys))
        for example, keys in zip(examples, all_keys, strict=True)
    ]
    unlabeled_counts = Counter(
        keys[start:end]
        for keys, spans in zip(all_keys, unlabeled, strict=True)
        for start, end in spans
    )
    shares = {n: c.total() / (c.total() + unlabeled_counts[n]) for n, c in types.items()}

    def harmonize(example: Example, keys: Name, spans: list[tuple[int, int]]) -> Example:
        mentions = []
        for mention in example.mentions:
            counts = types[name := keys[mention.start : mention.end]]
            majority, count = counts.most_common(1)[0]
            if shares[name] >= MIN_KEPT_SHARE:
                has_majority = count >= MIN_MAJORITY_SHARE * counts.total()
                mentions.append(replace(mention, type=majority) if has_majority else mention)
        for start, end in spans:
            if (
                shares[name := keys[start:end]] >= MIN_PROPAGATED_SHARE
                and not analyze_token(example.tokens[start]).is_lowercase
                and not any(mention.overlaps(start, end) for mention in mentions)
            ):
                mentions.append(Mention(start, end, types[name].most_common(1)[0][0]))
        return replace(example, mentions=sorted(mentions))

    return list(map(harmonize, examples, all_keys, unlabeled, strict=True))
