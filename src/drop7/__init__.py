"""A laboratory for planning under chance in the puzzle game Drop7."""

# Names load on first use, so that importing the package does not import Numba.
lazy from drop7.analysis.contract import check_leaf, check_policy
lazy from drop7.analysis.review import review_game
lazy from drop7.errors import Drop7Error, InputError
lazy from drop7.experiments.compare import compare
lazy from drop7.experiments.position_export import export_positions
lazy from drop7.experiments.studies.run import run_study
lazy from drop7.formats.record_reader import RecordError, load_game, parse_game
lazy from drop7.formats.record_writer import game_record, save_game
lazy from drop7.formats.rounds import gauntlets, load_round
lazy from drop7.formats.sequence import load_sequence
lazy from drop7.game.batch_simulation import OutcomeBatch, simulate_batch
lazy from drop7.game.game import Game
lazy from drop7.game.outcome import Correction, MissingReveal, Outcome, Wave
lazy from drop7.game.position import Position
lazy from drop7.game.position_batch import PositionBatch
lazy from drop7.game.rulesets import ruleset
lazy from drop7.game.script import Script
lazy from drop7.game.simulation import simulate
lazy from drop7.planners.base import Policy
lazy from drop7.planners.decision import Decision
lazy from drop7.registry import leaf, policy
lazy from drop7.reporting.export import export_games
lazy from drop7.reporting.report import report_html, write_report
lazy from drop7.results.comparison import Comparison
lazy from drop7.results.games import Games
lazy from drop7.results.store.reader import open_run
lazy from drop7.runners.pool import play_games
lazy from drop7.runners.scripted import play_rounds
lazy from drop7.solver.solve import Solution, SolveInterrupted, solve
lazy from drop7.training.run import train

__all__ = [
    "Comparison",
    "Correction",
    "Decision",
    "Drop7Error",
    "Game",
    "Games",
    "InputError",
    "MissingReveal",
    "Outcome",
    "OutcomeBatch",
    "Policy",
    "Position",
    "PositionBatch",
    "RecordError",
    "Script",
    "Solution",
    "SolveInterrupted",
    "Wave",
    "check_leaf",
    "check_policy",
    "compare",
    "export_games",
    "export_positions",
    "game_record",
    "gauntlets",
    "leaf",
    "load_game",
    "load_round",
    "load_sequence",
    "open_run",
    "parse_game",
    "play_games",
    "play_rounds",
    "policy",
    "report_html",
    "review_game",
    "ruleset",
    "run_study",
    "save_game",
    "simulate",
    "simulate_batch",
    "solve",
    "train",
    "write_report",
]
