"""Explicit serialization of dataclasses, so that renaming a field never changes a format."""

from collections.abc import Mapping
from dataclasses import MISSING, field, fields
from typing import Any

from softgaz.utils.errors import StoredFormatError

type Record = dict[str, Any]


def stored_as(key: str, default: Any = MISSING) -> Any:
    """Declare a dataclass field that stored files call `key`."""
    return field(default=default, metadata={"key": key})


def _get_field_names(cls: Any) -> dict[str, str]:
    return {item.metadata.get("key", item.name): item.name for item in fields(cls) if item.init}


def serialize(instance: Any) -> Record:
    """Return the fields of a dataclass `instance` under their stored keys."""
    return {key: getattr(instance, name) for key, name in _get_field_names(instance).items()}


def deserialize[T](cls: type[T], record: Mapping[str, Any]) -> T:
    """Build the dataclass `cls` from a `record` that has its stored keys."""
    names = _get_field_names(cls)
    if unknown_keys := record.keys() - names.keys():
        raise StoredFormatError(f"unknown key {min(unknown_keys)!r} in {cls.__name__}")
    return cls(**{names[key]: value for key, value in record.items()})


def validate_field(name: str, actual: object, expected: object) -> None:
    """Raise `StoredFormatError` unless the stored field `name` has the `expected` value."""
    if actual != expected:
        raise StoredFormatError(f"{name} is {actual}; expected {expected}")
