"""The public API for compiled planners: Numba functions that search at the speed of the built-in ones.

Except for `planner`, these names work inside compiled code only. See docs/kernels.md.
"""

from drop7.kernels.compilation import planner
from drop7.kernels.control import is_time_up
from drop7.kernels.moves import (
    evaluate_leaf,
    evaluate_leaves,
    get_disc_probability,
    play_move,
    play_moves,
    replace_next_disc,
)
from drop7.kernels.reporting import record_node, set_column_value
from drop7.kernels.state import STATE, derive_seed, get_cells, get_legal_mask

__all__ = [
    "STATE",
    "derive_seed",
    "evaluate_leaf",
    "evaluate_leaves",
    "get_cells",
    "get_disc_probability",
    "get_legal_mask",
    "is_time_up",
    "planner",
    "play_move",
    "play_moves",
    "record_node",
    "replace_next_disc",
    "set_column_value",
]
