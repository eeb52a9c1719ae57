"""The backward pass of the embedding network. It mirrors `forward.py`, from the head to the embedding tables."""

import numpy as np

from drop7.engine.bitboard import SIZE
from drop7.jit.bits import iterate_set_bits
from drop7.jit.decorators import inline
from drop7.jit.fixed_point import zeros_like
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import Lanes, fused_multiply_add, where
from drop7.network.embedding.context import get_head_index
from drop7.network.embedding.features import get_cell_indices, get_probe_indices
from drop7.network.embedding.forward import (
    ADJACENT,
    COLUMNS,
    FIRST_HEAD_MATRIX,
    FROM_ADJACENT,
    FROM_COLUMN,
    FROM_ROW,
    HIDDEN,
    HIDDEN_BIAS,
    LAYER1_BIAS,
    LAYER2_BIAS,
    MATRICES_PER_HEAD,
    PADDING,
    POOLS,
    RESIDUAL_BIAS,
    ROW_MESSAGES,
    ROWS,
    get_active_cells,
    get_top_row,
    make_activations_dtype,
    make_parameters_dtype,
    sum_neighbours,
)
from drop7.network.embedding.ops import (
    ACTIVATION_MAX,
    HIDDEN_SIZE,
    add_vector,
    clear_vectors,
    get_vector,
    multiply_matrix,
    set_vector,
)
from drop7.network.model import Afterstate

FLOAT_PARAMETERS = make_parameters_dtype(np.float32)
_ACTIVATIONS = make_activations_dtype(np.float32)

# Private to one thread. The parameters are shared.
BACKWARD_WORKSPACE = make_record_dtype(
    gradient=FLOAT_PARAMETERS,
    transposed=FLOAT_PARAMETERS["matrices"],
    activations=_ACTIVATIONS,
    # The loss's gradient by each activation. Its `layer1` is the padded grid for layer 2's pre-activations.
    deltas=_ACTIVATIONS,
)


@inline
def transpose_matrices(parameters: Record, workspace: Record) -> None:
    """Fill `workspace.transposed`. Call this after any change to `parameters`."""
    for matrix in range(len(workspace.transposed)):
        for row in range(HIDDEN_SIZE):
            for column in range(HIDDEN_SIZE):
                workspace.transposed[matrix, column, row] = parameters.matrices[matrix, row, column]


@inline
def run_backward(
    parameters: Record, workspace: Record, afterstate: Afterstate, logit_gradient: float
) -> None:
    """Add the gradient for `afterstate`, whose forward pass is in `workspace.activations`, to `workspace.gradient`."""
    cells, deltas = get_active_cells(afterstate.board), workspace.deltas
    clear_vectors(deltas.context)
    _backward_head(parameters, workspace, get_head_index(afterstate), logit_gradient)
    _backward_layer2(workspace, cells)
    _backward_layer1(parameters, workspace, cells)
    if afterstate.level:
        for index in workspace.activations.context_indices:
            for bias in range(4):
                add_vector(workspace.gradient.context, 4 * index + bias, get_vector(deltas.context, bias))


@inline
def _backward_head(parameters: Record, workspace: Record, head: int, logit_gradient: float) -> None:
    gradient, sums, deltas = workspace.gradient, workspace.activations.sums, workspace.deltas.sums
    first_matrix = FIRST_HEAD_MATRIX + head * MATRICES_PER_HEAD
    hidden, residual = get_vector(sums, HIDDEN), get_vector(sums, HIDDEN + 1)
    add_vector(gradient.outputs, head, (hidden + residual) * logit_gradient)
    output_delta = get_vector(parameters.outputs, head) * logit_gradient

    residual_delta = _backward_clipped_relu(residual, output_delta)
    set_vector(deltas, HIDDEN + 1, residual_delta)
    set_vector(workspace.deltas.context, RESIDUAL_BIAS, residual_delta)
    add_vector(gradient.biases, 2 * head + 1, residual_delta)
    _add_outer_products(gradient.matrices, first_matrix + 2, sums, HIDDEN, deltas, HIDDEN + 1, 1)

    through_residual = multiply_matrix(workspace.transposed, first_matrix + 2, deltas, HIDDEN + 1)
    hidden_delta = _backward_clipped_relu(hidden, output_delta + through_residual)
    set_vector(deltas, HIDDEN, hidden_delta)
    set_vector(workspace.deltas.context, HIDDEN_BIAS, hidden_delta)
    add_vector(gradient.biases, 2 * head, hidden_delta)
    for pool in range(2):
        _add_outer_products(gradient.matrices, first_matrix + pool, sums, POOLS + pool, deltas, HIDDEN, 1)
        pool_delta = multiply_matrix(workspace.transposed, first_matrix + pool, deltas, HIDDEN)
        set_vector(deltas, POOLS + pool, pool_delta * 0.25)


@inline
def _backward_layer2(workspace: Record, cells: int) -> None:
    gradient, activations, deltas = workspace.gradient, workspace.activations, workspace.deltas
    transposed, messages = workspace.transposed, deltas.messages
    clear_vectors(messages)
    clear_vectors(deltas.layer1)
    gain_gradient = zeros_like(get_vector(deltas.sums, 0))
    for cell in iterate_set_bits(cells):
        delta = _backward_clipped_relu(
            get_vector(activations.layer2, cell), get_vector(deltas.sums, POOLS + 1)
        )
        set_vector(deltas.layer1, PADDING + cell, delta)
        _add_to_lines(messages, cell, delta)
        gain_gradient += delta * sum_neighbours(activations.layer1, cell)
    add_vector(gradient.neighbour_gains, 0, gain_gradient)

    _add_outer_products(gradient.matrices, FROM_COLUMN, activations.sums, COLUMNS, messages, 0, SIZE)
    _add_outer_products(gradient.matrices, FROM_ADJACENT, activations.sums, ADJACENT, messages, 0, SIZE)
    _add_outer_products(gradient.matrices, FROM_ROW, activations.sums, ROWS, messages, ROW_MESSAGES, SIZE)
    for column in range(SIZE):
        add_vector(deltas.context, LAYER2_BIAS, get_vector(messages, column))
        column_delta = multiply_matrix(transposed, FROM_COLUMN, messages, column)
        set_vector(deltas.sums, COLUMNS + column, column_delta + get_vector(deltas.sums, POOLS))
    for column in range(SIZE):
        adjacent_delta = multiply_matrix(transposed, FROM_ADJACENT, messages, column)
        if column > 0:
            add_vector(deltas.sums, COLUMNS + column - 1, adjacent_delta)
        if column < SIZE - 1:
            add_vector(deltas.sums, COLUMNS + column + 1, adjacent_delta)
    for row in range(get_top_row(cells), SIZE):
        set_vector(
            deltas.sums, ROWS + row, multiply_matrix(transposed, FROM_ROW, messages, ROW_MESSAGES + row)
        )


@inline
def _backward_layer1(parameters: Record, workspace: Record, cells: int) -> None:
    gradient, features, deltas = workspace.gradient, workspace.activations.features, workspace.deltas
    clear_vectors(deltas.messages)
    for cell in iterate_set_bits(cells):
        through_sums = get_vector(deltas.sums, COLUMNS + (cell & 7)) + get_vector(
            deltas.sums, ROWS + (cell >> 3)
        )
        through_neighbours = sum_neighbours(deltas.layer1, cell) * get_vector(parameters.neighbour_gains, 0)
        output = get_vector(workspace.activations.layer1, PADDING + cell)
        delta = _backward_clipped_relu(output, through_sums + through_neighbours)
        _add_to_lines(deltas.messages, cell, delta)
        indices, layer2_delta = get_cell_indices(features, cell), get_vector(deltas.layer1, PADDING + cell)
        _add_to_pair(gradient.cells, indices, 0, delta, layer2_delta)
        _add_to_pair(gradient.cells, indices, 2, delta, layer2_delta)
        _add_to_pair(gradient.cells, indices, 4, delta, layer2_delta)
        probe_indices = get_probe_indices(features, cell)
        _add_to_pair(gradient.probes, probe_indices, 0, delta, layer2_delta)
        _add_to_pair(gradient.probes, probe_indices, 2, delta, layer2_delta)

    for column in range(SIZE):
        add_vector(deltas.context, LAYER1_BIAS, get_vector(deltas.messages, column))
    for cell in iterate_set_bits(cells):
        column_delta = get_vector(deltas.messages, cell & 7)
        row_delta = get_vector(deltas.messages, ROW_MESSAGES + (cell >> 3))
        _add_to_pair(gradient.messages, get_cell_indices(features, cell), 0, column_delta, row_delta)


@inline
def _backward_clipped_relu(output: Lanes, delta: Lanes) -> Lanes:
    return where(output > 0, where(output < ACTIVATION_MAX, delta, 0), 0)


@inline
def _add_to_lines(messages: np.ndarray, cell: int, delta: Lanes) -> None:
    add_vector(messages, cell & 7, delta)
    add_vector(messages, ROW_MESSAGES + (cell >> 3), delta)


@inline
def _add_to_pair(
    embeddings: np.ndarray, indices: tuple[int, ...], table: int, first_half: Lanes, second_half: Lanes
) -> None:
    add_vector(embeddings, 2 * indices[table], first_half)
    add_vector(embeddings, 2 * indices[table] + 1, second_half)
    add_vector(embeddings, 2 * indices[table + 1], first_half)
    add_vector(embeddings, 2 * indices[table + 1] + 1, second_half)


@inline
def _add_outer_products(
    matrices: np.ndarray,
    matrix: int,
    inputs: np.ndarray,
    first_input: int,
    deltas: np.ndarray,
    first_delta: int,
    count: int,
) -> None:
    """Add to `matrices[matrix]` the outer products of `count` consecutive inputs with their outputs' deltas."""
    for row in range(0, HIDDEN_SIZE, 2):
        index = matrix * HIDDEN_SIZE + row
        even, odd = get_vector(matrices, index), get_vector(matrices, index + 1)
        for offset in range(count):
            delta = get_vector(deltas, first_delta + offset)
            even = fused_multiply_add(delta, inputs[first_input + offset, row], even)
            odd = fused_multiply_add(delta, inputs[first_input + offset, row + 1], odd)
        set_vector(matrices, index, even)
        set_vector(matrices, index + 1, odd)
