"""Request bodies. They check types only; the engine checks the values. game_spec.py has the schema of a game."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from drop7.engine.reveals import MAX_REVEALS
from drop7.errors import Drop7Error
from drop7.game.position import Position
from drop7.planners.base import Policy
from drop7.registry import DEFAULT_POLICY
from drop7.web.limits import resolve_policy

type Json = dict[str, Any]

_MAX_PATH_LENGTH = 64


class Schema(BaseModel):
    """The base of every request body. No value is coerced to another type."""

    model_config = ConfigDict(strict=True)


class BoardRequest(Schema):
    """The state of the position editor.

    `text` is a board, optionally with fields such as `rise=3`, which override the others if `prefers_text` is true.
    A null `next` asks about the board and the clock alone.
    """

    text: str
    next: int | None = None
    rise: int
    ruleset: str = "hardcore"
    level: int | float = 1  # as typed
    prefers_text: bool = True


class ExampleRequest(Schema):
    """A request for a random position of `ruleset`."""

    ruleset: str = "hardcore"


class PositionRequest(Schema):
    """A position, as `str(Position)` writes it."""

    position: str

    @cached_property
    def parsed_position(self) -> Position:
        """`position`, parsed. Raises InputError."""
        return Position.parse(self.position)


class MoveRequest(PositionRequest):
    """One move. Without `reveals`, the revealed numbers are random."""

    column: int
    reveals: Annotated[list[int], Field(max_length=MAX_REVEALS)] | None = None


class SearchRequest(PositionRequest):
    """A search by `policy`, or by the default one. `analysis` selects `Policy.for_analysis()`."""

    policy: str | None = None
    analysis: bool = False

    def resolve_search(self) -> tuple[Position, Policy]:
        """Return the position that the policy sees, which is a Normal one for Sequence, and the policy."""
        spec = DEFAULT_POLICY if self.policy is None else self.policy
        return self.parsed_position.for_planning(), resolve_policy(spec, self.analysis)


class ScenarioRequest(SearchRequest):
    """The scenario or tape with this `index`, for a plan's `columns` or a rollout's first column.

    `depth` is that of a rollout's decision, which `max_ms` can make less than its horizon.
    """

    columns: Annotated[list[int], Field(max_length=_MAX_PATH_LENGTH)]
    index: int
    depth: int | None = None


class TreeRequest(SearchRequest):
    """The node of the search tree that the child indices in `path` lead to."""

    path: Annotated[list[int], Field(max_length=_MAX_PATH_LENGTH)] = []


def format_validation_error(errors: Sequence[Any]) -> str:
    """Return a message for the first of pydantic's `errors`."""
    if isinstance(cause := errors[0].get("ctx", {}).get("error"), Drop7Error):
        return str(cause)
    return f"{'.'.join(map(str, errors[0]['loc'])) or 'body'}: {errors[0]['msg']}"
