"""The disk cache of compiled kernels.

Each overload is one checksummed file, named by a digest of its code and signature, in a directory for the CPU
target. There is no index to race on. A file that is corrupt or cannot be written is a cache miss, never an error.
"""

import hashlib
import pickle
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from platformdirs import user_cache_dir

from drop7.fileio.atomic import write_atomically
from drop7.jit.digest import compute_kernel_digest

MAX_IDLE_SECONDS = 30 * 86_400
MAX_FILES_PER_KERNEL = 16
_CHECKSUM_SIZE = 32


class KernelCache(NullCache):
    """The cache of one kernel, with the interface that Numba's dispatcher calls."""

    def __init__(self, function: Any) -> None:
        self._function = function
        self._prefix = f"{function.__module__}.{function.__name__.strip('<>')}"

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Return the compile result for `signature`, or None on a miss."""
        target_context.refresh()
        path = self._get_path(signature, target_context.codegen())
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        with suppress(OSError):
            path.touch()  # eviction is by modification time
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store `result` if it is relocatable and the directory is writable, and evict stale files."""
        if result.library.has_dynamic_globals or result.lifted:
            return
        path, payload = self._get_path(signature, result.codegen), dumps(result._reduce())
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, hashlib.sha256(payload).digest() + payload)
            versions = sorted(
                path.parent.glob(f"{self._prefix}-*.kernel"), key=lambda file: file.stat().st_mtime
            )
            for file in versions[:-MAX_FILES_PER_KERNEL]:
                file.unlink()
            _evict_idle_files(path.parents[1])

    def _get_path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        target = _hash_text(
            (codegen.magic_tuple(), versions, numba.config.BOUNDSCHECK, int(numba.config.OPT))
        )
        overload = _hash_text((compute_kernel_digest(self._function), signature))
        return get_cache_directory() / target / f"{self._prefix}-{overload}.kernel"


def get_cache_directory() -> Path:
    """Return the root of the cache: `drop7-lab` in NUMBA_CACHE_DIR, or in the user's cache directory."""
    root = numba.config.CACHE_DIR
    return Path(root, "drop7-lab") if root else Path(user_cache_dir("drop7-lab"))


def _evict_idle_files(root: Path) -> None:
    """Delete the files under `root` that were not used for MAX_IDLE_SECONDS, and the directories that this empties."""
    cutoff = time.time() - MAX_IDLE_SECONDS
    for directory, _, names in root.walk(top_down=False):
        with suppress(OSError):
            for name in names:
                if (directory / name).stat().st_mtime < cutoff:
                    (directory / name).unlink()
            directory.rmdir()  # fails unless it is empty


def _hash_text(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:24]
