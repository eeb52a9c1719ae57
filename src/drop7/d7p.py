"""Serves a policy over D7P, the line protocol of drop7-bench."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from drop7.errors import Drop7Error, InputError, SearchError
from drop7.game.notation import CELL_COUNT, parse_settled_board
from drop7.game.position import OPENING_BOARD, Position
from drop7.game.rulesets import HARDCORE
from drop7.jit.records import allocate_record, get_address
from drop7.planners.base import Policy
from drop7.planners.request import REQUEST
from drop7.runtime.cancellation import CancelFlag

MAX_LINE_BYTES = 2**16

_NUMERIC_FIELDS = {"next": (7, "next must be a disc value 1-7"), "rise": (5, "rise must be 1-5")}
_DIGIT = re.compile(r"(?:\+?0*([1-9])(?:\.0*)?|0[xX]0*([1-9]))")  # drop7-bench also takes +3, 3.0 and 0x3


class Server:
    """A D7P server for `policy`. The constructor compiles the policy, so that no client's timeout includes that."""

    def __init__(self, policy: Policy) -> None:
        cancel = CancelFlag()
        empty_request = allocate_record(REQUEST, cancel=cancel.address)
        policy.build_mirrored_kernel(HARDCORE.with_bonus(policy.level_bonus))(get_address(empty_request), 0)
        self._policy = policy
        self._position: Position | None = None

    def serve(self, commands: BinaryIO, responses: BinaryIO) -> None:
        """Answer each line of `commands` on `responses`, until `quit` or the end of the input."""
        while line := commands.readline(MAX_LINE_BYTES):
            words = line.decode("utf-8-sig", "replace").split()
            if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                while line and not line.endswith(b"\n"):
                    line = commands.readline(MAX_LINE_BYTES)
                self._position, lines = None, [f"info error a line must be under {MAX_LINE_BYTES} bytes"]
            elif words[:1] == ["quit"]:
                return
            else:
                lines = list(self._handle_command(*words)) if words else []
            responses.write("".join(f"{_replace_control_characters(text)}\n" for text in lines).encode())
            responses.flush()

    def _handle_command(self, command: str, *arguments: str) -> Iterator[str]:
        if command == "d7p":
            yield f"id name {self._policy}"
            yield f"id family {self._policy.name}"
            yield "id public-information true"
            yield "d7pok"
        elif command == "isready":
            yield "readyok"
        elif command == "position":
            self._position = None
            try:
                self._position = parse_position(list(arguments))
            except InputError as error:
                yield f"info error {error}"
        elif command == "go":
            try:
                yield f"bestmove {self._choose_move()}"
            except Drop7Error as error:
                yield f"info error {error}"
                yield "bestmove none"
        else:
            yield f"info unknown command {command}"

    def _choose_move(self) -> int | str:
        if self._position is None:
            raise SearchError("no position")
        return self._policy.decide(self._position).column if self._position.legal_columns else "none"


def parse_position(words: list[str]) -> Position:
    """Parse `words`, the arguments of `position`. Unlike any other `Position`, the result may be a full board."""
    board, numbers = None, {}
    if words[:1] == ["startpos"]:
        board, words = OPENING_BOARD, words[1:]
    for name, value in zip(words[::2], [*words[1::2], ""], strict=False):
        if name == "board":
            if len(value) != CELL_COUNT:
                raise InputError("board must be 49 characters")
            if not re.fullmatch("[0-9]*", value):
                raise InputError("board cells must be digits 0-9")
            board = value
        elif name in _NUMERIC_FIELDS:
            digit, (maximum, error_message) = _DIGIT.fullmatch(value), _NUMERIC_FIELDS[name]
            numbers[name] = int(digit[1] or digit[2]) if digit else 0
            if not 1 <= numbers[name] <= maximum:
                raise InputError(error_message)
        else:
            raise InputError(f"unknown position token: {name}")
    if board is None or len(numbers) < len(_NUMERIC_FIELDS):
        raise InputError("position needs board (or startpos), next, and rise")
    return Position.from_trusted(parse_settled_board(board), numbers["next"], numbers["rise"], HARDCORE, 1)


def _replace_control_characters(line: str) -> str:
    if line.isprintable():
        return line
    return "".join(character if character.isprintable() else " " for character in line)
