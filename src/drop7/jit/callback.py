"""Python functions as bound kernels, so that compiled code can call user code."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from drop7.jit.decorators import kernel
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record, allocate_record, make_record_dtype

_CONTEXT = make_record_dtype(function=np.int64)


def bind_python_function(function: Callable[[Record, int], None], argument_type: np.dtype) -> BoundKernel:
    """Return a kernel that runs `function(argument, count)` under the GIL. Its exceptions propagate."""
    views: dict[int, Record] = {}

    def enter(address: int, count: int) -> None:
        if address not in views:
            memory = (ctypes.c_char * argument_type.itemsize).from_address(address)
            views[address] = np.frombuffer(memoryview(memory), argument_type)[0]
        function(views[address], count)

    return BoundKernel(
        _call_python, allocate_record(_CONTEXT, function=id(enter)), argument_type, keep_alive=enter
    )


@kernel
def _call_python(context: Record, argument: Record, count: int) -> None:
    _call_object(context.function, argument, count)


@intrinsic
def _call_object(_typing: Any, function: Any, argument: Any, count: Any) -> Any:
    """Call through the C API, because a ctypes callback swallows a KeyboardInterrupt raised on entry."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        address = builder.ptrtoint(values[1], values[2].type)
        arguments = [python.long_from_longlong(number) for number in (address, values[2])]
        result = python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), arguments)
        for reference in (*arguments, result):
            python.decref(reference)
        python.gil_release(gil)
        with builder.if_then(cgutils.is_null(builder, result), likely=False):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(types.int64, argument, types.int64), lower
