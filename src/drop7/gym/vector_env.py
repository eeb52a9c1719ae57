"""`Drop7-v0` as a native vector environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from drop7.engine.bitboard import SIZE
from drop7.errors import InputError, format_truncated
from drop7.game.position_batch import PositionBatch
from drop7.game.rulesets import HARDCORE, Ruleset
from drop7.gym import MAX_EPISODE_STEPS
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
from drop7.specs import make_integer_parameter

MAX_ENVS = 2**22

_INFO_KEYS = ("action_mask", "score", "moves", "illegal")


class Drop7VectorEnv(EnvBase, VectorEnv):
    """Many games, stepped in one kernel call. Results have the layout of a `SyncVectorEnv` of `Drop7Env`.

    Args:
        num_envs: The number of games.
        max_episode_steps: The move limit, 2,000 by default, or -1 for none.
        autoreset_mode: An `AutoresetMode`, or its name or value.
        render_mode, reward, ruleset, level_bonus: As for `Drop7Env`.

    Raises:
        InputError: An argument is invalid.
    """

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        reward: str = "points",
        ruleset: Ruleset | str = HARDCORE,
        level_bonus: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        self.num_envs = make_integer_parameter(1, MAX_ENVS).check("num_envs", num_envs)
        limit = MAX_EPISODE_STEPS if max_episode_steps is None else max_episode_steps
        limit = 0 if limit == -1 else make_integer_parameter(1, 2**62).check("max_episode_steps", limit)
        super().__init__(self.num_envs, limit, render_mode, reward, ruleset, level_bonus)
        self.autoreset_mode = _parse_autoreset_mode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = self._make_observation_space()
        self.single_action_space = spaces.Discrete(SIZE)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def game_seeds(self) -> np.ndarray:
        """The seed of each current game: int64 [num_envs]."""
        return self._state.read_field("seed")

    @property
    def positions(self) -> PositionBatch:
        """The observations as a `PositionBatch`. A finished game, whose action is ignored, has an empty board."""
        self._require_started()
        return self._state.read_positions()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start all games, or those that `reset_mask` selects.

        Args:
            seed: An integer S starts the games S, S + 1, ...; later games are independent for different S.
                A list seeds each game as `Drop7Env.reset` does.
            options: `reset_mask`, bool [num_envs]; and `position` or `positions`, one for all games or one for each.

        Returns:
            The observations and the infos.

        Raises:
            InputError: A seed or an option is invalid.
        """
        options = validate_options(options, ["reset_mask", "position", "positions"])
        mask = np.array(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not (self._is_started or mask.all()):
            raise InputError("reset_mask must hold a bool for each game, and the first reset must start all")
        indices = np.flatnonzero(mask)
        positions = self._select_positions(list(options.values()), indices)
        game_seeds = self._apply_seeds(seed, indices)
        self._state.reset(indices, game_seeds, positions)
        self._is_started = True
        return self._observe_games(), self._make_info(mask)

    def step(self, actions: Any) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Play the columns `actions`, and return the observations, rewards, terminated, truncated and infos.

        Raises:
            InputError: `actions` is not `num_envs` integers from 0 to 6.
            ResetNeeded: A game has ended, and `autoreset_mode` is `DISABLED`.
        """
        columns, state, read_field = np.asarray(actions), self._state, self._state.read_field
        is_well_formed = columns.shape == (self.num_envs,) and columns.dtype.kind in "iu"
        if not is_well_formed or columns.min() < 0 or columns.max() >= SIZE:
            raise InputError(
                f"actions must be {self.num_envs:,} columns from 0 to 6, got {format_truncated(actions)}"
            )
        self._require_started()
        if self.autoreset_mode is AutoresetMode.DISABLED and (
            read_field("terminated").any() or read_field("truncated").any()
        ):
            raise gymnasium.error.ResetNeeded("a game has ended; call reset() with a reset_mask")
        self._ensure_seed_streams()
        state.step(columns)
        rewards, terminated, truncated = map(read_field, ("reward", "terminated", "truncated"))
        final_info = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and (has_ended := terminated | truncated).any():
            final_info = self._make_final_info(has_ended)
            state.reset(np.flatnonzero(has_ended))
        return self._observe_games(), rewards, terminated, truncated, self._make_info() | final_info

    def action_masks(self) -> np.ndarray:
        """Return the legal columns as bool [num_envs, 7]."""
        return self._state.read_field("action_mask").view(bool)

    def render(self) -> Any:
        """Return each game as text or as an image, according to `render_mode`."""
        return self._render_games() if self.render_mode else None

    def call(self, name: str) -> tuple[Any, ...]:
        """Return, for each game, the attribute `name` of `Drop7Env`, or the result of that method.

        Raises:
            AttributeError: `name` is not a per-game attribute, or is a method that changes the game.
        """
        match name:
            case "position":
                return tuple(self.positions)
            case "game_seed":
                return tuple(self.game_seeds.tolist())
            case "action_masks":
                return tuple(self.action_masks())
            case "render":
                return self._render_games()
            case "observation_space" | "action_space":
                return (getattr(self, f"single_{name}"),) * self.num_envs
            case "ruleset" | "render_mode" | "metadata" | "spec":
                return (getattr(self, name),) * self.num_envs
        raise AttributeError(
            f"the games of this vector environment have no attribute {format_truncated(name)}"
        )

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return `call(name)`, as `SyncVectorEnv` does."""
        return self.call(name)

    def _select_positions(self, option_values: list[Any], indices: np.ndarray) -> PositionBatch | None:
        if not option_values:
            return None
        if len(option_values) > 1:
            raise InputError("give the option 'position' or 'positions', not both")
        positions = self._parse_positions(option_values[0])
        if len(positions) not in (1, self.num_envs):
            raise InputError(f"there are {self.num_envs:,} games but {len(positions):,} positions")
        return positions[indices % len(positions)]

    def _apply_seeds(self, seed: Any, indices: np.ndarray) -> np.ndarray:
        """Seed the streams of the games at `indices` from the `reset` argument `seed`, and return their game seeds."""
        is_list = isinstance(seed, Sequence | np.ndarray) and np.ndim(seed) > 0
        if is_list and len(seed) != self.num_envs:
            raise InputError(f"there are {self.num_envs:,} games but {len(seed):,} seeds")
        explicit_seeds = [validate_env_seed(value) for value in (seed if is_list else [seed])]
        base_seed = explicit_seeds[0]
        VectorEnv.reset(self, seed=base_seed)
        self._ensure_seed_streams()
        if is_list:
            seeds = [explicit_seeds[index] for index in indices.tolist()]
        elif base_seed is None:
            seeds = [None] * len(indices)
        else:
            seeds = [base_seed + index for index in indices.tolist()]
            # Streams derived from `seeds` would be shared with the environments of adjacent base seeds.
            states = np.random.SeedSequence(base_seed).generate_state(self.num_envs, np.uint64)
            self._state.seed_streams(indices, states.view(np.int64)[indices])
        for index in indices[indices < len(explicit_seeds)].tolist():
            if (explicit_seed := explicit_seeds[index]) is not None:
                self._state.seed_streams(index, to_stream_state(explicit_seed))
        return np.array([to_game_seed(value) for value in seeds], np.int64)

    def _observe_games(self) -> Observation:
        observation = {name: self._state.read_field(name) for name in ("board", "next", "rise")}
        if self.ruleset.has_levels:
            observation["level"] = np.minimum(self._state.read_field("level"), MAX_OBSERVED_LEVEL)
        return observation

    def _make_info(self, mask: np.ndarray | None = None) -> dict[str, Any]:
        """Return the infos of the games in `mask`, or of all. The key `_name` says which games have `name`."""
        info = {name: self._state.read_field(name) for name in _INFO_KEYS}
        if mask is None:
            mask = np.ones(self.num_envs, bool)
        else:
            for values in info.values():
                values[~mask] = 0
        return info | {f"_{name}": mask.copy() for name in _INFO_KEYS}

    def _make_final_info(self, has_ended: np.ndarray) -> dict[str, Any]:
        """Return the entries that SAME_STEP adds to the infos, before the games in `has_ended` restart."""
        observations = {name: values[has_ended] for name, values in self._observe_games().items()}
        final_observations = np.full(self.num_envs, None, object)
        final_observations[has_ended] = [
            dict(zip(observations, values, strict=True))
            for values in zip(*observations.values(), strict=True)
        ]
        return {
            "final_obs": final_observations,
            "_final_obs": has_ended.copy(),
            "final_info": self._make_info(has_ended),
            "_final_info": has_ended.copy(),
        }


def _parse_autoreset_mode(mode: Any) -> AutoresetMode:
    for candidate in AutoresetMode:
        if mode in (candidate, candidate.value, candidate.name, candidate.name.lower()):
            return candidate
    names = ", ".join(AutoresetMode.__members__)
    raise InputError(f"autoreset_mode must be one of {names}, got {format_truncated(mode)}")
