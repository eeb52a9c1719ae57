"""Intrinsics for kernels that call user code: an exception handler, and the stack pointer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from drop7.jit.decorators import inline
from drop7.jit.records import Record


@inline
def call_with_handler(pointer: Record, argument: Record, count: int, handler_id: int) -> None:
    """Call the BoundKernel in a KERNEL_POINTER field. If it raises, call the Python function `handler(exception)`.

    `handler_id` is the `id` of that function, which must raise in turn.
    """
    _call_with_handler(pointer.code, pointer.context, argument, count, handler_id)


@intrinsic
def _call_with_handler(_typing: Any, code: Any, context: Any, argument: Any, count: Any, handler: Any) -> Any:
    def lower(target: Any, builder: Any, _: Any, values: Any) -> Any:
        inputs, void_pointer = (types.voidptr, types.voidptr, types.int64), cgutils.voidptr_t
        function_type = target.call_conv.get_function_type(types.none, inputs)
        function = builder.inttoptr(values[0], function_type.as_pointer())
        arguments = [builder.inttoptr(values[1], void_pointer), builder.bitcast(values[2], void_pointer)]
        status, _ = target.call_conv.call_function(
            builder, function, types.none, inputs, [*arguments, values[3]]
        )
        with builder.if_then(status.is_error, likely=False):
            python = target.get_python_api(builder)
            gil = python.gil_ensure()
            target.call_conv.raise_error(builder, python, status)
            fetch = cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(python.pyobj, []), "PyErr_GetRaisedException"
            )
            exception = builder.call(fetch, [])
            python.call_function_objargs(builder.inttoptr(values[4], python.pyobj), [exception])
            python.decref(exception)
            python.gil_release(gil)
            target.call_conv.return_exc(builder)
        return target.get_dummy_value()

    return types.none(types.int64, types.int64, argument, types.int64, types.int64), lower


@intrinsic
def get_stack_address(_typing: Any) -> Any:
    """Return an address in the caller's stack frame."""

    def lower(_context: Any, builder: Any, *_: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once(builder, ir.IntType(64)), ir.IntType(64))

    return types.int64(), lower
