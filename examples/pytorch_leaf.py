"""Exports positions, fits a small PyTorch value network, plugs it into a planner as a batched leaf, and compares.

pip install torch
python examples/pytorch_leaf.py
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

import drop7

TEACHER = "one-move:leaf=learned"
TRAINING_SEED = 1_000_000  # the comparison uses the seeds from 0
MAX_VALUE = 700_000  # points
ROWS = np.arange(7, dtype=np.int32).reshape(7, 1)
CELL_FEATURE_COUNT = 10 * 8 * 8 * (7 + 15)
HIDDEN_SIZE = 32


def export_examples(game_count):
    """Return boards, rise clocks and targets: the value of the best column of each position.

    A search meets bad boards too, so weak policies contribute positions. As commands, this is:

        drop7 compare random one-move fast --games N --seed 1000000 --out run
        drop7 export run positions.npz --positions --values-from one-move:leaf=learned
    """
    with tempfile.TemporaryDirectory() as directory:
        run_directory, file = Path(directory, "run"), Path(directory, "positions.npz")
        drop7.compare("random", "one-move", "fast", games=game_count, seed=TRAINING_SEED, out=run_directory)
        drop7.export_positions(run_directory, file, values=TEACHER)
        with np.load(file) as table:
            return table["board"], table["rise"], np.nanmax(table["values"], axis=1)


def encode_features(cells, rise):
    """Return embedding indices [n, 99]: two for each cell, which omit its column, and one for the rise clock."""
    cells = cells.astype(np.int32)
    is_occupied = np.minimum(cells, 1)
    heights = is_occupied.sum(1, keepdims=True, dtype=np.int32)
    left, right = is_occupied.copy(), is_occupied.copy()  # the run lengths up to each cell, from either side
    for column in range(1, 7):
        left[..., column] *= left[..., column - 1] + 1
        right[..., 6 - column] *= right[..., 7 - column] + 1
    lines = (cells * 8 + heights) * 8 + left + right - is_occupied  # the value, column height and run length
    grays = np.pad(np.maximum(cells - 7, 0), ((0, 0), (0, 1), (1, 1)))  # 1 solid, 2 cracked
    neighbours = (grays[:, :-1, :-2] + grays[:, :-1, 2:]) * 3 + grays[:, 1:, 1:-1]  # beside and below: 0-14
    indices = [lines * 22 + ROWS, lines * 22 + 7 + neighbours, CELL_FEATURE_COUNT + rise.astype(np.int32)]
    return torch.from_numpy(np.hstack([part.reshape(len(cells), -1) for part in indices]))


def fit_network(features, targets, epoch_count):
    """Return a network whose output is the logit of `targets` / MAX_VALUE, fitted by cross-entropy."""
    embedding = nn.EmbeddingBag(CELL_FEATURE_COUNT + 6, HIDDEN_SIZE, mode="sum")
    nn.init.normal_(embedding.weight, std=0.01)
    network = nn.Sequential(
        embedding, nn.ReLU(), nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE), nn.ReLU(), nn.Linear(HIDDEN_SIZE, 1)
    )
    targets = torch.from_numpy(targets / MAX_VALUE).clamp(0, 1).unsqueeze(1)
    batches = [batch for _ in range(epoch_count) for batch in torch.randperm(len(targets)).split(512)]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=len(batches), pct_start=0.1)
    for batch in batches:
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(network(features[batch]), targets[batch]).backward()
        optimizer.step()
        schedule.step()
    return network


def make_leaf(network):
    """Return `network` as a batched leaf. Float64 and rounding make a value independent of its batch."""
    network = network.double().requires_grad_(False)

    def evaluate(cells, next, rise):
        return (network(encode_features(cells, rise)).sigmoid() * MAX_VALUE).round().numpy()

    return drop7.leaf(evaluate, batched=True, batch_size=1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--training-games", type=int, default=4000, help="games of each policy to export")
    parser.add_argument("--epochs", type=int, default=2, help="passes over the positions")
    parser.add_argument("--games", type=int, default=1000, help="games to compare on")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)

    boards, clocks, targets = export_examples(options.training_games)
    print(f"Fitting {len(targets):,} positions")
    leaf = make_leaf(fit_network(encode_features(boards, clocks), targets, options.epochs))
    policy = drop7.policy("one-move", leaf=leaf, terminal=0)  # on the targets' scale, death is worth 0
    labels = ["fair leaf", "this network", "teacher"]
    print(drop7.compare("one-move", policy, TEACHER, games=options.games, labels=labels))


if __name__ == "__main__":
    main()
