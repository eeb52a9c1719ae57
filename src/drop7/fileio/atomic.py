"""Atomic file writes: a crash, a full disk or a concurrent writer never leaves a partial file."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from drop7.errors import InputError
from drop7.fileio.paths import format_path, translate_os_errors


class FileConflictError(InputError):
    """The target exists, and may not be replaced."""


@contextmanager
def replace_atomically(file: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a unique temporary path to write, and rename it to `file` if the block succeeds.

    Without `overwrite`, an existing `file` raises `FileConflictError`, even if it appeared during the block.
    Any `OSError` becomes a `FileAccessError` that names `file`.
    """
    temporary_path = file.parent / f".{os.urandom(16).hex()}.part"
    with translate_os_errors("write", file):
        if not overwrite and os.path.lexists(file):
            raise _make_conflict_error(file)
        if file.exists() and not file.is_file():
            raise FileConflictError(f"cannot write {format_path(file)}: it is not a regular file")
        try:
            yield temporary_path
            with temporary_path.open("ab") as stream:
                os.fsync(stream.fileno())
            if overwrite:
                with suppress(OSError):
                    temporary_path.chmod(stat.S_IMODE(file.stat().st_mode))  # a private file stays private
                temporary_path.replace(file)
            else:
                _publish_exclusively(temporary_path, file)
        finally:
            temporary_path.unlink(missing_ok=True)


def write_atomically(file: Path, content: bytes, overwrite: bool = True) -> None:
    """Write `content` to `file`, with the guarantees and errors of `replace_atomically`."""
    with replace_atomically(file, overwrite) as temporary_path:
        temporary_path.write_bytes(content)


def write_new_file(file: Path, content: bytes) -> None:
    """Write `content` without overwriting. An existing `file` is accepted only if it has the same content."""
    try:
        write_atomically(file, content, overwrite=False)
    except FileConflictError:
        with translate_os_errors("read", file):
            is_identical = (
                file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content
            )
        if not is_identical:
            raise


def _publish_exclusively(temporary_path: Path, file: Path) -> None:
    try:
        try:
            file.hardlink_to(temporary_path)
        except OSError:  # the file system may lack hard links; reserve the name with O_EXCL instead
            file.touch(exist_ok=False)
            temporary_path.replace(file)
    except FileExistsError:
        raise _make_conflict_error(file) from None


def _make_conflict_error(file: Path) -> FileConflictError:
    return FileConflictError(f"{format_path(file)} exists already; remove it, or use another path")
