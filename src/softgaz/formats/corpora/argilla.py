"""Argilla 2's records, flat or nested, as one plain record for each submitted response."""

from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any

from softgaz.formats.json_records import JsonRecord, RecordStream
from softgaz.storage.schema import Record
from softgaz.text.passages import FLUSH

RESPONSES_SUFFIX = ".responses"
SUGGESTION_SUFFIX = ".suggestion"


def _is_nested(record: Record) -> bool:
    return isinstance(record.get("fields"), dict) and "responses" in record


def _iter_responses(record: Record) -> Iterator[tuple[str, Any, Any, Any]]:
    """Yield each response's question, user, status and value."""
    if _is_nested(record):
        status = "draft" if record.get("status") == "pending" else "submitted"
        for question, items in dict(record["responses"] or {}).items():
            for item in items:
                yield question, item.get("user_id"), item.get("status", status), item.get("value")
    for key in (key for key in record if key.endswith(RESPONSES_SUFFIX)):
        users = record.get(f"{key}.users") or repeat(None)
        statuses = record.get(f"{key}.status") or repeat("submitted")
        rows = zip(users, statuses, record[key] or (), strict=False)
        yield from ((key.removesuffix(RESPONSES_SUFFIX), *row) for row in rows)


def _convert_record(record: Record) -> list[Record]:
    """A record that nobody has submitted is marked as Prodigy marks one that was skipped."""
    fields = record["fields"] | {"id": record.get("id")} if _is_nested(record) else record
    fields = {key: value for key, value in fields.items() if "." not in key}
    by_user: dict[str, Record] = {}
    for question, user, status, value in _iter_responses(record):
        if status == "submitted":
            answers = by_user.setdefault(str(user), {"annotator": str(user), "annotation_id": 1})
            answers[question] = value
    return [fields | answers for answers in by_user.values()] or [fields | {"answer": "ignore"}]


def _convert_records(records: Iterable[JsonRecord]) -> Iterator[JsonRecord]:
    for record in records:
        try:
            yield from (record._replace(fields=f) for f in _convert_record(record.fields))
        except TypeError, ValueError, AttributeError:
            yield record._replace(fields={})


def convert_argilla(stream: RecordStream) -> RecordStream | None:
    """Return the responses in `stream`, or None if it is not Argilla's. Suggestions are dropped."""
    keys = chain.from_iterable(stream.sample)
    is_flat = any(key.endswith((RESPONSES_SUFFIX, SUGGESTION_SUFFIX)) for key in keys)
    if not (is_flat or any(map(_is_nested, stream.sample))):
        return None
    records = list(_convert_records(record for record in stream.records if record is not FLUSH))
    return RecordStream([record.fields for record in records], iter(records))
