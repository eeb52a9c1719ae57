"""Converts the nodes that a planner recorded to `TreeNode`s."""

import dataclasses
from collections.abc import Sequence
from math import isfinite
from typing import Any

import numpy as np

from drop7.engine.bitboard import mirror_plane, unpack_board
from drop7.errors import InputError
from drop7.kernels.state import State
from drop7.planners.inspection import TreeNode, select_child
from drop7.planners.mirroring import orient_column


class RecordedTree:
    """The tree in `nodes`, an array of NODE records with parents first. With `flipped`, they hold mirror images."""

    def __init__(self, nodes: np.ndarray, flipped: bool, has_levels: bool) -> None:
        if not len(nodes):
            raise InputError("this planner records no tree; it must call record_node")
        self._nodes, self._flipped, self._has_levels = nodes, flipped, has_levels
        parents, is_move = nodes["parent"].tolist(), (nodes["column"] >= 0).tolist()
        self._parents = set(parents)
        self._depths = [0] * len(nodes)  # the most moves on a path from each node, its own included
        for index in reversed(range(len(nodes))):
            self._depths[index] += is_move[index]
            if index:
                self._depths[parents[index]] = max(self._depths[parents[index]], self._depths[index])

    def expand(self, path: Sequence[int]) -> TreeNode:
        """Return the node that the child indices in `path` lead to, with its direct children."""
        node, children = self._convert_node(0), self._list_children(0)
        for step in path:
            node = select_child(list(children.values()), step)
            children = self._list_children(list(children)[step])
        return dataclasses.replace(node, children=tuple(children.values()))

    def _list_children(self, parent: int) -> dict[int, TreeNode]:
        """Return the children of `parent` by their indices, ordered by column. The first highest move is the best."""
        indices = np.flatnonzero(self._nodes["parent"] == parent).tolist()
        children = {index: self._convert_node(index) for index in indices}
        values = {index: node.value for index, node in children.items() if node.kind == "chance"}
        if moves := {index: value for index, value in values.items() if value is not None}:
            best_index = max(moves, key=moves.__getitem__)
            children[best_index] = dataclasses.replace(children[best_index], is_best=True)
        return dict(sorted(children.items(), key=lambda item: item[1].column or 0))

    def _convert_node(self, index: int) -> TreeNode:
        node, has_children = self._nodes[index], index in self._parents
        state, column = State(*node["state"].tolist()), int(node["column"])
        kind: Any = "chance" if column >= 0 else "decision" if has_children else "leaf"
        return TreeNode(
            kind=kind if state.next else "game_over",
            board=unpack_board([mirror_plane(plane) if self._flipped else plane for plane in state[:4]]),
            disc=state.next or None,
            rise=state.rise,
            level=state.level if self._has_levels else None,
            column=orient_column(column, self._flipped) if column >= 0 else None,
            probability=_get_finite(node["probability"]),
            points=float(node["points"]),
            value=_get_finite(node["value"]),
            visits=int(node["visits"]),
            depth=self._depths[index],
            is_expandable=has_children,
        )


def _get_finite(number: float) -> float | None:
    return float(number) if isfinite(number) else None
