"""SIMD vector types for kernels, over LLVM's generic vectors.

`Lanes` support Python's operators, and a scalar operand is broadcast. Comparisons return masks for `where` and
`any_lane`. Integer arithmetic wraps, and `>>` is a logical shift. Float operations are never contracted, so results
are identical on AVX-512, AVX2, NEON and scalar targets.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from drop7.jit.decorators import inline

LANES = 8

# For annotations: these values exist only inside kernels.
type Lanes = Any
type Mask = Any


class LanesType(types.Type):
    """The Numba type of a vector of `width` elements."""

    def __init__(self, element: Any, width: int = LANES) -> None:
        self.element, self.width = element, width
        super().__init__(f"Lanes({element} x {width})")

    @property
    def llvm(self) -> Any:
        if isinstance(self.element, types.Float):
            return ir.VectorType(
                ir.DoubleType() if self.element.bitwidth == 64 else ir.FloatType(), self.width
            )
        return ir.VectorType(ir.IntType(getattr(self.element, "bitwidth", 1)), self.width)

    def with_element(self, element: Any) -> LanesType:
        return LanesType(element, self.width)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, lanes.llvm)


def _find_common_type(*operands: Any) -> LanesType | None:
    """Return the operands' single vector type, or None. A float is never converted implicitly to integer lanes."""
    vector_types = {operand for operand in operands if isinstance(operand, LanesType)}
    if len(vector_types) != 1:
        return None
    lanes = vector_types.pop()
    has_float = any(isinstance(operand, types.Float) for operand in operands)
    return None if has_float and not isinstance(lanes.element, types.Float) else lanes


def _broadcast(context: Any, builder: Any, value: Any, value_type: Any, lanes: LanesType) -> Any:
    if isinstance(value_type, LanesType):
        return value
    element = context.cast(builder, value, value_type, lanes.element)
    vector = builder.insert_element(lanes.llvm(ir.Undefined), element, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), lanes.width)(None))


def call_llvm(builder: Any, name: str, lanes: LanesType, result: Any, *arguments: Any) -> Any:
    """Emit a call of the LLVM intrinsic `name`, overloaded for the vector type `lanes`."""
    suffix = f"v{lanes.width}{lanes.llvm.element.intrinsic_name}"
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments)


def _define_operator(function: Any, emit: Callable[..., Any], returns_mask: bool = False) -> None:
    @infer_global(function)
    class _Typing(AbstractTemplate):
        def generic(self, operands: Any, _keywords: Any) -> Any:
            lanes = _find_common_type(*operands)
            return lanes and (lanes.with_element(types.boolean) if returns_mask else lanes)(*operands)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _find_common_type(*signature.args)
        assert lanes is not None
        operands = [
            _broadcast(context, builder, *pair, lanes) for pair in zip(values, signature.args, strict=True)
        ]
        return emit(builder, isinstance(lanes.element, types.Float), *operands)

    for scalar in (LanesType, types.Number, types.Boolean):
        lower_builtin(function, LanesType, scalar)(lower)
        if scalar is not LanesType:
            lower_builtin(function, scalar, LanesType)(lower)
    lower_builtin(function, LanesType)(lower)


def _make_instruction(on_integers: str, on_floats: str) -> Callable[..., Any]:
    return lambda builder, floats, *operands: getattr(builder, on_floats if floats else on_integers)(
        *operands
    )


def _make_comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, floats, a, b: (builder.fcmp_ordered if floats else builder.icmp_signed)(
        symbol, a, b
    )


def _make_selection(symbol: str) -> Callable[..., Any]:
    return lambda builder, floats, a, b: builder.select(_make_comparison(symbol)(builder, floats, a, b), a, b)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    """Return the lane-wise minimum."""
    return min(a, b)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    """Return the lane-wise maximum."""
    return max(a, b)


for _name, _on_integers, _on_floats in [
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", "", "fdiv"),
    ("and", "and_", ""),
    ("or", "or_", ""),
    ("xor", "xor", ""),
    ("lshift", "shl", ""),
    ("rshift", "lshr", ""),
]:
    for _function in (f"__{_name}__", f"__i{_name}__"):
        _define_operator(getattr(operator, _function), _make_instruction(_on_integers, _on_floats))
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define_operator(getattr(operator, _name), _make_comparison(_symbol), returns_mask=True)
_define_operator(operator.invert, _make_instruction("not_", ""))
_define_operator(operator.neg, _make_instruction("neg", "fneg"))
_define_operator(minimum, _make_selection("<"))
_define_operator(maximum, _make_selection(">"))


def _make_wrapping_operation(
    instruction: str, in_python: Callable[[Any, Any], Any]
) -> Callable[[Lanes, Lanes], Lanes]:
    """Return an operation that also wraps on scalar integers, for hashes and random generators.

    Numba marks scalar `+` and `*` as `nsw`, so LLVM deletes any branch on which they must overflow.
    """

    def function(a: Lanes, b: Lanes) -> Lanes:
        return in_python(a, b)

    @type_callable(function)
    def _typing(_context: Any) -> Any:
        return lambda a, b: _find_common_type(a, b) or types.int64

    @lower_builtin(function, types.Any, types.Any)
    def _lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = signature.return_type
        convert = partial(_broadcast, context) if isinstance(result, LanesType) else context.cast
        operands = [convert(builder, *pair, result) for pair in zip(values, signature.args, strict=True)]
        return getattr(builder, instruction)(*operands)

    return function


wrapping_add = _make_wrapping_operation("add", operator.add)
wrapping_multiply = _make_wrapping_operation("mul", operator.mul)


def _get_wide_type(number: Any) -> LanesType:
    return LanesType(types.float64 if isinstance(number, types.Float) else types.int64)


@intrinsic
def splat(_typing: Any, number: Any) -> Any:
    """Broadcast `number` to every lane, as int64 or float64."""
    lanes = _get_wide_type(number)
    return lanes(number), lambda context, builder, _, values: _broadcast(
        context, builder, values[0], number, lanes
    )


@intrinsic
def get_lane_indices(_typing: Any) -> Any:
    """Return the vector 0, 1, ..., LANES - 1."""
    lanes = LanesType(types.int64)
    return lanes(), lambda *_: lanes.llvm(list(range(LANES)))


@intrinsic
def where(_typing: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Select `if_true` in the lanes where `mask` is set, and `if_false` elsewhere."""
    has_lanes = isinstance(if_true, LanesType) or isinstance(if_false, LanesType)
    lanes = _find_common_type(if_true, if_false) if has_lanes else _get_wide_type(if_true)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        assert lanes is not None
        first = _broadcast(context, builder, values[1], if_true, lanes)
        return builder.select(values[0], first, _broadcast(context, builder, values[2], if_false, lanes))

    return lanes and (lanes(mask, if_true, if_false), lower)


def _get_element_pointer(context: Any, builder: Any, array: Any, values: Any, lanes: LanesType) -> Any:
    """Return a vector pointer to a flat index of a contiguous array."""
    struct = context.make_array(array)(context, builder, values[0])
    if context.enable_boundscheck:
        for index in (values[1], builder.add(values[1], values[1].type(lanes.width - 1))):
            cgutils.do_boundscheck(context, builder, index, struct.nitems)
    return builder.bitcast(builder.gep(struct.data, [values[1]]), lanes.llvm.as_pointer())


def make_vector_load(width: int) -> Any:
    """Return an intrinsic `load(array, start)` that reads `width` consecutive elements from a flat index."""

    @intrinsic
    def load(_typing: Any, array: Any, start: Any) -> Any:
        lanes = LanesType(array.dtype, width)

        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.load(
                _get_element_pointer(context, builder, array, values, lanes), typ=lanes.llvm, align=1
            )

        return lanes(array, types.int64), lower

    return load


load = make_vector_load(LANES)


@intrinsic
def store(_typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write `lanes` to consecutive elements of `array`, from the flat index `start`. The element types must match."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[2], _get_element_pointer(context, builder, array, values, lanes), align=1)
        return context.get_dummy_value()

    return (types.none(array, types.int64, lanes), lower) if lanes.element == array.dtype else None


def _make_conversion(element: Any, instruction: str) -> Any:
    @intrinsic
    def convert(_typing: Any, lanes: Any) -> Any:
        result = lanes.with_element(element)
        return result(lanes), lambda _c, builder, _s, values: getattr(builder, instruction)(
            *values, result.llvm
        )

    return convert


float_from_bits = _make_conversion(types.float64, "bitcast")
widen_bytes = _make_conversion(types.int16, "zext")
bits_of_float = _make_conversion(types.int64, "bitcast")


def _make_llvm_intrinsic(name: str, is_reduction: bool = False) -> Any:
    @intrinsic
    def apply(_typing: Any, lanes: Any) -> Any:
        result, llvm = (lanes.element, lanes.llvm.element) if is_reduction else (lanes, lanes.llvm)
        return result(lanes), lambda _c, builder, _s, values: call_llvm(builder, name, lanes, llvm, *values)

    return apply


popcount = _make_llvm_intrinsic("ctpop")
sqrt = _make_llvm_intrinsic("sqrt")
truncate = _make_llvm_intrinsic("trunc")
any_lane = _make_llvm_intrinsic(
    "vector.reduce.or", is_reduction=True
)  # a bool for a mask; the bitwise OR for integers

# AVX2 cannot convert between 64-bit integers and floats. Near this magic number, the low mantissa bits are the integer.
_MAGIC, _MAGIC_BITS = 1.5 * 2.0**52, 0x4338000000000000


@inline
def to_float(integers: Lanes) -> Lanes:
    """Convert int64 lanes with magnitudes below 2**51 to float64."""
    return float_from_bits(integers + _MAGIC_BITS) - _MAGIC


@inline
def to_int(floats: Lanes) -> Lanes:
    """Convert float64 lanes with magnitudes below 2**51 to int64, rounding toward zero."""
    return bits_of_float(truncate(floats) + _MAGIC) - _MAGIC_BITS


@intrinsic
def reduce_max_byte(_typing: Any, lanes: Any) -> Any:
    """Return the largest of the eight unsigned bytes of each lane."""

    def lower(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        as_bytes, words = LanesType(types.uint8, 8 * lanes.width), values[0]
        for shift in (32, 16, 8):
            halves = words, builder.lshr(words, lanes.llvm([shift] * lanes.width))
            pair = [builder.bitcast(half, as_bytes.llvm) for half in halves]
            words = builder.bitcast(call_llvm(builder, "umax", as_bytes, as_bytes.llvm, *pair), lanes.llvm)
        return builder.and_(words, lanes.llvm([0xFF] * lanes.width))

    return lanes(lanes), lower


@intrinsic
def fused_multiply_add(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, rounded once."""
    lanes = _find_common_type(a, b, c)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        assert lanes is not None
        operands = [
            _broadcast(context, builder, *pair, lanes) for pair in zip(values, signature.args, strict=True)
        ]
        return call_llvm(builder, "fma", lanes, lanes.llvm, *operands)

    return lanes and (lanes(a, b, c), lower)


@intrinsic
def extract_lane(_typing: Any, lanes: Any, index: Any) -> Any:
    """Return the element of `lanes` at `index`."""
    return lanes.element(lanes, types.int64), lambda _c, builder, _s, values: builder.extract_element(*values)
