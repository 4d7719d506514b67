"""Aligning character spans with tokens."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from softgaz.corpus import Mention
from softgaz.utils.log import logger


class CharSpan(NamedTuple):
    """An annotation from character `start`, counted from 0, to `end` (exclusive)."""

    start: int
    end: int
    type: str
    link: str | None = None


def align_spans(
    token_bounds: Sequence[tuple[int, int]],
    spans: Iterable[CharSpan],
    notes: Counter[str],
    segment_ids: Sequence[int] = (),
) -> list[Mention]:
    """Convert `spans` to mentions, counting in `notes` those that are widened or dropped.

    If each token's segment is in `segment_ids`, no mention crosses from one into another.
    """
    starts, ends = [start for start, _ in token_bounds], [end for _, end in token_bounds]
    mentions, is_covered = [], bytearray(len(token_bounds))
    for span in sorted(spans, key=lambda span: (span.start - span.end, span.start)):
        start, end = bisect_right(ends, span.start), bisect_left(starts, span.end)
        if start >= end or span.start >= span.end:
            notes["dropped: on no token"] += 1
        elif segment_ids and segment_ids[start] != segment_ids[end - 1]:
            notes["dropped: not within one sentence"] += 1
        elif any(is_covered[start:end]):
            notes["dropped: repeated, or overlapping a longer mention"] += 1
        else:
            notes["widened to whole tokens"] += (
                starts[start] < span.start or ends[end - 1] > span.end
            )
            is_covered[start:end] = b"\1" * (end - start)
            mentions.append(Mention(start, end, span.type, span.link))
    return sorted(mentions)


def log_notes(path: Path, notes: Counter[str]) -> None:
    """Log each positive count in `notes`."""
    for note, count in sorted((+notes).items()):
        logger.info(f"{path}: {count} {note}")
