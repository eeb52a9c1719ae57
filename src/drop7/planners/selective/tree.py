"""The tree of `fast`, `best` and `deep` as plain data.

The search stores no tree, and samples the reveals differently at each depth. So the root's children are its real
result, and the nodes below them are recomputed on request: from one Latin square, by shallower searches.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from drop7.engine.batch import ALIVE, BATCH
from drop7.engine.move import apply_moves
from drop7.engine.reveals import LATIN
from drop7.game.position import Position, read_positions, write_positions
from drop7.jit.records import allocate_record
from drop7.planners.decision import Decision
from drop7.planners.inspection import TreeNode, select_child
from drop7.planners.lookahead import LATIN_SQUARE_SIZE, list_disc_probabilities

_MAX_RECOMPUTED_DEPTH = 2


@dataclass(frozen=True)
class SelectiveTree:
    """The tree of one policy.

    Attributes:
        decide: Returns the policy's decision for a position, at a maximum depth, or at its own for None.
        evaluate: Returns the value of an afterstate in points, on the scale of the decisions.
        terminal_value: The value of game over.
        note: What a chance node says about how its value relates to its children's.
    """

    decide: Callable[[Position, int | None], Decision]
    evaluate: Callable[[Position], float]
    terminal_value: float
    note: str

    def expand(self, position: Position, path: Sequence[int]) -> TreeNode:
        """Return the node at `path` from `position`, with its children."""
        node, max_depth = self._make_decision_node(position, None), None
        for index in path:
            node = select_child(self._list_children(node, position, max_depth), index)
            if node.kind == "decision":
                position = Position(node.board, node.disc or 1, node.rise, position.ruleset, node.level)
                max_depth = node.depth
        return dataclasses.replace(node, children=self._list_children(node, position, max_depth))

    def _list_children(
        self, node: TreeNode, position: Position, max_depth: int | None
    ) -> tuple[TreeNode, ...]:
        """`position` is that of `node`, or of its parent for a chance node."""
        if node.kind != "decision":
            return () if node.column is None else self._list_outcomes(position, node.column, node.depth - 1)
        decision = self.decide(position, max_depth)
        return tuple(
            TreeNode.from_position(
                position,
                kind="chance",
                column=column,
                value=decision.values[column],
                depth=decision.details.depths[column],
                is_best=column == decision.column,
                is_expandable=True,
                note=decision.details.explain_missing_value(column)
                if decision.values[column] is None
                else self.note,
            )
            for column in position.legal_columns
        )

    def _list_outcomes(self, position: Position, column: int, depth: int) -> tuple[TreeNode, ...]:
        """Return a node for each distinct reveal sample of the move `column`, and if `depth` > 0, for each disc."""
        rules, count = position.ruleset, LATIN_SQUARE_SIZE
        batch = allocate_record(BATCH, rules=rules.pack_rules(), reveal_source=LATIN, column=column)
        write_positions(batch, [position] * count)
        batch["reveal_word1"][:count] = range(count)
        apply_moves(batch, count)
        is_alive, points = (batch["status"][:count] == ALIVE).tolist(), batch["points"][:count].tolist()
        samples = Counter(zip(read_positions(batch, count, rules), points, is_alive, strict=True))
        return tuple(
            dataclasses.replace(node, probability=probability * sample_count / count, points=move_points)
            for (afterstate, move_points, is_live), sample_count in samples.items()
            for node, probability in self._list_next_nodes(afterstate, is_live, depth)
        )

    def _list_next_nodes(
        self, afterstate: Position, is_alive: bool, depth: int
    ) -> list[tuple[TreeNode, float]]:
        if not is_alive:
            return [
                (
                    TreeNode.from_position(
                        afterstate, kind="game_over", disc=None, value=self.terminal_value
                    ),
                    1.0,
                )
            ]
        if depth == 0:
            return [
                (
                    TreeNode.from_position(
                        afterstate, kind="leaf", disc=None, value=self.evaluate(afterstate)
                    ),
                    1.0,
                )
            ]
        return [
            (
                self._make_decision_node(_replace_disc(afterstate, disc), min(depth, _MAX_RECOMPUTED_DEPTH)),
                probability,
            )
            for disc, probability in enumerate(list_disc_probabilities(afterstate.ruleset), 1)
        ]

    def _make_decision_node(self, position: Position, max_depth: int | None) -> TreeNode:
        decision = self.decide(position, max_depth)
        value, depth = decision.values[decision.column], max_depth or decision.depth
        return TreeNode.from_position(position, kind="decision", value=value, depth=depth, is_expandable=True)


def _replace_disc(position: Position, disc: int) -> Position:
    return Position(position.board, disc, position.rise, position.ruleset, position.level)
