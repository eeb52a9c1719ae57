"""The kernel cache: no stale code after an edit, and no failure from a corrupt or unwritable directory."""

import os
import subprocess
import sys
import time

import numba
import numpy as np
import pytest
from numba.extending import overload

from drop7.jit import cache
from drop7.jit.decorators import inline, kernel
from drop7.jit.digest import compute_kernel_digest
from drop7.jit.simd import make_vector_load

CALLEE = "from drop7.jit.decorators import inline\n@inline\ndef get_bonus():\n    return {}\n"
CALLER = """
from callee import get_bonus
from drop7.jit.decorators import kernel
@kernel
def get_score():
    return 100 + get_bonus()
print(get_score(), sum(get_score.stats.cache_hits.values()))
"""


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return cache.get_cache_directory()


def run_new_kernel(increment=1):
    """Return the result of a new dispatcher, and whether its code came from the cache."""
    dispatcher = kernel(lambda number: number + increment)
    return dispatcher(1), bool(dispatcher.stats.cache_hits)


def test_other_process_reuses_code_until_callee_or_target_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)

    def run_caller(callee, **variables):
        (tmp_path / "callee.py").write_text(callee)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        command = [sys.executable, "-B", "caller.py"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert run_caller(CALLEE.format(1)) == ["101", "0"]
    assert run_caller("# a comment\n" + CALLEE.format(1)) == ["101", "1"]
    assert run_caller(CALLEE.format(2)) == ["102", "0"]
    assert run_caller(CALLEE.format(2), NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="-avx") == ["102", "0"]
    assert len(list((tmp_path / "cache" / "drop7-lab").iterdir())) == 2


def make_overloaded(result):
    def get_result():
        pass

    overload(get_result)(lambda: lambda: result)
    return get_result


@pytest.mark.parametrize(
    "make_dependency",
    [
        lambda number: number,
        lambda number: (0, (number,)),
        lambda number: np.full(2000, number),
        lambda number: np.dtype([("field", np.int64, number)]),
        lambda number: [inline, kernel][number - 1](lambda: 0),
        make_vector_load,
        make_overloaded,
    ],
)
def test_digest_follows_each_kind_of_dependency(make_dependency):
    def compute_digest(number):
        dependency = make_dependency(number)
        return compute_kernel_digest(lambda: dependency)

    assert compute_digest(1) == compute_digest(1) != compute_digest(2)


@pytest.mark.parametrize(
    "corrupt", [lambda data: b"", lambda data: data[:500], lambda data: data[:-9] + bytes(9)]
)
def test_corrupt_file_is_recompiled(cache_directory, corrupt):
    assert run_new_kernel() == (2, False)
    [file] = cache_directory.rglob("*.kernel")
    file.write_bytes(corrupt(file.read_bytes()))
    assert [run_new_kernel(), run_new_kernel()] == [(2, False), (2, True)]


def test_kernel_runs_when_cache_cannot_be_written(cache_directory):
    cache_directory.write_text("not a directory")
    assert [run_new_kernel(), run_new_kernel()] == [(2, False), (2, False)]


def test_idle_directories_and_old_versions_are_evicted(cache_directory, monkeypatch):
    monkeypatch.setattr(cache, "MAX_FILES_PER_KERNEL", 2)
    idle_file = cache_directory / "old" / "nested" / "file"
    idle_file.parent.mkdir(parents=True)
    idle_file.touch()
    os.utime(idle_file, (time.time() - cache.MAX_IDLE_SECONDS - 1,) * 2)
    for increment in range(4):
        run_new_kernel(increment)
    [target_directory] = cache_directory.iterdir()
    assert len(list(target_directory.iterdir())) == 2
    assert run_new_kernel(3) == (4, True)


def test_disabled_jit_gives_one_error_line():
    command = [sys.executable, "-m", "drop7", "compare", "center"]
    result = subprocess.run(
        command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True
    )
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and "NUMBA_DISABLE_JIT" in line


def test_kernel_does_not_inherit_forced_inlining_from_first_caller(cache_directory):
    callee = kernel(lambda number: number + 1)
    intermediate = inline(lambda number: callee(number))
    assert kernel(lambda number: intermediate(number))(1) == 2
    assert "alwaysinline" not in callee.inspect_llvm(callee.signatures[0])


def test_helper_does_not_inherit_fastmath_from_user_code(cache_directory):
    cancel = inline(lambda number: (number + 1e17) - 1e17)
    numba.njit(lambda number: cancel(number), fastmath=True)(1.0)
    assert kernel(lambda number: cancel(number))(1.0) == 0.0
