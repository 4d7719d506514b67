"""Soft gazetteer features (section 3): from each span's candidates to each word's vector."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softgaz.candidates import MAX_CANDIDATES, NO_ENTITY, SPAN_LENGTHS, Candidates, Retriever, Spans
from softgaz.corpus import Sentences, compute_offsets
from softgaz.kb.entities import KB, NO_TYPE
from softgaz.storage.atomic import write_atomically
from softgaz.storage.manifest import hash_file, hash_json, read_record, write_record
from softgaz.text.normalize import normalize_text
from softgaz.utils.errors import InputError
from softgaz.utils.indexing import Floats, Indices, Mask
from softgaz.utils.progress import iter_chunks

SEARCH_BATCH_SPANS = 60_000


def get_family(column: str) -> str:
    """Return the feature family of a `column` name."""
    return column.partition("/")[0]


def _hash_tokens(sentences: Sentences) -> str:
    return hash_json([[normalize_text(token) for token in tokens] for tokens in sentences])


@dataclass(frozen=True)
class FeatureMatrix:
    """A row for each token of a corpus, stored as `.npy` with a `.json` beside it.

    `matrix[i]` is the rows of sentence i: `values[offsets[i]:offsets[i + 1]]`.
    """

    values: Floats
    offsets: Indices
    columns: list[str]

    @classmethod
    def empty(cls, sentences: Sentences) -> FeatureMatrix:
        """Return a matrix for `sentences` with no columns."""
        offsets = compute_offsets(sentences)
        return cls(np.zeros((offsets[-1], 0), dtype=np.float32), offsets, [])

    def append_columns(
        self, values: Floats, columns: Sequence[str], rows: Indices
    ) -> FeatureMatrix:
        """Return this matrix with the additional `columns`, from each token's row of `values`."""
        joined = np.pad(values, ((0, 0), (len(self.columns), 0))).take(rows, axis=0)
        joined[:, : len(self.columns)] = self.values
        return FeatureMatrix(joined, self.offsets, [*self.columns, *columns])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> Floats:
        index = range(len(self))[index]
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def select_columns(self, columns: Sequence[str]) -> FeatureMatrix:
        """Return the matrix of `columns`, in that order."""
        if list(columns) == self.columns:
            return self
        indices = [self.columns.index(column) for column in columns]
        return FeatureMatrix(self.values.take(indices, axis=1), self.offsets, list(columns))

    def select_families(self, families: Sequence[str] | None) -> FeatureMatrix:
        """Keep `families`, or all if it is None. Binary gazetteer features are always kept."""
        if families is None:
            return self
        return self.select_columns(
            [c for c in self.columns if get_family(c) in (*families, "binary")]
        )

    @classmethod
    def load(cls, path: Path, sentences: Sentences) -> FeatureMatrix:
        """Load the features of `sentences`, rejecting those of any other corpus."""
        record = read_record(path.with_suffix(".json"), "features")
        if record["matrix"] != hash_file(path):
            raise InputError(f"{path} is truncated or modified. Delete it and compute it again.")
        if record["tokens"] != _hash_tokens(sentences):
            raise InputError(f"{path} holds the features of another corpus. Compute them again.")
        return cls(
            np.load(path, allow_pickle=False), np.array(record["offsets"]), record["columns"]
        )


def save_features(parts: Iterable[FeatureMatrix], path: Path, sentences: Sentences) -> list[str]:
    """Write the features of `sentences`, one of `parts` at a time, and return the column names."""
    offsets, columns = compute_offsets(sentences).tolist(), []
    with write_atomically(path) as temp_path:
        with temp_path.open("wb") as stream:
            for part in parts:
                if not stream.tell():
                    shape = (offsets[-1], len(columns := part.columns))
                    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
                    np.lib.format.write_array_header_1_0(stream, header)
                stream.write(part.values.astype("<f4", copy=False).tobytes())
        checksums = {"matrix": hash_file(temp_path), "tokens": _hash_tokens(sentences)}
        record = {**checksums, "columns": columns, "offsets": offsets}
        write_record(path.with_suffix(".json"), "features", record)
    return columns


class FeatureFamily(NamedTuple):
    """One way to summarize a span's candidates."""

    get_names: Callable[[Sequence[str]], Sequence[str]]  # of its values, from the KB's types
    compute: Callable[[Floats, Mask], NDArray[Any]]  # scores (spans, 30), types (spans, 30, types)
    rank_count: int = MAX_CANDIDATES  # the ranks that it reads; it may be given no others


FAMILIES = {
    "top1": FeatureFamily(list, lambda scores, is_type: is_type[:, 0] * scores[:, :1], 1),
    "top3": FeatureFamily(
        lambda types: [f"{name}{rank}" for rank in (1, 2, 3) for name in types],
        lambda scores, is_type: np.hstack([is_type[:, r] * scores[:, [r]] for r in range(3)]),
    ),
    "count3": FeatureFamily(list, lambda _, is_type: is_type[:, :3].sum(axis=1) / 3),
    "count30": FeatureFamily(list, lambda _, is_type: is_type.sum(axis=1) / MAX_CANDIDATES),
    "margin": FeatureFamily(lambda _: ["1-2", "2-3", "3-4"], lambda s, _: s[:, :3] - s[:, 1:4]),
}


def get_value_names(
    types: Sequence[str], families: Container[str] = FAMILIES
) -> list[tuple[str, str]]:
    """Return the family and the name of each column of `compute_span_values`."""
    return [(f, name) for f in FAMILIES if f in families for name in FAMILIES[f].get_names(types)]


def compute_span_values(
    types: NDArray[np.int8], scores: Floats, type_count: int, families: Container[str] = FAMILIES
) -> Floats:
    """Compute `families` from the candidates' `types` and `scores`, both (spans, ranks)."""
    scores, is_type = np.clip(scores, 0, 1), types[:, :, None] == np.arange(type_count)
    blocks = [FAMILIES[name].compute(scores, is_type) for name in FAMILIES if name in families]
    return np.hstack(blocks, dtype=np.float32)


def compute_candidate_values(
    candidates: Candidates, kb: KB, families: Container[str] = FAMILIES
) -> Floats:
    """Compute `families` for each span. The many spans without candidates share one result."""
    rows = np.flatnonzero(candidates.entities[:, 0] != NO_ENTITY)
    ranks = slice(max(FAMILIES[name].rank_count for name in FAMILIES if name in families))
    entities = np.vstack([candidates.entities[rows, ranks], Candidates.empty(1).entities[:, ranks]])
    scores = np.vstack([candidates.scores[rows, ranks], Candidates.empty(1).scores[:, ranks]])
    types = np.where(entities == NO_ENTITY, np.int8(NO_TYPE), kb.types[entities])
    computed = compute_span_values(types, scores, len(kb.type_names), families)
    values: Floats = np.tile(computed[-1], (len(candidates.entities), 1))
    values[rows] = computed[:-1]
    return values


def aggregate_span_values(
    spans: Spans, values: Mapping[int, Floats], names: Sequence[tuple[str, str]]
) -> FeatureMatrix:
    """Give each word the mean, for each length, over the spans of that length that contain it.

    `values[n]` has a row for each span of length n. A span's first word takes the row in its B
    half and the other words in their I half. Columns are named family/length/half/value.
    """
    token_count = spans.offsets[-1]
    words = np.zeros((len(SPAN_LENGTHS), 2, len(names), token_count), dtype=np.float32)
    for n in SPAN_LENGTHS:
        by_start = np.zeros((len(names) + 1, token_count), np.float32)  # the last row counts spans
        by_start[:-1, spans.starts[n]], by_start[-1, spans.starts[n]] = values[n].T, 1
        span_counts = np.zeros(token_count, np.float32)
        for position in range(min(n, token_count)):
            words[n - 1, int(position > 0), :, position:] += by_start[:-1, : token_count - position]
            span_counts[position:] += by_start[-1, : token_count - position]
        words[n - 1] /= np.maximum(span_counts, 1)
    columns = [
        f"{f}/n{n}/{half}/{name}" for n in SPAN_LENGTHS for half in "BI" for f, name in names
    ]
    return FeatureMatrix(words.reshape(len(columns), token_count).T.copy(), spans.offsets, columns)


def compute_soft_features(
    spans: Spans, retriever: Retriever, label: str = "", families: Container[str] = FAMILIES
) -> FeatureMatrix:
    """Retrieve candidates for all `spans` and compute `families`, with progress under `label`."""
    kb, batches = retriever.kb, iter_chunks(spans.texts, SEARCH_BATCH_SPANS, label)
    parts = [compute_candidate_values(retriever.search(texts), kb, families) for texts in batches]
    by_text = np.vstack(parts or [compute_candidate_values(Candidates.empty(0), kb, families)])
    values = {n: by_text.take(spans.text_ids[n], axis=0) for n in SPAN_LENGTHS}
    return aggregate_span_values(spans, values, get_value_names(kb.type_names, families))
