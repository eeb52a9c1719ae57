"""Loads a user's file or module, and formats the exceptions that user code raises."""

import functools
import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from drop7.errors import InputError, format_truncated
from drop7.external.python.sources import (
    is_library_file,
    is_user_file,
    list_source_files,
    record_opened_files,
    resolve_lazy_imports,
)
from drop7.fileio.paths import expand_user_path

_data_files: dict[
    str, list[Path]
] = {}  # by module name: the files that it read while loading, such as weights


@dataclass(frozen=True)
class SourceFile:
    """A snapshot of a Python file. Every process executes this content, even if the file is edited later.

    Attributes:
        name: The path as the spec gives it.
        path: The absolute path with forward slashes. A `Path` could not be unpickled on another operating system.
        content: The file's bytes.
    """

    name: str
    path: str
    content: bytes


def format_error(error: BaseException) -> str:
    """Return `error` on one line, with the innermost frame of its traceback that is in user code."""
    frames = traceback.extract_tb(error.__traceback__)
    user_frames = [frame for frame in frames if not is_library_file(frame.filename)]
    location = "".join(f" (in {frame.name}, line {frame.lineno})" for frame in user_frames[-1:])
    message = "".join(character if character.isprintable() else " " for character in str(error)[:300]).strip()
    return type(error).__name__ + (f": {message}" if message else "") + location


def list_module_files(module: ModuleType) -> tuple[Path, ...]:
    """Return the source of `module`, that of the user modules it imports, and the data it read while loading."""
    if not module.__file__:
        return ()
    source_files = list_source_files(Path(module.__file__), module.__package__)
    return *source_files, *_data_files.get(module.__name__, ())


def read_source(name: str) -> SourceFile:
    """Return a snapshot of the Python file at the path `name`. Raises `InputError` if it cannot be read."""
    try:
        path = expand_user_path(name).resolve()
        if path.is_file():
            return SourceFile(name, path.as_posix(), path.read_bytes())
    except (OSError, RuntimeError) as error:
        raise InputError(f"cannot read {format_truncated(name, 200)}: {error}") from None
    raise InputError(f"there is no Python file {format_truncated(name, 200)}")


def load_module(origin: SourceFile | str) -> ModuleType:
    """Return the module of `origin`, a file or a module name. Raises `InputError` if its code raises."""
    if isinstance(origin, SourceFile):
        return _execute_source(origin)
    if origin not in sys.modules:
        with _guard_import(origin, origin, Path.cwd()):
            import_module(origin)
    return sys.modules[origin]


@functools.cache
def _execute_source(source: SourceFile) -> ModuleType:
    """The module's name includes a digest, so that it neither shadows another nor goes stale after an edit."""
    path = Path(source.path)
    module = ModuleType(f"{path.stem}_{hashlib.sha256(source.content).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    # On a cluster worker with another file system, the path is taken relative to the worker's directory.
    directory = path.parent if path.parent.is_dir() else Path(source.name.replace("\\", "/")).parent.resolve()
    with _guard_import(module.__name__, source.name, directory):
        exec(compile(source.content, path, "exec"), vars(module))
    return module


@contextmanager
def _guard_import(module_name: str, display_name: str, directory: Path) -> Iterator[None]:
    """Let a loading module import from `directory`, send its output to stderr, and record its data files."""
    if str(directory) not in sys.path:
        sys.path.append(str(directory))
    loaded_names = sys.modules.keys() - {module_name}
    try:
        with (
            redirect_stdout(sys.stderr),
            record_opened_files(directory, Path.cwd()) as _data_files[module_name],
        ):
            yield
            _resolve_new_modules(loaded_names)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"loading {format_truncated(display_name, 200)} raised {format_error(error)}"
        ) from error


def _resolve_new_modules(loaded_names: set[str]) -> None:
    """Resolve the lazy imports of user modules not in `loaded_names`, so that their data files are recorded too."""
    while new_names := sys.modules.keys() - loaded_names:
        loaded_names |= new_names
        for module in map(sys.modules.get, sorted(new_names)):
            if is_user_file(getattr(module, "__file__", None)):
                resolve_lazy_imports(vars(module), vars(module))
