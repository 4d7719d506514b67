"""The rows of the entity table."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from softgaz.corpus import STANDARD_TYPES, canonicalize_type
from softgaz.linking.corrections import Corrections, compute_row_checksum
from softgaz.linking.variants import normalize_name_words
from softgaz.storage.schema import Record
from softgaz.table.counting import MAX_EXAMPLES, Document, MentionCounter, MentionGroup
from softgaz.table.resolution import resolve_groups
from softgaz.utils.errors import InputError, quote_excerpt
from softgaz.utils.indexing import Indices
from softgaz.utils.log import logger

FACT_COLUMNS = ("wikidata_id", "country", "latitude", "longitude")
DATE_PERIODS = {"year": 1, "month": 2, "day": 3}  # the number of leading fields
ISO_DATE = re.compile(r"(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?")
MAX_EDGES = 1_000_000


def _select_name(group: MentionGroup) -> str:
    """The name is one that spells the key, and so has no title and no affix."""
    if group.link:
        return group.link.name
    words = tuple(group.keys[0].partition(":")[2].split("-"))
    for text, _ in group.full_names.most_common():
        parts = text.split()
        suffixes = (" ".join(parts[start:]) for start in range(len(parts)))
        if name := next((s for s in suffixes if normalize_name_words(s) == words), None):
            return name
    return group.full_names.most_common(1)[0][0]


def _select_type(group: MentionGroup) -> str:
    """A link corrects the tagger's standard type."""
    predicted, link = group.types.most_common(1)[0][0], group.link
    if not (link and link.type and canonicalize_type(predicted) in STANDARD_TYPES):
        return predicted
    if link.type == "LOC" and not link.country:  # the KB's list of places has many that are none
        return predicted
    return next((name for name in group.types if canonicalize_type(name) == link.type), link.type)


def _describe_group(group: MentionGroup) -> Record:
    link = vars(group.link) if group.link else {}
    record = {"name": _select_name(group), "type": _select_type(group)}
    return record | {column: link.get(column) for column in ("url", "id", *FACT_COLUMNS)}


def get_group_value(document: Document, by: str) -> str:
    """Return the value of `document` under `by`: a column, or one like `date:month`."""
    column, _, period = by.rpartition(":")
    if by in document.values:
        return "" if (value := document.values[by]) is None else str(value).strip()
    if not (text := str(document.values[column] or "").strip()):
        return ""
    if not (match := ISO_DATE.match(text)):
        raise InputError(
            f"document {document.id}: {quote_excerpt(text)} in `{column}` is not a date in the "
            "form 2024-03-31"
        )
    return "-".join(field.zfill(2) for field in match.groups()[: DATE_PERIODS[period]] if field)


@dataclass(frozen=True)
class EntityTable:
    """`groups` are the entities of `counter`, and `fields` their names, types and links."""

    counter: MentionCounter
    groups: Sequence[MentionGroup]
    fields: Sequence[Record]

    @classmethod
    def from_counter(
        cls, counter: MentionCounter, corrections: Corrections | None = None
    ) -> EntityTable:
        """Corrections follow the merging, so that they cannot change the other rows."""
        rows: dict[str, tuple[MentionGroup, Record]] = {}
        for group in resolve_groups(counter.groups):
            fields, key = _describe_group(group), group.keys[0]
            if corrections and (
                edit := corrections.find_edit(group.keys, group.full_names, group.link)
            ):
                if not edit.key:
                    continue
                fields, key = edit.fields | {"is_edited": True}, edit.key
            if key in rows:
                rows[key][0].merge(group)
                rows[key][1].update(fields if "is_edited" in fields else {})
            else:
                rows[key] = group, fields | {"key": key}
        ordered = sorted(rows.values(), key=lambda row: (-len(row[0].sections), row[1]["name"]))
        return cls(counter, [group for group, _ in ordered], [fields for _, fields in ordered])

    def select_rows(self, is_selected: Iterable[bool]) -> EntityTable:
        """Return the table of the rows for which `is_selected` is true."""
        indices = [index for index, flag in enumerate(is_selected) if flag]
        groups = [self.groups[index] for index in indices]
        return EntityTable(self.counter, groups, [self.fields[index] for index in indices])

    @cached_property
    def _section_documents(self) -> Indices:
        return np.array(self.counter.section_documents, np.int64)

    def _count_documents(self, group: MentionGroup) -> Counter[int]:
        return Counter(sorted(self._section_documents[group.sections].tolist()))

    def _build_record(self, group: MentionGroup, fields: Record) -> Record:
        documents = self._count_documents(group)
        record = {column: fields[column] for column in ("name", "type", "url", "id")} | {
            "mentions": len(group.sections),
            "documents": len(documents),
            "variants": [text for text, _ in group.variants.most_common()],
            "found_in": [self.counter.documents[index].id for index in documents],
            **{column: fields[column] for column in FACT_COLUMNS},
            "key": fields["key"],
            "keys": list(dict.fromkeys([fields["key"], *group.keys])),
        }
        return record | {"checksum": compute_row_checksum(record, is_edited="is_edited" in fields)}

    @cached_property
    def records(self) -> list[Record]:
        """The public rows, most mentioned first."""
        return list(map(self._build_record, self.groups, self.fields, strict=True))

    def split_records(self, by: str) -> list[Record]:
        """Return a row for each entity and each value of the documents under `by`."""
        documents, rows = self.counter.documents, []
        values = [get_group_value(document, by) for document in documents]
        for group, record in zip(self.groups, self.records, strict=True):
            parts: dict[str, dict[int, int]] = {}
            for index, count in self._count_documents(group).items():
                parts.setdefault(values[index], {})[index] = count
            for value, counts in sorted(parts.items()):
                found_in = [documents[index].id for index in counts]
                totals = {"mentions": sum(counts.values()), "documents": len(counts)}
                rows.append(
                    record
                    | totals
                    | {"found_in": found_in, f"by_{by}" if by in record else by: value}
                )
        return rows

    def list_examples(self, row_index: int) -> list[tuple[int, str, str, str]]:
        """Return the first mentions of a row: each one's document index, context and text."""
        examples = sorted(self.groups[row_index].examples, key=lambda example: example[0])
        documents = self.counter.section_documents
        return [(documents[i], m.before, m.text, m.after) for i, m in examples[:MAX_EXAMPLES]]

    def iter_edges(self) -> Iterator[tuple[int, int, int]]:
        """Yield two row indices and the number of sections that have both, the largest first."""
        sections = [np.unique(group.sections) for group in self.groups]
        indices = np.concatenate([np.zeros(0, np.int64), *sections])
        bounds = np.cumsum([0, *map(len, sections)])
        shape = len(sections), len(self.counter.section_documents)
        incidence = sparse.csr_array((np.ones(len(indices), np.int32), indices, bounds), shape)
        pairs = sparse.triu(incidence @ incidence.T, 1, "coo")
        if pairs.nnz > MAX_EDGES:
            logger.warning(f"keeping the {MAX_EDGES:,} most frequent of {pairs.nnz:,} pairs")
        order = np.lexsort((pairs.col, pairs.row, -pairs.data))[:MAX_EDGES]
        return zip(
            *(part[order].tolist() for part in (pairs.row, pairs.col, pairs.data)), strict=True
        )
