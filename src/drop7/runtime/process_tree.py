"""A child process and all that it starts. The tree cannot outlive this process."""

import os
import subprocess
import sys
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

lazy from drop7.runtime import reaper

# A child gets no signals from the terminal: this process decides when it ends.
_DETACHED: dict[str, Any] = {
    "start_new_session": os.name == "posix",
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


class ProcessTree:
    """Starts `arguments` as `subprocess.Popen` does with `options`, and marks it by an environment variable.

    Attributes:
        process: The root process.
        is_exiting: Set by the owner once it has asked the root to exit.
        is_killed: Whether every member that could be found has been killed.
    """

    def __init__(self, arguments: Sequence[str], **options: Any) -> None:
        self.marker = f"DROP7_CHILD_{uuid.uuid4().hex.upper()}"
        self.is_exiting = self.is_killed = self._is_kill_requested = False
        with _tracker.lock:
            try:
                _tracker.send(f"{self.marker} 0")
                environment = os.environ | {self.marker: "1"}
                self.process = subprocess.Popen(arguments, env=environment, **_DETACHED, **options)
                _tracker.trees.add(self)
                _tracker.send(f"{self.marker} {self.process.pid}")
            finally:
                _tracker.stop_if_idle()

    def kill(self) -> None:
        """Kill all members. A scan reads the whole process table, so one scan serves every tree that is due."""
        self._is_kill_requested = True
        with _tracker.lock:
            if self.is_killed:
                return
            trees = [tree for tree in list(_tracker.trees) if tree._is_due()]
            reaper.kill_trees({tree.marker: tree.process.pid for tree in trees})
            for tree in trees:
                if not tree.is_killed:  # a finalizer can reenter this method
                    tree.is_killed = True
                    with suppress(OSError):
                        tree.process.kill()
                    _tracker.trees.discard(tree)
                    _tracker.send(tree.marker)
            _tracker.stop_if_idle()

    def _is_due(self) -> bool:
        return self._is_kill_requested or (self.is_exiting and self.process.poll() is not None)


class _Tracker:
    """The live trees, and the reaper process, which runs only while there is a tree.

    A signal handler could not replace the reaper: a library must not take over the handlers of its host program,
    and Python runs none while the main thread is in a kernel.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.RLock()
        self.trees: set[ProcessTree] = set()
        self._reaper: Any = None

    def send(self, line: str) -> None:
        if self._reaper is None:
            self._reaper = subprocess.Popen(
                [sys.executable, "-P", reaper.__file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                **_DETACHED,
            )
        with suppress(OSError):  # the reaper was killed
            self._reaper.stdin.write(f"{line}\n".encode())

    def stop_if_idle(self) -> None:
        if self._reaper and not self.trees:
            process, self._reaper = self._reaper, None
            with process:
                process.kill()

    def reset_after_fork(self) -> None:
        """The trees belong to the parent, and a copy of the pipe would hide its exit from the reaper."""
        if self._reaper:
            self._reaper.stdin.close()
        self.reset()


_tracker = _Tracker()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_tracker.reset_after_fork)
