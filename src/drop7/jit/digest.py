"""The digest of everything that Numba compiles into a kernel.

Numba's own cache key misses edits to callees and to constants. This digest follows a function's bytecode through
the globals and closure cells that it names, so it ignores comments, docstrings, line numbers and unrelated code.
"""

import hashlib
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.typing.templates import builtin_registry

_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}
_SCALARS = (type(None), int, float, str, bytes, slice, range, np.generic, np.dtype, types.Type, ir.Type)
# These register lowerings and options, which no kernel names.
_IMPLICIT_DEPENDENCIES = ("bits.py", "decorators.py", "pipeline.py", "simd.py")


def compute_kernel_digest(function: FunctionType) -> str:
    """Return a hexadecimal digest of `function` and of all code and data that it refers to."""
    digest, pending = hashlib.sha256(_read_implicit_dependencies()), list[Any]([function])
    visited: dict[FunctionType, int] = {}
    overloads: dict[Any, list[Any]] = {}
    for template in builtin_registry.functions:
        if hasattr(template, "_overload_func"):
            overloads.setdefault(template.key, []).extend([template._overload_func, template._jit_options])
    while pending:
        value = pending.pop()
        if isinstance(value, _SCALARS):
            digest.update(f"{type(value).__name__}:{value!s},".encode())
        elif isinstance(value, np.ndarray):
            digest.update(f"{value.dtype}{value.shape}".encode() + value.tobytes())
        elif isinstance(value, FunctionType) and not _is_library(value.__module__):
            if value in visited:
                pending.append(visited[value])
            else:
                visited[value] = len(visited)
                pending += [*_list_references(value), *overloads.get(value, ())]
        else:
            components = _list_components(value)
            pending += [*components, len(components)]
    return digest.hexdigest()[:24]


def _list_references(function: FunctionType) -> list[Any]:
    names, namespace = dict.fromkeys(iterate_names(function.__code__)), function.__globals__
    values = [namespace[name] for name in names if name in namespace]
    values += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [value for value in values if isinstance(value, ModuleType) and not _is_library(value.__name__)]
    values += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    return [function.__code__, function.__defaults__, *values]


def _list_components(value: Any) -> list[Any]:
    match value:
        case CodeType():
            has_docstring = bool(value.co_flags & 0x4000000)  # CO_HAS_DOCSTRING
            return [value.co_code, value.co_exceptiontable, value.co_consts[has_docstring:], value.co_names]
        case Dispatcher():
            return [value.py_func, value.targetoptions]
        case _Intrinsic():
            return [value._defn]
        case partial():
            return [value.func, value.args, value.keywords]
        case tuple() | list():
            return list(value)
        case dict():
            return list(value.items())
        case frozenset():
            return sorted(value, key=repr)
    return [getattr(value, name, None) for name in ("__module__", "__name__", "_fields")]


def iterate_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names that `code` and the functions nested in it use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_names(constant)


def _is_library(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in _LIBRARIES


@cache
def _read_implicit_dependencies() -> bytes:
    return b"".join(Path(__file__).with_name(name).read_bytes() for name in _IMPLICIT_DEPENDENCIES)
