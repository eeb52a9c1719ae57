"""The policy `d7p`: a program that speaks D7P."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from drop7.engine.bitboard import SIZE
from drop7.errors import InputError, format_truncated
from drop7.external.child_process import MAX_TIMEOUT_MS, ChildError, ChildProcess, ChildTimeoutError
from drop7.external.client import PolicyClient, Response, get_column_error, make_failure
from drop7.external.command_line import split_command
from drop7.game.position import Position, read_positions
from drop7.game.rulesets import Ruleset
from drop7.jit.dispatch import BoundKernel
from drop7.jit.records import Record
from drop7.planners.base import Policy
from drop7.runtime.job import thread_state
from drop7.specs import Access, Parameter, integer_field, parameter_field

MAX_RESPONSE_BYTES = 2**20

_COLUMNS_BY_TEXT = {str(column): column for column in range(SIZE)}
_COMMAND = Parameter(
    "the program and its arguments, quoted as for a shell but run without one",
    "a command line with balanced quotes",
    lambda text: isinstance(text, str) and "\0" not in text and bool(split_command(text)),
    str,
    required_access=Access.CODE,
)


@dataclass(frozen=True, kw_only=True)
class Engine(Policy):
    """An external program that speaks D7P."""

    name: ClassVar[str] = "d7p"
    mirrors: ClassVar[bool] = False
    uses_wall_clock: ClassVar[bool] = True
    starts_child: ClassVar[bool] = True

    command: str = parameter_field(None, _COMMAND)
    deadline_ms: int = integer_field(10_000, 1, MAX_TIMEOUT_MS, "the timeout of one move")
    start_ms: int = integer_field(60_000, 1, MAX_TIMEOUT_MS, "the timeout for starting and answering isready")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.command is None:
            raise InputError('d7p needs a command, as in d7p:command="./engine --level 3"')

    def check_ruleset(self, rules: Ruleset) -> None:
        if not rules.is_hardcore:
            raise InputError(f"{self.name} plans for Hardcore only, not {rules.name}")

    def build_kernel(self, rules: Ruleset) -> BoundKernel:
        return _EngineClient(self._resolve_command(), rules, self.deadline_ms, self.start_ms).build_kernel()

    def estimate_cost(self) -> float:
        return 2e4  # unknown; this gives chunks of a few games

    def list_files(self) -> tuple[Path, ...]:
        """Return the program, and its script if it has one. Later arguments could be output files."""
        program, *arguments = self._resolve_command()
        script = [word for word in arguments if not word.startswith("-")][:1]  # as in python -u engine.py
        return tuple(Path(word) for word in (program, *script) if Path(word).is_file())

    def _resolve_command(self) -> list[str]:
        """Return the path of the program, followed by its arguments."""
        words = split_command(self.command)
        program, *arguments = [
            str(Path(word).expanduser()) if word.startswith(("~/", "~\\")) else word for word in words
        ]
        if path := shutil.which(program):
            return [path, *arguments]
        if path := shutil.which(self.command):  # an unquoted path with spaces, as under C:\Program Files
            return [path]
        raise InputError(f"d7p: '{program[:200]}' is not a program that can be run")


class _EngineClient(PolicyClient):
    def __init__(self, arguments: list[str], rules: Ruleset, deadline_ms: int, start_ms: int) -> None:
        self._arguments, self._rules = arguments, rules
        self._deadline_ms, self._start_ms = deadline_ms, start_ms
        self._start_error: str | None = None  # remembered, so that only one game waits for the timeout

    def choose_columns(self, request: Record, count: int) -> list[Response]:
        cancel_address = int(request["cancel"])
        positions = read_positions(request, count, self._rules)
        return [self._choose_column(position, cancel_address) for position in positions]

    def start_child(self, cancel_address: int) -> ChildProcess:
        if self._start_error:
            raise ChildError(self._start_error)
        excluded_seconds, started_at = thread_state.excluded_seconds, time.perf_counter()
        try:
            child = ChildProcess(self._arguments, quit_command=b"quit\n", captures_stderr=True)
        except OSError as error:
            raise InputError(f"d7p: cannot run '{self._arguments[0][:200]}': {error.strerror}") from None
        try:
            with child.guard_request(self._start_ms, cancel_address):
                next(words for words in _send_request(child, "isready\n") if words[:1] == ["readyok"])
        except ChildTimeoutError:
            self._start_error = f"did not answer isready within {self._start_ms:,} ms of starting"
            raise ChildError(self._start_error) from None
        finally:
            thread_state.excluded_seconds = excluded_seconds + time.perf_counter() - started_at
        return child

    def _choose_column(self, position: Position, cancel_address: int) -> Response:
        try:
            child = self.get_child(cancel_address)
            with child.guard_request(self._deadline_ms, cancel_address):
                move = _request_move(child, position)
        except ChildError as error:
            return make_failure("the engine", error, position)
        if column_error := get_column_error(_COLUMNS_BY_TEXT.get(move, move), position):
            return make_failure("the engine", column_error, position)
        return _COLUMNS_BY_TEXT[move]


def _request_move(child: ChildProcess, position: Position) -> str:
    """Return the argument of `bestmove`. The `isready` is a fence: a move before its `readyok` is stale."""
    request = f"position board {position.board} next {position.next} rise {position.rise}\nisready\ngo\n"
    is_past_fence = False
    for words in _send_request(child, request):
        if words[:2] == ["info", "error"]:
            raise ChildError(f"reported {format_truncated(' '.join(words[2:]), 200)}")
        if is_past_fence and words[:1] == ["bestmove"]:
            return "".join(words[1:2])
        is_past_fence |= words[:1] == ["readyok"]
    raise AssertionError("_send_request ends only by raising")


def _send_request(child: ChildProcess, request: str) -> Iterator[list[str]]:
    """Write `request`, and yield the words of each line of output, up to MAX_RESPONSE_BYTES."""
    child.input.write(request.encode())
    child.input.flush()
    remaining_bytes = MAX_RESPONSE_BYTES
    while remaining_bytes:
        line = child.output.readline(remaining_bytes)
        if not line:
            raise EOFError
        remaining_bytes -= len(line)
        yield line.decode("utf-8-sig", "replace").split()
    raise ChildError(f"flooded its output, with over {MAX_RESPONSE_BYTES:,} bytes and no answer")
