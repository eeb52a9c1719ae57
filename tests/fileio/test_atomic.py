"""Atomic writes, exclusive creation, and the directory lock."""

import errno
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from drop7.fileio.atomic import FileConflictError, replace_atomically, write_atomically, write_new_file
from drop7.fileio.lock import DirectoryLockedError, lock_directory
from drop7.fileio.paths import FileAccessError


def make_failing_function(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_only_one_of_two_concurrent_exclusive_writes_succeeds(tmp_path, monkeypatch, has_hard_links):
    if not has_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", make_failing_function(errno.EPERM))
    file = tmp_path / "games.csv"
    with pytest.raises(FileConflictError, match="exists already"), replace_atomically(file, False) as first:
        first.write_text("first")
        write_atomically(file, b"second", overwrite=False)
    assert file.read_text() == "second"
    assert list(tmp_path.iterdir()) == [file]


def test_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    file = tmp_path / "game.json"
    file.write_text("old")
    with pytest.raises(FileAccessError, match=r"^cannot write .*game\.json': No space") as raised:  # noqa: SIM117
        with replace_atomically(file) as temporary_path:
            temporary_path.write_text("partial")
            make_failing_function(errno.ENOSPC)()
    assert raised.value.errno == errno.ENOSPC
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    assert (file.read_text(), list(tmp_path.iterdir())) == ("old", [file])


def test_write_new_file_accepts_identical_content_only(tmp_path):
    for _ in range(2):
        write_new_file(tmp_path / "file", b"same")
    with pytest.raises(FileConflictError):
        write_new_file(tmp_path / "file", b"else")


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions and pipes")
def test_overwrite_keeps_permissions_and_spares_special_files(tmp_path):
    (tmp_path / "private").touch(0o600)
    write_atomically(tmp_path / "private", b"new")
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileConflictError, match="not a regular file"):
        write_atomically(tmp_path / "pipe", b"new")


@pytest.mark.parametrize("flock_errno", [None, errno.ENOLCK, errno.EOPNOTSUPP])
def test_directory_lock_is_exclusive_even_without_flock(tmp_path, monkeypatch, flock_errno):
    if flock_errno:
        monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", make_failing_function(flock_errno))
    for _ in range(2):
        with (
            lock_directory(tmp_path / "run", "run.lock", "run"),
            pytest.raises(DirectoryLockedError, match="another process is writing the run in"),
            lock_directory(tmp_path / "run", "run.lock", "run"),
        ):
            pass


def test_marker_of_a_killed_process_does_not_block(tmp_path, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", make_failing_function(errno.ENOLCK))
    script = "import filelock, os; lock = filelock.SoftFileLock('run.lock.pid'); lock.acquire(); os._exit(0)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "run.lock.pid").exists()
    with lock_directory(tmp_path, "run.lock", "run"):
        pass
    assert not (tmp_path / "run.lock.pid").exists()
