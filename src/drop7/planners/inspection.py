"""Parts of a search that are recomputed on demand, for display: one scenario, or one node of a tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from drop7.errors import InputError
from drop7.game.outcome import Outcome
from drop7.game.position import Position
from drop7.runtime.cancellation import CancelFlag
from drop7.specs import make_integer_parameter


@dataclass(frozen=True)
class ScenarioTrace:
    """The moves of one sampled scenario, and the terms of its return, in points.

    Attributes:
        outcomes: The moves that were made, in the orientation of the position as given.
        points: The sum of their points.
        terminal_value: The value of death; 0 if the game goes on.
        leaf_value: The weighted leaf value of the last position; 0 after a death.
        luck_adjustment: What the control variate adds; 0 without `luck=true`.
        total: The sum of those four terms: the planner's own number for this scenario.
        end_reason: A sentence on why the scenario ends. Its columns count from 1.
    """

    outcomes: list[Outcome]
    points: int
    terminal_value: float
    leaf_value: float
    luck_adjustment: float
    total: float
    end_reason: str


@dataclass(frozen=True, kw_only=True)
class TreeNode:
    """A node of a search tree, in the orientation of the position as given.

    Attributes:
        kind: "decision" has a known disc, and a child for each legal column. "chance" has a column chosen, and a
            child for each outcome. "leaf" and "game_over" have no children.
        board: 49 digits. At a chance node, the board before the move.
        disc: The disc to drop, or None where it is not drawn yet.
        rise: The rise clock.
        level: The level, or None in Hardcore.
        column: The column of a chance node.
        probability: The weight of this outcome under its chance node.
        points: The points of the move that led to this outcome.
        value: The points expected from here on, `points` excluded; None if the search has no comparable value.
        visits: The visit count, in Monte Carlo tree search.
        depth: The number of moves that were searched below this node.
        is_best: Whether the parent, a decision node, chooses this child.
        is_expandable: Whether `expand_tree` finds children for it.
        note: A sentence for people, such as why there is no value.
        children: Filled for the requested node only.
    """

    kind: Literal["decision", "chance", "leaf", "game_over"]
    board: str
    disc: int | None
    rise: int
    level: int | None = None
    column: int | None = None
    probability: float | None = None
    points: float = 0
    value: float | None = None
    visits: int | None = None
    depth: int = 0
    is_best: bool = False
    is_expandable: bool = False
    note: str | None = None
    children: tuple[TreeNode, ...] = ()

    @classmethod
    def from_position(cls, position: Position, **fields: Any) -> TreeNode:
        """Return a node with the board, disc, clock and level of `position`, and the other `fields`."""
        state: dict[str, Any] = {
            "board": position.board,
            "disc": position.next,
            "rise": position.rise,
            "level": position.level,
        }
        return cls(**state | fields)


def select_child(children: Sequence[TreeNode], index: int) -> TreeNode:
    """Return `children[index]`, for one step of a path. Raise `InputError` if there is no such child."""
    if not children:
        raise InputError("the path continues below a node that has no children")
    return children[make_integer_parameter(0, len(children) - 1).check("a child's index in the path", index)]


@runtime_checkable
class ScenarioPlanner(Protocol):
    """A policy whose `view` is "plans" or "tapes"."""

    def trace_scenario(
        self, position: Position, columns: Sequence[int], scenario: int, cancel: CancelFlag | None = None
    ) -> ScenarioTrace:
        """Replay the scenario with index `scenario`, for a plan's `columns` or a rollout's one first column."""


@runtime_checkable
class TreePlanner(Protocol):
    """A policy whose `view` is "tree"."""

    def expand_tree(
        self, position: Position, path: Sequence[int] = (), cancel: CancelFlag | None = None
    ) -> TreeNode:
        """Return the node that the child indices in `path` lead to, with its direct children."""
