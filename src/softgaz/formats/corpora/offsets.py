"""Detecting the unit of an export's span offsets, and converting them to characters."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, combinations
from typing import NamedTuple

import regex

from softgaz.corpus import OUTSIDE_TAGS, PREFIXED_TAG
from softgaz.formats.corpora.alignment import CharSpan
from softgaz.formats.corpora.span_exports import AnnotatedText, SpanExport
from softgaz.formats.options import OFFSET_UNITS
from softgaz.text.segmentation import UNSPACED_SCRIPT
from softgaz.text.tokens import Token
from softgaz.utils.errors import AmbiguousFormatError, quote_excerpt

# How some tools count differently from Python: an emoji is two in JavaScript, and CRLF may be one.
LENGTH_ADJUSTMENTS = {"[\U00010000-\U0010ffff]": 1, "\r(?=\n)": -1}
TWO_LETTERS = regex.compile(rf"(?:(?!{UNSPACED_SCRIPT.pattern})[\p{{L}}\p{{M}}\p{{N}}]){{2}}")
MAX_ANALYZED_TEXTS = 2000
ERROR_TOLERANCE_RATIO = 5  # up to one span in this many may look wrong


class OffsetErrorCounts(NamedTuple):
    """Counts of suspicious spans, most serious first."""

    invalid: int  # outside the text, or different from the text that the tool repeats
    misplaced: int  # where no annotator would put one
    inside_word: int  # with a boundary inside a word, which a clitic would explain
    padded: int  # with a space or punctuation at a boundary


def locate_tool_tokens(text: AnnotatedText) -> list[Token]:
    """Return the tool's tokens with their offsets, or none if one is not in the text."""
    tokens, position = [], 0
    for token in text.tokens:
        word = token.get("text") if isinstance(token, dict) else token
        if not isinstance(word, str) or (start := text.text.find(word, position)) < 0:
            return []
        tokens.append(Token(word, start))
        position = start + len(word)
    return tokens


def _iter_conversions(annotated: AnnotatedText, unit: str) -> Iterator[list[CharSpan]]:
    """Yield the spans in characters, under each way in which tools count `unit`."""
    spans, text, end_shift = annotated.spans or (), annotated.text, int(unit.endswith("inclusive"))
    if unit.startswith("tokens"):
        tokens = locate_tool_tokens(annotated) or [
            Token(m[0], m.start()) for m in re.finditer(r"\S+", text)
        ]
        yield [
            s._replace(start=tokens[s.start].start, end=tokens[s.end + end_shift - 1].end)
            if 0 <= s.start < s.end + end_shift <= len(tokens)
            else s._replace(start=-1)
            for s in spans
        ]
        return
    if unit == "bytes":
        adjustments = [{i: len(char.encode(errors="replace")) - 1 for i, char in enumerate(text)}]
    else:
        yield [span._replace(end=span.end + end_shift) for span in spans]
        found = (
            {m.start(): n for m in re.finditer(p, text)} for p, n in LENGTH_ADJUSTMENTS.items()
        )
        adjustments = list(filter(None, found))
        adjustments = [a | b for a, b in combinations(adjustments, 2)] + adjustments
    for adjustment in adjustments:
        offsets = list(accumulate((1 + adjustment.get(i, 0) for i in range(len(text))), initial=0))
        convert = partial(bisect_left, offsets)
        yield [s._replace(start=convert(s.start), end=convert(s.end + end_shift)) for s in spans]


def _count_offset_errors(annotated: AnnotatedText, spans: Sequence[CharSpan]) -> OffsetErrorCounts:
    invalid = misplaced = inside_word = padded = 0
    for (start, end, *_), quote in zip(spans, annotated.quotes, strict=True):
        text = annotated.text[start:end]
        matches_quote = quote is None or quote.replace("\\n", "\n").split() == text.split()
        if not (0 <= start <= end <= len(annotated.text) and matches_quote):
            invalid += 1
        elif quote is None:
            inside = [
                i > 0 and bool(TWO_LETTERS.match(annotated.text, i - 1)) for i in (start, end)
            ]
            has_space = text != text.strip()
            is_fragment = not any(map(str.isalnum, text)) or (inside[0] and text[:1].islower())
            misplaced += is_fragment or sum(inside) + has_space > 1 or "\n" in text.strip()
            inside_word += any(inside)
            padded += has_space or text[-1:] in ".,"
    return OffsetErrorCounts(invalid, misplaced, inside_word, padded)


def _convert_best(text: AnnotatedText, unit: str) -> tuple[OffsetErrorCounts, list[CharSpan]]:
    conversions = _iter_conversions(text, text.offset_unit or unit)
    return min(((_count_offset_errors(text, s), s) for s in conversions), key=lambda pair: pair[0])


def _sum_errors(texts: Sequence[AnnotatedText], unit: str) -> OffsetErrorCounts:
    return OffsetErrorCounts(
        *map(sum, zip(*(_convert_best(t, unit)[0] for t in texts), strict=True))
    )


def _check_character_offsets(export: SpanExport) -> None:
    """Many boundaries inside words mean another unit or clitics. A unit that fits tells which."""
    if not (texts := [text for text in export.texts if text.spans][:MAX_ANALYZED_TEXTS]):
        return
    span_count, errors = sum(len(t.spans or ()) for t in texts), _sum_errors(texts, "characters")
    if ERROR_TOLERANCE_RATIO * sum(errors[:3]) <= span_count:
        return
    error_counts = {unit: sum(_sum_errors(texts, unit)[:3]) for unit in OFFSET_UNITS[1:]}
    unit = min(error_counts, key=error_counts.__getitem__)
    if ERROR_TOLERANCE_RATIO * error_counts[unit] <= sum(errors[:3]):
        advice = f"They fit with --offsets {unit}"
    elif ERROR_TOLERANCE_RATIO * errors.misplaced > span_count:
        advice = "The text may have been changed since it was annotated. Export it again"
    else:
        return
    worst = max(texts, key=lambda text: _convert_best(text, "characters")[0])
    examples = ", ".join(
        quote_excerpt(worst.text[s.start : s.end], 30) for s in (worst.spans or ())[:3]
    )
    raise AmbiguousFormatError(
        f"{export.path}:{worst.line}: the offsets do not seem to count characters, since many "
        f"spans start or end inside words, such as {examples}. {advice}. If the spans are "
        "correct, add --offsets characters"
    )


def _trim_span(span: CharSpan, text: str) -> CharSpan:
    start = span.end - len((content := text[span.start : span.end]).lstrip())
    return span._replace(start=start, end=start + len(content.strip()))


def _merge_word_spans(spans: Iterable[CharSpan], text: str) -> list[CharSpan]:
    """Some annotators label word by word, with B-PER, I-PER and O."""
    merged: list[CharSpan] = []
    for span in sorted(span for span in spans if span.type.upper() not in OUTSIDE_TAGS):
        if match := PREFIXED_TAG.fullmatch(span.type):
            span = span._replace(type=match[2])
            continues = merged and merged[-1].type == span.type and match[1].upper() in "IELM"
            if continues and not text[merged[-1].end : span.start].strip():
                span = span._replace(start=merged.pop().start)
        merged.append(span)
    return merged


def convert_offsets(export: SpanExport, unit: str) -> None:
    """Convert the spans of `export` from `unit`. If that is empty, they must be in characters."""
    if not unit:
        _check_character_offsets(export)
    for text in (text for text in export.texts if text.spans):
        errors, spans = _convert_best(text, unit or "characters")
        text.spans = _merge_word_spans((_trim_span(span, text.text) for span in spans), text.text)
        if errors.invalid or (not unit and errors.misplaced > max(1, len(spans) / 2)):
            text.error = "a span's offsets do not fit its text"
