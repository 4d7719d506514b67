"""The table of a text's entities, as CSV, JSON, GeoJSON or GraphML."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from xml.sax.saxutils import escape, quoteattr

from softgaz.formats.output.spreadsheet import format_csv_header, format_csv_row
from softgaz.storage.schema import Record
from softgaz.table.rows import FACT_COLUMNS

ENTITY_COLUMNS = (
    *("name", "type", "url", "id", "mentions", "documents", "variants", "found_in"),
    *(*FACT_COLUMNS, "merge_into", "key", "keys", "checksum"),
)
MAX_CELL_CHARACTERS = 32_000  # Excel's limit is 32,767
NODE_ATTRIBUTES = {
    **dict.fromkeys(("name", "type", "url", "wikidata_id", "country"), "string"),
    **{"mentions": "int", "documents": "int", "latitude": "double", "longitude": "double"},
}
INVALID_XML_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _format_list(items: Sequence[str]) -> str:
    if len(text := "; ".join(items)) <= MAX_CELL_CHARACTERS:
        return text
    return text[:MAX_CELL_CHARACTERS].rpartition("; ")[0] + "; …"


def format_csv(rows: Sequence[Record]) -> Iterator[str]:
    """Yield the header and `rows`. The column of `--by` follows the type."""
    extra_columns = [column for row in rows[:1] for column in row if column not in ENTITY_COLUMNS]
    yield format_csv_header(columns := [*ENTITY_COLUMNS[:2], *extra_columns, *ENTITY_COLUMNS[2:]])
    for cells in (map(row.get, columns) for row in rows):
        yield format_csv_row(_format_list(c) if isinstance(c, list) else c for c in cells)


def _format_array(records: Iterable[Record]) -> str:
    return "[\n" + ",\n".join(json.dumps(record, ensure_ascii=False) for record in records) + "\n]"


def format_json(rows: Sequence[Record]) -> Iterator[str]:
    """Yield an array of `rows`."""
    yield _format_array(rows) + "\n"


def format_geojson(rows: Sequence[Record]) -> Iterator[str]:
    """Yield an RFC 7946 collection with a point for each of `rows` that has coordinates."""
    features = (
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]},
            "properties": {key: value for key, value in row.items() if key != "checksum"},
        }
        for row in rows
        if None not in (row["latitude"], row["longitude"])
    )
    yield f'{{"type": "FeatureCollection", "features": {_format_array(features)}}}\n'


def format_graphml(rows: Sequence[Record], edges: Iterable[tuple[int, int, int]]) -> Iterator[str]:
    """Yield an undirected graph with a node for each of `rows`. `edges` index them."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for name, kind in {"label": "string", **NODE_ATTRIBUTES}.items():
        yield f'<key id="{name}" for="node" attr.name="{name}" attr.type="{kind}"/>\n'
    yield '<key id="weight" for="edge" attr.name="weight" attr.type="int"/>\n'
    yield '<graph edgedefault="undirected">\n'
    ids = [quoteattr(INVALID_XML_CHARACTER.sub("", row["key"])) for row in rows]
    for node_id, row in zip(ids, rows, strict=True):
        values = {
            "label": row["name"],
            **{n: row[n] for n in NODE_ATTRIBUTES if row[n] is not None},
        }
        data = "".join(f'<data key="{k}">{escape(str(v))}</data>' for k, v in values.items())
        yield f"<node id={node_id}>{INVALID_XML_CHARACTER.sub('', data)}</node>\n"
    for source, target, weight in edges:
        data = f'<data key="weight">{weight}</data>'
        yield f"<edge source={ids[source]} target={ids[target]}>{data}</edge>\n"
    yield "</graph>\n</graphml>\n"
