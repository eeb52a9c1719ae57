"""Helpers for tests that start processes."""

import sys
import time
from pathlib import Path

import psutil


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def read_pids(pid_file):
    return [int(word) for word in pid_file.read_text().split()] if pid_file.exists() else []


def make_engine_arguments(fault, trigger, *pid_files):
    script = Path(__file__).with_name("fake_engine.py")
    return [sys.executable, "-S", str(script), fault, trigger, *map(str, pid_files)]
