"""Weights files: a model, the rulesets that it was trained for, its calibration and its provenance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from drop7.errors import InputError, format_truncated, make_unknown_name_error
from drop7.fileio.paths import expand_user_path, format_path, translate_os_errors
from drop7.game.rulesets import HARDCORE, Ruleset, ruleset
from drop7.jit.dispatch import BoundKernel
from drop7.network.embedding.model import EmbeddingModel
from drop7.network.model import MAX_RULESETS, ValueModel, get_max_level
from drop7.network.tensor_file import read_tensor_file, serialize_tensors
from drop7.network.value_scale import (
    DEFAULT_DISCOUNT,
    DISCOUNT_PARAMETER,
    LEVEL_COUNT,
    LIFE_EXPONENTS,
    PointsCurve,
    ValueScale,
    get_points_per_move,
    interpolate_points_curve,
)
from drop7.specs import path_field

DEFAULT_ARCHITECTURE: type[ValueModel] = EmbeddingModel
ARCHITECTURES = {model.architecture: model for model in (DEFAULT_ARCHITECTURE,)}

DEFAULT_WEIGHTS_PATH = Path(__file__).with_name("weights.safetensors")  # for the survival objective
CLASSIC_WEIGHTS_PATH = Path(__file__).with_name("classic.safetensors")  # for the points objective

FORMAT = "drop7-weights-v4"
_V3_METADATA = {"architecture": EmbeddingModel.architecture, "rulesets": [HARDCORE.id]}
_V2_METADATA = _V3_METADATA | {"discount": DEFAULT_DISCOUNT}
# For each format, the metadata that it implies, and the tensors that it lacks, which are zero.
_FORMATS: dict[str, tuple[dict[str, Any], tuple[str, ...]]] = {
    FORMAT: ({}, ()),
    "drop7-weights-v3": (_V3_METADATA, ("context",)),
    "drop7-weights-v2": (_V2_METADATA, ("context",)),
    "drop7-weights-v1": (_V2_METADATA, ("context", "probes")),
}

_REFERENCE_VALUE = 0.625  # of a board in a well-played Hardcore game


@dataclass(frozen=True, eq=False)
class Weights:
    """The content of a weights file.

    Attributes:
        model: The value function.
        rulesets: Those that it was trained for. All have levels, or none has.
        discount: The discount of its values.
        calibration: `luck_multiple` [ruleset], the coefficient of the control variate. For survival also `life`,
            the coefficient of each of LIFE_EXPONENTS; for points, `points_curves` [ruleset, level, 2].
        provenance: The command, seed, positions and core-hours of the run, and the same for `started_from`.
    """

    model: ValueModel
    rulesets: tuple[Ruleset, ...]
    discount: float
    calibration: Mapping[str, np.ndarray]
    provenance: Mapping[str, Any]

    @classmethod
    def create_uncalibrated(
        cls, model: ValueModel, rulesets: tuple[Ruleset, ...], discount: float, provenance: Mapping[str, Any]
    ) -> Weights:
        """Return weights that choose the columns that they will choose once calibrated, but ignore the discount."""
        scale = ValueScale.for_ruleset(rulesets[0], discount)
        calibration = {"luck_multiple": np.ones(len(rulesets))}
        if scale.predicts_points:
            calibration["points_curves"] = np.ones((len(rulesets), LEVEL_COUNT, 2))
        else:
            calibration["life"] = np.array([1 / scale.step_reward, 0, 0])
        return cls(model, rulesets, discount, calibration, provenance)

    @cached_property
    def scale(self) -> ValueScale:
        """What the model's values estimate."""
        return ValueScale.for_ruleset(self.rulesets[0], self.discount)

    def find_ruleset_index(self, rules: Ruleset) -> int:
        """Return the index of the trained ruleset that is nearest to `rules` in gray probability and level length."""

        def measure_distance(trained: Ruleset) -> tuple[bool, float]:
            level_distance = abs(get_max_level(trained) - get_max_level(rules)) / LEVEL_COUNT
            return trained != rules, abs(trained.gray_probability - rules.gray_probability) + level_distance

        return self.rulesets.index(min(self.rulesets, key=measure_distance))

    def build_kernel(self, rules: Ruleset, output_scale: float = 1.0, cache_bits: int = 12) -> BoundKernel:
        """Return `ValueModel.build_kernel` for positions under `rules`."""
        index = self.find_ruleset_index(rules)
        max_level = min(get_max_level(rules), get_max_level(self.rulesets[index]))
        return self.model.build_kernel(
            max_level=max_level, ruleset_index=index, output_scale=output_scale, cache_bits=cache_bits
        )

    def get_points_per_value(self, rules: Ruleset) -> float:
        """Return the points that a value of 1 stands for. Planners average values, so this scale is linear."""
        if self.scale.predicts_points:
            return float(round(1 / self.scale.point_value))
        moves_per_value = self.compute_life(_REFERENCE_VALUE) / _REFERENCE_VALUE
        return float(round(moves_per_value * get_points_per_move(rules.level_bonus)))

    def compute_life(self, value: Any) -> Any:
        """Return the expected number of remaining moves of `fast` at `value`, a number or an array."""
        return np.power.outer(value, LIFE_EXPONENTS) @ self.calibration["life"]

    def get_points_curve(self, ruleset_index: int, level: int, rise: int) -> PointsCurve:
        """Return the function from a column's value in points to the expected further points of `fast`."""
        max_level = get_max_level(self.rulesets[ruleset_index])
        curves = self.calibration["points_curves"][ruleset_index, :max_level]
        return interpolate_points_curve(curves, min(level, max_level), rise)

    def sum_over_stages(self, key: str) -> Any:
        """Return the "positions" or "core_hours" of the run that made these weights and of the runs before it."""
        total = 0
        stage: Any = self.provenance
        while isinstance(stage, Mapping) and isinstance(stage.get(key), int | float):
            total, stage = total + max(0, stage[key]), stage.get("started_from")
        return total

    def to_bytes(self) -> bytes:
        """Return the content of a weights file."""
        tensors = {**self.model.export_tensors(), **self.calibration}
        metadata = {
            "architecture": self.model.architecture,
            "rulesets": [rules.id for rules in self.rulesets],
            "discount": self.discount,
            **self.provenance,
        }
        float_tensors = {name: np.asarray(tensor, np.float32) for name, tensor in tensors.items()}
        return serialize_tensors(FORMAT, metadata, float_tensors)


def weights_field() -> Any:
    """Return the dataclass field of the key `weights`."""
    return path_field("a weights file from `drop7 train`; unset, the shipped one for the ruleset")


def get_default_weights_path(rules: Ruleset) -> Path:
    """Return the shipped weights file for `rules`."""
    return CLASSIC_WEIGHTS_PATH if rules.has_levels else DEFAULT_WEIGHTS_PATH


def get_weights_path(path: str | Path | None, rules: Ruleset = HARDCORE) -> Path:
    """Return the user's `path` expanded, or the shipped file for `rules` if `path` is None."""
    return get_default_weights_path(rules) if path is None else expand_user_path(path)


def load_weights(path: str | Path | None = None, rules: Ruleset | None = None) -> Weights:
    """Return the weights at `path`, or the shipped ones for `rules` (by default Hardcore). Results are cached.

    Raises:
        InputError: The file is missing or corrupt, or its objective is not that of `rules`.
    """
    file = get_weights_path(path, rules or HARDCORE)
    label = format_path(file)
    with translate_os_errors("read", file):
        if not file.is_file():
            raise InputError(f"there is no weights file at {label}")
        status = file.stat()
    weights = _read_weights(file.resolve(), (status.st_ino, status.st_mtime_ns, status.st_size))
    if rules is not None and rules.has_levels != weights.scale.predicts_points:
        raise InputError(
            f"{label} was trained for {weights.rulesets[0].name} and cannot evaluate {rules.name};"
            f" use weights from `drop7 train --ruleset {rules.name}`"
        )
    return weights


def validate_rulesets(specs: Sequence[str | Ruleset]) -> tuple[Ruleset, ...]:
    """Return the rulesets of `specs`. Raise InputError unless one model can be trained for them all."""
    if not isinstance(specs, list | tuple) or not 1 <= len(specs) <= MAX_RULESETS:
        raise InputError(f"a network takes from 1 to {MAX_RULESETS} rulesets, got {format_truncated(specs)}")
    rulesets = tuple(dict.fromkeys(map(ruleset, specs)))
    for rules in rulesets:
        if not rules.is_seeded:
            raise InputError(
                f"{rules.name} has no random discs to train on; use {rules.planning_ruleset.name}"
            )
        if rules.has_levels != rulesets[0].has_levels:
            raise InputError(
                f"one network cannot serve both {rulesets[0].name} and {rules.name}:"
                " it learns points where levels shrink, and survival where they do not"
            )
    return rulesets


@lru_cache(maxsize=4)
def _read_weights(path: Path, _file_version: tuple[int, ...]) -> Weights:
    file = read_tensor_file(path, _FORMATS)
    implied_metadata, absent_tensors = _FORMATS[file.format]
    provenance = implied_metadata | file.metadata
    try:
        architecture = str(provenance.pop("architecture", None))
        if architecture not in ARCHITECTURES:
            raise make_unknown_name_error("architecture", architecture, ARCHITECTURES)
        rulesets = validate_rulesets(provenance.pop("rulesets", None))
        discount = DISCOUNT_PARAMETER.check("the discount", provenance.pop("discount", None))
    except InputError as error:
        raise InputError(f"{file.label} has invalid metadata: {error}") from None

    model_class = ARCHITECTURES[architecture]
    tensors = {
        name: np.zeros(shape, np.float32) if name in absent_tensors else file.get_tensor(name, shape)
        for name, shape in model_class.tensor_shapes.items()
    }
    model = model_class(tensors)
    defaults = Weights.create_uncalibrated(model, rulesets, discount, {}).calibration
    calibration = {name: file.get_tensor(name, default.shape) for name, default in defaults.items()}
    for name, tensor in calibration.items():
        # Some of the coefficients of `life` may be 0.
        if tensor.min() < 0 or not (tensor.any() if name == "life" else tensor.all()):
            raise InputError(f"{file.label} is corrupt: its calibration is not positive")
    return Weights(model, rulesets, discount, calibration, provenance)
