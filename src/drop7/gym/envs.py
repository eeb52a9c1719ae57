"""`Drop7-v0` as a single environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from drop7.engine.bitboard import SIZE
from drop7.errors import InputError, format_truncated
from drop7.game.notation import parse_board
from drop7.game.position import Position
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.gym.base import (
    MAX_OBSERVED_LEVEL,
    METADATA,
    EnvBase,
    Observation,
    to_game_seed,
    validate_env_seed,
    validate_options,
)
from drop7.gym.vector_state import to_stream_state


class Drop7Env(EnvBase, gymnasium.Env[Observation, Any]):
    """One game. The action is a column, 0-6; a full column terminates the episode.

    Args:
        render_mode: None, `ansi` or `rgb_array`.
        reward: `points`, or `moves` for a reward of 1 for each legal move.
        ruleset: A seeded ruleset or its spec.
        level_bonus: The points for a rise, instead of the ruleset's.

    Raises:
        InputError: An argument is invalid.
    """

    metadata = METADATA

    def __init__(
        self,
        render_mode: str | None = None,
        reward: str = "points",
        ruleset: Ruleset | str = HARDCORE,
        level_bonus: int | None = None,
    ) -> None:
        super().__init__(1, 0, render_mode, reward, ruleset, level_bonus)
        self.observation_space, self.action_space = self._make_observation_space(), spaces.Discrete(SIZE)
        self._is_terminated = False

    @property
    def game_seed(self) -> int:
        """The seed of the current game, for replaying it elsewhere. It is in neither the observation nor the info."""
        return int(self._state.first_group["seed"][0])

    @property
    def position(self) -> Position:
        """The observation as a `Position`. Raises `ResetNeeded` unless a game is in progress."""
        if not self._is_started or self._is_terminated:
            raise gymnasium.error.ResetNeeded("no game is in progress; call reset()")
        fields = self._state.first_group
        disc, rise, level = (fields[name].item(0) for name in ("next", "rise", "level"))
        return Position.from_trusted(parse_board(fields["board"][0]), disc, rise, self.ruleset, level)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start a game.

        Args:
            seed: Plays the game `Game(seed)`, and determines the games of later resets without a seed.
            options: `position` starts from a `Position`, its text or an observation, instead of the opening.

        Returns:
            The observation and the info.

        Raises:
            InputError: The seed, an option's name or the position is invalid.
        """
        seed, options = validate_env_seed(seed), validate_options(options, ["position"])
        positions = self._parse_positions(options["position"]) if options else None
        if positions is not None and len(positions) != 1:
            raise InputError(f"the option 'position' takes one position, got {len(positions):,}")
        super().reset(seed=seed)
        if seed is not None:
            self._state.seed_streams(0, to_stream_state(seed))
            self._has_seed_streams = True
        self._ensure_seed_streams()
        self._state.reset(0, to_game_seed(seed), positions)
        self._is_started, self._is_terminated = True, False
        return self._observe_game()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Play the column `action`, and return the observation, reward, terminated, truncated and info.

        Raises:
            InputError: `action` is not an integer from 0 to 6.
        """
        if not ((type(action) in (int, np.int64) and 0 <= action < SIZE) or action in self.action_space):
            raise InputError(f"action must be a column from 0 to 6, got {format_truncated(action)}")
        self._require_started()
        reward, fields = 0.0, self._state.first_group
        if not self._is_terminated:
            self._state.step_first(action)
            reward, self._is_terminated = fields["reward"].item(0), fields["terminated"].item(0)
        observation, info = self._observe_game()
        return observation, reward, self._is_terminated, False, info

    def action_masks(self) -> np.ndarray:
        """Return the legal columns as bool [7], under the name that sb3-contrib calls."""
        return self._state.first_group["action_mask"][0].astype(bool)

    def render(self) -> Any:
        """Return the game as text or as an image, according to `render_mode`."""
        return self._render_games()[0]

    def _observe_game(self) -> tuple[Observation, dict[str, Any]]:
        fields = self._state.first_group
        observation = {
            "board": fields["board"][0].copy(),
            "next": fields["next"][0],
            "rise": fields["rise"][0],
        }
        if self.ruleset.has_levels:
            observation["level"] = min(fields["level"][0], np.int64(MAX_OBSERVED_LEVEL))
        return observation, {
            "action_mask": fields["action_mask"][0].copy(),
            "score": fields["score"].item(0),
            "moves": fields["moves"].item(0),
            "illegal": fields["illegal"].item(0),
        }
