"""Simulates coverage, false verdicts, power and the luck adjustment on real scores.

Run: python benchmarks/interval_coverage.py [POLICY ...]

A pool of games stands for each policy's true distribution, and runs are drawn from it with replacement.
"""

import itertools
import sys

import numpy as np

import drop7
from drop7.experiments.compare import DEFAULT_SEQUENTIAL_GAMES, iterate_interim_sizes
from drop7.results.accumulator import ScoreSample
from drop7.results.statistics import (
    BETTER,
    FIXED_SIZE_RULE,
    SIGNIFICANCE_LEVEL,
    UNDECIDED,
    IntervalRule,
    Moments,
    compute_moments,
)

POOL_SIZE, RUN_COUNT, SEQUENTIAL_RUN_COUNT = 4000, 10_000, 2000
LUCK_POOL_SIZE, LUCK_RUN_COUNT, LUCK_SEQUENTIAL_RUN_COUNT = 600, 2000, 300
SIZES = 12, 30, 100, 1000
EFFECT_SIZES = 1, 0.5, 0.3, 0.1  # standard deviations
INTERIM_SIZES = [*itertools.takewhile(lambda size: size < DEFAULT_SEQUENTIAL_GAMES, iterate_interim_sizes(0))]
SEQUENTIAL_RULE = IntervalRule(sequential=True)

rng = np.random.default_rng(7)


def compute_prefix_moments(values, counts):
    """Return the moments of `values[:count]` for each of `counts`."""
    counts = np.array(counts)
    mean, square, cube = (
        powers.cumsum()[counts - 1] / counts for powers in (values, values**2, values**2 * values)
    )
    variance = square - mean**2
    fields = counts, mean, counts * variance, counts * (cube - 3 * mean * variance - mean**3)
    return [
        Moments.from_central_sums(*row) for row in zip(*(field.tolist() for field in fields), strict=True)
    ]


def measure_coverage(scores):
    """Return the coverage of the mean's interval at each of SIZES."""
    covered = np.zeros(len(SIZES))
    for _ in range(RUN_COUNT):
        prefixes = compute_prefix_moments(rng.choice(scores, SIZES[-1]) - scores.mean(), SIZES)
        covered += [low <= 0 <= high for low, high in map(Moments.compute_interval, prefixes)]
    return covered / RUN_COUNT


def measure_false_verdicts(draw_differences):
    """Return the rates at SIZES, until decided, and after an extension. `draw_differences(n)` has a mean of 0."""

    def has_verdict(analysis, sequential):
        rule = IntervalRule(SIGNIFICANCE_LEVEL / len(analysis), sequential)
        return any(moments.get_verdict(rule) != UNDECIDED for moments in analysis)

    def draw_analyses(sizes):
        return list(
            zip(*(compute_prefix_moments(row, sizes) for row in draw_differences(sizes[-1])), strict=True)
        )

    fixed_counts, extended_count, sequential_count = np.zeros(len(SIZES)), 0, 0
    for _ in range(RUN_COUNT):
        analyses = draw_analyses(SIZES)
        fixed_counts += (verdicts := [has_verdict(analysis, False) for analysis in analyses])
        extended_count += verdicts[2] or has_verdict(analyses[-1], True)
    for _ in range(SEQUENTIAL_RUN_COUNT):  # a run may be cut off at any interim analysis
        analyses = draw_analyses([*INTERIM_SIZES, DEFAULT_SEQUENTIAL_GAMES])
        sequential_count += any(has_verdict(analysis, True) for analysis in analyses)
    return [*fixed_counts / RUN_COUNT, sequential_count / SEQUENTIAL_RUN_COUNT, extended_count / RUN_COUNT]


def build_luck_pool(baseline, games):
    """Return [scores, luck, baseline's scores, baseline's luck], each shifted to a mean of 0."""
    pool = np.array([games.scores, games.luck, baseline.scores, baseline.luck])
    return np.rint(pool - pool.mean(axis=1, keepdims=True)).astype(np.int64)


def build_difference_sample(scores, luck, baseline_scores, baseline_luck):
    minuend, subtrahend = ScoreSample(), ScoreSample()
    minuend.add(scores, luck)
    subtrahend.add(baseline_scores, baseline_luck)
    sample = ScoreSample(minuend, subtrahend)
    sample.add(scores - baseline_scores, luck, -baseline_luck)
    return sample


def measure_power(differences, effect_size, rule):
    """Return the games needed, and the fraction of runs of that size whose verdict is "better"."""
    gain, sample = effect_size * differences.std(), ScoreSample()
    sample.add(differences.astype(np.int64))
    game_count, shifted = sample.estimate_required_games(gain, rule), differences - differences.mean() + gain
    verdicts = [compute_moments(rng.choice(shifted, game_count)).get_verdict(rule) for _ in range(RUN_COUNT)]
    return f"{verdicts.count(BETTER) / RUN_COUNT:.1%} at {game_count:,}"


def measure_luck_adjustment(pool, game_count):
    """Return the mean width ratio, the bias in raw standard errors, and the rates of false and of lost verdicts.

    A verdict is lost if only the raw interval excludes 0. That is measured where the raw power is about 50%.
    """
    standard_error, rows = (pool[0] - pool[2]).std() / game_count**0.5, []
    for _ in range(LUCK_RUN_COUNT):
        sample = build_difference_sample(*rng.choice(pool, game_count, axis=1))
        adjusted, raw = sample.fit(FIXED_SIZE_RULE)[0], sample.histogram.compute_moments()
        (low, high), (raw_low, raw_high) = adjusted.compute_interval(), raw.compute_interval()
        is_lost = low <= -2 * standard_error < raw_low
        rows.append(
            [
                (high - low) / (raw_high - raw_low),
                adjusted.mean / standard_error,
                not low <= 0 <= high,
                is_lost,
            ]
        )
    ratio, bias, false_rate, lost_rate = np.mean(rows, axis=0)
    return f"{ratio:.2f}", f"{bias:+.2f}", false_rate, lost_rate


def measure_sequential_luck_adjustment(pool, max_games=200):
    """Return the rate of false verdicts at any interim analysis up to `max_games`."""
    sizes, false_count = [size for size in INTERIM_SIZES if size <= max_games], 0
    for _ in range(LUCK_SEQUENTIAL_RUN_COUNT):
        run = rng.choice(pool, max_games, axis=1)
        analyses = (build_difference_sample(*run[:, :size]).fit(SEQUENTIAL_RULE)[0] for size in sizes)
        false_count += any(moments.get_verdict(SEQUENTIAL_RULE) != UNDECIDED for moments in analyses)
    return false_count / LUCK_SEQUENTIAL_RUN_COUNT


def print_row(*cells):
    print(
        "|", " | ".join(cell if isinstance(cell, str) else f"{cell:.1%}" for cell in cells), "|", flush=True
    )


def print_raw_tables(policies):
    pools = {policy: drop7.play_games(policy, range(POOL_SIZE)).scores.astype(float) for policy in policies}
    print(f"Coverage of a mean's interval at {SIZES} games, in {RUN_COUNT:,} runs")
    for policy, scores in pools.items():
        moments = compute_moments(scores)
        shape = f"deviation {moments.standard_deviation / moments.mean:.0%}, skewness {moments.skewness:.1f}"
        print_row(f"`{policy}` ({shape})", *measure_coverage(scores))

    print(f"\nFalse verdicts at {SIZES} games; until decided; at 100 or, extended, at 1,000")
    skewed = scores - drop7.play_games("random", range(POOL_SIZE)).scores
    for count in 2, 4:
        rates = measure_false_verdicts(
            lambda size, k=count - 1: rng.choice(scores, (k, size)) - rng.choice(scores, size)
        )
        print_row(f"{count} policies that score like `{policy}`", *rates)
    rates = measure_false_verdicts(lambda size: rng.choice(skewed, (1, size)) - skewed.mean())
    print_row(f"`{policy}` against `random`, shifted to the same mean", *rates)

    print(f"\nPower at the games needed, for gains of {EFFECT_SIZES} standard deviations")
    for name, differences, rule in [
        ("right-skewed", skewed, FIXED_SIZE_RULE),
        ("left-skewed", -skewed, FIXED_SIZE_RULE),
        ("left-skewed, sequential", -skewed, SEQUENTIAL_RULE),
    ]:
        print_row(name, *(measure_power(differences, effect_size, rule) for effect_size in EFFECT_SIZES))


def print_luck_table(policy):
    print("\nLuck: games, width over the raw width, bias in standard errors, false verdicts, lost verdicts")
    for pair, max_moves in [
        (("one-move", policy), 2000),
        (("one-move", policy), 40),
        (("random", "one-move"), 2000),
    ]:
        pool = build_luck_pool(
            *drop7.compare(*pair, games=LUCK_POOL_SIZE, max_moves=max_moves, luck=True).games
        )
        for game_count in SIZES[:-1]:
            print_row(
                f"{pair}, {max_moves} moves", str(game_count), *measure_luck_adjustment(pool, game_count)
            )
        print_row("false verdicts until decided", measure_sequential_luck_adjustment(pool))


if __name__ == "__main__":
    specs = sys.argv[1:] or ["one-move", "fast"]
    print_raw_tables(specs)
    print_luck_table(specs[-1])
