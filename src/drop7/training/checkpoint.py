"""A training run's directory: its checkpoint, its learning curve and its final weights."""

import csv
import dataclasses
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drop7.errors import InputError, format_truncated
from drop7.fileio.atomic import write_atomically
from drop7.fileio.paths import format_path
from drop7.game.rulesets import HARDCORE
from drop7.network.tensor_file import read_tensor_file, serialize_tensors
from drop7.network.weights import Weights, validate_rulesets
from drop7.training.trainer import Trainer, TrainingConfig, TrainingProgress

FORMAT = "drop7-checkpoint-v4"

_PARAMETER_KEYS, _GROUP_KEYS = ("weights", "mean", "square", "average"), ("family_mean", "family_square")
# For each format, the number of rows of the arrays that it stores only the start of. The later rows are zero: those
# of the context embeddings before v4, and those of the probes too in v1.
_ROW_COUNTS: dict[str, dict[str, int]] = {
    FORMAT: {},
    "drop7-checkpoint-v3": dict.fromkeys(_PARAMETER_KEYS, 50_432),
    "drop7-checkpoint-v2": dict.fromkeys(_PARAMETER_KEYS, 50_432),
    "drop7-checkpoint-v1": dict.fromkeys(_PARAMETER_KEYS, 31_232) | dict.fromkeys(_GROUP_KEYS, 7_002),
}


@dataclass(frozen=True)
class CurvePoint:
    """The score of `fast` at one point of a run, in the run's first ruleset."""

    positions: int
    seconds: float
    games: int
    mean_score: float
    se: float  # the standard error of `mean_score`
    mean_moves: float
    fit_error: float  # the root mean squared error, on the network's scale


class TrainingDirectory:
    """Files are written atomically. The checkpoint is written first, so it marks the directory as a run's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint, self.weights = path / "checkpoint.safetensors", path / "weights.safetensors"
        self.curve_data, self.curve_plot = path / "curve.csv", path / "curve.png"
        self.calibration_plot = path / "calibration.png"

    def open_run(self, config: TrainingConfig, start: Weights | None) -> tuple[Trainer, list[CurvePoint]]:
        """Return the saved run and its curve, or a new run. Raise InputError if the directory holds another."""
        if self.checkpoint.exists():
            return self._restore_run(config, start)
        for file in (self.weights, self.curve_data, self.curve_plot, self.calibration_plot):
            if file.exists():
                raise InputError(
                    f"{format_path(file)} is not from a run that can be continued; use another directory"
                )
        trainer = Trainer(config, start)
        self.save_checkpoint(trainer, [])
        return trainer, []

    def save_checkpoint(self, trainer: Trainer, curve: list[CurvePoint]) -> None:
        """Write all that is needed to continue `trainer` and `curve`."""
        config, progress = trainer.config, trainer.progress
        metadata = {
            "recipe": vars(config) | {"rulesets": [rules.id for rules in config.rulesets]},
            "spent": {
                "rounds": progress.iterations,
                "seconds": progress.seconds,
                "core_seconds": progress.core_seconds,
            },
            "curve": [dataclasses.asdict(point) for point in curve],
        }
        # Other workers may still be training, and the checksum must describe the bytes that are written.
        snapshot = {name: array.copy() for name, array in _get_state(trainer).items()}
        write_atomically(self.checkpoint, serialize_tensors(FORMAT, metadata, snapshot))

    def write_curve(self, curve: list[CurvePoint]) -> None:
        """Write `curve` as CSV."""
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(field.name for field in dataclasses.fields(CurvePoint))
        writer.writerows(dataclasses.astuple(point) for point in curve)
        write_atomically(self.curve_data, text.getvalue().encode())

    def _restore_run(self, config: TrainingConfig, start: Weights | None) -> tuple[Trainer, list[CurvePoint]]:
        file, trainer = read_tensor_file(self.checkpoint, _ROW_COUNTS), Trainer(config, start)
        try:
            recipe, spent = dict(file.metadata["recipe"]), file.metadata["spent"]
            rulesets = validate_rulesets(recipe.pop("rulesets", [HARDCORE]))
            saved_config = TrainingConfig(**recipe, rulesets=rulesets)
            trainer.progress = TrainingProgress(spent["rounds"], spent["seconds"], spent["core_seconds"])
            curve, state = [CurvePoint(**point) for point in file.metadata["curve"]], _get_state(trainer)
        except KeyError, TypeError, ValueError:
            raise InputError(f"{file.label} is corrupt: its metadata is invalid") from None
        if saved_config != config:
            raise InputError(
                f"{format_path(self.path)} holds a run with {format_truncated(str(saved_config), 300)},"
                f" not '{config}'; give those options, or use another directory"
            )
        for name, array in state.items():
            stored_rows = array[: _ROW_COUNTS[file.format].get(name)]
            stored_rows[:] = file.get_tensor(name, stored_rows.shape, stored_rows.dtype)
        return trainer, curve


def _get_state(trainer: Trainer) -> dict[str, np.ndarray]:
    """Return views of the trainer's arrays, by their keys in a checkpoint."""
    examples = trainer.replay_buffer.examples[: trainer.progress.iterations]
    return {**trainer.learner.state, "replay": examples.view(np.uint8)}
