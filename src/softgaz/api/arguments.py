"""Parsing the forms in which the functions accept paths and lists."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from softgaz.formats.options import EMPTY_TEXT_POLICIES, OFFSET_UNITS, ReaderOptions
from softgaz.utils.errors import InputError

type AnyPath = str | PathLike[str]
type Paths = AnyPath | Iterable[AnyPath] | None
type Strings = str | Iterable[str] | None


def parse_paths(paths: Paths) -> list[Path]:
    """Return one path, several or none as a list."""
    return [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths or ()))


def get_path(value: object) -> Path | None:
    """Return `value` as a path if it is a nonempty one, and otherwise None."""
    return Path(value) if value and isinstance(value, str | PathLike) else None


def parse_list(values: Strings) -> list[str]:
    """Return `values` as a list. A string is split at its commas, or else at its spaces."""
    if isinstance(values, str):
        values = values.split("," if "," in values else None)
    return [value.strip() for value in values or () if value.strip()]


def parse_column_names(names: Strings) -> list[str]:
    """Return `names` as a list. A string is one name."""
    return [names] if isinstance(names, str) else list(names or ())


def parse_types(types: Strings) -> list[str]:
    """Return `types` as a list, in uppercase."""
    return list(map(str.upper, parse_list(types)))


def parse_reader_options(
    split_after: Strings = None, labels: Strings = None, text_column: Strings = None, **others: Any
) -> ReaderOptions:
    """Build and validate the options from their keywords."""
    terminators = split_after.split() if isinstance(split_after, str) else list(split_after or ())
    others |= {"labels": parse_list(labels), "text_column": parse_column_names(text_column)}
    options = ReaderOptions(split_after=terminators, **others)
    for name, choices in (("offsets", OFFSET_UNITS), ("empty_texts", EMPTY_TEXT_POLICIES)):
        if (value := getattr(options, name)) not in ("", *choices):
            raise InputError(f"{name} is {value!r}; expected one of {', '.join(choices)}")
    return options
