"""The `planner` decorator, and the compilation of a planner with its helpers."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import CellType, FunctionType, LazyImportType, ModuleType
from typing import Any

import numba
from numba import types
from numba.core.errors import NumbaError, TypingError, UnsupportedBytecodeError
from numba.core.registry import CPUDispatcher
from numba.extending import is_jitted, overload

from drop7.errors import InputError
from drop7.jit.cache import KernelCache
from drop7.jit.digest import iterate_names
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import allocate_record, make_record_dtype
from drop7.kernels.context import WORKSPACE, Context, read_state
from drop7.kernels.signatures import ARGUMENT_ERROR

type Function = Callable[..., Any]

# Numba cannot generate a Python wrapper for a function that returns an array of states.
_OPTIONS = {"nopython": True, "no_cpython_wrapper": True}


class _DispatcherCopy(CPUDispatcher):
    """A copy of `original` without Python wrappers. A call from Python, in an `objmode` block, goes to `original`."""

    original: Any

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.original(*arguments, **keywords)


def planner[F: Function](function: F) -> F:
    """Make `function(context, state, **keys) -> column` a compiled planner, which `drop7.policy` accepts.

    Args:
        function: A function that Numba can compile, or a `numba.njit` one. It is compiled on first use.

    Returns:
        A Numba dispatcher, which other compiled planners can call.

    Raises:
        InputError: `function` is not a function.
    """
    if not (is_jitted(function) or inspect.isfunction(function)):
        raise InputError(f"@planner takes a function, not {type(function).__name__}")
    dispatcher: Any = function if is_jitted(function) else numba.njit(function)
    dispatcher.py_func.is_drop7_planner = True  # unlike the dispatcher's attributes, this survives pickling
    return dispatcher


def is_planner(function: Function) -> bool:
    """Return whether `function` was decorated with `planner`."""
    return hasattr(getattr(function, "py_func", None), "is_drop7_planner")


def bind_planner(
    function: Any, keys: Mapping[str, Any], version: str | None, use_disk_cache: bool
) -> BoundKernel:
    """Return a `(keys, WORKSPACE, count)` kernel that runs the planner `function` on the workspace's root.

    Numbers and booleans in `keys` are data, and strings are compile-time constants. `version` must change
    whenever the globals of `function` do. Raises `InputError` if Numba cannot compile it.
    """
    fields = {f"key_{name}": value for name, value in keys.items() if not isinstance(value, str)}
    field_types = {name: type(value) for name, value in fields.items()}
    record = allocate_record(make_record_dtype(padding=int, **field_types), **fields)
    constants = tuple((name, value) for name, value in keys.items() if isinstance(value, str))
    try:
        entry = _make_entry_point(function, tuple(fields), constants, version, use_disk_cache)
        return BoundKernel(entry, record, WORKSPACE, keep_alive=entry)
    except (NumbaError, UnsupportedBytecodeError) as error:
        summary = _summarize_error(error)
        raise InputError(f"Numba cannot compile the planner {function.__name__}: {summary}") from error


@lru_cache(maxsize=64)
def _make_entry_point(
    function: Any,
    key_fields: tuple[str, ...],
    constants: tuple[tuple[str, str], ...],
    _version: str | None,
    use_disk_cache: bool,
) -> Any:
    """Return the dispatcher of `bind_planner`. Numba has no ** calls, so the call is generated as text."""
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    defaults = {name: parameter.default for name, parameter in list(signature.parameters.items())[2:]}
    namespace = {f"default_{name}": value for name, value in (defaults | dict(constants)).items()}
    arguments = "".join(
        f", keys.key_{name}" if f"key_{name}" in key_fields else f", default_{name}" for name in defaults
    )
    namespace |= {"__name__": __name__, "Context": Context, "read_state": read_state}
    namespace |= {"function": _copy_dispatcher(function, {}), "store_column": _store_column}
    call = f"function(Context(workspace.address), read_state(workspace.root){arguments})"
    source = eval(f"lambda keys, workspace, count: store_column(workspace, {call})", namespace)
    entry = numba.jit(no_cfunc_wrapper=True, **_OPTIONS)(source)
    if use_disk_cache:
        entry._cache = KernelCache(source)
    return entry


def _copy_dispatcher(dispatcher: Any, copies: dict[Any, Any]) -> Any:
    """Return an uncompiled copy of `dispatcher` that checks array bounds, as do the Numba functions that it calls.

    A callee does not inherit `boundscheck`, and may be compiled already. An explicit `boundscheck=False` is kept.
    """
    if dispatcher in copies:
        return copies[dispatcher]
    original = dispatcher.py_func
    namespace, closure = dict(original.__globals__), tuple(CellType() for _ in original.__closure__ or ())
    function = FunctionType(
        original.__code__, namespace, None, original.__defaults__, closure, original.__kwdefaults__
    )
    options = dispatcher.targetoptions | _OPTIONS
    options["boundscheck"] = options.get("boundscheck") is not False
    copies[dispatcher] = copy = _DispatcherCopy(function, dispatcher.locals, options)
    copy.original = dispatcher

    names = set(iterate_names(original.__code__))
    namespace |= {name: _copy_value(namespace[name], names, copies) for name in names & namespace.keys()}
    for cell, original_cell in zip(closure, original.__closure__ or (), strict=True):
        cell.cell_contents = _copy_value(original_cell.cell_contents, names, copies)
    if not dispatcher._can_compile:  # it has explicit signatures, to which its arguments are converted
        for signature in dispatcher.nopython_signatures:
            copy.compile(signature)
        copy.disable_compile()
    return copy


def _copy_value(value: Any, names: set[str], copies: dict[Any, Any]) -> Any:
    """Return a global `value` with its dispatchers copied. Of a module, only the attributes in `names` are."""
    if isinstance(value, LazyImportType):
        value = value.resolve()
    if is_jitted(value):
        return _copy_dispatcher(value, copies)
    if isinstance(value, ModuleType):
        # Each name is followed once on a path, so a cycle of modules ends.
        attributes = {name: vars(value)[name] for name in names & vars(value).keys()}
        copied = {name: _copy_value(member, names - {name}, copies) for name, member in attributes.items()}
        if any(copied[name] is not attributes[name] for name in copied):
            module = ModuleType(value.__name__)
            vars(module).update(vars(value) | copied)
            return module
    return value


def _store_column(workspace: Any, column: int) -> None:
    """Write the planner's result to the workspace. Any type but an integer is a compile-time error."""
    raise NotImplementedError


@overload(_store_column, strict=False)
def _select_store_column(workspace: Any, column: Any) -> Any:
    if not isinstance(column, types.Integer):
        raise TypingError(f"{ARGUMENT_ERROR}it must return an integer column on every path, not {column}")

    def store_column(workspace: Any, column: int) -> None:
        workspace.column = column

    return store_column


def _summarize_error(error: Exception) -> str:
    """Return the cause of a compilation error and its source location, from Numba's long message."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
    if found := re.search(f"{ARGUMENT_ERROR}(.*)", text):
        cause = found[1]
    else:
        cause = " ".join(lines[:2] if lines[0].endswith(":") else lines[:1])
    location = re.search(r'^File "(?!<string>)(.*)", line (\d+):', text, re.MULTILINE)
    return cause[:300] + (f" ({location[1]}, line {location[2]})" if location else "")
