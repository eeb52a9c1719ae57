"""The lock that gives one process exclusive write access to a directory."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from drop7.errors import InputError
from drop7.fileio.paths import format_path, translate_os_errors

_UNSUPPORTED_ERRNOS = (errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)


class DirectoryLockedError(InputError):
    """Another process holds the directory's lock."""


@contextmanager
def lock_directory(directory: Path, lock_name: str, description: str) -> Iterator[None]:
    """Create `directory` if necessary, and hold the lock file `lock_name` in it, without blocking.

    Raises `DirectoryLockedError`, "another process is writing the `description` in `directory`", on contention.
    Where the file system cannot lock, as on some network disks, a marker file with the owner's PID is the lock.
    """
    with translate_os_errors("write to", directory):
        directory.mkdir(parents=True, exist_ok=True)
        try:
            lock = _acquire_lock(directory / lock_name)
        except Timeout as timeout:
            message = f"another process is writing the {description} in {format_path(directory)}"
            if Path(timeout.lock_file).name != lock_name:  # a crash on another host leaves the marker behind
                message += f"; if it has ended, delete {format_path(timeout.lock_file)}"
            raise DirectoryLockedError(message) from None
    try:
        yield
    finally:
        lock.release()


def _acquire_lock(lock_path: Path) -> BaseFileLock:
    lock: BaseFileLock = FileLock(lock_path, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRNOS:
            raise
        lock = SoftFileLock(f"{lock_path}.pid", thread_local=False)
        lock.acquire(timeout=0.2, poll_interval=0.01)  # the first attempt may only remove a stale marker
    return lock
