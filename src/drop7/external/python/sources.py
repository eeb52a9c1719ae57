"""Finds the files that a user's module depends on, so that a saved run can detect a change to them."""

import ast
import functools
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import LazyImportType
from typing import Any

_LIBRARY_DIRECTORIES = [
    Path(str(directory)).resolve()
    for directory in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parents[2],
    )
]

type _OpenLog = list[tuple[Path, bool]]  # each opened file, and whether it was opened for writing


def list_source_files(file: Path, package: str | None = None) -> list[Path]:
    """Return `file`, a module of `package`, and the user files that it imports transitively."""
    files, stack = [], [(file.resolve(), package)]
    while stack:
        file, package = stack.pop()
        if file not in files:
            files.append(file)
            stack += _iterate_imported_files(file, package) if file.suffix == ".py" else []
    return files


def resolve_lazy_imports(namespace: dict[str, Any], names: Iterable[str]) -> None:
    """Replace the lazy imports among `names` in `namespace`: digests, pickle and Numba cannot resolve them."""
    for name in list(names):
        if isinstance(value := namespace[name], LazyImportType):
            with suppress(ImportError):  # an optional dependency
                namespace[name] = value.resolve()


@contextmanager
def record_opened_files(*directories: Path) -> Iterator[list[Path]]:
    """Yield a list that receives, at the end of the block, the data files under `directories` that it only read."""
    log: _OpenLog = []
    data_files: list[Path] = []
    _get_log_stack().append(log)
    try:
        yield data_files
    finally:
        _get_log_stack().pop()
    for file in sorted({file for file, _ in log} - {file for file, is_written in log if is_written}):
        relative_paths = [file.relative_to(root) for root in directories if file.is_relative_to(root)]
        if (
            not all(map(_is_hidden_or_metadata, relative_paths))
            and file.suffix != ".py"
            and is_user_file(str(file))
        ):
            data_files.append(file)


def is_library_file(file: str) -> bool:
    """Return whether `file` belongs to Python, to an installed package or to Drop7 lab."""
    path = Path(file).resolve()
    if file.startswith("<frozen") or any(map(path.is_relative_to, _LIBRARY_DIRECTORIES)):
        return True
    roots = [root for root in (Path(entry).resolve() for entry in sys.path) if root in path.parents]
    return any(path.relative_to(root).parts[0] in _list_installed_names(root) for root in roots)


def is_user_file(file: str | None) -> bool:
    """Return whether `file` exists and is not a library file."""
    return file is not None and Path(file).is_file() and not is_library_file(file)


@functools.cache
def _list_installed_names(root: Path) -> set[str]:
    """Return the entries of `root` that an installer put there, as `pip install --target` or a module system does."""
    records = [record.read_text("utf-8") for record in root.glob("*.dist-info/RECORD")]
    return {line.partition(",")[0].partition("/")[0] for record in records for line in record.splitlines()}


def _is_hidden_or_metadata(relative_path: Path) -> bool:
    return any(
        part.startswith((".", "__pycache__")) or part.endswith(".dist-info") for part in relative_path.parts
    )


@functools.cache
def _get_log_stack() -> list[_OpenLog]:
    """Return the stack of active logs. An audit hook cannot be removed, so it is installed only once."""
    logs: list[_OpenLog] = []

    def audit_hook(event: str, arguments: tuple[Any, ...]) -> None:
        if logs and event == "open" and not isinstance(arguments[0], int):
            file = Path(os.path.realpath(os.fsdecode(arguments[0])))
            logs[-1].append((file, bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))))

    sys.addaudithook(audit_hook)
    return logs


def _iterate_imported_files(file: Path, package: str | None) -> Iterator[tuple[Path, str | None]]:
    for name in _iterate_imported_names(file):
        with suppress(ImportError, ValueError, AttributeError):  # not a module, or an optional dependency
            parts = resolve_name(name, package).split(".")
            for length in range(1, len(parts) + 1):
                module = find_spec(".".join(parts[:length]))
                if module is None or (module.origin and not is_user_file(module.origin)):
                    break
                if module.origin:
                    yield Path(module.origin).resolve(), module.parent


def _iterate_imported_names(file: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (prefix + alias.name for alias in node.names)
