"""Indirect calls between kernels.

Leaves and policies are `BoundKernel`s, which kernels call through a function pointer. So any planner takes any leaf
or continuation without being compiled again.
"""

from functools import lru_cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from drop7.jit.decorators import inline, kernel
from drop7.jit.records import Record, get_address, make_record_dtype

KERNEL_POINTER = make_record_dtype(code=np.int64, context=np.int64)


class BoundKernel:
    """A kernel `function(context, argument, count)` bound to its context record. It is not thread-safe."""

    def __init__(
        self, function: Any, context: Record, argument_type: np.dtype, keep_alive: Any = None
    ) -> None:
        code = _get_function_address(function, context.dtype, argument_type)
        self.context = context
        self.pointer = (code, get_address(context))  # the value of a KERNEL_POINTER field
        self.keep_alive = keep_alive  # owns the memory that the context points to
        self.failures: list[str] = []  # error messages of a policy that runs external code

    def __call__(self, argument_address: int, count: int) -> None:
        _call_from_python(*self.pointer, argument_address, count)


@lru_cache(maxsize=256)
def _get_function_address(function: Any, context_type: np.dtype, argument_type: np.dtype) -> int:
    signature = (numba.from_dtype(context_type), numba.from_dtype(argument_type), types.int64)
    function.compile(signature)
    compiled = function.overloads[signature]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@inline
def call_kernel(pointer: Record, argument: Record, count: int) -> None:
    """Call the BoundKernel that a KERNEL_POINTER field holds. Its exceptions propagate."""
    _call_indirect(pointer.code, pointer.context, argument, count)


@intrinsic
def _call_indirect(_typing: Any, code: Any, context: Any, argument: Any, count: Any) -> Any:
    def lower(target: Any, builder: Any, _: Any, values: Any) -> Any:
        void_pointer = target.get_value_type(types.voidptr)
        inputs = (types.voidptr, types.voidptr, types.int64)
        function_type = target.call_conv.get_function_type(types.none, inputs)
        function = builder.inttoptr(values[0], function_type.as_pointer())
        as_pointer = builder.inttoptr if isinstance(values[2].type, ir.IntType) else builder.bitcast
        arguments = [
            builder.inttoptr(values[1], void_pointer),
            as_pointer(values[2], void_pointer),
            values[3],
        ]
        status, _ = target.call_conv.call_function(builder, function, types.none, inputs, arguments)
        with builder.if_then(status.is_error, likely=False):
            target.call_conv.return_status_propagate(builder, status)
        return target.get_dummy_value()

    return types.none(types.int64, types.int64, argument, types.int64), lower


@kernel
def _call_from_python(code: int, context: int, argument: int, count: int) -> None:
    _call_indirect(code, context, argument, count)
