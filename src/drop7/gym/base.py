"""What the single and the vector environment share: options, spaces, seeding and rendering."""

import numbers
from collections.abc import Collection, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding

from drop7.engine.bitboard import CRACKED, SIZE, SOLID
from drop7.engine.seeded import SEED_COUNT
from drop7.errors import InputError, format_truncated, make_unknown_name_error
from drop7.game.position import Position, split_position_text, validate_position
from drop7.game.position_batch import PositionBatch
from drop7.game.rulesets import Ruleset
from drop7.game.rulesets import ruleset as resolve_ruleset
from drop7.gym.rendering import RENDERERS
from drop7.gym.vector_state import DRAW_SEED, VectorGameState

MAX_OBSERVED_LEVEL = 30  # all later levels have the same length
METADATA: dict[str, Any] = {"render_modes": list(RENDERERS), "render_fps": 4}

Observation = dict[str, Any]


class EnvBase:
    """A mixin that precedes `gymnasium.Env` or `VectorEnv`."""

    _np_random: np.random.Generator | None
    _np_random_seed: int | None

    def __init__(
        self,
        game_count: int,
        max_moves: int,
        render_mode: str | None,
        reward: str,
        ruleset: Ruleset | str,
        level_bonus: int | None,
    ) -> None:
        if reward not in ("points", "moves"):
            raise InputError(f"reward must be 'points' or 'moves', got {format_truncated(reward)}")
        if render_mode not in (None, *RENDERERS):
            raise InputError(
                f"render_mode must be one of {', '.join(RENDERERS)}, got {format_truncated(render_mode)}"
            )
        self.ruleset, self.render_mode = resolve_ruleset(ruleset).with_bonus(level_bonus), render_mode
        self._state = VectorGameState(game_count, self.ruleset, reward == "points", max_moves)
        self._is_started = self._has_seed_streams = False

    @property
    def np_random(self) -> np.random.Generator:
        """The environment's generator. After an assignment, all games without an explicit seed derive from it."""
        if self._np_random is None:
            self._np_random, self._np_random_seed = seeding.np_random()
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random, self._np_random_seed, self._has_seed_streams = generator, -1, False

    def _ensure_seed_streams(self) -> None:
        if not self._has_seed_streams:
            count = self._state.count
            self._state.seed_streams(np.arange(count), self.np_random.integers(2**63, size=count))
            self._has_seed_streams = True

    def _require_started(self) -> None:
        if not self._is_started:
            raise gymnasium.error.ResetNeeded("no game has started; call reset()")

    def _make_observation_space(self) -> spaces.Dict:
        # Discrete spaces start at 0, since Stable-Baselines3 supports no others.
        subspaces: dict[str, spaces.Space[Any]] = {
            "board": spaces.Box(0, CRACKED, (SIZE, SIZE), np.uint8),
            "next": spaces.Discrete(1 + (SOLID if self.ruleset.deals_gray else SIZE)),
            "rise": spaces.Discrete(1 + self.ruleset.get_level_length(1)),
        }
        if self.ruleset.has_levels:
            subspaces["level"] = spaces.Discrete(1 + MAX_OBSERVED_LEVEL)
        return spaces.Dict(subspaces)

    def _parse_positions(self, value: Any) -> PositionBatch:
        """Return the reset option `value` as a batch: one position, its text or an observation; or many."""
        rules = self.ruleset
        if isinstance(value, str | Mapping):
            arguments = split_position_text(value) if isinstance(value, str) else dict(value)
            if arguments.keys() - {"level", "ruleset"} != {"board", "next", "rise"}:
                raise InputError(f"a position needs board, next and rise, got {format_truncated(value)}")
            is_batched = isinstance(arguments["next"], np.ndarray) and arguments["next"].ndim > 0
            arguments = {"ruleset": rules} | arguments
            value = (
                PositionBatch(arguments.pop("board"), **arguments) if is_batched else Position(**arguments)
            )
        if isinstance(value, list | tuple) and not all(isinstance(item, Position) for item in value):
            value = [position for item in value for position in self._parse_positions(item)]
        is_many = isinstance(value, list | tuple | PositionBatch)
        positions = PositionBatch.from_positions(value if is_many else [validate_position(value)])
        positions.require_live()
        if positions.ruleset.has_levels != rules.has_levels:
            raise InputError(f"the position is one of {positions.ruleset}, but the environment plays {rules}")
        return PositionBatch(positions.boards, positions.next, positions.rise, rules, positions.level)

    def _render_games(self) -> tuple[Any, ...]:
        if self.render_mode is None:
            return (None,) * self._state.count
        self._require_started()
        games = zip(*map(self._state.read_field, ("board", "next", "rise", "score")), strict=True)
        return tuple(RENDERERS[self.render_mode](*game) for game in games)


def validate_options(options: Any, known_keys: Collection[str]) -> dict[str, Any]:
    """Return the entries of the `reset` argument `options` that are not None. An unknown key raises `InputError`."""
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f"options must be a dictionary, got {format_truncated(options)}")
    for key in options or ():
        if key not in known_keys:
            raise make_unknown_name_error("reset option", key, known_keys)
    return {key: value for key, value in (options or {}).items() if value is not None}


def validate_env_seed(seed: Any) -> int | None:
    """Return `seed` as None or a non-negative int of any size, or raise `InputError`."""
    if seed is not None and not (isinstance(seed, numbers.Integral) and int(seed) >= 0):
        raise InputError(f"seed must be an integer >= 0, got {format_truncated(seed)}")
    return None if seed is None else int(seed)


def to_game_seed(seed: int | None) -> int:
    """Return the seed of the first game after `reset(seed=seed)`, or DRAW_SEED if `seed` names no game."""
    return DRAW_SEED if seed is None or seed >= SEED_COUNT else seed
