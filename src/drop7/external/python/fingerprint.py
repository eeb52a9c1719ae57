"""The digest that identifies a function object, which has no file to hash."""

import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from numba.extending import is_jitted

from drop7.external.python.sources import is_user_file, list_source_files, resolve_lazy_imports

_SCALAR_TYPES = (type(None), bool, int, float, complex, str)


def compute_function_digest(function: Any) -> str:
    """Return a digest of the code of `function`, and of the functions and data that it refers to.

    It is equal in another process, or after a notebook cell is run again, unless one of those has changed. Saved runs
    store it, so the traversal must not change.
    """
    digest, stack = hashlib.sha256(), [function]
    visited: dict[int, tuple[int, Any]] = {}  # by id; the reference prevents reuse of the id
    root_module = getattr(function, "__module__", None)
    while stack:
        value = stack.pop()
        if isinstance(value, bytes):
            digest.update(b"%d:%b" % (len(value), value))
        elif isinstance(value, _SCALAR_TYPES):
            digest.update(f"{value!r},".encode())
        elif id(value) in visited and not isinstance(
            value, tuple | frozenset
        ):  # the compiler may intern these
            stack.append(f"again {visited[id(value)][0]}")
        else:
            if not isinstance(value, tuple | frozenset):
                visited[id(value)] = len(visited), value
            children = _list_children(value, root_module)
            stack += [*children, len(children), type(value).__name__]
    return digest.hexdigest()[:12]


def _list_children(value: Any, root_module: str | None) -> list[Any]:
    if is_jitted(value):
        return [value.py_func]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, pickle.PickleBuffer):  # the data of an array
        return [value.raw().tobytes()]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, ModuleType):
        files = (
            list_source_files(Path(str(value.__file__)), value.__package__) if _is_user_module(value) else []
        )
        return [value.__name__, *[file.read_bytes() for file in files]]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.isfunction(value) or inspect.isclass(value):
        if value.__module__ not in (root_module, "__main__", None) and not _is_user_module(
            sys.modules.get(value.__module__)
        ):
            return [value.__module__, value.__qualname__, getattr(value, "__wrapped__", None)]
        return _list_class_children(value) if inspect.isclass(value) else _list_function_children(value)
    if isinstance(value, property | staticmethod | classmethod) or hasattr(type(value), "cache_info"):
        return [value.fget if isinstance(value, property) else value.__wrapped__]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, list | tuple | dict):
        return list(value.items() if isinstance(value, dict) else value)
    with suppress(Exception):
        if "torch" in sys.modules and sys.modules["torch"].is_tensor(
            value
        ):  # its pickle holds a memory address
            return [str(value.dtype), value.cpu().double().numpy(force=True)]
    with suppress(Exception):  # what cannot be pickled, such as an open file, is hashed by its type
        reduction = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        return [list(part) if isinstance(part, Iterator) else part for part in reduction]
    return []


def _list_function_children(function: Any) -> list[Any]:
    names = sorted(set(_iterate_global_names(function.__code__)) & set(function.__globals__))
    resolve_lazy_imports(function.__globals__, names)
    closure_values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            closure_values.append(cell.cell_contents)
    defaults = function.__defaults__, function.__kwdefaults__
    return [function.__code__, defaults, *closure_values, *[function.__globals__[name] for name in names]]


def _list_class_children(cls: type) -> list[Any]:
    # The function behind a class's annotations encloses its whole namespace, line number included.
    attributes = {name: value for name, value in vars(cls).items() if name != "__annotate_func__"}
    members = [value for name, value in attributes.items() if not name.startswith("__") or callable(value)]
    return [*cls.__bases__, *members]


def _iterate_global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_global_names(constant)


def _is_user_module(module: ModuleType | None) -> bool:
    return is_user_file(getattr(module, "__file__", None))
