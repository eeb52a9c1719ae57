"""Streaming statistics and verdicts of a comparison."""

import dataclasses
import math
from typing import Any

import numpy as np

from drop7.errors import InputError, format_truncated
from drop7.results.comparison import Comparison
from drop7.results.cross_fitting import CrossFittedSample, subtract_covariates
from drop7.results.failure import get_failure_parts
from drop7.results.games import GAME_FIELDS, Games, PairedGames
from drop7.results.manifest import Manifest
from drop7.results.statistics import (
    FIXED_SIZE_RULE,
    MIN_GAMES,
    SIGNIFICANCE_LEVEL,
    UNDECIDED,
    WITHHELD,
    IntegerHistogram,
    IntervalRule,
    Moments,
    compute_moments,
    estimate_required_games,
)
from drop7.results.stored_json import redact_home
from drop7.results.summary import Difference, FailureGroup, PolicySummary

PERCENTILES = (0, 5, 25, 50, 75, 95, 100)
DEFAULT_GAIN = "5%"

_MAX_FAILURE_GROUPS = 10
_SUMMED_FIELDS = ("moves", "clears", "reveals", "longest_chain", "work", "depth", "incomplete")
_SUMMED_ROWS = [GAME_FIELDS.index(name) for name in _SUMMED_FIELDS]


class ComparisonAccumulator:
    """Accumulates paired games in the order of their seeds. Results are independent of the block sizes."""

    def __init__(self, policy_count: int) -> None:
        self.played = 0
        self._policies = [_PolicyAccumulator() for _ in range(policy_count)]
        self._paired_differences = [
            ScoreSample(policy.scores, self._policies[0].scores) for policy in self._policies[1:]
        ]
        self._significance_level = SIGNIFICANCE_LEVEL / max(policy_count - 1, 1)  # Bonferroni correction

    def add(self, block: PairedGames) -> None:
        """Append the next games of all policies."""
        first = block[0]
        for accumulator, games in zip(self._policies, block, strict=True):
            accumulator.add(games)
        for sample, games in zip(self._paired_differences, block[1:], strict=True):
            covariates = [] if games.luck is None or first.luck is None else [games.luck, -first.luck]
            sample.add(games.scores - first.scores, *covariates)
        self.played += len(first)

    def are_all_decided(self) -> bool:
        """Return whether the confidence sequence of every difference excludes 0."""
        rule = IntervalRule(self._significance_level, sequential=True)
        samples = self._paired_differences
        return all(sample.fit(rule)[0].get_verdict(rule) != UNDECIDED for sample in samples)

    def build_comparison(self, manifest: Manifest, gain: float | str = DEFAULT_GAIN) -> Comparison:
        """Return the statistics so far, with the games needed to detect `gain`."""
        if not self.played:
            return Comparison(manifest=manifest, played=0, policies=[], differences=[])
        policies = list(
            map(
                _PolicyAccumulator.summarize,
                self._policies,
                manifest.policies,
                manifest.display_names,
                strict=True,
            )
        )
        first, gain_points = policies[0], resolve_gain(gain, policies[0].mean_score)
        rule = IntervalRule(self._significance_level, manifest.is_sequential(self.played))
        withheld_reason = None if manifest.is_complete(self.played) else "the run is unfinished"
        if any(policy.failed for policy in policies):
            withheld_reason = "some games failed"

        differences = []
        for policy, sample in zip(policies[1:], self._paired_differences, strict=True):
            wins, ties, losses = sample.histogram.count_signs()
            if withheld_reason:
                verdict, sentence = WITHHELD, f"No verdict on {policy.label}: {withheld_reason}."
            else:
                verdict = sample.fit(rule)[0].get_verdict(rule)
                sentence = _describe_verdict(verdict, policy, first, ties, manifest.max_moves)
            differences.append(
                Difference(
                    policy=policy.policy,
                    against=first.policy,
                    **sample.summarize("mean", "adjusted_mean", rule),
                    median=sample.histogram.compute_quantile(0.5),
                    wins=wins,
                    ties=ties,
                    losses=losses,
                    verdict=verdict,
                    sentence=sentence,
                    gain=gain_points,
                    games_needed=sample.estimate_required_games(gain_points, rule),
                )
            )
        return Comparison(manifest=manifest, played=self.played, policies=policies, differences=differences)


class ScoreSample:
    """Scores or paired differences, with luck as control variates if it was measured.

    Differences take their coefficients from `operands`, the two policies' samples, so that the adjusted difference
    equals the difference of the adjusted means. Their covariates are the first's luck and minus the second's.
    """

    def __init__(self, *operands: ScoreSample) -> None:
        self._operands = operands
        self.histogram = IntegerHistogram()
        self._cross_fitted: CrossFittedSample | None = None

    def add(self, values: np.ndarray, *covariates: np.ndarray) -> None:
        """Append `values`, and their zero-mean `covariates` if there are any."""
        self.histogram.add(values)
        if covariates:
            self._cross_fitted = self._cross_fitted or CrossFittedSample(len(covariates))
            self._cross_fitted.add(values, *covariates)

    def fit(self, rule: IntervalRule) -> tuple[Moments, np.ndarray]:
        """Return the moments that a verdict uses, and the coefficients of their adjustment."""
        raw = self.histogram.compute_moments()
        if self._cross_fitted is None:
            return raw, np.zeros(0)
        coefficients = [operand.fit(FIXED_SIZE_RULE)[1] for operand in self._operands]
        return self._cross_fitted.fit(raw, rule, np.hstack(coefficients) if coefficients else None)

    def estimate_required_games(self, gain: float, rule: IntervalRule) -> int | None:
        """Return the games needed to detect a mean of `gain`, or None without a gain or a variance."""
        (moments, coefficients), distribution = self.fit(rule), self.histogram
        if self._cross_fitted and coefficients.any():
            adjusted = self._cross_fitted.adjust_first_responses(coefficients)
            if np.ptp(adjusted):
                distribution = IntegerHistogram()
                distribution.add(adjusted)
        if not (gain and moments.standard_deviation):
            return None
        return estimate_required_games(distribution, gain / moments.standard_deviation, rule)

    def summarize(
        self, mean_key: str, adjusted_key: str, rule: IntervalRule, min_mean: float = -math.inf
    ) -> dict[str, Any]:
        """Return the mean, standard error and interval as fields. `min_mean` bounds the true mean from below."""
        estimates, fields = [(mean_key, "", self.histogram.compute_moments())], dict[str, Any]()
        if self._cross_fitted:
            estimates.append((adjusted_key, "adjusted_", self.fit(rule)[0]))
        for key, prefix, moments in estimates:
            low, high = moments.compute_interval(rule)
            low = low and max(low, min(min_mean, moments.mean))  # an adjusted mean can fall below min_mean
            fields[key] = moments.mean
            fields |= {f"{prefix}se": moments.standard_error, f"{prefix}low": low, f"{prefix}high": high}
        return fields


def adjust_scores(games: Games) -> np.ndarray:
    """Return the luck-adjusted score of each game, or the raw scores if luck was not measured."""
    if games.luck is None:
        return games.scores
    sample = CrossFittedSample(1)
    sample.add(games.scores, games.luck)
    _, coefficients = sample.fit(compute_moments(games.scores), FIXED_SIZE_RULE)
    return subtract_covariates(games.scores, games.luck[:, None], coefficients)


def resolve_gain(gain: float | str, baseline_score: float) -> float:
    """Return `gain` in points. Text that ends in % is a percentage of `baseline_score`."""
    try:
        text = str(gain).strip()
        amount = float(text.removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 1e-6 <= amount <= 1e15:
        raise InputError(
            f"gain must be positive, in points or per cent as in 5%, got {format_truncated(gain)}"
        )
    return amount * baseline_score / 100 if text.endswith("%") else amount


def _describe_verdict(
    verdict: str, policy: PolicySummary, first: PolicySummary, ties: int, max_moves: int
) -> str:
    if verdict != UNDECIDED:
        qualifier = f" within {max_moves:,} moves" * bool(policy.censored or first.censored)
        return f"{policy.label} is {verdict} than {first.label}{qualifier}."
    reason = ": every game tied" * (ties == policy.games)
    if policy.games < MIN_GAMES:
        reason = f": a verdict takes {MIN_GAMES} games"
    return f"{policy.label} against {first.label} is undecided{reason}."


class _PolicyAccumulator:
    def __init__(self) -> None:
        self.scores = ScoreSample()
        self.totals = np.zeros(len(_SUMMED_FIELDS))  # float64: exact up to 2**53, and cannot overflow
        self.longest_chain = self.censored = 0
        self.seconds = 0.0
        self.failures: dict[str, FailureGroup] = {}

    def add(self, games: Games) -> None:
        self.scores.add(games.scores, *([] if games.luck is None else [games.luck]))
        self.totals += games.table[_SUMMED_ROWS].sum(axis=1)
        self.longest_chain = max(self.longest_chain, int(games.longest_chain.max()))
        self.censored += int(games.censored.sum())
        self.seconds += games.seconds
        for seed, message in sorted(games.failures.items()):
            cause, position = get_failure_parts(message)
            cause = redact_home(cause)
            if cause not in self.failures and len(self.failures) >= _MAX_FAILURE_GROUPS:
                cause = "other causes"
            if cause not in self.failures:
                self.failures[cause] = FailureGroup(cause, 0, seed, position, redact_home(str(message)))
            self.failures[cause].games += 1

    def summarize(self, name: str, label: str) -> PolicySummary:
        histogram = self.scores.histogram
        game_count = int(histogram.get_bins()[1].sum())
        totals = dict(zip(_SUMMED_FIELDS, self.totals.tolist(), strict=True))
        failed, moves = sum(group.games for group in self.failures.values()), max(totals["moves"], 1)
        return PolicySummary(
            policy=name,
            label=label,
            games=game_count,
            **self.scores.summarize("mean_score", "adjusted_score", FIXED_SIZE_RULE, min_mean=0.0),
            lower_bound=bool(self.censored or failed),
            median_score=histogram.compute_quantile(0.5),
            quantiles={str(percent): histogram.compute_quantile(percent / 100) for percent in PERCENTILES},
            mean_moves=totals["moves"] / game_count,
            clears_per_move=totals["clears"] / moves,
            reveals_per_move=totals["reveals"] / moves,
            longest_chain=self.longest_chain,
            mean_longest_chain=totals["longest_chain"] / game_count,
            work_per_move=totals["work"] / moves,
            mean_depth=totals["depth"] / moves,
            incomplete=int(totals["incomplete"]),
            censored=self.censored,
            failed=failed,
            failures=[dataclasses.replace(group) for group in self.failures.values()],
            ms_per_decision=1000 * self.seconds / max(totals["moves"] + failed, 1),
        )
