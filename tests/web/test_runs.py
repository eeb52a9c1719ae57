import json
from pathlib import Path

import drop7

from support.live_playground import MARKUP, start_playground

RELEASED_DIRECTORY = Path(__file__).parents[1] / "released"


def get_json(client, path, **params):
    return client.get(f"/api/{path}", params=params).json()


def test_runs_are_listed_and_their_games_replayed(client, runs_directory):
    runs = get_json(client, "runs")["runs"]
    assert [(run["name"], run["games"]) for run in runs] == [("first", 30), (f"more/{MARKUP}", 2)]
    scores = drop7.play_games("random", seeds=range(5, 35), workers=1).scores.tolist()
    run = get_json(client, "run", name="first")
    assert run["extremes"][1]["best"] == [max(scores), scores.index(max(scores))]
    assert str(runs_directory) not in json.dumps(run)
    games = get_json(client, "run/games", name="first", start=24)["games"]
    assert [(game["label"], game["scores"][1]) for game in games] == list(enumerate(scores, 5))[24:]
    game = get_json(client, "run/game", name="first", policy=1, index=17)
    assert (
        game["timeline"]["snapshots"][-1]["score"]
        == drop7.parse_game(game["game"]["record"]).score
        == scores[17]
    )
    assert game["ending"].startswith("Game over")


def test_capped_run_says_why_its_games_stop(client):
    assert any("≥" in warning for warning in get_json(client, "run", name=f"more/{MARKUP}")["warnings"])
    assert "cap" in get_json(client, "run/game", name=f"more/{MARKUP}", policy=0, index=1)["ending"]


def test_released_runs_keep_the_command_lines_warnings(tmp_path):
    with start_playground(tmp_path, runs_directory=RELEASED_DIRECTORY) as client:
        assert "select" in " ".join(get_json(client, "run", name="study/height")["warnings"])
        assert "adjusted" in " ".join(get_json(client, "run", name="luck-run")["warnings"])
        run = drop7.open_run(RELEASED_DIRECTORY / "failed-run")
        policy = [summary.failed > 0 for summary in run.comparison().policies].index(True)
        endings = [
            get_json(client, "run/game", name="failed-run", policy=policy, index=index)["ending"]
            for index in range(run.played)
        ]
        assert any("fail" in ending for ending in endings)


def test_no_name_or_link_leads_out_of_the_runs_directory(tmp_path):
    inside, outside = tmp_path / "runs", tmp_path / "private"
    drop7.compare("center", games=2, workers=1, out=outside)
    (inside / "file-links").mkdir(parents=True)
    (inside / "directory-link").symlink_to(outside)
    for file in outside.iterdir():
        (inside / "file-links" / file.name).symlink_to(file)
    (inside / "corrupt").mkdir()
    (inside / "corrupt" / "manifest.json").write_text("{")
    with start_playground(tmp_path, runs_directory=inside) as client:
        errors = {run["name"]: run["error"] for run in get_json(client, "runs")["runs"]}
        assert errors.keys() == {"file-links", "corrupt"}
        assert "leads out" in errors["file-links"]
        for name in (
            "../private",
            str(outside),
            "directory-link",
            "file-links",
            "corrupt/../../private",
            "\0",
        ):
            for path in ("run", "run/games", "run/game", "run/report"):
                assert (
                    client.get(f"/api/{path}", params={"name": name, "policy": 0, "index": 0}).status_code
                    == 400
                )
        assert client.get("/%2e%2e/app.py").status_code == 404
