"""The decorators that compile Python with Numba.

Kernels neither allocate nor count references: Python owns all memory and passes it as records.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.extending import register_jitable

from drop7.errors import Drop7Error
from drop7.jit.cache import KernelCache
from drop7.jit.pipeline import LinkOnlyCompiler

if numba.config.DISABLE_JIT:
    raise Drop7Error(
        "NUMBA_DISABLE_JIT is set, but the kernels use SIMD types that need the compiler; unset it"
    )

# Unless they are explicit, a function inherits `fastmath` and `forceinline` from the caller that compiles it first.
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": False,
    "forceinline": False,
}


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from kernels, which inline it. Called from Python, it runs uncompiled."""
    return register_jitable(**_OPTIONS | {"forceinline": True}, pipeline_class=LinkOnlyCompiler)(function)


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from kernels, without forced inlining."""
    return register_jitable(**_OPTIONS, pipeline_class=LinkOnlyCompiler)(function)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` an entry point: compiled on first use, cached on disk, and run without the GIL."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)
