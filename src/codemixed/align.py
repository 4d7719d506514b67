"""Aligning each Roman letter of a word with its Devanagari characters, by EM."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from softgaz.utils.indexing import Indices, build_index

MAX_CHUNK_LENGTH = 3  # characters for one letter, which may also have none
CHUNK_LENGTH_PRIOR = (0.3, 1, 0.1, 0.01)  # the first iteration favors one character per letter
EM_ITERATIONS = 8

type _ShapeGroup = tuple[list[int], NDArray[np.int32]]  # pairs of one shape, and their unit ids


def _group_by_shape(pairs: Sequence[tuple[str, str]]) -> tuple[list[_ShapeGroup], Indices]:
    """Return the groups, and the letter of each unit.

    A unit is a letter with a chunk. A group's ids are indexed by pair, letter, start and length.
    """
    by_shape, chunk_index, groups = defaultdict(list), dict[str, int](), []
    for index, (roman, native) in enumerate(pairs):
        if len(native) <= MAX_CHUNK_LENGTH * len(roman):
            by_shape[len(roman), len(native)].append(index)
    letter_index = build_index(sorted({letter for roman, _ in pairs for letter in roman}))
    for (_, length), members in by_shape.items():
        letters = np.array([[letter_index[c] for c in pairs[i][0]] for i in members], np.int32)
        slices = [slice(j, j + k) for j in range(length + 1) for k in range(MAX_CHUNK_LENGTH + 1)]
        ids = [
            [chunk_index.setdefault(pairs[i][1][s], len(chunk_index)) for s in slices]
            for i in members
        ]
        chunks = np.array(ids, np.int32).reshape(len(members), 1, length + 1, MAX_CHUNK_LENGTH + 1)
        groups.append((members, chunks * len(letter_index) + letters[:, :, None, None]))
    return groups, np.arange(len(chunk_index) * len(letter_index)) % len(letter_index)


def _run_forward(weights: NDArray[np.float64], combine: np.ufunc) -> NDArray[np.float64]:
    """Return (pairs, letters read + 1, characters written + 1): the paths' sum or maximum."""
    pair_count, letter_count, width, _ = weights.shape
    table = np.zeros((pair_count, letter_count + 1, width))
    table[:, 0, 0] = 1
    for i in range(letter_count):
        for k in range(min(MAX_CHUNK_LENGTH + 1, width)):
            incoming = table[:, i, : width - k] * weights[:, i, : width - k, k]
            table[:, i + 1, k:] = combine(table[:, i + 1, k:], incoming)
    return table


def _compute_posteriors(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    alpha, width = _run_forward(weights, np.add), weights.shape[2]
    beta, posteriors = np.zeros_like(alpha), np.zeros_like(weights)
    beta[:, -1, -1] = 1
    for i in reversed(range(weights.shape[1])):
        for k in range(min(MAX_CHUNK_LENGTH + 1, width)):
            outgoing = weights[:, i, : width - k, k] * beta[:, i + 1, k:]
            beta[:, i, : width - k] += outgoing
            posteriors[:, i, : width - k, k] = alpha[:, i, : width - k] * outgoing
    return posteriors / np.maximum(beta[:, 0, 0], 1e-300)[:, None, None, None]


def align_letters(pairs: Sequence[tuple[str, str]]) -> list[tuple[str, list[str]]]:
    """Return each Roman word of `pairs` that can be aligned, with a chunk for every letter."""
    groups, unit_letters = _group_by_shape(pairs)
    probabilities, aligned = np.ones(len(unit_letters)), []
    for iteration in range(EM_ITERATIONS):
        prior = np.array(CHUNK_LENGTH_PRIOR) if iteration == 0 else 1
        counts = np.full(len(unit_letters), 1e-9)
        for _, units in groups:
            posteriors = _compute_posteriors(probabilities[units] * prior)
            counts += np.bincount(units.ravel(), posteriors.ravel(), len(counts))
        probabilities = counts / np.bincount(unit_letters, counts)[unit_letters]
    for members, units in groups:
        weights, lengths = probabilities[units], np.arange(MAX_CHUNK_LENGTH + 1)
        best, rows = _run_forward(weights, np.maximum), np.arange(len(members))[:, None]
        ends = [np.full(len(members), units.shape[2] - 1)]
        for i in reversed(range(units.shape[1])):
            clipped = np.maximum(starts := ends[-1][:, None] - lengths, 0)
            scores = np.where(
                starts < 0, -1, best[rows, i, clipped] * weights[rows, i, clipped, lengths]
            )
            ends.append(ends[-1] - scores.argmax(axis=1))
        for index, bounds in zip(members, np.array(ends[::-1]).T.tolist(), strict=True):
            roman, native = pairs[index]
            aligned.append((roman, [native[start:end] for start, end in pairwise(bounds)]))
    return aligned
