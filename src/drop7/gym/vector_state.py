"""The state of many seeded games that are stepped together. Both environments are adapters over it."""

from typing import Any

import numpy as np

from drop7.engine.batch import ALIVE, BATCH, ILLEGAL_MOVE, NO_COLUMN, POSITION_FIELDS, SLOTS, get_board
from drop7.engine.bitboard import SIZE, get_legal_mask
from drop7.engine.cells import write_cells
from drop7.engine.move import apply_moves
from drop7.engine.opening import OPENING, start_game
from drop7.engine.reveals import STREAM
from drop7.engine.rng import GOLDEN_64, hash64
from drop7.engine.seeded import SEED_COUNT, deal_seeded
from drop7.game.position_batch import PositionBatch
from drop7.game.rulesets import Ruleset
from drop7.jit.decorators import inline, kernel
from drop7.jit.records import Record, make_record_dtype, make_record_view
from drop7.jit.simd import LANES, load, store, where, wrapping_add

# Games without an explicit seed draw one from here to 2**32, disjoint from the seeds of comparisons.
FIRST_DRAWN_SEED = 0xE0000000
DRAW_SEED = -1  # instead of a seed: take the next one from the game's seed stream

_INTEGERS, _FLAGS = (np.int64, SLOTS), (np.uint8, SLOTS)  # Numba's records cannot hold arrays of bool

_GROUP = make_record_dtype(
    batch=BATCH,
    opening=OPENING,
    max_moves=np.int64,  # 0 for no limit
    uses_score_reward=np.int64,
    seed=_INTEGERS,
    seed_stream=_INTEGERS,  # the SplitMix64 state from which the seeds of later games are drawn
    first_disc=_INTEGERS,  # the disc of a game that starts from a given position, and otherwise 0
    is_starting=_FLAGS,
    # The observation, reward and info.
    board=(np.uint8, (SLOTS, SIZE, SIZE)),
    action_mask=(np.int8, (SLOTS, SIZE)),
    score=_INTEGERS,
    moves=_INTEGERS,
    reward=(np.float64, SLOTS),
    terminated=_FLAGS,
    truncated=_FLAGS,
    illegal=_FLAGS,
)
_GROUP_BYTES = _GROUP.itemsize
_view_group = make_record_view(_GROUP)

type Indices = int | np.ndarray  # of games


class VectorGameState:
    """`count` games, in groups of SLOTS. `first_group[name]` is a live view of one field of the first group."""

    def __init__(self, count: int, rules: Ruleset, uses_score_reward: bool, max_moves: int) -> None:
        groups = np.zeros(-(-count // SLOTS), _GROUP)
        groups["batch"]["rules"], groups["batch"]["reveal_source"] = rules.pack_rules(), STREAM
        rules.write_opening(groups["opening"])
        groups["max_moves"], groups["uses_score_reward"] = max_moves, uses_score_reward
        self.__setstate__((count, rules, groups))

    def __getstate__(self) -> tuple[int, Ruleset, np.ndarray]:
        """Omit the views and the address, which a copy must rebuild."""
        return self.count, self._rules, self._groups

    def __setstate__(self, state: tuple[int, Ruleset, np.ndarray]) -> None:
        self.count, self._rules, self._groups = state[0], state[1], state[2].copy()
        self._address = self._groups.ctypes.data
        records: Any = (self._groups["batch"], self._groups)
        self._fields = {name: record[name] for record in records for name in record.dtype.names}
        for name in ("terminated", "truncated", "illegal"):
            self._fields[name] = self._fields[name].view(bool)
        self.first_group = {name: field[0] for name, field in self._fields.items()}
        self._actions = np.zeros((len(self._groups), SLOTS), np.int64)

    def read_field(self, name: str) -> np.ndarray:
        """Return a copy of the field `name`, with one row for each game."""
        field = self._fields[name]
        return field.copy().reshape(-1, *field.shape[2:])[: self.count]

    def read_positions(self) -> PositionBatch:
        """Return the position of each game. A finished game, which has none, is given an empty board."""
        table = np.stack([self.read_field(name) for name in POSITION_FIELDS])
        if not self._rules.has_levels:
            table[-1] = 1  # the level is not observable
        positions = PositionBatch.from_table(table, self._rules)
        table[:, positions.game_over] = np.array([[0, 0, 0, 0, 1, 1, 1]]).T
        return positions

    def seed_streams(self, indices: Indices, states: int | np.ndarray) -> None:
        """Set the int64 `states` from which the games at `indices` draw their later seeds."""
        self._fields["seed_stream"][divmod(indices, SLOTS)] = states

    def reset(
        self, indices: Indices, seeds: int | np.ndarray = DRAW_SEED, positions: PositionBatch | None = None
    ) -> None:
        """Start the games at `indices` with `seeds`, from their openings or from `positions`, one for each index."""
        fields, slots = self._fields, divmod(indices, SLOTS)
        fields["seed"][slots], fields["is_starting"][slots], fields["first_disc"][slots] = seeds, True, 0
        if positions is not None:
            for name, values in zip(
                [*POSITION_FIELDS, "first_disc"], [*positions.table, positions.next], strict=True
            ):
                fields[name][slots] = values.reshape(np.shape(indices))
        _advance_games(self._address, self.count, False)

    def step(self, actions: np.ndarray) -> None:
        """Play `actions` [count]. A game that ended on the previous step ignores its action and restarts."""
        self._actions.ravel()[: self.count] = actions
        self._fields["column"][:] = self._actions
        _advance_games(self._address, self.count, True)

    def step_first(self, action: int) -> None:
        """Play `action` in the first game only."""
        self.first_group["column"][0] = action
        _advance_games(self._address, 1, True)


def to_stream_state(seed: int) -> int:
    """Return the int64 state of the seed stream for a non-negative `seed` of any size."""
    residue = seed % (2**64 - 59)  # a prime modulus, so that every bit of `seed` matters
    return residue - (residue >> 63 << 64)


@kernel
def _advance_games(address: int, game_count: int, has_actions: bool) -> None:
    """Apply the actions if there are any, start the games that are flagged, and update the observations."""
    for first_game in range(0, game_count, SLOTS):
        group = _view_group(address + first_game // SLOTS * _GROUP_BYTES)
        batch, count = group.batch, min(SLOTS, game_count - first_game)
        if has_actions:
            _apply_actions(group, count)
        for slot in range(count):
            if group.is_starting[slot]:
                _start_slot(group, slot)
            board = get_board(batch, slot)
            write_cells(board, group.board[slot])
            legal_mask = get_legal_mask(board) or -1  # an all-zero mask would make samplers fail
            for column in range(SIZE):
                group.action_mask[slot, column] = legal_mask >> column & 1
        for first in range(0, count, LANES):
            moves, first_disc = load(group.moves, first), load(group.first_disc, first)
            deal_seeded(batch, first, load(group.seed, first), moves)
            store(
                batch.next,
                first,
                where((moves == 0) & (first_disc != 0), first_disc, load(batch.next, first)),
            )


@inline
def _apply_actions(group: Record, count: int) -> None:
    batch = group.batch
    for slot in range(count):
        if group.terminated[slot] | group.truncated[slot]:
            group.is_starting[slot], group.seed[slot], group.first_disc[slot] = True, DRAW_SEED, 0
            batch.column[slot] = NO_COLUMN
    apply_moves(batch, count)
    for slot in range(count):
        is_legal = batch.status[slot] != ILLEGAL_MOVE
        group.truncated[slot] = group.moves[slot] + 1 == group.max_moves
        group.terminated[slot], group.illegal[slot] = batch.status[slot] != ALIVE, not is_legal
        group.moves[slot] += is_legal
        group.score[slot] += batch.points[slot]
        group.reward[slot] = batch.points[slot] if group.uses_score_reward else np.int64(is_legal)


@inline
def _start_slot(group: Record, slot: int) -> None:
    if group.seed[slot] == DRAW_SEED:
        group.seed_stream[slot] = wrapping_add(group.seed_stream[slot], GOLDEN_64)
        group.seed[slot] = FIRST_DRAWN_SEED + hash64(group.seed_stream[slot]) % (
            SEED_COUNT - FIRST_DRAWN_SEED
        )
    if not group.first_disc[slot]:
        start_game(group.opening, group.seed[slot], group.batch, slot)
    group.score[slot] = group.moves[slot] = group.reward[slot] = 0
    group.is_starting[slot] = group.terminated[slot] = group.truncated[slot] = group.illegal[slot] = False
