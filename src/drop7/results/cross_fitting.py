"""Control-variate adjustment of a mean, with cross-fitted coefficients.

Luck has a mean of 0, so subtracting any multiple of it that is independent of the game leaves the mean unbiased.
Game i is in fold i % 16, and its coefficients are the least-squares fit to the other folds.
"""

import numpy as np

from drop7.results.statistics import MIN_GAMES, SIMULATION_SIZE, IntervalRule, Moments

FOLD_COUNT = 16

_BLOCK_SIZE = SIMULATION_SIZE  # sums are taken over fixed blocks, so that chunk sizes change no digit
_MAX_WIDTH_RATIO = 0.9  # an adjustment is applied only if it narrows the interval to this fraction


class CrossFittedSample:
    """A stream of responses with `covariate_count` zero-mean covariates each, in constant memory."""

    def __init__(self, covariate_count: int) -> None:
        width = 2 + covariate_count  # a row is (1, response - origin, *covariates)
        self._origin: int | None = None  # the first response; subtracting it limits cancellation
        self._first_rows = self._pending_rows = np.empty((0, width))
        self._block_sums = np.zeros((FOLD_COUNT, width, width, width))

    def add(self, responses: np.ndarray, *covariates: np.ndarray) -> None:
        """Append games, in the order of their seeds."""
        self._origin = int(responses[0]) if self._origin is None else self._origin
        new_rows = np.column_stack([np.ones(len(responses)), responses - self._origin, *covariates])
        rows = np.concatenate([self._pending_rows, new_rows])
        if len(self._first_rows) < _BLOCK_SIZE:
            self._first_rows = rows[:_BLOCK_SIZE]
        while len(rows) >= _BLOCK_SIZE:
            self._block_sums += _sum_triple_products(rows[:_BLOCK_SIZE])
            rows = rows[_BLOCK_SIZE:]
        self._pending_rows = rows

    def fit(
        self, raw: Moments, rule: IntervalRule, coefficients: np.ndarray | None = None
    ) -> tuple[Moments, np.ndarray]:
        """Return the moments of the adjusted responses, and the `coefficients` [fold, covariate], fitted if None.

        Unless the adjustment narrows the interval under `rule`, the result is `raw` with zero coefficients.
        """
        sums = self._block_sums + _sum_triple_products(self._pending_rows)
        unadjusted = raw, np.zeros((FOLD_COUNT, sums.shape[1] - 2))
        if raw.count < MIN_GAMES:
            return unadjusted
        if coefficients is None:
            gram = sums[:, 0].sum(axis=0) - sums[:, 0]  # [fold, i, j], over all other folds
            scatter = gram - gram[:, :, :1] * gram[:, :1] / gram[:, :1, :1]
            coefficients = np.matvec(
                np.linalg.pinv(scatter[:, 2:, 2:], 1e-10, hermitian=True), scatter[:, 2:, 1]
            )

        weights = np.column_stack([np.zeros(FOLD_COUNT), np.ones(FOLD_COUNT), -coefficients])
        mean = float((weights * sums[:, 0, 0]).sum()) / raw.count
        weights[:, 0] = -mean  # now weights[fold] @ row is the adjusted response's deviation from its mean
        squares = float(np.einsum("fi,fj,fij->", weights, weights, sums[:, 0]))
        cubes = float(np.einsum("fi,fj,fk,fijk->", weights, weights, weights, sums))
        adjusted = Moments.from_central_sums(raw.count, mean + (self._origin or 0), squares, cubes)
        adjusted_width, raw_width = (
            float(sum(rule.compute_margins(raw.count, moments.skewness))) * moments.standard_deviation
            for moments in (adjusted, raw)
        )
        return (adjusted, coefficients) if adjusted_width < _MAX_WIDTH_RATIO * raw_width else unadjusted

    def adjust_first_responses(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the first 4,096 adjusted responses, up to a constant."""
        return subtract_covariates(self._first_rows[:, 1], self._first_rows[:, 2:], coefficients)


def subtract_covariates(
    responses: np.ndarray, covariates: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """Return `responses` [game] adjusted by `covariates` [game, covariate], rounded to points."""
    multiples = coefficients[np.arange(len(responses)) % FOLD_COUNT]
    return np.rint(responses - np.vecdot(covariates, multiples)).astype(np.int64)


def _sum_triple_products(rows: np.ndarray) -> np.ndarray:
    """Return [fold, i, j, k]: the sum of row[i] * row[j] * row[k] over each fold's rows."""
    folds = np.pad(rows, ((0, -len(rows) % FOLD_COUNT), (0, 0))).reshape(-1, FOLD_COUNT, rows.shape[1])
    return np.einsum("nfi,nfj,nfk->fijk", folds, folds, folds)
