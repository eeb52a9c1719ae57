"""Fixed-point arithmetic on int16 vectors. It is exact, so results are identical on every CPU.

Each operation is written as the IR pattern that LLVM selects one instruction for, where the target has it.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from drop7.jit.simd import LanesType, call_llvm

_INT32 = ir.IntType(32)


def _make_constant(lanes: LanesType, number: int) -> Any:
    return lanes.llvm([number] * lanes.width)


def _shuffle(builder: Any, vector: Any, indices: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(indices))(indices))


def _freeze(builder: Any, value: Any) -> Any:
    """Return `value` behind a `freeze`, which stops rewrites that would break the `pmaddwd` pattern."""
    instruction = ir.Instruction(builder.block, value.type, "freeze", [value])
    builder._insert(instruction)
    return instruction


def make_matrix_multiply(width: int) -> Any:
    """Return an intrinsic `product(matrices, start, vectors, start)`: vector [width] @ matrix [width, width], as int32.

    Both arrays are int16 and indexed flat. Each pair of matrix rows is interleaved element by element.
    """
    result = LanesType(types.int32, width)
    two_rows, wide = LanesType(types.int16, 2 * width).llvm, LanesType(types.int32, 2 * width).llvm

    @intrinsic
    def product(_typing: Any, matrices: Any, _matrix: Any, vectors: Any, _vector: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def read(argument: int, offset: int, llvm_type: Any) -> Any:
                data = context.make_array(signature.args[argument])(context, builder, values[argument]).data
                index = builder.add(values[argument + 1], values[argument + 1].type(offset))
                address = builder.bitcast(builder.gep(data, [index]), llvm_type.as_pointer())
                return builder.load(address, typ=llvm_type, align=2)

            # A compiler-only fence: it keeps the vector in memory, where a broadcast load needs no shuffle.
            builder.fence("seq_cst", "singlethread")
            total = result.llvm(None)
            for row in range(0, width, 2):
                pair = builder.insert_element(result.llvm(ir.Undefined), read(2, row, _INT32), _INT32(0))
                pairs = builder.bitcast(_shuffle(builder, pair, [0] * width), two_rows)
                entries = read(0, row * width, two_rows)
                products = builder.mul(builder.sext(entries, wide), builder.sext(pairs, wide))
                even, odd = (
                    _shuffle(builder, products, list(range(first, 2 * width, 2))) for first in (0, 1)
                )
                total = builder.add(total, _freeze(builder, builder.add(even, odd)))
            return total

        return result(matrices, types.int64, vectors, types.int64), lower

    return product


def make_saturating_narrow(bits: int) -> Any:
    """Return an intrinsic `narrow(lanes)`: int32 lanes divided by 2**bits, rounded, and saturated to int16."""

    @intrinsic
    def narrow(_typing: Any, lanes: Any) -> Any:
        result = lanes.with_element(types.int16)

        def lower(_context: Any, builder: Any, _: Any, values: Any) -> Any:
            value = builder.ashr(
                builder.add(values[0], _make_constant(lanes, 1 << bits - 1)), _make_constant(lanes, bits)
            )
            value = call_llvm(builder, "smax", lanes, lanes.llvm, value, _make_constant(lanes, -(2**15)))
            value = call_llvm(builder, "smin", lanes, lanes.llvm, value, _make_constant(lanes, 2**15 - 1))
            return builder.trunc(value, result.llvm)

        return result(lanes), lower

    return narrow


@intrinsic
def multiply_high(_typing: Any, a: Any, b: Any) -> Any:
    """Return floor(a * b / 2**16) for int16 lanes."""
    wide = a.with_element(types.int32)

    def lower(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        product = builder.mul(*(builder.sext(value, wide.llvm) for value in values))
        return builder.trunc(builder.lshr(product, _make_constant(wide, 16)), a.llvm)

    return a(a, b), lower


@intrinsic
def saturating_add(_typing: Any, a: Any, b: Any) -> Any:
    """Return a + b, saturated to the element type's range."""
    return a(a, b), lambda _context, builder, _, values: call_llvm(builder, "sadd.sat", a, a.llvm, *values)


@intrinsic
def dot_product(_typing: Any, a: Any, b: Any) -> Any:
    """Return the int32 sum of a * b over int16 lanes."""
    wide = a.with_element(types.int32)

    def lower(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        product = builder.mul(*(builder.sext(value, wide.llvm) for value in values))
        return call_llvm(builder, "vector.reduce.add", wide, _INT32, product)

    return types.int32(a, b), lower


@intrinsic
def mask_to_bits(_typing: Any, mask: Any) -> Any:
    """Return an integer whose bit k is lane k of `mask`."""

    def lower(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.width)), ir.IntType(64))

    return types.int64(mask), lower


@intrinsic
def bits_to_mask(_typing: Any, bits: Any) -> Any:
    """Return a 64-lane mask whose lane k is bit k of `bits`."""
    mask = LanesType(types.boolean, 64)
    return mask(types.int64), lambda _context, builder, _, values: builder.bitcast(values[0], mask.llvm)


@intrinsic
def zeros_like(_typing: Any, lanes: Any) -> Any:
    """Return zeros of the type of `lanes`."""
    return lanes(lanes), lambda *_: lanes.llvm(None)


@intrinsic
def prefetch(_typing: Any, array: Any, start: Any) -> Any:
    """Prefetch the element at the flat index `start` of `array`."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])
        return context.get_dummy_value()

    return types.none(array, types.int64), lower
