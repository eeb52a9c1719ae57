"""Finds and kills process trees. Run as a script, it kills the trees of a parent process that has died.

The script reads lines of `MARKER PID` (start tracking; 0 while the PID is unknown) and `MARKER` (stop tracking).
Its input ends when the parent exits, whatever the cause, SIGKILL included. It imports nothing from the package.
"""

import os
import signal
import sys
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

import psutil

_MAX_PASSES = 8
_START_TIME_SLACK_SECONDS = 10


def kill_trees(root_pids: Mapping[str, int]) -> None:
    """Kill every member of some process trees. `root_pids` holds the PID of each root by its tree's marker."""
    killed: set[psutil.Process] = set()
    for _ in range(_MAX_PASSES):  # a member can fork between a scan and its death
        if not (members := _find_members(root_pids) - killed):
            break
        for member in members:
            with suppress(psutil.Error):
                member.kill()
        killed |= members


def _find_members(root_pids: Mapping[str, int]) -> set[psutil.Process]:
    """Return the processes that have a marker in their environment or a root's session, and their descendants.

    No criterion suffices alone: `timeout` and `setsid` change the group or session, `env -i` clears the
    environment, and a process whose parent has exited is nobody's descendant.
    """
    session_ids = set(root_pids.values()) - {0}
    earliest_start = psutil.Process().create_time() - _START_TIME_SLACK_SECONDS
    members, children = [], defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.create_time() >= earliest_start:
                children[process.ppid()].append(process)
                is_in_session = hasattr(os, "getsid") and os.getsid(pid) in session_ids
                if is_in_session or not root_pids.keys().isdisjoint(process.environ()):
                    members.append(process)
    for member in members:  # breadth-first; on Windows, a parent PID can be stale
        members += [
            child for child in children.pop(member.pid, []) if child.create_time() >= member.create_time()
        ]
    return set(members)


def main() -> None:
    """Track trees as standard input says, and kill those that remain at its end."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # `pkill python` must leave it time for its work
    root_pids = {}
    for line in sys.stdin:
        marker, *pid = line.split()
        if pid:
            root_pids[marker] = int(pid[0])
        else:
            del root_pids[marker]
    kill_trees(root_pids)


if __name__ == "__main__":
    main()
