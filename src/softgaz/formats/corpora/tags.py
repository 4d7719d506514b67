"""Normalizing the many spellings of tags to O, B-PER and the like, or to a bare type."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import regex

from softgaz.corpus import BARE_TAG, OUTSIDE_TAGS, PREFIXED_TAG, TYPE_ALIASES

SUFFIXED_TAG = re.compile(r"(\S.*)[-_]([BIESLUM])")
UNSEPARATED_TAG = re.compile(r"([BIES])(\w{2,})")
TYPE_NAME = regex.compile(r"\w[\w .:/&'+()$-]*")
NUMERIC_TAG = re.compile(r"-?\d+(?:\.0)?")
NULL_TYPES = {"NULL", "NONE", "NAN", "UNDEFINED"}
OUTSIDE_PLACEHOLDERS = ("0", "_", "-", "*", "OUT", "NONE")  # in a column that has no O
DEFAULT_TYPE = "ENTITY"  # in a corpus whose tags have no type
COMMON_TYPES = {*TYPE_ALIASES, "MISC", "DATE"}
CHUNK_TYPES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "NC", "VC", "PC"}
MIN_TOKENS_TO_DETECT_TRUNCATION = 50  # of a type, beside which a shorter singleton is an error
MIN_BARE_TYPE_LENGTH = 3  # in a column whose other tags have prefixes
MIN_NAME_COLUMN_ROWS = 20
NEARLY_ALL = 0.9  # of a column's cells


def is_tag(cell: str) -> bool:
    """Return whether `cell` looks like a tag, without its context."""
    cell = cell.upper()
    return cell in OUTSIDE_TAGS or bool(
        PREFIXED_TAG.fullmatch(cell) or SUFFIXED_TAG.fullmatch(cell)
    )


def _parse_positional_tags(tags: Collection[str]) -> dict[str, tuple[str, str]]:
    """Return the prefix and the type of `tags`, under the one scheme that fits the most."""
    prefixed = {tag: (m[1], m[2]) for tag in tags if (m := PREFIXED_TAG.fullmatch(tag))}
    suffixed = {tag: (m[2], m[1]) for tag in tags if (m := SUFFIXED_TAG.fullmatch(tag))}
    if prefixed or suffixed:
        return max(prefixed, suffixed, key=len)
    words = [tag for tag in tags if tag not in OUTSIDE_PLACEHOLDERS]
    if set(words) <= set("BIESLUM"):
        return {tag: (tag, DEFAULT_TYPE) for tag in words}
    unseparated = {tag: (m[1], m[2]) for tag in words if (m := UNSEPARATED_TAG.fullmatch(tag))}
    types = [name for _, name in unseparated.values()]
    is_scheme = len(set(types)) < len(types) or COMMON_TYPES.intersection(types)
    return unseparated if is_scheme and 2 * len(unseparated) > len(words) else {}


def _normalize_cell(cell: str, labels: Sequence[str]) -> str:
    if (number := cell.removesuffix(".0")).isdecimal() and int(number) < len(labels):
        cell = labels[int(number)]
    return " ".join(unicodedata.normalize("NFC", cell.upper()).split())


def _is_valid_type(name: str) -> bool:
    has_second_tag = any(map(is_tag, name.split()[1:]))
    return name not in NULL_TYPES and bool(TYPE_NAME.fullmatch(name)) and not has_second_tag


class TagColumn:
    """Interprets the counted `cells` of one column as tags. `labels` names numeric tags."""

    def __init__(self, cells: Counter[str], labels: Sequence[str] = ()) -> None:
        number_count = sum(count for cell, count in cells.items() if NUMERIC_TAG.fullmatch(cell))
        is_zero_as_outside = not labels and cells.keys() == {"0"}
        is_numeric = number_count >= NEARLY_ALL * cells.total() and not is_zero_as_outside
        self.labels, self.needs_labels = labels if is_numeric else (), is_numeric and not labels
        self.normalized = {cell: _normalize_cell(cell, self.labels) for cell in cells}
        self.counts: Counter[str] = Counter()
        for cell, tag in self.normalized.items():
            self.counts[tag] += cells[cell]
        parsed = _parse_positional_tags([tag for tag in self.counts if tag not in OUTSIDE_TAGS])
        self.positional = {
            tag: parts for tag, parts in parsed.items() if parts[1] != "O"
        }  # not I-O
        self.outside = (OUTSIDE_TAGS & self.counts.keys()) | (
            parsed.keys() - self.positional.keys()
        )
        if parsed and not self.outside:
            self.outside = {max(OUTSIDE_PLACEHOLDERS, key=self.counts.__getitem__)}
        others = self.counts.keys() - self.outside - self.positional.keys()
        self.bare = {tag for tag in others if BARE_TAG.fullmatch(tag.replace(" ", "_"))}
        self.type_counts: Counter[str] = Counter()
        for tag in (*self.positional, *self.bare):
            self.type_counts[self._get_type(tag)] += self.counts[tag]
        self.total, self.outside_count = self.counts.total(), self._count_tags(self.outside)
        self.is_mostly_positional = self._count_tags(self.positional) >= self._count_tags(self.bare)
        self.tag_by_cell = {cell: self._standardize(tag) for cell, tag in self.normalized.items()}

    def _get_type(self, tag: str) -> str:
        return self.positional[tag][1] if tag in self.positional else tag

    def _count_tags(self, tags: Iterable[str]) -> int:
        return sum(self.counts[tag] for tag in tags)

    def _standardize(self, tag: str) -> str:
        return "O" if tag in self.outside else "-".join(self.positional.get(tag, [tag]))

    @cached_property
    def _truncated_types(self) -> set[str]:
        return {
            t[:-1]
            for t, count in self.type_counts.items()
            if count >= MIN_TOKENS_TO_DETECT_TRUNCATION
        }

    def _find_error(self, tag: str) -> str:
        if tag in self.outside:
            return ""
        if self.labels and NUMERIC_TAG.fullmatch(tag):
            return f"--labels names only the numbers 0 to {len(self.labels) - 1}"
        if (name := self._get_type(tag)) not in self.type_counts or not _is_valid_type(name):
            return "not a tag such as O, B-PER or PER" if tag else "no tag"
        if tag in self.bare and self.is_mostly_positional:
            is_always_bare = (
                self.type_counts[tag] == self.counts[tag] and tag[1:] not in self.type_counts
            )
            if not (is_always_bare and self.counts[tag] > 1 and len(tag) >= MIN_BARE_TYPE_LENGTH):
                return "the tag lacks the B- or I- that the file's other tags have"
        is_truncated = self.type_counts[name] == 1 and name in self._truncated_types
        return "the tag's type is truncated" if is_truncated else ""

    def find_errors(self) -> dict[str, str]:
        """Return the error of each invalid cell. Some are invalid only beside the others."""
        return {
            cell: error for cell, tag in self.normalized.items() if (error := self._find_error(tag))
        }

    @property
    def has_common_type(self) -> bool:
        """Whether any type is one of `COMMON_TYPES`."""
        return not COMMON_TYPES.isdisjoint(self.type_counts)

    @property
    def is_all_outside(self) -> bool:
        """Whether the column is mostly O, and has no entity."""
        return 2 * self.outside_count > self.total and not self.type_counts

    @property
    def holds_names(self) -> bool:
        """Whether most cells are distinct, as in a file of name pairs."""
        return 2 * len(self.counts) > self.total >= MIN_NAME_COLUMN_ROWS and "O" not in self.counts

    @property
    def holds_entities(self) -> bool:
        """Whether the cells are entity tags, and not words, parts of speech or chunk tags."""
        types = self.type_counts
        if 2 * sum(types[name] for name in CHUNK_TYPES) > types.total():
            return False
        if (
            self.positional
            and 2 * (self._count_tags(self.positional) + self.outside_count) > self.total
        ):
            return True
        is_mostly_common = 2 * sum(types[name] for name in COMMON_TYPES) > types.total()
        has_many_outside = 4 * self.outside_count > self.total and "O" in self.outside
        return bool(types) and (is_mostly_common or has_many_outside)

    @property
    def is_unmistakable(self) -> bool:
        """Whether the cells cannot be the last words of prose, as `M-PESA` or `EU` can."""
        has_o = "O" in self.tag_by_cell
        if self.is_all_outside:
            return has_o and self.total > 1 and self.outside_count >= NEARLY_ALL * self.total
        has_common_start = any(
            p in "BIS" and name in COMMON_TYPES for p, name in self.positional.values()
        )
        has_outside = self.outside_count > 0 and (has_o or self.has_common_type)
        return self.holds_entities and (has_common_start or has_outside)
