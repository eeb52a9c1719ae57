"""Checks the committed fingerprints, and prints digests of self-play and the solver for `check-cpus` to compare."""

import sys

import numba
from overflow import trap_overflow

import drop7
from drop7.network.weights import load_weights
from drop7.training.self_play import generate_examples

from support.fingerprints import compute_digest, list_cases, read_fingerprints

if numba.config.BOUNDSCHECK:
    trap_overflow()

expected = read_fingerprints()
for key, observe in list_cases().items():
    digest = compute_digest(observe())
    if digest != expected[key]:
        sys.exit(f"{key}: expected the fingerprint {expected[key]}, got {digest}")
    print(key, digest)

for name in ("hardcore", "classic"):
    examples = generate_examples(load_weights(rules=drop7.ruleset(name)), 0, 1, trace_decay=0.5, squares=2)
    print("self-play in", name, compute_digest([examples["board"].tolist(), examples["target"].tolist()]))

solution = drop7.solve(drop7.load_round("gauntlet-01").create_game(), simulations=200_000, workers=1)
print("solver", compute_digest(solution.columns))
