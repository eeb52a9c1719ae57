"""Reports and exports of saved runs and studies."""

import base64
import csv
import json
import re
import shlex
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import drop7
from drop7.reporting import charts
from drop7.reporting.charts import SurvivalCurve
from drop7.results.store import writer

from support.command_line import run_command, run_failing_command, run_json_command

HOSTILE_NAME = '=1+1;@x <script>alert("é 漢")</script> $\\frac$'


@pytest.fixture
def run(tmp_path):
    drop7.compare("center", "one-move", games=20, seed=7, max_moves=50, out=tmp_path / "run")
    return tmp_path / "run"


@pytest.fixture
def study(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text("""
        title = "<b>Mine</b>"
        seed = 0
        games = 3
        parts.tune = {grid.policy = ["center", "one-move"], held_out = {seed = 50, games = 2}}
        parts.lucky = {policies = ["center"], luck = true, games = 1}
    """)
    drop7.run_study(file, out=tmp_path / "study")
    return tmp_path / "study"


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def read_rows(file):
    with file.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def test_report_is_self_contained_and_its_command_reproduces_it(run):
    page = Path(run_json_command("report", run)["file"]).read_text("utf-8")
    images = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(images) == 4
    for image in images:
        assert ElementTree.fromstring(
            base64.b64decode(image.removeprefix("data:image/svg+xml;base64,"))
        ).tag.endswith("svg")
    assert str(run.parent) not in page
    assert not re.search(rf"\b{re.escape(socket.gethostname())}\b", re.sub(r'"data:[^"]*"', "", page))

    rerun = run_json_command(*shlex.split(re.search("<pre>drop7 (.*)</pre>", page)[1]))
    assert f"<td>{rerun['policies'][0]['mean_score']:,.2f}" in page
    assert f"<td>≥{rerun['policies'][1]['mean_score']:,.2f}" in page
    assert rerun["differences"][0]["sentence"] in page


def test_report_replaces_only_an_earlier_report(run):
    for _ in range(2):
        run_json_command("report", run)
    (run / "mine.html").write_text("mine")
    assert "exists already" in run_failing_command("report", run, "--out", run / "mine.html")
    assert "not a saved run" in run_failing_command("report", run.parent)


@pytest.mark.filterwarnings("error")
def test_untrusted_names_are_escaped(run, tmp_path):
    edit_json(
        run / "manifest.json",
        policies=[HOSTILE_NAME, "1e5"],
        specs=["python:file=absent.py", "d7p:command=absent"],
    )
    page = drop7.report_html(run)
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    drop7.export_games(run, tmp_path / "games.csv")
    assert {row["policy"] for row in read_rows(tmp_path / "games.csv")} == {
        "'" + HOSTILE_NAME.replace(";", ";'"),
        "'1e5",
    }


def test_failure_is_reported_without_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    drop7.compare(
        lambda position: (tmp_path / "absent").read_text(), games=2, workers=1, out=tmp_path / "run"
    )
    page = drop7.report_html(tmp_path / "run")
    assert "FileNotFoundError" in page
    assert str(tmp_path) not in page
    drop7.export_games(tmp_path / "run", tmp_path / "games.csv")
    first = read_rows(tmp_path / "games.csv")[0]
    assert (first["ending"], first["columns"]) == ("failed", "")
    assert "~/absent" in first["failure"]


def test_study_is_reported_block_by_block(study):
    page = drop7.report_html(study)
    assert re.findall("<h[12]>(.*)</h", page) == [
        *["&lt;b&gt;Mine&lt;/b&gt;", "tune: selection", "tune: held-out", "lucky", "The study file"]
    ]
    assert "Champion: one-move." in page
    assert "drop7 study mine.toml --part=tune" in page


def test_study_index_cannot_point_outside_its_directory(study, run):
    entries = json.loads((study / "study.json").read_text())["entries"]
    edit_json(study / "study.json", entries=[entries[0] | {"part": "../run"}])
    assert "cannot have the part" in run_failing_command("report", study)
    edit_json(study / "study.json", entries=[7])
    assert "'entries.0' should be an object" in run_failing_command("report", study)


def test_run_without_games_is_reported_but_not_exported(run):
    next(run.glob("games-*")).unlink()
    edit_json(run / "manifest.json", looks=[])
    assert "0 of 20 games" in drop7.report_html(run)
    assert "no games yet" in run_failing_command("export", run, run / "games.csv")


def test_survival_does_not_count_a_censored_game_as_lost():
    curve = SurvivalCurve()
    curve.add(np.array([10, 20, 30, 30]), np.array([False, True, False, True]))
    assert dict(zip(*curve.compute_steps(), strict=True)) == {0: 1, 10: 0.75, 20: 0.75, 30: 0.375}


def test_csv_holds_every_game(run, tmp_path):
    file = tmp_path / "my games é.CSV"
    assert run_json_command("export", run, file)["games"] == len(read_rows(file)) == 40
    for row in read_rows(file):
        game = drop7.Game(int(row["seed"]), row["ruleset"]).play(map(int, row["columns"].split()))
        assert (game.score, game.moves) == (int(row["score"]), int(row["moves"]))
        assert row["ending"] == ("finished" if game.game_over else "censored")
    assert "--overwrite" in run_failing_command("export", run, file)
    assert run_json_command("export", run, file, "--overwrite")["games"] == 40
    assert ".csv or .parquet" in run_failing_command("export", run, tmp_path / "games.xlsx")
    assert "cannot write" in run_failing_command("export", run, tmp_path / "absent" / "games.csv")


def test_parquet_equals_csv(study, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    for name in "games.csv", "games.parquet":
        drop7.export_games(study, tmp_path / name)

    def to_text(value):
        return " ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)

    games = parquet.read_table(tmp_path / "games.parquet").to_pylist()
    assert [{key: to_text(value) for key, value in game.items()} for game in games] == read_rows(
        tmp_path / "games.csv"
    )
    assert [game["block"] for game in games] == ["selection"] * 6 + ["held-out"] * 4 + ["comparison"]
    assert [game["luck"] is None for game in games] == [True] * 10 + [False]


def test_scripted_rounds_are_named(tmp_path):
    rounds = drop7.gauntlets()[:2]
    drop7.compare("center", rounds=rounds, out=tmp_path / "run")
    drop7.export_games(tmp_path / "run", tmp_path / "games.csv")
    assert [row["round"] for row in read_rows(tmp_path / "games.csv")] == [
        scripted_round.id for scripted_round in rounds
    ]
    assert "2 scripted rounds" in drop7.report_html(tmp_path / "run")


@pytest.mark.parametrize(("games", "decided"), [(3, False), (30, True)])
def test_only_a_decided_difference_has_a_margin(tmp_path, games, decided):
    drop7.compare("center", "one-move", games=games, out=tmp_path)
    assert ("points a game" in drop7.report_html(tmp_path)) == decided


def test_study_is_not_overwritten_by_fewer_games_or_by_a_run(tmp_path):
    file, out = tmp_path / "s.toml", tmp_path / "out"
    file.write_text(
        'seed = 0\ngames = 5\ngrid.policy = ["center", "random"]\nheld_out = {seed = 99, games = 5}'
    )
    run_json_command("study", file, "--out", out, "--games", 10)
    assert "holds 10 games of each policy" in run_failing_command("study", file, "--out", out)
    assert "holds a study" in run_failing_command("compare", "center", "--out", out)
    assert "it is a study" in run_failing_command("extract", out, tmp_path / "game.json")
    assert "of 10 folds" in drop7.report_html(out)


@pytest.mark.parametrize("command", ["export", "report"])
@pytest.mark.parametrize(
    "pattern", ["tune/manifest.json", "tune/games-*", "tune", "tune.held-out-*", "replace"]
)
def test_missing_study_part_is_named(study, run, tmp_path, command, pattern):
    path = next(study.glob("tune" if pattern == "replace" else pattern))
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    if pattern == "replace":
        run.rename(path)
    arguments = [tmp_path / "games.csv"] * (command == "export")
    assert "part 'tune' is missing or corrupt" in run_failing_command(command, study, *arguments)
    assert not (tmp_path / "games.csv").exists()


def test_rerunning_a_study_restores_a_deleted_part(study, tmp_path):
    shutil.rmtree(study / "tune")
    drop7.run_study(tmp_path / "mine.toml", out=study)
    assert drop7.export_games(study, tmp_path / "games.csv") == 11


def test_export_of_an_unfinished_run_says_so(run, tmp_path):
    edit_json(run / "manifest.json", games=90, looks=[])
    assert "unfinished: 20 of 90 games" in run_command("export", run, tmp_path / "games.csv").stderr


def test_selection_warning_is_kept_when_one_run_of_a_study_is_reported(study, tmp_path):
    assert "Used for selection" in drop7.write_report(study / "tune", tmp_path / "table.md").read_text(
        "utf-8"
    )


@pytest.mark.parametrize("overwrite", [False, True])
def test_concurrent_exports_leave_one_complete_file(run, tmp_path, overwrite):
    file, bystander = tmp_path / "games.csv", tmp_path / "games.csv.part"
    bystander.write_text("mine")
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(drop7.export_games, run, file, overwrite) for _ in range(4)]
    assert sum(future.exception() is None for future in futures) == (4 if overwrite else 1)
    assert len(read_rows(file)) == 40 and bystander.read_text() == "mine"
    assert {path.name for path in tmp_path.iterdir()} == {"run", file.name, bystander.name}


@pytest.mark.parametrize("name", ["games.csv", "games.parquet", "positions.parquet", "positions.npz"])
def test_export_is_independent_of_worker_count(tmp_path, monkeypatch, name):
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow")
    monkeypatch.setattr(writer, "SEGMENT_GAMES", 200)
    export, runs = drop7.export_games if "games" in name else drop7.export_positions, []
    for workers in 1, 3:
        runs.append(
            drop7.compare(
                "center", "random", games=400, workers=workers, out=tmp_path / str(workers)
            ).directory
        )
        export(runs[-1], runs[-1] / name)
    assert drop7.open_run(runs[0]).segment_starts != drop7.open_run(runs[1]).segment_starts
    assert (runs[0] / name).read_bytes() == (runs[1] / name).read_bytes()


def test_report_format_follows_the_file_name(run, tmp_path):
    run_json_command("report", run, "--out", tmp_path / "all.PDF")
    content = (tmp_path / "all.PDF").read_bytes()
    assert content.startswith(b"%PDF") and b"/Count 4" in content
    svg = drop7.write_report(run, tmp_path / "cost.svg", chart="cost", labels=[HOSTILE_NAME, "_b"])
    assert ElementTree.parse(svg).getroot().tag.endswith("svg")
    assert "--overwrite" in run_failing_command("report", run, "--out", svg, "--chart", "scores")
    for arguments, cause in [
        (["t.docx"], "must end in"),
        (["t.svg"], "add --chart"),
        (["t.pdf", "--chart", "costs"], "did you mean 'cost'"),
        (["t.html", "--chart", "cost"], ".svg or .pdf"),
    ]:
        assert cause in run_failing_command("report", run, "--out", tmp_path / arguments[0], *arguments[1:])
    assert not list(tmp_path.glob("t.*"))


def test_summary_tables_hold_the_statistics_and_escape_labels(tmp_path):
    result = drop7.compare(
        "center", "one-move", labels=["=a|b", r"[x]_1 & 5% \input{λ}"], games=20, out=tmp_path
    )
    policy, difference = result.policies[1], result.differences[0]
    markdown, latex = result.format_table("markdown").splitlines(), result.format_table("latex")
    assert markdown[0] == "| Policy | Mean score | 95% interval | Difference | 95% interval | Time |"
    assert markdown[2].startswith(r"| =a\|b | ") and f"| {policy.mean_score:,.0f} |" in markdown[3]
    assert (
        rf"{{[}}x{{]}}\_1 \& 5\% \textbackslash{{}}input\{{$\lambda$\}} & {policy.mean_score:,.0f} &" in latex
    )
    first, second = read_rows(drop7.write_report(tmp_path, tmp_path / "table.csv"))
    assert (first["label"], first["difference_mean"]) == ("'=a|b", "")
    assert float(second["difference_low"]) == difference.low and float(second["ms_per_decision"]) > 0


def test_charts_of_13_similar_policies_have_a_legend_and_separate_numbers(tmp_path):
    drop7.compare(
        [f"one-move:leaf=(fair:height_load={-20 - index / 100})" for index in range(13)],
        games=8,
        out=tmp_path,
    )
    data = charts.ChartData.from_run(drop7.open_run(tmp_path))
    survival, cost = (charts._draw_chart(data, name, "", False) for name in ("survival", "cost"))
    assert len(survival.legends[0].texts) == len({charts.get_style(index) for index in range(13)}) == 13
    cost.draw_without_rendering()
    centers = np.array(
        [
            text.xyann + cost.axes[0].transData.transform(text.xy) * 72 / cost.dpi
            for text in cost.axes[0].texts
        ]
    )
    distances = np.linalg.norm(centers[:, None] - centers, axis=2)
    assert distances[np.triu_indices(13, 1)].min() > 9
