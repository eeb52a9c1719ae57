"""Importing this package registers `Drop7-v0` with Gymnasium."""

from importlib import import_module

from drop7.extras import require_extra

MAX_EPISODE_STEPS = 2000

require_extra("gym", "gymnasium")
import_module("gymnasium").register(
    "Drop7-v0",
    entry_point="drop7.gym.envs:Drop7Env",
    vector_entry_point="drop7.gym.vector_env:Drop7VectorEnv",
    max_episode_steps=MAX_EPISODE_STEPS,
)
