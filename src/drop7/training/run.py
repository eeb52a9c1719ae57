"""`train`: a whole run, with checkpoints and evaluations along the way, and calibration at the end."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drop7.errors import InputError
from drop7.fileio.atomic import write_atomically
from drop7.fileio.lock import lock_directory
from drop7.fileio.paths import expand_user_path, translate_os_errors
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.network.value_scale import DEFAULT_DISCOUNT, DISCOUNT_PARAMETER
from drop7.network.weights import Weights, load_weights, validate_rulesets
from drop7.runtime.thread_pool import resolve_worker_count
from drop7.specs import make_integer_parameter
from drop7.training.calibration import EVALUATION_SEED, calibrate_weights, play_fast_games
from drop7.training.checkpoint import CurvePoint, TrainingDirectory
from drop7.training.plots import render_calibration, render_learning_curve
from drop7.training.trainer import Budget, Trainer, TrainingConfig

_DEFAULT_MINUTES = 10
_EVALUATION_COUNT = 20  # points on the learning curve of a whole budget
_POSITIONS_PER_GAME = 8000  # longer runs can afford more games for evaluation and calibration
_LEVELS_COST_FACTOR = 4  # of a game in a ruleset with levels, relative to Hardcore


@dataclass(frozen=True)
class TrainingResult:
    """The path of the final weights file, and the learning curve."""

    weights: Path
    curve: list[CurvePoint]


def train(
    out: str | Path,
    *,
    minutes: float | None = None,
    positions: int | None = None,
    ruleset: str | Ruleset | Sequence[str | Ruleset] | None = None,
    seed: int | str = 1,
    rollout_targets: int = 0,
    start: str | Path | None = None,
    discount: float | None = None,
    workers: int | None = None,
    checkpoint_seconds: float = 60,
    progress: Callable[[float, list[CurvePoint]], object] | None = None,
) -> TrainingResult:
    """Train a value network by self-play, or continue the run that `out` holds.

    Args:
        out: The run's directory.
        minutes: The whole run's budget in wall time. With neither budget, 10.
        positions: The whole run's budget in positions of self-play.
        ruleset: A ruleset, or up to four, of which the first gets 80% of the positions. By default those of
            `start`, or else Hardcore.
        seed: Seeds the initial weights and all randomness.
        rollout_targets: If positive, learn from returns over this many moves, in place of lambda-returns.
        start: A weights file to start from, or "shipped". By default the weights are random.
        discount: From 0.9 to 0.999. By default that of `start`, or else 0.99.
        workers: The number of threads; by default one for each core.
        checkpoint_seconds: The time between checkpoints.
        progress: Called after every iteration with the fraction of the budget that is spent, and the curve so far.

    Returns:
        The path of the calibrated weights, and the learning curve.

    Raises:
        InputError: An argument is invalid, `out` holds another run or is in use, or a file cannot be read or written.
    """
    path, budget, workers = (
        expand_user_path(out),
        _create_budget(minutes, positions),
        resolve_worker_count(workers),
    )
    initial_weights, rulesets = _resolve_start(start, ruleset)
    if discount is None:
        discount = initial_weights.discount if initial_weights else DEFAULT_DISCOUNT
    config = TrainingConfig(
        make_integer_parameter(0, 2**64 - 1).check("seed", seed),
        make_integer_parameter(0, 100).check("rollout_targets", rollout_targets),
        initial_weights.model.compute_digest() if initial_weights else "",
        DISCOUNT_PARAMETER.check("discount", discount),
        rulesets,
    )
    if not checkpoint_seconds >= 0:
        raise InputError(f"checkpoint_seconds must be >= 0, got {checkpoint_seconds:g}")

    with lock_directory(path, "lock", "training run"):
        directory = TrainingDirectory(path)
        with translate_os_errors("read", path):
            trainer, curve = directory.open_run(config, initial_weights)
        saved_time, saved_iterations = time.monotonic(), trainer.progress.iterations
        evaluation_count = int(_EVALUATION_COUNT * trainer.progress.get_fraction(budget))
        with closing(trainer.run_iterations(budget, workers)) as iterations:
            for _ in iterations:
                fraction = trainer.progress.get_fraction(budget)
                if int(_EVALUATION_COUNT * fraction) > evaluation_count:
                    evaluation_count = int(_EVALUATION_COUNT * fraction)
                    curve.append(_evaluate_weights(trainer, workers))
                    directory.write_curve(curve)
                if time.monotonic() - saved_time >= checkpoint_seconds:
                    directory.save_checkpoint(trainer, curve)
                    saved_time, saved_iterations = time.monotonic(), trainer.progress.iterations
                if progress:
                    progress(fraction, curve)
        if not curve or curve[-1].positions != trainer.progress.positions:
            curve.append(_evaluate_weights(trainer, workers))
        if trainer.progress.iterations != saved_iterations:
            directory.save_checkpoint(trainer, curve)
        _write_results(directory, trainer, curve, _format_command(budget, config, workers), workers)
    return TrainingResult(directory.weights, curve)


def _create_budget(minutes: float | None, positions: int | None) -> Budget:
    if minutes is None:
        minutes = _DEFAULT_MINUTES if positions is None else np.inf
    elif not 0 < minutes <= 1e7:
        raise InputError(f"minutes must be > 0 and <= 10,000,000, got {minutes:g}")
    max_positions = (
        np.inf if positions is None else make_integer_parameter(1, 10**12).check("positions", positions)
    )
    return Budget(max_positions, 60 * minutes)


def _resolve_start(
    start: str | Path | None, specs: str | Ruleset | Sequence[str | Ruleset] | None
) -> tuple[Weights | None, tuple[Ruleset, ...]]:
    """Return the initial weights, unless they are random, and the rulesets to train for."""
    rulesets = (
        None if specs is None else validate_rulesets([specs] if isinstance(specs, str | Ruleset) else specs)
    )
    if start is None:
        return None, rulesets or (HARDCORE,)
    weights = load_weights(None if start == "shipped" else start, rulesets[0] if rulesets else None)
    return weights, rulesets or weights.rulesets


def _count_games(trainer: Trainer, minimum: int, maximum: int) -> int:
    count = int(np.clip(trainer.progress.positions // _POSITIONS_PER_GAME, minimum, maximum))
    return count // _LEVELS_COST_FACTOR if trainer.config.rulesets[0].has_levels else count


def _evaluate_weights(trainer: Trainer, workers: int) -> CurvePoint:
    count = _count_games(trainer, 32, 1024)
    games = play_fast_games(
        trainer.export_weights(), trainer.config.rulesets[0], EVALUATION_SEED, count, workers
    )
    return CurvePoint(
        positions=trainer.progress.positions,
        seconds=round(trainer.progress.seconds, 1),
        games=count,
        mean_score=round(games.scores.mean()),
        se=round(games.scores.std(ddof=1) / count**0.5),
        mean_moves=round(games.moves.mean(), 2),
        fit_error=round(trainer.fit_error, 5),
    )


def _write_results(
    directory: TrainingDirectory, trainer: Trainer, curve: list[CurvePoint], command: str, workers: int
) -> None:
    """Calibrate, and write the plots and then the weights, unless the weights are up to date."""
    positions = trainer.progress.positions
    if (
        directory.weights.exists()
        and load_weights(directory.weights).provenance.get("positions") == positions
    ):
        return
    weights, data = calibrate_weights(
        trainer.export_weights(command), _count_games(trainer, 64, 8192), workers
    )
    directory.write_curve(curve)
    write_atomically(directory.curve_plot, render_learning_curve(curve))
    write_atomically(directory.calibration_plot, render_calibration(data))
    write_atomically(directory.weights, weights.to_bytes())


def _format_command(budget: Budget, config: TrainingConfig, workers: int) -> str:
    limits = {"positions": budget.positions, "minutes": budget.seconds / 60}
    options = "".join(f" --{name} {limit:.12g}" for name, limit in limits.items() if limit < np.inf)
    return f"drop7 train{options} {config} --workers {workers}"
