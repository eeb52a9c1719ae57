"""An island of the annealing kernel, as a Python object."""

import copy
from typing import Self

import numpy as np

from drop7.engine.batch import SLOTS
from drop7.engine.bitboard import SIZE
from drop7.engine.reveals import HIDDEN
from drop7.game.game import Game
from drop7.game.scalar import BOARD, REVEAL_WORDS
from drop7.jit.records import allocate_record
from drop7.solver.annealing import ISLAND, anneal_island

_STATE_FIELDS = (
    "ones",
    "twos",
    "fours",
    "gray",
    "reveal_word0",
    "reveal_word1",
    "reveal_word2",
    "rise",
    "level",
)


def compile_kernel() -> None:
    """Compile the annealing kernel or load it from the cache, by running it on a segment of no moves."""
    anneal_island(allocate_record(ISLAND), 0, 0)


class Island:
    """A population of lines, random at first, for a segment. It serves one thread at a time.

    `moves` is an array of SCRIPTED_MOVE that follows the position of `game`. `min_game_over_index` and
    `disc_penalty` are the fields of ISLAND, and `rng` draws the lines and the kernel's seed.

    Attributes:
        end: The number of moves in the game after the segment.
    """

    def __init__(
        self,
        game: Game,
        moves: np.ndarray,
        min_game_over_index: int,
        disc_penalty: float,
        rng: np.random.Generator,
    ) -> None:
        self.end, is_final = game.moves + len(moves), min_game_over_index < len(moves)
        self._record = record = allocate_record(
            ISLAND,
            length=len(moves),
            min_game_over_index=min_game_over_index,
            disc_penalty=0 if is_final else disc_penalty,
            seed=rng.integers(2**62),
        )
        record["moves"][: len(moves)] = moves
        state = *game.slot_values[BOARD], *game.slot_values[REVEAL_WORDS], game.rise, game.level
        for field, value in zip(_STATE_FIELDS, state, strict=True):
            record["start"][field][0] = value
        # Before the final segment, all surviving lines earn the same level bonuses, which would flatten the fitness.
        rules = game.ruleset if is_final else game.ruleset.with_bonus(0)
        for batch in record["prefixes"], record["trials"]:
            batch["rules"], batch["reveal_source"] = rules.planning_ruleset.pack_rules(), HIDDEN
        record["lines"]["columns"] = rng.integers(SIZE, size=record["lines"]["columns"].shape)
        record["lines"]["fitness"] = record["best"]["fitness"] = -np.inf

    @property
    def fitness(self) -> float:
        """The fitness of the best line so far."""
        return float(self._record["best"]["fitness"])

    @property
    def survives(self) -> bool:
        """Whether the best line so far completes the segment."""
        return bool(self._record["best"]["survives"])

    @property
    def columns(self) -> list[int]:
        """The legal moves of the best line so far."""
        best = self._record["best"]
        return best["columns"][: best["move_count"]].tolist()

    def anneal(self, temperature: float, duration_ns: int, max_simulations: int) -> int:
        """Run `anneal_island` at `temperature` with these limits, and return the number of moves simulated."""
        self._record["temperature"] = temperature
        anneal_island(self._record, duration_ns, max_simulations)
        return int(self._record["simulation_count"])

    def resample(self, count: int, rng: np.random.Generator) -> None:
        """Replace the `count` worst lines, half of them at most, with copies of lines from the best quarter."""
        lines, count = self._record["lines"], min(count, SLOTS // 2)
        order = np.argsort(-lines["fitness"], kind="stable")
        lines[order[SLOTS - count :]] = lines[order[rng.integers(SLOTS // 4, size=count)]]

    def clone(self, rng: np.random.Generator) -> Self:
        """Return a copy that continues with a new seed from `rng`."""
        clone, fields = copy.copy(self), {field: self._record[field] for field in self._record.dtype.names}
        clone._record = allocate_record(ISLAND, **fields | {"seed": rng.integers(2**62)})
        return clone
