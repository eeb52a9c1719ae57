import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import drop7
from drop7 import registry
from drop7.formats.record_writer import game_record
from drop7.planners.decision_context import DecisionContext
from drop7.runtime.cancellation import CancelFlag

from support.live_playground import httpx, play_game, post_json

POSITION = "0000067/0160629/3994988/8888888 next=1 rise=3"
SLOW_POLICY = "rollout:tapes=4096,horizon=100,continuation=(expectimax:depth=1)"
TIME_LIMITED_POLICY = "rollout:horizon=2000,continuation=(expectimax:depth=5),max_ms=10"


def post_stream(client, path, **body):
    return [json.loads(line) for line in client.post(f"/api/{path}", json=body).text.splitlines()]


def wait_for_search_count(client, count):
    deadline = time.monotonic() + 120
    while client.get("/api/status").json()["searches"] != count:
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("spec", ["open-loop-beam:width=4", "rollout:tapes=5", "fast", "center"])
def test_decision_equals_the_policys_and_explains_missing_values(client, spec):
    decision = drop7.policy(spec).decide(drop7.Position.parse(POSITION))
    response = post_json(client, "decide", position=POSITION, policy=spec)
    expected_values = decision.forecast.life if decision.forecast else decision.values
    assert (response["column"], tuple(response["values"])) == (decision.column, expected_values)
    assert [bool(reason) for reason in response["missing_reasons"]] == [
        value is None for value in expected_values
    ]


@pytest.mark.parametrize("ruleset", ["hardcore", "blitz", "classic", "normal", "sequence"])
def test_hints_work_in_every_mode_in_a_players_units(client, ruleset):
    response = post_json(client, "decide", position=f"8888888 next=3 rise=4 ruleset={ruleset}", analysis=True)
    assert response["unit"]["label"] == (
        "Moves of life" if ruleset in ("hardcore", "blitz") else "Expected points"
    )
    assert min(response["values"]) > 0


@pytest.mark.parametrize("spec", ["rollout:horizon=30,continuation=center", "rollout:horizon=3,tail=0.7"])
def test_terms_of_a_tape_add_up_to_its_cell(client, spec):
    request = {"position": POSITION, "policy": spec, "analysis": True}
    returns = post_json(client, "decide", **request)["tapes_details"]["returns"]
    scenario = post_json(client, "scenario", **request, columns=[2], index=4)
    points, death_penalty, leaf_value = (term["value"] for term in scenario["terms"])
    assert points + death_penalty + leaf_value == scenario["total"] == round(returns[2][4])
    assert points == scenario["timeline"]["snapshots"][-1]["score"]
    assert (death_penalty if "center" in spec else leaf_value) != 0


def test_terms_of_a_truncated_tape_add_up_to_its_cell(client):
    request = {
        "position": POSITION,
        "policy": "rollout:horizon=100,tapes=1,tail=1,continuation=(expectimax:depth=3),max_ms=1",
    }
    decision = post_json(client, "decide", **request)
    scenario = post_json(client, "scenario", **request, columns=[2], index=0, depth=decision["depth"])
    assert len(scenario["timeline"]["moves"]) == decision["depth"] < 100
    assert scenario["total"] == pytest.approx(decision["tapes_details"]["returns"][2][0], abs=0.5)


def test_terms_of_a_plans_scenario_add_up_to_its_dot(client):
    request = {"position": POSITION, "policy": "open-loop-beam"}
    plan = post_json(client, "decide", **request)["plans_details"]["plans"][1]
    scenario = post_json(client, "scenario", **request, columns=plan["columns"], index=5)
    assert [move["column"] for move in scenario["timeline"]["moves"]] == plan["columns"]
    assert sum(term["value"] for term in scenario["terms"]) == round(plan["utilities"][5])


@pytest.mark.parametrize("spec", ["expectimax", "best:depth=2", "mcts:simulations=200"])
def test_tree_starts_from_the_decisions_values(client, spec):
    decision = drop7.policy(spec).decide(drop7.Position.parse(POSITION))
    columns = post_json(client, "tree", position=POSITION, policy=spec)["children"]
    assert [column["value"] for column in columns] == pytest.approx(decision.values)
    assert [column["label"] for column in columns if column["is_best"]] == [f"Column {decision.column + 1}"]
    outcomes = post_json(client, "tree", position=POSITION, policy=spec, path=[decision.column])["children"]
    assert sum(outcome["probability"] for outcome in outcomes) == pytest.approx(1)


def test_redraws_sample_new_tapes_and_name_every_setting(client):
    *progress, last = post_stream(
        client, "redraw", position=POSITION, policy="rollout:shuffle=true,horizon=9"
    )
    assert [sum(line["progress"]["counts"]) for line in progress] == list(range(1, 101))
    assert sum(last["result"]["counts"]) == 100 > max(last["result"]["counts"])
    assert last["result"]["policy"] == "rollout:horizon=9,shuffle=true"


@pytest.mark.parametrize(
    "spec", ["open-loop-beam", "determinized", "rollout", "veto:incumbent=one-move,height=0"]
)
def test_redraw_equals_the_decision_with_that_seed(spec):
    def get_sampled_values(decision):
        # A veto's values are its incumbent's.
        return decision.values, getattr(decision.details, "rollout", None)

    position, seeds = drop7.Position.parse(POSITION), [7, 2**32 - 1]
    redraws = list(
        map(get_sampled_values, drop7.policy(spec).decide_with_seeds(position, seeds, CancelFlag()))
    )
    assert redraws == [get_sampled_values(drop7.policy(spec, seed=seed).decide(position)) for seed in seeds]
    assert redraws[0] != redraws[1]


def test_review_reports_progress_and_equals_the_librarys(client):
    game = play_game("center", 3, max_moves=4)
    *progress, last = post_stream(client, "review", record=game_record(game))
    assert [line["progress"]["done"] for line in progress] == [1, 2, 3, 4]
    assert last["result"].items() >= json.loads(json.dumps(drop7.review_game(game).as_dict())).items()


def test_every_built_in_policy_is_offered_and_within_the_cost_limit(client):
    from drop7.web.limits import resolve_policy

    menu = client.get("/api/setup").json()["policies"]
    assert [entry["name"] for entry in menu] == list(registry.BUILT_IN["policy"])
    for entry in menu:
        assert "weights" not in [key["key"] for key in entry["keys"]]
        assert resolve_policy(entry["name"]) == drop7.policy(entry["name"])
        assert resolve_policy(entry["name"], True) == drop7.policy(entry["name"]).for_analysis()


def test_concurrent_requests_get_their_own_responses(client):
    positions = [outcome.before for outcome in play_game("center", 1, max_moves=8).history]

    def request_values(position):
        return tuple(post_json(client, "decide", position=str(position), policy="expectimax")["values"])

    with ThreadPoolExecutor(8) as pool:
        values = list(pool.map(request_values, positions))
    assert values == [drop7.policy("expectimax").decide(position).values for position in positions]


@pytest.mark.parametrize(("path", "spec"), [("decide", SLOW_POLICY), ("redraw", "rollout:tapes=4096")])
def test_long_search_blocks_nothing_and_is_cancelled_on_disconnect(client, monkeypatch, path, spec):
    error_names, decide = [], DecisionContext.decide

    def decide_until_cancelled(*arguments):
        try:
            while True:
                decide(*arguments)
        except drop7.Drop7Error as error:
            error_names.append(type(error).__name__)
            raise

    monkeypatch.setattr(DecisionContext, "decide", decide_until_cancelled)
    with (
        httpx.Client(base_url=client.base_url, timeout=1, trust_env=False) as other,
        ThreadPoolExecutor() as pool,
    ):
        future = pool.submit(other.post, f"/api/{path}", json={"position": POSITION, "policy": spec})
        wait_for_search_count(client, 1)
        assert len(post_json(client, "timeline", seed=1, columns=[3])["moves"]) == 1
        assert isinstance(future.exception(), httpx.ReadTimeout)
    wait_for_search_count(client, 0)
    assert error_names == ["Cancelled"]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("decide", {"policy": "mine.py"}, "not allowed here"),
        ("decide", {"policy": "d7p:command=true"}, "not allowed here"),
        ("tree", {"policy": "rollout:continuation=(python:module=os)"}, "not allowed here"),
        ("redraw", {"policy": "open-loop:leaf=(python-leaf:file=x.py)"}, "not allowed here"),
        ("decide", {"policy": "best:weights=w.safetensors"}, "names a file"),
        (
            "scenario",
            {"policy": "rollout:leaf=(learned:weights=w)", "columns": [0], "index": 0},
            "names a file",
        ),
        ("decide", {"policy": "expectimax:depth=6"}, "limit"),
        ("redraw", {"policy": SLOW_POLICY}, "100 redraws"),
        ("redraw", {"policy": "fast"}, "nothing to redraw"),
        ("scenario", {"policy": "fast", "columns": [0], "index": 0}, "no scenarios"),
        ("scenario", {"policy": "rollout", "columns": [0], "index": 7}, "from 0 to 6"),
        ("scenario", {"policy": TIME_LIMITED_POLICY, "columns": [0], "index": 0}, "ignores max_ms"),
        ("tree", {"policy": "center"}, "no search tree"),
        ("decide", {"position": "8888888"}, "a position must look like"),
        ("timeline", {"columns": [0] * 5001}, "limit is 5,000"),
        ("timeline", {"record": {"columns": [0] * 5001}}, "limit is 5,000"),
        ("timeline", {"columns": [7]}, "column"),
        ("timeline", {"columns": ["3"]}, "columns.0"),
        ("timeline", {"ruleset": "sequence"}, "from a file"),
        ("timeline", {"round": "round.json"}, "round.json"),
    ],
)
def test_rejection_names_its_cause(client, path, body, cause):
    response = client.post(f"/api/{path}", json={"position": POSITION} | body)
    assert response.status_code == 400
    assert cause in response.json()["error"]
