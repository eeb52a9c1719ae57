"""Inference in int16: quantization, and the kernel that evaluates a batch."""

from collections.abc import Mapping

import numpy as np

from drop7.engine.batch import ALIVE
from drop7.jit.decorators import kernel
from drop7.jit.records import Record, allocate_record, make_record_dtype, make_record_view
from drop7.network.cache import EVALUATION_CACHE, get_entry, prefetch_entries
from drop7.network.embedding.forward import make_activations_dtype, make_parameters_dtype, run_forward
from drop7.network.embedding.ops import ACTIVATION_SCALE, GAIN_SCALE, HIDDEN_SIZE, MATRIX_SCALE
from drop7.network.model import get_afterstate

INTEGER_PARAMETERS = make_parameters_dtype(np.int16)
_view_parameters = make_record_view(INTEGER_PARAMETERS)

# The integer that represents 1.0 in each tensor.
QUANTIZATION_SCALES = {
    "cells": ACTIVATION_SCALE,
    "messages": ACTIVATION_SCALE,
    "matrices": MATRIX_SCALE,
    "neighbour_gains": GAIN_SCALE,
    "biases": ACTIVATION_SCALE,
    "outputs": MATRIX_SCALE,
    "probes": ACTIVATION_SCALE,
    "context": ACTIVATION_SCALE,
}

INFERENCE_CONTEXT = make_record_dtype(
    parameters=np.int64,  # the address of an INTEGER_PARAMETERS record
    output_scale=np.float64,
    max_level=np.int64,
    ruleset_index=np.int64,
    activations=make_activations_dtype(np.int16),
    cache=EVALUATION_CACHE,
)


def quantize_parameters(tensors: Mapping[str, np.ndarray]) -> Record:
    """Return float `tensors` as INTEGER_PARAMETERS, with each two rows of a matrix interleaved."""
    parameters = allocate_record(INTEGER_PARAMETERS)
    for name, scale in QUANTIZATION_SCALES.items():
        parameters[name] = np.rint(tensors[name] * np.float32(scale)).clip(-32767, 32767)
    matrices = parameters["matrices"]
    parameters["matrices"] = matrices.reshape(-1, 2, HIDDEN_SIZE).transpose(0, 2, 1).reshape(matrices.shape)
    return parameters


@kernel
def evaluate_batch(context: Record, batch: Record, count: int) -> None:
    """Write `batch.value` for the first `count` slots. `context` is an INFERENCE_CONTEXT."""
    cache, parameters = context.cache, _view_parameters(context.parameters)
    prefetch_entries(cache, batch, count, context.max_level)
    for slot in range(count):
        batch.value[slot] = 0.0
        if batch.status[slot] == ALIVE:
            entry = get_entry(cache, slot)
            if entry.key != cache.keys[slot]:
                entry.key = cache.keys[slot]
                afterstate = get_afterstate(batch, slot, context.max_level)
                entry.value = run_forward(parameters, context.activations, afterstate, context.ruleset_index)
            batch.value[slot] = entry.value * context.output_scale
