"""The planners against drop7-bench's decisions and games. Floats are equal to the last bit."""

import pytest

import drop7

from support.reference_data import read_reference_lines

COUNTERS = (
    "scenario_seed",
    "completed_depth",
    "stop_reason",
    "simulated_moves",
    "evaluated_states",
    "generated_nodes",
    "pruned_nodes",
)


def parse_position(line):
    return drop7.Position(line["board"], line["next"], line["rise"])


def make_open_loop(config):
    return drop7.policy(
        "open-loop:leaf={leaf},scenarios={scenarios},depth={depth},width={beam_width},"
        "risk={risk_aversion},max_work={max_work},seed={seed}".format(**config)
    )


def format_rollout_spec(line):
    return f"rollout:horizon={line['horizon']},tail={line['tail']}"


def test_expectimax_decisions():
    for line in read_reference_lines("fair-search"):
        search = f"expectimax:depth={line['depth']},strata={line['strata']}"
        policy = drop7.policy(search if line["policy"] == "search" else "one-move", line["level_bonus"])
        decision = policy.decide(parse_position(line))
        assert (decision.column, list(decision.values)) == (line["column"], line["values"])


def test_rollout_decisions():
    for line in read_reference_lines("rollout"):
        decision = drop7.policy(format_rollout_spec(line), line["level_bonus"]).decide(parse_position(line))
        details = decision.details
        assert (decision.column, list(decision.values)) == (line["column"], line["means"])
        assert (details.returns, details.tape_seed) == (line["returns"], line["tape_seed"])
        assert (details.transitions, details.continuation_calls) == (
            line["transitions"],
            line["one_move_calls"],
        )


def test_rollout_games():
    for line in read_reference_lines("rollout-games"):
        policy = format_rollout_spec(line) if line["policy"] == "rollout" else "one-move"
        games = drop7.play_games(policy, [line["seed"]], 1, line["level_bonus"])
        assert "".join(map(str, games.columns(0))) == line["columns"]
        counts = games.scores[0], games.moves[0], games.clears[0], games.reveals[0]
        assert counts == (line["score"], line["moves"], line["clears"], line["reveals"])


def test_open_loop_decisions():
    lines = [
        line
        for line in read_reference_lines("open-loop")
        if line["kind"] == "decision" and not line["game_over"]
    ]
    assert len(lines) > 100
    for line in lines:
        decision = make_open_loop(line["config"]).decide(parse_position(line))
        details, best = decision.details, decision.details.plan
        actual = {name: getattr(details, name) for name in COUNTERS} | {
            "column": decision.column,
            "work": decision.work,
            "plan": best.columns if best else [decision.column],
            "plan_score": best and best.score,
            "plan_mean": best and best.mean,
            "plan_variance": best and best.variance,
            "runner_up_gap": best.score - details.beam[1].score if len(details.beam) > 1 else None,
            "by_column": [
                {
                    "column": column,
                    "plan": plan.columns,
                    "score": plan.score,
                    "mean": plan.mean,
                    "variance": plan.variance,
                }
                for column, plan in details.by_column.items()
            ],
        }
        assert actual == {key: line[key] for key in actual}


def test_open_loop_games():
    lines = [line for line in read_reference_lines("open-loop") if line["kind"] == "game"]
    assert lines
    for line in lines:
        games = drop7.play_games(make_open_loop(line["config"]), [line["game_seed"]], max_moves=line["moves"])
        assert games.columns(0).tolist() == line["columns"]
        assert (games.scores[0], games.work[0]) == (line["score"], line["work"])
        assert games.censored[0] != line["game_over"]


def test_playground_games():
    lines = [line for line in read_reference_lines("seeded-games") if line["policy"] == "open-loop-beam"]
    games = drop7.play_games("open-loop-beam", [line["seed"] for line in lines])
    assert [games.columns(game).tolist() for game in range(len(lines))] == [line["columns"] for line in lines]
    assert games.longest_chain.tolist() == [line["longest_chain"] for line in lines]


@pytest.mark.parametrize(
    ("policy", "score", "moves", "throughput"),
    [
        ("one-move", 72_526.17, 53.75, 1.69147),
        ("rollout:horizon=16,tail=0", 63_783.25, 45.08, 1.49353),
        ("rollout:leaf=fair-fused", 64_304.83, 45.50, 1.51282),
    ],
)
def test_published_table(policy, score, moves, throughput):
    games = drop7.play_games(policy, range(0x3DF00000, 0x3DF0000C), level_bonus=7000)
    assert (round(games.scores.mean(), 2), round(games.moves.mean(), 2)) == (score, moves)
    assert round(games.clears.sum() / games.moves.sum(), 5) == throughput
