"""The forward pass of the embedding network, for training (float32) and for play (int16).

A disc pops by its row run and its column height, so two message-passing layers aggregate cell embeddings along each
row and column. The active cells are the discs and the landing cells. A cell's index is 8 * row + column.
"""

import numpy as np

from drop7.engine.bitboard import SIZE, Board, get_landing_cells, get_occupancy
from drop7.jit.bits import find_lowest_bit, iterate_set_bits
from drop7.jit.decorators import inline
from drop7.jit.fixed_point import zeros_like
from drop7.jit.records import Record, make_record_dtype
from drop7.jit.simd import Lanes
from drop7.network.embedding.context import (
    CONTEXT_FEATURE_COUNT,
    CONTEXT_OFFSETS,
    HEAD_COUNT,
    encode_context,
    get_clock_bucket,
    get_head_index,
)
from drop7.network.embedding.features import (
    FEATURES,
    PROBE_TABLE_SIZE,
    TABLE_OFFSETS,
    encode_features,
    get_cell_indices,
    get_probe_indices,
)
from drop7.network.embedding.ops import (
    HIDDEN_SIZE,
    add_saturating,
    add_vector,
    apply_clipped_relu,
    clear_vectors,
    compute_dot,
    divide_by_four,
    get_vector,
    multiply_elementwise,
    multiply_matrix,
    set_vector,
)
from drop7.network.embedding.probes import PROBE_COUNT
from drop7.network.model import Afterstate

# Indices into `parameters.matrices`. From FIRST_HEAD_MATRIX on, each head has MATRICES_PER_HEAD.
FROM_COLUMN, FROM_ADJACENT, FROM_ROW, FIRST_HEAD_MATRIX = range(4)
MATRICES_PER_HEAD = 3

# Offsets into `activations.sums`, the inputs of the matrices. COLUMNS has a zero vector on each side.
COLUMNS, ADJACENT, ROWS, POOLS, HIDDEN = 1, 9, 16, 23, 25
_SUM_COUNT = 27
ROW_MESSAGES = SIZE  # `activations.messages` holds the seven columns, then the seven rows

_LAYER1_INPUT, _LAYER2_INPUT, _TO_COLUMN, _TO_ROW = range(4)  # the vectors of a cell's `embedding_sums`
LAYER1_BIAS, LAYER2_BIAS, HIDDEN_BIAS, RESIDUAL_BIAS = range(4)  # the vectors of a context embedding

PADDING = 8  # `activations.layer1` has a zero row above the board and one below


def make_parameters_dtype(element: type) -> np.dtype:
    """Return the record type of the parameters. Checkpoints depend on the order of its fields."""
    return make_record_dtype(
        cells=(element, (TABLE_OFFSETS[-1], 2, HIDDEN_SIZE)),  # [index, layer]
        messages=(
            element,
            (TABLE_OFFSETS[2], 2, HIDDEN_SIZE),
        ),  # [index in the first two tables, column or row]
        matrices=(element, (FIRST_HEAD_MATRIX + HEAD_COUNT * MATRICES_PER_HEAD, HIDDEN_SIZE, HIDDEN_SIZE)),
        neighbour_gains=(element, HIDDEN_SIZE),
        biases=(element, (HEAD_COUNT, 2, HIDDEN_SIZE)),  # [head, layer]
        outputs=(element, (HEAD_COUNT, HIDDEN_SIZE)),
        probes=(element, (PROBE_COUNT * PROBE_TABLE_SIZE, 2, HIDDEN_SIZE)),  # [index, layer]
        context=(element, (CONTEXT_OFFSETS[-1], 4, HIDDEN_SIZE)),  # [index, bias]
    )


def make_activations_dtype(element: type) -> np.dtype:
    """Return the record type of all that a forward pass computes, which the backward pass reads."""
    return make_record_dtype(
        features=FEATURES,
        context_indices=(np.int64, CONTEXT_FEATURE_COUNT),
        # The cells whose `embedding_sums` are valid. Set it to 0 after any change to the parameters.
        cached_cell_mask=np.int64,
        embedding_sums=(element, (8 * SIZE, 4, HIDDEN_SIZE)),
        context=(element, (4, HIDDEN_SIZE)),
        messages=(element, (2 * SIZE, HIDDEN_SIZE)),
        sums=(element, (_SUM_COUNT, HIDDEN_SIZE)),
        layer1=(element, (8 * SIZE + 2 * PADDING, HIDDEN_SIZE)),
        layer2=(element, (8 * SIZE, HIDDEN_SIZE)),
    )


@inline
def run_forward(parameters: Record, activations: Record, afterstate: Afterstate, ruleset_index: int) -> float:
    """Return the value of `afterstate`, in [0, 1]. Only cells whose features have changed are gathered again."""
    board, cells = afterstate.board, get_active_cells(afterstate.board)
    activations.cached_cell_mask &= ~encode_features(
        activations.features, board, get_clock_bucket(afterstate)
    )
    _gather_embeddings(parameters, activations, cells & ~activations.cached_cell_mask)
    _gather_context(parameters, activations, afterstate, ruleset_index)
    clear_vectors(activations.sums)
    clear_vectors(activations.layer1)
    _forward_layer1(activations, cells)
    _forward_layer2(parameters, activations, cells)
    return _apply_sigmoid(_forward_head(parameters, activations, get_head_index(afterstate)))


@inline
def _gather_embeddings(parameters: Record, activations: Record, cells: int) -> None:
    activations.cached_cell_mask |= cells
    features, sums = activations.features, activations.embedding_sums
    for cell in iterate_set_bits(cells):
        indices, probe_indices = get_cell_indices(features, cell), get_probe_indices(features, cell)
        set_vector(sums, 4 * cell + _LAYER1_INPUT, _sum_embeddings(parameters, indices, probe_indices, 0))
        set_vector(sums, 4 * cell + _LAYER2_INPUT, _sum_embeddings(parameters, indices, probe_indices, 1))
        set_vector(sums, 4 * cell + _TO_COLUMN, _sum_pair(parameters.messages, indices, 0, 0))
        set_vector(sums, 4 * cell + _TO_ROW, _sum_pair(parameters.messages, indices, 0, 1))


@inline
def _gather_context(
    parameters: Record, activations: Record, afterstate: Afterstate, ruleset_index: int
) -> None:
    clear_vectors(activations.context)
    if afterstate.level:
        encode_context(activations.context_indices, afterstate, ruleset_index)
        for index in activations.context_indices:
            for bias in range(4):
                add_vector(activations.context, bias, get_vector(parameters.context, 4 * index + bias))


@inline
def _forward_layer1(activations: Record, cells: int) -> None:
    """Each cell receives the message embeddings of the cells in its column and its row."""
    messages, embeddings = activations.messages, activations.embedding_sums
    bias = get_vector(activations.context, LAYER1_BIAS)
    for line in range(SIZE):
        set_vector(messages, line, bias)
        set_vector(messages, ROW_MESSAGES + line, zeros_like(bias))
    for cell in iterate_set_bits(cells):
        add_vector(messages, cell & 7, get_vector(embeddings, 4 * cell + _TO_COLUMN))
        add_vector(messages, ROW_MESSAGES + (cell >> 3), get_vector(embeddings, 4 * cell + _TO_ROW))

    for cell in iterate_set_bits(cells):
        total = get_vector(embeddings, 4 * cell + _LAYER1_INPUT) + _sum_line_messages(messages, cell)
        output = apply_clipped_relu(total)
        set_vector(activations.layer1, PADDING + cell, output)
        add_vector(activations.sums, COLUMNS + (cell & 7), output)
        add_vector(activations.sums, ROWS + (cell >> 3), output)


@inline
def _forward_layer2(parameters: Record, activations: Record, cells: int) -> None:
    """Each cell receives layer 1 summed over its column, the adjacent columns, its row and its four neighbours."""
    sums, messages, matrices = activations.sums, activations.messages, parameters.matrices
    for column in range(SIZE):
        adjacent = get_vector(sums, COLUMNS + column - 1) + get_vector(sums, COLUMNS + column + 1)
        set_vector(sums, ADJACENT + column, adjacent)
        add_vector(sums, POOLS, divide_by_four(get_vector(sums, COLUMNS + column)))
    for column in range(SIZE):
        message = multiply_matrix(matrices, FROM_COLUMN, sums, COLUMNS + column)
        set_vector(messages, column, message + get_vector(activations.context, LAYER2_BIAS))
    for column in range(SIZE):
        add_vector(messages, column, multiply_matrix(matrices, FROM_ADJACENT, sums, ADJACENT + column))
    for row in range(get_top_row(cells), SIZE):
        set_vector(messages, ROW_MESSAGES + row, multiply_matrix(matrices, FROM_ROW, sums, ROWS + row))

    gains = get_vector(parameters.neighbour_gains, 0)
    pool = zeros_like(gains)
    for cell in iterate_set_bits(cells):
        from_neighbours = multiply_elementwise(sum_neighbours(activations.layer1, cell), gains)
        message = _sum_line_messages(messages, cell) + from_neighbours
        output = apply_clipped_relu(
            get_vector(activations.embedding_sums, 4 * cell + _LAYER2_INPUT) + message
        )
        set_vector(activations.layer2, cell, output)
        pool += divide_by_four(output)
    set_vector(sums, POOLS + 1, pool)


@inline
def _forward_head(parameters: Record, activations: Record, head: int) -> float:
    """Return the logit: both layers, sum-pooled over the board, pass a dense layer and a residual layer."""
    sums, matrices, first_matrix = (
        activations.sums,
        parameters.matrices,
        FIRST_HEAD_MATRIX + head * MATRICES_PER_HEAD,
    )
    total = get_vector(parameters.biases, 2 * head) + get_vector(activations.context, HIDDEN_BIAS)
    for pool in range(2):
        total = add_saturating(total, multiply_matrix(matrices, first_matrix + pool, sums, POOLS + pool))
    hidden = apply_clipped_relu(total)
    set_vector(sums, HIDDEN, hidden)
    bias = get_vector(parameters.biases, 2 * head + 1) + get_vector(activations.context, RESIDUAL_BIAS)
    residual = apply_clipped_relu(bias + multiply_matrix(matrices, first_matrix + 2, sums, HIDDEN))
    set_vector(sums, HIDDEN + 1, residual)
    return compute_dot(hidden + residual, get_vector(parameters.outputs, head))


@inline
def _apply_sigmoid(logit: float) -> float:
    """(1 + x / 1024) ** 1024 replaces exp(x), whose last bit differs between C libraries."""
    odds = 1.0 + min(max(logit, -30.0), 30.0) / 1024
    for _ in range(10):
        odds *= odds
    return odds / (1.0 + odds)


@inline
def _sum_embeddings(
    parameters: Record, indices: tuple[int, ...], probe_indices: tuple[int, ...], layer: int
) -> Lanes:
    cells, probes = parameters.cells, parameters.probes
    total = (
        _sum_pair(cells, indices, 0, layer)
        + _sum_pair(cells, indices, 2, layer)
        + _sum_pair(cells, indices, 4, layer)
    )
    return total + (_sum_pair(probes, probe_indices, 0, layer) + _sum_pair(probes, probe_indices, 2, layer))


@inline
def _sum_pair(embeddings: np.ndarray, indices: tuple[int, ...], table: int, half: int) -> Lanes:
    """Return the sum of one `half` of the embeddings that `indices` selects in `table` and in the next table."""
    return get_vector(embeddings, 2 * indices[table] + half) + get_vector(
        embeddings, 2 * indices[table + 1] + half
    )


@inline
def _sum_line_messages(messages: np.ndarray, cell: int) -> Lanes:
    return get_vector(messages, cell & 7) + get_vector(messages, ROW_MESSAGES + (cell >> 3))


@inline
def get_active_cells(board: Board) -> int:
    """Return the plane of the discs and the landing cells of `board`."""
    return get_occupancy(board) | get_landing_cells(get_occupancy(board))


@inline
def get_top_row(cells: int) -> int:
    """Return the first row that the non-empty plane `cells` touches."""
    return find_lowest_bit(cells) >> 3


@inline
def sum_neighbours(padded_grid: np.ndarray, cell: int) -> Lanes:
    """Return the sum of the vectors above, below, left and right of `cell`."""
    index = PADDING + cell
    vertical = get_vector(padded_grid, index - 8) + get_vector(padded_grid, index + 8)
    return vertical + (get_vector(padded_grid, index - 1) + get_vector(padded_grid, index + 1))
