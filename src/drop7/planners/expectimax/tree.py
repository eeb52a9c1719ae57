"""The expectimax tree as plain data. The search stores no tree, so each node is recomputed when it is requested."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from drop7.engine.batch import ALIVE
from drop7.evaluators.base import LeafEvaluator
from drop7.game.position import Position, read_positions, write_positions
from drop7.jit.records import allocate_record
from drop7.planners.decision import Decision
from drop7.planners.expectimax.search import allocate_ply, play_samples
from drop7.planners.inspection import TreeNode, select_child
from drop7.planners.mirroring import canonicalize_position, orient_column
from drop7.planners.request import REQUEST


class _Sample(NamedTuple):
    """One outcome of a move. `position` is in the orientation in which the search made the move."""

    position: Position
    points: int
    is_alive: bool


@dataclass(frozen=True)
class SearchTree:
    """The tree of one search's settings.

    Attributes:
        decide: Returns the search's decision for a position and a depth.
        leaf: The search's leaf.
        terminal_value: The value of death.
        sample_count: The samples of each move.
        canonicalizes_children: Whether the leaf receives canonical boards.
    """

    decide: Callable[[Position, int], Decision]
    leaf: LeafEvaluator
    terminal_value: float
    sample_count: int
    canonicalizes_children: bool

    def expand(self, position: Position, depth: int, path: Sequence[int]) -> TreeNode:
        """Return the node at `path` in the tree of `depth` moves from `position`, with its children."""
        node = self._make_decision_node(position, depth)
        for index in path:
            node = select_child(self._list_children(node, position), index)
            if node.kind == "decision":
                position = Position(node.board, node.disc or 1, node.rise, position.ruleset, node.level)
        return dataclasses.replace(node, children=self._list_children(node, position))

    def _list_children(self, node: TreeNode, position: Position) -> tuple[TreeNode, ...]:
        """`position` is that of `node`, or of its parent for a chance node."""
        if node.kind == "decision":
            decision = self.decide(position, node.depth)
            return tuple(
                TreeNode.from_position(
                    position,
                    kind="chance",
                    column=column,
                    value=decision.values[column],
                    depth=node.depth,
                    is_best=column == decision.column,
                    is_expandable=True,
                )
                for column in position.legal_columns
            )
        return self._list_outcomes(position, node.column, node.depth) if node.column is not None else ()

    def _list_outcomes(self, position: Position, column: int, depth: int) -> tuple[TreeNode, ...]:
        """Return a node for each distinct sample of the move `column`."""
        canonical, flipped = canonicalize_position(position)
        ply, request = allocate_ply(position.ruleset, depth, self.sample_count), allocate_record(REQUEST)
        write_positions(request, [canonical])
        play_samples(ply, request, orient_column(column, flipped))
        batch, count = ply["batch"], self.sample_count
        is_alive = batch["status"][:count] == ALIVE
        batch["next"][:count][~is_alive] = 1  # so that dead samples with equal boards merge
        positions = read_positions(batch, count, position.ruleset)
        samples = Counter(
            map(_Sample, positions, batch["points"][:count].tolist(), is_alive.tolist(), strict=True)
        )
        return tuple(
            dataclasses.replace(
                self._make_outcome_node(sample, flipped, depth - 1),
                probability=samples[sample] / count,
                points=sample.points,
            )
            for sample in sorted(samples, key=lambda item: (item.position.next, item.position.board))
        )

    def _make_outcome_node(self, sample: _Sample, flipped: bool, depth: int) -> TreeNode:
        position = sample.position.mirrored() if flipped else sample.position
        if not sample.is_alive:
            note = "The game ends here, which is worth the key terminal."
            return TreeNode.from_position(
                position, kind="game_over", disc=None, value=self.terminal_value, note=note
            )
        if depth:
            return self._make_decision_node(position, depth)
        evaluated = canonicalize_position(position)[0] if self.canonicalizes_children else sample.position
        return TreeNode.from_position(position, kind="leaf", value=float(self.leaf.evaluate([evaluated])[0]))

    def _make_decision_node(self, position: Position, depth: int) -> TreeNode:
        decision = self.decide(position, depth)
        value = decision.values[decision.column]
        return TreeNode.from_position(position, kind="decision", value=value, depth=depth, is_expandable=True)
