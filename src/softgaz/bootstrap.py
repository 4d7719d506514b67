"""Confidence intervals and paired tests, by resampling test sentences and training runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

RESAMPLE_COUNT = 5000
RESAMPLE_BATCH_SIZE = 20
RESAMPLE_SEED = 0
MIN_VARIANCE = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A percentage, with resamples by sentence and by independently trained group of runs.

    The variance between folds includes that of their sentences, so the wider of the two intervals
    is used. The seeds of a single fold share their sentences, so there the two variances add.
    """

    value: float
    by_sentence: NDArray[Any]
    by_group: NDArray[Any]
    group_count: int
    groups_share_sentences: bool = False
    lower_bound: float = 0.0  # -100 for a difference

    def _compute_standard_error(self) -> tuple[float, float]:
        """Return the standard error and its degrees of freedom (Welch's, if two variances add)."""
        degrees = self.group_count - 1
        between = float(self.by_group.var()) * self.group_count / degrees  # Bessel's correction
        variance = between + (float(self.by_sentence.var()) if self.groups_share_sentences else 0)
        return variance**0.5, degrees * (
            variance / between
        ) ** 2 if between > MIN_VARIANCE else np.inf

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        low, high = np.percentile(self.by_sentence, [2.5, 97.5]).tolist()
        if self.group_count <= 1:
            return low, high
        error, degrees = self._compute_standard_error()
        margin = float(special.stdtrit(degrees, 0.975)) * error
        low, high = min(low, self.value - margin), max(high, self.value + margin)
        return max(low, self.lower_bound), min(high, 100.0)

    @property
    def p_value(self) -> float:
        """For a difference, the two-sided p-value against zero."""
        tail_count = min(int((self.by_sentence <= 0).sum()), int((self.by_sentence >= 0).sum()))
        p_value = min(1.0, 2 * (tail_count + 1) / (RESAMPLE_COUNT + 1))
        error, degrees = self._compute_standard_error() if self.group_count > 1 else (0, 0)
        if not error:
            return p_value
        return max(p_value, 2 * float(special.stdtr(degrees, -abs(self.value) / error)))

    def __sub__(self, other: Estimate) -> Estimate:
        """The difference is paired: estimates over the same units share their resamples."""
        resamples = self.by_sentence - other.by_sentence, self.by_group - other.by_group
        group_count = min(self.group_count, other.group_count)
        return Estimate(
            self.value - other.value, *resamples, group_count, self.groups_share_sentences, -100.0
        )


def _resample_percentages(numerators: NDArray[Any], denominators: NDArray[Any]) -> NDArray[Any]:
    """Both arguments are (units, measures), and the result is (measures, RESAMPLE_COUNT)."""
    rng, sums = np.random.default_rng(RESAMPLE_SEED), []
    counts = np.hstack([numerators, denominators], dtype=np.float64)
    shape = (RESAMPLE_BATCH_SIZE, unit_count := len(counts))
    for _ in range(RESAMPLE_COUNT // RESAMPLE_BATCH_SIZE):
        draws = rng.integers(unit_count, size=shape) + unit_count * np.arange(shape[0])[:, None]
        sums.append(np.bincount(draws.ravel(), minlength=draws.size).reshape(shape) @ counts)
    numerator, denominator = np.split(np.vstack(sums).T, 2)
    return np.asarray(100 * numerator / np.maximum(denominator, 1e-9))


def estimate_percentages(numerators: NDArray[Any], denominators: NDArray[Any]) -> list[Estimate]:
    """Estimate each measure of one run from its counts, which are (sentences, measures)."""
    values = 100 * numerators.sum(axis=0) / np.maximum(denominators.sum(axis=0), 1e-9)
    pairs = zip(values.tolist(), _resample_percentages(numerators, denominators), strict=True)
    return [Estimate(value, resamples, np.zeros(1), 1) for value, resamples in pairs]


def estimate_pooled_percentage(
    numerators: Sequence[NDArray[Any]], denominators: Sequence[NDArray[Any]]
) -> Estimate:
    """Estimate a percentage from each fold's counts, which are (seeds, sentences).

    A fold with all its seeds is one group. If there is only one fold, each seed is a group.
    """
    is_single_fold = len(numerators) == 1
    by_sentence, by_group = [], []
    for folds in (numerators, denominators):
        means = [fold.mean(axis=0) for fold in folds]
        by_sentence.append(np.concatenate(means)[:, None])
        totals = folds[0].sum(axis=1) if is_single_fold else np.array([m.sum() for m in means])
        by_group.append(totals[:, None])
    (estimate,), (resamples,) = estimate_percentages(*by_sentence), _resample_percentages(*by_group)
    return Estimate(
        estimate.value, estimate.by_sentence, resamples, len(by_group[0]), is_single_fold
    )
