"""A child process that answers requests under a timeout.

The requesting thread blocks on the pipes. A watchdog thread kills the child when the deadline passes or the job is
cancelled, which unblocks it. A killed child is never used again, so a late response cannot be taken for the next.
"""

import io
import os
import select
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from math import inf
from time import monotonic
from typing import IO, Any, cast

from drop7.errors import Cancelled, format_truncated
from drop7.external.shared_state import SharedWorkerState
from drop7.runtime.cancellation import is_cancelled
from drop7.runtime.job import thread_state
from drop7.runtime.process_tree import ProcessTree

MAX_TIMEOUT_MS = 86_400_000

_POLL_SECONDS = 0.02
_MIN_SUSPENSION_SECONDS = 0.1  # a longer gap between polls means that this process was not running
_EXIT_GRACE_SECONDS = 0.5
_STDERR_TAIL_BYTES = 4096


class ChildError(Exception):
    """The child gave no usable response. The message is a predicate that says what it did instead."""


class ChildTimeoutError(ChildError):
    """The child missed its deadline."""


class ChildProcess:
    """A running program, which belongs to the calling thread's job if there is one.

    Args:
        arguments: The program and its arguments.
        quit_command: What to write to its input to make it exit.
        captures_stderr: Whether its standard error is kept, to be quoted if it exits, instead of shared with ours.
        state: Memory through which the child moves the deadline itself, from one move to the next.

    Raises:
        OSError: The program cannot be started.
    """

    def __init__(
        self,
        arguments: Sequence[str],
        quit_command: bytes = b"",
        captures_stderr: bool = False,
        state: SharedWorkerState | None = None,
    ) -> None:
        pipe = subprocess.PIPE
        self._tree = ProcessTree(arguments, stdin=pipe, stdout=pipe, stderr=pipe if captures_stderr else None)
        self._process = self._tree.process
        self.input, self.output = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        if hasattr(select, "poll"):
            self.output = io.BufferedReader(_PollingReader(self.output, self._tree))
        self.state = state or SharedWorkerState()
        self.closed = threading.Event()
        self._quit_command, self._stderr_tail, self._exit_deadline = quit_command, b"", inf
        self._lock = threading.Lock()  # guards the next two attributes
        self._timer: _Timer | None = None
        self._cancel_address = 0
        self._job = thread_state.job
        if self._job:
            self._job.children.add(self)
        threading.Thread(target=self._run_watchdog, daemon=True).start()
        self._stderr_thread = threading.Thread(target=self._drain_stderr, daemon=True)
        self._stderr_thread.start()

    @contextmanager
    def guard_request(self, timeout_ms: int | None, cancel_address: int) -> Iterator[None]:
        """Guard a block that writes a request and reads its response. Any exception closes the child.

        Raises:
            Cancelled: The CancelFlag at `cancel_address` was set.
            ChildTimeoutError: A move took longer than `timeout_ms`.
            ChildError: The child exited or closed a pipe.
        """
        timer = _Timer(self.state, inf if timeout_ms is None else timeout_ms / 1000)
        try:
            is_broken = False
            try:
                with self._lock:
                    self._timer, self._cancel_address = timer, cancel_address
                yield
            except EOFError, OSError:
                is_broken = True
            finally:
                with self._lock:
                    self._timer = None
                has_expired = timer.poll()
                thread_state.excluded_seconds += timer.suspended_seconds
            if is_cancelled(cancel_address):
                raise Cancelled("the search was cancelled")
            if has_expired:
                raise ChildTimeoutError(f"gave no answer within {timeout_ms:,} ms")
            if is_broken:
                raise ChildError(self._describe_exit())
        except BaseException:
            self._tree.kill()
            self.close()
            raise

    def request_exit(self) -> None:
        """Send the quit command and close the child's input."""
        if not self._tree.is_exiting:
            self._exit_deadline, self._tree.is_exiting = monotonic() + _EXIT_GRACE_SECONDS, True
            with suppress(OSError, ValueError), self.input:
                self.input.write(self._quit_command)

    def close(self) -> None:
        """Request an exit, and after a grace period kill the child and all that it started."""
        if self.closed.is_set():
            return
        self.request_exit()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(self._exit_deadline - monotonic(), 0))
        self._tree.kill()
        self.closed.set()
        with suppress(subprocess.TimeoutExpired):  # a process of another user cannot be killed
            self._process.wait(_EXIT_GRACE_SECONDS)
        self.output.close()
        if self._job:
            self._job.children.discard(self)

    def _describe_exit(self) -> str:
        try:
            status = self._process.wait(_EXIT_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return "closed its input or output"
        self._stderr_thread.join(_EXIT_GRACE_SECONDS)
        last_lines = self._stderr_tail.decode(errors="replace").strip().splitlines()[-1:]
        cause = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return cause + "".join(f" after printing {format_truncated(line, 200)}" for line in last_lines)

    def _run_watchdog(self) -> None:
        while not self.closed.wait(_POLL_SECONDS):
            with self._lock:
                must_kill = self._timer and (self._timer.poll() or is_cancelled(self._cancel_address))
            if must_kill or monotonic() > self._exit_deadline:
                self._tree.kill()

    def _drain_stderr(self) -> None:
        if stderr := self._process.stderr:
            with stderr:
                while block := os.read(stderr.fileno(), 2**16):
                    self._stderr_tail = (self._stderr_tail + block)[-_STDERR_TAIL_BYTES:]


class _Timer:
    """The deadline in `state`, extended by the time for which this process was suspended (Ctrl-Z, system sleep).

    A response that arrived in time during a suspension is read only afterwards, and must not count as late.
    """

    def __init__(self, state: SharedWorkerState, timeout_seconds: float) -> None:
        self._state, self._timeout_seconds = state, timeout_seconds
        self._polled_at = monotonic()
        self._deadline = state.deadline = self._polled_at + timeout_seconds
        self._extension_seconds = self.suspended_seconds = 0.0
        self._has_expired = False

    def poll(self) -> bool:
        """Return whether a deadline has passed. This must be called at least every `_POLL_SECONDS`."""
        now = monotonic()
        gap_seconds, self._polled_at = now - self._polled_at, now
        if (deadline := self._state.deadline) != self._deadline:  # the child has begun another move
            self._deadline, self._extension_seconds = deadline, 0.0
        if gap_seconds > _MIN_SUSPENSION_SECONDS:
            # A move that began during the gap gets no more than one full timeout from now.
            max_extension = now + self._timeout_seconds - deadline if deadline < inf else 0.0
            self._extension_seconds = min(self._extension_seconds + gap_seconds, max_extension)
            self.suspended_seconds += gap_seconds
        self._has_expired |= now > deadline + self._extension_seconds
        return self._has_expired


class _PollingReader(io.RawIOBase):
    """A pipe that ends once `tree` is killed, even if a process that escaped the kill still holds it open."""

    def __init__(self, pipe: Any, tree: ProcessTree) -> None:
        self._pipe, self._tree, self._poller = pipe, tree, select.poll()
        self._poller.register(pipe, select.POLLIN)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._tree.is_killed:
            if self._poller.poll(1000 * _POLL_SECONDS):
                return self._pipe.raw.readinto(buffer)
        return 0

    def close(self) -> None:
        super().close()
        self._pipe.close()
