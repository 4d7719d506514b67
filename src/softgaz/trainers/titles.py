"""Learning a language's titles from pseudo-labeled text, and removing them from people's names."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from softgaz.batches import Example
from softgaz.corpus import Mention, canonicalize_type
from softgaz.plus.word_stats import analyze_token

MIN_TITLED_NAMES = 3  # distinct ones
MIN_LOWERCASE_SHARE = 0.15  # of all a title's occurrences
MIN_OUTSIDE_SHARE = 0.35  # of its occurrences before a name, in which the teacher left it out
MIN_FULL_NAME_SHARE = 0.7  # of those occurrences, in which two more words follow
MAX_FINAL_SHARE = 0.1  # names of several words that it ends, per name that it precedes


def _list_keys(example: Example) -> list[str]:
    return [analyze_token(token).key for token in example.tokens]


def _list_people(example: Example) -> list[Mention]:
    return [mention for mention in example.mentions if canonicalize_type(mention.type) == "PER"]


def learn_titles(examples: Sequence[Example], annotated: Sequence[Example] = ()) -> set[str]:
    """Return the keys of the words that precede many names, and do not behave as given names.

    A word that starts a person's name in `annotated` is no title, by the annotators' convention.
    """
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    next_words: dict[str, set[str]] = defaultdict(set)
    for example in examples:
        keys = _list_keys(example)
        for key, token in zip(keys, example.tokens, strict=True):
            counts[key].update(total=1, lowercase=analyze_token(token).is_lowercase)
        for mention in _list_people(example):
            words = [i for i in range(mention.start, mention.end) if keys[i][:1].isalpha()]
            before = mention.start - 1 - (keys[mention.start - 1] == ".")
            words = [before, *words] if before >= 0 else words
            for position, index in enumerate(words[:-1], 1):
                next_words[keys[index]].add(keys[words[position]])
                counts[keys[index]].update(
                    before=1, outside=index < mention.start, full=len(words) - position > 1
                )
            counts[keys[mention.end - 1]].update(final=mention.end - mention.start > 1)

    def is_title(count: Counter[str]) -> bool:
        return count["final"] <= MAX_FINAL_SHARE * count["before"] and (
            count["lowercase"] >= MIN_LOWERCASE_SHARE * count["total"]
            or count["outside"] >= MIN_OUTSIDE_SHARE * count["before"]
            or count["full"] >= MIN_FULL_NAME_SHARE * count["before"]
        )

    frequent = (key for key, words in next_words.items() if len(words) >= MIN_TITLED_NAMES)
    names = {_list_keys(e)[mention.start] for e in annotated for mention in _list_people(e)}
    return {key for key in frequent if key[:1].isalpha() and is_title(counts[key])} - names


def strip_titles(example: Example, titles: Collection[str]) -> Example:
    """Return `example` with each person's name starting after its leading `titles`."""
    keys, people, mentions = _list_keys(example), _list_people(example), []
    for mention in example.mentions:
        start = mention.start
        while (
            mention in people
            and start < mention.end
            and (keys[start] in titles or keys[start] == ".")
        ):
            start += 1
        mentions += [replace(mention, start=start)] if start < mention.end else []
    return replace(example, mentions=mentions)
