"""Trains sb3-contrib's MaskablePPO on Drop7-v0, then compares it with `random` and `one-move`.

pip install ".[gym]" sb3-contrib
python examples/maskable_ppo.py --steps 200000
"""

import argparse

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

import drop7
import drop7.gym

FEATURE_COUNT = 49 * 10 + 8 + 6


def encode_one_hot(cells, next, rise):
    return np.concatenate([np.eye(10)[cells].ravel(), np.eye(8)[next], np.eye(6)[rise]], dtype=np.float32)


def make_env():
    """Return an environment with a reward of 1 for each move survived, which is far less noisy than points."""
    return gymnasium.wrappers.TransformObservation(
        gymnasium.make("Drop7-v0", reward="moves"),
        lambda observation: encode_one_hot(observation["board"], observation["next"], observation["rise"]),
        gymnasium.spaces.Box(0, 1, (FEATURE_COUNT,), np.float32),
    )


def make_policy(model):
    def choose_column(position):
        cells = np.array(list(position.board), np.uint8).reshape(7, 7)
        observation = encode_one_hot(cells, position.next, position.rise)
        return int(model.predict(observation, action_masks=cells[0] == 0, deterministic=True)[0])

    return choose_column


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=200_000, help="moves to train on")
    parser.add_argument("--games", type=int, default=400, help="games to compare on")
    options = parser.parse_args()

    torch.set_num_threads(1)
    envs = make_vec_env(make_env, n_envs=32, seed=1_000_000)  # its first seeds differ from the evaluation's
    model = MaskablePPO(
        "MlpPolicy",
        envs,
        n_steps=128,
        batch_size=512,
        n_epochs=4,
        learning_rate=1e-3,
        gamma=0.95,
        seed=1_000_000,
    )
    model.learn(options.steps)
    for name, policy in {
        "random": "random",
        "MaskablePPO": make_policy(model),
        "one-move": "one-move",
    }.items():
        scores = drop7.play_games(policy, range(options.games), workers=1).scores
        half_width = 1.96 * scores.std(ddof=1) / np.sqrt(len(scores))
        print(f"{name:12} {scores.mean():9,.0f} ± {half_width:,.0f} points (95%) over {len(scores):,} games")


if __name__ == "__main__":
    main()
