"""Reducing an encoder's vectors to their principal components, partly whitened."""

from collections.abc import Sequence

import numpy as np

from softgaz.batches import Example, RowView
from softgaz.utils.indexing import Floats

MAX_FITTED_SENTENCES = 2000
MIN_SPREAD = 1e-3  # bounds standard deviations and variances away from 0


def fit_projection(examples: Sequence[Example], size: int) -> Floats:
    """Return an affine map to at most `size` dimensions. Its last row is the bias."""
    sample = examples[:: len(examples) // MAX_FITTED_SENTENCES + 1]
    vectors = RowView.concatenate([e.vectors for e in sample if e.vectors]).gather()
    mean, deviation = vectors.mean(axis=0), vectors.std(axis=0) + MIN_SPREAD
    vectors -= mean
    vectors /= deviation
    variances, directions = np.linalg.eigh((vectors.T @ vectors).astype(np.float64) / len(vectors))
    scales = np.maximum(variances[-size:], MIN_SPREAD) ** -0.25  # halfway to equal variances
    scales /= np.sqrt(np.mean(variances[-size:] * scales**2)) + 1e-9
    matrix = directions[:, -size:] * scales / deviation[:, None]
    return np.vstack([matrix, -mean @ matrix], dtype=np.float32)
