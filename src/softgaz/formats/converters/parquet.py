"""The rows of a Parquet file as JSON Lines, with the label names of Hugging Face's metadata."""

import json
from collections.abc import Iterator
from typing import Any

from pyarrow import BufferReader, parquet

from softgaz.formats.converters.registry import Source, check_expanded_size

BATCH_ROWS = 1000


def _find_label_names(feature: Any) -> list[str] | None:
    """`datasets` writes a list of labels as a Sequence, as a List, or in brackets."""
    match feature:
        case {"names": list(names)}:
            return names
        case {"feature": inner} | [inner]:
            return _find_label_names(inner)
    return None


def _name_labels(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_name_labels(item, names) for item in value]
    return names[value] if isinstance(value, int) and 0 <= value < len(names) else value


def convert_parquet(source: Source) -> Iterator[str]:
    """Yield an object for each row."""
    file = parquet.ParquetFile(BufferReader(source.data))
    metadata = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    features = metadata.get("info", {}).get("features", {})
    labels = {key: names for key, value in features.items() if (names := _find_label_names(value))}
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_expanded_size(source.path, max((group.total_byte_size for group in groups), default=0))
    for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
        for row in batch.to_pylist():
            row |= {key: _name_labels(row[key], labels[key]) for key in row.keys() & labels}
            yield json.dumps(row, ensure_ascii=False, default=str)
