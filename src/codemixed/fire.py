"""The FIRE 2016 shared task's two files, as far as their format is known.

Both are tab-separated. The raw file has a tweet's id in field 0 and its text in field 2. An
annotation has the id in field 0, a prefixed tag in field 2 and a prefixed entity string in field
3. The prefixes' spelling and the offset fields are not known, so a prefix is whatever precedes the
first colon, and an entity is located by its text.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from softgaz.corpus import Mention, Sentence
from softgaz.formats.delimited import split_cells
from softgaz.formats.files import read_lines
from softgaz.text.normalize import make_lookup_key
from softgaz.text.segmentation import split_tokens
from softgaz.utils.errors import InputError, quote_excerpt
from softgaz.utils.log import logger


def _read_rows(path: Path, encoding: str, *field_names: str) -> Iterator[list[str]]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if any(cells := split_cells(line, "\t")):
            if len(cells) < len(field_names):
                expected = f"expected tab-separated {', '.join(field_names)}"
                raise InputError(f"{path}:{number}: {expected}: {quote_excerpt(line)}")
            yield cells


def _tokenize_field(text: str) -> list[str]:
    return [token.text for token in split_tokens(text.replace("\\n", " "))]


def _strip_prefix(field: str) -> str:
    return field.split(":", 1)[-1].strip()


def _locate_name(
    tokens: Sequence[str], name: Sequence[str], mentions: Sequence[Mention]
) -> int | None:
    """Return the first start of `name` outside `mentions`. It may be a hashtag or a handle."""
    words, target = ([make_lookup_key(t).lstrip("#@") for t in side] for side in (tokens, name))
    for start in range(len(words) if target else 0):
        end = start + len(target)
        if words[start:end] == target and not any(m.overlaps(start, end) for m in mentions):
            return start
    return None


def read_fire(tweets_path: Path, annotations_path: Path, encoding: str = "utf-8") -> list[Sentence]:
    """Return the tweets with their entities, and warn of entities that cannot be located."""
    rows = _read_rows(tweets_path, encoding, "id", "user", "text")
    if not (tweets := {cells[0]: _tokenize_field(" ".join(cells[2:])) for cells in rows}):
        raise InputError(f"{tweets_path} is empty: it holds no tweets")
    rows = _read_rows(annotations_path, encoding, "id", "user", "prefix:tag", "prefix:entity")
    names = [(c[0], _strip_prefix(c[2]), _tokenize_field(_strip_prefix(c[3]))) for c in rows]
    if not any(tweet_id in tweets for tweet_id, _, _ in names):
        raise InputError(
            f"{annotations_path} has no row with the id of a tweet in {tweets_path}. If either "
            "file went through a spreadsheet, that may have rounded the ids."
        )
    mentions: dict[str, list[Mention]] = defaultdict(list)
    for tweet_id, tag, name in sorted(names, key=lambda entry: -len(entry[2])):  # longest first
        if (
            start := _locate_name(tweets.get(tweet_id, []), name, mentions[tweet_id])
        ) is not None and tag:
            mentions[tweet_id].append(
                Mention(start, start + len(name), "_".join(tag.upper().split()))
            )
    if missing := len(names) - sum(map(len, mentions.values())):
        logger.warning(
            f"{annotations_path}: {missing} of {len(names)} entities are not in their tweets"
        )
    return [
        Sentence(tuple(tokens), tuple(sorted(mentions[i])))
        for i, tokens in tweets.items()
        if tokens
    ]
