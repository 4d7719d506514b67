"""Detecting entity types that are probably misspellings of other types."""

from collections.abc import Iterable

from rapidfuzz.distance import OSA

from softgaz.corpus import Sentence, canonicalize_type, count_entity_types
from softgaz.utils.log import logger

MIN_FREQUENCY_RATIO = 5  # of the intended type to its misspelling
MAX_COMPARED_TYPES = 200


def find_type_typos(sentences: Iterable[Sentence]) -> dict[str, str]:
    """Map each suspect type to the more frequent type that was probably intended."""
    counts = count_entity_types(sentences)

    def is_typo(name: str, other: str) -> bool:
        if canonicalize_type(name) == canonicalize_type(other) and "GPE" not in (name, other):
            return (counts[name], other) < (counts[other], name)
        is_close = OSA.distance(name, other) == 1 and min(len(name), len(other)) > 1
        return (
            is_close
            and MIN_FREQUENCY_RATIO * counts[name] <= counts[other] + MIN_FREQUENCY_RATIO // 2
        )

    types = [name for name, _ in counts.most_common(MAX_COMPARED_TYPES)]
    intended = {
        name: next((t for t in types if t != name and is_typo(name, t)), "") for name in types
    }
    return {name: other for name, other in intended.items() if other}


def warn_type_typos(sentences: list[Sentence]) -> None:
    """Log a warning for each of `find_type_typos`, with its first location."""
    for name, intended in find_type_typos(sentences).items():
        matches = [(s.location, m) for s in sentences for m in s.mentions if m.type == name]
        location, mention = matches[0]
        first = (
            f", first at {location.path}:{location.line_numbers[mention.start]}" if location else ""
        )
        logger.warning(
            f"the type {name} may be a typo for {intended} ({len(matches):,} in all{first})"
        )
