"""Training the embedding network: sparse AdamW on cross-entropy, and an exponential moving average (EMA) for play.

Several threads may train at once without a lock (Hogwild). Each accumulates its own gradient.
"""

import threading
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from drop7.jit.decorators import inline, kernel
from drop7.jit.fixed_point import zeros_like
from drop7.jit.records import Record, allocate_record, make_record_dtype
from drop7.jit.simd import Lanes, any_lane, maximum, minimum, sqrt
from drop7.network.embedding.backward import (
    BACKWARD_WORKSPACE,
    FLOAT_PARAMETERS,
    run_backward,
    transpose_matrices,
)
from drop7.network.embedding.forward import run_forward
from drop7.network.embedding.groups import (
    GROUPS_PER_ROW,
    assign_groups,
    get_cell_group_keys,
    get_probe_group_keys,
)
from drop7.network.embedding.inference import QUANTIZATION_SCALES
from drop7.network.embedding.ops import HIDDEN_SIZE, add_vector, clear_vectors, get_vector, set_vector
from drop7.network.model import ValueModel, load_afterstate

BATCH_SIZE = 1024
_BETA1, _BETA2 = 0.9, 0.995
_GROUP_LEARNING_RATE = 1e-3
_GROUP_FLUSH_INTERVAL = 4  # batches; applying the groups' updates rewrites every embedding

_VECTOR_BYTES = 4 * HIDDEN_SIZE
# The field names are the checkpoint's keys: the parameters, Adam's first and second moments, and the EMA.
_STATE_KEYS = ("weights", "mean", "square", "average")
_OPTIMIZER_STATE = make_record_dtype(**dict.fromkeys(_STATE_KEYS, FLOAT_PARAMETERS))


class _Hyperparameters(NamedTuple):
    initial_deviation: float
    learning_rate: float
    weight_decay: float


_HYPERPARAMETERS = {
    "cells": _Hyperparameters(0.02, 1e-3, 0.02),
    "messages": _Hyperparameters(0.006, 5e-4, 0.02),
    "matrices": _Hyperparameters(0.06, 1e-3, 0.02),
    "neighbour_gains": _Hyperparameters(0.1, 1e-3, 0.0),
    "biases": _Hyperparameters(0.1, 1e-3, 0.0),
    "outputs": _Hyperparameters(0.05, 5e-4, 0.0),
    "probes": _Hyperparameters(0.0, 1e-3, 0.02),
    "context": _Hyperparameters(0.0, 5e-4, 0.02),
}


def initialize_parameters(rng: np.random.Generator, predicts_points: bool) -> dict[str, np.ndarray]:
    """Return random parameters. For the points objective, whose values are small, the logit starts negative."""
    tensors = {
        name: rng.normal(0, settings.initial_deviation, FLOAT_PARAMETERS[name].shape)
        for name, settings in _HYPERPARAMETERS.items()
    }
    tensors["biases"] += 0.3
    tensors["outputs"] -= 0.05 * predicts_points
    return tensors


class EmbeddingLearner:
    """The `Learner` of the embedding network. It starts from the parameters of `model`."""

    def __init__(self, model: ValueModel) -> None:
        record, self._model_class = allocate_record(_OPTIMIZER_STATE), type(model)
        self._parameters, self._ema_parameters = record["weights"], record["average"]
        step_settings = []
        for name, (_, learning_rate, weight_decay) in _HYPERPARAMETERS.items():
            self._parameters[name] = self._ema_parameters[name] = model.tensors[name]
            settings = learning_rate, weight_decay, 32767 / QUANTIZATION_SCALES[name]
            step_settings.append(np.tile(settings, (FLOAT_PARAMETERS[name].itemsize // _VECTOR_BYTES, 1)))
        self._step_settings = np.concatenate(step_settings, dtype=np.float32)
        self._members, self._groups = _list_group_members()
        self._thread_state, self._active_threads = threading.local(), set[int]()
        self.state = {key: _view_as_vectors(record[key]) for key in _STATE_KEYS}
        for key in ("family_mean", "family_square"):  # the moments of the groups
            self.state[key] = np.zeros((self._groups.max() + 1, HIDDEN_SIZE), np.float32)

    def fit(self, examples: np.ndarray, learning_rate_scale: float, ema_rate: float) -> float:
        state, local, squared_error = self.state, self._thread_state, 0.0
        if not hasattr(local, "workspace"):
            local.workspace = allocate_record(BACKWARD_WORKSPACE)
            local.group_gradients, local.group_updates = np.zeros(
                (2, *state["family_mean"].shape), np.float32
            )
        parameters, gradient = state["weights"], _view_as_vectors(local.workspace["gradient"])
        group_moments = state["family_mean"], state["family_square"]
        self._active_threads.add(threading.get_ident())
        for number, start in enumerate(range(0, len(examples), BATCH_SIZE), 1):
            # Hogwild updates use stale gradients, so scale the learning rate by min(1, sqrt(2 / thread count)).
            scale = learning_rate_scale * min(1.0, (2 / len(self._active_threads)) ** 0.5)
            squared_error += add_gradients(
                self._parameters, local.workspace, examples[start : start + BATCH_SIZE]
            )
            _sum_group_gradients(gradient, self._members, self._groups, local.group_gradients)
            _step_groups(
                local.group_updates, local.group_gradients, *group_moments, scale * _GROUP_LEARNING_RATE
            )
            if number % _GROUP_FLUSH_INTERVAL == 0 or start + BATCH_SIZE >= len(examples):
                _flush_group_updates(parameters, self._members, self._groups, local.group_updates)
            _step_parameters(parameters, gradient, state["mean"], state["square"], self._step_settings, scale)
        self._active_threads.remove(threading.get_ident())
        state["average"] += np.float32(ema_rate) * (parameters - state["average"])
        return squared_error / len(examples)

    def export_model(self) -> ValueModel:
        return self._model_class({name: self._ema_parameters[name].copy() for name in _HYPERPARAMETERS})


def _view_as_vectors(parameters: Record) -> np.ndarray:
    """Return FLOAT_PARAMETERS as one array [vector, HIDDEN_SIZE] that shares their memory."""
    shape = FLOAT_PARAMETERS.itemsize // _VECTOR_BYTES, HIDDEN_SIZE
    return as_strided(parameters["cells"], shape, (_VECTOR_BYTES, 4))


def _list_group_members() -> tuple[np.ndarray, np.ndarray]:
    """Return the index of each vector that belongs to groups, [n], and its groups, [n, GROUPS_PER_ROW]."""
    cell_groups, members, groups, group_count = assign_groups(get_cell_group_keys()), [], [], 0
    groups_by_tensor = {
        "cells": cell_groups,
        "messages": cell_groups[: FLOAT_PARAMETERS["messages"].shape[0]],
        "probes": assign_groups(get_probe_group_keys()),
    }
    for name, row_groups in groups_by_tensor.items():
        first_vector = FLOAT_PARAMETERS.fields[name][1] // _VECTOR_BYTES  # type: ignore[index]
        members.append(first_vector + np.arange(2 * len(row_groups)))
        groups.append(2 * (group_count + row_groups[:, None]) + np.arange(2)[:, None])
        group_count += row_groups.max() + 1
    return np.concatenate(members), np.concatenate(groups).reshape(-1, GROUPS_PER_ROW).astype(np.uint16)


@kernel
def add_gradients(parameters: Record, workspace: Record, examples: np.ndarray) -> float:
    """Add the gradient of the weighted cross-entropy of `examples` to `workspace`; return the summed squared error."""
    transpose_matrices(parameters, workspace)
    workspace.activations.cached_cell_mask = 0
    squared_error = 0.0
    for example in examples:
        afterstate = load_afterstate(example)
        value = run_forward(parameters, workspace.activations, afterstate, np.int64(example.ruleset_index))  # type: ignore[arg-type]
        error = value - example.target
        run_backward(parameters, workspace, afterstate, error * get_loss_weight(value, afterstate.level))
        squared_error += error * error
    return squared_error


@inline
def get_loss_weight(value: float, level: int) -> float:
    """Return the weight of an example. It depends on the predicted `value`, since the target would bias the fit.

    Under the survival objective (`level` 0), safe boards weigh more: their columns are closer in value, and their
    targets have less variance.
    """
    return 4.0 if level else (1 + 400 * value**8) / 8


@kernel
def _step_parameters(
    parameters: np.ndarray,
    gradient: np.ndarray,
    first_moments: np.ndarray,
    second_moments: np.ndarray,
    step_settings: np.ndarray,
    learning_rate_scale: float,
) -> None:
    """Apply AdamW to the vectors with a nonzero gradient, clip them to the int16 range, and zero the gradient."""
    for index in range(len(parameters)):
        vector_gradient = get_vector(gradient, index)
        if any_lane(vector_gradient != 0):
            rate = learning_rate_scale * step_settings[index, 0]
            weight_decay, limit = step_settings[index, 1], step_settings[index, 2]
            update = _compute_adam_update(first_moments, second_moments, index, vector_gradient)
            updated = get_vector(parameters, index) * (1 - rate * weight_decay) - update * rate
            set_vector(parameters, index, minimum(maximum(updated, -limit), limit))
            set_vector(gradient, index, zeros_like(vector_gradient))


@kernel
def _sum_group_gradients(
    gradient: np.ndarray, members: np.ndarray, groups: np.ndarray, group_gradients: np.ndarray
) -> None:
    clear_vectors(group_gradients)
    for index, member in enumerate(members):
        member_gradient = get_vector(gradient, member)
        if any_lane(member_gradient != 0):
            for group in range(GROUPS_PER_ROW):
                add_vector(group_gradients, groups[index, group], member_gradient)


@kernel
def _step_groups(
    updates: np.ndarray,
    gradients: np.ndarray,
    first_moments: np.ndarray,
    second_moments: np.ndarray,
    rate: float,
) -> None:
    for group in range(len(updates)):
        gradient = get_vector(gradients, group)
        if any_lane(gradient != 0):
            add_vector(
                updates, group, _compute_adam_update(first_moments, second_moments, group, gradient) * -rate
            )


@kernel
def _flush_group_updates(
    parameters: np.ndarray, members: np.ndarray, groups: np.ndarray, updates: np.ndarray
) -> None:
    for index, member in enumerate(members):
        updated = get_vector(parameters, member)
        for group in range(GROUPS_PER_ROW):
            updated += get_vector(updates, groups[index, group])
        set_vector(parameters, member, updated)
    clear_vectors(updates)


@inline
def _compute_adam_update(
    first_moments: np.ndarray, second_moments: np.ndarray, index: int, gradient: Lanes
) -> Lanes:
    """The terms 1e-12 keep the moments of a dead unit from decaying into subnormal numbers, which are slow."""
    first_moment = get_vector(first_moments, index) * _BETA1 + (gradient + 1e-12) * (1 - _BETA1)
    second_moment = get_vector(second_moments, index) * _BETA2 + (gradient * gradient + 1e-12) * (1 - _BETA2)
    set_vector(first_moments, index, first_moment)
    set_vector(second_moments, index, second_moment)
    return first_moment / sqrt(second_moment)
