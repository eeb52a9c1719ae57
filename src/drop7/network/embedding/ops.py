"""Operations on vectors of HIDDEN_SIZE elements, in float32 for training and in fixed-point int16 for play."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from drop7.jit.decorators import inline
from drop7.jit.fixed_point import (
    dot_product,
    make_matrix_multiply,
    make_saturating_narrow,
    multiply_high,
    saturating_add,
    zeros_like,
)
from drop7.jit.simd import Lanes, extract_lane, fused_multiply_add, make_vector_load, maximum, minimum, store

HIDDEN_SIZE = 32
_MATRIX_SIZE = HIDDEN_SIZE * HIDDEN_SIZE
ACTIVATION_MAX = 4  # sums of activations over a board must fit in int16

# The integers that represent 1.0.
ACTIVATION_SCALE = 2**9
MATRIX_SCALE = 2**12
GAIN_SCALE = 2**14

_load_vector = make_vector_load(HIDDEN_SIZE)
_multiply_widening = make_matrix_multiply(HIDDEN_SIZE)
_narrow = make_saturating_narrow(MATRIX_SCALE.bit_length() - 1)


def _overload_for_int16(int16_implementation: Callable[..., Any]) -> Callable[..., Any]:
    """Make the decorated function inlinable in kernels, with `int16_implementation` for int16 arguments."""

    def register(float_implementation: Callable[..., Any]) -> Callable[..., Any]:
        @overload(float_implementation, strict=False, jit_options={"_nrt": False, "forceinline": True})
        def select_implementation(*arguments: Any) -> Any:
            element = getattr(arguments[0], "element", None) or arguments[0].dtype
            return int16_implementation if element == types.int16 else float_implementation

        return float_implementation

    return register


@_overload_for_int16(lambda vector: minimum(maximum(vector, 0), ACTIVATION_MAX * ACTIVATION_SCALE))
def apply_clipped_relu(vector: Lanes) -> Lanes:
    """Return `vector` clamped to [0, ACTIVATION_MAX]."""
    return minimum(maximum(vector, 0), ACTIVATION_MAX)


@_overload_for_int16(lambda a, b: saturating_add(a, b))
def add_saturating(a: Lanes, b: Lanes) -> Lanes:
    """Return `a + b`, clamped in int16, where a crowded board can overflow."""
    return a + b


@_overload_for_int16(lambda vector: (vector + 2) >> 2)
def divide_by_four(vector: Lanes) -> Lanes:
    """Return `vector / 4`. Its elements must not be negative."""
    return vector * 0.25


@_overload_for_int16(lambda vector, gains: multiply_high(vector * (2**16 // GAIN_SCALE), gains))
def multiply_elementwise(vector: Lanes, gains: Lanes) -> Lanes:
    """Return `vector * gains`. In int16, `gains` has GAIN_SCALE."""
    return vector * gains


@_overload_for_int16(lambda vector, weights: dot_product(vector, weights) / (ACTIVATION_SCALE * MATRIX_SCALE))
def compute_dot(vector: Lanes, weights: Lanes) -> float:
    """Return the dot product as a float. In int16, `weights` has MATRIX_SCALE."""
    products, total = vector * weights, 0.0
    for index in range(HIDDEN_SIZE):
        total += extract_lane(products, index)
    return total


def _multiply_int16_matrix(matrices: np.ndarray, matrix: int, vectors: np.ndarray, vector: int) -> Lanes:
    return _narrow(_multiply_widening(matrices, matrix * _MATRIX_SIZE, vectors, vector * HIDDEN_SIZE))


@_overload_for_int16(_multiply_int16_matrix)
def multiply_matrix(matrices: np.ndarray, matrix: int, vectors: np.ndarray, vector: int) -> Lanes:
    """Return `vectors[vector] @ matrices[matrix]`. An int16 matrix has each two rows interleaved."""
    even = odd = zeros_like(_load_vector(vectors, 0))
    entries = vectors[np.uint64(vector)]
    for index in range(0, HIDDEN_SIZE, 2):
        start = matrix * _MATRIX_SIZE + index * HIDDEN_SIZE
        even = fused_multiply_add(_load_vector(matrices, start), entries[index], even)
        odd = fused_multiply_add(_load_vector(matrices, start + HIDDEN_SIZE), entries[index + 1], odd)
    return even + odd


@inline
def get_vector(vectors: np.ndarray, index: int) -> Lanes:
    """Return vector `index` of `vectors`, whose leading dimensions are flattened."""
    return _load_vector(vectors, index * HIDDEN_SIZE)


@inline
def set_vector(vectors: np.ndarray, index: int, vector: Lanes) -> None:
    """Overwrite vector `index` of `vectors`, whose leading dimensions are flattened."""
    store(vectors, index * HIDDEN_SIZE, vector)


@inline
def add_vector(vectors: np.ndarray, index: int, vector: Lanes) -> None:
    """Add to vector `index` of `vectors`, whose leading dimensions are flattened."""
    set_vector(vectors, index, get_vector(vectors, index) + vector)


@inline
def clear_vectors(vectors: np.ndarray) -> None:
    """Zero `vectors`, an array [n, HIDDEN_SIZE]."""
    for index in range(len(vectors)):
        set_vector(vectors, index, zeros_like(get_vector(vectors, 0)))
