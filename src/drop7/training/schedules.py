"""Training hyperparameters as functions of progress.

`iteration` counts this run's iterations; `prior_iterations` counts those of the weights that it started from.
`fraction` is the fraction of this run's budget that is spent.
"""

POSITIONS_PER_ITERATION = 4096
REPLAY_CAPACITY = 512  # iterations

_MIN_WARMUP_ITERATIONS = 16
_DECAY_FRACTION = 0.8  # of the budget, over which the learning rate falls linearly to 0
_FINAL_PHASE_START, _FINAL_PHASE_SQUARES = 0.86, 4
_SHAPING_REWARD, _SHAPING_POSITIONS = 0.4, 4e6


def get_learning_rate_scale(iteration: int, prior_iterations: int, fraction: float) -> float:
    """Return the factor on the learning rates. Trained weights get a longer warm-up and smaller steps."""
    warmup_factor = iteration / min(max(_MIN_WARMUP_ITERATIONS, prior_iterations // 24), REPLAY_CAPACITY)
    decay_factor = max(0.0, 1 - fraction) / _DECAY_FRACTION
    return (
        min(1.0, warmup_factor, decay_factor) / (1 + prior_iterations * POSITIONS_PER_ITERATION / 25e6) ** 0.5
    )


def get_ema_rate(iteration: int, prior_iterations: int) -> float:
    """Return the weight of the newest parameters in their moving average. It falls as steps become mostly noise."""
    return min(1.0, max(10 / iteration, min(0.02, 100 / (prior_iterations + iteration))))


def get_replay_window(iteration: int, prior_iterations: int) -> int:
    """Return how many recent iterations to sample from: few while the network changes fast, since targets age."""
    return min(iteration, max(8, (prior_iterations + iteration) // 12), REPLAY_CAPACITY)


def get_trace_decay(iterations_at_discount: int, predicts_points: bool) -> float:
    """Return lambda. Long traces propagate values quickly at first; later, short ones have less variance."""
    final_decay = 0.6 if predicts_points else 0.5
    return final_decay + 0.35 / (1 + iterations_at_discount * POSITIONS_PER_ITERATION / 5e6)


def get_square_count(fraction: float) -> int:
    """Return the Latin squares for the best columns. The final phase takes more, to reduce maximization bias."""
    return _FINAL_PHASE_SQUARES if fraction >= _FINAL_PHASE_START else 1


def get_shaping_weight(total_iterations: int) -> float:
    """Return the value of keeping the board empty for ever, which the points objective adds early in training.

    An untrained policy never clears the board, so points alone hardly tell it to keep the board low.
    """
    return _SHAPING_REWARD * max(0.0, 1 - total_iterations * POSITIONS_PER_ITERATION / _SHAPING_POSITIONS)


def get_ruleset_index(iteration: int, ruleset_count: int) -> int:
    """Return the ruleset of an iteration. The first has four in five, and the others take turns."""
    return 0 if iteration % 5 < 4 or ruleset_count == 1 else 1 + iteration // 5 % (ruleset_count - 1)
