"""The message of a policy's failure."""

from typing import Self


class FailureMessage(str):
    """The text `CAUSE, at POSITION`, with both parts as attributes. Summaries group failures by `cause`."""

    cause: str
    position: str  # as `str(Position)` writes it; empty if unknown

    def __new__(cls, cause: str, position: str = "") -> Self:
        message = super().__new__(cls, f"{cause}, at {position}" if position else cause)
        message.cause, message.position = cause, position
        return message

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.cause, self.position


def get_failure_parts(message: str) -> tuple[str, str]:
    """Return the cause and position of `message`. A plain string is a cause without a position."""
    return (message.cause, message.position) if isinstance(message, FailureMessage) else (message, "")
