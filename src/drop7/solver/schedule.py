"""The moves that a script still deals, and their division into segments of one long chain each."""

import numpy as np

from drop7.engine.bitboard import SIZE
from drop7.errors import InputError
from drop7.formats.fields import MAX_RECORDED_MOVES
from drop7.game.game import RISING_ROW_BITS, Game
from drop7.game.script import Script, encode_number_planes
from drop7.solver.annealing import MAX_SEGMENT_MOVES, SCRIPTED_MOVE

# A model of a segment's points, up to a factor, interpolated from measurements. It depends on the discs that enter
# the board in the segment, dropped or risen: too few make a short chain, and too many do not fit.
_ENTERING_DISCS = 0, 10, 20, 35, 50, 60, 80
_RELATIVE_POINTS = 0.0, 0.02, 0.15, 0.55, 1.0, 1.15, 1.1
_MID_LEVEL_FACTOR = 0.87  # only a chain on a level's last drop can continue after the rise
_MIN_CANDIDATE_FRACTION = 0.4  # of the model's points for the most productive segment
_MIN_END_DISTANCE = 4  # moves between two candidate ends


class Schedule:
    """What `script` deals to `game` from its current position, by move index from the start of the game.

    Attributes:
        moves: SCRIPTED_MOVE [move_count]. The entries of moves that were already played are unused.
        move_count: The length of the game if it survives until it is out of data.
        values: float [move_count + 1]. The model's points from each move index on, under the best division.
    """

    def __init__(self, game: Game, script: Script) -> None:
        moves = [(0, 0, [0, 0, 0])] * game.moves
        levels, rise = [game.level] * (game.moves + 1), game.rise  # levels[i] is the level before move i
        while len(moves) < len(script.discs):
            index, level = len(moves), levels[-1]
            if level - game.opening_level >= max(len(script.rows), 1):
                break
            if index >= MAX_RECORDED_MOVES:
                raise InputError(f"the solver takes games of at most {MAX_RECORDED_MOVES:,} moves")
            row_planes = encode_number_planes(RISING_ROW_BITS, script.get_row(level - game.opening_level + 1))
            moves.append((script.discs[index], script.under_discs[index] or 0, row_planes))
            levels.append(level + (rise == 1))
            rise = rise - 1 or game.ruleset.get_level_length(level + 1)
        self.moves, self.move_count = np.array(moves, SCRIPTED_MOVE), len(moves)
        self._levels = np.array(levels)
        self._level_lengths = np.array([game.ruleset.get_level_length(level) for level in levels])
        # The search places only the dropped discs, so chains are shorter where most discs arrive in rows.
        drop_fractions = self._level_lengths / (self._level_lengths + SIZE)
        self._cumulative_weights = np.cumsum(drop_fractions**2)
        self.values = np.zeros(self.move_count + 1)
        for start in reversed(range(game.moves, self.move_count)):
            ends = self._list_ends(start)
            self.values[start] = (self.estimate_points(start, ends) + self.values[ends]).max()

    def get_level_length(self, index: int) -> int:
        """Return the number of drops in the level of move `index`."""
        return int(self._level_lengths[index])

    def estimate_points(self, start: int, ends: np.ndarray) -> np.ndarray:
        """Return the model's points for the segment of moves `start:end`, for each of `ends`."""
        levels, drop_counts = self._levels, ends - start
        disc_counts = drop_counts + SIZE * (levels[ends] - levels[start])
        mean_weights = (self._cumulative_weights[ends] - self._cumulative_weights[start]) / drop_counts
        points = np.interp(disc_counts, _ENTERING_DISCS, _RELATIVE_POINTS) * mean_weights
        return points * np.where(levels[ends] > levels[ends - 1], 1.0, _MID_LEVEL_FACTOR)

    def choose_ends(self, start: int, max_count: int) -> list[int]:
        """Return up to `max_count` ends for the segment from move `start`, the model's best first."""
        ends = self._list_ends(start)
        points = self.estimate_points(start, ends)
        ends = ends[np.argsort(-(points + self.values[ends]), kind="stable")]
        chosen_ends: list[int] = []
        for end in ends.tolist():
            is_distinct = all(abs(end - other) >= _MIN_END_DISTANCE for other in chosen_ends)
            if is_distinct and points[end - start - 1] >= _MIN_CANDIDATE_FRACTION * points.max():
                chosen_ends.append(end)
        return chosen_ends[:max_count]

    def _list_ends(self, start: int) -> np.ndarray:
        return np.arange(start + 1, min(start + MAX_SEGMENT_MOVES, self.move_count) + 1)
