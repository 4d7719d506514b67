"""The exceptions that softgaz raises for unusable input."""

from collections.abc import Mapping


class InputError(Exception):
    """A file or an option cannot be used. The message names the cause and the likely fix."""


class AmbiguousFormatError(InputError):
    """A file has several interpretations. The message names the option that selects one."""


class StoredFormatError(ValueError):
    """A stored field is invalid. `wrap_load_errors` reports it as an `InputError`."""


def quote_excerpt(text: str, max_length: int = 60) -> str:
    """Quote at most `max_length` characters of `text`, with control characters escaped."""
    return repr(text if len(text) <= max_length else text[:max_length] + "...")


def format_missing_extra(feature: str, extra: str) -> str:
    """Return the message for a `feature` whose optional dependency `extra` is not installed."""
    return f'{feature} needs the extra "{extra}". Reinstall softgaz with it, as ".[{extra}]".'


def reject_unused_options(conditions: Mapping[str, object]) -> None:
    """Raise `InputError` with the first message whose condition is true."""
    for message, is_unused in conditions.items():
        if is_unused:
            raise InputError(message)
