"""Decision fingerprints: digests of the moves and values of every built-in policy and leaf, of luck and of the envs.

Run this file to add the entries that fingerprints.json lacks. It never overwrites one: a change of play takes a
new `revision` on the policy or leaf, which is part of the entry's key.
"""

import hashlib
import json
from functools import cache, partial
from pathlib import Path

import drop7
from drop7 import registry

FINGERPRINT_FILE = Path(__file__).with_name("fingerprints.json")
# Cheaper settings of the policies whose defaults would take seconds for each game.
REDUCED_SPECS = {
    "veto": "veto:incumbent=(expectimax:depth=2),horizon=4",
    "mcts": "mcts:simulations=20",
    "best": "best:work=30000",
    "deep": "deep:work=60000",
    "rollout-best": "rollout-best:tapes=14",
    "open-loop-best": "open-loop-best:scenarios=28",
}
POLICY_CASES = [
    *((REDUCED_SPECS.get(name, name), "hardcore") for name in registry.BUILT_IN["policy"]),
    *((f"open-loop-beam:leaf={leaf},risk=0.5", "hardcore") for leaf in registry.BUILT_IN["leaf"]),
    ("mcts:open_loop=true,simulations=300", "hardcore"),
    ("mcts:leaf=fair,simulations=20", "normal"),
    ("best:depth=2,every_column=true", "hardcore"),
    ("rollout:tail=0.5,shuffle=true,horizon=4", "hardcore"),
    *((spec, "classic") for spec in ("random", "center", "one-move", "expectimax:depth=2")),
    *(
        (spec, ruleset)
        for spec in (
            "open-loop-beam",
            "open-loop-beam:shuffle=true,fallback=true",
            "determinized:scenarios=4",
            "rollout:horizon=4",
            "rollout:tail=0.5,shuffle=true,horizon=4",
            REDUCED_SPECS["veto"],
        )
        for ruleset in ("classic", "normal:gray_share=0.3")
    ),
    *(("fast", ruleset) for ruleset in ("classic", "normal", "normal:gray_share=0.3", "blitz")),
    *((REDUCED_SPECS[name], "classic") for name in ("best", "deep", "mcts", "open-loop-best")),
    ("rollout-best:tapes=7,continuation=(fast:squares=1)", "classic"),
    ("best:work=30000,leaf=fair", "classic"),
    ("open-loop-beam", "blitz"),
    ("rollout:horizon=4", "blitz"),
]


def compute_digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


@cache
def get_positions(ruleset):
    """Return twelve positions from games of `random`, from the opening to the last move."""
    games = drop7.play_games("random", range(12), 1, ruleset=ruleset)
    return [
        drop7.Game(seed, ruleset)
        .play(games.columns(seed)[: (games.moves[seed] - 1) * seed // 11].tolist())
        .position
        for seed in range(12)
    ]


def observe_policy(policy, ruleset):
    games = drop7.play_games(policy, range(2), 1, ruleset=ruleset, max_moves=30)
    decisions = [policy.decide(position) for position in get_positions(ruleset)]
    return [
        games.scores.tolist(),
        games.all_columns.tolist(),
        [(decision.column, decision.values, decision.work, decision.depth) for decision in decisions],
    ]


def observe_leaf(leaf):
    return leaf.evaluate(get_positions("hardcore")).tolist()


def observe_luck(ruleset="hardcore"):
    comparison = drop7.compare("one-move", "fast", games=3, ruleset=ruleset, luck=True, workers=1)
    return [games.luck.tolist() for games in comparison.games]


def observe_env(ruleset):
    import gymnasium

    import drop7.gym  # noqa: F401

    env = gymnasium.make("Drop7-v0", ruleset=ruleset)
    env.reset(seed=1)
    steps = []
    for move in range(300):
        observation, reward, terminated, *_ = env.step(move % 7)
        steps.append((observation["board"].tolist(), int(observation["next"]), float(reward)))
        if terminated:
            env.reset(seed=move)
    return steps


def observe_vector_env():
    """Observe the first game of each of four envs, whose seeds the manual specifies."""
    import gymnasium

    import drop7.gym  # noqa: F401

    envs, steps = gymnasium.make_vec("Drop7-v0", 4), []
    envs.reset(seed=1)
    while True:
        observations, rewards, terminated, *_ = envs.step([len(steps) % 7] * 4)
        steps.append((observations["board"].tolist(), rewards.tolist()))
        if terminated.any():
            return steps


def format_revisions(spec):
    """Return the revisions above 1 of a spec and its nested specs, as a suffix for a key."""
    revisions = {part.name: part.revision for part in spec.iterate_parts() if part.revision > 1}
    return "".join(f", {name} revision {revision}" for name, revision in revisions.items())


def list_cases():
    """Return a function that observes each case, by the case's key in fingerprints.json."""
    cases = {"luck": observe_luck, "vector env": observe_vector_env}
    cases["luck in normal"] = partial(observe_luck, "normal")
    cases |= {f"env in {ruleset}": partial(observe_env, ruleset) for ruleset in ("hardcore", "classic")}
    for text, ruleset in POLICY_CASES:
        policy = drop7.policy(text)
        cases[f"policy {text} in {ruleset}{format_revisions(policy)}"] = partial(
            observe_policy, policy, ruleset
        )
    for name in registry.BUILT_IN["leaf"]:
        leaf = drop7.leaf(name)
        cases[f"leaf {name}{format_revisions(leaf)}"] = partial(observe_leaf, leaf)
    return cases


def read_fingerprints():
    return json.loads(FINGERPRINT_FILE.read_text())


if __name__ == "__main__":
    stored = read_fingerprints()
    current = {key: stored.get(key) or compute_digest(observe()) for key, observe in list_cases().items()}
    FINGERPRINT_FILE.write_text(json.dumps(current, indent=2) + "\n")
