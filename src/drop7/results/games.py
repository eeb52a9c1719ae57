"""The results of many games, as arrays."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drop7.formats.rounds import Round
from drop7.game.game import Game
from drop7.game.rulesets import Ruleset

# Values of `Games.ending`.
FINISHED, CENSORED, FAILED = range(3)
ENDING_NAMES = "finished", "censored", "failed"

# The rows of `Games.table`. These names are stored keys.
GAME_FIELDS = (
    "seeds",
    "scores",
    "moves",
    "clears",
    "reveals",
    "longest_chain",
    "work",
    "depth",
    "incomplete",
    "ending",
)


class _TableRow:
    """A descriptor for the row of `Games.table` that has the attribute's name."""

    def __set_name__(self, _owner: type, name: str) -> None:
        self.index = GAME_FIELDS.index(name)

    def __get__(self, games: Games, _owner: type) -> np.ndarray:
        return games.table[self.index]


@dataclass(frozen=True, eq=False)
class Games:
    """One policy's games. Each array has an entry for each game, in the order of the seeds."""

    policy: str
    ruleset: Ruleset
    max_moves: int
    table: np.ndarray  # int64 [field, game]
    all_columns: np.ndarray  # uint8: the columns of all games, concatenated
    seconds: float  # CPU time of the threads that played; wall time for an external program
    failures: dict[int, str]  # messages by seed
    luck: np.ndarray | None = None  # the control variate in points, if it was measured

    seeds = _TableRow()
    scores = _TableRow()
    moves = _TableRow()
    clears = _TableRow()  # numbered discs popped
    reveals = _TableRow()  # gray discs opened
    longest_chain = _TableRow()  # the maximum number of waves in one move
    work = _TableRow()  # this and the next two are totals over the game's decisions
    depth = _TableRow()
    incomplete = _TableRow()
    ending = _TableRow()

    def __len__(self) -> int:
        return self.table.shape[1]

    def __repr__(self) -> str:
        return f"<{len(self):,} games of {self.policy} under {self.ruleset.id}>"

    @property
    def censored(self) -> np.ndarray:
        """A mask of the games that were still alive at the move cap."""
        return self.ending == CENSORED

    @property
    def failed(self) -> np.ndarray:
        """A mask of the games that ended because the policy failed."""
        return self.ending == FAILED

    def columns(self, game: int) -> np.ndarray:
        """Return the columns (0-6) that were played in the game at index `game`."""
        return self.all_columns[self._end_offsets[game] - self.moves[game] : self._end_offsets[game]]

    def arrays(self) -> dict[str, np.ndarray]:
        """Return every per-game array by name, as a data frame takes them."""
        return dict(zip(GAME_FIELDS, self.table, strict=True)) | (
            {} if self.luck is None else {"luck": self.luck}
        )

    def get_slice(self, start: int, stop: int) -> Games:
        """Return the games at indices `start` to `stop`, with `seconds` prorated by their moves."""
        table, first = self.table[:, start:stop], int(self._end_offsets[start - 1]) if start else 0
        moves, seeds = int(self.moves[start:stop].sum()), self.seeds[start:stop]
        failed = seeds[self.ending[start:stop] == FAILED].tolist()
        return dataclasses.replace(
            self,
            table=table,
            all_columns=self.all_columns[first : first + moves],
            seconds=self.seconds * moves / max(len(self.all_columns), 1),
            failures={seed: self.failures[seed] for seed in failed},
            luck=None if self.luck is None else self.luck[start:stop],
        )

    @cached_property
    def _end_offsets(self) -> np.ndarray:
        return np.cumsum(self.moves)

    @staticmethod
    def join(parts: Sequence[Games]) -> Games:
        """Return the concatenation of `parts`."""
        luck_arrays = [part.luck for part in parts if part.luck is not None]
        return dataclasses.replace(
            parts[0],
            table=np.concatenate([part.table for part in parts], axis=1),
            all_columns=np.concatenate([part.all_columns for part in parts]),
            seconds=sum(part.seconds for part in parts),
            failures={seed: cause for part in parts for seed, cause in part.failures.items()},
            luck=np.concatenate(luck_arrays) if len(luck_arrays) == len(parts) else None,
        )


PairedGames = tuple[Games, ...]  # each policy's games on the same seeds


def join_blocks(blocks: Sequence[PairedGames]) -> PairedGames:
    """Return the concatenation of `blocks`, policy by policy."""
    return tuple(Games.join(parts) for parts in zip(*blocks, strict=True))


def slice_block(block: PairedGames, start: int, stop: int) -> PairedGames:
    """Return each policy's games at indices `start` to `stop`."""
    is_entire_block = start == 0 and stop >= len(block[0])
    return block if is_entire_block else tuple(games.get_slice(start, stop) for games in block)


def replay_game(games: Games, index: int, rounds: Sequence[Round] = ()) -> Game:
    """Return the game at `index` with its history. For scripted games, seeds are indices into `rounds`."""
    seed = int(games.seeds[index])
    game = Game(None, games.ruleset, script=rounds[seed].script) if rounds else Game(seed, games.ruleset)
    return game.play(games.columns(index).tolist())
