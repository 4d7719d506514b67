"""Joining lines that were hard-wrapped at a common width."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, pairwise

import regex

from softgaz.text.segmentation import SENTENCE_END

WRAP_WIDTHS = range(35, 161)  # characters
MIN_LONG_LINE_SHARE = 0.75  # of the width
MIN_LONG_LINE_PERCENT = 70  # of a wrapped paragraph's unterminated lines
MAX_PARAGRAPH_LINES = 200  # analyzed together
TERMINATED = regex.compile(rf"(?:{SENTENCE_END.pattern})[\s\p{{Pe}}\p{{Pf}}\"']*$", regex.REVERSE)
SOFT_HYPHEN_ENDS = ("\xad\n", "\xad\r\n")
BULLET = re.compile(r"\s*(?:[-*•–—#>]+|\d{1,3}[.)])\s")


def _find_wrapped_lines(lines: Sequence[str], previous_width: int) -> tuple[set[int], int]:
    """Return the indices of a paragraph's `lines` that continue on the next, and the wrap width."""
    if max(map(len, lines)) > 4 * WRAP_WIDTHS.stop:  # too long even in decomposed form
        return set(), previous_width
    texts = [unicodedata.normalize("NFC", line.rstrip()) for line in lines]
    if (width := max(map(len, texts))) not in WRAP_WIDTHS:
        return set(), previous_width
    terminated = {i for i, text in enumerate(texts) if TERMINATED.match(text)}
    open_lines = [
        i for i in range(len(texts) - 1) if not (i in terminated or BULLET.match(texts[i + 1]))
    ]
    long_lines = [i for i in open_lines if len(texts[i]) >= MIN_LONG_LINE_SHARE * width]
    full_lines = {i for i in open_lines if len(texts[i]) + 1 + len(texts[i + 1].split()[0]) > width}
    before_lowercase = {i for i in long_lines if texts[i + 1].lstrip()[0].islower()}
    has_previous_width = 0 <= previous_width - width <= len(texts[-1].split()[0])
    has_common_width = len(full_lines) > 1 or before_lowercase or has_previous_width
    is_mostly_long = 100 * len(long_lines) >= MIN_LONG_LINE_PERCENT * (len(open_lines) - 1)
    if not (has_common_width and terminated and is_mostly_long):
        return set(), previous_width
    # Lines that no sentence terminator follows are a list of headlines.
    end = max(terminated) if len(lines) < MAX_PARAGRAPH_LINES else len(lines)
    return {i for i in full_lines | before_lowercase if i < end}, max(width, previous_width)


def unwrap_lines(lines: Iterable[str]) -> Iterator[str]:
    """Yield `lines` with the wrapped ones concatenated. Line ends stay, so offsets are kept."""
    width = 0
    for is_blank, group in groupby(lines, lambda line: not line.strip()):
        if is_blank:
            yield from group
            continue
        while paragraph := list(islice(group, MAX_PARAGRAPH_LINES)):
            wrapped, width = _find_wrapped_lines(paragraph, width)
            wrapped.update(
                i for i, line in enumerate(paragraph[:-1]) if line.endswith(SOFT_HYPHEN_ENDS)
            )
            ends = [i + 1 for i in range(len(paragraph)) if i not in wrapped]
            yield from ("".join(paragraph[start:end]) for start, end in pairwise([0, *ends]))
