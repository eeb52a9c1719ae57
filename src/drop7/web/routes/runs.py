"""Endpoints that read saved runs. Reading one parses no policy, so it runs no user code."""

import threading
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import HTMLResponse, Response

from drop7.errors import InputError
from drop7.formats.record_writer import game_record
from drop7.reporting.report import report_html
from drop7.results.store.reader import SavedRun, is_study
from drop7.results.store.study_index import get_study_warning, list_saved_runs
from drop7.web.limits import check_move_count
from drop7.web.runs_directory import RunsDirectory
from drop7.web.schemas import Json
from drop7.web.search_executor import make_json_response
from drop7.web.snapshots import serialize_timeline

router = APIRouter()

_PAGE_SIZE = 12
# A report gets its inline styles and images, but no script and not the playground's origin.
_REPORT_SECURITY_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_matplotlib_lock = threading.Lock()  # Matplotlib is not thread-safe


def _get_directory(request: Request) -> RunsDirectory:
    if request.app.state.runs_directory is None:
        raise InputError("no runs directory was named; start the playground with --runs DIRECTORY")
    return RunsDirectory(request.app.state.runs_directory)


Directory = Annotated[RunsDirectory, Depends(_get_directory)]


@router.get("/runs")
def list_runs(directory: Directory) -> Json:
    """Return every run and study. An unreadable one is listed with its `error`."""
    return {"runs": [_describe_run(directory, name) for name in directory.list_names()]}


@router.get("/run")
def get_run(directory: Directory, name: str) -> Json:
    """Return the statistics of a run, with the command line's warnings."""
    run = SavedRun(directory.find_run(name))
    run.require_games()
    comparison = run.comparison()
    statistics = {key: value for key, value in comparison.to_json().items() if key != "out"}
    warnings = filter(None, [get_study_warning(run.directory), *comparison.get_warnings()])
    text = {"conditions": comparison.describe_conditions(), "warnings": list(warnings)}
    return statistics | text | {"extremes": _find_extremes(run), "page_size": _PAGE_SIZE}


@router.get("/run/games")
def list_run_games(directory: Directory, name: str, start: Annotated[int, Query(ge=0)] = 0) -> Json:
    """Return a page of games from index `start`: each one's seed or round, and every policy's score."""
    run = SavedRun(directory.find_run(name))
    games = [
        {"label": run.manifest.rounds[seed] if run.manifest.rounds else seed, "scores": scores}
        for block in run.blocks(start, start + _PAGE_SIZE)
        for seed, *scores in zip(
            block[0].seeds.tolist(), *[games.scores.tolist() for games in block], strict=True
        )
    ]
    return {"games": games}


@router.get("/run/game")
def get_run_game(directory: Directory, name: str, policy: int, index: int) -> Response:
    """Return one game's timeline, its spec, a name for its file, and a sentence on why it stops."""
    run = SavedRun(directory.find_run(name))
    game = run.game(policy, index)
    check_move_count(game.columns)
    timeline = serialize_timeline(game.history, None if game.moves else game.position)
    stem = "run" if name == "." else name.replace("/", "-")
    return make_json_response(
        {
            "timeline": timeline,
            "game": {"record": game_record(game)},
            "name": f"{stem}-policy-{policy + 1}-game-{index + 1}",
            "ending": run.get_stop_reason(policy, index) or timeline["snapshots"][-1]["ending"],
        }
    )


@router.get("/run/report")
def get_run_report(directory: Directory, name: str) -> Response:
    """Return the HTML report of a run or a study."""
    with _matplotlib_lock:
        page = report_html(directory.find_run(name))
    return HTMLResponse(page, headers={"Content-Security-Policy": _REPORT_SECURITY_POLICY})


def _describe_run(directory: RunsDirectory, name: str) -> Json:
    try:
        path = directory.validate_links(name)
        if is_study(path):
            index, _ = list_saved_runs(path)
            return {"name": name, "study": index and (index.title or index.name)}
        run = SavedRun(path)
    except (InputError, OSError) as error:
        return {"name": name, "error": str(error)}
    manifest = run.manifest
    return {
        "name": name,
        "games": run.played,
        "complete": run.complete,
        "policies": manifest.policies,
        "started": manifest.started,
    }


def _find_extremes(run: SavedRun) -> list[Json]:
    """Return, for each policy, the (score, index) of its worst game and of its best."""
    candidates: list[list[tuple[int, int]]] = [[] for _ in run.manifest.policies]
    start = 0
    for block in run.blocks():
        for pairs, games in zip(candidates, block, strict=True):
            indices = games.scores.argmin(), games.scores.argmax()
            pairs += [(int(games.scores[index]), start + int(index)) for index in indices]
        start += len(block[0])
    return [{"worst": min(pairs), "best": max(pairs)} for pairs in candidates]
