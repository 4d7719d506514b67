"""An inverted-file (IVF) index for nearest neighbors by cosine, in plain arrays (section 5.2).

Names are clustered into cells, and a query is compared with the names in its nearest cells. Vectors
are quantized to 8 bits, so their products are exact and no result depends on the other queries.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from softgaz.charagram import CharagramEncoder, compute_norms
from softgaz.storage.arrays import load_arrays, save_arrays, validate_range
from softgaz.storage.schema import deserialize, serialize, stored_as, validate_field
from softgaz.utils.indexing import Floats, Indices, measure_lengths
from softgaz.utils.progress import iter_chunks

MAX_EXACT_SEARCH_NAMES = 20_000
NAMES_PER_CELL = 500
TRAINING_NAMES_PER_CELL = 40
KMEANS_ITERATIONS = 8
BATCH_NAMES = 10_000
MAX_SCORES_IN_MEMORY = 1 << 22
# A hit's sort key has its query, then its quantized distance, then its row.
QUERY_SHIFT, DISTANCE_SHIFT, DISTANCE_SCALE, MAX_COSINE = 42, 24, 2**16, 1.01

type Codes = NDArray[np.int8]
type Neighbors = tuple[Floats, Indices]  # cosines and rows, both (queries, k)


def _quantize(vectors: Floats) -> Codes:
    largest = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)
    return np.asarray(np.rint(vectors * (np.iinfo(np.int8).max / largest)), np.int8)


def _compute_scales(codes: Codes) -> Floats:
    """Return the factor that makes each row a unit vector."""
    parts = np.array_split(codes, len(codes) // BATCH_NAMES + 1)
    return np.concatenate([1 / compute_norms(part.astype(np.float32))[:, 0] for part in parts])


class _CentroidScorer:
    """Scores codes against `centroids`, in proportion to their cosines."""

    def __init__(self, centroids: Codes) -> None:
        self.matrix, self.scales = centroids.astype(np.float32).T, _compute_scales(centroids)

    def __call__(self, codes: Codes) -> Floats:
        scores: Floats = codes.astype(np.float32) @ self.matrix
        scores *= self.scales
        return scores


def _assign_cells(codes: Codes, centroids: Codes) -> Indices:
    parts = np.split(codes, range(BATCH_NAMES, len(codes), BATCH_NAMES))
    return np.concatenate([s.argmax(axis=1) for s in map(_CentroidScorer(centroids), parts)])


def _train_centroids(codes: Codes) -> Codes:
    cell_count = 1 if len(codes) <= MAX_EXACT_SEARCH_NAMES else len(codes) // NAMES_PER_CELL
    cell_count = min(cell_count, 2 * math.isqrt(len(codes)))
    order = np.random.default_rng(0).permutation(len(codes))
    sample = codes[order[: cell_count * TRAINING_NAMES_PER_CELL]]
    centroids, unit_vectors = sample[:cell_count], sample * _compute_scales(sample)[:, None]
    for _ in range(KMEANS_ITERATIONS):
        coordinates = _assign_cells(sample, centroids), range(len(sample))
        ones = np.ones(len(sample), np.float32)
        members = sparse.csr_array((ones, coordinates), (cell_count, len(sample)))
        centroids = _quantize(members @ unit_vectors + 1e-6 * centroids)  # an empty cell stays
    return centroids


@dataclass(frozen=True)
class IvfIndex:
    """Quantized vectors, grouped by cell."""

    centroids: Codes = stored_as("centres")
    bounds: Indices = stored_as("bounds")  # cell c has the codes from bounds[c] to bounds[c + 1]
    codes: Codes = stored_as("codes")
    scales: Floats = stored_as("scales")
    rows: NDArray[np.int32] = stored_as("rows")  # each code's index among the names given

    @classmethod
    def build(
        cls, parts: Sequence[tuple[CharagramEncoder, Sequence[str]]], label: str = ""
    ) -> IvfIndex:
        """Index the names of each of `parts` through its encoder, in order."""
        vectors = (
            encode(c) for encode, names in parts for c in iter_chunks(names, BATCH_NAMES, label)
        )
        codes = np.vstack(list(map(_quantize, vectors)))
        cells = _assign_cells(codes, centroids := _train_centroids(codes))
        rows = np.argsort(cells, kind="stable").astype(np.int32)
        bounds = np.searchsorted(cells[rows], np.arange(len(centroids) + 1))
        return cls(centroids, bounds, codes[rows], _compute_scales(codes)[rows], rows)

    @cached_property
    def _centroid_scorer(self) -> _CentroidScorer:
        return _CentroidScorer(self.centroids)

    def _select_cells(self, codes: Codes, probe_count: int) -> NDArray[np.int16]:
        """Return each query's nearest cells, as (ranks, queries)."""
        scores, query_indices = self._centroid_scorer(codes), np.arange(len(codes))
        cells = np.empty((min(probe_count, len(self.centroids)), len(codes)), np.int16)
        for nearest in cells:  # quicker than `argpartition`
            nearest[:] = scores.argmax(axis=1)
            scores[query_indices, nearest] = -np.inf
        return cells

    def _iter_blocks(self, sorted_cells: NDArray[np.int16]) -> Iterator[tuple[slice, slice]]:
        """Yield each run of one cell in `sorted_cells`, and the range of that cell's codes."""
        probe_bounds = sorted_cells.searchsorted(np.arange(len(self.bounds), dtype=np.int16))
        ranges = np.array([probe_bounds[:-1], probe_bounds[1:], self.bounds[:-1], self.bounds[1:]])
        for first, last, start, end in ranges.T[(ranges[::2] < ranges[1::2]).all(axis=0)].tolist():
            step = MAX_SCORES_IN_MEMORY // (end - start) + 1
            for position in range(first, last, step):
                yield slice(position, min(position + step, last)), slice(start, end)

    def _scan_cells(
        self, queries: Floats, cells: NDArray[np.int16], thresholds: Floats, k: int = 0
    ) -> tuple[Indices, Indices, Floats]:
        """Return the query, the code and the score of each pair in `cells` above `thresholds`.

        If `k` is given, each query has one cell, whose `k`th best score becomes its threshold.
        """
        order = np.argsort(cells, axis=None, kind="stable")
        query_indices = order % max(len(queries), 1)
        limits = thresholds[query_indices]
        blocks, positions, scores = [], [np.zeros(0, np.int64)], [np.zeros(0, np.float32)]
        for probes, names in self._iter_blocks(cells.ravel()[order]):
            block = queries.take(query_indices[probes], 0) @ self.codes[names].astype(np.float32).T
            block *= self.scales[names]
            if 0 < k < block.shape[1]:
                limits[probes] = thresholds[query_indices[probes]] = np.partition(block, -k)[:, -k]
            positions.append((block >= limits[probes, None]).ravel().nonzero()[0])
            scores.append(block.take(positions[-1]))
            blocks.append((probes.start, names.start, block.shape[1]))
        table = np.array(blocks, np.int64).reshape(-1, 3).T
        first_probe, first_name, width = np.repeat(table, measure_lengths(positions[1:]), axis=1)
        probe, name = np.divmod(np.concatenate(positions), width)
        return query_indices[first_probe + probe], first_name + name, np.concatenate(scores)

    def search(self, vectors: Floats, k: int, probe_count: int) -> Neighbors:
        """Return the `k` best cosines and rows in `probe_count` cells. A missing row is -1."""
        codes = _quantize(vectors)
        queries, cells = codes.astype(np.float32), self._select_cells(codes, probe_count)
        thresholds = np.full(len(codes), -np.inf, np.float32)  # to be among a query's best k
        hits = [self._scan_cells(queries, cells[:1], thresholds, k)]
        hits.append(self._scan_cells(queries, cells[1:], thresholds))
        query, name, score = map(np.concatenate, zip(*hits, strict=True))
        distance = np.rint((MAX_COSINE - score * _compute_scales(codes)[query]) * DISTANCE_SCALE)
        keys = (query << QUERY_SHIFT) | (distance.astype(np.int64) << DISTANCE_SHIFT)
        keys = np.sort(np.append(keys | self.rows[name], len(codes) << QUERY_SHIFT))

        bounds = np.searchsorted(keys, np.arange(len(codes) + 1) << QUERY_SHIFT)[:, None]
        is_found = (positions := bounds[:-1] + np.arange(k)) < bounds[1:]
        best = keys.take(positions, mode="clip") % (1 << QUERY_SHIFT)
        cosines = (MAX_COSINE - (best >> DISTANCE_SHIFT) / DISTANCE_SCALE).astype(np.float32)
        return np.where(is_found, cosines, 0), np.where(is_found, best % (1 << DISTANCE_SHIFT), -1)

    def save(self, directory: Path) -> None:
        """Write `index.npz` in `directory`."""
        save_arrays(directory / "index.npz", serialize(self))

    @classmethod
    def load(cls, directory: Path, name_count: int, width: int) -> IvfIndex:
        """Read an index of `name_count` vectors with `width` dimensions."""
        shapes = {"centres": "i cells width", "bounds": "i edges", "codes": "i names width"}
        shapes |= {"scales": "f names", "rows": "i names"}
        index = deserialize(
            cls, load_arrays(directory / "index.npz", shapes, names=name_count, width=width)
        )
        validate_field("the cell count", len(index.centroids), max(len(index.bounds) - 1, 1))
        validate_field("the bound count", len(index.bounds), len(index.centroids) + 1)
        validate_range("bounds", [*index.bounds, *np.diff(index.bounds)], 0, name_count + 1)
        validate_range("the cell count", len(index.centroids), 1, np.iinfo(np.int16).max)
        validate_range("rows", index.rows, 0, name_count)
        return index
