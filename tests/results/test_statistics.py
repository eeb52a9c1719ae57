from itertools import islice

import numpy as np
import pytest
import scipy.stats

import drop7
from drop7.experiments.compare import iterate_interim_sizes
from drop7.results import statistics
from drop7.results.cross_fitting import CrossFittedSample
from drop7.results.statistics import (
    BETTER,
    FIXED_SIZE_RULE,
    UNDECIDED,
    IntegerHistogram,
    IntervalRule,
    compute_moments,
    estimate_required_games,
)

SEQUENTIAL_RULE = IntervalRule(sequential=True)


@pytest.fixture(scope="module")
def scores():
    return drop7.play_games("one-move", range(4000)).scores


def make_histogram(values):
    histogram = IntegerHistogram()
    histogram.add(values)
    return histogram


def fit_control_variates(responses, *covariates, chunk_count=1):
    sample = CrossFittedSample(len(covariates))
    for indices in np.array_split(np.arange(len(responses)), chunk_count):
        sample.add(responses[indices], *(covariate[indices] for covariate in covariates))
    return sample.fit(compute_moments(responses), FIXED_SIZE_RULE)[0]


def test_histogram_matches_numpy_and_scipy_for_any_chunking(scores, monkeypatch):
    monkeypatch.setattr(statistics, "_MAX_BUFFERED_VALUES", 500)
    values, histogram = scores // 1000 - 150, IntegerHistogram()
    for chunk in np.array_split(values, 37):
        histogram.add(chunk)
    moments = histogram.compute_moments()
    assert moments == make_histogram(values).compute_moments()
    expected = values.mean(), scipy.stats.sem(values), scipy.stats.skew(values)
    assert (moments.mean, moments.standard_error, moments.skewness) == pytest.approx(expected)
    for fraction in 0, 0.05, 0.5, 0.9999, 1:
        assert histogram.compute_quantile(fraction) == pytest.approx(np.quantile(values, fraction))
    assert histogram.count_signs() == ((values > 0).sum(), (values == 0).sum(), (values < 0).sum())


def test_interval_is_students_widened_towards_the_tail(scores):
    sample = scores[:100]
    student = scipy.stats.ttest_1samp(sample, 0).confidence_interval()
    low, high = compute_moments(sample).compute_interval()
    assert sample.mean() - low == pytest.approx(1.03 * (sample.mean() - student.low))
    assert high - student.high > student.low - low
    assert compute_moments(-sample).compute_interval() == pytest.approx((-high, -low))


def test_sequential_bound_has_a_likelihood_ratio_of_20(scores):
    sample = np.concatenate([scores[:20], -scores[:20]])  # its mean and skewness are 0
    shifted, total = (
        sample - compute_moments(sample).compute_interval(SEQUENTIAL_RULE)[0] / (1 + 3 / 40),
        40 + 10,
    )
    squares = total * (shifted**2).sum()
    assert (10 / total) ** 0.5 * (squares / (squares - shifted.sum() ** 2)) ** 20 == pytest.approx(20)


def test_intervals_cover_the_mean_of_real_scores(scores):
    samples = np.random.default_rng(1).choice(scores, (2000, 100))
    bounds = np.array([compute_moments(sample).compute_interval() for sample in samples])
    assert 0.93 <= np.mean((bounds[:, 0] <= scores.mean()) & (scores.mean() <= bounds[:, 1])) <= 0.97


def test_false_verdict_rate_holds_for_12_skewed_games(scores):
    samples = np.random.default_rng(3).choice(scores - scores.mean(), (4000, 12))
    assert (
        np.mean([compute_moments(sample).get_verdict(FIXED_SIZE_RULE) != UNDECIDED for sample in samples])
        <= 0.05
    )


def test_only_the_confidence_sequence_is_valid_under_interim_analyses(scores):
    rng, sizes = np.random.default_rng(2), list(islice(iterate_interim_sizes(0), 45))
    false_verdicts = {FIXED_SIZE_RULE: 0, SEQUENTIAL_RULE: 0}
    for _ in range(150):
        differences = np.subtract(*rng.choice(scores, (2, sizes[-1])))
        analyses = [compute_moments(differences[:size]) for size in sizes]
        for rule in false_verdicts:
            false_verdicts[rule] += any(moments.get_verdict(rule) != UNDECIDED for moments in analyses)
    assert false_verdicts[SEQUENTIAL_RULE] <= 0.05 * 150 < false_verdicts[FIXED_SIZE_RULE] / 2


@pytest.mark.parametrize(
    ("shape", "effect_size", "rule"),
    [
        ("left", 1, FIXED_SIZE_RULE),
        ("left", 0.5, FIXED_SIZE_RULE),
        ("left", 0.3, IntervalRule(0.01)),
        ("left", 0.3, SEQUENTIAL_RULE),
        ("right", 0.3, FIXED_SIZE_RULE),
        ("rare loss", 0.2, FIXED_SIZE_RULE),
    ],
)
def test_required_games_give_80_percent_power(scores, shape, effect_size, rule):
    pool = {"left": -scores, "right": scores, "rare loss": -scores * (np.arange(4000) % 20 == 0)}[shape]
    game_count = estimate_required_games(make_histogram(pool), effect_size, rule)
    samples = np.random.default_rng(4).choice(
        pool - pool.mean() + effect_size * pool.std(), (2000, game_count)
    )
    assert (
        0.78 <= np.mean([compute_moments(sample).get_verdict(rule) == BETTER for sample in samples]) <= 0.85
    )


@pytest.mark.parametrize(("effect_size", "expected"), [(1e9, 8), (1e-3, 8.06e6), (1e-12, 8.06e24)])
def test_required_games_at_extreme_effect_sizes(scores, effect_size, expected):
    game_count = estimate_required_games(make_histogram(scores), effect_size, FIXED_SIZE_RULE)
    assert game_count == pytest.approx(expected, rel=0.06)


def test_cross_fitting_equals_explicit_regressions_for_any_chunking():
    rng, count = np.random.default_rng(5), 9000
    luck = rng.integers(-(10**5), 10**5, (2, count))
    responses = 10**6 + luck[0] // 2 - luck[1] + rng.exponential(1e4, count).astype(int)
    adjusted, folds = responses.astype(float), np.arange(count) % 16
    for fold in range(16):
        design = np.column_stack([np.ones(count), *luck])[folds != fold]
        adjusted[folds == fold] -= (
            np.linalg.lstsq(design, responses[folds != fold])[0][1:] @ luck[:, folds == fold]
        )
    moments = fit_control_variates(responses, *luck)
    assert moments == fit_control_variates(responses, *luck, chunk_count=37)
    assert vars(moments) == pytest.approx(vars(compute_moments(adjusted)))


@pytest.mark.parametrize("coefficient", [0, 0.3, 2])
def test_adjusted_mean_is_unbiased_covered_and_never_wider(scores, coefficient):
    rng, errors, is_covered = np.random.default_rng(6), [], []
    for _ in range(500):
        noise, luck = rng.choice(scores - scores.mean(), (2, 40))
        responses = np.rint(noise + coefficient * luck)
        moments = fit_control_variates(responses, luck)
        low, high = moments.compute_interval()
        assert high - low <= np.ptp(compute_moments(responses).compute_interval())
        errors.append(moments.mean)
        is_covered.append(low <= 0 <= high)
    assert abs(np.mean(errors)) < 3 * scipy.stats.sem(errors) and np.mean(is_covered) >= 0.93
    assert np.std(errors) < 1.15 * scores.std() / 40**0.5
