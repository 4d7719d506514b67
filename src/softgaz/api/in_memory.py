"""Accepting texts, sentences and pandas objects wherever a function takes files."""

import inspect
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from softgaz.formats.corpora.token_table import GOLD_HEADERS
from softgaz.formats.delimited import normalize_column_name
from softgaz.formats.file_discovery import TEXT_SUFFIXES, get_suffix, is_file
from softgaz.storage.schema import Record
from softgaz.text.passages import is_missing
from softgaz.utils.errors import InputError, quote_excerpt

IN_MEMORY_PREFIX = "softgaz-input-"
MAX_PATH_LENGTH = 4096
EXPECTED_ITEM = "a text, a record, or a sentence's tokens and tags"

type Inputs = str | os.PathLike[str] | Iterable[Any] | None


def _exists(text: str) -> bool:
    return len(text) < MAX_PATH_LENGTH and (
        os.path.exists(text) or (".zip/" in text and is_file(Path(text)))
    )


def _resembles_path(text: str) -> bool:
    has_suffix = get_suffix(Path(text)) in (*TEXT_SUFFIXES[1:], ".zip")
    return has_suffix or (text.isascii() and len(text.split()) == 1)


def _holds_paths(items: list[Any]) -> bool:
    """Strings are texts if none names a file, and most do not look like paths either."""
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return False
    texts = [item for item in items if isinstance(item, str)]
    if len(texts) < len(items) or 2 * sum(map(_resembles_path, texts)) > len(texts):
        return True
    return all(map(_exists, texts))


def _convert_item(item: Any) -> Record:
    item = item.tolist() if hasattr(item, "tolist") else item
    match item:
        case str():
            return {"text": item}
        case Mapping():
            return {str(key): None if is_missing(value) else value for key, value in item.items()}
        case [str(text), Mapping() as annotations]:
            return {"text": text, **annotations}
        case [str(text), list(spans)]:
            return {"text": text, "entities": spans}
        case [[str(), *_], *_] if all(
            isinstance(pair, tuple) and len(pair) == 2 for pair in item
        ) and isinstance(item, list):
            return {"tokens": [pair[0] for pair in item], "ner_tags": [pair[1] for pair in item]}
        case [[*tokens], [*tags]]:
            return {"tokens": tokens, "ner_tags": tags}
        case [str(), *_]:
            return {"tokens": item}
    if is_missing(item):
        return {"text": None}
    raise InputError(f"an item is {quote_excerpt(repr(item))}; expected {EXPECTED_ITEM}")


def _iter_records(value: Any) -> Iterator[Record]:
    """The labels of a pandas index are the ids."""
    if not hasattr(value, "iloc"):
        return map(_convert_item, value)
    items = value.to_dict("records") if hasattr(value, "columns") else value
    ids = (label if isinstance(label, int) else str(label) for label in value.index.tolist())
    return ({"id": key} | _convert_item(item) for key, item in zip(ids, items, strict=True))


def _is_token_table(value: Any) -> bool:
    columns = [c for c in getattr(value, "columns", ()) if normalize_column_name(c) in GOLD_HEADERS]
    names = set(map(normalize_column_name, getattr(value, "columns", ())))
    has_tags = any(isinstance(cell, str | int) for c in columns for cell in value[c][:1].tolist())
    return has_tags and not names.isdisjoint(("word", "token"))


def _convert_value(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _store_input(name: str, value: Any, directory: Path) -> Any:
    """Return `value` if it is paths, and otherwise the path of a file that holds it."""
    if value is None or isinstance(value, str | os.PathLike):
        if isinstance(value, str) and not (_resembles_path(value) or _exists(value)):
            raise InputError(
                f"{name} is {quote_excerpt(value)}, which is no file. Give texts in a list."
            )
        return value
    if not isinstance(value, Iterable) or isinstance(value, bytes | Mapping):
        raise InputError(f"{name} is a {type(value).__name__}; expected paths, a list or a table")
    if not hasattr(value, "iloc") and _holds_paths(value := list(value)):
        return value
    if _is_token_table(value):
        cast(Any, value).to_csv(path := directory / f"{name}.csv", index=False)
        return path
    with (path := directory / f"{name}.jsonl").open("w", encoding="utf-8") as stream:
        stream.writelines(
            json.dumps(r, default=_convert_value) + "\n" for r in _iter_records(value)
        )
    return path


def accept_in_memory[**P, R](*names: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Let the parameters `names` take data, which a private temporary file then holds."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            bound = inspect.signature(function).bind(*args, **kwargs)
            with TemporaryDirectory(prefix=IN_MEMORY_PREFIX) as directory:
                for name in bound.arguments.keys() & names:
                    bound.arguments[name] = _store_input(
                        name, bound.arguments[name], Path(directory)
                    )
                try:
                    return function(*bound.args, **bound.kwargs)
                except InputError as error:
                    error.args = (str(error).replace(directory + os.sep, ""),)
                    raise

        return call

    return decorate
