"""User-supplied paths, and I/O errors that name them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drop7.errors import InputError, format_truncated

FilePath = str | os.PathLike[str]


class FileAccessError(InputError, OSError):
    """An I/O operation failed. The message names the file; `errno` and `strerror` are those of the cause."""

    def __str__(self) -> str:
        return str(self.args[0])


def expand_user_path(path: FilePath) -> Path:
    """Return `path` with `~` expanded as a shell would. `Path.expanduser` raises on a name such as `~game.json`."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"expected a file path, got {format_truncated(path)}")
    return Path(os.path.expanduser(path))  # noqa: PTH111


def format_path(path: FilePath) -> str:
    """Return `path` quoted and truncated, for a message."""
    return format_truncated(os.fspath(path), 200)


@contextmanager
def translate_os_errors(operation: str, path: FilePath) -> Iterator[None]:
    """Convert an `OSError` into a `FileAccessError` that reads "cannot `operation` `path`: cause"."""
    try:
        yield
    except FileAccessError:
        raise
    except OSError as cause:
        error = FileAccessError(f"cannot {operation} {format_path(path)}: {cause.strerror or cause}")
        error.errno, error.strerror = cause.errno, cause.strerror
        raise error from None
