"""Moments, confidence intervals and sample sizes for means of skewed scores."""

from dataclasses import dataclass
from math import ceil, expm1, inf, log, sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

SIGNIFICANCE_LEVEL = 0.05
MIN_GAMES = 8  # for a verdict
BETTER, WORSE, UNDECIDED, WITHHELD = "better", "worse", "undecided", "withheld"
SIMULATION_SIZE = 4096  # simulated runs in `estimate_required_games`

_TARGET_POWER = 0.81  # 80%, plus a margin for the simulation's standard error of 0.6 points
_PRIOR_PRECISION = 10  # of the confidence sequence's normal prior on the effect size; tightest near 100 games
_SMALL_SAMPLE_TERM = 3  # about the squared skewness of real scores
_MAX_BUFFERED_VALUES = 2**17


class IntervalRule(NamedTuple):
    """A two-sided interval: Student's, or a confidence sequence that is valid at all sample sizes at once."""

    significance_level: float = SIGNIFICANCE_LEVEL
    sequential: bool = False

    def compute_margins(self, count: int, skewness: Any) -> tuple[Any, Any]:
        """Return the distances from the mean to the lower and upper bound, in standard errors.

        The side of the long tail is widened by the first Cornish-Fisher term. A small sample may not show its
        skewness, so both sides are also widened by a second-order term. `skewness` may be an array.
        """
        tail_probability = self.significance_level / 2
        if self.sequential:
            # Solve for the t at which the likelihood ratio, mixed over the prior, reaches 1 / significance_level.
            total = count + _PRIOR_PRECISION
            ratio = -expm1(log(self.significance_level**2 * _PRIOR_PRECISION / total) / count) * total / count
            critical_value = sqrt((count - 1) * ratio / (1 - ratio)) if ratio < 1 else inf
        else:
            critical_value = -stdtrit(float(count - 1), tail_probability)
        critical_value *= 1 + _SMALL_SAMPLE_TERM / count
        skew_correction = skewness * (2 * ndtri(tail_probability) ** 2 + 1) / (6 * sqrt(count))
        lower_margin = critical_value + np.maximum(-skew_correction, 0)
        return lower_margin, critical_value + np.maximum(skew_correction, 0)


FIXED_SIZE_RULE = IntervalRule()


@dataclass(frozen=True)
class Moments:
    """The size, mean, standard deviation (0 for one value) and skewness of a sample."""

    count: int
    mean: float
    standard_deviation: float
    skewness: float

    @classmethod
    def from_central_sums(cls, count: int, mean: float, squares: float, cubes: float) -> Moments:
        """Build the moments from the sums of the squared and cubed deviations from `mean`."""
        if squares <= 0:
            return cls(count, mean, 0.0, 0.0)
        return cls(count, mean, sqrt(squares / max(count - 1, 1)), cubes * sqrt(count) / squares**1.5)

    @property
    def standard_error(self) -> float | None:
        """The standard error of the mean, or None for a single value."""
        return self.standard_deviation / sqrt(self.count) if self.count > 1 else None

    def compute_interval(
        self, rule: IntervalRule = FIXED_SIZE_RULE
    ) -> tuple[float, float] | tuple[None, None]:
        """Return the confidence interval of the mean under `rule`, or Nones if it is unbounded."""
        if (standard_error := self.standard_error) is None:
            return None, None
        below, above = rule.compute_margins(self.count, self.skewness)
        if below == inf:
            return None, None
        return float(self.mean - below * standard_error), float(self.mean + above * standard_error)

    def get_verdict(self, rule: IntervalRule) -> str:
        """Return BETTER or WORSE if the interval of these paired differences excludes 0, else UNDECIDED."""
        low, high = self.compute_interval(rule)
        if self.count < MIN_GAMES or low is None or high is None or low <= 0 <= high:
            return UNDECIDED
        return BETTER if low > 0 else WORSE


def compute_moments(values: np.ndarray, counts: np.ndarray | None = None) -> Moments:
    """Return the moments of `values`, each of which occurs `counts` times (default: once)."""
    counts = np.ones(len(values), np.int64) if counts is None else counts
    count = int(counts.sum())
    mean = float((values.astype(float) * counts).sum() / count)
    deviations = values - mean
    squares = deviations * deviations * counts
    return Moments.from_central_sums(count, mean, float(squares.sum()), float((squares * deviations).sum()))


def estimate_required_games(differences: IntegerHistogram, effect_size: float, rule: IntervalRule) -> int:
    """Return the number of games at which `rule` gives the verdict BETTER with a power of 80%.

    This is a bootstrap with a fixed seed. `differences` gives the shape of the distribution, and `effect_size`
    its mean in standard deviations. Runs of 2n games are sums of random pairs of runs of n games, so the cost
    grows with the logarithm of the result.
    """
    rng, values = np.random.default_rng(0), differences.draw_stratified_sample(SIMULATION_SIZE)
    values = (values - values.mean()) / values.std()

    def concatenate_runs(left: np.ndarray, right: np.ndarray, count: int) -> np.ndarray:
        sums = left + right.take(rng.permutation(SIMULATION_SIZE), axis=1)
        sums[0] *= sqrt(count) / sums[0].std()  # otherwise the pairing's chance correlation would accumulate
        return sums

    def has_target_power(sums: np.ndarray, count: int) -> bool:
        if count < MIN_GAMES:
            return False
        mean, square, cube = sums / float(count)
        variance = np.maximum(square - mean * mean, 1e-12)
        skewness = (cube - mean * (3 * variance + mean * mean)) / (variance * np.sqrt(variance))
        below, _ = rule.compute_margins(count, skewness.clip(-sqrt(count), sqrt(count)))
        return np.mean(effect_size + mean > below * np.sqrt(variance / float(count - 1))) >= _TARGET_POWER

    # levels[k] is [power, run]: the sums of the first three powers over 2**k games. Small runs that miss a rare
    # loss pass by accident, so the search descends from a size that also passes the normal approximation.
    levels, min_size = [np.stack([values, values**2, values**3])], (4 / effect_size) ** 2
    while (size := 2 ** (len(levels) - 1)) < min_size or not has_target_power(levels[-1], size):
        levels.append(concatenate_runs(levels[-1], levels[-1], 2 * size))
    sums, count, step = np.zeros_like(levels[0]), 0, size
    while step > max(1, count // 128):
        step //= 2
        extended = concatenate_runs(sums, levels[step.bit_length() - 1], count + step)
        if not has_target_power(extended, count + step):
            sums, count = extended, count + step
    return count + step


class IntegerHistogram:
    """A multiset of integers. Its memory is bounded by the distinct values, and insertion order is irrelevant."""

    def __init__(self) -> None:
        self._values, self._counts = np.empty(0, np.int64), np.empty(0, np.int64)
        self._buffer: list[np.ndarray] = []
        self._buffered_count = 0

    def add(self, values: np.ndarray) -> None:
        """Insert `values`."""
        self._buffer.append(values.copy())  # a view would keep its base array alive
        self._buffered_count += len(values) + 16  # the overhead of an array
        if self._buffered_count > _MAX_BUFFERED_VALUES:
            self.get_bins()

    def get_bins(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct values in ascending order, and their counts."""
        if self._buffer:
            new_values, counts = np.unique(np.concatenate(self._buffer), return_counts=True)
            values = np.concatenate([self._values, new_values])
            order = values.argsort(kind="stable")  # merges the two sorted runs
            values, counts = values[order], np.concatenate([self._counts, counts])[order]
            starts = np.flatnonzero(np.diff(values, prepend=values[0] - 1))
            self._values, self._counts = values[starts], np.add.reduceat(counts, starts)
            self._buffer, self._buffered_count = [], 0
        return self._values, self._counts

    def compute_moments(self) -> Moments:
        """Return the moments of all values."""
        return compute_moments(*self.get_bins())

    def compute_quantile(self, fraction: float) -> float:
        """Return the quantile at `fraction`, interpolated as `numpy.quantile` does."""
        values, counts = self.get_bins()
        ends = counts.cumsum()
        rank = fraction * (int(ends[-1]) - 1)
        below, above = values[ends.searchsorted([int(rank), ceil(rank)], side="right")].tolist()
        return below + (above - below) * (rank - int(rank))

    def draw_stratified_sample(self, size: int) -> np.ndarray:
        """Return `size` evenly spaced order statistics, which are all equal only if all values are."""
        values, counts = self.get_bins()
        ends = counts.cumsum()
        sample = values[ends.searchsorted((np.arange(size) + 0.5) / size * ends[-1], side="right")]
        if sample[0] == sample[-1]:
            sample[[0, -1]] = values[[0, -1]]
        return sample

    def count_signs(self) -> tuple[int, int, int]:
        """Return the numbers of positive, zero and negative values."""
        values, counts = self.get_bins()
        return int(counts[values > 0].sum()), int(counts[values == 0].sum()), int(counts[values < 0].sum())
