"""Bit operations on scalar integers, for kernels."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numba.extending import intrinsic, lower_builtin, models, register_model

from drop7.jit.decorators import inline


@inline
def find_lowest_bit(bits: int) -> int:
    """Return the index of the lowest set bit of a nonzero integer."""
    return trailing_zeros(bits)


@inline
def find_highest_bit(bits: int) -> int:
    """Return the index of the highest set bit of a nonzero integer."""
    return 63 - leading_zeros(bits)


class _SetBits(types.SimpleIteratorType):
    """An iterator whose state is a pointer to the remaining bits."""


@register_model(_SetBits)
class _SetBitsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, iterator: _SetBits) -> None:
        super().__init__(manager, iterator, ir.IntType(64).as_pointer())


@intrinsic
def iterate_set_bits(_typing: Any, bits: Any) -> Any:
    """Iterate over the indices of the set bits, in ascending order."""
    iterator = _SetBits("set_bits", types.int64)
    return iterator(types.int64), lambda _c, builder, _s, values: cgutils.alloca_once_value(builder, *values)


@lower_builtin("iternext", _SetBits)
@iternext_impl(RefType.UNTRACKED)
def _lower_next_bit(_context: Any, builder: Any, _: Any, values: Any, result: Any) -> None:
    bits = builder.load(values[0])
    result.set_valid(builder.icmp_unsigned("!=", bits, bits.type(0)))
    with builder.if_then(result.is_valid()):
        result.yield_(builder.cttz(bits, cgutils.true_bit))
        builder.store(builder.and_(bits, builder.sub(bits, bits.type(1))), values[0])


def make_plane_unpacker(bit_indices: Sequence[int]) -> Any:
    """Return an intrinsic `write(planes, digits)` that fills a contiguous uint8 array from a tuple of bit planes.

    Bit i of `digits[k]` is bit `bit_indices[k]` of `planes[i]`.
    """
    as_bits, as_bytes = ir.VectorType(ir.IntType(1), 64), ir.VectorType(ir.IntType(8), 64)
    order = ir.VectorType(ir.IntType(32), len(bit_indices))(list(bit_indices))

    @intrinsic
    def write(_typing: Any, planes: Any, digits: Any) -> Any:
        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            total = zeros = as_bytes(None)
            for index, plane in enumerate(cgutils.unpack_tuple(builder, values[0])):
                digit_bits = builder.select(
                    builder.bitcast(plane, as_bits), as_bytes([1 << index] * 64), zeros
                )
                total = builder.or_(total, digit_bits)
            total = builder.shuffle_vector(total, total, order)
            target = context.make_array(digits)(context, builder, values[1]).data
            builder.store(total, builder.bitcast(target, total.type.as_pointer()), align=1)
            return context.get_dummy_value()

        return types.none(planes, digits), lower

    return write
